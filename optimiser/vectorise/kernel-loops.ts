/** Emits the loops of a kernel. Each has one counter, one exit and affine addresses: the form that LLVM vectorises. */
import { addOffset, branch, literal, store } from '../../cmm/ir/construct';
import type { Expr, Variable } from '../../cmm/ir/ir';
import { getLiteralValue, type SymbolicValue } from '../analysis/value-numbering';
import { type CarriedVariable, getStoreOperands, type KernelPlan } from './plan';
import type { ValueEmitter } from './value-emitter';
import { collectDependencies, getLinearTerms, isApply, type LoadValue, memoise } from './values';

/** The smallest page size of any target. A load from the same page as a valid load cannot fault. */
const MIN_PAGE_BYTES = 4096;

/** The maximum number of iterations that a scan tests between exits. */
export const SCAN_CHUNK_ITERATIONS = 256;

/** A word as `constant` plus a linear combination of values. `terms` maps value ids to coefficients. */
interface LinearForm {
  readonly terms: Map<number, bigint>;
  constant: bigint;
}

function createLinearFormAnalysis(): (value: SymbolicValue) => LinearForm {
  const getLinearForm: (value: SymbolicValue) => LinearForm = memoise((value) => {
    const operands = getLinearTerms(value);
    const literalValue = getLiteralValue(value);
    const sum = {
      terms: new Map<number, bigint>(operands || literalValue !== undefined ? [] : [[value.id, 1n]]),
      constant: literalValue ?? 0n,
    };
    for (const [operand, factor] of operands ?? []) {
      const { terms, constant } = getLinearForm(operand);
      sum.constant += constant * factor;
      for (const [id, coefficient] of terms) sum.terms.set(id, (sum.terms.get(id) ?? 0n) + coefficient * factor);
    }
    return sum;
  });
  return getLinearForm;
}

/** Calls `compute` while the emitter maps each affine value to its value in `iteration`. */
type IterationScope = <T>(iteration: Expr, compute: () => T) => T;

/** Emits, before the loop, the invariant operands of `roots` and the first value of each affine operand. */
function hoistInvariants(
  emitter: ValueEmitter,
  { getStride }: KernelPlan,
  roots: readonly SymbolicValue[],
): IterationScope {
  const getLinearForm = createLinearFormAnalysis();
  const bases = new Map<string, { first: Expr; constant: bigint }>();
  const invariants = new Map<SymbolicValue, Expr>();
  const affineValues: { value: SymbolicValue; first: Expr; offset: bigint; stride: bigint }[] = [];
  for (const value of collectDependencies(roots, (operand) => getStride(operand) === undefined)) {
    const stride = getStride(value);
    if (stride === 0n || (stride === undefined && value.kind === 'initial'))
      invariants.set(value, emitter.materialise(value));
    if (!stride) continue;
    // Addresses that differ by a constant share a base, so that LLVM needs no run-time overlap check for them.
    const { terms, constant } = getLinearForm(value);
    const key = [...terms].sort(([a], [b]) => a - b).join(' ');
    const base = bases.get(key) ?? { first: emitter.materialise(value), constant };
    bases.set(key, base);
    affineValues.push({ value, first: base.first, offset: constant - base.constant, stride });
  }
  return (iteration, compute) => {
    const outside = emitter.available;
    emitter.available = new Map(invariants);
    for (const { value, first, offset, stride } of affineValues) {
      const advanced = emitter.binary('add', first, emitter.binary('mul', iteration, stride));
      emitter.available.set(value, offset === 0n ? advanced : emitter.binary('add', advanced, offset));
    }
    const result = compute();
    emitter.available = outside;
    return result;
  };
}

/** Emits a do-while loop that increments `iteration` until it equals `end`. */
function emitCountedLoop(emitter: ValueEmitter, iteration: Variable, end: Expr, emitBody: () => void): void {
  const head = emitter.startBlock();
  emitBody();
  emitter.assign(iteration, addOffset(iteration, 1));
  emitter.emitBranchIf(emitter.compare('ne', iteration, end), head);
}

const collectVaryingLoads = (roots: readonly SymbolicValue[], { getStride }: KernelPlan): LoadValue[] =>
  [...collectDependencies(roots)].filter(
    (value): value is LoadValue => value.kind === 'load' && getStride(value) === undefined,
  );

