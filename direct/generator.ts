/**
 * The target-independent state of code generation: it evaluates expressions and computes the moves on edges, and
 * declares the instructions that each target must select. `procedure-generator.ts` drives it block by block.
 *
 * The first edge into a block fixes the locations of its live-in variables, and later edges move the variables there.
 */
import { variable } from '../cmm/ir/construct';
import type { Address, Apply, BlockId, Expr, Literal, Prim, Variable } from '../cmm/ir/ir';
import type { Operation, Primitive } from '../cmm/ir/operations';
import { FIRST_LOCAL, type VariableId } from '../cmm/ir/registers';
import type { Type } from '../cmm/ir/types';
import type { CodegenOptions } from '../cmm/options';
import { createAllocator, type RegisterAllocator, type ValueId } from './allocator';
import { createUseCountAnalysis, type UseCountAnalysis } from './analysis';
import { type Assembler, type LabelId, NONE } from './assembler';
import { DebugRecorder } from './debug';
import {
  FIRST_SPILL_SLOT,
  type MachineRegister,
  type RegisterFile,
  StgRegisterMap,
  type ValueLocation,
} from './machine';
import { ParallelMoves } from './moves';

export type ConstantExpr = Literal | Address;

/** Emits an operation and returns its result, in the register `hint` if possible. */
export type OperationSelector<G> = (generator: G, expr: Apply, hint: MachineRegister) => ValueId;
export type PrimitiveSelector<G> = (generator: G, stmt: Prim) => readonly ValueId[];

/** The `expectedAt` of an entry block: each argument register is in its pinned register, and no local is live-in. */
export const IN_PINNED_REGISTERS = -2;

/** A target's selector for each operation and each primitive. */
export interface SelectorTables<G> {
  readonly operations: Readonly<Record<Operation, OperationSelector<G>>>;
  readonly primitives: Readonly<Record<Primitive, PrimitiveSelector<G>>>;
}

export abstract class CodeGenerator<Out extends Assembler = Assembler> {
  readonly convention: StgRegisterMap;
  readonly allocator: RegisterAllocator;
  readonly moves: ParallelMoves;
  readonly debug: DebugRecorder | undefined;
  /** The distance in bytes from the C stack pointer up to the spill area, during a C call. */
  stackDepth = 0;

  protected readonly analysis: UseCountAnalysis;
  /** Fields of `convention` and `analysis`, cached here because V8 interprets most of a short compilation. */
  protected readonly pinnedRegisters: readonly MachineRegister[];
  protected readonly tracked: readonly VariableId[];
  protected readonly values: readonly ValueId[];
  private readonly features: Set<string> = new Set();
  protected readonly labels: LabelId[] = [];
  /**
   * For each block, the index in `expected` of its (register, slot) pair for each live-in variable, or `NONE` until
   * fixed.
   */
  protected readonly expectedAt: number[] = [];
  protected readonly expected: ValueLocation[] = [];
  protected expectedEnd = 0;
  /** The block that the current one can fall through to, or `NONE`. */
  protected fallthroughBlock: BlockId = NONE;

  constructor(
    readonly out: Out,
    readonly registerFile: RegisterFile,
    readonly options: CodegenOptions,
  ) {
    this.convention = new StgRegisterMap(registerFile, options.target, options.abi);
    this.allocator = createAllocator(this, registerFile, this.convention);
    this.moves = new ParallelMoves(this, registerFile);
    this.analysis = createUseCountAnalysis(this.convention, this.allocator.preferredRegister);
    this.pinnedRegisters = this.convention.pinnedRegister;
    this.tracked = this.convention.tracked;
    this.values = this.convention.value;
    this.debug = options.debug ? new DebugRecorder(out) : undefined;
    for (const feature of options.features) {
      if (feature.startsWith('-')) this.features.delete(feature.slice(1));
      else this.features.add(feature.slice(1));
    }
  }

  /** Copies between two registers of any class. */
  protected abstract emitCopy(to: MachineRegister, from: MachineRegister): void;
  protected abstract emitStackLoad(to: MachineRegister, offset: number): void;
  /** Clobbers no allocatable register but `to`. It may change the condition flags. */
  abstract loadConstant(to: MachineRegister, value: ConstantExpr): void;
  abstract emitLoad(type: Type, address: Expr, hint: MachineRegister): ValueId;
  abstract emitStore(address: Expr, value: Expr): void;
  abstract emitOperation(expr: Apply, hint: MachineRegister): ValueId;
  abstract emitPrimitive(stmt: Prim): readonly ValueId[];
  /** Tests `expr` for non-zero. The returned condition code must be used before any register changes. */
  abstract emitCondition(expr: Expr): number;
  /** Returns a word that is 1 if `condition` holds, and 0 otherwise. */
  abstract materialiseCondition(condition: number, hint: MachineRegister): ValueId;
  abstract emitConditionalBranch(condition: number, label: LabelId): void;
  /** Compares a signed word with a constant, changing only scratch registers. */
  abstract compareWithConstant(register: MachineRegister, relation: 'eq' | 'lt', value: bigint): number;
  /**
   * Jumps through `table[register - low]`, a 32-bit offset from `table`. Checks bounds unless `outOfRange` is `NONE`.
   */
  abstract emitTableJump(
    register: MachineRegister,
    spare: MachineRegister,
    low: bigint,
    size: number,
    table: LabelId,
    outOfRange: LabelId,
  ): void;
  /** Calls a label, or with `NONE` the address in the `callee` register. */
  abstract emitCall(label: LabelId): void;
  protected abstract addToStackPointer(bytes: number): void;
  abstract emitStackStore(offset: number, from: MachineRegister): void;
  abstract emitLandingPad(): void;
  abstract emitTrap(): void;
  /** Called after the arguments of a C call are in place, before the call instruction. */
  prepareCall(_floatArguments: number): void {}

