/** x86-64: the instructions for each primitive. */
import type { Expr } from '../../cmm/ir/ir';
import type { Primitive } from '../../cmm/ir/operations';
import type { ValueId } from '../allocator';
import { CONDITION_ALWAYS, NONE } from '../assembler';
import { buildUnary, getInt32Literal } from '../expansions/integers';
import {
  createDoubleWidthDivisionSelector,
  createLeadingZerosSelector,
  createReversalSelector,
  createTrailingZerosSelector,
  createZeroExtendingSelector,
  reverseBitsOfEachByte,
  selectSoftwarePopcount,
  sharedPrimitiveSelectors,
  type WordSelector,
} from '../expansions/primitives';
import type { PrimitiveSelector } from '../generator';
import type { MachineRegister } from '../machine';
import {
  arithmeticOpcodes,
  bitManipulationOpcodes,
  conditionCodes,
  fixedInstructions,
  fixedSizeOpcodes,
  fromRegisterOpcodes,
  packMemoryOperand,
  R11,
  RAX,
  RDX,
  toRegisterOpcodes,
  unaryOpcodes,
} from './encoder';
import { copyToResultRegister, emitWideningInstruction } from './operations';
import type { X86Selector } from './selector';

type Selector = PrimitiveSelector<X86Selector>;

const defineResults = (generator: X86Selector, ...registers: MachineRegister[]): ValueId[] =>
  registers.map((register) => generator.allocator.defineResult(register));

const createHardwareQuotRemSelector =
  (op: 'quotrem' | 'quotremu', opcode: number): Selector =>
  (generator, stmt) => {
    const [a, b] = stmt.args;
    if (stmt.type.bits < 32 || b.kind === 'literal') return sharedPrimitiveSelectors[op](generator, stmt);
    emitWideningInstruction(generator, opcode, stmt.type.bytes, a, b);
    return defineResults(generator, RAX, RDX);
  };

/** Returns the result, and a flag that is 1 if the instruction set `condition`. */
const createFlagResultSelector =
  (opcode: number, condition: number): Selector =>
  (generator, { type, args: [a, b] }) => {
    const second = generator.evaluateOperands(a, b, NONE, 1);
    const to = copyToResultRegister(generator, generator.firstOperand, NONE, false);
    generator.out.emitBinary(opcode, type.bytes, to, second);
    return [generator.allocator.defineResult(to), generator.materialiseCondition(condition, NONE)];
  };

const selectAddWithCarry = createFlagResultSelector(arithmeticOpcodes.add, conditionCodes.b);

function emitBitCount(generator: X86Selector, opcode: number, word: Expr): MachineRegister {
  const to = copyToResultRegister(generator, generator.evaluateToRegister(word, NONE), NONE, false);
  generator.out.emitBinary(opcode, 8, to, to);
  return to;
}

/** `bsf` and `bsr` leave their destination undefined for a zero operand. */
function emitBitScan(generator: X86Selector, opcode: number, word: Expr, resultForZero: bigint): MachineRegister {
  const to = emitBitCount(generator, opcode, word);
  generator.out.emitMoveImmediate(R11, resultForZero);
  generator.out.emitConditionalMove(conditionCodes.e, 4, to, R11);
  return to;
}

const clz: WordSelector<X86Selector> = (generator, word) => {
  if (generator.hasFeature('lzcnt'))
    return generator.allocator.defineResult(emitBitCount(generator, toRegisterOpcodes.lzcnt, word));
  const to = emitBitScan(generator, toRegisterOpcodes.bsr, word, 127n);
  generator.out.emitArithmeticImmediate(arithmeticOpcodes.xor, 4, to, 63);
  return generator.allocator.defineResult(to);
};

const ctz: WordSelector<X86Selector> = (generator, word) =>
  generator.allocator.defineResult(
    generator.hasFeature('bmi')
      ? emitBitCount(generator, toRegisterOpcodes.tzcnt, word)
      : emitBitScan(generator, toRegisterOpcodes.bsf, word, 64n),
  );

const bswap: WordSelector<X86Selector> = (generator, word) => {
  const to = copyToResultRegister(generator, generator.evaluateToRegister(word, NONE), NONE, false);
  generator.out.emitByteSwap(to);
  return generator.allocator.defineResult(to);
};

