/** Encodes procedures and data definitions. Each method has a counterpart in decode.ts. */
import { createInputError, DiagnosticError } from '../../diagnostic';
import type {
  Block,
  DataDefinition,
  EntryPoint,
  Expr,
  InfoTable,
  Proc,
  StandardInfoTable,
  StaticItem,
  Stmt,
  Terminator,
} from '../ir';
import { attributeKeys } from '../proc-attributes';
import type { Type } from '../types';
import { type ByteWriter, getEnumIndex } from './bytes';
import { EXPR_TAG_COUNT, ExprTag, enumerations, MAX_EXPR_DEPTH } from './format';

const MAX_SMALL_LITERAL = 2n ** 24n;

export class DefinitionEncoder {
  /** The string table: the index of each string, in the order of first use. */
  readonly stringIndices = new Map<string, number>();
  private exprDepth = 0;

  constructor(
    private readonly out: ByteWriter,
    private readonly word: Type,
  ) {}

  /** Returns the index of `text` in the string table. */
  internString(text: string): number {
    const index = this.stringIndices.get(text) ?? this.stringIndices.size;
    this.stringIndices.set(text, index);
    return index;
  }

  private readonly writeType = (type: Type): void => this.out.writeEnum(enumerations.type, type);

  private writeOptionalTypes(types: readonly Type[] | undefined): void {
    this.out.writeFlag(types !== undefined);
    if (types !== undefined) this.out.writeList(types, this.writeType);
  }

  private writeTag(tag: number, payload: number): void {
    this.out.writeUnsigned(payload * EXPR_TAG_COUNT + tag);
  }

  /** The zigzag encoding of `expr`, if it is a word literal of small magnitude. */
  private toSmallLiteral(expr: Expr): number | undefined {
    if (expr.kind !== 'literal' || expr.type !== this.word) return undefined;
    if (expr.value > MAX_SMALL_LITERAL || expr.value < -MAX_SMALL_LITERAL) return undefined;
    const value = Number(expr.value);
    return (value << 1) ^ (value >> 31);
  }

  private readonly writeExpr = (expr: Expr): void => {
    if (++this.exprDepth > MAX_EXPR_DEPTH)
      throw new DiagnosticError(createInputError(`the binary IR limits expressions to a depth of ${MAX_EXPR_DEPTH}`));
    switch (expr.kind) {
      case 'variable':
        this.writeTag(ExprTag.variable, expr.id);
        break;
      case 'literal': {
        const small = this.toSmallLiteral(expr);
        if (small !== undefined) this.writeTag(ExprTag.smallLiteral, small);
        else {
          this.writeTag(ExprTag.literal, getEnumIndex(enumerations.type, expr.type));
          this.out.writeSigned(expr.value);
        }
        break;
      }
      case 'address':
        this.writeTag(expr.offset === 0 ? ExprTag.address : ExprTag.addressWithOffset, expr.symbol.id);
        if (expr.offset !== 0) this.out.writeSigned(BigInt(expr.offset));
        break;
      case 'load':
        this.writeTag(ExprTag.load, getEnumIndex(enumerations.type, expr.type) * 2 + Number(expr.gc));
        this.writeExpr(expr.address);
        break;
      case 'apply': {
        const displacement = expr.op === 'add' ? this.toSmallLiteral(expr.args[1]) : undefined;
        if (displacement !== undefined) {
          this.writeTag(ExprTag.displacement, displacement);
          this.writeExpr(expr.args[0]);
        } else {
          this.writeTag(ExprTag.apply, getEnumIndex(enumerations.operation, expr.op));
          this.writeType(expr.type);
          this.out.writeList(expr.args, this.writeExpr);
        }
        break;
      }
    }
    this.exprDepth--;
  };

  private readonly writeStmt = (stmt: Stmt): void => {
    const { out } = this;
    out.writeEnum(enumerations.statement, stmt.kind);
    switch (stmt.kind) {
      case 'assign':
        out.writeUnsigned(stmt.target.id);
        this.writeExpr(stmt.value);
        break;
      case 'store':
        this.writeExpr(stmt.address);
        this.writeExpr(stmt.value);
        break;
      case 'prim':
        out.writeEnum(enumerations.primitive, stmt.op);
        this.writeType(stmt.type);
        out.writeEnum(enumerations.ordering, stmt.ordering);
        out.writeList(stmt.results, ({ id }) => out.writeUnsigned(id));
        out.writeList(stmt.args, this.writeExpr);
        break;
      case 'ccall':
        this.writeExpr(stmt.target);
        out.writeList(stmt.results, ({ id }) => out.writeUnsigned(id));
        out.writeList(stmt.args, this.writeExpr);
        for (const isSigned of stmt.signed) out.writeFlag(isSigned);
        out.writeOptionalIndex(stmt.fixed);
        out.writeFlag(stmt.returns);
        break;
      case 'line':
        out.writeUnsigned(this.internString(stmt.file));
        out.writeUnsigned(stmt.line);
        out.writeUnsigned(stmt.column);
        break;
      case 'unwind':
        out.writeUnsigned(stmt.register);
        out.writeFlag(stmt.value !== undefined);
        if (stmt.value !== undefined) this.writeExpr(stmt.value);
        break;
    }
  };

