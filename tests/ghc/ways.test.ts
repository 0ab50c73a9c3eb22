/** GHC's ways of building a program, each through both back ends. */
import { createGhcProject, SHAPES_OUTPUT, shapesSources } from './project';

const splices = {
  'Power.hs': `{-# LANGUAGE TemplateHaskell #-}
module Power where
import Language.Haskell.TH
power :: Int -> Q Exp
power 0 = [| const 1 |]
power n = [| \\x -> x * $(power (n - 1)) x |]
`,
  'Main.hs': `{-# LANGUAGE TemplateHaskell #-}
import Power
main :: IO ()
main = print ($(power 5) 3 :: Int)
`,
};

describe.each(['--cmmc-llvm', '--cmmc-direct'])('%s', (backEnd) => {
  function built(flags, files = shapesSources) {
    const directory = createGhcProject(files);
    directory.cmmcGhc(`Main.hs -O ${backEnd} ${flags}`);
    return directory;
  }

  test('-threaded -debug passes the heap checks of the runtime', () => {
    const { run, path, isCompiledByCmmc } = built('-threaded -debug -rtsopts -j2');
    expect(run(path('Main'), '+RTS -N2 -DS -A16k')).toBe(SHAPES_OUTPUT);
    expect(['Main.o', 'Shape.o', 'Data/Stock.o'].every(isCompiledByCmmc)).toBe(true);
  });

  test('-prof counts entries and names closures', () => {
    const { run, path, read } = built('-prof -fprof-auto -rtsopts');
    expect(run(path('Main'), '+RTS -p -hy -i0')).toBe(SHAPES_OUTPUT);
    expect(read('Main.prof').toString()).toMatch(/^ +area +Shape +\S+ +\d+ +100 /m);
    expect(read('Main.hp').toString()).toMatch(/^Shape\t\d+/m);
  });

  test('-fhpc and -eventlog record what GHC’s own code records', () => {
    const flags = '-fhpc -eventlog -rtsopts';
    const ours = built(flags);
    const theirs = createGhcProject(shapesSources);
    theirs.ghc(`Main.hs -O ${flags}`);
    const [ticks, expected] = [ours, theirs].map(({ run, path }) => {
      expect(run(path('Main'), '+RTS -l')).toBe(SHAPES_OUTPUT);
      return run('hpc', 'markup --verbosity=0 Main') + run('hpc', 'show Main.tix --include=Shape --include=Data.Stock');
    });
    expect(ticks.split('\n').sort()).toEqual(expected.split('\n').sort());
    expect(ticks).toContain('TopLevelBox ["area"]');
    expect(ours.read('Main.eventlog').subarray(0, 4).toString()).toBe('hdrb');
  });

  test('-split-sections lets the linker remove unused code', () => {
    const { run, path } = built('-split-sections');
    expect(run(path('Main'))).toBe(SHAPES_OUTPUT);
    expect(run('nm', 'Shape.o')).toContain('Shape_zdtcShape_closure');
    expect(run('nm', 'Main')).not.toContain('Shape_zdtcShape_closure');
  });

  test('-dynamic-too makes objects for a shared library and for a static program', () => {
    const { cmmcGhc, ghc, run, path } = built('-dynamic-too');
    expect(run(path('Main'))).toBe(SHAPES_OUTPUT);
    cmmcGhc('-shared -dynamic Shape.dyn_o Data/Stock.dyn_o -o libshapes.so');
    ghc(['-dynamic', 'Main.dyn_o', '-L.', '-lshapes', `-optl-Wl,-rpath,${path()}`, '-o', 'dynamic']);
    expect(run(path('dynamic'))).toBe(SHAPES_OUTPUT);
  });

  test('Template Haskell runs the code of an earlier module', () => {
    const { run, path } = built('-dynamic', splices);
    expect(run(path('Main'))).toBe('243\n');
  });

  test('under -g, gdb stops on a Haskell line', () => {
    const { run } = built('-g');
    const session = run('gdb', [
      '-batch',
      '-nx',
      '-ex',
      'break Shape.hs:5',
      '-ex',
      'run',
      '-ex',
      'backtrace 2',
      './Main',
    ]);
    expect(session).toMatch(/Breakpoint 1(\.\d+)?, .*Shape_\w*area\w* .*at (\.\/)?Shape\.hs:5/);
    expect(session).toMatch(/^#1 .* in .*Main_\w+_info/m);
  });
});

test.each(['', '-fexternal-interpreter'])('Template Haskell works in a static build %s', (flags) => {
  const { cmmcGhc, run, path } = createGhcProject(splices);
  cmmcGhc(`Main.hs ${flags}`);
  expect(run(path('Main'))).toBe('243\n');
});

test('objects of the two back ends and of GHC mix in one program', () => {
  const { cmmcGhc, ghc, run, path, read, isCompiledByCmmc } = createGhcProject(shapesSources);
  cmmcGhc('-O -c Shape.hs --cmmc-llvm --cmmc-tables=mangler');
  ghc('-O -c Data/Stock.hs');
  cmmcGhc('-O -c Main.hs --cmmc-direct');
  cmmcGhc('Main.o Shape.o Data/Stock.o -o mixed');
  expect(run(path('mixed'))).toBe(SHAPES_OUTPUT);
  expect(['Shape.o', 'Data/Stock.o', 'Main.o'].map(isCompiledByCmmc)).toEqual([true, false, true]);
  // Neither the adapter nor GHC's library is linked into the program.
  expect(read('mixed').includes('HSghc-9')).toBe(false);
});

test('GHCi loads the objects instead of interpreting their sources', () => {
  const { cmmcGhc, run } = createGhcProject(shapesSources);
  cmmcGhc('-O -dynamic -no-link Main.hs --cmmc-direct');
  const options = { input: ':show modules\nmain\n' };
  const line = '-v0 -ignore-dot-ghci Main.hs';
  for (const session of [run('ghci', line, options), cmmcGhc(`--interactive ${line}`, options)]) {
    expect(session).toMatch(/Shape\.hs, Shape\.o/);
    expect(session).toContain(SHAPES_OUTPUT);
  }
});
