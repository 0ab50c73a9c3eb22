/**
 * Type-checks expressions and translates them to IR. An expression made only of literals is an `UntypedConstant`: it is
 * skipped at first, and elaborated once the other operand or the context has determined its type.
 */

import { address, apply, literal, load } from '../../ir/construct';
import type { Expr } from '../../ir/ir';
import { type Operation, operations } from '../../ir/operations';
import { MachSp, UnwindReturnReg } from '../../ir/registers';
import { float64, getFloatType, getLaneType, type Type } from '../../ir/types';
import { formatCount, type RelatedNote } from '../check/reporter';
import { formatConversionHint, formatSuggestion } from '../check/suggestions';
import type { NameRole } from '../check/unknown-names';
import { findRegisterId, findShape, type LocalBinding, resolveType } from '../infer/scope';
import {
  getBitcastType,
  infixOperations,
  infoTableMacros,
  isInfoTableMacro,
  operationsByName,
  primitivesByName,
} from '../infer/signatures';
import { convertValue, foldOperation } from '../layout/fold';
import type * as Ast from '../syntax/ast';
import { INVALID_SYMBOL_NAME_MESSAGE, isSymbolName } from '../syntax/keywords';
import { acceptAll, getLeftSpine } from '../syntax/walk';
import type { HighProcBuilder } from './builder';
import { getStaticPointer, getTagMask } from './closure-layouts';
import { type ElaborationContext, reportWrongTarget } from './context';
import { expandTableMacro, extractPointerTag } from './info-table-reads';
import { elaborateLiteral, fitsBits } from './literals';
import { GhcWordValues, ghcArithmeticOperations } from './word-values';

type UntypedConstant = 'int' | 'float';
type PartialExpr = Expr | UntypedConstant;

/** Later stages recurse over expressions, so a long or deep one is split into assignments at these limits. */
const MAX_CHAIN_LENGTH = 32;
const MAX_NESTING_DEPTH = 16;

export const isScalarInteger = (type: Type): boolean => !type.float && type.lanes === 1;

export function describeConversion(from: Type, to: Type): string {
  if (from.bytes === to.bytes) return `its bits are reinterpreted as ${to.name}`;
  return `it is ${from.bytes < to.bytes ? 'zero-extended' : 'truncated'} to ${to.name}`;
}

const isConvertible = (from: Type, to: Type): boolean =>
  from.bytes === to.bytes || (isScalarInteger(from) && isScalarInteger(to));

/** Replaces an invalid expression. It is accepted in any context, so that the first error causes no others. */
const createPlaceholder = (expectedType: Type | undefined): PartialExpr =>
  expectedType === undefined ? 'int' : literal(expectedType, 0);

const isNumber = (expr: Ast.Expr): boolean => expr.kind === 'int' || expr.kind === 'float';
const isSignedNumber = (expr: Ast.Expr): boolean =>
  isNumber(expr) || (expr.kind === 'unary' && expr.operator === '-' && isNumber(expr.operand));

export function explainLocalType(local: LocalBinding, word: Type): RelatedNote {
  const type = local.declared === 'gcptr' ? 'gcptr' : local.typeVariable.resolveType(word).name;
  if (local.declared !== undefined)
    return { position: local.position, message: `\`${local.irName}\` is declared as ${type} here` };
  const { origin } = local.typeVariable.findRoot();
  if (origin === undefined)
    return { position: local.position, message: `nothing gives \`${local.name}\` a type, so it is ${type}` };
  return { position: origin, message: `\`${local.name}\` is ${type} because of this` };
}

/** The closure in `%constructor_tag(closure)`. */
export const matchConstructorTag = (expr: Ast.Expr): Ast.Expr | undefined =>
  expr.kind === 'operation' && expr.name === 'constructor_tag' && expr.args.length === 1 ? expr.args[0] : undefined;

/** Whether the tag of a pointer identifies the constructor `tag` uniquely. */
export const fitsPointerTag = (tag: bigint, word: Type): boolean => tag >= 0n && tag + 1n < getTagMask(word);

