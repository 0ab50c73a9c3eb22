/** Calls, jumps and returns, checked against the procedures that they reach, and the frames that a program pushes. */

import { jump, literal, load, store } from '../../ir/construct';
import type { BlockId, Expr, Variable } from '../../ir/ir';
import { FIRST_LOCAL, Sp, type VariableId } from '../../ir/registers';
import type { Type } from '../../ir/types';
import { checkCalleeIsNotC } from '../check/c-library';
import { checkPayloadLayout } from '../check/layouts';
import { formatCount, type RelatedNote } from '../check/reporter';
import { getRuntimeSignature, patternLetterTypes } from '../infer/runtime-calls';
import {
  DISCARDED_RESULT_NAME,
  findRegisterId,
  getEntryName,
  type KnownCallee,
  type ProcedureScope,
  type ResultSignature,
  resolveCallee,
} from '../infer/scope';
import { assignStackLocations, assignValueLocations, expandRegisterSet, getSlotType } from '../layout/convention';
import { convertValue } from '../layout/fold';
import { getStackAddress, type HighTailCall } from '../layout/high-level-ir';
import { ValueMover } from '../layout/value-mover';
import type * as Ast from '../syntax/ast';
import type { BodyContext } from './body';
import { getStaticPointer } from './closure-layouts';
import { describeConversion, explainLocalType, isScalarInteger } from './expressions';

/** Elaborates an argument whose parameter type is unknown. */
const elaborateArgument = ({ expressions }: BodyContext, arg: Ast.Expr): Expr =>
  expressions.getGhcValue(expressions.elaborateValue(arg));

const describeCountMismatch = (expectedCount: number, actualCount: number): string =>
  actualCount > expectedCount
    ? 'the surplus is passed, and a callee pops none of it off the stack'
    : 'the others are zero';

function elaborateKnownArguments(
  body: BodyContext,
  callee: KnownCallee,
  { args, target }: Ast.CallStmt | Ast.JumpStmt,
): Expr[] {
  const { context, expressions, word } = body;
  const { name, params, procedureScope } = callee;
  const isGhcSyntax =
    procedureScope.declaration.kind === 'procedure' && params.every(({ declared }) => declared !== undefined);
  if (params.length !== args.length) {
    const message = `\`${name}\` takes ${formatCount(params.length, 'argument')}, but this gives it ${args.length}`;
    const note = { position: procedureScope.declaration.position, message: 'it is defined here' };
    if (isGhcSyntax)
      context.report.errorUnlessGhc(target.position, message, describeCountMismatch(params.length, args.length), note);
    else context.report.error(target.position, message, note);
    if (!isGhcSyntax || !context.report.acceptsGhcInput) return args.map((arg) => expressions.elaborateValue(arg));
  }
  const matched = params.map((param, index) => {
    const type = param.typeVariable.resolveType(word);
    if (index >= args.length) return literal(type, 0);
    const [description, getNotes] = [
      `the argument \`${param.irName}\` of \`${name}\``,
      () => [explainLocalType(param, word)],
    ];
    // Cmm written for GHC mixes words and pointers freely, so only `function` declarations require a pointer.
    if (param.declared === 'gcptr' && procedureScope.declaration.kind === 'function')
      return expressions.elaboratePointer(args[index], description, getNotes);
    return expressions[isGhcSyntax ? 'convertArgument' : 'elaborateAs'](args[index], type, description, getNotes);
  });
  return [...matched, ...args.slice(params.length).map((arg) => elaborateArgument(body, arg))];
}

const PASSED_AS_WRITTEN = 'the values are passed as written';

/** The arguments of a procedure that the module does not define, which may be one of the runtime's. */
function elaborateUnknownArguments(body: BodyContext, target: Expr, stmt: Ast.CallStmt | Ast.JumpStmt): Expr[] {
  const { expressions, context, word } = body;
  const name = target.kind === 'address' && target.symbol.linkage === 'imported' ? target.symbol.name : '';
  const letters = getRuntimeSignature(name)?.args;
  if (letters !== undefined && letters.length !== stmt.args.length) {
    const problem = `\`${name}\` takes ${formatCount(letters.length, 'argument')}, not ${stmt.args.length}`;
    context.report.errorUnlessGhc(stmt.target.position, problem, PASSED_AS_WRITTEN);
  }
  if (letters?.length !== stmt.args.length) return stmt.args.map((arg) => elaborateArgument(body, arg));
  return stmt.args.map((arg, index) => {
    const description = `this argument of \`${name}\``;
    const type = patternLetterTypes[letters[index]] ?? word;
    const value =
      type === word ? elaborateArgument(body, arg) : expressions.convertArgument(arg, type, description, () => []);
    const isInvalid =
      letters[index] === 'p'
        ? value.kind === 'literal' || value.type !== word
        : type === word && !isScalarInteger(value.type);
    const requirement = letters[index] === 'p' ? 'point to a closure' : 'be an integer';
    if (isInvalid) context.report.errorUnlessGhc(arg.position, `${description} must ${requirement}`, PASSED_AS_WRITTEN);
    return value;
  });
}

