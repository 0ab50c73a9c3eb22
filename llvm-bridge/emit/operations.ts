/** Each pure operation as LLVM instructions. None may produce poison where Cmm defines a value. */
import { getExactReciprocal } from '../../cmm/ir/floats';
import type { Apply, Literal } from '../../cmm/ir/ir';
import { getShiftCountMask, type Operation } from '../../cmm/ir/operations';
import { bits32, getIntType, getLaneType, getVectorType, type Type } from '../../cmm/ir/types';
import { getLlvmMachine } from '../machines';
import type { FunctionEmitter } from './builder';
import { emitFloatInstruction, type FloatInstruction } from './float-instructions';
import { formatConstant, formatLlvmType, formatOverloadSuffix, formatSplat } from './syntax';

export const comparisonInstructions = {
  eq: 'icmp eq',
  ne: 'icmp ne',
  lt: 'icmp slt',
  le: 'icmp sle',
  gt: 'icmp sgt',
  ge: 'icmp sge',
  ltu: 'icmp ult',
  leu: 'icmp ule',
  gtu: 'icmp ugt',
  geu: 'icmp uge',
  feq: 'fcmp oeq',
  fne: 'fcmp une',
  flt: 'fcmp olt',
  fle: 'fcmp ole',
  fgt: 'fcmp ogt',
  fge: 'fcmp oge',
} satisfies Partial<Record<Operation, string>>;

export type ComparisonOperation = keyof typeof comparisonInstructions;

export type OperationLowering = (b: FunctionEmitter, args: readonly string[], expr: Apply) => string;

/** The LLVM type with the lanes of `type` and integers of this width. */
export const formatIntegerType = (type: Type, bits: number): string =>
  type.lanes > 1 ? `<${type.lanes} x i${bits}>` : `i${bits}`;

const lowerBinary =
  (instruction: string): OperationLowering =>
  (b, [x, y], { type }) =>
    b.emitValue(`${instruction} ${formatLlvmType(type)} ${x}, ${y}`);

const lowerFloatArithmetic =
  (instruction: Exclude<FloatInstruction, 'copy'>): OperationLowering =>
  (b, args, expr) => {
    if (b.exactFloats !== undefined) return emitFloatInstruction(b, instruction, expr.type, args, b.exactFloats);
    return lowerBinary(`f${instruction}${b.unit.options.fastMath ? ' reassoc contract nsz' : ''}`)(b, args, expr);
  };

/** LLVM does not see the division, and so cannot replace one by a power of two with a multiplication. */
const divideFloats: OperationLowering = (b, args, expr) => {
  const divisor = expr.args[1];
  const reciprocal = divisor.kind === 'literal' ? getExactReciprocal(divisor.value, divisor.type) : undefined;
  if (reciprocal === undefined) return lowerFloatArithmetic('div')(b, args, expr);
  return lowerFloatArithmetic('mul')(b, [args[0], formatConstant(expr.type, reciprocal)], expr);
};

/** Prevents LLVM from folding a unary float operation into its operand: see Note [Exact NaNs]. */
const makeOperandOpaque =
  (lower: OperationLowering): OperationLowering =>
  (b, args, expr) =>
    lower(b, b.exactFloats ? [emitFloatInstruction(b, 'copy', expr.args[0].type, args, b.exactFloats)] : args, expr);

export const callOverloadedIntrinsic = (
  b: FunctionEmitter,
  name: string,
  type: Type,
  args: readonly string[],
  ...rest: [string, string][]
): string =>
  b.callIntrinsic(
    `${name}.${formatOverloadSuffix(type)}`,
    formatLlvmType(type),
    ...args.map((arg) => [formatLlvmType(type), arg] as const),
    ...rest,
  );

const lowerToIntrinsic =
  (name: string, ...rest: [string, string][]): OperationLowering =>
  (b, args, { type }) =>
    callOverloadedIntrinsic(b, name, type, args, ...rest);

const lowerConversion =
  (instruction: string): OperationLowering =>
  (b, [x], { type, args }) =>
    b.emitValue(`${instruction} ${formatLlvmType(args[0].type)} ${x} to ${formatLlvmType(type)}`);

/** Truncates or zero-extends a scalar integer. */
export const emitIntegerResize = (b: FunctionEmitter, value: string, from: number, to: number): string =>
  from === to ? value : b.emitValue(`${from < to ? 'zext' : 'trunc'} i${from} ${value} to i${to}`);

function emitBroadcast(b: FunctionEmitter, value: string, type: Type): string {
  if (type.lanes === 1) return value;
  const vector = formatLlvmType(type);
  const first = b.emitValue(`insertelement ${vector} poison, ${formatLlvmType(getLaneType(type))} ${value}, i32 0`);
  return b.emitValue(
    `shufflevector ${vector} ${first}, ${vector} poison, ${formatIntegerType(type, 32)} zeroinitializer`,
  );
}

