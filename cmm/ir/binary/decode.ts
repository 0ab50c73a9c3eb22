/** Decodes one procedure or data definition. Each method has a counterpart in encode.ts. */
import {
  address,
  annotatePassedTypes,
  apply,
  assign,
  block,
  branch,
  goto,
  jump,
  literal,
  load,
  register,
  store,
  variable,
} from '../construct';
import type {
  Block,
  DataDefinition,
  EntryPoint,
  Expr,
  InfoTable,
  Literal,
  LocalDeclaration,
  Proc,
  StandardInfoTable,
  StaticItem,
  Stmt,
  Sym,
  Terminator,
  Variable,
} from '../ir';
import { createAttributes } from '../proc-attributes';
import { FIRST_LOCAL } from '../registers';
import type { Type } from '../types';
import type { ByteReader } from './bytes';
import { EXPR_TAG_COUNT, ExprTag, enumerations, MAX_EXPR_DEPTH } from './format';

export class DefinitionDecoder {
  private locals: readonly LocalDeclaration[] = [];
  private exprDepth = 0;

  constructor(
    private readonly input: ByteReader,
    private readonly symbols: readonly Sym[],
    private readonly strings: readonly string[],
    private readonly word: Type,
  ) {}

  private readType(): Type {
    return this.input.readElement(enumerations.type, 'type');
  }

  private readOptionalTypes(): Type[] | undefined {
    return this.input.readFlag() ? this.input.readList(() => this.readType()) : undefined;
  }

  private readSymbol(): Sym {
    return this.input.readElement(this.symbols, 'symbol');
  }

  private readOptionalSymbol(): Sym | undefined {
    const id = this.input.readOptionalIndex();
    return id === undefined ? undefined : this.input.getElement(this.symbols, id, 'symbol');
  }

  private getVariable(id: number): Variable {
    if (id < FIRST_LOCAL) return register(this.word, id);
    return variable(this.input.getElement(this.locals, id - FIRST_LOCAL, 'local').type, id);
  }

  private readVariable(): Variable {
    return this.getVariable(this.input.readUnsigned());
  }

  private fromSmallLiteral(zigzag: number): Literal {
    return literal(this.word, (zigzag >>> 1) ^ -(zigzag & 1));
  }

  private readExprFields(tag: number, payload: number): Expr {
    const { input, word } = this;
    switch (tag) {
      case ExprTag.variable:
        return this.getVariable(payload);
      case ExprTag.smallLiteral:
        return this.fromSmallLiteral(payload);
      case ExprTag.literal:
        return literal(input.getElement(enumerations.type, payload, 'type'), input.readSigned());
      case ExprTag.address:
        return address(word, input.getElement(this.symbols, payload, 'symbol'));
      case ExprTag.addressWithOffset:
        return address(word, input.getElement(this.symbols, payload, 'symbol'), Number(input.readSigned()));
      case ExprTag.load:
        return load(input.getElement(enumerations.type, payload >>> 1, 'type'), this.readExpr(), payload % 2 === 1);
      case ExprTag.displacement:
        return apply(word, 'add', [this.readExpr(), this.fromSmallLiteral(payload)]);
      default: {
        const op = input.getElement(enumerations.operation, payload, 'operation');
        return apply(this.readType(), op, this.readExprs());
      }
    }
  }

  private readExpr(): Expr {
    if (++this.exprDepth > MAX_EXPR_DEPTH)
      this.input.throwCorrupt(`an expression is more than ${MAX_EXPR_DEPTH} levels deep`);
    const header = this.input.readUnsigned();
    const expr = this.readExprFields(header % EXPR_TAG_COUNT, Math.floor(header / EXPR_TAG_COUNT));
    this.exprDepth--;
    return expr;
  }

  private readExprs(): Expr[] {
    return this.input.readList(() => this.readExpr());
  }

  private readStmt(): Stmt {
    const { input } = this;
    const kind = input.readElement(enumerations.statement, 'statement kind');
    switch (kind) {
      case 'assign':
        return assign(this.readVariable(), this.readExpr());
      case 'store':
        return store(this.readExpr(), this.readExpr());
      case 'prim':
        return {
          kind,
          op: input.readElement(enumerations.primitive, 'primitive'),
          type: this.readType(),
          ordering: input.readElement(enumerations.ordering, 'memory ordering'),
          results: input.readList(() => this.readVariable()),
          args: this.readExprs(),
        };
      case 'ccall': {
        const target = this.readExpr();
        const results = input.readList(() => this.readVariable());
        const args = this.readExprs();
        const signed = args.map(() => input.readFlag());
        return { kind, target, results, args, signed, fixed: input.readOptionalIndex(), returns: input.readFlag() };
      }
      case 'line': {
        const file = input.readElement(this.strings, 'string');
        return { kind, file, line: input.readUnsigned(), column: input.readUnsigned() };
      }
      case 'unwind':
        return { kind, register: input.readUnsigned(), value: input.readFlag() ? this.readExpr() : undefined };
    }
  }

