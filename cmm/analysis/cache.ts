import type { Proc } from '../ir/ir';

/** A function of one procedure. It obtains the analyses that it depends on from `analyses`. */
export type Analysis<Result> = (proc: Proc, analyses: AnalysisCache) => Result;

/**
 * The results of analyses during one compilation. A pass replaces the procedures that it changes, so a result stays
 * valid for as long as its procedure exists, and nothing needs to be invalidated.
 */
export class AnalysisCache {
  private readonly results = new Map<Analysis<unknown>, Map<Proc, unknown>>();

  get<Result>(analysis: Analysis<Result>, proc: Proc): Result {
    let byProc = this.results.get(analysis);
    if (byProc === undefined) {
      byProc = new Map();
      this.results.set(analysis, byProc);
    }
    if (!byProc.has(proc)) byProc.set(proc, analysis(proc, this));
    return byProc.get(proc) as Result;
  }
}
