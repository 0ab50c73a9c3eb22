/** Finds which procedures return the same values: one that jumps to another returns whatever that returns. */
import { forEachStatement } from '../syntax/walk';
import { type ModuleScope, type ProcedureScope, resolveCallee } from './scope';

/** Makes the procedures of each such group share one `results` map. */
export function unifyTailCallResults(scope: ModuleScope): void {
  const jumpers = new Map<ProcedureScope, ProcedureScope[]>();
  const returning = new Set<ProcedureScope>();
  const addEdge = (edges: Map<ProcedureScope, ProcedureScope[]>, from: ProcedureScope, to: ProcedureScope): void =>
    void (edges.get(from)?.push(to) ?? edges.set(from, [to]));
  for (const procedure of scope.procedureScopes.values()) {
    if (procedure.params === undefined) continue;
    forEachStatement(procedure.declaration.body, (stmt, pushed) => {
      if (pushed) return;
      if (stmt.kind === 'return') returning.add(procedure);
      const callee = stmt.kind === 'jump' && !stmt.frame?.length && resolveCallee(scope, procedure, stmt.target);
      if (callee) addEdge(jumpers, callee.procedureScope, procedure);
    });
  }
  // A procedure that never returns, such as one that reports an error, does not unify its callers' results.
  const neighbours = new Map<ProcedureScope, ProcedureScope[]>();
  for (const callee of returning) {
    for (const jumper of jumpers.get(callee) ?? []) {
      returning.add(jumper);
      addEdge(neighbours, callee, jumper);
      addEdge(neighbours, jumper, callee);
    }
  }
  for (const first of returning) {
    const group = new Set([first]);
    for (const member of group) {
      member.results = first.results;
      returning.delete(member);
      for (const next of neighbours.get(member) ?? []) group.add(next);
    }
  }
}
