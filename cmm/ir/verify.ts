/**
 * Checks the invariants that the passes, the back ends and the interpreter assume. Front ends report invalid input
 * before this runs, so every violation is a bug in cmmc. Its time is linear in the module and its live ranges.
 *
 * Symbols
 * - Each is at its own index in `symbols`, and the module references no other symbol.
 * - Names are unique among the symbols of one `origin`, which only a local symbol has.
 * - Each is defined at most once, and never if imported. Entries define `code`, and data defines `data`.
 *
 * Types
 * - A scalar is an integer of 8 to 64 bits or a float of 32 or 64, and a vector has 128 to 512 bits of such lanes.
 * - A literal is in the signed range of its type. A variable has the type that it was declared with.
 * - Operations and primitives match the signatures in their descriptors. There are no implicit conversions.
 * - Addresses, jump and call targets and `gc` values are words. Conditions and scrutinees are scalar integers.
 *
 * Control
 * - A procedure's first block is an entry. Edges lead to its own blocks, and `returnsTo` to one that is an entry.
 * - A switch has at least one target, and its cases ascend.
 * - No local is live at an entry: every path from an entry assigns a local before reading it. Jumps list only registers.
 * - `MachSp` and `UnwindReturnReg` appear only in `unwind` statements.
 *
 * Static data
 * - A relative field has the containing symbol as its base. Alignments are powers of two. `bss` holds only zeros.
 */

import type { Abi } from '../abi';
import { getEntryBlocks } from '../analysis/graph';
import { getLiveVariables } from '../analysis/liveness';
import { createInternalError, type Diagnostic } from '../diagnostic';
import type { Target } from '../target';
import { forEachFieldSymbol, getRawItems } from './info-table';
import { createInfoTableAbi, type InfoTableAbi } from './info-table-abi';
import type {
  Apply,
  CCall,
  DataDefinition,
  Expr,
  InfoTable,
  Module,
  Prim,
  Proc,
  StaticItem,
  Stmt,
  Sym,
  SymbolKind,
  Terminator,
} from './ir';
import {
  isIntrinsicName,
  type MemoryOrdering,
  operations,
  type PrimitiveOperandKind,
  primitives,
  type TypeDomain,
} from './operations';
import { FIRST_LOCAL, globalRegisters, MachSp, UnwindReturnReg } from './registers';
import { getRootsError, getSectionError } from './sections';
import { bits32, getLaneType, type Type } from './types';
import { findInfoTableViolations } from './verify-info-table';

/** A faulty pass tends to cause the same violation in every procedure. */
const MAX_REPORTED_VIOLATIONS = 20;

const isPowerOfTwo = (n: number): boolean => Number.isInteger(n) && n > 0 && (n & (n - 1)) === 0;
const isScalarInteger = (type: Type): boolean => !type.float && type.lanes === 1;
const isInDomain = (type: Type, domain: TypeDomain): boolean => domain === 'any' || type.float === (domain === 'float');
const isInRange = (value: bigint, type: Type): boolean => BigInt.asIntN(type.bytes * 8, value) === value;

function isMachineType({ float, bits, lanes, bytes }: Type): boolean {
  const scalar = bits === 64 || bits === 32 || (!float && (bits === 16 || bits === 8));
  return scalar && (lanes === 1 || bytes === 16 || bytes === 32 || bytes === 64);
}

function allHaveType(args: readonly Expr[], type: Type): boolean {
  for (const arg of args) if (arg.type !== type) return false;
  return true;
}

function isValidConversion({ op, type: to }: Apply, from: Type): boolean {
  if (from.lanes > 1 || to.lanes > 1) return false;
  if (op === 'zx' || op === 'sx') return to.bits > from.bits;
  if (op === 'lobits') return to.bits < from.bits;
  return op !== 'f2f' || to.bits !== from.bits;
}

function matchesSignature(expr: Apply, word: Type): boolean {
  const { signatureClass, arity, operand, result } = operations[expr.op];
  const { args, type } = expr;
  if (args.length !== (signatureClass === 'shuffle' ? arity + type.lanes : arity)) return false;
  const t = args[0].type;
  if (!isInDomain(t, operand) || !isInDomain(type, result)) return false;
  switch (signatureClass) {
    case 'uniform':
      return allHaveType(args, type);
    case 'shift':
      return type === t && isScalarInteger(args[1].type);
    case 'compare':
      return type === word && t.lanes === 1 && args[1].type === t;
    case 'convert':
      return isValidConversion(expr, t);
    case 'bitcast':
      return type.bytes === t.bytes;
    case 'broadcast':
      return type.lanes > 1 && getLaneType(type) === t;
    case 'insert':
      return t.lanes > 1 && type === t && args[1].type === getLaneType(t) && isScalarInteger(args[2].type);
    case 'extract':
      return t.lanes > 1 && type === getLaneType(t) && isScalarInteger(args[1].type);
    case 'shuffle':
      return (
        t.lanes > 1 &&
        type === t &&
        args[1].type === t &&
        args.slice(arity).every((index) => index.kind === 'literal' && index.value >= 0 && index.value < 2 * t.lanes)
      );
  }
}

