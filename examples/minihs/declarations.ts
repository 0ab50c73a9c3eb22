/** Checks a module's declarations, and defines a global variable for each value, constructor, method and instance. */
import type { Span } from 'cmmc';
import { addWantedConstraint, selectDictionaryField } from './classes';
import {
  apply,
  type CoreExpr,
  type CoreVariable,
  createLambda,
  createVariables,
  type DataConstructor,
  type ForeignCall,
  primitiveTypes,
  variable,
} from './core';
import { abstractOverContext, checkBinding, createRuntimeError, inferBindings } from './infer';
import {
  declareType,
  getPreludeType,
  readConstraint,
  readSignature,
  readType,
  SymbolTable,
  type TypeClass,
  type TypeEnvironment,
  type TypeScheme,
} from './scope';
import {
  type ClassDeclaration,
  type DataDeclaration,
  type ForeignDeclaration,
  getTupleName,
  SourceError,
  type SourceProgram,
  type TypeSyntax,
} from './syntax';
import {
  arrowConstructor,
  getTypeVariables,
  type HaskellType,
  splitTypeApplication,
  substituteType,
  type TypeVariable,
} from './types';

const createGlobal = (name: string, definition?: CoreExpr): CoreVariable => ({ ...variable(name), definition });

/** Lists and tuples, which have a syntax of their own. */
export function createBuiltInData(span: Span): DataDeclaration[] {
  const type = (name: string, ...args: TypeSyntax[]): TypeSyntax => ({ name, args, span });
  const data = (head: TypeSyntax, ...alternatives: TypeSyntax[]): DataDeclaration => ({
    head,
    newtype: false,
    constructors: alternatives.map(({ name, args }) => ({
      name,
      fields: args.map((type) => ({ type, strict: false })),
    })),
    deriving: [],
  });
  const tuples = ['', 'ab', 'abc', 'abcd', 'abcde'].map((letters) =>
    type(getTupleName(letters.length), ...[...letters].map((letter) => type(letter))),
  );
  const list = type('[]', type('a'));
  return [data(list, type('[]'), type(':', type('a'), list)), ...tuples.map((tuple) => data(tuple, tuple))];
}

function declareConstructors(scope: TypeEnvironment, { head, newtype, constructors }: DataDeclaration): void {
  const family: DataConstructor[] = [];
  for (const { name, fields } of constructors) {
    const pattern: DataConstructor = { name, arity: fields.length, family };
    family.push(pattern);
    const type = fields.reduceRight((rest, { type }) => ({ ...type, name: '->', args: [type, rest] }), head);
    const scheme = readSignature(scope, { context: [], type });
    if (scheme.variables.length > head.args.length)
      throw new SourceError(`\`${name}\` has an unknown type variable`, head.span);
    const parameters = createVariables(fields.length, 'field');
    const args = parameters.map((parameter, index) => (fields[index].strict ? variable('field') : parameter));
    const built = args.reduceRight<CoreExpr>(
      (body, arg, index) =>
        fields[index].strict ? { kind: 'force', variable: arg, value: parameters[index], body } : body,
      newtype ? args[0] : { kind: 'construct', constructor: pattern, args },
    );
    scope.values.set(name, {
      core: createGlobal(name, createLambda(parameters, built)),
      scheme,
      pattern: newtype ? 'newtype' : pattern,
    });
  }
}

function declareForeign(scope: TypeEnvironment, { convention, entity, name, type: syntax }: ForeignDeclaration): void {
  const { span } = syntax;
  const scheme = readSignature(scope, { context: [], type: syntax });
  const findTypeName = <Name extends string>(names: readonly Name[], type: HaskellType): Name | undefined =>
    names.find((name) => getPreludeType(scope, name, span) === splitTypeApplication(type)[0]);
  const argTypes: ForeignCall['argTypes'] = [];
  let result = scheme.type;
  for (; splitTypeApplication(result)[0] === arrowConstructor; result = splitTypeApplication(result)[1][1])
    argTypes.push(findTypeName(primitiveTypes, splitTypeApplication(result)[1][0]) ?? 'closure');
  const isEffectful = findTypeName(['IO'], result) !== undefined;
  const resultType =
    findTypeName([...primitiveTypes, 'Bool', '()'], isEffectful ? splitTypeApplication(result)[1][0] : result) ??
    'closure';
  const args = createVariables(argTypes.length, 'arg');
  const value: CoreExpr = { kind: 'foreign', convention, entity, args, argTypes, resultType, span };
  // An action is a function of the world: see IO in the Prelude.
  const resultVariable = variable('outcome');
  const done = apply(scope.values.lookup('Prelude.Done', span).core, [resultVariable]);
  const action = createLambda([variable('world')], { kind: 'force', variable: resultVariable, value, body: done });
  scope.values.set(name, { core: createGlobal(name, createLambda(args, isEffectful ? action : value, span)), scheme });
}

