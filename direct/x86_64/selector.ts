/** x86-64: operands, memory, conditions and control flow. */
import type { Address, Apply, Expr, Prim, Sym } from '../../cmm/ir/ir';
import type { Type } from '../../cmm/ir/types';
import type { CodegenOptions } from '../../cmm/options';
import type { ValueId } from '../allocator';
import { CONDITION_ALWAYS, type LabelId, NONE } from '../assembler';
import {
  getInt32Literal,
  type IntegerRelation,
  isComparison,
  isFoldableOffset,
  swappedRelations,
} from '../expansions/integers';
import type { ConstantExpr, SelectorTables } from '../generator';
import { FIRST_FLOAT_REGISTER, type MachineRegister, type RegisterFile } from '../machine';
import { ProcedureGenerator } from '../procedure-generator';
import { selectAddressingMode } from './addresses';
import {
  arithmeticOpcodes,
  COMPLEX_MEMORY_OPERAND,
  conditionCodes,
  fixedInstructions,
  fixedSizeOpcodes,
  fromRegisterOpcodes,
  isMemoryOperand,
  PACKED_DISPLACEMENT_LIMIT,
  packedOpcodes,
  packMemoryOperand,
  R8,
  R9,
  R10,
  R11,
  R12,
  R13,
  R14,
  R15,
  RAX,
  RBP,
  RBX,
  RCX,
  RDI,
  RDX,
  RSI,
  RSP,
  relocationTypes,
  scalarOpcodes,
  toRegisterOpcodes,
  X86Encoder,
  type X86Operand,
} from './encoder';

const toXmmRegisters = (...numbers: number[]): MachineRegister[] =>
  numbers.map((number) => FIRST_FLOAT_REGISTER + number);

const registerFile: RegisterFile = {
  // Registers that need no prefix come first, and those that carry the first arguments last.
  general: [RAX, RCX, RDX, R10, R9, R8, RDI, RSI, R14, RBX],
  floating: toXmmRegisters(0, 7, 6, 5, 4, 3, 2, 1, 8, 9, 10, 11, 12, 13, 14),
  calleeSaved: [R14, RBX],
  scratch: R11,
  floatScratch: FIRST_FLOAT_REGISTER + 15,
  generalPinned: [R13, RBP, R12, RBX, R14, RSI, RDI, R8, R9, R15],
  floatingPinned: toXmmRegisters(1, 2, 3, 4, 5, 6),
  generalArguments: [RDI, RSI, RDX, RCX, R8, R9],
  floatingArguments: toXmmRegisters(0, 1, 2, 3, 4, 5, 6, 7),
  generalResult: RAX,
  callee: R10,
  misalignment: 8,
};

/** Two pseudo condition codes, because float equality depends on both ZF and PF. */
const FLOAT_EQUAL = 16;
const FLOAT_UNEQUAL = 17;

const relationCodes: Readonly<Record<IntegerRelation, number>> = {
  eq: conditionCodes.e,
  ne: conditionCodes.ne,
  lt: conditionCodes.l,
  le: conditionCodes.le,
  gt: conditionCodes.g,
  ge: conditionCodes.ge,
  ltu: conditionCodes.b,
  leu: conditionCodes.be,
  gtu: conditionCodes.a,
  geu: conditionCodes.ae,
};

/** The constant of an `and` that clears all but the low 31 bits or fewer. */
function getSmallMask(expr: Expr): number | undefined {
  if (expr.kind !== 'apply' || expr.op !== 'and') return undefined;
  const mask = getInt32Literal(expr.args[1]);
  return mask !== undefined && mask >= 0 ? mask : undefined;
}

export class X86Selector extends ProcedureGenerator<X86Encoder> {
  /** The float constants of the procedure, by their bits. They follow its code. */
  private readonly constantPool = new Map<bigint, LabelId>();
  /** Set by `evaluateOperands`. */
  firstOperand: MachineRegister = NONE;

  constructor(
    symbols: readonly Sym[],
    options: CodegenOptions,
    private readonly tables: SelectorTables<X86Selector>,
  ) {
    super(new X86Encoder(symbols), registerFile, options);
  }

