/**
 * Moves a procedure's stack check below its first branch, if one successor returns without using stack space.
 *
 * Precondition: a private stack.
 */

import { analyseBlockStackUse, getDisplacement, getLikelySuccessors, isReturn } from '../../cmm/analysis/stack-use';
import { block, branch } from '../../cmm/ir/construct';
import type { Block, Proc, Stmt, Terminator } from '../../cmm/ir/ir';
import { FIRST_LOCAL, SpLim } from '../../cmm/ir/registers';

const isStackCheck = (exit: Terminator): boolean =>
  exit.kind === 'branch' &&
  exit.likely !== undefined &&
  exit.condition.kind === 'apply' &&
  exit.condition.args.length === 2 &&
  getDisplacement(exit.condition.args[0]) !== undefined &&
  getDisplacement(exit.condition.args[1], SpLim) === 0;

function isStacklessReturn(leaf: Block, wordBytes: number): boolean {
  const use = isReturn(leaf.terminator) ? analyseBlockStackUse(leaf, wordBytes) : undefined;
  return use !== undefined && use.poppedBytes >= 0 && [...use.overwrites.keys()].every((offset) => offset >= 0);
}

export function delayStackCheck(proc: Proc, wordBytes: number): Proc {
  const { blocks } = proc;
  const [first] = blocks;
  const check = first.terminator;
  if (check.kind !== 'branch' || !isStackCheck(check)) return proc;
  const { body, terminator: test } = blocks[getLikelySuccessors(check)[0]];
  // A failed check restarts the procedure, so the statements that move above it may only assign new locals.
  const isRepeatable = (stmt: Stmt): boolean =>
    stmt.kind === 'assign' &&
    stmt.target.id >= FIRST_LOCAL &&
    first.body.every((earlier) => earlier.kind === 'assign' && earlier.target.id !== stmt.target.id);
  if (test.kind !== 'branch' || body.length > 8 || !body.every(isRepeatable)) return proc;
  if (blocks.some(({ terminator }) => getLikelySuccessors(terminator).includes(0))) return proc;
  const leaf = [test.ifTrue, test.ifFalse].find((id) => isStacklessReturn(blocks[id], wordBytes));
  if (leaf === undefined) return proc;
  const rest = leaf === test.ifTrue ? test.ifFalse : test.ifTrue;
  const [ifTrue, ifFalse] = leaf === test.ifTrue ? [leaf, blocks.length] : [blocks.length, leaf];
  return {
    ...proc,
    blocks: [
      block([...first.body, ...body], branch(test.condition, ifTrue, ifFalse, test.likely), first.entry),
      ...blocks.slice(1),
      block(
        [],
        branch(check.condition, check.likely ? rest : check.ifTrue, check.likely ? check.ifFalse : rest, check.likely),
      ),
    ],
  };
}
