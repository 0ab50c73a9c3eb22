/**
 * Collects the bytes, labels and fixups of all sections in one buffer. Positions are offsets in that buffer. Branches
 * and padding occupy no bytes until `finaliseFragments` has sized them.
 */
import type { Sym } from '../cmm/ir/ir';
import type { SectionAttributes } from '../object/machine-code';

/** A symbol's id or, above the last symbol id, an anonymous label. */
export type LabelId = number;

/** No label, register, slot or value. */
export const NONE = -1;

/** The condition of a branch that is always taken. Each machine numbers the other conditions. */
export const CONDITION_ALWAYS = -1;

export interface AssemblerSection {
  readonly name: string;
  readonly kind: SectionAttributes;
  readonly align: number;
  readonly start: number;
  size: number;
  readonly fixups: Fixup[];
}

/** A field that holds `label + addend`, encoded as the ELF relocation `type` specifies. */
export interface Fixup {
  position: number;
  readonly type: number;
  readonly label: LabelId;
  addend: number;
  /** Unless `NONE`, a relative field is relative to this label and not to its own address. */
  readonly base: LabelId;
  readonly fragmentsBefore: number;
}

/**
 * A branch with condition `code` or, if `label` is `NONE`, the padding that aligns the position `code` bytes after it.
 */
interface Fragment {
  readonly position: number;
  readonly label: LabelId;
  readonly code: number;
  isLong: boolean;
  size: number;
  /** The total size of the fragments before it. */
  shift: number;
}

/** The target-specific constants of the object file. */
export interface TargetEncoding {
  readonly machine: number;
  /** Relocation types by the field's size in bytes. */
  readonly absolute: Readonly<Record<number, number>>;
  readonly relative: Readonly<Record<number, number>>;
  /** The type and value of the GNU property that declares that every indirect jump targets a landing pad. */
  readonly hardenedProperty: readonly [number, number];
  /** A byte that traps when executed, for padding in code. */
  readonly paddingByte: number;
  readonly codeAlignment: number;
}

/** The capacity that `ensureCapacity` always leaves free: enough for any one instruction or record. */
const HEADROOM_BYTES = 128;

/**
 * Lengthening a branch can put another out of range. After this many passes, each pass halves the range of short
 * branches, which bounds the number of passes.
 */
const MAX_EXACT_RELAXATION_PASSES = 8;

export abstract class Assembler {
  bytes: Buffer = Buffer.alloc(1 << 14);
  view: DataView = new DataView(this.bytes.buffer);
  position = 0;
  protected limit: number = this.bytes.length - HEADROOM_BYTES;

  readonly sections: AssemblerSection[] = [];
  /** For each label. The section is `NONE` until the label is bound. */
  readonly labelSection: number[];
  readonly labelPosition: number[];
  /** For each symbol, the label at the end of its code or data. */
  readonly symbolEnd: LabelId[];
  /** The library functions that generated code calls, which the module need not declare. */
  readonly externals: Map<string, LabelId> = new Map();
  /** Mapping symbols: local symbols that mark the transitions between code and data for disassemblers. */
  readonly mappingSymbols: { readonly name: string; readonly label: LabelId }[] = [];

  private fixups: Fixup[] = [];
  private finalisedFixupCount = 0;
  private fragments: Fragment[] = [];
  private pendingLabels: LabelId[] = [];
  private readonly labelFragment: number[];
  private labelAfterLastFragment = false;

  constructor(
    readonly symbols: readonly Sym[],
    readonly format: TargetEncoding,
  ) {
    this.labelSection = new Array(symbols.length).fill(NONE);
    this.labelPosition = this.labelSection.slice();
    this.labelFragment = this.labelSection.slice();
    this.symbolEnd = this.labelSection.slice();
  }

  protected abstract getBranchSize(condition: number, long: boolean): number;
  /** The distance in bytes, in either direction from its start, that the short form of a branch always covers. */
  protected abstract getShortBranchRange(condition: number): number;
  protected abstract emitShortBranch(condition: number, distance: number): void;
  protected abstract emitLongBranch(condition: number, label: LabelId): void;
  /**
   * Resolves a field whose target is `distance` bytes after it in the same section. Returns false if only the linker
   * can.
   */
  abstract patchField(type: number, position: number, distance: number): boolean;

