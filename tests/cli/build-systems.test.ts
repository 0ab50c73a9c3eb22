import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { CMMC, createWorkspace, HELLO } from './workspace';

const sources = {
  'p.cmm': '#include "my $tatus.h"\nmain() { return (STATUS); }\n',
  'my $tatus.h': '#define STATUS 4\n',
};

test.each([
  ['make', 'Makefile', 'p.o: p.cmm\n\tnode "$$CMMC" -MD -c p.cmm\n-include p.d\n', /up to date/],
  [
    'ninja',
    'build.ninja',
    'rule cmm\n  command = node "$$CMMC" -MD -MF $out.d -c $in -o $out\n  depfile = $out.d\nbuild p.o: cmm p.cmm\n',
    /no work/,
  ],
])('%s rebuilds when a header changes, and only then', (tool, name, rules, idle) => {
  const w = createWorkspace({ ...sources, [name]: rules });
  const build = () => w.sh(tool, [], { env: { CMMC, LC_ALL: 'C' } });
  expect(build().status).toBe(0);
  expect(build().stdout).toMatch(idle);
  w.write('my $tatus.h', '#define STATUS 5\n');
  const later = new Date(Date.now() + 5000);
  utimesSync(join(w.directory, 'my $tatus.h'), later, later);
  expect(build().stdout).not.toMatch(idle);
  expect(w.cmmc('run p.o').status).toBe(5);
});

/** An LLVM whose `llc` does `action` when asked to compile. */
function createWorkspaceWithLlc(action) {
  const w = createWorkspace({ 'h.cmm': HELLO });
  const script = `#!/bin/sh\n[ "$1" = --version ] && exec echo LLVM version 22.1.0\n${action}\n`;
  for (const tool of ['opt', 'llc']) w.write(`llvm/${tool}`, script, 0o755);
  return w;
}

test.each([
  ['echo out of cheese >&2; exit 1', 70, /llc failed with status 1\nout of cheese/],
  ['kill -KILL $$', 2, /llc was killed by SIGKILL/],
])('an llc that does `%s` fails the build and leaves nothing', (action, status, message) => {
  const w = createWorkspaceWithLlc(action);
  const result = w.cmmc('--llvm -O0 -c h.cmm', { env: { CMMC_LLVM: 'llvm' } });
  expect(result).toMatchObject({ status, stderr: expect.stringMatching(message) });
  expect([w.list(), w.listTemporaryFiles()]).toEqual([['h.cmm', 'llvm'], []]);
});

test.each(['SIGINT', 'SIGTERM'])(
  '%s stops the tools, removes the temporary files and ends cmmc by that signal',
  async (signal) => {
    const w = createWorkspaceWithLlc('echo $$ > pid.new; mv pid.new llvm/pid; exec sleep 100');
    const child = spawn(process.execPath, [CMMC, 'run', '--llvm', '-O0', 'h.cmm'], {
      cwd: w.directory,
      env: { ...w.env, CMMC_LLVM: 'llvm' },
    });
    const closed = once(child, 'close');
    while (!existsSync(join(w.directory, 'llvm/pid')) && child.exitCode === null) await setTimeout(20);
    expect(w.listTemporaryFiles()).toHaveLength(1);
    child.kill(signal);
    expect(await closed).toEqual([null, signal]);
    expect(() => process.kill(Number(w.read('llvm/pid')), 0)).toThrow('ESRCH');
    expect([w.list(), w.listTemporaryFiles()]).toEqual([['h.cmm', 'llvm'], []]);
  },
);

test('a write that runs out of space leaves the old output intact', () => {
  const w = createWorkspace({
    'big.cmm': `section "data" { text: bits8[] "${'x'.repeat(100_000)}"; }`,
    'big.o': 'old',
  });
  const result = w.sh('sh', [
    '-c',
    'trap "" XFSZ; ulimit -f 8; exec "$@"',
    '-',
    process.execPath,
    CMMC,
    '-c',
    'big.cmm',
  ]);
  expect(result).toMatchObject({ status: 2, stderr: expect.stringMatching(/cannot write big\.o: file too large/) });
  expect([w.list(), w.read('big.o').toString()]).toEqual([['big.cmm', 'big.o'], 'old']);
});

test('a cache that others can write to is rejected', () => {
  const w = createWorkspace({ 'h.cmm': HELLO, 'cache/x': '' });
  chmodSync(join(w.directory, 'cache'), 0o777);
  expect(w.cmmc('h.cmm', { env: { CMMC_CACHE: 'cache' } })).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/chmod 700/),
  });
});

test('a long build shows progress on a terminal, and nowhere else', () => {
  const w = createWorkspaceWithLlc('sleep 2');
  const env = { CMMC_LLVM: 'llvm', CMMC };
  expect(w.sh('script', ['-qec', 'node "$CMMC" --llvm -O0 -c h.cmm', '/dev/null'], { env }).stdout).toMatch(
    /\[0\/2\] h\.cmm/,
  );
  expect(w.cmmc('--llvm -O0 -c h.cmm', { env }).stderr).toBe('');
});
