/** Decides whether the iterations of a loop can run in SIMD lanes, and computes the run-time checks that this needs. */
import type { Operation } from '../../cmm/ir/operations';
import { FIRST_LOCAL, globalRegisters, Hp, Sp, type VariableId } from '../../cmm/ir/registers';
import type { SymbolicValue } from '../analysis/value-numbering';
import { ACCUMULATES_FLOATS, checkLaneIndependence, findNarrowing, getInductionStep, type Narrowing } from './carried';
import type { LoopExit, SymbolicIteration, VectorisationRules } from './iteration';
import type { SymbolicStore } from './paths';
import {
  ALLOCATES,
  collectDependencies,
  getLinearTerms,
  type InitialValue,
  isApply,
  type LoadValue,
  type LoopValueTable,
  memoise,
  NO_TRIP_COUNT,
  NotVectorisable,
} from './values';

/** An exit that tests a counter. Unless the first iteration takes it, none of `distance / step` iterations does. */
export interface TripCountBound {
  readonly distance: SymbolicValue;
  readonly step: bigint;
  /** False if the counter reaches the exit only by overflow. */
  readonly isReachable: boolean;
}

/** A variable that is neither invariant nor a counter. An iteration of the kernel updates `initial` to `next`. */
export interface CarriedVariable {
  readonly original: InitialValue;
  readonly narrowing: Narrowing | undefined;
  readonly initial: InitialValue;
  readonly next: SymbolicValue;
}

export interface KernelPlan {
  readonly values: LoopValueTable;
  /** The variables that are live at the loop's head. */
  readonly live: readonly VariableId[];
  /** The locations that the kernel reads or updates. */
  readonly inputs: readonly InitialValue[];
  /** The conditions under which the first iteration exits, in execution order. */
  readonly entryExitConditions: readonly SymbolicValue[];
  readonly bounds: readonly TripCountBound[];
  /** The conditions of the data-dependent exits. A scan finds the first iteration in which one holds. */
  readonly searchConditions: readonly SymbolicValue[];
  readonly counters: ReadonlyMap<InitialValue, bigint>;
  readonly carried: readonly CarriedVariable[];
  readonly stores: readonly SymbolicStore[];
  /** The loads that execute before the main loop, and that therefore must not overlap `stores`. */
  readonly hoistedLoads: readonly LoadValue[];
  /** See Note [Unbuilt closures and the scheduler]. */
  readonly skipsAllocation: boolean;
  /** LLVM recognises an ordered sum only in its own instructions, whose NaNs are not exact: see Note [Exact NaNs]. */
  readonly hasOrderedSum: boolean;
  /** The increase of `value` in each iteration: 0 if it is invariant, undefined if it is not affine. */
  getStride(value: SymbolicValue): bigint | undefined;
}

/** Text decoders usually step by one code unit. So the edges with longer steps are reported as the rare ones. */
function createStrideError(
  reason: string,
  nonAffine: readonly SymbolicValue[],
  { nextValues, stepMerges }: SymbolicIteration,
): NotVectorisable {
  const dependencies = collectDependencies(
    [...collectDependencies(nonAffine)].flatMap((operand) => nextValues.get(operand as InitialValue) ?? []),
  );
  return new NotVectorisable(
    reason,
    stepMerges.flatMap(({ merged, longerStepEdges }) => (dependencies.has(merged) ? longerStepEdges : [])),
  );
}

const NEGATED_COMPARISONS: Partial<Record<Operation, Operation>> = {
  eq: 'ne',
  ne: 'eq',
  lt: 'ge',
  le: 'gt',
  gt: 'le',
  ge: 'lt',
  ltu: 'geu',
  leu: 'gtu',
  gtu: 'leu',
  geu: 'ltu',
};

/** Larger strides gain nothing from vectors, and this keeps products of strides and counts far from overflow. */
const MAX_STRIDE_BYTES = 256n;

const getMagnitude = (step: bigint): bigint => (step < 0n ? -step : step);

function createStrideAnalysis(
  changing: ReadonlySet<SymbolicValue>,
  counters: ReadonlyMap<SymbolicValue, bigint>,
  { word }: LoopValueTable,
): KernelPlan['getStride'] {
  const getStride: KernelPlan['getStride'] = memoise((value) => {
    if (value.kind === 'initial') return changing.has(value) ? counters.get(value) : 0n;
    const steps = value.args.map(getStride);
    if (steps.every((step) => step === 0n)) return value.kind === 'load' && value.args.length > 1 ? undefined : 0n;
    const parts = value.type === word && !steps.includes(undefined) ? getLinearTerms(value) : undefined;
    const stride = parts?.reduce((sum, [operand, factor]) => sum + (getStride(operand) as bigint) * factor, 0n);
    // A stride of 0 means that all operands are invariant, which does not hold for i - i.
    return stride === 0n || (stride !== undefined && getMagnitude(stride) > MAX_STRIDE_BYTES) ? undefined : stride;
  });
  return getStride;
}

