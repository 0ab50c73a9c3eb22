/**
 * Note [Block versioning]
 *
 * After stack layout, a procedure stores a frame before each evaluation and call, and reloads it afterwards, even if
 * the value is already evaluated or the callee returns immediately. This pass executes a procedure abstractly on a
 * `VirtualFrame`, which defers stores and adjustments of Sp until they are needed. A jump to a small procedure of the
 * module then becomes a CFG edge, and so does a return to an address in the frame. That inlines calls, including
 * recursive ones, and promotes the variables of loops to locals.
 *
 * A block is cloned for each frame for which that is profitable. Its base version assumes an empty frame. It is the
 * target of unlikely paths, and of all paths once `limits.size` is exhausted.
 *
 * At each remaining jump, the stack, the heap and the registers are exactly as in the input: inlined code pushes the
 * callee's own return points. So the collector, exceptions and profilers observe no difference, and no info table is
 * created or changed.
 *
 * Precondition: the procedure has the attribute `privateStack`. So must a callee, to be inlined.
 */

import { getBlockSize } from '../../cmm/analysis/size';
import {
  canDeferStackStore,
  getDisplacement,
  getLikelySuccessors,
  isReturn,
  isStackWordLive,
} from '../../cmm/analysis/stack-use';
import { importLocals } from '../../cmm/ir/compact-locals';
import { addLocal, assign, block, goto, jump } from '../../cmm/ir/construct';
import type {
  Address,
  Block,
  BlockId,
  Expr,
  Jump,
  MutableBlock,
  MutableProc,
  Proc,
  Stmt,
  Terminator,
  Variable,
} from '../../cmm/ir/ir';
import { areInlineCompatible } from '../../cmm/ir/proc-attributes';
import { Sp } from '../../cmm/ir/registers';
import { getStmtResults, mapStmtOperands, mapSuccessors, mapTerminatorOperands } from '../../cmm/ir/traverse';
import type { Type } from '../../cmm/ir/types';
import { VirtualFrame } from './frame';
import { canConvertJumpToEdge } from './jump-edges';
import type { InliningSummaries, InliningSummary, SummaryBlockRef } from './summaries';
import { findKnownSuccessor, getKnownTag, type KnownTags } from './tags';

export interface SpecialisationLimits {
  /** The budget for versions other than the base, in statements and terminators. */
  readonly size: number;
  /** The maximum `inlineSize` of an inlined callee. */
  readonly callee: number;
  /** The maximum inlining depth. */
  readonly depth: number;
  /** If not empty, only recursive calls and calls that return to these blocks are inlined. */
  readonly hotBlocks: ReadonlySet<BlockId>;
}

/** The register allocator would spill further slots to the C stack. */
const MAX_DEFERRED_SLOTS = 16;
/** The maximum size of a block that is cloned when the known tags determine its successor. */
const MAX_THREADED_STATEMENTS = 4;

interface BlockVersion {
  readonly id: BlockId;
  readonly frame: VirtualFrame;
}

/** The state of an output block under construction. */
interface Cursor {
  readonly output: MutableBlock;
  readonly frame: VirtualFrame;
  readonly tags: KnownTags;
  /** The entry from which this block is reached. Undefined on an unlikely path, which is not specialised. */
  readonly root: BlockId | undefined;
  /** The number of inlined calls that have not returned. */
  depth: number;
}

class Specialiser {
  private readonly output: Omit<MutableProc, 'blocks'> & { readonly blocks: MutableBlock[] };
  private readonly emptyFrame: VirtualFrame;
  /** For each inlined procedure, the result of `importLocals`. */
  private readonly blockRenamers = new Map<InliningSummary, (original: Block) => Block>();
  private readonly versions = new Map<string, BlockVersion>();
  private readonly likelyWorklist: [SummaryBlockRef, Cursor][] = [];
  /** Base versions that only unlikely paths have reached so far. */
  private readonly rareWorklist = new Map<BlockId, SummaryBlockRef>();
  /** The return points of the calls that remain on likely paths. */
  private readonly likelyReturnPoints = new Set<BlockId>();
  /** The return points that inlined code reaches by a CFG edge. */
  private readonly resolvedReturnPoints = new Set<BlockId>();
  private emittedSize = 0;
  private changed = false;

  constructor(
    private readonly original: InliningSummary,
    private readonly summaries: InliningSummaries,
    private readonly word: Type,
    private readonly limits: SpecialisationLimits,
  ) {
    this.output = { ...original.proc, locals: [...original.proc.locals], blocks: [] };
    this.emptyFrame = new VirtualFrame(this.output, word);
  }