export class ExpressionElaborator {
  private readonly word: Type;
  private readonly wordValues = new GhcWordValues();
  private depth = 0;
  private role: NameRole = 'value';
  /** Allows the pseudo-registers of unwind information. */
  isInUnwind = false;

  /** Without a builder, it elaborates the constants of static data. */
  constructor(
    private readonly context: ElaborationContext,
    private readonly builder?: HighProcBuilder,
  ) {
    this.word = context.output.word;
  }

  private reportError(
    position: Ast.SourcePosition,
    expectedType: Type | undefined,
    message: string,
    ...notes: RelatedNote[]
  ): PartialExpr {
    this.context.report.error(position, message, ...notes);
    return createPlaceholder(expectedType);
  }

  /** Diagnostic notes that explain the type of `expr`, if a local determines it. */
  getTypeNotes(expr: Ast.Expr): RelatedNote[] {
    let first = expr;
    while (first.kind === 'binary' || first.kind === 'unary')
      first = first.kind === 'binary' ? first.left : first.operand;
    const local = first.kind === 'name' && !first.global ? this.builder?.routine?.locals.get(first.name) : undefined;
    return local === undefined ? [] : [explainLocalType(local, this.word)];
  }

  private buildApplication(type: Type, op: Operation, args: readonly Expr[]): Expr {
    if (this.context.verbatim && this.builder) return apply(type, op, args);
    const { wordValues, word } = this;
    const result = foldOperation(type, op, args);
    if (wordValues.isWordInGhc(args[0]) && ghcArithmeticOperations.has(op)) {
      const wordArgs = args.map((arg) => wordValues.convertTo(arg, word));
      wordValues.record(result, foldOperation(word, op, wordArgs));
    }
    return result;
  }

  private spillToTemporary(partial: PartialExpr): PartialExpr {
    const isCompound = typeof partial !== 'string' && (partial.kind === 'apply' || partial.kind === 'load');
    const { builder, wordValues } = this;
    if (!isCompound || builder === undefined || this.context.verbatim) return partial;
    const temporary = builder.saveInTemporary(partial);
    if (wordValues.isWordInGhc(partial))
      wordValues.record(temporary, builder.saveInTemporary(wordValues.getGhcValue(partial)));
    return temporary;
  }

  private elaborateName(source: Ast.NameExpr, expectedType: Type | undefined): PartialExpr {
    const { name, position, global: quoted } = source;
    const { output, scope, verbatim, unknownNames } = this.context;
    const local = quoted ? undefined : this.builder?.findLocal(name);
    if (local !== undefined) {
      if (!verbatim) this.builder?.positions.set(local, position);
      return local;
    }
    const id = quoted ? undefined : findRegisterId(name);
    if (id !== undefined) {
      const forDebuggers = (id === MachSp || id === UnwindReturnReg) && !this.isInUnwind;
      return forDebuggers
        ? this.reportError(position, expectedType, `${name} is for \`unwind\` only`)
        : output.useRegister(id);
    }
    const global = scope.globals.get(name);
    if (global?.kind === 'closure') {
      return getStaticPointer(output, global.declaration, findShape(scope, global.declaration.shape.name));
    }
    if (global?.kind === 'shape') {
      if (global.declaration.fields.length === 0)
        return getStaticPointer(output, global.declaration, global.declaration);
      const message = `\`${name}\` has fields, so it is not a value: allocate one with \`new ${name}(...)\``;
      return this.reportError(position, expectedType, message, {
        position: global.position,
        message: 'it is declared here',
      });
    }
    if (global === undefined && !scope.imports.has(name)) {
      if (name === 'SIZEOF_StgHeader') return expectedType ? literal(expectedType, output.headerBytes) : 'int';
      if (name === 'SIZEOF_StgInfoTable')
        return expectedType ? literal(expectedType, output.standardTableBytes) : 'int';
      if (!isSymbolName(name)) return this.reportError(position, expectedType, INVALID_SYMBOL_NAME_MESSAGE);
      const locals = this.builder?.routine?.locals ?? new Map();
      if (!unknownNames.checkName(source, this.role, locals, scope.globals)) return createPlaceholder(expectedType);
    }
    return output.getAddress(name, this.role === 'code' ? 'code' : undefined);
  }

