/** AArch64: operands, memory, conditions and control flow. */
import type { Address, Apply, Expr, Prim, Sym } from '../../cmm/ir/ir';
import type { Operation } from '../../cmm/ir/operations';
import type { Type } from '../../cmm/ir/types';
import type { CodegenOptions } from '../../cmm/options';
import type { ValueId } from '../allocator';
import { CONDITION_ALWAYS, type LabelId, NONE } from '../assembler';
import {
  extendToWord,
  getConstantOffset,
  getExactLog2,
  getInt32Literal,
  getScaleExponent,
  type IntegerRelation,
  isComparison,
  isFoldableOffset,
  swappedRelations,
} from '../expansions/integers';
import type { ConstantExpr, SelectorTables } from '../generator';
import { FIRST_FLOAT_REGISTER, type MachineRegister, type RegisterFile } from '../machine';
import { ProcedureGenerator } from '../procedure-generator';
import {
  Aarch64Encoder,
  arithmeticOpcodes,
  conditionCodes,
  encodeBitMask,
  encodeBitTest,
  encodeFloatImmediate,
  encodeNonZeroTest,
  fixedInstructions,
  floatUnaryOpcodes,
  fromFloatOpcodes,
  indirectBranchOpcodes,
  isArithmeticImmediate,
  loadStoreOpcodes,
  logicalOpcodes,
  SP,
  toFloatOpcodes,
  X16,
  X17,
  ZERO_REGISTER,
} from './encoder';

const createRange = (first: number, last: number): MachineRegister[] =>
  Array.from({ length: last - first + 1 }, (_, index) => first + index);
const createFloatRange = (first: number, last: number): MachineRegister[] =>
  createRange(FIRST_FLOAT_REGISTER + first, FIRST_FLOAT_REGISTER + last);

/** X18 belongs to the platform, and X29 and X30 to the C frame that Cmm code runs in. */
const registerFile: RegisterFile = {
  general: [...createRange(0, 15), ...createRange(22, 27).reverse()],
  floating: [...createFloatRange(0, 7), ...createFloatRange(16, 30), ...createFloatRange(8, 15)],
  calleeSaved: [...createRange(22, 27), ...createFloatRange(8, 15)],
  scratch: X16,
  floatScratch: FIRST_FLOAT_REGISTER + 31,
  generalPinned: createRange(19, 28),
  floatingPinned: createFloatRange(8, 15),
  generalArguments: createRange(0, 7),
  floatingArguments: createFloatRange(0, 7),
  generalResult: 0,
  callee: 9,
  misalignment: 0,
};

/** After comparing floats, `mi` and `ls` are the forms of "less" that fail when the operands are unordered. */
const relationCodes = {
  eq: conditionCodes.eq,
  ne: conditionCodes.ne,
  lt: conditionCodes.lt,
  le: conditionCodes.le,
  gt: conditionCodes.gt,
  ge: conditionCodes.ge,
  ltu: conditionCodes.lo,
  leu: conditionCodes.ls,
  gtu: conditionCodes.hi,
  geu: conditionCodes.hs,
  feq: conditionCodes.eq,
  fne: conditionCodes.ne,
  flt: conditionCodes.mi,
  fle: conditionCodes.ls,
  fgt: conditionCodes.gt,
  fge: conditionCodes.ge,
} satisfies Partial<Record<Operation, number>>;

export class Aarch64Selector extends ProcedureGenerator<Aarch64Encoder> {
  /** The memory operand that `selectAddress` last computed. If there is an `index`, `offset` is unused. */
  private base: MachineRegister = NONE;
  private index: MachineRegister = NONE;
  private offset = 0;
  private scaled = false;

  constructor(
    symbols: readonly Sym[],
    options: CodegenOptions,
    private readonly tables: SelectorTables<Aarch64Selector>,
  ) {
    super(new Aarch64Encoder(symbols), registerFile, options);
  }

  override emitOperation(expr: Apply, hint: MachineRegister): ValueId {
    return this.tables.operations[expr.op](this, expr, hint);
  }

