/** Reads GHC's `INFO_TABLE` forms. */
import { encodeInfoTable } from '../../ir/info-table';
import type { Sym } from '../../ir/ir';
import { checkClosureType, MISREAD_BY_COLLECTOR } from '../check/layouts';
import { getEntryName, type ProcedureScope } from '../infer/scope';
import {
  type ClosureKind,
  computeBitmap,
  createClosureTableBuilder,
  createFrameTableBuilder,
  isLargeBitmap,
} from '../layout/info-tables';
import type { InfoTableBuilder } from '../layout/output';
import type * as Ast from '../syntax/ast';
import { limits } from '../syntax/limits';
import type { ElaborationContext } from './context';
import { ExpressionElaborator } from './expressions';

/** The parameters after the name. GHC 9.0's `INFO_TABLE_FUN` has no arity. */
const macroParameters: Readonly<Record<Ast.InfoMacro, readonly (readonly string[])[]>> = {
  INFO_TABLE: [['pointers', 'others', 'closure type', 'description', 'type']],
  INFO_TABLE_FUN: [
    ['pointers', 'others', 'closure type', 'description', 'type', 'arity', 'argument pattern'],
    ['pointers', 'others', 'closure type', 'description', 'type', 'argument pattern'],
  ],
  INFO_TABLE_CONSTR: [['pointers', 'others', 'tag', 'closure type', 'description', 'type']],
  INFO_TABLE_SELECTOR: [['offset', 'closure type', 'description', 'type']],
};

const fixedLayoutTypes = ['CONSTR', 'FUN', 'THUNK'].flatMap((family) =>
  ['', '_1_0', '_0_1', '_2_0', '_1_1', '_0_2'].map((form) => family + form),
);

const findClosureTypeName = (
  { output }: ElaborationContext,
  names: readonly string[],
  closureType: number,
): string | undefined => names.find((name) => output.abi.constants.get(name) === closureType);

/**
 * A form may name any closure type, as in `INFO_TABLE_CONSTR(…, PRIM, …)`. The runtime reads the words according to the
 * closure type and not the form, so the table gets the structure that its encoding decodes to.
 */
function addTable({ output }: ElaborationContext, symbol: Sym, buildTable: InfoTableBuilder): void {
  output.tables.set(symbol, (srt) =>
    output.decodeInfoTable(encodeInfoTable(buildTable(srt), symbol, output.target), symbol),
  );
}

function readClosureInfo(
  context: ElaborationContext,
  procedure: Ast.ProcedureDeclaration,
  { macro, args }: Ast.InfoTableNode & { kind: 'closure' },
): void {
  const { output, report } = context;
  const { position } = procedure;
  const names = macroParameters[macro].find(({ length }) => length === args.length);
  if (names === undefined) {
    report.error(position, `${macro} takes: name, ${macroParameters[macro][0].join(', ')}`);
    return;
  }
  const readNumber = (name: string): number =>
    names.includes(name)
      ? new ExpressionElaborator(context).evaluateConstant(
          args[names.indexOf(name)],
          `the ${name === 'pointers' || name === 'others' ? `number of ${name}` : name}`,
          limits.layoutWords,
        )
      : 0;
  const readString = (name: string): Uint8Array => {
    const arg = args[names.indexOf(name)];
    if (arg.kind !== 'string') report.error(arg.position, `the ${name} must be a string`);
    return arg.kind === 'string' ? arg.bytes : new Uint8Array();
  };
  const details: Record<Ast.InfoMacro, ClosureKind> = {
    INFO_TABLE: { kind: 'thunk' },
    INFO_TABLE_FUN: { kind: 'function', arity: readNumber('arity'), pattern: readNumber('argument pattern') },
    INFO_TABLE_CONSTR: { kind: 'constructor', tag: readNumber('tag') },
    INFO_TABLE_SELECTOR: { kind: 'selector', offset: readNumber('offset') },
  };
  const [pointerCount, nonPointerCount, closureType] = ['pointers', 'others', 'closure type'].map(readNumber);
  const symbol = output.symbols.getSymbol(getEntryName(procedure));
  const info = {
    closureType,
    pointerCount,
    nonPointerCount,
    description: readString('description'),
    typeName: readString('type'),
    details: details[macro],
  };
  addTable(context, symbol, createClosureTableBuilder(output, info));
  if (closureType === output.abi.constants.get('THUNK_STATIC')) output.cafTables.add(symbol);
  const typeName = findClosureTypeName(context, fixedLayoutTypes, closureType);
  if (typeName === undefined) return;
  checkClosureType(report, position, typeName, pointerCount, nonPointerCount);
  const result = typeName.startsWith('THUNK') ? [undefined] : [];
  const words = [...result, ...new Array(pointerCount).fill(true), ...new Array(nonPointerCount).fill(false)];
  context.layouts.set(symbol.name, { position, kind: 'closure', words });
}

function readFrameInfo(
  context: ElaborationContext,
  procedure: Ast.ProcedureDeclaration,
  { closureType }: Ast.InfoTableNode & { kind: 'frame' },
): void {
  const { output, report, scope } = context;
  const { word } = output;
  const { position } = procedure;
  const { fields } = scope.procedureScopes.get(procedure) as ProcedureScope;
  const bitmap = computeBitmap(
    fields
      .slice(1)
      .map(({ typeVariable, declared }) => ({ type: typeVariable.resolveType(word), gc: declared === 'gcptr' })),
    word,
  );
  const typeNumber = new ExpressionElaborator(context).evaluateConstant(
    closureType,
    'the closure type',
    limits.layoutWords,
  );
  const symbol = output.symbols.getSymbol(getEntryName(procedure));
  addTable(context, symbol, createFrameTableBuilder(output, bitmap, typeNumber));
  const typeName = findClosureTypeName(context, ['RET_SMALL', 'RET_BIG', ...fixedLayoutTypes], typeNumber);
  const expectedType = isLargeBitmap(bitmap, word) ? 'RET_BIG' : 'RET_SMALL';
  if (typeName !== undefined && typeName !== expectedType) {
    const problem = `a frame with ${bitmap.length} words of fields is ${expectedType}, not ${typeName}`;
    report.errorUnlessGhc(closureType.position, problem, MISREAD_BY_COLLECTOR);
  }
  if (typeName !== undefined) context.layouts.set(symbol.name, { position, kind: 'frame', words: bitmap });
}

/** Records the info table of `procedure`. It must run before any code that is checked against the table is elaborated. */
export function readInfoTableForm(context: ElaborationContext, procedure: Ast.ProcedureDeclaration): void {
  const { info } = procedure;
  if (info?.kind === 'closure') readClosureInfo(context, procedure, info);
  if (info?.kind === 'frame') readFrameInfo(context, procedure, info);
}
