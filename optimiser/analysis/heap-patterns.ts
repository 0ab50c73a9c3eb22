/** Recognises the IR for allocating closures and testing pointer tags. */
import { getDisplacement } from '../../cmm/analysis/stack-use';
import type { BlockId, Expr, Stmt, Store, Terminator } from '../../cmm/ir/ir';
import { Hp, HpLim } from '../../cmm/ir/registers';

/** The constant `n`, if `stmt` is `Hp = Hp + n`. */
export const getHeapIncrement = (stmt: Stmt): number | undefined =>
  stmt.kind === 'assign' && stmt.target.id === Hp ? getDisplacement(stmt.value, Hp) : undefined;

export const isAllocation = (stmt: Stmt): boolean => (getHeapIncrement(stmt) ?? 0) > 0;

/** Whether `store` writes at a constant offset from Hp. */
export const isHeapStore = (store: Store): boolean => getDisplacement(store.address, Hp) !== undefined;

/** Whether `expr` is the tag bits of its first argument. */
export const isTagExtraction = (expr: Expr): boolean =>
  expr.kind === 'apply' &&
  expr.op === 'and' &&
  expr.args[1].kind === 'literal' &&
  expr.args[1].value === BigInt(expr.type.bytes - 1);

/** A test of `Hp + lookaheadBytes <= HpLim`. */
export interface HeapCheck {
  readonly lookaheadBytes: number;
  readonly passed: BlockId;
  readonly failed: BlockId;
}

export function matchHeapCheck(exit: Terminator): HeapCheck | undefined {
  if (exit.kind !== 'branch' || exit.condition.kind !== 'apply') return undefined;
  const { op, args } = exit.condition;
  if (op !== (exit.likely ? 'leu' : 'gtu') || exit.likely === undefined) return undefined;
  const lookaheadBytes = getDisplacement(args[1], HpLim) === 0 ? getDisplacement(args[0], Hp) : undefined;
  if (lookaheadBytes === undefined) return undefined;
  return {
    lookaheadBytes,
    passed: exit.likely ? exit.ifTrue : exit.ifFalse,
    failed: exit.likely ? exit.ifFalse : exit.ifTrue,
  };
}
