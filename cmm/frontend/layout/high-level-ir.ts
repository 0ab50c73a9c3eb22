/**
 * The IR before stack layout, where calls still have arguments and results, and locals live across them.
 *
 * Note [Frame offsets]
 *
 * A stack location is identified by its offset: how many bytes it lies below `frameTop`, the address just above the
 * return address that the procedure received. That return address is thus at an offset of one word. The `base` of a
 * transfer is the offset of the topmost frame that is complete: the return address, or the last frame pushed by `push`.
 */

import { computePredecessors, computeReversePostorder } from '../../analysis/graph';
import { type BlockScanner, forEachVariable, solveLiveness } from '../../analysis/liveness';
import { apply, literal, variable } from '../../ir/construct';
import type {
  BlockId,
  Expr,
  Jump,
  LocalDeclaration,
  MutableBlock,
  MutableProc,
  Stmt,
  Sym,
  Terminator,
  Variable,
} from '../../ir/ir';
import { FIRST_LOCAL, type VariableId } from '../../ir/registers';
import { forEachOperand, getStmtResults, getSuccessors } from '../../ir/traverse';
import type { Type } from '../../ir/types';
import type { SourcePosition } from '../syntax/ast';
import { limits } from '../syntax/limits';

export type TransferConvention = 'call' | 'return';

export interface HighCall {
  readonly kind: 'call';
  readonly position: SourcePosition;
  readonly target: Expr;
  readonly args: readonly Expr[];
  readonly results: readonly Variable[];
  readonly next: BlockId;
  readonly base: number;
  /** The offset up to which `reserve` has taken the stack, if the call's frame must preserve that area. */
  readonly reservedTop?: number;
  /** Set on a call of the runtime after a failed check, which changes no local; the check is then retried. */
  readonly check?: 'heap' | 'stack';
  /** Set on a safe call with the C convention. */
  readonly foreign?: { readonly signed: readonly boolean[]; readonly fixed?: number; readonly interruptible: boolean };
}

/** A jump with arguments, or a return. It pushes `frame` first. */
export interface HighTailCall {
  readonly kind: 'tailCall';
  readonly position?: SourcePosition;
  /** Set on a compiler-generated restart of a procedure, which does not constrain its argument or result types. */
  readonly restarts?: boolean;
  readonly target: Expr;
  readonly convention: TransferConvention;
  readonly frame: readonly Expr[];
  readonly args: readonly Expr[];
  readonly base: number;
}

/** A jump whose registers the program has set itself. */
export interface HighRawJump {
  readonly kind: 'leave';
  readonly jump: Jump;
  readonly base: number;
}

export type HighExit = Terminator | HighCall | HighTailCall | HighRawJump;

export interface HighProc extends MutableProc<Stmt, HighExit> {
  readonly blocks: MutableBlock<Stmt, HighExit>[];
  readonly symbol: Sym;
  /** Absent in a low-level procedure, which has none of the exits above. Otherwise block 0 has no predecessor. */
  readonly inputs?: {
    readonly convention: TransferConvention;
    readonly frame: readonly Variable[];
    readonly params: readonly Variable[];
  };
}

/** Two locals of each high-level procedure are placeholders for values that stack layout computes. */
export const FRAME_TOP: VariableId = FIRST_LOCAL;
/** The largest offset that the procedure uses. */
export const MAX_STACK_OFFSET: VariableId = FIRST_LOCAL + 1;

export const createLayoutLocals = (word: Type): LocalDeclaration[] =>
  ['frameTop', 'highWater'].map((name) => ({ name, type: word, gc: false }));

export const getStackAddress = (word: Type, offset: number): Expr =>
  apply(word, 'add', [variable(word, FRAME_TOP), literal(word, -offset)]);

function getHighSuccessors(exit: HighExit): BlockId[] {
  if (exit.kind === 'call') return [exit.next];
  return exit.kind === 'tailCall' || exit.kind === 'leave' ? [] : getSuccessors(exit);
}

export function forEachHighOperand(node: Stmt | HighExit, visit: (expr: Expr) => void): void {
  if (node.kind === 'call' || node.kind === 'tailCall') {
    visit(node.target);
    if (node.kind === 'tailCall') for (const field of node.frame) visit(field);
    for (const arg of node.args) visit(arg);
  } else {
    forEachOperand(node.kind === 'leave' ? node.jump : node, visit);
  }
}

/** The control-flow graph of a procedure, including the edges from calls to their continuations. */
export interface HighControlFlow {
  /** The reachable blocks, in reverse postorder. */
  readonly order: readonly BlockId[];
  readonly graph: readonly (readonly BlockId[])[];
  readonly preds: readonly (readonly BlockId[])[];
  /** The program's own locals that are live on entry to each block. Inputs count as assigned in the first. */
  readonly liveIn: readonly (readonly VariableId[])[];
}

export const getFirstUserLocal = (proc: HighProc): VariableId =>
  proc.inputs === undefined ? FIRST_LOCAL : MAX_STACK_OFFSET + 1;

/** `readAtExit` may report additional uses at the end of a block. */
export function computeLiveLocals(
  proc: HighProc,
  preds: HighControlFlow['preds'],
  readAtExit?: (block: BlockId, read: (id: VariableId) => void) => void,
): VariableId[][] {
  const first = getFirstUserLocal(proc);
  const scan: BlockScanner = (id, read, write) => {
    const { body, terminator } = proc.blocks[id];
    const readUserLocal = (variableId: VariableId): void => void (variableId >= first && read(variableId));
    const readAll = (expr: Expr): void => forEachVariable(expr, readUserLocal);
    if (id === 0 && proc.inputs) for (const input of [...proc.inputs.frame, ...proc.inputs.params]) write(input.id);
    for (const stmt of body) {
      forEachOperand(stmt, readAll);
      for (const result of getStmtResults(stmt)) write(result.id);
    }
    forEachHighOperand(terminator, readAll);
    readAtExit?.(id, read);
    if (terminator.kind === 'call') for (const result of terminator.results) write(result.id);
  };
  return solveLiveness(FIRST_LOCAL + proc.locals.length, preds, scan, limits.totalLiveLocals);
}

export function analyseControlFlow(proc: HighProc): HighControlFlow {
  const graph = proc.blocks.map(({ terminator }) => getHighSuccessors(terminator));
  const entries = [...proc.blocks.keys()].filter((id) => proc.blocks[id].entry !== undefined);
  const order = computeReversePostorder(graph, entries);
  const preds = computePredecessors(graph, order);
  return { order, graph, preds, liveIn: computeLiveLocals(proc, preds) };
}

/** The locals whose values a call must preserve. */
export function getLiveAcrossCall({ next, results }: HighCall, { liveIn }: HighControlFlow): readonly VariableId[] {
  if (results.length === 0) return liveIn[next];
  const assigned = new Set(results.map(({ id }) => id));
  return liveIn[next].filter((id) => !assigned.has(id));
}