  private elaborateNumber(source: Ast.IntLiteral | Ast.FloatLiteral, expectedType: Type | undefined): PartialExpr {
    const type = source.type === undefined ? expectedType : resolveType(source.type, this.word);
    if (type === undefined) return source.kind;
    const value = elaborateLiteral(source, type);
    if (value !== undefined) return value;
    if (source.kind === 'float')
      return this.reportError(source.position, type, `a float literal cannot be ${type.name}`);
    const problem = `this number does not fit ${type.name}`;
    if (!isScalarInteger(type)) return this.reportError(source.position, type, problem);
    this.context.report.errorUnlessGhc(source.position, problem, 'it is truncated');
    return literal(type, source.value);
  }

  private elaborateLoad({ type: source, address: from, ordering, position }: Ast.LoadNode): PartialExpr {
    const type = resolveType(source, this.word);
    const loadAddress = this.elaborateAddress(from);
    if (ordering === undefined || this.builder === undefined) return load(type, loadAddress, source === 'gcptr');
    if (!isScalarInteger(type))
      return this.reportError(position, type, `an atomic load needs an integer type, not ${type.name}`);
    if (ordering === 'release' || ordering === 'acq_rel')
      return this.reportError(position, type, `a load cannot be ${ordering}`);
    const result = this.builder.createTemporary(type, source === 'gcptr');
    this.builder.emit({ kind: 'prim', op: 'load', type, ordering, results: [result], args: [loadAddress] });
    return result;
  }

  private elaborateUnary({ operator, operand, position }: Ast.UnaryExpr, expectedType: Type | undefined): PartialExpr {
    if (operator === '!') return this.reportError(position, expectedType, '`!` is for conditions only');
    const value = this.elaboratePartially(operand, expectedType);
    if (typeof value === 'string') return value;
    const { type } = value;
    if (operator === '~' && type.float)
      return this.reportError(position, type, `\`~\` needs an integer, not ${type.name}`);
    const op = operator === '~' ? 'com' : type.float ? 'fneg' : 'neg';
    return isNumber(operand) ? foldOperation(type, op, [value]) : this.buildApplication(type, op, [value]);
  }

  /**
   * The integer operands of an operator for GHC's runtime, where `ownType` is that of the first one that is no literal.
   * See Note [Integer widths under GHC].
   */
  private unifyOperandsAsGhc(
    description: string,
    position: Ast.SourcePosition,
    source: readonly Ast.Expr[],
    partials: readonly PartialExpr[],
    ownType: Type,
  ): Expr[] {
    const { word, wordValues } = this;
    const values = partials.map((partial, index) => this.resolveUntyped(source[index], partial, word));
    const isLiteral = (index: number): boolean => partials[index] === 'int';
    const mismatchIndex = values.findIndex((value, index) =>
      isLiteral(index)
        ? isSignedNumber(source[index]) && value.kind === 'literal' && !fitsBits(value.value, ownType.bits)
        : value.type !== ownType,
    );
    if (mismatchIndex >= 0) {
      const ghcType = wordValues.getGhcValue(values[0]).type;
      const problem = `${description} needs operands of one type, but these are ${ownType.name} and ${values[mismatchIndex].type.name}`;
      const notes = source.flatMap((operand) => this.getTypeNotes(operand));
      this.context.report.errorUnlessGhc(position, problem, `it is computed as ${ghcType.name}`, ...notes);
      return values.map((value) => wordValues.convertTo(value, ghcType));
    }
    return values.map((value) => {
      const operand = convertValue(value, ownType);
      if (operand !== value) wordValues.record(operand, value);
      return operand;
    });
  }

