/** Aggregates the benchmark's metrics, and formats them as tables. */
import type { BuildMetrics } from './measure';

export interface BenchmarkMetrics extends BuildMetrics {
  /** The minimum CPU time of the runs. Undefined when the program was not run. */
  readonly runTime?: number;
}

/** By program, then by configuration. */
export type BenchmarkResults = Record<string, Record<string, BenchmarkMetrics>>;

const sum = (values: number[]): number => values.reduce((total, getMetric) => total + getMetric, 0);
const findMaximum = (values: number[]): number => Math.max(...values);
export const computeGeometricMean = (values: number[]): number => Math.exp(sum(values.map(Math.log)) / values.length);

interface MetricDescriptor {
  readonly key: keyof BenchmarkMetrics;
  readonly title: string;
  readonly unit: number;
  readonly digits: number;
  readonly combine: (values: number[]) => number;
}

const metricDescriptors: readonly MetricDescriptor[] = [
  { key: 'backEndCpu', title: 'back-end CPU, s', unit: 1, digits: 3, combine: sum },
  { key: 'buildCpu', title: 'whole-build CPU, s', unit: 1, digits: 2, combine: sum },
  { key: 'buildWall', title: 'whole-build wall time, s', unit: 1, digits: 2, combine: sum },
  { key: 'peakMemory', title: 'largest process, MB', unit: 1e6, digits: 0, combine: findMaximum },
  { key: 'ghcMemory', title: 'GHC process, MB', unit: 1e6, digits: 0, combine: findMaximum },
  { key: 'codeSize', title: 'code size, kB', unit: 1e3, digits: 1, combine: sum },
  { key: 'runTime', title: 'run time, s', unit: 1, digits: 3, combine: computeGeometricMean },
];

const getMeasuredMetrics = (results: BenchmarkResults): MetricDescriptor[] =>
  metricDescriptors.filter(({ key }) => Object.values(Object.values(results)[0])[0][key] !== undefined);

/** For each configuration: times and sizes summed, the maximum memory, and the geometric mean of the run times. */
export function computeTotals(results: BenchmarkResults, names: readonly string[]): Record<string, BenchmarkMetrics> {
  const total = (name: string) =>
    getMeasuredMetrics(results).map(({ key, combine }) => [
      key,
      combine(Object.values(results).map((row) => row[name][key] ?? 0)),
    ]);
  return Object.fromEntries(names.map((name) => [name, Object.fromEntries(total(name))]));
}

export function renderTables(results: BenchmarkResults, names: readonly string[]): string {
  const totalsRow = computeTotals(results, names);
  const formatRow = (heading: string, cell: (name: string) => string): string =>
    `${heading.padEnd(28)}${names.map((name) => cell(name).padStart(10)).join('')}\n`;
  const tables = getMeasuredMetrics(results).map(({ key, title, unit, digits }) => {
    const getMetric = (row: Record<string, BenchmarkMetrics>, name: string): number => row[name][key] ?? 0;
    const rows = [...Object.entries(results), ['all', totalsRow] as const].map(([program, row]) =>
      formatRow(`  ${program}`, (name) => (getMetric(row, name) / unit).toFixed(digits)),
    );
    const ratios = ['ncg', 'fllvm']
      .filter((baseline) => names.includes(baseline))
      .map((baseline) =>
        formatRow(`  as a ratio to ${baseline}`, (name) =>
          (getMetric(totalsRow, name) / getMetric(totalsRow, baseline)).toFixed(3),
        ),
      );
    return [formatRow(title, String), ...rows, ...ratios].join('');
  });
  return tables.join('\n');
}
