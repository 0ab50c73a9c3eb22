/** AArch64: the instructions for each operation. Narrow integers are computed in a whole register where that is safe. */
import type { Apply, Expr } from '../../cmm/ir/ir';
import { getShiftCountMask, type Operation } from '../../cmm/ir/operations';
import type { ValueId } from '../allocator';
import { NONE } from '../assembler';
import { createDivisionSelector } from '../expansions/division';
import { extendToWord, getInt32Literal } from '../expansions/integers';
import { createMultiplyHighSelector, createMultiplySelector, sharedOperationSelectors } from '../expansions/operations';
import type { OperationSelector } from '../generator';
import type { MachineRegister } from '../machine';
import {
  arithmeticOpcodes,
  conditionCodes,
  encodeBitMask,
  floatBinaryOpcodes,
  floatTernaryOpcodes,
  floatUnaryOpcodes,
  fromFloatOpcodes,
  isArithmeticImmediate,
  loadStoreOpcodes,
  logicalOpcodes,
  multiplyHighOpcodes,
  ORN,
  type ShiftKind,
  toFloatOpcodes,
  twoSourceOpcodes,
  X17,
  ZERO_REGISTER,
} from './encoder';
import type { Aarch64Selector } from './selector';

type Selector = OperationSelector<Aarch64Selector>;

const getOperandSize = (expr: Expr): number => (expr.type.bytes === 8 ? 8 : 4);

/** For instructions that read all their operands before they write their result. */
export function emitWithOperands(
  generator: Aarch64Selector,
  args: readonly Expr[],
  isFloat: boolean,
  hint: MachineRegister,
  emit: (to: MachineRegister, ...operands: MachineRegister[]) => void,
): ValueId {
  const operands = generator.evaluateOperands(args);
  const getReusableRegister = (index: number): MachineRegister =>
    args[index]?.type.float === isFloat ? operands[index] : NONE;
  const to = generator.allocator.allocateResultRegister(hint, isFloat, getReusableRegister(0), getReusableRegister(1));
  emit(to, ...operands);
  return generator.allocator.defineResult(to);
}

const createBinarySelector =
  (opcode: number): Selector =>
  (generator, expr, hint) =>
    emitWithOperands(generator, expr.args, false, hint, (to, a, b) =>
      generator.out.emitRegisterForm(opcode, getOperandSize(expr), to, a, b),
    );

const shiftNames: Partial<Record<Operation, ShiftKind>> = { shl: 'lsl', shrl: 'lsr', shra: 'asr' };

const getConstantShiftCount = ({ type, args }: Apply): number | undefined =>
  args[1].kind === 'literal' ? Number(BigInt.asUintN(6, args[1].value)) & getShiftCountMask(type) : undefined;

/** Folds a constant shift of the second operand into the instruction. */
function emitWithShiftedOperand(
  generator: Aarch64Selector,
  opcode: number,
  a: Expr,
  b: Expr,
  hint: MachineRegister,
): ValueId {
  const shiftKind = b.kind === 'apply' && b.type.bytes >= 4 ? shiftNames[b.op] : undefined;
  const count = shiftKind === undefined ? undefined : getConstantShiftCount(b as Apply);
  const second = count === undefined ? b : (b as Apply).args[0];
  return emitWithOperands(generator, [a, second], false, hint, (to, x, y) =>
    generator.out.emitShiftedRegisterForm(
      opcode,
      getOperandSize(a),
      to,
      x,
      y,
      count === undefined ? 'lsl' : (shiftKind as ShiftKind),
      count ?? 0,
    ),
  );
}

const orderConstantLast = ([a, b]: readonly Expr[]): [Expr, Expr] => (a.kind === 'literal' ? [b, a] : [a, b]);

