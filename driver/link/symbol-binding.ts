/**
 * Note [Symbol binding]
 *
 * An executable that refers to a shared library's data may get a copy of it (a copy relocation), to which the dynamic
 * linker binds every reference. The datum exists once only if the library's own code loads its address from the global
 * offset table too. Such a symbol is `preemptible`.
 *
 * Some symbols cannot be copied: an entry with an info table, a static closure, and a datum at either end of a
 * link-time distance. They are `protected`, so the library binds to its own definition and linkers reject a copy.
 */

import { encodeInfoTable } from '../../cmm/ir/info-table';
import type { Module, StaticItem, Sym } from '../../cmm/ir/ir';
import { isStaticClosure } from '../../cmm/ir/sections';
import { mapSymbols } from '../../cmm/ir/symbols';
import type { CodegenOptions } from '../../cmm/options';
import { getRuntime } from '../../cmm/runtime';

/** GHC binds these within their library with `-Bsymbolic`, and its code generator relies on that. */
export const isHaskellSymbolName = (name: string): boolean => /_(closure|info|bytes|tbl|srt|slow)$/.test(name);

/** Returns `module` with `binding` set on the exported symbols of position-independent ELF code. */
export function assignSymbolBindings(module: Module, { pic, target, abi }: CodegenOptions): Module {
  if (!pic || target.format !== 'elf') return module;
  const { procs, data } = module;
  const bindings = new Map<Sym, Sym['binding']>();
  const assign = (symbol: Sym, binding: Sym['binding']): void => {
    if (
      symbol.linkage === 'exported' &&
      !(getRuntime(abi).linkDriver === 'haskell-compiler' && isHaskellSymbolName(symbol.name))
    )
      bindings.set(symbol, binding);
  };
  const distanceOperands = new Set<Sym>();
  const addDistanceOperands = (items: readonly StaticItem[]): void => {
    for (const item of items) if (item.kind === 'relative') distanceOperands.add(item.symbol).add(item.base);
  };
  for (const { blocks } of procs) {
    for (const { entry } of blocks) {
      if (entry?.table === undefined) continue;
      addDistanceOperands(encodeInfoTable(entry.table, entry.symbol, target));
      assign(entry.symbol, 'protected');
    }
  }
  for (const { items } of data) addDistanceOperands(items);
  for (const datum of data)
    assign(datum.symbol, isStaticClosure(datum) || distanceOperands.has(datum.symbol) ? 'protected' : 'preemptible');
  return mapSymbols(module, (symbol) => (bindings.has(symbol) ? { ...symbol, binding: bindings.get(symbol) } : symbol));
}
