/** The kinds of ELF section, and the assignment of data to sections. */
import type { DataDefinition } from '../cmm/ir/ir';
import { getSectionClass, hasAddressItem, isRetainedSection } from '../cmm/ir/sections';
import {
  type SectionAttributes,
  SHF_ALLOC,
  SHF_EXECINSTR,
  SHF_GNU_RETAIN,
  SHF_MERGE,
  SHF_STRINGS,
  SHF_WRITE,
  SHT_FINI_ARRAY,
  SHT_INIT_ARRAY,
  SHT_NOBITS,
  SHT_NOTE,
  SHT_PREINIT_ARRAY,
  SHT_PROGBITS,
} from '../object/machine-code';

const createSectionKind = (type: number, flags: number, entrySize = 0): SectionAttributes => ({
  type,
  flags,
  entrySize,
});

export const CODE_SECTION: SectionAttributes = createSectionKind(SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR);
export const ZEROED_SECTION: SectionAttributes = createSectionKind(SHT_NOBITS, SHF_ALLOC | SHF_WRITE);
export const MERGED_STRINGS_SECTION: SectionAttributes = createSectionKind(
  SHT_PROGBITS,
  SHF_ALLOC | SHF_MERGE | SHF_STRINGS,
  1,
);
export const NOTE_SECTION: SectionAttributes = createSectionKind(SHT_NOTE, SHF_ALLOC);
export const NON_ALLOCATED_SECTION: SectionAttributes = createSectionKind(SHT_PROGBITS, 0);
const WRITABLE = createSectionKind(SHT_PROGBITS, SHF_ALLOC | SHF_WRITE);
const CONSTANT = createSectionKind(SHT_PROGBITS, SHF_ALLOC);

const ARRAY_TYPES: Readonly<Record<string, number>> = {
  init: SHT_INIT_ARRAY,
  fini: SHT_FINI_ARRAY,
  preinit: SHT_PREINIT_ARRAY,
};

function getNamedSectionKind(name: string): SectionAttributes {
  switch (getSectionClass({ named: name })) {
    case 'constant':
      return CONSTANT;
    case 'executable':
      return CODE_SECTION;
    case 'zeroed':
      return ZEROED_SECTION;
    case 'note':
      return NOTE_SECTION;
    default: {
      if (isRetainedSection({ named: name }))
        return createSectionKind(SHT_PROGBITS, SHF_ALLOC | SHF_WRITE | SHF_GNU_RETAIN);
      const array = /^\.(init|fini|preinit)_array(\.|$)/.exec(name);
      return array === null ? WRITABLE : createSectionKind(ARRAY_TYPES[array[1]], SHF_ALLOC | SHF_WRITE);
    }
  }
}

/**
 * The linker splits a mergeable string section at each NUL byte and reorders the strings, so only these may go there.
 */
function isSingleCString({ items, align }: DataDefinition): boolean {
  const firstItem = items[0];
  if (align > 1 || items.length !== 1 || firstItem.kind !== 'bytes') return false;
  return firstItem.bytes.length > 0 && firstItem.bytes.indexOf(0) === firstItem.bytes.length - 1;
}

export interface OutputSection {
  readonly name: string;
  readonly kind: SectionAttributes;
}

const DATA: OutputSection = { name: '.data', kind: WRITABLE };
const BSS: OutputSection = { name: '.bss', kind: ZEROED_SECTION };
const STRINGS_SECTION: OutputSection = { name: '.rodata.str1.1', kind: MERGED_STRINGS_SECTION };
const RELRO: OutputSection = { name: '.data.rel.ro', kind: WRITABLE };
const RODATA: OutputSection = { name: '.rodata', kind: CONSTANT };

/** `relocated` is the result of `findRelocatedSections`. */
export function getOutputSection(data: DataDefinition, pic: boolean, relocated: ReadonlySet<string>): OutputSection {
  const { section } = data;
  switch (section) {
    case 'data':
      return DATA;
    case 'bss':
      return BSS;
    case 'cstring':
    case 'rodata':
    case 'relrodata':
      if (section === 'cstring' && isSingleCString(data)) return STRINGS_SECTION;
      // The dynamic linker must be able to write the addresses.
      return section === 'relrodata' || (pic && hasAddressItem(data.items)) ? RELRO : RODATA;
    default:
      return {
        name: section.named,
        kind: relocated.has(section.named) ? WRITABLE : getNamedSectionKind(section.named),
      };
  }
}
