/** `npm run bench`: compares cmmc with GHC's two back ends on a directory of Haskell programs. */
import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Command } from 'commander';
import { diagnosticPrinters, runCommand } from '../cli/outcome';
import { createInputError, createUsageError, DiagnosticError } from '../cmm/diagnostic';
import { requireOneOf } from '../driver/options';
import { requireAdapter } from '../driver/toolchain/ghc-adapter';
import { packageRoot, runFileOperation, withTemporaryDirectory, writeFileAtomically } from '../support/files';
import { renderChart } from './chart';
import { type BuildPlan, configurations, measureBuild, measureRun, meterDirectory } from './measure';
import { type BenchmarkMetrics, type BenchmarkResults, computeTotals, renderTables } from './report';

const command = new Command('npm run bench --')
  .argument(
    '[directory]',
    'has a subdirectory for each program: Main.hs or Main.lhs, and optional files args, stdin and flags',
  )
  .option('--configurations <list>', 'the back ends', Object.keys(configurations).join())
  .option('--programs <list>', 'only these programs')
  .option('--ghc-flags <flags>', 'for every configuration', '-O2')
  .option('--cmmc-flags <flags>', 'for cmmc’s configurations', '')
  .option('--runs <n>', 'how often each program runs; the minimum time is reported', '3')
  .option('--chart <file>', 'draw the totals there, as SVG')
  .option('--json [file]', 'print JSON in place of the tables, or save it beside them');

function findPrograms(directory: string, selection: string | undefined): string[] {
  const programs = runFileOperation(`read ${directory}`, () => readdirSync(directory))
    .filter((name) => ['Main.hs', 'Main.lhs'].some((main) => existsSync(join(directory, name, main))))
    .sort();
  if (programs.length === 0)
    throw new DiagnosticError(createUsageError(`no subdirectory of ${directory} contains a Main.hs or a Main.lhs`));
  return selection?.split(',').map((name) => requireOneOf('--programs', name, programs)) ?? programs;
}

/** The configurations' runs are interleaved, so that variations in machine load affect all equally. */
async function compareConfigurations(
  source: string,
  names: string[],
  runCount: number,
  plan: BuildPlan,
): Promise<BenchmarkResults[string]> {
  return withTemporaryDirectory(async (temporaryDirectory) => {
    const metrics: Record<string, BenchmarkMetrics> = {};
    for (const name of names) metrics[name] = await measureBuild(source, join(temporaryDirectory, name), name, plan);
    let expected: Buffer | undefined;
    for (let iteration = 0; iteration < runCount; iteration++) {
      for (const name of names) {
        const { stdout, cpu } = await measureRun(join(temporaryDirectory, name), plan.signal);
        expected ??= stdout;
        if (!stdout.equals(expected))
          throw new DiagnosticError(createInputError(`${source}: ${name} and ${names[0]} disagree`));
        metrics[name] = { ...metrics[name], runTime: Math.min(cpu, metrics[name].runTime ?? cpu) };
      }
    }
    return metrics;
  });
}

void runCommand(async (signal) => {
  const options = command.parse().opts<Record<string, string> & { json?: string | true }>();
  // npm runs scripts in the package's directory, and sets INIT_CWD to the user's working directory.
  const resolveUserPath = (path: string): string => resolve(process.env.INIT_CWD ?? '.', path);
  const directory = resolveUserPath(command.args[0] ?? join(packageRoot, 'bench', 'programs'));
  const names = options.configurations
    .split(',')
    .map((name) => requireOneOf('--configurations', name, Object.keys(configurations)));
  if (!/^\d+$/.test(options.runs))
    throw new DiagnosticError(createUsageError(`--runs takes a number, not "${options.runs}"`));
  const programs = findPrograms(directory, options.programs);
  const plan: BuildPlan = {
    meter: await requireAdapter({ jobs: 1, signal, report: diagnosticPrinters.text }, meterDirectory),
    ghcFlags: options.ghcFlags.match(/\S+/g) ?? [],
    cmmcFlags: options.cmmcFlags.match(/\S+/g) ?? [],
    signal,
  };
  const results: BenchmarkResults = {};
  for (const [index, program] of programs.entries()) {
    process.stderr.write(`[${index + 1} of ${programs.length}] ${program}\n`);
    results[program] = await compareConfigurations(join(directory, program), names, Number(options.runs), plan);
  }
  const json = `${JSON.stringify({ programs: results, all: computeTotals(results, names) }, undefined, 2)}\n`;
  if (typeof options.json === 'string') writeFileAtomically(resolveUserPath(options.json), json);
  if (options.chart !== undefined)
    writeFileAtomically(resolveUserPath(options.chart), renderChart(computeTotals(results, names)));
  process.stdout.write(options.json === true ? json : renderTables(results, names));
  return 0;
});
