/**
 * Finds the vectorisable loops, and builds a kernel for each.
 *
 * GHC's loops have many exits: bounds checks, heap checks, tag tests, and one end test for each array. LLVM does not
 * vectorise such loops. Nearly all exits compare a counter with a limit, so the number of iterations before any is
 * taken is known on entry. A kernel executes that many without the tests, and the scalar loop executes the remainder.
 *
 * Precondition: the stack is laid out.
 */

import type { AnalysisCache } from '../../cmm/analysis/cache';
import {
  buildCfg,
  computePredecessors,
  computeReversePostorder,
  createLoopHeaderSelector,
  type DirectedGraph,
  findNestedLoops,
  getEntryBlocks,
  hasLoop,
} from '../../cmm/analysis/graph';
import { getLiveVariables } from '../../cmm/analysis/liveness';
import { inferPointers } from '../../cmm/analysis/regions';
import { analyseStackUses, isStackWordLive } from '../../cmm/analysis/stack-use';
import { addSymbol } from '../../cmm/ir/construct';
import type { BlockId, Module, MutableModule, Proc, Sym } from '../../cmm/ir/ir';
import type { VariableId } from '../../cmm/ir/registers';
import { getProcEntry } from '../../cmm/ir/traverse';
import type { CodegenOptions } from '../../cmm/options';
import { getRuntime } from '../../cmm/runtime';
import { findElementThunks, findThunkLoops } from './closures';
import { executeIteration, type VectorisationRules } from './iteration';
import { buildKernel } from './kernel';
import { hasRegisterAliasing, indexesStack, precheckLoop } from './legality';
import { type KernelPlan, planLoop } from './plan';
import { allocateSpillSlots, insertKernelCall } from './preheader';
import { LoopValueTable, NotVectorisable } from './values';

/** The result for one loop. */
export interface LoopRemark {
  readonly proc: Proc;
  readonly head: BlockId;
  /** The loop's kernel, or the reason that it has none, which follows the words "because it". */
  readonly outcome: Sym | string;
}

export interface VectorisedModule {
  readonly module: Module;
  readonly kernels: readonly Proc[];
  readonly remarks: readonly LoopRemark[];
}

/** Accepts the edges of a loop, except those in `cut` and those from which `head` is then unreachable. */
function createLoopEdgePredicate(
  graph: DirectedGraph,
  head: BlockId,
  members: readonly BlockId[],
  cut: ReadonlySet<string>,
): (from: BlockId, to: BlockId) => boolean {
  const returning = new Set([head]);
  const isLoopEdge = (from: BlockId, to: BlockId): boolean => returning.has(to) && !cut.has(`${from} ${to}`);
  for (let before = 0; before !== returning.size; ) {
    before = returning.size;
    for (const from of members) if (graph[from].some((to) => isLoopEdge(from, to))) returning.add(from);
  }
  return isLoopEdge;
}

function planKernel(
  proc: Proc,
  members: readonly BlockId[],
  live: readonly VariableId[],
  options: CodegenOptions,
  rules: VectorisationRules,
): KernelPlan {
  const [head] = members;
  const graph = buildCfg(proc);
  const cut = new Set<string>();
  let firstError: NotVectorisable | undefined;
  for (;;) {
    const values = new LoopValueTable(options.target.word);
    try {
      const iteration = executeIteration(
        { proc, head, isLoopEdge: createLoopEdgePredicate(graph, head, members, cut) },
        values,
        rules,
      );
      return planLoop(iteration, live, values, rules);
    } catch (error) {
      if (!(error instanceof NotVectorisable)) throw error;
      firstError ??= error;
      if (error.rareEdges.length === 0) throw firstError;
      for (const [from, to] of error.rareEdges) cut.add(`${from} ${to}`);
    }
  }
}

/** The state that all loops of one module share. */
interface VectoriserContext {
  readonly module: Pick<MutableModule, 'symbols'>;
  readonly options: CodegenOptions;
  readonly thunks: ReadonlyMap<Sym, Proc>;
  readonly analyses: AnalysisCache;
  readonly kernels: Proc[];
  readonly remarks: LoopRemark[];
}