const createAdditiveSelector =
  (opcode: number): Selector =>
  (generator, { args }, hint) => {
    const [a, b] = opcode === arithmeticOpcodes.add ? orderConstantLast(args) : args;
    const immediate = getInt32Literal(b);
    if (immediate === undefined || !isArithmeticImmediate(immediate))
      return emitWithShiftedOperand(generator, opcode, a, b, hint);
    return emitWithOperands(generator, [a], false, hint, (to, from) =>
      generator.out.emitArithmeticImmediate(opcode, 8, to, from, immediate),
    );
  };

const createBitwiseSelector =
  (opcode: number): Selector =>
  (generator, { args }, hint) => {
    const [a, b] = orderConstantLast(args);
    const mask = b.kind === 'literal' ? encodeBitMask(b.value) : undefined;
    if (mask === undefined) return emitWithShiftedOperand(generator, opcode, a, b, hint);
    return emitWithOperands(generator, [a], false, hint, (to, from) =>
      generator.out.emitLogicalImmediate(opcode, to, from, mask),
    );
  };

const createZeroOperandSelector =
  (opcode: number): Selector =>
  (generator, { args }, hint) =>
    emitWithOperands(generator, args, false, hint, (to, from) =>
      generator.out.emitRegisterForm(opcode, 8, to, ZERO_REGISTER, from),
    );

const createRemainderSelector =
  (opcode: number): Selector =>
  (generator, expr, hint) =>
    emitWithOperands(generator, expr.args, false, hint, (to, a, b) => {
      generator.out.emitRegisterForm(opcode, getOperandSize(expr), X17, a, b);
      generator.out.emitMultiplySubtract(getOperandSize(expr), to, X17, b, a);
    });

/** Selects the first operand if its comparison with the second satisfies `condition`. */
const createMinMaxSelector =
  (condition: number): Selector =>
  (generator, expr, hint) => {
    const args = expr.type.bytes < 4 ? expr.args.map((arg) => extendToWord(arg, true)) : expr.args;
    return emitWithOperands(generator, args, false, hint, (to, a, b) => {
      generator.out.emitRegisterForm(arithmeticOpcodes.subs, getOperandSize(expr), ZERO_REGISTER, a, b);
      generator.out.emitSelect(condition, to, a, b);
    });
  };

const createShiftSelector =
  (name: ShiftKind): Selector =>
  (generator, expr, hint) => {
    const { type, args } = expr;
    const count = getConstantShiftCount(expr);
    if (count !== undefined && count < type.bits) {
      return emitWithOperands(generator, [args[0]], false, hint, (to, from) =>
        generator.out.emitShiftImmediate(name, type.bits, to, from, count),
      );
    }
    const value = name === 'lsl' || type.bytes >= 4 ? args[0] : extendToWord(args[0], name === 'asr');
    return emitWithOperands(generator, [value, args[1]], false, hint, (to, a, b) =>
      generator.out.emitRegisterForm(twoSourceOpcodes[name], getOperandSize(expr), to, a, b),
    );
  };

const createFloatSelector =
  (opcode: number): Selector =>
  (generator, { type, args }, hint) =>
    emitWithOperands(generator, args, true, hint, (to, a, b = 0) =>
      generator.out.emitFloatForm(opcode, type.bytes, to, a, b),
    );

const createFloatMinMaxSelector =
  (condition: number): Selector =>
  (generator, { type, args }, hint) =>
    emitWithOperands(generator, args, true, hint, (to, a, b) => {
      generator.out.emitFloatCompare(type.bytes, a, b);
      generator.out.emitFloatSelect(condition, type.bytes, to, a, b);
    });

const createMultiplyAddSelector =
  (opcode: number): Selector =>
  (generator, { type, args }, hint) =>
    emitWithOperands(generator, args, true, hint, (to, a, b, c) =>
      generator.out.emitMultiplyAdd(opcode, type.bytes, to, a, b, c),
    );

const createExtendSelector =
  (signed: boolean): Selector =>
  (generator, { args: [a] }, hint) => {
    if (a.kind === 'load')
      return generator.emitLoadWithOpcode(
        signed ? loadStoreOpcodes.loadSigned : loadStoreOpcodes.load,
        a.type,
        a.address,
        hint,
      );
    return emitWithOperands(generator, [a], false, hint, (to, from) =>
      generator.out.emitExtend(signed, a.type.bytes, to, from),
    );
  };

