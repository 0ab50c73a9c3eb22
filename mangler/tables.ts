/** Moves each info table from the section where llc put it to just before its entry's label. */
import { createInternalError, DiagnosticError } from '../cmm/diagnostic';
import { type AssemblyLine, getSectionSwitch, parseAssemblyLines, parseLeadingSymbol } from './lines';

export interface InfoTableNames {
  /** The section that holds the tables, and nothing else. */
  readonly section: string;
  /** A table's label is its entry's label plus this suffix. */
  readonly suffix: string;
  /** The entries that have tables. Some may have been dropped as unused. */
  readonly entries: ReadonlySet<string>;
}

/** The directives with which llc emits data, on every target. */
const DATA_DIRECTIVES: ReadonlySet<string> = new Set(
  'byte short hword half long word quad xword dword 2byte 4byte 8byte zero space fill ascii asciz'
    .split(' ')
    .map((name) => `.${name}`),
);

interface ExtractedTables {
  readonly rest: AssemblyLine[];
  /** By label. */
  readonly tables: Map<string, AssemblyLine[]>;
}

function extractTables(lines: readonly AssemblyLine[], section: string): ExtractedTables {
  const rest: AssemblyLine[] = [];
  const tables = new Map<string, AssemblyLine[]>();
  let inTableSection = false;
  let table: AssemblyLine[] = [];
  for (const line of lines) {
    const newSection = getSectionSwitch(line);
    if (newSection !== undefined) inTableSection = newSection === section;
    if (!inTableSection) {
      rest.push(line);
    } else if (line.kind === 'label') {
      table = [];
      tables.set(line.name, table);
    } else if (line.kind === 'directive' && newSection === undefined) {
      // llc emits the attributes of the next symbol before it switches section, so other directives are retained.
      (DATA_DIRECTIVES.has(line.name) ? table : rest).push(line);
    }
  }
  return { rest, tables };
}

const SYMBOL_DIRECTIVES: ReadonlySet<string> = new Set(['.type', '.size', '.globl']);

const isDirective = (line: AssemblyLine, name: string): boolean => line.kind === 'directive' && line.name === name;

export function moveInfoTables(
  lines: readonly AssemblyLine[],
  { section, suffix, entries }: InfoTableNames,
): AssemblyLine[] {
  const { rest, tables } = extractTables(lines, section);
  const splitsAtSymbols = rest.some((line) => isDirective(line, '.subsections_via_symbols'));
  return rest.flatMap((line, index) => {
    if (line.kind === 'directive' && SYMBOL_DIRECTIVES.has(line.name))
      return tables.has(parseLeadingSymbol(line.operands)?.name ?? '') ? [] : line;
    if (line.kind !== 'label') return line;
    const table = tables.get(line.name + suffix);
    if (table === undefined) {
      if (entries.has(line.name))
        throw new DiagnosticError(createInternalError(`the assembly has no info table for ${line.name}`));
      return line;
    }
    if (!splitsAtSymbols) return [...table, line];
    // Mach-O's linker reorders and strips each symbol's bytes independently, unless `.alt_entry` ties the entry to the
    // table.
    const [start, altEntry] = parseAssemblyLines(`ltable${index}:\n\t.alt_entry\t${line.quotedName}`);
    return [start, ...table, altEntry, line];
  });
}
