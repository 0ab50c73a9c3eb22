/** Random statements of a `do` block: primops, loops over arrays that may overlap, `vector` pipelines and lazy lists. */
import type { NodeParameters } from '../cmm/parameters';
import { SeededRandom } from '../random';
import {
  expandTemplate,
  generateExpression,
  type UnboxedKind,
  type UnboxedVariable,
  unboxedKinds,
} from './expressions';

interface Element {
  /** As in `readInt8Array#`. */
  readonly name: string;
  readonly kind: UnboxedKind;
  readonly bytes: number;
}

const elements: readonly Element[] = [
  ...[1, 2, 4, 8].flatMap((bytes): Element[] => [
    { name: `Int${bytes * 8}`, kind: 'I', bytes },
    { name: `Word${bytes * 8}`, kind: 'W', bytes },
  ]),
  { name: 'Double', kind: 'D', bytes: 8 },
  { name: 'Float', kind: 'F', bytes: 4 },
];

/** Generates a statement of a `do` block. To bind a variable, it calls `bindResult` with its kind and gets its name. */
export type DoStatementGenerator = (
  scope: readonly UnboxedVariable[],
  depth: number,
  random: SeededRandom,
  bindResult: (kind: UnboxedKind) => string,
) => string;

const createVariable = (name: string, kind: UnboxedKind, random: SeededRandom): UnboxedVariable => ({
  key: random.next(),
  name,
  kind,
});

/** The arrays `a` and `b` are sometimes the same one, and `p` is the address of `a`. */
function formatAccess(verb: string, { name }: Element, index: string, random: SeededRandom): string {
  const base = random.pick(['a', 'b', 'p']);
  return `${verb}${name}${base === 'p' ? 'OffAddr' : 'Array'}# ${base} ${index}`;
}

const formatRead = (target: string, element: Element, index: string, random: SeededRandom): string =>
  `${element.kind}# ${target} <- io${element.kind} (${formatAccess('read', element, index, random)})`;

const formatWrite = (element: Element, index: string, value: string, random: SeededRandom): string =>
  `io_ (${formatAccess('write', element, index, random)} (${value}))`;

const generateIndex = (scope: readonly UnboxedVariable[], random: SeededRandom): string =>
  random.nextBoolean(0.5) ? `${random.nextInt(32)}#` : expandTemplate('(andI# $I 31#)', scope, 0, random);

const generateBinding: DoStatementGenerator = (scope, depth, random, bindResult) => {
  const kind = random.pick(unboxedKinds);
  return `let { !${bindResult(kind)} = ${generateExpression(scope, kind, depth + 1, random)} }`;
};

const generateRead: DoStatementGenerator = (scope, _, random, bindResult) => {
  const element = random.pick(elements);
  return formatRead(bindResult(element.kind), element, generateIndex(scope, random), random);
};

const generateWrite: DoStatementGenerator = (scope, depth, random) => {
  const element = random.pick(elements);
  return formatWrite(
    element,
    generateIndex(scope, random),
    generateExpression(scope, element.kind, depth, random.fork()),
    random,
  );
};

const generateEffect: DoStatementGenerator = (scope, depth, random, bindResult) => {
  const [offset, other] = [generateIndex(scope, random.fork()), generateIndex(scope, random.fork())];
  const size = random.nextBoolean(0.5)
    ? `${random.nextInt(80)}#`
    : expandTemplate('(andI# $I 63#)', scope, 0, random.fork());
  const value = generateExpression(scope, 'I', depth, random.fork());
  const roll = random.nextInt(4);
  if (roll === 0) return `io_ (copyMutableByteArray# a ${offset} ${random.pick(['a', 'b'])} ${other} ${size})`;
  if (roll === 1) return `io_ (setByteArray# a ${offset} ${size} (andI# ${value} 255#))`;
  const update = `fetch${random.pick(['Add', 'Sub', 'And', 'Nand', 'Or', 'Xor'])}IntArray# b ${offset}`;
  return `I# ${bindResult('I')} <- ioI (${roll === 2 ? update : `casIntArray# b ${offset} ${other}`} ${value})`;
};

const folds: Record<UnboxedKind, readonly string[]> = {
  I: ['(+#)', 'xorI#', '(\\u v -> if isTrue# (u ># v) then u else v)'],
  W: ['plusWord#', 'or#', '(\\u v -> if isTrue# (ltWord# u v) then u else v)'],
  D: ['(+##)', '(\\u v -> if isTrue# (u >## v) then u else v)'],
  F: ['plusFloat#'],
};

