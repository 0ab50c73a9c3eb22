/**
 * Turns a high-level procedure into one that manages the stack itself. Sp moves only at a transfer, and where paths
 * with different Sp offsets join. See Note [Frame offsets].
 */
import { getAbiConstant } from '../../abi';
import { address, annotatePassedTypes, block, goto, jump, literal, load, store, variable } from '../../ir/construct';
import type { Block, BlockId, EntryPoint, Expr, Jump, Proc, Terminator, Variable } from '../../ir/ir';
import { FIRST_LOCAL, type VariableId } from '../../ir/registers';
import { forEachSubexpression, mapStmtOperands, mapSuccessors, mapTerminatorOperands } from '../../ir/traverse';
import type { Type } from '../../ir/types';
import { getRuntime } from '../../runtime';
import { assignStackLocations, assignValueLocations, type LocationAssignment } from './convention';
import { substituteVariables } from './fold';
import {
  computeLiveLocals,
  FRAME_TOP,
  type HighCall,
  type HighControlFlow,
  type HighExit,
  type HighProc,
  type HighTailCall,
  MAX_STACK_OFFSET,
  type TransferConvention,
} from './high-level-ir';
import { createFrameTableBuilder } from './info-tables';
import type { ModuleOutput } from './output';
import { type CallFrame, getClaimedOffset, planFrames } from './slots';
import { ThreadStateEmitter } from './thread-state';
import { ValueMover } from './value-mover';

const getTypes = (values: readonly Expr[]): Type[] => values.map(({ type }) => type);

function isStackCheck(exit: HighExit): boolean {
  let found = false;
  if (exit.kind === 'branch') {
    forEachSubexpression(exit.condition, (subexpression) => {
      found ||= subexpression.kind === 'variable' && subexpression.id === MAX_STACK_OFFSET;
    });
  }
  return found;
}

class StackLayout {
  private readonly word: Type;
  private readonly frames: Map<BlockId, CallFrame>;
  private readonly blocks: Block[];
  /** The offset of Sp on entry to each block. */
  private readonly spOffsets: (number | undefined)[];
  /** The locals that each block needs loaded; the others may stay in their stack slots. */
  private readonly requiredLocals: readonly (readonly VariableId[])[];
  private readonly inputs: readonly Variable[];
  private readonly params: readonly Variable[];
  private readonly incoming: LocationAssignment;
  private readonly maxStackOffset: number;

  constructor(
    private readonly output: ModuleOutput,
    private readonly proc: HighProc,
    private readonly flow: HighControlFlow,
    { convention, frame, params }: NonNullable<HighProc['inputs']>,
  ) {
    this.word = output.word;
    this.frames = planFrames(proc, flow, this.word);
    this.blocks = proc.blocks.map(() => block([], { kind: 'unreachable' }));
    this.spOffsets = new Array(proc.blocks.length);
    const withinFrames = flow.preds.map((preds) => preds.filter((from) => !this.frames.has(from)));
    this.requiredLocals = computeLiveLocals(proc, withinFrames, (id, read) => {
      for (const saved of this.frames.get(id)?.saves ?? []) read(saved);
    });
    this.params = params;
    this.inputs = [...frame, ...params];
    this.incoming = this.assignLocations(frame, params, convention, this.word.bytes);
    this.maxStackOffset = flow.order.reduce((maxOffset, id) => Math.max(maxOffset, this.getMaxOffset(id)), 0);
  }

  private assignLocations(
    frame: readonly Expr[],
    values: readonly Expr[],
    convention: TransferConvention,
    base: number,
  ): LocationAssignment {
    const pushed = assignStackLocations(getTypes(frame), base, this.word);
    const { locations, top } = assignValueLocations(getTypes(values), convention, pushed.top, this.output.target);
    return { locations: [...pushed.locations, ...locations], top };
  }

