/** CFG simplification: folds constant branches, bypasses empty blocks, merges blocks and removes unreachable ones. */
import { computeReversePostorder } from '../analysis/graph';
import { annotatePassedTypes, block, goto, jump } from './construct';
import type { Block, BlockId, MutableBlock, Proc, Sym, Terminator } from './ir';
import { getSuccessors, mapSuccessors, selectSuccessor } from './traverse';

function foldTerminator(exit: Terminator, blocks: readonly Block[]): Terminator {
  if (exit.kind !== 'branch' && exit.kind !== 'switch') return exit;
  const operand = exit.kind === 'branch' ? exit.condition : exit.value;
  if (operand.kind === 'literal' || (exit.kind === 'switch' && exit.cases.length === 0)) {
    const to = selectSuccessor(exit, operand.kind === 'literal' ? operand.value : 0n);
    return to === undefined ? { kind: 'unreachable' } : goto(to);
  }
  if (exit.kind === 'branch') return exit.ifTrue === exit.ifFalse ? goto(exit.ifTrue) : exit;
  const { defaultTarget } = exit;
  const defaultBlock = defaultTarget === undefined ? undefined : blocks[defaultTarget];
  return defaultBlock?.terminator.kind === 'unreachable' && defaultBlock.body.length === 0
    ? { ...exit, defaultTarget: undefined }
    : exit;
}

/** For each block, the first block with an effect that is reached by following the gotos of empty blocks. */
function resolveGotoChains(blocks: readonly Block[]): BlockId[] {
  const resolveGotoChains = new Array<BlockId>(blocks.length).fill(-1);
  for (let start = 0; start < blocks.length; start++) {
    const path: BlockId[] = [];
    let current = start;
    while (resolveGotoChains[current] < 0) {
      resolveGotoChains[current] = current;
      path.push(current);
      const { entry, body, terminator } = blocks[current];
      if (entry === undefined && terminator.kind === 'goto' && body.every(({ kind }) => kind === 'unwind'))
        current = terminator.to;
    }
    for (const visited of path) resolveGotoChains[visited] = resolveGotoChains[current];
  }
  return resolveGotoChains;
}

const getSuccessorsWithReturnPoint = (exit: Terminator): BlockId[] =>
  exit.kind === 'jump' && exit.returnsTo !== undefined ? [exit.returnsTo] : getSuccessors(exit);

/** An entry for which `isPrivate` holds is reached only by the jumps that name it as their return point. */
export function simplifyProcCfg({ attributes, locals, blocks }: Proc, isPrivate: (symbol: Sym) => boolean): Proc {
  const destination = resolveGotoChains(blocks);
  const exits = blocks.map(({ terminator }) =>
    foldTerminator(
      mapSuccessors(terminator, (to) => destination[to]),
      blocks,
    ),
  );
  const graph = exits.map(getSuccessorsWithReturnPoint);
  const roots = [...blocks.keys()].filter(
    (id) => id === 0 || (blocks[id].entry && !isPrivate(blocks[id].entry.symbol)),
  );
  const order = [0, ...computeReversePostorder(graph, roots).filter((id) => id !== 0)];
  const predecessorCounts = new Array<number>(blocks.length).fill(0);
  for (const id of order) for (const to of graph[id]) predecessorCounts[to]++;

  const renumbered = new Array<BlockId>(blocks.length);
  const merged = new Array<boolean>(blocks.length).fill(false);
  const newBlocks: MutableBlock[] = [];
  for (const id of order) {
    if (merged[id]) continue;
    const body = [...blocks[id].body];
    let exit = exits[id];
    while (exit.kind === 'goto' && predecessorCounts[exit.to] === 1 && blocks[exit.to].entry === undefined) {
      merged[exit.to] = true;
      for (const stmt of blocks[exit.to].body) body.push(stmt);
      exit = exits[exit.to];
    }
    renumbered[id] = newBlocks.push(block(body, exit, blocks[id].entry)) - 1;
  }
  for (const candidate of newBlocks) {
    const { terminator } = candidate;
    candidate.terminator =
      terminator.kind === 'jump' && terminator.returnsTo !== undefined
        ? annotatePassedTypes(
            jump(terminator.target, terminator.live, renumbered[terminator.returnsTo]),
            terminator.passedTypes,
          )
        : mapSuccessors(terminator, (to) => renumbered[to]);
  }
  return { attributes, locals, blocks: newBlocks };
}
