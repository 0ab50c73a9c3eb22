/**
 * Writes `MachineCode` as an ELF relocatable file. Section `i` and symbol `i` get the ELF index `i + 1`. The string
 * table, the symbol table and the relocation tables follow the sections, in that order.
 */
import {
  ELF_IDENTIFICATION_BYTES,
  ELF_MAGIC,
  type ElfSectionHeader,
  ET_REL,
  EV_CURRENT,
  getFileHeaderSize,
  getRelocationEntrySize,
  getSectionHeaderSize,
  getSymbolEntrySize,
  SHF_INFO_LINK,
  SHN_LORESERVE,
  SHN_XINDEX,
  SHT_NULL,
  SHT_REL,
  SHT_RELA,
  SHT_STRTAB,
  SHT_SYMTAB,
  SHT_SYMTAB_SHNDX,
} from './elf-format';
import {
  type MachineCode,
  type ObjectFormat,
  type ObjectSection,
  type ObjectSymbol,
  type SectionGroup,
  SHF_GROUP,
  SHT_NOBITS,
  STB_LOCAL,
  UNDEFINED_SECTION,
  type WideInteger,
} from './machine-code';

/** A loader that maps the file can rely on no alignment beyond the largest page size, so more padding is wasted. */
const MAX_FILE_ALIGNMENT_BYTES = 1 << 16;

/** Writes fields in sequence into a zeroed buffer. */
class FieldWriter {
  position = 0;
  private readonly view: DataView;
  private readonly littleEndian: boolean;
  readonly is64Bit: boolean;

  constructor(
    readonly bytes: Uint8Array,
    { wordBytes, bigEndian }: ObjectFormat,
  ) {
    this.view = new DataView(bytes.buffer);
    this.littleEndian = !bigEndian;
    this.is64Bit = wordBytes === 8;
  }

  write8(value: number): void {
    this.bytes[this.position++] = value;
  }

  write16(value: number): void {
    this.view.setUint16(this.position, value, this.littleEndian);
    this.position += 2;
  }

  write32(value: number): void {
    this.view.setInt32(this.position, value, this.littleEndian);
    this.position += 4;
  }

  writeWord(value: WideInteger): void {
    const { view, position, littleEndian } = this;
    if (!this.is64Bit) {
      this.write32(Number(value));
      return;
    }
    if (typeof value === 'bigint') view.setBigInt64(position, value, littleEndian);
    else {
      view.setInt32(littleEndian ? position : position + 4, value, littleEndian);
      if (value < 0 || value > 0xfffffff)
        view.setInt32(littleEndian ? position + 4 : position, Math.floor(value / 2 ** 32), littleEndian);
    }
    this.position = position + 8;
  }
}

interface StringTable {
  readonly bytes: Uint8Array;
  /** Parallel to the names. */
  readonly offsets: Int32Array;
}

function buildStringTable(names: readonly string[]): StringTable {
  const text = `\0${names.filter((name) => name !== '').join('\0')}\0`;
  const bytes = Buffer.from(text);
  const isAscii = bytes.length === text.length;
  const offsets = new Int32Array(names.length);
  for (let index = 0, offset = 1; index < names.length; index++) {
    const name = names[index];
    if (name === '') continue;
    offsets[index] = offset;
    offset += (isAscii ? name.length : Buffer.byteLength(name)) + 1;
  }
  return { bytes, offsets };
}

function countLocalSymbols(symbols: readonly ObjectSymbol[]): number {
  let count = 0;
  for (let index = 0; index < symbols.length; index++) {
    if (symbols[index].binding !== STB_LOCAL) continue;
    if (count++ !== index) throw new Error(`local symbol \`${symbols[index].name}\` follows a global symbol`);
  }
  return count;
}

function writeSymbols(out: FieldWriter, symbols: readonly ObjectSymbol[], nameOffsets: Int32Array): void {
  const { is64Bit } = out;
  out.position += getSymbolEntrySize(is64Bit ? 8 : 4);
  for (let index = 0; index < symbols.length; index++) {
    const { binding, type, visibility, targetFlags, section, value, size } = symbols[index];
    out.write32(nameOffsets[index]);
    if (!is64Bit) {
      out.writeWord(value);
      out.writeWord(size);
    }
    out.write8((binding << 4) | type);
    out.write8(visibility | targetFlags);
    if (section < UNDEFINED_SECTION) out.write16(-section);
    else out.write16(section + 1 < SHN_LORESERVE ? section + 1 : SHN_XINDEX);
    if (is64Bit) {
      out.writeWord(value);
      out.writeWord(size);
    }
  }
}

