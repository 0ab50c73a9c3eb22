/** Reads an ELF relocatable file as `MachineCode`. What that value cannot represent is rejected, never dropped. */
import { isUtf8 } from 'node:buffer';
import { type BinaryInput, throwMalformedInput, throwUnsupportedInput } from './binary-input';
import { SHT_NULL, SHT_REL, SHT_RELA, SHT_SYMTAB, SHT_SYMTAB_SHNDX } from './elf-format';
import {
  describeSection,
  type ElfSection,
  getElfSection,
  getSectionBytes,
  type ParsedElf,
  parseElf,
  readRelocationTable,
  readSymbolTable,
  readUint32Table,
} from './elf-parser';
import {
  type MachineCode,
  type ObjectSection,
  type ObjectSymbol,
  type Relocation,
  type SectionGroup,
  SHF_COMPRESSED,
  SHT_GROUP,
  SHT_NOBITS,
  STB_LOCAL,
} from './machine-code';

interface ObjectTables {
  readonly file: ParsedElf;
  readonly symbolTable: ElfSection | undefined;
  /** Maps the file's index of each section that is not a derived table to its index in `MachineCode.sections`. */
  readonly sectionIndices: ReadonlyMap<number, number>;
}

const isRelocationTable = ({ type }: ElfSection): boolean => type === SHT_REL || type === SHT_RELA;

function findObjectTables(file: ParsedElf): ObjectTables {
  const symbolTables = file.sections.filter(({ type }) => type === SHT_SYMTAB);
  if (symbolTables.length > 1) throwMalformedInput(file, `it has ${symbolTables.length} symbol tables, expected 1`);
  const symbolTable = symbolTables.at(0);
  const sectionIndices = new Map<number, number>();
  for (const section of file.sections) {
    const { index, type } = section;
    if (type === SHT_NULL || type === SHT_SYMTAB || type === SHT_SYMTAB_SHNDX || isRelocationTable(section)) continue;
    if (index !== file.nameTable && index !== symbolTable?.link) sectionIndices.set(index, sectionIndices.size);
    // Decoding would replace the invalid bytes, and so could give two symbols the same name.
    else if (!isUtf8(getSectionBytes(file, section)))
      throwUnsupportedInput(file, `${describeSection(section)} holds a name that is not UTF-8`);
  }
  return { file, symbolTable, sectionIndices };
}

function mapSectionIndex({ file, sectionIndices }: ObjectTables, index: number, referrer: string): number {
  const section = getElfSection(file, index, referrer);
  return (
    sectionIndices.get(index) ??
    throwMalformedInput(file, `${referrer} refers to ${describeSection(section)}, which is neither code nor data`)
  );
}

function readSymbols(tables: ObjectTables): ObjectSymbol[] {
  const { file, symbolTable } = tables;
  if (symbolTable === undefined) return [];
  return readSymbolTable(file, symbolTable, 1).map((symbol, index) => {
    const description = `symbol ${index + 1}`;
    const firstGlobal = symbolTable.info;
    if ((symbol.binding === STB_LOCAL) !== index + 1 < firstGlobal) {
      const reason = `has binding ${symbol.binding}, but the non-local symbols start at index ${firstGlobal}`;
      throwMalformedInput(file, `${description} ${reason}`);
    }
    return symbol.section < 0 ? symbol : { ...symbol, section: mapSectionIndex(tables, symbol.section, description) };
  });
}

function checkSymbolReference(tables: ObjectTables, section: ElfSection, symbol: number, symbolCount: number): void {
  const { file, symbolTable } = tables;
  if (section.link !== symbolTable?.index)
    throwMalformedInput(file, `${describeSection(section)} links to section ${section.link}, not to the symbol table`);
  if (symbol >= symbolCount)
    throwMalformedInput(
      file,
      `${describeSection(section)} refers to symbol ${symbol + 1}, but the last is ${symbolCount}`,
    );
}

