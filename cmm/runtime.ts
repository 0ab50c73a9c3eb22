/**
 * One descriptor for each runtime. Other code reads the property that it depends on, and never compares a runtime's name
 * or identity. The offsets and type numbers of a runtime depend on the target or the installation, and are in `Abi`.
 */

export const runtimeNames = ['cmmc', 'ghc', 'none'] as const;

export type RuntimeName = (typeof runtimeNames)[number];

/** How the garbage collector finds the heap pointers in static data. */
export interface CollectorDescriptor {
  /** Whether it traces the data that is declared with `roots`, which each module lists in a section of ranges. */
  readonly tracesStaticRoots: boolean;
  /**
   * Whether an SRT may list imported code, which the collector looks up in the export table of the defining module.
   * Otherwise an SRT is a static constructor that lists only closures.
   */
  readonly resolvesSrtImports: boolean;
}

/** The generic apply code and selector thunks that differ between runtimes. */
export interface GenericCodeDescriptor {
  /** The patterns of `stg_ap_PATTERN_fast` that take a vector. */
  readonly vectorApplyPatterns: readonly string[];
  readonly hasNonUpdatingSelectors: boolean;
}

export interface RuntimeStackDescriptor {
  /**
   * How a failed stack check gets more stack. `direct` calls `stg_grow_stack` with a byte count. `scheduler` returns to
   * the scheduler through the entry points of a failed heap check.
   */
  readonly growth: 'direct' | 'scheduler';
  /** Whether the frame of a failed heap check may use half of the `RESERVED_STACK_WORDS` below `SpLim`. */
  readonly reservesCheckFrames: boolean;
  /** Whether high-level Cmm has no access to its own frames, unless it names a stack register. */
  readonly isOpaque: boolean;
}

/** The files under `rts/` that are compiled and linked with a program. */
export interface RuntimeSources {
  readonly c: readonly string[];
  /** The C files that each executable and shared library links, also if another library contains the runtime. */
  readonly startup: readonly string[];
  readonly cmm: string;
}

export interface RuntimeDescriptor {
  /** `lenient` compiles all Cmm that GHC compiles, with GHC's implicit conversions and without implicit stack checks. */
  readonly dialect: 'strict' | 'lenient';
  /** Undefined if the heap is never collected. */
  readonly collector: CollectorDescriptor | undefined;
  /** Undefined if the runtime has no such code, so that the program may define any of it. */
  readonly genericCode: GenericCodeDescriptor | undefined;
  readonly stack: RuntimeStackDescriptor;
  /** Whether other threads or the collector can run during a safe C call. */
  readonly hasScheduler: boolean;
  /** A thunk is overwritten with a black hole by its entry code (`eager`), or when its thread is paused (`lazy`). */
  readonly blackholing: 'eager' | 'lazy';
  /** The limit of one heap check, in units of `BLOCK_SIZE`. Undefined if there is none. */
  readonly maxHeapCheckBlocks: number | undefined;

  /** Where the `YMM` and `ZMM` registers are passed. */
  readonly wideVectorLocation: 'register-table' | 'machine-registers';
  /** Whether a jump may pass `F1` to code that reads `D1`, which is the same machine register. Unboxed sums do that. */
  readonly aliasesFloatRegisters: boolean;
  /** Whether code with a private stack reaches the closures that it allocates only through addresses computed from Hp. */
  readonly derivesNewClosuresFromHp: boolean;
  /** Whether imported symbols with the names of GHC's libraries have their semantics, on which fast paths rely. */
  readonly hasHaskellLibraries: boolean;

  /** The largest alignment that data has by default. A runtime linker may support no more: Note [Vector alignment]. */
  readonly maxDefaultAlignmentBytes: number;
  /** Whether objects name their local symbols without `-g`. Compiled Haskell has many thousands of them. */
  readonly keepsLocalSymbolNames: boolean;

  /** `generated` headers come from `rts/abi.ts`. `installed` ones, with their constants, come from the installed GHC. */
  readonly headers: 'generated' | 'installed';
  readonly sources: RuntimeSources;
  /** Whether a program always links a C library and the C compiler's support library. */
  readonly requiresCLibrary: boolean;
  /** The program that runs the linker, and so chooses the start files and how a shared library binds its symbols. */
  readonly linkDriver: 'c-compiler' | 'haskell-compiler';
  /** Whether each executable and shared library registers its exports and roots with the process's one runtime. */
  readonly hasModuleRegistry: boolean;
}

const cmmcRuntime: RuntimeDescriptor = {
  dialect: 'strict',
  collector: { tracesStaticRoots: true, resolvesSrtImports: true },
  genericCode: { vectorApplyPatterns: [], hasNonUpdatingSelectors: false },
  stack: { growth: 'direct', reservesCheckFrames: true, isOpaque: true },
  hasScheduler: true,
  blackholing: 'eager',
  maxHeapCheckBlocks: undefined,
  wideVectorLocation: 'register-table',
  aliasesFloatRegisters: false,
  derivesNewClosuresFromHp: false,
  hasHaskellLibraries: false,
  maxDefaultAlignmentBytes: Number.POSITIVE_INFINITY,
  keepsLocalSymbolNames: true,
  headers: 'generated',
  sources: {
    c: ['c/runtime.c', 'start/enter.S'],
    startup: ['start/main.c', 'start/exports.c', 'start/closed.c'],
    cmm: 'cmm/runtime.cmm',
  },
  requiresCLibrary: true,
  linkDriver: 'c-compiler',
  hasModuleRegistry: true,
};

const ghcRuntime: RuntimeDescriptor = {
  dialect: 'lenient',
  collector: { tracesStaticRoots: false, resolvesSrtImports: false },
  genericCode: { vectorApplyPatterns: ['v16', 'v32', 'v64'], hasNonUpdatingSelectors: true },
  stack: { growth: 'scheduler', reservesCheckFrames: false, isOpaque: false },
  hasScheduler: true,
  blackholing: 'lazy',
  maxHeapCheckBlocks: 128,
  wideVectorLocation: 'machine-registers',
  aliasesFloatRegisters: true,
  derivesNewClosuresFromHp: true,
  hasHaskellLibraries: true,
  maxDefaultAlignmentBytes: 16,
  keepsLocalSymbolNames: false,
  headers: 'installed',
  sources: { c: ['ghc/main.c'], startup: [], cmm: 'ghc/start.cmm' },
  requiresCLibrary: true,
  linkDriver: 'haskell-compiler',
  hasModuleRegistry: false,
};

/** The conventions of cmmc's runtime, with only a stack and a heap of fixed sizes. */
const minimalRuntime: RuntimeDescriptor = {
  ...cmmcRuntime,
  collector: undefined,
  genericCode: undefined,
  hasScheduler: false,
  sources: { c: ['none/fixed.c', 'start/enter.S'], startup: [], cmm: 'none/start.cmm' },
  requiresCLibrary: false,
  hasModuleRegistry: false,
};

const runtimesByName: Readonly<Record<RuntimeName, RuntimeDescriptor>> = {
  cmmc: cmmcRuntime,
  ghc: ghcRuntime,
  none: minimalRuntime,
};

/** Returns the descriptor of the runtime that an `Abi` names. */
export const getRuntime = ({ runtime }: { readonly runtime: RuntimeName }): RuntimeDescriptor =>
  runtimesByName[runtime];
