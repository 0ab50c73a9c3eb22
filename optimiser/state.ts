/** What the optimiser's passes share during one run of the pipeline. */
import { AnalysisCache } from '../cmm/analysis/cache';
import type { Module, Proc, Sym } from '../cmm/ir/ir';
import { getProcEntry } from '../cmm/ir/traverse';
import type { CodegenOptions } from '../cmm/options';
import type { PassOptions } from '../cmm/pass-manager';
import { type ClosureArgument, findClosureArguments } from './analysis/callees';
import { estimateHotness, type HotnessMap, measureHotness } from './analysis/hotness';
import { type OptimisationPlan, planOptimisation } from './cost-model';
import { type ProcProfile, splitCountersByProc } from './instrumentation/profile';
import type { LoopRemark } from './vectorise/vectorise';

export interface OptimiserOptions extends CodegenOptions, PassOptions {
  /** A `direct` build gets only the cheap passes that do not make code larger. */
  readonly backEnd: 'auto' | 'llvm' | 'direct';
  /** Whether LLVM is available to compile kernels. */
  readonly hasLlvm?: boolean;
  /** The file to which the instrumented program writes its counters. */
  readonly counterPath?: string;
  /** The counters of this same module, from runs of its instrumented build. */
  readonly counters?: readonly number[];
}

export class OptimiserState {
  readonly analyses = new AnalysisCache();
  /** For each procedure of the input, in order, if there is a profile. */
  readonly counts: readonly ProcProfile[] | undefined;
  /** The procedures in which an unknown call now tests for a known callee, which can be inlined. */
  readonly speculating = new Set<Sym>();
  /** The procedures that `specialise` has rewritten, with the return points of their calls of themselves. */
  readonly specialised = new Map<Sym, readonly Sym[]>();
  /** For a procedure that the cost model selected and `specialise` had to leave unchanged, the reason. */
  readonly obstacles = new Map<Sym, string>();
  readonly kernels = new Set<Proc>();
  readonly loopRemarks: LoopRemark[] = [];
  /** Whether the module has GHC's ticky-ticky counters. */
  readonly isTicky: boolean;
  private hotness: HotnessMap | undefined;
  private plans: ReadonlyMap<Sym, OptimisationPlan> | undefined;
  private closureArguments: ReadonlyMap<Sym, readonly ClosureArgument[]> | undefined;

  constructor(
    readonly input: Module,
    readonly options: OptimiserOptions,
  ) {
    this.counts = options.counters && splitCountersByProc(input, options.counters);
    this.isTicky = input.symbols.some(({ name }) => name === 'ticky_entry_ctrs');
  }

  /** Computed from the first `module` that it is asked of. Passes before `specialise` preserve the numbers of blocks. */
  getHotness(module: Module): HotnessMap {
    this.hotness ??= this.counts ? measureHotness(this.input, this.counts) : estimateHotness(module);
    return this.hotness;
  }

  getClosureArguments(): ReadonlyMap<Sym, readonly ClosureArgument[]> {
    this.closureArguments ??= findClosureArguments(this.input);
    return this.closureArguments;
  }

  /** The procedures that get all the passes. Computed from the first `module` that it is asked of. */
  getPlans(module: Module): ReadonlyMap<Sym, OptimisationPlan> {
    if (this.plans !== undefined) return this.plans;
    const hotness = this.getHotness(module);
    const plans = new Map<Sym, OptimisationPlan>();
    for (const proc of hotness.size > 0 ? module.procs : []) {
      const { symbol } = getProcEntry(proc);
      const known = hotness.get(symbol);
      if (known === undefined || !(known.isHot || this.speculating.has(symbol))) continue;
      const plan = planOptimisation(proc, known.hotBlocks, this.counts !== undefined);
      if (plan !== undefined) plans.set(symbol, plan);
    }
    this.plans = plans;
    return plans;
  }
}
