/** The symbols of a module. The kind of an imported one is inferred from how it is used. */
import type { Linkage, MutableSym, Sym, SymbolKind } from '../../ir/ir';
import type { SymbolsDeclaration } from '../syntax/ast';
import type { ModuleScope } from './scope';

export class SymbolTable {
  private readonly all: MutableSym[] = [];
  private readonly byName = new Map<string, Sym>();
  /** The symbols whose kind the program declares. They stay in the module even if nothing uses them. */
  private readonly declared = new Set<Sym>();
  private readonly retained = new Set<Sym>();
  private readonly generated = new Set<Sym>();
  private readonly counters = new Map<string, number>();

  constructor(private readonly scope: ModuleScope) {}

  private addSymbol(name: string, linkage: Linkage, kind: SymbolKind): Sym {
    const symbol = { id: this.all.length, name, linkage, kind };
    this.all.push(symbol);
    return symbol;
  }

  declareSymbols({ names, linkage, symbolKind }: SymbolsDeclaration): void {
    for (const { name } of names) {
      const symbol: MutableSym = this.getSymbol(name);
      symbol.linkage = linkage;
      symbol.kind = symbolKind;
      this.declared.add(symbol);
    }
  }

  getSymbol(name: string): Sym {
    let symbol = this.byName.get(name);
    if (symbol !== undefined) return symbol;
    const global = this.scope.globals.get(name);
    if (global === undefined) {
      symbol = this.addSymbol(name, 'imported', /_(info|fast|slow)$/.test(name) ? 'code' : 'data');
    } else {
      const { declaration } = global;
      const linkage =
        declaration.kind === 'entry' ? 'local' : 'linkage' in declaration ? declaration.linkage : undefined;
      symbol = this.addSymbol(name, linkage ?? 'exported', global.kind === 'code' ? 'code' : 'data');
    }
    this.byName.set(name, symbol);
    return symbol;
  }

  /** Records that a symbol is jumped to or called from C. */
  recordUse(symbol: MutableSym, kind: 'code' | 'function'): Sym {
    if (symbol.linkage === 'imported' && !this.declared.has(symbol) && symbol.kind !== 'function') symbol.kind = kind;
    return symbol;
  }

  /** Keeps a symbol that no code or data references. */
  retainSymbol(symbol: Sym): void {
    this.retained.add(symbol);
  }

  /** A new local symbol. */
  generateSymbol(prefix: string, kind: SymbolKind): Sym {
    const number = (this.counters.get(prefix) ?? 0) + 1;
    this.counters.set(prefix, number);
    const symbol = this.addSymbol(`${prefix}.${number}`, 'local', kind);
    this.generated.add(symbol);
    return symbol;
  }

  /** The symbols so far, of which `finish` keeps those that are still used. */
  getAll(): Sym[] {
    return [...this.all];
  }

  isGenerated(symbol: Sym): boolean {
    return this.generated.has(symbol);
  }

  /** Numbers the symbols that the finished module references, and renames generated symbols that collide with user names. */
  finaliseSymbols(referenced: ReadonlySet<Sym>): Sym[] {
    const emitted = this.all.filter(
      (symbol) => referenced.has(symbol) || this.declared.has(symbol) || this.retained.has(symbol),
    );
    emitted.forEach((symbol, id) => {
      symbol.id = id;
      while (this.generated.has(symbol) && this.byName.has(symbol.name)) symbol.name += '_';
    });
    return emitted;
  }
}
