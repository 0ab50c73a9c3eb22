/** Records, during code generation, the positions at which the source line or the unwind rules change. */
import type { CodeDebugInfo, ForeignCallRange, FrameRow, LineRow } from '../cmm/debug/code-debug-info';
import { addUnwindRule, getInitialDebugState, type UnwindRules } from '../cmm/debug/debug-state';
import { buildDebugSections } from '../cmm/debug/dwarf';
import { DebugSection, getRelocationSize } from '../cmm/debug/section';
import type { LineDirective, Stmt, Sym, Unwind } from '../cmm/ir/ir';
import type { Target } from '../cmm/target';
import type { Assembler, LabelId } from './assembler';
import { NON_ALLOCATED_SECTION } from './sections';

/** The procedures must have been through `spellOutDebugFacts`. */
export class DebugRecorder {
  private readonly described: CodeDebugInfo[] = [];
  /** The addresses in these rows are labels until `endProcedure` resolves them to offsets. */
  private lines: LineRow[] = [];
  private frames: FrameRow[] = [];
  private calls: ForeignCallRange[] = [];
  private rules: UnwindRules = new Map();
  private currentLine: LineDirective | undefined;

  constructor(private readonly out: Assembler) {}

  /** For an entry, this is called before its info table is emitted: see Note [Before the entry]. */
  startBlock(body: readonly Stmt[]): void {
    ({ rules: this.rules, line: this.currentLine } = getInitialDebugState(body));
    const offset = this.recordStackDepth(0);
    if (this.currentLine !== undefined) this.lines.push({ offset, line: this.currentLine, isStatement: false });
  }

  recordLine(line: LineDirective): void {
    this.currentLine = line;
    this.lines.push({ offset: this.out.bindNewLabel(), line, isStatement: true });
  }

  recordUnwind(stmt: Unwind): void {
    this.rules = addUnwindRule(this.rules, stmt);
    this.recordStackDepth(0);
  }

  recordStackDepth(bytes: number): LabelId {
    const offset = this.out.bindNewLabel();
    this.frames.push({ offset, rules: this.rules, stackDepth: bytes });
    return offset;
  }

  recordForeignCall(offset: LabelId): void {
    this.calls.push({ offset, end: this.out.bindNewLabel(), line: this.currentLine });
  }

  endProcedure(symbol: Sym, end: LabelId): void {
    const { labelPosition } = this.out;
    const getOffset = (label: LabelId): number => labelPosition[label] - labelPosition[symbol.id];
    const resolveRow = <Row extends { offset: number }>(row: Row): Row => ({ ...row, offset: getOffset(row.offset) });
    this.described.push({
      name: symbol.name,
      symbol,
      start: getOffset(this.frames[0].offset),
      end: getOffset(end),
      lines: this.lines.map(resolveRow),
      frames: this.frames.map(resolveRow),
      calls: this.calls.map((call) => ({ ...resolveRow(call), end: getOffset(call.end) })),
    });
    [this.lines, this.frames, this.calls] = [[], [], []];
  }

  emitSections(target: Target): void {
    const { out } = this;
    const starts = new Map<DebugSection, LabelId>();
    for (const section of buildDebugSections(this.described, target)) {
      const { start } = out.openSection(section.name, NON_ALLOCATED_SECTION, section.alignment);
      starts.set(section, out.bindNewLabel());
      out.emitBytes(Uint8Array.from(section.bytes));
      for (const [at, { target: to, offset }] of section.relocations) {
        out.position = start + at;
        out.addFixup(
          out.format.absolute[getRelocationSize(to)],
          to instanceof DebugSection ? (starts.get(to) as LabelId) : to.id,
          offset,
        );
      }
      out.position = start + section.bytes.length;
      out.closeSection();
    }
  }
}
