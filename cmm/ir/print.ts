/** Prints a module as Cmm that parses back to the same IR. */

import { escapeBytes } from '../escape-bytes';
import { elaborateLiteral } from '../frontend/elaborate/literals';
import { DISCARDED_RESULT_NAME, findRegisterId, isBuiltInConstant } from '../frontend/infer/scope';
import { formatOperationName, formatPrimitiveName, infixOperations } from '../frontend/infer/signatures';
import type { BinaryOperator } from '../frontend/syntax/ast';
import { contextualKeywords, operatorPrecedence, reservedWords, typesByName } from '../frontend/syntax/keywords';
import type { Target } from '../target';
import { toFloat } from './floats';
import { encodeInfoTable } from './info-table';
import type {
  Address,
  Apply,
  DataDefinition,
  EntryPoint,
  Expr,
  Literal,
  Module,
  Proc,
  StaticItem,
  Stmt,
  Sym,
  Terminator,
  Variable,
} from './ir';
import type { Operation } from './operations';
import { attributeKeys, attributeNames } from './proc-attributes';
import { FIRST_LOCAL, globalRegisters } from './registers';
import { assignUniqueNames, substituteSymbols } from './symbols';

const operators: ReadonlyMap<Operation | undefined, BinaryOperator> = new Map(
  Object.entries(infixOperations).flatMap(([operator, ops]) =>
    ops.map((op) => [op, operator as BinaryOperator] as const),
  ),
);

const byteEscapes: readonly string[] = Array.from({ length: 256 }, (_, byte) => {
  const character = String.fromCharCode(byte);
  if (character === '"' || character === '\\') return `\\${character}`;
  if (character === '\n') return '\\n';
  return byte >= 32 && byte < 127 ? character : `\\${byte.toString(8).padStart(3, '0')}`;
});

const quoteBytes = (bytes: Uint8Array): string => `"${escapeBytes(bytes, byteEscapes)}"`;
const quoteString = (text: string): string => quoteBytes(new TextEncoder().encode(text));

const isPlainIdentifier = (name: string): boolean =>
  /^[A-Za-z_][\w.$]*$/.test(name) &&
  !(reservedWords.has(name) || contextualKeywords.has(name) || typesByName.has(name) || isBuiltInConstant(name)) &&
  findRegisterId(name) === undefined &&
  name !== DISCARDED_RESULT_NAME;

const formatHex = ({ type, value }: Literal): string => `0x${BigInt.asUintN(type.bytes * 8, value).toString(16)}`;

/** The shortest decimal that parses back to `constant`, or its bit pattern in hexadecimal if it is not finite. */
function formatFloat(constant: Literal): string {
  const value = toFloat(constant.value, constant.type);
  if (!Number.isFinite(value)) return formatHex(constant);
  const sign = constant.value < 0n ? '-' : '';
  for (let digits = 6; digits <= 9 && constant.type.bits === 32; digits++) {
    const text = sign + formatDecimal(Number(Math.abs(value).toPrecision(digits)));
    if (elaborateLiteral({ kind: 'float', text, position: undefined }, constant.type)?.value === constant.value)
      return text;
  }
  return sign + formatDecimal(Math.abs(value));
}

const formatDecimal = (value: number): string => (/[.e]/.test(String(value)) ? String(value) : `${value}.0`);

function formatLiteralValue(constant: Literal): string {
  if (constant.type.lanes > 1) return formatHex(constant);
  return constant.type.float ? formatFloat(constant) : String(constant.value);
}

const appendOffset = (base: string, offset: number): string =>
  offset === 0 ? base : `${base} ${offset < 0 ? '-' : '+'} ${Math.abs(offset)}`;

class Printer {
  readonly lines: string[] = [];
  private readonly symbolNames: string[] = [];
  private readonly reservedNames: ReadonlySet<string>;
  private localNames: string[] = [];

  constructor(
    symbols: readonly Sym[],
    private readonly target: Target,
    /** Whether `pragma private_stack` gives every procedure that attribute. */
    private readonly hasStackPragma = false,
  ) {
    this.reservedNames = new Set(symbols.map(({ name }) => name));
  }

  private formatSymbol({ id, name }: Sym): string {
    this.symbolNames[id] ??= isPlainIdentifier(name) ? name : `$${quoteString(name)}`;
    return this.symbolNames[id];
  }

  private formatAddress({ symbol, offset }: Pick<Address, 'symbol' | 'offset'>): string {
    return appendOffset(this.formatSymbol(symbol), offset);
  }

  private formatVariable({ id }: Variable): string {
    return id < FIRST_LOCAL ? globalRegisters[id].name : this.localNames[id - FIRST_LOCAL];
  }

