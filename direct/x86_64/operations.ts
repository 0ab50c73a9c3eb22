/** x86-64: the instructions for each operation. Narrow integers are computed in 32 bits. */
import { apply, literal } from '../../cmm/ir/construct';
import { fromFloat } from '../../cmm/ir/floats';
import type { Expr } from '../../cmm/ir/ir';
import { getShiftCountMask, type Operation } from '../../cmm/ir/operations';
import { bits32, type Type } from '../../cmm/ir/types';
import type { ValueId } from '../allocator';
import { NONE } from '../assembler';
import { createDivisionSelector } from '../expansions/division';
import { buildBinary, extendToWord, getConstantOffset, getInt32Literal, truncateWord } from '../expansions/integers';
import {
  createMultiplyHighSelector,
  createMultiplySelector,
  createRewriteSelector,
  selectFmaLibraryCall,
  sharedOperationSelectors,
} from '../expansions/operations';
import type { OperationSelector } from '../generator';
import type { MachineRegister } from '../machine';
import {
  arithmeticOpcodes,
  conditionCodes,
  fixedInstructions,
  flaglessShiftOpcodes,
  fmaOpcodes,
  isMemoryOperand,
  packedOpcodes,
  RAX,
  RCX,
  RDX,
  scalarOpcodes,
  shiftOpcodes,
  toRegisterOpcodes,
  unaryOpcodes,
  type X86Operand,
} from './encoder';
import type { X86Selector } from './selector';

type Selector = OperationSelector<X86Selector>;

const getOperandSize = (type: Type): number => (type.bytes === 8 ? 8 : 4);

/** Returns a result register that holds a copy of `from`, for an instruction that overwrites its first operand. */
export function copyToResultRegister(
  generator: X86Selector,
  from: MachineRegister,
  hint: MachineRegister,
  isFloat: boolean,
): MachineRegister {
  const to = generator.allocator.allocateResultRegister(hint, isFloat, from, NONE);
  generator.emitMove(to, from);
  return to;
}

/** Emits `to = a op b` through `emit(to, operand)`. */
function emitTwoAddress(
  generator: X86Selector,
  a: Expr,
  b: Expr,
  hint: MachineRegister,
  isCommutative: boolean,
  emit: (to: MachineRegister, operand: X86Operand) => void,
): ValueId {
  const swap =
    isCommutative && (a.kind === 'load' || a.kind === 'literal') && b.kind !== 'load' && b.kind !== 'literal';
  const second = generator.evaluateOperands(swap ? b : a, swap ? a : b, hint, 4);
  const { firstOperand } = generator;
  const to = generator.allocator.allocateResultRegister(
    hint,
    a.type.float,
    firstOperand,
    isCommutative && !isMemoryOperand(second) ? second : NONE,
  );
  if (to === second) emit(to, firstOperand);
  else {
    generator.emitMove(to, firstOperand);
    emit(to, second);
  }
  return generator.allocator.defineResult(to);
}

const createIntegerSelector =
  (opcode: number, isCommutative: boolean): Selector =>
  (generator, { type, args: [a, b] }, hint) => {
    const { out, allocator } = generator;
    const swap = isCommutative && a.kind === 'literal';
    const immediate = getInt32Literal(swap ? a : b);
    if (immediate === undefined) {
      return emitTwoAddress(generator, a, b, hint, isCommutative, (to, operand) =>
        out.emitBinary(opcode, getOperandSize(type), to, operand),
      );
    }
    // A 32-bit instruction is shorter, and clears the upper half just as such a mask would.
    const size = opcode === arithmeticOpcodes.and && immediate >= 0 ? 4 : getOperandSize(type);
    const from = generator.evaluateToRegister(swap ? b : a, hint);
    const to = allocator.allocateResultRegister(hint, false, from, NONE);
    if (opcode === arithmeticOpcodes.and && (immediate === 0xff || immediate === 0xffff)) {
      out.emitExtend(false, immediate === 0xff ? 1 : 2, to, from);
    } else {
      if (to !== from) out.emitBinary(toRegisterOpcodes.mov, size, to, from);
      out.emitArithmeticImmediate(opcode, size, to, immediate);
    }
    return allocator.defineResult(to);
  };

