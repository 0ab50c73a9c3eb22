/**
 * Merges the heap checks along a likely path of an extended basic block into the first one.
 *
 * Precondition: the runtime allows a check to request more heap than is then allocated, as GHC's does.
 */

import { walkExtendedBlocks } from '../../cmm/analysis/extended-blocks';
import { getLikelySuccessors } from '../../cmm/analysis/stack-use';
import { addOffset, apply, assign, block, branch, goto, literal, register } from '../../cmm/ir/construct';
import type { Block, BlockId, Branch, MutableProc, Proc, Stmt, Terminator } from '../../cmm/ir/ir';
import { Hp, HpAlloc, HpLim } from '../../cmm/ir/registers';
import { getStmtResults } from '../../cmm/ir/traverse';
import type { Type } from '../../cmm/ir/types';
import { getHeapIncrement, type HeapCheck, matchHeapCheck } from '../analysis/heap-patterns';

/** A failed check wastes the rest of a nursery block, so a merged check stays far below the block size. */
const MAX_MERGED_HEAP_WORDS = 48;

const setsHpAlloc = (stmt: Stmt): boolean => stmt.kind === 'assign' && stmt.target.id === HpAlloc;

/** The path from `failed` through the assignment of HpAlloc, as one block. */
function getFailureBlock({ blocks }: Proc, failed: BlockId): Block | undefined {
  const { body, terminator } = blocks[failed];
  if (body.some(setsHpAlloc)) return block(body, terminator);
  const next = terminator.kind === 'goto' ? blocks[terminator.to] : undefined;
  return next?.body.some(setsHpAlloc) ? block([...body, ...next.body], next.terminator) : undefined;
}

interface LeadingCheck {
  readonly id: BlockId;
  readonly check: HeapCheck;
  /** The offset from Hp that the merged check must test. */
  lookaheadBytes: number;
}

interface State {
  leader: LeadingCheck | undefined;
  /** The increase of Hp since `leader`. */
  allocatedBytes: number;
}

function widenCheck(proc: MutableProc, { check, lookaheadBytes }: LeadingCheck, word: Type): Branch {
  const hp = register(word, Hp);
  const extraBytes = lookaheadBytes - check.lookaheadBytes;
  // If `check.lookaheadBytes > 0`, Hp has not been incremented. Otherwise the failure block must add `extraBytes` to
  // both Hp and HpAlloc before it calls the collector.
  const failure = check.lookaheadBytes > 0 ? undefined : getFailureBlock(proc, check.failed);
  let { failed } = check;
  if (failure !== undefined) {
    const body = failure.body.flatMap((stmt) => {
      if (stmt.kind !== 'assign' || !setsHpAlloc(stmt)) return [stmt];
      const { target, value } = stmt;
      const total =
        value.kind === 'literal' ? literal(word, value.value + BigInt(extraBytes)) : addOffset(value, extraBytes);
      return [assign(hp, addOffset(hp, extraBytes)), assign(target, total)];
    });
    failed = proc.blocks.push(block(body, failure.terminator)) - 1;
  }
  return branch(apply(word, 'leu', [addOffset(hp, lookaheadBytes), register(word, HpLim)]), check.passed, failed, true);
}

export function mergeHeapChecks(source: Proc, word: Type): Proc {
  const proc = { ...source, locals: [...source.locals], blocks: [...source.blocks] };
  const setTerminator = (id: BlockId, exit: Terminator): void => {
    proc.blocks[id] = block(source.blocks[id].body, exit, source.blocks[id].entry);
  };
  const leaders: LeadingCheck[] = [];
  walkExtendedBlocks<State>(
    source,
    () => ({ leader: undefined, allocatedBytes: 0 }),
    (id, state, pass) => {
      const { body, terminator } = source.blocks[id];
      for (const stmt of body) {
        if (!getStmtResults(stmt).some((result) => result.id === Hp || result.id === HpLim)) continue;
        const step = getHeapIncrement(stmt);
        if (step === undefined) state.leader = undefined;
        else state.allocatedBytes += step;
      }
      const check = matchHeapCheck(terminator);
      const requiredBytes = state.allocatedBytes + (check?.lookaheadBytes ?? 0);
      if (check !== undefined && state.leader !== undefined && requiredBytes <= MAX_MERGED_HEAP_WORDS * word.bytes) {
        state.leader.lookaheadBytes = Math.max(state.leader.lookaheadBytes, requiredBytes);
        setTerminator(id, goto(check.passed));
      } else if (check !== undefined && (check.lookaheadBytes > 0 || getFailureBlock(source, check.failed))) {
        state.leader = { id, check, lookaheadBytes: check.lookaheadBytes };
        state.allocatedBytes = 0;
        leaders.push(state.leader);
      }
      for (const to of getLikelySuccessors(terminator)) pass(to, () => ({ ...state }));
    },
  );
  for (const leader of leaders)
    if (leader.lookaheadBytes > leader.check.lookaheadBytes) setTerminator(leader.id, widenCheck(proc, leader, word));
  return proc;
}
