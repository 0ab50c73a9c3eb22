/**
 * The order in which blocks are compiled and laid out. Each block that is not an entry follows one of its predecessors,
 * likely edges fall through, and blocks that are reachable only by unlikely edges are placed out of line.
 */
import type { Block, BlockId, Proc } from '../cmm/ir/ir';
import { getSuccessors } from '../cmm/ir/traverse';

const SINGLE_BLOCK_ORDER: readonly BlockId[] = [0];

/**
 * Appends the unlikely blocks that immediately exit the procedure, such as calls of the collector, for the branches
 * from `order[from]` on. It is called where no block falls through, and keeps them within range of short branches.
 */
function appendColdExitBlocks(
  blocks: readonly Block[],
  order: BlockId[],
  from: number,
  visited: (true | undefined)[],
): void {
  const appendBlock = (id: BlockId): void => {
    visited[id] = true;
    order.push(id);
  };
  const isUnvisitedExitBlock = (id: BlockId): boolean =>
    !visited[id] && blocks[id].entry === undefined && blocks[id].terminator.kind === 'jump';
  // In reverse order, because the failure block of a heap check often continues to that of an earlier stack check.
  for (let index = order.length - 1; index >= from; index--) {
    const { terminator } = blocks[order[index]];
    if (terminator.kind !== 'branch' || terminator.likely === undefined) continue;
    const id = terminator.likely ? terminator.ifFalse : terminator.ifTrue;
    const cold = blocks[id];
    if (isUnvisitedExitBlock(id)) appendBlock(id);
    else if (
      !visited[id] &&
      cold.entry === undefined &&
      cold.terminator.kind === 'goto' &&
      isUnvisitedExitBlock(cold.terminator.to)
    ) {
      appendBlock(id);
      appendBlock(cold.terminator.to);
    }
  }
}

/** Reverse postorder of the likely edges, from the first block, then from the targets of unlikely edges, and so on. */
export function computeBlockOrder({ blocks }: Proc): readonly BlockId[] {
  const count = blocks.length;
  if (count === 1) return SINGLE_BLOCK_ORDER;
  const order: BlockId[] = [];
  const visited: (true | undefined)[] = new Array(count);
  // Each entry is a block to visit, or the bitwise complement of one whose successors have been visited. The successor
  // that is pushed first is laid out next.
  let pending: number[] = [0];
  const postorder: BlockId[] = [];
  for (let nextEntry = 1; order.length < count; ) {
    if (pending.length === 0) {
      while (nextEntry < count && (visited[nextEntry] || blocks[nextEntry].entry === undefined)) nextEntry++;
      if (nextEntry === count) break;
      pending.push(nextEntry);
    }
    const coldTargets: BlockId[] = [];
    let postorderCount = 0;
    for (let top = pending.length; top > 0; ) {
      const id = pending[--top];
      if (id < 0) postorder[postorderCount++] = ~id;
      else if (!visited[id]) {
        visited[id] = true;
        pending[top++] = ~id;
        const { terminator } = blocks[id];
        if (terminator.kind === 'jump') {
          if (terminator.returnsTo !== undefined) pending[top++] = terminator.returnsTo;
        } else if (terminator.kind !== 'branch')
          for (const to of getSuccessors(terminator).reverse()) pending[top++] = to;
        else if (terminator.likely === undefined) {
          pending[top++] = terminator.ifFalse;
          pending[top++] = terminator.ifTrue;
        } else {
          pending[top++] = terminator.likely ? terminator.ifTrue : terminator.ifFalse;
          coldTargets.push(terminator.likely ? terminator.ifFalse : terminator.ifTrue);
        }
      }
    }
    for (let firstUnscanned = order.length; postorderCount > 0; ) {
      const id = postorder[--postorderCount];
      if (blocks[id].entry !== undefined && coldTargets.length > 0) {
        appendColdExitBlocks(blocks, order, firstUnscanned, visited);
        firstUnscanned = order.length;
      }
      order.push(id);
    }
    pending = coldTargets;
  }
  return order;
}
