/** Turns GHC's labels into symbols whose names and order do not depend on its uniques. */
import type { Linkage, MutableSym, Sym, SymbolKind } from '../cmm/ir/ir';
import { throwMalformed, throwOutOfRange } from './reader';

const suffixes = ['_closure', '_info', '_con_info', '_bytes'];
const kinds: readonly SymbolKind[] = ['data', 'code', 'code', 'data'];

export const compareSymbolNames = (a: Sym, b: Sym): number => (a.name < b.name ? -1 : a.name > b.name ? 1 : 0);

/** Records that `symbol` is jumped to or called from C, which determines its kind unless the module defines it. */
export function inferImportKind(symbol: MutableSym, kind: SymbolKind): void {
  if (symbol.linkage === 'imported') symbol.kind = kind;
}

export class LabelTable {
  /** Until `finishSymbols`, a symbol's id is the index of the label that first named it. */
  private readonly labels: MutableSym[] = [];
  /** Different labels can have the same name, such as a C function that the runtime also calls. */
  private readonly symbolsByName = new Map<string, MutableSym>();
  /** By label index, the name suffix of a local label, whose full name is assigned at its definition. */
  private readonly localSuffixes: (string | undefined)[] = [];
  private readonly defined: MutableSym[] = [];
  private localCount = 0;

  /** Local names start with the prefix, so that a profile or a backtrace identifies the module. */
  constructor(private readonly prefix: string) {}

  private addSymbol(name: string, kind: SymbolKind, localSuffix: string | undefined): MutableSym {
    const symbol = { id: this.labels.length, name, linkage: 'imported' as Linkage, kind };
    this.labels.push(symbol);
    this.localSuffixes.push(localSuffix);
    return symbol;
  }

  private addNamedSymbol(name: string, kind: SymbolKind, localSuffix: string | undefined): void {
    const symbol = this.symbolsByName.get(name);
    if (symbol === undefined) {
      this.symbolsByName.set(name, this.addSymbol(localSuffix === undefined ? name : 'local', kind, localSuffix));
    } else {
      this.labels.push(symbol);
      this.localSuffixes.push(localSuffix);
    }
  }

  addAnonymousLabel(): void {
    this.addSymbol('data', 'data', '');
  }

  /** The label of a Haskell name. `moduleName` is its defining module, unless it is internal. */
  addNameLabel(form: number, name: string, moduleName: string | undefined): void {
    const suffix = suffixes[form] ?? throwOutOfRange('label form', form, suffixes.length);
    if (moduleName === undefined) this.addSymbol(name, kinds[form], suffix);
    else this.addNamedSymbol(`${moduleName}_${name}${suffix}`, kinds[form], undefined);
  }

  addFormattedLabel(isExternal: boolean, isCode: boolean, isForeign: boolean, name: string): void {
    const kind = isCode && isForeign ? 'function' : isCode || (!isForeign && name.endsWith('_info')) ? 'code' : 'data';
    this.addNamedSymbol(name, kind, isExternal ? undefined : name.slice(name.lastIndexOf('_')));
  }

  getSymbol(index: number): Sym {
    return this.labels[index] ?? throwOutOfRange('label', index, this.labels.length);
  }

  /** A return point is named after its procedure, `procedureName`. */
  defineSymbol(index: number, visible: boolean, kind: SymbolKind, procedureName?: string): Sym {
    const symbol: MutableSym = this.getSymbol(index);
    if (symbol.linkage !== 'imported') throwMalformed(`${symbol.name} is defined twice`);
    const localSuffix = this.localSuffixes[symbol.id];
    if (localSuffix !== undefined)
      symbol.name = `${procedureName ?? `${this.prefix}_${symbol.name}`}_${++this.localCount}${localSuffix}`;
    symbol.linkage = visible && localSuffix === undefined ? 'exported' : 'local';
    symbol.kind = kind;
    this.defined.push(symbol);
    return symbol;
  }

  /** The symbols: those defined, in that order, and then the imported ones by name. */
  finishSymbols(): Sym[] {
    const imported = this.labels.filter((symbol, index) => symbol.linkage === 'imported' && symbol.id === index);
    const missing = imported.find(({ id }) => this.localSuffixes[id] !== undefined);
    if (missing !== undefined) throwMalformed(`the local label ${missing.name} is not defined`);
    const symbols = this.defined.concat(imported.sort(compareSymbolNames));
    for (let id = 0; id < symbols.length; id++) symbols[id].id = id;
    return symbols;
  }
}