/** A shift count of at least the width is poison in LLVM. The mask is free where the instruction applies it anyway. */
const lowerShift =
  (instruction: 'shl' | 'lshr' | 'ashr'): OperationLowering =>
  (b, [x, by], { type, args: [, count] }) => {
    const mask = getShiftCountMask(type);
    const known = count.kind === 'literal' ? Number(count.value & BigInt(mask)) : undefined;
    if (known !== undefined && known < type.bits)
      return b.emitValue(`${instruction} ${formatLlvmType(type)} ${x}, ${formatSplat(type, `${known}`)}`);
    const wide = type.bits < 32 ? getVectorType(bits32, type.lanes) : type;
    const masked = b.emitValue(`and i${wide.bits} ${emitIntegerResize(b, by, count.type.bits, wide.bits)}, ${mask}`);
    const counts = emitBroadcast(b, masked, wide);
    if (wide === type) return b.emitValue(`${instruction} ${formatLlvmType(type)} ${x}, ${counts}`);
    const extended = b.emitValue(
      `${instruction === 'ashr' ? 'sext' : 'zext'} ${formatLlvmType(type)} ${x} to ${formatLlvmType(wide)}`,
    );
    const shifted = b.emitValue(`${instruction} ${formatLlvmType(wide)} ${extended}, ${counts}`);
    return b.emitValue(`trunc ${formatLlvmType(wide)} ${shifted} to ${formatLlvmType(type)}`);
  };

/** The wrapped result of an operation, and 1 or 0 for whether it overflowed. */
export function emitOverflowArithmetic(
  b: FunctionEmitter,
  name: string,
  type: Type,
  args: readonly string[],
): [string, string] {
  const [t, flag] = [formatLlvmType(type), formatIntegerType(type, 1)];
  const pair = `{${t}, ${flag}}`;
  const aggregate = b.callIntrinsic(
    `${name}.with.overflow.${formatOverloadSuffix(type)}`,
    pair,
    [t, args[0]],
    [t, args[1]],
  );
  const overflowed = b.emitValue(`extractvalue ${pair} ${aggregate}, 1`);
  return [b.emitValue(`extractvalue ${pair} ${aggregate}, 0`), b.emitValue(`zext ${flag} ${overflowed} to ${t}`)];
}

/** The high and the low half of a double-width product. */
export function emitWideProduct(
  b: FunctionEmitter,
  extend: 'sext' | 'zext',
  type: Type,
  args: readonly string[],
): [string, string] {
  const [t, wide] = [formatLlvmType(type), formatIntegerType(type, type.bits * 2)];
  const [x, y] = args.map((arg) => b.emitValue(`${extend} ${t} ${arg} to ${wide}`));
  const product = b.emitValue(`mul ${wide} ${x}, ${y}`);
  const count = `i${type.bits * 2} ${type.bits}`;
  const high = b.emitValue(
    `lshr ${wide} ${product}, ${type.lanes > 1 ? `<${new Array(type.lanes).fill(count).join(', ')}>` : type.bits}`,
  );
  return [b.emitValue(`trunc ${wide} ${high} to ${t}`), b.emitValue(`trunc ${wide} ${product} to ${t}`)];
}

/**
 * Makes the second operand of a float comparison opaque. LLVM would combine a comparison with a constant and a select,
 * even one that `opt` creates, into a minimum or maximum, which on some machines returns NaN for a signalling NaN.
 */
export function emitOpaqueComparand(b: FunctionEmitter, value: string, type: Type): string {
  if (!type.float || !getLlvmMachine(b.unit.options.target).inexactMaximum) return value;
  if (!b.isKernel || type.lanes > 1) return callOverloadedIntrinsic(b, 'arithmetic.fence', type, [value]);
  // A fence would stop the vectoriser. The low bits of a kernel's parameter are zero, which LLVM does not know.
  const [t, bits] = [formatLlvmType(type), `i${type.bits}`];
  const zero = b.emitValue(`and ${bits} ${b.emitValue(`ptrtoint ptr %BaseReg to ${bits}`)}, 3`);
  const same = b.emitValue(`xor ${bits} ${b.emitValue(`bitcast ${t} ${value} to ${bits}`)}, ${zero}`);
  return b.emitValue(`bitcast ${bits} ${same} to ${t}`);
}

const lowerMinMax =
  (test: string): OperationLowering =>
  (b, [x, y], { type }) => {
    const t = formatLlvmType(type);
    const first = b.emitValue(`fcmp ${test} ${t} ${x}, ${emitOpaqueComparand(b, y, type)}`);
    return b.emitValue(`select ${formatIntegerType(type, 1)} ${first}, ${t} ${x}, ${t} ${y}`);
  };