  override emitOperation(expr: Apply, hint: MachineRegister): ValueId {
    return this.tables.operations[expr.op](this, expr, hint);
  }

  override emitPrimitive(stmt: Prim): readonly ValueId[] {
    return this.tables.primitives[stmt.op](this, stmt);
  }

  protected override emitStackLoad(to: MachineRegister, offset: number): void {
    if (to >= FIRST_FLOAT_REGISTER) this.out.emitScalar(scalarOpcodes.mov, 8, to, packMemoryOperand(RSP, offset));
    else this.out.emitBinary(toRegisterOpcodes.mov, 8, to, packMemoryOperand(RSP, offset));
  }

  protected override emitCopy(to: MachineRegister, from: MachineRegister): void {
    const { out } = this;
    if (to < FIRST_FLOAT_REGISTER && from < FIRST_FLOAT_REGISTER) out.emitBinary(toRegisterOpcodes.mov, 8, to, from);
    else if (to < FIRST_FLOAT_REGISTER) out.emitMoveFromFloat(to, from);
    else if (from < FIRST_FLOAT_REGISTER) out.emitMoveToFloat(to, from);
    else out.emitBinary(packedOpcodes.movaps, 4, to, from);
  }

  override emitStackStore(offset: number, from: MachineRegister): void {
    if (from >= FIRST_FLOAT_REGISTER) this.out.emitScalarStore(8, packMemoryOperand(RSP, offset), from);
    else this.out.emitBinary(fromRegisterOpcodes.mov, 8, from, packMemoryOperand(RSP, offset));
  }

  /** Returns the memory operand of `bits` in the constant pool. */
  getPooledConstant(bits: bigint): X86Operand {
    let label = this.constantPool.get(bits);
    if (label === undefined) {
      label = this.out.createLabel();
      this.constantPool.set(bits, label);
    }
    return this.out.setRipRelativeOperand(label, 0, relocationTypes.PC32);
  }

  protected override finishProcedure(): void {
    if (this.constantPool.size === 0) return;
    this.out.alignCodeAtOffset(0);
    for (const [bits, label] of this.constantPool) {
      this.out.bindLabel(label);
      this.out.emitBigInt64(bits);
    }
    this.constantPool.clear();
  }

  /** Whether an expression is an address that fits an instruction's 32-bit immediate. */
  private isAbsolute(expr: Expr): expr is Address {
    return expr.kind === 'address' && !this.options.pic && isFoldableOffset(expr.offset);
  }

  override loadConstant(to: MachineRegister, value: ConstantExpr): void {
    const { out } = this;
    if (value.kind === 'address') this.loadAddress(to, value);
    else if (value.value === 0n)
      out.emitBinary(to >= FIRST_FLOAT_REGISTER ? packedOpcodes.xorps : arithmeticOpcodes.xor, 4, to, to);
    else if (to < FIRST_FLOAT_REGISTER)
      out.emitMoveImmediate(to, value.type.bytes === 8 ? value.value : BigInt.asUintN(32, value.value));
    else out.emitScalar(scalarOpcodes.mov, value.type.bytes, to, this.getPooledConstant(value.value));
  }

  private loadAddress(to: MachineRegister, address: Address): void {
    const { out } = this;
    const { symbol, offset } = address;
    // The 32-bit form is unsigned, and no symbol lies in the first page.
    if (!this.options.pic && offset > -4096 && isFoldableOffset(offset)) {
      out.emitMoveAddress(to, symbol.id, offset);
      return;
    }
    const indirect = this.isIndirect(address);
    const folded = !indirect && isFoldableOffset(offset) ? offset : 0;
    const operand = out.setRipRelativeOperand(
      symbol.id,
      folded,
      indirect ? relocationTypes.REX_GOTPCRELX : relocationTypes.PC32,
    );
    out.emitBinary(indirect ? toRegisterOpcodes.mov : toRegisterOpcodes.lea, 8, to, operand);
    if (offset !== folded) this.emitWithConstant(arithmeticOpcodes.add, to, BigInt(offset));
  }

