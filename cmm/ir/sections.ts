/** The attributes of data sections, which the checker, the interpreter and both back ends must agree on. */
import type { DataDefinition, DataSection, StaticItem } from './ir';
import { getStaticItemSize } from './traverse';
import type { Type } from './types';

/** `reserved` sections have a format or flags that the toolchain defines, so they cannot hold a program's data. */
export type SectionClass = 'writable' | 'constant' | 'executable' | 'zeroed' | 'note' | 'reserved';

/** The special sections of the ELF gABI and of the GNU and LLVM toolchains. The first matching pattern applies. */
const classesByName: readonly (readonly [RegExp, SectionClass])[] = [
  [
    /^\.(tdata|tbss|ldata|lbss|lrodata|got|plt|rela?|llvm|cmmc|gnu|group|comment|eh_frame|eh_frame_hdr)(\.|$)/,
    'reserved',
  ],
  [/^\.(symtab|symtab_shndx|strtab|shstrtab|dynamic|dynsym|dynstr|hash)$/, 'reserved'],
  [/^(\.z?debug_|\.llvm_|\.rodata\.(str|cst)\d|\.note\.(GNU-|gnu\.property)|llvm\.metadata$)/, 'reserved'],
  [/^\.s?bss(\.|$)/, 'zeroed'],
  [/^\.(rodata(\.|1?$)|interp$)/, 'constant'],
  [/^\.(text(\.|$)|init$|fini$)/, 'executable'],
  [/^\.note/, 'note'],
];

export function getSectionClass(section: DataSection): SectionClass {
  if (typeof section !== 'string')
    return classesByName.find(([pattern]) => pattern.test(section.named))?.[1] ?? 'writable';
  return section === 'data' ? 'writable' : section === 'bss' ? 'zeroed' : 'constant';
}

export function isWritableSection(section: DataSection): boolean {
  const sectionClass = getSectionClass(section);
  return sectionClass === 'writable' || sectionClass === 'zeroed';
}

/** The runtime finds its sections by their `__start_` symbols, which do not keep them from lld's `--gc-sections`. */
export const isRetainedSection = (section: DataSection): boolean =>
  typeof section !== 'string' && section.named.startsWith('cmmc_');

export const isZeroItem = (item: StaticItem): boolean =>
  item.kind === 'zeros' ||
  (item.kind === 'literal' && item.value === 0n) ||
  (item.kind === 'bytes' && item.bytes.every((byte) => byte === 0));

export const hasAddressItem = (items: readonly StaticItem[]): boolean => items.some(({ kind }) => kind === 'address');

/** Why `section` cannot hold `items`, or undefined if it can. */
export function getSectionError(section: DataSection, items: readonly StaticItem[]): string | undefined {
  const name = typeof section === 'string' ? section : section.named;
  const sectionClass = getSectionClass(section);
  if (sectionClass === 'reserved') return `the section name "${name}" is reserved for the assembler and the linker`;
  if (sectionClass === 'zeroed' && !items.every(isZeroItem)) return `the section "${name}" holds only zeros`;
  if (sectionClass === 'note' && hasAddressItem(items)) return `the note section "${name}" cannot hold an address`;
  return undefined;
}

/** Why the collector cannot trace the words of `datum`, or undefined if it can. */
export function getRootsError({ section, align, items }: DataDefinition, word: Type): string | undefined {
  if (!isWritableSection(section)) return 'roots must be in a writable section, because the collector updates them';
  if (align < word.bytes) return `roots need an alignment of at least ${word.bytes}, not ${align}`;
  const isRoot = (item: StaticItem): boolean =>
    (item.kind === 'address' || isZeroItem(item)) && getStaticItemSize(item) % word.bytes === 0;
  return items.every(isRoot) ? undefined : 'each root must be a word that holds 0 or the address of a static closure';
}

/** Whether `datum` starts with an info pointer. */
export function isStaticClosure({ items: [header] }: DataDefinition): boolean {
  return header?.kind === 'address' && header.offset === 0 && header.symbol.name.endsWith('_info');
}