  /** Marks the start of instructions (`code`) or of data in a code section, on targets that have mapping symbols. */
  emitMappingSymbol(_code: boolean): void {}

  ensureCapacity(count: number): void {
    if (this.position + count <= this.limit) return;
    const grown = Buffer.alloc(2 * (this.position + count + HEADROOM_BYTES));
    grown.set(this.bytes);
    this.bytes = grown;
    this.view = new DataView(grown.buffer);
    this.limit = grown.length - HEADROOM_BYTES;
  }

  emitByte(value: number): void {
    if (this.position > this.limit) this.ensureCapacity(0);
    this.bytes[this.position++] = value;
  }

  emitInt16(value: number): void {
    this.emitByte(value);
    this.emitByte(value >> 8);
  }

  emitInt32(value: number): void {
    if (this.position > this.limit) this.ensureCapacity(0);
    this.view.setInt32(this.position, value, true);
    this.position += 4;
  }

  emitBigInt64(value: bigint): void {
    if (this.position > this.limit) this.ensureCapacity(0);
    this.view.setBigInt64(this.position, value, true);
    this.position += 8;
  }

  /** Beyond `position` the buffer is all zeros. */
  emitZeros(count: number): void {
    this.ensureCapacity(count);
    this.position += count;
  }

  emitBytes(bytes: Uint8Array): void {
    this.ensureCapacity(bytes.length);
    this.bytes.set(bytes, this.position);
    this.position += bytes.length;
  }

  /** UTF-8 with a terminator. */
  emitString(text: string): void {
    this.ensureCapacity(3 * text.length + 1);
    this.position += this.bytes.write(text, this.position) + 1;
  }

  /** For data only. Positions in code are not final: see `alignCodeAtOffset`. */
  alignData(alignment: number): void {
    const excess = this.position % alignment;
    if (excess !== 0) this.emitZeros(alignment - excess);
  }

  openSection(name: string, kind: SectionAttributes, align: number): AssemblerSection {
    this.alignData(align);
    this.fixups = [];
    this.finalisedFixupCount = 0;
    const section = { name, kind, align, start: this.position, size: 0, fixups: this.fixups };
    this.sections.push(section);
    return section;
  }

  closeSection(): void {
    this.finaliseFragments();
    const section = this.sections[this.sections.length - 1];
    section.size = this.position - section.start;
  }

  createLabel(): LabelId {
    this.labelPosition.push(NONE);
    this.labelFragment.push(NONE);
    return this.labelSection.push(NONE) - 1;
  }

  /** The label of a function of the C library. */
  getExternalLabel(name: string): LabelId {
    let label = this.externals.get(name);
    if (label === undefined) {
      label =
        this.symbols.find((symbol) => symbol.name === name && symbol.linkage !== 'local')?.id ?? this.createLabel();
      this.externals.set(name, label);
    }
    return label;
  }

  /** Binds `label` to a final `position`, which branch relaxation does not adjust. */
  bindLabelAt(label: LabelId, position: number): void {
    this.labelSection[label] = this.sections.length - 1;
    this.labelPosition[label] = position;
  }

  /** Binds `label` in code, and removes an unconditional branch to it that immediately precedes it. */
  bindLabel(label: LabelId): void {
    const { fragments } = this;
    if (!this.labelAfterLastFragment && fragments.length > 0) {
      const last = fragments[fragments.length - 1];
      if (last.label === label && last.code === CONDITION_ALWAYS && last.position === this.position) fragments.pop();
    }
    this.labelAfterLastFragment = true;
    this.bindLabelAt(label, this.position);
    this.labelFragment[label] = fragments.length;
    this.pendingLabels.push(label);
  }

  bindNewLabel(): LabelId {
    const label = this.createLabel();
    this.bindLabel(label);
    return label;
  }

  /** Makes the field that is written next refer to a label. */
  addFixup(type: number, label: LabelId, addend: number, base: LabelId = NONE): void {
    this.fixups.push({ position: this.position, type, label, addend, base, fragmentsBefore: this.fragments.length });
  }

