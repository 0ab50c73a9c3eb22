/** Syntactic legality checks, which run before the symbolic execution of a loop. */

import { createBlockScanner } from '../../cmm/analysis/liveness';
import { type PointerAnalysis, STACK_REGION } from '../../cmm/analysis/regions';
import { getBlockSize } from '../../cmm/analysis/size';
import { getDisplacement } from '../../cmm/analysis/stack-use';
import type { BlockId, Expr, Proc, Stmt } from '../../cmm/ir/ir';
import { Hp, type VariableId } from '../../cmm/ir/registers';
import { forEachOperand, forEachSubexpression } from '../../cmm/ir/traverse';
import type { Target } from '../../cmm/target';
import { NO_TRIP_COUNT, NotVectorisable } from './values';

/** Terminators count as statements. This also bounds the recursion depth of traversals of a loop's values. */
const MAX_LOOP_STATEMENTS = 300;

/** Whether `expr` adds or subtracts, other than in a load address or as an offset from Sp or Hp. */
function hasCounterStep(expr: Expr): boolean {
  if (expr.kind !== 'apply' || getDisplacement(expr) !== undefined || getDisplacement(expr, Hp) !== undefined)
    return false;
  return expr.op === 'add' || expr.op === 'sub' || expr.args.some(hasCounterStep);
}

/** Most loops of a lazy program only chase pointers. This rejects them far more cheaply than symbolic execution. */
const mayUpdateCounter = (stmt: Stmt): boolean =>
  (stmt.kind === 'assign' || stmt.kind === 'store') && hasCounterStep(stmt.value);

/** Throws `NotVectorisable` for a loop that is too large or has no counter. */
export function precheckLoop({ blocks }: Proc, members: readonly BlockId[]): void {
  if (members.reduce((size, id) => size + getBlockSize(blocks[id]), 0) > MAX_LOOP_STATEMENTS)
    throw new NotVectorisable('is too large');
  if (!members.some((id) => blocks[id].body.some(mayUpdateCounter))) throw new NotVectorisable(NO_TRIP_COUNT);
}

/** Whether a loop uses one machine register under two names, such as F1 and D1. Its values do not model that. */
export function hasRegisterAliasing(
  proc: Proc,
  members: readonly BlockId[],
  live: readonly VariableId[],
  { floatRegisterGroups }: Target,
): boolean {
  const mentioned = new Set(live);
  const mention = (id: VariableId): void => void mentioned.add(id);
  for (const id of members) createBlockScanner(proc)(id, mention, mention);
  return floatRegisterGroups.some((sharing) => sharing.filter((id) => mentioned.has(id)).length > 1);
}

/** Whether a loop may access the stack other than at a constant offset from Sp. If so, slots are not variables. */
export function indexesStack(proc: Proc, members: readonly BlockId[], { getRegions }: PointerAnalysis): boolean {
  const addresses: Expr[] = [];
  const collectLoadAddresses = (expr: Expr): void =>
    forEachSubexpression(expr, (subexpr) => void (subexpr.kind === 'load' && addresses.push(subexpr.address)));
  for (const { body, terminator } of members.map((id) => proc.blocks[id])) {
    for (const stmt of body) {
      if (stmt.kind === 'store') addresses.push(stmt.address);
      forEachOperand(stmt, collectLoadAddresses);
    }
    forEachOperand(terminator, collectLoadAddresses);
  }
  return addresses.some(
    (address) => getDisplacement(address) === undefined && (getRegions(address) & STACK_REGION) !== 0,
  );
}
