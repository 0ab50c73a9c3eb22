/**
 * The profile format, and the pass that applies it to branches. A profile is an array of 64-bit counters: for each
 * block of each procedure, its execution count and, if it ends in a branch, the count of the true edge.
 *
 * Precondition: the profile comes from a module with the same `formatProfileLayout`.
 */
import { apply, block, branch, literal } from '../../cmm/ir/construct';
import type { Block, Branch, Module, Proc } from '../../cmm/ir/ir';
import { getProcEntry, getSuccessors } from '../../cmm/ir/traverse';
import type { Type } from '../../cmm/ir/types';

export const COUNTER_BYTES = 8;

export const getBlockCounterCount = ({ terminator }: Block): number => (terminator.kind === 'branch' ? 2 : 1);

export const getCounterCount = ({ procs }: Module): number =>
  procs.reduce((sum, { blocks }) => blocks.reduce((total, each) => total + getBlockCounterCount(each), sum), 0);

/** A string that is equal for two modules only if their counters correspond. */
export const formatProfileLayout = ({ procs }: Module): string =>
  procs
    .map((proc) =>
      [
        getProcEntry(proc).symbol.name,
        ...proc.blocks.map(({ terminator }) => [terminator.kind, getSuccessors(terminator)]),
      ].join(' '),
    )
    .join('\n');

/** The counters of one procedure, indexed by block. */
export interface ProcProfile {
  readonly executionCounts: readonly number[];
  readonly takenCounts: readonly number[];
}

export function splitCountersByProc({ procs }: Module, counters: readonly number[]): ProcProfile[] {
  let next = 0;
  return procs.map(({ blocks }): ProcProfile => {
    const starts = blocks.map((each) => {
      next += getBlockCounterCount(each);
      return next - getBlockCounterCount(each);
    });
    return {
      executionCounts: starts.map((index) => counters[index]),
      takenCounts: starts.map((index) => counters[index + 1]),
    };
  });
}

/** An edge with a lower probability is marked unlikely: it is moved out of line and is not optimised. */
const MAX_RARE_PROBABILITY = 0.02;
/** The probabilities of a branch with fewer executions are not significant. */
const MIN_EXECUTION_COUNT = 50;

function applyProfileToBranch(exit: Branch, executionCount: number, takenCount: number, word: Type): Branch {
  if (executionCount < MIN_EXECUTION_COUNT || exit.likely !== undefined) return exit;
  const { condition, ifTrue, ifFalse } = exit;
  if (Math.min(takenCount, executionCount - takenCount) < executionCount * MAX_RARE_PROBABILITY)
    return branch(condition, ifTrue, ifFalse, takenCount * 2 > executionCount);
  // With no hint, a branch falls through to `ifTrue`.
  if (takenCount * 2 >= executionCount) return exit;
  return branch(apply(word, 'eq', [condition, literal(condition.type, 0)]), ifFalse, ifTrue);
}

export const applyBranchProfile = (
  { attributes, locals, blocks }: Proc,
  { executionCounts, takenCounts }: ProcProfile,
  word: Type,
): Proc => ({
  attributes,
  locals,
  blocks: blocks.map(({ body, terminator, entry }, id) =>
    block(
      body,
      terminator.kind === 'branch'
        ? applyProfileToBranch(terminator, executionCounts[id], takenCounts[id], word)
        : terminator,
      entry,
    ),
  ),
});