  /** Elaborates the operands at a common type. On a conflict, reports it and returns undefined. */
  private unifyOperands(
    description: string,
    position: Ast.SourcePosition,
    source: readonly Ast.Expr[],
    partials: readonly PartialExpr[],
    fallback: Type,
  ): Expr[] | undefined {
    const first = partials.findIndex((partial) => typeof partial !== 'string');
    const type = first < 0 ? fallback : (partials[first] as Expr).type;
    const areIntegers = partials.every((partial) =>
      typeof partial === 'string' ? partial === 'int' : isScalarInteger(partial.type),
    );
    if (
      this.context.report.acceptsGhcInput &&
      !this.context.verbatim &&
      areIntegers &&
      first >= 0 &&
      type.bits <= this.word.bits
    )
      return this.unifyOperandsAsGhc(description, position, source, partials, type);
    const getNotes = (): RelatedNote[] => (first < 0 ? [] : this.getTypeNotes(source[first]));
    const values = partials.map((partial, index) => this.resolveUntyped(source[index], partial, type, getNotes));
    const mismatchIndex = values.findIndex((value) => value.type !== type);
    if (mismatchIndex < 0) return values;
    const message = `${description} needs operands of one type, but these are ${type.name} and ${values[mismatchIndex].type.name}`;
    this.context.report.error(position, message, ...getNotes(), ...this.getTypeNotes(source[mismatchIndex]));
    return undefined;
  }

  private getDefaultType(partials: readonly PartialExpr[]): Type {
    return partials.includes('float') ? float64 : this.word;
  }

  private applyOperation(
    op: Operation,
    description: string,
    position: Ast.SourcePosition,
    args: readonly Expr[],
    result = args[0].type,
  ): PartialExpr {
    const { operand, signatureClass } = operations[op];
    const { type } = args[0];
    if (operand !== 'any' && type.float !== (operand === 'float')) {
      return this.reportError(
        position,
        result,
        `${description} needs ${operand === 'int' ? 'an integer' : 'a float'}, not ${type.name}`,
      );
    }
    if ((signatureClass === 'compare' || signatureClass === 'convert') && type.lanes > 1) {
      return this.reportError(position, result, `${description} needs a scalar, not ${type.name}`);
    }
    const converts = signatureClass === 'convert' && operations[op].result === operand;
    if (!converts) return this.buildApplication(result, op, args);
    if (type === result) return args[0];
    // As in GHC, the widths decide whether an integer is truncated or extended.
    const widens = op === 'sx' ? op : 'zx';
    return this.buildApplication(result, op === 'f2f' ? op : type.bits > result.bits ? 'lobits' : widens, args);
  }

  private elaborateShift(
    op: Operation,
    description: string,
    position: Ast.SourcePosition,
    value: PartialExpr,
    count: Ast.Expr,
  ): PartialExpr {
    return typeof value === 'string'
      ? value
      : this.applyOperation(op, description, position, [value, this.elaborateInteger(count, 'a shift count')]);
  }

  private elaborateOperator(node: Ast.BinaryExpr, left: PartialExpr, expectedType: Type | undefined): PartialExpr {
    const { operator, position } = node;
    if (operator === '&&' || operator === '||')
      return this.reportError(position, expectedType, `\`${operator}\` is for conditions only`);
    const [onIntegers, onFloats = onIntegers] = infixOperations[operator];
    const { signatureClass } = operations[onIntegers];
    const description = `\`${operator}\``;
    if (signatureClass === 'shift') return this.elaborateShift(onIntegers, description, position, left, node.right);
    const right = this.elaboratePartially(node.right, expectedType);
    if (signatureClass === 'uniform' && typeof left === 'string' && typeof right === 'string')
      return left === 'int' ? right : left;
    const args = this.unifyOperands(
      description,
      position,
      [node.left, node.right],
      [left, right],
      this.getDefaultType([left, right]),
    );
    if (args === undefined) return createPlaceholder(expectedType);
    const [base, offset] = args;
    if (base.kind === 'address' && offset.kind === 'literal' && this.context.verbatim && /[-+]/.test(operator)) {
      return address(this.word, base.symbol, base.offset + Number(operator === '+' ? offset.value : -offset.value));
    }
    if (
      operator === '-' &&
      offset.kind === 'literal' &&
      isScalarInteger(base.type) &&
      !this.wordValues.isWordInGhc(base)
    ) {
      return this.buildApplication(base.type, 'add', [base, literal(base.type, -offset.value)]);
    }
    return this.applyOperation(
      base.type.float ? onFloats : onIntegers,
      description,
      position,
      args,
      signatureClass === 'compare' ? this.word : base.type,
    );
  }

