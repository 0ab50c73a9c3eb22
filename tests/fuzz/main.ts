/** `npm run fuzz`: searches for miscompilations and crashes, for a specified time or number of inputs. */
import { randomInt } from 'node:crypto';
import { dirname, join } from 'node:path';
import { Argument, Command, InvalidArgumentError } from 'commander';
import { createDirectory, writeFileAtomically } from '../../support/files';
import { allWays, matchesSelector } from '../harness/ways';
import { fuzzCmm } from './cmm/target';
import { fuzzHaskell } from './haskell/target';
import { fuzzReaders } from './mutation';
import { type FuzzBudget, FuzzStatistics } from './runner';

interface Options {
  readonly seed: number;
  readonly count?: number;
  readonly minutes?: number;
  readonly batch?: number;
  readonly findings: number;
  readonly shrink: number;
  readonly ways: string;
  readonly out: string;
}

const fuzzTargets: Record<string, (budget: FuzzBudget, statistics: FuzzStatistics, options: Options) => Promise<void>> =
  {
    cmm: (budget, statistics, { ways: selector, batch: batchSize }) => {
      const ways = allWays.filter((way) => matchesSelector(selector, way));
      if (ways.length === 0) throw new Error('no way is selected');
      return fuzzCmm({ ...budget, ways, batchSize }, statistics);
    },
    haskell: (budget, statistics, { batch: batchSize }) => fuzzHaskell({ ...budget, batchSize }, statistics),
    mutation: (budget, statistics) => fuzzReaders(budget, statistics),
  };

async function runFuzzer(selectedNames: readonly string[], options: Options): Promise<void> {
  const names = selectedNames.length > 0 ? selectedNames : Object.keys(fuzzTargets);
  const { seed, count = Infinity, minutes = options.count === undefined ? 3 : Infinity, out } = options;
  for (const name of names) {
    const statistics = new FuzzStatistics(({ summary, files }) => {
      for (const [file, contents] of Object.entries(files)) {
        createDirectory(dirname(join(out, file)));
        writeFileAtomically(join(out, file), contents);
      }
      console.log(`${join(out, Object.keys(files)[0].split('/')[0])}: ${summary}`);
      process.exitCode = 1;
    });
    console.log(`${name}: starting with --seed ${seed}`);
    const deadline = Date.now() + (minutes * 60_000) / names.length;
    await fuzzTargets[name](
      { seed, count, deadline, maxFindings: options.findings, shrinkMs: options.shrink * 1000 },
      statistics,
      options,
    );
    for (const way of [...statistics.counts.keys()].sort())
      console.log(`${String(statistics.counts.get(way)).padStart(9)}  ${way}`);
    console.log(`${name}: ${statistics.inputCount} tried, ${statistics.findings.length} found`);
  }
}

function parseNumber(text: string): number {
  if (!/^\d+(\.\d+)?$/.test(text)) throw new InvalidArgumentError('It must be a number.');
  return Number(text);
}

const command = new Command('fuzz')
  .addArgument(new Argument('[targets...]', 'the fuzz targets to run (default: all)').choices(Object.keys(fuzzTargets)))
  .option(
    '--minutes <n>',
    'stop after this long, shared between the targets (default: 3, unless there is a count)',
    parseNumber,
  )
  .option('--count <n>', 'stop each target after this many programs or inputs', parseNumber)
  .option('--seed <n>', 'repeat an earlier run', parseNumber, randomInt(2 ** 30))
  .option('--ways <selector>', 'compile Cmm only in these ways, such as "aarch64 direct"', '')
  .option('--batch <n>', 'how many programs share a compile and a link', parseNumber)
  .option('--findings <n>', 'stop each target after this many findings', parseNumber, 5)
  .option('--shrink <seconds>', 'the time limit for shrinking each finding', parseNumber, 60)
  .option('--out <directory>', 'where to save findings', 'findings')
  .action(runFuzzer);
command.parseAsync().catch((error: Error) => command.error(error.message, { exitCode: 2 }));
