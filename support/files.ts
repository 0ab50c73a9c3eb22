import { lstatSync, mkdirSync, mkdtempSync, realpathSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { createInputError, createUsageError, DiagnosticError } from '../cmm/diagnostic';
import { describeLossyPath, requireUtf8Path } from './encoding';

/** The directory that contains rts/ and ghc/. This file and the bundles in dist/ are both one level below it. */
export const packageRoot: string = resolve(__dirname, '..');

/** Describes an operating system error, without Node's error code and system call name. */
export function describeSystemError(error: unknown): string {
  const { errno, message, path } = error as NodeJS.ErrnoException;
  return (path && describeLossyPath(path)) || (errno !== undefined && getSystemErrorMap().get(errno)?.[1]) || message;
}

/** Runs a file operation, and reports its failure as "cannot `action`: reason". */
export function runFileOperation<T>(action: string, operation: () => T): T {
  try {
    return operation();
  } catch (error) {
    throw new DiagnosticError(createUsageError(`cannot ${action}: ${describeSystemError(error)}`));
  }
}

export async function withTemporaryDirectory<T>(use: (directory: string) => Promise<T>, parent = tmpdir()): Promise<T> {
  const directory = runFileOperation(`create a directory in ${parent}`, () => mkdtempSync(join(parent, 'cmmc-')));
  try {
    return await use(directory);
  } finally {
    // A child of an interrupted tool may still be creating files here.
    rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
  }
}

/** Writes a temporary file and renames it to `path`, so no process observes partial contents. */
export function writeFileAtomically(path: string, contents: string | Uint8Array, mode = 0o666): void {
  runFileOperation(`write ${path}`, () => {
    const existing = statSync(path, { throwIfNoEntry: false });
    // Renaming would replace a device such as /dev/null, or a symbolic link, with a file.
    if (existing !== undefined && !existing.isFile()) return writeFileSync(path, contents);
    const destination = existing !== undefined && lstatSync(path).isSymbolicLink() ? realpathSync(path) : path;
    // A process id is not unique among worker threads, or among containers that share a directory.
    const uniqueSuffix = Math.random().toString(36).slice(2);
    const temporaryPath = join(dirname(destination), `.${basename(destination).slice(0, 50)}.${uniqueSuffix}.partial`);
    try {
      writeFileSync(temporaryPath, contents, { mode });
      renameSync(temporaryPath, destination);
    } catch (error) {
      rmSync(temporaryPath, { force: true });
      throw error;
    }
  });
}

/** Throws `DiagnosticError` if `output` is one of `inputs`, or if an input is inaccessible. `-` is a standard stream. */
export function checkOutputIsNotInput(output: string, inputs: readonly string[]): void {
  const existing =
    output === '-' ? undefined : runFileOperation(`write ${output}`, () => statSync(output, { throwIfNoEntry: false }));
  for (const input of inputs.filter((path) => path !== '-')) {
    try {
      const { dev, ino } = statSync(input);
      if (dev !== existing?.dev || ino !== existing.ino) continue;
    } catch (error) {
      throw new DiagnosticError(createInputError(`cannot read ${input}: ${describeSystemError(error)}`));
    }
    throw new DiagnosticError(createUsageError(`the output ${output} is also an input`));
  }
}

export function createDirectory(path: string, mode?: number): void {
  requireUtf8Path(path);
  runFileOperation(`create ${path}`, () => mkdirSync(path, { recursive: true, mode }));
}