function resolveCallTarget(
  body: BodyContext,
  stmt: Ast.CallStmt | Ast.JumpStmt,
): { callee?: KnownCallee; target: Expr; args: Expr[] } {
  const { context, expressions, builder } = body;
  const callee = resolveCallee(context.scope, builder.routine as ProcedureScope, stmt.target);
  if (callee === undefined) {
    const target = expressions.elaborateCodeTarget(stmt.target);
    if (!context.verbatim) checkCalleeIsNotC(target, context.scope.imports, stmt.target.position, context.report);
    return { target, args: elaborateUnknownArguments(body, target, stmt) };
  }
  const args = elaborateKnownArguments(body, callee, stmt);
  const { closure } = callee;
  if (closure === undefined) return { callee, target: expressions.elaborateCodeTarget(stmt.target), args };
  const { output } = context;
  return {
    callee,
    target: output.getAddress(getEntryName(closure), 'code'),
    args: [getStaticPointer(output, closure, closure), ...args],
  };
}

const createReturnNote = ({ position }: ResultSignature): RelatedNote => ({ position, message: 'it returns here' });

const describeResultMismatch = (returnedType: Type, expectedType: Type): string =>
  isScalarInteger(returnedType) && isScalarInteger(expectedType)
    ? describeConversion(returnedType, expectedType)
    : 'each type has its own registers';

function checkResults(
  { context, word }: BodyContext,
  { name, procedureScope }: KnownCallee,
  stmt: Ast.CallStmt,
  results: readonly Variable[],
  getTypeNotes: (binder: Ast.Binder) => RelatedNote[],
): void {
  const { report } = context;
  for (const [count, returned] of procedureScope.results) {
    if (count !== results.length) {
      report.errorUnlessGhc(
        stmt.position,
        `\`${name}\` returns ${formatCount(count, 'value')}, but this call expects ${results.length}`,
        'only results in registers may differ in number, and a missing one is undefined',
        createReturnNote(returned),
      );
      continue;
    }
    returned.typeVariables.forEach((cell, index) => {
      const [type, binder] = [cell.resolveType(word), stmt.results[index]];
      if (type === results[index].type) return;
      const message = `\`${name}\` returns ${type.name}, but \`${binder.name}\` is ${results[index].type.name}`;
      report.errorUnlessGhc(
        binder.position,
        message,
        describeResultMismatch(type, results[index].type),
        createReturnNote(returned),
        ...getTypeNotes(binder),
      );
    });
  }
}

export function resolveResultLocal(body: BodyContext, binder: Ast.Binder, droppedType = body.word): Variable {
  const target = body.resolveTarget(binder, droppedType);
  if (target.id >= FIRST_LOCAL) return target;
  body.context.report.error(binder.position, 'a result goes to a local, not to a register');
  return body.builder.createTemporary(target.type);
}

export function elaborateCall(body: BodyContext, stmt: Ast.CallStmt): void {
  if (!body.checkHighLevel('`call`', stmt.position)) {
    body.assignPlaceholders(stmt.results);
    return;
  }
  const { callee, target, args } = resolveCallTarget(body, stmt);
  const [returned] = callee?.procedureScope.results.values() ?? [];
  // A call that names no results drops them all. They may be on the stack, so stack layout still needs their types.
  const dropsAll = stmt.results.length === 0 && returned !== undefined;
  const binders = dropsAll
    ? returned.typeVariables.map(() => ({ position: stmt.position, name: DISCARDED_RESULT_NAME }))
    : stmt.results;
  const results = binders.map((binder, index) =>
    resolveResultLocal(body, binder, returned?.typeVariables[index]?.resolveType(body.word)),
  );
  if (callee !== undefined && !dropsAll)
    checkResults(body, callee, stmt, results, (binder) => body.getTypeNotes(binder));
  body.emitCall({ position: stmt.position, target, args, results });
}

function elaborateFrameValues(body: BodyContext, source: readonly Ast.Expr[]): Expr[] {
  const values = source.map((field, index) =>
    index === 0 ? body.expressions.elaborateAddress(field) : body.expressions.elaborateValue(field),
  );
  const [info] = values;
  if (info?.kind === 'address') {
    const { name } = info.symbol;
    checkPayloadLayout(
      body.context,
      name,
      'frame',
      values.slice(1),
      source.slice(1),
      source[0].position,
      body.isPointer,
    );
    const declaredWords = body.context.layouts.get(name)?.words;
    body.builder.pointerUses.push(...values.slice(1).filter((_, index) => declaredWords?.[index]));
  }
  return values;
}

