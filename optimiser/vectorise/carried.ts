/** Classifies loop-carried values as inductions, reductions and recurrences. */
import type { Operation } from '../../cmm/ir/operations';
import { bits32, bits64, type Type } from '../../cmm/ir/types';
import { getLiteralValue, type SymbolicValue } from '../analysis/value-numbering';
import {
  collectDependencies,
  type InitialValue,
  isApply,
  isComparison,
  type LoopValueTable,
  MIN_MAX_OPERATIONS,
  memoise,
  NotVectorisable,
} from './values';

/** The narrower `type` in which the kernel holds a word, and the extension `op` that restores it. */
export interface Narrowing {
  readonly op: Operation;
  readonly type: Type;
  /** Whether the narrow variable starts at zero and holds only what the kernel adds. */
  readonly isSubtotal: boolean;
}

/** The maximum iteration count of one batch. Heap checks are repeated between batches, so other threads can run. */
export const MAX_BATCH_ITERATIONS = 1 << 15;

/** Whether the sum of `MAX_BATCH_ITERATIONS` such values fits 32 bits. */
function isSmallAddend(value: SymbolicValue): boolean {
  if (value.kind === 'select') return value.args.slice(1).every(isSmallAddend);
  const constant = getLiteralValue(value);
  if (constant !== undefined) return constant > -0x10000n && constant < 0x10000n;
  return isComparison(value) || (isApply(value, 'zx', 'sx') && value.args[0].type.bits <= 16);
}

/** Narrows a sum of small addends, or a variable whose new values are all the same extension of one type. */
export function findNarrowing(initial: InitialValue, next: SymbolicValue): Narrowing | undefined {
  if (initial.type === bits64 && isApply(next, 'add') && next.args[0] === initial && isSmallAddend(next.args[1])) {
    // Unlike a reduction, an induction variable may be read in the loop, where a subtotal would be wrong.
    return getLiteralValue(next.args[1]) === undefined ? { op: 'sx', type: bits32, isSubtotal: true } : undefined;
  }
  const outcomes = new Set([next]);
  const isSelection = (value: SymbolicValue): boolean =>
    value.kind === 'select' || isApply(value, ...MIN_MAX_OPERATIONS);
  for (const value of outcomes)
    if (isSelection(value)) for (const operand of value.args.slice(-2)) outcomes.add(operand);
  const newValues = [...outcomes].filter((value) => !isSelection(value) && value !== initial);
  const [first] = newValues;
  if (first === undefined || !isApply(first, 'zx', 'sx')) return undefined;
  const { type } = first.args[0];
  return newValues.every((value) => isApply(value, first.op) && value.args[0].type === type)
    ? { op: first.op, type, isSubtotal: false }
    : undefined;
}

/** The step of `initial`, if it is a word and `next` is `initial` plus a literal. */
export const getInductionStep = (
  initial: InitialValue,
  next: SymbolicValue,
  { word }: LoopValueTable,
): bigint | undefined =>
  initial.type === word && isApply(next, 'add') && next.args[0] === initial ? getLiteralValue(next.args[1]) : undefined;

export const ACCUMULATES_FLOATS = 'accumulates floats, and only --fast-math allows another order';

const ASSOCIATIVE_OPERATIONS: readonly Operation[] = ['add', 'sub', 'mul', 'and', 'or', 'xor', ...MIN_MAX_OPERATIONS];
const FLOAT_OPERATIONS: readonly Operation[] = ['fadd', 'fsub', 'fmul'];

/**
 * Throws `NotVectorisable` unless SIMD lanes can compute the variable independently: `next` does not depend on
 * `initial`, or the variable is an induction or a reduction. `others` holds all other values of the iteration. Returns
 * whether it is a float sum that must be added in order.
 */
export function checkLaneIndependence(
  initial: InitialValue,
  next: SymbolicValue,
  others: ReadonlySet<SymbolicValue>,
  fastMath: boolean,
): boolean {
  const isRecurrent: (value: SymbolicValue) => boolean = memoise(
    (value) => value === initial || value.args.some(isRecurrent),
  );
  if (
    !isRecurrent(next) ||
    (isApply(next, 'add') && next.args[0] === initial && getLiteralValue(next.args[1]) !== undefined)
  )
    return false;
  const reductionOps = new Set<Operation>();
  const isReduction: (value: SymbolicValue) => boolean = memoise((value) => {
    if (value === initial) return true;
    const [a, b, c] = value.args;
    if (value.kind === 'select') return !isRecurrent(a) && isReduction(b) && isReduction(c);
    if (!isApply(value, ...ASSOCIATIVE_OPERATIONS, ...FLOAT_OPERATIONS) || (isRecurrent(a) && isRecurrent(b)))
      return false;
    const subtracts = value.op === 'sub' || value.op === 'fsub';
    reductionOps.add(subtracts ? (value.op === 'sub' ? 'add' : 'fadd') : value.op);
    return isRecurrent(a) ? isReduction(a) : !subtracts && isReduction(b);
  });
  if (!isReduction(next) || reductionOps.size !== 1 || others.has(initial))
    throw new NotVectorisable('has a dependence between iterations');
  // LLVM can add a sum in order and still vectorise its terms, which is profitable if they are expensive.
  const isOrderedSumProfitable =
    isApply(next, 'fadd') &&
    next.args.includes(initial) &&
    [...collectDependencies([next])].some((operand) => isApply(operand, 'fquot', 'fsqrt'));
  if (!initial.type.float || fastMath) return false;
  if (!isOrderedSumProfitable) throw new NotVectorisable(ACCUMULATES_FLOATS);
  return true;
}