function computeBound(
  { condition, exitValue }: LoopExit,
  getStride: KernelPlan['getStride'],
  values: LoopValueTable,
): TripCountBound | undefined {
  const continueOp =
    condition.kind === 'apply' && exitValue
      ? NEGATED_COMPARISONS[condition.op]
      : condition.kind === 'apply'
        ? condition.op
        : undefined;
  const [left, right] = condition.args.map(getStride);
  if (continueOp === undefined || continueOp === 'eq' || left === undefined || right === undefined) return undefined;
  if (left !== 0n && right !== 0n) {
    // Two converging counters cannot overflow before they meet.
    const [low, high] = left > 0n ? condition.args : condition.args.toReversed();
    const converges = left * right < 0n && continueOp !== 'ne' && continueOp.startsWith('l') === left > 0n;
    return converges
      ? { distance: values.applyWord('sub', high, low), step: getMagnitude(left - right), isReachable: true }
      : undefined;
  }
  if (left === right) return undefined;
  const [counter, limit] = left === 0n ? condition.args.toReversed() : condition.args;
  const step = left + right;
  const staysBelow = continueOp.startsWith('l') === (left !== 0n);
  const isReachable = continueOp === 'ne' || staysBelow === step > 0n;
  const lowest = continueOp.endsWith('u') ? 0n : 1n << BigInt(values.word.bits - 1);
  const end = isReachable ? limit : values.integer(step > 0n ? lowest - 1n : lowest);
  return {
    distance: step > 0n ? values.applyWord('sub', end, counter) : values.applyWord('sub', counter, end),
    step: getMagnitude(step),
    isReachable,
  };
}

const collectLoads = (roots: readonly SymbolicValue[]): LoadValue[] =>
  [...collectDependencies(roots)].filter((value): value is LoadValue => value.kind === 'load');

export const getStoreOperands = ({ address, value, pathCondition }: SymbolicStore): SymbolicValue[] =>
  pathCondition ? [address, value, pathCondition] : [address, value];

/**
 * After a call, a loop reloads its limits and arrays from the stack. Such a variable is invariant if its initial value
 * equals the reloaded one. Removes from `changing` and `others` those that addresses and exits depend on, and returns
 * the conditions under which the two values differ.
 */
function assumeReloadsInvariant(
  iteration: SymbolicIteration,
  others: Map<InitialValue, SymbolicValue>,
  changing: Set<SymbolicValue>,
  values: LoopValueTable,
): SymbolicValue[] {
  const tests = iteration.exits.map(({ condition }) => condition);
  const all = [...tests, ...others.values(), ...iteration.stores.flatMap(getStoreOperands)];
  const addresses = [
    ...collectLoads(all).map(({ args }) => args[0]),
    ...iteration.stores.map(({ address }) => address),
  ];
  const needed = collectDependencies([...tests, ...addresses]);
  const differences: SymbolicValue[] = [];
  for (const [initial, next] of others) {
    if (!needed.has(initial) || next.kind !== 'initial' || changing.has(next) || initial.type !== values.word) continue;
    others.delete(initial);
    changing.delete(initial);
    differences.push(values.applyWord('ne', initial, next));
  }
  return differences;
}

