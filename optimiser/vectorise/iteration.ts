/** Executes one iteration of a loop symbolically, and converts its internal branches to selects. */
import { computeReversePostorder } from '../../cmm/analysis/graph';
import { apply, literal, load } from '../../cmm/ir/construct';
import { fromFloat } from '../../cmm/ir/floats';
import type { BlockId, Expr, Proc, Stmt } from '../../cmm/ir/ir';
import type { Operation, Primitive } from '../../cmm/ir/operations';
import { FIRST_LOCAL, globalRegisters, Hp, Sp } from '../../cmm/ir/registers';
import { getSuccessors } from '../../cmm/ir/traverse';
import { bits32, bits64, type Type } from '../../cmm/ir/types';
import { getLiteralValue, type SymbolicValue } from '../analysis/value-numbering';
import { mayReferenceLastAllocation } from './closures';
import {
  createInitialState,
  createPathMerger,
  fromLocationKey,
  type IncomingEdge,
  MAX_STACK_OFFSET_BYTES,
  type PathState,
  type StepMerge,
  StoreOrderConflict,
  type SymbolicStore,
  toLocationKey,
} from './paths';
import { ALLOCATES, type InitialValue, isComparison, type LoopValueTable, NotVectorisable } from './values';

export interface CandidateLoop {
  readonly proc: Proc;
  readonly head: BlockId;
  /** Whether an edge is inside the loop. Such edges form no cycle, except through `head`. */
  isLoopEdge(from: BlockId, to: BlockId): boolean;
}

/**
 * A loop exit. It is taken in an iteration if `pathCondition` holds (undefined means always) and `condition` equals
 * `exitValue`.
 */
export interface LoopExit {
  readonly condition: SymbolicValue;
  readonly exitValue: boolean;
  readonly pathCondition: SymbolicValue | undefined;
  /** The loads that precede the exit. */
  readonly loads: ReadonlySet<SymbolicValue>;
}

/** `exits` and `stores` are in execution order. */
export interface SymbolicIteration {
  readonly exits: readonly LoopExit[];
  readonly stores: readonly SymbolicStore[];
  /** For each location that the iteration assigns, its value at the start of the next iteration. */
  readonly nextValues: ReadonlyMap<InitialValue, SymbolicValue>;
  readonly stepMerges: readonly StepMerge[];
  /** Whether the original iteration advances Hp and the kernel does not. */
  readonly skipsAllocation: boolean;
}

export interface VectorisationRules {
  readonly privateStack: boolean;
  readonly fastMath: boolean;
  /** Whether the kernel may omit allocations: see Note [Iteration-local closures]. */
  readonly skipsClosures: boolean;
  /** Whether vectors of floats convert only to 32-bit integers. */
  readonly convertsFloatsTo32Bits: boolean;
  /** Whether the stack slot at `offset` from Sp is live at the loop head. */
  isSlotLive(offset: number): boolean;
}

const TRAPPING_OPERATIONS: readonly Operation[] = ['quot', 'rem', 'divu', 'modu', 'aligned'];
const LANE_WISE_PRIMITIVES: readonly Primitive[] = ['popcnt', 'clz', 'ctz', 'bswap', 'brev'];
const VECTOR_LIBRARY_PRIMITIVES: readonly Primitive[] = ['sin', 'cos', 'exp', 'log', 'pow'];

/**
 * GHC duplicates the code after a branch into its successors, so each may store to the same address and then load the
 * next element. The first attempt defers such stores past the loads, which merges them into one store and one load.
 */
export function executeIteration(
  loop: CandidateLoop,
  values: LoopValueTable,
  rules: VectorisationRules,
): SymbolicIteration {
  try {
    return executeBlocks(loop, values, rules, true);
  } catch (error) {
    if (error instanceof StoreOrderConflict) return executeBlocks(loop, values, rules, false);
    throw error;
  }
}

