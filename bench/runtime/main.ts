/** Links the same Cmm programs with cmmc's runtime and with GHC's, and compares their time and memory. */
import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { Command } from 'commander';
import { x86_64 } from '../../cmm/target';
import { resolveAbi } from '../../driver/abi';
import { compileModule } from '../../driver/compile';
import { linkProgram } from '../../driver/link/link';
import { getRuntimeIncludes } from '../../driver/link/runtime';
import { resolveSettings } from '../../driver/options';
import { loadModule } from '../../driver/source';
import { createDirectory, packageRoot, withTemporaryDirectory } from '../../support/files';
import { runChecked } from '../measure';
import { computeGeometricMean } from '../report';

const benchmarkDirectory = join(packageRoot, 'bench', 'runtime');
const runtimes = ['cmmc', 'ghc'] as const;
const START_UP_RUN_COUNT = 500;

interface Options {
  readonly nursery: string;
  readonly runs: string;
  readonly keep?: string;
  readonly build: boolean;
}

/** Seconds, and for the memory kilobytes. */
interface RuntimeMetrics {
  readonly total: number;
  readonly collector: number;
  readonly memory: number;
}

type Measurement = RuntimeMetrics & { readonly output: string };

async function buildExecutable(source: string, runtime: (typeof runtimes)[number], executable: string): Promise<void> {
  const settings = resolveSettings({ level: 2 }, resolveAbi(x86_64, runtime));
  const context = { jobs: 2 };
  const includes = await getRuntimeIncludes(settings);
  const module = await loadModule(source, { ...settings, includes, defines: [] }, context);
  await linkProgram([await compileModule(module, settings, context)], executable, settings, {}, context);
}

/**
 * `-s` makes both runtimes read the processor's clock at each collection, so the whole program is timed in another run,
 * without it.
 */
async function measureRun(executable: string, nursery: string): Promise<Measurement> {
  const command = [executable, '+RTS', `-A${nursery}`];
  const plain = await runChecked(['bash', '-c', 'TIMEFORMAT="%3U %3S"; time command time -f %M "$@"', '-', ...command]);
  const [memory, user, system] = plain.stderr.trim().split(/\s+/).map(Number);
  const collector = Number(/GC +time +([\d.]+)s/.exec((await runChecked([...command, '-s'])).stderr)?.[1]);
  return { output: plain.stdout.toString(), total: user + system, collector, memory };
}

/** The minimum of each metric over `runs` interleaved runs of each executable. */
async function compareExecutables(
  executables: readonly string[],
  { nursery, runs }: Options,
): Promise<RuntimeMetrics[]> {
  const samples: Measurement[][] = Array.from({ length: Number(runs) }, () => []);
  for (const sample of samples) for (const path of executables) sample.push(await measureRun(path, nursery));
  if (new Set(samples.flat().map(({ output }) => output)).size !== 1) throw new Error(`${executables} disagree`);
  return executables.map((_, index) => {
    const findMinimum = (key: keyof RuntimeMetrics): number => Math.min(...samples.map((sample) => sample[index][key]));
    return { total: findMinimum('total'), collector: findMinimum('collector'), memory: findMinimum('memory') };
  });
}

/** The median wall time, in milliseconds. A shell's own fork would be a large part of it, so hyperfine starts it. */
async function measureStartUp(executable: string): Promise<number> {
  const options = [
    '--shell=none',
    '--style=none',
    '--warmup=50',
    `--runs=${START_UP_RUN_COUNT}`,
    `--export-json=${executable}.json`,
  ];
  await runChecked(['hyperfine', ...options, JSON.stringify(executable)]);
  return JSON.parse(readFileSync(`${executable}.json`, 'utf8')).results[0].median * 1000;
}

const printRow = (name: string, cells: readonly string[]): void =>
  console.log(name.padEnd(16) + cells.map((cell) => cell.padStart(9)).join(''));

const formatComparison = (cmmc: number, ghc: number, unit: number, digits: number): string[] => [
  (cmmc / unit).toFixed(digits),
  (ghc / unit).toFixed(digits),
  (cmmc / ghc).toFixed(2),
];

async function runBenchmark(selectedNames: readonly string[], options: Options, directory: string): Promise<void> {
  const prepareExecutables = async (source: string): Promise<string[]> => {
    const paths = runtimes.map((runtime) => join(directory, `${basename(source, '.cmm')}-${runtime}`));
    if (options.build)
      for (const [index, path] of paths.entries()) await buildExecutable(source, runtimes[index], path);
    return paths;
  };
  const all = readdirSync(join(benchmarkDirectory, 'programs')).filter((name) => name.endsWith('.cmm'));
  const names = selectedNames.length > 0 ? selectedNames : all.map((name) => basename(name, '.cmm'));
  console.log(
    `${`-A${options.nursery}`.padEnd(16)}${['CPU, s', 'collector, s', 'peak memory, MB'].map((title) => title.padStart(27)).join('')}`,
  );
  printRow(
    '',
    [0, 1, 2].flatMap(() => [...runtimes, 'ratio']),
  );
  const results: RuntimeMetrics[][] = [];
  for (const name of names) {
    const [cmmc, ghc] = await compareExecutables(
      await prepareExecutables(join(benchmarkDirectory, 'programs', `${name}.cmm`)),
      options,
    );
    results.push([cmmc, ghc]);
    printRow(name, [
      ...formatComparison(cmmc.total, ghc.total, 1, 3),
      ...formatComparison(cmmc.collector, ghc.collector, 1, 3),
      ...formatComparison(cmmc.memory, ghc.memory, 1024, 1),
    ]);
  }
  // GHC prints an integer number of milliseconds, so a collector time that rounds to 0 has no ratio.
  const computeMeanRatio = (key: keyof RuntimeMetrics): number =>
    computeGeometricMean(
      results.filter((pair) => pair.every((metrics) => metrics[key] > 0)).map(([cmmc, ghc]) => cmmc[key] / ghc[key]),
    );
  printRow(
    'geometric mean',
    (['total', 'collector', 'memory'] as const).flatMap((key) => ['', '', computeMeanRatio(key).toFixed(2)]),
  );
  const [cmmc, ghc] = await prepareExecutables(join(benchmarkDirectory, 'empty.cmm'));
  printRow('start-up, ms', formatComparison(await measureStartUp(cmmc), await measureStartUp(ghc), 1, 2));
}

void new Command('bench:runtime')
  .argument('[programs...]', 'names from bench/runtime/programs (default: all)')
  .option('--nursery <size>', 'the -A of both runtimes', '1m')
  .option('--runs <n>', 'report the minimum of this many runs', '3')
  .option('--keep <directory>', 'save the executables in this directory')
  .option('--no-build', 'run the executables that --keep saved')
  .action((selectedNames: string[], options: Options) => {
    if (options.keep === undefined)
      return withTemporaryDirectory((directory) => runBenchmark(selectedNames, options, directory));
    createDirectory(options.keep);
    return runBenchmark(selectedNames, options, options.keep);
  })
  .parseAsync();
