/** Random Haskell programs in several styles, and the modules that run a batch of them. */
import fc from 'fast-check';
import { type NodeParameters, nodeArbitrary } from '../cmm/parameters';
import type { SeededRandom } from '../random';
import {
  concurrentStyles,
  concurrentSupport,
  generateConcurrentProgram,
  getRequiredFlags,
  isConcurrentStyle,
} from './concurrent';
import { functionSupport, generateRecursiveFunctions } from './functions';
import {
  type DoStatementGenerator,
  generatePipeline,
  generateStatements,
  INPUT_PATTERNS,
  inputVariables,
  statementGenerators,
} from './statements';
import { generateSumFunctions } from './sums';

/**
 * Each of `nodes` is a recursive function in a `lazy`, `interrupted` or `sums` program, and a statement in the others.
 */
const sequentialStyles = ['imperative', 'imperative', 'lazy', 'interrupted', 'sums'] as const;
const styles = [...sequentialStyles, ...sequentialStyles, ...concurrentStyles];

export interface HaskellParameters {
  readonly style: (typeof styles)[number];
  readonly nodes: readonly NodeParameters[];
}

export const haskellArbitrary: fc.Arbitrary<HaskellParameters> = fc.noBias(
  fc.record({
    style: fc.noShrink(fc.constantFrom(...styles)),
    nodes: fc.array(nodeArbitrary, { minLength: 1, maxLength: 5 }),
  }),
);

/** How many inputs each program runs on. It prints a line for each. */
export const INPUT_COUNT = 5;

/** The program iterates enough for collections to occur at many different heap checks. */
function generateFunctionalProgram({ style, nodes }: HaskellParameters, name: string): string {
  const interrupted = style === 'interrupted';
  const { definitions, root } =
    style === 'sums' ? generateSumFunctions(nodes, name) : generateRecursiveFunctions(nodes, name, interrupted);
  const range = '[I# (andI# i1 255#) .. I# (andI# i1 255#) + 150]';
  const action = interrupted
    ? `together (map (\\n -> ${root}) ${range})`
    : `evaluate (fromIntegral (foldl' (\\h n -> h * 31 + ${root}) 0 ${range}))`;
  return `${definitions}\n${name} :: Program\n${name} (Input _ _ _ _ i1 _ _ _ _) = ${action}\n`;
}

function generateImperativeProgram(nodes: readonly NodeParameters[], name: string): string {
  // Fusion makes GHC's front end slow, so pipelines are rare.
  const pickGenerator = (random: SeededRandom): DoStatementGenerator =>
    random.nextBoolean(0.03) ? generatePipeline : random.pick(statementGenerators);
  const { statements, checksum } = generateStatements(nodes, inputVariables, pickGenerator);
  const lines = [...statements, `return (W# ${checksum})`].map((line) => `  ${line}\n`);
  return `${name} :: Program\n${name} (Input a b p ${INPUT_PATTERNS}) = do\n${lines.join('')}`;
}

function generateProgram(parameters: HaskellParameters, name: string): string {
  const { style, nodes } = parameters;
  if (style === 'imperative') return generateImperativeProgram(nodes, name);
  return isConcurrentStyle(style)
    ? generateConcurrentProgram(style, nodes, name)
    : generateFunctionalProgram(parameters, name);
}

const formatModuleHeader = (
  name: string,
  imports: readonly string[],
): string => `{-# LANGUAGE BangPatterns, FlexibleInstances, GADTs, MagicHash, NoMonoLocalBinds, UnboxedSums, UnboxedTuples #-}
module ${name} where
import Control.Concurrent
import Control.Exception
import Control.Monad
import qualified Data.ByteString as B
import qualified Data.ByteString.Unsafe as B
import Data.Int
import Data.List (foldl')
import Data.Word
import qualified Data.Vector.Storable as S
import qualified Data.Vector.Unboxed as U
import qualified Foreign as F
import GHC.Base hiding (foldr, mapM)
import GHC.Exts (Ptr (..), unsafeCoerce#)
import GHC.Float (castWord32ToFloat, castWord64ToDouble, stgDoubleToWord64)
import System.IO
import System.IO.Unsafe
import System.Mem
import System.Timeout
${imports.map((other) => `import ${other}\n`).join('')}
`;

