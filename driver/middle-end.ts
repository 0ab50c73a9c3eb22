/** Runs the optimiser's pipeline with the profile and the listeners of one compilation. */
import { hasLoop } from '../cmm/analysis/graph';
import type { Module, Proc, Sym } from '../cmm/ir/ir';
import { getProcEntry } from '../cmm/ir/traverse';
import { findSourceLocation } from '../cmm/source-info';
import type { LlvmBenefit } from '../optimiser/cost-model';
import { createPassListener } from './passes';
import type { CompileContext, CompileSettings } from './settings';

export interface MiddleEndResult {
  readonly module: Module;
  /** The vectorised loops, which are not among the procedures of `module`. */
  readonly kernels: readonly Proc[];
  /** The procedures that LLVM is expected to make faster. Empty if there is no LLVM. */
  readonly llvmBenefits: ReadonlyMap<Proc, LlvmBenefit>;
  /** For a hot procedure that could not be optimised, the reason. */
  readonly obstacles: ReadonlyMap<Sym, string>;
}

function reportUnvectorisedLoops({ procs }: Module, { onLoopRemark }: CompileContext): void {
  const message = 'no loop was vectorised, because that needs -O2 and LLVM';
  for (const proc of onLoopRemark ? procs.filter((each) => hasLoop(each)) : [])
    onLoopRemark?.(getProcEntry(proc).symbol.name, message, findSourceLocation(proc.blocks));
}

async function loadProfile(
  module: Module,
  settings: CompileSettings,
  context: CompileContext,
): Promise<number[] | undefined> {
  const { profileUse } = settings;
  if (profileUse === undefined || settings.level === 0 || settings.checkJumps) return undefined;
  const counters = (await import('./profile')).readCounters(module, profileUse, settings);
  if (counters === undefined && module.procs.length > 0) {
    const message = `the profile in ${profileUse} has nothing on a module that did not run or has changed since`;
    context.report?.({ severity: 'note', cause: 'usage', message });
  }
  return counters;
}

export async function runMiddleEnd(
  input: Module,
  settings: CompileSettings,
  context: CompileContext,
  hasLlvm: boolean,
): Promise<MiddleEndResult> {
  const { level, profileGenerate, checkJumps } = settings;
  if (level === 0 && profileGenerate === undefined && !checkJumps) {
    // No pass is enabled, and loading them would slow start-up.
    reportUnvectorisedLoops(input, context);
    return { module: input, kernels: [], llvmBenefits: new Map(), obstacles: new Map() };
  }
  const counterPath =
    profileGenerate && (await import('./profile')).prepareCounterPath(input, profileGenerate, settings);
  const counters = await loadProfile(input, settings, context);
  const { optimiseModule } = await import('../optimiser/pipeline');
  const { findLlvmBenefits } = await import('../optimiser/llvm-benefits');
  const onPass = await createPassListener(settings, context);
  const { module: output, state } = optimiseModule(input, { ...settings, hasLlvm, counterPath, counters }, onPass);
  const kernels = [...state.kernels];
  const module = { ...output, procs: output.procs.filter((proc) => !state.kernels.has(proc)) };
  if (level < 2 || !hasLlvm) reportUnvectorisedLoops(module, context);
  else if (context.onLoopRemark) {
    const { reportLoopRemarks } = await import('./back-end/remarks');
    await reportLoopRemarks({ module, kernels, remarks: state.loopRemarks }, settings, context);
  }
  const llvmBenefits = hasLlvm ? findLlvmBenefits(module, state) : new Map();
  return { module, kernels, llvmBenefits, obstacles: state.obstacles };
}
