/** Name resolution. The scope of a local is its entire procedure, and that of every other name is the module. */

import { R, registersByName, type VariableId } from '../../ir/registers';
import type { Type } from '../../ir/types';
import type { DiagnosticReporter } from '../check/reporter';
import type * as Ast from '../syntax/ast';
import { INVALID_SYMBOL_NAME_MESSAGE, isSymbolName } from '../syntax/keywords';
import { forEachStatement, getBinders } from '../syntax/walk';
import { TypeVariable } from './type-variable';

export interface LocalBinding {
  readonly name: string;
  readonly irName: string;
  readonly position: Ast.SourcePosition;
  /** Its index among the locals of its procedure. */
  readonly index: number;
  readonly declared: Ast.TypeName | undefined;
  readonly typeVariable: TypeVariable;
  /** The number of assignments to it. */
  readonly assignmentCount: number;
}

/** The result types shared by all `return` statements with the same number of values. */
export interface ResultSignature {
  readonly position: Ast.SourcePosition;
  readonly typeVariables: readonly TypeVariable[];
  /** Whether a call in this module receives them. */
  hasCaller: boolean;
}

/** The scope of a procedure, function or thunk. */
export interface ProcedureScope {
  readonly declaration: Ast.ProcedureDeclaration | Ast.FunctionDeclaration | Ast.ThunkDeclaration;
  readonly locals: ReadonlyMap<string, LocalBinding>;
  readonly labels: ReadonlyMap<string, Ast.LabelStmt>;
  /** The fields of its closure or its stack frame. */
  readonly fields: readonly LocalBinding[];
  /** The first is the closure, if it is entered through one. Absent in a low-level procedure. */
  readonly params: readonly LocalBinding[] | undefined;
  /** Keyed by the result count. Procedures that jump to each other share this. */
  results: Map<number, ResultSignature>;
}

export type GlobalBinding = Ast.LocatedNode &
  (
    | {
        readonly kind: 'code';
        readonly procedureScope: ProcedureScope | undefined;
        readonly declaration: Ast.Declaration | Ast.EntryStmt;
      }
    | {
        readonly kind: 'data';
        readonly declaration: Ast.DataDeclaration | Ast.ShapeDeclaration | Ast.StaticClosureDeclaration;
      }
    | { readonly kind: 'shape'; readonly declaration: Ast.ShapeDeclaration }
    | { readonly kind: 'closure'; readonly declaration: Ast.StaticClosureDeclaration }
  );

export interface ModuleScope {
  readonly globals: ReadonlyMap<string, GlobalBinding>;
  /** For each name in an `import` or a `declare`, whether it is declared as a closure. */
  readonly imports: ReadonlyMap<string, boolean>;
  readonly procedureScopes: ReadonlyMap<Ast.Declaration, ProcedureScope>;
}

export const resolveType = (name: Ast.TypeName, word: Type): Type => (typeof name === 'string' ? word : name);

/** P1 is GHC's name for R1 when it holds a pointer. */
const registerIds: ReadonlyMap<string, VariableId> = new Map([
  ...[...registersByName].map(([name, { id }]) => [name, id] as const),
  ...R.map((id, index) => [`P${index + 1}`, id] as const),
]);

export const findRegisterId = (name: string): VariableId | undefined => registerIds.get(name);

/** The constants that are built into GHC's parser. */
export const isBuiltInConstant = (name: string): boolean =>
  name === 'SIZEOF_StgHeader' || name === 'SIZEOF_StgInfoTable';

/** The name of a result that is discarded. */
export const DISCARDED_RESULT_NAME = '_';

/** Not a valid identifier, so it shadows no local of the program. */
const SELF = ' self';

/** How GHC resolves a repeated name. */
const FIRST_APPLIES = 'every use refers to the first';

export const getFieldType = (field: Ast.Binder): Ast.TypeName => field.type ?? 'gcptr';
const toTypedField = (field: Ast.Binder): Ast.Binder => ({ ...field, type: getFieldType(field) });

/** The parameters that hold a value. */
const getValueParams = ({ params }: Ast.FunctionDeclaration): readonly Ast.Binder[] =>
  params.at(-1)?.name === 'void' ? params.slice(0, -1) : params;

function getParams(declaration: ProcedureScope['declaration']): readonly Ast.Binder[] | undefined {
  if (declaration.kind === 'procedure') return declaration.params;
  const self = { position: declaration.position, name: SELF };
  return (declaration.kind === 'thunk' ? [self] : [declaration.self ?? self, ...getValueParams(declaration)]).map(
    toTypedField,
  );
}

