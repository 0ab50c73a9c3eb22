/** Builders and matchers for the integer expressions that replace missing instructions. */
import { apply, literal } from '../../cmm/ir/construct';
import type { Expr } from '../../cmm/ir/ir';
import { evaluateOperation, type Operation, operations } from '../../cmm/ir/operations';
import { bits64, type Type } from '../../cmm/ir/types';

/** A number as the second operand takes the type of the first. */
export function buildBinary(op: Operation, a: Expr, b: Expr | bigint | number): Expr {
  const second = typeof b === 'object' ? b : literal(a.type, b);
  return apply(operations[op].signatureClass === 'compare' ? bits64 : a.type, op, [a, second]);
}

export const buildUnary = (op: Operation, a: Expr): Expr => apply(a.type, op, [a]);

/** Sign- or zero-extends `expr` to 64 bits. */
export function extendToWord(expr: Expr, signed: boolean): Expr {
  if (expr.type.bits === 64) return expr;
  const op = signed ? 'sx' : 'zx';
  if (expr.kind !== 'literal') return apply(bits64, op, [expr]);
  return literal(bits64, evaluateOperation(op, [expr.value], expr.type, bits64) as bigint);
}

export const truncateWord = (type: Type, word: Expr): Expr => (type.bits === 64 ? word : apply(type, 'lobits', [word]));

/** The value of an integer literal that fits 32 signed bits. */
export function getInt32Literal(expr: Expr): number | undefined {
  if (expr.kind !== 'literal') return undefined;
  const value = Number(expr.value);
  return (value | 0) === value ? value | 0 : undefined;
}

/** The exponent of a positive power of two. */
export const getExactLog2 = (value: bigint): number | undefined =>
  value > 0n && (value & (value - 1n)) === 0n ? value.toString(2).length - 1 : undefined;

/** Returns the signed offset of an addition or subtraction of a constant, if `isFoldableOffset` accepts it. */
export function getConstantOffset(expr: Expr): number | undefined {
  if (expr.kind !== 'apply' || (expr.op !== 'add' && expr.op !== 'sub')) return undefined;
  const amount = getInt32Literal(expr.args[1]);
  if (amount === undefined || !isFoldableOffset(amount)) return undefined;
  return expr.op === 'add' ? amount : 0 - amount;
}

/** Whether `offset` may be folded into an instruction or a relocation. The sum of two such offsets fits 32 bits. */
export const isFoldableOffset = (offset: number): boolean => offset > -(1 << 29) && offset < 1 << 29;

/** For a left shift or a multiplication that scales its first operand by a small power of two, the exponent. */
export function getScaleExponent(expr: Expr): number | undefined {
  if (expr.kind !== 'apply' || (expr.op !== 'shl' && expr.op !== 'mul')) return undefined;
  const amount = getInt32Literal(expr.args[1]);
  if (amount === undefined || amount < 0) return undefined;
  if (expr.op === 'shl') return amount <= 3 ? amount : undefined;
  return amount === 1 || amount === 2 || amount === 4 || amount === 8 ? 31 - Math.clz32(amount) : undefined;
}

export type IntegerRelation = 'eq' | 'ne' | 'lt' | 'le' | 'gt' | 'ge' | 'ltu' | 'leu' | 'gtu' | 'geu';

/** The relation that holds with the operands exchanged. */
export const swappedRelations: Readonly<Record<IntegerRelation, IntegerRelation>> = {
  eq: 'eq',
  ne: 'ne',
  lt: 'gt',
  le: 'ge',
  gt: 'lt',
  ge: 'le',
  ltu: 'gtu',
  leu: 'geu',
  gtu: 'ltu',
  geu: 'leu',
};

export const isComparison = (expr: Expr): boolean =>
  expr.kind === 'apply' && operations[expr.op].signatureClass === 'compare';
