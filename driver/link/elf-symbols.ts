/** Reads the symbols of ELF objects, archives and shared libraries, so that no check depends on one linker's reports. */
import { readFileSync } from 'node:fs';
import { isArchive, readArchive } from '../../object/archive';
import type { BinaryInput } from '../../object/binary-input';
import { isElf, parseElf, readDynamicDependencies, readGlobalSymbols } from '../../object/elf-parser';
import { SHF_EXECINSTR, STT_OBJECT, STV_DEFAULT, UNDEFINED_SECTION, type WideInteger } from '../../object/machine-code';
import { runFileOperation } from '../../support/files';

export interface ElfSymbol {
  readonly name: string;
  readonly isDefined: boolean;
  /** Whether it is an object of default visibility, defined outside executable sections. */
  readonly isPreemptibleData: boolean;
  readonly value: WideInteger;
}

export interface ElfFile {
  /** `linked` is an executable or a shared library. `other` is a linker script, bitcode or a thin archive. */
  readonly kind: 'object' | 'archive' | 'linked' | 'other';
  /** The global symbols: the dynamic ones of a linked file, and those of all members of an archive. */
  readonly symbols: readonly ElfSymbol[];
  readonly sectionNames: readonly string[];
  /** The `DT_NEEDED` entries. */
  readonly dependencies: readonly string[];
  /** The directories of `DT_RUNPATH` and `DT_RPATH`. */
  readonly runPaths: readonly string[];
}

const OTHER: ElfFile = { kind: 'other', symbols: [], sectionNames: [], dependencies: [], runPaths: [] };

function summariseElf(input: BinaryInput): ElfFile {
  if (!isElf(input.bytes)) return OTHER;
  const file = parseElf(input);
  const { sections } = file;
  if (sections.length === 0) return OTHER;
  const symbols = readGlobalSymbols(file).map(({ name, type, visibility, section, value }): ElfSymbol => {
    const isDefined = section !== UNDEFINED_SECTION;
    const isInCode = section >= 0 && (sections[section].flags & SHF_EXECINSTR) !== 0;
    const isPreemptibleData = isDefined && type === STT_OBJECT && !isInCode && visibility === STV_DEFAULT;
    return { name, isDefined, isPreemptibleData, value };
  });
  return {
    kind: file.isRelocatable ? 'object' : 'linked',
    symbols,
    sectionNames: sections.map(({ name }) => name),
    ...readDynamicDependencies(file),
  };
}

/** Throws `DiagnosticError` if `path` is unreadable or malformed. */
export function readElfFile(path: string): ElfFile {
  const input = { name: path, bytes: runFileOperation(`read ${path}`, () => readFileSync(path)) };
  if (!isArchive(input.bytes)) return summariseElf(input);
  const members = readArchive(input).members.map(summariseElf);
  const symbols = members.flatMap((member) => member.symbols);
  return { ...OTHER, kind: 'archive', symbols, sectionNames: members.flatMap((member) => member.sectionNames) };
}

export const definesSymbol = ({ symbols }: ElfFile, name: string): boolean =>
  symbols.some((symbol) => symbol.isDefined && symbol.name === name);

export const importsSymbol = ({ symbols }: ElfFile, name: string): boolean =>
  symbols.some((symbol) => !symbol.isDefined && symbol.name === name);
