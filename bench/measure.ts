/** Builds one program with one back end, and measures the build and the program. */
import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createUsageError, DiagnosticError } from '../cmm/diagnostic';
import type { GhcAdapter } from '../driver/toolchain/ghc-adapter';
import { packageRoot } from '../support/files';
import { describeProcessFailure, type ProcessOptions, runProcess } from '../support/process';

export const meterDirectory: string = join(packageRoot, 'bench', 'meter');

/** GHC 9.0 works with no LLVM after 14. */
export const configurations: Readonly<Record<string, { cmmc: boolean; flags: readonly string[] }>> = {
  ncg: { cmmc: false, flags: [] },
  fllvm: { cmmc: false, flags: ['-fllvm', '-pgmlo', 'opt-13', '-pgmlc', 'llc-13'] },
  llvm: { cmmc: true, flags: ['--cmmc-llvm'] },
  direct: { cmmc: true, flags: ['--cmmc-direct'] },
  default: { cmmc: true, flags: [] },
};

/** Times are in seconds and sizes in bytes. */
export interface BuildMetrics {
  readonly backEndCpu: number;
  readonly buildCpu: number;
  readonly buildWall: number;
  /** Of the largest process of the build. */
  readonly peakMemory: number;
  /** Of the GHC process alone. */
  readonly ghcMemory: number;
  readonly codeSize: number;
}

const EXECUTABLE = 'program';

export async function runChecked(
  command: readonly string[],
  options: ProcessOptions = {},
): Promise<{ stdout: Buffer; stderr: string }> {
  const result = await runProcess(command[0], command.slice(1), options);
  if (result.status !== 0)
    throw new DiagnosticError(
      createUsageError(describeProcessFailure(`in ${options.cwd ?? process.cwd()}, ${command[0]}`, result)),
    );
  return result;
}

interface Timing {
  readonly stdout: Buffer;
  readonly wall: number;
  readonly cpu: number;
  readonly memory: number;
}

/** Bash reports CPU time to the millisecond, and GNU time the peak memory. Both cover all of a command's children. */
async function measureCommand(command: readonly string[], options: ProcessOptions): Promise<Timing> {
  const script = 'TIMEFORMAT="%3R %3U %3S"; time "$@"';
  const { stdout, stderr } = await runChecked(['time', '-f', '%M', 'bash', '-c', script, '-', ...command], options);
  const [wall, user, system, kilobytes] = stderr.trim().split(/\s+/).slice(-4).map(Number);
  return { stdout, wall, cpu: user + system, memory: kilobytes * 1024 };
}

const readOptionalFile = (path: string): Buffer => (existsSync(path) ? readFileSync(path) : Buffer.alloc(0));
const readWords = (path: string): string[] => readOptionalFile(path).toString().match(/\S+/g) ?? [];

async function measureCodeSize(directory: string): Promise<number> {
  const objects = readdirSync(directory, { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.o'));
  const { stdout } = await runChecked(['size', '-A', ...objects], { cwd: directory });
  return [...stdout.toString().matchAll(/^\.text\S*\s+(\d+)/gm)].reduce((sum, [, size]) => sum + Number(size), 0);
}

export interface BuildPlan {
  readonly meter: GhcAdapter;
  readonly ghcFlags: readonly string[];
  readonly cmmcFlags: readonly string[];
  readonly signal: AbortSignal;
}

/** Copies the program at `source` to `directory`, and builds it there with the configuration `name`. */
export async function measureBuild(
  source: string,
  directory: string,
  name: string,
  plan: BuildPlan,
): Promise<BuildMetrics> {
  cpSync(source, directory, { recursive: true, dereference: true });
  const { cmmc, flags } = configurations[name];
  const { program, installation } = plan.meter;
  const compiler = cmmc
    ? [process.execPath, join(packageRoot, 'dist', 'cmmc-ghc.js'), ...plan.cmmcFlags]
    : [program, installation.program, installation.libdir];
  const report = join(directory, 'report');
  const objects = join(directory, 'objects');
  const env = { ...process.env, CMMC_BENCH_REPORT: report, CMMC_GHC_MAIN: cmmc ? meterDirectory : undefined };
  const args = ['--make', 'Main', '-w', '-v0', '-rtsopts', '-outputdir', objects, '-o', EXECUTABLE];
  const { cpu, wall, memory } = await measureCommand(
    [...compiler, ...args, ...plan.ghcFlags, ...flags, ...readWords(join(directory, 'flags'))],
    { cwd: directory, env, signal: plan.signal },
  );
  const [otherCpu, ghcKilobytes] = readWords(report).map(Number);
  return {
    backEndCpu: cpu - otherCpu,
    buildCpu: cpu,
    buildWall: wall,
    peakMemory: memory,
    ghcMemory: ghcKilobytes * 1024,
    codeSize: await measureCodeSize(objects),
  };
}

/** Runs the executable that `measureBuild` wrote to `directory`. Returns its output and CPU time. */
export function measureRun(directory: string, signal: AbortSignal): Promise<Timing> {
  const input = readOptionalFile(join(directory, 'stdin'));
  return measureCommand([join(directory, EXECUTABLE), ...readWords(join(directory, 'args'))], {
    cwd: directory,
    input,
    signal,
  });
}
