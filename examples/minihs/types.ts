/** Types and their unification. */
import type { Span } from 'cmmc';
import { SourceError } from './syntax';

export interface TypeConstructor {
  kind: 'constructor';
  name: string;
}

/**
 * `level` is the depth of the binding that the variable belongs to, which alone may generalise it. A variable from a
 * signature has a `name`, and is equal only to itself.
 */
export interface TypeVariable {
  kind: 'variable';
  level: number;
  name?: string;
  solution?: HaskellType;
}

export type HaskellType = TypeConstructor | TypeVariable | { kind: 'apply'; head: HaskellType; arg: HaskellType };

export const arrowConstructor: TypeConstructor = { kind: 'constructor', name: '->' };

export const applyType = (head: HaskellType, args: HaskellType[]): HaskellType =>
  args.reduce((result, arg) => ({ kind: 'apply', head: result, arg }), head);

export const createFunctionType = (parameters: HaskellType[], result: HaskellType): HaskellType =>
  parameters.reduceRight((rest, parameter) => applyType(arrowConstructor, [parameter, rest]), result);

const resolveType = (type: HaskellType): HaskellType =>
  type.kind === 'variable' && type.solution ? resolveType(type.solution) : type;

/** Splits a type application into its head and arguments: `Either a b` into `Either` and `[a, b]`. */
export function splitTypeApplication(type: HaskellType): [TypeConstructor | TypeVariable, HaskellType[]] {
  const resolved = resolveType(type);
  if (resolved.kind !== 'apply') return [resolved, []];
  const [head, args] = splitTypeApplication(resolved.head);
  return [head, [...args, resolved.arg]];
}

export function getTypeVariables(type: HaskellType): TypeVariable[] {
  const [head, args] = splitTypeApplication(type);
  return [...new Set([...(head.kind === 'variable' ? [head] : []), ...args.flatMap(getTypeVariables)])];
}

export function substituteType(type: HaskellType, replacements: Map<HaskellType, HaskellType>): HaskellType {
  const [head, args] = splitTypeApplication(type);
  const replaced = args.map((arg) => substituteType(arg, replacements));
  return applyType(replacements.get(head) ?? head, replaced);
}

export function showType(type: HaskellType, nested = false): string {
  const [{ name = '_' }, args] = splitTypeApplication(type);
  if (args.length === 0) return name;
  if (name === '[]') return `[${showType(args[0])}]`;
  if (name.startsWith('(')) return `(${args.map((arg) => showType(arg)).join(', ')})`;
  const shown = args.map((arg) => showType(arg, true));
  const text = name === '->' && args.length === 2 ? `${shown[0]} -> ${showType(args[1])}` : [name, ...shown].join(' ');
  return nested ? `(${text})` : text;
}

function bindTypeVariable(unknown: TypeVariable, type: HaskellType): boolean {
  const freeVariables = getTypeVariables(type);
  if (freeVariables.some((other) => other === unknown || (other.name && other.level > unknown.level))) return false;
  for (const other of freeVariables) other.level = Math.min(other.level, unknown.level);
  unknown.solution = type;
  return true;
}

function tryUnify(left: HaskellType, right: HaskellType): boolean {
  const [a, b] = [resolveType(left), resolveType(right)];
  if (a === b) return true;
  if (a.kind === 'variable' && !a.name) return bindTypeVariable(a, b);
  if (b.kind === 'variable' && !b.name) return bindTypeVariable(b, a);
  return a.kind === 'apply' && b.kind === 'apply' && tryUnify(a.head, b.head) && tryUnify(a.arg, b.arg);
}

export function unifyTypes(expected: HaskellType, actual: HaskellType, span: Span): void {
  if (!tryUnify(expected, actual))
    throw new SourceError(`expected the type ${showType(expected)}, but this has the type ${showType(actual)}`, span);
}
