/**
 * Moves each assignment of a local down to its uses: into its single use, or into the successors in which it is
 * live. Dead assignments are removed. It runs after stack layout, so nothing moves across a collection.
 */
import { buildCfg, computePredecessors, computeReversePostorder, getEntryBlocks } from '../../analysis/graph';
import { computeLiveness, forEachVariable } from '../../analysis/liveness';
import type { Assign, Block, BlockId, Expr, MutableBlock, Proc, Stmt, Variable } from '../../ir/ir';
import { BaseReg, FIRST_LOCAL, Hp, Sp, type VariableId } from '../../ir/registers';
import {
  forEachOperand,
  forEachSubexpression,
  getStmtResults,
  mapStmtOperands,
  mapTerminatorOperands,
} from '../../ir/traverse';
import { getMachineRegisterMask, type Target } from '../../target';
import { getAliasedRegisters } from './convention';
import { substituteVariables } from './fold';

/** These two bounds keep the time linear. */
const MAX_PENDING_ASSIGNMENTS = 24;
const MAX_SUNK_NODES = 24;

/** Bytes at a constant distance from Sp or Hp, or with no base, any memory at all. */
interface MemoryAccess {
  readonly base: VariableId | undefined;
  readonly offset: number;
  readonly bytes: number;
}

const ANY_MEMORY: MemoryAccess = { base: undefined, offset: 0, bytes: 0 };

function describeAccess(address: Expr, bytes: number): MemoryAccess {
  const [base, offset] = address.kind === 'apply' && address.op === 'add' ? address.args : [address];
  if (base.kind !== 'variable' || (base.id !== Sp && base.id !== Hp)) return ANY_MEMORY;
  if (offset !== undefined && offset.kind !== 'literal') return ANY_MEMORY;
  return { base: base.id, offset: Number(offset?.value ?? 0), bytes };
}

const mayOverlap = (a: MemoryAccess, b: MemoryAccess): boolean =>
  a.base === undefined ||
  b.base === undefined ||
  (a.base === b.base && a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes);

/** An assignment that has not been emitted yet. Its value reads no local that is itself pending. */
interface PendingAssignment {
  readonly stmt: Assign;
  readonly reads: readonly VariableId[];
  readonly loads: readonly MemoryAccess[];
  /** Whether it is as cheap to recompute as to keep in a register. */
  readonly trivial: boolean;
  /** How many reads are left in this block, and one more if it is live at the end. */
  uses: number;
}

class Sinker {
  private readonly isInMachineRegister: boolean[];
  private pending = new Map<VariableId, PendingAssignment>();
  private body: Stmt[] = [];

  constructor(private readonly target: Target) {
    this.isInMachineRegister = getMachineRegisterMask(target);
  }

  private isInMemory(id: VariableId): boolean {
    return id < FIRST_LOCAL && !this.isInMachineRegister[id];
  }

  private flushAssignment(id: VariableId, { stmt, uses }: PendingAssignment): void {
    this.pending.delete(id);
    if (uses > 0) this.body.push(stmt);
  }

  private flushMatching(conflicts: (assignment: PendingAssignment) => boolean): void {
    for (const [id, assignment] of this.pending) if (conflicts(assignment)) this.flushAssignment(id, assignment);
  }

  private readonly inlineVariable = (read: Variable): Expr => {
    const assignment = this.pending.get(read.id);
    if (assignment === undefined) return read;
    if (!assignment.trivial && assignment.uses > 1) {
      this.flushAssignment(read.id, assignment);
      return read;
    }
    if (--assignment.uses === 0) this.pending.delete(read.id);
    return assignment.stmt.value;
  };

  private readonly inlinePending = (expr: Expr): Expr =>
    this.pending.size === 0 ? expr : substituteVariables(expr, this.inlineVariable);

  private flushConflicts(stmt: Stmt): void {
    if (stmt.kind === 'store') {
      const written = describeAccess(stmt.address, stmt.value.type.bytes);
      this.flushMatching(({ loads }) => loads.some((read) => mayOverlap(read, written)));
    } else if (stmt.kind === 'ccall' || stmt.kind === 'prim') {
      this.flushMatching(({ loads, reads }) => loads.length > 0 || reads.some((id) => id < FIRST_LOCAL));
    } else if (stmt.kind === 'line') {
      this.flushMatching(({ trivial }) => !trivial);
    }
    for (const { id } of getStmtResults(stmt)) {
      const changed = id >= FIRST_LOCAL || this.isInMemory(id) ? [id] : getAliasedRegisters(this.target, id);
      const changesMemory = id === BaseReg || this.isInMemory(id);
      this.flushMatching(
        ({ reads, loads }) =>
          reads.some((read) => changed.includes(read)) || (changesMemory && loads.includes(ANY_MEMORY)),
      );
      this.pending.delete(id);
    }
  }

