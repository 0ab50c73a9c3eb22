/**
 * Infers which untyped locals point to closures, which decides the bitmaps of frames.
 *
 * Kinds propagate forwards, through assignments and through the calls within the module. An external value, such as
 * the result of an unknown call, takes its kind from its uses, which propagate backwards.
 */

import type { Apply, Expr, Stmt, Sym } from '../../ir/ir';
import { operations, primitives } from '../../ir/operations';
import { CurrentTSO, FIRST_LOCAL, globalRegisters, Hp, type VariableId } from '../../ir/registers';
import type { Type } from '../../ir/types';
import type { ElaboratedProc } from '../elaborate/builder';
import { forEachHighOperand, type HighCall, type HighControlFlow, type HighTailCall } from '../layout/high-level-ir';
import type { SourcePosition } from '../syntax/ast';
import { getRuntimeSignature, heapAllocatorNames } from './runtime-calls';

export type PointerKind = 'pointer' | 'number' | 'interior' | 'unknown';

/**
 * `address` is the use as the base of a load or a store, which suits a closure and foreign memory alike. `container` is
 * that for a load of a heap pointer, which makes a closure likely.
 */
type PointerUse = 'pointer' | 'number' | 'address' | 'container';

/** The kind of an external value whose uses do not determine it; `nothing` for a parameter with callers in the module. */
type Fallback = 'number' | 'unknown' | 'nothing';

/** A node of the constraint graph: a local, a procedure result or an external value. */
export class PointerNode {
  /** The kinds that it may hold, each with the position of an assignment of that kind. */
  readonly kinds = new Map<PointerKind, SourcePosition>();
  readonly uses = new Set<PointerUse>();
  readonly copies: { readonly to: PointerNode; readonly position: SourcePosition; readonly displaced: boolean }[] = [];
  readonly sources: PointerNode[] = [];

  /** Inference does not change a node with a `declared` kind. */
  constructor(readonly declared?: 'pointer' | 'number') {
    if (declared === undefined) return;
    this.kinds.set(declared, undefined);
    this.uses.add(declared);
  }
}

/** Whether an operation only sets or clears a tag. An offset of `word.bytes - 1` usually addresses the first field. */
export function isTagOperation({ op, args: [, operand] }: Apply, word: Type): boolean {
  if (operand?.kind !== 'literal') return false;
  if (op === 'add') return operand.value > -word.bytes && operand.value < word.bytes - 1;
  return op === 'or'
    ? operand.value >= 0 && operand.value < word.bytes
    : op === 'and' && operand.value < 0 && operand.value >= -word.bytes;
}

export const isHpRelative = (expr: Expr): boolean =>
  expr.kind === 'variable'
    ? expr.id === Hp
    : expr.kind === 'apply' && (expr.op === 'add' || expr.op === 'sub') && isHpRelative(expr.args[0]);

export interface AnalysedProc {
  readonly elaborated: ElaboratedProc;
  readonly flow: HighControlFlow;
}

class ProcedureNodes {
  readonly locals: PointerNode[];
  readonly results: PointerNode[];
  hasCallers = false;

  constructor(readonly analysed: AnalysedProc) {
    const { proc, unresolvedLocals, routine } = analysed.elaborated;
    this.locals = proc.locals.map(
      ({ gc }, index) =>
        new PointerNode(unresolvedLocals.has(FIRST_LOCAL + index) ? undefined : gc ? 'pointer' : 'number'),
    );
    const count = routine?.declaration.kind === 'thunk' ? 0 : Math.max(0, ...(routine?.results.keys() ?? []));
    this.results = Array.from({ length: count }, () => new PointerNode());
  }

  getNode(id: VariableId): PointerNode | undefined {
    return this.locals[id - FIRST_LOCAL];
  }
}

class PointerInference {
  readonly procedures = new Map<Sym, ProcedureNodes>();
  /** The nodes of external values. */
  private readonly externalValues: { holder: PointerNode; position: SourcePosition; fallback: Fallback }[] = [];

