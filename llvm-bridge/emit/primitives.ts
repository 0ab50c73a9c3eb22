/** Each primitive as LLVM instructions. */
import type { Prim } from '../../cmm/ir/ir';
import { getLibmName, type Primitive } from '../../cmm/ir/operations';
import { atomicLowerings } from './atomics';
import type { FunctionEmitter } from './builder';
import { emitAssign, emitExpr, emitExprAs } from './expressions';
import { callOverloadedIntrinsic, emitIntegerResize, emitOverflowArithmetic, emitWideProduct } from './operations';
import { formatLlvmType, formatOverloadSuffix } from './syntax';
import { SymbolUse } from './unit';

/** Returns the values of the results. */
type PrimitiveLowering = (b: FunctionEmitter, stmt: Prim) => readonly string[];

const lowerPure =
  (lower: (b: FunctionEmitter, args: string[], stmt: Prim) => readonly string[]): PrimitiveLowering =>
  (b, stmt) =>
    lower(
      b,
      stmt.args.map((arg) => emitExpr(b, arg)),
      stmt,
    );

const referToCFunction = (b: FunctionEmitter, name: string): string =>
  b.unit.referToSymbol({ name, linkage: 'imported' }, SymbolUse.call);

/** LLVM would rewrite some known calls, such as pow(2, x), in ways that can change the last bit. */
const lowerToLibm = lowerPure((b, args, { op, type }) => {
  const t = formatLlvmType(type);
  const operands = args.map((arg) => `${t} ${arg}`).join(', ');
  return [
    b.emitValue(
      `call ${t} ${referToCFunction(b, getLibmName(op, type))}(${operands}) nobuiltin nounwind willreturn memory(none)`,
    ),
  ];
});

/** Only the intrinsic can become a call to a vector library. */
const lowerVectorisableMath: PrimitiveLowering = (b, stmt) =>
  b.unit.options.fastMath
    ? lowerPure((_, args) => [callOverloadedIntrinsic(b, stmt.op, stmt.type, args)])(b, stmt)
    : lowerToLibm(b, stmt);

const lowerCheckedArithmetic = (name: string): PrimitiveLowering =>
  lowerPure((b, args, { type }) => emitOverflowArithmetic(b, name, type, args));

const lowerQuotRem = (quotient: string, remainder: string): PrimitiveLowering =>
  lowerPure((b, [x, y], { type }) =>
    [quotient, remainder].map((instruction) => b.emitValue(`${instruction} ${formatLlvmType(type)} ${x}, ${y}`)),
  );

const divideWide = lowerPure((b, [high, low, by], { type }) => {
  const { bits } = type;
  if (bits === 64 && b.unit.options.target.architecture === 'x86_64') {
    // LLVM calls a library routine for any 128-bit division, because it cannot assume that the quotient fits in 64
    // bits.
    const aggregate = b.emitValue(
      `call {i64, i64} asm "divq $4", "={ax},={dx},0,1,r,~{flags}"(i64 ${low}, i64 ${high}, i64 ${by}) nounwind`,
    );
    return [0, 1].map((index) => b.emitValue(`extractvalue {i64, i64} ${aggregate}, ${index}`));
  }
  const wide = `i${bits * 2}`;
  const [top, bottom, divisor] = [high, low, by].map((half) => emitIntegerResize(b, half, bits, bits * 2));
  const dividend = b.emitValue(`or ${wide} ${b.emitValue(`shl ${wide} ${top}, ${bits}`)}, ${bottom}`);
  return ['udiv', 'urem'].map((instruction) =>
    emitIntegerResize(b, b.emitValue(`${instruction} ${wide} ${dividend}, ${divisor}`), bits * 2, bits),
  );
});

const lowerBitIntrinsic = (name: string, ...rest: [string, string][]): PrimitiveLowering =>
  lowerPure((b, args, { type }) => [callOverloadedIntrinsic(b, name, type, args, ...rest)]);

/** `pdep` or `pext` as a loop over the mask's set bits, which pairs the lowest remaining one with the next low bit. */
function formatBitLoop(name: string, t: string, deposit: boolean): string {
  const [tested, produced] = deposit ? ['%next', '%lowest'] : ['%lowest', '%next'];
  return `define internal ${t} @${name}(${t} %x, ${t} %mask) nounwind willreturn memory(none) {
start:
 br label %loop
loop:
 %left = phi ${t} [%mask, %start], [%left.1, %loop]
 %next = phi ${t} [1, %start], [%next.1, %loop]
 %sum = phi ${t} [0, %start], [%sum.1, %loop]
 %negated = sub ${t} 0, %left
 %lowest = and ${t} %left, %negated
 %bit = and ${t} %x, ${tested}
 %set = icmp ne ${t} %bit, 0
 %term = select i1 %set, ${t} ${produced}, ${t} 0
 %sum.1 = or ${t} %sum, %term
 %next.1 = shl ${t} %next, 1
 %left.1 = xor ${t} %left, %lowest
 %done = icmp eq ${t} %left.1, 0
 br i1 %done, label %end, label %loop
end:
 ret ${t} %sum.1
}`;
}

