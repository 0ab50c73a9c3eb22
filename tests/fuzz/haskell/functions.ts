/** Random recursive functions over lazy data: what the optimiser inlines, specialises and gives fast paths. */
import type { NodeParameters } from '../cmm/parameters';
import { SeededRandom } from '../random';

const types = {
  I: 'Int',
  Z: 'Integer',
  D: 'Double',
  B: 'Bool',
  L: '[Int]',
  S: 'String',
  T: 'Tree',
  P: '(Int, Integer)',
  F: '(Int -> Int)',
  E: 'Many',
} as const;

type Sort = keyof typeof types;

interface Variable {
  readonly key: number;
  readonly name: string;
  readonly sort: Sort;
}

interface Signature {
  readonly key: number;
  readonly name: string;
  readonly params: readonly Variable[];
  readonly result: Sort;
}

/**
 * In a template, `$I` stands for an expression of that sort, and `$_` for one of the requested sort. `@I` binds a variable
 * for the rest of the template, and `|` forgets those bound so far. After a backslash, no function is called.
 */
const mapNames = (names: string, format: (name: string) => string): string[] => names.split(' ').map(format);
const getArithmeticTemplates = (sort: string): string[] => mapNames('+ - * + -', (op) => `$${sort} ${op} $${sort}`);
const getDivisionTemplates = (sort: string): string[] => [
  ...mapNames('div mod quot rem', (op) => `${op} $${sort} (divisor $${sort})`),
  ...mapNames('divMod quotRem', (op) => `uncurry (-) (${op} $${sort} (divisor $${sort}))`),
];

const templates: Record<Sort, readonly string[]> = {
  I: [
    ...getArithmeticTemplates('I'),
    ...getDivisionTemplates('I'),
    '$F $I',
    'fst $P',
    'fromInteger $Z',
    'sum $L',
    'length $S',
    'opaque (+) $I $I',
    'max $I $I',
  ],
  Z: [
    ...getArithmeticTemplates('Z').filter((text) => !text.includes('*')),
    ...getDivisionTemplates('Z'),
    'rem ($Z * $Z) (2 ^ 70)',
    'toInteger $I',
    'snd $P',
  ],
  D: [
    ...getArithmeticTemplates('D'),
    '$D / $D',
    'fromIntegral $I',
    'fromInteger $Z',
    'sqrt $D',
    'zipWith (*) [$D] (opaque [$D]) !! 0',
  ],
  B: [
    ...[...'IZD'].flatMap((sort) => mapNames('== /= < >=', (op) => `$${sort} ${op} $${sort}`)),
    '$S == $S',
    '$B && $B',
    'null $L',
    'even $I',
  ],
  L: ['$I : $L', '$I : $I : $L', 'take 20 ($L ++ $L)', 'drop 1 $L', 'filter even $L', 'map (\\@I -> $I) | (take 9 $L)'],
  S: ['take 9 (show $I)', "'a' : $S", 'take 20 ($S ++ $S)', 'drop 1 $S'],
  T: ['One $I', 'Two $T $T', 'tree (take 4 $L)'],
  P: ['($I, $Z)', 'id $! ($I, $Z)'],
  F: ['\\@I -> $I', '(+) $I', 'opaque (\\@I @I @I -> $I) | $I $I', 'opaque (-) $I'],
  E: ['M0', 'M6 $I', 'M7 $! $I', 'M8 $D $I', 'M3', 'M9'],
};

const polymorphicTemplates: readonly string[] = [
  'if $B then $_ else $_',
  'if $B then $_ else $_',
  'case $L of { [] -> $_; @I : @L -> $_ }',
  'case $T of { Tip -> $_; One @I -> $_ | ; Two @T @T -> $_ }',
  'case $P of (@I, @Z) -> $_',
  'case $E of { M0 -> $_; M6 @I -> $_ | ; M8 @D @I -> $_ | ; _ -> $_ }',
  'case $I `mod` 4 of { 0 -> $_; 2 -> $_; _ -> $_ }',
  ...[...'IZDL'].flatMap((sort) => [`case $${sort} of @${sort} -> $_`, `case $${sort} of !@${sort} -> $_`]),
  'opaque $_',
];

/** Each unwinds the stack through update frames, or switches to another thread. None changes the result. */
const interruptions: readonly string[] = [
  'if $I `mod` 8 == 3 then throw Overflow else $_',
  'recover $_ $_',
  'pause $_',
  'pause $_',
  'yielding $_',
];

