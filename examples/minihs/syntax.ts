/** The program as parsed. The parser has already rewritten do-blocks, comprehensions, ranges, guards and operators. */
import type { Span } from 'cmmc';

/** An error in the program being compiled. */
export class SourceError extends Error {
  constructor(
    message: string,
    readonly span: Span,
  ) {
    super(message);
  }
}

/** A type variable or constructor with its arguments. Functions are `->`, lists `[]` and pairs `(,)`. */
export interface TypeSyntax {
  name: string;
  args: TypeSyntax[];
  span: Span;
}

/** A type under class constraints, each written like the type `Show a`. */
export interface TypeSignature {
  context: TypeSyntax[];
  type: TypeSyntax;
}

export type Pattern =
  | { kind: 'any' }
  | { kind: 'as'; name: string; pattern: Pattern }
  | { kind: 'bang'; pattern: Pattern }
  | { kind: 'constructor'; name: string; args: Pattern[]; span: Span }
  | { kind: 'equal'; value: SourceExpr };

export interface FunctionClause {
  patterns: Pattern[];
  body: SourceExpr;
}

export type SourceExpr = { span: Span } & (
  | { kind: 'name'; name: string }
  | { kind: 'literal'; type: 'Int' | 'Double' | 'Char' | 'String'; text: string }
  | { kind: 'apply'; callee: SourceExpr; arg: SourceExpr }
  | { kind: 'function'; clauses: FunctionClause[] }
  | { kind: 'let'; bindings: SourceBinding[]; body: SourceExpr }
  | { kind: 'if'; condition: SourceExpr; consequent: SourceExpr; alternative: SourceExpr }
  // All guards failed: fall through to the next clause.
  | { kind: 'fail' }
);

export interface SourceBinding {
  name: string;
  clauses: FunctionClause[];
  signature?: TypeSignature;
  /** Written with a bang. */
  strict?: boolean;
  span: Span;
}

export interface DataDeclaration {
  head: TypeSyntax;
  newtype: boolean;
  constructors: { name: string; fields: { type: TypeSyntax; strict: boolean }[] }[];
  deriving: TypeSyntax[];
}

/** A class or an instance. A method that a class only declares has a signature and no clauses. */
export interface ClassDeclaration {
  head: TypeSignature;
  methods: SourceBinding[];
}

export interface ForeignDeclaration {
  convention: string;
  entity: string;
  name: string;
  type: TypeSyntax;
}

export interface SourceProgram {
  data: DataDeclaration[];
  synonyms: { head: TypeSyntax; type: TypeSyntax }[];
  classes: ClassDeclaration[];
  instances: ClassDeclaration[];
  foreigns: ForeignDeclaration[];
  bindings: SourceBinding[];
}

export const createReference = (name: string, span: Span): SourceExpr => ({ kind: 'name', name, span });

export const createApplication = (callee: SourceExpr, ...args: SourceExpr[]): SourceExpr =>
  args.reduce((result, arg) => ({ kind: 'apply', callee: result, arg, span: callee.span }), callee);

/** A call of the Prelude's function `name`, even if the program shadows it. */
export const createPreludeCall = (name: string, span: Span, ...args: SourceExpr[]): SourceExpr =>
  createApplication(createReference(`Prelude.${name}`, span), ...args);

export const lambda = (span: Span, ...clauses: FunctionClause[]): SourceExpr => ({ kind: 'function', clauses, span });

export const getTupleName = (size: number): string => `(${','.repeat(Math.max(0, size - 1))})`;

export function getBoundNames(pattern: Pattern): string[] {
  if (pattern.kind === 'as') return [pattern.name, ...getBoundNames(pattern.pattern)];
  if (pattern.kind === 'bang') return getBoundNames(pattern.pattern);
  return pattern.kind === 'constructor' ? pattern.args.flatMap(getBoundNames) : [];
}

const excludeNames = (names: string[], hidden: string[]): string[] => names.filter((name) => !hidden.includes(name));

export const getClauseFreeNames = (clauses: FunctionClause[]): string[] =>
  clauses.flatMap(({ patterns, body }) => excludeNames(getFreeNames(body), patterns.flatMap(getBoundNames)));

function getFreeNames(expr: SourceExpr): string[] {
  switch (expr.kind) {
    case 'name':
      return [expr.name];
    case 'apply':
      return [expr.callee, expr.arg].flatMap(getFreeNames);
    case 'function':
      return getClauseFreeNames(expr.clauses);
    case 'let':
      return excludeNames(
        [...expr.bindings.flatMap(({ clauses }) => getClauseFreeNames(clauses)), ...getFreeNames(expr.body)],
        expr.bindings.map(({ name }) => name),
      );
    case 'if':
      return [expr.condition, expr.consequent, expr.alternative].flatMap(getFreeNames);
    default:
      return [];
  }
}
