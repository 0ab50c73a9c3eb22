/** Scopes, and the conversion of type signatures to type schemes. */
import type { Span } from 'cmmc';
import type { CoreExpr, CoreVariable, DataConstructor, DictionaryHole } from './core';
import { SourceError, type TypeSignature, type TypeSyntax } from './syntax';
import { applyType, type HaskellType, substituteType, type TypeConstructor, type TypeVariable } from './types';

export interface TypeClass {
  name: string;
  parameter: TypeVariable;
  superclasses: TypeClass[];
  /** Its fields are the superclasses' dictionaries, then the methods. */
  dictionary: DataConstructor;
  methods: { name: string; scheme: TypeScheme; defaultMethod?: CoreVariable }[];
  instances: Map<HaskellType, ValueBinding>;
}

export interface ClassConstraint {
  class: TypeClass;
  type: HaskellType;
}

export interface TypeScheme {
  variables: TypeVariable[];
  context: ClassConstraint[];
  type: HaskellType;
}

export interface ValueBinding {
  core: CoreExpr;
  scheme: TypeScheme;
  /** Set if it may appear in patterns. */
  pattern?: DataConstructor | 'newtype';
}

/** A given constraint: one that an enclosing signature provides. */
export interface GivenConstraint extends ClassConstraint {
  dictionary: CoreExpr;
}

/** A wanted constraint: one that must be solved to fill `hole`. */
export interface WantedConstraint extends ClassConstraint {
  hole: DictionaryHole;
  givens: GivenConstraint[];
  span: Span;
}

export class SymbolTable<T> extends Map<string, T> {
  constructor(private readonly outer?: SymbolTable<T>) {
    super();
  }

  lookup(name: string, span: Span): T {
    const found = this.get(this.outer ? name : name.replace(/^Prelude\./, '')) ?? this.outer?.lookup(name, span);
    if (found === undefined) throw new SourceError(`\`${name}\` is not defined`, span);
    return found;
  }
}

export interface TypeEnvironment {
  values: SymbolTable<ValueBinding>;
  /** A synonym has parameters. */
  types: SymbolTable<{ parameters: HaskellType[]; type: HaskellType }>;
  classes: SymbolTable<TypeClass>;
  givens: GivenConstraint[];
  wanted: WantedConstraint[];
  level: number;
}

export const createNestedScope = (scope: TypeEnvironment): TypeEnvironment => ({
  ...scope,
  values: new SymbolTable(scope.values),
});

export const toMonomorphicScheme = (type: HaskellType): TypeScheme => ({ variables: [], context: [], type });

export const createUnificationVariable = ({ level }: TypeEnvironment): TypeVariable => ({ kind: 'variable', level });

export const getPreludeType = (scope: TypeEnvironment, name: string, span: Span): HaskellType =>
  scope.types.lookup(`Prelude.${name}`, span).type;

export function declareType(scope: TypeEnvironment, name: string): TypeConstructor {
  const type: TypeConstructor = { kind: 'constructor', name };
  scope.types.set(name, { parameters: [], type });
  return type;
}

/** Type variables that `variables` lacks are added to it. */
export function readType(
  scope: TypeEnvironment,
  { name, args, span }: TypeSyntax,
  variables: Map<string, TypeVariable>,
): HaskellType {
  const readArgs = (): HaskellType[] => args.map((arg) => readType(scope, arg, variables));
  if (/^[\p{Ll}_]/u.test(name)) {
    const variable = variables.get(name) ?? { kind: 'variable', level: scope.level + 1, name };
    variables.set(name, variable);
    return applyType(variable, readArgs());
  }
  const { parameters, type } = scope.types.lookup(name, span);
  if (args.length < parameters.length) throw new SourceError(`\`${name}\` needs ${parameters.length} arguments`, span);
  const typeArguments = readArgs();
  const expanded = substituteType(
    type,
    new Map(parameters.map((parameter, index) => [parameter, typeArguments[index]])),
  );
  return applyType(expanded, typeArguments.slice(parameters.length));
}

export function readConstraint(
  scope: TypeEnvironment,
  syntax: TypeSyntax,
  variables: Map<string, TypeVariable>,
): ClassConstraint {
  if (syntax.args.length !== 1) throw new SourceError('a class takes one type', syntax.span);
  return { class: scope.classes.lookup(syntax.name, syntax.span), type: readType(scope, syntax.args[0], variables) };
}

export function readSignature(
  scope: TypeEnvironment,
  signature: TypeSignature,
  variables = new Map<string, TypeVariable>(),
): TypeScheme {
  const context = signature.context.map((constraint) => readConstraint(scope, constraint, variables));
  const type = readType(scope, signature.type, variables);
  return { variables: [...variables.values()], context, type };
}
