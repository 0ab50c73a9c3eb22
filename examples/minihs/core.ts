/** The small untyped language that type inference produces. Classes have become dictionaries, and patterns single tests. */
import type { Span } from 'cmmc';

/** The types whose values box one machine value. A `Ptr` literal is the address of a string. */
export const primitiveTypes = ['Int', 'Double', 'Char', 'CInt', 'Ptr'] as const;
export type PrimitiveType = (typeof primitiveTypes)[number];

/** Variables are compared by identity, not by name. A global variable has a `definition`. */
export interface CoreVariable {
  kind: 'variable';
  name: string;
  definition?: CoreExpr;
}

export interface DataConstructor {
  name: string;
  arity: number;
  /** All the constructors of its type, in order. */
  family: DataConstructor[];
}

/** An operation of Cmm, a C function or a procedure of the runtime. Arguments of primitive types are passed unboxed. */
export interface ForeignCall {
  kind: 'foreign';
  convention: string;
  entity: string;
  args: CoreExpr[];
  argTypes: (PrimitiveType | 'closure')[];
  resultType: PrimitiveType | 'closure' | 'Bool' | '()';
  span: Span;
}

export interface CoreDefinition {
  variable: CoreVariable;
  value: CoreExpr;
}

export type CoreExpr =
  | CoreVariable
  | ForeignCall
  | { kind: 'literal'; type: PrimitiveType; text: string }
  | { kind: 'apply'; callee: CoreExpr; args: CoreExpr[]; span?: Span }
  | { kind: 'lambda'; parameters: CoreVariable[]; body: CoreExpr; span?: Span }
  | { kind: 'construct'; constructor: DataConstructor; args: CoreExpr[] }
  // The definitions may refer to each other, and are evaluated when needed.
  | { kind: 'let'; definitions: CoreDefinition[]; body: CoreExpr }
  // Evaluates the value first.
  | { kind: 'force'; variable: CoreVariable; value: CoreExpr; body: CoreExpr }
  // Evaluates the value, and fails if it has another constructor.
  | { kind: 'match'; value: CoreExpr; constructor: DataConstructor; fields: CoreVariable[]; body: CoreExpr }
  // If `first` fails, evaluation continues with `second`.
  | { kind: 'try'; first: CoreExpr; second: CoreExpr }
  | { kind: 'fail' }
  | DictionaryHole;

/** A placeholder for a dictionary, until constraint solving sets `value`. */
export interface DictionaryHole {
  kind: 'hole';
  value?: CoreExpr;
}

export const variable = (name: string): CoreVariable => ({ kind: 'variable', name });

export const createVariables = (count: number, name: string): CoreVariable[] =>
  Array.from({ length: count }, () => variable(name));

export const apply = (callee: CoreExpr, args: CoreExpr[], span?: Span): CoreExpr =>
  args.length > 0 ? { kind: 'apply', callee, args, span } : callee;

export const createLambda = (parameters: CoreVariable[], body: CoreExpr, span?: Span): CoreExpr =>
  parameters.length > 0 ? { kind: 'lambda', parameters, body, span } : body;

export const isAtom = (core: CoreExpr): boolean => core.kind === 'variable' || core.kind === 'literal';

export function getChildren(core: CoreExpr): CoreExpr[] {
  switch (core.kind) {
    case 'apply':
      return [core.callee, ...core.args];
    case 'construct':
    case 'foreign':
      return core.args;
    case 'lambda':
      return [core.body];
    case 'let':
      return [...core.definitions.map(({ value }) => value), core.body];
    case 'force':
    case 'match':
      return [core.value, core.body];
    case 'try':
      return [core.first, core.second];
    case 'hole':
      return core.value ? [core.value] : [];
    default:
      return [];
  }
}

export function getBinders(core: CoreExpr): CoreVariable[] {
  if (core.kind === 'lambda') return core.parameters;
  if (core.kind === 'let') return core.definitions.map(({ variable }) => variable);
  if (core.kind === 'force') return [core.variable];
  return core.kind === 'match' ? core.fields : [];
}

/** The local variables that a closure for `core` must capture. */
export function getFreeVariables(core: CoreExpr): CoreVariable[] {
  if (core.kind === 'variable') return core.definition ? [] : [core];
  const bound = getBinders(core);
  return [...new Set(getChildren(core).flatMap(getFreeVariables))].filter((free) => !bound.includes(free));
}
