/** The constants of the ELF file format that `MachineCode` hides, from the gABI. */

export const ELF_MAGIC: readonly number[] = [0x7f, 0x45, 0x4c, 0x46];
export const ELF_IDENTIFICATION_BYTES = 16;
export const EV_CURRENT = 1;
export const ET_REL = 1;

export const SHT_NULL = 0;
export const SHT_SYMTAB = 2;
export const SHT_STRTAB = 3;
export const SHT_RELA = 4;
export const SHT_DYNAMIC = 6;
export const SHT_REL = 9;
export const SHT_DYNSYM = 11;
export const SHT_SYMTAB_SHNDX = 18;

export const SHF_INFO_LINK = 0x40;

/** Section indices from this one on do not fit the 16-bit fields, which then hold `SHN_XINDEX`. */
export const SHN_LORESERVE = 0xff00;
export const SHN_XINDEX = 0xffff;

/** A section header without its name. */
export interface ElfSectionHeader {
  readonly type: number;
  readonly flags: number;
  readonly offset: number;
  readonly size: number;
  readonly link: number;
  readonly info: number;
  readonly alignment: number;
  readonly entrySize: number;
}

export const getFileHeaderSize = (wordBytes: number): number => 40 + 3 * wordBytes;
export const getSectionHeaderSize = (wordBytes: number): number => 16 + 6 * wordBytes;
export const getSymbolEntrySize = (wordBytes: number): number => 8 + 2 * wordBytes;
export const getRelocationEntrySize = (wordBytes: number, hasImplicitAddends: boolean): number =>
  (hasImplicitAddends ? 2 : 3) * wordBytes;
