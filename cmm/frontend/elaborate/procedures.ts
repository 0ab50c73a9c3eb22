/** Procedures, and the code and tables of constructors, functions and thunks. */
import { getAbiConstant } from '../../abi';
import { address, apply, assign, jump, literal, load, store } from '../../ir/construct';
import type { Expr, Sym, Variable } from '../../ir/ir';
import { BaseReg, CCCS, CurrentTSO, FIRST_LOCAL, R, Sp } from '../../ir/registers';
import type { Type } from '../../ir/types';
import { getRuntime } from '../../runtime';
import { getEntryName, type ProcedureScope } from '../infer/scope';
import { addOffset } from '../layout/fold';
import type { HighProc } from '../layout/high-level-ir';
import { type ClosureKind, computeBitmap, createClosureTableBuilder } from '../layout/info-tables';
import { ThreadStateEmitter } from '../layout/thread-state';
import type * as Ast from '../syntax/ast';
import { loadFields } from './allocation';
import { BodyContext } from './body';
import { type ElaboratedProc, HighProcBuilder } from './builder';
import { computeClosureLayout, getArity, getPointerTag } from './closure-layouts';
import type { ElaborationContext } from './context';
import { emitThunkStackCheck } from './macros';
import { StatementElaborator } from './statements';
import { addStaticClosure, elaborateStaticItems } from './statics';
import { pushFrame } from './transfers';

type ProcInputs = NonNullable<HighProc['inputs']>;

/** The procedure restarts after the stack has grown, so that the cold path does not join the hot one. */
function emitStackCheck(
  body: BodyContext,
  { convention, frame, params }: ProcInputs,
  position: Ast.SourcePosition,
): void {
  const { builder, word } = body;
  body.emitGuard(body.buildStackOverflowTest(), () => {
    body.emitStackGrowth(position);
    builder.terminateBlock({
      kind: 'tailCall',
      target: address(word, builder.symbol),
      convention,
      frame,
      args: params,
      base: builder.base,
      restarts: true,
    });
  });
}

/** Reads the fields, marks the thunk as under evaluation, and pushes the frame that will update it. */
function emitThunkEntry(body: BodyContext, thunk: Ast.ThunkDeclaration, self: Variable): void {
  const { builder, context, word } = body;
  const { output } = context;
  let updatee = self;
  if (thunk.fields.length === 0) {
    updatee = builder.createTemporary(word, true);
    builder.emit(new ThreadStateEmitter(output).callRuntime('newCAF', [updatee], [body.getRegister(BaseReg), self]));
    // Another thread has claimed it.
    body.emitGuard(apply(word, 'eq', [updatee, literal(word, 0)]), () =>
      builder.terminateBlock({
        kind: 'tailCall',
        target: load(word, self),
        convention: 'call',
        frame: [],
        args: [self],
        base: builder.base,
        restarts: true,
      }),
    );
  } else {
    loadFields(body, thunk, self, thunk.fields);
    // A black hole keeps none of the fields alive.
    if (getRuntime(output.abi).blackholing === 'eager') {
      builder.emit(store(addOffset(self, output.headerBytes), body.getRegister(CurrentTSO)));
      builder.emit(store(self, output.getAddress('__stg_EAGER_BLACKHOLE_info')));
    }
  }
  const info = output.getAddress(updatee === self ? 'stg_upd_frame_info' : 'stg_bh_upd_frame_info');
  pushFrame(body, [info, ...(output.abi.profiling ? [body.getRegister(CCCS), literal(word, 0)] : []), updatee]);
}

function getProcInputs(
  builder: HighProcBuilder,
  { declaration, fields, params }: ProcedureScope,
): ProcInputs | undefined {
  if (params === undefined) return undefined;
  const findLocals = (named: readonly { name: string }[]): Variable[] =>
    named.map(({ name }) => builder.findLocal(name) as Variable);
  const procedure = declaration.kind === 'procedure' ? declaration : undefined;
  return {
    convention: procedure?.returnConvention ? 'return' : 'call',
    frame: findLocals(procedure?.info?.kind === 'frame' ? fields : []),
    params: findLocals(params),
  };
}

const encoder = new TextEncoder();

/** With GHC's runtime a path may run off the end of a procedure. It then prints the procedure's name and aborts. */
function emitEndTrap({ builder, context: { output }, word }: BodyContext): void {
  const createString = (text: string): Expr => address(word, output.internString(encoder.encode(text)));
  const state = new ThreadStateEmitter(output);
  const args = ['the Cmm procedure `%s` ran off its end', builder.symbol.name].map(createString);
  builder.emit({ ...state.callRuntime('errorBelch', [], args), fixed: 1 });
  builder.emit({ ...state.callRuntime('abort', [], []), returns: false });
}

export function elaborateProcedure(context: ElaborationContext, routine: ProcedureScope): ElaboratedProc {
  const { declaration } = routine;
  const { output } = context;
  const symbol = output.symbols.getSymbol(getEntryName(declaration));
  const builder = new HighProcBuilder(symbol, routine, routine.params !== undefined, output.word);
  const body = new BodyContext(context, builder);
  const statements = new StatementElaborator(body);
  const inputs = getProcInputs(builder, routine);
  if (declaration.kind === 'procedure' && declaration.info?.kind === 'raw') {
    builder.setEntry(0, {
      symbol,
      table: output.decodeInfoTable(elaborateStaticItems(context, declaration.info.table, symbol), symbol),
    });
  }
  if (inputs !== undefined) {
    const [self] = inputs.params;
    const { stack, dialect } = getRuntime(output.abi);
    statements.emitSourceLine(declaration.position);
    if (declaration.kind === 'thunk' && stack.growth === 'scheduler') emitThunkStackCheck(body, self);
    else if (declaration.kind !== 'procedure' || (dialect === 'strict' && !declaration.unchecked))
      emitStackCheck(body, inputs, declaration.position);
    if (declaration.kind === 'thunk') emitThunkEntry(body, declaration, self);
    if (declaration.kind === 'function') loadFields(body, declaration, self, declaration.fields);
  }
  statements.elaborateBody(declaration.body);
  if (builder.hasOpenBlock && context.report.acceptsGhcInput && !context.verbatim) emitEndTrap(body);
  return builder.finish(inputs);
}

