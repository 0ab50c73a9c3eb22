/** Builds the programs beside this file with a runtime, and runs them. */
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { resolveAbi } from '../../driver/abi';
import { compileModule } from '../../driver/compile';
import { runExecutable } from '../../driver/link/execute';
import { linkProgram } from '../../driver/link/link';
import { getRuntimeIncludes } from '../../driver/link/runtime';
import { resolveSettings, resolveTarget } from '../../driver/options';
import { loadModule } from '../../driver/source';
import { compileC } from '../../driver/toolchain/system';
import { packageRoot } from '../../support/files';

const temporaryDirectory = mkdtempSync(join(tmpdir(), 'cmmc rts é-'));
afterAll(() => rmSync(temporaryDirectory, { recursive: true }));

let fileCount = 0;
export const createTemporaryPath = (suffix = '') => join(temporaryDirectory, `file${fileCount++}${suffix}`);

/** Writes `text` to a temporary file, and returns its path. */
export function writeSource(text) {
  const path = createTemporaryPath('.cmm');
  writeFileSync(path, text);
  return path;
}

/** `files` are in programs/ unless absolute. Returns a function that runs the program, with its path as `path`. */
export async function buildProgram(files, { runtime = 'cmmc', defines = [], linking = {}, ...compileOptions } = {}) {
  const target = resolveTarget(compileOptions.target);
  const settings = resolveSettings({ verifyEach: true, ...compileOptions }, resolveAbi(target, runtime, false));
  const context = { jobs: 1 };
  const includes = [
    ...(await getRuntimeIncludes(settings)),
    join(packageRoot, 'bench/runtime/programs'),
    join(__dirname, 'programs'),
  ];
  const objects = [];
  for (const source of files.map((file) => resolve(__dirname, 'programs', file))) {
    if (source.endsWith('.cmm')) {
      const module = await loadModule(source, { ...settings, includes, defines }, context);
      objects.push(await compileModule(module, settings, context));
    } else if (source.endsWith('.c')) {
      objects.push(createTemporaryPath('.o'));
      await compileC(source, objects.at(-1), settings, { includes }, context);
    } else {
      objects.push(source);
    }
  }
  const path = createTemporaryPath(linking.shared ? '.so' : '');
  await linkProgram(objects, path, settings, linking, context);
  const run = async (commandLine = '', env = {}) => {
    const options = { env: { ...process.env, ...env }, signal: AbortSignal.timeout(200_000) };
    const { status, stdout, stderr } = await runExecutable(path, commandLine.match(/\S+/g) ?? [], target, options);
    return { status, stdout: stdout.toString().trim().replaceAll('\n', ' '), stderr };
  };
  return Object.assign(run, { path });
}

export const createSuccessResult = (stdout) => ({ status: 0, stdout, stderr: '' });

export const createFailureResult = (status, message, stdout = '') => ({
  status,
  stdout,
  stderr: expect.stringMatching(message),
});

export type RuntimeTestProgram = Awaited<ReturnType<typeof buildProgram>>;
