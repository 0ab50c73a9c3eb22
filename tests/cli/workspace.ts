/** Runs the built `cmmc` in a directory of its own, as a user would. */
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';

export const CMMC = resolve(__dirname, '../../dist/cmmc.js');

const root = mkdtempSync(join(tmpdir(), 'cmmc-command-'));
afterAll(() => rmSync(root, { recursive: true }));

export function createWorkspace(files = {}) {
  const directory = mkdtempSync(join(root, 'a földer '));
  const temporary = mkdtempSync(join(root, 'tmp'));
  const write = (name, contents, mode = 0o644) => {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), contents, { mode });
  };
  for (const [name, contents] of Object.entries(files)) write(name, contents);
  const env = { ...process.env, TMPDIR: temporary };
  const sh = (program, args = [], options = {}) =>
    spawnSync(program, args, {
      cwd: directory,
      encoding: 'utf8',
      timeout: 200_000,
      ...options,
      env: { ...env, ...options.env },
    });
  return {
    directory,
    env,
    write,
    sh,
    cmmc: (args, options) => sh(process.execPath, [CMMC, ...(Array.isArray(args) ? args : args.split(' '))], options),
    read: (name) => readFileSync(join(directory, name)),
    list: (name = '.') => readdirSync(join(directory, name)).sort(),
    listTemporaryFiles: () => readdirSync(temporary),
  };
}

export const HELLO = 'main() { foreign "C" puts("hello"); return (3); }\n';

/** One procedure whose loop is worth LLVM, and one that is not. It prints 100 steps of Newton's method for √2. */
export const NEWTON = `
root(float64 x, n) {
next:
  if (n == 0) { return (x); }
  x = (x + 2.0 / x) * 0.5 * 1.0 + 0.0 * x;
  n = n - 1;
  goto next;
}
main() { (x) = call root(1.0, 100); foreign "C" printf("%.6f\\n", x); return (0); }
`;
