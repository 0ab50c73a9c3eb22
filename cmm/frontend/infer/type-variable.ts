/** The type variables of type inference. */
import { float64, type Type } from '../../ir/types';
import type { SourcePosition } from '../syntax/ast';

/** A union-find node. The root of each set holds the type, if it is known. */
export class TypeVariable {
  private parent: TypeVariable | undefined;
  private size = 1;
  /** Whether it was unified with a float literal, which does not determine a width. */
  isFloat = false;

  /** `origin` is the position of the constraint that determined `type`. */
  constructor(
    public type?: Type,
    public origin?: SourcePosition,
  ) {}

  findRoot(): TypeVariable {
    let root: TypeVariable = this;
    while (root.parent !== undefined) root = root.parent;
    return root;
  }

  /** Unifies this variable with `other`. On a conflict the first type is kept, and elaboration reports the error. */
  unifyWith(other: TypeVariable | Type, position: SourcePosition): void {
    const root = this.findRoot();
    if (root.type !== undefined) {
      if (other instanceof TypeVariable && other.findRoot().type === undefined) other.unifyWith(root.type, position);
      return;
    }
    const known = other instanceof TypeVariable ? other.findRoot().type : other;
    if (known !== undefined) {
      root.type = known;
      root.origin = position;
      return;
    }
    const second = (other as TypeVariable).findRoot();
    if (second === root) return;
    const [large, small] = root.size < second.size ? [second, root] : [root, second];
    small.parent = large;
    large.size += small.size;
    large.origin = large.isFloat ? large.origin : small.origin;
    large.isFloat ||= small.isFloat;
  }

  requireFloat(position: SourcePosition): void {
    const root = this.findRoot();
    if (root.type !== undefined || root.isFloat) return;
    root.isFloat = true;
    root.origin = position;
  }

  /** An unconstrained variable defaults to `word`, or to `float64` if it is a float. */
  resolveType(word: Type): Type {
    const { type, isFloat } = this.findRoot();
    return type ?? (isFloat ? float64 : word);
  }
}
