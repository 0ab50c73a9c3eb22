/**
 * Module-local fast paths for small functions of GHC's libraries. They handle evaluated arguments, small integers, a
 * positive divisor and a heap check that succeeds. All other cases jump to the library function.
 *
 * Precondition: the program links the libraries that `Abi.library` describes.
 */

import type { IrBuilder } from '../../cmm/ir/builder';
import { addOffset, address, apply, goto, jump, load } from '../../cmm/ir/construct';
import type { BlockId, Expr, Proc, Sym, Variable } from '../../cmm/ir/ir';
import { PRIVATE_STACK_ATTRIBUTES } from '../../cmm/ir/proc-attributes';
import { D, Hp, HpLim, R, Sp, type VariableId } from '../../cmm/ir/registers';
import type { SymbolResolver } from '../../cmm/ir/symbol-resolver';
import { getProcEntry } from '../../cmm/ir/traverse';
import { float32, float64, type Type } from '../../cmm/ir/types';
import type { BoxName, FunctionSemantics, LibraryDescriptor } from '../../cmm/library';

type SemanticsOfKind<Kind> = Extract<FunctionSemantics, { kind: Kind }>;

/** The other boxes contain a word. */
const floatBoxTypes: Partial<Record<BoxName, Type>> = { float: float32, double: float64 };

/** Builds one fast path. It may assign `args` only if `slowPath` then still returns the same result. */
class FastPathBuilder {
  readonly args: Variable[];
  /** The block that jumps to the library function. */
  readonly slowPath: BlockId;

  constructor(
    readonly builder: IrBuilder,
    private readonly symbols: SymbolResolver,
    readonly constructors: LibraryDescriptor['constructors'],
    original: Expr,
    arity: number,
  ) {
    const live = R.slice(1, 1 + arity);
    this.args = live.map((id) => builder.register(id));
    this.slowPath = builder.createBlock(jump(original, live));
  }

  emitGuard(condition: Expr): void {
    this.builder.emitGuard(condition, this.slowPath);
  }

  /** Returns the payloads of `boxes`. Takes the slow path unless each has the tag of `boxName`. */
  unboxValues(boxes: Expr[], boxName: BoxName): Variable[] {
    const { builder } = this;
    const { pointerTag } = this.constructors[boxName];
    const type = floatBoxTypes[boxName] ?? builder.word;
    for (const box of boxes) this.emitGuard(builder.compare('eq', builder.extractTag(box), pointerTag));
    return boxes.map((box) => builder.bindLocal(builder.loadField(box, pointerTag, 1, type)));
  }

  /** Increments Hp, so no branch to `slowPath` may follow. */
  boxValues(values: Expr[], boxName: BoxName): Expr[] {
    const { builder } = this;
    const { symbol, pointerTag } = this.constructors[boxName];
    const size = 2 * builder.word.bytes;
    const hp = builder.register(Hp);
    builder.emitGuard(
      builder.compare('leu', addOffset(hp, size * values.length), builder.register(HpLim)),
      this.slowPath,
      true,
    );
    builder.assign(hp, addOffset(hp, size * values.length));
    return values.map((value, index) => {
      const start = builder.word.bytes - size * (values.length - index);
      builder.store(addOffset(hp, start), this.symbols.getAddress(`${symbol}_con_info`, 'code'));
      builder.store(addOffset(hp, start + builder.word.bytes), value);
      return addOffset(hp, start + pointerTag);
    });
  }

  emitReturn(values: Expr[], next?: BlockId, registers: readonly VariableId[] = R): void {
    const { builder } = this;
    const live = registers.slice(0, values.length);
    values.forEach((value, index) => void builder.assign(builder.register(live[index]), value));
    builder.terminateBlock(jump(load(builder.word, builder.register(Sp)), live), next);
  }

  getBoolClosure(name: 'false' | 'true'): Expr {
    const { symbol, pointerTag } = this.constructors[name];
    return this.symbols.getAddress(`${symbol}_closure`, 'data', pointerTag);
  }

  emitBoolReturn(condition: Expr): void {
    const ifFalse = this.builder.createBlock();
    this.builder.emitGuard(condition, ifFalse);
    this.emitReturn([this.getBoolClosure('true')], ifFalse);
    this.emitReturn([this.getBoolClosure('false')]);
  }
}

function emitArithmetic(body: FastPathBuilder, { op, box }: SemanticsOfKind<'arithmetic'>): void {
  const [x, y] = body.unboxValues(body.args, box);
  body.emitReturn(body.boxValues([body.builder.binary(op, x, y)], box));
}

function emitIntegerArithmetic(body: FastPathBuilder, { op }: SemanticsOfKind<'integer-arithmetic'>): void {
  const { builder } = body;
  const [x, y] = body.unboxValues(body.args, 'smallInteger');
  const [result, overflowed] =
    op === 'mul'
      ? [builder.binary('mul', x, y), builder.binary('mulmayoflo', x, y)]
      : builder.emitPrimitive(op === 'add' ? 'addc' : 'subc', [x, y], 2);
  body.emitGuard(builder.compare('eq', overflowed, 0));
  body.emitReturn(body.boxValues([result], 'smallInteger'));
}