  /** An arithmetic instruction on a word and any constant. */
  private emitWithConstant(opcode: number, register: MachineRegister, value: bigint): void {
    if (BigInt.asIntN(32, value) === value) this.out.emitArithmeticImmediate(opcode, 8, register, Number(value));
    else {
      this.out.emitMoveImmediate(R11, value);
      this.out.emitBinary(opcode, 8, register, R11);
    }
  }

  /** Evaluates an operation's last operand, a sum, into a memory operand whose registers are locked. */
  selectAddress(expr: Expr, hint: MachineRegister): X86Operand {
    const { kind } = expr;
    if (kind === 'variable') return packMemoryOperand(this.readVariable(expr), 0);
    if (kind === 'apply' && expr.op === 'add') {
      const { args } = expr;
      const base = args[0];
      const offset = args[1];
      if (base.kind === 'variable' && offset.kind === 'literal') {
        const displacement = Number(offset.value);
        if (displacement > -PACKED_DISPLACEMENT_LIMIT && displacement < PACKED_DISPLACEMENT_LIMIT)
          return packMemoryOperand(this.readVariable(base), displacement);
      }
    }
    return selectAddressingMode(this, expr, hint);
  }

  /**
   * Evaluates two operands. The first is left in the register `firstOperand`. Returns the second, which is a memory
   * operand if it is a float constant or a load of at least `minLoadBytes` bytes.
   */
  evaluateOperands(a: Expr, b: Expr, hint: MachineRegister, minLoadBytes: number): X86Operand {
    const value = this.evaluateExpr(a, hint);
    let second: X86Operand;
    if (b.kind === 'literal' && b.type.float) second = this.getPooledConstant(b.value);
    else second = b.type.bytes >= minLoadBytes ? this.evaluateOperand(b) : this.evaluateToRegister(b, NONE);
    this.firstOperand = this.allocator.useValue(value);
    return second;
  }

  override emitLoad(type: Type, address: Expr, hint: MachineRegister): ValueId {
    const { allocator, out } = this;
    const from = this.selectAddress(address, NONE);
    const to = type.float
      ? allocator.allocateResultRegister(hint, true, NONE, NONE)
      : this.allocateResultFromOperand(from, hint);
    if (type.float) out.emitScalar(scalarOpcodes.mov, type.bytes, to, from);
    else out.emitExtend(false, type.bytes, to, from);
    return allocator.defineResult(to);
  }

  /** Returns a result register, which may reuse the base or index register of `memory`. */
  allocateResultFromOperand(memory: X86Operand, hint: MachineRegister): MachineRegister {
    if (memory !== COMPLEX_MEMORY_OPERAND) return this.allocator.allocateResultRegister(hint, false, memory & 15, NONE);
    return this.allocator.allocateResultRegister(hint, false, Math.max(this.out.base, NONE), this.out.index);
  }

  override emitStore(address: Expr, value: Expr): void {
    const { out, allocator } = this;
    const { kind } = value;
    const size = value.type.bytes;
    const immediate = kind === 'literal' ? getInt32Literal(value) : undefined;
    if (immediate !== undefined) out.emitStoreImmediate(size, this.selectAddress(address, NONE), immediate);
    else if (kind === 'address' && this.isAbsolute(value))
      out.emitStoreAddress(this.selectAddress(address, NONE), value.symbol.id, value.offset);
    else {
      const stored = this.evaluateExpr(value, NONE);
      const to = this.selectAddress(address, NONE);
      const from = allocator.useValue(stored);
      if (from >= FIRST_FLOAT_REGISTER) out.emitScalarStore(size, to, from);
      else out.emitBinary(fromRegisterOpcodes.mov, size, from, to);
    }
    allocator.unlockRegisters();
  }

  protected override assignFixedRegister(register: MachineRegister, value: Expr): void {
    const from = this.getLoadAddress(value);
    if (from === undefined) this.out.emitEffectiveAddress(8, register, this.selectAddress(value, NONE));
    else this.out.emitBinary(toRegisterOpcodes.mov, 8, register, this.selectAddress(from, NONE));
    this.allocator.unlockRegisters();
  }