const forbiddenOrderings: Partial<Record<Prim['op'], readonly MemoryOrdering[]>> = {
  load: ['release', 'acq_rel'],
  load_pair: ['release', 'acq_rel'],
  store: ['acquire', 'acq_rel'],
  store_pair: ['acquire', 'acq_rel'],
};

const formatTypeList = (values: readonly Expr[]): string => `(${values.map(({ type }) => type.name).join(', ')})`;

class Verifier {
  readonly violations: Diagnostic[] = [];
  private readonly defined: Uint8Array;
  private owner = 'the module';
  private block = -1;
  private locals: Proc['locals'] = [];
  private unwinding = false;

  private readonly word: Type;

  constructor(
    private readonly symbols: readonly Sym[],
    private readonly target: Target,
    private readonly infoTableAbi: InfoTableAbi | undefined,
  ) {
    this.word = target.word;
    this.defined = new Uint8Array(symbols.length);
  }

  private reportViolation(message: string): void {
    if (this.violations.length === MAX_REPORTED_VIOLATIONS) return;
    const location = this.block < 0 ? this.owner : `${this.owner}, block ${this.block}`;
    this.violations.push(createInternalError(`invalid IR in ${location}: ${message}`));
  }

  checkSymbolTable(): void {
    const names = new Set<string>();
    this.symbols.forEach(({ id, name, linkage, origin }, index) => {
      const qualifiedName = origin === undefined ? name : `${name}\0${origin}`;
      if (id !== index) this.reportViolation(`\`${name}\` has id ${id} at index ${index}`);
      if (name === '') this.reportViolation(`symbol ${index} has no name`);
      if (names.has(qualifiedName)) this.reportViolation(`two symbols are named \`${name}\``);
      names.add(qualifiedName);
      if (name.includes('\0')) this.reportViolation(`the name of symbol ${index} contains NUL`);
      if (origin !== undefined && linkage !== 'local')
        this.reportViolation(`\`${name}\` has an origin, but is ${linkage}`);
    });
  }

  private checkReference(symbol: Sym): void {
    if (this.symbols[symbol.id] !== symbol) this.reportViolation(`\`${symbol.name}\` is not in the module's symbols`);
  }

  private checkDefinition(symbol: Sym, kind: SymbolKind): void {
    this.checkReference(symbol);
    if (this.defined[symbol.id]) this.reportViolation(`\`${symbol.name}\` is defined twice`);
    this.defined[symbol.id] = 1;
    if (symbol.linkage === 'imported') this.reportViolation(`\`${symbol.name}\` is both imported and defined`);
    if (symbol.kind !== kind)
      this.reportViolation(`\`${symbol.name}\` is declared as ${symbol.kind} but defined as ${kind}`);
  }

  private expectType(expr: Expr, type: Type, role: string): void {
    this.checkExpr(expr);
    if (expr.type !== type) this.reportViolation(`${role} is ${expr.type.name}, not ${type.name}`);
  }

  private expectInteger(expr: Expr, role: string): void {
    this.checkExpr(expr);
    if (!isScalarInteger(expr.type)) this.reportViolation(`${role} is ${expr.type.name}, not an integer`);
  }

  private checkExpr(expr: Expr): void {
    const { type } = expr;
    if (type !== this.word && !isMachineType(type)) this.reportViolation(`${type.name} is not a machine type`);
    switch (expr.kind) {
      case 'literal':
        if (!isInRange(expr.value, type))
          this.reportViolation(`the literal ${expr.value} is outside signed ${type.name}`);
        break;
      case 'address':
        this.checkReference(expr.symbol);
        if (type !== this.word) this.reportViolation(`the address of \`${expr.symbol.name}\` is ${type.name}`);
        if (!Number.isSafeInteger(expr.offset))
          this.reportViolation(`\`${expr.symbol.name}\` has the offset ${expr.offset}`);
        break;
      case 'variable': {
        const { id } = expr;
        const declared = id < FIRST_LOCAL ? globalRegisters[id] : this.locals[id - FIRST_LOCAL];
        if (declared === undefined) this.reportViolation(`variable ${id} is not declared`);
        else if ((declared.type ?? this.word) !== type)
          this.reportViolation(
            `\`${declared.name}\` is ${(declared.type ?? this.word).name}, but is used as ${type.name}`,
          );
        else if ((id === MachSp || id === UnwindReturnReg) && !this.unwinding)
          this.reportViolation(`${declared.name} is used outside \`unwind\``);
        break;
      }
      case 'load':
        this.expectType(expr.address, this.word, 'the address of a load');
        if (expr.gc && type !== this.word) this.reportViolation(`a load of ${type.name} is marked as a heap pointer`);
        break;
      case 'apply':
        for (const arg of expr.args) this.checkExpr(arg);
        if (!matchesSignature(expr, this.word))
          this.reportViolation(`%${expr.op} has no signature ${formatTypeList(expr.args)} -> ${type.name}`);
        break;
    }
  }