  private readonly runtimeResults: PointerNode[] = [];

  constructor(
    private readonly word: Type,
    private readonly isClosure: (symbol: Sym) => boolean,
  ) {}

  private addKind(to: PointerNode, kind: PointerKind, position: SourcePosition): void {
    if (to.declared === undefined && !to.kinds.has(kind)) to.kinds.set(kind, position);
  }

  private addCopyEdge(from: PointerNode, to: PointerNode, position: SourcePosition, displaced = false): void {
    if (to.declared === undefined) from.copies.push({ to, position, displaced });
    if (from.declared === undefined && !displaced) to.sources.push(from);
  }

  private addExternalValue(
    to: PointerNode | undefined,
    position: SourcePosition,
    fallback: Fallback = 'unknown',
  ): void {
    if (to === undefined || to.declared !== undefined) return;
    const node = new PointerNode();
    this.externalValues.push({ holder: node, position, fallback });
    this.addCopyEdge(node, to, position);
  }

  /** Records that `value` flows to the node `to` or, if `displaced`, that `value` plus an offset does. */
  private addFlow(
    procedure: ProcedureNodes,
    value: Expr,
    to: PointerNode | undefined,
    position: SourcePosition,
    displaced = false,
  ): void {
    if (to === undefined) return;
    const addLeafKind = (pointer: boolean): void =>
      this.addKind(to, pointer ? (displaced ? 'interior' : 'pointer') : 'number', position);
    const from = value.kind === 'variable' ? procedure.getNode(value.id) : undefined;
    if (from !== undefined) this.addCopyEdge(from, to, position, displaced);
    else if (isHpRelative(value)) this.addKind(to, 'pointer', position);
    else if (value.kind === 'variable' && globalRegisters[value.id].argument && !displaced)
      this.addExternalValue(to, position);
    else if (value.kind === 'variable') addLeafKind(value.id === CurrentTSO);
    else if (value.kind === 'load') addLeafKind(value.gc);
    else if (value.kind === 'address')
      addLeafKind(!displaced && value.offset >= 0 && value.offset < this.word.bytes && this.isClosure(value.symbol));
    else if (value.kind === 'apply' && isTagOperation(value, this.word))
      this.addFlow(procedure, value.args[0], to, position, displaced);
    else if (value.kind === 'apply' && value.op === 'add')
      for (const term of value.args) this.addFlow(procedure, term, to, position, true);
    else addLeafKind(false);
  }

  private addUse(procedure: ProcedureNodes, value: Expr, use: PointerUse): void {
    if (value.kind === 'variable') procedure.getNode(value.id)?.uses.add(use);
    else if (
      value.kind === 'apply' &&
      (isTagOperation(value, this.word) || (use !== 'pointer' && use !== 'number' && value.op === 'add'))
    ) {
      for (const term of value.args) this.addUse(procedure, term, use);
    }
  }

  /** Records the uses in an expression whose value is not an address. */
  private collectUses(procedure: ProcedureNodes, expr: Expr, inAddress = false): void {
    if (expr.kind === 'load') {
      this.addUse(procedure, expr.address, expr.gc ? 'container' : 'address');
      this.collectUses(procedure, expr.address, true);
    } else if (expr.kind === 'apply') {
      const { op, args } = expr;
      const compares = operations[op].signatureClass === 'compare' && (op === 'eq' || op === 'ne');
      const neutral =
        op === 'and' || op === 'or' || (op === 'add' && inAddress) || (compares && args[1].kind !== 'literal');
      for (const arg of args) {
        if (!neutral && arg.kind === 'variable') this.addUse(procedure, arg, 'number');
        this.collectUses(procedure, arg, inAddress && neutral);
      }
    }
  }

