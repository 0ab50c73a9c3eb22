/** Runs a command: its output, its exit status and its signal handling. */
import { constants } from 'node:os';
import { createUsageError, type Diagnostic, DiagnosticError, renderDiagnostic, toDiagnostics } from '../cmm/diagnostic';
import { requireUtf8Invocation } from '../support/encoding';
import { describeSystemError } from '../support/files';
import { replaceStandardStreams } from './standard-streams';

const exitStatuses: Readonly<Record<Diagnostic['cause'], number>> = { input: 1, usage: 2, bug: 70 };

export const getExitStatus = (diagnostics: readonly Diagnostic[]): number =>
  Math.max(0, ...diagnostics.filter(({ severity }) => severity === 'error').map(({ cause }) => exitStatuses[cause]));

export type DiagnosticPrinter = (diagnostic: Diagnostic) => void;

export const diagnosticPrinters: Readonly<Record<'text' | 'json', DiagnosticPrinter>> = {
  text: (diagnostic) => void process.stderr.write(renderDiagnostic(diagnostic)),
  json: (diagnostic) => void process.stderr.write(`${JSON.stringify(diagnostic)}\n`),
};

const TERMINATION_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/**
 * Runs a command and sets the exit status. A termination signal aborts `signal`, lets the command stop its tools and remove
 * its files, and then raises the same signal again, by which shells and make detect an interrupted command.
 */
export async function runCommand(
  command: (signal: AbortSignal) => Promise<number>,
  getPrinter: () => DiagnosticPrinter = () => diagnosticPrinters.text,
): Promise<void> {
  replaceStandardStreams();
  const controller = new AbortController();
  const interrupt = (name: NodeJS.Signals): void => controller.abort(name);
  for (const name of TERMINATION_SIGNALS) process.on(name, interrupt);
  try {
    requireUtf8Invocation();
    process.exitCode = await command(controller.signal);
  } catch (error) {
    if (!controller.signal.aborted) {
      const diagnostics = toDiagnostics(error);
      for (const diagnostic of diagnostics) getPrinter()(diagnostic);
      process.exitCode = getExitStatus(diagnostics);
    }
  }
  // A signal that arrived during synchronous work is delivered in the poll phase, which lies between two immediates.
  await new Promise((resolve) => setImmediate(() => setImmediate(resolve)));
  for (const name of TERMINATION_SIGNALS) process.off(name, interrupt);
  if (controller.signal.aborted) process.kill(process.pid, controller.signal.reason);
  // Once all output is written, Node would go on to spend milliseconds on freeing its heap.
  else process.once('beforeExit', () => process.exit());
}

/** The exit status that a shell reports for a process that exited with `code` or was killed by `signal`. */
export const toShellStatus = (code: number | null, signal: NodeJS.Signals | null): number =>
  code ?? 128 + constants.signals[signal as NodeJS.Signals];

const quoteShellWord = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

/** For `-v`: prints a command so that it can be pasted into a shell. */
export const printCommand = (command: readonly string[]): void =>
  void process.stderr.write(`${command.map(quoteShellWord).join(' ')}\n`);

/** Writes a result to the standard output. A reader such as `head` may stop early, which is no error. */
export function printResult(contents: string | Uint8Array): Promise<void> {
  return new Promise((resolve, reject) => {
    process.stdout.write(contents, (error?: NodeJS.ErrnoException | null) => {
      // After its first error the stream fails each write with another code.
      const cause: NodeJS.ErrnoException | null | undefined = process.stdout.errored ?? error;
      if (!cause || cause.code === 'EPIPE') resolve();
      else
        reject(
          new DiagnosticError(createUsageError(`cannot write the standard output: ${describeSystemError(cause)}`)),
        );
    });
  });
}
