/** `.debug_line`, in DWARF 4, with a sequence for each address range. */
import type { CodeDebugInfo } from './code-debug-info';
import { DebugSection } from './section';

const [COPY, ADVANCE_PC, ADVANCE_LINE, SET_FILE, SET_COLUMN, NEGATE_STMT] = [1, 2, 3, 4, 5, 6];
const END_SEQUENCE = [0, 1, 1];
const SET_ADDRESS = [0, 9, 2];
/** The operand count of each standard opcode. */
const OPERAND_COUNTS = [0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1];

/** The 1-based index of each source file. */
export function numberFiles(code: readonly CodeDebugInfo[]): Map<string, number> {
  const files = new Map<string, number>();
  for (const { lines } of code)
    for (const { line } of lines) files.set(line.file, files.get(line.file) ?? files.size + 1);
  return files;
}

function emitSequence(
  out: DebugSection,
  { symbol, start, end, lines }: CodeDebugInfo,
  files: ReadonlyMap<string, number>,
): void {
  let state = { offset: start, file: 1, line: 1, column: 0, statement: true };
  const emitStateChange = (opcode: number, from: number, to: number): void => {
    if (from === to) return;
    out.appendBytes(opcode);
    if (opcode === ADVANCE_LINE) out.appendSignedLeb(to - from);
    else out.appendUnsignedLeb(opcode === ADVANCE_PC ? to - from : to);
  };
  out.appendBytes(...SET_ADDRESS);
  out.appendReference(symbol, start);
  for (const [index, { offset, line: position, isStatement }] of lines.entries()) {
    if (!isStatement && offset === lines[index + 1]?.offset) continue;
    const { line, column } = position;
    const file = files.get(position.file) as number;
    emitStateChange(ADVANCE_PC, state.offset, offset);
    emitStateChange(SET_FILE, state.file, file);
    emitStateChange(ADVANCE_LINE, state.line, line);
    emitStateChange(SET_COLUMN, state.column, column);
    if (isStatement !== state.statement) out.appendBytes(NEGATE_STMT);
    out.appendBytes(COPY);
    state = { offset, file, line, column, statement: isStatement };
  }
  emitStateChange(ADVANCE_PC, state.offset, end);
  out.appendBytes(...END_SEQUENCE);
}

export function buildLineSection(code: readonly CodeDebugInfo[], files: ReadonlyMap<string, number>): DebugSection {
  const out = new DebugSection('.debug_line');
  out.appendLengthPrefixed(() => {
    out.appendInteger(2, 4);
    out.appendLengthPrefixed(() => {
      // Addresses count in bytes and rows start as statements. The special opcodes go unused.
      out.appendBytes(1, 1, 1, 0, 1, OPERAND_COUNTS.length + 1, ...OPERAND_COUNTS);
      // The directory table is empty, and files have no directory index, modification time or size.
      out.appendBytes(0);
      for (const file of files.keys()) {
        out.appendString(file);
        out.appendBytes(0, 0, 0);
      }
      out.appendBytes(0);
    });
    for (const debugInfo of code) if (debugInfo.lines.length > 0) emitSequence(out, debugInfo, files);
  });
  return out;
}
