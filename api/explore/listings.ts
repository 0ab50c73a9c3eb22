/** Splits LLVM IR, assembly and disassembly into the text of each function. */

/** The text of each function, by its symbol. */
export type FunctionListing = Map<string, string>;

/** Decodes a name in LLVM IR. A quoted name escapes each special byte as two hexadecimal digits. */
function decodeIrName(encodedName: string): string {
  if (!encodedName.startsWith('"')) return encodedName;
  const bytes = encodedName
    .slice(1, -1)
    .replace(/\\([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
  return Buffer.from(bytes, 'latin1').toString().replace('\x01', '');
}

export function splitIrFunctions(ir: string): FunctionListing {
  const functions = ir.matchAll(/^define [^@\n]*@("[^"]*"|[^(]+)\([\s\S]*?^\}/gm);
  return new Map(Array.from(functions, ([text, name]) => [decodeIrName(name), text]));
}

/** LLVM marks where each function begins and ends with a comment, on every target. */
export function splitAssemblyFunctions(assembly: string): FunctionListing {
  const functions = assembly.matchAll(/-- Begin function (.*)\n([\s\S]*?)^.*-- End function/gm);
  const metadataDirective =
    /^\s*\.(cfi_\w+|type|size|loc|file|fnstart|fnend|cantunwind)\b|^\.?L(func_end|func_begin|tmp)\d+:/;
  const stripMetadata = (text: string): string =>
    text
      .split('\n')
      .filter((line) => !metadataDirective.test(line))
      .join('\n')
      .trimEnd();
  return new Map(Array.from(functions, ([, name, text]) => [name, stripMetadata(text)]));
}

/**
 * Reads what `objdump -d -r` prints of one section. A disassembler decodes an info table as code, so the lines that fall
 * in the table of the next symbol are dropped.
 */
export function splitDisassembly(dump: string, tableBytes: ReadonlyMap<string, number>): FunctionListing {
  const symbols = [...dump.matchAll(/^([\da-f]+) <(.*)>:\n((?:.+\n?)*)/gm)];
  const starts = new Map(
    symbols.map(([, address, name]) => [
      `.text${Number.parseInt(address, 16) ? `+0x${address.replace(/^0+/, '')}` : ''}`,
      name,
    ]),
  );
  // A relocation is printed on a line of its own, and one that is relative to the next instruction with an addend.
  // The address that the disassembler computes for such an instruction is wrong.
  const relocation = /(?:[ \t]+(?:# )?(?:0x)?[\da-f]+ <.*>)?\n *[\da-f]+:\tR_\w+\s+(.*?)(?:-0x4)?$/gm;
  return new Map(
    symbols.map(([, , name, text], index) => {
      const next = symbols[index + 1];
      const end = next ? Number.parseInt(next[1], 16) - (tableBytes.get(next[2]) ?? 0) : Infinity;
      const code = text
        .split('\n')
        .filter((line) => Number.parseInt(line, 16) < end)
        .map((line) => line.replace(/^\s*0*([\da-f]+):\s+/, (_, address: string) => `${address.padStart(5)}:\t`))
        .join('\n')
        .replace(relocation, (_, target: string) => `\t# ${starts.get(target) ?? target}`);
      return [name, `${name}:\n${code}`];
    }),
  );
}
