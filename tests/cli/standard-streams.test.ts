/** The commands share their standard output and error with other processes, and may lose the reader of either. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:fs';
import { join } from 'node:path';
import { CMMC, createWorkspace, HELLO } from './workspace';

const CMMC_GHC = join(CMMC, '..', 'cmmc-ghc.js');

const COMMANDS = [
  ['cmmc', [CMMC, '-v', '--llvm', 'hello.cmm'], 'a.out'],
  ['cmmc-ghc', [CMMC_GHC, '-v0', '--cmmc-explain', '--cmmc-llvm', '-c', 'Main.hs'], 'Main.o'],
];

const createSampleWorkspace = () => createWorkspace({ 'hello.cmm': HELLO, 'Main.hs': 'main = print 1' });

test.each(COMMANDS)('%s leaves a shared pipe in blocking mode while it prints and runs tools', (_, args) => {
  const { sh, write } = createSampleWorkspace();
  for (const tool of ['opt', 'llvm-mc']) write(`bin/${tool}`, `#!/bin/sh\nexec ${tool}-22 "$@"\n`, 0o755);
  write('bin/llc', '#!/bin/sh\ngrep -h flags /proc/$PPID/fdinfo/[12] >> flags\nexec llc-22 "$@"\n', 0o755);
  const { stdout } = sh('sh', [
    '-c',
    'CMMC_LLVM=bin "$@" 2>&1 | cat > log; cat flags',
    'sh',
    process.execPath,
    ...args,
  ]);
  const flags = [...stdout.matchAll(/flags:\s*(\d+)/g)].map(([, octal]) => Number.parseInt(octal, 8));
  expect(flags.length).toBeGreaterThan(0);
  expect(flags.filter((value) => value & constants.O_NONBLOCK)).toEqual([]);
});

test.each(COMMANDS)('%s finishes and removes its temporary files if stderr has no reader', async (_, args, output) => {
  const { directory, env, list, listTemporaryFiles } = createSampleWorkspace();
  const child = spawn(process.execPath, args, { cwd: directory, env, stdio: ['ignore', 'ignore', 'pipe'] });
  child.stderr.destroy();
  expect(await once(child, 'close')).toEqual([0, null]);
  expect(list()).toContain(output);
  expect(listTemporaryFiles()).toEqual([]);
});

test('all output reaches a slow reader through a pipe that another process has made non-blocking', () => {
  const { sh, cmmc } = createWorkspace({
    'large.cmm': `section "data" { text: bits8[] "${'x'.repeat(300_000)}"; }`,
    'unblock.c': '#include <fcntl.h>\nint main(void) { return fcntl(1, F_SETFL, O_NONBLOCK); }',
  });
  const script = 'cc unblock.c -o unblock && { ./unblock && "$@"; } | { sleep 0.5; cat; }';
  const { stdout, stderr } = sh('sh', ['-c', script, 'sh', process.execPath, CMMC, '--emit', 'cmm', 'large.cmm']);
  expect(stderr).toBe('');
  expect(stdout.length).toBeGreaterThan(300_000);
  expect(stdout).toBe(cmmc('--emit cmm large.cmm').stdout);
});

test.each([
  [CMMC, '--help'],
  [CMMC, 'doctor'],
  [CMMC_GHC, '--cmmc-help'],
])('%s %s ignores a closed reader, and reports a full device', async (...args) => {
  const { sh, env } = createWorkspace();
  const child = spawn(process.execPath, args, { env, stdio: ['ignore', 'pipe', 'ignore'] });
  child.stdout.destroy();
  expect(await once(child, 'close')).toEqual([0, null]);
  expect(sh('sh', ['-c', '"$@" > /dev/full', 'sh', process.execPath, ...args])).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/^cmmc: error: cannot write the standard output: no space left/),
  });
});
