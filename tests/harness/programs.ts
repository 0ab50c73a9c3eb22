/** Compiles and runs modules in any way. Everything but LLVM, the linker and the program runs in this process. */
import { join } from 'node:path';
import { isLeft } from 'fp-ts/Either';
import { DiagnosticError, renderDiagnostic } from '../../cmm/diagnostic';
import { lowerProgram } from '../../cmm/frontend/lower';
import { parseCmm } from '../../cmm/frontend/syntax/parse';
import { type InterpretOptions, interpretProgram } from '../../cmm/interpreter/interpret';
import type { Module } from '../../cmm/ir/ir';
import { verifyModule } from '../../cmm/ir/verify';
import type { Target } from '../../cmm/target';
import { hasDirectBackEnd } from '../../direct/compile';
import { compileModule } from '../../driver/compile';
import { runExecutable } from '../../driver/link/execute';
import { linkProgram } from '../../driver/link/link';
import { getRuntimeIncludes } from '../../driver/link/runtime';
import type { CompileContext, CompileSettings } from '../../driver/settings';
import { loadModule } from '../../driver/source';
import { packageRoot, writeFileAtomically } from '../../support/files';

export const testContext: CompileContext = { jobs: 1 };

export interface ExecutionResult {
  /** An exit status, a signal's name, `trap` or `out of fuel`. */
  readonly status: number | string;
  readonly stdout: string;
  /** After a trap, its message. */
  readonly stderr: string;
}

/** Formats a `DiagnosticError` as its diagnostics, and any other error as its stack trace. */
export const describeError = (error: unknown): string =>
  error instanceof DiagnosticError ? error.diagnostics.map(renderDiagnostic).join('') : String((error as Error).stack);

/** Throws `DiagnosticError`. */
export function lowerText(name: string, text: string, settings: CompileSettings): Module {
  const program = parseCmm({ name, text });
  const module = isLeft(program) ? program : lowerProgram(program.right, settings);
  if (isLeft(module)) throw new DiagnosticError(...module.left);
  return module.right;
}

export const loadFile = async (
  path: string,
  settings: CompileSettings,
  report?: CompileContext['report'],
): Promise<Module> =>
  loadModule(
    path,
    { ...settings, includes: await getRuntimeIncludes(settings), defines: [] },
    { ...testContext, report },
  );

const runtimes = new Map<Target, Module>();

async function loadRuntimeModule(settings: CompileSettings): Promise<Module> {
  const module = runtimes.get(settings.target) ?? (await loadFile(join(packageRoot, 'rts/cmm/runtime.cmm'), settings));
  runtimes.set(settings.target, module);
  return module;
}

export async function interpretModules(
  modules: readonly Module[],
  settings: CompileSettings & Pick<InterpretOptions, 'kernels'>,
  fuel?: number,
): Promise<ExecutionResult> {
  const violations = modules.flatMap((module) => verifyModule(module, settings.target, settings.abi));
  if (violations.length > 0) throw new DiagnosticError(...violations);
  const outcome = interpretProgram([...modules, await loadRuntimeModule(settings)], { ...settings, fuel });
  return {
    status: outcome.kind === 'exit' ? outcome.status : outcome.kind,
    stdout: Buffer.from(outcome.stdout).toString(),
    stderr: outcome.kind === 'trap' ? outcome.diagnostic.message : '',
  };
}

/** Compiles each of `modules` to an object file in `directory`, and returns their paths. */
export async function compileObjects(
  modules: readonly Module[],
  settings: CompileSettings,
  directory: string,
): Promise<string[]> {
  const paths = modules.map((_, index) => join(directory, `${index}.o`));
  for (const [index, module] of modules.entries())
    writeFileAtomically(paths[index], await compileModule(module, settings, testContext));
  return paths;
}

export async function linkExecutable(
  objects: readonly string[],
  settings: CompileSettings,
  directory: string,
): Promise<string> {
  const executable = join(directory, 'program');
  // The runtime is built once for each back end and pin, so all ways link with the same ones.
  const backEnd = hasDirectBackEnd(settings) ? 'direct' : 'llvm';
  await linkProgram(
    objects,
    executable,
    { ...settings, backEnd, llvmVersion: undefined, tables: 'prefix' },
    {},
    testContext,
  );
  return executable;
}

/** Far above what any test needs, even on a busy machine. */
const RUN_TIMEOUT_MS = 120_000;

export async function executeProgram(
  executable: string,
  args: readonly string[],
  { target }: CompileSettings,
  variables: Record<string, string> = {},
): Promise<ExecutionResult> {
  const signal = AbortSignal.timeout(RUN_TIMEOUT_MS);
  try {
    const { status, stdout, stderr } = await runExecutable(executable, args, target, {
      env: { ...process.env, ...variables },
      signal,
    });
    return { status, stdout: stdout.toString(), stderr };
  } catch (error) {
    if (signal.aborted) return { status: 'timeout', stdout: '', stderr: '' };
    throw error;
  }
}
