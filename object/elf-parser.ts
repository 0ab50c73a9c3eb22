/**
 * Decodes the tables of an ELF file of any type, class and byte order, on demand. Section indices are those of the
 * file. Every function throws `DiagnosticError` for an offset or an index that is out of range.
 */
import { type BinaryInput, readCString, sliceInput, throwMalformedInput } from './binary-input';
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
  SHN_LORESERVE,
  SHN_XINDEX,
  SHT_DYNAMIC,
  SHT_DYNSYM,
  SHT_NULL,
  SHT_REL,
  SHT_STRTAB,
  SHT_SYMTAB,
  SHT_SYMTAB_SHNDX,
} from './elf-format';
import {
  type ObjectFormat,
  type ObjectSymbol,
  type Relocation,
  SHT_NOBITS,
  STB_LOCAL,
  UNDEFINED_SECTION,
  type WideInteger,
} from './machine-code';

export interface ElfSection extends ElfSectionHeader {
  readonly index: number;
  readonly name: string;
}

export interface ParsedElf extends BinaryInput {
  readonly format: ObjectFormat;
  /** False for an executable or a shared library. */
  readonly isRelocatable: boolean;
  /** Starts with the null section. Empty if the file has no section header table. */
  readonly sections: readonly ElfSection[];
  /** The index of the string table of section names, or 0. */
  readonly nameTable: number;
}

const toWideInteger = (value: bigint): WideInteger => (Number.isSafeInteger(Number(value)) ? Number(value) : value);

/** Reads fields in sequence. The caller has checked that `bytes` holds them. */
class FieldReader {
  position = 0;
  private readonly view: DataView;
  private readonly littleEndian: boolean;
  readonly is64Bit: boolean;

  constructor(bytes: Uint8Array, { wordBytes, bigEndian }: Pick<ObjectFormat, 'wordBytes' | 'bigEndian'>) {
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.littleEndian = !bigEndian;
    this.is64Bit = wordBytes === 8;
  }

  hasMore(): boolean {
    return this.position < this.view.byteLength;
  }

  read8(): number {
    return this.view.getUint8(this.position++);
  }

  read16(): number {
    this.position += 2;
    return this.view.getUint16(this.position - 2, this.littleEndian);
  }

  read32(): number {
    this.position += 4;
    return this.view.getUint32(this.position - 4, this.littleEndian);
  }

  readWord(signed: boolean): WideInteger {
    const first = this.read32();
    if (!this.is64Bit) return signed ? first | 0 : first;
    const second = this.read32();
    const [low, high] = this.littleEndian ? [first, second] : [second, first];
    if (high === 0) return low;
    return toWideInteger((BigInt(signed ? high | 0 : high) << 32n) | BigInt(low));
  }

  /** Reads an offset or a size. One above 2^53 is rounded, and still fails any bounds check. */
  readSize(): number {
    return Number(this.readWord(false));
  }
}

export const isElf = (bytes: Uint8Array): boolean => ELF_MAGIC.every((byte, index) => bytes[index] === byte);

export const describeSection = ({ index, name }: ElfSection): string =>
  name === '' ? `section ${index}` : `section ${index} (${name})`;

function readSectionHeader(reader: FieldReader): [nameOffset: number, header: ElfSectionHeader] {
  const nameOffset = reader.read32();
  const type = reader.read32();
  const flags = reader.readSize();
  reader.readSize();
  const [offset, size, link, info] = [reader.readSize(), reader.readSize(), reader.read32(), reader.read32()];
  const [alignment, entrySize] = [reader.readSize(), reader.readSize()];
  return [nameOffset, { type, flags, offset, size, link, info, alignment, entrySize }];
}