const comparisons: Record<UnboxedKind, readonly string[]> = {
  I: ['(==#)', '(==#)', '(<#)', '(>=#)'],
  W: ['eqWord#', 'eqWord#', 'ltWord#', 'gtWord#'],
  D: ['(==##)', '(<##)'],
  F: ['eqFloat#', 'gtFloat#'],
};

const generateLoop: DoStatementGenerator = (scope, depth, random, bindResult) => {
  const from = random.pick(elements);
  const to = random.nextBoolean(0.6) ? from : random.pick(elements);
  const { kind } = to;
  const maxElementCount = 512 / Math.max(from.bytes, to.bytes);
  const index = (): string => `(i +# ${random.pick(['0#', '0#', '1#', '3#', '(andI# i0 7#)'])})`;
  const inner = [createVariable('x', from.kind, random), createVariable('y', from.kind, random), random.pick(scope)];
  const toResult = from.kind === kind ? [] : [createVariable('z', kind, random)];
  const value = (): string => generateExpression([...inner, ...toResult], kind, Math.min(depth, 2), random.fork());
  const body = [formatRead('x', from, index(), random), formatRead('y', from, index(), random)];
  if (from.kind !== kind) body.push(`let { !z = from${kind} (hash${from.kind} x) }`);
  const stores = random.nextBoolean(0.7);
  const test = (): string =>
    `isTrue# (${random.pick(comparisons[from.kind])} x ${generateExpression(inner.slice(1), from.kind, 0, random)})`;
  const stored = formatWrite(to, index(), value(), random);
  if (stores) body.push(random.nextBoolean(0.2) ? `when (${test()}) (${stored})` : stored);
  const next = `go (i +# 1#) ${!stores || random.nextBoolean(0.3) ? `(${random.pick(folds[kind])} acc ${value()})` : 'acc'}`;
  body.push(
    random.nextBoolean(0.2) ? `if ${test()} then return (${kind}# (from${kind} (hashI i))) else ${next}` : next,
  );
  const exits = ['(andI# i1 MOST#)', ...(random.nextBoolean(0.3) ? ['(andI# (notI# i0) MOST#)'] : [])]
    .map((limit) => `| isTrue# (i >=# ${limit.replace('MOST', `${maxElementCount - 1}`)}) = return (${kind}# acc)`)
    .join(' ');
  const start = generateExpression(scope, kind, 0, random.fork());
  return `${kind}# ${bindResult(kind)} <- let { go i acc ${exits} | otherwise = do { ${body.join('; ')} } } in go 0# ${start}`;
};

