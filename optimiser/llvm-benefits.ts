/** Finds the procedures of an optimised module that are worth LLVM's compile time. */
import type { Module, Proc } from '../cmm/ir/ir';
import { getProcEntry } from '../cmm/ir/traverse';
import { estimateLlvmBenefit, type LlvmBenefit } from './cost-model';
import type { OptimiserState } from './state';

export function findLlvmBenefits(module: Module, state: OptimiserState): Map<Proc, LlvmBenefit> {
  const kernelCallers = new Set(
    state.loopRemarks.flatMap(({ proc, outcome }) => (typeof outcome === 'string' ? [] : getProcEntry(proc).symbol)),
  );
  const getBenefit = (proc: Proc): LlvmBenefit | undefined => {
    const { symbol } = getProcEntry(proc);
    if (state.counts !== undefined) {
      const isHot = state.getHotness(module).has(symbol);
      return isHot ? { reason: 'the profile shows that it is hot', pipeline: 'looping' } : undefined;
    }
    if (kernelCallers.has(symbol)) return { reason: 'it loops over arrays', pipeline: 'looping' };
    return estimateLlvmBenefit(proc, state.specialised.has(symbol));
  };
  const benefits = new Map<Proc, LlvmBenefit>();
  for (const proc of module.procs) {
    const benefit = getBenefit(proc);
    if (benefit !== undefined) benefits.set(proc, benefit);
  }
  return benefits;
}
