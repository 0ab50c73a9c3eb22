import type { Module, Proc } from '../../cmm/ir/ir';
import { printProc } from '../../cmm/ir/print';
import { getProcEntry } from '../../cmm/ir/traverse';
import type { Target } from '../../cmm/target';

type Step = readonly [title: string, proc: Proc];

/** Records the versions that the optimiser's passes make of each procedure, by the id of its symbol. */
export class PassHistory {
  private readonly steps = new Map<number, Step[]>();

  constructor(
    input: Module,
    private readonly target: Target,
  ) {
    this.add('Before the passes', input);
  }

  private add(title: string, { procs }: Module): void {
    for (const proc of procs) {
      const { id } = getProcEntry(proc).symbol;
      const earlier = this.steps.get(id) ?? [];
      if (earlier.at(-1)?.[1] !== proc) this.steps.set(id, [...earlier, [title, proc]]);
    }
  }

  record(passName: string, result: Module): void {
    this.add(`After ${passName}`, result);
  }

  /** The title and the text of each distinct version of `proc`. Empty if no pass changed it. */
  getSteps(proc: Proc): [title: string, text: string][] {
    const versions = (this.steps.get(getProcEntry(proc).symbol.id) ?? [])
      .map(([title, version]): [string, string] => [title, printProc(version, this.target)])
      .filter(([, text], index, all) => text !== all[index - 1]?.[1]);
    return versions.length > 1 ? versions : [];
  }
}