/** Decodes the file header and the section headers. */
export function parseElf(input: BinaryInput): ParsedElf {
  if (!isElf(input.bytes)) throwMalformedInput(input, 'it does not start with the ELF magic number');
  const identification = sliceInput(input, 0, ELF_IDENTIFICATION_BYTES, 'the ELF identification');
  const [elfClass, encoding, version, osAbi, abiVersion] = identification.subarray(ELF_MAGIC.length);
  if (elfClass !== 1 && elfClass !== 2) throwMalformedInput(input, `the ELF class is ${elfClass}, expected 1 or 2`);
  if (encoding !== 1 && encoding !== 2) throwMalformedInput(input, `the data encoding is ${encoding}, expected 1 or 2`);
  if (version !== EV_CURRENT) throwMalformedInput(input, `the ELF version is ${version}, expected ${EV_CURRENT}`);
  const wordBytes = elfClass === 2 ? 8 : 4;
  const bigEndian = encoding === 2;

  const header = sliceInput(input, 0, getFileHeaderSize(wordBytes), 'the ELF header');
  const reader = new FieldReader(header, { wordBytes, bigEndian });
  reader.position = ELF_IDENTIFICATION_BYTES;
  const [fileType, machine] = [reader.read16(), reader.read16()];
  // Skips e_version, e_entry and e_phoff.
  reader.position += 4 + 2 * wordBytes;
  const [tableOffset, flags] = [reader.readSize(), reader.read32()];
  // Skips e_ehsize, e_phentsize and e_phnum.
  reader.position += 6;
  const [headerSize, shortCount, shortNameTable] = [reader.read16(), reader.read16(), reader.read16()];
  const format: ObjectFormat = { machine, wordBytes, bigEndian, flags, osAbi, abiVersion };
  const { name, bytes } = input;
  const file: ParsedElf = { name, bytes, format, isRelocatable: fileType === ET_REL, sections: [], nameTable: 0 };
  if (tableOffset === 0) return file;

  const expectedSize = getSectionHeaderSize(wordBytes);
  if (headerSize !== expectedSize)
    throwMalformedInput(input, `the section header size is ${headerSize}, expected ${expectedSize}`);
  const readHeaders = (count: number): [number, ElfSectionHeader][] => {
    const table = new FieldReader(
      sliceInput(input, tableOffset, count * headerSize, 'the section header table'),
      format,
    );
    return Array.from({ length: count }, () => readSectionHeader(table));
  };
  // The null section header holds the values that do not fit the file header.
  const [[, nullHeader]] = readHeaders(1);
  if (nullHeader.type !== SHT_NULL) throwMalformedInput(input, `section 0 has type ${nullHeader.type}, expected 0`);
  const headers = readHeaders(shortCount || nullHeader.size);
  const nameTable = shortNameTable === SHN_XINDEX ? nullHeader.link : shortNameTable;
  const sections = headers.map(([, fields], index) => ({ index, name: '', ...fields }));
  const parsed: ParsedElf = { ...file, sections, nameTable };
  if (nameTable === 0) return parsed;
  const readName = createStringReader(parsed, nameTable, 'the ELF header');
  for (const section of sections) section.name = readName(headers[section.index][0]);
  return parsed;
}

/** `referrer` describes what holds `index`, for the error message. */
export function getElfSection(file: ParsedElf, index: number, referrer: string): ElfSection {
  const count = file.sections.length;
  if (index > 0 && index < count) return file.sections[index];
  return throwMalformedInput(file, `${referrer} refers to section ${index}, expected 1 to ${count - 1}`);
}

export const getSectionBytes = (file: ParsedElf, section: ElfSection): Buffer =>
  section.type === SHT_NOBITS
    ? Buffer.alloc(0)
    : sliceInput(file, section.offset, section.size, describeSection(section));

function createStringReader(file: ParsedElf, index: number, referrer: string): (offset: number) => string {
  const section = getElfSection(file, index, referrer);
  if (section.type !== SHT_STRTAB)
    throwMalformedInput(file, `${referrer} refers to ${describeSection(section)}, which is not a string table`);
  const table = getSectionBytes(file, section);
  return (offset) =>
    readCString(table, offset) ??
    throwMalformedInput(file, `${describeSection(section)} has no NUL-terminated string at offset ${offset}`);
}

function createTableReader(file: ParsedElf, section: ElfSection, entrySize: number): FieldReader {
  if (section.size % entrySize !== 0) {
    const reason = `is not a multiple of its entry size, ${entrySize}`;
    throwMalformedInput(file, `the size of ${describeSection(section)}, ${section.size}, ${reason}`);
  }
  return new FieldReader(getSectionBytes(file, section), file.format);
}

/** Reads a section that is an array of 32-bit integers. */
export function readUint32Table(file: ParsedElf, section: ElfSection): number[] {
  const reader = createTableReader(file, section, 4);
  return Array.from({ length: section.size / 4 }, () => reader.read32());
}

