/**
 * The only pass before code generation. It walks the blocks backwards, computes their live-out variables and counts the
 * uses of each value, so that the generator can free a register at its value's last use in any order of operand
 * evaluation. Being live-out counts as one use.
 */
import { buildCfg, computePredecessors } from '../cmm/analysis/graph';
import { computeLiveness } from '../cmm/analysis/liveness';
import type { BlockId, Expr, Proc, Stmt, Terminator } from '../cmm/ir/ir';
import { FIRST_LOCAL, type VariableId } from '../cmm/ir/registers';
import { getSuccessors } from '../cmm/ir/traverse';
import { NONE } from './assembler';
import { computeBlockOrder } from './block-order';
import {
  isVectorRegister,
  type MachineRegister,
  type StgRegisterMap,
  UnsupportedProcError,
  USES_VECTORS_REASON,
} from './machine';

/** The arrays are reused between procedures, and may be longer than the current one needs. */
export interface UseCountAnalysis {
  /** Fills the arrays and returns the order in which to compile the blocks. */
  analyseProc(proc: Proc): readonly BlockId[];
  /** For each block, a range of its live-out variables followed by a range of its live-in variables. */
  readonly live: readonly VariableId[];
  /** Parallel to `live`: for each live-in variable, its use count before its next assignment. */
  readonly liveUses: readonly number[];
  /** For each block, the bounds of its two ranges in `live`. */
  readonly outStart: readonly number[];
  readonly inStart: readonly number[];
  readonly inEnd: readonly number[];
  /** For each block, the number of incoming edges. */
  readonly incomingEdgeCount: readonly number[];
  /** The use count of the value that each assignment defines, last first. The generator pops one per assignment. */
  readonly assignmentUses: number[];
}

