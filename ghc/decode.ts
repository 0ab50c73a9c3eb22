/** Decodes the raw Cmm that ghc/adapter/Encode.hs writes into the IR. docs/ghc.md describes the format. */

import type { Abi } from '../cmm/abi';
import { addLocal, address, apply, assign, block, branch, goto, jump, literal, load, store } from '../cmm/ir/construct';
import { InfoTableDecoder } from '../cmm/ir/decode-info-table';
import { createInfoTableAbi } from '../cmm/ir/info-table-abi';
import type {
  DataDefinition,
  Expr,
  Module,
  MutableProc,
  Proc,
  StaticItem,
  Stmt,
  SwitchCase,
  Sym,
  Terminator,
  Variable,
} from '../cmm/ir/ir';
import { PRIVATE_STACK_ATTRIBUTES } from '../cmm/ir/proc-attributes';
import { globalRegisters, type VariableId } from '../cmm/ir/registers';
import { bits32, getIntType, type Type } from '../cmm/ir/types';
import { x86_64 } from '../cmm/target';
import { coerceToType } from './coerce';
import {
  type CallishTranslation,
  createCheckedType,
  getNextLocalName,
  ghcWordType,
  type MachOpTranslation,
  translateCallishMachOp,
  translateGlobalRegister,
  translateMachOp,
} from './mach-ops';
import { throwMalformed, throwOutOfRange, WordReader } from './reader';
import { sortSrtEntries } from './srts';
import { inferImportKind, LabelTable } from './symbols';

/** The kinds of record, in the order of `Tag` in the adapter. */
enum Tag {
  Text,
  NameLabel,
  AnonymousLabel,
  FormattedLabel,
  Number,
  Vector,
  Address,
  Local,
  Global,
  Load,
  Operation,
  Offset,
  Data,
  Procedure,
  Entry,
  Item,
  Difference,
  Zeros,
  String,
  Assign,
  Store,
  Primitive,
  CCall,
  Line,
  Unwind,
  Goto,
  Branch,
  Switch,
  Jump,
}

const sections: readonly Pick<DataDefinition, 'section' | 'align'>[] = [
  { section: 'data', align: 8 },
  { section: 'rodata', align: 8 },
  { section: 'relrodata', align: 8 },
  { section: 'bss', align: 8 },
  { section: 'cstring', align: 1 },
  { section: 'rodata', align: 16 },
];

const NONE = -1;
const GC_POINTER = 1;
const WORD_CODE = 512 + 4 * 8;
const padding = literal(bits32, 0);

const decodeType = (code: number): Type =>
  (code & ~GC_POINTER) === WORD_CODE
    ? ghcWordType
    : createCheckedType((code & 2) !== 0, ((code >> 2) & 127) * 8, code >> 9);

const asInteger = (value: Expr): Expr => (value.type.float ? coerceToType(value, getIntType(value.type.bits)) : value);

const asVariable = (value: Expr): Variable =>
  value.kind === 'variable' ? value : throwMalformed(`expected a variable, found a ${value.kind} expression`);

/** Most decoding runs before V8 has optimised this code, so it makes few calls and allocates few closures. */
class Decoder extends WordReader {
  private readonly texts: string[] = [];
  private readonly exprs: Expr[] = [];
  /** These two are indexed like `texts`. */
  private readonly operations: (MachOpTranslation | undefined)[] = [];
  private readonly primitives: (CallishTranslation | undefined)[] = [];
  private readonly procs: Proc[] = [];
  private readonly data: DataDefinition[] = [];

  private proc: MutableProc = { attributes: PRIVATE_STACK_ATTRIBUTES, locals: [], blocks: [] };
  private blockCount = 0;
  private returnPointName: string | undefined = undefined;
  /** Set if the current block is an entry point. `items` then holds its info table. */
  private entrySymbol: Sym | undefined = undefined;
  private items: StaticItem[] = [];
  private body: Stmt[] = [];

  constructor(
    bytes: Uint8Array,
    private readonly symbols: LabelTable,
    private readonly infoTables: InfoTableDecoder,
  ) {
    super(bytes);
  }

  private readExpr(): Expr {
    const index = this.words[this.wordIndex++];
    return this.exprs[index] ?? throwOutOfRange('expression', index, this.exprs.length);
  }

  private readExprList(): Expr[] {
    return this.readList(() => this.readExpr());
  }

  private getText(index: number): string {
    return this.texts[index] ?? throwOutOfRange('text', index, this.texts.length);
  }

  private readBlockId(): number {
    const id = this.words[this.wordIndex++];
    return id >= 0 && id < this.blockCount ? id : throwOutOfRange('block', id, this.blockCount);
  }

  /** Skips the next word and returns true if it marks an absent field. */
  private skipAbsent(): boolean {
    if (this.words[this.wordIndex] !== NONE) return false;
    this.wordIndex++;
    return true;
  }

