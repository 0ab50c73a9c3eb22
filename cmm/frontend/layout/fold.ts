/** Builds expressions with constant folding. */
import { address, apply, literal, load } from '../../ir/construct';
import type { Expr } from '../../ir/ir';
import { evaluateOperation, type Operation } from '../../ir/operations';
import type { Type } from '../../ir/types';

const fitsOffset = (offset: bigint): boolean => BigInt.asIntN(32, offset) === offset;

/** `base + offset`, for a scalar integer. */
export function addOffset(base: Expr, offset: bigint | number): Expr {
  const { type } = base;
  const delta = literal(type, offset);
  if (delta.value === 0n) return base;
  if (base.kind === 'literal') return literal(type, base.value + delta.value);
  if (base.kind === 'address' && fitsOffset(BigInt(base.offset) + delta.value)) {
    return address(type, base.symbol, base.offset + Number(delta.value));
  }
  if (base.kind === 'apply' && base.op === 'add' && base.args[1].kind === 'literal') {
    return addOffset(base.args[0], base.args[1].value + delta.value);
  }
  return apply(type, 'add', [base, delta]);
}

export function foldOperation(type: Type, op: Operation, args: readonly Expr[]): Expr {
  const [left, right] = args;
  if (left.kind === 'literal' && args.every((arg) => arg.kind === 'literal')) {
    const values = args.map((arg) => arg.value);
    const value = evaluateOperation(op, values, left.type, type);
    if (value !== undefined) return literal(type, value);
  } else if (type.lanes === 1 && right?.kind === 'literal') {
    if (op === 'add' || op === 'sub') return addOffset(left, op === 'add' ? right.value : -right.value);
    if (op === 'mul' && right.value === 1n) return left;
  } else if (type.lanes === 1 && op === 'add' && left.kind === 'literal') {
    return addOffset(right, left.value);
  }
  return apply(type, op, args);
}

/** The same bits at another type of the same size, or an integer at another width. */
export function convertValue(value: Expr, to: Type, extension: 'zx' | 'sx' = 'zx'): Expr {
  if (value.type === to) return value;
  return foldOperation(
    to,
    value.type.bytes === to.bytes ? 'bitcast' : value.type.bytes < to.bytes ? extension : 'lobits',
    [value],
  );
}

/** Rebuilds an expression with variables replaced, and folds the subexpressions that become constant. */
export function substituteVariables(expr: Expr, replace: (variable: Expr & { kind: 'variable' }) => Expr): Expr {
  if (expr.kind === 'variable') return replace(expr);
  if (expr.kind === 'load') {
    const from = substituteVariables(expr.address, replace);
    return from === expr.address ? expr : load(expr.type, from, expr.gc);
  }
  if (expr.kind !== 'apply') return expr;
  const args = expr.args.map((arg) => substituteVariables(arg, replace));
  return args.every((arg, index) => arg === expr.args[index]) ? expr : foldOperation(expr.type, expr.op, args);
}
