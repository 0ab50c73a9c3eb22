/**
 * The table of operations: for each its name in Cmm, its signature and its constant evaluator. An `Operation` is pure
 * and appears in expressions. A `Primitive` is a statement, because it has effects or several results, or may call C.
 */
import {
  applyArithmetic,
  computeFusedMultiplyAdd,
  convertFloat,
  fromFloat,
  integerToFloat,
  toFloat,
  truncateFloat,
} from './floats';
import type { Type } from './types';

/**
 * How the types of an operation's arguments and result relate. `t` is the type of the first argument.
 *
 * - `uniform`: all are `t`. On vectors it works lane by lane.
 * - `shift`: `t` and a count of any scalar integer type; the result is `t`.
 * - `compare`: two scalars of type `t`; the result is the word 0 or 1.
 * - `convert`: a scalar `t`; the result is the scalar type in the name's suffix (`%zx64`).
 * - `bitcast`: `t`; the result is any type of the same size.
 * - `broadcast`: a scalar; the result is a vector with it in every lane.
 * - `insert`: a vector, a lane's value and an integer index. `extract`: a vector and an integer index.
 * - `shuffle`: two vectors of type `t`, then a literal index into both for each lane.
 */
export type SignatureClass =
  'uniform' | 'shift' | 'compare' | 'convert' | 'bitcast' | 'broadcast' | 'insert' | 'extract' | 'shuffle';

export type TypeDomain = 'int' | 'float' | 'any';

/** Values are bit patterns read as signed numbers. The caller wraps the result. Undefined means undefined behaviour. */
type ScalarEvaluator = (args: readonly bigint[], operand: Type, result: Type) => bigint | undefined;

export interface OperationDescriptor {
  readonly signatureClass: SignatureClass;
  /** For `shuffle`, the arguments before the indices. */
  readonly arity: number;
  readonly operand: TypeDomain;
  readonly result: TypeDomain;
  /** `evaluateOperation` extends this evaluator to vectors. */
  readonly evaluateScalars: ScalarEvaluator;
}

const toUnsigned = (value: bigint, type: Type): bigint => BigInt.asUintN(type.bits, value);
const fitsSigned = (value: bigint, type: Type): boolean => BigInt.asIntN(type.bits, value) === value;
const toFlag = (condition: boolean): bigint => (condition ? 1n : 0n);

const defineOperation = (
  signatureClass: SignatureClass,
  arity: number,
  operand: TypeDomain,
  result: TypeDomain,
  evaluateScalars: ScalarEvaluator,
): OperationDescriptor => ({
  signatureClass,
  arity,
  operand,
  result,
  evaluateScalars,
});

type BinaryFunction<T> = (a: bigint, b: bigint, type: Type) => T;

const defineSignedOperation = (f: BinaryFunction<bigint | undefined>): OperationDescriptor =>
  defineOperation('uniform', 2, 'int', 'int', ([a, b], t) => f(a, b, t));
const defineUnsignedOperation = (f: BinaryFunction<bigint | undefined>): OperationDescriptor =>
  defineSignedOperation((a, b, t) => f(toUnsigned(a, t), toUnsigned(b, t), t));
const defineSignedComparison = (f: BinaryFunction<boolean>): OperationDescriptor =>
  defineOperation('compare', 2, 'int', 'int', ([a, b], t) => toFlag(f(a, b, t)));
const defineUnsignedComparison = (f: BinaryFunction<boolean>): OperationDescriptor =>
  defineSignedComparison((a, b, t) => f(toUnsigned(a, t), toUnsigned(b, t), t));

/** Counts wrap at 64 for 64-bit values and at 32 for all others, as on x86-64 and AArch64. */
export const getShiftCountMask = (type: Type): number => (type.bits === 64 ? 63 : 31);

const defineShift = (f: BinaryFunction<bigint>): OperationDescriptor =>
  defineOperation('shift', 2, 'int', 'int', ([a, count], t) => f(a, count & BigInt(getShiftCountMask(t)), t));

const defineFloatOperation = (f: (a: number, b: number) => number): OperationDescriptor =>
  defineOperation('uniform', 2, 'float', 'float', (args, t) => applyArithmetic(f, args, t));
const defineFloatComparison = (f: (a: number, b: number) => boolean): OperationDescriptor =>
  defineOperation('compare', 2, 'float', 'int', ([a, b], t) => toFlag(f(toFloat(a, t), toFloat(b, t))));

const getSignBit = (type: Type): bigint => 1n << BigInt(type.bits - 1);