const constants: Record<Sort, readonly string[]> = {
  I: ['0', '1', '2', '7', '-3', 'maxBound', 'minBound', 'n', 'n'],
  Z: ['0', '1', '-5', '9223372036854775807', '-9223372036854775808', '4294967296', '10 ^ 20', 'toInteger n'],
  D: ['0.5', '-2', '1.0e100', 'fromIntegral n'],
  B: ['True', 'False', 'odd n'],
  L: ['[]', '[n]', '[1 .. 5]'],
  S: ['""', '"a"', '"ab"', 'show n'],
  T: ['Tip', 'One n'],
  P: ['(n, 2)'],
  F: ['negate', '(* n)'],
  E: ['M1', 'M6 n', 'M9'],
};

interface Scope {
  readonly variables: readonly Variable[];
  readonly callees: readonly Signature[];
  /** How many more calls this body may make, which bounds the running time. */
  readonly calls: { remaining: number };
  /** The templates for any sort. */
  readonly general: readonly string[];
}

function generateCall(
  scope: Scope,
  { name, params }: Signature,
  fuel: string,
  depth: number,
  random: SeededRandom,
): string {
  const args = params.map(({ key, sort }) => generateExpression(scope, sort, depth, random.forkByKey(key)));
  return `(${[random.nextBoolean(0.15) ? `opaque ${name}` : name, fuel, ...args].join(' ')})`;
}

function expandTemplate(template: string, outer: Scope, sort: Sort, depth: number, random: SeededRandom): string {
  let scope = outer;
  return template.replace(/([$@])(\w)|\||\\/g, (mark, kind?: string, letter?: Sort | '_') => {
    if (kind === undefined) {
      scope = mark === '|' ? outer : { ...scope, callees: [] };
      return mark === '|' ? '' : mark;
    }
    const requestedSort = letter === '_' ? sort : (letter as Sort);
    if (kind === '$')
      return generateExpression(scope, requestedSort, random.nextBoolean(0.7) ? depth - 1 : 0, random.fork());
    const variable = { key: random.next(), name: `u${scope.variables.length}`, sort: requestedSort };
    scope = { ...scope, variables: [...scope.variables, variable] };
    return variable.name;
  });
}

function generateExpression(scope: Scope, sort: Sort, depth: number, random: SeededRandom): string {
  const callee = random.pickKeyed(scope.callees.filter(({ result }) => result === sort));
  const variable = random.pickKeyed(scope.variables.filter((each) => each.sort === sort));
  if (random.nextBoolean(0.35) && callee !== undefined && scope.calls.remaining-- > 0)
    return generateCall(scope, callee, '(n - 1)', Math.min(depth, 1), random);
  if (depth <= 0 && variable !== undefined && random.nextBoolean(0.85)) return variable.name;
  const text =
    depth <= 0
      ? random.pick(constants[sort])
      : expandTemplate(
          random.pick(random.nextBoolean(0.3) ? scope.general : templates[sort]),
          scope,
          sort,
          depth,
          random,
        );
  return `((${text}) :: ${types[sort]})`;
}