  emitBranch(condition: number, label: LabelId): void {
    this.fragments.push({ position: this.position, label, code: condition, isLong: false, size: 0, shift: 0 });
    this.labelAfterLastFragment = false;
  }

  /** Pads code so that the position `distance` bytes ahead has the alignment of an entry. */
  alignCodeAtOffset(distance: number): void {
    if (this.fragments.length > 0) this.emitBranch(distance, NONE);
    else
      for (let padding = this.getPaddingSize(this.position + distance); padding > 0; padding--)
        this.emitByte(this.format.paddingByte);
  }

  /** Pads code to a multiple of `alignment` bytes. No fragment may be pending, as between two procedures. */
  alignCode(alignment: number): void {
    while (this.position % alignment !== 0) this.emitByte(this.format.paddingByte);
  }

  private getPaddingSize(position: number): number {
    return -position & (this.format.codeAlignment - 1);
  }

  /** Sizes and writes the pending fragments, and moves what follows them. Branches to unbound labels are long. */
  finaliseFragments(): void {
    const { fragments, fixups, labelPosition, labelFragment, pendingLabels } = this;
    if (fragments.length > 0) {
      const count = fragments.length;
      // An empty sentinel fragment holds the `shift` of the bytes after the last real one.
      this.emitBranch(0, NONE);
      this.relaxBranches(count);
      for (let index = 0; index < pendingLabels.length; index++) {
        const label = pendingLabels[index];
        labelPosition[label] += fragments[labelFragment[label]].shift;
      }
      for (let index = this.finalisedFixupCount; index < fixups.length; index++) {
        fixups[index].position += fragments[fixups[index].fragmentsBefore].shift;
      }
      this.writeFragments(count);
      this.fragments = [];
    }
    for (let index = 0; index < pendingLabels.length; index++) labelFragment[pendingLabels[index]] = NONE;
    this.pendingLabels = [];
    this.finalisedFixupCount = fixups.length;
  }

  /** Starts with every branch short, and lengthens those whose target is out of range. */
  private relaxBranches(count: number): void {
    const { fragments, labelSection, labelPosition, labelFragment } = this;
    const section = this.sections.length - 1;
    for (let pass = 0, grown = true; grown; pass++) {
      let shift = 0;
      for (let index = 0; index < count; index++) {
        const fragment = fragments[index];
        if (fragment.label === NONE) fragment.size = this.getPaddingSize(fragment.position + shift + fragment.code);
        else {
          if (labelSection[fragment.label] !== section) fragment.isLong = true;
          fragment.size = this.getBranchSize(fragment.code, fragment.isLong);
        }
        fragment.shift = shift;
        shift += fragment.size;
      }
      fragments[count].shift = shift;
      grown = false;
      const rangeDivisor = pass > MAX_EXACT_RELAXATION_PASSES ? 2 ** (pass - MAX_EXACT_RELAXATION_PASSES) : 1;
      for (let index = 0; index < count; index++) {
        const fragment = fragments[index];
        if (fragment.isLong || fragment.label === NONE) continue;
        const before = labelFragment[fragment.label];
        const target = labelPosition[fragment.label] + (before === NONE ? 0 : fragments[before].shift);
        const distance = target - fragment.position - fragment.shift;
        if ((distance < 0 ? -distance : distance) * rangeDivisor > this.getShortBranchRange(fragment.code)) {
          fragment.isLong = true;
          grown = true;
        }
      }
    }
  }

  private writeFragments(count: number): void {
    const { fragments } = this;
    const end = this.position + fragments[count].shift;
    this.ensureCapacity(fragments[count].shift);
    const { bytes } = this;
    for (let index = count - 1; index >= 0; index--) {
      const { position, shift, size, label, code, isLong } = fragments[index];
      bytes.copyWithin(position + shift + size, position, fragments[index + 1].position);
      this.position = position + shift;
      if (label === NONE)
        for (let padding = 0; padding < size; padding++) bytes[position + shift + padding] = this.format.paddingByte;
      else if (isLong) this.emitLongBranch(code, label);
      else this.emitShortBranch(code, this.labelPosition[label] - this.position);
    }
    this.position = end;
  }
}
