/** The user's cache of the artefacts that cmmc builds on first use: the GHC adapter, runtimes and LLVM toolchains. */
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, renameSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { createUsageError, DiagnosticError } from '../cmm/diagnostic';
import { createDirectory, runFileOperation, withTemporaryDirectory } from './files';

export function getCacheRoot(): string {
  const { CMMC_CACHE, XDG_CACHE_HOME } = process.env;
  return resolve(CMMC_CACHE || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'cmmc'));
}

/** Creates the cache directory. It contains executables that cmmc runs, so no other user may have write access. */
export function ensurePrivateCacheRoot(): string {
  const root = getCacheRoot();
  createDirectory(root, 0o700);
  const { uid, mode } = statSync(root);
  if (uid !== process.getuid?.() || (mode & 0o022) !== 0) {
    throw new DiagnosticError(
      createUsageError(
        `other users can write to the cache ${root}: run \`chmod 700\` on it, or set CMMC_CACHE to a directory that you own`,
      ),
    );
  }
  return root;
}

/**
 * Returns the cache directory for `name` and `keyParts`, which `build` populates on a miss. It is installed by an atomic
 * rename, so a concurrent or killed process never exposes a partial entry. `build` must not embed the directory's path.
 */
export async function getOrBuildCacheEntry(
  name: string,
  keyParts: readonly (string | Uint8Array)[],
  build: (directory: string) => Promise<void>,
): Promise<string> {
  const hash = createHash('sha256');
  for (const part of keyParts) hash.update(`${part.length}:`).update(part);
  const root = ensurePrivateCacheRoot();
  const entry = join(root, `${name}-${hash.digest('hex').slice(0, 24)}`);
  if (existsSync(entry)) return entry;
  await withTemporaryDirectory(async (temporaryDirectory) => {
    const directory = join(temporaryDirectory, 'entry');
    mkdirSync(directory);
    await build(directory);
    runFileOperation(`create ${entry}`, () => {
      try {
        renameSync(directory, entry);
      } catch (error) {
        // Another process has created the same entry first.
        if (!existsSync(entry)) throw error;
      }
    });
  }, root);
  return entry;
}
