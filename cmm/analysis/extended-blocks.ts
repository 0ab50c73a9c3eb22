/** Traverses extended basic blocks: trees in which each block but the root has exactly one predecessor. */

import type { BlockId, Proc } from '../ir/ir';
import { buildCfg, computePredecessors, computeReversePostorder, getEntryBlocks } from './graph';

/**
 * Calls `visit` once for each block, after its parent, with the state that the parent propagated or else the result of
 * `createState`. `visit` calls `propagate` for each successor that is to inherit a state.
 */
export function walkExtendedBlocks<State>(
  proc: Proc,
  createState: () => State,
  visit: (id: BlockId, state: State, propagate: (to: BlockId, state: () => State) => void) => void,
): void {
  const graph = buildCfg(proc);
  const order = computeReversePostorder(graph, getEntryBlocks(proc));
  const preds = computePredecessors(graph, order);
  const inheritedStates = new Map<BlockId, State>();
  const propagate = (to: BlockId, state: () => State): void => {
    if (preds[to].length === 1 && proc.blocks[to].entry === undefined) inheritedStates.set(to, state());
  };
  for (const id of order) {
    visit(id, inheritedStates.get(id) ?? createState(), propagate);
    inheritedStates.delete(id);
  }
}