  private getMaxOffset(id: BlockId): number {
    const { body, terminator } = this.proc.blocks[id];
    const claimed = body.reduce((maxOffset, stmt) => Math.max(maxOffset, getClaimedOffset(stmt)), 0);
    if (terminator.kind === 'tailCall')
      return Math.max(
        claimed,
        this.assignLocations(terminator.frame, terminator.args, terminator.convention, terminator.base).top,
      );
    if (terminator.kind !== 'call') return claimed;
    const { top } = this.frames.get(id) as CallFrame;
    if (terminator.check !== undefined && this.fitsReserve(terminator, top)) return claimed;
    const args = terminator.foreign === undefined ? terminator.args : [];
    return Math.max(
      claimed,
      this.assignLocations([], args, 'call', top).top,
      this.assignLocations([], terminator.results, 'return', top).top,
    );
  }

  /** The runtime reserves space below SpLim for the frame of a failed check. */
  private fitsReserve({ check }: HighCall, top: number): boolean {
    const { abi } = this.output;
    if (check === 'stack') return true;
    return (
      getRuntime(abi).stack.reservesCheckFrames &&
      top - this.incoming.top <= (getAbiConstant(abi, 'RESERVED_STACK_WORDS') / 2) * this.word.bytes
    );
  }

  private createResolver(mover: ValueMover): (expr: Expr) => Expr {
    const replace = (subexpression: Variable): Expr => {
      if (subexpression.id === FRAME_TOP) return mover.getStackAddress(0);
      return subexpression.id === MAX_STACK_OFFSET ? literal(this.word, this.maxStackOffset) : subexpression;
    };
    return (expr) => substituteVariables(expr, replace);
  }

  /** Returns the block to branch to for `to` with Sp at `spOffset`. The first edge fixes the offset; others get an adjusting block. */
  private createEdge(to: BlockId, spOffset: number): BlockId {
    this.spOffsets[to] ??= spOffset;
    if (this.spOffsets[to] === spOffset) return to;
    const mover = new ValueMover(this.output, this.proc, spOffset);
    mover.emitUnwindInfo();
    mover.moveSp(this.spOffsets[to]);
    return this.blocks.push(block(mover.body, goto(to))) - 1;
  }

  private getLocal(id: VariableId): Variable {
    return variable(this.proc.locals[id - FIRST_LOCAL].type, id);
  }

  private annotateJump(exit: Jump, values: readonly Expr[]): Jump {
    return this.output.checkJumps ? annotatePassedTypes(exit, getTypes(values)) : exit;
  }

  private annotateEntry(entry: EntryPoint, values: readonly Expr[]): EntryPoint {
    return this.output.checkJumps ? { ...entry, expectedTypes: getTypes(values) } : entry;
  }

  private createReturnPoint(call: HighCall, { slots, top }: CallFrame, results: LocationAssignment): BlockId {
    const { output, word } = this;
    const symbol = output.symbols.generateSymbol(`${this.proc.symbol.name}.ret`, 'code');
    const bitmap = new Array<boolean>((top - call.base) / word.bytes - 1).fill(false);
    for (const [id, offset] of slots) bitmap[(top - offset) / word.bytes - 1] = this.proc.locals[id - FIRST_LOCAL].gc;
    output.tables.set(symbol, createFrameTableBuilder(output, bitmap));
    const mover = new ValueMover(output, this.proc, results.top);
    mover.emitUnwindInfo();
    mover.loadValues(call.results, results.locations);
    for (const id of this.requiredLocals[call.next]) {
      const offset = slots.get(id);
      if (offset !== undefined) mover.loadFromStack(this.getLocal(id), offset);
    }
    const exit = goto(this.createEdge(call.next, results.top));
    return (
      this.blocks.push(block(mover.body, exit, this.annotateEntry({ symbol, table: undefined }, call.results))) - 1
    );
  }

