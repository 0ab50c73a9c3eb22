import { createWorkspace, HELLO, NEWTON } from './workspace';

describe('building', () => {
  test('links Cmm, C and objects into a program', () => {
    const w = createWorkspace({
      'main.cmm': 'main() { (word x) = foreign "C" twice(4); (y) = call next(x); return (y); }',
      'next.cmm': 'next(word x) { return (x + 1); }',
      'twice.c': 'long twice(long x) { return x * FACTOR; }',
    });
    expect(w.cmmc('-c next.cmm').status).toBe(0);
    expect(w.cmmc('-DFACTOR=2 main.cmm twice.c next.o').stderr).toBe('');
    expect(w.sh('./a.out').status).toBe(9);
    expect(w.listTemporaryFiles()).toEqual([]);
  });

  test('run passes on the output, the status and the arguments', () => {
    const w = createWorkspace({ 'hello.cmm': HELLO });
    expect(w.cmmc('run hello.cmm')).toMatchObject({ status: 3, stdout: 'hello\n', stderr: '' });
    expect(w.cmmc('run hello.cmm -- +RTS -s').stderr).toMatch(/allocated/);
    expect(w.list()).toEqual(['hello.cmm']);
  });

  test.each([
    ['cmm', 'pragma verbatim'],
    ['llvm', 'define dso_local ghccc void @root'],
    ['llvm-opt', 'musttail call ghccc'],
    ['asm', 'divsd'],
  ])('--emit %s prints that stage', (stage, text) => {
    expect(createWorkspace({ 'n.cmm': NEWTON }).cmmc(`--llvm --emit ${stage} n.cmm`).stdout).toContain(text);
  });

  test('-S gives assembly that the system assembles to a working program', () => {
    const w = createWorkspace({ 'n.cmm': NEWTON });
    w.cmmc('--llvm --tables mangler -S n.cmm');
    expect(w.sh('cc', ['-c', 'n.s']).stderr).toBe('');
    expect(w.cmmc('run n.o').stdout).toBe(`${Math.SQRT2.toFixed(6)}\n`);
  });

  test('-v, --timings and --keep show the stages', () => {
    const w = createWorkspace({ 'n.cmm': NEWTON });
    const { stderr } = w.cmmc('--llvm -c -v --timings --keep stages n.cmm');
    expect(stderr).toMatch(/llc.* -filetype=obj/);
    expect(stderr).toMatch(/^parse +[\d.]+ ms$/m);
    expect(w.list('stages')).toEqual(expect.arrayContaining(['n.0.ll', 'n.0.opt.ll', 'n.inferred.cmm', 'n.o']));
  });

  test('reads the standard input and nested response files', () => {
    const w = createWorkspace({ outer: '\ufeff-c @inner\r\n-\r\n', inner: `-o 'my "x".o' -DSTATUS=\\ 7` });
    expect(w.cmmc('@outer', { input: 'main() { return (STATUS); }' }).stderr).toBe('');
    expect(w.cmmc(['run', 'my "x".o']).status).toBe(7);
  });

  test('a file with Windows line endings gives the same object', () => {
    const w = createWorkspace({
      'a.cmm': `// é\n${NEWTON}`,
      'b.cmm': `\ufeff// é\n${NEWTON}`.replaceAll('\n', '\r\n'),
    });
    w.cmmc('-c a.cmm b.cmm');
    expect(w.read('b.o')).toEqual(w.read('a.o'));
  });

  test.each(['--llvm', '--direct', '-O2'])('%s gives the same bytes in any directory and with any -j', (flag) => {
    const [one, two] = ['-j1', '-j4'].map((jobs) => {
      const w = createWorkspace({ 'n.cmm': NEWTON });
      w.cmmc(`${flag} ${jobs} -g -c n.cmm`);
      return w.read('n.o');
    });
    expect(one.equals(two)).toBe(true);
  });
});