  run(): Proc | undefined {
    const { original } = this;
    this.likelyReturnPoints.add(0);
    for (const root of this.likelyReturnPoints) {
      // Once the callee is inlined, a return by a jump is unlikely, unless the procedure is recursive.
      if (
        (original.predecessorCounts[root] > 0 && root > 0) ||
        (this.resolvedReturnPoints.has(root) && original.recursiveReturnPoints.length === 0)
      )
        continue;
      this.getBaseVersion({ summary: original, block: root }, root);
      for (const [blockRef, cursor] of this.likelyWorklist) this.emitBlock(blockRef, cursor);
      this.likelyWorklist.length = 0;
    }
    original.proc.blocks.forEach(
      ({ entry }, id) => void (entry && this.getBaseVersion({ summary: original, block: id })),
    );
    for (const [id, blockRef] of this.rareWorklist) this.emitBlock(blockRef, this.createCursor(id));
    return this.changed ? this.output : undefined;
  }

  private createBlock(body: Stmt[] = [], exit: Terminator = { kind: 'unreachable' }): BlockId {
    return this.output.blocks.push(block(body, exit)) - 1;
  }

  private createCursor(id: BlockId, root?: BlockId): Cursor {
    return { output: this.output.blocks[id], frame: this.emptyFrame.clone(), tags: new Map(), root, depth: 0 };
  }

  private getBlockKey({ summary, block: id }: SummaryBlockRef): string {
    return `${summary.proc.blocks[0].entry?.symbol.id}.${id}`;
  }

  /** The input block, with its locals renamed to those of `output`. */
  private getRenamedBlock({ summary, block: id }: SummaryBlockRef): Block {
    const original = summary.proc.blocks[id];
    if (summary === this.original) return original;
    const renameBlock = this.blockRenamers.get(summary) ?? importLocals(this.output.locals, summary.proc);
    this.blockRenamers.set(summary, renameBlock);
    return renameBlock(original);
  }

  private getBaseVersion(blockRef: SummaryBlockRef, root?: BlockId): BlockId {
    const key = this.getBlockKey(blockRef);
    let id = this.versions.get(key)?.id;
    if (id === undefined) {
      id = this.createBlock();
      if (blockRef.summary === this.original)
        this.output.blocks[id].entry = this.original.proc.blocks[blockRef.block].entry;
      this.versions.set(key, { id, frame: this.emptyFrame });
      this.rareWorklist.set(id, blockRef);
    }
    const likely = root !== undefined && blockRef.summary === this.original;
    if (likely && this.rareWorklist.delete(id)) this.likelyWorklist.push([blockRef, this.createCursor(id, root)]);
    return id;
  }

  private hasBudget({ root }: Cursor): boolean {
    return root !== undefined && this.emittedSize < this.limits.size;
  }

  /** The procedure that a jump enters, if it is to be inlined. */
  private findInlinableCallee(exit: Jump, cursor: Cursor): SummaryBlockRef | undefined {
    const { target, returnsTo } = exit;
    // A tail call outside any inlined call has no frame stores to eliminate and no return to resolve.
    const depth = cursor.depth + Number(returnsTo !== undefined);
    if (depth === 0 || depth > this.limits.depth || !this.hasBudget(cursor)) return undefined;
    const blockRef = this.summaries.findBlock(target);
    if (
      blockRef?.block !== 0 ||
      !areInlineCompatible(this.output.attributes, blockRef.summary.proc.attributes) ||
      !blockRef.summary.returningBlocks.has(0) ||
      !canConvertJumpToEdge(exit, blockRef.summary.proc, 0, this.summaries.analyses)
    )
      return undefined;
    const { hotBlocks } = this.limits;
    const isRare = cursor.depth === 0 && hotBlocks.size > 0 && !hotBlocks.has(returnsTo as BlockId);
    if (isRare && blockRef.summary !== this.original) return undefined;
    return blockRef.summary.inlineSize <= this.limits.callee ? blockRef : undefined;
  }

