/** Generators of random statements. */
import { executePrimitive } from '../../../cmm/interpreter/effects';
import { type CFunction, createLibcFunctions } from '../../../cmm/interpreter/libc';
import { type Primitive, type PrimitiveDescriptor, primitives } from '../../../cmm/ir/operations';
import { bits8, bits16, bits32, bits64, float32, float64, type Type } from '../../../cmm/ir/types';
import type { SeededRandom } from '../random';
import {
  type ExpressionScope,
  generateAddress,
  generateCondition,
  generateExpression,
  generateIndex,
  generateValue,
  isType,
  pickIntegerType,
  pickScalarType,
  toHashInputs,
  toSafeDivisor,
} from './expressions';
import {
  apply,
  applyUniform,
  arena,
  assign,
  createLazyGuard,
  formatTerms,
  getSortName,
  literal,
  load,
  local,
  type ModelExpr,
  type ModelFrame,
  type ModelState,
  type ModelStmt,
  type ModelVariable,
  replaceNaN,
  sequence,
  store,
  UNDEFINED,
  type ValueSort,
  wrapInBraces,
} from './model';

export interface ModelCallee {
  readonly key: number;
  readonly name: string;
  /** After the fuel. */
  readonly params: readonly ModelVariable[];
  /** After the hash. */
  readonly results: readonly ValueSort[];
  /** Whether a call from here could recur, and so must test the fuel. */
  readonly recursive: boolean;
  invoke(state: ModelState, args: readonly bigint[]): bigint[];
}

export interface GeneratorContext extends ExpressionScope {
  /** Grows as statements declare temporaries. */
  readonly locals: ModelVariable[];
  readonly callees: readonly ModelCallee[];
  /**
   * The program's constructor, whose fields are a box and then `fields`, and its thunk, which evaluates to that
   * constructor.
   */
  readonly box: { readonly constructor: string; readonly thunk: string; readonly fields: readonly Type[] };
  /** Top-level declarations that the code needs. Those that contain code are printed after all guards are inserted. */
  readonly declarations: Set<string | (() => string)>;
  readonly procedure: string;
  /** Such a procedure makes no calls, and some of its variables are registers and stack slots. */
  readonly lowLevel?: boolean;
  /** The sorts that calls return. Inference cannot determine if such a word is a heap pointer, so it must be declared. */
  readonly returned: readonly ValueSort[];
  createName(prefix: string): string;
}

export type StatementGenerator = (context: GeneratorContext, depth: number, random: SeededRandom) => ModelStmt;

/** A checksum of all values that a procedure has computed. It is the procedure's first result. */
export const hashVariable: ModelVariable = local(0, 'h', bits64);
/** Each procedure's first parameter. Backward branches count it down and calls halve it, so every program ends. */
export const getFuelVariable = (word: Type): ModelVariable => local(0, 'n', word);

/** Adds the hash to the arena's first word, for code that cannot return it. */
export const hashStore: ModelStmt = store(
  bits64,
  arena,
  applyUniform('add', bits64, load(bits64, arena), hashVariable),
);

export const updateHash = (scope: ExpressionScope, variables: readonly ModelVariable[]): ModelStmt[] =>
  variables
    .flatMap((variable) => toHashInputs(scope, variable, variable.sort))
    .map((term) =>
      assign(
        hashVariable,
        applyUniform('add', bits64, applyUniform('mul', bits64, hashVariable, literal(bits64, 1000003)), term),
      ),
    );

export function createTemporary(context: GeneratorContext, sort: ValueSort, random: SeededRandom): ModelVariable {
  const variable = local(random.next(), context.createName('t'), sort);
  context.locals.push(variable);
  return variable;
}

/** The first assignment to a variable, which may leave its type to inference. */
export function initialiseVariable(
  { word, returned }: GeneratorContext,
  variable: ModelVariable,
  value: ModelExpr,
  random: SeededRandom,
): ModelStmt {
  const { sort } = variable;
  return assign(
    variable,
    value,
    random.nextBoolean(0.5) || ((sort === word || !isType(sort)) && returned.includes(sort)),
  );
}

