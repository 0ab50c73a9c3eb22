/** Compares what generated programs should print with what they print in the interpreter and when compiled. */

import fc from 'fast-check';
import { AnalysisCache } from '../../../cmm/analysis/cache';
import type { Module } from '../../../cmm/ir/ir';
import { printModule } from '../../../cmm/ir/print';
import { x86_64 } from '../../../cmm/target';
import type { CompileSettings } from '../../../driver/settings';
import { getCounterCount } from '../../../optimiser/instrumentation/profile';
import { optimiseModule } from '../../../optimiser/pipeline';
import { vectoriseModule } from '../../../optimiser/vectorise/vectorise';
import { withTemporaryDirectory } from '../../../support/files';
import {
  compileObjects,
  describeError,
  type ExecutionResult,
  executeProgram,
  interpretModules,
  linkExecutable,
  lowerText,
} from '../../harness/programs';
import { getWayName, getWaySettings, isHosted, parseCompilerOptions, type Way } from '../../harness/ways';
import { SeededRandom } from '../random';
import {
  type FuzzBudget,
  type FuzzFinding,
  type FuzzStatistics,
  findFirstDifference,
  shrinkExample,
  splitLines,
} from '../runner';
import { type ProgramParameters, programArbitrary } from './parameters';
import { buildProgram, combinePrograms, type GeneratedProgram, type GeneratorOptions, INPUT_COUNT } from './program';

export interface CmmFuzzOptions extends FuzzBudget {
  readonly ways: readonly Way[];
  /** How many programs share a compile and a link. */
  readonly batchSize?: number;
  /** Options for every batch, in addition to those that it draws. */
  readonly options?: readonly string[];
  /** Injects a bug into each module after the front end, to test that the fuzzer detects it. */
  readonly injectBug?: (module: Module) => Module;
}

/** The settings with which one batch is generated, built and run. */
interface BatchSettings extends GeneratorOptions {
  readonly way: Way;
  readonly options: readonly string[];
  readonly args: readonly string[];
  readonly privateStack: boolean;
  /** If present, the module is first optimised with a random profile generated from this seed. */
  readonly profile: number | undefined;
  /** Whether the IR is printed and read back. */
  readonly roundTrips: boolean;
  readonly injectBug?: CmmFuzzOptions['injectBug'];
}

const FUEL = 100_000_000;

function pickBatchSettings(
  way: Way,
  random: SeededRandom,
  { injectBug, options: requiredOptions = [] }: CmmFuzzOptions,
): BatchSettings {
  const { target, mode } = way;
  const options = ['pic', 'splitSections', 'debug'].filter(() => random.nextBoolean(0.15));
  if (['x86_64', 'aarch64'].includes(target.architecture) && target.format === 'elf' && random.nextBoolean(0.1))
    options.push('harden');
  if (isHosted(target) && random.nextBoolean(0.08)) options.push('checkJumps');
  if (target === x86_64 && random.nextBoolean(0.3)) options.push('cpu=native');
  const optimising = way.level === 2 || (mode === 'interpreter' && random.nextBoolean(0.7));
  return {
    way,
    target,
    options: [...new Set([...requiredOptions, ...options])],
    args: random.nextBoolean(0.5) ? ['+RTS', '-DS'] : [],
    privateStack: random.nextBoolean(0.7),
    profile: optimising && random.nextBoolean(0.4) ? random.next() : undefined,
    roundTrips: random.nextBoolean(0.1),
    // A vector sends its whole procedure to LLVM.
    vectorBytes: mode === 'direct' ? [] : [16, 16, 32, 64],
    vectorising: optimising && mode !== 'direct',
    injectBug,
  };
}

const formatSource = (programs: readonly GeneratedProgram[], { target, privateStack }: BatchSettings): string =>
  `${privateStack ? 'pragma private_stack;\n\n' : ''}${combinePrograms(programs, target)}`;

interface Mismatch {
  readonly way: Way;
  readonly description: string;
  /** The index of the failing program, or undefined if the batch failed to build. */
  readonly index: number | undefined;
}

