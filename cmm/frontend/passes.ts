/** The passes between stack layout and the construction of SRTs, which omit the references that these passes remove. */
import { compactLocals } from '../ir/compact-locals';
import type { LocalDeclaration, Sym } from '../ir/ir';
import { simplifyProcCfg } from '../ir/simplify-cfg';
import { mapProcs, type Pass } from '../pass-manager';
import type { Target } from '../target';
import { sinkAssignments } from './layout/sink';

export interface FrontEndPassState {
  readonly target: Target;
  /** Whether only the calls that name an entry as their return point can reach it. */
  readonly isPrivateEntry: (symbol: Sym) => boolean;
  /** For each procedure, the locals that the program names. They stay even if unused, so that printing shows their types. */
  readonly namedLocals: readonly (readonly LocalDeclaration[])[];
}

const simplifyCfg: Pass<FrontEndPassState> = {
  name: 'simplify-cfg',
  description: 'fold constant branches, merge blocks and remove unreachable ones',
  run: (module, { isPrivateEntry }) => mapProcs(module, (proc) => simplifyProcCfg(proc, isPrivateEntry)),
};

export const frontEndPasses: readonly Pass<FrontEndPassState>[] = [
  simplifyCfg,
  {
    name: 'sink',
    description: 'move each assignment down to its uses, and fold constants',
    run: (module, { target }) => mapProcs(module, (proc) => sinkAssignments(proc, target)),
  },
  simplifyCfg,
  {
    name: 'compact-locals',
    description: 'remove unused temporaries and renumber the other locals',
    run: (module, { namedLocals }) =>
      mapProcs(module, (proc, index) => {
        const { locals, blocks } = compactLocals(proc);
        return { ...proc, locals: [...new Set([...locals, ...namedLocals[index]])], blocks };
      }),
  },
];
