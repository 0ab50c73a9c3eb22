import type { Expr, Proc } from '../ir/ir';
import { FIRST_LOCAL, type VariableId } from '../ir/registers';
import { forEachOperand, getStmtResults } from '../ir/traverse';
import { buildCfg, computePredecessors, computeReversePostorder, type DirectedGraph, getEntryBlocks } from './graph';

/** Reports the variables that `block` reads and assigns, in execution order. */
export type BlockScanner = (block: number, read: (id: VariableId) => void, write: (id: VariableId) => void) => void;

/** Thrown when the total size of the live-in sets exceeds `budget`. */
export class LivenessBudgetExceeded {}

/**
 * For each block, the variables whose values on entry may be read, in ascending order. It walks back from each use, so
 * its cost is proportional to the size of the result instead of blocks times variables.
 */
export function solveLiveness(
  variableCount: number,
  preds: DirectedGraph,
  scan: BlockScanner,
  budget = Infinity,
): VariableId[][] {
  const readers = new Array<number[] | undefined>(variableCount);
  const writers = new Array<number[] | undefined>(variableCount);
  const lastAccessBlock = new Array<number>(variableCount).fill(-1);
  let current = 0;
  const recordAccess = (lists: (number[] | undefined)[], id: VariableId): void => {
    lastAccessBlock[id] = current;
    const list = lists[id];
    if (list === undefined) lists[id] = [current];
    else list.push(current);
  };
  const read = (id: VariableId): void => {
    if (lastAccessBlock[id] !== current) recordAccess(readers, id);
  };
  const write = (id: VariableId): void => recordAccess(writers, id);
  for (; current < preds.length; current++) scan(current, read, write);

  const liveIn: VariableId[][] = preds.map(() => []);
  const visitedForVariable = new Array<VariableId>(preds.length).fill(-1);
  let size = 0;
  for (let id = 0; id < variableCount; id++) {
    const pending = readers[id];
    if (pending === undefined) continue;
    for (const block of writers[id] ?? []) visitedForVariable[block] = id;
    for (const block of pending) visitedForVariable[block] = id;
    for (const block of pending) {
      liveIn[block].push(id);
      for (const from of preds[block]) {
        if (visitedForVariable[from] === id) continue;
        visitedForVariable[from] = id;
        pending.push(from);
      }
    }
    size += pending.length;
    if (size > budget) throw new LivenessBudgetExceeded();
  }
  return liveIn;
}

/** Calls `read` for each variable in an expression. */
export function forEachVariable(expr: Expr, read: (id: VariableId) => void): void {
  if (expr.kind === 'variable') read(expr.id);
  else if (expr.kind === 'load') forEachVariable(expr.address, read);
  else if (expr.kind === 'apply') for (const arg of expr.args) forEachVariable(arg, read);
}

/** The reads and assignments of a procedure's blocks. A jump reads the registers that it lists, and no others. */
export const createBlockScanner =
  (proc: Proc): BlockScanner =>
  (id, read, write) => {
    const { body, terminator } = proc.blocks[id];
    const readAll = (expr: Expr): void => forEachVariable(expr, read);
    for (const stmt of body) {
      forEachOperand(stmt, readAll);
      if (stmt.kind === 'assign') write(stmt.target.id);
      else for (const result of getStmtResults(stmt)) write(result.id);
    }
    forEachOperand(terminator, readAll);
    if (terminator.kind === 'jump') for (const live of terminator.live) read(live);
  };

export const computeLiveness = (proc: Proc, preds: DirectedGraph): VariableId[][] =>
  solveLiveness(FIRST_LOCAL + proc.locals.length, preds, createBlockScanner(proc));

/** `computeLiveness` for a caller that has not computed the predecessors. */
export function getLiveVariables(proc: Proc): VariableId[][] {
  const graph = buildCfg(proc);
  return computeLiveness(proc, computePredecessors(graph, computeReversePostorder(graph, getEntryBlocks(proc))));
}
