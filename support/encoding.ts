/**
 * Node decodes arguments, environment variables and the working directory as UTF-8, and replaces invalid bytes with
 * U+FFFD. It cannot pass the original bytes to a tool, so such a name is an error instead of the name of another file.
 */
import { isUtf8 } from 'node:buffer';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { createUsageError, DiagnosticError } from '../cmm/diagnostic';

const REPLACEMENT_CHARACTER = '\ufffd';

/** The environment variables whose values cmmc uses as paths or passes to tools. */
const pathVariable = /^(CMMC_\w+|TMPDIR|XDG_CACHE_HOME)=/;

const escapeBytes = (bytes: Buffer): string =>
  bytes.toString('latin1').replace(/[\x80-\xff]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16)}`);

const describeInvalid = (subject: string, bytes: Buffer): string =>
  `${subject} "${escapeBytes(bytes)}" is not valid UTF-8, which cmmc requires`;

/** The entries of a file in /proc/self, as bytes. `decoded` is Node's version of them, which shows whether to read the file. */
function findInvalidEntries(file: 'cmdline' | 'environ', decoded: readonly (string | undefined)[]): Buffer[] {
  if (process.platform !== 'linux' || !decoded.some((text) => text?.includes(REPLACEMENT_CHARACTER))) return [];
  const entries = readFileSync(`/proc/self/${file}`, 'latin1').split('\0');
  return entries.map((entry) => Buffer.from(entry, 'latin1')).filter((bytes) => !isUtf8(bytes));
}

/** Throws `DiagnosticError` for an argument or a relevant environment variable of this process that is not UTF-8. */
export function requireUtf8Invocation(): void {
  const [argument] = findInvalidEntries('cmdline', process.argv);
  if (argument !== undefined) throw new DiagnosticError(createUsageError(describeInvalid('the argument', argument)));
  const variables = findInvalidEntries('environ', Object.values(process.env));
  const variable = variables.find((bytes) => pathVariable.test(bytes.toString()));
  if (variable !== undefined)
    throw new DiagnosticError(createUsageError(describeInvalid('the environment variable', variable)));
}

/** If `path` is the lossy decoding of an existing name that is not UTF-8, returns the error message. */
export function describeLossyPath(path: string): string | undefined {
  if (!path.includes(REPLACEMENT_CHARACTER)) return undefined;
  const [, parent, name] = /^([^\ufffd]*\/)([^/]*\ufffd[^/]*)/.exec(resolve(path)) ?? [];
  if (name === undefined || existsSync(parent + name) || !existsSync(parent)) return undefined;
  const original = readdirSync(parent, 'buffer').find((entry) => entry.toString() === name);
  return original && describeInvalid('the name', Buffer.concat([Buffer.from(parent), original]));
}

/** Returns `path`, or throws `DiagnosticError` if it is the lossy decoding of a name that is not UTF-8. */
export function requireUtf8Path(path: string): string {
  const problem = describeLossyPath(path);
  if (problem !== undefined) throw new DiagnosticError(createUsageError(problem));
  return path;
}