  private collectStatement(procedure: ProcedureNodes, stmt: Stmt): void {
    const position = procedure.analysed.elaborated.positions.get(stmt);
    if (stmt.kind === 'assign') this.addFlow(procedure, stmt.value, procedure.getNode(stmt.target.id), position);
    if (stmt.kind === 'store') {
      this.addUse(procedure, stmt.address, 'address');
      this.collectUses(procedure, stmt.address, true);
      this.collectUses(procedure, stmt.value);
      return;
    }
    forEachHighOperand(stmt, (expr) => this.collectUses(procedure, expr));
    if (stmt.kind !== 'ccall' && stmt.kind !== 'prim') return;
    const pure = stmt.kind === 'prim' && 'evaluateScalars' in primitives[stmt.op];
    if (pure || stmt.kind === 'ccall') for (const arg of stmt.args) this.addUse(procedure, arg, 'number');
    const allocates =
      stmt.kind === 'ccall' && stmt.target.kind === 'address' && heapAllocatorNames.has(stmt.target.symbol.name);
    for (const { id } of stmt.results) {
      const node = procedure.getNode(id);
      if (node !== undefined && (pure || allocates)) this.addKind(node, pure ? 'number' : 'pointer', position);
      else this.addExternalValue(node, position, 'number');
    }
  }

  private collectTransfer(procedure: ProcedureNodes, exit: HighCall | HighTailCall): void {
    const { positions } = procedure.analysed.elaborated;
    const getPosition = (value: Expr): SourcePosition =>
      (value.kind === 'variable' && positions.get(value)) || exit.position;
    if (exit.kind === 'tailCall' && exit.restarts) return;
    const final = exit.kind === 'tailCall' && exit.base === this.word.bytes && exit.frame.length === 0;
    if (exit.kind === 'tailCall' && exit.convention === 'return' && final) {
      exit.args.forEach(
        (value, index) => void this.addFlow(procedure, value, procedure.results[index], getPosition(value)),
      );
      return;
    }
    const callee = exit.target.kind === 'address' ? this.procedures.get(exit.target.symbol) : undefined;
    const params = callee?.analysed.elaborated.proc.inputs?.params;
    if (callee !== undefined && params?.length === exit.args.length) {
      callee.hasCallers ||= callee !== procedure;
      exit.args.forEach(
        (value, index) => void this.addFlow(procedure, value, callee.getNode(params[index].id), getPosition(value)),
      );
    }
    const known = exit.target.kind === 'address' ? getRuntimeSignature(exit.target.symbol.name) : undefined;
    const foreign = exit.kind === 'call' && exit.foreign !== undefined;
    exit.args.forEach((value, index) => {
      const letter = foreign ? 'n' : known?.args[index];
      if (letter !== undefined) this.addUse(procedure, value, letter === 'p' ? 'pointer' : 'number');
    });
    const receivers = exit.kind === 'call' ? exit.results.map(({ id }) => procedure.getNode(id)) : procedure.results;
    receivers.forEach((to, index) => {
      const direct = exit.kind === 'call' || final;
      const runtimeResult =
        index === 0 && known?.result ? new PointerNode(known.result === 'p' ? 'pointer' : 'number') : undefined;
      if (runtimeResult !== undefined) this.runtimeResults.push(runtimeResult);
      const from = direct ? (callee?.results[index] ?? runtimeResult) : undefined;
      if (from !== undefined && to !== undefined) this.addCopyEdge(from, to, exit.position);
      else this.addExternalValue(to, exit.position, foreign ? 'number' : 'unknown');
    });
  }

  collectConstraints(procedure: ProcedureNodes): void {
    const { elaborated, flow } = procedure.analysed;
    for (const value of elaborated.pointerUses) this.addUse(procedure, value, 'pointer');
    for (const { value, isPointer } of elaborated.pointerConstraints)
      this.addUse(procedure, value, isPointer ? 'pointer' : 'number');
    for (const id of flow.order) {
      const { body, terminator } = elaborated.proc.blocks[id];
      for (const stmt of body) this.collectStatement(procedure, stmt);
      forEachHighOperand(terminator, (expr) => this.collectUses(procedure, expr));
      if (terminator.kind === 'call' || terminator.kind === 'tailCall') this.collectTransfer(procedure, terminator);
      if (terminator.kind === 'switch') this.addUse(procedure, terminator.value, 'number');
    }
  }

