/**
 * Runs the specialiser on each procedure that the cost model has selected.
 *
 * Precondition: a private stack.
 */
import type { Module, Proc } from '../../cmm/ir/ir';
import { getProcEntry } from '../../cmm/ir/traverse';
import { mapProcs } from '../../cmm/pass-manager';
import type { OptimiserState } from '../state';
import { specialiseProc } from './specialise';
import { InliningSummaries } from './summaries';

/** Why a procedure has no summary, to follow the word "because". */
const describeObstacle = ({ blocks }: Proc): string =>
  blocks.some(({ body }) => body.some(({ kind }) => kind === 'unwind'))
    ? 'it has unwind statements, as code has under -g'
    : 'it passes Sp on or pushes frames in a loop';

export function specialiseProcs(module: Module, state: OptimiserState): Module {
  const plans = state.getPlans(module);
  if (plans.size === 0) return module;
  const { word } = state.options.target;
  const summaries = new InliningSummaries(module, word.bytes, state.analyses);
  return mapProcs(module, (proc) => {
    const { symbol } = getProcEntry(proc);
    const plan = plans.get(symbol);
    if (plan === undefined || !proc.attributes.privateStack) return proc;
    const summary = summaries.getSummary(proc);
    if (summary === undefined) state.obstacles.set(symbol, describeObstacle(proc));
    const specialised = summary && specialiseProc(summary, summaries, word, plan);
    if (summary === undefined || specialised === undefined) return proc;
    state.specialised.set(symbol, summary.recursiveReturnPoints);
    return specialised;
  });
}