const support = `type Bytes = MutableByteArray# RealWorld
type Step = State# RealWorld
data Buffer = Buffer Bytes
data Input = Input Bytes Bytes Addr# Int# Int# Word# Word# Double# Float#
type Program = Input -> IO Word
${functionSupport}
${concurrentSupport}
{-# NOINLINE opaque #-}
opaque :: a -> a
opaque x = x

{-# NOINLINE hiddenInt #-}
hiddenInt x = x +# 0#
{-# NOINLINE hiddenWord #-}
hiddenWord x = plusWord# x 0##
{-# NOINLINE hiddenFloat #-}
hiddenFloat :: Float# -> Float#
hiddenFloat x = x

{-# NOINLINE packed #-}
packed :: [Int] -> B.ByteString
packed = B.pack . map (fromIntegral . (\`div\` 65537))

{-# NOINLINE stored #-}
stored :: [Int] -> S.Vector Int
stored = S.fromList

{-# NOINLINE summed #-}
summed :: S.Vector Int -> Int
summed = S.foldl' (\\h u -> h * 31 + u) 1

io_ :: (Step -> Step) -> IO ()
io_ f = IO (\\s -> (# f s, () #))
${Object.entries({ I: 'Int', W: 'Word', D: 'Double', F: 'Float' })
  .map(
    ([kind, type]) => `io${kind} :: (Step -> (# Step, ${type}# #)) -> IO ${type}
io${kind} f = IO (\\s -> case f s of (# t, x #) -> (# t, ${kind}# x #))`,
  )
  .join('\n')}

mix h x = plusWord# (timesWord# (xor# h (uncheckedShiftRL# h 29#)) 1000003##) x
clamp x = if isTrue# (fabsDouble# x <## 1.0e18##) then x else 0.0##
hashI x = int2Word# x
hashW x = plusWord# x 0##
hashD x = stgDoubleToWord64 x
hashF x = hashD (float2Double# x)
fromI x = word2Int# x
fromW x = hashW x
fromD x = int2Double# (word2Int# x)
fromF x = int2Float# (word2Int# x)

buffer :: Word -> IO Buffer
buffer (W# seed) = do
  made@(Buffer a) <- IO (\\s -> case newPinnedByteArray# 1024# s of (# t, a #) -> (# t, Buffer a #))
  forM_ [0 .. 127] $ \\(I# i) -> io_ (writeWordArray# a i (timesWord# (mix seed (int2Word# i)) 0x9e3779b97f4a7c15##))
  return made

digest :: Word -> Buffer -> IO Word
digest start (Buffer a) = foldM (\\(W# h) (I# i) -> do { W# x <- ioW (readWordArray# a i); return (W# (mix h x)) }) start [0 .. 127]

inputs :: [(Bool, Int, Int, Word, Word, Double, Float)]
inputs =
  [ (False, 5, 445, 200, 3, 1.5, -0.25), (True, minBound, -1, maxBound, 0, -1.0e300, 3.0e38)
  , (True, -77, 1000000007, 0x8000008000000001, 0xfedcba9876543210, 1 / 3, 16777216), (False, maxBound, 2, 0xffff, 2 ^ 32, 0, -0.0)
  , (False, 9, 200, 1, 77, castWord64ToDouble 0x7ff8000000000123, castWord32ToFloat 0xff800456) ]

runAll :: [Program] -> IO ()
runAll programs = do
  hSetBuffering stdout LineBuffering
  forM_ programs $ \\program -> forM_ inputs $ \\(same, I# i0, I# i1, W# w0, W# w1, D# d0, F# f0) -> do
    first@(Buffer a) <- buffer 1
    second@(Buffer b) <- if same then return first else buffer 2
    result <- program (Input a b (byteArrayContents# (unsafeCoerce# a)) i0 i1 w0 w1 d0 f0)
    print =<< foldM digest result [first, second]
`;

/** The code-growth budget is per module, so each module contains only a few programs. */
const PROGRAMS_PER_MODULE = 4;

/** The files, by name, of an executable that runs each program in turn. */
export function generateSourceFiles(batch: readonly HaskellParameters[]): Record<string, string> {
  const modules = Array.from({ length: Math.ceil(batch.length / PROGRAMS_PER_MODULE) }, (_, index) => `Part${index}`);
  const files: Record<string, string> = {
    'Support.hs': formatModuleHeader('Support', []) + support,
    'Main.hs': `${formatModuleHeader('Main', ['Support', ...modules])}main = runAll [${batch.map((_, index) => `p${index}`).join(', ')}]\n`,
  };
  for (const [index, name] of modules.entries()) {
    const first = index * PROGRAMS_PER_MODULE;
    const members = batch.slice(first, first + PROGRAMS_PER_MODULE);
    const flags = new Set(members.flatMap(({ style, nodes }) => getRequiredFlags(style, nodes)));
    const pragma = `{-# OPTIONS_GHC ${[...flags].join(' ')} #-}\n`;
    const programs = members.map((parameters, offset) => generateProgram(parameters, `p${first + offset}`));
    files[`${name}.hs`] = pragma + formatModuleHeader(name, ['Support']) + programs.join('\n');
  }
  return files;
}