const createDepositExtractSelector =
  (op: keyof typeof bitManipulationOpcodes): WordSelector<X86Selector> =>
  (generator, a, b) => {
    const { out, allocator } = generator;
    const maskOperand = generator.evaluateOperands(a, b, NONE, Infinity);
    const source = generator.firstOperand;
    const to = allocator.allocateTemporaryRegister();
    if (generator.hasFeature('bmi2')) {
      out.emitVex(bitManipulationOpcodes[op], 8, to, source, maskOperand);
      return allocator.defineResult(to);
    }
    // One iteration for each set bit of the mask: R11 is that bit, and `dense` is the corresponding bit of the packed
    // value.
    const [mask, dense] = [allocator.allocateTemporaryRegister(), allocator.allocateTemporaryRegister()];
    const [skip, done] = [out.createLabel(), out.createLabel()];
    generator.emitMove(mask, maskOperand);
    out.emitBinary(arithmeticOpcodes.xor, 4, to, to);
    out.emitMoveImmediate(dense, 1n);
    const loop = out.bindNewLabel();
    generator.emitMove(R11, mask);
    out.emitUnary(unaryOpcodes.neg, 8, R11);
    out.emitBinary(arithmeticOpcodes.and, 8, R11, mask);
    out.emitBranch(conditionCodes.e, done);
    out.emitBinary(fromRegisterOpcodes.test, 8, source, op === 'pdep' ? dense : R11);
    out.emitBranch(conditionCodes.e, skip);
    out.emitBinary(arithmeticOpcodes.or, 8, to, op === 'pdep' ? R11 : dense);
    out.bindLabel(skip);
    out.emitBinary(arithmeticOpcodes.xor, 8, mask, R11);
    out.emitBinary(arithmeticOpcodes.add, 8, dense, dense);
    out.emitBranch(CONDITION_ALWAYS, loop);
    out.bindLabel(done);
    return allocator.defineResult(to);
  };

/** Emits an instruction that exchanges a register with memory, and returns the old value. */
function emitExchange(generator: X86Selector, opcode: number, address: Expr, operand: Expr): ValueId {
  const { out, allocator } = generator;
  const value = generator.evaluateExpr(operand, NONE);
  const memory = generator.selectAddress(address, NONE);
  const to = copyToResultRegister(generator, allocator.useValue(value), NONE, false);
  // `xchg` is implicitly locked.
  if (opcode !== fromRegisterOpcodes.xchg) out.emitFixedInstruction(fixedInstructions.lock);
  out.emitBinary(opcode, operand.type.bytes, to, memory);
  return allocator.defineResult(to);
}

const selectCompareAndSwap: Selector = (generator, { type, args }) => {
  const { out, allocator } = generator;
  const [address, expected, desired] = args.map((arg) => generator.evaluateExpr(arg, NONE));
  allocator.useValueIn(expected, RAX);
  const replacement = allocator.useValue(desired);
  const memory = packMemoryOperand(allocator.useValue(address), 0);
  out.emitFixedInstruction(fixedInstructions.lock);
  out.emitBinary(fromRegisterOpcodes.cmpxchg, type.bytes, replacement, memory);
  return defineResults(generator, RAX);
};

/** The locked bitwise instructions do not return the old value, so this emits a compare-and-swap loop. */
const createFetchBitwiseSelector =
  (opcode: number): Selector =>
  (generator, { op, type, args }) => {
    const { out, allocator } = generator;
    const [address, value] = args.map((arg) => generator.evaluateExpr(arg, NONE));
    allocator.vacateRegister(RAX);
    const operand = allocator.useValue(value);
    const memory = packMemoryOperand(allocator.useValue(address), 0);
    out.emitExtend(false, type.bytes, RAX, memory);
    const retry = out.bindNewLabel();
    generator.emitMove(R11, RAX);
    out.emitBinary(opcode, 8, R11, operand);
    if (op === 'fetch_nand') out.emitUnary(unaryOpcodes.not, 8, R11);
    out.emitFixedInstruction(fixedInstructions.lock);
    out.emitBinary(fromRegisterOpcodes.cmpxchg, type.bytes, R11, memory);
    out.emitBranch(conditionCodes.ne, retry);
    return defineResults(generator, RAX);
  };