/** Declares the methods. Returns a function that checks their defaults, to be called once all values are in scope. */
function declareClass(scope: TypeEnvironment, { head, methods }: ClassDeclaration): () => void {
  const { name, args, span } = head.type;
  if (args.length !== 1) throw new SourceError('a class has one parameter', span);
  const parameter: TypeVariable = { kind: 'variable', level: 1, name: args[0].name };
  const superclasses = head.context.map(({ name, span }) => scope.classes.lookup(name, span));
  const dictionary: DataConstructor = { name, arity: superclasses.length + methods.length, family: [] };
  dictionary.family.push(dictionary);
  const declared: TypeClass = { name, parameter, superclasses, dictionary, methods: [], instances: new Map() };
  scope.classes.set(name, declared);
  declared.methods = methods.map((method, index) => {
    if (!method.signature) throw new SourceError(`\`${method.name}\` lacks a signature`, method.span);
    const signature = { ...method.signature, context: [head.type, ...method.signature.context] };
    const scheme = readSignature(scope, signature, new Map([[args[0].name, parameter]]));
    const given = variable('dictionary');
    const selector = createLambda([given], selectDictionaryField(declared, superclasses.length + index, given));
    scope.values.set(method.name, { core: createGlobal(method.name, selector), scheme });
    return {
      name: method.name,
      scheme,
      defaultMethod: method.clauses.length > 0 ? createGlobal(`default_${method.name}`) : undefined,
    };
  });
  return () =>
    declared.methods.forEach(({ scheme, defaultMethod }, index) => {
      if (defaultMethod) defaultMethod.definition = checkBinding(scope, methods[index], scheme);
    });
}

/** Declares the instance. Returns a function that checks its methods, to be called once all values are in scope. */
function declareInstance(scope: TypeEnvironment, { head, methods }: ClassDeclaration): () => void {
  const { span } = head.type;
  const names = new Map<string, TypeVariable>();
  const { class: implemented, type } = readConstraint(scope, head.type, names);
  const context = head.context.map((constraint) => readConstraint(scope, constraint, names));
  const scheme: TypeScheme = { variables: getTypeVariables(type), context, type };
  const [typeHead] = splitTypeApplication(type);
  const dictionary = createGlobal(`${implemented.name}_${typeHead.name}`);
  if (implemented.instances.has(typeHead)) throw new SourceError('there is already such an instance', span);
  implemented.instances.set(typeHead, { core: dictionary, scheme });
  const unknownMethod = methods.find((method) => !implemented.methods.some(({ name }) => name === method.name));
  if (unknownMethod)
    throw new SourceError(`\`${unknownMethod.name}\` is no method of ${implemented.name}`, unknownMethod.span);

  function checkMethod({ name, scheme: general, defaultMethod }: TypeClass['methods'][number]): CoreExpr {
    const method = methods.find((method) => method.name === name);
    const specific = {
      ...general,
      context: [...context, ...general.context.slice(1)],
      type: substituteType(general.type, new Map([[implemented.parameter, type]])),
    };
    if (method) return checkBinding(scope, method, specific);
    if (!defaultMethod) return createRuntimeError(scope, `No instance nor default method for ${name}`, span);
    return abstractOverContext(scope, scheme, (_, given) => apply(defaultMethod, [apply(dictionary, given)]));
  }

  return () => {
    dictionary.definition = abstractOverContext(scope, scheme, (inner, given) => ({
      kind: 'construct',
      constructor: implemented.dictionary,
      args: [
        ...implemented.superclasses.map((superclass) => addWantedConstraint(inner, { class: superclass, type }, span)),
        ...implemented.methods.map((method) =>
          apply(createGlobal(`${typeHead.name}_${method.name}`, checkMethod(method)), given),
        ),
      ],
    }));
  };
}

/** Type-checks `program`. Returns a scope in which its names shadow those of `prelude`. */
export function checkModule(program: SourceProgram, prelude?: TypeEnvironment): TypeEnvironment {
  const scope: TypeEnvironment = {
    values: new SymbolTable(prelude?.values),
    types: new SymbolTable(prelude?.types),
    classes: new SymbolTable(prelude?.classes),
    givens: [],
    wanted: [],
    level: 0,
  };
  scope.types.set('->', { parameters: [], type: arrowConstructor });
  for (const { head } of program.data) declareType(scope, head.name);
  for (const { head, type } of program.synonyms) {
    const names = new Map<string, TypeVariable>();
    const parameters = head.args.map((arg) => readType(scope, arg, names));
    scope.types.set(head.name, { parameters, type: readType(scope, type, names) });
  }
  for (const data of program.data) declareConstructors(scope, data);
  for (const foreign of program.foreigns) declareForeign(scope, foreign);
  const methodBodies = [
    ...program.classes.map((declaration) => declareClass(scope, declaration)),
    ...program.instances.map((declaration) => declareInstance(scope, declaration)),
  ];
  for (const { variable, value } of inferBindings(scope, program.bindings).flat()) variable.definition = value;
  for (const check of methodBodies) check();
  return scope;
}
