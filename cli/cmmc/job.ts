/** The state of one invocation of `cmmc`: its settings and its message listeners. */
import { basename, extname, join } from 'node:path';
import type { Module } from '../../cmm/ir/ir';
import { resolveAbi } from '../../driver/abi';
import { getRuntimeIncludes } from '../../driver/link/runtime';
import { resolveSettings, resolveTarget } from '../../driver/options';
import { checkPassNames } from '../../driver/passes';
import type { CompileContext, CompileSettings } from '../../driver/settings';
import { loadModule } from '../../driver/source';
import { createDirectory, writeFileAtomically } from '../../support/files';
import { createTimingTable } from '../../support/timing';
import { createExplanationListeners } from '../explanations';
import { diagnosticPrinters, printCommand } from '../outcome';
import { createProgressIndicator, type ProgressIndicator } from '../progress';
import { type CommandOptions, getJobCount } from './options';

export interface BuildJob {
  readonly options: CommandOptions;
  readonly settings: CompileSettings;
  readonly context: CompileContext;
  readonly progress: ProgressIndicator;
  /** The files that the sources have included so far. */
  readonly headers: string[];
}

/** Calls `action` with a new job, and then erases the progress line and prints the timings. */
export async function withBuildJob<T>(
  options: CommandOptions,
  signal: AbortSignal,
  action: (job: BuildJob) => Promise<T>,
): Promise<T> {
  const level = options.O === undefined ? undefined : (Math.min(2, Number(options.O)) as 0 | 1 | 2);
  const abi = resolveAbi(resolveTarget(options.target), options.runtime, options.profiling);
  const settings = resolveSettings({ ...options, level, pic: options.fPIC || options.shared, debug: options.g }, abi);
  await checkPassNames(settings);
  const progress = createProgressIndicator();
  const timings = options.timings ? createTimingTable() : undefined;
  const headers: string[] = [];
  const report: CompileContext['report'] = (diagnostic) => {
    progress.clear();
    diagnosticPrinters[options.diagnostics](diagnostic);
  };
  const context: CompileContext = {
    jobs: getJobCount(options),
    signal,
    report,
    ...createExplanationListeners(options, report),
    onInclude: (path) => headers.push(path),
    trace: options.v ? printCommand : undefined,
    timing: timings?.timing,
    printIr: (text) => {
      progress.clear();
      process.stderr.write(text);
    },
    progress: options.v ? undefined : progress.startStep,
  };
  try {
    return await action({ options, settings, context, progress, headers });
  } finally {
    progress.clear();
    if (timings !== undefined) process.stderr.write(timings.render());
  }
}

/** A file's name without its directory and extension. */
export const getFileStem = (path: string): string => (path === '-' ? 'stdin' : basename(path, extname(path)));

/** The context for one input, which saves its intermediate files as `name` under `--keep`. */
export function createInputContext(name: string, { options: { keep }, context }: BuildJob): CompileContext {
  if (keep === undefined) return context;
  createDirectory(keep);
  return {
    ...context,
    saveIntermediate: (suffix, contents) => writeFileAtomically(join(keep, name + suffix), contents),
  };
}

export const loadInputModule = (
  path: string,
  { options, settings }: BuildJob,
  context: CompileContext,
): Promise<Module> =>
  loadModule(
    path,
    {
      ...settings,
      includes: options.I ?? [],
      defines: options.D ?? [],
      systemIncludes: () => getRuntimeIncludes(settings),
    },
    context,
  );