/** `preferred` receives, for a local that is copied to an argument register, that register. */
export function createUseCountAnalysis(
  { tracked, pinnedRegister }: StgRegisterMap,
  preferred: MachineRegister[],
): UseCountAnalysis {
  const [live, liveUses, outStart, inStart, inEnd, incomingEdgeCount, assignmentUses]: number[][] = [
    [],
    [],
    [],
    [],
    [],
    [],
    [],
  ];
  /** For each variable, its uses between the walk's position and its next assignment. */
  const uses: number[] = [];
  /**
   * The used length of `live`. During the walk of a block, the entries after its live-out range are live-in candidates.
   */
  let top = 0;
  let order: readonly BlockId[] = [];
  let liveInSets: VariableId[][] | undefined;

  function recordUses(root: Expr): void {
    // Looping on the first operand saves most of the calls.
    for (let expr = root; ; ) {
      const { kind } = expr;
      if (kind === 'variable') {
        const { id } = expr;
        const variable = id < FIRST_LOCAL ? tracked[id] : id;
        if (variable !== NONE && uses[variable]++ === 0) live[top++] = variable;
        return;
      }
      if (kind === 'load') expr = expr.address;
      else if (kind === 'apply') {
        const { args } = expr;
        for (let index = args.length - 1; index > 0; index--)
          if (args[index].kind !== 'literal') recordUses(args[index]);
        expr = args[0];
      } else return;
    }
  }

  /** Returns whether the allocator tracks the variable `id`. */
  function recordDefinition(id: VariableId): boolean {
    const variable = id < FIRST_LOCAL ? tracked[id] : id;
    if (variable === NONE) return false;
    assignmentUses.push(uses[variable]);
    uses[variable] = 0;
    return true;
  }

  function walkStatement(stmt: Stmt): void {
    const { kind } = stmt;
    if (kind === 'assign') {
      const { id } = stmt.target;
      const { value } = stmt;
      if (recordDefinition(id) && id < FIRST_LOCAL && value.kind === 'variable' && value.id >= FIRST_LOCAL)
        preferred[value.id] = pinnedRegister[id];
      recordUses(value);
    } else if (kind === 'store') {
      recordUses(stmt.address);
      recordUses(stmt.value);
    } else if (kind === 'prim' || kind === 'ccall') {
      for (const result of stmt.results.toReversed()) recordDefinition(result.id);
      for (const arg of stmt.args) recordUses(arg);
      if (kind === 'ccall') recordUses(stmt.target);
    }
  }

  function markLiveOut(variable: VariableId): void {
    if (variable === NONE || uses[variable] !== 0) return;
    live[top++] = variable;
    uses[variable] = 1;
  }

  /** Marks the live-in variables of block `to` as live-out of the current block. */
  function addSuccessorLiveIns(proc: Proc, to: BlockId): void {
    incomingEdgeCount[to]++;
    const end = inEnd[to];
    for (let cursor = inStart[to]; cursor < end; cursor++) markLiveOut(live[cursor]);
    if (end !== NONE) return;
    // Block `to` has not been walked: this is a back edge of a loop, or an edge from a cold block to an earlier one.
    liveInSets ??= computeLiveness(proc, computePredecessors(buildCfg(proc), order));
    for (const id of liveInSets[to]) markLiveOut(id < FIRST_LOCAL ? tracked[id] : id);
  }

  /** Returns the end index of the live-out range in `live`. */
  function walkTerminator(proc: Proc, exit: Terminator): number {
    const start = top;
    const { kind } = exit;
    if (kind === 'jump') {
      recordUses(exit.target);
      const argumentRegisters = exit.live;
      for (let index = argumentRegisters.length - 1; index >= 0; index--) {
        const variable = tracked[argumentRegisters[index]];
        if (variable === NONE && isVectorRegister(argumentRegisters[index]))
          throw new UnsupportedProcError(USES_VECTORS_REASON);
        if (variable !== NONE && uses[variable]++ === 0) live[top++] = variable;
      }
      return start;
    }
    if (kind === 'branch') {
      addSuccessorLiveIns(proc, exit.ifTrue);
      addSuccessorLiveIns(proc, exit.ifFalse);
    } else if (kind === 'goto') addSuccessorLiveIns(proc, exit.to);
    else for (const to of getSuccessors(exit)) addSuccessorLiveIns(proc, to);
    const end = top;
    for (let cursor = start; cursor < end; cursor++) live[top++] = live[cursor];
    if (kind === 'branch') recordUses(exit.condition);
    else if (kind === 'switch') recordUses(exit.value);
    return end;
  }

  function walkBlock(proc: Proc, id: BlockId): void {
    const { body, terminator } = proc.blocks[id];
    outStart[id] = top;
    const start = walkTerminator(proc, terminator);
    for (let index = body.length - 1; index >= 0; index--) walkStatement(body[index]);
    while (liveUses.length < top) liveUses.push(0);
    let liveInEnd = start;
    for (let cursor = start; cursor < top; cursor++) {
      const variable = live[cursor];
      const count = uses[variable];
      if (count === 0) continue;
      liveUses[liveInEnd] = count;
      live[liveInEnd++] = variable;
      uses[variable] = 0;
    }
    inStart[id] = start;
    inEnd[id] = liveInEnd;
    top = liveInEnd;
  }

  function analyseProc(proc: Proc): readonly BlockId[] {
    for (let missingCount = FIRST_LOCAL + proc.locals.length - uses.length; missingCount > 0; missingCount--)
      uses.push(0);
    for (let id = 0, count = proc.blocks.length; id < count; id++) {
      outStart[id] = 0;
      inStart[id] = 0;
      inEnd[id] = NONE;
      incomingEdgeCount[id] = 0;
    }
    order = computeBlockOrder(proc);
    liveInSets = undefined;
    top = 0;
    for (let index = order.length - 1; index >= 0; index--) walkBlock(proc, order[index]);
    return order;
  }

  return { analyseProc, live, liveUses, outStart, inStart, inEnd, incomingEdgeCount, assignmentUses };
}
