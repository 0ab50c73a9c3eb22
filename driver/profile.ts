/** The directory of a profile. It has one file of counters for each module, named by a digest of its control flow. */

import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { createInputError, createUsageError, DiagnosticError } from '../cmm/diagnostic';
import type { Module } from '../cmm/ir/ir';
import type { CodegenOptions } from '../cmm/options';
import { getRuntime } from '../cmm/runtime';
import { COUNTER_BYTES, formatProfileLayout, getCounterCount } from '../optimiser/instrumentation/profile';

const COUNTER_FILE_SUFFIX = '.counts';

const computeDigest = (data: string | Uint8Array): string =>
  createHash('sha256').update(data).digest('hex').slice(0, 32);

const getCounterPath = (module: Module, directory: string): string =>
  resolve(directory, computeDigest(formatProfileLayout(module)) + COUNTER_FILE_SUFFIX);

/** Creates `directory`, and returns the file in it for the counters of `module`, unless that has no code. */
export function prepareCounterPath(
  module: Module,
  directory: string,
  { abi, target }: CodegenOptions,
): string | undefined {
  if (!getRuntime(abi).requiresCLibrary || target.format === 'coff') {
    throw new DiagnosticError(
      createUsageError('--profile-generate needs a POSIX C library, with which the program writes its counts'),
    );
  }
  try {
    mkdirSync(directory, { recursive: true });
  } catch (error) {
    throw new DiagnosticError(
      createUsageError(`cannot create the profile directory ${directory}: ${(error as Error).message}`),
    );
  }
  return module.procs.length === 0 ? undefined : getCounterPath(module, directory);
}

function listCounterFiles(directory: string): string[] {
  const names = existsSync(join(directory, '.'))
    ? readdirSync(directory).filter((name) => name.endsWith(COUNTER_FILE_SUFFIX))
    : [];
  if (names.length > 0) return names.sort();
  throw new DiagnosticError(
    createUsageError(`there is no profile in ${directory}; build with --profile-generate and run the program first`),
  );
}

/** The module's counters. Undefined if it never ran, or has changed since it did. */
export function readCounters(module: Module, directory: string, { target }: CodegenOptions): number[] | undefined {
  const path = getCounterPath(module, directory);
  if (!existsSync(path)) return void listCounterFiles(directory);
  const bytes = readFileSync(path);
  const count = getCounterCount(module);
  if (bytes.length !== count * COUNTER_BYTES) {
    throw new DiagnosticError(createInputError(`the profile ${path} is corrupt; delete it and run the program again`));
  }
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  return Array.from({ length: count }, (_, index) =>
    Number(view.getBigUint64(index * COUNTER_BYTES, !target.bigEndian)),
  );
}

/** Changes whenever the profile does, for the recompilation check. */
export const computeProfileDigest = (directory: string): string =>
  computeDigest(
    listCounterFiles(directory)
      .map((name) => name + computeDigest(readFileSync(join(directory, name))))
      .join(),
  );
