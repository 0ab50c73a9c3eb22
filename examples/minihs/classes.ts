/** Finds the dictionary for each class constraint. */
import type { Span } from 'cmmc';
import { apply, type CoreExpr, createLambda, createVariables, type DictionaryHole } from './core';
import {
  type ClassConstraint,
  createUnificationVariable,
  type GivenConstraint,
  getPreludeType,
  type TypeClass,
  type TypeEnvironment,
  type ValueBinding,
  type WantedConstraint,
} from './scope';
import { SourceError } from './syntax';
import {
  getTypeVariables,
  type HaskellType,
  showType,
  splitTypeApplication,
  substituteType,
  unifyTypes,
} from './types';

export function selectDictionaryField({ dictionary }: TypeClass, index: number, value: CoreExpr): CoreExpr {
  const fields = createVariables(dictionary.arity, 'method');
  return { kind: 'match', value, constructor: dictionary, fields, body: fields[index] };
}

export const expandSuperclasses = (given: GivenConstraint): GivenConstraint[] => [
  given,
  ...given.class.superclasses.flatMap((superclass, index) =>
    expandSuperclasses({
      ...given,
      class: superclass,
      dictionary: selectDictionaryField(given.class, index, given.dictionary),
    }),
  ),
];

export function addWantedConstraint(scope: TypeEnvironment, constraint: ClassConstraint, span: Span): DictionaryHole {
  const hole: DictionaryHole = { kind: 'hole' };
  scope.wanted.push({ ...constraint, hole, givens: scope.givens, span });
  return hole;
}

/** Instantiates `scheme` with fresh unification variables, and adds its context to the wanted constraints. */
export function instantiateScheme(
  scope: TypeEnvironment,
  { core, scheme }: ValueBinding,
  span: Span,
): [CoreExpr, HaskellType] {
  const fresh = new Map<HaskellType, HaskellType>(
    scheme.variables.map((variable) => [variable, createUnificationVariable(scope)]),
  );
  const holes = scheme.context.map((each) =>
    addWantedConstraint(scope, { ...each, type: substituteType(each.type, fresh) }, span),
  );
  return [apply(core, holes, span), substituteType(scheme.type, fresh)];
}

/** Fills the hole of each solvable constraint in `wanted`. Returns the constraints on unsolved type variables. */
export function solveConstraints(scope: TypeEnvironment, wanted: WantedConstraint[]): WantedConstraint[] {
  return wanted.flatMap((constraint) => {
    const [head, args] = splitTypeApplication(constraint.type);
    if (head.kind === 'variable' && !head.name) return [constraint];
    const instance = constraint.class.instances.get(head);
    if (instance) {
      const inner: TypeEnvironment = { ...scope, givens: constraint.givens, wanted: [], level: Infinity };
      const [dictionary, type] = instantiateScheme(inner, instance, constraint.span);
      unifyTypes(type, constraint.type, constraint.span);
      constraint.hole.value = dictionary;
      return solveConstraints(scope, inner.wanted);
    }
    if (constraint.class.name === 'Typeable' && getTypeVariables(constraint.type).length === 0) {
      const name: CoreExpr = { kind: 'literal', type: 'Ptr', text: showType(constraint.type) };
      constraint.hole.value = {
        kind: 'construct',
        constructor: constraint.class.dictionary,
        args: [createLambda(createVariables(1, 'value'), name)],
      };
      return [];
    }
    const given = constraint.givens.find(
      (given) => given.class === constraint.class && splitTypeApplication(given.type)[0] === head,
    );
    if (!given || args.length > 0)
      throw new SourceError(
        `there is no instance ${constraint.class.name} ${showType(constraint.type, true)}`,
        constraint.span,
      );
    constraint.hole.value = given.dictionary;
    return [];
  });
}

const isNumeric = (typeClass: TypeClass): boolean => typeClass.name === 'Num' || typeClass.superclasses.some(isNumeric);

/**
 * Solves the constraints that remain at the end of a module, defaulting ambiguous numeric types to Int, then Double.
 */
export function solveWithDefaults(scope: TypeEnvironment): void {
  for (
    let unsolved = solveConstraints(scope, scope.wanted);
    unsolved.length > 0;
    unsolved = solveConstraints(scope, unsolved)
  ) {
    const [{ type, span }] = unsolved;
    const classes = unsolved
      .filter((other) => splitTypeApplication(other.type)[0] === splitTypeApplication(type)[0])
      .map((other) => other.class);
    const defaultType = ['Int', 'Double']
      .map((name) => getPreludeType(scope, name, span))
      .find((number) => classes.some(isNumeric) && classes.every(({ instances }) => instances.has(number)));
    if (!defaultType)
      throw new SourceError(`cannot tell which instance of ${classes[0].name} is meant: add a type`, span);
    unifyTypes(defaultType, type, span);
  }
}