const emitNegation = (b: FunctionEmitter, value: string, type: Type): string =>
  b.emitValue(`fneg ${formatLlvmType(type)} ${value}`);

const lowerFusedMultiplyAdd =
  (negateProduct: boolean, negateAddend: boolean): OperationLowering =>
  (b, [x, y, z], { type }) =>
    callOverloadedIntrinsic(b, 'fma', type, [
      negateProduct ? emitNegation(b, x, type) : x,
      y,
      negateAddend ? emitNegation(b, z, type) : z,
    ]);

/** Out of range, `fptosi` is poison. The x86 intrinsic returns the same as GHC's native code, also when folded. */
const truncateFloat: OperationLowering = (b, [x], { type, args: [{ type: from }] }) => {
  const { architecture } = b.unit.options.target;
  const plain = (to: string): string =>
    b.emitValue(`freeze ${to} ${b.emitValue(`fptosi ${formatLlvmType(from)} ${x} to ${to}`)}`);
  if (architecture !== 'x86_64') return plain(formatLlvmType(type));
  const bits = Math.max(32, type.bits);
  // The vectoriser does not support the intrinsic.
  if (b.isKernel) return emitIntegerResize(b, plain(`i${bits}`), bits, type.bits);
  const vector = formatLlvmType(getVectorType(from, 16 / from.bytes));
  const name = `x86.${from.bits === 32 ? 'sse.cvttss2si' : 'sse2.cvttsd2si'}${bits === 64 ? '64' : ''}`;
  const lane = b.emitValue(`insertelement ${vector} undef, ${formatLlvmType(from)} ${x}, i32 0`);
  return emitIntegerResize(b, b.callIntrinsic(name, `i${bits}`, [vector, lane]), bits, type.bits);
};

const checkAlignment: OperationLowering = (b, [x, alignment], { type }) => {
  const t = formatLlvmType(type);
  const trap = b.unit.requireDefinition('llvm.trap', () => 'declare void @llvm.trap()');
  const name = `cmmc.aligned.${formatOverloadSuffix(type)}`;
  const check = b.unit.requireDefinition(
    name,
    () => `define internal void @${name}(${t} %x, ${t} %n) nounwind {
 %mask = sub ${t} %n, 1
 %low = and ${t} %x, %mask
 %good = icmp eq ${t} %low, 0
 br i1 %good, label %pass, label %fail
pass:
 ret void
fail:
 call void ${trap}()
 unreachable
}`,
  );
  b.emitInstruction(`call void ${check}(${t} ${x}, ${t} ${alignment})`);
  return x;
};

const formatTypedOperands = (args: readonly string[], expr: Apply): string[] =>
  args.map((arg, index) => `${formatLlvmType(expr.args[index].type)} ${arg}`);

/**
 * A mask that selects lane `index`. LLVM would access a lane with a variable index through an aligned copy on the C
 * stack, and realigning that stack overwrites a register of the convention.
 */
function emitLaneMask(b: FunctionEmitter, index: string, { args }: Apply): string {
  const { bits, lanes } = args[0].type;
  const type = getVectorType(getIntType(bits), lanes);
  const indexVector = emitBroadcast(b, emitIntegerResize(b, index, args[args.length - 1].type.bits, bits), type);
  const laneIndices = Array.from({ length: lanes }, (_, lane) => `i${bits} ${lane}`);
  return `${formatIntegerType(type, 1)} ${b.emitValue(`icmp eq ${formatLlvmType(type)} ${indexVector}, <${laneIndices.join(', ')}>`)}`;
}

const insertLane: OperationLowering = (b, args, expr) => {
  if (expr.args[2].kind === 'literal')
    return b.emitValue(`insertelement ${formatTypedOperands(args, expr).join(', ')}`);
  const t = formatLlvmType(expr.type);
  return b.emitValue(
    `select ${emitLaneMask(b, args[2], expr)}, ${t} ${emitBroadcast(b, args[1], expr.type)}, ${t} ${args[0]}`,
  );
};

const extractLane: OperationLowering = (b, args, expr) => {
  if (expr.args[1].kind === 'literal')
    return b.emitValue(`extractelement ${formatTypedOperands(args, expr).join(', ')}`);
  const { type } = expr.args[0];
  const integers = getVectorType(getIntType(type.bits), type.lanes);
  const [t, lane] = [formatLlvmType(integers), `i${type.bits}`];
  const bits = b.emitValue(`bitcast ${formatLlvmType(type)} ${args[0]} to ${t}`);
  const selectedLane = b.emitValue(`select ${emitLaneMask(b, args[1], expr)}, ${t} ${bits}, ${t} zeroinitializer`);
  const found = b.callIntrinsic(`vector.reduce.or.${formatOverloadSuffix(integers)}`, lane, [t, selectedLane]);
  return b.emitValue(`bitcast ${lane} ${found} to ${formatLlvmType(expr.type)}`);
};

