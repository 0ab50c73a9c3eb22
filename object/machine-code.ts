/**
 * Relocatable machine code as a plain value: the result of the direct back end and of reading an object file.
 * Types and flags have the values of the ELF gABI, and relocation types those of the target's psABI.
 */

/** A 64-bit integer. It is a `bigint` only if it is not a safe integer. */
export type WideInteger = number | bigint;

export interface MachineCode {
  readonly format: ObjectFormat;
  /** Excludes the symbol, string and relocation tables, which a writer derives. */
  readonly sections: readonly ObjectSection[];
  /** Local symbols precede all others. */
  readonly symbols: readonly ObjectSymbol[];
}

export interface ObjectFormat {
  /** `e_machine`. */
  readonly machine: number;
  readonly wordBytes: 4 | 8;
  readonly bigEndian: boolean;
  /** `e_flags`, such as the float ABI on Arm and RISC-V. */
  readonly flags: number;
  readonly osAbi: number;
  readonly abiVersion: number;
}

export interface SectionAttributes {
  /** An `SHT_` value. */
  readonly type: number;
  /** `SHF_` bits. */
  readonly flags: number;
  /** The size in bytes of each entry of a table or a mergeable section, or 0. */
  readonly entrySize: number;
}

export interface ObjectSection extends SectionAttributes {
  readonly name: string;
  /** A power of two. */
  readonly alignment: number;
  /** The length of `bytes`, except in an `SHT_NOBITS` section, whose `bytes` are empty. */
  readonly size: number;
  /** May be a view of a larger buffer, such as the file that was read. */
  readonly bytes: Uint8Array;
  readonly relocations: readonly Relocation[];
  /** Whether addends are stored in the relocated fields, as on i686 and Arm. `Relocation.addend` is then 0. */
  readonly hasImplicitAddends?: boolean;
  /** What the contents depend on: the index of a section, as for `SHF_LINK_ORDER`, or the order of the symbols. */
  readonly link?: number | 'symbols';
  /** The contents of an `SHT_GROUP` section, whose `bytes` are empty. */
  readonly group?: SectionGroup;
}

/** Sections that the linker retains or discards together. */
export interface SectionGroup {
  /** The index of the symbol whose name identifies the group. */
  readonly signature: number;
  /** `GRP_` bits. */
  readonly flags: number;
  /** Section indices. */
  readonly members: readonly number[];
}

export interface Relocation {
  /** The offset of the field in its section. */
  readonly offset: number;
  readonly type: number;
  /** An index into `MachineCode.symbols`, or `NO_SYMBOL`. */
  readonly symbol: number;
  readonly addend: WideInteger;
}

export interface ObjectSymbol {
  /** Empty for an `STT_SECTION` symbol. */
  readonly name: string;
  /** An `STB_` value. */
  readonly binding: number;
  /** An `STT_` value. */
  readonly type: number;
  /** An `STV_` value. */
  readonly visibility: number;
  /** The other bits of `st_other`, which the psABI defines. */
  readonly targetFlags: number;
  /** A section index, `UNDEFINED_SECTION`, or the negation of a reserved ELF index, such as `ABSOLUTE_SECTION`. */
  readonly section: number;
  /** The offset in the section, the value of an absolute symbol, or the alignment of a common one. */
  readonly value: WideInteger;
  readonly size: WideInteger;
}

export const NO_SYMBOL = -1;

export const UNDEFINED_SECTION = -1;
export const ABSOLUTE_SECTION = -0xfff1;
export const COMMON_SECTION = -0xfff2;

export const SHT_PROGBITS = 1;
export const SHT_NOTE = 7;
export const SHT_NOBITS = 8;
export const SHT_INIT_ARRAY = 14;
export const SHT_FINI_ARRAY = 15;
export const SHT_PREINIT_ARRAY = 16;
export const SHT_GROUP = 17;

export const SHF_WRITE = 0x1;
export const SHF_ALLOC = 0x2;
export const SHF_EXECINSTR = 0x4;
export const SHF_MERGE = 0x10;
export const SHF_STRINGS = 0x20;
export const SHF_GROUP = 0x200;
export const SHF_COMPRESSED = 0x800;
export const SHF_GNU_RETAIN = 0x200000;

export const STB_LOCAL = 0;
export const STB_GLOBAL = 1;

export const STT_NOTYPE = 0;
export const STT_OBJECT = 1;
export const STT_FUNC = 2;
export const STT_SECTION = 3;

export const STV_DEFAULT = 0;
export const STV_HIDDEN = 2;
export const STV_PROTECTED = 3;
