/** The optimiser's pipeline. Its input and its output are valid modules with their stacks laid out. */
import type { Module, Proc, Sym } from '../cmm/ir/ir';
import { simplifyProcCfg } from '../cmm/ir/simplify-cfg';
import { SymbolResolver } from '../cmm/ir/symbol-resolver';
import { getProcEntry } from '../cmm/ir/traverse';
import { mapProcs, type Pass, type PassListener, runPasses } from '../cmm/pass-manager';
import { getRuntime } from '../cmm/runtime';
import { specialiseProcs } from './inlining/specialise-pass';
import { checkJumps } from './instrumentation/check-jumps';
import { insertProfileCounters } from './instrumentation/instrument';
import { applyBranchProfile } from './instrumentation/profile';
import { inlineCallFastPaths, inlineEvaluationFastPaths } from './lazy/fast-paths';
import { mergeHeapChecks } from './lazy/heap-checks';
import { LibraryFastPaths } from './lazy/library';
import { delayStackCheck } from './lazy/stack-checks';
import { eliminateDeadCode } from './scalar/dead-code';
import { forwardStores } from './scalar/forward-stores';
import { convertReturnsToBranches, markTagTestsLikely } from './scalar/predict';
import { convertSelfCallsToLoops } from './scalar/self-calls';
import { type OptimiserOptions, OptimiserState } from './state';
import { vectoriseModule } from './vectorise/vectorise';

type OptimiserPass = Pass<OptimiserState>;

/** `--check-jumps` turns the optimiser off, since it would remove the jumps that are to be checked. */
const isOptimising = ({ options }: OptimiserState): boolean => options.level > 0 && !options.checkJumps;

const mayRewriteFrames = (state: OptimiserState): boolean =>
  isOptimising(state) &&
  state.options.backEnd !== 'direct' &&
  state.input.procs.some(({ attributes }) => attributes.privateStack);

/** Whether the module can call GHC's libraries, and has no profiling counters that a fast path would miss. */
function mayUseFastPaths(state: OptimiserState): boolean {
  const { abi } = state.options;
  return mayRewriteFrames(state) && getRuntime(abi).hasHaskellLibraries && !abi.profiling && !state.isTicky;
}

/** Like `mapProcs`, for a transformation of the procedures in `selected` that may import symbols. */
function mapSelectedProcs<Info>(
  input: Module,
  { options }: OptimiserState,
  selected: ReadonlyMap<Sym, Info>,
  transform: (proc: Proc, info: Info, imports: SymbolResolver) => Proc,
): Module {
  if (selected.size === 0) return input;
  const module = { ...input, symbols: [...input.symbols], data: [...input.data] };
  const imports = new SymbolResolver(module, options.target.word);
  const result = mapProcs(module, (proc) => {
    const info = selected.get(getProcEntry(proc).symbol);
    return info === undefined || !proc.attributes.privateStack ? proc : transform(proc, info, imports);
  });
  return result === module ? input : result;
}

/** The `run` of a pass over the procedures that `specialise` has rewritten. */
const createSpecialisedProcPass =
  (transform: (proc: Proc, state: OptimiserState) => Proc): OptimiserPass['run'] =>
  (module, state) =>
    mapSelectedProcs(module, state, state.specialised, (proc) => transform(proc, state));

/** An unknown call is tested against at most this many likely callees. */
const MAX_SPECULATED_CALLEES = 2;

function insertCallFastPaths(input: Module, state: OptimiserState): Module {
  let library: LibraryFastPaths | undefined;
  const module = mapSelectedProcs(input, state, state.getHotness(input), (proc, _, imports) => {
    const { symbol } = getProcEntry(proc);
    library ??= new LibraryFastPaths(imports, state.options.abi.library);
    return inlineCallFastPaths(proc, imports, library, (arity) => {
      const candidates = state.getClosureArguments().get(symbol) ?? [];
      const callees = candidates.filter(({ tag }) => tag === arity).map(({ code }) => code);
      if (arity === 0 || callees.length === 0 || callees.length > MAX_SPECULATED_CALLEES) return [];
      state.speculating.add(symbol);
      return callees;
    });
  });
  return library?.procs.length ? { ...module, procs: [...module.procs, ...library.procs] } : module;
}

function vectoriseLoops(input: Module, state: OptimiserState): Module {
  const { module, kernels, remarks } = vectoriseModule(input, state.options, state.analyses);
  for (const kernel of kernels) state.kernels.add(kernel);
  for (const remark of remarks) state.loopRemarks.push(remark);
  return kernels.length === 0 ? input : { ...module, procs: [...module.procs, ...kernels] };
}

const simplifyCfg: OptimiserPass = {
  name: 'simplify-cfg',
  description: 'fold constant branches, merge blocks and remove unreachable ones',
  // All entries stay, since a procedure that inlines this one pushes its return points.
  run: createSpecialisedProcPass((proc) => simplifyProcCfg(proc, () => false)),
  isEnabled: mayRewriteFrames,
};

