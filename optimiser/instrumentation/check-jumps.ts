/**
 * Inserts a run-time check of the arguments before each jump or return whose target is not statically known.
 *
 * Each info table is prefixed with a record: a marker, a hash of the kinds of the entry's arguments, the mask of
 * argument registers that it reads, and its name. Only high-level code declares kinds, so if either side is low-level,
 * as all of GHC's code is, only the registers are compared. The record is at a fixed offset before the entry, so the
 * offsets of the info table's fields do not change. Code without the marker, such as a library's, is entered unchecked.
 *
 * Precondition: the stack is laid out.
 */

import type { Abi } from '../../cmm/abi';
import { buildCfg, computePredecessors } from '../../cmm/analysis/graph';
import { createBlockScanner, solveLiveness } from '../../cmm/analysis/liveness';
import { expandJumps, type IrBuilder } from '../../cmm/ir/builder';
import { addOffset, apply, block, branch, jump, literal, load } from '../../cmm/ir/construct';
import { encodeInfoTable, prependTableItems } from '../../cmm/ir/info-table';
import type { Address, EntryPoint, Expr, Jump, Module, MutableModule, Proc, StaticItem, Sym } from '../../cmm/ir/ir';
import { D, F, FIRST_LOCAL, globalRegisters, L, R, type VariableId, XMM, YMM, ZMM } from '../../cmm/ir/registers';
import { SymbolResolver } from '../../cmm/ir/symbol-resolver';
import { getProcEntry, getStaticItemsSize } from '../../cmm/ir/traverse';
import { bits32, type Type } from '../../cmm/ir/types';
import type { CodegenOptions } from '../../cmm/options';
import { getRuntime } from '../../cmm/runtime';
import { demangleSymbol } from '../../cmm/source-info';
import type { Target } from '../../cmm/target';

const MARKER = 0x6a756d70;

/** The distance from a record to its entry, which is enough for a function's info table with profiling. */
const TABLE_WORDS = 10;

/** The offsets of a record's fields, in bytes before the end of the record. */
const FIELD_OFFSETS = { name: 16, needs: 12, hash: 8, marker: 4 } as const;

/** Reserved hashes: the entry declares no kinds, or it ignores any values passed in registers. */
const [UNDECLARED, IGNORES_ARGUMENTS] = [0, 1];

/** All integers up to a word are passed as words, and all vectors of one size are passed in the same way. */
const getArgumentKind = (type: Type, word: Type): string =>
  type.lanes > 1 ? `bits${type.bytes * 8}` : type.float || type.bytes > word.bytes ? type.name : 'word';

/** FNV-1a, with bit 1 set so that it differs from the reserved hashes. */
const hashText = (text: string): number =>
  [...text].reduce((hash, character) => Math.imul(hash ^ character.charCodeAt(0), 0x01000193), 0x811c9dc5) | 2;

/** The registers of each bit of a mask. Vectors of all widths share a bit, so that a mask fits 32 bits. */
const registerGroups: readonly (readonly VariableId[])[] = [
  ...[...R, ...F, ...D, ...L].map((id) => [id]),
  ...XMM.map((id, index) => [id, YMM[index], ZMM[index]]),
];

const toRegisterMask = (ids: readonly VariableId[]): number =>
  registerGroups.reduce(
    (bits, member, index) => (member.some((id) => ids.includes(id)) ? bits | (1 << index) : bits),
    0,
  );

const formatSymbol = ({ name }: Sym): string => `\`${demangleSymbol(name)}\``;

const formatRegisters = (ids: readonly VariableId[]): string =>
  ids.length === 0 ? 'nothing' : ids.map((id) => globalRegisters[id].name).join(', ');

class JumpInstrumenter {
  private readonly strings = new Map<string, Address>();
  private readonly symbols: SymbolResolver;
  private readonly tableBytes: number;
  private readonly entries: ReadonlyMap<Sym, EntryPoint>;

  constructor(
    module: Module & Pick<MutableModule, 'symbols' | 'data'>,
    private readonly target: Target,
    private readonly abi: Abi,
  ) {
    this.symbols = new SymbolResolver(module, target.word);
    this.tableBytes = TABLE_WORDS * target.word.bytes;
    this.entries = new Map(module.procs.map(getProcEntry).map((entry) => [entry.symbol, entry]));
  }

  private formatKinds(types: readonly Type[]): string {
    return `(${types.map((type) => getArgumentKind(type, this.target.word)).join(', ')})`;
  }

  private formatValues(types: readonly Type[] | undefined, ids: readonly VariableId[]): string {
    return types === undefined ? formatRegisters(ids) : this.formatKinds(types);
  }

  /** A call that binds no results may discard some, and a closure's code need not declare the closure parameter. */
  private getExpectedHash({ expectedTypes, table }: EntryPoint): number {
    if (expectedTypes === undefined) return UNDECLARED;
    return expectedTypes.length === 0 && table !== undefined
      ? IGNORES_ARGUMENTS
      : hashText(this.formatKinds(expectedTypes));
  }

  /** The hashes of the entries that a jump may target. Undefined if the jump declares no kinds. */
  private getAcceptedHashes({ passedTypes, live }: Jump): number[] | undefined {
    return (
      passedTypes && [
        hashText(this.formatKinds(passedTypes)),
        UNDECLARED,
        ...(passedTypes.length === live.length ? [IGNORES_ARGUMENTS] : []),
      ]
    );
  }

  private internString(text: string): Address {
    // Not `cstring`: a linker that merges strings may not update a relative field that points to one.
    const string =
      this.strings.get(text) ?? this.symbols.defineString(`check_jumps..${this.strings.size}`, 'rodata', text);
    this.strings.set(text, string);
    return string;
  }

