/** The identity of symbols, their definitions and references, and their replacement. */
import { address, block } from './construct';
import { forEachFieldSymbol, getRawItems, mapInfoTable } from './info-table';
import type { Block, DataDefinition, Expr, Module, Proc, StaticItem, Stmt, Sym } from './ir';
import { forEachOperand, forEachSubexpression, mapStmtOperands, mapTerminatorOperands, rewriteExpr } from './traverse';

/**
 * Identifies `symbol` of the module `moduleName` in the entire program. Linking does not change it. Names cannot
 * contain NUL, so the key of a local symbol differs from that of every other symbol.
 */
export const getSymbolKey = ({ name, linkage, origin }: Sym, moduleName: string): string =>
  linkage === 'local' ? `${name}\0${origin ?? moduleName}` : name;

interface Definitions {
  readonly procs: readonly Proc[];
  readonly data: readonly DataDefinition[];
}

export function forEachDefinition(module: Definitions, visit: (symbol: Sym) => void): void {
  for (const { symbol } of module.data) visit(symbol);
  for (const proc of module.procs) for (const { entry } of proc.blocks) if (entry !== undefined) visit(entry.symbol);
}

export function forEachReference(module: Definitions, visit: (symbol: Sym) => void): void {
  const visitStaticItems = (items: readonly StaticItem[]): void => {
    for (const item of items) if (item.kind === 'address' || item.kind === 'relative') visit(item.symbol);
  };
  const visitSubexpression = (subexpression: Expr): void => {
    if (subexpression.kind === 'address') visit(subexpression.symbol);
  };
  const visitExpr = (expr: Expr): void => forEachSubexpression(expr, visitSubexpression);
  for (const { items } of module.data) visitStaticItems(items);
  for (const proc of module.procs) {
    for (const { entry, body, terminator } of proc.blocks) {
      const table = entry?.table;
      if (table !== undefined) visitStaticItems(getRawItems(table));
      if (table?.kind === 'standard') forEachFieldSymbol(table, visit);
      for (const stmt of body) {
        if (stmt.kind === 'unwind' && stmt.value !== undefined) visitExpr(stmt.value);
        else forEachOperand(stmt, visitExpr);
      }
      forEachOperand(terminator, visitExpr);
    }
  }
}

/**
 * Returns `module` with `symbols[symbol.id]` in place of each symbol, and with `symbols` as its symbol table. Procedures
 * and data that mention no replaced symbol are shared with `module`.
 */
export function substituteSymbols(module: Module, symbols: readonly Sym[]): Module {
  if (symbols.every((symbol, id) => symbol === module.symbols[id])) return module;
  const mapSymbol = ({ id }: Sym): Sym => symbols[id];
  const mapItem = (item: StaticItem): StaticItem => {
    if (item.kind === 'relative') return { ...item, symbol: mapSymbol(item.symbol), base: mapSymbol(item.base) };
    return item.kind === 'address' ? address(item.type, mapSymbol(item.symbol), item.offset) : item;
  };
  const mapAddress = (expr: Expr): Expr => (expr.kind === 'address' ? (mapItem(expr) as Expr) : expr);
  const mapExpr = (expr: Expr): Expr => rewriteExpr(expr, mapAddress);
  const mapStmt = (stmt: Stmt): Stmt =>
    stmt.kind === 'unwind' ? { ...stmt, value: stmt.value && mapExpr(stmt.value) } : mapStmtOperands(stmt, mapExpr);
  const mapBlock = ({ entry, body, terminator }: Block): Block =>
    block(
      body.map(mapStmt),
      mapTerminatorOperands(terminator, mapExpr),
      entry && {
        ...entry,
        symbol: mapSymbol(entry.symbol),
        table: entry.table && mapInfoTable(entry.table, mapSymbol, mapItem),
      },
    );
  const isAffected = (procs: readonly Proc[], data: readonly DataDefinition[]): boolean => {
    let found = false;
    const visit = (symbol: Sym): void => {
      found ||= mapSymbol(symbol) !== symbol;
    };
    forEachDefinition({ procs, data }, visit);
    if (!found) forEachReference({ procs, data }, visit);
    return found;
  };
  return {
    symbols,
    procs: module.procs.map((proc) => (isAffected([proc], []) ? { ...proc, blocks: proc.blocks.map(mapBlock) } : proc)),
    data: module.data.map((datum) =>
      isAffected([], [datum]) ? { ...datum, symbol: mapSymbol(datum.symbol), items: datum.items.map(mapItem) } : datum,
    ),
  };
}

/** Returns `module` with the result of `transform` in place of each symbol. `transform` must preserve `id`. */
export const mapSymbols = (module: Module, transform: (symbol: Sym) => Sym): Module =>
  substituteSymbols(module, module.symbols.map(transform));

/**
 * The symbols of a linked module with their final names, for output that identifies symbols by name. A local symbol
 * whose name another symbol has gets a numeric suffix. No result has an `origin`.
 */
export function assignUniqueNames(symbols: readonly Sym[]): readonly Sym[] {
  if (symbols.every(({ origin }) => origin === undefined)) return symbols;
  const originalNames = new Set(symbols.map(({ name }) => name));
  const assignedNames = new Set(symbols.flatMap(({ name, linkage }) => (linkage === 'local' ? [] : name)));
  let suffix = 0;
  return symbols.map((symbol) => {
    if (symbol.linkage !== 'local') return symbol;
    let { name } = symbol;
    if (assignedNames.has(name)) {
      do name = `${symbol.name}.${++suffix}`;
      while (originalNames.has(name));
    }
    assignedNames.add(name);
    return { id: symbol.id, name, linkage: symbol.linkage, kind: symbol.kind };
  });
}
