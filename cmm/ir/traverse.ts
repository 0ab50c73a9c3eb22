/** The IR traversals that analyses and passes share. */
import { annotatePassedTypes, apply, assign, branch, goto, jump, load, store } from './construct';
import type { BlockId, Branch, EntryPoint, Expr, Proc, StaticItem, Stmt, Switch, Terminator, Variable } from './ir';

export const getProcEntry = (proc: Proc<unknown, unknown>): EntryPoint => proc.blocks[0].entry as EntryPoint;

export function getStaticItemSize(item: StaticItem): number {
  if (item.kind === 'bytes') return item.bytes.length;
  return item.kind === 'zeros' ? item.count : item.type.bytes;
}

export const getStaticItemsSize = (items: readonly StaticItem[]): number =>
  items.reduce((sum, item) => sum + getStaticItemSize(item), 0);

/** The CFG successors of a terminator, once for each edge. */
export function getSuccessors(exit: Terminator): BlockId[] {
  switch (exit.kind) {
    case 'goto':
      return [exit.to];
    case 'branch':
      return [exit.ifTrue, exit.ifFalse];
    case 'switch': {
      const targets = exit.cases.map((switchCase) => switchCase.to);
      if (exit.defaultTarget !== undefined) targets.push(exit.defaultTarget);
      return targets;
    }
    case 'jump':
    case 'unreachable':
      return [];
  }
}

/** The successor for a condition or scrutinee that equals `value`. Undefined if no case matches and there is no default. */
export function selectSuccessor(terminator: Branch | Switch, value: bigint): BlockId | undefined {
  if (terminator.kind === 'branch') return value === 0n ? terminator.ifFalse : terminator.ifTrue;
  return terminator.cases.find((switchCase) => switchCase.value === value)?.to ?? terminator.defaultTarget;
}

/** Redirects each edge that `getSuccessors` lists. A jump's `returnsTo` is not one. */
export function mapSuccessors(exit: Terminator, map: (to: BlockId) => BlockId): Terminator {
  switch (exit.kind) {
    case 'goto':
      return goto(map(exit.to));
    case 'branch':
      return branch(exit.condition, map(exit.ifTrue), map(exit.ifFalse), exit.likely);
    case 'switch':
      return {
        kind: 'switch',
        value: exit.value,
        cases: exit.cases.map(({ value, to }) => ({ value, to: map(to) })),
        defaultTarget: exit.defaultTarget === undefined ? undefined : map(exit.defaultTarget),
      };
    case 'jump':
    case 'unreachable':
      return exit;
  }
}

/** Visits the expressions that a statement or terminator evaluates, but not their subexpressions. */
export function forEachOperand(node: Stmt | Terminator, visit: (expr: Expr) => void): void {
  switch (node.kind) {
    case 'assign':
    case 'switch':
      visit(node.value);
      break;
    case 'store':
      visit(node.address);
      visit(node.value);
      break;
    case 'ccall':
      visit(node.target);
      for (const arg of node.args) visit(arg);
      break;
    case 'prim':
      for (const arg of node.args) visit(arg);
      break;
    case 'branch':
      visit(node.condition);
      break;
    case 'jump':
      visit(node.target);
      break;
    case 'line':
    case 'unwind':
    case 'goto':
    case 'unreachable':
      break;
  }
}

/** Visits `expr` and all its subexpressions, in preorder. */
export function forEachSubexpression(expr: Expr, visit: (subexpression: Expr) => void): void {
  visit(expr);
  if (expr.kind === 'load') forEachSubexpression(expr.address, visit);
  else if (expr.kind === 'apply') for (const arg of expr.args) forEachSubexpression(arg, visit);
}

const NO_RESULTS: readonly Variable[] = [];

/** The variables that a statement assigns. */
export function getStmtResults(stmt: Stmt): readonly Variable[] {
  if (stmt.kind === 'assign') return [stmt.target];
  return stmt.kind === 'prim' || stmt.kind === 'ccall' ? stmt.results : NO_RESULTS;
}

/** Rewrites `expr` bottom-up. Unchanged subexpressions stay shared. */
export function rewriteExpr(expr: Expr, rewrite: (subexpression: Expr) => Expr): Expr {
  if (expr.kind === 'load') {
    const from = rewriteExpr(expr.address, rewrite);
    return rewrite(from === expr.address ? expr : load(expr.type, from, expr.gc));
  }
  if (expr.kind === 'apply') {
    const args = expr.args.map((arg) => rewriteExpr(arg, rewrite));
    return rewrite(args.every((arg, index) => arg === expr.args[index]) ? expr : apply(expr.type, expr.op, args));
  }
  return rewrite(expr);
}

export function mapStmtOperands(stmt: Stmt, map: (expr: Expr) => Expr): Stmt {
  switch (stmt.kind) {
    case 'assign':
      return assign(stmt.target, map(stmt.value));
    case 'store':
      return store(map(stmt.address), map(stmt.value));
    case 'prim':
      return { ...stmt, args: stmt.args.map(map) };
    case 'ccall':
      return { ...stmt, target: map(stmt.target), args: stmt.args.map(map) };
    case 'line':
    case 'unwind':
      return stmt;
  }
}

export function mapTerminatorOperands(exit: Terminator, map: (expr: Expr) => Expr): Terminator {
  switch (exit.kind) {
    case 'branch':
      return branch(map(exit.condition), exit.ifTrue, exit.ifFalse, exit.likely);
    case 'switch':
      return { ...exit, value: map(exit.value) };
    case 'jump':
      return annotatePassedTypes(jump(map(exit.target), exit.live, exit.returnsTo), exit.passedTypes);
    case 'goto':
    case 'unreachable':
      return exit;
  }
}
