/**
 * Note [The cost model]
 *
 * Every decision to spend code size or compile time comes from one estimate: the cycles of one iteration of a hot
 * procedure, divided by what could remove them. The optimiser removes frames and jumps. LLVM improves arithmetic and
 * register allocation. Neither shortens the wait for memory or the work of a callee that it cannot see. The estimate
 * depends only on the procedure and on which of its callees the module defines.
 */
import { computeReversePostorder, findLoops } from '../cmm/analysis/graph';
import { getProcSize } from '../cmm/analysis/size';
import { getDisplacement, isReturn } from '../cmm/analysis/stack-use';
import type { Block, BlockId, Expr, Proc, Stmt, Store } from '../cmm/ir/ir';
import { type Operation, operations, primitives } from '../cmm/ir/operations';
import { Hp, Sp } from '../cmm/ir/registers';
import { forEachOperand } from '../cmm/ir/traverse';
import { getLikelyEdges } from './analysis/hotness';
import type { SpecialisationLimits } from './inlining/specialise';

/** Expected cycles of one iteration. */
interface IterationCost {
  /** Arithmetic, other than adding a constant and testing tags or limits. */
  arithmetic: number;
  /** Comparisons, branches and constant increments. */
  control: number;
  /** Stack accesses, and the calls and returns within the module. */
  frames: number;
  /** Heap accesses, and the collector's share of allocation. */
  memory: number;
  /** Jumps to code outside the module, C calls, and the later execution of the closures that it allocates. */
  external: number;
}

/** Approximate cycles on a current out-of-order processor. */
const CYCLES = {
  simpleOperation: 1,
  multiplication: 3,
  division: 12,
  branch: 1,
  stackAccess: 1,
  heapLoad: 3,
  heapStore: 1,
  allocatedWord: 2,
  directJump: 2,
  indirectJump: 4,
  externalCall: 20,
} as const;

const STRUCTURAL_OPERATIONS: ReadonlySet<Operation> = new Set<Operation>(['and', 'zx', 'sx', 'lobits', 'bitcast']);
const DIVISIONS: ReadonlySet<Operation> = new Set<Operation>(['quot', 'rem', 'divu', 'modu', 'fquot', 'fsqrt']);
const MULTIPLICATIONS: ReadonlySet<Operation> = new Set<Operation>(['mul', 'mulhi', 'mulhiu', 'mulmayoflo', 'f2i']);

function getArithmeticCycles({ op, type, args }: Expr & { kind: 'apply' }): number {
  if (DIVISIONS.has(op)) return CYCLES.division;
  if (MULTIPLICATIONS.has(op) || type.float) return STRUCTURAL_OPERATIONS.has(op) ? 0 : CYCLES.multiplication;
  const addsConstant = (op === 'add' || op === 'sub') && args[1].kind === 'literal';
  return addsConstant || STRUCTURAL_OPERATIONS.has(op) || operations[op].signatureClass === 'compare'
    ? 0
    : CYCLES.simpleOperation;
}

/** Whether the module defines the procedure at `target`. */
const isLocalTarget = (target: Expr): boolean => target.kind === 'address' && target.symbol.linkage !== 'imported';

/** Whether `store` starts a thunk or a function, whose code runs later and elsewhere. */
const isClosureHeader = ({ address, value }: Store): boolean =>
  value.kind === 'address' &&
  value.symbol.kind === 'code' &&
  !value.symbol.name.endsWith('_con_info') &&
  getDisplacement(address, Hp) !== undefined;

function addBlockCost(cost: IterationCost, { body, terminator }: Block, frequency: number): void {
  const addExpr = (expr: Expr): void => {
    if (expr.kind === 'apply') {
      cost.arithmetic += frequency * getArithmeticCycles(expr);
      expr.args.forEach(addExpr);
    } else if (expr.kind === 'load' && getDisplacement(expr.address) !== undefined) {
      cost.frames += frequency * CYCLES.stackAccess;
    } else if (expr.kind === 'load') {
      cost.memory += frequency * CYCLES.heapLoad;
      addExpr(expr.address);
    }
  };
  const addStmt = (stmt: Stmt): void => {
    forEachOperand(stmt, addExpr);
    if (stmt.kind === 'store') {
      if (getDisplacement(stmt.address) !== undefined) cost.frames += frequency * CYCLES.stackAccess;
      else if (getDisplacement(stmt.address, Hp) !== undefined) cost.memory += frequency * CYCLES.allocatedWord;
      else cost.memory += frequency * CYCLES.heapStore;
      if (isClosureHeader(stmt)) cost.external += frequency * CYCLES.externalCall;
    } else if (stmt.kind === 'assign' && stmt.value.kind === 'apply' && stmt.target.id !== Hp) {
      cost[stmt.target.id === Sp ? 'frames' : 'control'] += frequency * CYCLES.simpleOperation;
    } else if (stmt.kind === 'ccall' || (stmt.kind === 'prim' && primitives[stmt.op].operand === 'float')) {
      cost.external += frequency * CYCLES.externalCall;
    } else if (stmt.kind === 'prim' && primitives[stmt.op].evaluateScalars !== undefined) {
      cost.arithmetic += frequency * (stmt.op.startsWith('quotrem') ? CYCLES.division : CYCLES.multiplication);
    }
  };
  body.forEach(addStmt);
  if (terminator.kind === 'jump') {
    if (isReturn(terminator)) cost.frames += frequency * CYCLES.indirectJump;
    else if (isLocalTarget(terminator.target)) cost.frames += frequency * (CYCLES.directJump + CYCLES.indirectJump);
    else cost.external += frequency * CYCLES.externalCall;
  } else if (terminator.kind !== 'goto') {
    forEachOperand(terminator, addExpr);
    cost.control += frequency * CYCLES.branch;
  }
}

