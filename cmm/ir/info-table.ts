/**
 * Encodes and traverses info tables.
 *
 * Note [Info table layout]
 *
 * A table ends at its entry address. These are its fields, by rising address. Each reference is an offset from the entry.
 *
 *     prefix items
 *     slow entry, argument bitmap        words        a function with generic arguments
 *     SRT                                word         if not inline: present if there is an SRT or generic arguments
 *     argument pattern, arity            half words   a function
 *     description                        word         a constructor
 *     type name, description             words        with profiling
 *     layout                             word         two half-word counts, a bitmap or a selector offset
 *     closure type                       half word
 *     tag, inline SRT or SRT flag        half word
 */
import type { Target } from '../target';
import { literal } from './construct';
import type { InfoTable, StackBitmap, StandardInfoTable, StaticItem, Sym } from './ir';
import { bits16, bits32, type Type } from './types';

export const NO_ITEMS: readonly StaticItem[] = [];

const OFFSET_PADDING = literal(bits32, 0);

/** Only x86-64 stores the SRT's offset in the last half word. Elsewhere that is a flag, and the offset is a field. */
export const hasInlineSrt = (target: Target): boolean => target.architecture === 'x86_64';

export const getHalfWord = (word: Type): Type => (word.bits === 64 ? bits32 : bits16);

/** The number of low bits in which a small bitmap holds its word count. */
export const getBitmapShift = (word: Type): number => (word.bits === 64 ? 6 : 5);

export const getMaxSmallBitmapWords = (word: Type): number => word.bits - getBitmapShift(word);

function pushOffset(items: StaticItem[], symbol: Sym | undefined, base: Sym, type: Type, word: Type): void {
  if (symbol === undefined) items.push(literal(word, 0));
  else if (type === word) items.push({ kind: 'relative', type, symbol, offset: 0, base });
  else items.push({ kind: 'relative', type, symbol, offset: 0, base }, OFFSET_PADDING);
}

function pushBitmap(items: StaticItem[], bitmap: StackBitmap, base: Sym, offsetType: Type, word: Type): void {
  if (bitmap.kind === 'largeBitmap') pushOffset(items, bitmap.symbol, base, offsetType, word);
  else items.push(literal(word, (bitmap.nonPointerMask << BigInt(getBitmapShift(word))) | BigInt(bitmap.wordCount)));
}

/** The items that precede the entry `base`, or none without a `table`. See Note [Info table layout]. */
export function encodeInfoTable(table: InfoTable | undefined, base: Sym, target: Target): readonly StaticItem[] {
  if (table === undefined) return NO_ITEMS;
  if (table.kind === 'raw') return table.items;
  const { word } = target;
  const { layout, srt, extra, profiling } = table;
  const halfWord = getHalfWord(word);
  const offsetType = table.hasNarrowOffsets ? bits32 : word;
  const isSrtInline = hasInlineSrt(target);
  const generic = extra?.kind === 'function' ? extra.generic : undefined;
  const items = table.prefix.slice();
  if (generic !== undefined) {
    pushOffset(items, generic.slowEntry, base, offsetType, word);
    pushBitmap(items, generic.bitmap, base, offsetType, word);
  }
  if (!isSrtInline && (srt !== undefined || generic !== undefined)) pushOffset(items, srt, base, offsetType, word);
  if (extra?.kind === 'function') items.push(literal(halfWord, extra.argumentPattern), literal(halfWord, extra.arity));
  else if (extra !== undefined) pushOffset(items, extra.description, base, offsetType, word);
  if (profiling !== undefined) {
    pushOffset(items, profiling.typeName, base, offsetType, word);
    pushOffset(items, profiling.description, base, offsetType, word);
  }
  if (layout.kind === 'payload')
    items.push(literal(halfWord, layout.pointerCount), literal(halfWord, layout.nonPointerCount));
  else if (layout.kind === 'selector') items.push(literal(word, layout.wordOffset));
  else pushBitmap(items, layout, base, offsetType, word);
  items.push(literal(halfWord, table.closureType));
  if (extra?.kind === 'constructor') items.push(literal(halfWord, extra.tag));
  else if (srt !== undefined && isSrtInline)
    items.push({ kind: 'relative', type: halfWord, symbol: srt, offset: 0, base });
  else items.push(literal(halfWord, srt === undefined ? 0 : 1));
  return items;
}

/** Returns `table` with `items` added at its lowest address. */
export function prependTableItems(table: InfoTable | undefined, items: readonly StaticItem[]): InfoTable {
  if (table?.kind === 'standard') return { ...table, prefix: [...items, ...table.prefix] };
  return { kind: 'raw', items: [...items, ...(table?.items ?? [])] };
}

/** The items of `table` that have no standard meaning. */
export const getRawItems = (table: InfoTable): readonly StaticItem[] =>
  table.kind === 'raw' ? table.items : table.prefix;

/** Visits the symbols that the fields of `table` refer to. Those in `table.prefix` are not visited. */
export function forEachFieldSymbol(
  { layout, srt, extra, profiling }: StandardInfoTable,
  visit: (symbol: Sym) => void,
): void {
  if (layout.kind === 'largeBitmap') visit(layout.symbol);
  if (srt !== undefined) visit(srt);
  if (extra?.kind === 'constructor') visit(extra.description);
  else if (extra?.generic !== undefined) {
    visit(extra.generic.slowEntry);
    if (extra.generic.bitmap.kind === 'largeBitmap') visit(extra.generic.bitmap.symbol);
  }
  if (profiling?.typeName !== undefined) visit(profiling.typeName);
  if (profiling?.description !== undefined) visit(profiling.description);
}

/** Returns `table` with `mapSymbol` applied to the symbol of each field, and `mapItem` to each raw item. */
export function mapInfoTable(
  table: InfoTable,
  mapSymbol: (symbol: Sym) => Sym,
  mapItem: (item: StaticItem) => StaticItem,
): InfoTable {
  if (table.kind === 'raw') return { kind: 'raw', items: table.items.map(mapItem) };
  const { layout, srt, profiling } = table;
  const mapBitmap = (bitmap: StackBitmap): StackBitmap =>
    bitmap.kind === 'largeBitmap' ? { ...bitmap, symbol: mapSymbol(bitmap.symbol) } : bitmap;
  let { extra } = table;
  if (extra?.kind === 'constructor') extra = { ...extra, description: mapSymbol(extra.description) };
  else if (extra?.generic !== undefined) {
    const { bitmap, slowEntry } = extra.generic;
    extra = { ...extra, generic: { bitmap: mapBitmap(bitmap), slowEntry: mapSymbol(slowEntry) } };
  }
  return {
    ...table,
    layout: layout.kind === 'largeBitmap' ? mapBitmap(layout) : layout,
    srt: srt && mapSymbol(srt),
    extra,
    profiling: profiling && {
      typeName: profiling.typeName && mapSymbol(profiling.typeName),
      description: profiling.description && mapSymbol(profiling.description),
    },
    prefix: table.prefix.map(mapItem),
  };
}
