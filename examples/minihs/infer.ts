/** Hindley-Milner type inference, which translates expressions to Core as it goes. */
import type { Span } from 'cmmc';
import { expandSuperclasses, instantiateScheme, solveConstraints } from './classes';
import {
  apply,
  type CoreDefinition,
  type CoreExpr,
  type CoreVariable,
  createLambda,
  createVariables,
  type DictionaryHole,
  variable,
} from './core';
import {
  createNestedScope,
  createUnificationVariable,
  type GivenConstraint,
  getPreludeType,
  readSignature,
  type TypeEnvironment,
  type TypeScheme,
  toMonomorphicScheme,
} from './scope';
import {
  createPreludeCall,
  type FunctionClause,
  getClauseFreeNames,
  type Pattern,
  type SourceBinding,
  SourceError,
  type SourceExpr,
} from './syntax';
import {
  applyType,
  createFunctionType,
  getTypeVariables,
  type HaskellType,
  splitTypeApplication,
  unifyTypes,
} from './types';

/** Builds a call that terminates the program with `message` and the source location. */
export function createRuntimeError(scope: TypeEnvironment, message: string, span: Span): CoreExpr {
  const text = `${span.file}:${span.line}:${span.column}: ${message}`;
  return apply(scope.values.lookup('Prelude.matchError', span).core, [{ kind: 'literal', type: 'Ptr', text }], span);
}

function matchTrue(scope: TypeEnvironment, value: CoreExpr, body: CoreExpr, span: Span): CoreExpr {
  const { pattern } = scope.values.lookup('Prelude.True', span);
  if (typeof pattern !== 'object') throw new Error('the Prelude does not define True');
  return { kind: 'match', value, constructor: pattern, fields: [], body };
}

function checkExpression(scope: TypeEnvironment, expr: SourceExpr, expected: HaskellType): CoreExpr {
  const { span } = expr;
  switch (expr.kind) {
    case 'name': {
      const [core, type] = instantiateScheme(scope, scope.values.lookup(expr.name, span), span);
      unifyTypes(expected, type, span);
      return core;
    }
    case 'literal': {
      const { type, text } = expr;
      const element = getPreludeType(scope, type === 'String' ? 'Char' : type, span);
      unifyTypes(expected, type === 'String' ? applyType(getPreludeType(scope, '[]', span), [element]) : element, span);
      if (type !== 'String') return { kind: 'literal', type, text };
      return apply(scope.values.lookup('Prelude.unpack', span).core, [{ kind: 'literal', type: 'Ptr', text }], span);
    }
    case 'apply': {
      const [parameter, result] = [createUnificationVariable(scope), createUnificationVariable(scope)];
      // In a case expression, attribute a type error to a pattern rather than to the scrutinee.
      const scrutinee = expr.callee.kind === 'function' ? checkExpression(scope, expr.arg, parameter) : undefined;
      const callee = checkExpression(
        scope,
        expr.callee,
        createFunctionType([parameter], scrutinee ? expected : result),
      );
      if (!scrutinee) unifyTypes(expected, result, span);
      return apply(callee, [scrutinee ?? checkExpression(scope, expr.arg, parameter)], span);
    }
    case 'function':
      return checkClauses(scope, expr.clauses, expected, span);
    case 'if': {
      const condition = checkExpression(scope, expr.condition, getPreludeType(scope, 'Bool', span));
      const first = matchTrue(scope, condition, checkExpression(scope, expr.consequent, expected), span);
      return { kind: 'try', first, second: checkExpression(scope, expr.alternative, expected) };
    }
    case 'let': {
      const inner = createNestedScope(scope);
      const groups = inferBindings(inner, expr.bindings);
      const forced = expr.bindings
        .filter(({ strict }) => strict)
        .map(({ name }) => inner.values.lookup(name, span).core);
      const body = forced.reduceRight(
        (body, value) => ({ kind: 'force', variable: variable('forced'), value, body }),
        checkExpression(inner, expr.body, expected),
      );
      return groups.reduceRight((body, definitions) => ({ kind: 'let', definitions, body }), body);
    }
    case 'fail':
      return { kind: 'fail' };
  }
}

type PatternTest = [pattern: Pattern, subject: CoreVariable, type: HaskellType];