  private readVector(): Expr {
    const lanes = this.readExprList();
    const lane = lanes[0]?.type ?? throwMalformed('a vector literal has no lanes');
    const type = createCheckedType(lane.float, lane.bits, lanes.length);
    const bits = lanes.reduceRight((higher, item) => {
      if (item.kind !== 'literal') throwMalformed(`a lane of a vector literal is a ${item.kind} expression`);
      return (higher << BigInt(lane.bits)) | BigInt.asUintN(lane.bits, item.value);
    }, 0n);
    return literal(type, bits);
  }

  private readAddress(): Expr {
    const symbol = this.symbols.getSymbol(this.readWord());
    const offset = this.readLong();
    if (typeof offset === 'number') return address(ghcWordType, symbol, offset);
    return apply(ghcWordType, 'add', [address(ghcWordType, symbol), literal(ghcWordType, offset)]);
  }

  private readOperation(): Expr {
    const name = this.readWord();
    this.operations[name] ??= translateMachOp(this.getText(name));
    const { operands, build } = this.operations[name];
    const operandCount = this.readWord();
    if (operandCount !== operands.length)
      throwMalformed(`${this.getText(name)} expects ${operands.length} operands, but has ${operandCount}`);
    const args = new Array<Expr>(operands.length);
    for (let index = 0; index < args.length; index++) {
      const type = operands[index];
      args[index] = type === undefined ? asInteger(this.readExpr()) : coerceToType(this.readExpr(), type);
    }
    return build(args);
  }

  private readOffset(): Expr {
    const base = asInteger(this.readExpr());
    const offset = this.readLong();
    return offset === 0 ? base : apply(base.type, 'add', [base, literal(base.type, offset)]);
  }

  private checkProcedureEnded(): void {
    if (this.proc.blocks.length !== this.blockCount)
      throwMalformed(`a procedure declares ${this.blockCount} blocks, but has ${this.proc.blocks.length}`);
  }

  private startProcedure(): void {
    this.checkProcedureEnded();
    this.proc = { attributes: PRIVATE_STACK_ATTRIBUTES, locals: [], blocks: [] };
    this.procs.push(this.proc);
    this.blockCount = this.readCount() || throwMalformed('a procedure has no blocks');
    this.returnPointName = undefined;
  }

  private startEntry(): void {
    const first = this.proc.blocks[0]?.entry;
    if (first !== undefined) this.returnPointName ??= `${first.symbol.name.replace(/_info$/, '')}_ret`;
    this.items = [];
    this.entrySymbol = this.symbols.defineSymbol(this.readWord(), this.readFlag(), 'code', this.returnPointName);
  }

  private startData(): void {
    const symbol = this.symbols.defineSymbol(this.readWord(), this.readFlag(), 'data');
    const sectionIndex = this.readWord();
    const { section, align } = sections[sectionIndex] ?? throwOutOfRange('section', sectionIndex, sections.length);
    this.items = [];
    this.data.push({ symbol, section, align, items: this.items });
  }

  private readDifference(): void {
    const symbol = this.symbols.getSymbol(this.readWord());
    this.items.push({
      kind: 'relative',
      type: bits32,
      symbol,
      offset: this.readWord(),
      base: this.symbols.getSymbol(this.readWord()),
    });
    // The runtime reads 32 bits of an offset, also where the field is a word.
    if (this.readWord() === ghcWordType.bytes) this.items.push(padding);
  }

  private readString(): StaticItem {
    const text = this.readBytes();
    const bytes = new Uint8Array(text.length + 1);
    bytes.set(text);
    return { kind: 'bytes', bytes };
  }

  private readPrimitive(): void {
    const name = this.readWord();
    this.primitives[name] ??= translateCallishMachOp(this.getText(name));
    this.primitives[name](this.readExprList().map(asVariable), this.readExprList(), this.body, this.proc);
  }

  private readCCall(): Stmt {
    const target = coerceToType(this.readExpr(), ghcWordType);
    if (target.kind === 'address') inferImportKind(target.symbol, 'function');
    const results = this.readExprList().map(asVariable);
    const args = this.readExprList();
    const hints = this.readList(() => this.readFlag());
    const signed = args.map((_, index) => hints[index] ?? false);
    return { kind: 'ccall', target, results, args, signed, returns: this.readFlag() };
  }

  /** GHC has checked the range already, and sends a jump table that covers it. */
  private readSwitch(): Terminator {
    const value = asInteger(this.readExpr());
    const first = BigInt(this.readLong());
    const cases: SwitchCase[] = [];
    for (let index = 0, count = this.readCount(); index < count; index++) {
      if (!this.skipAbsent())
        cases.push({ value: BigInt.asIntN(value.type.bits, first + BigInt(index)), to: this.readBlockId() });
    }
    cases.sort((a, b) => (a.value < b.value ? -1 : 1));
    return { kind: 'switch', value, cases, defaultTarget: undefined };
  }

  private readJump(): Terminator {
    const target = coerceToType(this.readExpr(), ghcWordType);
    if (target.kind === 'address') inferImportKind(target.symbol, 'code');
    const returnsTo = this.skipAbsent() ? undefined : this.readBlockId();
    const live: VariableId[] = [];
    for (let remaining = this.readCount(); remaining > 0; remaining--) {
      const { id } = asVariable(this.readExpr());
      if (globalRegisters[id]?.argument && !live.includes(id)) live.push(id);
    }
    return jump(target, live, returnsTo);
  }

