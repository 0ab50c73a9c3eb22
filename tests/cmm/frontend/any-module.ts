/** Valid IR of every form, with edge-case names and values. It is not meant to be run. */

import fc from 'fast-check';
import { contextualKeywords, reservedWords, typesByName } from '../../../cmm/frontend/syntax/keywords';
import * as make from '../../../cmm/ir/construct';
import type { Expr, InfoTable, Module, Proc, StaticItem, Stmt, Sym, Terminator, Variable } from '../../../cmm/ir/ir';
import { type Operation, operations, type Primitive, primitives } from '../../../cmm/ir/operations';
import { createAttributes } from '../../../cmm/ir/proc-attributes';
import { globalRegisters, MachSp, UnwindReturnReg } from '../../../cmm/ir/registers';
import { bits32, getIntType, getLaneType, type Type } from '../../../cmm/ir/types';
import type { Target } from '../../../cmm/target';

const types = [...new Set(typesByName.values())].filter((type) => typeof type !== 'string');
const scalars = types.filter(({ lanes }) => lanes === 1);
const integers = scalars.filter(({ float }) => !float);
const usable = globalRegisters.filter(({ id }) => id !== MachSp && id !== UnwindReturnReg);
const keywordLikeNames = [
  ...reservedWords,
  ...contextualKeywords,
  'bits8',
  'R1',
  'P1',
  'Sp',
  '_',
  '_0',
  '_0.0',
  'b_0',
  'x',
  'x.1',
];
const unusualNames = [
  'SIZEOF_StgHeader',
  'a b',
  '"\\\n',
  '$',
  '1st',
  'é€😀',
  '\ufeffmark',
  'exit',
  'named',
  'align',
  '__proto__',
];
const bitPatterns = [0n, 1n, -1n, -8n, 0x80n, 1n << 31n, 1n << 63n, 0x7f800001n, 0x7ff8000000000123n, 0x3dcccccdn];

class Generator {
  private readonly symbols: Sym[] = [];
  private variables: Variable[] = [];

  constructor(
    private readonly next: () => number,
    private readonly word: Type,
  ) {}

  private pick<T>(choices: readonly T[]): T {
    return choices[this.next() % choices.length];
  }

  private pickBoolean(): boolean {
    return this.pick([true, false]);
  }

  private generateList<T>(maxCount: number, one: (index: number) => T, minCount = 0): T[] {
    return Array.from({ length: minCount + (this.next() % (maxCount - minCount + 1)) }, (_, index) => one(index));
  }

  private generateName(): string {
    return this.pick(this.pickBoolean() ? keywordLikeNames : unusualNames);
  }

  private generateSymbol(kind: Sym['kind'], linkage: Sym['linkage'] = this.pick(['local', 'hidden', 'exported'])): Sym {
    let name = this.generateName();
    while (this.symbols.some((other) => other.name === name)) name += '2';
    return make.addSymbol({ symbols: this.symbols }, name, linkage, kind);
  }

  private generateLiteral(type: Type) {
    const random = this.generateList(16, () => BigInt(this.next() >>> 0), 16).reduce(
      (bits, more) => (bits << 32n) ^ (more * 3n),
    );
    return make.literal(type, this.pickBoolean() ? random : this.pick(bitPatterns));
  }

  private generateAddress() {
    return make.address(this.word, this.pick(this.symbols), this.pick([0, 0, 1, -8, 2 ** 30]));
  }