const defineFusedMultiplyAdd = (negateProduct: boolean, negateAddend: boolean): OperationDescriptor =>
  defineOperation('uniform', 3, 'float', 'float', ([a, b, c], t) =>
    computeFusedMultiplyAdd(negateProduct ? a ^ getSignBit(t) : a, b, negateAddend ? c ^ getSignBit(t) : c, t),
  );

const isDivisionDefined = (a: bigint, b: bigint, type: Type): boolean => b !== 0n && fitsSigned(a / b, type);

const getLane = (vector: bigint, index: bigint, type: Type): bigint =>
  BigInt.asIntN(type.bits, vector >> (index * BigInt(type.bits)));
const hasLane = (index: bigint, type: Type): boolean => index >= 0n && index < type.lanes;
const fromLanes = (lanes: readonly bigint[], type: Type): bigint =>
  lanes.reduceRight((vector, lane) => (vector << BigInt(type.bits)) | toUnsigned(lane, type), 0n);
const toLanes = (vector: bigint, type: Type): bigint[] =>
  Array.from({ length: type.lanes }, (_, index) => getLane(vector, BigInt(index), type));

export const operations = {
  add: defineSignedOperation((a, b) => a + b),
  sub: defineSignedOperation((a, b) => a - b),
  mul: defineSignedOperation((a, b) => a * b),
  quot: defineSignedOperation((a, b, t) => (isDivisionDefined(a, b, t) ? a / b : undefined)),
  rem: defineSignedOperation((a, b, t) => (isDivisionDefined(a, b, t) ? a % b : undefined)),
  divu: defineUnsignedOperation((a, b) => (b === 0n ? undefined : a / b)),
  modu: defineUnsignedOperation((a, b) => (b === 0n ? undefined : a % b)),
  neg: defineOperation('uniform', 1, 'int', 'int', ([a]) => -a),
  abs: defineOperation('uniform', 1, 'int', 'int', ([a]) => (a < 0n ? -a : a)),
  min: defineSignedOperation((a, b) => (a < b ? a : b)),
  max: defineSignedOperation((a, b) => (a > b ? a : b)),
  minu: defineUnsignedOperation((a, b) => (a < b ? a : b)),
  maxu: defineUnsignedOperation((a, b) => (a > b ? a : b)),
  /** 1 if the signed product overflows, else 0. */
  mulmayoflo: defineSignedOperation((a, b, t) => toFlag(!fitsSigned(a * b, t))),
  mulmayoflou: defineUnsignedOperation((a, b, t) => toFlag(toUnsigned(a * b, t) !== a * b)),
  /** The high half of the double-width product. */
  mulhi: defineSignedOperation((a, b, t) => (a * b) >> BigInt(t.bits)),
  mulhiu: defineUnsignedOperation((a, b, t) => (a * b) >> BigInt(t.bits)),

  and: defineSignedOperation((a, b) => a & b),
  or: defineSignedOperation((a, b) => a | b),
  xor: defineSignedOperation((a, b) => a ^ b),
  com: defineOperation('uniform', 1, 'int', 'int', ([a]) => ~a),
  shl: defineShift((a, count) => a << count),
  shrl: defineShift((a, count, t) => toUnsigned(a, t) >> count),
  shra: defineShift((a, count) => a >> count),

  eq: defineSignedComparison((a, b) => a === b),
  ne: defineSignedComparison((a, b) => a !== b),
  lt: defineSignedComparison((a, b) => a < b),
  le: defineSignedComparison((a, b) => a <= b),
  gt: defineSignedComparison((a, b) => a > b),
  ge: defineSignedComparison((a, b) => a >= b),
  ltu: defineUnsignedComparison((a, b) => a < b),
  leu: defineUnsignedComparison((a, b) => a <= b),
  gtu: defineUnsignedComparison((a, b) => a > b),
  geu: defineUnsignedComparison((a, b) => a >= b),

  fadd: defineFloatOperation((a, b) => a + b),
  fsub: defineFloatOperation((a, b) => a - b),
  fmul: defineFloatOperation((a, b) => a * b),
  fquot: defineFloatOperation((a, b) => a / b),
  fneg: defineOperation('uniform', 1, 'float', 'float', ([a], t) => a ^ getSignBit(t)),
  fabs: defineOperation('uniform', 1, 'float', 'float', ([a], t) => a & (getSignBit(t) - 1n)),
  fsqrt: defineOperation('uniform', 1, 'float', 'float', (args, t) => applyArithmetic(Math.sqrt, args, t)),
  /** The second argument, unless the first is strictly smaller (for `fmax`, larger). */
  fmin: defineOperation('uniform', 2, 'float', 'float', ([a, b], t) => (toFloat(a, t) < toFloat(b, t) ? a : b)),
  fmax: defineOperation('uniform', 2, 'float', 'float', ([a, b], t) => (toFloat(a, t) > toFloat(b, t) ? a : b)),
  fmadd: defineFusedMultiplyAdd(false, false),
  fmsub: defineFusedMultiplyAdd(false, true),
  fnmadd: defineFusedMultiplyAdd(true, false),
  fnmsub: defineFusedMultiplyAdd(true, true),

  feq: defineFloatComparison((a, b) => a === b),
  fne: defineFloatComparison((a, b) => a !== b),
  flt: defineFloatComparison((a, b) => a < b),
  fle: defineFloatComparison((a, b) => a <= b),
  fgt: defineFloatComparison((a, b) => a > b),
  fge: defineFloatComparison((a, b) => a >= b),

  /** `zx` and `sx` go to a strictly wider type, `lobits` to a strictly narrower one, and `f2f` to the other float. */
  zx: defineOperation('convert', 1, 'int', 'int', ([a], t) => toUnsigned(a, t)),
  sx: defineOperation('convert', 1, 'int', 'int', ([a]) => a),
  lobits: defineOperation('convert', 1, 'int', 'int', ([a]) => a),
  f2f: defineOperation('convert', 1, 'float', 'float', ([a], from, to) => convertFloat(a, from, to)),
  /** Rounds towards zero. An out-of-range operand produces a target-dependent value, and never traps. */
  f2i: defineOperation('convert', 1, 'float', 'int', ([a], from, to) => truncateFloat(toFloat(a, from), to)),
  i2f: defineOperation('convert', 1, 'int', 'float', ([a], _, to) => integerToFloat(a, to)),
  u2f: defineOperation('convert', 1, 'int', 'float', ([a], from, to) => integerToFloat(toUnsigned(a, from), to)),
  bitcast: defineOperation('bitcast', 1, 'any', 'any', ([a]) => a),

  /** Returns its first argument. Aborts the program if that is not a multiple of the second, a power of two. */
  aligned: defineSignedOperation((a, b) => ((a & (b - 1n)) === 0n ? a : undefined)),

  broadcast: defineOperation('broadcast', 1, 'any', 'any', ([a], _, to) => fromLanes(new Array(to.lanes).fill(a), to)),
  insert: defineOperation('insert', 3, 'any', 'any', ([vector, lane, index], t) =>
    hasLane(index, t) ? fromLanes(toLanes(vector, t).with(Number(index), lane), t) : undefined,
  ),
  extract: defineOperation('extract', 2, 'any', 'any', ([vector, index], t) =>
    hasLane(index, t) ? getLane(vector, index, t) : undefined,
  ),
  shuffle: defineOperation('shuffle', 2, 'any', 'any', ([a, b, ...indices], t) => {
    const lanes = [...toLanes(a, t), ...toLanes(b, t)];
    return fromLanes(
      indices.map((index) => lanes[Number(index)]),
      t,
    );
  }),
} satisfies Record<string, OperationDescriptor>;

