/**
 * Generates a program from its parameters, evaluates its expected output, and combines programs into one source file.
 */
import { InterpreterMemory } from '../../../cmm/interpreter/memory';
import {
  bits8,
  bits16,
  bits32,
  bits64,
  float32,
  float64,
  getLaneType,
  getVectorType,
  type Type,
} from '../../../cmm/ir/types';
import type { Target } from '../../../cmm/target';
import { SeededRandom } from '../random';
import { generateReturn, generateTerminator } from './exits';
import { generateConstantBits, generateValue } from './expressions';
import { generateArrayLoop } from './loops';
import { generateLowLevelCall } from './low-level';
import {
  ARENA_BYTES,
  assign,
  formatTerms,
  getSortName,
  literal,
  local,
  type ModelState,
  type ModelVariable,
  RESTART,
  sequence,
  type ValueSort,
  wrapInBraces,
} from './model';
import type { ProcedureParameters, ProgramParameters } from './parameters';
import {
  type GeneratorContext,
  generateNestedScope,
  getFuelVariable,
  hashVariable,
  initialiseVariable,
  type ModelCallee,
  type StatementGenerator,
  statementGenerators,
} from './statements';

export interface GeneratedProgram {
  /** The procedure to call. */
  readonly root: string;
  readonly text: string;
  /** One line for each input. */
  readonly expected: readonly string[];
}

export interface GeneratorOptions {
  readonly target: Target;
  /** The sizes of vector to use, in bytes. */
  readonly vectorBytes: readonly number[];
  /** Whether loops will be vectorised, so that many programs should be dense in them. */
  readonly vectorising: boolean;
}

/** Compiling costs far more than running, so each program runs on several contents of the arena. */
export const INPUT_COUNT = 2;
const FUEL = 7;
const MAX_STEPS = 20_000;
const STEP_LIMIT_EXCEEDED = Symbol('step limit exceeded');

const scalars = [bits8, bits16, bits32, bits64, float32, float64];

const { assignment, storage, diamond, computation, atomic, bulk, reservation, foreign, call, allocation, opening } =
  statementGenerators;

/** Each program takes only a few of these, so that some programs are dense in each. */
const optionalGenerators: readonly StatementGenerator[][] = [
  ...[
    diamond,
    computation,
    atomic,
    bulk,
    reservation,
    foreign,
    call,
    call,
    generateArrayLoop,
    generateLowLevelCall,
  ].map((generator) => [generator]),
  [allocation, opening, statementGenerators.rootRoundTrip],
];

/** The arena's contents for each input in turn, as 64-bit words that are packed with edge values of one type. */
const inputWords: readonly bigint[] = Array.from({ length: (INPUT_COUNT * ARENA_BYTES) / 8 }, (_, index) => {
  const random = new SeededRandom(index);
  const type = random.pick(scalars);
  return BigInt.asIntN(64, generateConstantBits(type.bits === 64 ? type : getVectorType(type, 64 / type.bits), random));
});

type SharedContext = Omit<GeneratorContext, 'locals' | 'callees' | 'createName' | 'procedure'>;

interface Procedure extends Omit<ModelCallee, 'recursive'> {
  text(): string;
}