  private elaborateBinary(top: Ast.BinaryExpr, expectedType: Type | undefined): PartialExpr {
    const closure = (top.operator === '==' || top.operator === '!=') && matchConstructorTag(top.left);
    if (closure && top.right.kind === 'int' && fitsPointerTag(top.right.value, this.word)) {
      const tag = extractPointerTag(this.elaboratePointer(closure, '`%constructor_tag`'));
      return foldOperation(this.word, top.operator === '==' ? 'eq' : 'ne', [
        tag,
        literal(this.word, top.right.value + 1n),
      ]);
    }
    const spine = getLeftSpine(top, acceptAll);
    let left = this.elaboratePartially(spine[0].left, expectedType);
    for (let index = 0; index < spine.length; index++) {
      if (index % MAX_CHAIN_LENGTH === MAX_CHAIN_LENGTH - 1) left = this.spillToTemporary(left);
      left = this.elaborateOperator(spine[index], left, expectedType);
    }
    return left;
  }

  private elaborateVectorOperation(
    op: Operation,
    { name, args, position }: Ast.OperationExpr,
    expectedType: Type | undefined,
  ): PartialExpr {
    const description = `\`%${name}\``;
    const operands = args.slice(0, op === 'shuffle' ? 2 : 1);
    const partials = operands.map((arg) => this.elaboratePartially(arg));
    const vectors = this.unifyOperands(description, position, operands, partials, this.word);
    if (vectors === undefined) return createPlaceholder(expectedType);
    const { type } = vectors[0];
    if (type.lanes === 1)
      return this.reportError(
        position,
        expectedType,
        `${description} needs a vector, not ${type.name}`,
        ...this.getTypeNotes(args[0]),
      );
    if (op === 'shuffle' && args.length !== 2 + type.lanes) {
      return this.reportError(
        position,
        type,
        `${description} takes two vectors and ${type.lanes} indices, one for each lane`,
      );
    }
    const lane = op === 'insert' ? [this.elaborateAs(args[1], getLaneType(type), 'the lane')] : [];
    const last = (op === 'shuffle' ? 2 : 1) * type.lanes - 1;
    const indices = args.slice(operands.length + lane.length).map((arg) => {
      const index = this.elaborateInteger(arg, 'an index');
      const valid = index.kind === 'literal' ? index.value >= 0 && index.value <= last : op !== 'shuffle';
      if (!valid && (op === 'shuffle' || !this.context.verbatim))
        this.reportError(arg.position, type, `this index must be a number from 0 to ${last}`);
      return valid || this.context.verbatim ? index : literal(this.word, 0);
    });
    return this.buildApplication(op === 'extract' ? getLaneType(type) : type, op, [...vectors, ...lane, ...indices]);
  }

  private elaborateBitcast(
    { name, args: [arg], position }: Ast.OperationExpr,
    declaredType: Type | undefined,
  ): PartialExpr {
    const partial = this.elaboratePartially(arg);
    const from =
      declaredType?.lanes === 1
        ? getBitcastType(declaredType)
        : this.getDefaultType([partial, name === 'f2w_bitcast' ? 'float' : 'int']);
    const value = this.resolveUntyped(arg, partial, this.context.verbatim ? this.word : from);
    const result = declaredType ?? getBitcastType(value.type);
    const wrongKind = declaredType === undefined && result.float !== (name === 'w2f_bitcast');
    if (result.bytes === value.type.bytes && !wrongKind) return this.buildApplication(result, 'bitcast', [value]);
    return this.reportError(
      position,
      result,
      `\`%${name}\` cannot reinterpret ${value.type.name}`,
      ...this.getTypeNotes(arg),
    );
  }

