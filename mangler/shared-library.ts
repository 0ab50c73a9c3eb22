import { type AssemblyLine, parseLeadingSymbol } from './lines';

/**
 * Changes the symbol type of `entries` from function to object. A linker may resolve a function in a shared library to
 * a PLT stub, which has no info table before it. It never does that to an object.
 */
export function retypeEntries(lines: readonly AssemblyLine[], entries: ReadonlySet<string>): AssemblyLine[] {
  return lines.map((line) => {
    if (line.kind !== 'directive' || line.name !== '.type') return line;
    const symbol = parseLeadingSymbol(line.operands);
    if (symbol === undefined || !entries.has(symbol.name)) return line;
    const operands =
      line.operands.slice(0, line.operands.length - symbol.rest.length) +
      symbol.rest.replace(/^(,\s*[@%])function/, '$1object');
    return { ...line, operands, text: `\t.type\t${operands}` };
  });
}