  /** The types of the arguments with which an operation returns `type`, if it can. */
  private pickArgumentTypes(op: Operation, type: Type): Type[] | undefined {
    const { signatureClass, arity, operand, result } = operations[op];
    if (result !== 'any' && type.float !== (result === 'float')) return undefined;
    const scalar = this.pick(scalars.filter(({ float }) => float === (operand === 'float')));
    const vector = this.pick(types.filter((one) => one.lanes > 1 && getLaneType(one) === getLaneType(type)));
    const widths = {
      zx: scalar.bits < type.bits,
      sx: scalar.bits < type.bits,
      lobits: scalar.bits > type.bits,
      f2f: scalar !== type,
    };
    const choices = {
      uniform: new Array(arity).fill(type),
      shift: [type, this.pick(integers)],
      compare: type === this.word && [scalar, scalar],
      convert: type.lanes === 1 && (widths[op as 'zx'] ?? true) && [scalar],
      bitcast: [this.pick(types.filter(({ bytes }) => bytes === type.bytes))],
      broadcast: type.lanes > 1 && [getLaneType(type)],
      insert: type.lanes > 1 && [type, getLaneType(type), this.pick(integers)],
      extract: type.lanes === 1 && [vector, this.pick(integers)],
      shuffle: type.lanes > 1 && [type, type],
    };
    return choices[signatureClass] || undefined;
  }

  private generateExpr(type: Type, depth = 3): Expr {
    const op = this.pick(
      this.pickBoolean()
        ? (['add', 'sub', 'mul', 'shl', 'and', 'eq', 'fsub'] as const)
        : (Object.keys(operations) as Operation[]),
    );
    const args =
      depth > 0 ? this.pickArgumentTypes(op, type)?.map((one) => this.generateExpr(one, depth - 1)) : undefined;
    if (args !== undefined) {
      const indices =
        op === 'shuffle'
          ? this.generateList(type.lanes, () => make.literal(bits32, this.next() % (2 * type.lanes)), type.lanes)
          : [];
      return make.apply(type, op, [...args, ...indices]);
    }
    if (depth > 0 && this.pickBoolean())
      return make.load(type, this.generateExpr(this.word, depth - 1), type === this.word && this.pickBoolean());
    const addresses = type === this.word ? [this.generateAddress()] : [];
    return this.pick([
      this.generateLiteral(type),
      ...addresses,
      ...this.variables.filter((one) => one.type === type).slice(-2),
    ]);
  }

  private generatePrimitive(): Stmt[] {
    const op = this.pick(Object.keys(primitives) as Primitive[]);
    const descriptor = primitives[op];
    const type =
      descriptor.operand === 'none'
        ? this.word
        : this.pick(scalars.filter(({ float }) => float === (descriptor.operand === 'float')));
    const getSlotType = (slot: string): Type => (slot === 't' ? type : slot === 'bits32' ? bits32 : this.word);
    const args = descriptor.args.map((slot) =>
      slot === 'literal' ? make.literal(this.word, this.next() % 4) : this.generateExpr(getSlotType(slot)),
    );
    const results = descriptor.results.flatMap(
      (slot) => this.variables.findLast((one) => one.type === getSlotType(slot)) ?? [],
    );
    const ordering = this.pick(['relaxed', 'seq_cst'] as const);
    return results.length === descriptor.results.length ? [{ kind: 'prim', op, type, ordering, results, args }] : [];
  }

  private generateStatements(): Stmt[] {
    const target = this.pick(this.variables);
    const args = this.generateList(3, () => this.generateExpr(this.pick(types)));
    return this.pick<() => Stmt[]>([
      () => [make.assign(target, this.generateExpr(target.type))],
      () => [make.store(this.generateExpr(this.word), this.generateExpr(this.pick(types)))],
      () => this.generatePrimitive(),
      () => [
        {
          kind: 'ccall',
          target: this.generateExpr(this.word, this.next() % 2),
          results: this.pickBoolean() ? [target] : [],
          args,
          signed: args.map(() => this.pickBoolean()),
          fixed: this.pickBoolean() ? undefined : this.next() % (args.length + 1),
          returns: this.pickBoolean(),
        },
      ],
      () => [{ kind: 'line', file: this.generateName(), line: this.next() % 1000, column: this.next() % 80 }],
      () => [
        {
          kind: 'unwind',
          register: this.pick(globalRegisters).id,
          value: this.pick([undefined, make.register(this.word, MachSp)]),
        },
      ],
    ])();
  }