function writeExtendedIndices(out: FieldWriter, symbols: readonly ObjectSymbol[]): void {
  out.write32(0);
  for (const { section } of symbols) out.write32(section + 1 < SHN_LORESERVE ? 0 : section + 1);
}

function writeRelocations(out: FieldWriter, section: ObjectSection, { bigEndian }: ObjectFormat): void {
  const { relocations, hasImplicitAddends } = section;
  const { is64Bit } = out;
  for (let index = 0; index < relocations.length; index++) {
    const { offset, type, symbol, addend } = relocations[index];
    out.writeWord(offset);
    if (is64Bit) {
      out.write32(bigEndian ? symbol + 1 : type);
      out.write32(bigEndian ? type : symbol + 1);
    } else out.write32(((symbol + 1) << 8) | type);
    if (!hasImplicitAddends) out.writeWord(addend);
  }
}

interface OutputHeader extends ElfSectionHeader {
  readonly nameOffset: number;
}

function writeSectionHeader(out: FieldWriter, header: OutputHeader): void {
  out.write32(header.nameOffset);
  out.write32(header.type);
  out.writeWord(header.flags);
  out.writeWord(0);
  out.writeWord(header.offset);
  out.writeWord(header.size);
  out.write32(header.link);
  out.write32(header.info);
  out.writeWord(header.alignment);
  out.writeWord(header.entrySize);
}

/** Writes the section header table at the current position, and the file header. */
function writeHeaders(out: FieldWriter, format: ObjectFormat, headers: readonly OutputHeader[], strings: number): void {
  const { wordBytes } = format;
  const tableOffset = out.position;
  const count = headers.length + 1;
  // The null section header holds the values that do not fit the file header.
  const size = count < SHN_LORESERVE ? 0 : count;
  const link = strings < SHN_LORESERVE ? 0 : strings;
  const type = SHT_NULL;
  writeSectionHeader(out, {
    nameOffset: 0,
    type,
    flags: 0,
    offset: 0,
    size,
    link,
    info: 0,
    alignment: 0,
    entrySize: 0,
  });
  for (let index = 0; index < headers.length; index++) writeSectionHeader(out, headers[index]);

  out.bytes.set([...ELF_MAGIC, wordBytes / 4, format.bigEndian ? 2 : 1, EV_CURRENT, format.osAbi, format.abiVersion]);
  out.position = ELF_IDENTIFICATION_BYTES;
  out.write16(ET_REL);
  out.write16(format.machine);
  out.write32(EV_CURRENT);
  // An object has no entry point and no program headers.
  out.position += 2 * wordBytes;
  out.writeWord(tableOffset);
  out.write32(format.flags);
  out.write16(getFileHeaderSize(wordBytes));
  out.position += 4;
  out.write16(getSectionHeaderSize(wordBytes));
  out.write16(size === 0 ? count : 0);
  out.write16(link === 0 ? strings : SHN_XINDEX);
}

const getRelocationPrefix = ({ hasImplicitAddends }: ObjectSection): string => (hasImplicitAddends ? '.rel' : '.rela');

