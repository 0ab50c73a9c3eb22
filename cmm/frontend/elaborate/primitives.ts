/** `prim`, and atomic stores. */

import { literal } from '../../ir/construct';
import type { Expr, Stmt, Variable } from '../../ir/ir';
import { type PrimitiveOperandKind, primitives } from '../../ir/operations';
import { bits32, float64, type Type } from '../../ir/types';
import { formatSuggestion } from '../check/suggestions';
import { type NamedPrimitive, primitiveOperations, primitivesByName } from '../infer/signatures';
import { convertValue, foldOperation } from '../layout/fold';
import { ThreadStateEmitter } from '../layout/thread-state';
import type * as Ast from '../syntax/ast';
import type { BodyContext } from './body';
import { isScalarInteger } from './expressions';

/** The `t` of a primitive whose name has no width: that of its first typed operand, or else of a result. */
function inferOperandType(
  { builder, expressions, word }: BodyContext,
  primitive: NamedPrimitive,
  stmt: Ast.PrimitiveCallStmt,
): Type {
  const descriptor = primitives[primitive.op];
  if (primitive.type !== undefined || descriptor.operand === 'none') return primitive.type ?? word;
  const types = [
    ...builder.runDiscardingCode(() =>
      stmt.args.map((arg, index) => (descriptor.args[index] === 't' ? expressions.getIntrinsicType(arg) : undefined)),
    ),
    ...stmt.results.map(({ name }, index) =>
      descriptor.results[index] === 't' ? builder.findLocal(name)?.type : undefined,
    ),
  ];
  return types.find((type) => type !== undefined) ?? (descriptor.operand === 'float' ? float64 : word);
}

function checkOrdering(
  { context }: BodyContext,
  { op }: NamedPrimitive,
  ordering: string,
  position: Ast.SourcePosition,
): void {
  const invalidOrdering = op.startsWith('load') ? 'release' : op.startsWith('store') ? 'acquire' : undefined;
  if (invalidOrdering !== undefined && (ordering === invalidOrdering || ordering === 'acq_rel'))
    context.report.error(position, `a ${op} cannot be ${ordering}`);
}

function applyPrimitive(body: BodyContext, primitive: NamedPrimitive, stmt: Ast.PrimitiveCallStmt): void {
  const { context, builder, expressions, word } = body;
  const { op, locality } = primitive;
  const { position } = stmt;
  const descriptor = primitives[op];
  const description = `\`%${stmt.name}\``;
  const arity = descriptor.args.length - (locality === undefined ? 0 : 1);
  if (descriptor.args.length + descriptor.results.length === 0 && stmt.args.length + stmt.results.length > 0) {
    context.report.errorUnlessGhc(position, `${description} has no arguments and no results`, 'they are ignored');
    body.assignPlaceholders(stmt.results);
    applyPrimitive(body, primitive, { ...stmt, args: [], results: [] });
    return;
  }
  const hasValidCounts =
    body.checkCount(`${description} takes`, 'argument', arity, stmt.args.length, position) &&
    (stmt.results.length === 0 ||
      body.checkCount(`${description} gives`, 'result', descriptor.results.length, stmt.results.length, position));
  const type = hasValidCounts ? inferOperandType(body, primitive, stmt) : word;
  const isValidType = type.lanes === 1 && type.float === (descriptor.operand === 'float');
  if (hasValidCounts && !isValidType) context.report.error(position, `${description} does not work on ${type.name}`);
  if (!hasValidCounts || !isValidType) {
    body.assignPlaceholders(stmt.results);
    return;
  }
  const ordering = stmt.ordering ?? primitive.ordering ?? 'seq_cst';
  checkOrdering(body, primitive, ordering, position);
  const getSlotType = (slot: PrimitiveOperandKind): Type => (slot === 't' ? type : slot === 'bits32' ? bits32 : word);
  // GHC passes and returns whole words whatever the width in the name.
  const isConverted = (slot: PrimitiveOperandKind): boolean =>
    slot !== 't' || (primitive.type !== undefined && !type.float);
  const args = stmt.args.map((arg, index) => {
    const slot = descriptor.args[index];
    if (slot === 'literal')
      return literal(
        word,
        expressions.evaluateConstant(arg, `the last argument of ${description}`, op === 'prefetch' ? 3 : 2 ** 30),
      );
    return expressions[isConverted(slot) ? 'elaborateCoerced' : 'elaborateAs'](
      arg,
      getSlotType(slot),
      `this argument of ${description}`,
    );
  });
  if (locality !== undefined) args.push(literal(word, locality));
  const resultConversions: (() => void)[] = [];
  const results = descriptor.results.map((slot, index): Variable => {
    const binder: Ast.Binder | undefined = stmt.results[index];
    if (binder === undefined) return builder.createTemporary(getSlotType(slot), false);
    const target = body.resolveTarget(binder, getSlotType(slot));
    if (target.type === getSlotType(slot) || !isConverted(slot) || !isScalarInteger(target.type)) {
      return target.type === getSlotType(slot)
        ? target
        : body.resolveTypedTarget(binder, getSlotType(slot), `this result of ${description}`);
    }
    const exact = builder.createTemporary(getSlotType(slot), false);
    resultConversions.push(() =>
      body.emitAssignment(target, convertValue(exact, target.type, op === 'memcmp' ? 'sx' : 'zx'), binder.position),
    );
    return exact;
  });
  builder.emit({ kind: 'prim', op, type, ordering, results, args });
  for (const step of resultConversions) step();
}

export function elaboratePrimitive(body: BodyContext, stmt: Ast.PrimitiveCallStmt): void {
  const { name, args, results, position } = stmt;
  const { context, builder, expressions } = body;
  const primitive = primitivesByName.get(name);
  if (primitive !== undefined) {
    applyPrimitive(body, primitive, stmt);
    return;
  }
  const description = `\`%${name}\``;
  const operation = primitiveOperations.get(name);
  const isRuntimeCall = name === 'suspendThread' || name === 'resumeThread';
  if (operation === undefined && !isRuntimeCall) {
    context.report.error(
      position,
      `there is no primitive ${description}${formatSuggestion(name, primitivesByName.keys(), '%')}`,
    );
    body.assignPlaceholders(results);
    return;
  }
  const hasValidCounts =
    body.checkCount(`${description} takes`, 'argument', name === 'suspendThread' ? 2 : 1, args.length, position) &&
    body.checkCount(`${description} gives`, 'result', 1, results.length, position);
  if (!hasValidCounts) {
    body.assignPlaceholders(results);
    return;
  }
  const type = operation?.result ?? body.word;
  const target = body.resolveTypedTarget(results[0], type, `the result of ${description}`);
  const values = args.map((arg) => expressions.elaborateCoerced(arg, type, `this argument of ${description}`));
  if (operation === undefined) builder.emit(new ThreadStateEmitter(context.output).callRuntime(name, [target], values));
  else body.emitAssignment(target, foldOperation(type, operation.op, values), position);
}

export function createAtomicStore(
  body: BodyContext,
  { position, ordering = 'seq_cst' }: Ast.StoreNode,
  address: Expr,
  value: Expr,
): Stmt {
  const { type } = value;
  if (!isScalarInteger(type))
    body.context.report.error(position, `an atomic store needs an integer type, not ${type.name}`);
  checkOrdering(body, { op: 'store' }, ordering, position);
  return { kind: 'prim', op: 'store', type, ordering, results: [], args: [address, value] };
}
