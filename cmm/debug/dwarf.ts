/** The debugging sections, in DWARF 4. They omit the working directory, so an object does not depend on it. */
import type { Sym } from '../ir/ir';
import type { Target } from '../target';
import { type CodeDebugInfo, FOREIGN_CALL_NAME } from './code-debug-info';
import { buildFrameSection } from './frames';
import { buildLineSection, numberFiles } from './lines';
import { DebugSection } from './section';

const TAG = { compileUnit: 0x11, inlinedSubroutine: 0x1d, subprogram: 0x2e } as const;
const AT = {
  name: 0x03,
  stmtList: 0x10,
  lowPc: 0x11,
  language: 0x13,
  inline: 0x20,
  producer: 0x25,
  abstractOrigin: 0x31,
  external: 0x3f,
  ranges: 0x55,
  callFile: 0x58,
  callLine: 0x59,
} as const;
const FORM = { addr: 0x01, string: 0x08, flag: 0x0c, udata: 0x0f, ref4: 0x13, secOffset: 0x17 } as const;
const HASKELL = 0x18;

const [UNIT, FOREIGN_CALL, CALLING_PROCEDURE, PROCEDURE, CALL_WITH_LOCATION, CALL] = [1, 2, 3, 4, 5, 6];
const unitAttributes = [AT.producer, FORM.string, AT.language, FORM.udata, AT.name, FORM.string];
const unitOffsetAttributes = [AT.stmtList, FORM.secOffset, AT.lowPc, FORM.addr, AT.ranges, FORM.secOffset];
const procedureAttributes = [AT.name, FORM.string, AT.external, FORM.flag, AT.ranges, FORM.secOffset];
// A range list becomes empty when the linker discards the code. An address and a length would claim address 0.
const callAttributes = [AT.abstractOrigin, FORM.ref4, AT.ranges, FORM.secOffset];

/** Each is an abbreviation code, a tag, whether it has children, and its attributes with their forms. */
const abbreviations: readonly (readonly number[])[] = [
  [UNIT, TAG.compileUnit, 1, ...unitAttributes, ...unitOffsetAttributes],
  [FOREIGN_CALL, TAG.subprogram, 0, AT.name, FORM.string, AT.inline, FORM.udata],
  [CALLING_PROCEDURE, TAG.subprogram, 1, ...procedureAttributes],
  [PROCEDURE, TAG.subprogram, 0, ...procedureAttributes],
  [CALL_WITH_LOCATION, TAG.inlinedSubroutine, 0, ...callAttributes, AT.callFile, FORM.udata, AT.callLine, FORM.udata],
  [CALL, TAG.inlinedSubroutine, 0, ...callAttributes],
];

/** Returns the offset of the range list in `out`. */
function addRangeList(out: DebugSection, ranges: readonly (readonly [Sym, number, number])[]): number {
  const listOffset = out.bytes.length;
  for (const [symbol, from, to] of ranges) {
    if (from === to) continue;
    out.appendReference(symbol, from);
    out.appendReference(symbol, to);
  }
  out.appendBytes(...new Array(16).fill(0));
  return listOffset;
}

/** See Note [Foreign call frames]. */
function emitCalls(
  out: DebugSection,
  ranges: DebugSection,
  { symbol, calls }: CodeDebugInfo,
  origin: number,
  files: ReadonlyMap<string, number>,
): void {
  for (const { offset, end, line } of calls) {
    out.appendBytes(line === undefined ? CALL : CALL_WITH_LOCATION);
    out.appendInteger(4, origin);
    out.appendReference(ranges, addRangeList(ranges, [[symbol, offset, end]]));
    if (line === undefined) continue;
    out.appendUnsignedLeb(files.get(line.file) as number);
    out.appendUnsignedLeb(line.line);
  }
  if (calls.length > 0) out.appendBytes(0);
}

/** Each section refers only to itself and to earlier ones. The target must pass `hasUnwindTables`. */
export function buildDebugSections(code: readonly CodeDebugInfo[], target: Target): DebugSection[] {
  if (code.length === 0) return [];
  const files = numberFiles(code);
  const lines = buildLineSection(code, files);
  const [abbreviationTable, ranges, info] = ['abbrev', 'ranges', 'info'].map(
    (name) => new DebugSection(`.debug_${name}`),
  );
  abbreviationTable.appendBytes(...abbreviations.flatMap((fields) => [...fields, 0, 0]), 0);
  info.appendLengthPrefixed(() => {
    info.appendInteger(2, 4);
    info.appendReference(abbreviationTable, 0);
    info.appendBytes(8, UNIT);
    info.appendString('cmmc');
    info.appendBytes(HASKELL);
    info.appendString(files.keys().next().value ?? code[0].name);
    info.appendReference(lines, 0);
    info.appendInteger(8, 0);
    info.appendReference(
      ranges,
      addRangeList(
        ranges,
        code.map(({ symbol, start, end }) => [symbol, start, end]),
      ),
    );
    const origin = info.bytes.length;
    info.appendBytes(FOREIGN_CALL);
    info.appendString(FOREIGN_CALL_NAME);
    info.appendBytes(1);
    for (const debugInfo of code) {
      const { name, symbol, start, end, calls } = debugInfo;
      info.appendBytes(calls.length > 0 ? CALLING_PROCEDURE : PROCEDURE);
      info.appendString(name);
      info.appendBytes(Number(symbol.linkage !== 'local'));
      // gdb takes the first range for the entry. The second is the table: see Note [Before the entry].
      info.appendReference(
        ranges,
        addRangeList(ranges, [
          [symbol, 0, end],
          [symbol, start, 0],
        ]),
      );
      emitCalls(info, ranges, debugInfo, origin, files);
    }
    info.appendBytes(0);
  });
  return [buildFrameSection(code, target), lines, abbreviationTable, ranges, info];
}