/** The declarations that the functions use. `see` forces a value and hashes it. */
export const functionSupport = `
data Tree = Tip | One Int | Two Tree Tree
data Many = M0 | M1 | M2 | M3 | M4 | M5 | M6 Int | M7 Int | M8 !Double Int | M9

tree :: [Int] -> Tree
tree [] = Tip
tree [u] = One u
tree us = let (l, r) = splitAt (length us \`div\` 2) us in Two (tree l) (tree r)

{-# INLINE divisor #-}
divisor :: Integral a => a -> a
divisor d = if d == 0 || d == -1 then 3 else d

data Pause = Pause deriving Show
instance Exception Pause

-- An exception that a thread throws to itself is asynchronous: it freezes the thunks under evaluation.
{-# NOINLINE pause #-}
pause :: a -> a
pause x = unsafePerformIO (myThreadId >>= \\self -> throwTo self Pause >> return x)

{-# NOINLINE yielding #-}
yielding :: a -> a
yielding x = unsafePerformIO (yield >> return x)

{-# NOINLINE recover #-}
recover :: a -> a -> a
recover x other = unsafePerformIO (either (\\e -> const other (e :: ArithException)) id <$> try resuming)
  where resuming = try (evaluate x) >>= either (\\Pause -> resuming) return

-- Threads that evaluate the same thunks block on each other's.
together :: [Int] -> IO Word
together items = do
  results <- forM [items, reverse items, items] $ \\list -> do
    result <- newEmptyMVar
    forkIO (putMVar result $! foldl' (\\h u -> h * 31 + recover u 7) 0 list)
    return result
  fromIntegral . see <$> mapM takeMVar results

class Seen a where see :: a -> Int
instance Seen Int where see = id
instance Seen Integer where see z = fromInteger (z \`mod\` 1000000007)
instance Seen Double where see (D# d) = I# (word2Int# (hashD d))
instance Seen Bool where see = fromEnum
instance Seen Char where see = fromEnum
instance Seen a => Seen [a] where see = foldl (\\h u -> h * 31 + see u) 1 . take 20
instance (Seen a, Seen b) => Seen (a, b) where see (u, v) = see u * 31 + see v
instance a ~ Int => Seen (a -> Int) where see f = f 5
instance Seen Many where see m = case m of { M6 u -> u; M7 u -> u + 1; M8 d u -> see (d, u); _ -> I# (getTag m) }
instance Seen Tree where
  see = go (5 :: Int) where
    go d t = case t of { One u -> u; Two l r | d > 0 -> go (d - 1) l * 31 + go (d - 1) r; _ -> 1 }
`;

/**
 * Generates one function for each of `nodes`. Returns their definitions, and an `Int` that calls each with the variable
 * `n`.
 */
export function generateRecursiveFunctions(
  nodes: readonly NodeParameters[],
  prefix: string,
  interrupted: boolean,
): { definitions: string; root: string } {
  const general = interrupted ? [...polymorphicTemplates, ...interruptions, ...interruptions] : polymorphicTemplates;
  const sorts = [...new SeededRandom(nodes[0].seed).pickSubset(Object.keys(types) as Sort[], 0.25), 'I' as const];
  const signatures = nodes.map(({ seed }, index): Signature => {
    const random = new SeededRandom(seed);
    const params = Array.from({ length: random.pick([0, 1, 1, 2, 2, 3, 7]) }, (_, position) => ({
      key: random.next(),
      name: `a${position}`,
      sort: random.pick(sorts),
    }));
    return { key: seed, name: `${prefix}_${index}`, params, result: random.pick(sorts) };
  });
  const uses: string[] = [];
  const definitions = signatures.map((signature, index) => {
    const { name, params, result } = signature;
    const random = new SeededRandom(~nodes[index].seed);
    // One call is cheap enough to go deep, through several chunks of stack and long chains of thunks. A function that
    // is passed on may be called twice at each level.
    const involved = [result, ...params.map(({ sort }) => sort)];
    const deep = random.nextBoolean(0.3) && !involved.includes('F');
    const callees = deep ? [signature] : signatures;
    const scope = { variables: params, callees, calls: { remaining: deep ? 1 : 3 }, general };
    const base = generateExpression({ ...scope, callees: [] }, result, 1, random.fork());
    const step =
      random.nextBoolean(0.3) && scope.calls.remaining-- > 0
        ? generateCall(scope, signature, '(n - 1)', nodes[index].depth, random.fork())
        : generateExpression(scope, result, nodes[index].depth + 1, random.fork());
    const maxDepth = !interrupted && involved.every((sort) => 'IDB'.includes(sort)) ? 700 : 150;
    const fuel = deep ? `(n * 37 \`mod\` ${maxDepth})` : '(n `mod` 5)';
    const use = `see ${generateCall({ ...scope, variables: [], callees: [] }, signature, fuel, 1, random.fork())}`;
    uses.push(interrupted ? `recover (${use}) 7` : use);
    const patterns = params.map((param) => `${random.nextBoolean(0.3) ? '!' : ''}${param.name}`).join(' ');
    return [
      ...(random.nextBoolean(0.4) ? [`{-# NOINLINE ${name} #-}`] : []),
      `${name} :: ${['I' as const, ...params.map(({ sort }) => sort), result].map((sort) => types[sort]).join(' -> ')}`,
      `${name} n ${patterns}\n  | n <= 0 = ${base}\n  | otherwise = ${step}\n`,
    ].join('\n');
  });
  return { definitions: definitions.join('\n'), root: `see [${uses.join(', ')}]` };
}
