/** `--profile-generate` and `--profile-use`, through the command. */
import { readdirSync, rmSync, truncateSync } from 'node:fs';
import { CMMC, createGhcProject } from '../ghc/project';

const createProgram = (iterationCount) => `
often(word n, word sum) { if (n == 0) { return (sum); } jump often(n - 1, sum + n); }
seldom(word n, word x) { if (n == 0) { return (x); } jump seldom(n - 1, (x * x * x) ^ (x * 5 / 3)); }
main() {
  (a) = call often(${iterationCount}, 0);
  call seldom(2, 3);
  foreign "C" printf("%ld\\n", a);
  return (0);
}`;

function createProfiledProject(options = []) {
  const directory = createGhcProject({ 'main.cmm': createProgram(60000) });
  directory.run(CMMC, ['main.cmm', '-o', 'counting', '--profile-generate', 'my é counts', ...options]);
  const runInstrumented = () => directory.attempt(directory.path('counting'), [], { cwd: '/' });
  expect(runInstrumented()).toEqual({ status: 0, stdout: '1800030000\n', stderr: '' });
  const file = `my é counts/${readdirSync(directory.path('my é counts'))[0]}`;
  const readCounters = () => [...new BigUint64Array(Uint8Array.from(directory.read(file)).buffer)];
  const compileWithProfile = (...extraArguments) =>
    directory.attempt(CMMC, ['main.cmm', '-O2', '--profile-use', 'my é counts', ...extraArguments]);
  return { ...directory, runInstrumented, file, readCounters, compileWithProfile };
}

test.each([['-O0'], ['-O2'], ['--llvm']])('the counts of a program built with %s accumulate across runs', (option) => {
  const { runInstrumented, readCounters } = createProfiledProject([option]);
  const once = readCounters();
  expect(once).toEqual(expect.arrayContaining([60001n, 60000n]));
  runInstrumented();
  expect(readCounters()).toEqual(once.map((count) => count * 2n));
});

test('the profile selects the procedures for LLVM', () => {
  const { attempt, compileWithProfile, run, path } = createProfiledProject();
  const getLlvmProcs = ({ stdout, stderr }) =>
    ['often', 'seldom'].filter((name) =>
      new RegExp(`^(?=.*${name}).*(: llvm|: LLVM|to LLVM)`, 'm').test(stdout + stderr),
    );
  expect(getLlvmProcs(attempt(CMMC, 'main.cmm -O2 -c --explain'))).toEqual(['seldom']);
  expect(getLlvmProcs(compileWithProfile('--explain', '-o', 'fast'))).toEqual(['often']);
  expect(run(path('fast'))).toBe('1800030000\n');
});

test('the profile marks the likely edge of a branch', () => {
  const { attempt, compileWithProfile } = createProfiledProject();
  const hasBranchWeights = ({ stdout }) => /define[^\n]*@often\(.*?\n\}/s.exec(stdout)[0].includes('!prof');
  expect(hasBranchWeights(attempt(CMMC, 'main.cmm -O2 --emit llvm -o -'))).toBe(false);
  expect(hasBranchWeights(compileWithProfile('--emit', 'llvm', '-o', '-'))).toBe(true);
});

test('a module that has changed is built without its profile', () => {
  const { write, compileWithProfile } = createProfiledProject();
  write('main.cmm', `${createProgram(5)} other() { return (1); }`);
  expect(compileWithProfile('-c')).toMatchObject({ status: 0, stderr: expect.stringContaining('has changed') });
});

test('a corrupt or missing profile is rejected, and a program that cannot write one reports that and runs', () => {
  const { compileWithProfile, path, file, runInstrumented } = createProfiledProject();
  truncateSync(path(file), 12);
  expect(compileWithProfile('-c')).toMatchObject({ status: 1, stderr: expect.stringContaining('is corrupt') });
  rmSync(path('my é counts'), { recursive: true });
  expect(compileWithProfile('-c')).toMatchObject({ status: 2, stderr: expect.stringContaining('there is no profile') });
  expect(runInstrumented()).toMatchObject({
    status: 0,
    stdout: '1800030000\n',
    stderr: expect.stringContaining('No such file'),
  });
});
