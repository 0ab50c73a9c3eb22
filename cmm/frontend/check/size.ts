/** Rejects a procedure whose live locals would make the later stages slow. */
import { forEachVariable, LivenessBudgetExceeded } from '../../analysis/liveness';
import type { Expr } from '../../ir/ir';
import { getStmtResults } from '../../ir/traverse';
import type { ElaboratedProc } from '../elaborate/builder';
import { analyseControlFlow, forEachHighOperand, type HighControlFlow, type HighProc } from '../layout/high-level-ir';
import { limits } from '../syntax/limits';
import type { DiagnosticReporter } from './reporter';

function computeMaxLiveCount({ blocks }: HighProc, { order, graph, liveIn }: HighControlFlow): number {
  let maxLiveCount = 0;
  for (const id of order) {
    const live = new Set(graph[id].flatMap((to) => liveIn[to]));
    const read = (expr: Expr): void => forEachVariable(expr, (variableId) => live.add(variableId));
    forEachHighOperand(blocks[id].terminator, read);
    for (const stmt of blocks[id].body.toReversed()) {
      maxLiveCount = Math.max(maxLiveCount, live.size);
      for (const result of getStmtResults(stmt)) live.delete(result.id);
      forEachHighOperand(stmt, read);
    }
    maxLiveCount = Math.max(maxLiveCount, live.size);
  }
  return maxLiveCount;
}

/** Returns undefined, and reports an error, if `proc` exceeds a liveness limit. */
export function analyseFlowWithinLimits(
  { proc, routine }: ElaboratedProc,
  report: DiagnosticReporter,
): HighControlFlow | undefined {
  let limit = `${limits.simultaneousLiveLocals} at once`;
  try {
    const flow = analyseControlFlow(proc);
    if (
      proc.locals.length <= limits.simultaneousLiveLocals ||
      computeMaxLiveCount(proc, flow) <= limits.simultaneousLiveLocals
    )
      return flow;
  } catch (thrown) {
    if (!(thrown instanceof LivenessBudgetExceeded)) throw thrown;
    limit = `${limits.totalLiveLocals}, summed over its blocks`;
  }
  report.error(routine?.declaration.position, `this procedure has too many locals live: the limit is ${limit}`);
  return undefined;
}