  private checkPrim({ op, type, ordering, args, results }: Prim): void {
    const descriptor = primitives[op];
    const allowed =
      descriptor.operand === 'none' ? type === this.word : type.lanes === 1 && isInDomain(type, descriptor.operand);
    if (!allowed) this.reportViolation(`%${op} is not defined on ${type.name}`);
    const matchesOperands = (values: readonly Expr[], slots: readonly PrimitiveOperandKind[]): boolean =>
      values.length === slots.length &&
      slots.every(
        (slot, index) =>
          values[index].type === (slot === 't' ? type : slot === 'bits32' ? bits32 : this.word) &&
          (slot !== 'literal' || values[index].kind === 'literal'),
      );
    for (const arg of args) this.checkExpr(arg);
    for (const result of results) this.checkExpr(result);
    if (!matchesOperands(args, descriptor.args) || !matchesOperands(results, descriptor.results))
      this.reportViolation(
        `%${op} on ${type.name} has no signature ${formatTypeList(args)} -> ${formatTypeList(results)}`,
      );
    if (forbiddenOrderings[op]?.includes(ordering)) this.reportViolation(`%${op} cannot have the ordering ${ordering}`);
  }

  private checkCCall({ target, args, results, signed, fixed = 0 }: CCall): void {
    this.expectType(target, this.word, 'the target of a C call');
    for (const arg of args) this.checkExpr(arg);
    for (const result of results) this.checkExpr(result);
    const intrinsic = target.kind === 'address' && isIntrinsicName(target.symbol.name);
    if (results.length > 1 && !intrinsic) this.reportViolation(`a C call has ${results.length} results`);
    if (!(fixed >= 0 && fixed <= args.length))
      this.reportViolation(`a C call has ${args.length} arguments, ${fixed} of them fixed`);
    if (signed.length !== args.length)
      this.reportViolation(`a C call has ${args.length} arguments and ${signed.length} signedness flags`);
  }

  private checkStmt(stmt: Stmt): void {
    switch (stmt.kind) {
      case 'assign':
        this.checkExpr(stmt.target);
        this.expectType(stmt.value, stmt.target.type, 'an assigned value');
        break;
      case 'store':
        this.expectType(stmt.address, this.word, 'the address of a store');
        this.checkExpr(stmt.value);
        break;
      case 'prim':
        this.checkPrim(stmt);
        break;
      case 'ccall':
        this.checkCCall(stmt);
        break;
      case 'unwind':
        if (globalRegisters[stmt.register] === undefined)
          this.reportViolation(`\`unwind\` describes variable ${stmt.register}, which is not a register`);
        this.unwinding = true;
        if (stmt.value !== undefined) this.expectType(stmt.value, this.word, 'an unwound value');
        this.unwinding = false;
        break;
      case 'line':
        break;
    }
  }

  private checkEdge(to: number, { blocks }: Proc): void {
    if (blocks[to] === undefined) this.reportViolation(`block ${to} is out of range (block count: ${blocks.length})`);
  }