/** GHC lets a low-level procedure pass values too, provided that all are passed in registers. */
function emitTailCall(body: BodyContext, exit: HighTailCall, position: Ast.SourcePosition): void {
  const { builder, context, word } = body;
  if (builder.highLevel) {
    builder.terminateBlock({ ...exit, position });
    return;
  }
  const types = exit.args.map(({ type }) => type);
  const { locations, top } = assignValueLocations(types, exit.convention, 0, context.output.target);
  if (top > 0 || exit.frame.length > 0) body.checkHighLevel('passing values on the stack', position);
  const mover = new ValueMover(context.output, builder.proc, word.bytes);
  const target = exit.convention === 'return' ? load(word, body.getRegister(Sp)) : mover.saveIfVolatile(exit.target);
  const values = exit.args.map((value) => mover.saveIfVolatile(value));
  const live = mover.storeValues(values, locations);
  builder.emitAll(mover.body);
  builder.terminateBlock(jump(target, live));
}

export function elaborateTailCall(body: BodyContext, stmt: Ast.JumpStmt): void {
  const { builder } = body;
  const frame = elaborateFrameValues(body, stmt.frame ?? []);
  const { target, args } = resolveCallTarget(body, stmt);
  emitTailCall(body, { kind: 'tailCall', target, convention: 'call', frame, args, base: builder.base }, stmt.position);
}

function elaborateReturnedValue(
  { context, expressions, builder, word }: BodyContext,
  { values }: Ast.ReturnStmt,
  index: number,
): Expr {
  const { routine, base } = builder;
  const source = values[index];
  const returned = base === word.bytes ? routine?.results.get(values.length) : undefined;
  if (returned === undefined) return expressions.getGhcValue(expressions.elaborateValue(source));
  const type = returned.typeVariables[index].resolveType(word);
  const value = expressions.elaborateWithTypeHint(source, type);
  // Cmm written for GHC may return any type to callers in other modules. Narrow integers are all passed as a word.
  const isCompatible =
    value.type === type || (isScalarInteger(type) && isScalarInteger(value.type) && value.kind === 'literal');
  if (!isCompatible && returned.hasCaller) {
    const note = {
      position: returned.typeVariables[index].findRoot().origin ?? returned.position,
      message: `the result is ${type.name} because of this`,
    };
    context.report.errorUnlessGhc(
      source.position,
      `this returns ${value.type.name}, but the result is ${type.name} elsewhere`,
      describeResultMismatch(value.type, type),
      note,
      ...expressions.getTypeNotes(source),
    );
  }
  return expressions.getGhcValue(value);
}

export function elaborateReturn(body: BodyContext, stmt: Ast.ReturnStmt): void {
  const { builder, word } = body;
  const updatesThunk = builder.routine?.declaration.kind === 'thunk' && builder.base === body.updateFrameTop;
  if (updatesThunk) body.checkCount('a thunk returns', 'value', 1, stmt.values.length, stmt.position);
  const args = stmt.values.map((value, index) =>
    updatesThunk
      ? body.expressions.elaboratePointer(value, 'the value of a thunk')
      : elaborateReturnedValue(body, stmt, index),
  );
  const { base } = builder;
  const target = load(word, getStackAddress(word, base));
  emitTailCall(body, { kind: 'tailCall', target, convention: 'return', frame: [], args, base }, stmt.position);
}

function resolveLiveRegisters({ context }: BodyContext, { name, position }: Ast.NameExpr): VariableId | VariableId[] {
  const live = findRegisterId(name) ?? expandRegisterSet(name, context.output.target);
  if (live === undefined) context.report.error(position, `\`${name}\` is not a register`);
  return live ?? [];
}

export function elaborateRawJump(body: BodyContext, stmt: Ast.RawJumpStmt, returnsTo: BlockId | undefined): void {
  const { builder, expressions } = body;
  const live = stmt.live.flatMap((name) => resolveLiveRegisters(body, name));
  const exit = jump(expressions.elaborateCodeTarget(stmt.target), live, returnsTo);
  builder.terminateBlock(builder.highLevel ? { kind: 'leave', jump: exit, base: builder.base } : exit);
}

/** Stores a frame above the topmost one. The caller restores `builder.base` at the end of the frame's scope. */
export function pushFrame({ builder, word }: BodyContext, values: readonly Expr[]): void {
  const { locations, top } = assignStackLocations(
    values.map(({ type }) => type),
    builder.base,
    word,
  );
  const slotValues = values.map((value) =>
    convertValue(
      value.kind === 'apply' || value.kind === 'load' ? builder.saveInTemporary(value) : value,
      getSlotType(value.type, word),
    ),
  );
  locations.forEach(
    (location, index) =>
      void ('offset' in location && builder.emit(store(getStackAddress(word, location.offset), slotValues[index]))),
  );
  builder.base = top;
}

export const elaboratePush = (body: BodyContext, { frame }: Ast.PushStmt): void =>
  pushFrame(body, elaborateFrameValues(body, frame));
