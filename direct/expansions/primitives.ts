/** The primitives that every machine selects in the same way: as expressions, or as calls to the C library. */
import { addOffset, literal, load, variable } from '../../cmm/ir/construct';
import type { Expr, Prim } from '../../cmm/ir/ir';
import { getLibmName, type PairPrimitive, type Primitive } from '../../cmm/ir/operations';
import { bits32, bits64, getIntType, type Type } from '../../cmm/ir/types';
import type { ValueId } from '../allocator';
import { NONE } from '../assembler';
import { emitLibraryCall } from '../calls';
import type { CodeGenerator, PrimitiveSelector } from '../generator';
import { buildBinary, extendToWord, getInt32Literal, truncateWord } from './integers';
import { buildProductOverflowTest } from './operations';

type Selector = PrimitiveSelector<CodeGenerator>;

/** Selects a primitive for 64-bit operands. */
export type WordSelector<G> = (generator: G, ...args: Expr[]) => ValueId;

export const toWordExpr = (value: ValueId): Expr => variable(bits64, value);

export const evaluateResults = (generator: CodeGenerator, exprs: readonly Expr[]): ValueId[] =>
  exprs.map((expr) => generator.allocator.copyToTemporary(generator.evaluateExpr(expr, NONE)));

/** `uses` is the number of times that `results` references each of the two operands. */
const createTwoOperandSelector =
  (uses: readonly [number, number], results: (generator: CodeGenerator, a: Expr, b: Expr) => Expr[]): Selector =>
  (generator, { args }) =>
    evaluateResults(
      generator,
      results(generator, generator.evaluateOnce(args[0], uses[0]), generator.evaluateOnce(args[1], uses[1])),
    );

const buildSignBit = (value: Expr): Expr => buildBinary('shrl', value, value.type.bits - 1);

export const createQuotRemSelector = (op: 'quot' | 'divu'): Selector =>
  createTwoOperandSelector([2, 2], (generator, a, b) => {
    const quotient = generator.evaluateOnce(buildBinary(op, a, b), 2);
    return [quotient, buildBinary('sub', a, buildBinary('mul', quotient, b))];
  });

/** Expands narrow operands. `select` handles 64-bit operands only. */
export const createDoubleWidthDivisionSelector =
  <G extends CodeGenerator>(select: PrimitiveSelector<G>): PrimitiveSelector<G> =>
  (generator, stmt) => {
    if (stmt.type.bits === 64) return select(generator, stmt);
    const [high, low, divisor] = stmt.args.map((arg) => extendToWord(arg, false));
    const dividend = buildBinary('or', buildBinary('shl', high, stmt.type.bits), low);
    return generator.emitPrimitive({ ...stmt, op: 'quotremu', type: bits64, args: [dividend, divisor] });
  };

/** Generalises the 64-bit `select` to every width by zero-extending the operands. */
export const createZeroExtendingSelector =
  <G extends CodeGenerator>(select: WordSelector<G>): PrimitiveSelector<G> =>
  (generator, { args }) => [select(generator, ...args.map((arg) => extendToWord(arg, false)))];

export const createLeadingZerosSelector =
  <G extends CodeGenerator>(select: WordSelector<G>): PrimitiveSelector<G> =>
  (generator, { type, args }) => {
    const count = select(generator, extendToWord(args[0], false));
    return [
      type.bits === 64 ? count : generator.evaluateExpr(buildBinary('sub', toWordExpr(count), 64 - type.bits), NONE),
    ];
  };

export const createTrailingZerosSelector =
  <G extends CodeGenerator>(select: WordSelector<G>): PrimitiveSelector<G> =>
  (generator, { type, args: [a] }) => [
    select(generator, type.bits === 64 ? a : buildBinary('or', extendToWord(a, false), 1n << BigInt(type.bits))),
  ];

/** For byte or bit reversal. `select` leaves a narrow result in the high bits, so it is shifted down. */
export const createReversalSelector =
  <G extends CodeGenerator>(select: WordSelector<G>): PrimitiveSelector<G> =>
  (generator, { type, args }) => {
    const reversed = select(generator, extendToWord(args[0], false));
    return [
      type.bits === 64
        ? reversed
        : generator.evaluateExpr(buildBinary('shrl', toWordExpr(reversed), 64 - type.bits), NONE),
    ];
  };

/** Every other group of 1, 2 and 4 bits. */
const ALTERNATING_MASKS = [0x5555555555555555n, 0x3333333333333333n, 0x0f0f0f0f0f0f0f0fn];

/** Combines each pair of neighbouring groups of bits, up to groups of a byte. */
function combineBitGroups(
  generator: CodeGenerator,
  word: Expr,
  combine: (low: Expr, high: Expr, width: number) => Expr,
): Expr {
  return ALTERNATING_MASKS.reduce((accumulator, pattern, step) => {
    const value = generator.evaluateOnce(accumulator, 2);
    const mask = generator.evaluateOnce(toWordExpr(generator.evaluateExpr(literal(bits64, pattern), NONE)), 2);
    return combine(
      buildBinary('and', value, mask),
      buildBinary('and', buildBinary('shrl', value, 1 << step), mask),
      1 << step,
    );
  }, word);
}

export const selectSoftwarePopcount: WordSelector<CodeGenerator> = (generator, word) => {
  const perByte = combineBitGroups(generator, word, (low, high) => buildBinary('add', high, low));
  return generator.evaluateExpr(buildBinary('shrl', buildBinary('mul', perByte, 0x0101010101010101n), 56), NONE);
};

