/**
 * Rewrites each `DW_AT_low_pc` and `DW_AT_high_pc` pair in LLVM's DWARF 4 as a range list.
 *
 * When `--gc-sections` discards a function, GNU ld resolves its `DW_AT_low_pc` to 0 and leaves its length, so all the
 * discarded functions overlap at address 0. It resolves both ends of a range list entry to 1, which is an empty range.
 *
 * `DW_AT_low_pc` becomes `DW_AT_entry_pc` and `DW_AT_high_pc` becomes `DW_AT_ranges`. The sizes of the values do not
 * change, so the offsets that llc has computed stay valid. A compile unit keeps its pair: that is the base address of
 * LLVM's own range lists.
 */
import { type AssemblyLine, getSectionSwitch, parseAssemblyLines } from './lines';

/** The attribute codes, and the form of an offset in another section, from the DWARF 4 standard, section 7.5.4. */
const DW_AT_ENTRY_PC = 0x52;
const DW_AT_RANGES = 0x55;
const DW_FORM_SEC_OFFSET = 0x17;

/** A data directive with the DWARF constant that llc's comment names. */
interface AnnotatedValue {
  readonly directive: string;
  readonly operand: string;
  readonly annotation: string;
}

function parseAnnotatedValue(line: AssemblyLine | undefined): AnnotatedValue | undefined {
  if (line?.kind !== 'directive') return undefined;
  const match = /^([^\s"]+)\s.*\b(DW_\w+)$/.exec(line.operands);
  return match === null ? undefined : { directive: line.name, operand: match[1], annotation: match[2] };
}

export function convertToRangeLists(lines: readonly AssemblyLine[]): AssemblyLine[] {
  const result = [...lines];
  const rangeLists: string[] = [];
  const replaceLine = (index: number, directive: string, operand: string | number): void => {
    [result[index]] = parseAssemblyLines(`\t${directive}\t${operand}`);
  };
  let section: string | undefined;
  let sectionType = '@progbits';
  let tag: string | undefined;
  for (const [index, line] of lines.entries()) {
    section = getSectionSwitch(line) ?? section;
    if (section !== '.debug_abbrev' && section !== '.debug_info') continue;
    // On Arm, `@` starts a comment and the type is written with `%`.
    if (getSectionSwitch(line) !== undefined) sectionType = /[@%]progbits/.exec(line.text)?.[0] ?? sectionType;
    const value = parseAnnotatedValue(line);
    if (value?.annotation.startsWith('DW_TAG_')) tag = value.annotation;
    if (value?.annotation !== 'DW_AT_high_pc' || tag === 'DW_TAG_compile_unit') continue;
    if (section === '.debug_abbrev') {
      // Each attribute code is followed by its form.
      replaceLine(index - 2, '.byte', DW_AT_ENTRY_PC);
      replaceLine(index, '.byte', DW_AT_RANGES);
      replaceLine(index + 1, '.byte', DW_FORM_SEC_OFFSET);
    } else {
      const start = parseAnnotatedValue(lines[index - 1]) as AnnotatedValue;
      const [endLabel] = value.operand.split('-');
      const label = `.Lcmmc.ranges.${rangeLists.length}`;
      replaceLine(index, value.directive, label);
      // The first entry sets the base address to 0, and the last ends the list.
      rangeLists.push(`${label}:\n\t${start.directive}\t-1, 0, ${start.operand}, ${endLabel}, 0, 0`);
    }
  }
  if (rangeLists.length === 0) return result;
  return result.concat(
    parseAssemblyLines([`\t.section\t.debug_ranges,"",${sectionType}`, ...rangeLists, ''].join('\n')),
  );
}
