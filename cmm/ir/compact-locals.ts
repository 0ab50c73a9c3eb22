import { assign, block, variable } from './construct';
import type { Block, Expr, LocalDeclaration, Proc, Stmt, Variable } from './ir';
import { FIRST_LOCAL } from './registers';
import { mapStmtOperands, mapTerminatorOperands, rewriteExpr } from './traverse';

/** Replaces each variable, read or assigned, in a statement. */
function renameVariables(stmt: Stmt, rename: (old: Variable) => Variable): Stmt {
  const renamed = mapStmtOperands(stmt, (expr) => renameExprVariables(expr, rename));
  if (renamed.kind === 'assign') return assign(rename(renamed.target), renamed.value);
  if (renamed.kind === 'unwind')
    return { ...renamed, value: renamed.value && renameExprVariables(renamed.value, rename) };
  return renamed.kind === 'prim' || renamed.kind === 'ccall'
    ? { ...renamed, results: renamed.results.map(rename) }
    : renamed;
}

const renameExprVariables = (expr: Expr, rename: (old: Variable) => Variable): Expr =>
  rewriteExpr(expr, (subexpression) => (subexpression.kind === 'variable' ? rename(subexpression) : subexpression));

const renameBlockVariables = ({ entry, body, terminator }: Block, rename: (old: Variable) => Variable): Block =>
  block(
    body.map((stmt) => renameVariables(stmt, rename)),
    mapTerminatorOperands(terminator, (expr) => renameExprVariables(expr, rename)),
    entry,
  );

/** Appends the locals of `callee` to `locals`. Returns a function that renames a block of `callee` to use them. */
export function importLocals(locals: LocalDeclaration[], callee: Proc): (original: Block) => Block {
  const idOffset = locals.length;
  for (const local of callee.locals) locals.push(local);
  const rename = (old: Variable): Variable => (old.id < FIRST_LOCAL ? old : variable(old.type, old.id + idOffset));
  return (original) => renameBlockVariables(original, rename);
}

/** Removes the locals that `proc` does not reference, so that tables indexed by variable stay small. */
export function compactLocals(proc: Proc): Proc {
  const locals: LocalDeclaration[] = [];
  const renamed = new Map<number, Variable>();
  const rename = (old: Variable): Variable => {
    if (old.id < FIRST_LOCAL) return old;
    let replacement = renamed.get(old.id);
    if (replacement === undefined) {
      replacement = variable(old.type, FIRST_LOCAL + locals.push(proc.locals[old.id - FIRST_LOCAL]) - 1);
      renamed.set(old.id, replacement);
    }
    return replacement;
  };
  const blocks = proc.blocks.map((original) => renameBlockVariables(original, rename));
  return { ...proc, locals, blocks };
}
