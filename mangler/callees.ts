/** Rewrites the jumps and calls that llc prints but LLVM's own assembler rejects. */
import { type AssemblyLine, parseAssemblyLines, parseLeadingSymbol } from './lines';

/** The RISC-V assembler rejects a quoted name here, but accepts an alias of one. */
const QUOTED_CALLEE = /^\t(?:call|tail)\t(?=")/;

/** AArch64 reads a name such as `s1` as a register, unless it is in parentheses. */
const REGISTER_NAMED_CALLEE = /^(\tbl?\t)([a-z]{1,2}\d{1,2}|w?sp|[wx]zr|fp|lr|za|ffr|vg|nzcv|fp[cms]r)(?=\s|$)/i;

export function escapeCalleeNames(lines: readonly AssemblyLine[]): AssemblyLine[] {
  return lines.flatMap((line, index) => {
    if (line.kind !== 'other') return line;
    const instruction = QUOTED_CALLEE.exec(line.text)?.[0];
    if (instruction === undefined) return { ...line, text: line.text.replace(REGISTER_NAMED_CALLEE, '$1($2)') };
    const operand = line.text.slice(instruction.length);
    const callee = operand.slice(0, operand.length - (parseLeadingSymbol(operand)?.rest.length ?? 0));
    return parseAssemblyLines(`\t.set\t.Lcallee${index}, ${callee}\n${instruction}.Lcallee${index}`);
  });
}