/** A function of `count` boxed integers. */
function generateLambda(scope: readonly UnboxedVariable[], count: number, depth: number, random: SeededRandom): string {
  const params = Array.from({ length: count }, (_, index) => createVariable(`x${index}`, 'I', random));
  const body = generateExpression(
    [...params, ...params, random.pick(scope)],
    'I',
    Math.max(1, depth - 1),
    random.fork(),
  );
  return `(\\${params.map(({ name }) => `(I# ${name})`).join(' ')} -> I# (${body} +# x0))`;
}

export const generatePipeline: DoStatementGenerator = (scope, depth, random, bindResult) => {
  const f = (count: number): string => generateLambda(scope, count, depth, random.fork());
  const source = `opaque (U.generate (I# (andI# i1 127#)) ${f(1)})`;
  const stage = random.pick([
    () => `U.map ${f(1)} v`,
    () => `U.zipWith ${f(2)} v (U.drop 3 v)`,
    () => `U.filter (even . ${f(1)}) v`,
    () =>
      `U.map ${f(1)} (U.map fromIntegral (opaque (U.map fromIntegral v :: U.Vector ${random.pick(['Word8', 'Int16', 'Int32'])})))`,
  ])();
  return `let { !(I# ${bindResult('I')}) = let { v = ${source} } in U.foldl' ${random.pick(['(+)', 'max', f(2)])} 1 (opaque (${stage})) }`;
};

/** A fold over the `ByteString` named `bytes`, for which GHC boxes each byte. */
export function generateByteLoop(scope: readonly UnboxedVariable[], depth: number, random: SeededRandom): string {
  const byte = (index: string): string => `(fromIntegral (B.unsafeIndex bytes ${index}))`;
  const stop = random.pick(['', `| ${byte('i')} == (${random.nextInt(256)} :: Int) = acc + i`]);
  const term = `${generateLambda(scope, 2, Math.min(depth, 2), random.fork())} ${byte('i')} ${byte(random.pick(['i', '(i + 1)', '0']))}`;
  const step = random.pick([`acc + ${term}`, `max acc (${term})`, `if odd (${term}) then acc + 1 else acc`]);
  return `let { go !i !acc | i >= B.length bytes - 1 = acc ${stop} | otherwise = go (i + 1) (${step}) } in go 0 1`;
}

/** Loops that build closures which die within an iteration: a box for each byte, and a thunk for each element of a zip. */
const generateBoxingLoop: DoStatementGenerator = (scope, depth, random, bindResult) => {
  const items = `(take (I# (andI# i1 127#)) (iterate (\\u -> u * 6364136223846793005 + 1) (I# i0)))`;
  const value = random.nextBoolean(0.7)
    ? `let { !bytes = packed ${items} } in ${generateByteLoop(scope, depth, random)}`
    : `let { !v = stored ${items} } in summed (S.zipWith ${generateLambda(scope, 2, Math.min(depth, 2), random.fork())} v (S.drop 1 v))`;
  return `let { !(I# ${bindResult('I')}) = ${value} }`;
};

/** Thunks, unknown calls, partial applications, deep recursion and exceptions. */
const generateLazyComputation: DoStatementGenerator = (scope, depth, random, bindResult) => {
  const f = (count: number): string =>
    `(${random.pick(['', 'opaque '])}${generateLambda(scope, count, depth, random.fork())})`;
  const n = `(I# (andI# i1 ${random.pick([7, 63, 4095])}#))`;
  const list = random.pick([
    () => `take ${n} (iterate ${f(1)} (I# i0))`,
    () => `let { xs = I# i0 : 1 : zipWith ${f(2)} xs (tail xs) } in take ${n} xs`,
    () => `map (\\g -> g (I# i0)) (opaque (zipWith ${f(3)} [1 .. ${n}] (cycle [2, I# i1])))`,
  ])();
  const consumed = random.pick([
    () => `foldr ${f(2)} 0 (opaque (${list}))`,
    () => `let { go [] = 1; go (u : us) | even u = go us | otherwise = ${f(2)} u (go us) } in go (${list})`,
    () => `let { go Tip = 1; go (One u) = ${f(1)} u; go (Two l r) = ${f(2)} (go l) (go r) } in go (tree (${list}))`,
    () => `sum (map (100 \`div\`) (${list}))`,
  ])();
  return `I# ${bindResult('I')} <- evaluate (${consumed}) \`catch\` \\e -> return (length (show (e :: ArithException)))`;
};

/** These neither allocate nor call, once optimised. */
export const primitiveGenerators: readonly DoStatementGenerator[] = [
  generateBinding,
  generateBinding,
  generateBinding,
  generateRead,
  generateWrite,
  generateLoop,
];

export const statementGenerators: readonly DoStatementGenerator[] = [
  generateBinding,
  generateBinding,
  generateBinding,
  generateBinding,
  generateRead,
  generateRead,
  generateWrite,
  generateWrite,
  generateEffect,
  generateLoop,
  generateLoop,
  generateLoop,
  generateBoxingLoop,
  generateLazyComputation,
  generateLazyComputation,
];

/** The scalar fields of an `Input`. */
export const inputVariables: readonly UnboxedVariable[] = ['i0', 'i1', 'w0', 'w1', 'd0', 'f0'].map((name, key) => ({
  key,
  name,
  kind: name[0].toUpperCase() as UnboxedKind,
}));

export const INPUT_PATTERNS = inputVariables.map(({ name }) => name).join(' ');

/** One statement for each of `nodes`, and a `Word#` expression that depends on all the variables that they bind. */
export function generateStatements(
  nodes: readonly NodeParameters[],
  outerScope: readonly UnboxedVariable[],
  pickGenerator: (random: SeededRandom) => DoStatementGenerator,
): { statements: string[]; checksum: string } {
  const scope = [...outerScope];
  const statements = nodes.map(({ seed, depth }, index) => {
    const random = new SeededRandom(seed);
    return pickGenerator(random)([...scope], depth, random, (kind) => {
      scope.push({ key: seed, name: `v${index}`, kind });
      return `v${index}`;
    });
  });
  const bound = scope.slice(outerScope.length);
  return { statements, checksum: bound.reduce((text, { name, kind }) => `(mix ${text} (hash${kind} ${name}))`, '0##') };
}
