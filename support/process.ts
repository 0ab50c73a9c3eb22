/** Runs a child process. Its arguments are passed verbatim, never through a shell. */
import { spawn } from 'node:child_process';
import { createUsageError, DiagnosticError } from '../cmm/diagnostic';

export interface ProcessOptions {
  readonly input?: string | Uint8Array;
  readonly cwd?: string;
  readonly env?: NodeJS.ProcessEnv;
  readonly signal?: AbortSignal;
  readonly trace?: (command: readonly string[]) => void;
}

export interface ProcessResult {
  /** The exit status, or the name of the signal that killed it. */
  readonly status: number | string;
  readonly stdout: Buffer;
  readonly stderr: string;
}

/** Settles only after the process has exited, also when aborted. Rejects if it cannot be started. */
export function runProcess(
  program: string,
  args: readonly string[],
  options: ProcessOptions = {},
): Promise<ProcessResult> {
  const { input, cwd, env, signal, trace } = options;
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    trace?.([program, ...args]);
    const child = spawn(program, args, { cwd, env, signal });
    const stdout: Buffer[] = [];
    const stderr: Buffer[] = [];
    child.stdout.on('data', (chunk: Buffer) => stdout.push(chunk));
    child.stderr.on('data', (chunk: Buffer) => stderr.push(chunk));
    // EPIPE is ignored: the exit status reports why the process stopped reading.
    child.stdin.on('error', () => {});
    child.stdin.end(input);
    child.on('error', (error) => {
      if (!signal?.aborted) reject(new DiagnosticError(createUsageError(`cannot run ${program}: ${error.message}`)));
    });
    child.on('close', (code, signalName) => {
      if (signal?.aborted) reject(signal.reason);
      else
        resolve({
          status: code ?? String(signalName),
          stdout: Buffer.concat(stdout),
          stderr: Buffer.concat(stderr).toString(),
        });
    });
  });
}

/** Formats a failed process's exit status and standard error. */
export const describeProcessFailure = (program: string, { status, stderr }: ProcessResult): string =>
  `${program} ${typeof status === 'number' ? `failed with status ${status}` : `was killed by ${status}`}\n${stderr}`.trimEnd();
