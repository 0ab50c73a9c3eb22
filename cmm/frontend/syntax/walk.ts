/** Traversals of the syntax tree. Chains of operators and of `else if` may be of any length, so they do not recurse. */
import type { BinaryExpr, Binder, Expr, IfStmt, Stmt } from './ast';
import { limits } from './limits';

/** An `if` and each `else if` that follows it. */
export function getIfChain(first: IfStmt): IfStmt[] {
  const chain = [first];
  for (const { ifFalse } of chain) if (ifFalse.length === 1 && ifFalse[0].kind === 'if') chain.push(ifFalse[0]);
  return chain;
}

/** Returns the binary nodes on the left spine of `top`, innermost first, while they satisfy `isIncluded`. */
export function getLeftSpine(top: BinaryExpr, isIncluded: (node: BinaryExpr) => boolean): BinaryExpr[] {
  const spine = [top];
  for (let node = top.left; node.kind === 'binary' && isIncluded(node); node = node.left) spine.push(node);
  return spine.reverse();
}

export const acceptAll = (): boolean => true;

/** Thrown for a `node` from the builder API that exceeds the nesting limit of source text. */
export class NestingLimitExceeded {
  constructor(readonly node: Stmt | Expr) {}
}

/** The blocks of a statement that count as nesting, in the order of the text. */
function getNestedBlocks(stmt: Stmt): readonly (readonly Stmt[])[] {
  if (stmt.kind === 'if') return [stmt.ifTrue];
  if (stmt.kind === 'push' || stmt.kind === 'reserve') return [stmt.body];
  return stmt.kind === 'switch' ? stmt.cases.map(({ body }) => body) : [];
}

/** An `else` or `default` block, which holds the rest of a chain of tests and so does not count as nesting. */
function getFallbackBlock(stmt: Stmt): readonly Stmt[] {
  if (stmt.kind === 'if') return stmt.ifFalse;
  return (stmt.kind === 'switch' && stmt.defaultBody) || [];
}

/** Visits statements in source order. `pushed` is true inside a `push` block. */
export function forEachStatement(body: readonly Stmt[], visit: (stmt: Stmt, pushed: boolean) => void): void {
  const walk = (block: readonly Stmt[], pushed: boolean, depth: number): void => {
    const pending = block.toReversed();
    for (let stmt = pending.pop(); stmt !== undefined; stmt = pending.pop()) {
      if (depth > limits.nestingDepth) throw new NestingLimitExceeded(stmt);
      visit(stmt, pushed);
      for (const nested of getNestedBlocks(stmt)) walk(nested, pushed || stmt.kind === 'push', depth + 1);
      for (const next of getFallbackBlock(stmt).toReversed()) pending.push(next);
    }
  };
  walk(body, false, 0);
}

const NO_BINDERS: readonly Binder[] = [];

/** The names that a statement declares or assigns. */
export function getBinders(stmt: Stmt): readonly Binder[] {
  switch (stmt.kind) {
    case 'declare':
      return stmt.locals;
    case 'assign':
    case 'reserve':
    case 'eval':
      return [stmt.target];
    case 'call':
    case 'foreign':
    case 'prim':
    case 'unpack':
      return stmt.results;
    case 'new':
      return stmt.closures.map(({ target }) => target);
    default:
      return NO_BINDERS;
  }
}
