/** After an interruption at any step, the next build succeeds and its outputs match the current sources. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, statSync, utimesSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import fc from 'fast-check';
import { CMMC_GHC, createGhcProject, SHAPES_OUTPUT, shapesSources } from './project';

/** A longer run sets this variable: see docs/testing.md. */
const BUILD_COUNT = Number(process.env.INTERRUPTED_BUILDS ?? 6);

/** Starts cmmc-ghc as the leader of a process group, as a shell does. */
function startBuild(directory, commandLine, env = {}) {
  const child = spawn(CMMC_GHC, commandLine.split(' '), {
    cwd: directory.path(),
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'ignore'],
    detached: true,
  });
  let log = '';
  child.stdout.on('data', (chunk) => {
    log += chunk;
  });
  const exit = once(child, 'close');
  const isRunning = () => child.exitCode === null && child.signalCode === null;
  return {
    countLogLines: () => log.split('\n').length - 1,
    /** Returns the signal that ended the build, or its exit status. */
    async interruptWhen(isReady, signal, toGroup, delayMilliseconds = 0) {
      while (isRunning() && !isReady()) await setTimeout(2);
      await setTimeout(delayMilliseconds);
      if (isRunning()) process.kill(toGroup ? -child.pid : child.pid, signal);
      const [status, exitSignal] = await exit;
      return exitSignal ?? status;
    },
  };
}

test(
  `${BUILD_COUNT} builds under -j2 are interrupted at random points, and each rebuild succeeds`,
  async () => {
    const names = Array.from({ length: 12 }, (_, index) => `Part${index}`);
    const directory = createGhcProject({
      'Main.hs': `${names.map((name) => `import ${name}\n`).join('')}main = mapM_ putStrLn [${names.map((name) => `${name}.label`)}]\n`,
    });
    mkdirSync(directory.path('tmp'));
    const env = { TMPDIR: directory.path('tmp') };
    const trials = fc.record({
      logLineCount: fc.integer({ min: 1, max: names.length + 2 }),
      delayMilliseconds: fc.integer({ min: 0, max: 40 }),
      toGroup: fc.boolean(),
      way: fc.constantFrom('-dynamic', '-dynamic', '-dynamic-too'),
      hasStub: fc.constantFrom(false, false, false, true),
    });
    const samples = fc.sample(trials, { seed: 1, numRuns: 3 * BUILD_COUNT, unbiased: true });
    let interruptedCount = 0;
    for (const [index, { logLineCount, delayMilliseconds, toGroup, way, hasStub }] of samples.entries()) {
      const getLabel = (name) => `${name} of build ${index}.`;
      for (const name of names) {
        const stub = hasStub && name === 'Part5' ? 'foreign export ccall one :: Int\none = 1 :: Int\n' : '';
        directory.write(`${name}.hs`, `module ${name} where\nlabel = "${getLabel(name)}"\n${stub}`);
      }
      const commandLine = `-j2 ${way} Main.hs`;
      const signal = interruptedCount % 2 === 0 ? 'SIGINT' : 'SIGTERM';
      const build = startBuild(directory, commandLine, env);
      const isReady = () => build.countLogLines() >= logLineCount;
      const outcome = await build.interruptWhen(isReady, signal, toGroup, delayMilliseconds);
      // Status 0 means that the build finished before the signal.
      expect([signal, 0]).toContain(outcome);
      expect(readdirSync(directory.path()).filter((file) => /^\.|\.tmp$/.test(file))).toEqual([]);
      expect(readdirSync(env.TMPDIR).filter((file) => /^(cmmc|ghc)/.test(file))).toEqual([]);

      directory.cmmcGhc(commandLine);
      expect(directory.run(directory.path('Main'))).toBe(names.map((name) => `${getLabel(name)}\n`).join(''));
      if (way === '-dynamic-too')
        expect(names.filter((name) => !directory.read(`${name}.dyn_o`).includes(getLabel(name)))).toEqual([]);
      if (outcome === signal && ++interruptedCount === BUILD_COUNT) break;
    }
    expect(interruptedCount).toBe(BUILD_COUNT);
  },
  60_000 * BUILD_COUNT,
);