  /** The target of `exit`, if the jump is to become a CFG edge. */
  private resolveJump(exit: Jump, cursor: Cursor): SummaryBlockRef | undefined {
    if (!isReturn(exit)) {
      const blockRef = this.findInlinableCallee(exit, cursor);
      if (blockRef !== undefined && exit.returnsTo !== undefined) cursor.depth++;
      return blockRef;
    }
    const top = cursor.frame.slots.get(0);
    const blockRef = top && this.summaries.findBlock(top.value);
    if (
      blockRef === undefined ||
      !canConvertJumpToEdge(exit, blockRef.summary.proc, blockRef.block, this.summaries.analyses)
    )
      return undefined;
    cursor.depth = Math.max(0, cursor.depth - 1);
    if (blockRef.summary === this.original) this.resolvedReturnPoints.add(blockRef.block);
    return blockRef;
  }

  private emitStatements(body: readonly Stmt[], { output, frame, tags }: Cursor, deferred: boolean): void {
    const read = (expr: Expr): Expr => frame.rewriteReads(expr, output.body);
    const recordTag = (target: Variable | undefined, value?: Expr): void => {
      const tag = value && getKnownTag(value, tags);
      if (target !== undefined && tag !== undefined) tags.set(target.id, tag);
      else if (target !== undefined) tags.delete(target.id);
    };
    for (const stmt of body) {
      const offset = stmt.kind === 'store' ? getDisplacement(stmt.address) : undefined;
      if (stmt.kind === 'assign' && stmt.target.id === Sp) {
        frame.popBytes(getDisplacement(stmt.value) as number);
      } else if (stmt.kind === 'store' && offset !== undefined) {
        const value = read(stmt.value);
        if (offset % this.word.bytes === 0 && this.summaries.isReturnAddress(value)) {
          frame.slots.set(offset, { value: value as Address, stored: false });
          if (!deferred) frame.spillSlot(offset, output.body);
        } else
          recordTag(
            frame.writeSlot(offset, value, deferred && frame.slots.size < MAX_DEFERRED_SLOTS, output.body),
            value,
          );
      } else {
        const copy = mapStmtOperands(stmt, read);
        output.body.push(copy);
        for (const result of getStmtResults(copy)) recordTag(result, copy.kind === 'assign' ? copy.value : undefined);
      }
    }
  }

  private canResolveJump(exit: Jump, cursor: Cursor): boolean {
    return isReturn(exit) ? cursor.depth > 0 : this.findInlinableCallee(exit, cursor) !== undefined;
  }

  /** Emits one output block, which may merge several input blocks. */
  private emitBlock(start: SummaryBlockRef, cursor: Cursor): void {
    const { output, tags } = cursor;
    for (let blockRef = start; ; ) {
      const original = this.getRenamedBlock(blockRef);
      const { body, terminator } = original;
      if (cursor.root !== undefined) this.emittedSize += getBlockSize(original);
      this.emitStatements(
        body,
        cursor,
        this.hasBudget(cursor) && (terminator.kind !== 'jump' || this.canResolveJump(terminator, cursor)),
      );
      let next: SummaryBlockRef | undefined;
      if (terminator.kind === 'jump') {
        next = this.resolveJump(terminator, cursor);
        if (next === undefined) {
          output.terminator = this.emitJump(terminator, blockRef.summary, cursor);
          return;
        }
        this.changed = true;
      } else {
        const to = findKnownSuccessor(terminator, tags);
        if (to === undefined) {
          output.terminator = this.emitBranch(terminator, blockRef.summary, cursor);
          return;
        }
        next = { summary: blockRef.summary, block: to };
      }
      if (!this.canMergeBlock(next, cursor)) {
        output.terminator = goto(this.selectVersion(next, cursor, output.body));
        return;
      }
      blockRef = next;
    }
  }

  private canMergeBlock(blockRef: SummaryBlockRef, cursor: Cursor): boolean {
    const { summary, block: id } = blockRef;
    const { body, terminator } = this.getRenamedBlock(blockRef);
    if (!this.hasBudget(cursor) || summary.loopBlocks.has(id) || this.callsBeforeReturning(blockRef, cursor))
      return false;
    if (id === 0 && summary.predecessorCounts[id] === 0) return true;
    return (
      terminator.kind !== 'goto' &&
      body.length <= MAX_THREADED_STATEMENTS &&
      findKnownSuccessor(terminator, cursor.tags) !== undefined
    );
  }

  /** Whether the block is inlined code whose likely paths all make a real call before they return. */
  private callsBeforeReturning({ summary, block: id }: SummaryBlockRef, { depth }: Cursor): boolean {
    return (
      depth > 0 && !(depth < this.limits.depth ? summary.recursivelyReturningBlocks : summary.returningBlocks).has(id)
    );
  }

