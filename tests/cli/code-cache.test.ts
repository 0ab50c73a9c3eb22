/** V8's code for a command is cached for each Node build. scripts/test-node-versions.mjs runs other releases of Node. */
import { chmodSync, copyFileSync, cpSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { version } from '../../package.json';
import { CMMC, createWorkspace } from './workspace';

/** A copy of the built `cmmc`, with an empty cache. */
function installCommand() {
  const workspace = createWorkspace();
  const getPath = (...parts) => join(workspace.directory, ...parts);
  for (const file of ['cmmc.js', 'cmmc.bundle.js']) cpSync(join(dirname(CMMC), file), getPath('dist', file));
  const env = { CMMC_CACHE: getPath('cache') };
  return {
    ...workspace,
    getPath,
    printVersion: (node = process.execPath, extraEnv = {}) =>
      workspace.sh(node, ['dist/cmmc.js', '--version'], { env: { ...env, ...extraEnv } }).stdout,
    /** An entry that is written again gets a new modification time. */
    listEntries: () =>
      workspace.list('cache/v8').map((name) => {
        const { size, mtimeMs } = statSync(getPath('cache/v8', name));
        return { name, size, mtimeMs };
      }),
  };
}

test('V8 accepts the entry of the first run, and another Node executable gets its own', () => {
  const { printVersion, listEntries, getPath } = installCommand();
  expect(printVersion()).toBe(`${version}\n`);
  const entries = listEntries();
  expect(entries).toHaveLength(1);
  expect(entries[0].size).toBeGreaterThan(statSync(getPath('dist/cmmc.bundle.js')).size);
  expect(printVersion()).toBe(`${version}\n`);
  expect(listEntries()).toEqual(entries);

  copyFileSync(process.execPath, getPath('node'));
  const libraryPath = join(dirname(process.execPath), '..', 'lib');
  expect(printVersion(getPath('node'), { LD_LIBRARY_PATH: libraryPath })).toBe(`${version}\n`);
  expect(listEntries()).toHaveLength(2);
  expect(listEntries()).toContainEqual(entries[0]);
});

test('a changed bundle of the same length does not run the old code', () => {
  const { printVersion, listEntries, read, write } = installCommand();
  printVersion();
  const otherVersion = version.replace(/\d/g, '9');
  const bundle = read('dist/cmmc.bundle.js').toString().replace(`"${version}"`, `"${otherVersion}"`);
  write('dist/cmmc.bundle.js', bundle.replace(/[0-9a-f]{64}$/, '0'.repeat(64)));
  expect(printVersion()).toBe(`${otherVersion}\n`);
  expect(listEntries()).toHaveLength(1);
});

test('a truncated entry is replaced', () => {
  const { printVersion, listEntries, read, write } = installCommand();
  printVersion();
  const [{ name, size }] = listEntries();
  write(`cache/v8/${name}`, read(`cache/v8/${name}`).subarray(0, size / 2));
  expect([printVersion(), printVersion()]).toEqual([`${version}\n`, `${version}\n`]);
  expect(listEntries()[0].size).toBeGreaterThan(0.9 * size);
});

test('a cache that other users can write to is not used', () => {
  const { printVersion, list, write, getPath } = installCommand();
  write('cache/marker', '');
  chmodSync(getPath('cache'), 0o777);
  expect(printVersion()).toBe(`${version}\n`);
  expect(list('cache')).toEqual(['marker']);
});
