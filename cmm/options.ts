import type { Abi } from './abi';
import type { Target, VectorLibrary } from './target';

/** All options that affect the code that a back end generates for a module. */
export interface CodegenOptions {
  readonly target: Target;
  readonly abi: Abi;
  readonly level: 0 | 1 | 2;
  /** An LLVM CPU name. Undefined is the target's portable baseline. */
  readonly cpu: string | undefined;
  /** LLVM feature names, each with its sign: `+avx2`. */
  readonly features: readonly string[];
  /**
   * Position-independent code. Imported symbols are then reached through the global offset table and never through a
   * PLT stub, which has no info table before it. A module's own symbols are always reached directly.
   */
  readonly pic: boolean;
  /** A section for each procedure and datum, so that the linker can drop the unused ones. */
  readonly splitSections: boolean;
  readonly debug: boolean;
  /** Whether the output is assembly text for the user's assembler, which may be GNU as. */
  readonly externalAssembler?: boolean;
  /** Landing pads (BTI, CET) at every entry and return point. */
  readonly harden: boolean;
  /** In bytes. As in GHC, it is the start of the info table that is aligned, if the procedure has one. */
  readonly procAlignment?: number;
  readonly fastMath: boolean;
  /** The library of vector math functions (`sin`, `exp`) that vectorised loops call. Requires `fastMath`. */
  readonly vectorLibrary?: VectorLibrary;
  /** Whether an indirect jump first checks that its target expects the same kinds of arguments. */
  readonly checkJumps?: boolean;
}

export const getProcAlignment = ({ target, procAlignment = 1 }: CodegenOptions): number =>
  Math.max(target.codeAlignment, procAlignment);