export type Operation = keyof typeof operations;

/** The value of an operation on constants, or undefined where that is undefined behaviour or depends on the machine. */
export function evaluateOperation(
  op: Operation,
  args: readonly bigint[],
  operand: Type,
  result: Type,
): bigint | undefined {
  const { signatureClass, evaluateScalars } = operations[op];
  let value: bigint | undefined;
  if (operand.lanes > 1 && (signatureClass === 'uniform' || signatureClass === 'shift')) {
    const lanes = toLanes(args[0], operand).map((_, index) => {
      const laneArgs = args.map((arg, position) =>
        signatureClass === 'shift' && position === 1 ? arg : getLane(arg, BigInt(index), operand),
      );
      return evaluateScalars(laneArgs, operand, result);
    });
    value = lanes.every((lane) => lane !== undefined) ? fromLanes(lanes, result) : undefined;
  } else {
    value = evaluateScalars(args, operand, result);
  }
  return value === undefined ? undefined : BigInt.asIntN(result.bytes * 8, value);
}

export type MemoryOrdering = 'relaxed' | 'acquire' | 'release' | 'acq_rel' | 'seq_cst';

/** `t` is the statement's own type, and `literal` a word that is written as a constant. */
export type PrimitiveOperandKind = 't' | 'word' | 'bits32' | 'literal';

