/** Installs a pinned LLVM into the user's cache, from conda-forge. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { createUsageError, DiagnosticError } from '../../cmm/diagnostic';
import { llvmPins } from '../../llvm-bridge/pins';
import { ensurePrivateCacheRoot, getCacheRoot } from '../../support/cache';
import {
  createDirectory,
  describeSystemError,
  runFileOperation,
  withTemporaryDirectory,
  writeFileAtomically,
} from '../../support/files';
import type { CompileContext } from '../settings';

const getEnvironmentName = (version: number): string => `llvm-${version}`;

/** The `bin` directory of `version`, if it is installed in the cache. */
export function findCachedLlvm(version: number): string | undefined {
  const programs = join(getEnvironmentName(version), 'bin');
  return existsSync(join(getCacheRoot(), programs, 'llc')) ? join(ensurePrivateCacheRoot(), programs) : undefined;
}

/** micromamba draws its own progress, as bars on a terminal and as lines elsewhere. */
async function runMicromamba(args: string[], { signal, trace }: CompileContext): Promise<void> {
  trace?.(['micromamba', ...args]);
  const child = spawn('micromamba', args, { env: process.env, stdio: ['ignore', 2, 2] });
  const stop = (): void => void child.kill();
  signal?.addEventListener('abort', stop);
  try {
    await once(child, 'close');
  } catch (error) {
    const hint = 'Install it as https://mamba.readthedocs.io describes, or install LLVM with the system’s packages';
    throw new DiagnosticError(createUsageError(`cannot run micromamba: ${describeSystemError(error)}. ${hint}`));
  } finally {
    signal?.removeEventListener('abort', stop);
  }
  signal?.throwIfAborted();
  if (child.exitCode !== 0)
    throw new DiagnosticError(createUsageError('micromamba could not install LLVM; its reason is above'));
}

/** Installs `requestedVersion` (default: the newest pin) unless it is cached, and returns its `bin` directory. */
export async function installLlvm(requestedVersion: string | undefined, context: CompileContext): Promise<string> {
  const pin = llvmPins.find(({ version }) => String(version) === (requestedVersion ?? String(version)));
  if (pin === undefined) {
    const versions = llvmPins.map(({ version }) => version).join(', ');
    throw new DiagnosticError(createUsageError(`"${requestedVersion}" is not a pinned LLVM; the pins are ${versions}`));
  }
  const root = ensurePrivateCacheRoot();
  const destination = join(root, getEnvironmentName(pin.version));
  if (findCachedLlvm(pin.version) === undefined) {
    // LLVM's programs find their libraries by relative paths, so the finished environment can be moved into place.
    await withTemporaryDirectory(async (temporaryDirectory) => {
      const environment = join(temporaryDirectory, 'environment');
      // Installing into an empty environment, unlike creating one, does not record or advertise its temporary path.
      createDirectory(join(environment, 'conda-meta'));
      writeFileAtomically(join(environment, 'conda-meta', 'history'), '');
      const prefixFlags = ['--root-prefix', join(temporaryDirectory, 'downloads'), '--prefix', environment];
      const packageArguments = ['--override-channels', '--channel', 'conda-forge', `llvm-tools=${pin.version}`];
      await runMicromamba(['install', '--yes', ...prefixFlags, ...packageArguments], context);
      // Another process may have finished first.
      if (findCachedLlvm(pin.version) === undefined)
        runFileOperation(`create ${destination}`, () => renameSync(environment, destination));
    }, root);
  }
  return join(destination, 'bin');
}
