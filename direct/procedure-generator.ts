/** The pass that emits a procedure block by block. It is target-independent; a subclass selects the instructions. */

import { variable } from '../cmm/ir/construct';
import { encodeInfoTable } from '../cmm/ir/info-table';
import type {
  Assign,
  Block,
  BlockId,
  Branch,
  EntryPoint,
  Expr,
  Jump,
  Proc,
  Stmt,
  Store,
  Terminator,
  Variable,
} from '../cmm/ir/ir';
import { FIRST_LOCAL } from '../cmm/ir/registers';
import { getProcEntry, getStaticItemsSize } from '../cmm/ir/traverse';
import type { ValueId } from './allocator';
import { type Assembler, CONDITION_ALWAYS, NONE } from './assembler';
import { emitCCall } from './calls';
import { CodeGenerator, IN_PINNED_REGISTERS } from './generator';
import { type MachineRegister, UnsupportedProcError, USES_VECTORS_REASON } from './machine';
import { emitStatics } from './statics';
import { getUnsupportedStmtReason } from './support';
import { emitSwitch } from './switches';

export abstract class ProcedureGenerator<Out extends Assembler = Assembler> extends CodeGenerator<Out> {
  private blocks: readonly Block[] = [];
  private frameSize = 0;
  private readonly assignmentUses = this.analysis.assignmentUses;

  /** Assigns to Sp or another register that stays in its machine register. */
  protected abstract assignFixedRegister(register: MachineRegister, value: Expr): void;
  /** The target is a symbol, a variable, or a load from a variable plus a constant. */
  protected abstract emitJumpTo(target: Expr): void;
  /** Emits the data that follows a procedure's code, such as a constant pool. */
  protected finishProcedure(): void {}

  /** `frameSize` is the number of bytes of the `slotCount` slots that lie below the C stack pointer on entry. */
  emitProcedure(proc: Proc, slotCount: number, frameSize: number): void {
    const { out, analysis, labels, expectedAt } = this;
    const { blocks } = proc;
    this.blocks = blocks;
    this.frameSize = frameSize;
    this.allocator.startProcedure(proc.locals, slotCount);
    const order = analysis.analyseProc(proc);
    this.expectedEnd = 0;
    for (let id = 0; id < blocks.length; id++) {
      const { entry } = blocks[id];
      labels[id] = entry === undefined || frameSize > 0 ? NONE : entry.symbol.id;
      expectedAt[id] = entry === undefined ? NONE : IN_PINNED_REGISTERS;
    }
    for (let index = 1; index <= order.length; index++) {
      this.fallthroughBlock =
        index < order.length && expectedAt[order[index]] !== IN_PINNED_REGISTERS ? order[index] : NONE;
      this.emitBlock(order[index - 1]);
    }
    this.finishProcedure();
    const end = out.bindNewLabel();
    const { symbol } = getProcEntry(proc);
    out.symbolEnd[symbol.id] = end;
    out.finaliseFragments();
    this.debug?.endProcedure(symbol, end);
  }

