/** Divides a module into partitions that are compiled separately and then linked into one object. */

import { createHash } from 'node:crypto';
import { getProcSize } from '../analysis/size';
import type { Module, Proc, Sym } from './ir';
import { assignUniqueNames, forEachDefinition, forEachReference, substituteSymbols } from './symbols';

/** A suffix that no other module of a program has, since no other exports these names. */
function computeModuleSuffix(module: Module): string {
  const exportedNames = module.symbols.filter(({ linkage }) => linkage === 'exported').map(({ name }) => name);
  const digest = createHash('sha256').update(exportedNames.join('\0')).digest();
  return `.${digest.readBigUInt64BE().toString(36)}`;
}

/** The local symbols that a partition references and does not define. */
function findCrossingLocals(partitions: readonly Module[]): Set<Sym> {
  const definingPartition = new Array<Module | undefined>(partitions[0].symbols.length);
  for (const part of partitions) {
    forEachDefinition(part, ({ id }) => {
      definingPartition[id] = part;
    });
  }
  const crossing = new Set<Sym>();
  for (const part of partitions) {
    forEachReference(part, (symbol) => {
      if (symbol.linkage === 'local' && definingPartition[symbol.id] !== part) crossing.add(symbol);
    });
  }
  return crossing;
}

/**
 * Returns one partition for each of `groups`, in which local symbols have their final names. The first has the data. A
 * local symbol that another partition references becomes hidden and gets the module's suffix.
 */
export function partitionModule(module: Module, groups: readonly Proc[][]): Module[] {
  const partitions = groups.map((procs, index) => ({ ...module, procs, data: index === 0 ? module.data : [] }));
  const crossing = partitions.length > 1 ? findCrossingLocals(partitions) : new Set<Sym>();
  const suffix = crossing.size > 0 ? computeModuleSuffix(module) : '';
  const symbols = assignUniqueNames(module.symbols).map(
    (symbol, id): Sym =>
      crossing.has(module.symbols[id]) ? { ...symbol, name: symbol.name + suffix, linkage: 'hidden' } : symbol,
  );
  return partitions.map((part) => substituteSymbols(part, symbols));
}

/** Divides procedures, in order, into the fewest chunks of similar size whose average size is at most `limit`. */
export function chunkProcs(procs: readonly Proc[], limit: number): Proc[][] {
  const sizes = procs.map(getProcSize);
  const total = sizes.reduce((sum, size) => sum + size, 0);
  const chunkSize = total / Math.ceil(total / limit);
  const chunks: Proc[][] = [];
  let precedingSize = 0;
  procs.forEach((proc, index) => {
    if (precedingSize >= chunkSize * chunks.length) chunks.push([]);
    chunks[chunks.length - 1].push(proc);
    precedingSize += sizes[index];
  });
  return chunks;
}
