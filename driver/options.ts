/** The long options that `cmmc` takes as `--NAME` and `cmmc-ghc` as `--cmmc-NAME`, and the settings that they resolve to. */
import { resolve } from 'node:path';
import type { Abi } from '../cmm/abi';
import { createUsageError, DiagnosticError } from '../cmm/diagnostic';
import { findTarget, type Target, targets, type VectorLibrary, vectorLibraries, x86_64 } from '../cmm/target';
import { requireAllowedVersion } from '../llvm-bridge/toolchain';
import { requireUtf8Path } from '../support/encoding';
import type { CompileSettings } from './settings';
import { resolveCpuFeatures } from './toolchain/cpu';

/** The options as the user gave them. Each has a default. */
export interface CompilerOptions {
  readonly llvm?: boolean;
  readonly direct?: boolean;
  readonly fallback?: boolean;
  readonly target?: string;
  readonly cpu?: string;
  /** Separated by commas. */
  readonly features?: string;
  readonly llvmVersion?: string | number;
  readonly allowUnpinned?: boolean;
  readonly tables?: string;
  readonly explain?: boolean;
  readonly remarks?: boolean;
  readonly harden?: boolean;
  readonly procAlignment?: string | number;
  readonly fastMath?: boolean;
  readonly vectorLibrary?: string;
  readonly checkJumps?: boolean;
  readonly profileGenerate?: string;
  readonly profileUse?: string;
  readonly verifyEach?: boolean;
  /** Names of passes, separated by commas. */
  readonly printAfter?: string;
  readonly disablePass?: string;
  readonly listPasses?: boolean;
  readonly level?: 0 | 1 | 2;
  readonly pic?: boolean;
  readonly splitSections?: boolean;
  readonly debug?: boolean;
}

export interface OptionDescriptor {
  /** In camel case, it is the key in `CompilerOptions`. `no-NAME` sets NAME to false. */
  readonly name: string;
  /** What its value is called in the help, if it takes one. */
  readonly value?: string;
  readonly help: string;
  /** Whether its value is a list separated by commas, to which each occurrence adds. */
  readonly isList?: boolean;
}

export const sharedOptions: readonly OptionDescriptor[] = [
  { name: 'llvm', help: 'compile every procedure through LLVM' },
  { name: 'direct', help: 'compile every procedure without LLVM' },
  { name: 'no-fallback', help: 'with --direct, fail on a procedure that needs LLVM' },
  { name: 'target', value: 'triple', help: 'the machine to compile for' },
  { name: 'cpu', value: 'name', help: 'the processor, or "native" (default: the portable baseline)' },
  { name: 'features', value: 'list', help: 'processor features to add or remove, such as +avx2,-bmi2' },
  { name: 'llvm-version', value: 'n', help: 'the LLVM to use (default: the newest pin installed)' },
  { name: 'allow-unpinned', help: 'use an unpinned LLVM with the nearest pin’s settings' },
  { name: 'tables', value: 'prefix|mangler', help: 'how LLVM places info tables before their code (default: prefix)' },
  { name: 'explain', help: 'report the back end of each procedure, with the reason' },
  { name: 'remarks', help: 'report whether each loop was vectorised and, if not, why' },
  { name: 'harden', help: 'put a landing pad (BTI, CET) at every entry and return point' },
  { name: 'proc-alignment', value: 'bytes', help: 'start each procedure, with its info table, at a multiple of this' },
  { name: 'fast-math', help: 'allow reordered sums and fused multiply-add' },
  {
    name: 'vector-library',
    value: 'name',
    help: 'with --fast-math, call libmvec, sleef or armpl from vectorised loops',
  },
  {
    name: 'profile-generate',
    value: 'dir',
    help: 'instrument the program to write execution counts to this directory',
  },
  { name: 'profile-use', value: 'dir', help: 'optimise with the execution counts in this directory' },
  { name: 'check-jumps', help: 'stop at an indirect jump to code that expects other arguments' },
  { name: 'list-passes', help: 'print the passes in the order in which they run' },
  { name: 'print-after', value: 'pass', isList: true, help: 'print the Cmm after this pass, or after "all"' },
  { name: 'disable-pass', value: 'pass', isList: true, help: 'do not run this pass' },
  { name: 'verify-each', help: 'verify the IR after each pass' },
];

/** The value of `flag` once `value` follows an `earlier` one. */
export const combineValues = ({ isList }: OptionDescriptor, value: string, earlier: unknown): string =>
  isList && earlier !== undefined ? `${earlier},${value}` : value;