  private writeTerminator(terminator: Terminator): void {
    const { out } = this;
    out.writeEnum(enumerations.terminator, terminator.kind);
    switch (terminator.kind) {
      case 'goto':
        out.writeUnsigned(terminator.to);
        break;
      case 'branch':
        this.writeExpr(terminator.condition);
        out.writeUnsigned(terminator.ifTrue);
        out.writeUnsigned(terminator.ifFalse);
        out.writeEnum(enumerations.likelihood, terminator.likely);
        break;
      case 'switch':
        this.writeExpr(terminator.value);
        out.writeList(terminator.cases, ({ value, to }) => {
          out.writeSigned(value);
          out.writeUnsigned(to);
        });
        out.writeOptionalIndex(terminator.defaultTarget);
        break;
      case 'jump':
        this.writeExpr(terminator.target);
        out.writeList(terminator.live, (id) => out.writeUnsigned(id));
        out.writeOptionalIndex(terminator.returnsTo);
        this.writeOptionalTypes(terminator.passedTypes);
        break;
      case 'unreachable':
        break;
    }
  }

  /** The base of a relative item is the containing symbol, so it is omitted. */
  private readonly writeStaticItem = (item: StaticItem): void => {
    const { out } = this;
    out.writeEnum(enumerations.staticItem, item.kind);
    if (item.kind === 'bytes') out.writeBytes(item.bytes);
    else if (item.kind === 'zeros') out.writeUnsigned(item.count);
    else {
      if (item.kind !== 'address') this.writeType(item.type);
      if (item.kind !== 'literal') out.writeUnsigned(item.symbol.id);
      out.writeSigned(item.kind === 'literal' ? item.value : BigInt(item.offset));
    }
  };

  private writeLayout(layout: StandardInfoTable['layout']): void {
    const { out } = this;
    out.writeEnum(enumerations.layout, layout.kind);
    switch (layout.kind) {
      case 'payload':
        out.writeUnsigned(layout.pointerCount);
        out.writeUnsigned(layout.nonPointerCount);
        break;
      case 'selector':
        out.writeUnsigned(layout.wordOffset);
        break;
      case 'smallBitmap':
        out.writeUnsigned(layout.wordCount);
        out.writeSigned(layout.nonPointerMask);
        break;
      case 'largeBitmap':
        out.writeUnsigned(layout.symbol.id);
        break;
    }
  }

  private writeExtraFields(extra: StandardInfoTable['extra']): void {
    const { out } = this;
    out.writeEnum(enumerations.extraFields, extra?.kind);
    if (extra?.kind === 'constructor') {
      out.writeUnsigned(extra.tag);
      out.writeUnsigned(extra.description.id);
    } else if (extra !== undefined) {
      out.writeUnsigned(extra.arity);
      out.writeUnsigned(extra.argumentPattern);
      out.writeOptionalIndex(extra.generic?.slowEntry.id);
      if (extra.generic !== undefined) this.writeLayout(extra.generic.bitmap);
    }
  }

  private writeInfoTable(table: InfoTable | undefined): void {
    const { out } = this;
    out.writeEnum(enumerations.infoTable, table?.kind);
    if (table === undefined) return;
    out.writeList(table.kind === 'raw' ? table.items : table.prefix, this.writeStaticItem);
    if (table.kind === 'raw') return;
    out.writeUnsigned(table.closureType);
    this.writeLayout(table.layout);
    out.writeOptionalIndex(table.srt?.id);
    this.writeExtraFields(table.extra);
    out.writeFlag(table.profiling !== undefined);
    if (table.profiling !== undefined) {
      out.writeOptionalIndex(table.profiling.typeName?.id);
      out.writeOptionalIndex(table.profiling.description?.id);
    }
    out.writeFlag(table.hasNarrowOffsets);
  }

  private writeEntryPoint(entry: EntryPoint | undefined): void {
    this.out.writeOptionalIndex(entry?.symbol.id);
    if (entry === undefined) return;
    this.writeInfoTable(entry.table);
    this.writeOptionalTypes(entry.expectedTypes);
  }

  private readonly writeBlock = ({ entry, body, terminator }: Block): void => {
    this.writeEntryPoint(entry);
    this.out.writeList(body, this.writeStmt);
    this.writeTerminator(terminator);
  };

  writeProc({ attributes, locals, blocks }: Proc): void {
    const { out } = this;
    for (const key of attributeKeys) out.writeFlag(attributes[key]);
    out.writeList(locals, ({ name, type, gc }) => {
      out.writeUnsigned(this.internString(name));
      this.writeType(type);
      out.writeFlag(gc);
    });
    out.writeList(blocks, this.writeBlock);
  }

  writeData({ symbol, section, align, roots, items }: DataDefinition): void {
    const { out } = this;
    out.writeUnsigned(symbol.id);
    out.writeEnum(enumerations.section, typeof section === 'string' ? section : 'named');
    if (typeof section !== 'string') out.writeUnsigned(this.internString(section.named));
    out.writeUnsigned(align);
    out.writeFlag(roots === true);
    out.writeList(items, this.writeStaticItem);
  }
}