export function planLoop(
  iteration: SymbolicIteration,
  live: readonly VariableId[],
  values: LoopValueTable,
  rules: VectorisationRules,
): KernelPlan {
  const counters = new Map<InitialValue, bigint>();
  const others = new Map<InitialValue, SymbolicValue>();
  const changing = new Set<SymbolicValue>();
  for (const [initial, next] of iteration.nextValues) {
    if (next === initial) continue;
    changing.add(initial);
    const { location } = initial;
    if ('id' in location && (location.id === Hp || location.id === Sp))
      throw new NotVectorisable(location.id === Hp ? ALLOCATES : 'moves the stack pointer');
    if ('id' in location ? !live.includes(location.id) : !rules.isSlotLive(location.offset)) continue;
    const step = getInductionStep(initial, next, values);
    if (step === undefined) others.set(initial, next);
    else counters.set(initial, step);
  }
  const entryExitConditions = assumeReloadsInvariant(iteration, others, changing, values);

  const narrowings = new Map<SymbolicValue, Narrowing | undefined>(
    [...others].map(([initial, next]) => [initial, findNarrowing(initial, next)]),
  );
  const narrowInitial = (initial: InitialValue): InitialValue =>
    values.initial(initial.location, narrowings.get(initial)?.type ?? initial.type);
  const narrowValue: (value: SymbolicValue) => SymbolicValue = memoise((value) => {
    const narrowing = narrowings.get(value);
    return narrowing
      ? values.apply(value.type, narrowing.op, [narrowInitial(value as InitialValue)])
      : values.replaceArguments(value, value.args.map(narrowValue));
  });
  const carried = [...others].map(([original, next]): CarriedVariable => {
    const initial = narrowInitial(original);
    changing.add(initial);
    const narrowing = narrowings.get(original);
    return {
      original,
      narrowing,
      initial,
      next: narrowing ? values.apply(initial.type, 'lobits', [narrowValue(next)]) : narrowValue(next),
    };
  });
  const stores = iteration.stores.map(({ address, value, pathCondition }) => ({
    address: narrowValue(address),
    value: narrowValue(value),
    pathCondition: pathCondition && narrowValue(pathCondition),
  }));
  const getStride = createStrideAnalysis(changing, counters, values);

  const bounds: TripCountBound[] = [];
  const searchConditions: SymbolicValue[] = [];
  let safeToScan: ReadonlySet<SymbolicValue> | undefined;
  for (const exit of iteration.exits) {
    const taken = exit.exitValue ? exit.condition : values.not(exit.condition);
    const bound = computeBound(exit, getStride, values);
    // A conditional exit is treated as unconditional, which can only reduce the kernel's trip count.
    if (bound !== undefined || getStride(taken) === 0n) {
      entryExitConditions.push(taken);
      if (bound !== undefined) bounds.push(bound);
      continue;
    }
    const search = exit.pathCondition ? values.applyWord('and', exit.pathCondition, taken) : taken;
    safeToScan ??= exit.loads;
    for (const operand of collectDependencies([search])) {
      const scannable =
        operand.kind === 'load'
          ? operand.storeCount === 0 &&
            operand.args.length === 1 &&
            (safeToScan.has(operand) || getStride(operand) === 0n)
          : !changing.has(operand) || counters.has(operand as InitialValue);
      if (!scannable)
        throw createStrideError('has an exit condition that cannot be evaluated in advance', [search], iteration);
    }
    entryExitConditions.push(search);
    searchConditions.push(search);
  }

  const results = [...carried.map(({ next }) => next), ...stores.flatMap(getStoreOperands)];
  const loads = collectLoads([...results, ...entryExitConditions]);
  // An exit may test Hp, but may not load from a closure that the kernel does not allocate.
  if (rules.skipsClosures && collectDependencies([...results, ...loads]).has(values.initial({ id: Hp }, values.word)))
    throw new NotVectorisable(ALLOCATES);
  const addresses = [...loads.map(({ args }) => args[0]), ...stores.map(({ address }) => address)];
  const nonAffine = addresses.filter((address) => getStride(address) === undefined);
  if (nonAffine.length > 0) throw createStrideError('uses addresses without a constant stride', nonAffine, iteration);
  if (!bounds.some(({ isReachable }) => isReachable)) throw new NotVectorisable(NO_TRIP_COUNT);
  if (addresses.every((address) => getStride(address) === 0n)) throw new NotVectorisable('accesses no array');
  if (stores.some(({ address }) => getStride(address) === 0n))
    throw new NotVectorisable('stores to a loop-invariant address');
  let hasOrderedSum = false;
  for (const { initial, next } of carried) {
    const rest = collectDependencies([
      ...carried.flatMap((other) => (other.initial === initial ? [] : [other.next])),
      ...stores.flatMap(getStoreOperands),
    ]);
    if (checkLaneIndependence(initial, next, rest, rules.fastMath)) hasOrderedSum = true;
  }
  // A batch whose sum is a NaN is discarded, so it must have no effect and no other way to observe a NaN's bits.
  const readsFloatBits = (operand: SymbolicValue): boolean => isApply(operand, 'bitcast') && operand.args[0].type.float;
  if (
    hasOrderedSum &&
    (stores.length > 0 || [...collectDependencies([...results, ...entryExitConditions])].some(readsFloatBits))
  )
    throw new NotVectorisable(ACCUMULATES_FLOATS);

  const scanned = collectLoads(searchConditions).filter((load) => getStride(load) !== 0n);
  if (scanned.some(({ args, type }) => (getStride(args[0]) as bigint) < type.bytes))
    throw new NotVectorisable('searches backwards');
  const hoistedLoads = [...loads.filter((load) => getStride(load) === 0n), ...scanned];
  // Such a load could return a stale address, which would be dereferenced before the overlap check.
  if (collectLoads(hoistedLoads.map(({ args }) => args[0])).some(({ storeCount }) => storeCount > 0))
    throw new NotVectorisable('dereferences a pointer that it may have stored');
  const narrowInitials = new Set(carried.flatMap(({ initial, narrowing }) => (narrowing ? [initial] : [])));
  const inputs = [
    ...collectDependencies([...results, ...entryExitConditions, ...counters.keys(), ...others.keys()]),
  ].filter((operand): operand is InitialValue => operand.kind === 'initial' && !narrowInitials.has(operand));
  const isSpecialRegister = ({ location }: InitialValue): boolean =>
    'id' in location && location.id < FIRST_LOCAL && !globalRegisters[location.id].argument;
  if (!rules.privateStack && stores.length > 0 && inputs.some(isSpecialRegister)) {
    throw new NotVectorisable('may write to the stack or the register table');
  }
  const { skipsAllocation } = iteration;
  return {
    values,
    live,
    inputs,
    entryExitConditions,
    bounds,
    searchConditions,
    counters,
    carried,
    stores,
    hoistedLoads,
    skipsAllocation,
    hasOrderedSum,
    getStride,
  };
}
