/** Each directory of programs/ must print under cmmc what it prints under GHC's native code generator. */
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createGhcProject } from './project';

const ways = [
  '-O0',
  '-O0 --cmmc-llvm',
  '-O2',
  '-O2 --cmmc-llvm',
  '-O2 --cmmc-direct -dynamic -g',
  '-O1 --cmmc-check-jumps',
];

describe.each(readdirSync(join(__dirname, 'programs')))('%s', (name) => {
  const { has, read, run, ghc, cmmcGhc, path } = createGhcProject(`programs/${name}`);
  const common = `Main.hs -v0 -fforce-recomp -o program ${has('flags') ? read('flags') : ''}`;
  let expected: string;

  beforeAll(() => {
    ghc(`${common} -O -dynamic`);
    expected = run(path('program'));
    expect(expected).not.toBe('');
  });

  test.each(ways)('%s', (flags) => {
    cmmcGhc(`${common} ${flags}`);
    expect(run('timeout', ['-s', 'KILL', '60', path('program')])).toBe(expected);
  });
});

test.each(['--cmmc-direct', '--cmmc-llvm'])('%s is right where the native code generator is not', (backEnd) => {
  const { cmmcGhc, run, path } = createGhcProject({
    'Main.hs': `{-# LANGUAGE MagicHash, UnboxedSums, UnboxedTuples #-}
import GHC.Exts
{-# NOINLINE atLeast #-}
atLeast :: (# (# Double#, Double# #) | (# Float#, Float# #) #) -> Bool
atLeast (# | (# a, b #) #) = isTrue# (geFloat# a b)
atLeast _ = False
{-# NOINLINE remainder #-}
remainder :: Word# -> Word# -> Word# -> Word
remainder high low by = case quotRemWord2# (quotWord# 255## high) low by of (# _, r #) -> W# r
main = print (atLeast (# | (# -3.25#, 1.0# #) #), atLeast (# | (# 1.0#, -3.25# #) #), remainder 255## 5## 1000##)
`,
  });
  cmmcGhc(`-O -dynamic Main.hs ${backEnd}`);
  expect(run(path('Main'))).toBe(`(False,True,${(2n ** 64n + 5n) % 1000n})\n`);
});
