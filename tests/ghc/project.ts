/** Temporary directories in which the tests run ghc, cmmc-ghc and the programs that those build. */
import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { packageRoot } from '../../support/files';

export const CMMC_GHC = join(packageRoot, 'dist', 'cmmc-ghc.js');
export const CMMC = join(packageRoot, 'dist', 'cmmc.js');

const root = mkdtempSync(join(tmpdir(), 'cmmc-ghc-test-'));
afterAll(() => rmSync(root, { recursive: true, force: true }));

const splitArguments = (line) => (typeof line === 'string' ? (line.match(/\S+/g) ?? []) : line);

/** `contents` is a directory beside this file, or the files by name. */
export function createGhcProject(contents, name = 'project') {
  const directory = join(mkdtempSync(join(root, 'p')), name);
  const path = (...parts) => join(directory, ...parts);
  const write = (file, text, mode) => {
    mkdirSync(dirname(path(file)), { recursive: true });
    writeFileSync(path(file), text, { mode });
  };
  mkdirSync(directory);
  if (typeof contents === 'string') cpSync(join(__dirname, contents), directory, { recursive: true });
  else for (const [file, text] of Object.entries(contents)) write(file, text);

  const attempt = (program, line = '', { env, ...options } = {}) => {
    const all = {
      cwd: directory,
      encoding: 'utf8',
      timeout: 240_000,
      env: { ...process.env, LC_ALL: 'C.UTF-8', ...env },
    };
    const { status, signal, stdout, stderr, error } = spawnSync(program, splitArguments(line), { ...all, ...options });
    if (error) throw error;
    return { status: status ?? signal, stdout, stderr };
  };
  const run = (program, line, options) => {
    const { status, stdout, stderr } = attempt(program, line, options);
    if (status !== 0) throw new Error(`${program} ${line ?? ''} ended with ${status}\n${stdout}${stderr}`);
    return stdout;
  };
  return {
    path,
    write,
    attempt,
    run,
    has: (file) => existsSync(path(file)),
    read: (file) => readFileSync(path(file)),
    ghc: (line) => run('ghc', line),
    cmmcGhc: (line, options) => run(CMMC_GHC, ['--cmmc-verify-each', ...splitArguments(line)], options),
    /** GHC's own generator writes its version into each object. */
    isCompiledByCmmc: (object) => !readFileSync(path(object)).includes('GHC 9.0.2'),
  };
}

/** A program of three modules, whose output is `SHAPES_OUTPUT`. */
export const shapesSources = {
  'Shape.hs': `module Shape where
data Shape = Square Int | Strip Int Int deriving Show
area :: Shape -> Int
area (Square side) = side * side
area (Strip width height) = width * height
{-# NOINLINE area #-}
`,
  'Data/Stock.hs': `module Data.Stock (stock) where
import Shape
stock :: Int -> [Shape]
stock n = [if even k then Square k else Strip k 2 | k <- [1 .. n]]
{-# NOINLINE stock #-}
`,
  'Main.hs': `import Data.Stock
import Shape
import System.Mem
main :: IO ()
main = do
  let shapes = stock 100
  print (last shapes)
  performGC
  print (sum (map area shapes))
`,
};

/** The even squares up to 100 sum to 171,700, and twice the odd numbers to 5,000. */
export const SHAPES_OUTPUT = 'Square 100\n176700\n';
