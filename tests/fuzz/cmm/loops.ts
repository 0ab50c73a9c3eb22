/** Loops over arrays, of the kinds that are vectorised: maps, folds and searches, with arrays that may overlap. */
import { bits8, bits16, bits64, type Type } from '../../../cmm/ir/types';
import type { SeededRandom } from '../random';
import {
  type ExpressionScope,
  generateComparison,
  generateCondition,
  generateConstantBits,
  generateConversion,
  generateExpression,
  generateIndex,
  generateValue,
  isType,
  pickIntegerType,
  pickScalarType,
} from './expressions';
import {
  ARENA_BYTES,
  apply,
  applyUniform,
  assign,
  literal,
  load,
  local,
  type ModelExpr,
  type ModelStmt,
  type ModelVariable,
  POINTER_RANGE,
  sequence,
  store,
  type ValueSort,
  wrapInBraces,
} from './model';
import { createTemporary, type GeneratorContext, ifElse, type StatementGenerator } from './statements';

/** The maximum size of an array. Two disjoint arrays fit in the arena at any valid start offsets. */
const MAX_ARRAY_BYTES = ARENA_BYTES / 2 - POINTER_RANGE;

/** Up to `MAX_ARRAY_BYTES / bytes`, and often enough for several iterations with the widest vectors. */
function generateTripCount(scope: ExpressionScope, bytes: number, random: SeededRandom): ModelExpr {
  const third = MAX_ARRAY_BYTES / 3 / bytes;
  const fixed = literal(scope.word, random.nextBoolean(0.6) ? 2 * third : random.nextInt(2 * third));
  return random.nextBoolean(0.15)
    ? fixed
    : applyUniform('add', scope.word, generateIndex(scope, third, 1, random), fixed);
}

/** What the parts of one loop's body share. */
interface LoopContext {
  /** Its temporaries outlive the loop. */
  readonly context: GeneratorContext;
  /** The variables that an iteration may read. */
  readonly inner: ExpressionScope & { readonly locals: ModelVariable[] };
  readonly from: Type;
  readonly to: Type;
  /** The two elements that each iteration loads first. */
  readonly elements: readonly ModelVariable[];
  readonly counter: ModelVariable;
  readonly depth: number;
  readonly setUp: ModelStmt[];
  /** The address of this iteration's element in one of the arrays. */
  generateElementAddress(type: Type, random: SeededRandom): ModelExpr;
}

/** A statement, or a test that exits the loop. */
type LoopStep = ModelStmt | { readonly exitCondition: ModelExpr };
type StepGenerator = (body: LoopContext, random: SeededRandom) => LoopStep;

const generateElementValue = ({ inner, to, depth }: LoopContext, random: SeededRandom): ModelExpr =>
  generateExpression(inner, to, depth, random.fork());
const generateElementCondition = ({ inner, from }: LoopContext, random: SeededRandom): ModelExpr =>
  generateCondition({ ...inner, types: [from] }, 1, random.fork());

/** Creates a loop-carried variable. `readProbability` is the probability that the rest of the body may read it. */
function createCarriedVariable(
  { context, inner, setUp }: LoopContext,
  type: Type,
  readProbability: number,
  random: SeededRandom,
): ModelVariable {
  const first = random.nextBoolean(0.5)
    ? literal(type, random.nextInt(2))
    : generateExpression(context, type, 0, random.fork());
  const variable = createTemporary(context, type, random);
  setUp.push(assign(variable, first, true));
  if (random.nextBoolean(readProbability)) inner.locals.push(variable, variable);
  return variable;
}

const generateStore: StepGenerator = (body, random) => {
  const elementAddress = body.generateElementAddress(body.to, random);
  const write = (address: ModelExpr): ModelStmt => store(body.to, address, generateElementValue(body, random));
  if (random.nextBoolean(0.65)) return write(elementAddress);
  const elseAddress = random.pick([
    elementAddress,
    elementAddress,
    body.generateElementAddress(body.to, random),
    undefined,
    undefined,
  ]);
  const inner = random.nextBoolean(0.2)
    ? ifElse(generateElementCondition(body, random), '', write(elementAddress))
    : write(elementAddress);
  return ifElse(generateElementCondition(body, random), '', inner, elseAddress && write(elseAddress));
};

