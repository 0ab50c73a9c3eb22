/**
 * Passes that improve branch prediction and block layout in a hot procedure.
 *
 * Precondition: the stack is laid out.
 */

import type { AnalysisCache } from '../../cmm/analysis/cache';
import { isReturn } from '../../cmm/analysis/stack-use';
import { expandJumps } from '../../cmm/ir/builder';
import { address, block, branch, load } from '../../cmm/ir/construct';
import type { Proc, Sym, Terminator } from '../../cmm/ir/ir';
import { Sp } from '../../cmm/ir/registers';
import type { Type } from '../../cmm/ir/types';
import { isTagExtraction } from '../analysis/heap-patterns';
import { areReturnTestsProfitable } from '../cost-model';
import { canConvertJumpToEdge } from '../inlining/jump-edges';

/**
 * Compares the return address with `symbols`, the return points of the recursive calls, and branches to the one that
 * matches. The CPU predicts such branches better than an indirect jump, and the recursion becomes a loop.
 */
export function convertReturnsToBranches(
  source: Proc,
  symbols: readonly Sym[],
  word: Type,
  analyses: AnalysisCache,
): Proc {
  if (symbols.length === 0 || !areReturnTestsProfitable(symbols.length)) return source;
  const returnBlocks = symbols.map((symbol) => source.blocks.findIndex(({ entry }) => entry?.symbol === symbol));
  return expandJumps(source, word, (jump) => {
    if (!isReturn(jump) || !returnBlocks.every((to) => canConvertJumpToEdge(jump, source, to, analyses)))
      return undefined;
    return (builder) => {
      const returnAddress = builder.bindLocal(load(word, builder.register(Sp)));
      for (const [index, symbol] of symbols.entries())
        builder.emitGuard(builder.compare('ne', returnAddress, address(word, symbol)), returnBlocks[index]);
      builder.terminateBlock(jump);
    };
  });
}

function isTagTest(exit: Terminator): boolean {
  if (exit.kind !== 'branch' || exit.condition.kind !== 'apply' || exit.condition.op !== 'ne') return false;
  const [tag, zero] = exit.condition.args;
  return isTagExtraction(tag) && zero.kind === 'literal' && zero.value === 0n;
}

/** Optimises the layout for evaluated values. For a thunk, one more jump is negligible beside its evaluation. */
export const markTagTestsLikely = ({ attributes, locals, blocks }: Proc): Proc => ({
  attributes,
  locals,
  blocks: blocks.map((old) => {
    const { body, terminator, entry } = old;
    if (terminator.kind !== 'branch' || terminator.likely !== undefined || !isTagTest(terminator)) return old;
    return block(body, branch(terminator.condition, terminator.ifTrue, terminator.ifFalse, true), entry);
  }),
});
