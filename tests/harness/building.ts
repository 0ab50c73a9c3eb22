/** Builds small programs for the tests of targets, in a directory that is removed after them. */
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { compileModule } from '../../driver/compile';
import { linkProgram } from '../../driver/link/link';
import { type CompilerOptions, resolveSettings, resolveTarget } from '../../driver/options';
import type { CompileSettings } from '../../driver/settings';
import { type LlvmPin, llvmPins } from '../../llvm-bridge/pins';
import { requireToolchain } from '../../llvm-bridge/toolchain';
import { createRuntimeAbi } from '../../rts/abi';
import { describeProcessFailure, runProcess } from '../../support/process';
import { type ExecutionResult, executeProgram, lowerText, testContext } from './programs';

/** `npm run regress` covers the others, which need micromamba. */
export const debianPins: readonly LlvmPin[] = llvmPins.filter(({ debian }) => debian !== undefined);

const temporaryDirectory = mkdtempSync(join(tmpdir(), 'cmmc-targets-'));
let fileCount = 0;

afterAll(() => rmSync(temporaryDirectory, { recursive: true }));

export function writeTemporaryFile(contents: string | Uint8Array, suffix = ''): string {
  const path = join(temporaryDirectory, `${fileCount++}${suffix}`);
  writeFileSync(path, contents);
  return path;
}

export const createSettings = (options: CompilerOptions, runtime: 'cmmc' | 'none' = 'none'): CompileSettings =>
  resolveSettings(
    { llvm: !options.direct, level: 2, verifyEach: true, ...options },
    createRuntimeAbi(resolveTarget(options.target), runtime),
  );

export const compileText = async (
  text: string,
  settings: CompileSettings,
  stage: 'asm' | 'obj' = 'obj',
): Promise<Buffer> =>
  Buffer.from(await compileModule(lowerText('test.cmm', text, settings), settings, testContext, stage));

export async function linkObjects(objects: readonly Uint8Array[], settings: CompileSettings): Promise<string> {
  const executable = join(temporaryDirectory, `${fileCount++}`);
  await linkProgram(objects, executable, settings, {}, testContext);
  return executable;
}

export const compileAndRun = async (text: string, settings: CompileSettings): Promise<ExecutionResult> =>
  executeProgram(await linkObjects([await compileText(text, settings)], settings), [], settings);

/** Returns the standard output of `program`. Throws unless it exits with status 0. */
export async function getProcessOutput(program: string, ...args: string[]): Promise<string> {
  const result = await runProcess(program, args);
  if (result.status !== 0) throw new Error(describeProcessFailure(program, result));
  return result.stdout.toString();
}

export const runLlvmTool = async (name: string, ...args: string[]): Promise<string> =>
  getProcessOutput((await requireToolchain({ llvmVersion: undefined, allowUnpinned: false })).tool(name), ...args);