  /** GHC passes a float of an unboxed sum in F1 to code that reads D1, which is the same machine register. */
  private getPassedRegisters({ live }: Jump): readonly VariableId[] {
    if (!getRuntime(this.abi).aliasesFloatRegisters) return live;
    return live.flatMap((id) => this.target.floatRegisterGroups.find((sharing) => sharing.includes(id)) ?? id);
  }

  /** Whether a jump passes all general argument registers, as `jump f [*]` does. */
  private forwardsAllArguments({ live }: Jump): boolean {
    return this.target.generalRegisters.every((id) => !globalRegisters[id].argument || live.includes(id));
  }

  /** For each block, the argument registers that it reads. Registers that it only forwards may be undefined. */
  private computeRequiredRegisters(proc: Proc): VariableId[][] {
    const blocks = proc.blocks.map((each) =>
      each.terminator.kind === 'jump' && this.forwardsAllArguments(each.terminator)
        ? block(each.body, jump(each.terminator.target, []))
        : each,
    );
    const preds = computePredecessors(buildCfg(proc), [...blocks.keys()]);
    return solveLiveness(FIRST_LOCAL + proc.locals.length, preds, createBlockScanner({ ...proc, blocks })).map((live) =>
      live.filter((id) => id < FIRST_LOCAL && globalRegisters[id].argument),
    );
  }

  private prependRecord(entry: EntryPoint, name: string, required: readonly VariableId[]): EntryPoint {
    const paddingBytes = this.tableBytes - getStaticItemsSize(encodeInfoTable(entry.table, entry.symbol, this.target));
    if (paddingBytes < 0) return entry;
    const { symbol } = this.internString(`${name}, which expects ${this.formatValues(entry.expectedTypes, required)}`);
    const record: StaticItem[] = [
      { kind: 'relative', type: bits32, symbol, offset: 0, base: entry.symbol },
      literal(bits32, toRegisterMask(required)),
      literal(bits32, this.getExpectedHash(entry)),
      literal(bits32, MARKER),
      { kind: 'zeros', count: paddingBytes },
    ];
    return { ...entry, table: prependTableItems(entry.table, record) };
  }

  /** Emits the check and then `exit`. `owner` is the formatted name of the procedure. */
  private emitCheckedJump(builder: IrBuilder, owner: string, exit: Jump): void {
    const { word } = this.target;
    const code = builder.bindLocal(exit.target);
    const loadField = (name: keyof typeof FIELD_OFFSETS): Expr =>
      load(bits32, addOffset(code, -this.tableBytes - FIELD_OFFSETS[name]));
    const [pass, fail] = [builder.createBlock(jump(code, exit.live, exit.returnsTo)), builder.createBlock()];
    builder.emitGuard(builder.compare('eq', loadField('marker'), MARKER), pass, true);
    const accepted = this.getAcceptedHashes(exit);
    if (accepted !== undefined) {
      const next = builder.createBlock();
      const cases = accepted.toSorted((a, b) => a - b).map((hash) => ({ value: BigInt(hash), to: next }));
      builder.terminateBlock({ kind: 'switch', value: loadField('hash'), cases, defaultTarget: fail }, next);
    }
    const missing = builder.binary('and', loadField('needs'), ~toRegisterMask(this.getPassedRegisters(exit)));
    builder.terminateBlock(branch(missing, fail, pass, false), fail);

    const sourceText = this.internString(`${owner} passes ${this.formatValues(exit.passedTypes, exit.live)}`);
    const nameOffset = word === bits32 ? loadField('name') : apply(word, 'sx', [loadField('name')]);
    const message = [this.internString('wrong jump: %s to %s\n'), sourceText, builder.binary('add', code, nameOffset)];
    builder.emitCCall(this.symbols.getAddress('dprintf', 'function'), [literal(bits32, 2), ...message]);
    builder.emitCCall(this.symbols.getAddress('abort', 'function'), [], [], false);
  }

  /** Whether `exit.live` covers every machine register that carries arguments. */
  private passesAll(exit: Jump): boolean {
    return (
      this.forwardsAllArguments(exit) &&
      this.target.floatRegisterGroups.every((sharing) => sharing.some((id) => exit.live.includes(id)))
    );
  }

  private needsGuard(exit: Jump): boolean {
    const { target } = exit;
    const accepted = this.getAcceptedHashes(exit);
    if (target.kind !== 'address') return accepted !== undefined || !this.passesAll(exit);
    // An indirect jump may have become direct after type checking.
    const own = this.entries.get(target.symbol);
    return accepted !== undefined && (own === undefined || !accepted.includes(this.getExpectedHash(own)));
  }

  instrumentProc(original: Proc): Proc {
    const required = this.computeRequiredRegisters(original);
    const owner = formatSymbol(getProcEntry(original).symbol);
    const blocks = original.blocks.map(({ entry, body, terminator }, id) =>
      block(
        body,
        terminator,
        entry && this.prependRecord(entry, id === 0 ? owner : `a return point in ${owner}`, required[id]),
      ),
    );
    return expandJumps({ ...original, blocks }, this.target.word, (exit) =>
      this.needsGuard(exit) ? (builder) => this.emitCheckedJump(builder, owner, exit) : undefined,
    );
  }
}

export function checkJumps(input: Module, { target, abi }: CodegenOptions): Module {
  const module = { ...input, symbols: [...input.symbols], data: [...input.data] };
  const instrumenter = new JumpInstrumenter(module, target, abi);
  const procs = input.procs.map((proc) => instrumenter.instrumentProc(proc));
  return { ...module, procs };
}
