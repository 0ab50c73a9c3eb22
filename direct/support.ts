/** Detects the procedures that the direct back end does not support. */
import type { CCall, Expr, Prim, Proc } from '../cmm/ir/ir';
import { isIntrinsicName, pairPrimitives } from '../cmm/ir/operations';
import { isVectorRegister, USES_VECTORS_REASON } from './machine';

const isVector = ({ type }: Pick<Expr, 'type'>): boolean => type.lanes > 1;

/** Returns the reason why a call or primitive is unsupported, without examining the subexpressions of its arguments. */
export function getUnsupportedStmtReason(stmt: Prim | CCall): string | undefined {
  if (stmt.args.some(isVector) || stmt.results.some(isVector)) return USES_VECTORS_REASON;
  if (stmt.kind === 'prim') return stmt.op in pairPrimitives ? 'it uses double-word atomics' : undefined;
  const { target } = stmt;
  return target.kind === 'address' && isIntrinsicName(target.symbol.name) ? 'it calls an intrinsic of LLVM' : undefined;
}

/** Returns the depth of `expr`, or infinity if it extracts a lane: the only way for a scalar to depend on a vector. */
function getExprDepth(expr: Expr): number {
  if (expr.kind === 'load') return 1 + getExprDepth(expr.address);
  if (expr.kind !== 'apply') return 0;
  let maxDepth = expr.op === 'extract' ? Infinity : 0;
  for (let index = 0; index < expr.args.length; index++) {
    const arg = expr.args[index];
    if (arg.kind === 'apply' || arg.kind === 'load') maxDepth = Math.max(maxDepth, getExprDepth(arg));
  }
  return 1 + maxDepth;
}

/** An upper bound on the temporaries that one operation holds while it evaluates an operand. */
const MAX_TEMPORARIES_PER_LEVEL = 4;
/** An upper bound on the argument registers plus the temporaries of the longest expansion. */
const MAX_OTHER_VALUES = 64;

/** Returns the reason why a procedure is unsupported, or else an upper bound on its simultaneously live values. */
export function checkProcSupport({ locals, blocks }: Proc): string | number {
  let depth = locals.some(isVector) ? Infinity : 0;
  for (let id = 0; id < blocks.length; id++) {
    const { body, terminator } = blocks[id];
    for (let index = 0; index < body.length; index++) {
      const stmt = body[index];
      if (stmt.kind === 'assign' || stmt.kind === 'store') {
        const { value } = stmt;
        depth = Math.max(
          depth,
          value.type.lanes > 1 ? Infinity : getExprDepth(value),
          stmt.kind === 'store' ? getExprDepth(stmt.address) : 0,
        );
      } else if (stmt.kind === 'prim' || stmt.kind === 'ccall') {
        const reason = getUnsupportedStmtReason(stmt);
        if (reason !== undefined) return reason;
        for (const arg of stmt.kind === 'ccall' ? [stmt.target, ...stmt.args] : stmt.args)
          depth = Math.max(depth, getExprDepth(arg));
      }
    }
    if (terminator.kind === 'jump')
      depth = terminator.live.some(isVectorRegister) ? Infinity : Math.max(depth, getExprDepth(terminator.target));
    else if (terminator.kind === 'branch') depth = Math.max(depth, getExprDepth(terminator.condition));
    else if (terminator.kind === 'switch') depth = Math.max(depth, getExprDepth(terminator.value));
  }
  return depth === Infinity
    ? USES_VECTORS_REASON
    : locals.length + MAX_TEMPORARIES_PER_LEVEL * depth + MAX_OTHER_VALUES;
}
