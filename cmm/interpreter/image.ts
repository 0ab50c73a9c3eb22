/** The interpreter's loader: it assigns each symbol an address, and loads data and info tables. */

import { encodeInfoTable } from '../ir/info-table';
import type { BlockId, Module, Proc, StaticItem, Sym } from '../ir/ir';
import { resolveSymbols } from '../ir/link';
import { isWritableSection } from '../ir/sections';
import { getStaticItemSize, getStaticItemsSize } from '../ir/traverse';
import type { Target } from '../target';
import type { AllocatedRegion, InterpreterMemory } from './memory';

/** An entry block of a loaded procedure. */
export interface CodeLocation {
  readonly proc: Proc;
  readonly block: BlockId;
  /** The address of each symbol of its module, by id. */
  readonly addresses: readonly number[];
}

export interface ProgramImage {
  readonly code: ReadonlyMap<number, CodeLocation>;
  /** The address of each non-local symbol, defined or not, by name. */
  readonly globals: ReadonlyMap<string, number>;
  /** The names, by address, of the symbols that no module defines. */
  readonly externals: ReadonlyMap<number, string>;
}

interface RegionInitialiser {
  readonly region: AllocatedRegion;
  readonly items: readonly StaticItem[];
  readonly addresses: readonly number[];
  readonly constant: boolean;
}

function initialiseRegion(memory: InterpreterMemory, { region, items, addresses, constant }: RegionInitialiser): void {
  let address = region.start;
  for (const item of items) {
    if (item.kind === 'bytes') region.bytes.set(item.bytes, address - region.start);
    else if (item.kind === 'literal') memory.store(address, item.type, item.value);
    else if (item.kind !== 'zeros') {
      const base = item.kind === 'relative' ? addresses[item.base.id] : 0;
      memory.store(address, item.type, BigInt(addresses[item.symbol.id] + item.offset - base));
    }
    address += getStaticItemSize(item);
  }
  if (constant) region.access = 'read';
}

/** Throws `DiagnosticError` if two modules define one symbol. */
export function loadImage(modules: readonly Module[], memory: InterpreterMemory, target: Target): ProgramImage {
  const code = new Map<number, CodeLocation>();
  const externals = new Map<number, string>();
  const initialisers: RegionInitialiser[] = [];
  const { symbols, symbolsByInput } = resolveSymbols(
    modules.map((module, index) => ({ name: `module ${index + 1}`, module })),
  );
  const resolvedAddresses = new Array<number>(symbols.length);

  const addressTables = modules.map((module, index) => {
    const addresses: number[] = [];
    const defineSymbol = ({ id }: Sym, address: number): void => {
      resolvedAddresses[symbolsByInput[index][id].id] = address;
    };
    for (const proc of module.procs) {
      proc.blocks.forEach(({ entry }, block) => {
        if (entry === undefined) return;
        const items = encodeInfoTable(entry.table, entry.symbol, target);
        const size = getStaticItemsSize(items);
        const region = memory.allocate(`the info table of \`${entry.symbol.name}\``, size, target.codeAlignment, size);
        defineSymbol(entry.symbol, region.start + size);
        code.set(region.start + size, { proc, block, addresses });
        initialisers.push({ region, items, addresses, constant: true });
      });
    }
    for (const { symbol, section, align, items } of module.data) {
      const region = memory.allocate(`\`${symbol.name}\``, getStaticItemsSize(items), align);
      defineSymbol(symbol, region.start);
      initialisers.push({ region, items, addresses, constant: !isWritableSection(section) });
    }
    return addresses;
  });

  const globals = new Map<string, number>();
  for (const { id, name, linkage } of symbols) {
    if (resolvedAddresses[id] === undefined) {
      resolvedAddresses[id] = memory.allocate(`the undefined symbol \`${name}\``, 0, target.word.bytes).start;
      externals.set(resolvedAddresses[id], name);
    }
    if (linkage !== 'local') globals.set(name, resolvedAddresses[id]);
  }
  for (const [index, addresses] of addressTables.entries())
    for (const { id } of symbolsByInput[index]) addresses.push(resolvedAddresses[id]);

  for (const initialiser of initialisers) initialiseRegion(memory, initialiser);
  return { code, globals, externals };
}
