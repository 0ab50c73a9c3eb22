import { escapeCalleeNames } from './callees';
import { convertToRangeLists } from './debug-ranges';
import { relocateDifferences } from './differences';
import { parseAssemblyLines, printAssemblyLines } from './lines';
import { retypeEntries } from './shared-library';
import { type InfoTableNames, moveInfoTables } from './tables';
import { addArmEntryStubs } from './thumb';
import { relaxVectorAlignment } from './vector-alignment';

/** Symbols are named as in the assembly. */
export interface ManglerRewrites {
  /** Identifies the info tables to move. Undefined if they already precede their code. */
  readonly tables: InfoTableNames | undefined;
  /** The entries with tables that other shared objects can refer to. */
  readonly sharedEntries: ReadonlySet<string>;
  /** The entries with tables whose code is Thumb. */
  readonly thumbEntries: ReadonlySet<string>;
  /** Whether the assembler needs explicit relocations for symbol differences. */
  readonly differences?: boolean;
  /** Whether DWARF must stay valid when the linker discards sections of code. */
  readonly debugRanges?: boolean;
  /** Whether the code may use AVX. See Note [Vector alignment]. */
  readonly wideVectors?: boolean;
}

export function mangleAssembly(assembly: string, rewrites: ManglerRewrites): string {
  const { tables, sharedEntries, thumbEntries, differences, debugRanges, wideVectors } = rewrites;
  let lines = parseAssemblyLines(assembly);
  if (tables !== undefined) lines = moveInfoTables(lines, tables);
  if (thumbEntries.size > 0) lines = addArmEntryStubs(lines, thumbEntries);
  if (debugRanges) lines = convertToRangeLists(lines);
  if (wideVectors) lines = relaxVectorAlignment(lines);
  if (differences) lines = relocateDifferences(lines);
  return printAssemblyLines(escapeCalleeNames(retypeEntries(lines, sharedEntries)));
}