/** A linker that writes half of its output, creates the file `stalled` and waits. */
const STALLING_LINKER = `#!/bin/sh
case "$*" in *--version*) exec gcc "$@";; esac
for argument in "$@"; do case "$argument" in @*) tr -d '"' < "\${argument#@}";; *) echo "$argument";; esac; done > arguments
output=$(grep -A1 -x -e -o arguments | tail -n 1)
printf partial > "$output" && touch stalled && exec sleep 200
`;

test.each([
  ['an executable', 'Main.hs -dynamic -o program', '-pgml', 'program'],
  ['a shared library', 'Shape.hs -dynamic -shared -fPIC -o libshape.so', '-pgml', 'libshape.so'],
  ['an executable from objects', 'start.c -no-hs-main -o program', '-pgml', 'program'],
  ['an object with a C stub', '-c Stub.hs', '-pgmlm', 'Stub.o'],
])('an interrupted link of %s leaves no partial output', async (_, commandLine, linkerFlag, output) => {
  const directory = createGhcProject({
    ...shapesSources,
    'start.c': 'int main(void) { return 0; }\n',
    'Stub.hs': 'module Stub where\nforeign export ccall one :: Int\none = 1 :: Int\n',
  });
  directory.write('linker', STALLING_LINKER, 0o755);
  const build = startBuild(directory, `${commandLine} ${linkerFlag} ./linker`);
  expect(await build.interruptWhen(() => directory.has('stalled'), 'SIGINT', true)).toBe('SIGINT');
  expect(directory.has(output)).toBe(false);
  directory.cmmcGhc(commandLine);
  expect(directory.read(output).toString('latin1', 1, 4)).toBe('ELF');
});

test('a shared library is named after its final path', () => {
  const { cmmcGhc, run } = createGhcProject(shapesSources);
  expect(cmmcGhc('Shape.hs -dynamic -shared -fPIC -o libshape.so')).toMatch(/\nLinking libshape\.so \.\.\.\n$/);
  expect(run('readelf', '-d libshape.so')).toContain('soname: [libshape.so]');
});

test('with -dynamic-too the static object stays stale until the dynamic one is complete', async () => {
  const directory = createGhcProject(shapesSources);
  const llc = directory.run('sh', ['-c', 'command -v llc-22']).trim();
  for (const tool of ['opt', 'llvm-mc']) directory.write(`bin/${tool}`, `#!/bin/sh\nexec ${tool}-22 "$@"\n`, 0o755);
  const script = `case "$*" in *model=pic*) touch stalled; exec sleep 200;; esac\nexec ${llc} "$@"`;
  directory.write('bin/llc', `#!/bin/sh\n${script}\n`, 0o755);
  const commandLine = 'Shape.hs -dynamic-too --cmmc-llvm --cmmc-jobs=1';
  const build = startBuild(directory, commandLine, { CMMC_LLVM: directory.path('bin') });
  expect(await build.interruptWhen(() => directory.has('stalled'), 'SIGKILL', true)).toBe('SIGKILL');
  expect(statSync(directory.path('Shape.o'))).toMatchObject({ size: 0, mtimeMs: 0 });
  directory.cmmcGhc(commandLine);
  expect(directory.read('Shape.dyn_o').includes('Shape_area_info')).toBe(true);
});

test('a placeholder is stale even if its source is dated 1970 too', () => {
  const { cmmcGhc, write, path, run } = createGhcProject(shapesSources);
  cmmcGhc('Main.hs -dynamic -no-link');
  write('Shape.o', '');
  for (const file of ['Shape.hs', 'Shape.o']) utimesSync(path(file), 0, 0);
  cmmcGhc('Main.hs -dynamic');
  expect(run(path('Main'))).toBe(SHAPES_OUTPUT);
});
