/** Pointer tags that are known at compile time, and the branches that they resolve. */

import { getDisplacement } from '../../cmm/analysis/stack-use';
import type { BlockId, Expr, Terminator } from '../../cmm/ir/ir';
import { evaluateOperation } from '../../cmm/ir/operations';
import { Hp, type VariableId } from '../../cmm/ir/registers';
import { selectSuccessor } from '../../cmm/ir/traverse';
import { isTagExtraction } from '../analysis/heap-patterns';

export type KnownTags = Map<VariableId, number>;

/** Hp and static closures are word-aligned, so the tag of a pointer derived from either is in its offset. */
export function getKnownTag(expr: Expr, tags: KnownTags): number | undefined {
  const mask = expr.type.bytes - 1;
  if (expr.kind === 'variable') return tags.get(expr.id);
  if (expr.kind === 'address') return expr.symbol.name.endsWith('_closure') ? expr.offset & mask : undefined;
  const offset = getDisplacement(expr, Hp);
  return offset === undefined ? undefined : offset & mask;
}

function evaluateConstant(expr: Expr, tags: KnownTags): bigint | undefined {
  if (expr.kind === 'literal') return expr.value;
  if (expr.kind !== 'apply' || expr.args.length !== 2 || expr.args[1].kind !== 'literal') return undefined;
  const [first, { value }] = expr.args;
  if (isTagExtraction(expr)) {
    const tag = getKnownTag(first, tags);
    return tag === undefined ? undefined : BigInt(tag);
  }
  const inner = evaluateConstant(first, tags);
  return inner === undefined ? undefined : evaluateOperation(expr.op, [inner, value], first.type, expr.type);
}

/** The successor that `exit` always takes under `tags`, if there is one. */
export function findKnownSuccessor(exit: Terminator, tags: KnownTags): BlockId | undefined {
  if (exit.kind === 'goto') return exit.to;
  if (exit.kind !== 'branch' && exit.kind !== 'switch') return undefined;
  const value = evaluateConstant(exit.kind === 'branch' ? exit.condition : exit.value, tags);
  return value === undefined ? undefined : selectSuccessor(exit, value);
}
