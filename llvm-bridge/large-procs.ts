/**
 * Chooses where to split a very large procedure into functions. Several of LLVM's passes, block placement above all,
 * take time quadratic in a function's blocks or in a switch's cases. A split costs one jump at run time.
 */
import {
  buildCfg,
  computeDominators,
  computePredecessors,
  computeReversePostorder,
  getEntryBlocks,
  VIRTUAL_ROOT,
} from '../cmm/analysis/graph';
import { addLocal, apply, assign, block, branch, literal } from '../cmm/ir/construct';
import type { Block, BlockId, MutableProc, Proc, Switch, Terminator } from '../cmm/ir/ir';
import type { Target } from '../cmm/target';

/** A procedure within both limits is not split, so that an interpreter's loop keeps its one jump table. */
const MAX_UNSPLIT_BLOCKS = 4000;
const MAX_UNSPLIT_CASES = 1024;

/** The cases of each switch that replaces a larger one. */
const MAX_CASES_PER_SWITCH = 256;

/** A subtree of the dominator tree becomes a function when its blocks have this many outgoing edges. */
const MIN_EDGES_PER_FUNCTION = 256;

const isLargeSwitch = (exit: Terminator): exit is Switch =>
  exit.kind === 'switch' && exit.cases.length > MAX_UNSPLIT_CASES;

export const isLargeProc = ({ blocks }: Proc): boolean =>
  blocks.length > MAX_UNSPLIT_BLOCKS || blocks.some(({ terminator }) => isLargeSwitch(terminator));

/** Replaces each large switch by a binary search whose leaves are switches over ranges of its cases. */
export function divideLargeSwitches(input: Proc, { word }: Target): Proc {
  const proc: MutableProc = { ...input, locals: [...input.locals], blocks: [...input.blocks] };
  for (const [id, { entry, body, terminator }] of input.blocks.entries()) {
    if (!isLargeSwitch(terminator)) continue;
    const { type } = terminator.value;
    const value = addLocal(proc, 'scrutinee', type);
    const toUnsigned = (constant: bigint): bigint => BigInt.asUintN(type.bits, constant);
    const cases = terminator.cases.toSorted((a, b) => (toUnsigned(a.value) < toUnsigned(b.value) ? -1 : 1));
    const addBlock = (terminator: Terminator): BlockId => proc.blocks.push(block([], terminator) as Block) - 1;
    const searchRange = (start: number, end: number): Terminator => {
      if (end - start <= MAX_CASES_PER_SWITCH) return { ...terminator, value, cases: cases.slice(start, end) };
      const middle = (start + end) >> 1;
      const isBelow = apply(word, 'ltu', [value, literal(type, cases[middle].value)]);
      return branch(isBelow, addBlock(searchRange(start, middle)), addBlock(searchRange(middle, end)));
    };
    proc.blocks[id] = block([...body, assign(value, terminator.value)], searchRange(0, cases.length), entry);
  }
  return proc;
}

/** The blocks, other than entries, that should start functions. */
export function findSplitPoints(proc: Proc): BlockId[] {
  const graph = buildCfg(proc);
  const entries = getEntryBlocks(proc);
  const order = computeReversePostorder(graph, entries);
  const parent = computeDominators(order, computePredecessors(graph, order), entries);
  const edgeCounts = graph.map((successors) => successors.length);
  const splitPoints: BlockId[] = [];
  for (const id of order.toReversed()) {
    if (parent[id] === VIRTUAL_ROOT) continue;
    if (edgeCounts[id] >= MIN_EDGES_PER_FUNCTION) splitPoints.push(id);
    else edgeCounts[parent[id]] += edgeCounts[id];
  }
  return splitPoints;
}