  private lowerCall(call: HighCall, frame: CallFrame, mover: ValueMover): Terminator {
    const resolve = this.createResolver(mover);
    const [target, ...args] = [call.target, ...call.args].map((value) => mover.saveIfVolatile(resolve(value)));
    const results = this.assignLocations([], call.results, 'return', frame.top);
    const returnsTo = this.createReturnPoint(call, frame, results);
    for (const id of frame.saves)
      mover.body.push(store(mover.getStackAddress(frame.slots.get(id) as number), this.getLocal(id)));
    const { symbol } = this.blocks[returnsTo].entry as NonNullable<Block['entry']>;
    mover.body.push(store(mover.getStackAddress(frame.top), address(this.word, symbol)));
    if (call.foreign === undefined) {
      const { locations, top } = this.assignLocations([], args, 'call', frame.top);
      const live = mover.storeValues(args, locations);
      mover.moveSp(top);
      return this.annotateJump(jump(target, live, returnsTo), args);
    }
    mover.moveSp(frame.top);
    const { signed, fixed, interruptible } = call.foreign;
    const inner = { kind: 'ccall', target, args, results: call.results, signed, fixed, returns: true } as const;
    const [token, registerTable] = [mover.createTemporary(this.word), mover.createTemporary(this.word)];
    mover.body.push(...new ThreadStateEmitter(this.output).wrapSafeCall(inner, interruptible, token, registerTable));
    // The runtime may have put a frame of its own on top, such as one that raises an exception.
    return jump(
      load(this.word, mover.getStackAddress(frame.top)),
      mover.storeValues(call.results, results.locations),
      returnsTo,
    );
  }

  private lowerTailCall(exit: HighTailCall, mover: ValueMover): Terminator {
    const resolve = this.createResolver(mover);
    const values = [...exit.frame, ...exit.args].map((value) => mover.saveIfVolatile(resolve(value)));
    // The return address lies below every slot that is stored here, so it can be read last.
    const returns = exit.convention === 'return';
    const savedTarget = returns ? undefined : mover.saveIfVolatile(resolve(exit.target));
    const { locations, top } = this.assignLocations(exit.frame, exit.args, exit.convention, exit.base);
    const live = mover.storeValues(values, locations);
    mover.moveSp(top);
    return this.annotateJump(jump(savedTarget ?? resolve(exit.target), live), exit.args);
  }

  private lowerExit(id: BlockId, mover: ValueMover): Terminator {
    const { terminator } = this.proc.blocks[id];
    if (terminator.kind === 'call') return this.lowerCall(terminator, this.frames.get(id) as CallFrame, mover);
    if (terminator.kind === 'tailCall') return this.lowerTailCall(terminator, mover);
    const resolve = this.createResolver(mover);
    if (terminator.kind === 'leave') {
      const target = mover.saveIfVolatile(resolve(terminator.jump.target));
      mover.moveSp(terminator.base);
      return jump(target, terminator.jump.live);
    }
    const isRedundantCheck =
      terminator.kind === 'branch' && this.maxStackOffset <= this.incoming.top && isStackCheck(terminator);
    const edges = new Map<BlockId, BlockId>();
    return mapSuccessors(
      mapTerminatorOperands(isRedundantCheck ? goto(terminator.ifFalse) : terminator, resolve),
      (to) => {
        if (!edges.has(to)) edges.set(to, this.createEdge(to, mover.spOffset));
        return edges.get(to) as BlockId;
      },
    );
  }

  layOutBlocks(): Proc {
    this.spOffsets[0] = this.incoming.top;
    for (const id of this.flow.order) {
      const spOffset = this.spOffsets[id];
      if (spOffset === undefined) continue;
      const { body, entry } = this.proc.blocks[id];
      const mover = new ValueMover(this.output, this.proc, spOffset);
      mover.emitUnwindInfo();
      if (id === 0) mover.loadValues(this.inputs, this.incoming.locations);
      const resolve = this.createResolver(mover);
      for (const stmt of body) mover.body.push(mapStmtOperands(stmt, resolve));
      this.blocks[id] = block(mover.body, this.lowerExit(id, mover), entry && this.annotateEntry(entry, this.params));
    }
    return { attributes: this.proc.attributes, locals: this.proc.locals, blocks: this.blocks };
  }
}

export const layOutStack = (output: ModuleOutput, proc: HighProc, flow: HighControlFlow): Proc =>
  proc.inputs === undefined
    ? { attributes: proc.attributes, locals: proc.locals, blocks: proc.blocks as Block[] }
    : new StackLayout(output, proc, flow, proc.inputs).layOutBlocks();