  private readTerminator(): Terminator {
    const { input } = this;
    const kind = input.readElement(enumerations.terminator, 'terminator kind');
    switch (kind) {
      case 'goto':
        return goto(input.readUnsigned());
      case 'branch':
        return branch(
          this.readExpr(),
          input.readUnsigned(),
          input.readUnsigned(),
          input.readElement(enumerations.likelihood, 'likelihood'),
        );
      case 'switch':
        return {
          kind,
          value: this.readExpr(),
          cases: input.readList(() => ({ value: input.readSigned(), to: input.readUnsigned() })),
          defaultTarget: input.readOptionalIndex(),
        };
      case 'jump': {
        const target = this.readExpr();
        const live = input.readList(() => input.readUnsigned());
        return annotatePassedTypes(jump(target, live, input.readOptionalIndex()), this.readOptionalTypes());
      }
      case 'unreachable':
        return { kind };
    }
  }

  private readStaticItems(base: Sym): StaticItem[] {
    const { input } = this;
    return input.readList((): StaticItem => {
      const kind = input.readElement(enumerations.staticItem, 'static item kind');
      switch (kind) {
        case 'bytes':
          return { kind, bytes: input.readBytes() };
        case 'zeros':
          return { kind, count: input.readUnsigned() };
        case 'literal':
          return literal(this.readType(), input.readSigned());
        case 'address':
          return address(this.word, this.readSymbol(), Number(input.readSigned()));
        default:
          return { kind, type: this.readType(), symbol: this.readSymbol(), offset: Number(input.readSigned()), base };
      }
    });
  }

  private readLayout(): StandardInfoTable['layout'] {
    const { input } = this;
    const kind = input.readElement(enumerations.layout, 'layout kind');
    switch (kind) {
      case 'payload':
        return { kind, pointerCount: input.readUnsigned(), nonPointerCount: input.readUnsigned() };
      case 'selector':
        return { kind, wordOffset: input.readUnsigned() };
      case 'smallBitmap':
        return { kind, wordCount: input.readUnsigned(), nonPointerMask: input.readSigned() };
      case 'largeBitmap':
        return { kind, symbol: this.readSymbol() };
    }
  }

  private readExtraFields(): StandardInfoTable['extra'] {
    const { input } = this;
    const kind = input.readElement(enumerations.extraFields, 'info table extension');
    if (kind === undefined) return undefined;
    if (kind === 'constructor') return { kind, tag: input.readUnsigned(), description: this.readSymbol() };
    const [arity, argumentPattern, slowEntry] = [input.readUnsigned(), input.readUnsigned(), this.readOptionalSymbol()];
    if (slowEntry === undefined) return { kind, arity, argumentPattern, generic: undefined };
    const bitmap = this.readLayout();
    if (bitmap.kind !== 'smallBitmap' && bitmap.kind !== 'largeBitmap')
      return input.throwCorrupt(`the arguments of a function have the layout ${bitmap.kind}, not a bitmap`);
    return { kind, arity, argumentPattern, generic: { bitmap, slowEntry } };
  }

  private readInfoTable(base: Sym): InfoTable | undefined {
    const { input } = this;
    const kind = input.readElement(enumerations.infoTable, 'info table kind');
    if (kind === undefined) return undefined;
    const items = this.readStaticItems(base);
    if (kind === 'raw') return { kind, items };
    return {
      kind,
      closureType: input.readUnsigned(),
      layout: this.readLayout(),
      srt: this.readOptionalSymbol(),
      extra: this.readExtraFields(),
      profiling: input.readFlag()
        ? { typeName: this.readOptionalSymbol(), description: this.readOptionalSymbol() }
        : undefined,
      hasNarrowOffsets: input.readFlag(),
      prefix: items,
    };
  }

  private readEntryPoint(): EntryPoint | undefined {
    const symbol = this.readOptionalSymbol();
    if (symbol === undefined) return undefined;
    const table = this.readInfoTable(symbol);
    const expectedTypes = this.readOptionalTypes();
    return expectedTypes === undefined ? { symbol, table } : { symbol, table, expectedTypes };
  }

  private readBlock(): Block {
    const entry = this.readEntryPoint();
    const body = this.input.readList(() => this.readStmt());
    return block(body, this.readTerminator(), entry);
  }

  readProc(): Proc {
    const { input } = this;
    const attributes = createAttributes(() => input.readFlag());
    this.locals = input.readList(() => ({
      name: input.readElement(this.strings, 'string'),
      type: this.readType(),
      gc: input.readFlag(),
    }));
    return { attributes, locals: this.locals, blocks: input.readList(() => this.readBlock()) };
  }

  readData(): DataDefinition {
    const { input } = this;
    const symbol = this.readSymbol();
    const sectionKind = input.readElement(enumerations.section, 'section kind');
    const section = sectionKind === 'named' ? { named: input.readElement(this.strings, 'string') } : sectionKind;
    const [align, hasRoots] = [input.readUnsigned(), input.readFlag()];
    const datum = { symbol, section, align, items: this.readStaticItems(symbol) };
    return hasRoots ? { ...datum, roots: true } : datum;
  }
}
