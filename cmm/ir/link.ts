/** Symbol resolution across modules, and the linking of modules into one. */
import { createInputError, type Diagnostic, DiagnosticError } from '../diagnostic';
import type { Module, Sym } from './ir';
import { forEachDefinition, getSymbolKey, substituteSymbols } from './symbols';

export interface NamedModule {
  /** Identifies the module in the keys of its local symbols and in errors, so no two inputs have the same. */
  readonly name: string;
  readonly module: Module;
}

export interface SymbolResolution {
  /** One symbol for each key, in the order of first occurrence. A symbol that no input defines is imported. */
  readonly symbols: readonly Sym[];
  /** For each input, indexed by the ids of its symbols, the elements of `symbols` that they resolve to. */
  readonly symbolsByInput: readonly (readonly Sym[])[];
}

interface SymbolCandidate {
  readonly id: number;
  /** The definition if there is one, and otherwise the most specific declaration. */
  symbol: Sym;
  /** The name of the input that `symbol` belongs to. */
  inputName: string;
  isDefined: boolean;
}

function toLinkedSymbol({ id, symbol, inputName, isDefined }: SymbolCandidate): Sym {
  const { name, linkage, kind, origin = inputName } = symbol;
  if (linkage === 'local') return { id, name, linkage, kind, origin };
  return { id, name, linkage: isDefined ? linkage : 'imported', kind };
}

/** Throws `DiagnosticError`, with one diagnostic for each duplicate definition. */
export function resolveSymbols(inputs: readonly NamedModule[]): SymbolResolution {
  const candidates = new Map<string, SymbolCandidate>();
  const inputNames = new Set<string>();
  const errors: Diagnostic[] = [];
  const idsByInput = inputs.map(({ name: inputName, module }) => {
    if (inputNames.has(inputName)) throw new DiagnosticError(createInputError(`two modules are named ${inputName}`));
    inputNames.add(inputName);
    const definedSymbols = new Set<Sym>();
    forEachDefinition(module, (symbol) => definedSymbols.add(symbol));
    return module.symbols.map((symbol) => {
      const key = getSymbolKey(symbol, inputName);
      const isDefined = definedSymbols.has(symbol);
      const known = candidates.get(key);
      const id = known?.id ?? candidates.size;
      if (known?.isDefined && isDefined) {
        errors.push(createInputError(`\`${symbol.name}\` is defined in both ${known.inputName} and ${inputName}`));
      } else if (known === undefined || isDefined || (!known.isDefined && known.symbol.kind === 'data')) {
        // A module that only takes an imported symbol's address declares it as data, so any other kind takes precedence.
        candidates.set(key, { id, symbol, inputName, isDefined });
      }
      return id;
    });
  });
  if (errors.length > 0) throw new DiagnosticError(...errors);
  const symbols = [...candidates.values()].map(toLinkedSymbol);
  return { symbols, symbolsByInput: idsByInput.map((ids) => ids.map((id) => symbols[id])) };
}

/**
 * Links modules for one target and ABI into one module, with their procedures and data in the order of `inputs`. Every
 * symbol keeps its name and its key. Throws `DiagnosticError`.
 */
export function linkModules(inputs: readonly NamedModule[]): Module {
  const { symbols, symbolsByInput } = resolveSymbols(inputs);
  const modules = inputs.map(({ module }, index) => substituteSymbols(module, symbolsByInput[index]));
  return { symbols, procs: modules.flatMap(({ procs }) => procs), data: modules.flatMap(({ data }) => data) };
}