export function writeElfObject({ format, sections, symbols }: MachineCode): Uint8Array {
  const { wordBytes } = format;
  const stringTable = sections.length + 1;
  const symbolTable = stringTable + 1;
  /** The ELF index of each section's relocation table, or 0. */
  const relocationTables = new Int32Array(sections.length);
  for (let index = 0, next = symbolTable + 1; index < sections.length; index++)
    if (sections[index].relocations.length > 0) relocationTables[index] = next++;
  const getGroupWords = ({ flags, members }: SectionGroup): number[] => [
    flags,
    ...members.flatMap((member) =>
      relocationTables[member] === 0 ? member + 1 : [member + 1, relocationTables[member]],
    ),
  ];

  // A section's name is stored as the suffix of the name of its relocation table.
  const strings = buildStringTable(
    symbols
      .map(({ name }) => name)
      .concat(
        sections.map((section) => getRelocationPrefix(section) + section.name),
        ['.strtab', '.symtab', '.symtab_shndx'],
      ),
  );
  const sectionNames = strings.offsets.subarray(symbols.length);
  const [stringsName, symbolsName, extendedIndicesName] = sectionNames.subarray(sections.length);

  const headers: OutputHeader[] = [];
  let fileSize = getFileHeaderSize(wordBytes);
  const allocateBytes = (size: number, alignment: number): number => {
    const step = Math.min(alignment, MAX_FILE_ALIGNMENT_BYTES);
    const offset = Math.ceil(fileSize / step) * step;
    fileSize = offset + size;
    return offset;
  };
  for (let index = 0; index < sections.length; index++) {
    const section = sections[index];
    const { type, flags, alignment, entrySize, group } = section;
    const size = group === undefined ? section.size : 4 * getGroupWords(group).length;
    const link = group !== undefined || section.link === 'symbols' ? symbolTable : (section.link ?? -1) + 1;
    const nameOffset = sectionNames[index] + getRelocationPrefix(section).length;
    const offset = allocateBytes(type === SHT_NOBITS ? 0 : size, alignment);
    const info = group === undefined ? 0 : group.signature + 1;
    headers.push({ nameOffset, type, flags, offset, size, link, info, alignment, entrySize });
  }
  /** Returns the file offset of the table. `entrySize` is 0 for a table of bytes. */
  const addTable = (
    nameOffset: number,
    type: number,
    entrySize: number,
    count: number,
    link = 0,
    info = 0,
    flags = 0,
  ) => {
    const size = count * (entrySize || 1);
    const alignment = Math.min(wordBytes, entrySize || 1);
    const offset = allocateBytes(size, alignment);
    headers.push({ nameOffset, type, flags, offset, size, link, info, alignment, entrySize });
    return offset;
  };
  const symbolCount = symbols.length + 1;
  const firstGlobal = countLocalSymbols(symbols) + 1;
  const stringsOffset = addTable(stringsName, SHT_STRTAB, 0, strings.bytes.length);
  const symbolsOffset = addTable(
    symbolsName,
    SHT_SYMTAB,
    getSymbolEntrySize(wordBytes),
    symbolCount,
    stringTable,
    firstGlobal,
  );
  for (let index = 0; index < sections.length; index++) {
    const { relocations, flags, hasImplicitAddends = false } = sections[index];
    if (relocations.length === 0) continue;
    const type = hasImplicitAddends ? SHT_REL : SHT_RELA;
    const entrySize = getRelocationEntrySize(wordBytes, hasImplicitAddends);
    const tableFlags = SHF_INFO_LINK | (flags & SHF_GROUP);
    addTable(sectionNames[index], type, entrySize, relocations.length, symbolTable, index + 1, tableFlags);
  }
  const extendedIndicesOffset =
    sections.length < SHN_LORESERVE
      ? undefined
      : addTable(extendedIndicesName, SHT_SYMTAB_SHNDX, 4, symbolCount, symbolTable);
  const headersOffset = allocateBytes((headers.length + 1) * getSectionHeaderSize(wordBytes), wordBytes);

  const out = new FieldWriter(new Uint8Array(fileSize), format);
  for (let index = 0; index < sections.length; index++) {
    const section = sections[index];
    out.position = headers[index].offset;
    if (section.group === undefined) out.bytes.set(section.bytes, out.position);
    else for (const word of getGroupWords(section.group)) out.write32(word);
    if (relocationTables[index] === 0) continue;
    out.position = headers[relocationTables[index] - 1].offset;
    writeRelocations(out, section, format);
  }
  out.bytes.set(strings.bytes, stringsOffset);
  out.position = symbolsOffset;
  writeSymbols(out, symbols, strings.offsets);
  if (extendedIndicesOffset !== undefined) {
    out.position = extendedIndicesOffset;
    writeExtendedIndices(out, symbols);
  }
  out.position = headersOffset;
  writeHeaders(out, format, headers, stringTable);
  return out.bytes;
}
