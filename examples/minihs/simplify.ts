/**
 * Inlines small functions and values that are used once, selects methods from known dictionaries, and evaluates strict
 * bindings eagerly. That makes `n + 1` an addition, and `a && b` or `seq a b` end in a tail call.
 */
import type { Span } from 'cmmc';
import {
  apply,
  type CoreExpr,
  type CoreVariable,
  createLambda,
  getBinders,
  getChildren,
  getFreeVariables,
  isAtom,
  variable,
} from './core';

const MAX_INLINE_NODES = 14;

/** An expression that is simplified at its use site, once the arguments `args` are known. */
type SuspendedExpr = (args: SuspendedExpr[], span?: Span) => CoreExpr;

/** Maps each variable of the input to its replacement. */
type Substitution = ReadonlyMap<CoreVariable, SuspendedExpr>;

/** How often each local variable is used. A use inside a lambda counts as many. */
const useCounts = new WeakMap<CoreVariable, number>();
const simplificationStates = new WeakMap<CoreVariable, 'started' | 'recursive' | 'done'>();

function countUses(core: CoreExpr, depth: number, depths: Map<CoreVariable, number>): void {
  const innerDepth = depth + Number(core.kind === 'lambda');
  for (const binder of getBinders(core)) depths.set(binder, innerDepth);
  if (core.kind === 'variable') useCounts.set(core, (useCounts.get(core) ?? 0) + (depths.get(core) === depth ? 1 : 2));
  for (const child of getChildren(core)) countUses(child, innerDepth, depths);
}

/** The simplified definition of a global, unless it is recursive through inlining. */
function getUnfolding(core: CoreExpr): CoreExpr | undefined {
  if (core.kind !== 'variable' || core.definition === undefined) return undefined;
  if (simplificationStates.get(core) === 'started') simplificationStates.set(core, 'recursive');
  if (!simplificationStates.has(core)) {
    simplificationStates.set(core, 'started');
    // The second iteration simplifies the redexes that inlining has exposed.
    for (let iteration = 0; iteration < 2; iteration++) {
      countUses(core.definition, 0, new Map());
      core.definition = simplifyExpression(core.definition, new Map(), []);
    }
    countUses(core.definition, 0, new Map());
    if (simplificationStates.get(core) === 'started') simplificationStates.set(core, 'done');
  }
  return simplificationStates.get(core) === 'done' ? core.definition : undefined;
}

export function getSimplifiedDefinition(global: CoreVariable): CoreExpr {
  return getUnfolding(global) ?? global.definition ?? global;
}

const countNodes = (core: CoreExpr): number => getChildren(core).reduce((sum, child) => sum + countNodes(child), 1);

function canFail(core: CoreExpr): boolean {
  if (core.kind === 'try') return canFail(core.second);
  if (core.kind === 'match' && core.constructor.family.length > 1) return true;
  return core.kind === 'fail' || (core.kind !== 'lambda' && 'body' in core && canFail(core.body));
}

/** Whether evaluating `core` evaluates `needed` before anything with an effect. */
function isStrictIn(core: CoreExpr, needed: CoreVariable): boolean {
  switch (core.kind) {
    case 'apply':
      return isStrictIn(core.callee, needed);
    case 'foreign':
      return core.args.some((arg, index) => core.argTypes[index] !== 'closure' && isStrictIn(arg, needed));
    case 'let':
      return isStrictIn(core.body, needed);
    case 'force':
    case 'match':
      return isStrictIn(core.value, needed);
    case 'try':
      return isStrictIn(core.first, needed);
    default:
      return core === needed;
  }
}

const applyTo = (callee: CoreExpr, args: SuspendedExpr[], span?: Span): CoreExpr =>
  apply(
    callee,
    args.map((arg) => arg([])),
    span,
  );

function simplifyCall(atom: CoreExpr, args: SuspendedExpr[], span?: Span): CoreExpr {
  const known = args.length > 0 ? getUnfolding(atom) : undefined;
  const isInlinable =
    known?.kind === 'lambda' && known.parameters.length <= args.length && countNodes(known) <= MAX_INLINE_NODES;
  if (known?.kind === 'variable') return simplifyCall(known, args, span);
  return isInlinable ? simplifyExpression(known, new Map(), args, span) : applyTo(atom, args, span);
}

const suspendAtom =
  (atom: CoreExpr): SuspendedExpr =>
  (args, span) =>
    simplifyCall(atom, args, span);

function renameVariables(old: CoreVariable[], outer: Substitution): [CoreVariable[], Substitution] {
  const renamed = old.map(({ name }) => variable(name));
  return [renamed, new Map([...outer, ...old.map((binder, index) => [binder, suspendAtom(renamed[index])] as const)])];
}

