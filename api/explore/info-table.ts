/** Formats an info table as the rows that the page shows. */
import type { InfoTable, Module, StackBitmap, StandardInfoTable, StaticItem, Sym } from '../../cmm/ir/ir';
import { getStaticItemSize, getStaticItemsSize } from '../../cmm/ir/traverse';
import { argumentPatterns, closureTypes } from '../../rts/abi';

export type TableRow = readonly [name: string, value: string];

/** The text of each string constant, quoted, by its symbol. Tables point to those for their names. */
export function collectStrings({ data }: Module): Map<string, string> {
  const strings = new Map<string, string>();
  for (const { symbol, section, items } of data) {
    if (section !== 'cstring' || items[0]?.kind !== 'bytes') continue;
    strings.set(symbol.name, JSON.stringify(Buffer.from(items[0].bytes).toString().replace(/\0$/, '')));
  }
  return strings;
}

function formatItem(item: StaticItem): string {
  if (item.kind === 'literal') return String(BigInt.asUintN(item.type.bytes * 8, item.value));
  if (item.kind === 'bytes') return Buffer.from(item.bytes).toString('hex');
  if (item.kind === 'zeros') return '0';
  return item.symbol.name + (item.offset === 0 ? '' : `${item.offset > 0 ? '+' : ''}${item.offset}`);
}

/** Lists `items` by their offsets from the entry. */
function formatRawItems(items: readonly StaticItem[]): TableRow[] {
  let nextOffset = -getStaticItemsSize(items);
  return items.map((item) => {
    const offset = nextOffset;
    nextOffset += getStaticItemSize(item);
    return [`At ${offset}`, formatItem(item)];
  });
}

function formatBitmap(bitmap: StackBitmap): string {
  if (bitmap.kind === 'largeBitmap') return `the bitmap ${bitmap.symbol.name}`;
  const formatWord = (index: number): string => ((bitmap.nonPointerMask >> BigInt(index)) & 1n ? 'word' : 'pointer');
  return Array.from({ length: bitmap.wordCount }, (_, index) => formatWord(index)).join(', ') || 'empty';
}

const formatSymbol = (symbol: Sym | undefined): string => symbol?.name ?? 'none';

function formatFields({ closureType, layout, srt, extra, profiling }: StandardInfoTable): TableRow[] {
  const rows: TableRow[] = [['Type', closureTypes[closureType] ?? String(closureType)]];
  if (layout.kind === 'payload')
    rows.push(['Pointers', String(layout.pointerCount)], ['Other words', String(layout.nonPointerCount)]);
  else if (layout.kind === 'selector') rows.push(['Selects word', String(layout.wordOffset)]);
  else rows.push(['Frame', formatBitmap(layout)]);
  if (profiling !== undefined)
    rows.push(['Description', formatSymbol(profiling.description)], ['Type name', formatSymbol(profiling.typeName)]);
  if (extra?.kind === 'constructor') return [...rows, ['Tag', String(extra.tag)], ['Name', extra.description.name]];
  if (extra !== undefined) {
    const { arity, argumentPattern, generic } = extra;
    rows.push(['Arity', String(arity)], ['Arguments', `ARG_${argumentPatterns[argumentPattern] ?? argumentPattern}`]);
    if (generic !== undefined)
      rows.push(['On the stack', formatBitmap(generic.bitmap)], ['Slow entry', generic.slowEntry.name]);
  }
  return [...rows, ['SRT', formatSymbol(srt)]];
}

/** A symbol that is in `strings` is shown as its text. */
export function formatInfoTable(table: InfoTable, strings: ReadonlyMap<string, string>): TableRow[] {
  const rows = table.kind === 'raw' ? formatRawItems(table.items) : formatFields(table);
  return rows.map(([name, value]) => [name, strings.get(value) ?? value]);
}