  private generateTerminator(count: number, entries: readonly number[]): Terminator {
    const to = () => this.next() % count;
    const value = this.generateExpr(this.pick(integers));
    const values = [...new Set(this.generateList(4, () => this.generateLiteral(value.type).value, 1))].sort((a, b) =>
      a < b ? -1 : 1,
    );
    return this.pick<Terminator>([
      make.goto(to()),
      make.branch(value, to(), to(), this.pick([undefined, true, false])),
      {
        kind: 'switch',
        value,
        cases: values.map((one) => ({ value: one, to: to() })),
        defaultTarget: this.pick([undefined, to()]),
      },
      make.jump(
        this.generateExpr(this.word),
        this.generateList(3, () => this.pick(usable).id),
        this.pick([undefined, ...entries]),
      ),
      { kind: 'unreachable' },
    ]);
  }

  private generateStatics(base: Sym): StaticItem[] {
    return this.generateList(4, () =>
      this.pick<StaticItem>([
        this.generateLiteral(this.pick(types)),
        this.generateAddress(),
        {
          kind: 'relative',
          type: getIntType(this.pick([16, 32, 64])),
          symbol: this.pick(this.symbols),
          offset: this.pick([0, 3, -5]),
          base,
        },
        { kind: 'bytes', bytes: Uint8Array.from(this.generateList(5, () => this.pick([0, 10, 34, 49, 92, 200]))) },
        { kind: 'zeros', count: this.next() % 9 },
      ]),
    );
  }

  private generateRawTable(base: Sym): InfoTable | undefined {
    const items = this.generateStatics(base);
    return items.length === 0 ? undefined : { kind: 'raw', items };
  }

  private generateProc(): Proc {
    const proc: Proc = { attributes: createAttributes(() => this.pickBoolean()), locals: [], blocks: [] };
    const locals = this.generateList(5, () => {
      const type = this.pick(this.pickBoolean() ? scalars : types);
      return make.addLocal(proc, this.pick([this.generateName(), '']), type, type === this.word && this.pickBoolean());
    });
    this.variables = [...this.generateList(4, () => make.register(this.word, this.pick(usable).id), 1), ...locals];
    const symbols = this.generateList(
      5,
      (id) => (id === 0 || this.pickBoolean() ? this.generateSymbol('code') : undefined),
      1,
    );
    const entries = [...symbols.keys()].filter((id) => symbols[id] !== undefined);
    proc.blocks = symbols.map((symbol) => {
      const assigned =
        symbol === undefined ? [] : locals.map((local) => make.assign(local, this.generateLiteral(local.type)));
      const body = [...assigned, ...this.generateList(3, () => this.generateStatements()).flat()];
      return make.block(
        body,
        this.generateTerminator(symbols.length, entries),
        symbol && { symbol, table: this.generateRawTable(symbol) },
      );
    });
    return proc;
  }

  generateModule(): Module {
    this.generateList(3, () => this.generateSymbol(this.pick(['code', 'function', 'data']), 'imported'), 1);
    const data = this.generateList(2, () => {
      const symbol = this.generateSymbol('data');
      if (this.pickBoolean()) {
        const items = [{ kind: 'zeros', count: this.pick([1, 5]) * this.word.bytes }] as const;
        return { symbol, section: this.pick(['data', 'bss'] as const), align: 8, roots: true as const, items };
      }
      const section = this.pick([
        'data',
        'rodata',
        'relrodata',
        'cstring',
        { named: 'data' },
        { named: '.init_array' },
        { named: '.rodata.named' },
      ] as const);
      return { symbol, section, align: this.pick([1, 8, 64]), items: this.generateStatics(symbol) };
    });
    return {
      symbols: this.symbols,
      procs: this.generateList(2, () => this.generateProc()),
      data,
    };
  }
}

export const createModuleArbitrary = ({ word }: Target): fc.Arbitrary<Module> =>
  fc
    .infiniteStream(fc.noBias(fc.nat()))
    .map((stream) => new Generator(() => stream.next().value, word).generateModule());
