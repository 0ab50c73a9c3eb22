/** Each minihs program is also a Haskell program, so GHC is the oracle for its output. */
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { formatDiagnostic, type Options } from 'cmmc';
import { getExecutionCommand } from '../../driver/link/execute';
import { resolveTarget } from '../../driver/options';
import { buildExecutable } from '../../examples/minihs/compile';
import { packageRoot } from '../../support/files';

const programsDirectory = join(packageRoot, 'examples', 'minihs', 'programs');
const names = readdirSync(programsDirectory).flatMap((file) => (file.endsWith('.hs') ? file.slice(0, -3) : []));
const temporaryDirectory = mkdtempSync(join(tmpdir(), 'cmmc-minihs-'));
afterAll(() => rmSync(temporaryDirectory, { recursive: true }));

/** MINIHS_FULL=1 runs the large programs at their full sizes, and every program in every way. That takes half an hour. */
const isFullRun = process.env.MINIHS_FULL === '1';

const readInput = (name: string): string => readFileSync(join(programsDirectory, `${name}.in`), 'utf8');

function runProgram([program, args]: [string, string[]], input: string) {
  const env = { ...process.env, LC_ALL: 'C.UTF-8' };
  const { status, stdout } = spawnSync(program, args, {
    input,
    env,
    encoding: 'utf8',
    timeout: isFullRun ? 3_000_000 : 200_000,
  });
  return { status, stdout };
}

const builtWithGhc = new Set<string>();

function runUnderGhc(name: string, input = readInput(name)) {
  const executable = join(temporaryDirectory, `${name}.ghc`);
  if (!builtWithGhc.has(name))
    execFileSync('ghc', [
      '-v0',
      '-dynamic',
      '-outputdir',
      `${executable}.d`,
      join(programsDirectory, `${name}.hs`),
      '-o',
      executable,
    ]);
  builtWithGhc.add(name);
  return runProgram([executable, []], input);
}

async function buildWithMinihs(name: string, options: Options) {
  const executable = join(temporaryDirectory, name);
  const { diagnostics } = await buildExecutable(join(programsDirectory, `${name}.hs`), executable, options);
  expect(diagnostics.map(formatDiagnostic)).toEqual([]);
  return (flags: string[], input = readInput(name)) =>
    runProgram(getExecutionCommand(executable, ['+RTS', ...flags], resolveTarget(options.target)), input);
}

/** The input sizes of a quick and a full run. At both, a leak or a stack that cannot grow exceeds `limits`. */
const largeInputs: Record<string, [quick: number, full: number, limits: string[]]> = {
  stream: [5_000_000, 100_000_000, ['-A1m', '-M16m', '-K64k']],
  fold: [500_000, 10_000_000, []],
  threads: [100_000, 100_000, []],
  heap: [500_000, 22_400_000, []],
  closures: [200_000, 1_000_000, []],
};

async function expectSameAsGhc(name: string, options: Options) {
  const run = await buildWithMinihs(name, options);
  const expected = runUnderGhc(name);
  expect(expected.stdout).not.toBe('');
  expect(run([])).toEqual(expected);
  expect(run(['-DS'])).toEqual(expected);
  return run;
}

test.each(names)('%s behaves as under GHC, also in the checking mode', async (name) => {
  const run = await expectSameAsGhc(name, { backEnd: 'direct' });
  if (!(name in largeInputs)) return;
  const [quickSize, fullSize, limits] = largeInputs[name];
  const input = `${isFullRun ? fullSize : quickSize}\n`;
  const expected = runUnderGhc(name, input);
  expect(run(limits, input)).toEqual(expected);
  if (isFullRun) expect(run([...limits, '-DS'], input)).toEqual(expected);
});

/** Each set of options is paired with the program that is most likely to expose a bug in it. */
const ways: [string, Options][] = [
  ['exceptions', { level: 2 }],
  ['channels', { level: 2, backEnd: 'llvm' }],
  ['closures', { target: 'aarch64-linux-gnu' }],
  ['numbers', { target: 'arm-linux-gnueabihf' }],
  ['closures', { target: 'i686-linux-gnu' }],
  ['channels', { target: 'riscv64-linux-gnu' }],
  ['exceptions', { target: 's390x-linux-gnu' }],
];

test.each(isFullRun ? ways.flatMap(([, options]) => names.map((name) => [name, options] as const)) : ways)(
  '%s behaves as under GHC with %j',
  async (name, options) => void (await expectSameAsGhc(name, options)),
);

test.each([
  ['program.hs:1:15: error: `x` is not defined', 'main = print (x + 1)'],
  ['program.hs:2:13: error: expected the type [Char], but this has the type Bool', 'main = do\n  putStrLn (not True)'],
  ['program.hs:1:8: error: there is no instance Show (_ -> _)', 'main = print id'],
  ['program.hs:2:7: error: expected the type b, but this has the type a', 'f :: a -> b\nf x = x\nmain = f 1'],
  ['program.hs:1:1: error: this comment is never closed', '{- {- -}\nmain = print 1'],
  ['program.hs:1:12: error: minihs has no records', 'data P = P { x :: Int }'],
  ['program.hs:1:8: error: minihs has no qualified names', 'import qualified Data.Map as M'],
  ['program.hs:2:1: error: expected `)`, but found a new line', 'main = print (1\nother = 2'],
])('an error is reported as %s', async (message, source) => {
  writeFileSync(join(temporaryDirectory, 'program.hs'), source);
  const { diagnostics } = await buildExecutable(
    join(temporaryDirectory, 'program.hs'),
    join(temporaryDirectory, 'never'),
  );
  expect(formatDiagnostic(diagnostics[0])).toContain(message);
});