export function throwUsageError(message: string): never {
  throw new DiagnosticError(createUsageError(message));
}

export function requireOneOf<T extends string>(option: string, value: string, allowed: readonly T[]): T {
  return (
    allowed.find((name) => name === value) ??
    throwUsageError(`${option} takes one of ${allowed.join(', ')}, not "${value}"`)
  );
}

export function resolveTarget(triple: string | undefined): Target {
  if (triple === undefined) return x86_64;
  return (
    findTarget(triple) ??
    throwUsageError(`unknown target "${triple}"; the targets are ${targets.map((target) => target.name).join(', ')}`)
  );
}

function resolveFeatures(list: string | undefined): string[] {
  return (list?.split(',') ?? []).map((feature) => {
    if (!/^[+-]?\w[\w.-]*$/.test(feature)) throwUsageError(`"${feature}" is not the name of a processor feature`);
    return /^[+-]/.test(feature) ? feature : `+${feature}`;
  });
}

function resolveVectorLibrary({ vectorLibrary, fastMath }: CompilerOptions, target: Target): VectorLibrary | undefined {
  if (vectorLibrary === undefined) return undefined;
  const name = requireOneOf('--vector-library', vectorLibrary, Object.keys(vectorLibraries) as VectorLibrary[]);
  if (!fastMath) throwUsageError('--vector-library changes the last bits of results, so it needs --fast-math');
  if (!(vectorLibraries[name] as readonly string[]).includes(target.architecture))
    throwUsageError(`${name} is not made for ${target.name}`);
  return name;
}

const MAX_PROC_ALIGNMENT = 4096;

function resolveProcAlignment({ procAlignment }: CompilerOptions): number | undefined {
  if (procAlignment === undefined) return undefined;
  const bytes = Number(procAlignment);
  if (bytes >= 1 && bytes <= MAX_PROC_ALIGNMENT && Number.isInteger(Math.log2(bytes))) return bytes;
  return throwUsageError(
    `the alignment of procedures must be a power of two up to ${MAX_PROC_ALIGNMENT}, not "${procAlignment}"`,
  );
}

export const parsePassOptions = (
  options: CompilerOptions,
): Pick<CompileSettings, 'verifyEach' | 'printAfter' | 'disabledPasses'> => ({
  verifyEach: options.verifyEach ?? false,
  printAfter: options.printAfter?.split(','),
  disabledPasses: options.disablePass?.split(','),
});

/** Throws `DiagnosticError` for an invalid option or combination. */
export function resolveSettings(options: CompilerOptions, abi: Abi): CompileSettings {
  if (options.llvm && options.direct) throwUsageError('choose one of --llvm and --direct, or neither');
  const { llvmVersion, profileGenerate, profileUse } = options;
  if (profileGenerate !== undefined && profileUse !== undefined)
    throwUsageError('choose one of --profile-generate and --profile-use');
  if (llvmVersion !== undefined && !/^\d+$/.test(String(llvmVersion))) {
    throwUsageError(`--llvm-version takes a major version such as 22, not "${llvmVersion}"`);
  }
  const requested = {
    llvmVersion: llvmVersion === undefined ? undefined : Number(llvmVersion),
    allowUnpinned: options.allowUnpinned ?? false,
  };
  requireAllowedVersion(requested);
  const target = resolveTarget(options.target);
  if (options.harden && (target.format !== 'elf' || !['x86_64', 'i686', 'aarch64'].includes(target.architecture))) {
    throwUsageError(`--harden needs BTI or CET, which cmmc does not emit for ${target.name}`);
  }
  return {
    target,
    abi,
    level: options.level ?? 1,
    cpu: options.cpu,
    features: resolveCpuFeatures(target, options.cpu, resolveFeatures(options.features)),
    pic: options.pic || target.format !== 'elf',
    splitSections: options.splitSections ?? false,
    debug: options.debug ?? false,
    harden: options.harden ?? false,
    procAlignment: resolveProcAlignment(options),
    fastMath: options.fastMath ?? false,
    vectorLibrary: resolveVectorLibrary(options, target),
    checkJumps: options.checkJumps ?? false,
    profileGenerate: profileGenerate && requireUtf8Path(resolve(profileGenerate)),
    profileUse: profileUse && requireUtf8Path(resolve(profileUse)),
    ...parsePassOptions(options),
    backEnd: options.llvm ? 'llvm' : options.direct ? 'direct' : 'auto',
    fallback: options.fallback ?? true,
    ...requested,
    tables: requireOneOf('--tables', options.tables ?? 'prefix', ['prefix', 'mangler']),
  };
}
