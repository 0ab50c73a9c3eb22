/**
 * Random functions over unboxed sums. GHC gives the alternatives' fields shared slots, so one register or word of stack
 * is written at one type and read at another.
 */
import type { NodeParameters } from '../cmm/parameters';
import { SeededRandom } from '../random';
import { generateExpression, type UnboxedKind, type UnboxedVariable } from './expressions';

/** A type of field, and how to convert it from and to an expression of its kind. */
interface Field {
  readonly type: string;
  readonly kind: UnboxedKind;
  readonly wrap?: string;
  readonly unwrap?: string;
}

const float: Field = { type: 'Float#', kind: 'F' };
const double: Field = { type: 'Double#', kind: 'D' };

const fields: readonly Field[] = [
  float,
  float,
  float,
  double,
  { type: 'Int#', kind: 'I' },
  { type: 'Word#', kind: 'W' },
  { type: 'Int', kind: 'I', wrap: 'I#', unwrap: '(\\(I# u) -> u)' },
  { type: 'Int', kind: 'I', wrap: '(\\u -> opaque (I# u))', unwrap: '(\\(I# u) -> u)' },
];

type Sum = readonly (readonly Field[])[];

/** GHC panics when it moves a `Float#` from a slot for doubles to one for floats, so a sum has only the first kind. */
function generateSumType(random: SeededRandom): Sum {
  const sum = Array.from({ length: random.pick([1, 1, 2]) }, () =>
    Array.from({ length: random.pick([0, 1, 1, 1, 2, 4]) }, () => random.pick(fields)),
  );
  const slots = Math.max(...sum.map((each) => each.filter((field) => field === float || field === double).length));
  return sum.toSpliced(random.nextInt(sum.length + 1), 0, new Array(slots).fill(double));
}

const formatTuple = (parts: readonly string[]): string => `(# ${parts.join(', ')} #)`;
const formatAlternative = (sum: Sum, alternativeIndex: number, parts: readonly string[]): string =>
  `(# ${'| '.repeat(alternativeIndex)}${formatTuple(parts)}${' |'.repeat(sum.length - 1 - alternativeIndex)} #)`;

function generateSumValue(sum: Sum, scope: readonly UnboxedVariable[], depth: number, random: SeededRandom): string {
  const generateAlternative = (): string => {
    const alternativeIndex = random.nextInt(sum.length);
    const values = sum[alternativeIndex].map(
      ({ kind, wrap = '' }) => `${wrap} ${generateExpression(scope, kind, depth, random.fork())}`,
    );
    return formatAlternative(sum, alternativeIndex, values);
  };
  // At a join GHC converts each field to its slot's type, so most values are constructed without branching.
  return random.nextBoolean(0.8)
    ? generateAlternative()
    : `(case andI# n 3# of { 0# -> ${generateAlternative()}; 1# -> ${generateAlternative()}; _ -> ${generateAlternative()} })`;
}

/** A `case` whose alternatives add their fields to the scope. */
function generateCase(
  sum: Sum,
  scrutinee: string,
  outer: readonly UnboxedVariable[],
  random: SeededRandom,
  generateBody: (scope: readonly UnboxedVariable[]) => string,
): string {
  const branches = sum.map((alternative, alternativeIndex) => {
    const names = alternative.map((_, index) => `x${outer.length + index}`);
    const bound = alternative.map(({ kind, unwrap = '' }, index) => ({
      key: random.next(),
      name: `(${unwrap} ${names[index]})`,
      kind,
    }));
    return `${formatAlternative(sum, alternativeIndex, names)} -> ${generateBody([...outer, ...bound])}`;
  });
  return `(case ${scrutinee} of { ${branches.join('; ')} })`;
}

const formatChecksum = (scope: readonly UnboxedVariable[]): string =>
  scope.reduce((text, { name, kind }) => `(mix ${text} (hash${kind} ${name}))`, '0##');

/**
 * Generates one function for each of `nodes`. Returns their definitions, and an `Int` that calls each with the variable
 * `n`.
 */
export function generateSumFunctions(
  nodes: readonly NodeParameters[],
  prefix: string,
): { definitions: string; root: string } {
  const typeRandom = new SeededRandom(nodes[0].seed);
  const sum = generateSumType(typeRandom);
  // GHC packs the floats of a boxed sum more tightly than its info table says, and its own code then crashes.
  const mayBox = !sum.flat().includes(float);
  const [type, box] = [`S${prefix}`, `B${prefix}`];
  const functions = nodes.map(({ seed }, index) => ({ key: seed, name: `${prefix}_${index}` }));
  const fuel: UnboxedVariable = { key: 0, name: 'n', kind: 'I' };
  const definitions = functions.map(({ name }, index) => {
    const random = new SeededRandom(~nodes[index].seed);
    const value = (scope: readonly UnboxedVariable[]): string =>
      random.nextBoolean(0.25)
        ? random.pick(['s', 't'])
        : generateSumValue(sum, scope, Math.min(nodes[index].depth, 1), random);
    const call = (scope: readonly UnboxedVariable[]): string => {
      const callee = random.nextBoolean(0.5) ? name : random.pickKeyed(functions)?.name;
      return `${random.nextBoolean(0.1) ? 'opaque ' : ''}${callee} (n -# 1#) ${value(scope)} ${value(scope)}`;
    };
    const step = (scope: readonly UnboxedVariable[]): string =>
      random.pick([
        () => call(scope),
        () => generateCase(sum, call(scope), scope, random, value),
        () => (mayBox ? `(case opaque (${box} ${value(scope)}) of ${box} s -> ${call(scope)})` : call(scope)),
      ])();
    return `${random.nextBoolean(0.5) ? `{-# NOINLINE ${name} #-}\n` : ''}${name} :: Int# -> ${type} -> ${type} -> ${type}
${name} n s t
  | isTrue# (n <=# 0#) = ${value([fuel])}
  | otherwise = ${generateCase(sum, random.pick(['s', 't']), [fuel], random, step)}\n`;
  });
  const uses = functions.map(({ name }) => {
    const call = `${name} (andI# n 15#) ${generateSumValue(sum, [fuel], 1, typeRandom)} ${generateSumValue(sum, [fuel], 1, typeRandom)}`;
    return generateCase(
      sum,
      call,
      [],
      typeRandom,
      (scope) => `I# (word2Int# ${formatChecksum(scope)} +# ${typeRandom.nextInt(100)}#)`,
    );
  });
  const alternatives = sum.map((alternative) => formatTuple(alternative.map((field) => field.type)));
  return {
    definitions: `type ${type} = (# ${alternatives.join(' | ')} #)\ndata ${box} = ${box} ${type}\n${definitions.join('\n')}`,
    root: `(case n of I# n -> see [${uses.join(', ')}])`,
  };
}