/** Reads the entries of the symbol table `table` from index `first` on. */
export function readSymbolTable(file: ParsedElf, table: ElfSection, first: number): ObjectSymbol[] {
  const entrySize = getSymbolEntrySize(file.format.wordBytes);
  const reader = createTableReader(file, table, entrySize);
  const readName = createStringReader(file, table.link, describeSection(table));
  const extension = file.sections.find(({ type, link }) => type === SHT_SYMTAB_SHNDX && link === table.index);
  const extendedIndices = extension === undefined ? [] : readUint32Table(file, extension);
  const resolveSection = (shortIndex: number, symbolIndex: number): number => {
    if (shortIndex === 0) return UNDEFINED_SECTION;
    if (shortIndex >= SHN_LORESERVE && shortIndex !== SHN_XINDEX) return -shortIndex;
    const index = shortIndex === SHN_XINDEX ? extendedIndices.at(symbolIndex) : shortIndex;
    if (index === undefined) throwMalformedInput(file, `symbol ${symbolIndex} has no extended section index`);
    return getElfSection(file, index, `symbol ${symbolIndex}`).index;
  };
  const symbols: ObjectSymbol[] = [];
  for (reader.position = first * entrySize; reader.hasMore(); ) {
    const name = readName(reader.read32());
    let value: WideInteger = 0;
    let size: WideInteger = 0;
    if (!reader.is64Bit) [value, size] = [reader.readWord(false), reader.readWord(false)];
    const info = reader.read8();
    const other = reader.read8();
    const section = resolveSection(reader.read16(), first + symbols.length);
    if (reader.is64Bit) [value, size] = [reader.readWord(false), reader.readWord(false)];
    const visibility = other & 3;
    symbols.push({
      name,
      binding: info >> 4,
      type: info & 15,
      visibility,
      targetFlags: other & ~3,
      section,
      value,
      size,
    });
  }
  return symbols;
}

/** The symbols that take part in linking: the non-local ones of an object, or the dynamic ones of a linked file. */
export function readGlobalSymbols(file: ParsedElf): ObjectSymbol[] {
  const table = file.sections.find(({ type }) => type === (file.isRelocatable ? SHT_SYMTAB : SHT_DYNSYM));
  // sh_info is the index of the first non-local symbol.
  return table === undefined
    ? []
    : readSymbolTable(file, table, table.info).filter(({ binding }) => binding !== STB_LOCAL);
}

/** Reads an `SHT_REL` or `SHT_RELA` section. Each `symbol` is the index in the file minus 1, and is not checked. */
export function readRelocationTable(file: ParsedElf, table: ElfSection): Relocation[] {
  const { wordBytes, bigEndian } = file.format;
  const hasImplicitAddends = table.type === SHT_REL;
  const reader = createTableReader(file, table, getRelocationEntrySize(wordBytes, hasImplicitAddends));
  const relocations: Relocation[] = [];
  while (reader.hasMore()) {
    const offset = reader.readSize();
    const first = reader.read32();
    let type = first & 0xff;
    let symbol = first >>> 8;
    if (reader.is64Bit) {
      const second = reader.read32();
      type = bigEndian ? second : first;
      symbol = bigEndian ? first : second;
    }
    relocations.push({ offset, type, symbol: symbol - 1, addend: hasImplicitAddends ? 0 : reader.readWord(true) });
  }
  return relocations;
}

export interface DynamicDependencies {
  /** The `DT_NEEDED` entries. */
  readonly dependencies: readonly string[];
  /** The directories of `DT_RUNPATH` and `DT_RPATH`. */
  readonly runPaths: readonly string[];
}

const [DT_NULL, DT_NEEDED, DT_RPATH, DT_RUNPATH] = [0, 1, 15, 29];

export function readDynamicDependencies(file: ParsedElf): DynamicDependencies {
  const dependencies: string[] = [];
  const runPaths: string[] = [];
  const section = file.sections.find(({ type }) => type === SHT_DYNAMIC);
  if (section === undefined) return { dependencies, runPaths };
  const reader = createTableReader(file, section, 2 * file.format.wordBytes);
  const readString = createStringReader(file, section.link, describeSection(section));
  while (reader.hasMore()) {
    const [tag, value] = [reader.readSize(), reader.readSize()];
    if (tag === DT_NULL) break;
    if (tag === DT_NEEDED) dependencies.push(readString(value));
    if (tag === DT_RPATH || tag === DT_RUNPATH) runPaths.push(...readString(value).split(':'));
  }
  return { dependencies, runPaths };
}