const generateReload: StepGenerator = (body, random) => {
  const read = assign(random.pick(body.elements), load(body.from, body.generateElementAddress(body.from, random)));
  return random.nextBoolean(0.5) ? read : ifElse(generateElementCondition(body, random), '', read);
};

const generateReduction: StepGenerator = (body, random) => {
  const { to, context } = body;
  const term = generateElementValue(body, random);
  const total = createCarriedVariable(body, to, 0.1, random);
  if (random.nextBoolean(0.25)) {
    const order = to.float ? 'fgt' : random.pick(['lt', 'gt', 'ltu', 'geu'] as const);
    return ifElse(apply(order, to, context.word, [term, total]), '', assign(total, term));
  }
  const op = random.pick(
    to.float ? (['fadd', 'fmax', 'fmul'] as const) : (['add', 'add', 'sub', 'xor', 'max', 'minu'] as const),
  );
  const step = assign(total, applyUniform(op, to, total, term));
  return random.nextBoolean(0.2) ? ifElse(generateElementCondition(body, random), '', step) : step;
};

/** As GHC folds narrow elements: in a variable of 64 bits, which the vectoriser narrows. */
const generateWideReduction: StepGenerator = (body, random) => {
  const { inner, context } = body;
  const narrow = random.pick([bits8, bits16]);
  const small = random.pick([
    () => generateConversion(generateExpression(inner, narrow, 0, random.fork()), narrow, bits64, random),
    () => generateConversion(generateComparison(inner, 1, random.fork()), context.word, bits64, random),
    () => literal(bits64, random.pick([1, -1, 0xffff, 0x10000])),
  ])();
  const total = createCarriedVariable(body, bits64, 0.2, random);
  const step = assign(total, applyUniform(random.pick(['add', 'add', 'max', 'minu'] as const), bits64, total, small));
  return random.nextBoolean(0.3) ? ifElse(generateElementCondition(body, random), '', step) : step;
};

const generateInduction: StepGenerator = (body, random) => {
  const type = random.pick([pickIntegerType(body.context, random), body.context.word, bits64]);
  const variable = createCarriedVariable(body, type, 0.9, random);
  const step = literal(type, random.nextBoolean(0.6) ? random.nextInt(9) - 4 : generateConstantBits(type, random));
  return assign(variable, applyUniform('add', type, variable, step));
};

/** Carries an element to the next iteration, as a fused zip does. */
const generateRecurrence: StepGenerator = (body, random) => {
  const { from } = body;
  const type = random.nextBoolean(0.5) ? from : body.context.word;
  const kept = random.nextBoolean(0.5)
    ? random.pick(body.elements)
    : load(from, body.generateElementAddress(from, random));
  return assign(createCarriedVariable(body, type, 1, random), generateConversion(kept, from, type, random));
};

const generateSearchExit: StepGenerator = (body, random) => {
  const { from, inner, elements, context } = body;
  const searchKey = generateExpression(inner, from, 0, random);
  const equal = apply(from.float ? 'feq' : 'eq', from, context.word, [elements[0], searchKey]);
  return { exitCondition: random.nextBoolean(0.3) ? generateElementCondition(body, random) : equal };
};

/** Like a bounds check, but with any comparison, scale and limit. */
const generateBoundExit: StepGenerator = ({ context: { word }, counter }, random) => {
  const scaled = applyUniform('mul', word, counter, literal(word, random.pick([1, 1, 1, 2, 8, -1, -3])));
  const bound = literal(
    word,
    random.nextBoolean(0.6) ? random.nextInt(MAX_ARRAY_BYTES) - 64 : generateConstantBits(word, random),
  );
  const op = random.pick(['eq', 'lt', 'le', 'gt', 'ge', 'ltu', 'leu', 'gtu', 'geu'] as const);
  return { exitCondition: apply(op, word, word, random.nextBoolean(0.7) ? [scaled, bound] : [bound, scaled]) };
};

const mainGenerators = [
  generateStore,
  generateStore,
  generateStore,
  generateReduction,
  generateReduction,
  generateWideReduction,
];
const extraGenerators = [
  generateStore,
  generateReload,
  generateWideReduction,
  generateInduction,
  generateInduction,
  generateRecurrence,
  generateSearchExit,
  generateSearchExit,
  generateBoundExit,
  generateBoundExit,
];