  private endBlock(exit: Terminator): void {
    const symbol = this.entrySymbol;
    const entry = symbol && { symbol, table: this.infoTables.decodeTable(this.items, symbol) };
    if (this.proc.blocks.push(block(this.body, exit, entry)) === 1 && entry === undefined) {
      throwMalformed('a procedure has no entry');
    }
    this.body = [];
    this.entrySymbol = undefined;
  }

  readModule(): Module {
    const { words, exprs, symbols } = this;
    while (this.wordIndex < words.length) {
      const tag: Tag = words[this.wordIndex++];
      switch (tag) {
        case Tag.Text:
          this.texts.push(this.readText());
          break;
        case Tag.NameLabel:
          symbols.addNameLabel(
            this.readWord(),
            this.getText(this.readWord()),
            this.skipAbsent() ? undefined : this.getText(this.readWord()),
          );
          break;
        case Tag.AnonymousLabel:
          symbols.addAnonymousLabel();
          break;
        case Tag.FormattedLabel:
          symbols.addFormattedLabel(this.readFlag(), this.readFlag(), this.readFlag(), this.readText());
          break;
        case Tag.Number:
          exprs.push(literal(decodeType(this.readWord()), this.readLong()));
          break;
        case Tag.Vector:
          exprs.push(this.readVector());
          break;
        case Tag.Address:
          exprs.push(this.readAddress());
          break;
        case Tag.Local: {
          const code = words[this.wordIndex++];
          exprs.push(addLocal(this.proc, getNextLocalName(this.proc), decodeType(code), (code & GC_POINTER) !== 0));
          break;
        }
        case Tag.Global:
          exprs.push(translateGlobalRegister(this.getText(this.readWord())));
          break;
        case Tag.Load: {
          const code = words[this.wordIndex++];
          exprs.push(load(decodeType(code), coerceToType(this.readExpr(), ghcWordType), (code & GC_POINTER) !== 0));
          break;
        }
        case Tag.Operation:
          exprs.push(this.readOperation());
          break;
        case Tag.Offset:
          exprs.push(this.readOffset());
          break;
        case Tag.Data:
          this.startData();
          break;
        case Tag.Procedure:
          this.startProcedure();
          break;
        case Tag.Entry:
          this.startEntry();
          break;
        case Tag.Item: {
          const item = this.readExpr();
          this.items.push(
            item.kind === 'literal' || item.kind === 'address'
              ? item
              : throwMalformed(`a data item is a ${item.kind} expression`),
          );
          break;
        }
        case Tag.Difference:
          this.readDifference();
          break;
        case Tag.Zeros:
          this.items.push({ kind: 'zeros', count: this.readWord() >>> 0 });
          break;
        case Tag.String:
          this.items.push(this.readString());
          break;
        case Tag.Assign: {
          const target = asVariable(this.readExpr());
          const value = this.readExpr();
          if (value !== target)
            this.body.push(assign(target, value.type === target.type ? value : coerceToType(value, target.type)));
          break;
        }
        case Tag.Store: {
          const to = this.readExpr();
          this.body.push(store(to.type === ghcWordType ? to : coerceToType(to, ghcWordType), this.readExpr()));
          break;
        }
        case Tag.Primitive:
          this.readPrimitive();
          break;
        case Tag.CCall:
          this.body.push(this.readCCall());
          break;
        case Tag.Line:
          this.body.push({
            kind: 'line',
            file: this.getText(this.readWord()),
            line: this.readWord(),
            column: this.readWord(),
          });
          break;
        case Tag.Unwind: {
          const register = asVariable(this.readExpr()).id;
          this.body.push({
            kind: 'unwind',
            register,
            value: this.skipAbsent() ? undefined : coerceToType(this.readExpr(), ghcWordType),
          });
          break;
        }
        case Tag.Goto:
          this.endBlock(goto(this.readBlockId()));
          break;
        case Tag.Branch:
          this.endBlock(
            branch(
              asInteger(this.readExpr()),
              this.readBlockId(),
              this.readBlockId(),
              this.skipAbsent() ? undefined : this.readFlag(),
            ),
          );
          break;
        case Tag.Switch:
          this.endBlock(this.readSwitch());
          break;
        case Tag.Jump:
          this.endBlock(this.readJump());
          break;
        default:
          throwMalformed(`unknown record tag ${tag}`);
      }
    }
    if (this.wordIndex > words.length) throwMalformed(`unexpected end of input after ${words.length} words`);
    this.checkProcedureEnded();
    sortSrtEntries(this.data);
    return { symbols: symbols.finishSymbols(), procs: this.procs, data: this.data };
  }
}

/** Throws `DiagnosticError` if the bytes are not what the adapter writes. `name` is the Haskell module's. */
export const decodeModule = (cmm: Uint8Array, name: string, abi: Abi): Module =>
  new Decoder(
    cmm,
    new LabelTable(name.replaceAll('.', 'zi').replace(/\W/g, '_')),
    new InfoTableDecoder(x86_64, createInfoTableAbi(abi)),
  ).readModule();