/** Entering a constructor returns it, tagged. */
function buildConstructorEntry(
  { output }: ElaborationContext,
  shape: Ast.ConstructorDeclaration,
  symbol: Sym,
): ElaboratedProc {
  const builder = new HighProcBuilder(symbol, undefined, false, output.word);
  const [self, sp] = [R[0], Sp].map((id) => ({ kind: 'variable', type: output.word, id }) as const);
  builder.emit(assign(self, addOffset(self, getPointerTag(shape, output.word))));
  builder.terminateBlock(jump(load(output.word, sp), [R[0]]));
  return builder.finish(undefined);
}

type Argument = { readonly type: Type; readonly gc: boolean };

/** The runtime enters this with all the arguments on the stack, if their pattern is not a standard one. */
function buildSlowEntry({ output }: ElaborationContext, fastEntry: Sym, args: readonly Argument[]): ElaboratedProc {
  const { word } = output;
  const builder = new HighProcBuilder(
    output.symbols.generateSymbol(`${fastEntry.name}.slow`, 'code'),
    undefined,
    true,
    word,
  );
  const self = builder.createTemporary(word, true);
  const frame = args.map(({ type, gc }) => builder.createTemporary(type, gc));
  builder.terminateBlock({
    kind: 'tailCall',
    target: address(word, fastEntry),
    convention: 'call',
    frame: [],
    args: [self, ...frame],
    base: word.bytes,
    restarts: true,
  });
  return builder.finish({ convention: 'call', frame, params: [self] });
}

function getPatternLetter({ type, gc }: Argument, word: Type): string {
  if (type.lanes > 1) return `V${type.bytes}`;
  if (type.float) return type.bits === 32 ? 'F' : 'D';
  return gc ? 'P' : type.bits > word.bits ? 'L' : 'N';
}

function describeFunction(
  context: ElaborationContext,
  shape: Ast.FunctionDeclaration,
  { proc }: ElaboratedProc,
): [ClosureKind, ...ElaboratedProc[]] {
  const { abi, word } = context.output;
  const args = (proc.inputs as ProcInputs).params.slice(1).map(({ id }) => proc.locals[id - FIRST_LOCAL]);
  const arity = getArity(shape);
  const pattern = abi.constants.get(`ARG_${args.map((arg) => getPatternLetter(arg, word)).join('') || 'NONE'}`);
  if (pattern !== undefined) return [{ kind: 'function', arity, pattern }];
  const slow = buildSlowEntry(context, proc.symbol, args);
  return [{ kind: 'generic', arity, args: computeBitmap(args, word), slowEntry: slow.proc.symbol }, slow];
}

function getClosureTypeName(shape: Ast.ShapeDeclaration, pointerCount: number, nonPointerCount: number): string {
  const family = { constructor: 'CONSTR', function: 'FUN', thunk: 'THUNK' }[shape.kind];
  if (shape.kind !== 'constructor' && shape.fields.length === 0) return `${family}_STATIC`;
  if (pointerCount + nonPointerCount <= 2) return `${family}_${pointerCount}_${nonPointerCount}`;
  return shape.kind === 'constructor' && pointerCount === 0 ? 'CONSTR_NOCAF' : family;
}

export function elaborateShape(context: ElaborationContext, shape: Ast.ShapeDeclaration): ElaboratedProc[] {
  if (shape.linkage === 'imported') return [];
  const { output, scope, report } = context;
  const symbol = output.symbols.getSymbol(getEntryName(shape));
  const entry =
    shape.kind === 'constructor'
      ? buildConstructorEntry(context, shape, symbol)
      : elaborateProcedure(context, scope.procedureScopes.get(shape) as ProcedureScope);
  const plain: ClosureKind = shape.kind === 'constructor' ? { kind: 'constructor', tag: shape.tag } : { kind: 'thunk' };
  const [details, ...extraProcs] = shape.kind === 'function' ? describeFunction(context, shape, entry) : [plain];
  const { pointerCount, nonPointerCount } = computeClosureLayout(shape, output);
  const maxHalfWord = 2 ** (output.word.bits / 2) - 1;
  if (
    Math.max(
      pointerCount,
      nonPointerCount,
      shape.kind === 'constructor' ? shape.tag : 0,
      'arity' in details ? details.arity : 0,
    ) > maxHalfWord
  ) {
    report.error(shape.position, `a tag, an arity and a number of fields can be at most ${maxHalfWord} on this target`);
  }
  const closureType = getAbiConstant(output.abi, getClosureTypeName(shape, pointerCount, nonPointerCount));
  const description = encoder.encode(shape.name);
  output.tables.set(
    symbol,
    createClosureTableBuilder(output, {
      closureType,
      pointerCount,
      nonPointerCount,
      description,
      typeName: description,
      details,
    }),
  );
  if (shape.fields.length === 0) addStaticClosure(context, shape, shape, []);
  if (shape.fields.length === 0 && shape.kind === 'thunk') output.cafTables.add(symbol);
  return [entry, ...extraProcs];
}