/** Generates statements in a nested scope, and adds most of its temporaries to the hash at the end. */
export function generateNestedScope(
  outer: GeneratorContext,
  random: SeededRandom,
  generate: (inner: GeneratorContext) => ModelStmt[],
): ModelStmt {
  const inner = { ...outer, locals: [...outer.locals] };
  const salt = random.next();
  const body = generate(inner);
  const kept = inner.locals.slice(outer.locals.length).filter(({ key }) => (key ^ salt) % 8 !== 0);
  return sequence([...body, ...updateHash(inner, kept)]);
}

/** Distinct variables for a statement's results, some old and some new, and the text that binds them. */
function bindResults(
  context: GeneratorContext,
  sorts: readonly ValueSort[],
  random: SeededRandom,
  first: readonly ModelVariable[] = [],
) {
  const targets = [...first];
  const binders = first.map(({ name, sort }) => `${getSortName(sort)} ${name}`);
  for (const sort of sorts) {
    const old = random.pickKeyed(
      context.locals.filter((each) => each.sort === sort && !targets.includes(each) && !each.name.includes('[')),
    );
    const stream = random.fork();
    const target = old !== undefined && stream.nextBoolean(0.5) ? old : createTemporary(context, sort, stream);
    targets.push(target);
    binders.push(target === old ? target.name : `${getSortName(sort)} ${target.name}`);
  }
  return {
    targets,
    text: targets.length === 0 ? '' : `(${binders.join(', ')}) = `,
    set: (frame: ModelFrame, values: readonly bigint[]): void => {
      for (const [position, { name, sort }] of targets.entries())
        frame.values.set(name, isType(sort) ? BigInt.asIntN(sort.bytes * 8, values[position]) : values[position]);
    },
  };
}

const evaluateTerms = (terms: readonly ModelExpr[], frame: ModelFrame): bigint[] =>
  terms.map((term) => term.evaluate(frame));

const generateAssignment: StatementGenerator = (context, depth, random) => {
  const old = random.pickKeyed(context.locals);
  const reuse = random.nextBoolean(0.5) && old !== undefined;
  const sort = reuse ? old.sort : random.pick(context.types);
  const value = generateValue(context, sort, depth, random.fork());
  return reuse
    ? assign(old, value)
    : initialiseVariable(context, createTemporary(context, sort, random), value, random);
};

const generateStore: StatementGenerator = (context, depth, random) => {
  const type = random.pick(context.types);
  const to = generateAddress(context, depth, random.fork());
  const value = generateExpression(context, type, depth, random.fork());
  const op = type.float ? 'fadd' : random.pick(['add', 'sub', 'and', 'or', 'xor'] as const);
  return store(type, to, random.nextBoolean(0.25) ? applyUniform(op, type, load(type, to), value) : value);
};

export const pickBranchHint = (random: SeededRandom): string =>
  random.pick(['', '', ' (likely: True)', ' (likely: False)']);

export function ifElse(test: ModelExpr, hint: string, ifTrue: ModelStmt, ifFalse?: ModelStmt): ModelStmt {
  return {
    text: () =>
      `if (${test.text()})${hint} ${wrapInBraces(ifTrue.text())}${ifFalse ? ` else ${wrapInBraces(ifFalse.text())}` : ''}`,
    run: (frame) => (test.evaluate(frame) !== 0n ? ifTrue : ifFalse)?.run(frame),
  };
}

const generateIf: StatementGenerator = (context, depth, random) => {
  const generateBranch = (stream: SeededRandom): ModelStmt =>
    generateNestedScope(context, stream, (inner) => [
      stream.pick([generateAssignment, generateAssignment, generateStore, generateCall])(inner, depth - 1, stream),
    ]);
  const test = generateCondition(context, depth, random.fork());
  return ifElse(
    test,
    pickBranchHint(random),
    generateBranch(random.fork()),
    random.nextBoolean(0.5) ? generateBranch(random.fork()) : undefined,
  );
};

function prim(
  op: Primitive,
  type: Type,
  args: readonly ModelExpr[],
  results: ReturnType<typeof bindResults>,
  ordering = '',
): ModelStmt {
  const { operand, evaluateScalars }: PrimitiveDescriptor = primitives[op];
  const width = operand === 'none' ? '' : `${/\d$/.test(op) ? '_' : ''}${type.bits}`;
  return {
    text: () => `${results.text}prim %${op}${width}(${formatTerms(args)})${ordering};`,
    run: (frame) => {
      const values = evaluateTerms(args, frame);
      const computed = evaluateScalars
        ? evaluateScalars(values, type)
        : executePrimitive({ op, type }, values, frame.state.memory);
      if (computed === undefined) throw UNDEFINED;
      results.set(frame, computed);
    },
  };
}

