/** The implementation limits. docs/language.md states them. */
export const limits = {
  /** The size of a source file, before or after preprocessing. */
  sourceBytes: 256 * 2 ** 20,
  /** The depth of blocks and parentheses together. Chains such as `a + b + c` and `else if` do not nest. */
  nestingDepth: 400,
  /** The length of one numeric literal. */
  literalDigits: 1200,
  /** The size of one `section`. */
  dataBytes: 2 ** 30,
  /** The total size of a module's data, which 32-bit offsets must span. */
  moduleDataBytes: 2 ** 32 - 1,
  /** The size of the data stored in the object. Node reads at most 2 GiB of a file, which includes the code. */
  moduleInitialisedBytes: 2_000_000_000,
  /** The size of the long strings of a module printed as LLVM IR or assembly. V8 limits a string to 512 MiB. */
  textLiteralBytes: 100_000_000,
  /** The size of one `reserve`, and of the fields of one info table. */
  layoutWords: 65535,
  /** The live locals of one procedure, summed over its blocks. */
  totalLiveLocals: 5_000_000,
  simultaneousLiveLocals: 100_000,
  /** The number of errors reported in one compilation. */
  errorCount: 100,
} as const;

export const NESTING_LIMIT_MESSAGE = `this is nested more than ${limits.nestingDepth} levels deep, which is the limit`;
