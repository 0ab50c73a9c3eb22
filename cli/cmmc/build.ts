/** `cmmc FILE...`: compiles each file, and links them unless an option selects an earlier stage. */

import { existsSync, readFileSync } from 'node:fs';
import { extname, format, join, parse, resolve } from 'node:path';
import { createUsageError, DiagnosticError, toDiagnostics } from '../../cmm/diagnostic';
import { printModule } from '../../cmm/ir/print';
import { compileModule } from '../../driver/compile';
import { type LinkInput, linkProgram } from '../../driver/link/link';
import { getRuntimeIncludes } from '../../driver/link/runtime';
import { BINARY_IR_SUFFIX, isBinaryIrPath } from '../../driver/source';
import { compileC } from '../../driver/toolchain/system';
import { checkOutputIsNotInput, withTemporaryDirectory, writeFileAtomically } from '../../support/files';
import { runWithJobLimit } from '../../support/jobs';
import { printResult } from '../outcome';
import { formatDepfile, parsePrerequisites } from './depfile';
import { type BuildJob, createInputContext, getFileStem, loadInputModule } from './job';
import type { CommandOptions, CommandStage } from './options';

type InputKind = 'cmm' | 'c' | 'object';

function getInputHint(path: string): string {
  if (/\.l?hs$/.test(path)) return '; cmmc-ghc compiles Haskell';
  if (extname(path) !== '' || existsSync(path)) return '';
  return ', nor one of the commands that `cmmc --help` lists; the arguments of a program that is run go after --';
}

function getInputKind(path: string): InputKind {
  if (path === '-' || extname(path).toLowerCase() === '.cmm' || isBinaryIrPath(path)) return 'cmm';
  if (extname(path) === '.c') return 'c';
  if (/\.(o|a|so(\.\d+)*)$/.test(path)) return 'object';
  throw new DiagnosticError(
    createUsageError(`${path} is not a .cmm, .cmmir, .c, .o, .a or .so file${getInputHint(path)}`),
  );
}

/** Applies `processFile` to every path, even after a failure, so that one invocation reports all errors. */
export async function forEachFile<T>(
  paths: readonly string[],
  processFile: (path: string, index: number) => Promise<T>,
): Promise<T[]> {
  const outcomes = await Promise.allSettled(paths.map(processFile));
  const diagnostics = outcomes.flatMap((outcome) =>
    outcome.status === 'rejected' ? toDiagnostics(outcome.reason) : [],
  );
  // A missing tool produces the same diagnostic for each file.
  const distinct = new Map(diagnostics.map((diagnostic) => [JSON.stringify(diagnostic), diagnostic]));
  if (distinct.size > 0) throw new DiagnosticError(...distinct.values());
  return outcomes.map((outcome) => (outcome as PromiseFulfilledResult<T>).value);
}

function compileCInput(path: string, { options, settings, context, headers }: BuildJob): Promise<Uint8Array> {
  return withTemporaryDirectory(async (directory) => {
    const [object, rule] = [join(directory, 'c.o'), join(directory, 'c.d')];
    const includes = [...(options.I ?? []), ...(await getRuntimeIncludes(settings))];
    const flags = ['-MD', '-MF', rule, '-MT', 'object'];
    await runWithJobLimit(context, () =>
      compileC(path, object, settings, { includes, defines: options.D, flags }, context),
    );
    headers.push(...parsePrerequisites(readFileSync(rule, 'utf8')));
    return readFileSync(object);
  });
}

/** `name` is the base name of the intermediate files that `--keep` saves. */
async function compileInput(
  path: string,
  name: string,
  stage: CommandStage,
  job: BuildJob,
): Promise<Uint8Array | string> {
  const finishStep = job.context.progress?.(path);
  try {
    if (getInputKind(path) === 'c') return await compileCInput(path, job);
    const context = createInputContext(name, job);
    const module = await loadInputModule(path, job, context);
    const printCmm = (): string => printModule(module, job.settings.target);
    if (stage === 'cmm') return printCmm();
    if (stage === 'ir') return (await import('../../cmm/ir/binary/writer')).writeBinaryModule(module, job.settings);
    context.saveIntermediate?.('.inferred.cmm', printCmm());
    const result = await compileModule(module, job.settings, context, stage);
    if (stage === 'obj') context.saveIntermediate?.('.o', result);
    return result;
  } finally {
    finishStep?.();
  }
}