function compareOutput(
  programs: readonly GeneratedProgram[],
  way: Way,
  { status, stdout, stderr }: ExecutionResult,
): Mismatch | undefined {
  const [expected, actual] = [programs.flatMap((program) => program.expected), splitLines(stdout)];
  const line = findFirstDifference(expected, actual);
  if (line < 0 && status === 0) return undefined;
  const description = line in actual ? 'prints a wrong result' : `exits with status ${status}. ${stderr}`;
  return { way, description, index: line < 0 ? undefined : Math.floor(line / INPUT_COUNT) };
}

/** Without a profile, a large module has a small code-growth budget. With one, all hot procedures are optimised. */
function optimiseWithRandomProfile(module: Module, settings: CompileSettings, seed: number): Module {
  const random = new SeededRandom(seed);
  const counts = Array.from({ length: getCounterCount(module) }, () => random.pick([0, 500_000, 1_000_000, 1_000_000]));
  return optimiseModule(module, { ...settings, level: 2, checkJumps: false, backEnd: 'auto', counters: counts }).module;
}

/** The interpreter runs first: if its output is wrong too, the bug is in a stage before the back end. */
async function findMismatch(
  programs: readonly GeneratedProgram[],
  batchSettings: BatchSettings,
): Promise<Mismatch | undefined> {
  const { target, args, injectBug } = batchSettings;
  const settings = getWaySettings(batchSettings.way, parseCompilerOptions(batchSettings.options));
  let way: Way = { mode: 'interpreter', target };
  try {
    const lowered = lowerText('generated.cmm', formatSource(programs, batchSettings), settings);
    const optimised =
      batchSettings.profile === undefined
        ? lowered
        : optimiseWithRandomProfile(lowered, settings, batchSettings.profile);
    const original = batchSettings.roundTrips
      ? lowerText('printed.cmm', printModule(optimised, target), settings)
      : optimised;
    const getTestedModule = (): Module =>
      way.mode === batchSettings.way.mode && injectBug ? injectBug(original) : original;
    // The interpreter also runs kernels, at a tenth of the cost of LLVM.
    const { module, kernels } =
      batchSettings.vectorising && batchSettings.way.mode === 'interpreter'
        ? vectoriseModule(getTestedModule(), settings, new AnalysisCache())
        : { module: getTestedModule(), kernels: [] };
    const merged = { ...module, procs: [...module.procs, ...kernels] };
    const interpreterMismatch = compareOutput(
      programs,
      way,
      await interpretModules([merged], { ...settings, kernels }, FUEL),
    );
    if (interpreterMismatch !== undefined || batchSettings.way.mode === 'interpreter') return interpreterMismatch;
    way = batchSettings.way;
    return await withTemporaryDirectory(async (directory) => {
      const objects = await compileObjects([getTestedModule()], settings, directory);
      if (!isHosted(target)) return undefined;
      return compareOutput(
        programs,
        way,
        await executeProgram(await linkExecutable(objects, settings, directory), args, settings),
      );
    });
  } catch (error) {
    return { way, description: `does not build:\n${describeError(error)}`, index: undefined };
  }
}

function buildBatch(
  batch: readonly ProgramParameters[],
  batchSettings: BatchSettings,
): { parameters: ProgramParameters; program: GeneratedProgram }[] {
  return batch.flatMap((parameters, index) => {
    const program = buildProgram(parameters, `p${index}_`, batchSettings);
    return program === undefined ? [] : [{ parameters, program }];
  });
}

const buildPrograms = (batch: readonly ProgramParameters[], batchSettings: BatchSettings): GeneratedProgram[] =>
  buildBatch(batch, batchSettings).map(({ program }) => program);

