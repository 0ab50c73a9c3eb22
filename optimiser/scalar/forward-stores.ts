/**
 * Within each extended basic block, forwards the stored fields of new closures to their loads, propagates copies and
 * constants, reuses a local that already holds a value, and folds a branch whose condition an earlier branch has tested.
 * Inlining creates many opportunities for each.
 *
 * Precondition: a private stack, which the procedure accesses only at constant offsets from Sp.
 */

import { walkExtendedBlocks } from '../../cmm/analysis/extended-blocks';
import { addLocal, assign, block, goto, literal, store } from '../../cmm/ir/construct';
import type { Expr, MutableBlock, MutableProc, Proc, Stmt, Store, Terminator, Variable } from '../../cmm/ir/ir';
import { primitives } from '../../cmm/ir/operations';
import { FIRST_LOCAL, globalRegisters, Hp, Sp, type VariableId } from '../../cmm/ir/registers';
import {
  getStmtResults,
  getSuccessors,
  mapStmtOperands,
  mapTerminatorOperands,
  rewriteExpr,
} from '../../cmm/ir/traverse';
import type { Type } from '../../cmm/ir/types';
import { isTagExtraction } from '../analysis/heap-patterns';
import { getLiteralValue, type SymbolicValue, ValueTable } from '../analysis/value-numbering';

interface MemoryLocation {
  readonly address: SymbolicValue;
  readonly type: Type;
  readonly value: SymbolicValue;
  /** A local that holds `value`, if the location is a field of a new closure. */
  readonly holder: Variable | undefined;
  /** Hp at the time of the access. Memory above it was not allocated, so a store there cannot alias this location. */
  readonly heapTop: SymbolicValue;
}

interface State {
  readonly variables: Map<VariableId, SymbolicValue>;
  /** The most recent first. */
  locations: MemoryLocation[];
  /** For each condition of an earlier branch, whether it held. */
  readonly outcomes: Map<SymbolicValue, boolean>;
}

/** These bound the cost of copying the state at each branch. */
const MAX_MEMORY_LOCATIONS = 32;
const MAX_STATE_ENTRIES = 256;

const rangesOverlap = (a: SymbolicValue, aBytes: number, b: SymbolicValue, bBytes: number): boolean =>
  a.offset < b.offset + BigInt(bBytes) && b.offset < a.offset + BigInt(aBytes);

class StoreForwarder {
  private readonly proc: MutableProc;
  private readonly values: ValueTable;
  private readonly firstHolders = new Map<SymbolicValue, Variable>();
  private state = this.createState();

  constructor(
    private readonly source: Proc,
    private readonly word: Type,
  ) {
    this.values = new ValueTable(word);
    this.proc = { ...source, locals: [...source.locals], blocks: [...source.blocks] };
  }

  run(): Proc {
    walkExtendedBlocks(
      this.source,
      () => this.createState(),
      (id, state, pass) => {
        this.state = state;
        const { body, terminator, entry } = this.source.blocks[id];
        const output = block<Stmt>([], terminator, entry);
        for (const stmt of body) this.forwardStatement(stmt, output.body);
        const condition = this.foldTerminator(terminator, output);
        this.proc.blocks[id] = output;
        if (state.variables.size + state.outcomes.size > MAX_STATE_ENTRIES) return;
        for (const to of getSuccessors(output.terminator)) {
          pass(to, () => {
            const outcomes = new Map(state.outcomes);
            if (condition !== undefined && terminator.kind === 'branch')
              outcomes.set(condition, to === terminator.ifTrue);
            return { variables: new Map(state.variables), locations: state.locations.slice(), outcomes };
          });
        }
      },
    );
    return this.proc;
  }

  private createState(): State {
    return { variables: new Map(), locations: [], outcomes: new Map() };
  }

  private getVariableValue(id: VariableId, type = this.word): SymbolicValue {
    let value = this.state.variables.get(id);
    if (value === undefined) {
      value = this.values.opaque(type);
      this.state.variables.set(id, value);
    }
    return value;
  }

  private findLocation(address: SymbolicValue, type: Type): MemoryLocation | undefined {
    return this.state.locations.find((location) => location.address === address && location.type === type);
  }

  private recordLocation(address: SymbolicValue, type: Type, value: SymbolicValue, holder?: Variable): void {
    const { locations } = this.state;
    if (locations.length > MAX_MEMORY_LOCATIONS) locations.pop();
    locations.unshift({ address, type, value, holder, heapTop: this.getVariableValue(Hp) });
  }