  private emitBlock(id: BlockId): void {
    const { allocator, analysis } = this;
    const { live, liveUses } = analysis;
    const { entry, body, terminator } = this.blocks[id];
    const inStart = analysis.inStart[id];
    const inEnd = analysis.inEnd[id];
    if (entry === undefined) {
      // A block that is entered only by fallthrough needs no label.
      if (this.labels[id] !== NONE || analysis.incomingEdgeCount[id] > 1) this.out.bindLabel(this.getBlockLabel(id));
      this.debug?.startBlock(body);
      const { expected } = this;
      for (let index = inStart, cursor = this.expectedAt[id]; index < inEnd; index++, cursor += 2) {
        allocator.setLocation(live[index], expected[cursor], expected[cursor + 1], liveUses[index]);
      }
    } else {
      this.emitEntry(id, entry, body);
      for (let index = inStart; index < inEnd; index++) {
        const value = live[index];
        // A local is live-in at an entry only if some path reads it before assigning it, so its contents are arbitrary.
        if (value >= FIRST_LOCAL) allocator.setLocation(value, NONE, allocator.allocateSlot(value), liveUses[index]);
        else allocator.setLocation(value, this.pinnedRegisters[value], NONE, liveUses[index]);
      }
    }
    for (let index = 0; index < body.length; index++) {
      const stmt = body[index];
      const { kind } = stmt;
      if (kind === 'store') {
        const { value } = stmt;
        if (value.type.lanes > 1) throw new UnsupportedProcError(USES_VECTORS_REASON);
        this.emitStore(stmt.address, value);
      } else if (kind === 'assign') this.emitAssignment(stmt.target, stmt.value);
      else this.emitStatement(stmt);
    }
    this.emitTerminator(terminator);
    for (let index = analysis.outStart[id]; index < inStart; index++) allocator.consumeUse(live[index]);
    if (!allocator.endBlock())
      throw new Error(`values are still live after block ${id} of ${this.blocks[0].entry?.symbol.name}`);
  }

  private emitEntry(id: BlockId, { symbol, table }: EntryPoint, body: readonly Stmt[]): void {
    const { out } = this;
    out.emitMappingSymbol(false);
    const tableItems = encodeInfoTable(table, symbol, this.options.target);
    out.alignCodeAtOffset(getStaticItemsSize(tableItems));
    this.debug?.startBlock(body);
    emitStatics(out, tableItems);
    out.bindLabel(symbol.id);
    out.emitMappingSymbol(true);
    if (this.options.harden) this.emitLandingPad();
    if (this.frameSize === 0) return;
    // The block label follows the prologue, because the frame already exists at a `goto`.
    this.addToStackPointer(-this.frameSize);
    out.bindLabel(this.getBlockLabel(id));
  }

  private emitStatement(stmt: Exclude<Stmt, Assign | Store>): void {
    switch (stmt.kind) {
      case 'prim':
      case 'ccall': {
        const reason = getUnsupportedStmtReason(stmt);
        if (reason !== undefined) throw new UnsupportedProcError(reason);
        const { args, results } = stmt;
        this.assignResults(
          results,
          stmt.kind === 'prim'
            ? this.emitPrimitive(stmt)
            : emitCCall(this, stmt.target, args, stmt.signed, results[0]?.type),
        );
        break;
      }
      case 'line':
        this.debug?.recordLine(stmt);
        break;
      case 'unwind':
        this.debug?.recordUnwind(stmt);
        break;
      default:
        stmt satisfies never;
    }
  }

  private assignResults(results: readonly Variable[], values: readonly ValueId[]): void {
    for (let index = 0; index < values.length; index++) {
      if (index >= results.length) this.allocator.consumeUse(values[index]);
      else this.emitAssignment(results[index], variable(results[index].type, values[index]));
    }
  }

  private emitAssignment(target: Variable, value: Expr): void {
    const { allocator } = this;
    const { id } = target;
    if (id >= FIRST_LOCAL) {
      allocator.assignVariable(
        id,
        this.evaluateExpr(value, allocator.preferredRegister[id]),
        this.assignmentUses.pop() as number,
        NONE,
      );
      return;
    }
    const pinnedRegister = this.pinnedRegisters[id];
    const tracked = this.tracked[id];
    if (tracked !== NONE) {
      // Vacating `pinnedRegister` first lets the result be computed directly into it.
      const occupant = allocator.registerOwner[pinnedRegister];
      if (
        occupant !== NONE &&
        value.kind !== 'variable' &&
        this.countOccurrences(value, occupant) < allocator.remainingUses[occupant]
      ) {
        allocator.vacateRegister(pinnedRegister);
        allocator.unlockRegisters();
      }
      allocator.assignVariable(
        tracked,
        this.evaluateExpr(value, pinnedRegister),
        this.assignmentUses.pop() as number,
        pinnedRegister,
      );
    } else if (pinnedRegister !== NONE) this.assignFixedRegister(pinnedRegister, value);
    else if (target.type.lanes > 1) throw new UnsupportedProcError(USES_VECTORS_REASON);
    else this.emitStore(this.convention.getRegisterTableAddress(id), value);
  }