/** Tests the patterns from left to right, adding their variables to the scope, then continues with `success`. */
function checkPatterns(scope: TypeEnvironment, tests: PatternTest[], success: () => CoreExpr): CoreExpr {
  if (tests.length === 0) return success();
  const [[pattern, subject, type], ...later] = tests;
  const rest = (...first: PatternTest[]): CoreExpr => checkPatterns(scope, [...first, ...later], success);
  switch (pattern.kind) {
    case 'any':
      return rest();
    case 'as':
      scope.values.set(pattern.name, { core: subject, scheme: toMonomorphicScheme(type) });
      return rest([pattern.pattern, subject, type]);
    case 'bang': {
      const forced = variable(subject.name);
      return { kind: 'force', variable: forced, value: subject, body: rest([pattern.pattern, forced, type]) };
    }
    case 'equal': {
      const { span } = pattern.value;
      const equals = checkExpression(
        scope,
        createPreludeCall('==', span, pattern.value),
        createFunctionType([type], createUnificationVariable(scope)),
      );
      return matchTrue(scope, apply(equals, [subject], span), rest(), span);
    }
    case 'constructor': {
      const { name, args, span } = pattern;
      const value = scope.values.lookup(name, span);
      const arity = typeof value.pattern === 'object' ? value.pattern.arity : 1;
      if (args.length !== arity) throw new SourceError(`\`${name}\` has ${arity} fields, not ${args.length}`, span);
      const [result, types] = [createUnificationVariable(scope), args.map(() => createUnificationVariable(scope))];
      unifyTypes(createFunctionType(types, result), instantiateScheme(scope, value, span)[1], span);
      unifyTypes(type, result, span);
      if (typeof value.pattern !== 'object') return rest([args[0], subject, types[0]]);
      const fields = args.map(createPatternVariable);
      const body = rest(...args.map((arg, index): PatternTest => [arg, fields[index], types[index]]));
      return { kind: 'match', value: subject, constructor: value.pattern, fields, body };
    }
  }
}

function createPatternVariable(pattern: Pattern): CoreVariable {
  if (pattern.kind === 'bang') return createPatternVariable(pattern.pattern);
  return variable(pattern.kind === 'as' ? pattern.name : 'arg');
}

function checkClauses(scope: TypeEnvironment, clauses: FunctionClause[], expected: HaskellType, span: Span): CoreExpr {
  if (clauses.length === 0) throw new SourceError('this signature lacks a definition', span);
  const parameters = clauses[0].patterns.map(createPatternVariable);
  const [result, types] = [createUnificationVariable(scope), parameters.map(() => createUnificationVariable(scope))];
  unifyTypes(expected, createFunctionType(types, result), span);
  const alternatives = clauses.map(({ patterns, body }) => {
    const inner = createNestedScope(scope);
    const tests = patterns.map((pattern, index): PatternTest => [pattern, parameters[index], types[index]]);
    return checkPatterns(inner, tests, () => checkExpression(inner, body, result));
  });
  const failure = createRuntimeError(scope, 'Non-exhaustive patterns', span);
  const body = alternatives.reduceRight((second, first) => ({ kind: 'try', first, second }), failure);
  return createLambda(parameters, body, span);
}

/** Abstracts `body` over a dictionary for each constraint in `context`. */
export function abstractOverContext(
  scope: TypeEnvironment,
  { context }: TypeScheme,
  body: (inner: TypeEnvironment, given: CoreExpr[]) => CoreExpr,
): CoreExpr {
  const dictionaries = createVariables(context.length, 'dictionary');
  const givens = context.flatMap((constraint, index) =>
    expandSuperclasses({ ...constraint, dictionary: dictionaries[index] }),
  );
  const inner = { ...scope, level: scope.level + 1, givens: [...givens, ...scope.givens] };
  return createLambda(dictionaries, body(inner, dictionaries));
}

export const checkBinding = (scope: TypeEnvironment, { clauses, span }: SourceBinding, scheme: TypeScheme): CoreExpr =>
  abstractOverContext(scope, scheme, (inner) => checkClauses(inner, clauses, scheme.type, span));

