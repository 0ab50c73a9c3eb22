/** The values that one iteration of a loop computes, and the simplifications that only vector code benefits from. */
import type { BlockId } from '../../cmm/ir/ir';
import { type Operation, operations, type Primitive } from '../../cmm/ir/operations';
import type { Type } from '../../cmm/ir/types';
import { getLiteralValue, type LoopLocation, type SymbolicValue, ValueTable } from '../analysis/value-numbering';

export type InitialValue = SymbolicValue & { readonly kind: 'initial' };
export type LoadValue = SymbolicValue & { readonly kind: 'load' };

export type CfgEdge = readonly [from: BlockId, to: BlockId];

/** Thrown for a loop that cannot be vectorised. `reason` follows the words "because it" in a remark. */
export class NotVectorisable {
  /** @param rareEdges Edges that are probably rare. The loop may be vectorisable if they are treated as loop exits. */
  constructor(
    readonly reason: string,
    readonly rareEdges: readonly CfgEdge[] = [],
  ) {}
}

export const ALLOCATES = 'allocates';
export const NO_TRIP_COUNT = 'has no trip count that is known on entry';

export const isApply = (value: SymbolicValue, ...ops: Operation[]): value is SymbolicValue & { kind: 'apply' } =>
  value.kind === 'apply' && ops.includes(value.op);

/** The arguments of `value` with their coefficients, if it is a linear combination of them. */
export function getLinearTerms(value: SymbolicValue): [SymbolicValue, bigint][] | undefined {
  const [a, b] = value.args;
  if (isApply(value, 'add', 'sub'))
    return [
      [a, 1n],
      [b, value.op === 'add' ? 1n : -1n],
    ];
  const constant = b === undefined ? undefined : getLiteralValue(b);
  if (constant !== undefined && isApply(value, 'mul')) return [[a, constant]];
  return constant !== undefined && constant >= 0n && constant < 16n && isApply(value, 'shl')
    ? [[a, 1n << constant]]
    : undefined;
}

/** `roots` and their transitive arguments. Omits the arguments of values that fail `shouldDescend`. */
export function collectDependencies(
  roots: readonly SymbolicValue[],
  shouldDescend: (value: SymbolicValue) => boolean = () => true,
): Set<SymbolicValue> {
  const found = new Set(roots);
  for (const value of found) if (shouldDescend(value)) for (const arg of value.args) found.add(arg);
  return found;
}

const collectAddends = (sum: SymbolicValue): Set<SymbolicValue> =>
  collectDependencies([sum], (operand) => isApply(operand, 'add'));

/** Caches the result of `compute` for each value. */
export function memoise<T>(compute: (value: SymbolicValue) => T): (value: SymbolicValue) => T {
  const cache = new Map<SymbolicValue, T>();
  return (value) => {
    if (!cache.has(value)) cache.set(value, compute(value));
    return cache.get(value) as T;
  };
}

const UNSIGNED_OPERATIONS: Partial<Record<Operation, Operation>> = {
  lt: 'ltu',
  le: 'leu',
  gt: 'gtu',
  ge: 'geu',
  min: 'minu',
  max: 'maxu',
  quot: 'divu',
  rem: 'modu',
};

export const MIN_MAX_OPERATIONS: readonly Operation[] = ['min', 'max', 'minu', 'maxu'];

/** The operations that equal `select(a op b, a, b)` and `select(a op b, b, a)`. */
const MIN_MAX_BY_COMPARISON: Partial<Record<Operation, readonly [Operation, Operation]>> = {
  lt: ['min', 'max'],
  le: ['min', 'max'],
  gt: ['max', 'min'],
  ge: ['max', 'min'],
  ltu: ['minu', 'maxu'],
  leu: ['minu', 'maxu'],
  gtu: ['maxu', 'minu'],
  geu: ['maxu', 'minu'],
};