  private elaborateOperation(node: Ast.OperationExpr, expectedType: Type | undefined): PartialExpr {
    const { name, args, position } = node;
    const description = `\`%${name}\``;
    const known = operationsByName.get(name);
    if (known === undefined && !isInfoTableMacro(name)) {
      const hint = primitivesByName.has(name)
        ? `; it is a statement: \`(r) = prim %${name}(...);\``
        : formatSuggestion(
            name,
            [...operationsByName.keys(), ...Object.keys(infoTableMacros), ...primitivesByName.keys()],
            '%',
          );
      return this.reportError(position, expectedType, `there is no operation ${description}${hint}`);
    }
    const arity = known === undefined ? 1 : operations[known.op].arity;
    if (known?.op === 'shuffle' ? args.length < arity : args.length !== arity) {
      return this.reportError(
        position,
        expectedType,
        `${description} takes ${formatCount(arity, 'argument')}, not ${args.length}`,
      );
    }
    if (known === undefined) {
      const argument =
        name === 'constructor_tag' ? this.elaboratePointer(args[0], description) : this.elaborateAddress(args[0]);
      return expandTableMacro(name as keyof typeof infoTableMacros, argument, this.context.output);
    }
    const { op } = known;
    const { signatureClass, operand } = operations[op];
    const result = known.result && resolveType(known.result, this.word);
    if (signatureClass === 'bitcast') return this.elaborateBitcast(node, result);
    if (signatureClass === 'broadcast')
      return this.buildApplication(result as Type, op, [
        this.elaborateAs(args[0], getLaneType(result as Type), 'the lane'),
      ]);
    if (signatureClass === 'insert' || signatureClass === 'extract' || signatureClass === 'shuffle')
      return this.elaborateVectorOperation(op, node, expectedType);
    if (signatureClass === 'shift')
      return this.elaborateShift(op, description, position, this.elaboratePartially(args[0], expectedType), args[1]);
    const partials = args.map((arg) =>
      this.elaboratePartially(arg, signatureClass === 'uniform' ? expectedType : undefined),
    );
    const untypedKind = operand === 'float' || partials.includes('float') ? 'float' : 'int';
    if (signatureClass === 'uniform' && partials.every((partial) => typeof partial === 'string')) return untypedKind;
    const values = this.unifyOperands(description, position, args, partials, this.getDefaultType([untypedKind]));
    if (values === undefined) return createPlaceholder(expectedType);
    return this.applyOperation(op, description, position, values, signatureClass === 'compare' ? this.word : result);
  }

  /** `expectedType` is passed only for an untyped constant, whose literals then take that type. */
  private elaboratePartially(expr: Ast.Expr, expectedType?: Type): PartialExpr {
    if (expr.kind === 'name') return this.elaborateName(expr, expectedType);
    if (expr.kind === 'int' || expr.kind === 'float') return this.elaborateNumber(expr, expectedType);
    if (expr.kind === 'string') return address(this.word, this.context.output.internString(expr.bytes));
    const { role } = this;
    if (role === 'code') this.role = 'address';
    this.depth++;
    let partial: PartialExpr;
    if (expr.kind === 'binary') partial = this.elaborateBinary(expr, expectedType);
    else if (expr.kind === 'operation') partial = this.elaborateOperation(expr, expectedType);
    else partial = expr.kind === 'load' ? this.elaborateLoad(expr) : this.elaborateUnary(expr, expectedType);
    this.role = role;
    return this.depth-- % MAX_NESTING_DEPTH === 0 ? this.spillToTemporary(partial) : partial;
  }

