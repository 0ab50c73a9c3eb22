import { CMMC_GHC, createGhcProject } from './project';

test('cabal builds, profiles and tests a package with C, Cmm and Template Haskell, and ghci loads its library', () => {
  const { run, path, write, read, isCompiledByCmmc } = createGhcProject('package');
  // An empty configuration names no repository, so nothing is fetched.
  write('home/config', '');
  const cabal = (line) =>
    run('cabal', [...line.split(' '), '-w', CMMC_GHC, '--offline'], { env: { CABAL_DIR: path('home') } });
  expect(cabal('test')).toContain('1 of 1 test suites');
  cabal('build exe:tally --enable-profiling');

  const find = (name) => run('find', ['dist-newstyle', '-type', 'f', '-name', name]).trim().split('\n');
  expect(run(path(find('tally')[0]), '+RTS -p')).toBe('(4,12)\n');
  expect(read('tally.prof').toString()).toMatch(/divisor +Tally/);
  expect([...find('Tally.o'), ...find('Tally.dyn_o'), ...find('Tally.p_o')].map(isCompiledByCmmc)).toEqual([
    true,
    true,
    true,
  ]);

  const packages = ['-package-db', 'dist-newstyle/packagedb/ghc-9.0.2', '-package', 'tally'];
  expect(run('ghci', ['-v0', '-ignore-dot-ghci', ...packages], { input: 'Tally.divisor (-81) 54\n' })).toBe('27\n');
});
