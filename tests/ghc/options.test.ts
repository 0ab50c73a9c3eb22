/** GHC's options that need cmmc's cooperation, and the names by which cmmc-ghc mentions its own. */
import { CMMC_GHC, createGhcProject } from './project';

const main = { 'Main.hs': 'main = print (length (words "a b c"))\n' };

test.each(['-optl @link.rsp', '-optl@link.rsp', '@ghc.rsp'])(
  'the linker expands its own response file: %s',
  (options) => {
    const { cmmcGhc, run } = createGhcProject({
      ...main,
      'link.rsp': '-Wl,--defsym=first_marker=1 -Wl,--defsym=second_marker=2\n',
      'ghc.rsp': '-optl @link.rsp\n',
    });
    cmmcGhc(`Main.hs ${options} -o @main`);
    expect(run('nm', './@main').match(/\w+_marker/g)).toEqual(['first_marker', 'second_marker']);
  },
);

describe('-fproc-alignment', () => {
  const names = ['first', 'second', 'third'];
  const functions = names.map((name, index) => `${name} :: Int -> Int\n${name} n = n * n + ${index}\n`).join('');
  const files = { 'Lib.hs': `module Lib where\n${functions}` };

  /** The alignments of the sections of code, and each function's entry address modulo 64. */
  function getAlignments({ run }) {
    const sections = run('objdump', '-h Lib.o').matchAll(/ \.text\S* +0*[1-9a-f].* 2\*\*(\d+)/g);
    const symbols = run('nm', 'Lib.o');
    const getAddress = (name) => Number.parseInt(new RegExp(`(\\w+) T Lib_${name}_info`).exec(symbols)[1], 16);
    return {
      sections: [...new Set([...sections].map(([, log2]) => 2 ** Number(log2)))],
      entries: names.map((name) => getAddress(name) % 64),
    };
  }

  test.each(['--cmmc-direct', '--cmmc-llvm', '--cmmc-direct -split-sections', '--cmmc-llvm --cmmc-tables=mangler'])(
    'aligns procedures as ghc does, and is a reason to recompile: %s',
    (options) => {
      const [reference, actual] = [createGhcProject(files), createGhcProject(files)];
      reference.ghc('-O -c Lib.hs -fproc-alignment=64');
      actual.cmmcGhc(`-O -c Lib.hs ${options}`);
      expect(getAlignments(actual)).not.toEqual(getAlignments(reference));
      actual.cmmcGhc(`-O -c Lib.hs ${options} -fproc-alignment=64`);
      expect(getAlignments(actual)).toEqual(getAlignments(reference));
    },
  );

  test('is read from a pragma, and must be a power of two', () => {
    const { attempt } = createGhcProject({ 'Lib.hs': `{-# OPTIONS_GHC -fproc-alignment=48 #-}\n${files['Lib.hs']}` });
    expect(attempt(CMMC_GHC, '-c Lib.hs')).toMatchObject({ status: 2, stderr: expect.stringContaining('not "48"') });
  });
});

test.each([
  ['--cmmc-llvm --cmmc-direct', 'choose one of --cmmc-llvm and --cmmc-direct'],
  ['--cmmc-tables=--llvm', '--cmmc-tables takes one of prefix, mangler, not "--llvm"'],
  ['--cmmc-vector-library=libmvec', 'so it needs --cmmc-fast-math'],
  ['--cmmc-profile-use=missing', 'build with --cmmc-profile-generate'],
  ['--cmmc-llvm-version=21', '--cmmc-allow-unpinned'],
  ['--cmmc-help', 'with --cmmc-direct, fail on'],
])("hints name cmmc-ghc's own options: %s", (options, hint) => {
  const { stdout, stderr } = createGhcProject(main).attempt(CMMC_GHC, `-O -c Main.hs ${options}`);
  expect(stdout + stderr).toContain(hint);
});