function emitComparison(body: FastPathBuilder, { op, box, result }: SemanticsOfKind<'comparison'>): void {
  const [x, y] = body.unboxValues(body.args, box);
  if (result === 'bool') body.emitBoolReturn(body.builder.compare(op, x, y));
  else body.emitReturn([body.builder.compare(op, x, y)]);
}

function emitDivision(body: FastPathBuilder, semantics: SemanticsOfKind<'division'>): void {
  const { builder } = body;
  const { isFloored, operands, results, outputs } = semantics;
  const [dividend, divisor] = operands === 'unboxed' ? body.args : body.unboxValues(body.args, operands);
  body.emitGuard(builder.compare('gt', divisor, 0));
  let [quotient, remainder]: Expr[] = builder.emitPrimitive('quotrem', [dividend, divisor], 2);
  if (isFloored) {
    const negativeMask = builder.bindLocal(builder.binary('shra', remainder, builder.word.bits - 1));
    quotient = builder.binary('add', quotient, negativeMask);
    remainder = builder.binary('add', remainder, builder.binary('and', negativeMask, divisor));
  }
  const values = outputs.map((output) => (output === 'quotient' ? quotient : remainder));
  body.emitReturn(results === 'unboxed' ? values : body.boxValues(values, results));
}

function emitIntegerConversion(body: FastPathBuilder, { to }: SemanticsOfKind<'integer-conversion'>): void {
  const values = body.unboxValues(body.args, 'smallInteger');
  if (to === 'word') body.emitReturn(values);
  else body.emitReturn([apply(float64, 'i2f', values)], undefined, D);
}

/** Compares the evaluated prefixes of two strings, and passes the remaining tails to the library. */
function emitStringEquality(body: FastPathBuilder): void {
  const { builder, args } = body;
  const consTag = body.constructors.cons.pointerTag;
  const [ended, unequal] = [builder.createBlock(), builder.createBlock()];
  const loop = builder.startBlock();
  for (const list of args) builder.emitGuard(builder.compare('eq', builder.extractTag(list), consTag), ended);
  const heads = args.map((list) => builder.bindLocal(builder.loadField(list, consTag, 1)));
  const [x, y] = body.unboxValues(heads, 'char');
  builder.emitGuard(builder.compare('eq', x, y), unequal);
  for (const list of args) builder.assign(list, builder.loadField(list, consTag, 2));
  builder.terminateBlock(goto(loop), unequal);
  body.emitReturn([body.getBoolClosure('false')], ended);
  for (const list of args) body.emitGuard(builder.compare('ne', builder.extractTag(list), 0));
  body.emitBoolReturn(builder.compare('eq', builder.extractTag(args[0]), builder.extractTag(args[1])));
}

function emitFastPath(body: FastPathBuilder, semantics: FunctionSemantics): void {
  switch (semantics.kind) {
    case 'arithmetic':
      emitArithmetic(body, semantics);
      break;
    case 'integer-arithmetic':
      emitIntegerArithmetic(body, semantics);
      break;
    case 'comparison':
      emitComparison(body, semantics);
      break;
    case 'division':
      emitDivision(body, semantics);
      break;
    case 'integer-conversion':
      emitIntegerConversion(body, semantics);
      break;
    case 'string-equality':
      emitStringEquality(body);
      break;
    default:
      semantics satisfies never;
  }
}

/** The fast paths of one module, each built on first use. */
export class LibraryFastPaths {
  readonly procs: Proc[] = [];
  private readonly fastPaths = new Map<Sym, Expr | undefined>();

  /** Without a `library`, no function has a fast path. */
  constructor(
    private readonly symbols: SymbolResolver,
    private readonly library: LibraryDescriptor | undefined,
  ) {}

  /** The address of the fast path for the imported function `symbol`, if it has one. */
  getFastPath(symbol: Sym): Expr | undefined {
    if (!this.fastPaths.has(symbol)) this.fastPaths.set(symbol, this.buildFastPath(symbol));
    return this.fastPaths.get(symbol);
  }

  private buildFastPath(original: Sym): Expr | undefined {
    const { library, symbols } = this;
    const name = /^(.*)_info$/.exec(original.name)?.[1];
    const definition = library?.functions.find(({ symbol }) => symbol === name);
    if (library === undefined || definition === undefined) return undefined;
    const builder = symbols.defineProc(`${original.name}.fast`, PRIVATE_STACK_ATTRIBUTES);
    const entry = address(builder.word, original);
    const body = new FastPathBuilder(builder, symbols, library.constructors, entry, definition.arity);
    emitFastPath(body, definition.semantics);
    const { symbol } = getProcEntry(builder.proc);
    this.procs.push(builder.proc);
    return address(builder.word, symbol);
  }
}
