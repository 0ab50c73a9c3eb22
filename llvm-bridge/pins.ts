/** The LLVM versions that cmmc supports, one descriptor each. Every difference between them is here. */
import type { Architecture, VectorLibrary } from '../cmm/target';
import { getKernelPasses, getLoopingPasses, optPassFlags, type PipelineKind, straightLlcFlags } from './passes';

export interface LlvmPin {
  readonly version: number;
  /** Debian's package, if it has one. */
  readonly debian?: string;
  /** The passes that `opt` runs for each pipeline kind. With none, it is not started. */
  readonly passes: Readonly<Record<PipelineKind, readonly string[]>>;
  /** The options that go with those passes. */
  readonly passFlags: Readonly<Record<PipelineKind, readonly string[]>>;
  /** The options that disable some of `llc`'s own passes for straight x86-64 code. */
  readonly straightFlags: readonly string[];
  /** LLVM's name for each vector library that it knows. */
  readonly vectorLibraries: Readonly<Partial<Record<VectorLibrary, string>>>;
  /** Whether `opt` takes the data layout from the triple. */
  readonly infersLayout: boolean;
  /** The architectures on which its assembler cannot relocate a 64-bit difference of symbols. */
  readonly lacksWideDifferences: readonly Architecture[];
  /** Whether its stack frame report distinguishes scalable slots. */
  readonly marksScalableSlots: boolean;
  /** The bugs of this version, each with cmmc's workaround. */
  readonly knownBugs: readonly string[];
}

const tailCallBugs = [
  'AArch64 aborts on `musttail` with the GHC convention, so jumps are inline assembly',
  's390x compiles a `musttail` that passes r6 as a call, so jumps are inline assembly',
];

// From LLVM 18, this pass aborts by default if one iteration does not reach a fixpoint.
const INSTCOMBINE_NO_FIXPOINT = 'instcombine<no-verify-fixpoint>';

const llvm22: LlvmPin = {
  version: 22,
  debian: 'llvm-22',
  passes: {
    straight: [],
    recursive: [],
    looping: getLoopingPasses(INSTCOMBINE_NO_FIXPOINT),
    kernel: getKernelPasses(INSTCOMBINE_NO_FIXPOINT),
  },
  passFlags: optPassFlags,
  straightFlags: straightLlcFlags,
  vectorLibraries: { libmvec: 'LIBMVEC', sleef: 'sleefgnuabi', armpl: 'ArmPL' },
  infersLayout: true,
  lacksWideDifferences: [],
  marksScalableSlots: true,
  knownBugs: tailCallBugs,
};

const llvm19: LlvmPin = {
  ...llvm22,
  version: 19,
  debian: 'llvm-19',
  passes: {
    straight: [],
    recursive: [],
    looping: getLoopingPasses(INSTCOMBINE_NO_FIXPOINT),
    kernel: getKernelPasses(INSTCOMBINE_NO_FIXPOINT),
  },
  vectorLibraries: { ...llvm22.vectorLibraries, libmvec: 'LIBMVEC-X86' },
};

const llvm17: LlvmPin = {
  ...llvm19,
  version: 17,
  debian: undefined,
  passes: {
    straight: [],
    recursive: [],
    looping: getLoopingPasses('instcombine'),
    kernel: getKernelPasses('instcombine'),
  },
  infersLayout: false,
  marksScalableSlots: false,
  knownBugs: [
    ...tailCallBugs,
    'A 128-bit exchange on s390x calls a routine that does not exist, so it is a loop of compare-and-swap',
    '`opt` assumes 64-bit little-endian pointers whatever the triple, so it is given the data layout',
    'A variable index into a wide vector realigns the stack and overwrites Sp on x86-64, so lanes are selected by masks',
  ],
};

const llvm16: LlvmPin = {
  ...llvm17,
  version: 16,
  debian: 'llvm-16',
  passes: {
    straight: [],
    recursive: [],
    looping: getLoopingPasses('instcombine'),
    kernel: getKernelPasses('instcombine'),
  },
  vectorLibraries: { libmvec: 'LIBMVEC-X86', sleef: 'sleefgnuabi' },
  lacksWideDifferences: ['riscv64'],
  knownBugs: [
    ...llvm17.knownBugs,
    'RISC-V has no 64-bit offset in a table before its entry, so the mangler writes the relocations',
  ],
};

/** Newest first. */
export const llvmPins: readonly LlvmPin[] = [llvm22, llvm19, llvm17, llvm16];

/** The first version that reads opaque pointers. */
export const MIN_LLVM_VERSION = 15;

export const formatInstallCommand = ({ version, debian }: LlvmPin): string =>
  `cmmc toolchain install ${version}${debian === undefined ? '' : ` (or, on Debian, sudo apt-get install ${debian})`}`;
