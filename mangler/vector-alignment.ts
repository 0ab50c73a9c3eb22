/**
 * Note [Vector alignment]
 *
 * GHC's runtime linker aligns every section to 16 bytes, whatever its header requests. LLVM aligns AVX constants and
 * vector data to 32 or 64 bytes and loads them with instructions that fault at any other address, and it has no option
 * that prevents this. The unaligned instructions have the same size and, at an aligned address, the same speed.
 */
import type { AssemblyLine } from './lines';

const ALIGNMENT_LOG2 = 4;

/** An aligned x86 move between memory and a 256-bit or 512-bit register. The groups surround the mnemonic's `a`. */
const ALIGNED_MOVE = /^(\tvmov(?:dq)?)a((?:p[sd]|32|64)?\t)(?=.*%[yz]mm)(?!%[yz]mm\d+, %[yz]mm)/;

const isConstantPoolLabel = (line: AssemblyLine | undefined): boolean =>
  line?.kind === 'label' && /^\.LCPI\d/.test(line.name);

/** Makes x86 assembly correct at a section alignment of 16 bytes. */
export function relaxVectorAlignment(lines: readonly AssemblyLine[]): AssemblyLine[] {
  return lines.map((line, index) => {
    if (line.kind === 'other') return { ...line, text: line.text.replace(ALIGNED_MOVE, '$1u$2') };
    if (line.kind !== 'directive' || line.name !== '.p2align' || !isConstantPoolLabel(lines[index + 1])) return line;
    const operands = String(Math.min(Number.parseInt(line.operands, 10), ALIGNMENT_LOG2));
    return { ...line, operands, text: `\t.p2align\t${operands}` };
  });
}
