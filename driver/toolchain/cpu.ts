/**
 * Determines a processor's features without LLVM. The tables list the features that cmmc's own decisions depend on.
 * LLVM also receives the processor's name, from which it derives the others.
 */
import { readFileSync } from 'node:fs';
import { createUsageError, DiagnosticError } from '../../cmm/diagnostic';
import type { CodegenOptions } from '../../cmm/options';
import type { Architecture, Target } from '../../cmm/target';
import { runFileOperation } from '../../support/files';

interface ProcessorFamily {
  /** The features that each feature implies. */
  readonly implies: Readonly<Record<string, string>>;
  /** The first entry that matches a processor's name lists features that it is guaranteed to have. */
  readonly processors: readonly (readonly [RegExp, string])[];
  /** The features that Linux lists in /proc/cpuinfo, by its names for them. */
  readonly reported: Readonly<Record<string, string>>;
}

const splitWords = (text = ''): string[] => text.split(' ').filter((word) => word !== '');
const createIdentityMap = (text: string): Record<string, string> =>
  Object.fromEntries(splitWords(text).map((name) => [name, name]));

const V2 = 'sse4.2 popcnt cx16';
const V3 = `${V2} avx2 fma f16c bmi bmi2 lzcnt movbe`;
const V4 = `${V3} avx512bw avx512cd avx512dq avx512vl`;

const x86: ProcessorFamily = {
  implies: {
    ssse3: 'sse3',
    'sse4.1': 'ssse3',
    'sse4.2': 'sse4.1',
    avx: 'sse4.2',
    avx2: 'avx',
    fma: 'avx',
    f16c: 'avx',
    avx512f: 'avx2 fma f16c',
    ...Object.fromEntries(splitWords('bw cd dq vl ifma vnni vpopcntdq').map((part) => [`avx512${part}`, 'avx512f'])),
    ...Object.fromEntries(splitWords('bf16 bitalg fp16 vbmi vbmi2').map((part) => [`avx512${part}`, 'avx512bw'])),
  },
  processors: [
    [/^(x86-64-v4|skx|skylake-avx512|(cannon|cascade|cooper|ice|tiger|rocket)lake.*|\w+rapids.*|znver[45])$/, V4],
    [/^(x86-64-v3|core-avx2|haswell|broadwell|\w+lake(-s)?|\w+forest|grandridge|gracemont|znver\d|bdver4)$/, V3],
    [/^(sandybridge|ivybridge|corei7-avx|core-avx-i|bdver\d|btver2)$/, `${V2} avx`],
    [/^(x86-64-v2|nehalem|westmere|corei7|silvermont|slm|goldmont.*|tremont)$/, V2],
  ],
  reported: {
    ...createIdentityMap('ssse3 popcnt cx16 avx avx2 fma f16c bmi2 movbe avx512f avx512bw avx512cd avx512dq avx512vl'),
    pni: 'sse3',
    sse4_1: 'sse4.1',
    sse4_2: 'sse4.2',
    bmi1: 'bmi',
    abm: 'lzcnt',
  },
};

const aarch64: ProcessorFamily = {
  implies: {
    'v8.1a': 'lse',
    ...Object.fromEntries([2, 3, 4, 5, 6, 7, 8, 9].map((minor) => [`v8.${minor}a`, `v8.${minor - 1}a`])),
    v9a: 'v8.5a',
    'v9.1a': 'v9a',
    ...Object.fromEntries([2, 3, 4, 5, 6].map((minor) => [`v9.${minor}a`, `v9.${minor - 1}a`])),
    lse128: 'lse',
    sve2: 'sve',
  },
  processors: [
    [/^(cortex-(a[357]\d\d|x[2-9]).*|neoverse-(n[2-9]|v[2-9]).*|c1-.*|grace|gb10|cobalt-100|olympus)$/, 'lse sve2'],
    [/^(a64fx|neoverse-(v1|512tvb))$/, 'lse sve'],
    [/^(cortex-(a55|a65|a7[5-8]|x1)[a-z]*|neoverse-.*|ampere1.*|apple-(m\d|a1[1-9])|oryon-1|carmel|tsv110)$/, 'lse'],
  ],
  reported: { ...createIdentityMap('sve sve2'), atomics: 'lse' },
};

const emptyFamily: ProcessorFamily = { implies: {}, processors: [], reported: {} };

const families: Partial<Record<Architecture, ProcessorFamily>> = { x86_64: x86, i686: x86, aarch64 };

const hosts: Partial<Record<NodeJS.Architecture, readonly Architecture[]>> = {
  x64: ['x86_64', 'i686'],
  ia32: ['i686'],
  arm64: ['aarch64'],
  arm: ['arm'],
  riscv64: ['riscv64'],
  s390x: ['s390x'],
};

function readNativeFeatures(target: Target, { reported }: ProcessorFamily): string[] {
  if (!hosts[process.arch]?.includes(target.architecture))
    throw new DiagnosticError(
      createUsageError(`--cpu native means this machine's processor, which cannot run ${target.name}`),
    );
  if (process.platform !== 'linux') return [];
  const description = runFileOperation('read /proc/cpuinfo', () => readFileSync('/proc/cpuinfo', 'utf8'));
  const listed = splitWords(/^(?:flags|Features)\s*:(.*)$/m.exec(description)?.[1]);
  return Object.entries(reported).flatMap(([name, feature]) => (listed.includes(name) ? feature : []));
}

/** Whether the tables list `cpu` and all of `features`. Only LLVM can validate any other name. */
export function isKnownProcessor({
  target,
  cpu,
  features,
}: Pick<CodegenOptions, 'target' | 'cpu' | 'features'>): boolean {
  const { implies, processors, reported } = families[target.architecture] ?? emptyFamily;
  const isKnownFeature = (feature: string): boolean =>
    Object.hasOwn(implies, feature.slice(1)) || Object.values(reported).includes(feature.slice(1));
  return (
    (cpu === undefined || cpu === 'native' || processors.some(([pattern]) => pattern.test(cpu))) &&
    features.every(isKnownFeature)
  );
}

function closeOverImplications(feature: string, { implies }: ProcessorFamily): string[] {
  const all = new Set([feature]);
  for (const name of all)
    if (Object.hasOwn(implies, name)) for (const implied of splitWords(implies[name])) all.add(implied);
  return [...all];
}

/**
 * The features of a processor, changed by `changes` (`+avx2`, `-bmi2`) from left to right. Each is named once, with its
 * sign. Enabling a feature enables its dependencies, and disabling one disables its dependants.
 */
export function resolveCpuFeatures(target: Target, cpu: string | undefined, changes: readonly string[]): string[] {
  const family = families[target.architecture] ?? emptyFamily;
  const baseFeatures =
    cpu === 'native'
      ? readNativeFeatures(target, family)
      : splitWords(family.processors.find(([pattern]) => pattern.test(cpu ?? ''))?.[1]);
  const present = new Map<string, boolean>();
  for (const change of [...baseFeatures.map((feature) => `+${feature}`), ...changes]) {
    const feature = change.slice(1);
    if (change.startsWith('+')) {
      for (const name of closeOverImplications(feature, family)) present.set(name, true);
    } else {
      for (const name of [...present.keys(), feature])
        if (closeOverImplications(name, family).includes(feature)) present.set(name, false);
    }
  }
  // LLVM also applies them in order, and disabling a feature there disables its dependants, so removals sort last.
  return [...present].map(([feature, has]) => (has ? '+' : '-') + feature).sort();
}
