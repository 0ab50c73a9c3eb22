/** Array loops in GHC's output. The native code generator is the oracle. */
import { CMMC_GHC, createGhcProject } from '../../ghc/project';

const { ghc, attempt, run, path } = createGhcProject('../optimiser/vectorise/programs');
const common = 'Main.hs -v0 -O2 -dynamic -fforce-recomp -rtsopts -o program';

test('loops with closures, calls and duplicated code are vectorised with the same results', () => {
  ghc(common);
  const expected = run(path('program'));
  expect(expected.split('\n').length).toBeGreaterThan(80);
  const { status, stderr } = attempt(CMMC_GHC, `${common} --cmmc-remarks`);
  expect(status).toBe(0);
  expect(new Set(stderr.match(/`Loops\..*`: a loop was vectorised/g)).size).toBe(11);
  expect(run(path('program'))).toBe(expected);
  expect(run(path('program'), '+RTS -A16k')).toBe(expected);
});

test('without the timer, a thread whose vectorised loop builds no closures still yields', () => {
  const { attempt, run, path } = createGhcProject({
    'Main.hs': `{-# LANGUAGE BangPatterns #-}
import Control.Concurrent
import qualified Data.ByteString as B
import qualified Data.ByteString.Unsafe as B
spin :: B.ByteString -> Int -> Int -> Int
spin !bytes !i !total
  | total < 0 = total
  | otherwise = spin bytes 0 (go i total \`rem\` 1000)
  where go !j !sum' = if j >= B.length bytes then sum' else go (j + 1) (sum' + fromIntegral (B.unsafeIndex bytes j))
main :: IO ()
main = forkIO (print $! spin (B.replicate 4096 1) 0 0) >> threadDelay 10000 >> putStrLn "resumed"
`,
  });
  const { status, stderr } = attempt(CMMC_GHC, `${common} --cmmc-remarks`);
  expect({ status, stderr }).toEqual({ status: 0, stderr: expect.stringContaining('a loop was vectorised') });
  expect(run('timeout', ['-s', 'KILL', '20', path('program'), '+RTS', '-V0'])).toBe('resumed\n');
});