function defineProcedure(
  parameters: ProcedureParameters,
  signature: Pick<ModelCallee, 'name' | 'params' | 'results'>,
  shared: SharedContext & Pick<GeneratorContext, 'callees'>,
  style: { readonly sorts: readonly ValueSort[]; readonly statements: readonly StatementGenerator[] },
): Pick<Procedure, 'text' | 'invoke'> {
  const { name, params, results } = signature;
  const random = new SeededRandom(parameters.seed);
  let nameCount = 0;
  const context: GeneratorContext = {
    ...shared,
    procedure: name,
    locals: [...params],
    createName: (prefix) => `${prefix}${nameCount++}`,
  };
  const start = [assign(hashVariable, literal(bits64, 0), true)];
  for (const key of parameters.locals) {
    const stream = new SeededRandom(key);
    const variable = local(key, context.createName('v'), stream.pick(style.sorts));
    start.push(
      initialiseVariable(context, variable, generateValue(context, variable.sort, stream.nextInt(2), stream), stream),
    );
    context.locals.push(variable);
  }
  const prologue = sequence(start);
  const labels = parameters.blocks.map(({ terminator }, index) => ({ key: terminator.seed, index }));
  const blocks = parameters.blocks.map(({ body, terminator }, index) => ({
    body: generateNestedScope(context, new SeededRandom(terminator.seed), (inner) =>
      body.map(({ seed, depth }) => {
        const stream = new SeededRandom(seed);
        return stream.pick(style.statements)(inner, depth, stream);
      }),
    ),
    exit: generateTerminator(
      context,
      { currentBlock: labels[index], labels, results },
      terminator.depth,
      new SeededRandom(terminator.seed),
    ),
  }));
  const epilogue = generateReturn(context, results, 1, random.fork());
  const all: ModelVariable[] = [getFuelVariable(shared.word), ...params];
  const heading = `${random.pick(['', 'local '])}${name}(${all.map((each) => `${getSortName(each.sort)} ${each.name}`).join(', ')})`;
  return {
    text: () => {
      const middle = blocks.flatMap(({ body, exit }, index) => [`block${index}:`, body.text(), exit?.text()]);
      return `${heading} ${wrapInBraces([prologue.text(), ...middle, epilogue.text()].filter(Boolean).join('\n'))}`;
    },
    invoke: (state, args) => {
      const frame = { state, values: new Map(all.map((each, index) => [each.name, args[index]])) };
      prologue.run(frame);
      for (let index = 0; index < blocks.length; ) {
        if (++state.steps > MAX_STEPS) throw STEP_LIMIT_EXCEEDED;
        blocks[index].body.run(frame);
        const next = blocks[index].exit?.run(frame);
        if (Array.isArray(next)) return next;
        index = next?.index ?? index + 1;
      }
      return epilogue.run(frame) as bigint[];
    },
  };
}

function computeExpectedLine(root: Procedure, input: number, nil: readonly bigint[], target: Target): string {
  const memory = new InterpreterMemory(target);
  const { start } = memory.allocate('the arena', ARENA_BYTES, 64);
  for (let offset = 0; offset < ARENA_BYTES; offset += 8)
    memory.store(start + offset, bits64, inputWords[(input * ARENA_BYTES + offset) / 8]);
  const hasExactNaNs = target.architecture === 'x86_64';
  const state: ModelState = { memory, arena: memory.toWord(start), boxes: [nil], hasExactNaNs, steps: 0 };
  let [sum] = root.invoke(state, [BigInt(FUEL)]);
  sum = BigInt.asUintN(64, sum);
  for (let offset = 0; offset < ARENA_BYTES; offset += 8)
    sum = BigInt.asUintN(64, (sum ^ (sum >> 29n)) * 31n + memory.load(start + offset, bits64));
  return sum.toString(16);
}

