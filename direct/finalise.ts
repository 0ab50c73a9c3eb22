/** Turns the contents of an assembler into `MachineCode`: resolves local fixups, and builds symbols and relocations. */
import { createInputError, DiagnosticError } from '../cmm/diagnostic';
import type { Sym } from '../cmm/ir/ir';
import {
  type MachineCode,
  type ObjectSection,
  type ObjectSymbol,
  type Relocation,
  SHT_NOBITS,
  STB_GLOBAL,
  STB_LOCAL,
  STT_FUNC,
  STT_NOTYPE,
  STT_OBJECT,
  STT_SECTION,
  STV_DEFAULT,
  STV_HIDDEN,
  STV_PROTECTED,
  UNDEFINED_SECTION,
} from '../object/machine-code';
import { type Assembler, type AssemblerSection, type LabelId, NONE } from './assembler';
import { CODE_SECTION, MERGED_STRINGS_SECTION } from './sections';

export interface SymbolPolicy {
  /** Whether a local symbol gets an entry in the symbol table. */
  shouldEmitLocal(symbol: Sym): boolean;
  /** Whether a symbol in code gets the type of data, so that no linker resolves it to a PLT stub. */
  isTypedAsObject(symbol: Sym): boolean;
}

/** Patches the fields that need no linker and removes their fixups. Marks the labels of the others in `isReferenced`. */
function resolveFixups(out: Assembler, sectionIndex: number, isReferenced: Uint8Array): void {
  const { labelSection, labelPosition } = out;
  const { fixups } = out.sections[sectionIndex];
  let unresolvedCount = 0;
  for (let index = 0; index < fixups.length; index++) {
    const fixup = fixups[index];
    const { position, label, base } = fixup;
    if (base !== NONE) {
      if (labelSection[base] !== sectionIndex) {
        throw new DiagnosticError(
          createInputError(`an offset from \`${out.symbols[base].name}\` must be stored next to it`),
        );
      }
      fixup.addend += position - labelPosition[base];
    }
    if (
      labelSection[label] === sectionIndex &&
      out.patchField(fixup.type, position, labelPosition[label] + fixup.addend - position)
    ) {
      continue;
    }
    isReferenced[label] = 1;
    fixups[unresolvedCount++] = fixup;
  }
  fixups.length = unresolvedCount;
}

function getVisibility({ linkage, binding }: Sym): number {
  if (linkage === 'hidden' || linkage === 'local') return STV_HIDDEN;
  return binding === 'protected' ? STV_PROTECTED : STV_DEFAULT;
}

/** Symbol `i` is the symbol of section `i`. Stores the index of each named symbol in `symbolIndices`, by label. */
function buildSymbols(
  out: Assembler,
  isReferenced: Uint8Array,
  policy: SymbolPolicy,
  symbolIndices: Int32Array,
): ObjectSymbol[] {
  const { symbols, sections, labelSection, labelPosition, symbolEnd } = out;
  const result = sections.map(
    (_, section): ObjectSymbol => ({
      name: '',
      binding: STB_LOCAL,
      type: STT_SECTION,
      visibility: STV_DEFAULT,
      targetFlags: 0,
      section,
      value: 0,
      size: 0,
    }),
  );
  const addSymbol = (label: LabelId, name: string, binding: number, type: number, visibility: number): void => {
    const isDefined = labelSection[label] !== NONE;
    const section = isDefined ? labelSection[label] : UNDEFINED_SECTION;
    const value = isDefined ? labelPosition[label] - sections[section].start : 0;
    const end = label < symbols.length ? symbolEnd[label] : NONE;
    const size = end === NONE ? 0 : labelPosition[end] - labelPosition[label];
    symbolIndices[label] = result.push({ name, binding, type, visibility, targetFlags: 0, section, value, size }) - 1;
  };

  for (const { name, label } of out.mappingSymbols) addSymbol(label, name, STB_LOCAL, STT_NOTYPE, STV_DEFAULT);
  const globals: LabelId[] = [];
  for (let label = 0; label < symbols.length; label++) {
    const symbol = symbols[label];
    if (labelSection[label] === NONE) {
      if (isReferenced[label]) globals.push(label);
    } else if (symbol.linkage !== 'local') globals.push(label);
    else {
      const { kind } = sections[labelSection[label]];
      if (kind === MERGED_STRINGS_SECTION || policy.shouldEmitLocal(symbol))
        addSymbol(label, symbol.name, STB_LOCAL, kind === CODE_SECTION ? STT_FUNC : STT_OBJECT, STV_DEFAULT);
    }
  }
  for (let index = 0; index < globals.length; index++) {
    const label = globals[index];
    const symbol = symbols[label];
    let type = STT_NOTYPE;
    if (labelSection[label] !== NONE)
      type =
        sections[labelSection[label]].kind === CODE_SECTION && !policy.isTypedAsObject(symbol) ? STT_FUNC : STT_OBJECT;
    addSymbol(label, symbol.name, STB_GLOBAL, type, getVisibility(symbol));
  }
  for (const [name, label] of out.externals)
    if (label >= symbols.length) addSymbol(label, name, STB_GLOBAL, STT_NOTYPE, STV_DEFAULT);
  return result;
}

/** A defined label is referenced through the symbol of its section, so that it needs no name and binds locally. */
function buildRelocations(
  out: Assembler,
  { fixups, start }: AssemblerSection,
  symbolIndices: Int32Array,
): Relocation[] {
  const { symbols, sections, labelSection, labelPosition } = out;
  const relocations: Relocation[] = [];
  for (let index = 0; index < fixups.length; index++) {
    const { position, type, label, addend } = fixups[index];
    const section = labelSection[label];
    // The linker identifies a merged string by its symbol, because an addend may point outside the string.
    const isNamed =
      section === NONE ||
      sections[section].kind === MERGED_STRINGS_SECTION ||
      symbols[label]?.binding === 'preemptible';
    relocations.push({
      offset: position - start,
      type,
      symbol: isNamed ? symbolIndices[label] : section,
      addend: isNamed ? addend : addend + labelPosition[label] - sections[section].start,
    });
  }
  return relocations;
}

/** The sections of the result are views of the buffer of `out`, which must not be used afterwards. */
export function buildMachineCode(out: Assembler, policy: SymbolPolicy): MachineCode {
  const labelCount = out.labelSection.length;
  const isReferenced = new Uint8Array(labelCount);
  for (let index = 0; index < out.sections.length; index++) resolveFixups(out, index, isReferenced);
  const symbolIndices = new Int32Array(labelCount);
  const symbols = buildSymbols(out, isReferenced, policy, symbolIndices);
  const { buffer } = out.bytes;
  const sections = out.sections.map((section): ObjectSection => {
    const { name, kind, align, start, size } = section;
    const { type, flags, entrySize } = kind;
    const bytes = type === SHT_NOBITS || size === 0 ? new Uint8Array(0) : new Uint8Array(buffer, start, size);
    return {
      name,
      type,
      flags,
      entrySize,
      alignment: align,
      size,
      bytes,
      relocations: buildRelocations(out, section, symbolIndices),
    };
  });
  const { machine } = out.format;
  return { format: { machine, wordBytes: 8, bigEndian: false, flags: 0, osAbi: 0, abiVersion: 0 }, sections, symbols };
}