const filterPrimitives = (test: (descriptor: PrimitiveDescriptor) => boolean): Primitive[] =>
  (Object.keys(primitives) as Primitive[]).filter((op) => test(primitives[op]));
const purePrimitives = filterPrimitives(
  ({ operand, evaluateScalars }) => operand === 'int' && evaluateScalars !== undefined,
);
const atomics = filterPrimitives(({ operand, evaluateScalars }) => operand === 'int' && evaluateScalars === undefined);

const generatePurePrimitive: StatementGenerator = (context, depth, random) => {
  const op = random.pick(purePrimitives);
  const type = pickIntegerType(context, random);
  const args = primitives[op].args.map(() => generateExpression(context, type, depth - 1, random.fork()));
  const results = bindResults(
    context,
    primitives[op].results.map(() => type),
    random,
  );
  const divisor = toSafeDivisor(type, args[args.length - 1]);
  const safe =
    args.length === 3 ? [applyUniform('modu', type, args[0], divisor), args[1], divisor] : [args[0], divisor];
  const { getForm, attempt } = createLazyGuard(prim(op, type, args, results), prim(op, type, safe, results));
  return { text: () => getForm().text(), run: (frame) => attempt((statement) => statement.run(frame)) };
};

const generateAtomic: StatementGenerator = (context, depth, random) => {
  const { word } = context;
  const op = random.pick(atomics);
  const type = pickIntegerType(context, random);
  const offset = applyUniform(
    'mul',
    word,
    generateIndex(context, 32, depth - 1, random.fork()),
    literal(word, type.bytes),
  );
  const position = applyUniform('add', word, arena, offset);
  const args = primitives[op].args.slice(1).map(() => generateExpression(context, type, depth - 1, random.fork()));
  if (op === 'cmpxchg' && random.nextBoolean(0.5)) args[0] = load(type, position);
  const weak = op === 'load' ? [' acquire'] : op === 'store' ? [' release'] : [' acquire', ' release', ' acq_rel'];
  const results = bindResults(
    context,
    primitives[op].results.map(() => type),
    random,
  );
  return prim(op, type, [position, ...args], results, random.pick(['', ' relaxed', ' seq_cst', ...weak]));
};

const generateBulkMemory: StatementGenerator = (context, depth, random) => {
  const { word } = context;
  const op = random.pick(['memcpy', 'memmove', 'memset', 'memcmp'] as const);
  const size = random.nextBoolean(0.7)
    ? literal(word, random.nextInt(65))
    : generateIndex(context, 64, depth - 1, random.fork());
  const any = (): ModelExpr => generateAddress(context, depth - 1, random.fork());
  const inRow = (descriptor: number): ModelExpr =>
    applyUniform('add', word, arena, literal(word, descriptor * 128 + random.nextInt(8) * 8));
  const [to, from] = op === 'memcpy' ? [inRow(random.pick([0, 2])), inRow(1)] : [any(), any()];
  const second = op === 'memset' ? generateExpression(context, word, depth - 1, random.fork()) : from;
  const args = [to, second, size, literal(word, op === 'memcpy' ? random.pick([1, 4, 8]) : 1)];
  if (op !== 'memcmp') return prim(op, word, args, bindResults(context, [], random));
  // Only the sign of the result is defined.
  const order = local(0, context.createName('t'), bits32);
  const sign = apply(random.pick(['lt', 'eq', 'gt']), bits32, word, [order, literal(bits32, 0)]);
  return sequence([
    prim(op, word, args, bindResults(context, [], random, [order])),
    assign(createTemporary(context, word, random), sign, true),
  ]);
};