  override emitCondition(expr: Expr): number {
    let code: number = conditionCodes.ne;
    if (expr.kind !== 'apply' || !isComparison(expr)) this.emitZeroTest(expr);
    else if (expr.args[0].type.float) code = this.emitFloatCompare(expr);
    else code = this.emitCompare(expr.op as IntegerRelation, expr.args[0], expr.args[1]);
    this.allocator.unlockRegisters();
    return code;
  }

  /** Evaluates an operation's last operand into a register or, if it is a load, the memory operand. */
  evaluateOperand(expr: Expr): X86Operand {
    const from = this.getLoadAddress(expr);
    if (from !== undefined) return this.selectAddress(from, NONE);
    return expr.kind === 'variable' ? this.readVariable(expr) : this.evaluateToRegister(expr, NONE);
  }

  /** Sets ZF if the integer `expr` is zero. */
  private emitZeroTest(expr: Expr): void {
    const { out } = this;
    const size = expr.type.bytes;
    if (expr.kind !== 'apply' || expr.op !== 'and') {
      this.emitCompareImmediate(size, this.evaluateOperand(expr), 0);
      return;
    }
    const mask = getInt32Literal(expr.args[1]);
    if (mask === undefined) {
      const second = this.evaluateOperands(expr.args[0], expr.args[1], NONE, 1);
      out.emitBinary(fromRegisterOpcodes.test, size, this.firstOperand, second);
    } else if (mask < 0) out.emitTestImmediate(size, this.evaluateOperand(expr.args[0]), mask);
    else out.emitTestImmediate(mask < 256 ? 1 : Math.min(size, 4), this.evaluateOperand(expr.args[0]), mask);
  }

  private emitCompareImmediate(size: number, operand: X86Operand, value: number): void {
    if (value === 0 && !isMemoryOperand(operand)) this.out.emitBinary(fromRegisterOpcodes.test, size, operand, operand);
    else this.out.emitArithmeticImmediate(arithmeticOpcodes.cmp, size, operand, value);
  }

  private emitCompare(relation: IntegerRelation, a: Expr, b: Expr): number {
    if ((a.kind === 'literal' && b.kind !== 'literal') || (a.kind === 'load' && b.kind === 'variable')) {
      return this.emitCompare(swappedRelations[relation], b, a);
    }
    const size = a.type.bytes;
    const immediate = getInt32Literal(b);
    if (immediate === 0 && (relation === 'ne' || relation === 'eq')) {
      return relation === 'ne' ? this.emitCondition(a) : this.invertCondition(this.emitCondition(a));
    }
    if (immediate !== undefined) {
      const narrow = size === 8 && immediate >= 0 && getSmallMask(a) !== undefined;
      this.emitCompareImmediate(narrow ? 4 : size, this.evaluateOperand(a), immediate);
    } else if (this.isAbsolute(b)) this.out.emitCompareAddress(this.evaluateOperand(a), b.symbol.id, b.offset);
    else {
      const second = this.evaluateOperands(a, b, NONE, 1);
      this.out.emitBinary(arithmeticOpcodes.cmp, size, this.firstOperand, second);
    }
    return relationCodes[relation];
  }

  /** An unordered result sets the flags of "below" and "equal", so only "above" tests order safely. */
  private emitFloatCompare({ op, args: [a, b] }: Apply): number {
    const swap = op === 'flt' || op === 'fle';
    const second = this.evaluateOperands(swap ? b : a, swap ? a : b, NONE, 4);
    this.out.emitScalarCompare(a.type.bytes, this.firstOperand, second);
    if (op === 'feq' || op === 'fne') return op === 'feq' ? FLOAT_EQUAL : FLOAT_UNEQUAL;
    return op === 'flt' || op === 'fgt' ? conditionCodes.a : conditionCodes.ae;
  }