/** A search is scanned ahead when its counter passes a multiple of 256, and a counter may overflow. */
function pickInitialCounter({ bits }: Type, random: SeededRandom): bigint {
  const edge = random.pick([0n, 256n, 1n << BigInt(bits - 1)]);
  return random.nextBoolean(0.4) ? 0n : edge - BigInt(random.pick([2, 5, 40, 400]));
}

export const generateArrayLoop: StatementGenerator = (context, depth, random) => {
  const { word } = context;
  const from = pickScalarType(context, random);
  const to = random.nextBoolean(0.5) ? from : pickScalarType(context, random);
  const name = context.createName('loop');
  const variable = (suffix: string, sort: ValueSort): ModelVariable => local(random.next(), `${name}_${suffix}`, sort);
  const plus = (term: ModelExpr, amount: number | bigint): ModelExpr =>
    applyUniform('add', word, term, literal(word, amount));
  const [count, end] = [variable('count', word), variable('end', word)];
  const elements = [variable('a', from), variable('b', from)];
  const bases = ['p', 'q', 'r'].map((suffix) => variable(suffix, 'pointer'));
  const setUp = [
    assign(count, generateTripCount(context, Math.max(from.bytes, to.bytes), random.fork())),
    ...bases.map((base) => {
      const start = generateValue(context, 'pointer', random.nextInt(2), random.fork());
      return assign(base, random.nextBoolean(0.4) ? plus(start, ARENA_BYTES / 2) : start);
    }),
  ];
  const invariant = random.pickKeyed(context.locals.filter(({ sort }) => isType(sort) && sort.lanes === 1));
  // The counter outlives the loop, so that a search shows where it stopped.
  const counter = createTemporary(context, word, random);
  const first = pickInitialCounter(word, random);
  // The end index may be decremented towards the counter, as in a reversal.
  const decrementsEnd = random.nextBoolean(0.15);
  setUp.push(
    assign(counter, literal(word, first), true),
    assign(end, plus(decrementsEnd ? applyUniform('add', word, count, count) : count, first)),
  );
  const getElementIndex = (backwards: boolean): ModelExpr =>
    backwards ? applyUniform('sub', word, plus(count, first - 1n), counter) : plus(counter, -first);
  const backwards = random.nextBoolean(0.15);
  const locals = [...elements, ...(invariant ? [invariant] : []), ...(random.nextBoolean(0.2) ? [counter] : [])];
  const body: LoopContext = {
    context,
    inner: { ...context, types: [from, to], locals, rarelyLoads: true },
    from,
    to,
    elements,
    counter,
    depth: Math.min(depth, 2),
    setUp,
    generateElementAddress: ({ bytes }, stream) => {
      const offset = applyUniform(
        'mul',
        word,
        getElementIndex(backwards !== stream.nextBoolean(0.05)),
        literal(word, bytes),
      );
      return applyUniform('add', word, stream.pick(bases), offset);
    },
  };

  const steps: LoopStep[] = [];
  const generators = Array.from({ length: random.pick([0, 1, 1, 2, 3]) }, () => random.pick(extraGenerators));
  if (!generators.includes(generateSearchExit) || random.nextBoolean(0.5)) generators.push(random.pick(mainGenerators));
  for (const generate of generators) steps.splice(random.nextInt(steps.length + 1), 0, generate(body, random.fork()));
  steps.unshift(...elements.map((each) => assign(each, load(from, body.generateElementAddress(from, random)))));
  steps.push(assign(counter, plus(counter, 1)), ...(decrementsEnd ? [assign(end, plus(end, -1))] : []));
  steps.unshift({ exitCondition: apply(random.pick(['ge', 'geu', 'eq']), word, word, [counter, end]) });

  const start = sequence(setUp);
  const nest = (rest: string, loopStep: LoopStep): string =>
    'exitCondition' in loopStep
      ? `if (!(${loopStep.exitCondition.text()})) ${wrapInBraces(rest)}`
      : `${loopStep.text()}\n${rest}`;
  return {
    text: () => `${start.text()}\n${name}:\n${steps.reduceRight(nest, `goto ${name};`)}`,
    run: (frame) => {
      start.run(frame);
      for (;;) {
        frame.state.steps += steps.length;
        for (const loopStep of steps) {
          if (!('exitCondition' in loopStep)) loopStep.run(frame);
          else if (loopStep.exitCondition.evaluate(frame) !== 0n) return;
        }
      }
    },
  };
};
