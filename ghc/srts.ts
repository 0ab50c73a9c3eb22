/**
 * Sorts the static reference tables, which list the static closures that a procedure keeps alive. The order of entries
 * is not significant, and GHC orders them by unique, which varies with `-j` and with the modules loaded earlier.
 */
import type { Address, DataDefinition, StaticItem } from '../cmm/ir/ir';
import { compareSymbolNames } from './symbols';

/** The entries are the consecutive addresses between a closure's header and its last word, the static link. */
function findFirstEntry({ items }: DataDefinition): number {
  let first = items.length - 1;
  while (first > 1 && items[first - 1].kind === 'address') first--;
  return first;
}

const isSrtInfo = (info: StaticItem | undefined): boolean =>
  info?.kind === 'address' && info.symbol.name.startsWith('stg_SRT_');

/** A static function's table is the payload of its closure. A static thunk has none. */
const isFunctionOrThunk = (info: StaticItem): boolean =>
  info.kind === 'address' &&
  info.symbol.kind === 'code' &&
  info.symbol.linkage !== 'imported' &&
  !info.symbol.name.endsWith('_con_info');

export function sortSrtEntries(data: readonly DataDefinition[]): void {
  // A long table is a chain: the first entry of each segment points to the next datum.
  let slots: { items: StaticItem[]; at: number }[] = [];
  for (let index = 0; index < data.length; index++) {
    const items = data[index].items as StaticItem[];
    if (items.length < 3 || !(isSrtInfo(items[0]) || isFunctionOrThunk(items[0]))) continue;
    const first = findFirstEntry(data[index]);
    const head = items[first];
    const isChained =
      isSrtInfo(items[0]) &&
      head.kind === 'address' &&
      head.symbol === data[index + 1]?.symbol &&
      isSrtInfo(data[index + 1].items[0]);
    for (let at = isChained ? first + 1 : first; at < items.length - 1; at++) slots.push({ items, at });
    if (isChained) continue;
    const entries = slots
      .map(({ items, at }) => items[at] as Address)
      .sort((a, b) => compareSymbolNames(a.symbol, b.symbol));
    slots.forEach(({ items, at }, rank) => {
      items[at] = entries[rank];
    });
    slots = [];
  }
}
