/**
 * Value numbering by hash-consing: two computations are known to be equal if their values are the same object. Constants
 * are folded, and each value is normalised to a base plus a constant offset, so that addresses can be compared.
 *
 * The table knows nothing of control flow or memory. Its client maps variables and loads to values.
 */
import { address, literal } from '../../cmm/ir/construct';
import type { Address, Literal, Sym } from '../../cmm/ir/ir';
import { evaluateOperation, type Operation, type Primitive } from '../../cmm/ir/operations';
import type { VariableId } from '../../cmm/ir/registers';
import type { Type } from '../../cmm/ir/types';

/** The location of a value between iterations of a loop: a variable, or a stack slot at `offset` from Sp. */
export type LoopLocation = { readonly id: VariableId } | { readonly offset: number };

export type ValueDefinition =
  /** An address has the offset 0. */
  | { readonly kind: 'constant'; readonly expr: Literal | Address }
  /** Not known to equal any other value. */
  | { readonly kind: 'opaque' }
  | { readonly kind: 'apply'; readonly op: Operation }
  // Only `LoopValueTable` creates the remaining kinds.
  /** The value of `location` at the start of the iteration. */
  | { readonly kind: 'initial'; readonly location: LoopLocation }
  | { readonly kind: 'prim'; readonly op: Primitive }
  /** Its arguments are a condition and the values for true and false. */
  | { readonly kind: 'select' }
  /** Its arguments are an address and an optional path condition. `storeCount` stores precede it. */
  | { readonly kind: 'load'; readonly storeCount: number };

export type SymbolicValue = ValueDefinition & {
  readonly id: number;
  readonly type: Type;
  readonly args: readonly SymbolicValue[];
  /** The value equals `base + offset`. Unless it is the sum of a scalar and a literal, it is its own base. */
  readonly base: SymbolicValue;
  readonly offset: bigint;
};

export const getLiteralValue = (value: SymbolicValue): bigint | undefined =>
  value.kind === 'constant' && value.expr.kind === 'literal' ? value.expr.value : undefined;

const NO_ARGUMENTS: readonly SymbolicValue[] = [];

export class ValueTable {
  protected readonly valuesByKey = new Map<string, SymbolicValue>();
  /** Literals by type, addresses by symbol and sums by base, each then by its constant. These need no string key. */
  private readonly valuesByConstant = new Map<Type | Sym | SymbolicValue, Map<bigint, SymbolicValue>>();
  private valueCount = 0;

  constructor(readonly word: Type) {}

  /** Extends `definition` in place: an object spread would make store forwarding measurably slower. */
  private createValue(
    definition: ValueDefinition,
    type: Type,
    args: readonly SymbolicValue[],
    base?: SymbolicValue,
    offset = 0n,
  ): SymbolicValue {
    const value = definition as { -readonly [Key in keyof SymbolicValue]: SymbolicValue[Key] } & ValueDefinition;
    value.id = this.valueCount++;
    value.type = type;
    value.args = args;
    value.base = base ?? value;
    value.offset = offset;
    return value;
  }

  private internByConstant(
    key: Type | Sym | SymbolicValue,
    constant: bigint,
    create: () => SymbolicValue,
  ): SymbolicValue {
    let values = this.valuesByConstant.get(key);
    if (values === undefined) {
      values = new Map();
      this.valuesByConstant.set(key, values);
    }
    let value = values.get(constant);
    if (value === undefined) {
      value = create();
      values.set(constant, value);
    }
    return value;
  }

  /** `tag` identifies `definition`. `simplify` is called once, and may return an equal value to use instead. */
  protected intern(
    tag: string,
    definition: ValueDefinition,
    type: Type,
    args: readonly SymbolicValue[],
    simplify?: () => SymbolicValue | undefined,
  ): SymbolicValue {
    let key = `${tag} ${type.name}`;
    for (const { id } of args) key += ` ${id}`;
    let value = this.valuesByKey.get(key);
    if (value === undefined) {
      value = simplify?.() ?? this.createValue(definition, type, args);
      this.valuesByKey.set(key, value);
    }
    return value;
  }

  opaque(type: Type): SymbolicValue {
    return this.createValue({ kind: 'opaque' }, type, NO_ARGUMENTS);
  }

  constant(expr: Literal | Address): SymbolicValue {
    if (expr.kind === 'address' && expr.offset !== 0)
      return this.addOffset(this.constant(address(expr.type, expr.symbol)), BigInt(expr.offset));
    const create = (): SymbolicValue => this.createValue({ kind: 'constant', expr }, expr.type, NO_ARGUMENTS);
    return expr.kind === 'literal'
      ? this.internByConstant(expr.type, expr.value, create)
      : this.internByConstant(expr.symbol, 0n, create);
  }

  integer(value: bigint | number, type = this.word): SymbolicValue {
    return this.constant(literal(type, value));
  }

  private addOffset(value: SymbolicValue, addend: bigint): SymbolicValue {
    const { type, base, offset } = value;
    const constant = getLiteralValue(value);
    if (constant !== undefined) return this.integer(constant + addend, type);
    const sum = BigInt.asIntN(type.bytes * 8, offset + addend);
    if (sum === 0n) return base;
    return this.internByConstant(base, sum, () =>
      this.createValue({ kind: 'apply', op: 'add' }, type, [base, this.integer(sum, type)], base, sum),
    );
  }

  apply(type: Type, op: Operation, args: readonly SymbolicValue[]): SymbolicValue {
    const addend = (op === 'add' || op === 'sub') && type.lanes === 1 ? getLiteralValue(args[1]) : undefined;
    if (addend !== undefined) return this.addOffset(args[0], op === 'add' ? addend : -addend);
    return this.intern(op, { kind: 'apply', op }, type, args, () => this.simplify(type, op, args));
  }

  /** Returns a simpler value that equals `op` on `args`, if there is one. Leaves floats and vectors unchanged. */
  protected simplify(type: Type, op: Operation, args: readonly SymbolicValue[]): SymbolicValue | undefined {
    const a = args[0];
    if (type.float || a.type.float || type.lanes > 1 || a.type.lanes > 1) return undefined;
    const literals = args.map(getLiteralValue);
    if (literals.every((value) => value !== undefined)) {
      const folded = evaluateOperation(op, literals, a.type, type);
      return folded === undefined ? undefined : this.integer(folded, type);
    }
    if (literals[0] !== undefined && (op === 'add' || op === 'mul')) return this.apply(type, op, [args[1], a]);
    return (op === 'mul' || op === 'divu') && literals[1] === 1n ? a : undefined;
  }
}