  /** Elaborates an untyped constant at `type`. Any other expression is returned unchanged. */
  private resolveUntyped(
    expr: Ast.Expr,
    partial: PartialExpr,
    type: Type,
    getNotes: () => RelatedNote[] = () => [],
  ): Expr {
    if (typeof partial !== 'string') return partial;
    if (partial === 'float' && !type.float) {
      return this.reportError(
        expr.position,
        type,
        `this is a float, but ${type.name} is needed here`,
        ...getNotes(),
      ) as Expr;
    }
    // GHC evaluates such an expression at word width, so `256 / 2` must not overflow before it is narrowed to a byte.
    const inWords = isScalarInteger(type) && type.bits < this.word.bits && !isSignedNumber(expr);
    const value = this.elaboratePartially(expr, inWords ? this.word : type);
    if (typeof value === 'string') return literal(type, 0);
    return inWords ? convertValue(value, type) : value;
  }

  /** Returns undefined if `expr` is an untyped constant. */
  getIntrinsicType(expr: Ast.Expr): Type | undefined {
    const partial = this.elaboratePartially(expr);
    return typeof partial === 'string' ? undefined : partial.type;
  }

  /** Elaborates `expr` at its own type. An untyped constant defaults to the word or float64. */
  elaborateValue(expr: Ast.Expr): Expr {
    const partial = this.elaboratePartially(expr);
    return this.resolveUntyped(expr, partial, this.getDefaultType([partial]));
  }

  /** With `isGhcSyntax`, GHC has such a use too, and converts the value: see Note [Integer widths under GHC]. */
  private checkType(
    expr: Ast.Expr,
    value: Expr,
    type: Type,
    description: string,
    getNotes: () => RelatedNote[],
    isGhcSyntax = false,
  ): Expr {
    if (value.type === type) return value;
    // A truth value is 0 or 1 at any width.
    if (value.kind === 'apply' && operations[value.op].signatureClass === 'compare' && isScalarInteger(type))
      return convertValue(value, type);
    const message = `${description} must be ${type.name}, but this is ${value.type.name}${formatConversionHint(value.type, type)}`;
    const notes = [...getNotes(), ...this.getTypeNotes(expr)];
    if (!isGhcSyntax || !isConvertible(value.type, type))
      return this.reportError(expr.position, type, message, ...notes) as Expr;
    const consequence = this.wordValues.isWordInGhc(value)
      ? 'it is computed as a word'
      : describeConversion(value.type, type);
    const isAccepted = this.context.report.errorUnlessGhc(expr.position, message, consequence, ...notes);
    return isAccepted ? this.wordValues.convertTo(value, type) : literal(type, 0);
  }

  /** Elaborates `expr` and requires `type`. `getNotes` explains why that type is required. */
  elaborateAs(expr: Ast.Expr, type: Type, description: string, getNotes: () => RelatedNote[] = () => []): Expr {
    return this.checkType(
      expr,
      this.resolveUntyped(expr, this.elaboratePartially(expr), type, getNotes),
      type,
      description,
      getNotes,
    );
  }

  /** As `elaborateAs`, but with GHC's runtime a value of another width is converted, with a warning. */
  convertTo(expr: Ast.Expr, type: Type, description: string, getNotes: () => RelatedNote[] = () => []): Expr {
    return this.checkType(
      expr,
      this.resolveUntyped(expr, this.elaboratePartially(expr), type, getNotes),
      type,
      description,
      getNotes,
      true,
    );
  }

  /** As `convertTo`, for a parameter. With GHC's runtime, a value for another class of register stays in that class. */
  convertArgument(expr: Ast.Expr, type: Type, description: string, getNotes: () => RelatedNote[]): Expr {
    const { report } = this.context;
    const value = this.resolveUntyped(expr, this.elaboratePartially(expr), type, getNotes);
    const sameClass = value.type === type || (isScalarInteger(value.type) && isScalarInteger(type));
    if (sameClass || !report.acceptsGhcInput) return this.checkType(expr, value, type, description, getNotes, true);
    const problem = `${description} must be ${type.name}, but this is ${value.type.name}`;
    report.warn(expr.position, `${problem}; it is passed in a register of its own type`, ...getNotes());
    return value;
  }

  /** For a value that is passed in a whole register: see Note [Integer widths under GHC]. */
  getGhcValue(value: Expr): Expr {
    return this.wordValues.getGhcValue(value);
  }