  emitMove(to: ValueLocation, from: ValueLocation): void {
    if (to === from) return;
    if (to >= FIRST_SPILL_SLOT) this.emitStackStore(this.stackDepth + 8 * (to - FIRST_SPILL_SLOT), from);
    else if (from >= FIRST_SPILL_SLOT) this.emitStackLoad(to, this.stackDepth + 8 * (from - FIRST_SPILL_SLOT));
    else this.emitCopy(to, from);
  }

  /** On each target, flipping bit 0 of a condition code negates it. */
  invertCondition(condition: number): number {
    return condition ^ 1;
  }

  hasFeature(feature: string): boolean {
    return this.features.has(feature);
  }

  /** Emits `expr`. The caller must consume one use of the result. Bits above a narrow integer are unspecified. */
  evaluateExpr(expr: Expr, hint: MachineRegister): ValueId {
    switch (expr.kind) {
      case 'variable': {
        const { id } = expr;
        const value = id < FIRST_LOCAL ? this.values[id] : id;
        return value === NONE ? this.emitLoad(expr.type, this.convention.getRegisterTableAddress(id), hint) : value;
      }
      case 'load':
        return this.emitLoad(expr.type, expr.address, hint);
      case 'apply':
        return this.emitOperation(expr, hint);
      case 'literal':
      case 'address': {
        const register = this.allocator.allocateResultRegister(hint, expr.type.float, NONE, NONE);
        this.loadConstant(register, expr);
        return this.allocator.defineResult(register);
      }
    }
  }

  /** Evaluates an operation's only, or last, operand into a locked register. */
  evaluateToRegister(expr: Expr, hint: MachineRegister): MachineRegister {
    return this.allocator.useValue(this.evaluateExpr(expr, hint));
  }

  /** A fast path of `evaluateToRegister` for a variable. */
  readVariable(expr: Variable): MachineRegister {
    const { id } = expr;
    if (id >= FIRST_LOCAL) return this.allocator.useValue(id);
    const tracked = this.tracked[id];
    if (tracked !== NONE) return this.allocator.useValue(tracked);
    const pinnedRegister = this.pinnedRegisters[id];
    return pinnedRegister === NONE ? this.evaluateToRegister(expr, NONE) : pinnedRegister;
  }

  /** Evaluates `expr` now, and returns an expression for its value that must be evaluated exactly `uses` times. */
  evaluateOnce(expr: Expr, uses: number): Expr {
    if (expr.kind === 'literal') return expr;
    const value = this.evaluateExpr(expr, NONE);
    this.allocator.remainingUses[value] += uses;
    this.allocator.consumeUse(value);
    return variable(expr.type, value);
  }

  /** The address that an expression loads from, if it is a load or a register in the register table. */
  getLoadAddress(expr: Expr): Expr | undefined {
    if (expr.kind === 'load') return expr.address;
    if (expr.kind !== 'variable' || expr.id >= FIRST_LOCAL || this.pinnedRegisters[expr.id] !== NONE) return undefined;
    return this.convention.getRegisterTableAddress(expr.id);
  }

  /** Whether a symbol's address must come from the global offset table. */
  isIndirect({ symbol }: Address): boolean {
    return this.options.pic && (symbol.linkage === 'imported' || symbol.binding === 'preemptible');
  }

  setStackDepth(bytes: number): void {
    if (bytes === this.stackDepth) return;
    this.addToStackPointer(this.stackDepth - bytes);
    this.stackDepth = bytes;
    this.debug?.recordStackDepth(bytes);
  }

  getBlockLabel(id: BlockId): LabelId {
    if (this.labels[id] === NONE) this.labels[id] = this.out.createLabel();
    return this.labels[id];
  }

  isFallthroughBlock(id: BlockId): boolean {
    return id === this.fallthroughBlock;
  }

  /** Adds to `moves` the moves that the edge to block `to` needs, and returns whether there are any. */
  prepareEdge(to: BlockId): boolean {
    const { allocator, analysis, expected } = this;
    const { valueRegister, valueSlot } = allocator;
    const { live } = analysis;
    const end = analysis.inEnd[to];
    let cursor = this.expectedAt[to];
    let needsMoves = false;
    if (cursor === NONE) {
      cursor = this.expectedEnd;
      this.expectedAt[to] = cursor;
      const join = analysis.incomingEdgeCount[to] > 1;
      for (let index = analysis.inStart[to]; index < end; index++) {
        const value = live[index];
        // At a join block a value has a single location, so that the other edges need not write both a register and a
        // slot.
        const inRegisterOnly = join && valueRegister[value] !== NONE;
        expected[cursor++] = valueRegister[value];
        expected[cursor++] = inRegisterOnly ? NONE : valueSlot[value];
        if (inRegisterOnly && value >= FIRST_LOCAL) allocator.preferredRegister[value] = valueRegister[value];
      }
      this.expectedEnd = cursor;
      return false;
    }
    for (let index = analysis.inStart[to]; index < end; index++) {
      const value = live[index];
      let destination: ValueLocation;
      if (cursor === IN_PINNED_REGISTERS) destination = value < FIRST_LOCAL ? this.pinnedRegisters[value] : NONE;
      else {
        destination = expected[cursor] === NONE ? expected[cursor + 1] : expected[cursor];
        cursor += 2;
      }
      if (destination === NONE || destination === valueRegister[value] || destination === valueSlot[value]) continue;
      this.moves.addMove(destination, allocator.getLocation(value));
      needsMoves = true;
    }
    return needsMoves;
  }
}
