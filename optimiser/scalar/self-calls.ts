/**
 * Converts a procedure's tail calls of itself to a loop.
 *
 * Precondition: the stack is laid out.
 */
import type { AnalysisCache } from '../../cmm/analysis/cache';
import { block, goto } from '../../cmm/ir/construct';
import type { Block, Proc } from '../../cmm/ir/ir';
import { canConvertJumpToEdge } from '../inlining/jump-edges';
import { isJumpToProc } from '../inlining/summaries';

export function convertSelfCallsToLoops(proc: Proc, analyses: AnalysisCache): Proc {
  let blocks: Block[] | undefined;
  for (let id = 0; id < proc.blocks.length; id++) {
    const { body, terminator, entry } = proc.blocks[id];
    if (
      terminator.kind !== 'jump' ||
      terminator.returnsTo !== undefined ||
      !isJumpToProc(terminator, proc) ||
      !canConvertJumpToEdge(terminator, proc, 0, analyses)
    )
      continue;
    blocks ??= [...proc.blocks];
    blocks[id] = block(body, goto(0), entry);
  }
  return blocks === undefined ? proc : { ...proc, blocks };
}
