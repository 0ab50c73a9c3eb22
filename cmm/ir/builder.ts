/** Appends blocks and statements to a procedure. The front end and all passes that generate code share these builders. */
import { addLocal, addOffset, apply, assign, block, branch, goto, literal, load, register, store } from './construct';
import type {
  BlockId,
  EntryPoint,
  Expr,
  Jump,
  MutableBlock,
  MutableProc,
  Proc,
  Stmt,
  Terminator,
  Variable,
} from './ir';
import type { MemoryOrdering, Operation, Primitive } from './operations';
import type { VariableId } from './registers';
import type { Type } from './types';

/** Tracks the insertion point. `Extra` are the terminators that a higher-level IR adds. */
export class BlockBuilder<Extra = never> {
  /**
   * @param proc Is modified in place, as is each block that becomes current.
   * @param current Undefined after a terminator. The next statement then starts a block without predecessors.
   */
  constructor(
    readonly proc: MutableProc<Stmt, Terminator | Extra>,
    protected current?: BlockId,
  ) {}

  /** The block must not be shared with another procedure. */
  private getMutableBlock(id: BlockId): MutableBlock<Stmt, Terminator | Extra> {
    return this.proc.blocks[id] as MutableBlock<Stmt, Terminator | Extra>;
  }

  setEntry(id: BlockId, entry: EntryPoint): void {
    this.getMutableBlock(id).entry = entry;
  }

  createBlock(terminator: Terminator | Extra = { kind: 'unreachable' }): BlockId {
    return this.proc.blocks.push(block([], terminator)) - 1;
  }

  /** Whether control can fall into the next statement. */
  get hasOpenBlock(): boolean {
    return this.current !== undefined;
  }

  /** The block that receives the next statement. */
  getCurrentBlock(): BlockId {
    this.current ??= this.createBlock();
    return this.current;
  }

  emit(stmt: Stmt): void {
    this.getMutableBlock(this.getCurrentBlock()).body.push(stmt);
  }

  emitAll(stmts: readonly Stmt[]): void {
    for (const stmt of stmts) this.emit(stmt);
  }

  /** Ends the current block, and makes `next` current. */
  terminateBlock(terminator: Terminator | Extra, next?: BlockId): void {
    this.getMutableBlock(this.getCurrentBlock()).terminator = terminator;
    this.current = next;
  }

  /** Ends the current block, if there is one, with a `goto`. `getTarget` is called only in that case. */
  branchIfReachable(getTarget: () => BlockId): void {
    if (this.current !== undefined) this.terminateBlock(goto(getTarget()));
  }

  /** Makes `id` the current block, and returns it. An open block falls through to it. */
  startBlock(id = this.createBlock()): BlockId {
    if (id !== this.current) this.branchIfReachable(() => id);
    this.current = id;
    return id;
  }

  /** Continues in a new block if `condition` holds, and otherwise branches to `ifFalse`. */
  emitGuard(condition: Expr, ifFalse: BlockId, likely?: boolean): void {
    const next = this.createBlock();
    this.terminateBlock(branch(condition, next, ifFalse, likely), next);
  }

  /** Branches to `ifTrue` if `condition` holds, and otherwise continues in a new block. */
  emitBranchIf(condition: Expr, ifTrue: BlockId, likely?: boolean): void {
    const next = this.createBlock();
    this.terminateBlock(branch(condition, ifTrue, next, likely), next);
  }

  /** Emits a statement that executes only if `condition` holds. Undefined means always. */
  emitIf(condition: Expr | undefined, stmt: Stmt): void {
    if (condition === undefined) {
      this.emit(stmt);
      return;
    }
    const [then, after] = [this.createBlock(), this.createBlock()];
    this.terminateBlock(branch(condition, then, after), then);
    this.emit(stmt);
    this.startBlock(after);
  }
}

/** A number stands for a literal of the other operand's type. */
export type BuilderOperand = Expr | bigint | number;

/** Builds IR after stack layout, where the collector never sees a local. */
export class IrBuilder extends BlockBuilder {
  constructor(
    proc: MutableProc,
    readonly word: Type,
    current?: BlockId,
  ) {
    super(proc, current);
  }

  register(id: VariableId): Variable {
    return register(this.word, id);
  }

  binary(op: Operation, first: Expr, second: BuilderOperand, type = first.type): Expr {
    return apply(type, op, [first, typeof second === 'object' ? second : literal(first.type, second)]);
  }

  compare(op: Operation, first: Expr, second: BuilderOperand): Expr {
    return this.binary(op, first, second, this.word);
  }

  extractTag(pointer: Expr): Expr {
    return this.binary('and', pointer, this.word.bytes - 1);
  }

  /** Loads word `index` of the closure that `pointer` refers to with `tag`. Word 0 is the info pointer. */
  loadField(pointer: Expr, tag: number, index: number, type = this.word): Expr {
    return load(type, addOffset(pointer, index * this.word.bytes - tag));
  }

  assign(target: Variable, value: Expr): void {
    this.emit(assign(target, value));
  }

  store(address: Expr, value: Expr): void {
    this.emit(store(address, value));
  }

  /** Assigns `value` to a new local. */
  bindLocal(value: Expr): Variable {
    const local = addLocal(this.proc, 'tmp', value.type);
    this.assign(local, value);
    return local;
  }

  /** Each result has the primitive's `type`. */
  emitPrimitive(
    op: Primitive,
    args: readonly Expr[],
    resultCount: number,
    ordering: MemoryOrdering = 'seq_cst',
    type = this.word,
  ): Variable[] {
    const results = Array.from({ length: resultCount }, () => addLocal(this.proc, 'tmp', type));
    this.emit({ kind: 'prim', op, type, ordering, results, args });
    return results;
  }

  /** Narrow integer arguments are sign-extended. */
  emitCCall(target: Expr, args: readonly Expr[], resultTypes: readonly Type[] = [], returns = true): Variable[] {
    const results = resultTypes.map((type) => addLocal(this.proc, 'tmp', type));
    this.emit({ kind: 'ccall', target, results, args, signed: args.map(() => true), returns });
    return results;
  }
}

/**
 * Replaces each jump for which `expand` returns an emitter by the code that it emits. Block ids are preserved and
 * `source` is not modified. Returns `source` if no jump is replaced.
 */
export function expandJumps(
  source: Proc,
  word: Type,
  expand: (jump: Jump, id: BlockId) => ((builder: IrBuilder) => void) | undefined,
): Proc {
  let proc: MutableProc | undefined;
  for (let id = 0; id < source.blocks.length; id++) {
    const { entry, body, terminator } = source.blocks[id];
    const emitExpansion = terminator.kind === 'jump' ? expand(terminator, id) : undefined;
    if (emitExpansion === undefined) continue;
    proc ??= { ...source, locals: [...source.locals], blocks: [...source.blocks] };
    proc.blocks[id] = block([...body], terminator, entry);
    emitExpansion(new IrBuilder(proc, word, id));
  }
  return proc ?? source;
}