export interface PrimitiveDescriptor {
  /** The domain of the scalar type `t`. With `none`, `t` is the word and the primitive's name omits it. */
  readonly operand: 'int' | 'float' | 'none';
  readonly args: readonly PrimitiveOperandKind[];
  readonly results: readonly PrimitiveOperandKind[];
  /** Present exactly when the primitive is pure. The caller wraps the results. */
  readonly evaluateScalars?: (args: readonly bigint[], type: Type) => bigint[] | undefined;
}

const repeatOperandType = (count: number): PrimitiveOperandKind[] => new Array(count).fill('t');

const defineLibmPrimitive = (f: (...args: number[]) => number, arity = 1): PrimitiveDescriptor => ({
  operand: 'float',
  args: repeatOperandType(arity),
  results: ['t'],
  evaluateScalars: (args, t) => [fromFloat(f(...args.map((arg) => toFloat(arg, t))), t)],
});

const defineSignedPrimitive = (
  args: number,
  results: number,
  evaluateScalars: NonNullable<PrimitiveDescriptor['evaluateScalars']>,
): PrimitiveDescriptor => ({
  operand: 'int',
  args: repeatOperandType(args),
  results: repeatOperandType(results),
  evaluateScalars,
});

const defineUnsignedPrimitive = (
  args: number,
  results: number,
  meaning: NonNullable<PrimitiveDescriptor['evaluateScalars']>,
): PrimitiveDescriptor =>
  defineSignedPrimitive(args, results, (values, t) =>
    meaning(
      values.map((value) => toUnsigned(value, t)),
      t,
    ),
  );

/** A function of the binary digits, most significant first. */
const defineBitStringPrimitive = (f: (digits: string) => bigint | number): PrimitiveDescriptor =>
  defineUnsignedPrimitive(1, 1, ([a], t) => [BigInt(f(a.toString(2).padStart(t.bits, '0')))]);

const listSetBits = (mask: bigint, type: Type): bigint[] =>
  Array.from({ length: type.bits }, (_, index) => BigInt(index)).filter((index) => (mask >> index) & 1n);

const defineEffectfulPrimitive = (
  operand: PrimitiveDescriptor['operand'],
  args: PrimitiveOperandKind[],
  results: PrimitiveOperandKind[] = [],
): PrimitiveDescriptor => ({
  operand,
  args,
  results,
});

/** Takes an address and an operand, and returns the previous value at that address. */
const readModifyWrite = defineEffectfulPrimitive('int', ['word', 't'], ['t']);

/** Atomics on two adjacent words, which are aligned to their joint size. A pair's words are listed in address order. */
export const pairPrimitives = {
  load_pair: defineEffectfulPrimitive('none', ['word'], repeatOperandType(2)),
  store_pair: defineEffectfulPrimitive('none', ['word', ...repeatOperandType(2)]),
  xchg_pair: defineEffectfulPrimitive('none', ['word', ...repeatOperandType(2)], repeatOperandType(2)),
  /** Takes an address, the expected pair and the new pair. Returns the previous pair. */
  cmpxchg_pair: defineEffectfulPrimitive('none', ['word', ...repeatOperandType(4)], repeatOperandType(2)),
} satisfies Record<string, PrimitiveDescriptor>;

export type PairPrimitive = keyof typeof pairPrimitives;

