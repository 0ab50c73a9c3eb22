/** Random terminators. Any block may branch to any other, so irreducible loops are common. */
import type { SeededRandom } from '../random';
import {
  generateCondition,
  generateConstantBits,
  generateExpression,
  generateValue,
  isType,
  pickIntegerType,
} from './expressions';
import {
  apply,
  applyUniform,
  assign,
  formatTerms,
  getSortName,
  literal,
  local,
  type ModelExpr,
  type ModelFrame,
  type ModelVariable,
  sequence,
  type ValueSort,
  wrapInBraces,
} from './model';
import {
  createFuelCheck,
  type GeneratorContext,
  generateInvocation,
  getFuelVariable,
  hashStore,
  hashVariable,
  pickBranchHint,
  updateHash,
} from './statements';

export interface BlockLabel {
  readonly key: number;
  readonly index: number;
}

/** A target block, or the procedure's results, or undefined to fall through to the next block. */
type Successor = BlockLabel | bigint[] | undefined;

export interface ModelTerminator {
  text(): string;
  run(frame: ModelFrame): Successor;
}

export interface TerminatorContext {
  readonly currentBlock: BlockLabel;
  readonly labels: readonly BlockLabel[];
  readonly results: readonly ValueSort[];
}

const createConditional = (test: ModelExpr, hint: string, terminator: ModelTerminator): ModelTerminator => ({
  text: () => `if (${test.text()})${hint} ${wrapInBraces(terminator.text())}`,
  run: (frame) => (test.evaluate(frame) !== 0n ? terminator.run(frame) : undefined),
});

/**
 * A terminator that the program never takes. Its block has no successor and no jump, so even the registers that every jump
 * passes are dead there.
 */
function createNonReturningTerminator(random: SeededRandom): ModelTerminator {
  const text = random.pick(['foreign "C" abort() never returns;', 'foreign "C" exit(3);', 'unreachable;']);
  return {
    text: () => text,
    run: () => {
      throw new Error(`the model reached the non-returning exit \`${text}\``);
    },
  };
}

/** An assertion that always holds, though the compiler cannot prove it: the fuel parameter is far below 2^30. */
function createAssertion({ word }: GeneratorContext, random: SeededRandom): ModelTerminator {
  const compareFuel = (op: 'gt' | 'le'): ModelExpr =>
    apply(op, word, word, [getFuelVariable(word), literal(word, 2 ** 30)]);
  const failure = createNonReturningTerminator(random);
  if (random.nextBoolean(0.3)) return createConditional(compareFuel('gt'), pickBranchHint(random), failure);
  // As the else branch, the failure block comes after the rest of the procedure in reverse postorder.
  const holds = compareFuel('le');
  return {
    text: () => `if (${holds.text()}) {} else ${wrapInBraces(failure.text())}`,
    run: (frame) => (holds.evaluate(frame) === 0n ? failure.run(frame) : undefined),
  };
}

function generateGoto(
  { word }: GeneratorContext,
  { currentBlock, labels }: TerminatorContext,
  random: SeededRandom,
): ModelTerminator {
  const to = random.pickKeyed(labels) as BlockLabel;
  const plain: ModelTerminator = { text: () => `goto block${to.index};`, run: () => to };
  if (to.index > currentBlock.index) return plain;
  const decrementFuel = assign(
    getFuelVariable(word),
    applyUniform('sub', word, getFuelVariable(word), literal(word, 1)),
  );
  const tested = createConditional(createFuelCheck(word), '', plain);
  return {
    text: () => `${decrementFuel.text()}\n${tested.text()}`,
    run: (frame) => {
      decrementFuel.run(frame);
      return tested.run(frame);
    },
  };
}

export function generateReturn(
  context: GeneratorContext,
  results: readonly ValueSort[],
  depth: number,
  random: SeededRandom,
): ModelTerminator {
  const hashUpdates = sequence(
    updateHash(
      context,
      context.locals.filter(({ key }) => random.forkByKey(key).nextBoolean(0.8)),
    ),
  );
  const values = [hashVariable, ...results.map((sort) => generateValue(context, sort, depth - 1, random.fork()))];
  return {
    text: () => `${hashUpdates.text()}\nreturn (${formatTerms(values)});`.trimStart(),
    run: (frame) => {
      hashUpdates.run(frame);
      return values.map((value) => value.evaluate(frame));
    },
  };
}

/** The largest frame that the bitmap of a RET_SMALL can describe on every target. */
const MAX_SMALL_FRAME_BYTES = 27 * 4;

