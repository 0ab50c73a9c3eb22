/**
 * Compares array loops under cmmc's default back end with GHC's two and with C. The builds are saved in the directory
 * that the argument names, if there is one.
 */
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { runCommand } from '../../cli/outcome';
import { createInputError, DiagnosticError } from '../../cmm/diagnostic';
import { createDirectory, packageRoot, withTemporaryDirectory } from '../../support/files';
import { configurations, runChecked } from '../measure';
import { computeGeometricMean } from '../report';

const sourceDirectory = join(packageRoot, 'bench', 'arrays');
const LARGE_SIZE = 4096;
const SMALL_SIZES = [1, 2, 4, 8, 16];
const RUN_COUNT = 3;
const SECONDS_PER_CASE = '0.002';

type BuildCommand = (directory: string) => string[];

const createHaskellBuild =
  (compiler: readonly string[], ...flags: string[]): BuildCommand =>
  (directory) => [
    ...compiler,
    '-O2',
    ...flags,
    `-i${sourceDirectory}`,
    join(sourceDirectory, 'Main.hs'),
    '-outputdir',
    directory,
  ];

const createFllvmBuild = (cpu: string): BuildCommand =>
  createHaskellBuild(
    ['ghc'],
    ...configurations.fllvm.flags,
    ...['lo', 'lc'].flatMap((tool) => [`-opt${tool}-O3`, `-opt${tool}-mcpu=${cpu}`]),
  );

const createCmmcBuild = (...flags: string[]): BuildCommand =>
  createHaskellBuild([process.execPath, join(packageRoot, 'dist', 'cmmc-ghc.js')], ...flags);

/** Without contraction, C's floats are bit for bit Haskell's. */
const createGccBuild =
  (cpu: string): BuildCommand =>
  () => [
    'gcc',
    '-O3',
    '-Wall',
    '-Wextra',
    '-Werror',
    '-ffp-contract=off',
    `-march=${cpu}`,
    join(sourceDirectory, 'kernels.c'),
  ];

const builds: Readonly<Record<string, BuildCommand>> = {
  ncg: createHaskellBuild(['ghc']),
  fllvm: createFllvmBuild('x86-64'),
  cmmc: createCmmcBuild(),
  gcc: createGccBuild('x86-64'),
  'fllvm-v3': createFllvmBuild('x86-64-v3'),
  'cmmc-v3': createCmmcBuild('--cmmc-cpu=x86-64-v3'),
  'gcc-v3': createGccBuild('x86-64-v3'),
};

/** The minimum time of a call in nanoseconds, by size, kernel and build. */
type Times = Map<number, Map<string, Record<string, number>>>;

async function measureKernels(directory: string, signal: AbortSignal): Promise<Times> {
  for (const [name, build] of Object.entries(builds)) {
    const output = join(directory, name, 'arrays');
    if (existsSync(output) && !name.startsWith('cmmc')) continue;
    process.stderr.write(`building ${name}\n`);
    createDirectory(join(directory, name));
    await runChecked([...build(join(directory, name)), '-o', output], { signal });
  }
  const times: Times = new Map([LARGE_SIZE, ...SMALL_SIZES].map((size) => [size, new Map()]));
  const checksums = new Map<string, string>();
  for (let iteration = 0; iteration < RUN_COUNT; iteration++) {
    for (const name of Object.keys(builds)) {
      const command = [
        'timeout',
        '600',
        join(directory, name, 'arrays'),
        SECONDS_PER_CASE,
        ...[...times.keys()].map(String),
      ];
      for (const formatRow of (await runChecked(command, { signal })).stdout.toString().trim().split('\n')) {
        const [kernel, size, checksum, time] = formatRow.split(' ');
        const expected = checksums.get(kernel + size) ?? checksum;
        if (checksum !== expected)
          throw new DiagnosticError(createInputError(`${name} and ncg disagree on ${kernel} at size ${size}`));
        checksums.set(kernel + size, checksum);
        const row = times.get(Number(size))?.get(kernel) ?? {};
        times.get(Number(size))?.set(kernel, { ...row, [name]: Math.min(Number(time), row[name] ?? Infinity) });
      }
    }
  }
  return times;
}

function renderTables(times: Times): string {
  const names = Object.keys(builds);
  const formatRow = (heading: string, cells: readonly string[]): string =>
    `${heading.padEnd(14)}${cells.map((cell) => cell.padStart(10)).join('')}\n`;
  const table = [...(times.get(LARGE_SIZE) ?? [])].map(([kernel, row]) =>
    formatRow(
      kernel,
      names.map((name) => row[name].toFixed(0)),
    ),
  );
  const summary = [...times].map(([size, kernels]) => {
    const formatMean = (ratio: (row: Record<string, number>) => number): string =>
      computeGeometricMean([...kernels.values()].map(ratio)).toFixed(2);
    const speedups = ['', '-v3'].map((cpu) =>
      formatMean((row) => Math.min(row.ncg, row[`fllvm${cpu}`]) / row[`cmmc${cpu}`]),
    );
    return formatRow(`${size}`, [
      ...speedups,
      ...['', '-v3'].map((cpu) => formatMean((row) => row[`cmmc${cpu}`] / row[`gcc${cpu}`])),
    ]);
  });
  const heading = '\nGeometric means: speed against the faster of ncg and fllvm, and time against gcc\n';
  return [
    formatRow(`ns, ${LARGE_SIZE}`, names),
    ...table,
    heading,
    formatRow('elements', ['speed', 'speed-v3', 'time', 'time-v3']),
    ...summary,
  ].join('');
}

void runCommand(async (signal) => {
  const outputDirectory = process.argv[2] && resolve(process.env.INIT_CWD ?? '.', process.argv[2]);
  const times = await (outputDirectory
    ? measureKernels(outputDirectory, signal)
    : withTemporaryDirectory((directory) => measureKernels(directory, signal)));
  process.stdout.write(renderTables(times));
  return 0;
});