  override emitPrimitive(stmt: Prim): readonly ValueId[] {
    return this.tables.primitives[stmt.op](this, stmt);
  }

  protected override emitStackLoad(to: MachineRegister, offset: number): void {
    this.out.emitLoadStore(
      to >= FIRST_FLOAT_REGISTER ? loadStoreOpcodes.loadFloat : loadStoreOpcodes.load,
      8,
      to,
      SP,
      offset,
    );
  }

  protected override emitCopy(to: MachineRegister, from: MachineRegister): void {
    const { out } = this;
    if (to < FIRST_FLOAT_REGISTER && from < FIRST_FLOAT_REGISTER)
      out.emitRegisterForm(logicalOpcodes.orr, 8, to, ZERO_REGISTER, from);
    else if (to < FIRST_FLOAT_REGISTER) out.emitFloatForm(fromFloatOpcodes.fmov, 8, to, from, 0);
    else out.emitFloatForm(from < FIRST_FLOAT_REGISTER ? toFloatOpcodes.fmov : floatUnaryOpcodes.fmov, 8, to, from, 0);
  }

  override emitStackStore(offset: number, from: MachineRegister): void {
    this.out.emitLoadStore(
      from >= FIRST_FLOAT_REGISTER ? loadStoreOpcodes.storeFloat : loadStoreOpcodes.store,
      8,
      from,
      SP,
      offset,
    );
  }

  override loadConstant(to: MachineRegister, value: ConstantExpr): void {
    const { out } = this;
    if (value.kind === 'address') this.loadAddress(to, value);
    else if (to < FIRST_FLOAT_REGISTER) out.emitMoveImmediate(to, value.value);
    else if (value.value === 0n) this.emitMove(to, ZERO_REGISTER);
    else {
      const immediate = encodeFloatImmediate(value.type.bytes, value.value);
      if (immediate !== undefined) out.emitMoveFloatImmediate(value.type.bytes, to, immediate);
      else {
        out.emitMoveImmediate(X16, BigInt.asUintN(value.type.bits, value.value));
        this.emitMove(to, X16);
      }
    }
  }

  private loadAddress(to: MachineRegister, address: Address): void {
    const { out } = this;
    const { symbol, offset } = address;
    const folded = !this.isIndirect(address) && isFoldableOffset(offset) ? offset : 0;
    if (this.isIndirect(address)) out.emitGotLoad(to, symbol.id);
    else if (symbol.kind === 'code' && symbol.linkage !== 'imported' && folded === 0)
      out.emitCodeAddress(to, symbol.id);
    else out.emitFarAddress(to, symbol.id, folded);
    if (offset !== folded) this.emitWithConstant(arithmeticOpcodes.add, to, to, BigInt(offset));
  }

  /** Emits one of `arithmeticOpcodes` on a word and a constant of any size. */
  private emitWithConstant(opcode: number, to: MachineRegister, from: MachineRegister, value: bigint): void {
    if (isArithmeticImmediate(Number(value))) this.out.emitArithmeticImmediate(opcode, 8, to, from, Number(value));
    else {
      this.out.emitMoveImmediate(X17, value);
      this.out.emitRegisterForm(opcode, 8, to, from, X17);
    }
  }

  /** Evaluates an operation's last operand as the address of `size` bytes. Its registers are then locked. */
  private selectAddress(expr: Expr, size: number): void {
    const offset = getConstantOffset(expr);
    let base = expr;
    let index: Expr | undefined;
    let scaled = false;
    if (expr.kind === 'apply' && offset !== undefined) base = expr.args[0];
    else if (expr.kind === 'apply' && expr.op === 'add') {
      [base, index] = expr.args;
      scaled = index.kind === 'apply' && getScaleExponent(index) === Math.log2(size);
      if (scaled) index = (index as Apply).args[0];
    }
    const value = this.evaluateExpr(base, NONE);
    this.index = index === undefined ? NONE : this.evaluateToRegister(index, NONE);
    this.base = this.allocator.useValue(value);
    this.offset = offset ?? 0;
    this.scaled = scaled;
  }