function readRelocations(tables: ObjectTables, table: ElfSection, symbolCount: number): Relocation[] {
  const { file } = tables;
  const target = file.sections[table.info];
  const relocations = readRelocationTable(file, table);
  const targetSize = target.type === SHT_NOBITS || target.type === SHT_GROUP ? 0 : target.size;
  for (const { offset, symbol } of relocations) {
    checkSymbolReference(tables, table, symbol, symbolCount);
    // The offsets in a compressed section refer to its uncompressed contents.
    if (offset > (target.flags & SHF_COMPRESSED ? Number.MAX_SAFE_INTEGER : targetSize)) {
      const reason = `has a relocation at offset ${offset}, but only ${targetSize} bytes of contents`;
      throwMalformedInput(file, `${describeSection(target)} ${reason}`);
    }
  }
  return relocations;
}

function readGroup(tables: ObjectTables, section: ElfSection, symbolCount: number): SectionGroup {
  const { file } = tables;
  const description = describeSection(section);
  const [flags, ...members] = readUint32Table(file, section);
  if (flags === undefined) throwMalformedInput(file, `${description} is an empty group`);
  if (section.info === 0) throwMalformedInput(file, `${description} is a group without a signature symbol`);
  checkSymbolReference(tables, section, section.info - 1, symbolCount);
  return {
    signature: section.info - 1,
    flags,
    // A relocation table belongs to the group of the section that it applies to.
    members: members
      .filter((index) => !isRelocationTable(getElfSection(file, index, description)))
      .map((index) => mapSectionIndex(tables, index, description)),
  };
}

function readSection(tables: ObjectTables, section: ElfSection, symbolCount: number): ObjectSection {
  const { file, symbolTable } = tables;
  const { name, type, flags, entrySize, size } = section;
  const description = describeSection(section);
  const alignment = section.alignment || 1;
  if (![flags, entrySize, size, alignment].every(Number.isSafeInteger))
    throwUnsupportedInput(file, `the header of ${description} has a field above 2^53`);
  if ((BigInt(alignment) & BigInt(alignment - 1)) !== 0n)
    throwMalformedInput(file, `the alignment of ${description} is ${alignment}, expected a power of two`);
  const common = { name, type, flags, entrySize, alignment, relocations: [] };
  if (type === SHT_GROUP)
    return { ...common, size: 0, bytes: new Uint8Array(0), group: readGroup(tables, section, symbolCount) };
  // Other relocation formats, such as LLVM's CREL, name their target section in sh_info.
  if (section.info !== 0) throwUnsupportedInput(file, `${description} has the unsupported type 0x${type.toString(16)}`);
  const contents = getSectionBytes(file, section);
  const bytes = new Uint8Array(contents.buffer, contents.byteOffset, contents.length);
  if (section.link === 0) return { ...common, size, bytes };
  const link = section.link === symbolTable?.index ? 'symbols' : mapSectionIndex(tables, section.link, description);
  return { ...common, size, bytes, link };
}

/** The sections of the result are views of `input.bytes`. Throws `DiagnosticError` if `input` is malformed or unsupported. */
export function readElfObject(input: BinaryInput): MachineCode {
  const file = parseElf(input);
  if (!file.isRelocatable) throwUnsupportedInput(file, 'it is not a relocatable object');
  if (file.sections.length === 0) throwMalformedInput(file, 'it has no section header table');
  const tables = findObjectTables(file);
  const symbols = readSymbols(tables);
  const sections = Array.from(tables.sectionIndices.keys(), (index) =>
    readSection(tables, file.sections[index], symbols.length),
  );
  for (const table of file.sections.filter(isRelocationTable)) {
    const index = mapSectionIndex(tables, table.info, describeSection(table));
    const relocations = readRelocations(tables, table, symbols.length);
    if (relocations.length === 0) continue;
    if (sections[index].relocations.length > 0)
      throwUnsupportedInput(file, `${describeSection(file.sections[table.info])} has more than one relocation table`);
    sections[index] = { ...sections[index], relocations, ...(table.type === SHT_REL && { hasImplicitAddends: true }) };
  }
  return { format: file.format, sections, symbols };
}
