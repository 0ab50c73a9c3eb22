/** Finds the likely targets of an unknown call: the functions that the module passes to the calling procedure. */

import { getDisplacement } from '../../cmm/analysis/stack-use';
import type { Expr, Module, Proc, Sym } from '../../cmm/ir/ir';
import { Hp, type VariableId } from '../../cmm/ir/registers';

export interface ClosureArgument {
  readonly code: Sym;
  /** For a function, its arity. */
  readonly tag: number;
}

/** For each procedure's symbol, the closures with code in this module that are allocated or named for a call of it. */
export function findClosureArguments(module: Module): Map<Sym, ClosureArgument[]> {
  const statics = new Map(module.data.map(({ symbol, items }) => [symbol, items[0]]));
  const argumentsByCallee = new Map<Sym, ClosureArgument[]>();
  const visit = ({ body, terminator }: Proc['blocks'][number]): void => {
    if (terminator.kind !== 'jump' || terminator.target.kind !== 'address') return;
    const heap = new Map<number | undefined, Expr>();
    const values = new Map<VariableId, Expr>();
    for (const stmt of body) {
      if (stmt.kind === 'store') heap.set(getDisplacement(stmt.address, Hp), stmt.value);
      else if (stmt.kind === 'assign') values.set(stmt.target.id, stmt.value);
    }
    for (const id of terminator.live) {
      const value = values.get(id);
      const offset = value?.kind === 'address' ? value.offset : value && getDisplacement(value, Hp);
      if (value === undefined || offset === undefined) continue;
      const tag = offset & (value.type.bytes - 1);
      const header = value.kind === 'address' ? statics.get(value.symbol) : heap.get(offset - tag);
      if (
        header?.kind !== 'address' ||
        header.symbol.linkage === 'imported' ||
        header.symbol.name.endsWith('_con_info')
      )
        continue;
      const known = argumentsByCallee.get(terminator.target.symbol) ?? [];
      argumentsByCallee.set(terminator.target.symbol, known);
      if (known.length < 8 && !known.some(({ code }) => code === header.symbol))
        known.push({ code: header.symbol, tag });
    }
  };
  for (const proc of module.procs) proc.blocks.forEach(visit);
  return argumentsByCallee;
}