function getFields(declaration: ProcedureScope['declaration']): readonly Ast.Binder[] {
  if (declaration.kind !== 'procedure') return declaration.fields.map(toTypedField);
  return declaration.info?.kind === 'frame' ? declaration.info.fields : [];
}

export const getEntryName = (declaration: Ast.ProcedureDeclaration | Ast.ShapeDeclaration): string =>
  declaration.kind === 'procedure' && (declaration.info === undefined || declaration.info.kind === 'raw')
    ? declaration.name
    : `${declaration.name}_info`;

export const getClosureName = ({ name }: Ast.ShapeDeclaration | Ast.StaticClosureDeclaration): string =>
  `${name}_closure`;

class Resolver implements ModuleScope {
  readonly globals = new Map<string, GlobalBinding>();
  readonly imports = new Map<string, boolean>();
  readonly procedureScopes = new Map<Ast.Declaration, ProcedureScope>();
  /** A declaration outside any procedure gives that local its type in all of them. */
  readonly shared = new Map<string, Ast.Binder>();

  constructor(
    private readonly word: Type,
    private readonly report: DiagnosticReporter,
  ) {}

  private define(name: string, global: GlobalBinding): void {
    if (!isSymbolName(name)) this.report.error(global.position, INVALID_SYMBOL_NAME_MESSAGE);
    const earlier = this.globals.get(name);
    if (earlier === undefined) this.globals.set(name, global);
    else
      this.report.error(global.position, `\`${name}\` is defined twice`, {
        position: earlier.position,
        message: 'first here',
      });
  }

  private recordImports({ names }: Ast.ImportDeclaration | Ast.SymbolsDeclaration): void {
    for (const imported of names)
      this.imports.set(imported.name, 'closure' in imported || (this.imports.get(imported.name) ?? false));
  }

  private bind(binders: Map<string, Ast.Binder>, binder: Ast.Binder): void {
    const { name, type } = binder;
    const earlier = binders.get(name);
    if (type === undefined) {
      if (earlier === undefined && findRegisterId(name) === undefined && name !== DISCARDED_RESULT_NAME) {
        binders.set(name, this.shared.get(name) ?? binder);
      }
    } else if (earlier?.type === undefined) {
      binders.set(name, binder);
    } else {
      // GHC's macros declare their locals at each use, so only a different type is an error.
      const [now, before] = [resolveType(type, this.word), resolveType(earlier.type, this.word)];
      if (now === before) return;
      const note = { position: earlier.position, message: `it is ${before.name} here` };
      this.report.errorUnlessGhc(binder.position, `\`${name}\` is declared again, as ${now.name}`, FIRST_APPLIES, note);
    }
  }

  private bindInputs(all: readonly Ast.Binder[]): Map<string, Ast.Binder> {
    const binders = new Map<string, Ast.Binder>();
    for (const binder of all) {
      const earlier = binders.get(binder.name);
      if (earlier !== undefined) {
        const note = { position: earlier.position, message: 'first here' };
        this.report.errorUnlessGhc(binder.position, `\`${binder.name}\` is named twice`, FIRST_APPLIES, note);
      }
      // A repeated input still takes its register or stack slot, under a name that is not a valid identifier.
      const name = earlier === undefined ? binder.name : ` ${binder.name}_${binders.size}`;
      binders.set(name, { ...binder, name });
    }
    return binders;
  }