/** Reverses the lanes within each group of `count`. */
function reverseGroups(b: FunctionEmitter, value: string, type: Type, count: number): string {
  const t = formatLlvmType(type);
  const mask = Array.from({ length: type.lanes }, (_, lane) => `i32 ${lane ^ (count - 1)}`);
  return b.emitValue(`shufflevector ${t} ${value}, ${t} poison, ${formatIntegerType(type, 32)} <${mask.join(', ')}>`);
}

/** In Cmm lane 0 is always the lowest bits. LLVM's `bitcast` goes through memory, where it may be the highest. */
const lowerBitcast: OperationLowering = (b, [x], expr) => {
  const [from, to] = [expr.args[0].type, expr.type];
  const cast = (value: string): string => lowerConversion('bitcast')(b, [value], expr);
  if (!b.unit.options.target.bigEndian || from.lanes === to.lanes) return cast(x);
  return from.lanes > to.lanes
    ? cast(reverseGroups(b, x, from, from.lanes / to.lanes))
    : reverseGroups(b, cast(x), to, to.lanes / from.lanes);
};

export const operationLowerings: Readonly<Record<Exclude<Operation, ComparisonOperation>, OperationLowering>> = {
  add: lowerBinary('add'),
  sub: lowerBinary('sub'),
  mul: lowerBinary('mul'),
  quot: lowerBinary('sdiv'),
  rem: lowerBinary('srem'),
  divu: lowerBinary('udiv'),
  modu: lowerBinary('urem'),
  neg: (b, [x], { type }) => b.emitValue(`sub ${formatLlvmType(type)} ${formatSplat(type, '0')}, ${x}`),
  abs: lowerToIntrinsic('abs', ['i1', 'false']),
  min: lowerToIntrinsic('smin'),
  max: lowerToIntrinsic('smax'),
  minu: lowerToIntrinsic('umin'),
  maxu: lowerToIntrinsic('umax'),
  mulmayoflo: (b, args, { type }) => emitOverflowArithmetic(b, 'smul', type, args)[1],
  mulmayoflou: (b, args, { type }) => emitOverflowArithmetic(b, 'umul', type, args)[1],
  mulhi: (b, args, { type }) => emitWideProduct(b, 'sext', type, args)[0],
  mulhiu: (b, args, { type }) => emitWideProduct(b, 'zext', type, args)[0],
  and: lowerBinary('and'),
  or: lowerBinary('or'),
  xor: lowerBinary('xor'),
  com: (b, [x], { type }) => b.emitValue(`xor ${formatLlvmType(type)} ${x}, ${formatSplat(type, '-1')}`),
  shl: lowerShift('shl'),
  shrl: lowerShift('lshr'),
  shra: lowerShift('ashr'),
  fadd: lowerFloatArithmetic('add'),
  fsub: lowerFloatArithmetic('sub'),
  fmul: lowerFloatArithmetic('mul'),
  fquot: divideFloats,
  fneg: (b, [x], { type }) => emitNegation(b, x, type),
  fabs: lowerToIntrinsic('fabs'),
  fsqrt: makeOperandOpaque(lowerToIntrinsic('sqrt')),
  fmin: lowerMinMax('olt'),
  fmax: lowerMinMax('ogt'),
  fmadd: lowerFusedMultiplyAdd(false, false),
  fmsub: lowerFusedMultiplyAdd(false, true),
  fnmadd: lowerFusedMultiplyAdd(true, false),
  fnmsub: lowerFusedMultiplyAdd(true, true),
  zx: lowerConversion('zext'),
  sx: lowerConversion('sext'),
  lobits: lowerConversion('trunc'),
  f2f: makeOperandOpaque((b, args, expr) =>
    lowerConversion(expr.type.bits === 64 ? 'fpext' : 'fptrunc')(b, args, expr),
  ),
  f2i: truncateFloat,
  i2f: lowerConversion('sitofp'),
  u2f: lowerConversion('uitofp'),
  bitcast: lowerBitcast,
  aligned: checkAlignment,
  broadcast: (b, [x], { type }) => emitBroadcast(b, x, type),
  insert: insertLane,
  extract: extractLane,
  shuffle: (b, args, expr) => {
    const mask = expr.args.slice(2).map((index) => `i32 ${(index as Literal).value}`);
    return b.emitValue(
      `shufflevector ${formatTypedOperands(args.slice(0, 2), expr).join(', ')}, ${formatIntegerType(expr.type, 32)} <${mask.join(', ')}>`,
    );
  },
};