/** Reduces a failing batch to one shrunk program, or to the smallest subset found that still fails. */
async function reduceBatch(
  batch: readonly ProgramParameters[],
  first: Mismatch,
  batchSettings: BatchSettings,
  budget: FuzzBudget,
): Promise<ProgramParameters[]> {
  const fails = async (part: readonly ProgramParameters[]): Promise<boolean> => {
    const programs = buildPrograms(part, batchSettings);
    return programs.length > 0 && (await findMismatch(programs, batchSettings))?.way.mode === first.way.mode;
  };
  let candidates = first.index !== undefined && (await fails([batch[first.index]])) ? [batch[first.index]] : [...batch];
  while (candidates.length > 1) {
    const [front, back] = [candidates.slice(0, candidates.length >> 1), candidates.slice(candidates.length >> 1)];
    if (await fails(front)) candidates = front;
    else if (await fails(back)) candidates = back;
    else return candidates;
  }
  return [
    (await shrinkExample(programArbitrary, candidates[0], (parameters) => fails([parameters]), budget)) ??
      candidates[0],
  ];
}

/** Formats the finding as a file test. */
function createFinding(
  programs: readonly GeneratedProgram[],
  { way, description }: Mismatch,
  batchSettings: BatchSettings,
  seed: number,
): FuzzFinding {
  const { profile, roundTrips, vectorising } = batchSettings;
  const transformations = [
    profile !== undefined && 'profiled',
    roundTrips && 'round-tripped',
    vectorising && 'vectorised',
  ].filter(Boolean);
  const summary =
    `on ${[getWayName(way), ...batchSettings.options, ...transformations].join(' ')} it ${description}`.trimEnd();
  const comments = [
    `Generated: ${summary.split('\n')[0]}`,
    `run: ${batchSettings.target.name}`,
    ...(batchSettings.options.length > 0 ? [`options: ${batchSettings.options.join(' ')}`] : []),
    ...(batchSettings.args.length > 0 ? [`args: ${batchSettings.args.join(' ')}`] : []),
    ...programs.flatMap(({ expected }) => expected.map((line) => `stdout: ${line}`)),
  ];
  const text = comments.map((line) => `// ${line}\n`).join('') + formatSource(programs, batchSettings);
  return { summary, files: { [`generated-${seed}.cmm`]: text } };
}

/** Execution modes alternate, so that the many LLVM ways do not dominate. Half of all batches target the host. */
function pickWay(ways: readonly Way[], batchIndex: number, random: SeededRandom): Way {
  const compiled = ways.filter(({ mode }) => mode !== 'interpreter');
  const order = (['direct', 'llvm', 'direct', 'auto'] as const).filter((name) =>
    compiled.some(({ mode }) => mode === name),
  );
  const own = order.length === 0 ? ways : compiled.filter(({ mode }) => mode === order[batchIndex % order.length]);
  const prefer = (among: readonly Way[], test: (way: Way) => boolean): readonly Way[] =>
    random.nextBoolean(0.5) && among.some(test) ? among.filter(test) : among;
  return random.pick(
    prefer(
      prefer(own, ({ target }) => target === x86_64),
      ({ level }) => level === 2,
    ),
  );
}

export async function fuzzCmm(fuzzOptions: CmmFuzzOptions, statistics: FuzzStatistics): Promise<void> {
  for (let seed = fuzzOptions.seed; statistics.isWithinBudget(fuzzOptions); seed++) {
    const random = new SeededRandom(seed);
    const batchSettings = pickBatchSettings(pickWay(fuzzOptions.ways, seed, random), random, fuzzOptions);
    const size = fuzzOptions.batchSize ?? (batchSettings.way.mode === 'direct' ? 250 : 100);
    const built = buildBatch(
      fc.sample(programArbitrary, { seed, numRuns: Math.min(size, fuzzOptions.count - statistics.inputCount) }),
      batchSettings,
    );
    if (built.length === 0) continue;
    const found = await findMismatch(
      built.map(({ program }) => program),
      batchSettings,
    );
    if (found === undefined) {
      statistics.inputCount += built.length;
      statistics.addCount(`${batchSettings.target.name} ${batchSettings.way.mode}`, built.length);
      continue;
    }
    const programs = buildPrograms(
      await reduceBatch(
        built.map(({ parameters }) => parameters),
        found,
        batchSettings,
        fuzzOptions,
      ),
      batchSettings,
    );
    statistics.addFinding(
      createFinding(programs, (await findMismatch(programs, batchSettings)) ?? found, batchSettings, seed),
    );
    statistics.inputCount += found.index ?? 0;
  }
}
