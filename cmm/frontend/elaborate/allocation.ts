/** Elaborates the statements `new`, `unpack` and `eval`. */

import { getAbiConstant } from '../../abi';
import { apply, branch, goto, literal, load, store } from '../../ir/construct';
import type { Expr, Variable } from '../../ir/ir';
import { CCCS, Hp } from '../../ir/registers';
import { getRuntime } from '../../runtime';
import { checkPayloadLayout } from '../check/layouts';
import { formatCount } from '../check/reporter';
import { formatSuggestion } from '../check/suggestions';
import { DISCARDED_RESULT_NAME, findShape, getEntryName } from '../infer/scope';
import { getSlotBytes } from '../layout/convention';
import { addOffset } from '../layout/fold';
import type * as Ast from '../syntax/ast';
import type { BodyContext } from './body';
import { computeClosureLayout, getPointerTag, getStaticPointer } from './closure-layouts';
import type { ElaborationContext } from './context';
import type { ExpressionElaborator } from './expressions';
import { extractPointerTag } from './info-table-reads';
import { chargeAllocation, writeHeader } from './profiling';

function reportUnknownShape(
  { scope, report }: ElaborationContext,
  { name, position }: Ast.NameExpr,
  expected: string,
): void {
  const shapes = [...scope.globals].flatMap(([other, { kind }]) => (kind === 'shape' ? [other] : []));
  report.error(position, `\`${name}\` is not ${expected}${formatSuggestion(name, shapes)}`);
}

export function findConstructor(
  context: ElaborationContext,
  name: Ast.NameExpr,
): Ast.ConstructorDeclaration | undefined {
  const shape = findShape(context.scope, name.name);
  if (shape?.kind === 'constructor') return shape;
  reportUnknownShape(context, name, 'a constructor');
  return undefined;
}

function checkFieldCount(
  { report }: ElaborationContext,
  shape: Ast.ShapeDeclaration,
  actualCount: number,
  position: Ast.SourcePosition,
): boolean {
  const { name, fields } = shape;
  const note = { position: shape.position, message: 'it is declared here' };
  if (fields.length !== actualCount)
    report.error(position, `\`${name}\` has ${formatCount(fields.length, 'field')}, not ${actualCount}`, note);
  return fields.length === actualCount;
}

/** Elaborates the field values of `shape`. Returns an empty array if the field count is wrong. */
export function elaborateFieldValues(
  context: ElaborationContext,
  expressions: ExpressionElaborator,
  shape: Ast.ShapeDeclaration,
  fieldExprs: readonly Ast.Expr[],
  position: Ast.SourcePosition,
): Expr[] {
  if (!checkFieldCount(context, shape, fieldExprs.length, position)) return [];
  return computeClosureLayout(shape, context.output).fields.map(({ binder, type, gc }, index) => {
    const description = `the field \`${binder.name}\` of \`${shape.name}\``;
    const getNotes = () => [{ position: binder.position, message: 'the field is declared here' }];
    return gc
      ? expressions.elaboratePointer(fieldExprs[index], description, getNotes)
      : expressions.elaborateNonPointer(fieldExprs[index], type, description, getNotes);
  });
}

/** One closure of a `new`. If `bytes` is 0, the closure is static and `info` is the pointer to it. */
interface AllocationPlan {
  readonly info: Expr;
  readonly tag: number;
  readonly bytes: number;
  /** Returns the offset and value of each field. It is called after the heap check. */
  readonly elaboratePayload: () => [number, Expr][];
}

function planShapeAllocation(
  { context, expressions }: BodyContext,
  shape: Ast.ShapeDeclaration,
  { fields: fieldExprs, shape: { position } }: Ast.ClosureAllocation,
): AllocationPlan {
  const { output, report } = context;
  if (shape.fields.length === 0) {
    if (checkFieldCount(context, shape, fieldExprs.length, position) && shape.kind === 'thunk') {
      report.error(position, `\`${shape.name}\` has no fields, so it is a CAF and exists once: use its name`);
    }
    return { info: getStaticPointer(output, shape, shape), tag: 0, bytes: 0, elaboratePayload: () => [] };
  }
  const { fields, bytes } = computeClosureLayout(shape, output);
  return {
    info: output.getAddress(getEntryName(shape), 'code'),
    tag: getPointerTag(shape, output.word),
    bytes,
    elaboratePayload: () =>
      elaborateFieldValues(context, expressions, shape, fieldExprs, position).map((value, index) => [
        fields[index].offset,
        value,
      ]),
  };
}