/** Operations whose low bits depend only on their operands' low bits. */
const MODULAR_OPERATIONS: readonly Operation[] = ['add', 'sub', 'mul', 'and', 'or', 'xor', 'neg', 'com'];

/**
 * GHC computes on narrow integers at word width. This table moves extensions outwards and truncations inwards until
 * they cancel, so that more lanes fit in a vector. Its rules recurse over operands: see `MAX_LOOP_STATEMENTS`.
 */
export class LoopValueTable extends ValueTable {
  initial(location: LoopLocation, type: Type): InitialValue {
    return this.intern(
      'id' in location ? `v${location.id}` : `s${location.offset}`,
      { kind: 'initial', location },
      type,
      [],
    ) as InitialValue;
  }

  load(type: Type, address: SymbolicValue, storeCount: number, pathCondition: SymbolicValue | undefined): LoadValue {
    const unconditional = this.valuesByKey.get(`load${storeCount} ${type.name} ${address.id}`);
    return (unconditional ??
      this.intern(
        `load${storeCount}`,
        { kind: 'load', storeCount },
        type,
        pathCondition ? [address, pathCondition] : [address],
      )) as LoadValue;
  }

  prim(op: Primitive, type: Type, args: readonly SymbolicValue[]): SymbolicValue {
    return this.intern(op, { kind: 'prim', op }, type, args);
  }

  /** An operation whose result is a word. */
  applyWord(op: Operation, ...args: (SymbolicValue | number | bigint)[]): SymbolicValue {
    return this.apply(
      this.word,
      op,
      args.map((arg) => (typeof arg === 'object' ? arg : this.integer(arg))),
    );
  }

  not(condition: SymbolicValue): SymbolicValue {
    return this.applyWord('eq', condition, this.integer(0, condition.type));
  }

  select(condition: SymbolicValue, ifTrue: SymbolicValue, ifFalse: SymbolicValue): SymbolicValue {
    return this.intern('select', { kind: 'select' }, ifTrue.type, [condition, ifTrue, ifFalse], () => {
      if (ifTrue === ifFalse) return ifTrue;
      if (isApply(condition, 'eq') && getLiteralValue(condition.args[1]) === 0n && isComparison(condition.args[0])) {
        return this.select(condition.args[0], ifFalse, ifTrue);
      }
      // select(c, x + a, x + b) becomes x + select(c, a, b), which is a reduction.
      for (const base of [ifTrue, ifFalse].some((operand) => isApply(operand, 'add')) ? collectAddends(ifTrue) : []) {
        const [trueAddend, falseAddend] = [ifTrue, ifFalse].map((operand) =>
          base.kind === 'initial' ? this.removeAddend(base, operand) : undefined,
        );
        if (trueAddend && falseAddend)
          return this.apply(ifTrue.type, 'add', [base, this.select(condition, trueAddend, falseAddend)]);
      }
      const narrow = this.stripExtensions(ifTrue, ifFalse);
      if (narrow) return this.apply(ifTrue.type, narrow.op, [this.select(condition, narrow.args[0], narrow.args[1])]);
      const minMax = condition.kind === 'apply' ? MIN_MAX_BY_COMPARISON[condition.op] : undefined;
      const [a, b] = condition.args;
      if (minMax && ((a === ifTrue && b === ifFalse) || (a === ifFalse && b === ifTrue)))
        return this.apply(ifTrue.type, minMax[Number(a === ifFalse)], [a, b]);
      return undefined;
    });
  }

  /** `sum` without `addend`, if that is one of its addends. */
  private removeAddend(addend: SymbolicValue, sum: SymbolicValue): SymbolicValue | undefined {
    if (sum === addend) return this.integer(0, sum.type);
    if (!isApply(sum, 'add')) return undefined;
    const [inner, other] = collectAddends(sum.args[0]).has(addend) ? sum.args : sum.args.toReversed();
    const rest = collectAddends(inner).has(addend) ? this.removeAddend(addend, inner) : undefined;
    return rest && this.apply(sum.type, 'add', [other, rest]);
  }