  private emitAccess(opcode: number, size: number, register: MachineRegister): void {
    if (this.index === NONE) this.out.emitLoadStore(opcode, size, register, this.base, this.offset);
    else this.out.emitIndexedLoadStore(opcode, size, register, this.base, this.index, this.scaled);
  }

  override emitLoad(type: Type, address: Expr, hint: MachineRegister): ValueId {
    return this.emitLoadWithOpcode(
      type.float ? loadStoreOpcodes.loadFloat : loadStoreOpcodes.load,
      type,
      address,
      hint,
    );
  }

  emitLoadWithOpcode(opcode: number, { float, bytes }: Type, address: Expr, hint: MachineRegister): ValueId {
    this.selectAddress(address, bytes);
    const to = this.allocator.allocateResultRegister(hint, float, float ? NONE : this.base, float ? NONE : this.index);
    this.emitAccess(opcode, bytes, to);
    return this.allocator.defineResult(to);
  }

  override emitStore(address: Expr, value: Expr): void {
    const stored = getInt32Literal(value) === 0 ? NONE : this.evaluateExpr(value, NONE);
    this.selectAddress(address, value.type.bytes);
    const from = stored === NONE ? ZERO_REGISTER : this.allocator.useValue(stored);
    this.emitAccess(
      from >= FIRST_FLOAT_REGISTER ? loadStoreOpcodes.storeFloat : loadStoreOpcodes.store,
      value.type.bytes,
      from,
    );
    this.allocator.unlockRegisters();
  }

  /** Evaluates all the operands of an operation into locked registers. */
  evaluateOperands(args: readonly Expr[]): MachineRegister[] {
    return args.map((arg) => this.evaluateExpr(arg, NONE)).map((value) => this.allocator.useValue(value));
  }

  protected override assignFixedRegister(register: MachineRegister, value: Expr): void {
    const offset = getConstantOffset(value);
    if (offset === undefined) this.evaluateInto(register, value);
    else
      this.emitWithConstant(
        arithmeticOpcodes.add,
        register,
        this.evaluateToRegister((value as Apply).args[0], NONE),
        BigInt(offset),
      );
    this.allocator.unlockRegisters();
  }

  /** Evaluates `word` into `register`, which is not allocatable. */
  private evaluateInto(register: MachineRegister, word: Expr): void {
    const from = this.getLoadAddress(word);
    if (from !== undefined) {
      this.selectAddress(from, 8);
      this.emitAccess(loadStoreOpcodes.load, 8, register);
    } else if (word.kind === 'address' || word.kind === 'literal') this.loadConstant(register, word);
    else this.emitMove(register, this.evaluateToRegister(word, NONE));
  }

  override emitCondition(expr: Expr): number {
    let code: number;
    if (expr.kind !== 'apply' || !isComparison(expr)) code = this.emitZeroTest(expr);
    else if (expr.args[0].type.float) {
      const [first, second] = this.evaluateOperands(expr.args);
      this.out.emitFloatCompare(expr.args[0].type.bytes, first, second);
      code = relationCodes[expr.op as keyof typeof relationCodes];
    } else code = this.emitCompare(expr.op as IntegerRelation, expr.args[0], expr.args[1]);
    this.allocator.unlockRegisters();
    return code;
  }

  private emitZeroTest(expr: Expr): number {
    if (expr.kind === 'apply' && expr.op === 'and' && expr.args[1].kind === 'literal') {
      const bits = BigInt.asUintN(expr.type.bits, expr.args[1].value);
      const [bit, mask] = [getExactLog2(bits), encodeBitMask(bits)];
      if (bit !== undefined) return encodeBitTest(this.evaluateToRegister(expr.args[0], NONE), bit);
      if (mask !== undefined) {
        this.out.emitLogicalImmediate(
          logicalOpcodes.ands,
          ZERO_REGISTER,
          this.evaluateToRegister(expr.args[0], NONE),
          mask,
        );
        return conditionCodes.ne;
      }
    }
    return encodeNonZeroTest(
      expr.type.bytes,
      this.evaluateToRegister(expr.type.bytes < 4 ? extendToWord(expr, false) : expr, NONE),
    );
  }

