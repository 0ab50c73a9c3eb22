/**
 * Removes dead assignments, and the stores that initialise unreferenced closures. Hp is still incremented for those
 * closures: allocation limits and context switches depend on how much a thread allocates.
 *
 * Precondition: an address that is computed from Hp refers only to the latest allocation.
 */
import type { AnalysisCache } from '../../cmm/analysis/cache';
import { forEachVariable, getLiveVariables } from '../../cmm/analysis/liveness';
import { block } from '../../cmm/ir/construct';
import type { Block, Expr, Proc, Stmt } from '../../cmm/ir/ir';
import { FIRST_LOCAL, globalRegisters, Hp, type VariableId } from '../../cmm/ir/registers';
import { forEachOperand, getStmtResults, getSuccessors } from '../../cmm/ir/traverse';
import { isAllocation, isHeapStore } from '../analysis/heap-patterns';

const hasAlignmentCheck = (expr: Expr): boolean =>
  expr.kind === 'apply' && (expr.op === 'aligned' || expr.args.some(hasAlignmentCheck));

function sweepBlock({ body, terminator, entry }: Block, live: Set<VariableId>): Block {
  const retained: (Stmt | undefined)[] = [];
  /** The indices in `retained` of the stores to the latest allocation. Undefined if it is referenced. */
  let unreferenced: number[] | undefined = terminator.kind === 'jump' ? [] : undefined;
  const markLive = (expr: Expr): void =>
    forEachVariable(expr, (id) => {
      live.add(id);
      if (id === Hp) unreferenced = undefined;
    });
  forEachOperand(terminator, markLive);
  if (terminator.kind === 'jump') for (const id of terminator.live) live.add(id);
  for (const stmt of body.toReversed()) {
    if (stmt.kind === 'assign') {
      const { id } = stmt.target;
      if ((id >= FIRST_LOCAL || globalRegisters[id].argument) && !live.has(id) && !hasAlignmentCheck(stmt.value))
        continue;
      if (isAllocation(stmt)) {
        retained.push(stmt);
        for (const index of unreferenced ?? []) retained[index] = undefined;
        unreferenced = [];
        continue;
      }
      if (id === Hp) unreferenced = undefined;
    }
    for (const { id } of getStmtResults(stmt)) live.delete(id);
    if (stmt.kind === 'store' && isHeapStore(stmt)) {
      unreferenced?.push(retained.length);
      markLive(stmt.value);
    } else forEachOperand(stmt, markLive);
    retained.push(stmt);
  }
  return block(retained.filter((stmt) => stmt !== undefined).reverse(), terminator, entry);
}

export function eliminateDeadCode(proc: Proc, analyses: AnalysisCache): Proc {
  const liveIn = analyses.get(getLiveVariables, proc);
  const blocks = proc.blocks.map((each) =>
    sweepBlock(each, new Set(getSuccessors(each.terminator).flatMap((to) => liveIn[to]))),
  );
  return { ...proc, blocks };
}