  /** The operation of `value` applied to `args`. */
  replaceArguments(value: SymbolicValue, args: readonly SymbolicValue[]): SymbolicValue {
    if (value.kind === 'apply') return this.apply(value.type, value.op, args);
    if (value.kind === 'prim') return this.prim(value.op, value.type, args);
    if (value.kind === 'select') return this.select(args[0], args[1], args[2]);
    return value.kind === 'load' ? this.load(value.type, args[0], value.storeCount, args[1]) : value;
  }

  /** The operands of the extension that `a` and `b` share. A literal matches any extension that preserves it. */
  private stripExtensions(a: SymbolicValue, b: SymbolicValue): { op: Operation; args: SymbolicValue[] } | undefined {
    const extended = [a, b].find((value) => isApply(value, 'zx', 'sx'));
    if (extended?.kind !== 'apply') return undefined;
    const args = [a, b].map((value) => this.apply(extended.args[0].type, 'lobits', [value]));
    const exact = [a, b].every((value, index) => this.apply(a.type, extended.op, [args[index]]) === value);
    return exact ? { op: extended.op, args } : undefined;
  }

  private truncate(type: Type, value: SymbolicValue): SymbolicValue | undefined {
    const narrow = (arg: SymbolicValue): SymbolicValue => this.apply(type, 'lobits', [arg]);
    const [first, second, third] = value.args;
    if (value.kind === 'select') return this.select(first, narrow(second), narrow(third));
    if (value.kind !== 'apply') return undefined;
    if (isApply(value, 'zx', 'sx', 'lobits')) {
      if (first.type === type) return first;
      return first.type.bits > type.bits ? narrow(first) : this.apply(type, value.op, [first]);
    }
    const { op } = value as SymbolicValue & { kind: 'apply' };
    if (MODULAR_OPERATIONS.includes(op)) return this.apply(type, op, (value as SymbolicValue).args.map(narrow));
    const count = second === undefined ? undefined : getLiteralValue(second);
    if (count === undefined || count < 0n || count >= type.bits) return undefined;
    if (op === 'shl') return this.apply(type, op, [narrow(first), second]);
    if ((op !== 'shrl' && op !== 'shra') || first.args[0]?.type !== type) return undefined;
    if (isApply(first, 'zx')) return this.apply(type, 'shrl', [first.args[0], second]);
    return op === 'shra' && isApply(first, 'sx') ? this.apply(type, op, [first.args[0], second]) : undefined;
  }

  protected override simplify(type: Type, op: Operation, args: readonly SymbolicValue[]): SymbolicValue | undefined {
    const simplified = super.simplify(type, op, args);
    if (simplified !== undefined) return simplified;
    const [a, b] = args;
    if (op === 'lobits') return this.truncate(type, a);
    if ((op === 'zx' || op === 'sx') && (isApply(a, 'zx') || isApply(a, op))) return this.apply(type, a.op, a.args);
    const compares = operations[op].signatureClass === 'compare' && !a.type.float;
    const divides = (op === 'quot' || op === 'rem') && (getLiteralValue(b) ?? 0n) > 0n;
    const narrow = compares || divides || MIN_MAX_OPERATIONS.includes(op) ? this.stripExtensions(a, b) : undefined;
    if (narrow === undefined) return undefined;
    const narrowOp = (narrow.op === 'zx' && UNSIGNED_OPERATIONS[op]) || op;
    if (compares) return this.apply(type, narrowOp, narrow.args);
    return this.apply(type, narrow.op, [this.apply(narrow.args[0].type, narrowOp, narrow.args)]);
  }
}

export const isComparison = (value: SymbolicValue): value is SymbolicValue & { kind: 'apply' } =>
  value.kind === 'apply' && operations[value.op].signatureClass === 'compare';
