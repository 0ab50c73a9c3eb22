/** The state that the front end's passes share for one module: symbols, data, and info tables that still lack their SRTs. */

import { type Abi, getHeaderBytes } from '../../abi';
import { address, literal, register } from '../../ir/construct';
import { InfoTableDecoder } from '../../ir/decode-info-table';
import { createInfoTableAbi, type InfoTableAbi } from '../../ir/info-table-abi';
import type { Address, DataDefinition, DataSection, InfoTable, StaticItem, Sym, Variable } from '../../ir/ir';
import { BaseReg, CurrentTSO, Sp, SpLim, type VariableId } from '../../ir/registers';
import type { Type } from '../../ir/types';
import { findInfoTableViolations } from '../../ir/verify-info-table';
import type { Target } from '../../target';
import type { SymbolTable } from '../infer/symbols';

/** Makes an info table, given the static closure that keeps alive what its code may use. */
export type InfoTableBuilder = (srt: Sym | undefined) => InfoTable | undefined;

export class ModuleOutput {
  readonly word: Type;
  readonly data: DataDefinition[] = [];
  readonly tables = new Map<Sym, InfoTableBuilder>();
  /** The tables of static thunks. */
  readonly cafTables = new Set<Sym>();
  /** Whether the program itself handles an address in the stack or in the register table. */
  exposesStackAddresses = false;
  private readonly infoTableAbi: InfoTableAbi;
  private readonly strings = new Map<string, Sym>();

  constructor(
    readonly target: Target,
    readonly abi: Abi,
    readonly debug: boolean,
    readonly symbols: SymbolTable,
    /** Whether jumps and entries are annotated with the types that they pass and expect. */
    readonly checkJumps = false,
  ) {
    this.word = target.word;
    this.infoTableAbi = createInfoTableAbi(abi);
  }

  /** The bytes of a closure's header. Profiling adds a cost centre and a word of its own. */
  get headerBytes(): number {
    return getHeaderBytes(this.abi, this.word);
  }

  get standardTableBytes(): number {
    return (this.abi.profiling ? 4 : 2) * this.word.bytes;
  }

  /** The address of the symbol `name`, which is imported if the module does not define it. */
  getAddress(name: string, kind?: 'code' | 'function'): Address {
    const symbol = this.symbols.getSymbol(name);
    return address(this.word, kind === undefined ? symbol : this.symbols.recordUse(symbol, kind));
  }

  /** Returns a register that the program names, and records whether that exposes a stack or register-table address. */
  useRegister(id: VariableId): Variable {
    this.exposesStackAddresses ||= id === Sp || id === SpLim || id === BaseReg || id === CurrentTSO;
    return register(this.word, id);
  }

  createStaticHeader(info: string): StaticItem[] {
    const profile = this.abi.profiling ? [this.getAddress('CCS_DONT_CARE'), literal(this.word, 0)] : [];
    return [this.getAddress(info, 'code'), ...profile];
  }

  /** The structure of a table that is given as `items`. It is raw unless they are a valid standard table. */
  decodeInfoTable(items: readonly StaticItem[], entrySymbol: Sym): InfoTable | undefined {
    const { target, infoTableAbi } = this;
    const table = new InfoTableDecoder(target, infoTableAbi).decodeTable(items, entrySymbol);
    const isInvalid = table?.kind === 'standard' && findInfoTableViolations(table, target, infoTableAbi).length > 0;
    return isInvalid ? { kind: 'raw', items } : table;
  }

  addData(namePrefix: string, section: DataSection, items: readonly StaticItem[]): Sym {
    const symbol = this.symbols.generateSymbol(namePrefix, 'data');
    this.data.push({ symbol, section, align: section === 'cstring' ? 1 : this.word.bytes, items });
    return symbol;
  }

  /** Returns the symbol of a constant that holds `contents` and a zero byte. Equal strings share one symbol. */
  internString(contents: Uint8Array): Sym {
    const key = contents.join();
    let symbol = this.strings.get(key);
    if (symbol === undefined) {
      const bytes = new Uint8Array(contents.length + 1);
      bytes.set(contents);
      // The linker splits a mergeable string section at each zero byte.
      symbol = this.addData('string', contents.includes(0) ? 'rodata' : 'cstring', [{ kind: 'bytes', bytes }]);
      this.strings.set(key, symbol);
    }
    return symbol;
  }
}