export const primitives = {
  // C's pow differs from JavaScript's for a base of 1, and for -1 to an infinite power.
  pow: defineLibmPrimitive((a, b) => (a === 1 || (a === -1 && Math.abs(b) === Infinity) ? 1 : a ** b), 2),
  sin: defineLibmPrimitive(Math.sin),
  cos: defineLibmPrimitive(Math.cos),
  tan: defineLibmPrimitive(Math.tan),
  sinh: defineLibmPrimitive(Math.sinh),
  cosh: defineLibmPrimitive(Math.cosh),
  tanh: defineLibmPrimitive(Math.tanh),
  asin: defineLibmPrimitive(Math.asin),
  acos: defineLibmPrimitive(Math.acos),
  atan: defineLibmPrimitive(Math.atan),
  asinh: defineLibmPrimitive(Math.asinh),
  acosh: defineLibmPrimitive(Math.acosh),
  atanh: defineLibmPrimitive(Math.atanh),
  log: defineLibmPrimitive(Math.log),
  log1p: defineLibmPrimitive(Math.log1p),
  exp: defineLibmPrimitive(Math.exp),
  expm1: defineLibmPrimitive(Math.expm1),

  /** Whether the high half is needed, the high half, the low half. */
  mul2: defineSignedPrimitive(2, 3, ([a, b], t) => [toFlag(!fitsSigned(a * b, t)), (a * b) >> BigInt(t.bits), a * b]),
  /** The high half, the low half. */
  mul2u: defineUnsignedPrimitive(2, 2, ([a, b], t) => [(a * b) >> BigInt(t.bits), a * b]),
  quotrem: defineSignedPrimitive(2, 2, ([a, b], t) => (isDivisionDefined(a, b, t) ? [a / b, a % b] : undefined)),
  quotremu: defineUnsignedPrimitive(2, 2, ([a, b]) => (b === 0n ? undefined : [a / b, a % b])),
  /** Divides the double-width (high, low) by the third argument, which must exceed the high half. */
  quotrem2u: defineUnsignedPrimitive(3, 2, ([high, low, divisor], t) => {
    const dividend = (high << BigInt(t.bits)) | low;
    return high < divisor ? [dividend / divisor, dividend % divisor] : undefined;
  }),
  /** The carry, the sum. */
  add2u: defineUnsignedPrimitive(2, 2, ([a, b], t) => [(a + b) >> BigInt(t.bits), a + b]),
  /** These four return the result, then 1 if it overflowed. */
  addc: defineSignedPrimitive(2, 2, ([a, b], t) => [a + b, toFlag(!fitsSigned(a + b, t))]),
  subc: defineSignedPrimitive(2, 2, ([a, b], t) => [a - b, toFlag(!fitsSigned(a - b, t))]),
  addcu: defineUnsignedPrimitive(2, 2, ([a, b], t) => [a + b, (a + b) >> BigInt(t.bits)]),
  subcu: defineUnsignedPrimitive(2, 2, ([a, b]) => [a - b, toFlag(a < b)]),

  popcnt: defineBitStringPrimitive((digits) => digits.replaceAll('0', '').length),
  clz: defineBitStringPrimitive((digits) => `${digits}1`.indexOf('1')),
  ctz: defineBitStringPrimitive((digits) => digits.length - 1 - digits.lastIndexOf('1')),
  bswap: defineBitStringPrimitive((digits) =>
    BigInt(
      `0b${digits
        .split(/(.{8})/)
        .reverse()
        .join('')}`,
    ),
  ),
  brev: defineBitStringPrimitive((digits) => BigInt(`0b${[...digits].reverse().join('')}`)),
  pdep: defineUnsignedPrimitive(2, 1, ([a, mask], t) => [
    listSetBits(mask, t).reduce((sum, bit, i) => sum | (((a >> BigInt(i)) & 1n) << bit), 0n),
  ]),
  pext: defineUnsignedPrimitive(2, 1, ([a, mask], t) => [
    listSetBits(mask, t).reduce((sum, bit, i) => sum | (((a >> bit) & 1n) << BigInt(i)), 0n),
  ]),

  /** As in C, with the alignment of the addresses last. */
  memcpy: defineEffectfulPrimitive('none', ['word', 'word', 'word', 'literal']),
  memmove: defineEffectfulPrimitive('none', ['word', 'word', 'word', 'literal']),
  memset: defineEffectfulPrimitive('none', ['word', 'word', 'word', 'literal']),
  memcmp: defineEffectfulPrimitive('none', ['word', 'word', 'word', 'literal'], ['bits32']),
  /** An address, and a locality from 0 to 3. */
  prefetch: defineEffectfulPrimitive('none', ['word', 'literal']),
  /** Keeps a closure alive up to here. It generates no code. */
  touch: defineEffectfulPrimitive('none', ['word']),

  /** GHC's read barrier is an acquire fence, and its write barrier a release fence. */
  fence: defineEffectfulPrimitive('none', []),
  load: defineEffectfulPrimitive('int', ['word'], ['t']),
  store: defineEffectfulPrimitive('int', ['word', 't']),
  /** Takes an address, the expected value and the new value. Returns the previous value. */
  cmpxchg: defineEffectfulPrimitive('int', ['word', 't', 't'], ['t']),
  xchg: readModifyWrite,
  fetch_add: readModifyWrite,
  fetch_sub: readModifyWrite,
  fetch_and: readModifyWrite,
  fetch_nand: readModifyWrite,
  fetch_or: readModifyWrite,
  fetch_xor: readModifyWrite,
  ...pairPrimitives,
} satisfies Record<string, PrimitiveDescriptor>;

export type Primitive = keyof typeof primitives;

/** The name of the C library function that implements the float primitive `op` on `type`. */
export const getLibmName = (op: Primitive, type: Type): string => (type.bits === 32 ? `${op}f` : op);

/** A C call to an imported symbol with such a name is one of LLVM's intrinsics, which only LLVM can compile. */
export const isIntrinsicName = (name: string): boolean => name.startsWith('llvm.');