const createIntegerToFloatSelector =
  (opcode: number): Selector =>
  (generator, { op, type, args }, hint) =>
    emitWithOperands(generator, [extendToWord(args[0], op === 'i2f')], true, hint, (to, from) =>
      generator.out.emitFloatForm(opcode, type.bytes, to, from, 0),
    );

export const operationSelectors: Readonly<Record<Operation, Selector>> = {
  ...sharedOperationSelectors,
  add: createAdditiveSelector(arithmeticOpcodes.add),
  sub: createAdditiveSelector(arithmeticOpcodes.sub),
  mul: createMultiplySelector(createBinarySelector(twoSourceOpcodes.mul)),
  quot: createDivisionSelector(createBinarySelector(twoSourceOpcodes.sdiv)),
  rem: createDivisionSelector(createRemainderSelector(twoSourceOpcodes.sdiv)),
  divu: createDivisionSelector(createBinarySelector(twoSourceOpcodes.udiv)),
  modu: createDivisionSelector(createRemainderSelector(twoSourceOpcodes.udiv)),
  mulhi: createMultiplyHighSelector(createBinarySelector(multiplyHighOpcodes.smulh)),
  mulhiu: createMultiplyHighSelector(createBinarySelector(multiplyHighOpcodes.umulh)),
  neg: createZeroOperandSelector(arithmeticOpcodes.sub),
  min: createMinMaxSelector(conditionCodes.lt),
  max: createMinMaxSelector(conditionCodes.gt),
  minu: createMinMaxSelector(conditionCodes.lo),
  maxu: createMinMaxSelector(conditionCodes.hi),

  and: createBitwiseSelector(logicalOpcodes.and),
  or: createBitwiseSelector(logicalOpcodes.orr),
  xor: createBitwiseSelector(logicalOpcodes.eor),
  com: createZeroOperandSelector(ORN),
  shl: createShiftSelector('lsl'),
  shrl: createShiftSelector('lsr'),
  shra: createShiftSelector('asr'),

  fadd: createFloatSelector(floatBinaryOpcodes.fadd),
  fsub: createFloatSelector(floatBinaryOpcodes.fsub),
  fmul: createFloatSelector(floatBinaryOpcodes.fmul),
  fquot: createFloatSelector(floatBinaryOpcodes.fdiv),
  fneg: createFloatSelector(floatUnaryOpcodes.fneg),
  fabs: createFloatSelector(floatUnaryOpcodes.fabs),
  fsqrt: createFloatSelector(floatUnaryOpcodes.fsqrt),
  fmin: createFloatMinMaxSelector(conditionCodes.mi),
  fmax: createFloatMinMaxSelector(conditionCodes.gt),
  // Arm's names negate the other term.
  fmadd: createMultiplyAddSelector(floatTernaryOpcodes.fmadd),
  fmsub: createMultiplyAddSelector(floatTernaryOpcodes.fnmsub),
  fnmadd: createMultiplyAddSelector(floatTernaryOpcodes.fmsub),
  fnmsub: createMultiplyAddSelector(floatTernaryOpcodes.fnmadd),

  zx: createExtendSelector(false),
  sx: createExtendSelector(true),
  f2f: (generator, { args }, hint) =>
    emitWithOperands(generator, args, true, hint, (to, from) =>
      generator.out.emitFloatConversion(args[0].type.bytes, to, from),
    ),
  f2i: (generator, { args }, hint) =>
    emitWithOperands(generator, args, false, hint, (to, from) =>
      generator.out.emitFloatForm(fromFloatOpcodes.fcvtzs, args[0].type.bytes, to, from, 0),
    ),
  i2f: createIntegerToFloatSelector(toFloatOpcodes.scvtf),
  u2f: createIntegerToFloatSelector(toFloatOpcodes.ucvtf),
};