  private getInfixOperator({ op, args: [left, right] }: Apply): BinaryOperator | undefined {
    if (right?.kind !== 'literal' || right.type.float || right.type.lanes > 1) return operators.get(op);
    // `symbol + 8` is one address, and `x - 8` is the sum of `x` and -8.
    if (left.kind === 'address' || op === 'sub') return undefined;
    return op === 'add' && right.value < 0n ? '-' : operators.get(op);
  }

  /** Formats `expr`, in parentheses if its precedence is below `minPrecedence`. */
  private formatOperand(expr: Expr, minPrecedence: number): string {
    const text = this.formatExpr(expr);
    const operator =
      expr.kind === 'apply'
        ? this.getInfixOperator(expr)
        : expr.kind === 'address' && expr.offset !== 0
          ? '+'
          : undefined;
    const needsParentheses = operator === undefined ? text[0] === '-' : operatorPrecedence[operator] < minPrecedence;
    return needsParentheses ? `(${text})` : text;
  }

  private formatApply(expr: Apply): string {
    const operator = this.getInfixOperator(expr);
    if (operator === undefined) return `%${formatOperationName(expr.op, expr.type)}(${this.formatExprList(expr.args)})`;
    // The precedence of the bitwise operators is easy to misread, so they are always parenthesised.
    const level = operatorPrecedence[operator];
    const arithmetic = level >= operatorPrecedence['+'];
    const [left, right] = arithmetic ? [level, level + 1] : [operatorPrecedence['+'], operatorPrecedence['+']];
    const second =
      operator === '-' && expr.op === 'add'
        ? this.formatExpr(expr.args[1]).slice(1)
        : this.formatOperand(expr.args[1], right);
    return `${this.formatOperand(expr.args[0], left)} ${operator} ${second}`;
  }

  private formatExpr(expr: Expr): string {
    switch (expr.kind) {
      case 'literal':
        return expr.type === this.target.word
          ? formatLiteralValue(expr)
          : `${formatLiteralValue(expr)}::${expr.type.name}`;
      case 'address':
        return this.formatAddress(expr);
      case 'variable':
        return this.formatVariable(expr);
      case 'load':
        return `${expr.gc ? 'gcptr' : expr.type.name}[${this.formatExpr(expr.address)}]`;
      case 'apply':
        return this.formatApply(expr);
    }
  }

  private formatExprList(exprs: readonly Expr[]): string {
    return exprs.map((expr) => this.formatExpr(expr)).join(', ');
  }

  private formatStmt(stmt: Stmt): string {
    switch (stmt.kind) {
      case 'assign':
        return `${this.formatVariable(stmt.target)} = ${this.formatExpr(stmt.value)}`;
      case 'store':
        return `${stmt.value.type.name}[${this.formatExpr(stmt.address)}] = ${this.formatExpr(stmt.value)}`;
      case 'prim': {
        const ordering = stmt.ordering === 'seq_cst' ? '' : ` ${stmt.ordering}`;
        return `${this.formatResults(stmt.results)}prim %${formatPrimitiveName(stmt.op, stmt.type)}(${this.formatExprList(stmt.args)})${ordering}`;
      }
      case 'ccall': {
        const { target, signed } = stmt;
        const callee =
          target.kind === 'address' && target.offset === 0
            ? this.formatSymbol(target.symbol)
            : `(${this.formatExpr(target)})`;
        const args = stmt.args.map((arg, index) => `${this.formatExpr(arg)}${signed[index] ? ' "signed"' : ''}`);
        if (stmt.fixed !== undefined) args.splice(stmt.fixed, 0, '...');
        return `${this.formatResults(stmt.results)}foreign "C" ${callee}(${args.join(', ')})${stmt.returns ? '' : ' never returns'}`;
      }
      case 'line':
        return `line ${quoteString(stmt.file)} ${stmt.line} ${stmt.column}`;
      case 'unwind':
        return `unwind ${globalRegisters[stmt.register].name} = ${stmt.value === undefined ? 'return' : this.formatExpr(stmt.value)}`;
    }
  }

  private formatResults(results: readonly Variable[]): string {
    return results.length === 0 ? '' : `(${this.formatExprList(results)}) = `;
  }

  private formatTerminator(exit: Terminator): string {
    switch (exit.kind) {
      case 'goto':
        return `goto b_${exit.to};`;
      case 'branch': {
        const likely = exit.likely === undefined ? '' : ` (likely: ${exit.likely ? 'True' : 'False'})`;
        return `if (${this.formatExpr(exit.condition)})${likely} goto b_${exit.ifTrue}; else goto b_${exit.ifFalse};`;
      }
      case 'switch': {
        const cases = exit.cases.map(({ value, to }) => `      case ${value}: goto b_${to};\n`);
        const otherwise = exit.defaultTarget === undefined ? '' : `      default: goto b_${exit.defaultTarget};\n`;
        return `switch (${this.formatExpr(exit.value)}) {\n${cases.join('')}${otherwise}    }`;
      }
      case 'jump': {
        const returnsTo = exit.returnsTo === undefined ? '' : ` returns to b_${exit.returnsTo}`;
        return `jump ${this.formatExpr(exit.target)} [${exit.live.map((id) => globalRegisters[id].name).join(', ')}]${returnsTo};`;
      }
      case 'unreachable':
        return 'unreachable;';
    }
  }

