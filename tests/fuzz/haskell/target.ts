/** Compares generated Haskell, built by cmmc-ghc, with the same built by GHC's native code generator. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { packageRoot, withTemporaryDirectory } from '../../../support/files';
import { describeProcessFailure, runProcess } from '../../../support/process';
import { type FuzzBudget, type FuzzStatistics, findFirstDifference, shrinkExample, splitLines } from '../runner';
import { generateSourceFiles, type HaskellParameters, haskellArbitrary, INPUT_COUNT } from './program';

export interface HaskellFuzzOptions extends FuzzBudget {
  /** How many programs share an executable. */
  readonly batchSize?: number;
  /** Restricts the generated programs. */
  readonly parameters?: fc.Arbitrary<HaskellParameters>;
  /** Another build of cmmc-ghc, with an injected bug. */
  readonly compiler?: readonly string[];
}

const RUN_TIMEOUT_SECONDS = 120;

const PROFILE_USE = '--cmmc-profile-use=counts';

/** Each batch is built with one of these, in turn. */
const configurations: readonly (readonly string[])[] = [
  ['-O2'],
  ['-O2', '--cmmc-llvm', '--cmmc-cpu=native'],
  ['-O2', '--cmmc-direct'],
  // GHC's debugging runtime checks the heap and the stack at each collection.
  ['-O2', '-debug', '-with-rtsopts=-DS -A256k'],
  ['-O1', '--cmmc-llvm', '-dynamic'],
  ['-O2', PROFILE_USE],
  ['-O1', '-threaded', '-g'],
  ['-O0'],
  // Parallel collection is slow where the capabilities outnumber the idle cores.
  ['-O2', '-threaded', '-with-rtsopts=-N2 -qg -A256k'],
];

export const cmmcGhcCommand: readonly string[] = [process.execPath, join(packageRoot, 'dist/cmmc-ghc.js')];

/** A small nursery and small stack chunks make heap and stack checks fail often. */
const smallHeapOptions = '-with-rtsopts=-A32k -kc2k -kb256';

/** Builds `Main.hs` with this command, then runs it. Returns its output, and a last line if it fails. */
async function buildAndRun([compiler, ...flags]: readonly string[], cwd: string): Promise<string[]> {
  const build = await runProcess(compiler, [...flags, '-v0', '-w', '-fforce-recomp', 'Main.hs', '-o', 'main'], { cwd });
  if (build.status !== 0) return [describeProcessFailure('the build', build)];
  const result = await runProcess('timeout', ['-s', 'KILL', `${RUN_TIMEOUT_SECONDS}`, './main'], { cwd });
  const failure = result.status === 0 ? [] : [describeProcessFailure('the program', result)];
  return [...splitLines(result.stdout.toString()), ...failure];
}

interface Mismatch {
  readonly index: number;
  readonly description: string;
}

function findMismatch(
  batch: readonly HaskellParameters[],
  flags: readonly string[],
  { compiler = cmmcGhcCommand }: HaskellFuzzOptions,
): Promise<Mismatch | undefined> {
  return withTemporaryDirectory(async (directory) => {
    for (const [name, text] of Object.entries(generateSourceFiles(batch))) writeFileSync(join(directory, name), text);
    // GHC's optimiser may change a result, so both builds get the same level.
    const expected = await buildAndRun(['ghc', '-fasm', flags[0]], directory);
    if (expected.length !== batch.length * INPUT_COUNT)
      throw new Error(`GHC itself fails on a generated program: ${expected.at(-1)}`);
    const training = flags.includes(PROFILE_USE) ? [[flags[0], PROFILE_USE.replace('use', 'generate')]] : [];
    for (const build of [...training, flags]) {
      const actual = await buildAndRun([...compiler, '--cmmc-verify-each', smallHeapOptions, ...build], directory);
      const line = findFirstDifference(expected, actual);
      if (line >= 0)
        return { index: Math.floor(line / INPUT_COUNT), description: `${actual[line]}, not ${expected[line]}` };
    }
    return undefined;
  });
}

export async function fuzzHaskell(fuzzOptions: HaskellFuzzOptions, statistics: FuzzStatistics): Promise<void> {
  const { parameters: arbitrary = haskellArbitrary } = fuzzOptions;
  for (let seed = fuzzOptions.seed; statistics.isWithinBudget(fuzzOptions); seed++) {
    const flags = configurations[seed % configurations.length];
    const batch = fc.sample(arbitrary, {
      seed,
      numRuns: Math.min(fuzzOptions.batchSize ?? 64, fuzzOptions.count - statistics.inputCount),
    });
    const found = await findMismatch(batch, flags, fuzzOptions);
    const passedCount = found?.index ?? batch.length;
    statistics.inputCount += passedCount;
    statistics.addCount(flags.join(' '), passedCount);
    if (found === undefined) continue;
    const fails = async (parameters: HaskellParameters): Promise<boolean> =>
      (await findMismatch([parameters], flags, fuzzOptions)) !== undefined;
    const shrunk = await shrinkExample(arbitrary, batch[Math.min(found.index, batch.length - 1)], fails, fuzzOptions);
    const summary = `with cmmc-ghc ${flags.join(' ')} it prints ${found.description}`;
    const files = Object.entries(generateSourceFiles(shrunk ? [shrunk] : batch)).map(([name, text]) => [
      `generated-${seed}/${name}`,
      text,
    ]);
    statistics.addFinding({ summary, files: Object.fromEntries(files) });
  }
}