describe('back-end selection', () => {
  test('the default sends only arithmetic loops to LLVM, and none at -O0', () => {
    const w = createWorkspace({ 'n.cmm': NEWTON });
    const { stdout, stderr } = w.cmmc('run -O2 --explain n.cmm');
    expect(stdout).toBe(`${Math.SQRT2.toFixed(6)}\n`);
    expect(stderr).toMatch(/`root`: LLVM, because it repeats about \d+ cycles of arithmetic/);
    expect(stderr).toMatch(/main`: direct, because/);
    expect(w.cmmc('-O0 -c --explain -v n.cmm').stderr).not.toMatch(/LLVM|llc/);
  });

  test('--direct warns of a fallback, and --no-fallback rejects it', () => {
    const w = createWorkspace({ 'v.cmm': 'twice(p) { float32x4[p] = float32x4[p] + float32x4[p]; return (); }' });
    expect(w.cmmc('--direct -c v.cmm')).toMatchObject({
      status: 0,
      stderr: expect.stringMatching(/warning: `twice` goes to LLVM/),
    });
    expect(w.cmmc('--direct --no-fallback -c v.cmm -o w.o')).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/`twice` needs LLVM/),
    });
    expect(w.list()).toEqual(['v.cmm', 'v.o']);
  });

  test('with no LLVM the default compiles directly and reports that once, and --llvm prints the installation command', () => {
    const w = createWorkspace({ 'a.cmm': NEWTON, 'b.cmm': NEWTON });
    for (const tool of ['opt', 'llc']) w.write(`old/${tool}`, '#!/bin/sh\necho LLVM version 11.0.0\n', 0o755);
    const env = { CMMC_LLVM: 'old' };
    const { status, stderr } = w.cmmc('-O2 -c a.cmm b.cmm', { env });
    expect([status, stderr.match(/no pinned LLVM/g).length]).toEqual([0, 1]);
    expect(w.cmmc('--llvm -c a.cmm', { env })).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/pins are 22, .*cmmc toolchain install 22/),
    });
  });
});

describe('errors', () => {
  test('invalid input is reported with its location, source line and cause, for every file, and changes no output', () => {
    const w = createWorkspace({
      'a.cmm': 'f() {\n  goto nowhere;\n}\n',
      'b.cmm': 'g() { return (1 +); }',
      'a.o': 'old',
    });
    const { status, stderr } = w.cmmc('-c a.cmm b.cmm');
    expect(status).toBe(1);
    expect(stderr).toMatch(/^a\.cmm:2:\d+: error: .*nowhere.*\n +2 \| {3}goto nowhere;\n +\| +\^+/);
    expect(stderr).toMatch(/^b\.cmm:1:18: error:/m);
    expect([w.list(), w.read('a.o').toString()]).toEqual([['a.cmm', 'a.o', 'b.cmm'], 'old']);
  });

  test('no output overwrites an included file', () => {
    const w = createWorkspace({ 'h.cmm': '#include "body.h"\n', 'body.h': HELLO });
    for (const line of ['h.cmm', '-c h.cmm', 'explore h.cmm'])
      expect(w.cmmc(`${line} -o body.h`).stderr).toContain('body.h is also an input');
    expect(w.read('body.h').toString()).toBe(HELLO);
  });

  test('a line is quoted without its control characters', () => {
    const { stderr } = createWorkspace({ 'red.cmm': '\x1b[31m\tmain\0' }).cmmc('check red.cmm');
    expect(stderr).toContain('1 | \ufffd[31m\tmain\ufffd\n');
  });

  test('check writes nothing, and prints JSON for editors', () => {
    const w = createWorkspace({ 'good.cmm': HELLO, 'bad.cmm': 'f() {\n  goto nowhere;\n}\n' });
    expect(w.cmmc('check good.cmm')).toMatchObject({ status: 0, stdout: '', stderr: '' });
    const { status, stderr } = w.cmmc('check --diagnostics json bad.cmm');
    expect([status, JSON.parse(stderr)]).toMatchObject([1, { severity: 'error', span: { file: 'bad.cmm', line: 2 } }]);
    expect(w.list()).toEqual(['bad.cmm', 'good.cmm']);
  });

  test.each([
    ['', 2, /no input files/],
    ['--frobnicate h.cmm', 2, /unknown option/],
    ['-O7 h.cmm', 2, /0, 1, 2, 3/],
    ['-j0 h.cmm', 2, /positive/],
    ['--llvm --direct h.cmm', 2, /one of --llvm and --direct/],
    ['--target vax h.cmm', 2, /unknown target "vax".*aarch64-linux-gnu/],
    ['--llvm --cpu z80 -c h.cmm', 2, /no processor "z80"/],
    ['--llvm-version 21 --llvm -c h.cmm', 2, /21 is not pinned/],
    ['--vector-library libmvec h.cmm', 2, /needs --fast-math/],
    ['--direct -S h.cmm', 2, /only objects/],
    ['-O2 run h.cmm', 2, /options go after `run`/],
    ['-c h.cmm -o h.cmm', 2, /also an input/],
    ['-c h.cmm sub/h.cmm', 2, /both be written to h\.o/],
    ['-c h.cmm -o missing/h.o', 2, /cannot write missing\/h\.o: no such file/],
    ['-c h.cmm -o /dev/full', 2, /no space left/],
    ['h.hs', 2, /not a \.cmm.*cmmc-ghc compiles Haskell/],
    ['chek h.cmm', 2, /chek is not a .*, nor one of the commands/],
    ['-march=native h.cmm', 2, /unknown option '-march=native'; .*--cpu/],
    ['-Wl,-rpath,. h.cmm', 2, /CMMC_CFLAGS/],
    ['-c h.cmm -MF h.cmm', 2, /h\.cmm is also an input/],
    ['h.cmm -MF h.cmm', 2, /h\.cmm is also an input/],
    ['-c h.cmm -MMD -o h.d', 2, /both be written to h\.d/],
    ['@loop', 2, /includes itself/],
    ['absent.cmm', 1, /cannot read absent\.cmm/],
    ['h.cmm sub/h.cmm ./h.cmm', 1, /ld: \.\/h\.cmm: .*multiple definition .*; h\.cmm:/s],
    ['sub/h.cmm', 1, /no procedure `main`/],
  ])('cmmc %s', (args, status, message) => {
    const w = createWorkspace({ 'h.cmm': HELLO, 'sub/h.cmm': 'f() { return (); }', loop: '@loop' });
    const result = w.cmmc(args.split(' ').filter(Boolean));
    expect(result).toMatchObject({ status, stderr: expect.stringMatching(message) });
    expect(result.stderr).not.toMatch(/^\s+at /m);
    expect([w.list(), w.read('h.cmm').toString(), w.listTemporaryFiles()]).toEqual([
      ['h.cmm', 'loop', 'sub'],
      HELLO,
      [],
    ]);
  });
});

test('help describes a command', () => {
  expect(createWorkspace().cmmc('help run')).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^Usage: cmmc run/),
  });
});

test('doctor lists the installed tools, and how to install the missing ones', () => {
  const w = createWorkspace();
  expect(w.cmmc('doctor')).toMatchObject({ status: 0, stdout: expect.stringMatching(/found +LLVM 22.*found +GHC/s) });
  const bare = w.cmmc('doctor', { env: { PATH: w.directory } });
  expect(bare).toMatchObject({
    status: 2,
    stdout: expect.stringMatching(/missing +x86_64-linux-gnu +sudo apt-get install gcc/),
  });
});
