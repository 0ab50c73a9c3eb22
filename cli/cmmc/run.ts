/** `cmmc run`: builds a program in a temporary directory and runs it in the foreground. */
import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createUsageError, DiagnosticError } from '../../cmm/diagnostic';
import { getExecutionCommand } from '../../driver/link/execute';
import { withTemporaryDirectory } from '../../support/files';
import { toShellStatus } from '../outcome';
import { buildProgram } from './build';
import { type BuildJob, getFileStem } from './job';

/** Returns the program's exit status. */
export function runProgram(paths: readonly string[], args: readonly string[], job: BuildJob): Promise<number> {
  const { settings, context, progress } = job;
  return withTemporaryDirectory(async (directory) => {
    const executable = join(directory, getFileStem(paths[0]));
    const [program, commandArguments] = getExecutionCommand(executable, args, settings.target);
    await buildProgram(paths, executable, job);
    progress.clear();
    context.trace?.([program, ...commandArguments]);
    return new Promise((resolve, reject) => {
      const child = spawn(program, commandArguments, { stdio: 'inherit', signal: context.signal });
      child.on('error', (error) => {
        if (!context.signal?.aborted)
          reject(new DiagnosticError(createUsageError(`cannot run ${program}: ${error.message}`)));
      });
      child.on('close', (code, signal) => {
        if (signal !== null && !context.signal?.aborted)
          process.stderr.write(`cmmc: the program was killed by ${signal}\n`);
        resolve(toShellStatus(code, signal));
      });
    });
  });
}