const selectAddInstruction = createIntegerSelector(arithmeticOpcodes.add, true);
const selectSubInstruction = createIntegerSelector(arithmeticOpcodes.sub, false);

const selectEffectiveAddress: Selector = (generator, expr, hint) => {
  const address = generator.selectAddress(expr, hint);
  const to = generator.allocateResultFromOperand(address, hint);
  generator.out.emitEffectiveAddress(expr.type.bytes === 8 ? 8 : 4, to, address);
  return generator.allocator.defineResult(to);
};

const selectAdd: Selector = (generator, expr, hint) => {
  const { args } = expr;
  const second = args[1].kind;
  if (second === 'literal') return selectEffectiveAddress(generator, expr, hint);
  const first = args[0].kind;
  return (first === 'literal' || first === 'load' || second === 'load' ? selectAddInstruction : selectEffectiveAddress)(
    generator,
    expr,
    hint,
  );
};

const selectMultiply: Selector = (generator, { type, args: [a, b] }, hint) => {
  const { out, allocator } = generator;
  const size = getOperandSize(type);
  const factor = getInt32Literal(b);
  if (factor === undefined) {
    return emitTwoAddress(generator, a, b, hint, true, (to, operand) =>
      out.emitBinary(toRegisterOpcodes.imul, size, to, operand),
    );
  }
  const from = generator.evaluateToRegister(a, hint);
  const to = allocator.allocateResultRegister(hint, false, from, NONE);
  if (factor === 3 || factor === 5 || factor === 9) {
    out.emitBinary(toRegisterOpcodes.lea, size, to, out.setMemoryOperand(from, 0, from, Math.log2(factor - 1), NONE));
  } else out.emitMultiplyImmediate(size, to, from, factor);
  return allocator.defineResult(to);
};

/** Emits an instruction that reads RAX and writes RDX:RAX. Both stay locked, and neither holds a value yet. */
export function emitWideningInstruction(
  generator: X86Selector,
  opcode: number,
  size: number,
  a: Expr,
  b: Expr,
  high?: Expr,
): void {
  const { allocator, out } = generator;
  const upper = high === undefined ? NONE : generator.evaluateExpr(high, RDX);
  const [first, second] = [generator.evaluateExpr(a, RAX), generator.evaluateExpr(b, RCX)];
  allocator.lockRegister(RDX);
  allocator.useValueIn(first, RAX);
  if (upper === NONE) allocator.vacateRegister(RDX);
  else allocator.useValueIn(upper, RDX);
  const operand = allocator.useValue(second);
  if (opcode === unaryOpcodes.idiv)
    out.emitFixedInstruction(size === 8 ? fixedInstructions.cqo : fixedInstructions.cdq);
  else if (opcode === unaryOpcodes.div && upper === NONE) out.emitBinary(arithmeticOpcodes.xor, 4, RDX, RDX);
  out.emitUnary(opcode, size, operand);
}

const createWideningSelector =
  (opcode: number, result: MachineRegister): Selector =>
  (generator, { type, args: [a, b] }) => {
    emitWideningInstruction(generator, opcode, type.bytes, a, b);
    return generator.allocator.defineResult(result);
  };

const createUnarySelector =
  (opcode: number): Selector =>
  (generator, { type, args }, hint) => {
    const to = copyToResultRegister(generator, generator.evaluateToRegister(args[0], hint), hint, false);
    generator.out.emitUnary(opcode, getOperandSize(type), to);
    return generator.allocator.defineResult(to);
  };

/** Selects the second operand if the comparison of the first with it satisfies `condition`. */
const createMinMaxSelector =
  (condition: number): Selector =>
  (generator, { type, args: [a, b] }, hint) =>
    emitTwoAddress(generator, a, b, hint, true, (to, operand) => {
      generator.out.emitBinary(arithmeticOpcodes.cmp, type.bytes, to, operand);
      generator.out.emitConditionalMove(condition, getOperandSize(type), to, operand);
    });