/** Runs `terminator` under a pushed frame, whose code reads its fields and the results, and returns new results. */
function generatePush(
  context: GeneratorContext,
  results: readonly ValueSort[],
  terminator: ModelTerminator,
  depth: number,
  random: SeededRandom,
): ModelTerminator {
  const name = `${context.procedure}_${context.createName('frame')}`;
  const createBinders = (sorts: readonly ValueSort[], prefix: string): ModelVariable[] =>
    sorts.map((sort, position) => local(random.next(), `${prefix}${position}`, sort));
  const sorts = [...context.types, ...context.locals.map(({ sort }) => sort)];
  const getSlotBytes = (sort: ValueSort): number => (isType(sort) ? Math.max(8, sort.bytes) : 8);
  let remainingBytes = MAX_SMALL_FRAME_BYTES;
  const fitting = random.pickSubset(sorts, 0.3).filter((sort) => {
    remainingBytes -= getSlotBytes(sort);
    return remainingBytes >= 0;
  });
  const fields = createBinders(fitting, 'field');
  const received = createBinders(results, 'result');
  const values = fields.map(({ sort }) => generateValue(context, sort, depth - 1, random.fork()));
  const code = generateReturn({ ...context, locals: [...fields, ...received] }, results, 1, random.fork());
  const formatParameters = (all: readonly ModelVariable[]): string =>
    all.map((each) => `${getSortName(each.sort)} ${each.name}`).join(', ');
  context.declarations.add(
    () =>
      `INFO_TABLE_RET(${name}, RET_SMALL, word info, ${formatParameters(fields)}) return (${formatParameters([hashVariable, ...received])}) ${wrapInBraces(code.text())}`,
  );
  return {
    text: () => `push (${name}_info, ${formatTerms(values)}) ${wrapInBraces(terminator.text())}`,
    run: (frame) => {
      const all = [...values.map((value) => value.evaluate(frame)), ...(terminator.run(frame) as bigint[])];
      const bound = [...fields, hashVariable, ...received].map((each, position) => [each.name, all[position]] as const);
      return code.run({ state: frame.state, values: new Map(bound) });
    },
  };
}

function generateTailCall(
  context: GeneratorContext,
  { results }: TerminatorContext,
  depth: number,
  random: SeededRandom,
): ModelTerminator | undefined {
  const callee = random.pickKeyed(context.callees.filter((each) => each.results === results));
  if (callee === undefined) return undefined;
  const { text, run } = generateInvocation(context, callee, depth, random);
  const plain: ModelTerminator = {
    text: () => `${hashStore.text()}\njump ${text()};`,
    run: (frame) => {
      hashStore.run(frame);
      return run(frame);
    },
  };
  const jump = random.nextBoolean(0.25) ? generatePush(context, results, plain, depth, random.fork()) : plain;
  return callee.recursive ? createConditional(createFuelCheck(context.word), '', jump) : jump;
}

/** Dense cases become jump tables and sparse ones trees. Dense ones may cover the range and have no default. */
function generateSwitch(
  context: GeneratorContext,
  terminatorContext: TerminatorContext,
  depth: number,
  random: SeededRandom,
): ModelTerminator {
  const type = pickIntegerType(context, random);
  const raw = generateExpression(context, type, depth, random.fork());
  const dense = random.nextBoolean(0.6);
  const size = random.pick([2, 4, 8, 16]);
  const isExhaustive = dense && random.nextBoolean(0.3);
  const first = random.nextBoolean(0.6) ? 0n : generateConstantBits(type, random);
  const masked = applyUniform('and', type, raw, literal(type, isExhaustive ? size - 1 : 2 * size - 1));
  const value =
    dense && (isExhaustive || random.nextBoolean(0.7)) ? applyUniform('add', type, masked, literal(type, first)) : raw;
  const drawn = Array.from({ length: size }, (_, position) =>
    dense ? first + BigInt(position) : generateConstantBits(type, random),
  );
  const cases = [...new Set(drawn.map((each) => BigInt.asIntN(type.bits, each)))].filter(
    (_, position) => isExhaustive || position === 0 || random.nextBoolean(0.85),
  );
  const branches = Array.from({ length: 2 + random.nextInt(4) }, () => ({
    values: [] as bigint[],
    exit: generateGoto(context, terminatorContext, random),
  }));
  for (const each of cases) random.pick(branches).values.push(each);
  const impossibleDefault = random.nextBoolean(0.5) ? createNonReturningTerminator(random) : undefined;
  const defaultCase = isExhaustive ? impossibleDefault : generateGoto(context, terminatorContext, random);
  return {
    text: () => {
      const lines = branches
        .filter(({ values }) => values.length > 0)
        .map(({ values, exit: terminator }) => `case ${values.join(', ')}: ${wrapInBraces(terminator.text())}`);
      if (defaultCase) lines.push(`default: ${wrapInBraces(defaultCase.text())}`);
      return `switch (${value.text()}) ${wrapInBraces(lines.join('\n'))}`;
    },
    run: (frame) => {
      const scrutinee = value.evaluate(frame);
      return (branches.find(({ values }) => values.includes(scrutinee))?.exit ?? defaultCase)?.run(frame);
    },
  };
}

export function generateTerminator(
  context: GeneratorContext,
  terminatorContext: TerminatorContext,
  depth: number,
  random: SeededRandom,
): ModelTerminator | undefined {
  const roll = random.nextInt(13);
  const makeConditional = (terminator: ModelTerminator | undefined): ModelTerminator | undefined =>
    terminator &&
    createConditional(generateCondition(context, depth, random.fork()), pickBranchHint(random), terminator);
  if (roll === 12) return createAssertion(context, random);
  if (depth === 0) return roll < 4 ? generateGoto(context, terminatorContext, random) : undefined;
  if (roll < 7) return makeConditional(generateGoto(context, terminatorContext, random));
  if (roll < 9) return generateSwitch(context, terminatorContext, depth, random);
  if (roll < 10) {
    const { results } = terminatorContext;
    const terminator = generateReturn(context, results, depth, random.fork());
    return makeConditional(
      random.nextBoolean(0.2) ? generatePush(context, results, terminator, depth, random.fork()) : terminator,
    );
  }
  const jump = generateTailCall(context, terminatorContext, depth, random.fork());
  return roll < 11 ? makeConditional(jump) : jump;
}