/**
 * Whether `id` is the slow path of a test: it only enters a thunk or falls back to the runtime, or it leaves the module
 * for good without allocating, as a failed pattern match does.
 */
function isSlowPath(blocks: readonly Block[], id: BlockId): boolean {
  const { terminator: first } = blocks[id];
  const { body, terminator } = blocks[first.kind === 'goto' ? first.to : id];
  if (terminator.kind !== 'jump' || isReturn(terminator) || isLocalTarget(terminator.target)) return false;
  return terminator.returnsTo === undefined ? body.every(({ kind }) => kind !== 'store') : body.length === 0;
}

/** The probability of a slow path, relative to that of any other likely successor. */
const SLOW_PATH_WEIGHT = 0.2;

/**
 * The cost of one pass through `hotBlocks`, or through the whole procedure if there are none.
 */
function estimateIterationCost({ blocks }: Proc, hotBlocks: ReadonlySet<BlockId>): IterationCost {
  const isRepeated = (id: BlockId): boolean => hotBlocks.size === 0 || hotBlocks.has(id);
  const graph = blocks.map(({ terminator }, id) =>
    isRepeated(id) ? getLikelyEdges(terminator).filter(isRepeated) : [],
  );
  const frequencies = new Array<number>(blocks.length).fill(0);
  const cost = { arithmetic: 0, control: 0, frames: 0, memory: 0, external: 0 };
  for (const id of computeReversePostorder(graph, hotBlocks.size === 0 ? [0] : [...hotBlocks])) {
    // A block that no earlier block leads to is the header of a loop.
    const frequency = frequencies[id] || 1;
    addBlockCost(cost, blocks[id], frequency);
    const weights = graph[id].map((to) => (isSlowPath(blocks, to) ? SLOW_PATH_WEIGHT : 1));
    const totalWeight = weights.reduce((sum, weight) => sum + weight, 0);
    for (const [index, to] of graph[id].entries()) frequencies[to] += (frequency * weights[index]) / totalWeight;
  }
  return cost;
}

const getTotalCycles = ({ arithmetic, control, frames, memory, external }: IterationCost): number =>
  arithmetic + control + frames + memory + external;

/** A return tests each of `returnPointCount` addresses before it falls back to the indirect jump. */
export const areReturnTestsProfitable = (returnPointCount: number): boolean =>
  returnPointCount * CYCLES.branch < CYCLES.indirectJump;

/** The fraction of an iteration that depends on the quality of the procedure's own code. */
const getImprovableFraction = (cost: IterationCost): number => 1 - (cost.memory + cost.external) / getTotalCycles(cost);

export type OptimisationPlan = SpecialisationLimits;

/** Below this improvable fraction, the passes would save a few percent of the procedure's time at best. */
const MIN_OPTIMISED_FRACTION = 0.4;
/** Compile time grows with size, so a larger procedure must promise more. */
const REQUIRED_FRACTION_PER_STATEMENT = 0.001;
/** From this fraction on, calls are inlined two deep, which makes a procedure about four times as large. */
const MIN_DEEP_INLINING_FRACTION = 0.6;
/** Both are in statements. */
const MAX_GROWTH = 600;
const MAX_CALLEE_SIZE = 60;

/** Returns undefined if the optimiser would not repay its compile time and code size. */
export function planOptimisation(
  proc: Proc,
  hotBlocks: ReadonlySet<BlockId>,
  isMeasured: boolean,
): OptimisationPlan | undefined {
  const size = getProcSize(proc);
  const fraction = getImprovableFraction(estimateIterationCost(proc, hotBlocks));
  if (!isMeasured && fraction < MIN_OPTIMISED_FRACTION + size * REQUIRED_FRACTION_PER_STATEMENT) return undefined;
  const isDeep = isMeasured || fraction >= MIN_DEEP_INLINING_FRACTION;
  return {
    size: size + (isDeep ? MAX_GROWTH : 2 * size),
    callee: MAX_CALLEE_SIZE,
    depth: isDeep ? 2 : 1,
    hotBlocks,
  };
}

export interface LlvmBenefit {
  readonly reason: string;
  readonly pipeline: 'recursive' | 'looping';
}

/** LLVM saves a fixed share of these cycles, so below these minimums the saving does not repay starting it. */
const MIN_LLVM_ARITHMETIC_CYCLES = 8;
const MIN_LLVM_REGISTER_CYCLES = 16;
/** From this improvable fraction on, register allocation decides the speed. */
const MIN_REGISTER_BOUND_FRACTION = 0.95;

/** Returns undefined if LLVM would not repay its compile time. */
export function estimateLlvmBenefit(proc: Proc, isSpecialised: boolean): LlvmBenefit | undefined {
  // Only the specialiser has brought the work between two calls into one function of LLVM's.
  const hotBlocks = new Set((isSpecialised ? findLoops(proc, getLikelyEdges) : findLoops(proc)).flat());
  if (hotBlocks.size === 0 && !isSpecialised) return undefined;
  const cost = estimateIterationCost(proc, hotBlocks);
  const isRegisterBound = getImprovableFraction(cost) >= MIN_REGISTER_BOUND_FRACTION;
  // The passes of `opt` improve heap accesses and counted loops, and a recursion in registers has neither.
  const pipeline = isRegisterBound && cost.frames > 0 ? 'recursive' : 'looping';
  if (cost.arithmetic >= MIN_LLVM_ARITHMETIC_CYCLES)
    return { reason: `it repeats about ${Math.round(cost.arithmetic)} cycles of arithmetic`, pipeline };
  if (!isRegisterBound || getTotalCycles(cost) < MIN_LLVM_REGISTER_CYCLES) return undefined;
  return { reason: 'it repeats work in registers and on the stack', pipeline };
}