  private evaluate(expr: Expr): SymbolicValue {
    const { values } = this;
    if (expr.kind === 'literal' || expr.kind === 'address') return values.constant(expr);
    if (expr.kind === 'variable') return this.getVariableValue(expr.id, expr.type);
    if (expr.kind === 'load') {
      const address = this.evaluate(expr.address);
      const known = this.findLocation(address, expr.type)?.value;
      if (known !== undefined) return known;
      const value = values.opaque(expr.type);
      this.recordLocation(address, expr.type, value);
      return value;
    }
    const args = expr.args.map((arg) => this.evaluate(arg));
    if (isTagExtraction(expr)) {
      // Hp is word-aligned.
      const hp = this.getVariableValue(Hp);
      if (args[0].base === hp.base) return values.integer((args[0].offset - hp.offset) & BigInt(this.word.bytes - 1));
    }
    return values.apply(expr.type, expr.op, args);
  }

  /** Replaces `read` by a literal, or by the first local that was assigned its value and still holds it. */
  private propagateCopy(read: Variable): Expr {
    const value = this.state.variables.get(read.id);
    if (value === undefined || (read.id < FIRST_LOCAL && !globalRegisters[read.id].argument)) return read;
    const constant = getLiteralValue(value);
    if (constant !== undefined) return read.type.float ? read : literal(read.type, constant);
    const first = this.firstHolders.get(value);
    return first !== undefined && this.state.variables.get(first.id) === value ? first : read;
  }

  private readonly forwardExpr = (expr: Expr): Expr =>
    rewriteExpr(expr, (subexpr) => {
      const read =
        (subexpr.kind === 'load' && this.findLocation(this.evaluate(subexpr.address), subexpr.type)?.holder) || subexpr;
      return read.kind === 'variable' ? this.propagateCopy(read) : read;
    });

  private recordAssignment(target: Variable, value: SymbolicValue): void {
    const first = this.firstHolders.get(value);
    const isHeld = first !== undefined && this.state.variables.get(first.id) === value;
    if (!isHeld && target.id >= FIRST_LOCAL) this.firstHolders.set(value, target);
    this.state.variables.set(target.id, value);
  }

  private forwardStore({ address: to, value: stored }: Store, body: Stmt[]): void {
    const address = this.evaluate(to);
    const value = this.evaluate(stored);
    const stack = this.getVariableValue(Sp).base;
    const { type } = stored;
    const isNew = address.base === this.getVariableValue(Hp).base;
    this.state.locations = this.state.locations.filter((location) => {
      if (location.address.base === address.base)
        return !rangesOverlap(location.address, location.type.bytes, address, type.bytes);
      if (location.address.base === stack || address.base === stack) return true;
      return (
        isNew &&
        location.heapTop.base === address.base &&
        address.offset >= location.heapTop.offset + BigInt(this.word.bytes)
      );
    });
    // An info pointer is rarely loaded again.
    const holder = isNew && stored.kind !== 'address' ? addLocal(this.proc, 'field', type) : undefined;
    if (holder !== undefined) body.push(assign(holder, stored));
    body.push(store(to, holder ?? stored));
    if (holder !== undefined) this.recordAssignment(holder, value);
    this.recordLocation(address, type, value, holder);
  }

  private forwardStatement(original: Stmt, body: Stmt[]): void {
    const stmt = mapStmtOperands(original, this.forwardExpr);
    if (stmt.kind === 'store') {
      this.forwardStore(stmt, body);
      return;
    }
    body.push(stmt);
    if (stmt.kind === 'assign') this.recordAssignment(stmt.target, this.evaluate(stmt.value));
    else if (stmt.kind === 'prim' || stmt.kind === 'ccall') {
      for (const { id } of getStmtResults(stmt)) this.state.variables.delete(id);
      if (stmt.kind === 'ccall' || primitives[stmt.op].evaluateScalars === undefined) this.state.locations = [];
    }
  }

  /** Sets the terminator of `output`. Returns the condition of a branch that remains. */
  private foldTerminator(original: Terminator, output: MutableBlock): SymbolicValue | undefined {
    const terminator = mapTerminatorOperands(original, this.forwardExpr);
    output.terminator = terminator;
    if (terminator.kind !== 'branch') return undefined;
    const condition = this.evaluate(terminator.condition);
    const constant = getLiteralValue(condition);
    const holds = constant === undefined ? this.state.outcomes.get(condition) : constant !== 0n;
    if (holds === undefined) return condition;
    output.terminator = goto(holds ? terminator.ifTrue : terminator.ifFalse);
    return undefined;
  }
}

export const forwardStores = (proc: Proc, word: Type): Proc => new StoreForwarder(proc, word).run();