  private checkTerminator(exit: Terminator, proc: Proc): void {
    switch (exit.kind) {
      case 'goto':
        this.checkEdge(exit.to, proc);
        break;
      case 'branch':
        this.expectInteger(exit.condition, 'a condition');
        this.checkEdge(exit.ifTrue, proc);
        this.checkEdge(exit.ifFalse, proc);
        break;
      case 'switch':
        this.expectInteger(exit.value, 'a scrutinee');
        exit.cases.forEach(({ value, to }, index) => {
          this.checkEdge(to, proc);
          if (!isInRange(value, exit.value.type))
            this.reportViolation(`case ${value} is outside signed ${exit.value.type.name}`);
          if (index > 0 && exit.cases[index - 1].value >= value) this.reportViolation(`case ${value} is out of order`);
        });
        if (exit.defaultTarget !== undefined) this.checkEdge(exit.defaultTarget, proc);
        else if (exit.cases.length === 0) this.reportViolation('a switch has no cases and no default target');
        break;
      case 'jump':
        this.expectType(exit.target, this.word, 'the target of a jump');
        for (const id of exit.live)
          if (globalRegisters[id] === undefined) this.reportViolation(`a jump passes variable ${id}`);
        if (exit.returnsTo !== undefined && proc.blocks[exit.returnsTo]?.entry === undefined)
          this.reportViolation(`a call returns to block ${exit.returnsTo}, which is not an entry`);
        break;
      case 'unreachable':
        break;
    }
  }

  private checkStaticItems(items: readonly StaticItem[], containingSymbol: Sym): void {
    for (const item of items) {
      if (item.kind === 'relative') {
        this.checkReference(item.symbol);
        if (item.base !== containingSymbol)
          this.reportViolation(`a field of \`${containingSymbol.name}\` is relative to \`${item.base.name}\``);
        if (!isScalarInteger(item.type)) this.reportViolation(`a relative field is ${item.type.name}`);
      } else if (item.kind === 'zeros') {
        if (!Number.isSafeInteger(item.count) || item.count < 0)
          this.reportViolation(`a zero fill has the invalid byte count ${item.count}`);
      } else if (item.kind !== 'bytes') {
        this.checkExpr(item);
      }
    }
  }

  private checkInfoTable(table: InfoTable, entrySymbol: Sym): void {
    this.checkStaticItems(getRawItems(table), entrySymbol);
    if (table.kind === 'raw') {
      if (table.items.length === 0) this.reportViolation('a raw info table has no items');
      return;
    }
    forEachFieldSymbol(table, (symbol) => this.checkReference(symbol));
    for (const violation of findInfoTableViolations(table, this.target, this.infoTableAbi))
      this.reportViolation(`in the info table of \`${entrySymbol.name}\`, ${violation}`);
  }

  private checkDefiniteAssignment(proc: Proc): void {
    const liveIn = getLiveVariables(proc);
    for (const entry of getEntryBlocks(proc)) {
      this.block = entry;
      for (const id of liveIn[entry])
        if (id >= FIRST_LOCAL)
          this.reportViolation(`the local \`${proc.locals[id - FIRST_LOCAL].name}\` is live at an entry`);
    }
  }

  checkProc(proc: Proc): void {
    const previousCount = this.violations.length;
    const first = proc.blocks[0]?.entry;
    this.owner = first === undefined ? 'a procedure' : `\`${first.symbol.name}\``;
    this.block = -1;
    this.locals = proc.locals;
    if (first === undefined) this.reportViolation('block 0 is not an entry');
    for (const { name, type, gc } of proc.locals)
      if (gc && type !== this.word) this.reportViolation(`the heap pointer \`${name}\` is ${type.name}`);
    for (const { entry, body, terminator } of proc.blocks) {
      this.block++;
      if (entry !== undefined) {
        this.checkDefinition(entry.symbol, 'code');
        if (entry.table !== undefined) this.checkInfoTable(entry.table, entry.symbol);
      }
      for (const stmt of body) this.checkStmt(stmt);
      this.checkTerminator(terminator, proc);
    }
    // Liveness analysis requires the invariants checked above.
    if (proc.locals.length > 0 && this.violations.length === previousCount && previousCount < MAX_REPORTED_VIOLATIONS)
      this.checkDefiniteAssignment(proc);
  }

  checkData(datum: DataDefinition): void {
    const { symbol, section, align, items } = datum;
    this.owner = `\`${symbol.name}\``;
    this.block = -1;
    this.checkDefinition(symbol, 'data');
    if (!isPowerOfTwo(align)) this.reportViolation(`alignment ${align} is not a power of two`);
    this.checkStaticItems(items, symbol);
    const sectionError = getSectionError(section, items) ?? (datum.roots && getRootsError(datum, this.word));
    if (sectionError !== undefined) this.reportViolation(sectionError);
  }
}

/** Returns the invariant violations in `module`, which may be a partition. With `abi`, info tables are checked against their closure types. */
export function verifyModule(module: Module, target: Target, abi?: Abi): Diagnostic[] {
  const verifier = new Verifier(module.symbols, target, abi && createInfoTableAbi(abi));
  verifier.checkSymbolTable();
  for (const proc of module.procs) verifier.checkProc(proc);
  for (const data of module.data) verifier.checkData(data);
  return verifier.violations;
}