const createShiftSelector =
  (name: keyof typeof shiftOpcodes): Selector =>
  (generator, { type, args: [a, b] }, hint) => {
    const { out, allocator } = generator;
    const size = getOperandSize(type);
    const value = generator.evaluateExpr(name === 'shl' || type.bytes >= 4 ? a : extendToWord(a, name === 'sar'), hint);
    if (b.kind === 'literal') {
      const count = Number(BigInt.asUintN(6, b.value)) & getShiftCountMask(type);
      if (count === 0) return value;
      const to = copyToResultRegister(generator, allocator.useValue(value), hint, false);
      out.emitShiftImmediate(shiftOpcodes[name], size, to, count);
      return allocator.defineResult(to);
    }
    if (generator.hasFeature('bmi2')) {
      const [count, from] = [generator.evaluateToRegister(b, NONE), allocator.useValue(value)];
      const to = allocator.allocateResultRegister(hint, false, from, count);
      out.emitVex(flaglessShiftOpcodes[name], size, to, count, from);
      return allocator.defineResult(to);
    }
    allocator.useValueIn(generator.evaluateExpr(b, RCX), RCX);
    const to = copyToResultRegister(generator, allocator.useValue(value), hint, false);
    out.emitUnary(shiftOpcodes[name], size, to);
    return allocator.defineResult(to);
  };

/** The operands are never swapped: of two NaNs the result has the payload of the first, which programs can observe. */
const createFloatSelector =
  (opcode: number): Selector =>
  (generator, { type, args: [a, b] }, hint) =>
    emitTwoAddress(generator, a, b, hint, false, (to, operand) =>
      generator.out.emitScalar(opcode, type.bytes, to, operand),
    );

/** Operates in place: these instructions preserve the upper lanes of their destination, which is a false dependency. */
const createFloatUnarySelector =
  (opcode: number): Selector =>
  (generator, { args: [a] }, hint) => {
    const to = copyToResultRegister(generator, generator.evaluateToRegister(a, hint), hint, true);
    generator.out.emitScalar(opcode, a.type.bytes, to, to);
    return generator.allocator.defineResult(to);
  };

const createSignBitSelector =
  (opcode: number): Selector =>
  (generator, { type, args }, hint) => {
    const to = copyToResultRegister(generator, generator.evaluateToRegister(args[0], hint), hint, true);
    const sign = 1n << BigInt(type.bits - 1);
    const mask = generator.getPooledConstant(BigInt.asIntN(64, opcode === packedOpcodes.xorps ? sign : sign - 1n));
    generator.out.emitScalar(scalarOpcodes.mov, 8, generator.registerFile.floatScratch, mask);
    generator.out.emitBinary(opcode, 4, to, generator.registerFile.floatScratch);
    return generator.allocator.defineResult(to);
  };

const selectMultiplyAdd: Selector = (generator, expr, hint) => {
  if (!generator.hasFeature('fma')) return selectFmaLibraryCall(generator, expr, hint);
  const [a, b, c] = expr.args
    .map((arg) => generator.evaluateExpr(arg, NONE))
    .map((value) => generator.allocator.useValue(value));
  const to = copyToResultRegister(generator, a, hint, true);
  generator.out.emitVex(fmaOpcodes[expr.op as keyof typeof fmaOpcodes], expr.type.bytes, to, b, c);
  return generator.allocator.defineResult(to);
};

const createExtendSelector =
  (signed: boolean): Selector =>
  (generator, { args: [a] }, hint) => {
    const from = a.kind === 'load' ? generator.selectAddress(a.address, NONE) : generator.evaluateToRegister(a, hint);
    const to = isMemoryOperand(from)
      ? generator.allocateResultFromOperand(from, hint)
      : generator.allocator.allocateResultRegister(hint, false, from, NONE);
    generator.out.emitExtend(signed, a.type.bytes, to, from);
    return generator.allocator.defineResult(to);
  };

const selectIntegerToFloat: Selector = (generator, { op, type, args: [a] }, hint) => {
  const { out, allocator } = generator;
  const from = generator.evaluateToRegister(extendToWord(a, op === 'i2f'), NONE);
  const to = allocator.allocateResultRegister(hint, true, NONE, NONE);
  out.emitBinary(packedOpcodes.xorps, 4, to, to);
  out.emitIntegerToScalar(type.bytes, to, from);
  return allocator.defineResult(to);
};

