/** Tests the code of both back ends with gdb and perf. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { compileText, createSettings, linkObjects, writeTemporaryFile } from '../harness/building';
import { runTool, testDirectory } from './native';

const source = `depth(n) {
  if (n == 0) {
    foreign "C" puts("bottom");
    return (0);
  }
  (below) = call depth(n - 1);
  return (below + n);
}
main() {
  (sum) = call depth(2);
  return (sum - 3);
}`;

const commands = [
  'break test.cmm:3',
  'continue',
  'bt',
  'break puts',
  'continue',
  'bt',
  'break test.cmm:7',
  'continue',
  'bt',
  'delete',
  'continue',
];

/** For each backtrace, the lines of its frames in the source. */
const parseBacktraceLines = (gdbOutput) =>
  gdbOutput
    .split(/^(?=#0 )/m)
    .slice(1)
    .map((trace) =>
      [...trace.matchAll(/^#\d+ (?!.*<foreign call>).* at test\.cmm:(\d+)$/gm)].map((match) => Number(match[1])),
    );

const expected = [
  [3, 6, 6, 10],
  [3, 6, 6, 10],
  [7, 6, 10],
];

const runGdb = (program, executable, ...initialCommands) =>
  runTool(program, [
    '-q',
    '-nx',
    '-batch',
    ...[...initialCommands, ...commands].flatMap((command) => ['-ex', command]),
    executable,
  ]).toString();

async function buildExecutable(text, options) {
  const settings = createSettings({ debug: true, ...options });
  return linkObjects([await compileText(text, settings)], settings);
}

const backEnds = [
  { direct: true, level: 0 },
  { direct: true, splitSections: true, harden: true },
  { llvm: true, level: 0 },
  { llvm: true, pic: true },
  { llvm: true, splitSections: true },
  { llvm: true, tables: 'mangler' },
];

test.each(backEnds)('gdb breaks on a line and walks the Cmm stack, also from C: %o', async (options) => {
  const executable = await buildExecutable(source, options);
  const gdbOutput = runGdb('gdb', executable, 'break main', 'run');
  expect(parseBacktraceLines(gdbOutput)).toEqual(expected);
  expect(gdbOutput).toContain('exited normally');
  expect(runTool('llvm-dwarfdump-22', ['--verify', executable]).toString()).toContain('No errors.');
});

test.each([...backEnds, { llvm: true, target: 'aarch64' }])('an object has valid DWARF: %o', async (options) => {
  const object = writeTemporaryFile(await compileText(source, createSettings({ debug: true, ...options })), '.o');
  expect(runTool('llvm-dwarfdump-22', ['--verify', object]).toString()).toContain('No errors.');
});

test.each([{ direct: true }, { llvm: true }, { llvm: true, target: 'aarch64' }, { llvm: true, target: 'i686' }])(
  'DWARF stays valid when the linker discards procedures: %o',
  async (options) => {
    const unused = ['first', 'second'].map(
      (name) =>
        `${name}_unused(n) { foreign "C" puts("a"); foreign "C" puts("b"); (r) = call depth(n); return (r + n); }`,
    );
    const executable = await buildExecutable([source, ...unused].join('\n'), { ...options, splitSections: true });
    expect(runTool('llvm-nm-22', [executable]).toString()).not.toContain('_unused');
    expect(runTool('llvm-dwarfdump-22', ['--verify', executable]).toString()).toContain('No errors.');
  },
);

/** Compiles `text` with -g -S, and returns the object that GNU as assembles from it. */
async function assembleWithGnuAs(text, settings) {
  const object = writeTemporaryFile('', '.o');
  runTool(`${settings.target.toolPrefix}-as`, [
    writeTemporaryFile(await compileText(text, settings, 'asm'), '.s'),
    '-o',
    object,
  ]);
  return readFileSync(object);
}

test('GNU as accepts the assembly of -g -S, and gdb walks the stack of the result', async () => {
  const settings = createSettings({ debug: true });
  const executable = await linkObjects([await assembleWithGnuAs(source, settings)], settings);
  expect(parseBacktraceLines(runGdb('gdb', executable, 'break main', 'run'))).toEqual(expected);
  expect(runTool('llvm-dwarfdump-22', ['--verify', executable]).toString()).toContain('No errors.');
});

test.each(['x86_64', 'aarch64'])('GNU as accepts -g -S of a module with several partitions on %s', async (target) => {
  // The callers are too large to share the partition of the loop, and both partitions have info tables.
  const callers = Array.from(
    { length: 100 },
    (_, index) => `caller${index}(n) { (r) = call other(n); return (r + n); }`,
  );
  const loop = `
# 1 "source/directory/loop.cmm"
  INFO_TABLE(sum, 0, 1, THUNK_0_1, "sum", "sum") (word n) {
    total = 0;
    again: total = total * 3 + n; n = n - 1; if (n > 0) { goto again; }
    return (total);
  }`;
  const settings = createSettings({ debug: true, target }, 'cmmc');
  const object = writeTemporaryFile(await assembleWithGnuAs([...callers, loop].join('\n'), settings), '.o');
  const linkedObject = writeTemporaryFile('', '.o');
  runTool(`${settings.target.toolPrefix}-ld`, ['-r', object, '-o', linkedObject]);
  const report = runTool('llvm-dwarfdump-22', ['--verify', linkedObject]).toString();
  expect(report).toContain('Verifying unit: 3 / 3');
  expect(report).toContain('No errors.');
});

test.each([{ direct: true }, { llvm: true }])('gdb walks the Cmm stack on AArch64: %o', async (options) => {
  const executable = await buildExecutable(source, { ...options, target: 'aarch64' });
  const socket = `${writeTemporaryFile('')}.socket`;
  const emulator = spawn('qemu-aarch64', ['-L', '/usr/aarch64-linux-gnu', '-g', socket, executable], {
    stdio: 'ignore',
  });
  const ended = once(emulator, 'close');
  try {
    const wait = `shell timeout 100 sh -c 'until [ -S "${socket}" ]; do sleep 0.1; done'`;
    expect(
      parseBacktraceLines(
        runGdb('gdb-multiarch', executable, 'set sysroot /usr/aarch64-linux-gnu', wait, `target remote ${socket}`),
      ),
    ).toEqual(expected);
  } finally {
    emulator.kill('SIGKILL');
    await ended;
  }
});

test.each([{ direct: true }, { llvm: true }])('perf names a local procedure: %o', async (options) => {
  const busyLoopSource = `
    section "data" { cell: word 3; }
    local spin(n) { again: n = n - 1; word[cell] = word[cell] * 3 + n; if (n > 0) { goto again; } return (0); }
    section "data" { callee: word spin; }
    main() { (status) = call (word[callee])(100000000); return (status); }`;
  runTool('perf', [
    'record',
    '-q',
    '-N',
    '-e',
    'cpu-clock:u',
    '-o',
    'perf.data',
    await buildExecutable(busyLoopSource, options),
  ]);
  expect(runTool('perf', ['report', '-q', '-i', 'perf.data', '--stdio', '--sort', 'symbol']).toString()).toMatch(
    /^\s*\S+%\s+\[\.\] spin\b/,
  );
});

test.each(['--cmmc-direct', '--cmmc-llvm'])('gdb breaks on a Haskell line: %s', (backEnd) => {
  const haskell = [
    'module Main (main) where',
    '{-# NOINLINE depth #-}',
    'depth :: Int -> Double -> Double',
    'depth 0 x =',
    '  cosh x',
    'depth n x =',
    '  1 + depth (n - 1) x',
    'main :: IO ()',
    'main = print (depth 2 0)',
  ];
  writeFileSync(join(testDirectory, 'Main.hs'), haskell.join('\n'));
  runTool(process.execPath, [
    join(__dirname, '../../dist/cmmc-ghc.js'),
    backEnd,
    '-O',
    '-g',
    '-fforce-recomp',
    'Main.hs',
    '-o',
    'main',
  ]);
  const gdbOutput = runTool('gdb', [
    '-q',
    '-nx',
    '-batch',
    '-ex',
    'break Main.hs:5',
    '-ex',
    'run',
    '-ex',
    'bt',
    './main',
  ]).toString();
  expect(gdbOutput).toMatch(/^#\d .*depth.* at Main\.hs:5\n#\d .* at Main\.hs:7\n#\d .* at Main\.hs:7\n/m);
});