/** Emits `tripCount` iterations, at least two. The `initial` of each carried variable must be available in a local. */
export function emitMainLoop(emitter: ValueEmitter, plan: KernelPlan, tripCount: Expr): void {
  const { carried, stores } = plan;
  const effects = stores.flatMap(getStoreOperands);
  const inIteration = hoistInvariants(emitter, plan, [
    ...carried.flatMap(({ initial, next }) => [initial, next]),
    ...effects,
  ]);
  const emitUpdates = (variables: readonly CarriedVariable[]): void => {
    const results = variables.map(({ next }) => emitter.bindLocal(emitter.materialise(next)));
    for (const [index, { initial }] of variables.entries())
      emitter.assign(emitter.materialise(initial) as Variable, results[index]);
  };

  // A fused zip loads one element ahead and carries it. Loading it at the start of the next iteration is equivalent,
  // since no store intervenes, and removes the recurrence. Only the first iteration needs the carried value.
  const isReadAhead = ({ next }: CarriedVariable): boolean => {
    const load = isApply(next, 'zx', 'sx') ? next.args[0] : next;
    return (
      load.kind === 'load' &&
      load.storeCount === stores.length &&
      load.args.length === 1 &&
      plan.getStride(load) === undefined
    );
  };
  const ahead = carried.filter(isReadAhead);
  const rest = carried.filter((each) => !isReadAhead(each));
  const loads = collectVaryingLoads([...rest.map(({ next }) => next), ...effects], plan);
  const iteration = emitter.bindLocal(literal(tripCount.type, 0));
  const emitReadAhead = (): void => inIteration(addOffset(iteration, -1), () => emitUpdates(ahead));
  const emitIteration = (): void =>
    inIteration(iteration, () => {
      for (let storeIndex = 0; storeIndex <= stores.length; storeIndex++) {
        for (const load of loads) if (load.storeCount === storeIndex) emitter.materialise(load);
        if (storeIndex === stores.length) break;
        const { address, value, pathCondition } = stores[storeIndex];
        emitter.emitIf(
          pathCondition && emitter.materialise(pathCondition),
          store(emitter.materialise(address), emitter.materialise(value)),
        );
      }
      emitUpdates(rest);
    });

  if (ahead.length > 0) {
    emitIteration();
    emitter.assign(iteration, literal(tripCount.type, 1));
  }
  emitCountedLoop(emitter, iteration, tripCount, () => {
    emitReadAhead();
    emitIteration();
  });
  emitReadAhead();
}

/**
 * Emits a loop without stores that tests `searchConditions` in chunks, for at most `tripCount` iterations. Returns the
 * number of iterations before the first chunk in which one holds.
 */
export function emitScanLoop(emitter: ValueEmitter, plan: KernelPlan, tripCount: Expr): Expr {
  const { values, searchConditions } = plan;
  const found = searchConditions.reduce((a, b) => values.applyWord('or', a, b));
  const loads = collectVaryingLoads([found], plan);
  const narrowest = loads.map(({ type }) => type).find((type) => !type.float && type.bits < values.word.bits);
  const flag = narrowest ? values.apply(narrowest, 'lobits', [found]) : found;
  const inIteration = hoistInvariants(emitter, plan, [flag, found]);
  const scannedCount = emitter.bindLocal(literal(tripCount.type, 0));
  const [chunk, exit] = [emitter.startBlock(), emitter.createBlock()];

  let size = emitter.binary('minu', emitter.binary('sub', tripCount, scannedCount), SCAN_CHUNK_ITERATIONS);
  for (const { args } of loads) {
    const first = inIteration(scannedCount, () => emitter.materialise(args[0]));
    const bytesToPageEnd = emitter.binary(
      'sub',
      literal(tripCount.type, MIN_PAGE_BYTES),
      emitter.binary('and', first, MIN_PAGE_BYTES - 1),
    );
    size = emitter.binary(
      'minu',
      size,
      emitter.binary('maxu', emitter.binary('divu', bytesToPageEnd, plan.getStride(args[0]) as bigint), 1),
    );
  }
  const end = emitter.bindLocal(emitter.binary('add', scannedCount, size));
  const anyFound = emitter.bindLocal(literal(flag.type, 0));
  const iteration = emitter.bindLocal(scannedCount);
  emitCountedLoop(emitter, iteration, end, () =>
    emitter.assign(
      anyFound,
      emitter.binary(
        'or',
        anyFound,
        inIteration(iteration, () => emitter.materialise(flag)),
      ),
    ),
  );
  emitter.emitBranchIf(anyFound, exit);
  emitter.assign(scannedCount, end);
  emitter.terminateBlock(branch(emitter.compare('ne', scannedCount, tripCount), chunk, exit), exit);
  return scannedCount;
}
