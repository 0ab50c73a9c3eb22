import { IrBuilder } from './builder';
import { address, addSymbol, block } from './construct';
import type { Address, DataSection, MutableModule, ProcAttributes, StaticItem, Sym, SymbolKind } from './ir';
import type { Type } from './types';

/** Finds and adds the symbols that generated code refers to. Modifies `module.symbols` and `module.data` in place. */
export class SymbolResolver {
  private symbolsByName: Map<string, Sym> | undefined;

  constructor(
    private readonly module: Pick<MutableModule, 'symbols' | 'data'>,
    readonly word: Type,
  ) {}

  /** Imports `name` if the module has no such symbol. The local symbols of a linked module's inputs do not match. */
  getAddress(name: string, kind: SymbolKind, offset = 0): Address {
    this.symbolsByName ??= new Map(
      this.module.symbols.filter(({ origin }) => origin === undefined).map((symbol) => [symbol.name, symbol]),
    );
    const symbol = this.symbolsByName.get(name) ?? addSymbol(this.module, name, 'imported', kind);
    this.symbolsByName.set(name, symbol);
    return address(this.word, symbol, offset);
  }

  /** Starts a local procedure that has no info table. The caller adds it to the module. */
  defineProc(name: string, attributes: ProcAttributes): IrBuilder {
    const entry = { symbol: addSymbol(this.module, name, 'local', 'code'), table: undefined };
    return new IrBuilder({ attributes, locals: [], blocks: [block([], { kind: 'unreachable' }, entry)] }, this.word, 0);
  }

  /** Adds local data to the module. */
  defineData(name: string, section: DataSection, align: number, item: StaticItem): Address {
    const symbol = addSymbol(this.module, name, 'local', 'data');
    this.module.data.push({ symbol, section, align, items: [item] });
    return address(this.word, symbol);
  }

  /** Adds a null-terminated UTF-8 string to the module. */
  defineString(name: string, section: DataSection, text: string): Address {
    return this.defineData(name, section, 1, { kind: 'bytes', bytes: new TextEncoder().encode(`${text}\0`) });
  }
}
