/** Which procedures and blocks run often: measured if there is a profile, and otherwise estimated from cycles. */
import {
  computePredecessors,
  computeReversePostorder,
  findCyclicComponents,
  findLoops,
} from '../../cmm/analysis/graph';
import { getLikelySuccessors } from '../../cmm/analysis/stack-use';
import type { BlockId, Module, Proc, Sym, Terminator } from '../../cmm/ir/ir';
import { getProcEntry } from '../../cmm/ir/traverse';
import { getContinuations } from '../inlining/summaries';
import type { ProcProfile } from '../instrumentation/profile';

/** Procedures that are neither hot nor warm have no entry in a `HotnessMap`. */
export interface Hotness {
  /** A hot procedure has a loop or calls itself. A warm one is in a cycle of the call graph, or is reached from one. */
  readonly isHot: boolean;
  /** The blocks of its loops. Empty for a recursion without a loop, all of which repeats. */
  readonly hotBlocks: ReadonlySet<BlockId>;
}

/** By the symbol of each procedure's entry. */
export type HotnessMap = ReadonlyMap<Sym, Hotness>;

const NO_BLOCKS: ReadonlySet<BlockId> = new Set();
const WARM: Hotness = { isHot: false, hotBlocks: NO_BLOCKS };

/** A call counts as an edge to its return point. The retry after a failed stack or heap check is unlikely, and no loop. */
export const getLikelyEdges = (exit: Terminator): BlockId[] =>
  exit.kind === 'jump' ? getContinuations(exit) : getLikelySuccessors(exit);

/** The indices of the procedures that `proc` jumps to, and of those whose closures it allocates. */
function collectReferences({ blocks }: Proc, procIndices: Int32Array): { callees: number[]; allocated: number[] } {
  const callees: number[] = [];
  const allocated: number[] = [];
  for (let id = 0; id < blocks.length; id++) {
    const { body, terminator } = blocks[id];
    for (let index = 0; index < body.length; index++) {
      const stmt = body[index];
      const code = stmt.kind === 'store' && stmt.value.kind === 'address' ? procIndices[stmt.value.symbol.id] : -1;
      if (code >= 0) allocated.push(code);
    }
    const callee =
      terminator.kind === 'jump' && terminator.target.kind === 'address'
        ? procIndices[terminator.target.symbol.id]
        : -1;
    if (callee >= 0) callees.push(callee);
  }
  return { callees, allocated };
}

export function estimateHotness({ symbols, procs }: Module): HotnessMap {
  const procIndices = new Int32Array(symbols.length).fill(-1);
  for (let index = 0; index < procs.length; index++) procIndices[getProcEntry(procs[index]).symbol.id] = index;
  const hotness = new Map<Sym, Hotness>();
  const roots: number[] = [];
  const callGraph = procs.map((proc, index) => {
    const { callees, allocated } = collectReferences(proc, procIndices);
    const cycles = findLoops(proc, getLikelyEdges, [0]);
    if (cycles.length > 0 || callees.includes(index)) {
      hotness.set(getProcEntry(proc).symbol, { isHot: true, hotBlocks: new Set(cycles.flat()) });
      roots.push(index);
    }
    return allocated.concat(callees);
  });
  const order = computeReversePostorder(callGraph, [...procs.keys()]);
  const cyclic = findCyclicComponents(order, computePredecessors(callGraph, order)).flat();
  for (const index of computeReversePostorder(callGraph, roots.concat(cyclic))) {
    const { symbol } = getProcEntry(procs[index]);
    if (!hotness.has(symbol)) hotness.set(symbol, WARM);
  }
  return hotness;
}

/** Fewer executions of a block take well under a millisecond, however it is compiled. */
const MIN_HOT_EXECUTION_COUNT = 20_000;
/** The same, as a fraction of the execution count of the module's hottest block. */
const MIN_HOT_FRACTION = 0.002;

/** `counts` has an entry for each of `procs`. */
export function measureHotness({ procs }: Module, counts: readonly ProcProfile[]): HotnessMap {
  const maxCount = counts.reduce(
    (max, { executionCounts }) => executionCounts.reduce((a, b) => Math.max(a, b), max),
    0,
  );
  const threshold = Math.max(MIN_HOT_EXECUTION_COUNT, maxCount * MIN_HOT_FRACTION);
  const hotness = new Map<Sym, Hotness>();
  counts.forEach(({ executionCounts }, index) => {
    const hotBlocks = new Set([...executionCounts.keys()].filter((id) => executionCounts[id] >= threshold));
    if (hotBlocks.size > 0) hotness.set(getProcEntry(procs[index]).symbol, { isHot: true, hotBlocks });
  });
  return hotness;
}