  private tryDefer(stmt: Assign, uses: number): boolean {
    const reads: VariableId[] = [];
    const loads: MemoryAccess[] = [];
    let size = 0;
    forEachSubexpression(stmt.value, (subexpression) => {
      size++;
      if (subexpression.kind === 'load') loads.push(describeAccess(subexpression.address, subexpression.type.bytes));
      if (subexpression.kind === 'variable') reads.push(subexpression.id);
      if (subexpression.kind === 'variable' && this.isInMemory(subexpression.id)) loads.push(ANY_MEMORY);
    });
    if (size > MAX_SUNK_NODES || reads.includes(stmt.target.id)) return false;
    if (this.pending.size === MAX_PENDING_ASSIGNMENTS) {
      const [[id, oldest]] = this.pending;
      this.flushAssignment(id, oldest);
    }
    this.pending.set(stmt.target.id, { stmt, reads, loads, trivial: size === 1 && loads.length === 0, uses });
    return true;
  }

  private sinkStatement(original: Stmt, uses: number): void {
    const stmt = this.pending.size === 0 ? original : mapStmtOperands(original, this.inlinePending);
    if (stmt.kind === 'assign' && stmt.value.kind === 'variable' && stmt.value.id === stmt.target.id) return;
    if (this.pending.size > 0) this.flushConflicts(stmt);
    if (stmt.kind !== 'assign' || stmt.target.id < FIRST_LOCAL || !this.tryDefer(stmt, uses)) this.body.push(stmt);
  }

  /** Rewrites a block, given the assignments `inherited` from its predecessor. Returns those still pending at its end. */
  sinkBlock(
    block: Block,
    inherited: readonly Assign[],
    liveOut: Iterable<VariableId>,
  ): { result: MutableBlock; pending: PendingAssignment[] } {
    const uses = new Map<VariableId, number>();
    const read = (id: VariableId): void => void uses.set(id, (uses.get(id) ?? 0) + 1);
    const readAll = (expr: Expr): void => forEachVariable(expr, read);
    for (const id of liveOut) uses.set(id, 1);
    forEachOperand(block.terminator, readAll);
    const needed: [Stmt, number][] = [];
    for (const stmt of [...inherited, ...block.body].reverse()) {
      const count = stmt.kind === 'assign' ? (uses.get(stmt.target.id) ?? 0) : 0;
      if (stmt.kind === 'assign' && stmt.target.id >= FIRST_LOCAL && count === 0) continue;
      needed.push([stmt, count]);
      for (const { id } of getStmtResults(stmt)) uses.delete(id);
      forEachOperand(stmt, readAll);
    }
    this.pending = new Map();
    this.body = [];
    for (const [stmt, count] of needed.reverse()) this.sinkStatement(stmt, count);
    const terminator = mapTerminatorOperands(block.terminator, this.inlinePending);
    return { result: { entry: block.entry, body: this.body, terminator }, pending: [...this.pending.values()] };
  }
}

export function sinkAssignments(proc: Proc, target: Target): Proc {
  const graph = buildCfg(proc);
  const order = computeReversePostorder(graph, getEntryBlocks(proc));
  const preds = computePredecessors(graph, order);
  const liveIn = computeLiveness(proc, preds);
  const inherited: Assign[][] = proc.blocks.map(() => []);
  const hasSinglePredecessor = (id: BlockId): boolean => preds[id].length === 1 && proc.blocks[id].entry === undefined;
  const blocks = [...proc.blocks];
  const sinker = new Sinker(target);
  for (const id of order) {
    const usersByLocal = new Map<VariableId, BlockId[]>();
    for (const to of new Set(graph[id])) {
      for (const live of liveIn[to])
        if (live >= FIRST_LOCAL) usersByLocal.get(live)?.push(to) ?? usersByLocal.set(live, [to]);
    }
    const { result, pending } = sinker.sinkBlock(proc.blocks[id], inherited[id], usersByLocal.keys());
    blocks[id] = result;
    for (const { stmt, trivial } of pending) {
      const users = usersByLocal.get(stmt.target.id) ?? [];
      if (users.every(hasSinglePredecessor) && (trivial || users.length === 1))
        for (const to of users) inherited[to].push(stmt);
      else result.body.push(stmt);
    }
  }
  return { ...proc, blocks };
}