  private countOccurrences(expr: Expr, value: ValueId): number {
    const { kind } = expr;
    if (kind === 'variable') return (expr.id < FIRST_LOCAL ? this.values[expr.id] : expr.id) === value ? 1 : 0;
    if (kind === 'load') return this.countOccurrences(expr.address, value);
    let count = 0;
    if (kind === 'apply')
      for (let index = 0; index < expr.args.length; index++) count += this.countOccurrences(expr.args[index], value);
    return count;
  }

  private emitTerminator(exit: Terminator): void {
    switch (exit.kind) {
      case 'jump':
        this.emitJump(exit);
        break;
      case 'branch':
        this.emitBranch(exit);
        break;
      case 'goto':
        this.emitGoto(exit.to);
        break;
      case 'switch':
        emitSwitch(this, exit);
        break;
      case 'unreachable':
        this.emitTrap();
        break;
      default:
        exit satisfies never;
    }
  }

  private emitJump({ target, live }: Jump): void {
    const { allocator, tracked, pinnedRegisters } = this;
    // A complex target is evaluated first, because its temporaries could evict an argument from its pinned register.
    const simple = isSimpleTarget(target) ? target : this.evaluateOnce(target, 1);
    for (let index = 0; index < live.length; index++) {
      const value = tracked[live[index]];
      if (value === NONE || allocator.valueRegister[value] === pinnedRegisters[value]) continue;
      allocator.vacateRegister(pinnedRegisters[value]);
      allocator.moveValue(value, pinnedRegisters[value]);
      allocator.unlockRegisters();
    }
    this.emitJumpTo(this.frameSize === 0 ? simple : this.emitEpilogue(simple));
    allocator.unlockRegisters();
    for (let index = 0; index < live.length; index++) {
      const value = tracked[live[index]];
      if (value !== NONE) allocator.consumeUse(value);
    }
  }

  /** Deallocates the frame, and returns `target` in a form that reads no spill slot. */
  private emitEpilogue(target: Expr): Expr {
    const value = target.kind === 'address' ? NONE : this.allocator.copyToTemporary(this.evaluateExpr(target, NONE));
    this.addToStackPointer(this.frameSize);
    return value === NONE ? target : variable(target.type, value);
  }

  private emitBranch({ condition, ifTrue, ifFalse }: Branch): void {
    const code = this.emitCondition(condition);
    let swap = ifTrue === this.fallthroughBlock;
    if (!swap && ifFalse !== this.fallthroughBlock) {
      // Neither successor falls through, so the edge that needs moves is emitted second.
      swap = this.prepareEdge(ifTrue);
      this.moves.clear();
    }
    const first = swap ? ifFalse : ifTrue;
    if (this.prepareEdge(first)) {
      const skip = this.out.createLabel();
      this.emitConditionalBranch(swap ? code : this.invertCondition(code), skip);
      this.moves.emitMoves();
      this.out.emitBranch(CONDITION_ALWAYS, this.getBlockLabel(first));
      this.out.bindLabel(skip);
    } else this.emitConditionalBranch(swap ? this.invertCondition(code) : code, this.getBlockLabel(first));
    this.emitGoto(swap ? ifTrue : ifFalse);
  }

  private emitGoto(to: BlockId): void {
    if (this.prepareEdge(to)) this.moves.emitMoves();
    if (to !== this.fallthroughBlock) this.out.emitBranch(CONDITION_ALWAYS, this.getBlockLabel(to));
  }
}

function isSimpleTarget(target: Expr): boolean {
  if (target.kind !== 'load') return target.kind !== 'apply';
  const { address } = target;
  if (address.kind !== 'apply') return address.kind === 'variable';
  return address.op === 'add' && address.args[0].kind === 'variable' && address.args[1].kind === 'literal';
}
