/** Runs a linked executable, under qemu if it is for another machine. */
import { resolve } from 'node:path';
import type { Target } from '../../cmm/target';
import { type ProcessOptions, type ProcessResult, runProcess } from '../../support/process';
import { isNativeTarget, requireTool } from '../toolchain/system';

/** The program to start and its arguments. `env` is the environment that it will get. Throws `DiagnosticError` without qemu. */
export function getExecutionCommand(
  executable: string,
  args: readonly string[],
  target: Target,
  env: NodeJS.ProcessEnv = process.env,
): [program: string, args: string[]] {
  if (isNativeTarget(target)) return [resolve(executable), [...args]];
  // qemu spends time and memory on each page that the runtime reserves, touched or not, so the default limit is lower.
  const limit = env.CMMCRTS === undefined ? ['-E', 'CMMCRTS=-M2g'] : [];
  const libraries = env.QEMU_LD_PREFIX === undefined ? ['-L', `/usr/${target.toolPrefix}`] : [];
  // On the other architectures, qemu's default processor has every feature that it can emulate.
  const cpu =
    target.architecture === 'riscv64' && env.QEMU_CPU === undefined ? ['-cpu', 'rv64,v=true,vext_spec=v1.0'] : [];
  return [requireTool('emulator', target), [...cpu, ...libraries, ...limit, resolve(executable), ...args]];
}

export async function runExecutable(
  executable: string,
  args: readonly string[],
  target: Target,
  options: ProcessOptions = {},
): Promise<ProcessResult> {
  return runProcess(...getExecutionCommand(executable, args, target, options.env), options);
}