  private procedureScope(declaration: ProcedureScope['declaration']): ProcedureScope {
    const [fields, params] = [getFields(declaration), getParams(declaration)];
    const binders = this.bindInputs([...fields, ...(params ?? [])]);
    const inputCount = binders.size;
    const labels = new Map<string, Ast.LabelStmt>();
    const assignments = new Map([...binders.keys()].map((name) => [name, 1]));
    forEachStatement(declaration.body, (stmt) => {
      for (const binder of getBinders(stmt)) {
        this.bind(binders, binder);
        if (stmt.kind !== 'declare') assignments.set(binder.name, (assignments.get(binder.name) ?? 0) + 1);
      }
      if (stmt.kind === 'import') this.recordImports(stmt);
      if (stmt.kind === 'entry') {
        this.define(stmt.symbol.name, {
          kind: 'code',
          position: stmt.symbol.position,
          procedureScope: undefined,
          declaration: stmt,
        });
      }
      if (stmt.kind !== 'label') return;
      const earlier = labels.get(stmt.name);
      if (earlier === undefined) labels.set(stmt.name, stmt);
      else {
        const note = { position: earlier.position, message: 'first here' };
        this.report.errorUnlessGhc(stmt.position, `the label \`${stmt.name}\` is repeated`, FIRST_APPLIES, note);
      }
    });
    const locals = new Map<string, LocalBinding>();
    for (const binder of binders.values()) {
      const { name, position, type } = binder;
      const irName = (binder as Ast.DeclareStmt['locals'][number]).irName ?? name.trimStart();
      const typeVariable = new TypeVariable(type && resolveType(type, this.word), type && position);
      locals.set(name, {
        name,
        irName,
        position,
        index: locals.size,
        declared: type,
        typeVariable: typeVariable,
        assignmentCount: assignments.get(name) ?? 0,
      });
    }
    const inputs = [...locals.values()].slice(0, inputCount);
    const procedureScope = {
      declaration,
      locals,
      labels,
      fields: inputs.slice(0, fields.length),
      params: params && inputs.slice(fields.length),
      results: new Map(),
    };
    this.procedureScopes.set(declaration, procedureScope);
    return procedureScope;
  }

  declare(declaration: Ast.Declaration): void {
    const { position } = declaration;
    switch (declaration.kind) {
      case 'procedure':
        this.define(getEntryName(declaration), {
          kind: 'code',
          position,
          declaration,
          procedureScope: this.procedureScope(declaration),
        });
        break;
      case 'constructor':
      case 'function':
      case 'thunk': {
        const procedureScope = declaration.kind === 'constructor' ? undefined : this.procedureScope(declaration);
        const repeated = this.globals.has(declaration.name);
        this.define(declaration.name, { kind: 'shape', position, declaration });
        if (repeated) break;
        this.define(getEntryName(declaration), { kind: 'code', position, declaration, procedureScope });
        if (declaration.fields.length === 0)
          this.define(getClosureName(declaration), { kind: 'data', position, declaration });
        break;
      }
      case 'closure':
        if (!this.globals.has(declaration.name))
          this.define(getClosureName(declaration), { kind: 'data', position, declaration });
        this.define(declaration.name, { kind: 'closure', position, declaration });
        break;
      case 'data':
        this.define(declaration.name, { kind: 'data', position, declaration });
        break;
      case 'import':
      case 'symbols':
        this.recordImports(declaration);
        break;
      case 'declare':
        for (const binder of declaration.locals) this.bind(this.shared, binder);
        break;
      case 'pragma':
        break;
    }
  }
}

export function resolveNames(program: Ast.Program, word: Type, report: DiagnosticReporter): ModuleScope {
  const resolver = new Resolver(word, report);
  for (const declaration of program.declarations) resolver.declare(declaration);
  return resolver;
}

export interface KnownCallee {
  readonly name: string;
  readonly procedureScope: ProcedureScope;
  /** The parameters that the caller passes explicitly. */
  readonly params: readonly LocalBinding[];
  /** Set when the call names a function, whose static closure is then passed first. */
  readonly closure?: Ast.FunctionDeclaration;
}

/** Returns the high-level procedure of this module that `target` names, if any. */
export function resolveCallee(scope: ModuleScope, from: ProcedureScope, target: Ast.Expr): KnownCallee | undefined {
  if (target.kind !== 'name' || (!target.global && from.locals.has(target.name))) return undefined;
  const global = scope.globals.get(target.name);
  const procedureScope = global && scope.procedureScopes.get(global.declaration as Ast.Declaration);
  if (procedureScope?.params === undefined || global?.kind === 'data') return undefined;
  const { declaration, params } = procedureScope;
  const { name } = target;
  if (declaration.kind === 'procedure' && (declaration.returnConvention || declaration.info?.kind === 'frame')) {
    return undefined;
  }
  if (global?.kind !== 'shape') return { name, procedureScope: procedureScope, params };
  const closed = declaration.kind === 'function' && declaration.fields.length === 0;
  return closed ? { name, procedureScope: procedureScope, params: params.slice(1), closure: declaration } : undefined;
}

export function findShape(scope: ModuleScope, name: string): Ast.ShapeDeclaration | undefined {
  const global = scope.globals.get(name);
  return global?.kind === 'shape' ? global.declaration : undefined;
}
