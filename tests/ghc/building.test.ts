/** cmmc-ghc as a part of a build: modes, recompilation, reproducibility, failures and interruptions. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { CMMC, CMMC_GHC, createGhcProject, SHAPES_OUTPUT, shapesSources } from './project';

const listCompiledModules = (log) => [...log.matchAll(/Compiling (\S+)/g)].map(([, name]) => name);

test('modes that generate no code print what ghc prints', () => {
  const { cmmcGhc, ghc, read, attempt } = createGhcProject(shapesSources);
  for (const line of ['--numeric-version', '--info', '--print-libdir', ['-e', 'length "--cmmc-x -c"']]) {
    expect(cmmcGhc(line)).toBe(ghc(line));
  }
  cmmcGhc('-M -dep-suffix . -dep-makefile depend Main.hs --cmmc-llvm');
  expect(read('depend').toString()).toContain('Shape.hi');
  cmmcGhc('--make -c Shape.hs');
  expect(cmmcGhc('--abi-hash Shape')).toBe(ghc('--abi-hash Shape'));
  for (const line of ['-fno-such-flag Main.hs', '-c', '-c Shape.hs -o missing/Shape.o', '-c -S Shape.hs']) {
    expect(attempt(CMMC_GHC, line)).toEqual(attempt('ghc', line));
  }
});

test('takes response files, runtime options, and paths with spaces and accents', () => {
  const { cmmcGhc, run, path } = createGhcProject(
    { ...shapesSources, arguments: '-outputdir "ob jéts"\r\n--cmmc-direct -o le\\ nom\r\n' },
    'my café',
  );
  cmmcGhc('+RTS -A8m -RTS @arguments Main.hs -keep-tmp-files -tmpdir .');
  expect(run(path('le nom'))).toBe(SHAPES_OUTPUT);
});

test('-S writes assembly that assembles into the same program', () => {
  const { cmmcGhc, run, path, read } = createGhcProject({ 'Main.hs': 'main = print (length (show (2 ^ 100)))' });
  cmmcGhc('-S Main.hs');
  expect(read('Main.s').toString()).toContain('Main_main_info');
  cmmcGhc('Main.s -dynamic-too -o Main');
  expect(run(path('Main'))).toBe('31\n');
});

test('recompiles and relinks when, and only when, something has changed', () => {
  const { cmmcGhc, ghc, write, run, path } = createGhcProject(shapesSources);
  const all = ['Shape', 'Data.Stock', 'Main'];
  ghc('Main.hs -dynamic');
  expect(listCompiledModules(cmmcGhc('Main.hs -dynamic'))).toEqual(all);
  expect(cmmcGhc('Main.hs -dynamic --cmmc-jobs=1')).toBe('');
  write('Shape.hs', shapesSources['Shape.hs'].replace('width * height', '0'));
  expect(listCompiledModules(cmmcGhc('Main.hs -dynamic'))).toEqual(['Shape']);
  expect(run(path('Main'))).toBe('Square 100\n171700\n');
  expect(listCompiledModules(cmmcGhc('Main.hs -dynamic -no-link --cmmc-direct'))).toEqual(all);
  expect(listCompiledModules(cmmcGhc('Main.hs -dynamic -no-link --cmmc-direct -mavx2'))).toEqual(all);
  expect(cmmcGhc('Main.hs -dynamic -no-link --cmmc-direct -mavx2')).toBe('');
  expect(listCompiledModules(ghc('Main.hs -dynamic -no-link'))).toEqual(all);
  expect(listCompiledModules(cmmcGhc('Main.hs -dynamic -no-link --cmmc-direct -mavx2'))).toEqual(all);
});

test('-c also recompiles only when an option has changed', () => {
  const { cmmcGhc } = createGhcProject(shapesSources);
  const isFresh = (options) => cmmcGhc(`-c Shape.hs -dynamic-too ${options}`).includes('compilation IS NOT required');
  expect(['', '', '--cmmc-direct', '--cmmc-direct', ''].map(isFresh)).toEqual([false, true, false, true, false]);
});

test('-fllvm means --cmmc-llvm, also in a pragma', () => {
  const { attempt } = createGhcProject({
    ...shapesSources,
    'Shape.hs': `{-# OPTIONS_GHC -fllvm #-}\n${shapesSources['Shape.hs']}`,
  });
  const backEnds = (line) => attempt(CMMC_GHC, `-c --cmmc-explain ${line}`).stderr.match(/(LLVM|direct)(?=, because)/g);
  expect(new Set(backEnds('Shape.hs'))).toEqual(new Set(['LLVM']));
  expect(new Set(backEnds('Data/Stock.hs'))).toEqual(new Set(['direct']));
  expect(new Set(backEnds('Data/Stock.hs -fllvm'))).toEqual(new Set(['LLVM']));
});

test.each(['--cmmc-llvm', '--cmmc-direct'])(
  '%s gives the same bytes whatever the directory, the order and -j',
  (backEnd) => {
    // Twenty constants make a chain of reference tables, and the export makes a C stub.
    const names = Array.from({ length: 20 }, (_, index) => `table${index}`);
    const constants = (module, some) =>
      `module ${module} where\n${some.map((name) => `${name} :: [Int]\n${name} = [1 .. 999]\n{-# NOINLINE ${name} #-}\n`).join('')}`;
    const files = {
      'Low.hs': constants('Low', names.slice(0, 10)),
      'High.hs': constants('High', names.slice(10)),
      'User.hs': `module User where\nimport High\nimport Low
foreign export ccall pick :: Int -> Int
pick :: Int -> Int
pick n = ${names.map((name) => `${name} !! n`).join(' + ')}
total :: Int
total = ${names.map((name) => `length ${name}`).join(' + ')}\n`,
    };
    const [together, apart] = [createGhcProject(files), createGhcProject(files, 'elsewhere')];
    together.cmmcGhc(`-O ${backEnd} -j2 Low High User`);
    apart.cmmcGhc(`-O ${backEnd} -c High.hs Low.hs`);
    apart.cmmcGhc(`-O ${backEnd} -dinitial-unique=16000000 -c User.hs`);
    for (const object of ['Low.o', 'High.o', 'User.o']) expect(apart.read(object)).toEqual(together.read(object));
  },
);

test.each(['llvm', 'direct'])('--cmmc-keep saves Cmm that cmmc --%s compiles to the same object', (backEnd) => {
  const { cmmcGhc, run, read, has } = createGhcProject('programs/memory');
  cmmcGhc(`-c -O2 Main.hs --cmmc-${backEnd} --cmmc-keep=kept`);
  run(process.execPath, [CMMC, ...`--${backEnd} --runtime ghc -O2 -c kept/Main.cmm -o again.o`.split(' ')]);
  expect(read('again.o').equals(read('Main.o'))).toBe(true);
  expect(has('kept/Main.handover')).toBe(true);
});

test('--cmmc-explore writes a page for each module', () => {
  const { cmmcGhc, read } = createGhcProject(shapesSources);
  cmmcGhc('-c Shape.hs --cmmc-explore=pages');
  expect(read('pages/Shape.html').toString()).toContain('Shape_area_info');
});

test.each([
  ['--cmmc-lvm', /unknown option --cmmc-lvm/],
  ['--cmmc-cpu', /write --cmmc-cpu=name/],
  ['--cmmc-llvm --cmmc-direct', /choose one/],
  ['--cmmc-jobs=0', /positive integer/],
  ['--interactive -fobject-code', /GHC’s own back end/],
])('rejects %s before GHC starts', (flags, message) => {
  const { status, stdout, stderr } = createGhcProject(shapesSources).attempt(CMMC_GHC, `Main.hs ${flags}`);
  expect({ status, stdout }).toEqual({ status: 2, stdout: '' });
  expect(stderr).toMatch(message);
});

test('rejects a missing or untested GHC', () => {
  const { write, attempt, path } = createGhcProject(shapesSources);
  write('ghc', '#!/bin/sh\nghc "$@" | sed s/9.0.2/9.6.1/\n', 0o755);
  const refusal = (program) => attempt(CMMC_GHC, 'Main.hs', { env: { CMMC_GHC: program } });
  expect(refusal(path('ghc'))).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/is GHC 9\.6\.1 .* only with GHC 9\.0\.2/),
  });
  expect(refusal('no-ghc')).toMatchObject({ status: 2, stderr: expect.stringContaining('cannot find no-ghc') });
});

test('works under the name ghc', () => {
  const { path, run, isCompiledByCmmc } = createGhcProject(shapesSources);
  symlinkSync(CMMC_GHC, path('ghc'));
  run('ghc', '-c Shape.hs', { env: { PATH: `${path()}:${process.env.PATH}` } });
  expect(isCompiledByCmmc('Shape.o')).toBe(true);
});

test('builds modules that import each other, and Backpack units', () => {
  const { cmmcGhc, run, path } = createGhcProject({
    'Even.hs-boot': 'module Even where\nisEven :: Int -> Bool\n',
    'Even.hs': 'module Even where\nimport Odd\nisEven :: Int -> Bool\nisEven n = n == 0 || isOdd (n - 1)\n',
    'Odd.hs': 'module Odd where\nimport {-# SOURCE #-} Even\nisOdd n = n /= 0 && isEven (n - 1)\n',
    'Main.hs': 'import Even\nmain = print (map isEven [9, 10])\n',
    'units.bkp': `unit greeter where
  signature Name where
    name :: String
  module Greeter where
    import Name
    greet = putStrLn ("hello " ++ name)
unit world where
  module Name where
    name = "world"
unit main where
  dependency greeter[Name=world:Name]
  module Main where
    import Greeter
    main = greet
`,
  });
  cmmcGhc('Main.hs -dynamic');
  expect(run(path('Main'))).toBe('[False,True]\n');
  cmmcGhc('--backpack units.bkp');
  expect(run(path('main', 'Main'))).toBe('hello world\n');
});

test('concurrent builds on an empty cache all succeed', async () => {
  const { path, has } = createGhcProject(shapesSources);
  const env = { ...process.env, CMMC_CACHE: path('cache') };
  const runs = ['a', 'b'].map((name) => spawn(CMMC_GHC, ['-c', 'Shape.hs', '-outputdir', name], { cwd: path(), env }));
  expect(await Promise.all(runs.map(async (child) => (await once(child, 'close'))[0]))).toEqual([0, 0]);
  expect(has('a/Shape.o') && has('b/Shape.o')).toBe(true);
  expect(readdirSync(path('cache')).filter((name) => /^(ghc|cmmc)-/.test(name))).toHaveLength(1);
});

test('a type error keeps the objects of the modules before it', () => {
  const { attempt, cmmcGhc, write } = createGhcProject({
    ...shapesSources,
    'Main.hs': `${shapesSources['Main.hs']}  print (area 'x')\n`,
  });
  expect(attempt(CMMC_GHC, 'Main.hs --cmmc-llvm')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('Main.hs:10'),
  });
  write('Main.hs', shapesSources['Main.hs']);
  expect(listCompiledModules(cmmcGhc('Main.hs --cmmc-llvm -no-link'))).toEqual(['Main']);
});

test('an error in a Cmm file fails the build and points into that file', () => {
  const { attempt, has } = createGhcProject({ 'bad.cmm': '#include "Cmm.h"\n\nf(W_ x) {\n  goto nowhere;\n}\n' });
  expect(attempt(CMMC_GHC, '-c bad.cmm')).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^bad\.cmm:4:\d+: error: .*nowhere/),
  });
  expect(has('bad.o')).toBe(false);
});

test('a full disk fails the build, leaves no partial file, and the next build succeeds', () => {
  const table = `module Table where\ntable :: String\ntable = "${'x'.repeat(300_000)}"\n`;
  const { attempt, cmmcGhc, run, path } = createGhcProject({
    'Table.hs': table,
    'Main.hs': 'import Table\nmain = print (length table)',
  });
  cmmcGhc('--make -c Table.hs --cmmc-direct');
  mkdirSync(path('tmp'));
  const limited = ['-c', 'ulimit -f 200; exec "$0" Main.hs -dynamic', CMMC_GHC];
  expect(attempt('bash', limited, { env: { TMPDIR: path('tmp') } })).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/^cmmc: error: cannot write \.\/Table\.o: file too large\n$/),
  });
  expect(readdirSync(path(), { recursive: true }).filter((name) => !/\.h[si]$|^Main\.o$/.test(name))).toEqual(['tmp']);
  cmmcGhc('Main.hs -dynamic');
  expect(run(path('Main'))).toBe('300000\n');
});

describe('with an llc that fails or hangs', () => {
  const objects = ['Main.o', 'Shape.o', 'Data/Stock.o'];

  /** The script runs in place of llc whenever that is given code. */
  function createProjectWithLlc(script) {
    const directory = createGhcProject(shapesSources);
    const tools = directory.run('sh', ['-c', 'dirname "$(readlink -f "$(command -v llc-22)")"']).trim();
    directory.write('bin/opt-22', `#!/bin/sh\nexec ${tools}/opt "$@"\n`, 0o755);
    directory.write(
      'bin/llc-22',
      `#!/bin/sh\ncase "$*" in *--version*) exec ${tools}/llc "$@";; esac\n${script}\n`,
      0o755,
    );
    mkdirSync(directory.path('tmp'));
    return {
      ...directory,
      env: { ...process.env, PATH: `${directory.path('bin')}:${process.env.PATH}`, TMPDIR: directory.path('tmp') },
    };
  }

  test('the build fails with its message, and leaves no object that looks up to date', () => {
    const { cmmcGhc, attempt, has, env } = createProjectWithLlc('echo "out of registers" >&2; exit 1');
    cmmcGhc('Main.hs -no-link');
    const { status, stdout, stderr } = attempt(CMMC_GHC, 'Main.hs --cmmc-llvm', { env });
    expect(status).not.toBe(0);
    expect(stderr).toContain('out of registers');
    expect(stdout).not.toContain('Linking');
    expect(objects.filter(has)).toEqual([]);
  });

  const isAlive = (pid) => existsSync(`/proc/${pid}`) && !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));

  async function stalledBuild() {
    const directory = createProjectWithLlc('echo $$ >> stalled; exec sleep 200');
    const child = spawn(CMMC_GHC, ['Main.hs', '--cmmc-llvm'], {
      cwd: directory.path(),
      env: directory.env,
      stdio: 'ignore',
    });
    while (child.exitCode === null && !(directory.has('stalled') && directory.has('Main.o'))) await setTimeout(20);
    const children = readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, 'utf8')
      .trim()
      .split(' ')
      .map(Number);
    const ghc = children.find((pid) => readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes('--make'));
    return { ...directory, child, children, ghc };
  }

  test.each([
    ['Ctrl-C', 'SIGINT', ({ child }) => child.kill('SIGINT')],
    ['a killed GHC', 137, ({ ghc }) => process.kill(ghc, 'SIGKILL')],
  ])('%s leaves no process, temporary file or object', async (_, ending, interrupt) => {
    const build = await stalledBuild();
    interrupt(build);
    expect(await once(build.child, 'close')).toContain(ending);
    expect(build.children.filter(isAlive)).toEqual([]);
    expect(readdirSync(build.path('tmp'))).toEqual([]);
    expect(objects.filter(build.has)).toEqual([]);
  });

  test('when cmmc-ghc itself is killed, GHC stops and the next build recompiles', async () => {
    const { child, children, ghc, path, cmmcGhc, run } = await stalledBuild();
    child.kill('SIGKILL');
    while (isAlive(ghc)) await setTimeout(20);
    for (const pid of children.filter(isAlive)) process.kill(pid);
    expect(statSync(path('Shape.o')).mtimeMs).toBe(0);
    cmmcGhc('Main.hs --cmmc-llvm');
    expect(run(path('Main'))).toBe(SHAPES_OUTPUT);
  });
});