/** Copies part of the arena to the stack, changes it and reads it at computed offsets, and copies it back. */
const generateReserve: StatementGenerator = (context, depth, random) => {
  const { word } = context;
  const bytes = random.pick([8, 16, 64]);
  const area = local(0, context.createName('t'), 'pointer');
  const [name, type] = [area.name, pickScalarType(context, random)];
  const generateElementAddress = (): ModelExpr => {
    const elementCount = bytes / type.bytes;
    const position = random.nextBoolean(0.5)
      ? literal(word, random.nextInt(elementCount))
      : generateIndex(context, elementCount, depth - 1, random.fork());
    return applyUniform('add', word, area, applyUniform('mul', word, position, literal(word, type.bytes)));
  };
  const copy = (to: ModelExpr, from: ModelExpr): ModelStmt =>
    prim('memcpy', word, [to, from, literal(word, bytes), literal(word, 1)], bindResults(context, [], random));
  const body = sequence([
    copy(area, generateAddress(context, 0, random.fork())),
    store(type, generateElementAddress(), generateExpression(context, type, depth, random.fork())),
    generateNestedScope(context, random, (inner) => [
      generateForeignCall({ ...inner, lowLevel: true }, depth, random.fork()),
    ]),
    store(type, generateElementAddress(), load(type, generateElementAddress())),
    copy(generateAddress(context, 0, random.fork()), area),
  ]);
  return {
    text: () => `reserve ${bytes / word.bytes} = ${name} ${wrapInBraces(body.text())}`,
    run: (frame) => {
      const { memory } = frame.state;
      frame.values.set(name, memory.toWord(memory.allocate(name, bytes, word.bytes).start));
      body.run(frame);
    },
  };
};

/** C functions whose results are exact, and so the same in every C library. */
const foreignFunctions: readonly [string, Type, number][] = [
  ['floor', float64, 1],
  ['ceilf', float32, 1],
  ['fmod', float64, 2],
  ['fmodf', float32, 2],
  ['fma', float64, 3],
  ['abs', bits32, 1],
  ['llabs', bits64, 1],
];

const NARROW_ARGUMENT_COUNT = 10;

/** Passes narrow integers in registers and on the C stack. The length of their decimal text depends on their extension. */
const generateNarrowArgumentCall: StatementGenerator = (context, depth, random) => {
  const args = Array.from({ length: NARROW_ARGUMENT_COUNT }, () => {
    const type = random.pick([bits8, bits16]);
    return { type, signed: random.nextBoolean(0.5), term: generateExpression(context, type, depth - 2, random.fork()) };
  });
  const results = bindResults(context, [bits32], random);
  const formatArguments = (): string =>
    args.map(({ term, signed }) => term.text() + (signed ? ' "signed"' : '')).join(', ');
  return {
    text: () =>
      `${results.text}foreign "C" snprintf(0::word, 0::word, "${'%d'.repeat(args.length)}", ${formatArguments()});`,
    run: (frame) => {
      const values = args.map(({ type, signed, term }) =>
        BigInt[signed ? 'asIntN' : 'asUintN'](type.bits, term.evaluate(frame)),
      );
      results.set(frame, [BigInt(values.join('').length)]);
    },
  };
};

const generateForeignCall: StatementGenerator = (context, depth, random) => {
  if (random.nextBoolean(0.2)) return generateNarrowArgumentCall(context, depth, random);
  const [name, type, arity] = random.pick(foreignFunctions);
  const args = Array.from({ length: arity }, () => generateExpression(context, type, depth - 1, random.fork()));
  // The absolute value of the minimum integer is undefined in C.
  if (!type.float) args[0] = applyUniform('or', type, args[0], literal(type, 1));
  const safety = random.nextBoolean(0.2) && !context.lowLevel ? ' "safe"' : '';
  const results = bindResults(context, [type], random);
  let callee: CFunction | undefined;
  const invocation: ModelStmt = {
    text: () => `${results.text}foreign "C" ${name}(${formatTerms(args)})${safety};`,
    run: (frame) => {
      callee ??= createLibcFunctions(frame.state.memory, context.word, () => {}).get(name) as CFunction;
      results.set(frame, [BigInt(callee.run(evaluateTerms(args, frame), []) as bigint)]);
    },
  };
  // C does not specify the bits of a NaN result.
  const [result] = results.targets;
  return type.float ? sequence([invocation, assign(result, replaceNaN(type, result))]) : invocation;
};

/** The target and arguments of a call or jump. A quarter are indirect, so that no optimiser can resolve them. */
export function generateInvocation(
  context: GeneratorContext,
  callee: ModelCallee,
  depth: number,
  random: SeededRandom,
) {
  const { word } = context;
  const indirect = random.nextBoolean(0.25);
  if (indirect) context.declarations.add(`section "data" { ${callee.name}_slot: word ${callee.name}; }`);
  const fuel = applyUniform('shra', word, getFuelVariable(word), literal(word, 1));
  const args = [
    fuel,
    ...callee.params.map(({ key, sort }) => generateValue(context, sort, depth - 2, random.forkByKey(key))),
  ];
  return {
    text: (): string => `${indirect ? `(word[${callee.name}_slot])` : callee.name}(${formatTerms(args)})`,
    run: (frame: ModelFrame): bigint[] => callee.invoke(frame.state, evaluateTerms(args, frame)),
  };
}

