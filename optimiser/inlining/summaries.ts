/** Summaries of the procedures whose blocks the specialiser clones. Each is computed on first use. */
import type { AnalysisCache } from '../../cmm/analysis/cache';
import {
  buildCfg,
  computePredecessors,
  computeReversePostorder,
  findCyclicComponents,
  getEntryBlocks,
} from '../../cmm/analysis/graph';
import { getBlockSize } from '../../cmm/analysis/size';
import {
  analyseStackUses,
  getLikelySuccessors,
  isReturn,
  isStackBalanced,
  type StackAnalysis,
} from '../../cmm/analysis/stack-use';
import type { BlockId, EntryPoint, Expr, Module, Proc, Sym, Terminator } from '../../cmm/ir/ir';
import { getProcEntry } from '../../cmm/ir/traverse';

export interface InliningSummary extends StackAnalysis {
  /** Indexed by block. */
  readonly predecessorCounts: readonly number[];
  /** The return points of the procedure's recursive calls. */
  readonly recursiveReturnPoints: readonly Sym[];
  readonly loopBlocks: ReadonlySet<BlockId>;
  /** The blocks from which a likely path returns without making a call. */
  readonly returningBlocks: ReadonlySet<BlockId>;
  /** Like `returningBlocks`, but the path may make recursive calls. */
  readonly recursivelyReturningBlocks: ReadonlySet<BlockId>;
  /** The size of what inlining copies: the likely blocks before the first jump on each path. */
  readonly inlineSize: number;
}

export interface SummaryBlockRef {
  readonly summary: InliningSummary;
  readonly block: BlockId;
}

export const isJumpToProc = (exit: Terminator, proc: Proc): boolean =>
  exit.kind === 'jump' &&
  exit.target.kind === 'address' &&
  exit.target.offset === 0 &&
  exit.target.symbol === getProcEntry(proc).symbol;

export const getContinuations = (exit: Terminator): BlockId[] =>
  exit.kind === 'jump' && exit.returnsTo !== undefined ? [exit.returnsTo] : [];

export class InliningSummaries {
  /** Indexed by symbol id: the procedure and the block of each entry. */
  private readonly procsBySymbol: (Proc | undefined)[];
  private readonly blocksBySymbol: Int32Array;
  private readonly summaries = new Map<Proc, InliningSummary | undefined>();

  constructor(
    { symbols, procs }: Module,
    private readonly wordBytes: number,
    readonly analyses: AnalysisCache,
  ) {
    this.procsBySymbol = new Array(symbols.length);
    this.blocksBySymbol = new Int32Array(symbols.length);
    for (const proc of procs) this.addProc(proc);
  }

  private addProc(proc: Proc): void {
    for (let id = 0; id < proc.blocks.length; id++) {
      const { entry } = proc.blocks[id];
      if (entry === undefined) continue;
      this.procsBySymbol[entry.symbol.id] = proc;
      this.blocksBySymbol[entry.symbol.id] = id;
    }
  }

  /** Undefined if the stack accesses of `proc` cannot be analysed. */
  getSummary(proc: Proc): InliningSummary | undefined {
    if (!this.summaries.has(proc)) this.summaries.set(proc, this.summariseProc(proc));
    return this.summaries.get(proc);
  }

  private findEntry(target: Expr): { proc: Proc; block: BlockId } | undefined {
    if (target.kind !== 'address' || target.offset !== 0) return undefined;
    const proc = this.procsBySymbol[target.symbol.id];
    return proc && { proc, block: this.blocksBySymbol[target.symbol.id] };
  }

  isReturnAddress(value: Expr): boolean {
    return (this.findEntry(value)?.block ?? 0) > 0;
  }

  /** The block that a jump to `target` enters. */
  findBlock(target: Expr): SummaryBlockRef | undefined {
    const entry = this.findEntry(target);
    const summary = entry && this.getSummary(entry.proc);
    return summary && { summary, block: entry.block };
  }

  /** Whether `exit` is a return, or a tail call of a procedure that may return immediately. */
  private mayReturnImmediately(exit: Terminator, depth = 0): boolean {
    if (isReturn(exit)) return true;
    if (exit.kind !== 'jump' || exit.returnsTo !== undefined || depth > 1) return false;
    const blocks = this.findEntry(exit.target)?.proc.blocks ?? [];
    return blocks.length <= 24 && blocks.some((block) => this.mayReturnImmediately(block.terminator, depth + 1));
  }

  private summariseProc(proc: Proc): InliningSummary | undefined {
    const uses = analyseStackUses(proc, this.wordBytes);
    if (uses === undefined) return undefined;
    const { blocks } = proc;
    const graph = buildCfg(proc);
    const order = computeReversePostorder(graph, getEntryBlocks(proc));
    const preds = computePredecessors(graph, order);
    // Paths that share a version load each other's slots, which must therefore be on the stack on all of them. A call
    // is assumed to return at the stack depth of the call, which rejects a few procedures with stack arguments.
    const graphWithReturns = blocks.map(({ terminator }, id) => [...graph[id], ...getContinuations(terminator)]);
    if (!isStackBalanced(uses, graphWithReturns, computePredecessors(graphWithReturns, order))) return undefined;
    const likelyEdges = blocks.map(({ terminator }) => getLikelySuccessors(terminator));
    const pastSelfCalls = blocks.map(({ terminator }, id) =>
      isJumpToProc(terminator, proc) ? getContinuations(terminator) : likelyEdges[id],
    );
    const selfReturns = blocks.flatMap(({ terminator }) =>
      isJumpToProc(terminator, proc) ? getContinuations(terminator) : [],
    );
    const returns = order.filter((id) => this.mayReturnImmediately(blocks[id].terminator));
    const findBlocksReachingReturns = (edges: number[][]): Set<BlockId> =>
      new Set(computeReversePostorder(computePredecessors(edges, order), returns));
    return {
      proc,
      uses,
      predecessorCounts: preds.map(({ length }) => length),
      recursiveReturnPoints: [...new Set(selfReturns)].map((id) => (blocks[id].entry as EntryPoint).symbol),
      loopBlocks: new Set(findCyclicComponents(order, preds).flat()),
      returningBlocks: findBlocksReachingReturns(likelyEdges),
      recursivelyReturningBlocks: findBlocksReachingReturns(pastSelfCalls),
      inlineSize: computeReversePostorder(likelyEdges, [0]).reduce((sum, id) => sum + getBlockSize(blocks[id]), 0),
    };
  }
}