  solve(): void {
    for (const procedure of this.procedures.values()) {
      const { proc, routine } = procedure.analysed.elaborated;
      const position = routine?.declaration.position;
      for (const { id } of proc.inputs?.frame ?? []) this.addExternalValue(procedure.getNode(id), position, 'number');
      for (const { id } of proc.inputs?.params ?? [])
        this.addExternalValue(procedure.getNode(id), position, procedure.hasCallers ? 'nothing' : 'number');
    }
    const nodes = [...this.procedures.values()].flatMap(({ locals, results }) => [...locals, ...results]);
    runWorklist(nodes, (node, enqueue) => {
      for (const source of node.sources) {
        const before = source.uses.size;
        for (const use of node.uses) source.uses.add(use);
        if (source.uses.size > before) enqueue(source);
      }
    });
    for (const { holder: node, position, fallback } of this.externalValues) {
      const kind = inferKindFromUses(node.uses, fallback);
      if (kind !== undefined) node.kinds.set(kind, position);
    }
    const all = [...this.externalValues.map(({ holder: node }) => node), ...this.runtimeResults, ...nodes];
    this.propagateKinds(all, (kind) => kind !== 'unknown');
    // A result has a single kind, so if one `return` determines it, unknown values from the others are ignored.
    const results = new Set([...this.procedures.values()].flatMap((procedure) => procedure.results));
    this.propagateKinds(all, (kind, to) => kind === 'unknown' && !(results.has(to) && to.kinds.size > 0));
  }

  private propagateKinds(
    nodes: readonly PointerNode[],
    shouldPropagate: (kind: PointerKind, to: PointerNode) => boolean,
  ): void {
    runWorklist(nodes, (node, enqueue) => {
      for (const { to, position, displaced } of node.copies) {
        const before = to.kinds.size;
        for (const kind of node.kinds.keys()) {
          if (shouldPropagate(kind, to))
            this.addKind(to, displaced && kind === 'pointer' ? 'interior' : kind, position);
        }
        if (to.kinds.size > before) enqueue(to);
      }
    });
  }
}

function inferKindFromUses(uses: ReadonlySet<PointerUse>, fallback: Fallback): PointerKind | undefined {
  if (uses.has('pointer')) return uses.has('number') && fallback === 'unknown' ? 'unknown' : 'pointer';
  if (fallback === 'nothing') return undefined;
  if (uses.has('container')) return 'unknown';
  return uses.has('number') && !uses.has('address') ? 'number' : fallback;
}

/** Visits each node, and revisits those that `visit` passes to `enqueue`. */
function runWorklist(
  nodes: readonly PointerNode[],
  visit: (node: PointerNode, enqueue: (other: PointerNode) => void) => void,
): void {
  const pending = new Set(nodes);
  for (const node of pending) {
    pending.delete(node);
    visit(node, (other) => pending.add(other));
  }
}

/** Marks the untyped locals that hold only pointers, and returns the nodes of the locals of each procedure. */
export function inferPointers(
  analysedProcs: readonly AnalysedProc[],
  word: Type,
  isClosure: (symbol: Sym) => boolean,
): PointerNode[][] {
  const inference = new PointerInference(word, isClosure);
  const procedures = analysedProcs.map((analysed) => new ProcedureNodes(analysed));
  if (analysedProcs.some(({ elaborated }) => elaborated.unresolvedLocals.size > 0)) {
    for (const procedure of procedures) inference.procedures.set(procedure.analysed.elaborated.proc.symbol, procedure);
    for (const procedure of procedures) inference.collectConstraints(procedure);
    inference.solve();
  }
  for (const { analysed, locals: nodes } of procedures) {
    const { locals } = analysed.elaborated.proc;
    nodes.forEach(({ kinds, declared }, index) => {
      if (declared === undefined && kinds.size === 1 && kinds.has('pointer'))
        locals[index] = { ...locals[index], gc: true };
    });
  }
  return procedures.map(({ locals }) => locals);
}
