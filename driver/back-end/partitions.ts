/** Groups the procedures for LLVM into invocations, each with one pipeline. */
import { getEntryBlocks, hasLoop } from '../../cmm/analysis/graph';
import { getProcSize } from '../../cmm/analysis/size';
import type { Proc } from '../../cmm/ir/ir';
import { chunkProcs } from '../../cmm/ir/partition';
import { getProcEntry } from '../../cmm/ir/traverse';
import type { PipelineKind } from '../../llvm-bridge/passes';
import type { MiddleEndResult } from '../middle-end';
import type { CompileSettings } from '../settings';

/**
 * Statements for each invocation of LLVM: enough to amortise its start-up, and few enough to spread a large module over
 * several cores. It does not depend on the number of cores, so neither does the object.
 */
const MAX_PARTITION_SIZE = 12_000;

/** Up to this many statements cost less under a longer pipeline than in an invocation of their own. */
const MAX_MERGED_GROUP_SIZE = 800;

export interface LlvmProcGroup {
  readonly procs: Proc[];
  readonly pipeline: PipelineKind;
}

/** A loop that evaluates or calls, and does little arithmetic, is as fast without the passes as with them. */
const selectPipeline = (proc: Proc, { llvmBenefits }: MiddleEndResult): PipelineKind =>
  llvmBenefits.get(proc)?.pipeline ?? (getEntryBlocks(proc).length === 1 && hasLoop(proc) ? 'looping' : 'straight');

/**
 * `splitProcs` are the procedures split at their proc points: those of one origin are adjacent, with its entry first.
 * With `isSingleOutput` there is at most one group for each pipeline.
 */
export function groupProcsByPipeline(
  splitProcs: readonly Proc[],
  optimised: MiddleEndResult,
  { level }: CompileSettings,
  isSingleOutput: boolean,
): LlvmProcGroup[] {
  const origins = new Map(optimised.module.procs.map((proc) => [getProcEntry(proc).symbol, proc]));
  let pipeline: PipelineKind = 'straight';
  let pipelines = splitProcs.map((splitProc) => {
    const origin = origins.get(getProcEntry(splitProc).symbol);
    if (origin !== undefined && level > 0) pipeline = selectPipeline(origin, optimised);
    return pipeline;
  });
  const filterByPipeline = (expected: PipelineKind): Proc[] =>
    splitProcs.filter((_, index) => pipelines[index] === expected);
  const longest = pipelines.includes('looping')
    ? 'looping'
    : pipelines.includes('recursive')
      ? 'recursive'
      : 'straight';
  for (const shorter of ['straight', 'recursive'] as const) {
    if (filterByPipeline(shorter).reduce((sum, splitProc) => sum + getProcSize(splitProc), 0) <= MAX_MERGED_GROUP_SIZE)
      pipelines = pipelines.map((each) => (each === shorter ? longest : each));
  }
  return (['straight', 'recursive', 'looping', 'kernel'] as const).flatMap((each) =>
    chunkProcs(
      each === 'kernel' ? optimised.kernels : filterByPipeline(each),
      isSingleOutput ? Number.MAX_SAFE_INTEGER : MAX_PARTITION_SIZE,
    ).map((procs) => ({ procs, pipeline: each })),
  );
}
