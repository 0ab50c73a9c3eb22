/** Compiles a module with the direct back end, links it with `harness.c` and runs it. */
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { verifyModule } from '../../cmm/ir/verify';
import { aarch64, x86_64 } from '../../cmm/target';
import { compileDirect } from '../../direct/compile';
import { writeElfObject } from '../../object/elf-writer';
import { createRuntimeAbi } from '../../rts/abi';

export const directTargets = [x86_64, aarch64];

export const testDirectory = mkdtempSync(join(tmpdir(), 'cmmc-direct-'));
afterAll(() => rmSync(testDirectory, { recursive: true }));

export const runTool = (program, args, input?) =>
  execFileSync(program, args, { cwd: testDirectory, input, maxBuffer: 1 << 28, timeout: 200_000, stdio: 'pipe' });

export const createCodeOptions = (target, overrides = {}) => ({
  target,
  abi: createRuntimeAbi(target, 'none'),
  level: 0,
  cpu: undefined,
  features: [],
  pic: false,
  splitSections: false,
  debug: false,
  harden: false,
  fastMath: false,
  ...overrides,
});

export function writeObject(module, options, name = 'module.o') {
  expect(verifyModule(module, options.target)).toEqual([]);
  writeFileSync(join(testDirectory, name), writeElfObject(compileDirect(module, options)));
  return name;
}

export const runGcc = (target, ...args) => runTool(`${target.toolPrefix}-gcc`, args);

const builtHarnesses = new Set();

export function linkWithHarness(inputs, { target, pic }) {
  const harness = `harness-${target.architecture}.o`;
  if (!builtHarnesses.has(harness))
    runGcc(target, '-c', '-fPIC', '-Wall', '-Wextra', '-Werror', join(__dirname, 'harness.c'), '-o', harness);
  builtHarnesses.add(harness);
  runGcc(
    target,
    pic ? '-pie' : '-no-pie',
    '-Wl,--fatal-warnings,-z,text,-rpath,.',
    harness,
    ...inputs,
    '-lm',
    '-o',
    'program',
  );
}

/** Returns the words that the linked program wrote. QEMU runs code that needs features which the host CPU may lack. */
export function executeProgram({ target, features }) {
  const native = target === x86_64 && process.arch === 'x64' && features.length === 0;
  const libraries = target === aarch64 ? ['-L', '/usr/aarch64-linux-gnu'] : [];
  const output = native
    ? runTool('./program', [])
    : runTool(`qemu-${target.architecture}`, [...libraries, '-cpu', 'max', './program']);
  return Array.from({ length: output.length / 8 }, (_, index) => output.readBigInt64LE(8 * index));
}

export function runModule(module, options) {
  linkWithHarness([writeObject(module, options)], options);
  return executeProgram(options);
}
