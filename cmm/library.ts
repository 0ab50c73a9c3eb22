/** What the optimiser may assume about the prebuilt libraries that a module is linked with. */
import type { Operation } from './ir/operations';

/** The constructors whose one field is a machine value. `smallInteger` is the `Integer` that fits a word. */
export type BoxName = 'int' | 'char' | 'float' | 'double' | 'smallInteger';

export type ConstructorName = BoxName | 'false' | 'true' | 'cons';

export interface LibraryConstructor {
  /** The symbol, without its `_con_info` or `_closure` suffix. */
  readonly symbol: string;
  /** The low bits of a pointer to an evaluated closure: the constructor's index plus one. */
  readonly pointerTag: number;
}

/** A word is passed either in a register (`unboxed`), or as a pointer to the constructor that contains it. */
export type WordRepresentation = 'unboxed' | 'int' | 'smallInteger';

/** What a function computes, and how its arguments and results are represented. */
export type FunctionSemantics =
  /** Applies `op` to the fields of two boxes, and returns another. Integer results wrap around. */
  | { readonly kind: 'arithmetic'; readonly op: Operation; readonly box: BoxName }
  /** `Integer` arithmetic, whose result is a `smallInteger` only if it fits a word. */
  | { readonly kind: 'integer-arithmetic'; readonly op: 'add' | 'sub' | 'mul' }
  /** Returns a `Bool`, or an unboxed 0 or 1. */
  | { readonly kind: 'comparison'; readonly op: Operation; readonly box: BoxName; readonly result: 'bool' | 'unboxed' }
  /** Returns `outputs` in consecutive registers. The quotient is rounded down if `isFloored`, and otherwise towards zero. */
  | {
      readonly kind: 'division';
      readonly isFloored: boolean;
      readonly operands: WordRepresentation;
      readonly results: WordRepresentation;
      readonly outputs: readonly ('quotient' | 'remainder')[];
    }
  /** Converts an `Integer` to an unboxed value. */
  | { readonly kind: 'integer-conversion'; readonly to: 'word' | 'double' }
  /** Compares two lists of `char`, and returns a `Bool`. */
  | { readonly kind: 'string-equality' };

export interface LibraryFunction {
  /** The symbol, without its `_info` suffix. */
  readonly symbol: string;
  readonly arity: number;
  readonly semantics: FunctionSemantics;
}

export interface LibraryDescriptor {
  readonly constructors: Readonly<Record<ConstructorName, LibraryConstructor>>;
  readonly functions: readonly LibraryFunction[];
}