export const createFuelCheck = (word: Type): ModelExpr =>
  apply('gt', word, word, [getFuelVariable(word), literal(word, 0)]);

function generateCall(outer: GeneratorContext, depth: number, random: SeededRandom): ModelStmt {
  const callee = random.pickKeyed(outer.callees);
  if (callee === undefined) return generateAssignment(outer, depth, random);
  const generate = (context: GeneratorContext): ModelStmt[] => {
    const { text, run } = generateInvocation(context, callee, depth, random.fork());
    const calleeHash = local(0, context.createName('t'), bits64);
    const results = bindResults(context, callee.results, random, [calleeHash]);
    const statement = {
      text: () => `${results.text}call ${text()};`,
      run: (frame: ModelFrame) => results.set(frame, run(frame)),
    };
    return [statement, ...updateHash(context, [calleeHash])];
  };
  return callee.recursive
    ? ifElse(createFuelCheck(outer.word), '', generateNestedScope(outer, random, generate))
    : sequence(generate(outer));
}

const generateAllocation: StatementGenerator = (context, depth, random) => {
  const { box } = context;
  const sorts: ValueSort[] = ['box', ...box.fields];
  const fields = sorts.map((sort) => generateValue(context, sort, depth - 1, random.fork()));
  const shape = random.nextBoolean(0.25) ? box.thunk : box.constructor;
  const old = random.pickKeyed(context.locals.filter(({ sort }) => sort === 'box'));
  // Using the target as a field would create a cycle, so the object is first assigned to a new variable.
  const allocated = createTemporary(context, 'box', random);
  const statement: ModelStmt = {
    text: () =>
      `${context.returned.includes('box') ? 'gcptr ' : ''}${allocated.name} = new ${shape}(${formatTerms(fields)});`,
    run: (frame) =>
      void frame.values.set(allocated.name, BigInt(frame.state.boxes.push(evaluateTerms(fields, frame)) - 1)),
  };
  return old !== undefined && random.nextBoolean(0.7) ? sequence([statement, assign(old, allocated)]) : statement;
};

const generateUnpack: StatementGenerator = (context, _, random) => {
  const closure = generateValue(context, 'box', 0, random.fork());
  const evaluated = context.createName('t');
  const results = bindResults(context, ['box', ...context.box.fields], random);
  return {
    text: () =>
      `${evaluated} = eval ${closure.text()};\n${results.text}unpack ${context.box.constructor}(${evaluated});`,
    run: (frame) => results.set(frame, frame.state.boxes[Number(closure.evaluate(frame))]),
  };
};

/** Keeps a box only in a static root during an allocation, which collects in the checking mode. */
const generateRootRoundTrip: StatementGenerator = (context, depth, random) => {
  const roots = `${context.procedure}_roots`;
  context.declarations.add(`section "bss" roots { ${roots}: word[4]; }`);
  const slot = `gcptr[${roots} + ${random.nextInt(4) * context.word.bytes}]`;
  const stored = generateValue(context, 'box', 0, random.fork());
  const between = generateNestedScope(context, random, (inner) => [generateAllocation(inner, depth, random.fork())]);
  const loaded = createTemporary(context, 'box', random);
  return {
    text: () => `${slot} = ${stored.text()};\n${between.text()}\ngcptr ${loaded.name} = ${slot};`,
    run: (frame) => {
      const box = stored.evaluate(frame);
      between.run(frame);
      frame.values.set(loaded.name, box);
    },
  };
};

export const statementGenerators = {
  rootRoundTrip: generateRootRoundTrip,
  assignment: generateAssignment,
  storage: generateStore,
  diamond: generateIf,
  computation: generatePurePrimitive,
  atomic: generateAtomic,
  bulk: generateBulkMemory,
  reservation: generateReserve,
  foreign: generateForeignCall,
  call: generateCall,
  allocation: generateAllocation,
  opening: generateUnpack,
};
