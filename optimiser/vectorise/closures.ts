/**
 * Note [Iteration-local closures]
 *
 * GHC boxes each byte that a loop reads from a ByteString, and unboxes it immediately. A kernel holds the fields of
 * such closures in variables and does not increment Hp, provided that no value that outlives the iteration depends on
 * Hp.
 *
 * A fused zip of storable vectors reads one array lazily: each iteration allocates a thunk for an element, and the next
 * enters it and unboxes the result. With the allocating block as the loop head, the thunk and the box are
 * iteration-local too. Such a cycle contains jumps, so it is not a loop of the CFG. `inlineThunk` builds it as one, for
 * planning only: the path to the evaluation, the thunk's code, and the path back. Each jump becomes a test of its
 * target. All other paths are loop exits, so the kernel executes only iterations that take this path.
 */

import { computePredecessors, computeReversePostorder, findCyclicComponents } from '../../cmm/analysis/graph';
import { forEachVariable } from '../../cmm/analysis/liveness';
import { isReturn } from '../../cmm/analysis/stack-use';
import { importLocals } from '../../cmm/ir/compact-locals';
import { address, apply, block, branch } from '../../cmm/ir/construct';
import type { Block, BlockId, Expr, Jump, Module, Proc, Stmt, Sym, Terminator } from '../../cmm/ir/ir';
import { areInlineCompatible } from '../../cmm/ir/proc-attributes';
import { Hp, R, type VariableId } from '../../cmm/ir/registers';
import {
  forEachOperand,
  forEachSubexpression,
  getProcEntry,
  getSuccessors,
  mapSuccessors,
} from '../../cmm/ir/traverse';
import { isAllocation, isHeapStore, matchHeapCheck } from '../analysis/heap-patterns';

/** Whether a path from `start` reads Hp before it allocates, and so may reference the previous allocation. */
export function mayReferenceLastAllocation({ blocks }: Proc, start: BlockId): boolean {
  const mentionsHp = (node: Stmt | Terminator): boolean => {
    const read = new Set<VariableId>();
    forEachOperand(node, (expr) => forEachVariable(expr, (id) => read.add(id)));
    return read.has(Hp);
  };
  const reached = new Set([start]);
  for (const id of reached) {
    const { body, terminator } = blocks[id];
    const first = body.find(mentionsHp);
    if (first !== undefined && isAllocation(first)) continue;
    if (first !== undefined || (matchHeapCheck(terminator) === undefined && mentionsHp(terminator))) return true;
    for (const to of getSuccessors(terminator)) reached.add(to);
  }
  return false;
}

/** These limit compile time: `inlineThunk` copies the procedure for each candidate loop. */
const MAX_THUNK_BLOCKS = 6;
const MAX_PROCEDURE_BLOCKS = 500;

function readsElement({ body }: Block): boolean {
  let found = false;
  const visit = (subexpr: Expr): void => {
    found ||=
      subexpr.kind === 'load' && subexpr.address.kind === 'apply' && subexpr.address.args.at(-1)?.kind !== 'literal';
  };
  for (const stmt of body) forEachOperand(stmt, (expr) => forEachSubexpression(expr, visit));
  return found;
}

/** The small procedures that index an array and return, keyed by symbol. */
export function findElementThunks({ procs }: Module): Map<Sym, Proc> {
  const isElementThunk = ({ blocks }: Proc): boolean =>
    blocks.length <= MAX_THUNK_BLOCKS && blocks.some((each) => isReturn(each.terminator) && readsElement(each));
  return new Map(procs.filter(isElementThunk).map((proc) => [getProcEntry(proc).symbol, proc]));
}

const passesOnlyR1 = (exit: Terminator): exit is Jump =>
  exit.kind === 'jump' && exit.live.length === 1 && exit.live[0] === R[0];

/** Preserves the block ids of `proc`. */
function inlineThunk(proc: Proc, head: BlockId, thunk: Proc, allocatingBlocks: ReadonlySet<BlockId>): Proc {
  const blockCount = proc.blocks.length;
  const [secondHalf, exitBlock] = [blockCount, 2 * blockCount];
  const locals = [...proc.locals];
  const renameBlock = importLocals(locals, thunk);
  const branchOnTarget = ({ target }: Jump, symbol: Sym, to: BlockId): Terminator =>
    branch(apply(target.type, 'eq', [target, address(target.type, symbol)]), to, exitBlock);

  const inlined: Block[] = [];
  function inlineEvaluation(evaluation: Jump, returnsTo: BlockId): Terminator {
    const first = exitBlock + 1 + inlined.length;
    const returnPoint = proc.blocks[returnsTo].entry?.symbol as Sym;
    for (const { body, terminator: own } of thunk.blocks.map(renameBlock)) {
      inlined.push(
        block(
          body,
          passesOnlyR1(own) && isReturn(own)
            ? branchOnTarget(own, returnPoint, secondHalf + returnsTo)
            : mapSuccessors(own, (to) => first + to),
        ),
      );
    }
    return branchOnTarget(evaluation, getProcEntry(thunk).symbol, first);
  }

  const before = proc.blocks.map(({ body, terminator }) =>
    block(
      body,
      passesOnlyR1(terminator) && terminator.target.kind !== 'address' && terminator.returnsTo !== undefined
        ? inlineEvaluation(terminator, terminator.returnsTo)
        : mapSuccessors(terminator, (to) => (allocatingBlocks.has(to) ? exitBlock : to)),
    ),
  );
  const mapSecondHalfTarget = (to: BlockId): BlockId =>
    to === head ? head : allocatingBlocks.has(to) ? exitBlock : secondHalf + to;
  const after = proc.blocks.map(({ body, terminator }) => block(body, mapSuccessors(terminator, mapSecondHalfTarget)));
  return {
    ...proc,
    locals,
    blocks: [...before, ...after, block<Stmt, Terminator>([], { kind: 'unreachable' }), ...inlined],
  };
}

export interface ThunkLoop {
  /** The result of `inlineThunk`. The loop head has the same id as in the original procedure. */
  readonly proc: Proc;
  /** The head comes first. */
  readonly members: readonly BlockId[];
}

export function findThunkLoops(proc: Proc, thunks: ReadonlyMap<Sym, Proc>): ThunkLoop[] {
  if (thunks.size === 0 || proc.blocks.length > MAX_PROCEDURE_BLOCKS) return [];
  const getAllocatedThunks = (stmt: Stmt): Proc[] => {
    const isHeader = stmt.kind === 'store' && isHeapStore(stmt);
    const thunk = isHeader && stmt.value.kind === 'address' ? thunks.get(stmt.value.symbol) : undefined;
    return thunk !== undefined && areInlineCompatible(proc.attributes, thunk.attributes) ? [thunk] : [];
  };
  const allocated = proc.blocks.map(({ body }) => body.flatMap(getAllocatedThunks));
  const allocatingBlocks = new Set([...allocated.keys()].filter((id) => allocated[id].length === 1));
  return [...allocatingBlocks].flatMap((head) => {
    const expanded = inlineThunk(proc, head, allocated[head][0], allocatingBlocks);
    const graph = expanded.blocks.map(({ terminator }) => getSuccessors(terminator));
    const order = computeReversePostorder(graph, [head]);
    const [members] = findCyclicComponents(order, computePredecessors(graph, order));
    if (members?.[0] !== head) return [];
    const rest = order.filter((id) => id !== head && members.includes(id));
    return findCyclicComponents(rest, computePredecessors(graph, rest)).length > 0 ? [] : { proc: expanded, members };
  });
}
