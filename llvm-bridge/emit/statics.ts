/** Data sections and info tables. */

import { createInputError, DiagnosticError } from '../../cmm/diagnostic';
import { encodeInfoTable } from '../../cmm/ir/info-table';
import type { DataDefinition, EntryPoint, StaticItem } from '../../cmm/ir/ir';
import { isRetainedSection, isWritableSection } from '../../cmm/ir/sections';
import { getStaticItemsSize } from '../../cmm/ir/traverse';
import { mayHaveMarker } from '../large-literals';
import { getLlvmMachine } from '../machines';
import { formatConstant, formatGlobalName, formatLlvmType, quoteBytes, quoteString } from './syntax';
import { formatLinkage, type ModuleEmitter } from './unit';

/**
 * The section of the info tables that the mangler will move. Each is labelled with its entry's name and `TABLE_SUFFIX`.
 */
export const TABLE_SECTION = '.cmmc.tables';
export const TABLE_SUFFIX = '..table';

function formatField(item: StaticItem, unit: ModuleEmitter): [type: string, value: string] {
  switch (item.kind) {
    case 'literal':
      return [formatLlvmType(item.type), formatConstant(item.type, item.value)];
    case 'address':
      return ['ptr', unit.formatAddress(item.symbol, item.offset)];
    case 'relative': {
      const { word } = unit;
      const to = `${word} ptrtoint (ptr ${unit.formatAddress(item.symbol, item.offset)} to ${word})`;
      const difference = `sub (${to}, ${word} ptrtoint (ptr ${unit.referToSymbol(item.base)} to ${word}))`;
      const type = formatLlvmType(item.type);
      return [type, type === word ? difference : `trunc (${word} ${difference} to ${type})`];
    }
    case 'bytes':
      return [`[${item.bytes.length} x i8]`, `c${quoteBytes(item.bytes)}`];
    case 'zeros':
      return [`[${item.count} x i8]`, 'zeroinitializer'];
  }
}

function formatAggregate(items: readonly StaticItem[], unit: ModuleEmitter): string {
  const fields = items.map((item) => formatField(item, unit));
  // LLVM raises a global's alignment to that of its type, which is 1 for a packed structure.
  const isVector = items[0]?.kind === 'literal' && items[0].type.lanes > 1;
  if (fields.length === 1 && !isVector) return fields[0].join(' ');
  return `<{${fields.map(([type]) => type).join(',')}}> <{${fields.map((each) => each.join(' ')).join(',')}}>`;
}

/** A Mach-O section name is prefixed by its segment's name. Throws `DiagnosticError` if either name is too long. */
function getSectionSpecifier(name: string, { options }: ModuleEmitter): string {
  if (options.target.format !== 'macho') return name;
  const specifier = name.includes(',') ? name : `__DATA,${name}`;
  if (/^[^,]{1,16},[^,]{1,16}(,|$)/.test(specifier)) return specifier;
  throw new DiagnosticError(
    createInputError(`Mach-O names a segment or a section with 1 to 16 characters, unlike "${name}"`),
  );
}

/** `relocated` is the result of `findRelocatedSections`. */
export function emitData(
  { symbol, section, align, items }: DataDefinition,
  unit: ModuleEmitter,
  relocated: ReadonlySet<string>,
): string {
  const constant = !isWritableSection(section) && (typeof section === 'string' || !relocated.has(section.named));
  const unnamedAddress = section === 'cstring' ? 'unnamed_addr ' : '';
  const sectionClause =
    typeof section === 'string' ? '' : `, section ${quoteString(getSectionSpecifier(section.named, unit))}`;
  const alignment = Math.max(align, getLlvmMachine(unit.options.target).dataAlignment ?? 1);
  const opaque = mayHaveMarker(items) ? 'externally_initialized ' : '';
  const definition = `${unnamedAddress}${opaque}${constant ? 'constant' : 'global'} ${formatAggregate(items, unit)}`;
  return `${unit.defineSymbol(symbol)} = ${formatLinkage(symbol, 'private')} ${definition}${sectionClause}, align ${alignment}`;
}

/**
 * Prevents `llvm-link` from discarding unreferenced data in named sections. `llvm.used` also prevents the linker from
 * discarding a section, by the flag `SHF_GNU_RETAIN`.
 */
export function emitUsedLists(data: readonly DataDefinition[], unit: ModuleEmitter): string[] {
  const named = data.filter(({ section }) => typeof section !== 'string');
  const emitList = (name: string, isRetained: boolean): string[] => {
    const members = named.filter(({ section }) => isRetainedSection(section) === isRetained);
    const pointers = members.map(({ symbol }) => `ptr ${unit.referToSymbol(symbol)}`).join(', ');
    if (members.length === 0) return [];
    return [`@${name} = appending global [${members.length} x ptr] [${pointers}], section "llvm.metadata"`];
  };
  return [...emitList('llvm.used', true), ...emitList('llvm.compiler.used', false)];
}

/** An info table as the `prefix` clause of its function or, for the mangler, as a separate definition. */
export function emitInfoTable(
  { symbol, table }: EntryPoint,
  unit: ModuleEmitter,
): { clause: string; definition: string } {
  if (table === undefined) return { clause: '', definition: '' };
  const items = encodeInfoTable(table, symbol, unit.options.target);
  // LLVM aligns the start of the table, not the entry after it, so the padding precedes `items`.
  const count = -getStaticItemsSize(items) & (unit.options.target.codeAlignment - 1);
  const contents = formatAggregate(count === 0 ? items : [{ kind: 'zeros', count }, ...items], unit);
  if (unit.options.tables === 'prefix') return { clause: ` prefix ${contents}`, definition: '' };
  const name = formatGlobalName(symbol.name + TABLE_SUFFIX);
  // Nothing refers to it, so as an internal symbol LLVM would be free to drop it.
  const section = `${TABLE_SECTION}${unit.options.target.format === 'macho' ? ',__tables' : ''}`;
  return { clause: '', definition: `${name} = constant ${contents}, section "${section}", align 1\n` };
}
