/**
 * Programs whose loops only the runtime or another thread can end. Each returns how its loop ended, and not a value that
 * depends on the number of iterations.
 */
import type { NodeParameters } from '../cmm/parameters';
import { SeededRandom } from '../random';
import {
  generateByteLoop,
  generateStatements,
  INPUT_PATTERNS,
  inputVariables,
  primitiveGenerators,
} from './statements';

export const concurrentStyles = ['timeout', 'stop flag', 'allocation limit'] as const;

type ConcurrentStyle = (typeof concurrentStyles)[number];

export const isConcurrentStyle = (style: string): style is ConcurrentStyle =>
  concurrentStyles.includes(style as ConcurrentStyle);

export const concurrentSupport = `data Outcome = Stopped Word | Exhausted | Found Word

encodeOutcome :: Maybe Outcome -> Word
encodeOutcome outcome = case outcome of { Nothing -> 0; Just (Stopped _) -> 1; Just Exhausted -> 2; Just (Found _) -> 3 }

withScratchBuffers :: (Bytes -> Bytes -> Addr# -> IO a) -> IO a
withScratchBuffers action = do
  Buffer a <- buffer 3
  Buffer b <- buffer 4
  result <- action a b (byteArrayContents# (unsafeCoerce# a))
  result <$ io_ (touch# a)

foreign import ccall unsafe pthread_create :: Ptr Word -> Ptr () -> F.FunPtr (Ptr Int -> IO Int) -> Ptr Int -> IO Int32
foreign import ccall unsafe pthread_join :: Word -> Ptr () -> IO Int32
foreign import ccall "&time" storeTime :: F.FunPtr (Ptr Int -> IO Int)

-- The loop polls the first word and stores its counter in the second. With two capabilities, the flag is set once the
-- counter has been seen to advance. With one, a C thread sets it to the time of day, in a race that is repeated.
{-# NOINLINE runUntilFlag #-}
runUntilFlag :: (Addr# -> IO Outcome) -> IO Outcome
runUntilFlag loop = F.withArray [0, 0 :: Int] $ \\cells@(Ptr address) -> do
  capabilityCount <- getNumCapabilities
  let watch = F.peekElemOff cells 1 >>= \\count -> if count > 1000 then F.poke cells 1 else yield >> watch
  performMinorGC
  if capabilityCount > 1
    then do
      result <- newEmptyMVar
      forkOn 0 (forkOn 1 watch >> loop address >>= putMVar result)
      takeMVar result
    else fmap last . replicateM 20 . F.alloca $ \\thread -> do
      F.poke cells 0
      0 <- pthread_create thread F.nullPtr storeTime cells
      loop address <* (F.peek thread >>= \\handle -> pthread_join handle F.nullPtr)

{-# NOINLINE exceedsAllocationLimit #-}
exceedsAllocationLimit :: (B.ByteString -> Int) -> IO Word
exceedsAllocationLimit consume = do
  bytes <- evaluate (B.replicate 400000 7)
  setAllocationCounter 500000 >> enableAllocationLimit
  result <- try (evaluate (consume bytes))
  disableAllocationLimit
  return (either (\\AllocationLimitExceeded -> 0) fromIntegral result)
`;

const ALLOCATING_EXIT = '(Found (W# total))';

/** What the loop returns at its counter exit, if it has one. GHC puts the heap check of an allocating exit in the loop. */
const pickCounterExit = ([{ seed }]: readonly NodeParameters[]): string | undefined =>
  new SeededRandom(seed).fork().pick([...new Array(24).fill(ALLOCATING_EXIT), 'Exhausted', undefined]);

/** The flags under which GHC's own code for the program can be interrupted. Exitification moves a heap check to the exit. */
export function getRequiredFlags(style: string, nodes: readonly NodeParameters[]): string[] {
  if (style !== 'timeout') return [];
  return [pickCounterExit(nodes) === ALLOCATING_EXIT ? '-fno-exitification' : '-fno-omit-yields'];
}

/** A loop that counts up to `limit`, which it never reaches. */
function generateEndlessLoop(nodes: readonly NodeParameters[], polls: boolean, random: SeededRandom): string {
  const scope = [...inputVariables, { key: random.next(), name: 'n', kind: 'I' as const }];
  // A large body usually calls a Haskell function, across which no load can be hoisted.
  const bodyNodes = random.pick([[], [{ ...nodes[0], depth: 0 }], nodes]);
  const { statements, checksum } = generateStatements(bodyNodes, scope, (stream) => stream.pick(primitiveGenerators));
  const exit = polls && random.nextBoolean(0.6) ? 'Exhausted' : pickCounterExit(nodes);
  const next = `spin (n +# 1#) (mix (mix total ${checksum}) (int2Word# n))`;
  const polling = ['io_ (writeIntOffAddr# cells 1# n)', 'I# flag <- ioI (readIntOffAddr# cells 0#)'];
  const body = polls
    ? [
        ...polling,
        ...statements,
        `if isTrue# (flag /=# 0#) then return (Stopped ${random.pick(['0', '0', '(W# total)'])}) else ${next}`,
      ]
    : [...statements, next];
  const test = exit === undefined ? '' : `| isTrue# (n ==# limit) = return ${exit} `;
  // Whether LLVM hoists a load depends on the exits before it. This one has a chance of 2^-64 in each iteration.
  const hashTest = random.nextBoolean(0.6) ? '| 0x8badf00d8badf00d## <- mix total 1## = return Exhausted ' : '';
  return `let { !(I# limit) = opaque maxBound; spin n total ${hashTest}${test}| otherwise = do { ${body.join('; ')} } } in spin 0# 0##`;
}

export function generateConcurrentProgram(
  style: ConcurrentStyle,
  nodes: readonly NodeParameters[],
  name: string,
): string {
  const random = new SeededRandom(~nodes[0].seed);
  const run = (action: string): string => `withScratchBuffers $ \\a b p -> encodeOutcome <$> ${action}`;
  const bodies: Record<ConcurrentStyle, () => string> = {
    timeout: () => run(`timeout 1000 (${generateEndlessLoop(nodes, false, random)})`),
    'stop flag': () => run(`Just <$> runUntilFlag (\\cells -> ${generateEndlessLoop(nodes, true, random)})`),
    'allocation limit': () =>
      `exceedsAllocationLimit (\\ !bytes -> ${generateByteLoop(inputVariables, nodes[0].depth, random)})`,
  };
  return `${name} :: Program\n${name} (Input _ _ _ ${INPUT_PATTERNS}) = ${bodies[style]()}\n`;
}