/** Binds variables to values, with a `let` only where work would otherwise be repeated. */
function bindVariables(
  names: CoreVariable[],
  values: SuspendedExpr[],
  outer: Substitution,
  rest: (inner: Substitution) => CoreExpr,
  inlinesSingleUses = true,
): CoreExpr {
  if (names.length === 0) return rest(outer);
  const substituteFirst = (value: SuspendedExpr): CoreExpr =>
    bindVariables(names.slice(1), values.slice(1), new Map(outer).set(names[0], value), rest, inlinesSingleUses);
  if (inlinesSingleUses && (useCounts.get(names[0]) ?? 0) <= 1) return substituteFirst(values[0]);
  const value = values[0]([]);
  if (isAtom(value)) return substituteFirst(suspendAtom(value));
  const named = variable(names[0].name);
  const body = substituteFirst(suspendAtom(named));
  if (value.kind !== 'lambda' && isStrictIn(body, named)) return { kind: 'force', variable: named, value, body };
  return { kind: 'let', definitions: [{ variable: named, value }], body };
}

function simplifyMatch(
  core: CoreExpr & { kind: 'match' },
  value: CoreExpr,
  outer: Substitution,
  args: SuspendedExpr[],
  span?: Span,
): CoreExpr {
  if (value.kind === 'let' || value.kind === 'force')
    return { ...value, body: simplifyMatch(core, value.body, outer, args, span) };
  const known = getUnfolding(value) ?? value;
  if (known.kind === 'variable' && known !== value) return simplifyMatch(core, known, outer, args, span);
  // The fields of a global are shared, and must not be computed again here.
  if (known.kind === 'construct' && (known === value || known.args.every(isAtom))) {
    if (known.constructor !== core.constructor) return { kind: 'fail' };
    return bindVariables(core.fields, known.args.map(suspendAtom), outer, (inner) =>
      simplifyExpression(core.body, inner, args, span),
    );
  }
  const [fields, inner] = renameVariables(core.fields, outer);
  return applyTo({ ...core, value, fields, body: simplifyExpression(core.body, inner, []) }, args, span);
}

/** Simplifies `core` applied to `args`, in a call at `span`. Every local variable of the result is new. */
function simplifyExpression(core: CoreExpr, outer: Substitution, args: SuspendedExpr[], span?: Span): CoreExpr {
  const suspend =
    (child: CoreExpr): SuspendedExpr =>
    (extraArgs, callSpan) =>
      simplifyExpression(child, outer, extraArgs, callSpan);
  const simplifyChild = (child: CoreExpr): CoreExpr => simplifyExpression(child, outer, []);
  switch (core.kind) {
    case 'variable':
      return (outer.get(core) ?? suspendAtom(core))(args, span);
    case 'hole':
      return simplifyExpression(core.value ?? { kind: 'fail' }, outer, args, span);
    case 'apply':
      return simplifyExpression(core.callee, outer, [...core.args.map(suspend), ...args], span ?? core.span);
    case 'lambda': {
      const [applied, remaining] = [core.parameters.slice(0, args.length), core.parameters.slice(args.length)];
      const rest = (bound: Substitution): CoreExpr => {
        const [parameters, inner] = renameVariables(remaining, bound);
        const body = simplifyExpression(core.body, inner, args.slice(applied.length), span);
        if (body.kind === 'lambda') return createLambda([...parameters, ...body.parameters], body.body, body.span);
        return createLambda(parameters, body, core.span);
      };
      return bindVariables(applied, args, outer, rest, remaining.length === 0);
    }
    case 'let': {
      const [first, ...others] = core.definitions;
      if (others.length === 0 && !getFreeVariables(first.value).includes(first.variable))
        return bindVariables([first.variable], [suspend(first.value)], outer, (inner) =>
          simplifyExpression(core.body, inner, args, span),
        );
      const [renamed, inner] = renameVariables(getBinders(core), outer);
      const definitions = core.definitions.map(({ value }, index) => ({
        variable: renamed[index],
        value: simplifyExpression(value, inner, []),
      }));
      return { kind: 'let', definitions, body: simplifyExpression(core.body, inner, args, span) };
    }
    case 'force': {
      const [[renamed], inner] = renameVariables([core.variable], outer);
      return {
        kind: 'force',
        variable: renamed,
        value: simplifyChild(core.value),
        body: simplifyExpression(core.body, inner, args, span),
      };
    }
    case 'match':
      return simplifyMatch(core, simplifyChild(core.value), outer, args, span);
    case 'try': {
      const first = simplifyChild(core.first);
      if (first.kind === 'fail') return simplifyExpression(core.second, outer, args, span);
      return applyTo(canFail(first) ? { kind: 'try', first, second: simplifyChild(core.second) } : first, args, span);
    }
    case 'construct':
      return { ...core, args: core.args.map(simplifyChild) };
    case 'foreign':
      return applyTo({ ...core, args: core.args.map(simplifyChild), span: span ?? core.span }, args, span);
    default:
      return core;
  }
}