  private emitJump(exit: Jump, summary: InliningSummary, cursor: Cursor): Jump {
    const { output, frame } = cursor;
    let { target } = exit;
    if (!isReturn(exit) && target.kind !== 'address') {
      const local = addLocal(this.output, `code${this.output.locals.length}`, this.word);
      output.body.push(assign(local, frame.rewriteReads(target, output.body)));
      target = local;
    }
    for (const offset of [...frame.slots.keys()]) if (offset < 0) frame.slots.delete(offset);
    this.reconcileFrame(this.emptyFrame, cursor, output.body);
    const { returnsTo } = exit;
    if (summary !== this.original || returnsTo === undefined) return jump(target, exit.live);
    return jump(target, exit.live, this.getBaseVersion({ summary, block: returnsTo }));
  }

  private reconcileFrame(expected: VirtualFrame, { frame, root }: Cursor, body: Stmt[]): void {
    const before = body.length;
    const returnAddresses = expected === this.emptyFrame && root !== undefined ? frame.getReturnAddresses() : [];
    for (const [, value] of returnAddresses) {
      const blockRef = this.summaries.findBlock(value);
      if (blockRef?.summary === this.original) this.likelyReturnPoints.add(blockRef.block);
    }
    frame.reconcileWith(expected, body);
    if (root !== undefined) this.emittedSize += body.length - before;
  }

  private emitBranch(exit: Terminator, summary: InliningSummary, cursor: Cursor): Terminator {
    const { output, frame } = cursor;
    const copy = mapTerminatorOperands(exit, (expr) => frame.rewriteReads(expr, output.body));
    for (const [offset, { stored }] of [...frame.slots]) {
      if (stored || canDeferStackStore(summary, exit, offset, (next) => this.canResolveJump(next, cursor))) continue;
      frame.spillSlot(offset, output.body);
    }
    const likely = new Set(getLikelySuccessors(exit));
    const edges = new Map<BlockId, BlockId>();
    return mapSuccessors(copy, (to) => {
      let id = edges.get(to);
      if (id === undefined) {
        const body: Stmt[] = [];
        const branched = { ...cursor, frame: frame.clone(), root: likely.has(to) ? cursor.root : undefined };
        const version = this.selectVersion({ summary, block: to }, branched, body);
        id = body.length === 0 ? version : this.createBlock(body, goto(version));
        edges.set(to, id);
      }
      return id;
    });
  }

  /** Returns the version of `blockRef` that an edge targets, and appends the edge's stores and moves to `body`. */
  private selectVersion(blockRef: SummaryBlockRef, cursor: Cursor, body: Stmt[]): BlockId {
    const { summary, block: id } = blockRef;
    const { frame, root, depth } = cursor;
    for (const [offset, { stored }] of [...frame.slots]) {
      if (isStackWordLive(summary, id, offset)) continue;
      frame.slots.delete(offset);
      this.changed ||= !stored;
    }
    // Paths share a version if their frames have the same return addresses. Only loops are shared between roots.
    const context = frame.getReturnAddresses().map(([offset, { symbol }]) => `${offset}=${symbol.id}`);
    const isInLoop = summary.loopBlocks.has(id);
    const key = `${this.getBlockKey(blockRef)}:${context}:${depth}:${isInLoop ? '' : root}`;
    const isJoin = summary.predecessorCounts[id] !== 1 || summary.proc.blocks[id].entry !== undefined;
    let version = isJoin ? this.versions.get(key) : undefined;
    if (
      version === undefined &&
      frame.slots.size > 0 &&
      this.hasBudget(cursor) &&
      !this.callsBeforeReturning(blockRef, cursor)
    ) {
      version = { id: this.createBlock(), frame: frame.clone() };
      const tags = new Map(isJoin ? [] : cursor.tags);
      this.likelyWorklist.push([blockRef, { output: this.output.blocks[version.id], frame, tags, root, depth }]);
      if (isJoin) this.versions.set(key, version);
      return version.id;
    }
    this.reconcileFrame(version?.frame ?? this.emptyFrame, cursor, body);
    return version?.id ?? this.getBaseVersion(blockRef, root);
  }
}

/** Returns undefined if no store was eliminated and no jump was resolved. */
export const specialiseProc = (
  original: InliningSummary,
  summaries: InliningSummaries,
  word: Type,
  limits: SpecialisationLimits,
): Proc | undefined => new Specialiser(original, summaries, word, limits).run();