function planRawAllocation(body: BodyContext, { fields: fieldExprs, shape }: Ast.ClosureAllocation): AllocationPlan {
  const { context, expressions, builder, word } = body;
  const isKnownCode = context.scope.globals.get(shape.name)?.kind === 'code' || context.scope.imports.has(shape.name);
  const isLocal = !shape.global && builder.findLocal(shape.name) !== undefined;
  const isImported = shape.name.endsWith('_info') || (shape.global && !context.scope.globals.has(shape.name));
  if (!isKnownCode && !isLocal && !isImported) {
    reportUnknownShape(context, shape, 'a constructor, a function, a thunk or an info table');
    return { info: literal(word, 0), tag: 0, bytes: 0, elaboratePayload: () => [] };
  }
  // Only the types are needed here. The values are elaborated again after the heap check, which may move closures.
  const types = builder.runDiscardingCode(() => fieldExprs.map((field) => expressions.elaborateValue(field).type));
  let bytes = context.output.headerBytes;
  const offsets = types.map((type) => {
    bytes += getSlotBytes(type, word);
    return bytes - getSlotBytes(type, word);
  });
  const elaboratePayload = (): [number, Expr][] => {
    const values = fieldExprs.map((field) => expressions.elaborateValue(field));
    checkPayloadLayout(context, shape.name, 'heap', values, fieldExprs, shape.position, body.isPointer);
    const declaredWords = context.layouts.get(shape.name)?.words;
    builder.pointerUses.push(...values.filter((_, index) => declaredWords?.[index]));
    return values.map((value, index) => [offsets[index], value]);
  };
  return {
    info: expressions.elaborateCodeTarget(shape),
    tag: 0,
    bytes: Math.max(bytes, context.output.headerBytes + word.bytes),
    elaboratePayload,
  };
}

export function elaborateNew(body: BodyContext, { closures, position }: Ast.NewStmt): void {
  if (!body.checkHighLevel('`new`', position)) return;
  const { context, builder, word } = body;
  const { output } = context;
  const plans = closures.map((closure) => {
    const shape = findShape(context.scope, closure.shape.name);
    return shape === undefined ? planRawAllocation(body, closure) : planShapeAllocation(body, shape, closure);
  });
  const totalBytes = plans.reduce((sum, { bytes }) => sum + bytes, 0);
  const { maxHeapCheckBlocks } = getRuntime(output.abi);
  const maxBytes = maxHeapCheckBlocks && maxHeapCheckBlocks * getAbiConstant(output.abi, 'BLOCK_SIZE');
  if (maxBytes !== undefined && totalBytes > maxBytes)
    context.report.error(position, `one \`new\` can allocate at most ${maxBytes} bytes`);
  if (totalBytes > 0) body.emitHeapCheck(() => literal(word, totalBytes), position);
  let hpOffset = word.bytes - totalBytes;
  const starts = plans.map(({ bytes }) => {
    hpOffset += bytes;
    return addOffset(body.getRegister(Hp), hpOffset - bytes);
  });
  const bindTargets = (): void =>
    plans.forEach(({ info, tag, bytes }, index) => {
      const { target } = closures[index];
      body.emitAssignment(
        body.resolveTypedTarget(target, word, 'a new closure'),
        bytes === 0 ? info : addOffset(starts[index], tag),
        target.position,
      );
    });
  const overwritesTarget =
    closures.length === 1 && builder.routine?.locals.get(closures[0].target.name)?.assignmentCount !== 1;
  if (!overwritesTarget) bindTargets();
  plans.forEach(({ info, bytes, elaboratePayload }, index) => {
    if (bytes === 0) return;
    builder.emitAll(writeHeader(output, starts[index], info, body.getRegister(CCCS)));
    builder.emitAll(chargeAllocation(output, literal(word, bytes / word.bytes), body.getRegister(CCCS)));
    for (const [offset, value] of elaboratePayload()) builder.emit(store(addOffset(starts[index], offset), value));
  });
  if (overwritesTarget) bindTargets();
}

/** Loads the fields of a closure, given its tagged pointer. */
export function loadFields(
  body: BodyContext,
  shape: Ast.ShapeDeclaration,
  closure: Variable,
  targets: readonly Ast.Binder[],
): void {
  const tag = getPointerTag(shape, body.word);
  computeClosureLayout(shape, body.context.output).fields.forEach(({ binder, type, gc, offset }, index) => {
    const target = targets[index];
    if (target.name === DISCARDED_RESULT_NAME) return;
    const local = body.resolveTypedTarget(target, type, `the field \`${binder.name}\` of \`${shape.name}\``);
    body.emitAssignment(local, load(type, addOffset(closure, offset - tag), gc), target.position);
  });
}

export function elaborateUnpack(body: BodyContext, { results, shape: name, value }: Ast.UnpackStmt): void {
  const shape = findConstructor(body.context, name);
  const closure = body.builder.saveInTemporary(
    body.expressions.elaboratePointer(value, 'the operand of `unpack`'),
    true,
  );
  if (shape !== undefined && checkFieldCount(body.context, shape, results.length, name.position))
    loadFields(body, shape, closure, results);
  else body.assignPlaceholders(results);
}

export function elaborateEval(body: BodyContext, { target, value, position }: Ast.EvalStmt): void {
  if (!body.checkHighLevel('`eval`', position)) return;
  const { builder, word } = body;
  const closure = builder.saveInTemporary(body.expressions.elaboratePointer(value, 'the operand of `eval`'), true);
  const [enter, done] = [builder.createBlock(), builder.createBlock()];
  builder.terminateBlock(branch(apply(word, 'ne', [extractPointerTag(closure), literal(word, 0)]), done, enter));
  builder.startBlock(enter);
  body.emitCall({
    position,
    target: body.context.output.getAddress('stg_ap_0_fast', 'code'),
    args: [closure],
    results: [closure],
  });
  builder.terminateBlock(goto(done));
  builder.startBlock(done);
  body.emitAssignment(body.resolveTypedTarget(target, word, 'the value of `eval`'), closure, target.position);
}
