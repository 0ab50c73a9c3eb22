/** Low-level procedures, as GHC writes them: they compute in argument registers and stack slots, and jump to one another. */
import { bits64, float32, float64, type Type } from '../../../cmm/ir/types';
import type { SeededRandom } from '../random';
import { generateExpression, pickScalarType } from './expressions';
import { generateArrayLoop } from './loops';
import { assign, literal, local, type ModelStmt, type ModelVariable, sequence, wrapInBraces } from './model';
import {
  type GeneratorContext,
  generateNestedScope,
  hashStore,
  hashVariable,
  type StatementGenerator,
  statementGenerators,
  updateHash,
} from './statements';

const FRAME_BYTES = 32;

/** F and D registers of the same number may share a machine register, so each number is used for one of them. */
function pickLocations(context: GeneratorContext, random: SeededRandom): ModelVariable[] {
  const listNumbers = (count: number): number[] => Array.from({ length: count }, (_, index) => index + 1);
  const locations: [string, Type][] = [
    ...listNumbers(9).map((number): [string, Type] => [`R${number}`, context.word]),
    ...listNumbers(6).map((number): [string, Type] =>
      random.nextBoolean(0.5) ? [`F${number}`, float32] : [`D${number}`, float64],
    ),
    ['L1', bits64],
    ...listNumbers(FRAME_BYTES / 8).map((number): [string, Type] => {
      const type = pickScalarType(context, random);
      return [`${type.name}[Sp + ${8 * (number - 1)}]`, type];
    }),
  ];
  return random
    .pickSubset(locations, random.pick([0.2, 0.4, 0.9]))
    .map(([name, type]) => local(random.next(), name, type));
}

export const generateLowLevelCall: StatementGenerator = (outer, depth, random) => {
  const { assignment, storage, diamond, computation, atomic, bulk, foreign } = statementGenerators;
  const generators = [
    assignment,
    assignment,
    assignment,
    assignment,
    storage,
    diamond,
    computation,
    computation,
    atomic,
    bulk,
    foreign,
    generateArrayLoop,
  ];
  const name = `${outer.procedure}_${outer.createName('low')}`;
  const locations = pickLocations(outer, random.fork());
  const passed = locations.filter(() => random.nextBoolean(0.8));
  const createContext = (locals: ModelVariable[]): GeneratorContext => ({
    ...outer,
    locals,
    callees: [],
    types: [...outer.types, outer.word],
    lowLevel: true,
  });
  const generateBody = (context: GeneratorContext, hashed: readonly ModelVariable[], stream: SeededRandom): ModelStmt =>
    sequence([
      assign(hashVariable, literal(bits64, 0), true),
      generateNestedScope(context, stream, (inner) =>
        Array.from({ length: depth }, () => stream.pick(generators)(inner, depth - 1, stream.fork())),
      ),
      ...updateHash(context, hashed),
      hashStore,
    ]);
  const start = locations.map((location) =>
    assign(location, generateExpression(createContext([]), location.sort as Type, 0, random.fork())),
  );
  const first = sequence([
    ...start,
    generateBody(
      createContext(locations),
      locations.filter((location) => !passed.includes(location)),
      random.fork(),
    ),
  ]);
  const second = generateBody(createContext(passed), passed, random.fork());

  const live = passed.map((location) => location.name).filter((location) => !location.includes('['));
  const [setUp, target] = random.pick([
    ['', `${name}_next`],
    ['', `word[${name}_slot]`],
    [`R10 = word[${name}_slot];\n`, 'R10'],
  ]);
  outer.declarations.add(`section "data" { ${name}_slot: word ${name}_next; }`);
  outer.declarations.add(
    () =>
      `${name} ${wrapInBraces(`Sp = Sp - ${FRAME_BYTES};\n${first.text()}\n${setUp}jump ${target} [${live.join(', ')}];`)}`,
  );
  outer.declarations.add(
    () => `${name}_next ${wrapInBraces(`${second.text()}\nSp = Sp + ${FRAME_BYTES};\njump word[Sp] [];`)}`,
  );
  return {
    text: () => `call ${name}();`,
    run: ({ state }) => sequence([first, second]).run({ state, values: new Map() }),
  };
};