/** Calls `compute` on first use. Most loops are rejected before any analysis is needed. */
function computeLazily<T>(compute: () => T): () => T {
  let cached: { value: T } | undefined;
  return () => {
    cached ??= { value: compute() };
    return cached.value;
  };
}

function vectoriseProc(proc: Proc, { module, options, thunks, analyses, kernels, remarks }: VectoriserContext): Proc {
  const { target, abi } = options;
  const { privateStack } = proc.attributes;
  const skipsClosures = privateStack && getRuntime(abi).derivesNewClosuresFromHp;
  const graph = buildCfg(proc);
  const order = computeReversePostorder(graph, getEntryBlocks(proc));
  const preds = computePredecessors(graph, order);
  const uses = computeLazily(() => analyseStackUses(proc, target.word.bytes));
  const getOwnPointers = computeLazily(() => inferPointers(proc, target.word, true));
  const result = { ...proc, locals: [...proc.locals], blocks: [...proc.blocks] };

  /** `candidate` is `proc`, or the result of inlining a thunk into it. */
  function tryVectoriseLoop(candidate: Proc, members: readonly BlockId[]): LoopRemark['outcome'] {
    const [head] = members;
    try {
      precheckLoop(candidate, members);
      const live = analyses.get(getLiveVariables, proc)[head];
      if (hasRegisterAliasing(candidate, members, live, target)) return 'uses a register at two types';
      const pointers = candidate === proc ? getOwnPointers() : inferPointers(candidate, target.word, true);
      const traced = uses();
      const kernelPlan = planKernel(candidate, members, live, options, {
        fastMath: options.fastMath,
        skipsClosures,
        convertsFloatsTo32Bits: target.architecture === 'x86_64',
        privateStack: privateStack && !indexesStack(candidate, members, pointers),
        isSlotLive: (offset) => traced === undefined || isStackWordLive({ proc, uses: traced }, head, offset),
      });
      const spills = allocateSpillSlots(proc, kernelPlan, target, abi);
      const { name, origin } = getProcEntry(proc).symbol;
      const kernel = addSymbol(module, `${name}.kernel.${head}`, 'local', 'code', origin);
      kernels.push(buildKernel(kernel, kernelPlan, spills.slots, abi, proc.attributes));
      insertKernelCall(result, head, candidate === proc ? members : [], kernelPlan, kernel, spills);
      return kernel;
    } catch (error) {
      if (error instanceof NotVectorisable) return error.reason;
      throw error;
    }
  }

  const covered = new Set<BlockId>();
  for (const { proc: candidate, members } of skipsClosures ? findThunkLoops(proc, thunks) : []) {
    const outcome = tryVectoriseLoop(candidate, members);
    if (typeof outcome === 'string') continue;
    covered.add(members[0]);
    remarks.push({ proc, head: members[0], outcome });
  }
  const loops = findNestedLoops(order, preds, createLoopHeaderSelector(proc, graph));
  const innermost = new Map(loops.flatMap((members) => members.map((id) => [id, members] as const)));
  for (const members of loops) {
    const isInnermost = members.every((id) => innermost.get(id) === members);
    if (isInnermost && members.some((id) => covered.has(id))) continue;
    remarks.push({
      proc,
      head: members[0],
      outcome: isInnermost ? tryVectoriseLoop(proc, members) : 'contains another loop',
    });
  }
  return result;
}

export function vectoriseModule(input: Module, options: CodegenOptions, analyses: AnalysisCache): VectorisedModule {
  const module = { ...input, symbols: [...input.symbols] };
  const thunks = getRuntime(options.abi).derivesNewClosuresFromHp ? findElementThunks(module) : new Map<Sym, Proc>();
  const context: VectoriserContext = { module, options, thunks, analyses, kernels: [], remarks: [] };
  const procs = input.procs.map((proc) => (analyses.get(hasLoop, proc) ? vectoriseProc(proc, context) : proc));
  return { module: { ...module, procs }, kernels: context.kernels, remarks: context.remarks };
}