  /** Elaborates an argument or a result, whose literals take `type` if they can. A narrow integer is passed as a word. */
  elaborateWithTypeHint(expr: Ast.Expr, type: Type): Expr {
    const partial = this.elaboratePartially(expr);
    const own = partial === 'float' ? !type.float : isScalarInteger(type) && type.bits < this.word.bits;
    return this.resolveUntyped(expr, partial, own ? this.getDefaultType([partial]) : type);
  }

  /** Where GHC converts silently: an integer is truncated or zero-extended, and a value of equal size is bitcast. */
  elaborateCoerced(expr: Ast.Expr, type: Type, description: string): Expr {
    const partial = this.elaboratePartially(expr);
    const floatBits = partial === 'float' && isScalarInteger(type) && type.bits >= 32;
    const value = floatBits
      ? this.resolveUntyped(expr, partial, getFloatType(type.bits))
      : this.resolveUntyped(
          expr,
          partial,
          isScalarInteger(type) && type.bits < this.word.bits && partial === 'int' ? this.word : type,
        );
    return isConvertible(value.type, type)
      ? this.wordValues.convertTo(value, type)
      : this.checkType(expr, value, type, description, () => []);
  }

  elaborateInteger(expr: Ast.Expr, description: string): Expr {
    const value = this.elaborateValue(expr);
    if (isScalarInteger(value.type)) return value;
    return this.reportError(
      expr.position,
      this.word,
      `${description} must be an integer, but this is ${value.type.name}`,
      ...this.getTypeNotes(expr),
    ) as Expr;
  }

  private elaborateInRole(role: NameRole, expr: Ast.Expr, description: string): Expr {
    const outer = this.role;
    this.role = role;
    const value = this.convertTo(expr, this.word, description);
    this.role = outer;
    return value;
  }

  elaborateAddress(expr: Ast.Expr): Expr {
    return this.elaborateInRole('address', expr, 'an address');
  }

  /** Elaborates the target of a jump or a call. */
  elaborateCodeTarget(expr: Ast.Expr): Expr {
    const target = this.elaborateInRole('code', expr, 'the target');
    const global =
      expr.kind === 'name' && target.kind === 'address' ? this.context.scope.globals.get(expr.name) : undefined;
    if (global !== undefined && global.kind !== 'code' && !this.context.verbatim) {
      reportWrongTarget(this.context, expr.position, `\`${(expr as Ast.NameExpr).name}\` is data, not code`, global);
    }
    return target;
  }

  /** A value that must point to a closure. */
  elaboratePointer(expr: Ast.Expr, description: string, getNotes?: () => RelatedNote[]): Expr {
    const value = this.elaborateAs(expr, this.word, description, getNotes);
    if (value.kind === 'literal' && isSignedNumber(expr)) {
      this.reportError(
        expr.position,
        this.word,
        `${description} must point to a closure, but this is a number`,
        ...(getNotes?.() ?? []),
      );
    }
    this.builder?.pointerConstraints.push({
      value,
      isPointer: true,
      position: expr.position,
      description: description,
    });
    return value;
  }

  /** A value for a field that the collector does not follow. */
  elaborateNonPointer(expr: Ast.Expr, type: Type, description: string, getNotes: () => RelatedNote[]): Expr {
    const value = this.elaborateAs(expr, type, description, getNotes);
    this.builder?.pointerConstraints.push({
      value,
      isPointer: false,
      position: expr.position,
      description: description,
    });
    return value;
  }

  /** A compile-time integer from 0 to `maxValue`. The runtime's constants, such as `THUNK`, need no header here. */
  evaluateConstant(expr: Ast.Expr, description: string, maxValue: number): number {
    const known = expr.kind === 'name' ? this.context.output.abi.constants.get(expr.name) : undefined;
    const value = known === undefined ? this.elaborateInteger(expr, description) : literal(this.word, known);
    if (value.kind === 'literal' && value.value >= 0 && value.value <= maxValue) return Number(value.value);
    this.reportError(expr.position, this.word, `${description} must be a constant from 0 to ${maxValue}`);
    return 0;
  }
}