const scatterBits = lowerPure((b, args, { op, type }) => {
  const { target, features } = b.unit.options;
  if (target.architecture === 'x86_64' && features.includes('+bmi2')) {
    const bits = Math.max(32, type.bits);
    const wide = args.map((arg) => [`i${bits}`, emitIntegerResize(b, arg, type.bits, bits)] as const);
    return [emitIntegerResize(b, b.callIntrinsic(`x86.bmi.${op}.${bits}`, `i${bits}`, ...wide), bits, type.bits)];
  }
  const [t, name] = [formatLlvmType(type), `cmmc.${op}.${formatOverloadSuffix(type)}`];
  return [
    b.emitValue(
      `call ${t} ${b.unit.requireDefinition(name, () => formatBitLoop(name, t, op === 'pdep'))}(${t} ${args[0]}, ${t} ${args[1]})`,
    ),
  ];
});

const emitPointerArgument = (b: FunctionEmitter, { args }: Prim, index = 0): string =>
  emitExprAs(b, args[index], 'ptr');

const copyMemory: PrimitiveLowering = (b, stmt) => {
  const { word } = b.unit;
  const [to, from] = [emitPointerArgument(b, stmt), emitPointerArgument(b, stmt, 1)];
  b.callIntrinsic(
    `${stmt.op}.p0.p0.${word}`,
    'void',
    ['ptr', to],
    ['ptr', from],
    [word, emitExpr(b, stmt.args[2])],
    ['i1', 'false'],
  );
  return [];
};

const primitiveLowerings: Readonly<Record<Primitive, PrimitiveLowering>> = {
  pow: lowerVectorisableMath,
  sin: lowerVectorisableMath,
  cos: lowerVectorisableMath,
  exp: lowerVectorisableMath,
  log: lowerVectorisableMath,
  tan: lowerToLibm,
  sinh: lowerToLibm,
  cosh: lowerToLibm,
  tanh: lowerToLibm,
  asin: lowerToLibm,
  acos: lowerToLibm,
  atan: lowerToLibm,
  asinh: lowerToLibm,
  acosh: lowerToLibm,
  atanh: lowerToLibm,
  log1p: lowerToLibm,
  expm1: lowerToLibm,
  mul2: lowerPure((b, args, { type }) => {
    const t = formatLlvmType(type);
    const [high, low] = emitWideProduct(b, 'sext', type, args);
    const needed = b.emitValue(`icmp ne ${t} ${high}, ${b.emitValue(`ashr ${t} ${low}, ${type.bits - 1}`)}`);
    return [emitIntegerResize(b, needed, 1, type.bits), high, low];
  }),
  mul2u: lowerPure((b, args, { type }) => emitWideProduct(b, 'zext', type, args)),
  quotrem: lowerQuotRem('sdiv', 'srem'),
  quotremu: lowerQuotRem('udiv', 'urem'),
  quotrem2u: divideWide,
  add2u: (b, stmt) => lowerCheckedArithmetic('uadd')(b, stmt).toReversed(),
  addc: lowerCheckedArithmetic('sadd'),
  subc: lowerCheckedArithmetic('ssub'),
  addcu: lowerCheckedArithmetic('uadd'),
  subcu: lowerCheckedArithmetic('usub'),
  popcnt: lowerBitIntrinsic('ctpop'),
  clz: lowerBitIntrinsic('ctlz', ['i1', 'false']),
  ctz: lowerBitIntrinsic('cttz', ['i1', 'false']),
  bswap: (b, stmt) => (stmt.type.bits === 8 ? [emitExpr(b, stmt.args[0])] : lowerBitIntrinsic('bswap')(b, stmt)),
  brev: lowerBitIntrinsic('bitreverse'),
  pdep: scatterBits,
  pext: scatterBits,
  memcpy: copyMemory,
  memmove: copyMemory,
  memset: (b, stmt) => {
    const { word } = b.unit;
    const to = emitPointerArgument(b, stmt);
    const byte = emitIntegerResize(b, emitExpr(b, stmt.args[1]), stmt.args[1].type.bits, 8);
    b.callIntrinsic(
      `memset.p0.${word}`,
      'void',
      ['ptr', to],
      ['i8', byte],
      [word, emitExpr(b, stmt.args[2])],
      ['i1', 'false'],
    );
    return [];
  },
  memcmp: (b, stmt) => [
    b.emitValue(
      `call i32 ${referToCFunction(b, 'memcmp')}(ptr ${emitPointerArgument(b, stmt)}, ptr ${emitPointerArgument(b, stmt, 1)}, ${b.unit.word} ${emitExpr(b, stmt.args[2])}) nounwind`,
    ),
  ],
  prefetch: (b, stmt) => {
    b.callIntrinsic(
      'prefetch.p0',
      'void',
      ['ptr', emitPointerArgument(b, stmt)],
      ['i32', '0'],
      ['i32', emitExpr(b, stmt.args[1])],
      ['i32', '1'],
    );
    return [];
  },
  // The collector runs only at jumps, and the stack frames are already laid out.
  touch: () => [],
  ...atomicLowerings,
};

export function emitPrimitive(b: FunctionEmitter, stmt: Prim): void {
  const values = primitiveLowerings[stmt.op](b, stmt);
  for (const [index, result] of stmt.results.entries()) emitAssign(b, result, values[index]);
}
