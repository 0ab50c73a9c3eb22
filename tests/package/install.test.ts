/** Installs cmmc as a user does, outside the checkout, and uses it from a directory that must not change. */
import { execFileSync, spawnSync } from 'node:child_process';
import {
  cpSync,
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { transformSync } from 'esbuild';
import { packageRoot } from '../../support/files';
import { readCodeBlocks, runnablePages } from '../api/documents';

/** An install from git fetches every development dependency, and builds. */
const INSTALL_TIMEOUT_MS = 900_000;

const temporaryDirectory = mkdtempSync(join(tmpdir(), 'cmmc-install-'));
const repository = join(temporaryDirectory, 'repository');
// Under `npm test` these would point the inner npm at the checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(config_local_prefix|package_|lifecycle_)/.test(name)),
);

function runChecked(cwd: string, program: string, ...args: string[]): string {
  const { status, stdout, stderr, error } = spawnSync(program, args, { cwd, env, encoding: 'utf8' });
  if (status !== 0) throw error ?? new Error(`${program} ${args.join(' ')}\n${stdout}${stderr}`);
  return stdout;
}

const listFiles = (directory: string): string[] =>
  (readdirSync(directory, { recursive: true }) as string[])
    .filter((file) => lstatSync(join(directory, file)).isFile())
    .sort();

/** The superuser can write to a read-only directory, so the tests also compare modification times. */
const listModificationTimes = (directory: string): string[] =>
  ['.', ...(readdirSync(directory, { recursive: true }) as string[])]
    .map((file) => `${file} ${lstatSync(join(directory, file)).mtimeMs}`)
    .sort();

function installPackage(name: string, source: string): string {
  const project = join(temporaryDirectory, name);
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{ "private": true }');
  runChecked(project, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', source);
  runChecked(project, 'chmod', '-R', 'a-w', 'node_modules');
  return project;
}

const projects = { pack: '', git: '' };
const getPackageDirectory = (project: string): string => join(project, 'node_modules', 'cmmc');

beforeAll(() => {
  const listed = runChecked(packageRoot, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard').split(
    '\0',
  );
  for (const file of listed.filter((file) => file !== '' && existsSync(join(packageRoot, file))))
    cpSync(join(packageRoot, file), join(repository, file));
  runChecked(repository, 'git', 'init', '--quiet');
  runChecked(repository, 'git', 'add', '--all');
  runChecked(
    repository,
    'git',
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.invalid',
    '-c',
    'core.hooksPath=/dev/null',
    'commit',
    '--quiet',
    '--message=Test',
  );
  projects.git = installPackage('from git', `git+${pathToFileURL(repository)}`);

  symlinkSync(join(packageRoot, 'node_modules'), join(repository, 'node_modules'));
  const archive = runChecked(repository, 'npm', 'pack', '--silent').trim();
  projects.pack = installPackage('from a pack é', join(repository, archive));
  rmSync(repository, { recursive: true });
}, INSTALL_TIMEOUT_MS);

afterAll(() => {
  execFileSync('chmod', ['-R', 'u+w', temporaryDirectory]);
  rmSync(temporaryDirectory, { recursive: true });
});

test('both methods install the same files', () => {
  const [pack, git] = [projects.pack, projects.git].map(getPackageDirectory);
  expect(listFiles(git)).toEqual(listFiles(pack));
  expect(listFiles(pack).filter((file) => /^(tests|bench)\//.test(file))).toEqual([]);
});

describe.each(['pack', 'git'] as const)('installed from %s', (method) => {
  let project: string;
  let before: string[];
  const runInstalledCommand = (name: string, ...args: string[]): string =>
    runChecked(project, join(project, 'node_modules', '.bin', name), ...args);

  beforeAll(() => {
    project = projects[method];
    before = listModificationTimes(getPackageDirectory(project));
  });
  afterEach(() => expect(listModificationTimes(getPackageDirectory(project))).toEqual(before));

  test('cmmc runs a program that includes the runtime’s header', () => {
    writeFileSync(
      join(project, 'word.cmm'),
      '#include "Cmm.h"\nmain() { foreign "C" printf("%ld", WDS(3) / SIZEOF_W); return (0); }',
    );
    expect(runInstalledCommand('cmmc', 'run', 'word.cmm')).toBe('3');
  });

  test('cmmc-ghc builds a Haskell program', () => {
    writeFileSync(join(project, 'Main.hs'), 'main = print (product [1 .. 10])');
    runInstalledCommand('cmmc-ghc', '-dynamic', 'Main.hs', '-o', 'main');
    expect(runChecked(project, './main')).toBe('3628800\n');
  });

  test('the API can be required and imported', () => {
    const use = "console.log(check(parse('f() { return (1); }').value).ok)";
    expect(runChecked(project, 'node', '-e', `const { check, parse } = require('cmmc'); ${use}`)).toBe('true\n');
    expect(
      runChecked(project, 'node', '--input-type=module', '-e', `import { check, parse } from 'cmmc'; ${use}`),
    ).toBe('true\n');
  });
});

test.each(runnablePages)('the examples of %s print the documented output', (page) => {
  writeFileSync(join(projects.pack, 'page.mjs'), transformSync(readCodeBlocks(page, 'ts'), { loader: 'ts' }).code);
  expect(runChecked(projects.pack, 'node', 'page.mjs')).toBe(readCodeBlocks(page, 'text'));
});

test('the types accept the documented examples and the example compiler, and reject a type error', () => {
  const project = projects.pack;
  for (const page of runnablePages) writeFileSync(join(project, `${page}.mts`), readCodeBlocks(page, 'ts'));
  writeFileSync(
    join(project, 'type-error.cts'),
    "import { int } from 'cmmc';\n// @ts-expect-error\nint(1, 'bits63');\n",
  );
  cpSync(join(packageRoot, 'examples', 'minihs'), join(project, 'minihs'), { recursive: true });
  const typeRoots = [join(packageRoot, 'node_modules', '@types')];
  const compilerOptions = {
    strict: true,
    noEmit: true,
    module: 'nodenext',
    target: 'es2023',
    types: ['node'],
    typeRoots,
  };
  writeFileSync(join(project, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  expect(runChecked(project, join(packageRoot, 'node_modules', '.bin', 'tsc'))).toBe('');
});