/** The path of the dependency file, if one is requested. */
function getDepfilePath(output: string, sources: readonly string[], { MD, MF }: CommandOptions): string | undefined {
  if (MF !== undefined || !MD) return MF;
  return format({ ...parse(output === '-' ? getFileStem(sources[0]) : output), base: '', ext: '.d' });
}

/** Throws `DiagnosticError` if the output or its dependency file would overwrite a source, an included header or each other. */
function checkOutputPaths(output: string, sources: readonly string[], { options, headers }: BuildJob): void {
  const rule = getDepfilePath(output, sources, options);
  if (rule !== undefined && rule !== '-' && resolve(rule) === resolve(output))
    throw new DiagnosticError(
      createUsageError(`the output and its dependency file would both be written to ${output}`),
    );
  for (const path of rule === undefined ? [output] : [output, rule])
    checkOutputIsNotInput(path, [...sources, ...headers]);
}

async function writeOutput(path: string, contents: string | Uint8Array): Promise<void> {
  if (path === '-') await printResult(contents);
  else writeFileAtomically(path, contents);
}

/** Must precede the write of `output`: beside an old rule, a new output would miss changes to newly included headers. */
async function writeDepfile(output: string, sources: readonly string[], { options, headers }: BuildJob): Promise<void> {
  const path = getDepfilePath(output, sources, options);
  const files = sources.filter((source) => source !== '-');
  if (path !== undefined) await writeOutput(path, formatDepfile(options.MT ?? output, files, headers));
}

/** Base names for the intermediate files of `paths`, made unique where two inputs have the same name. */
const getIntermediateNames = (paths: readonly string[]): string[] =>
  paths.map(getFileStem).map((name, index, names) => (names.indexOf(name) === index ? name : `${name}-${index}`));

export async function buildProgram(paths: readonly string[], output: string, job: BuildJob): Promise<void> {
  const { options, settings, context } = job;
  const kinds = paths.map(getInputKind);
  if (output === '-') throw new DiagnosticError(createUsageError('a linked program cannot go to the standard output'));
  checkOutputPaths(output, paths, job);
  const names = getIntermediateNames(paths);
  const objects = await forEachFile<LinkInput>(paths, async (path, index) =>
    kinds[index] === 'object' ? path : compileInput(path, names[index], 'obj', job),
  );
  checkOutputPaths(output, paths, job);
  await writeDepfile(output, paths, job);
  const finishStep = context.progress?.('linking');
  await linkProgram(
    objects,
    output,
    settings,
    { shared: options.shared, static: options.static, libraries: options.l, libraryPaths: options.L, names: paths },
    context,
  );
  finishStep?.();
}

export async function buildFiles(paths: readonly string[], job: BuildJob): Promise<void> {
  const { options } = job;
  const stage = options.emit ?? (options.c ? 'obj' : options.S ? 'asm' : undefined);
  if (stage === undefined) return buildProgram(paths, options.o ?? 'a.out', job);

  const suffix = stage === 'obj' ? '.o' : stage === 'ir' ? BINARY_IR_SUFFIX : options.S ? '.s' : undefined;
  const outputs = paths.map((path) => options.o ?? (suffix === undefined ? '-' : getFileStem(path) + suffix));
  for (const [index, path] of paths.entries()) {
    const kind = getInputKind(path);
    if (kind === 'object' || (kind === 'c' && stage !== 'obj'))
      throw new DiagnosticError(createUsageError(`${path} cannot be compiled to ${stage}`));
    const first = outputs.indexOf(outputs[index]);
    if (first < index && outputs[index] !== '-')
      throw new DiagnosticError(
        createUsageError(`${paths[first]} and ${path} would both be written to ${outputs[index]}`),
      );
    checkOutputIsNotInput(outputs[index], paths);
  }
  if (paths.length > 1 && options.MF !== undefined)
    throw new DiagnosticError(createUsageError('-MF names one file, but there are several outputs'));
  const names = getIntermediateNames(paths);
  const jobs = paths.map((): BuildJob => {
    const headers: string[] = [];
    return { ...job, headers, context: { ...job.context, onInclude: (header) => headers.push(header) } };
  });
  const results = await forEachFile(paths, (path, index) => compileInput(path, names[index], stage, jobs[index]));
  for (const [index, path] of paths.entries()) checkOutputPaths(outputs[index], [path], jobs[index]);
  for (const [index, result] of results.entries()) {
    await writeDepfile(outputs[index], [paths[index]], jobs[index]);
    await writeOutput(outputs[index], result);
  }
}