  override materialiseCondition(condition: number, hint: MachineRegister): ValueId {
    const { out, allocator } = this;
    const to = allocator.allocateResultRegister(hint, false, NONE, NONE);
    if (condition < FLOAT_EQUAL) out.emitSetCondition(condition, to);
    else {
      const equal = condition === FLOAT_EQUAL;
      out.emitSetCondition(equal ? conditionCodes.e : conditionCodes.ne, to);
      out.emitSetCondition(equal ? conditionCodes.np : conditionCodes.p, R11);
      out.emitBinary(equal ? arithmeticOpcodes.and : arithmeticOpcodes.or, 1, to, R11);
    }
    out.emitExtend(false, 1, to, to);
    return allocator.defineResult(to);
  }

  override emitConditionalBranch(condition: number, label: LabelId): void {
    const { out } = this;
    if (condition < FLOAT_EQUAL) out.emitBranch(condition, label);
    else if (condition === FLOAT_UNEQUAL) {
      out.emitBranch(conditionCodes.ne, label);
      out.emitBranch(conditionCodes.p, label);
    } else {
      const unequal = out.createLabel();
      out.emitBranch(conditionCodes.ne, unequal);
      out.emitBranch(conditionCodes.np, label);
      out.bindLabel(unequal);
    }
  }

  override compareWithConstant(register: MachineRegister, relation: IntegerRelation, value: bigint): number {
    if (value === 0n) this.emitCompareImmediate(8, register, 0);
    else this.emitWithConstant(arithmeticOpcodes.cmp, register, value);
    return relationCodes[relation];
  }

  override emitTableJump(
    register: MachineRegister,
    temporary: MachineRegister,
    low: bigint,
    size: number,
    table: LabelId,
    outOfRange: LabelId,
  ): void {
    const { out } = this;
    const index = low === 0n ? register : temporary;
    if (low !== 0n) {
      this.emitMove(temporary, register);
      this.emitWithConstant(arithmeticOpcodes.sub, temporary, low);
    }
    if (outOfRange !== NONE) out.emitBranch(this.compareWithConstant(index, 'geu', BigInt(size)), outOfRange);
    out.emitBinary(toRegisterOpcodes.lea, 8, R11, out.setRipRelativeOperand(table, 0, relocationTypes.PC32));
    out.emitExtend(true, 4, temporary, out.setMemoryOperand(R11, 0, index, 2, NONE));
    out.emitBinary(arithmeticOpcodes.add, 8, temporary, R11);
    out.emitUnary(fixedSizeOpcodes.jmp, 4, temporary);
  }

  protected override emitJumpTo(target: Expr): void {
    const { out } = this;
    if (target.kind !== 'address' || target.offset !== 0)
      out.emitUnary(fixedSizeOpcodes.jmp, 4, this.evaluateOperand(target));
    else if (target.symbol.linkage !== 'imported') out.emitBranch(CONDITION_ALWAYS, target.symbol.id);
    else if (!this.options.pic) out.emitLongBranch(CONDITION_ALWAYS, target.symbol.id);
    else
      out.emitUnary(fixedSizeOpcodes.jmp, 4, out.setRipRelativeOperand(target.symbol.id, 0, relocationTypes.GOTPCRELX));
  }

  override prepareCall(floatArguments: number): void {
    // A variadic function reads from AL how many vector registers carry arguments.
    if (floatArguments === 0) this.out.emitBinary(arithmeticOpcodes.xor, 4, RAX, RAX);
    else this.out.emitMoveImmediate(RAX, BigInt(floatArguments));
  }

  override emitCall(label: LabelId): void {
    if (label === NONE) this.out.emitUnary(fixedSizeOpcodes.call, 4, registerFile.callee);
    else this.out.emitCall(label);
  }

  protected override addToStackPointer(bytes: number): void {
    if (bytes === -8) this.out.emitPush(RAX);
    else if (bytes === 8) this.out.emitPop(R11);
    else this.out.emitAddImmediate(8, RSP, bytes);
  }

  override emitLandingPad(): void {
    this.out.emitFixedInstruction(fixedInstructions.endbr64);
  }

  override emitTrap(): void {
    this.out.emitFixedInstruction(fixedInstructions.ud2);
  }
}