  private emitCompare(relation: IntegerRelation, a: Expr, b: Expr): number {
    if (a.kind === 'literal' && b.kind !== 'literal') return this.emitCompare(swappedRelations[relation], b, a);
    const immediate = getInt32Literal(b);
    if (immediate === 0 && (relation === 'ne' || relation === 'eq')) {
      return relation === 'ne' ? this.emitCondition(a) : this.invertCondition(this.emitCondition(a));
    }
    // Sign extension also preserves the unsigned order.
    if (a.type.bytes < 4) return this.emitCompare(relation, extendToWord(a, true), extendToWord(b, true));
    if (immediate !== undefined && isArithmeticImmediate(immediate)) {
      this.out.emitArithmeticImmediate(
        arithmeticOpcodes.subs,
        a.type.bytes,
        ZERO_REGISTER,
        this.evaluateToRegister(a, NONE),
        immediate,
      );
    } else {
      const [first, second] = this.evaluateOperands([a, b]);
      this.out.emitRegisterForm(arithmeticOpcodes.subs, a.type.bytes, ZERO_REGISTER, first, second);
    }
    return relationCodes[relation];
  }

  override materialiseCondition(condition: number, hint: MachineRegister): ValueId {
    const to = this.allocator.allocateResultRegister(hint, false, NONE, NONE);
    this.out.emitSetCondition(condition, to);
    return this.allocator.defineResult(to);
  }

  override emitConditionalBranch(condition: number, label: LabelId): void {
    this.out.emitBranch(condition, label);
  }

  override compareWithConstant(register: MachineRegister, relation: IntegerRelation, value: bigint): number {
    if (relation === 'eq' && value === 0n) return this.invertCondition(encodeNonZeroTest(8, register));
    this.emitWithConstant(arithmeticOpcodes.subs, ZERO_REGISTER, register, value);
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
    if (low !== 0n) this.emitWithConstant(arithmeticOpcodes.sub, temporary, register, low);
    if (outOfRange !== NONE) out.emitBranch(this.compareWithConstant(index, 'geu', BigInt(size)), outOfRange);
    out.emitNearAddress(X16, table);
    out.emitIndexedLoadStore(loadStoreOpcodes.loadSigned, 4, X17, X16, index, true);
    out.emitRegisterForm(arithmeticOpcodes.add, 8, X16, X16, X17);
    out.emitIndirectBranch(indirectBranchOpcodes.br, X16);
  }

  protected override emitJumpTo(target: Expr): void {
    const { out } = this;
    if (target.kind === 'address' && target.offset === 0 && !this.isIndirect(target)) {
      if (target.symbol.linkage === 'imported') out.emitLongBranch(CONDITION_ALWAYS, target.symbol.id);
      else out.emitBranch(CONDITION_ALWAYS, target.symbol.id);
    } else {
      // Only a jump through X16 or X17 may land on the pad that LLVM gives a function.
      this.evaluateInto(X16, target);
      out.emitIndirectBranch(indirectBranchOpcodes.br, X16);
    }
  }

  override emitCall(label: LabelId): void {
    if (label === NONE) this.out.emitIndirectBranch(indirectBranchOpcodes.blr, registerFile.callee);
    else this.out.emitCall(label);
  }

  protected override addToStackPointer(bytes: number): void {
    const rest = bytes % 4096;
    for (const step of [bytes - rest, rest])
      if (step !== 0) this.out.emitArithmeticImmediate(arithmeticOpcodes.add, 8, SP, SP, step);
  }

  override emitLandingPad(): void {
    this.out.emitInt32(fixedInstructions['bti jc']);
  }

  override emitTrap(): void {
    this.out.emitInt32(fixedInstructions['brk #1']);
  }
}