function executeBlocks(
  { proc, head, isLoopEdge }: CandidateLoop,
  values: LoopValueTable,
  rules: VectorisationRules,
  defersPastLoads: boolean,
): SymbolicIteration {
  const exits: LoopExit[] = [];
  const { stores, stepMerges, initialTypes, readLocation, flushStore, mergeStates } = createPathMerger(values);
  const loads = new Set<SymbolicValue>();
  const sp = values.initial({ id: Sp }, values.word);
  const hp = values.initial({ id: Hp }, values.word);

  function findSlotKey(address: SymbolicValue, type: Type): number | undefined {
    const { base, offset } = address;
    if (base !== sp) return undefined;
    const isAlignedSlot =
      offset % BigInt(values.word.bytes) === 0n &&
      type.bytes <= values.word.bytes &&
      Math.abs(Number(offset)) < MAX_STACK_OFFSET_BYTES;
    if (!rules.privateStack || !isAlignedSlot) throw new NotVectorisable('uses the stack');
    return toLocationKey({ offset: Number(offset) });
  }

  function findHeapOffset(address: SymbolicValue): bigint | undefined {
    const { base, offset } = address;
    if (base !== hp || !rules.skipsClosures) return undefined;
    if (offset % BigInt(values.word.bytes) !== 0n) throw new NotVectorisable(ALLOCATES);
    return offset;
  }

  function assignLocation(state: PathState, key: number, value: SymbolicValue): void {
    state.locations = state.locations.set(key, value);
  }

  /** Adds a loop exit for the case that `float` does not fit 32 bits. */
  function convertFloatTo32Bits(state: PathState, float: SymbolicValue): SymbolicValue {
    const limit = values.constant(literal(float.type, fromFloat(2 ** 31, float.type)));
    const condition = values.applyWord('flt', values.apply(float.type, 'fabs', [float]), limit);
    exits.push({ condition, exitValue: false, pathCondition: state.pathCondition, loads: new Set(loads) });
    return values.apply(bits64, 'sx', [values.apply(bits32, 'f2i', [float])]);
  }

  function evaluateExpr(state: PathState, expr: Expr): SymbolicValue {
    if (expr.type.lanes > 1) throw new NotVectorisable('already uses vectors');
    switch (expr.kind) {
      case 'literal':
      case 'address':
        return values.constant(expr);
      case 'variable':
        return readLocation(state, expr.id, expr.type);
      case 'load': {
        const address = evaluateExpr(state, expr.address);
        const slot = findSlotKey(address, expr.type);
        if (slot !== undefined) return readLocation(state, slot, expr.type);
        const heapOffset = findHeapOffset(address);
        if (heapOffset !== undefined) {
          const field = state.heapWords.get(heapOffset);
          if (field?.type !== expr.type) throw new NotVectorisable(ALLOCATES);
          return field;
        }
        if (!defersPastLoads || state.pathCondition === undefined) flushStore(state);
        state.deferredStore &&= {
          ...state.deferredStore,
          reservedIndex: state.deferredStore.reservedIndex ?? stores.length,
        };
        const after =
          state.deferredStore?.reservedIndex === undefined ? stores.length : state.deferredStore.reservedIndex + 1;
        const loaded = values.load(expr.type, address, after, state.pathCondition);
        loads.add(loaded);
        state.loads = state.loads.push(loaded);
        return loaded;
      }
      case 'apply': {
        const args = expr.args.map((arg) => evaluateExpr(state, arg));
        const cannotTrap =
          !TRAPPING_OPERATIONS.includes(expr.op) || (expr.op !== 'aligned' && (getLiteralValue(args[1]) ?? 0n) > 0n);
        if (!cannotTrap) throw new NotVectorisable('has a division or an alignment check that can trap');
        const truncates = expr.op === 'f2i' && expr.type === bits64 && rules.convertsFloatsTo32Bits;
        return truncates ? convertFloatTo32Bits(state, args[0]) : values.apply(expr.type, expr.op, args);
      }
    }
  }

  function executeStatement(state: PathState, stmt: Stmt): void {
    if (stmt.kind === 'assign') {
      const { id } = stmt.target;
      if (id < FIRST_LOCAL && !globalRegisters[id].argument && id !== Sp && id !== Hp)
        throw new NotVectorisable(`assigns ${globalRegisters[id].name}`);
      assignLocation(state, id, evaluateExpr(state, stmt.value));
      if (id === Hp) state.hasInitialisedHeap = false;
    } else if (stmt.kind === 'store') {
      const [address, value] = [evaluateExpr(state, stmt.address), evaluateExpr(state, stmt.value)];
      const slot = findSlotKey(address, value.type);
      const heapOffset = findHeapOffset(address);
      if (heapOffset !== undefined) {
        state.heapWords = state.heapWords.set(heapOffset, value);
        state.hasInitialisedHeap = true;
      } else if (slot === undefined) {
        flushStore(state);
        state.deferredStore = { address, value };
      } else {
        assignLocation(state, slot, value);
      }
    } else if (stmt.kind === 'ccall') {
      throw new NotVectorisable('calls C');
    } else if (
      stmt.kind === 'prim' &&
      stmt.op === 'load' &&
      findHeapOffset(evaluateExpr(state, stmt.args[0])) !== undefined
    ) {
      assignLocation(state, stmt.results[0].id, evaluateExpr(state, load(stmt.type, stmt.args[0])));
    } else if (stmt.kind === 'prim' && (stmt.op === 'quotrem' || stmt.op === 'quotremu')) {
      const ops = stmt.op === 'quotrem' ? (['quot', 'rem'] as const) : (['divu', 'modu'] as const);
      const results = ops.map((op) => evaluateExpr(state, apply(stmt.type, op, stmt.args)));
      for (const [index, { id }] of stmt.results.entries()) assignLocation(state, id, results[index]);
    } else if (stmt.kind === 'prim' && stmt.op !== 'touch') {
      const library = VECTOR_LIBRARY_PRIMITIVES.includes(stmt.op);
      if (!LANE_WISE_PRIMITIVES.includes(stmt.op) && !(library && rules.fastMath)) {
        throw new NotVectorisable(`uses %${stmt.op}${library ? ', which needs --fast-math' : ''}`);
      }
      const args = stmt.args.map((arg) => evaluateExpr(state, arg));
      assignLocation(state, stmt.results[0].id, values.prim(stmt.op, stmt.type, args));
    }
  }

  const loopGraph = proc.blocks.map(({ terminator }, from) =>
    getSuccessors(terminator).filter((to) => to !== head && isLoopEdge(from, to)),
  );
  const order = computeReversePostorder(loopGraph, [head]);
  const incomingEdges = new Map<BlockId, IncomingEdge[]>([...order].map((id) => [id, []]));
  for (const id of order) {
    const state = id === head ? createInitialState() : mergeStates(incomingEdges.get(id) as IncomingEdge[], id);
    const { body, terminator } = proc.blocks[id];
    try {
      for (const stmt of body) executeStatement(state, stmt);
    } catch (error) {
      if (!(error instanceof NotVectorisable) || state.pathCondition === undefined) throw error;
      throw new NotVectorisable(
        error.reason,
        (incomingEdges.get(id) as IncomingEdge[]).map(({ from }) => [from, id]),
      );
    }
    const followEdge = (to: BlockId, edgeState: PathState): void =>
      void incomingEdges.get(to)?.push({ from: id, state: edgeState });
    if (terminator.kind === 'goto' || (terminator.kind === 'branch' && terminator.ifTrue === terminator.ifFalse)) {
      followEdge(getSuccessors(terminator)[0], state);
    } else if (terminator.kind !== 'branch') {
      throw new NotVectorisable('has a switch');
    } else {
      const condition = evaluateExpr(state, terminator.condition);
      const test = isComparison(condition)
        ? condition
        : values.applyWord('ne', condition, values.integer(0, condition.type));
      const exitValue = !isLoopEdge(id, terminator.ifTrue);
      if (exitValue || !isLoopEdge(id, terminator.ifFalse)) {
        exits.push({ condition: test, exitValue, pathCondition: state.pathCondition, loads: new Set(loads) });
        followEdge(exitValue ? terminator.ifFalse : terminator.ifTrue, state);
      } else {
        flushStore(state);
        const forkState = (taken: SymbolicValue): PathState => ({
          ...state,
          pathCondition:
            state.pathCondition === undefined ? taken : values.applyWord('and', state.pathCondition, taken),
          pathFraction: state.pathFraction / 2,
        });
        followEdge(terminator.ifTrue, forkState(test));
        followEdge(terminator.ifFalse, forkState(values.not(test)));
      }
    }
  }

  const finalState = mergeStates(incomingEdges.get(head) as IncomingEdge[], head);
  flushStore(finalState);
  if (finalState.hasInitialisedHeap && mayReferenceLastAllocation(proc, head)) throw new NotVectorisable(ALLOCATES);
  const skipsAllocation = rules.skipsClosures && (finalState.locations.get(Hp) ?? hp) !== hp;
  if (rules.skipsClosures) finalState.locations = finalState.locations.delete(Hp);
  const nextValues = new Map<InitialValue, SymbolicValue>();
  for (const [key, value] of finalState.locations) {
    if ((initialTypes.get(key) ?? value.type) !== value.type)
      throw new NotVectorisable('uses a stack slot at two types');
    nextValues.set(values.initial(fromLocationKey(key), value.type), value);
  }
  return { exits, stores, nextValues, stepMerges, skipsAllocation };
}