export const optimiserPasses: readonly OptimiserPass[] = [
  {
    name: 'count-blocks',
    description: 'with --profile-generate, count the executions of each block and branch',
    isEnabled: ({ options }) => options.counterPath !== undefined,
    run: (module, { options }) => insertProfileCounters(module, options.counterPath as string, options.target.word),
  },
  {
    name: 'weigh-branches',
    description: 'with --profile-use, mark rare branches and make the commoner successor fall through',
    isEnabled: (state) => isOptimising(state) && state.counts !== undefined,
    run: (module, { counts = [], options }) =>
      mapProcs(module, (proc, index) => applyBranchProfile(proc, counts[index], options.target.word)),
  },
  {
    name: 'loop-self-calls',
    description: 'turn a tail call of the procedure itself into a loop',
    isEnabled: isOptimising,
    run: (module, { analyses }) => mapProcs(module, (proc) => convertSelfCallsToLoops(proc, analyses)),
  },
  {
    name: 'call-fast-paths',
    description: 'call a function of the right arity directly, and copy small library functions into the module',
    isEnabled: mayUseFastPaths,
    run: insertCallFastPaths,
  },
  {
    name: 'delay-stack-checks',
    description: 'move the stack check past a base case that uses no stack',
    isEnabled: mayRewriteFrames,
    run: (module, state) =>
      state.getPlans(module).size === 0
        ? module
        : mapSelectedProcs(module, state, state.getHotness(module), (proc) =>
            delayStackCheck(proc, state.options.target.word.bytes),
          ),
  },
  {
    name: 'follow-hot-indirections',
    description: 'in hot loops, read the value of an updated thunk or CAF without entering it',
    isEnabled: mayUseFastPaths,
    run: (module, state) =>
      mapSelectedProcs(module, state, state.getPlans(module), (proc, { hotBlocks }, imports) =>
        inlineEvaluationFastPaths(proc, imports, hotBlocks),
      ),
  },
  {
    name: 'specialise',
    description: 'keep stack frames in locals, and inline small and recursive callees',
    isEnabled: mayRewriteFrames,
    run: specialiseProcs,
  },
  simplifyCfg,
  {
    name: 'forward-stores',
    description: 'forward stored fields, copies and constants, and remove repeated tests',
    isEnabled: mayRewriteFrames,
    run: createSpecialisedProcPass((proc, { options }) => forwardStores(proc, options.target.word)),
  },
  simplifyCfg,
  {
    name: 'merge-heap-checks',
    description: 'merge the heap checks along a path',
    isEnabled: mayUseFastPaths,
    run: createSpecialisedProcPass((proc, { options }) => mergeHeapChecks(proc, options.target.word)),
  },
  { ...simplifyCfg, isEnabled: mayUseFastPaths },
  {
    name: 'eliminate-dead-code',
    description: 'remove unread assignments, and the stores to closures that nothing points to',
    isEnabled: mayUseFastPaths,
    run: createSpecialisedProcPass((proc, { analyses }) => eliminateDeadCode(proc, analyses)),
  },
  {
    name: 'predict-tags',
    description: 'lay code out for values that are already evaluated',
    isEnabled: mayRewriteFrames,
    run: createSpecialisedProcPass(markTagTestsLikely),
  },
  {
    name: 'predict-returns',
    description: 'make a recursion return to itself by conditional branches',
    isEnabled: mayRewriteFrames,
    run: (module, state) =>
      mapSelectedProcs(module, state, state.specialised, (proc, returnPoints) =>
        convertReturnsToBranches(proc, returnPoints, state.options.target.word, state.analyses),
      ),
  },
  {
    name: 'follow-indirections',
    description: 'the same as follow-hot-indirections, in the other warm procedures',
    // LLVM's compile time would grow with the code, and a profile has no warm procedure that is not hot.
    isEnabled: (state) => mayUseFastPaths(state) && state.options.backEnd === 'auto' && state.counts === undefined,
    run: (module, state) =>
      mapSelectedProcs(module, state, state.getHotness(module), (proc, _, imports) =>
        state.getPlans(module).has(getProcEntry(proc).symbol) ? proc : inlineEvaluationFastPaths(proc, imports),
      ),
  },
  {
    name: 'vectorise',
    description: 'move the work of array loops into kernels, which LLVM vectorises',
    isEnabled: ({ options }) => options.level === 2 && options.hasLlvm === true,
    run: vectoriseLoops,
  },
  {
    name: 'check-jumps',
    description: 'with --check-jumps, test the arguments of each indirect jump',
    isEnabled: ({ options }) => options.checkJumps === true,
    run: (module, { options, kernels }) => {
      const checked = checkJumps({ ...module, procs: module.procs.filter((proc) => !kernels.has(proc)) }, options);
      return { ...checked, procs: [...checked.procs, ...kernels] };
    },
  },
];

/** The result's procedures include `state.kernels`. */
export function optimiseModule(
  input: Module,
  options: OptimiserOptions,
  onPass?: PassListener,
): { module: Module; state: OptimiserState } {
  const state = new OptimiserState(input, options);
  return { module: runPasses(optimiserPasses, input, state, options, onPass), state };
}