/** All symbols of the program start with `prefix`. Returns undefined if it exceeds `MAX_STEPS`. */
export function buildProgram(
  parameters: ProgramParameters,
  prefix: string,
  { target, vectorBytes, vectorising }: GeneratorOptions,
): GeneratedProgram | undefined {
  const random = new SeededRandom(parameters.seed);
  const types: Type[] = random.pickSubset(scalars, 0.35);
  const fields = random.pickSubset([...types, ...types], 0.5);
  const [lane, bytes] = [random.pick(scalars), random.pick(vectorBytes)];
  if (random.nextBoolean(0.1) && bytes !== undefined) types.push(getVectorType(lane, bytes / getLaneType(lane).bytes));
  const statements = [assignment, assignment, storage, ...random.pickSubset(optionalGenerators, 0.3).flat()];
  if (vectorising && random.nextBoolean(0.4)) statements.push(generateArrayLoop, generateArrayLoop);
  const allocates = statements.includes(allocation);
  const sorts: ValueSort[] = [...types, ...types, 'pointer', ...(allocates ? (['box', 'box'] as const) : [])];
  const signatures = [[], Array.from({ length: random.pick([1, 2, 3, 12]) }, () => random.pick(sorts))];

  const box = { constructor: `${prefix}Box`, thunk: `${prefix}delayed`, fields };
  const nilFields = fields.map((type) => BigInt.asIntN(type.bits, generateConstantBits(type, random)));
  const nil = { text: () => `${prefix}nil`, evaluate: () => 0n };
  const declarations: GeneratorContext['declarations'] = new Set();
  if (allocates) {
    const binders = ['next', ...fields.map(({ name }, index) => `${name} f${index}`)].join(', ');
    const nameCount = ['next', ...fields.map((_, index) => `f${index}`)].join(', ');
    const constants = formatTerms([nil, ...fields.map((type, index) => literal(type, nilFields[index]))]);
    declarations.add(`constructor ${box.constructor} = ${random.pick([0, 1, 9])} (${binders});`);
    declarations.add(`thunk ${box.thunk} [${binders}] { box = new ${box.constructor}(${nameCount}); return (box); }`);
    declarations.add(`closure ${nil.text()} = ${box.constructor}(${constants});`);
  }

  const heads = parameters.procedures.map(({ seed, params }, index) => ({
    key: seed,
    name: `${prefix}f${index}`,
    params:
      index === 0 ? [] : params.map((key, position) => local(key, `a${position}`, new SeededRandom(key).pick(sorts))),
    results: index === 0 ? signatures[0] : new SeededRandom(~seed).pick(signatures),
    invoke: (state: ModelState, args: readonly bigint[]): bigint[] => procedures[index].invoke(state, args),
  }));
  const procedures: Procedure[] = heads.map((head, index) => {
    const callees = heads.map((callee, position) => ({ ...callee, recursive: position <= index }));
    const shared = { word: target.word, types, nil, box, declarations, callees, returned: signatures[1] };
    const style = { sorts, statements };
    return { ...head, ...defineProcedure(parameters.procedures[index], head, shared, style) };
  });

  for (;;) {
    try {
      const expected = Array.from({ length: INPUT_COUNT }, (_, input) =>
        computeExpectedLine(procedures[0], input, [0n, ...nilFields], target),
      );
      return {
        root: heads[0].name,
        text: [...declarations, ...procedures.map(({ text }) => text)]
          .map((each) => (typeof each === 'string' ? each : each()))
          .join('\n'),
        expected,
      };
    } catch (error) {
      if (error === STEP_LIMIT_EXCEEDED) return undefined;
      if (error !== RESTART) throw error;
    }
  }
}

/** A complete program that prints the `expected` lines of each in turn. */
export function combinePrograms(programs: readonly GeneratedProgram[], { word }: Target): string {
  const rows = Array.from({ length: inputWords.length / 4 }, (_, row) =>
    inputWords
      .slice(row * 4, row * 4 + 4)
      .map((value) => `bits64 0x${BigInt.asUintN(64, value).toString(16)};`)
      .join(' '),
  );
  return `${programs.map(({ text }) => text).join('\n\n')}

section "data" { arena: bits64[${ARENA_BYTES / 8}]; }
section "rodata" { anchor: bits32 arena - anchor; }
section "rodata" ${wrapInBraces(['inputs:', ...rows].join('\n'))}
section "data" { programs: ${programs.map(({ root }) => `word ${root};`).join(' ')} }

main() {
  word run = 0;
next:
  prim %memcpy(arena, inputs + run % ${INPUT_COUNT} * ${ARENA_BYTES}, ${ARENA_BYTES}, 1);
  (bits64 sum) = call (word[programs + run / ${INPUT_COUNT} * ${word.bytes}])(${FUEL}::word);
  word at = arena;
digest:
  sum = (sum ^ (sum >> 29)) * 31 + bits64[at];
  at = at + 8;
  if (at < arena + ${ARENA_BYTES}) { goto digest; }
  foreign "C" printf("%llx\\n", sum);
  foreign "C" fflush(0::word);
  run = run + 1;
  if (run < ${programs.length * INPUT_COUNT}) { goto next; }
  return (0);
}
`;
}