const prefetchByLocality = [
  fixedSizeOpcodes.prefetchnta,
  fixedSizeOpcodes.prefetcht2,
  fixedSizeOpcodes.prefetcht1,
  fixedSizeOpcodes.prefetcht0,
];

export const primitiveSelectors: Readonly<Record<Primitive, Selector>> = {
  ...sharedPrimitiveSelectors,
  mul2u: (generator, stmt) => {
    if (stmt.type.bits < 32) return sharedPrimitiveSelectors.mul2u(generator, stmt);
    emitWideningInstruction(generator, unaryOpcodes.mul, stmt.type.bytes, stmt.args[0], stmt.args[1]);
    return defineResults(generator, RDX, RAX);
  },
  quotrem: createHardwareQuotRemSelector('quotrem', unaryOpcodes.idiv),
  quotremu: createHardwareQuotRemSelector('quotremu', unaryOpcodes.div),
  quotrem2u: createDoubleWidthDivisionSelector((generator, { args: [high, low, divisor] }) => {
    emitWideningInstruction(generator, unaryOpcodes.div, 8, low, divisor, high);
    return defineResults(generator, RAX, RDX);
  }),
  add2u: (generator, stmt) => selectAddWithCarry(generator, stmt).toReversed(),
  addcu: selectAddWithCarry,
  subcu: createFlagResultSelector(arithmeticOpcodes.sub, conditionCodes.b),
  addc: createFlagResultSelector(arithmeticOpcodes.add, conditionCodes.o),
  subc: createFlagResultSelector(arithmeticOpcodes.sub, conditionCodes.o),

  popcnt: createZeroExtendingSelector((generator, word) =>
    generator.hasFeature('popcnt')
      ? generator.allocator.defineResult(emitBitCount(generator, toRegisterOpcodes.popcnt, word))
      : selectSoftwarePopcount(generator, word),
  ),
  clz: createLeadingZerosSelector(clz),
  ctz: createTrailingZerosSelector(ctz),
  bswap: createReversalSelector(bswap),
  brev: createReversalSelector((generator, word) => bswap(generator, reverseBitsOfEachByte(generator, word))),
  pdep: createZeroExtendingSelector(createDepositExtractSelector('pdep')),
  pext: createZeroExtendingSelector(createDepositExtractSelector('pext')),

  prefetch: (generator, { args: [address, locality] }) => {
    generator.out.emitUnary(
      prefetchByLocality[(getInt32Literal(locality) ?? 3) & 3],
      4,
      generator.selectAddress(address, NONE),
    );
    generator.allocator.unlockRegisters();
    return [];
  },

  // x86-64 reorders only a store with a later load.
  fence: (generator, { ordering }) => {
    if (ordering === 'seq_cst') generator.out.emitFixedInstruction(fixedInstructions.mfence);
    return [];
  },
  load: (generator, { type, args }) => [generator.emitLoad(type, args[0], NONE)],
  store: (generator, { ordering, args: [address, value] }) => {
    if (ordering === 'seq_cst')
      generator.allocator.consumeUse(emitExchange(generator, fromRegisterOpcodes.xchg, address, value));
    else generator.emitStore(address, value);
    return [];
  },
  cmpxchg: selectCompareAndSwap,
  xchg: (generator, { args }) => [emitExchange(generator, fromRegisterOpcodes.xchg, args[0], args[1])],
  fetch_add: (generator, { args }) => [emitExchange(generator, fromRegisterOpcodes.xadd, args[0], args[1])],
  fetch_sub: (generator, { args }) => [
    emitExchange(generator, fromRegisterOpcodes.xadd, args[0], buildUnary('neg', args[1])),
  ],
  fetch_and: createFetchBitwiseSelector(arithmeticOpcodes.and),
  fetch_nand: createFetchBitwiseSelector(arithmeticOpcodes.and),
  fetch_or: createFetchBitwiseSelector(arithmeticOpcodes.or),
  fetch_xor: createFetchBitwiseSelector(arithmeticOpcodes.xor),
};
