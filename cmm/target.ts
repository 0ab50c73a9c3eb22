/** The descriptors of the targets that cmmc compiles for. */
import { BaseReg, D, F, globalRegisters, Hp, R, Sp, SpLim, type VariableId, XMM, YMM, ZMM } from './ir/registers';
import { bits32, bits64, type Type } from './ir/types';

export type Architecture = 'x86_64' | 'aarch64' | 'arm' | 'i686' | 'riscv64' | 's390x';

/** The vector math libraries (`sin`, `exp`), with the architectures that each supports. */
export const vectorLibraries = {
  libmvec: ['x86_64', 'aarch64'],
  sleef: ['aarch64'],
  armpl: ['aarch64'],
} satisfies Record<string, Architecture[]>;

export type VectorLibrary = keyof typeof vectorLibraries;

export interface Target {
  /** The canonical target triple. */
  readonly name: string;
  readonly architecture: Architecture;
  /** Matches the equivalent triples. */
  readonly aliases: RegExp;
  readonly format: 'elf' | 'macho' | 'coff';
  /** The supported outputs: executables with the C library, executables without it, or object files only. */
  readonly support: 'hosted' | 'freestanding' | 'objects';
  /** The name prefix of the target's GNU compiler and linker. */
  readonly toolPrefix: string;
  readonly word: Type;
  readonly bigEndian: boolean;
  /** Entry addresses are multiples of this. */
  readonly codeAlignment: number;
  /** The global registers mapped to general-purpose machine registers, in the GHC calling convention's order. */
  readonly generalRegisters: readonly VariableId[];
  /**
   * The float and vector machine registers in the convention's order, each with the registers that share it. A register
   * in neither list lives in the register table, at an offset from BaseReg.
   */
  readonly floatRegisterGroups: readonly (readonly VariableId[])[];
}

const toSingletonGroups = (ids: readonly VariableId[]): VariableId[][] => ids.map((id) => [id]);

const listGeneralRegisters = (count: number): VariableId[] => [BaseReg, Sp, Hp, ...R.slice(0, count), SpLim];

export const x86_64: Target = {
  name: 'x86_64-linux-gnu',
  architecture: 'x86_64',
  aliases: /^(x86_64|amd64)(-linux)?$/,
  format: 'elf',
  support: 'hosted',
  toolPrefix: 'x86_64-linux-gnu',
  word: bits64,
  bigEndian: false,
  codeAlignment: 8,
  generalRegisters: listGeneralRegisters(6),
  floatRegisterGroups: F.map((_, index) => [F[index], D[index], XMM[index], YMM[index], ZMM[index]]),
};

export const aarch64: Target = {
  ...x86_64,
  name: 'aarch64-linux-gnu',
  architecture: 'aarch64',
  aliases: /^(aarch64|arm64)(-linux(-gnu)?)?$/,
  toolPrefix: 'aarch64-linux-gnu',
  floatRegisterGroups: toSingletonGroups([...F.slice(0, 4), ...D.slice(0, 4), ...XMM.slice(0, 2)]),
};

export const aarch64_be: Target = {
  ...aarch64,
  name: 'aarch64_be-linux-gnu',
  aliases: /^aarch64_be(-linux|-none-elf|-elf)?$/,
  support: 'freestanding',
  bigEndian: true,
};

export const i686: Target = {
  ...x86_64,
  name: 'i686-linux-gnu',
  architecture: 'i686',
  aliases: /^i[3-6]86(-linux(-gnu)?)?$/,
  toolPrefix: 'i686-linux-gnu',
  word: bits32,
  codeAlignment: 4,
  generalRegisters: [BaseReg, Sp, Hp, R[0]],
  floatRegisterGroups: [],
};

export const arm: Target = {
  ...i686,
  name: 'arm-linux-gnueabihf',
  architecture: 'arm',
  aliases: /^(armhf|armv7[al]?(-linux-gnueabihf)?)$/,
  toolPrefix: 'arm-linux-gnueabihf',
  generalRegisters: listGeneralRegisters(4),
  // The four floats fill the first two of the convention's four double registers.
  floatRegisterGroups: toSingletonGroups([...F.slice(0, 4), ...D.slice(0, 2)]),
};

/** Interworks with Arm code. Its info pointers are even, like Arm's: see Note [Thumb entries]. */
export const thumb: Target = {
  ...arm,
  name: 'thumbv7-linux-gnueabihf',
  aliases: /^thumb(v7a?|v7neon)?(-linux-gnueabihf)?$/,
};

export const riscv64: Target = {
  ...x86_64,
  name: 'riscv64-linux-gnu',
  architecture: 'riscv64',
  aliases: /^riscv64(gc)?(-linux(-gnu)?)?$/,
  toolPrefix: 'riscv64-linux-gnu',
  generalRegisters: listGeneralRegisters(7),
  floatRegisterGroups: toSingletonGroups([...F, ...D]),
};

export const s390x: Target = {
  ...riscv64,
  name: 's390x-linux-gnu',
  architecture: 's390x',
  aliases: /^s390x(-linux)?$/,
  toolPrefix: 's390x-linux-gnu',
  bigEndian: true,
  generalRegisters: listGeneralRegisters(8),
};

const createObjectOnlyTarget = (base: Target, name: string, format: Target['format'], aliases: RegExp): Target => ({
  ...base,
  name,
  aliases,
  format,
  support: 'objects',
  toolPrefix: name,
});

export const targets: readonly Target[] = [
  x86_64,
  aarch64,
  arm,
  thumb,
  i686,
  riscv64,
  s390x,
  aarch64_be,
  createObjectOnlyTarget(x86_64, 'x86_64-apple-darwin', 'macho', /^x86_64-apple-(darwin|macosx?)[\d.]*$/),
  createObjectOnlyTarget(aarch64, 'aarch64-apple-darwin', 'macho', /^(aarch64|arm64)-apple-(darwin|macosx?)[\d.]*$/),
  createObjectOnlyTarget(x86_64, 'x86_64-w64-mingw32', 'coff', /^x86_64-(w64-)?(mingw32|windows(-gnu)?)$/),
];

/** The target that matches `triple`, whose vendor component is optional. */
export function findTarget(triple: string): Target | undefined {
  const normalisedTriple = triple.replace(/-(unknown|pc|ibm|redhat|suse)-/, '-').replace('-none-linux', '-linux');
  return targets.find(({ name, aliases }) => name === normalisedTriple || aliases.test(normalisedTriple));
}

/** Indexed by register id: whether `target` maps the register to a machine register. */
export function getMachineRegisterMask(target: Target): boolean[] {
  const mappedRegisters = new Set([...target.generalRegisters, ...target.floatRegisterGroups.flat()]);
  return globalRegisters.map(({ id }) => mappedRegisters.has(id));
}
