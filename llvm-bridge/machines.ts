/** The LLVM-specific description of each target. */
import type { Target } from '../cmm/target';

/** A jump as inline assembly, for machines on which LLVM will not tail-call with the GHC convention. */
export interface AssemblyJump {
  /** The machine registers of the target's `general` and then its `floating` registers. */
  readonly registers: readonly string[];
  /** The instruction that jumps to the symbol in operand 0, and that operand's constraint. */
  readonly direct: readonly [instruction: string, constraint: string];
  /** The same for an address in a register. */
  readonly indirect: readonly [instruction: string, constraint: string];
}

export interface LlvmMachine {
  readonly triple: string;
  /** The data layout, for the pins that do not take it from the triple. */
  readonly layout: string;
  /** The portable baseline. */
  readonly cpu: string;
  readonly features: readonly string[];
  /** The C ABI, where the triple does not imply it. */
  readonly abi?: string;
  readonly assemblyJump?: AssemblyJump;
  /** Whether a procedure spills into the C stack that the runtime has reserved, having no frame of its own. */
  readonly frameless?: boolean;
  /** Whether its entries need the mangler: see Note [Thumb entries]. */
  readonly thumb?: boolean;
  /** Whether LLVM's instruction for the larger or smaller of two floats differs from a comparison and a select. */
  readonly inexactMaximum?: boolean;
  /** Whether its vector unit flushes subnormal `float32` lanes to zero, regardless of its control register. */
  readonly flushesSubnormalLanes?: boolean;
  /** The minimum alignment of all data, in bytes. */
  readonly dataAlignment?: number;
}

const listRegisterNames = (prefix: string, ...numbers: number[]): string[] => numbers.map((number) => prefix + number);

const formatX86Layout = (mangling: string): string =>
  `e-m:${mangling}-p270:32:32-p271:32:32-p272:64:64-i64:64-f80:128-n8:16:32:64-S128`;

const AARCH64_LAYOUT = 'm:e-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128';

// Only the double-word atomics need cx16, which all but the very first x86-64 processors have.
const x86_64: LlvmMachine = {
  triple: 'x86_64-unknown-linux-gnu',
  layout: formatX86Layout('e'),
  cpu: 'x86-64',
  features: ['+cx16'],
};

const aarch64: LlvmMachine = {
  triple: 'aarch64-unknown-linux-gnu',
  layout: `e-${AARCH64_LAYOUT}`,
  cpu: 'generic',
  features: ['+outline-atomics'],
  inexactMaximum: true,
  frameless: true,
  assemblyJump: {
    registers: [
      ...listRegisterNames('x', 19, 20, 21, 22, 23, 24, 25, 26, 27, 28),
      ...listRegisterNames('s', 8, 9, 10, 11),
      ...listRegisterNames('d', 12, 13, 14, 15),
      ...listRegisterNames('q', 4, 5),
    ],
    // Without the parentheses, a procedure named `s1` would be read as a register.
    direct: ['b ($0)', 'S'],
    // A landing pad for calls accepts a jump only through x16 or x17.
    indirect: ['br $0', '{x16}'],
  },
};

const arm: LlvmMachine = {
  triple: 'armv7-unknown-linux-gnueabihf',
  layout: 'e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64',
  cpu: 'generic',
  // Debian's baseline: VFPv3 with 16 double registers, and no NEON.
  features: ['-neon', '-d32', '+vfp3d16'],
  inexactMaximum: true,
  flushesSubnormalLanes: true,
  frameless: true,
};

const machines: Readonly<Record<string, LlvmMachine>> = {
  'x86_64-linux-gnu': x86_64,
  'aarch64-linux-gnu': aarch64,
  // The helpers of outline atomics are in libgcc, which a freestanding program lacks.
  'aarch64_be-linux-gnu': {
    ...aarch64,
    triple: 'aarch64_be-unknown-linux-gnu',
    layout: `E-${AARCH64_LAYOUT}`,
    features: [],
  },
  'arm-linux-gnueabihf': arm,
  'thumbv7-linux-gnueabihf': { ...arm, triple: 'thumbv7-unknown-linux-gnueabihf', thumb: true },
  // x87 arithmetic would round twice, so the baseline has SSE2.
  'i686-linux-gnu': {
    triple: 'i686-unknown-linux-gnu',
    layout: 'e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-f64:32:64-f80:32-n8:16:32-S128',
    cpu: 'pentium4',
    features: [],
  },
  'riscv64-linux-gnu': {
    triple: 'riscv64-unknown-linux-gnu',
    layout: 'e-m:e-p:64:64-i64:64-i128:128-n32:64-S128',
    cpu: 'generic-rv64',
    // Linux lets programs load from any address. Without the last feature, each load would be made byte by byte.
    features: ['+m', '+a', '+f', '+d', '+c', '+unaligned-scalar-mem'],
    abi: 'lp64d',
    frameless: true,
  },
  's390x-linux-gnu': {
    triple: 's390x-unknown-linux-gnu',
    layout: 'E-m:e-i1:8:16-i8:8:16-i64:64-f128:64-v128:64-a:8:16-n32:64',
    cpu: 'z196',
    features: [],
    inexactMaximum: true,
    frameless: true,
    // `larl` can only form even addresses.
    dataAlignment: 2,
    // `musttail` silently becomes a call once it passes r6, which holds R4.
    assemblyJump: {
      registers: [
        ...listRegisterNames('r', 7, 8, 10, 11, 12, 13, 6, 2, 3, 4, 5, 9),
        ...listRegisterNames('f', 8, 9, 10, 11, 0, 1, 12, 13, 14, 15, 2, 3),
      ],
      direct: ['jg $0', 'i'],
      indirect: ['br $0', '{r1}'],
    },
  },
  'x86_64-apple-darwin': {
    triple: 'x86_64-apple-macosx11.0.0',
    layout: formatX86Layout('o'),
    cpu: 'penryn',
    features: [],
  },
  'aarch64-apple-darwin': {
    ...aarch64,
    triple: 'arm64-apple-macosx11.0.0',
    layout: 'e-m:o-i64:64-i128:128-n32:64-S128',
    cpu: 'apple-m1',
    features: [],
  },
  'x86_64-w64-mingw32': { ...x86_64, triple: 'x86_64-w64-windows-gnu', layout: formatX86Layout('w') },
};

export const getLlvmMachine = (target: Target): LlvmMachine => machines[target.name];
