/** The LLVM pass lists that pins.ts refers to. docs/performance.md has their measured benefit. */

/**
 * Looping procedures compute in a loop, and kernels are the loops that optimiser/vectorise has prepared. The others
 * reach LLVM in SSA form, and no pass of `opt` was measured to make them faster, so their list is `llc`'s own.
 * Recursive procedures, which use only numbers, get all of it. Straight ones check, allocate and jump, and
 * `straightLlcFlags` reduces it.
 */
export type PipelineKind = 'straight' | 'recursive' | 'looping' | 'kernel';

// GVN, jump threading and unrolling gain nothing here: the optimiser has already kept the variables off the stack.
export const getLoopingPasses = (instcombine: string): readonly string[] => [
  // Cmm repeats loads and address arithmetic freely.
  'early-cse<memssa>',
  // Turns chains of tests into switches and small diamonds into selects.
  'simplifycfg',
  // Puts arithmetic and comparisons into the forms that the loop passes recognise.
  instcombine,
  // Leaves one branch per iteration instead of two, and hoists invariant loads and arithmetic.
  'loop-mssa(loop-rotate,licm)',
  // Removes the bounds checks that the induction variable's limit implies.
  'loop(indvars)',
  // Vectorises isomorphic arithmetic on adjacent fields, such as the coordinates of a point.
  'slp-vectorizer',
  // Rotation leaves duplicated tests and empty blocks.
  instcombine,
  'simplifycfg',
];

export const getKernelPasses = (instcombine: string): readonly string[] => [
  // Converts small diamonds to selects, and produces the canonical forms that the vectoriser matches.
  'simplifycfg',
  instcombine,
  // The vectoriser's cost model would count invariant arithmetic in every iteration.
  'loop-mssa(licm)',
  // Annotates the calls that have vector variants.
  'inject-tli-mappings',
  'loop-vectorize',
  // The vectoriser leaves dead code, repeated arithmetic and redundant tests.
  'early-cse',
  instcombine,
  'simplifycfg',
];

export const optPassFlags: Readonly<Record<PipelineKind, readonly string[]>> = {
  straight: [],
  recursive: [],
  looping: [],
  // Without it LLVM vectorises no float sum on x86-64 unless it may reorder it.
  kernel: ['-force-ordered-reductions'],
};

/** The passes of `llc` that cost a quarter of its time on straight x86-64 code, and save under 1% of its size. */
export const straightLlcFlags: readonly string[] = [
  // These work on loops.
  ...['-disable-lsr', '-disable-machine-licm', '-disable-postra-machine-licm', '-disable-constant-hoisting'],
  // The processor reorders short blocks by itself.
  ...['-enable-misched=false', '-x86-machine-combiner=false', '-x86-disable-avoid-SFB', '-disable-x86-lea-opt'],
  // Every block ends in a jump or a test, with its addresses already beside their uses.
  ...['-disable-cgp', '-disable-machine-cse', '-disable-early-taildup', '-disable-tail-duplicate'],
  // There are no selects, and no saved registers.
  ...['-disable-early-ifcvt', '-x86-cmov-converter=false', '-enable-shrink-wrap=false'],
];
