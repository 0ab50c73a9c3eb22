import { type AssemblyLine, parseAssemblyLines } from './lines';

/** An expression minus a symbol, with an optional trailing comment. */
const DIFFERENCE = /^((?:"(?:[^"\\]|\\.)*"|[^"#])+)-("(?:[^"\\]|\\.)*"|[A-Za-z_.$][\w.$]*)\s*(?:#.*)?$/s;

/** Emits explicit relocations for each 64-bit symbol difference, for a RISC-V assembler that cannot derive them. */
export function relocateDifferences(lines: readonly AssemblyLine[]): AssemblyLine[] {
  return lines.flatMap((line) => {
    const match = line.kind === 'directive' && line.name === '.quad' ? DIFFERENCE.exec(line.operands) : null;
    if (match === null) return line;
    return parseAssemblyLines(
      `\t.reloc\t., R_RISCV_ADD64, ${match[1]}\n\t.reloc\t., R_RISCV_SUB64, ${match[2]}\n\t.quad\t0`,
    );
  });
}
