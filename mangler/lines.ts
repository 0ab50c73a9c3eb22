/** Parses the assembly that llc prints, line by line. The contents of string literals are never interpreted. */

export type AssemblyLine = { readonly text: string } /** `quotedName` is the name with its quotes, if it has any. */ & (
  | { readonly kind: 'label'; readonly name: string; readonly quotedName: string }
  /** `operands` runs to the end of the line, and so may end with a comment. */
  | { readonly kind: 'directive'; readonly name: string; readonly operands: string }
  /** An instruction, a comment or a blank line. */
  | { readonly kind: 'other' }
);

const SYMBOL = /^(?:"((?:[^"\\]|\\.)*)"|([^\s":,#]+))/;
const DIRECTIVE = /^\s*(\.\w+)(?:\s+(.*))?$/s;

/** Returns the unquoted symbol at the start of `text`, and the remaining text. */
export function parseLeadingSymbol(text: string): { name: string; rest: string } | undefined {
  const match = SYMBOL.exec(text);
  if (match === null) return undefined;
  const name = match[2] ?? match[1].replace(/\\(.)/g, (_, escaped: string) => (escaped === 'n' ? '\n' : escaped));
  return { name, rest: text.slice(match[0].length) };
}

function parseLine(text: string): AssemblyLine {
  const directive = DIRECTIVE.exec(text);
  if (directive !== null) return { kind: 'directive', text, name: directive[1], operands: directive[2] ?? '' };
  const symbol = parseLeadingSymbol(text);
  if (!symbol?.rest.startsWith(':')) return { kind: 'other', text };
  return { kind: 'label', text, name: symbol.name, quotedName: text.slice(0, -symbol.rest.length) };
}

export const parseAssemblyLines = (assembly: string): AssemblyLine[] => assembly.split('\n').map(parseLine);

export const printAssemblyLines = (lines: readonly AssemblyLine[]): string => lines.map(({ text }) => text).join('\n');

const SECTION_DIRECTIVES: ReadonlySet<string> = new Set(['.text', '.data', '.bss']);

/** The section that a line switches to, if it does. */
export function getSectionSwitch(line: AssemblyLine): string | undefined {
  if (line.kind !== 'directive') return undefined;
  if (line.name === '.section') return parseLeadingSymbol(line.operands)?.name;
  return SECTION_DIRECTIVES.has(line.name) ? line.name : undefined;
}