  private formatStaticItem(item: StaticItem): string {
    switch (item.kind) {
      case 'literal':
        return `${item.type.name} ${item.type.lanes > 1 ? this.formatExpr(item) : formatLiteralValue(item)};`;
      case 'address':
        return `${item.type.name} ${this.formatAddress(item)};`;
      case 'relative':
        return `${item.type.name} ${this.formatAddress(item)} - ${this.formatSymbol(item.base)};`;
      case 'zeros':
        return `bits8[${item.count}];`;
      case 'bytes':
        if (item.bytes.at(-1) === 0) return `bits8[] ${quoteBytes(item.bytes.subarray(0, -1))};`;
        return `bits8[${item.bytes.length}] ${quoteBytes(item.bytes)};`;
    }
  }

  /** A table is printed as its encoding, from which the front end recovers its structure. */
  private formatInfoTable({ symbol, table }: EntryPoint): string {
    const items = encodeInfoTable(table, symbol, this.target);
    return `{ ${items.map((item) => `${this.formatStaticItem(item)} `).join('')}}`;
  }

  printDeclarations(symbols: readonly Sym[]): void {
    for (const symbol of symbols)
      this.lines.push(`declare ${symbol.linkage} ${symbol.kind} ${this.formatSymbol(symbol)};`);
  }

  private printLocals({ locals }: Proc): void {
    const used = new Set<string>();
    this.localNames = locals.map(({ name, type, gc }, index) => {
      let printedName = isPlainIdentifier(name) ? name : `_${index}`;
      while (used.has(printedName) || this.reservedNames.has(printedName)) printedName += `.${index}`;
      used.add(printedName);
      this.lines.push(
        `    ${gc ? 'gcptr' : type.name} ${printedName}${printedName === name ? '' : ` ${quoteString(name)}`};`,
      );
      return printedName;
    });
  }

  private formatAttributes({ attributes }: Proc): string {
    const keys = attributeKeys.filter((key) => attributes[key] && !(key === 'privateStack' && this.hasStackPragma));
    return keys.length === 0 ? '' : ` attributes(${keys.map((key) => attributeNames[key]).join(', ')})`;
  }

  printProc(proc: Proc): void {
    proc.blocks.forEach(({ entry, body, terminator }, id) => {
      if (id === 0 && entry !== undefined) {
        this.lines.push(
          '',
          `${this.formatSymbol(entry.symbol)}${entry.table === undefined ? '' : ` table ${this.formatInfoTable(entry)}`}${this.formatAttributes(proc)} {`,
        );
        this.printLocals(proc);
      }
      this.lines.push(
        `  b_${id}:${id > 0 && entry ? ` entry ${this.formatSymbol(entry.symbol)} ${this.formatInfoTable(entry)}` : ''}`,
      );
      for (const stmt of body) this.lines.push(`    ${this.formatStmt(stmt)};`);
      this.lines.push(`    ${this.formatTerminator(terminator)}`);
    });
    this.lines.push('}');
  }

  printData({ symbol, section, align, roots, items }: DataDefinition): void {
    const name = typeof section === 'string' ? `"${section}"` : `named ${quoteString(section.named)}`;
    this.lines.push('', `section ${name} align ${align}${roots ? ' roots' : ''} {`, `  ${this.formatSymbol(symbol)}:`);
    for (const item of items) this.lines.push(`    ${this.formatStaticItem(item)}`);
    this.lines.push('}');
  }
}

/** Prints `proc` for display. The text may not parse back, because a local's name may shadow a symbol's. */
export function printProc(proc: Proc, target: Target): string {
  const printer = new Printer([], target);
  printer.printProc(proc);
  return printer.lines.slice(1).join('\n');
}

export function printModule(module: Module, target: Target): string {
  const { symbols, procs, data } = substituteSymbols(module, assignUniqueNames(module.symbols));
  const hasStackPragma = procs.length > 0 && procs.every(({ attributes }) => attributes.privateStack);
  const printer = new Printer(symbols, target, hasStackPragma);
  printer.lines.push('pragma verbatim;', ...(hasStackPragma ? ['pragma private_stack;'] : []), '');
  printer.printDeclarations(symbols);
  for (const proc of procs) printer.printProc(proc);
  for (const datum of data) printer.printData(datum);
  return `${printer.lines.join('\n')}\n`;
}