/** x86-64 converts only signed words. Both expansions are branch-free and round once. */
const selectUnsignedWordToFloat = createRewriteSelector((generator, { type, args }) => {
  const convert = (word: Expr): Expr => apply(type, 'i2f', [word]);
  if (type.bits === 64) {
    const word = generator.evaluateOnce(args[0], 2);
    const upper = buildBinary('fmul', convert(buildBinary('shrl', word, 32)), literal(type, fromFloat(2 ** 32, type)));
    return buildBinary('fadd', upper, convert(extendToWord(truncateWord(bits32, word), false)));
  }
  // A word with its top bit set is halved, keeping the bit shifted out, and then doubled.
  const word = generator.evaluateOnce(args[0], 3);
  const large = generator.evaluateOnce(buildBinary('shrl', word, 63), 3);
  const reduced = buildBinary('or', buildBinary('shrl', word, large), buildBinary('and', word, large));
  return buildBinary('fmul', convert(reduced), convert(buildBinary('add', large, 1)));
});

const selectFloatToInteger: Selector = (generator, { args: [a] }, hint) => {
  const from = generator.evaluateToRegister(a, NONE);
  const to = generator.allocator.allocateResultRegister(hint, false, NONE, NONE);
  generator.out.emitScalarToInteger(a.type.bytes, to, from);
  return generator.allocator.defineResult(to);
};

export const operationSelectors: Readonly<Record<Operation, Selector>> = {
  ...sharedOperationSelectors,
  add: selectAdd,
  sub: (generator, expr, hint) =>
    (getConstantOffset(expr) === undefined ? selectSubInstruction : selectEffectiveAddress)(generator, expr, hint),
  mul: createMultiplySelector(selectMultiply),
  quot: createDivisionSelector(createWideningSelector(unaryOpcodes.idiv, RAX)),
  rem: createDivisionSelector(createWideningSelector(unaryOpcodes.idiv, RDX)),
  divu: createDivisionSelector(createWideningSelector(unaryOpcodes.div, RAX)),
  modu: createDivisionSelector(createWideningSelector(unaryOpcodes.div, RDX)),
  mulhi: createMultiplyHighSelector(createWideningSelector(unaryOpcodes.imul, RDX)),
  mulhiu: createMultiplyHighSelector(createWideningSelector(unaryOpcodes.mul, RDX)),
  neg: createUnarySelector(unaryOpcodes.neg),
  min: createMinMaxSelector(conditionCodes.g),
  max: createMinMaxSelector(conditionCodes.l),
  minu: createMinMaxSelector(conditionCodes.a),
  maxu: createMinMaxSelector(conditionCodes.b),

  and: createIntegerSelector(arithmeticOpcodes.and, true),
  or: createIntegerSelector(arithmeticOpcodes.or, true),
  xor: createIntegerSelector(arithmeticOpcodes.xor, true),
  com: createUnarySelector(unaryOpcodes.not),
  shl: createShiftSelector('shl'),
  shrl: createShiftSelector('shr'),
  shra: createShiftSelector('sar'),

  fadd: createFloatSelector(scalarOpcodes.add),
  fsub: createFloatSelector(scalarOpcodes.sub),
  fmul: createFloatSelector(scalarOpcodes.mul),
  fquot: createFloatSelector(scalarOpcodes.div),
  fmin: createFloatSelector(scalarOpcodes.min),
  fmax: createFloatSelector(scalarOpcodes.max),
  fsqrt: createFloatUnarySelector(scalarOpcodes.sqrt),
  fneg: createSignBitSelector(packedOpcodes.xorps),
  fabs: createSignBitSelector(packedOpcodes.andps),
  fmadd: selectMultiplyAdd,
  fmsub: selectMultiplyAdd,
  fnmadd: selectMultiplyAdd,
  fnmsub: selectMultiplyAdd,

  zx: createExtendSelector(false),
  sx: createExtendSelector(true),
  f2f: createFloatUnarySelector(scalarOpcodes.cvt),
  f2i: selectFloatToInteger,
  i2f: selectIntegerToFloat,
  u2f: (generator, expr, hint) =>
    (expr.args[0].type.bits === 64 ? selectUnsignedWordToFloat : selectIntegerToFloat)(generator, expr, hint),
};