/** Infers the most general types of bindings that call each other. */
function inferGroup(
  scope: TypeEnvironment,
  group: SourceBinding[],
  getDefinition: (binding: SourceBinding) => CoreDefinition,
): void {
  const inner: TypeEnvironment = { ...createNestedScope(scope), level: scope.level + 1, wanted: [] };
  const members = group.map((binding) => {
    const [self, type]: [DictionaryHole, HaskellType] = [{ kind: 'hole' }, createUnificationVariable(inner)];
    inner.values.set(binding.name, { core: self, scheme: toMonomorphicScheme(type) });
    return { ...binding, self, type, definition: getDefinition(binding) };
  });
  const bodies = members.map(({ clauses, type, span }) => checkClauses(inner, clauses, type, span));
  const unsolved = solveConstraints(scope, inner.wanted);
  // The monomorphism restriction: a constant stays shared, and does not become a function of dictionaries.
  if (group.some(({ clauses }) => clauses[0].patterns.length === 0))
    for (const candidate of unsolved.flatMap(({ type }) => getTypeVariables(type)))
      candidate.level = Math.min(candidate.level, scope.level);
  const generalised = members.flatMap(({ type }) => getTypeVariables(type)).filter(({ level }) => level > scope.level);
  const context: (GivenConstraint & { dictionary: CoreVariable })[] = [];
  for (const wanted of unsolved) {
    const [head] = splitTypeApplication(wanted.type);
    const findGiven = (): GivenConstraint | undefined =>
      context.find((candidate) => candidate.class === wanted.class && splitTypeApplication(candidate.type)[0] === head);
    if (!generalised.some((candidate) => candidate === head)) scope.wanted.push(wanted);
    else if (!findGiven()) context.push({ class: wanted.class, type: wanted.type, dictionary: variable('dictionary') });
    wanted.hole.value = findGiven()?.dictionary;
  }
  const dictionaries = context.map(({ dictionary }) => dictionary);
  members.forEach(({ name, self, type, definition }, index) => {
    self.value = apply(definition.variable, dictionaries);
    definition.value = createLambda(dictionaries, bodies[index]);
    scope.values.set(name, { core: definition.variable, scheme: { variables: generalised, context, type } });
  });
}

/** Groups of bindings that depend on each other, each after those that it uses (Tarjan's algorithm). */
function sortBindingGroups(bindings: SourceBinding[]): SourceBinding[][] {
  const byName = new Map(bindings.map((binding) => [binding.name, binding]));
  const [groups, stack]: [SourceBinding[][], SourceBinding[]] = [[], []];
  const depths = new Map<SourceBinding, number>();
  function visit(binding: SourceBinding | undefined): number {
    if (binding === undefined || depths.has(binding)) return (binding && depths.get(binding)) ?? Infinity;
    const depth = stack.push(binding) - 1;
    depths.set(binding, depth);
    const lowLink = Math.min(depth, ...getClauseFreeNames(binding.clauses).map((name) => visit(byName.get(name))));
    if (lowLink === depth) {
      groups.push(stack.splice(depth));
      for (const done of groups[groups.length - 1]) depths.set(done, Infinity);
    }
    return lowLink;
  }
  bindings.forEach(visit);
  return groups;
}

/** Adds the bindings to the scope, and returns their definitions in recursive groups, the outermost first. */
export function inferBindings(scope: TypeEnvironment, bindings: SourceBinding[]): CoreDefinition[][] {
  const definitions = new Map<SourceBinding, CoreDefinition>();
  const getDefinition = (binding: SourceBinding): CoreDefinition => {
    const definition = definitions.get(binding) ?? { variable: variable(binding.name), value: { kind: 'hole' } };
    definitions.set(binding, definition);
    return definition;
  };
  const annotated = bindings.flatMap((binding) => {
    if (!binding.signature) return [];
    const scheme = readSignature(scope, binding.signature);
    scope.values.set(binding.name, { core: getDefinition(binding).variable, scheme });
    return { binding, scheme };
  });
  for (const group of sortBindingGroups(bindings.filter(({ signature }) => !signature)))
    inferGroup(scope, group, getDefinition);
  for (const { binding, scheme } of annotated) getDefinition(binding).value = checkBinding(scope, binding, scheme);
  return sortBindingGroups(bindings).map((group) => group.map(getDefinition));
}