export const reverseBitsOfEachByte = (generator: CodeGenerator, word: Expr): Expr =>
  combineBitGroups(generator, word, (low, high, width) => buildBinary('or', buildBinary('shl', low, width), high));

const selectLibmCall: Selector = (generator, { op, type, args }) =>
  emitLibraryCall(generator, getLibmName(op, type), args, type);

const emitLibcCall = (generator: CodeGenerator, { op, args }: Prim, result?: Type): ValueId[] =>
  emitLibraryCall(generator, op, args.slice(0, 3), result);

const MAX_INLINE_BYTES = 64;

/** The types and offsets that cover a small constant number of bytes. */
function splitIntoAccesses(size: Expr): [Type, number][] | undefined {
  const total = getInt32Literal(size);
  if (total === undefined || total < 0 || total > MAX_INLINE_BYTES) return undefined;
  const accesses: [Type, number][] = [];
  for (let offset = 0, bytes = 8; offset < total; offset += bytes) {
    while (offset + bytes > total) bytes /= 2;
    accesses.push([getIntType(8 * bytes), offset]);
  }
  return accesses;
}

const selectMemcpy: Selector = (generator, stmt) => {
  const accesses = splitIntoAccesses(stmt.args[2]);
  if (accesses === undefined) return emitLibcCall(generator, stmt);
  const [to, from] = [
    generator.evaluateOnce(stmt.args[0], accesses.length),
    generator.evaluateOnce(stmt.args[1], accesses.length),
  ];
  for (const [type, offset] of accesses)
    generator.emitStore(addOffset(to, offset), load(type, addOffset(from, offset)));
  return [];
};

const selectMemset: Selector = (generator, stmt) => {
  const accesses = splitIntoAccesses(stmt.args[2]);
  const byte = stmt.args[1];
  if (accesses === undefined || byte.kind !== 'literal') return emitLibcCall(generator, stmt);
  const to = generator.evaluateOnce(stmt.args[0], accesses.length);
  const pattern = BigInt.asUintN(8, byte.value) * 0x0101010101010101n;
  for (const [type, offset] of accesses) generator.emitStore(addOffset(to, offset), literal(type, pattern));
  return [];
};

const selectAddWithCarry = createTwoOperandSelector([2, 1], (generator, a, b) => {
  const sum = generator.evaluateOnce(buildBinary('add', a, b), 2);
  return [sum, truncateWord(a.type, buildBinary('ltu', sum, a))];
});

const rejectPairAtomic: Selector = (_, { op }) => {
  throw new Error(`the double-word atomic ${op} reached the direct back end`);
};

export const sharedPrimitiveSelectors = {
  pow: selectLibmCall,
  sin: selectLibmCall,
  cos: selectLibmCall,
  tan: selectLibmCall,
  sinh: selectLibmCall,
  cosh: selectLibmCall,
  tanh: selectLibmCall,
  asin: selectLibmCall,
  acos: selectLibmCall,
  atan: selectLibmCall,
  asinh: selectLibmCall,
  acosh: selectLibmCall,
  atanh: selectLibmCall,
  log: selectLibmCall,
  log1p: selectLibmCall,
  exp: selectLibmCall,
  expm1: selectLibmCall,

  mul2: createTwoOperandSelector([2, 2], (generator, a, b) => {
    const [high, low] = [
      generator.evaluateOnce(buildBinary('mulhi', a, b), 2),
      generator.evaluateOnce(buildBinary('mul', a, b), 2),
    ];
    return [buildProductOverflowTest(high, low), high, low];
  }),
  mul2u: createTwoOperandSelector([2, 2], (_, a, b) => [buildBinary('mulhiu', a, b), buildBinary('mul', a, b)]),
  quotrem: createQuotRemSelector('quot'),
  quotremu: createQuotRemSelector('divu'),
  add2u: (generator, stmt) => selectAddWithCarry(generator, stmt).toReversed(),
  addcu: selectAddWithCarry,
  subcu: createTwoOperandSelector([2, 2], (_, a, b) => [
    buildBinary('sub', a, b),
    truncateWord(a.type, buildBinary('ltu', a, b)),
  ]),
  addc: createTwoOperandSelector([2, 2], (generator, a, b) => {
    const sum = generator.evaluateOnce(buildBinary('add', a, b), 3);
    return [sum, buildSignBit(buildBinary('and', buildBinary('xor', a, sum), buildBinary('xor', b, sum)))];
  }),
  subc: createTwoOperandSelector([3, 2], (generator, a, b) => {
    const difference = generator.evaluateOnce(buildBinary('sub', a, b), 2);
    return [difference, buildSignBit(buildBinary('and', buildBinary('xor', a, b), buildBinary('xor', a, difference)))];
  }),

  memcpy: selectMemcpy,
  memset: selectMemset,
  memmove: (generator, stmt) => emitLibcCall(generator, stmt),
  memcmp: (generator, stmt) => emitLibcCall(generator, stmt, bits32),
  touch: (generator, { args }) => {
    generator.evaluateOnce(args[0], 0);
    return [];
  },
  load_pair: rejectPairAtomic,
  store_pair: rejectPairAtomic,
  xchg_pair: rejectPairAtomic,
  cmpxchg_pair: rejectPairAtomic,
} satisfies Partial<Record<Primitive | PairPrimitive, Selector>>;
