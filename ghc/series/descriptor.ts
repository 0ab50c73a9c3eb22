import type { LibraryDescriptor } from '../../cmm/library';

/** A file from which the runtime's constants are read. */
export interface ConstantFile {
  readonly path: string;
  /** A global pattern whose two groups match a constant's name and its decimal value. */
  readonly pattern: RegExp;
}

/** Everything in the compiler that depends on GHC's version. No other code compares a version. */
export interface GhcSeries {
  /** The first two components of a version: `9.0`. */
  readonly name: string;
  /** Versions from `name.minPatchLevel` upwards are accepted. */
  readonly minPatchLevel: number;
  /** The accepted values of `Target platform` in `ghc --info`. */
  readonly platforms: readonly string[];
  /** How to install it, for the error that no GHC was found. */
  readonly installHint: string;
  /** The options for building the adapter. Its runtime settings are those of the series' own `ghc` executable. */
  readonly adapterFlags: readonly string[];
  /**
   * An optimisation flag that has no effect on cmmc's code. The adapter sets it, so that `ghc` recompiles cmmc's objects.
   * GHCi does not compare optimisation flags, and still loads them.
   */
  readonly markerFlag: string;
  readonly library: LibraryDescriptor;
  /** The directories of `Cmm.h`, `Rts.h` and the runtime's other headers. */
  getIncludeDirectories(libdir: string): string[];
  /** A later file overrides the constants of an earlier one. */
  getConstantFiles(libdir: string): ConstantFile[];
}

/** Matches the macros of a C header that are defined as an integer literal. */
export const INTEGER_MACRO_PATTERN = /^#define +(\w+)[ \t]+(-?\d+)\s/gm;
