/**
 * Builds a loop's kernel. The kernel computes how many iterations cannot take a loop exit, executes them, and returns
 * to the scalar loop, which executes the remainder and takes the exit. If a run-time check fails, it has no effect.
 *
 * A kernel is called as a C function of BaseReg, and its final jump is the return. The loop's variables are passed in
 * both directions through the register table's scratch area.
 */
import type { Abi } from '../../cmm/abi';
import { apply, goto, jump, literal, load } from '../../cmm/ir/construct';
import type { Expr, Proc, ProcAttributes, Sym } from '../../cmm/ir/ir';
import type { Type } from '../../cmm/ir/types';
import type { SymbolicValue } from '../analysis/value-numbering';
import { MAX_BATCH_ITERATIONS } from './carried';
import { emitMainLoop, emitScanLoop } from './kernel-loops';
import type { KernelPlan } from './plan';
import { buildSchedulerTest } from './scheduler';
import { ValueEmitter } from './value-emitter';
import type { InitialValue } from './values';

/** The scalar loop is faster for fewer iterations. */
export const MIN_TRIP_COUNT = 24;

/** A condition that holds if the address ranges of the two `accesses` over `tripCount` iterations overlap. */
function buildOverlapTest(
  { values, getStride }: KernelPlan,
  tripCount: SymbolicValue,
  accesses: readonly (readonly [SymbolicValue, Type])[],
): SymbolicValue {
  const [a, b] = accesses.map(([first, { bytes }]) => {
    const stride = getStride(first) as bigint;
    const distance = values.applyWord('mul', values.applyWord('sub', tripCount, 1), stride < 0n ? -stride : stride);
    return {
      low: stride < 0n ? values.applyWord('sub', first, distance) : first,
      size: values.applyWord('add', distance, bytes),
    };
  });
  const startsInside = (x: typeof a, y: typeof a): SymbolicValue =>
    values.applyWord('ltu', values.applyWord('sub', x.low, y.low), y.size);
  return values.applyWord('or', startsInside(a, b), startsInside(b, a));
}

/** Emits the run-time checks, which branch to `exit` on failure. Returns the trip count that `plan.bounds` allow. */
function emitChecks(emitter: ValueEmitter, plan: KernelPlan, exit: number): Expr {
  const { values } = plan;
  const emitExitIf = (condition: SymbolicValue): void =>
    emitter.emitBranchIf(emitter.materialise(condition), exit, false);
  for (const condition of plan.entryExitConditions) emitExitIf(condition);
  const tripCount = plan.bounds.reduce(
    (minimum, { distance, step }) => values.applyWord('minu', values.applyWord('divu', distance, step), minimum),
    values.integer(MAX_BATCH_ITERATIONS),
  );
  emitExitIf(values.applyWord('ltu', tripCount, 2));
  for (const { original, initial, narrowing } of plan.carried) {
    if (narrowing?.isSubtotal === false)
      emitExitIf(values.applyWord('ne', original, values.apply(original.type, narrowing.op, [initial])));
  }
  for (const hoisted of plan.hoistedLoads) {
    for (const effect of plan.stores)
      emitExitIf(
        buildOverlapTest(plan, tripCount, [
          [hoisted.args[0], hoisted.type],
          [effect.address, effect.value.type],
        ]),
      );
  }
  return emitter.materialise(tripCount);
}

/** `slots` has the address of each of `plan.inputs`. */
export function buildKernel(
  symbol: Sym,
  plan: KernelPlan,
  slots: ReadonlyMap<InitialValue, Expr>,
  abi: Abi,
  inherited: ProcAttributes,
): Proc {
  const attributes = { ...inherited, discardsNaNs: inherited.discardsNaNs || plan.hasOrderedSum };
  const { carried, counters, values } = plan;
  const emitter = new ValueEmitter({ attributes, locals: [], blocks: [] }, values.word);
  emitter.setEntry(emitter.startBlock(), { symbol, table: undefined });
  const [batchHead, exit] = [emitter.startBlock(), emitter.createBlock()];
  for (const [initial, slot] of slots) emitter.available.set(initial, emitter.bindLocal(load(initial.type, slot)));
  for (const { original, initial, narrowing } of carried) {
    if (narrowing === undefined) continue;
    emitter.available.set(
      initial,
      emitter.bindLocal(
        narrowing.isSubtotal
          ? literal(initial.type, 0)
          : apply(initial.type, 'lobits', [emitter.materialise(original)]),
      ),
    );
  }

  const emitNaNCheck = (): void => {
    for (const { initial } of plan.hasOrderedSum ? carried : []) {
      if (initial.type.float)
        emitter.emitBranchIf(
          emitter.compare('fne', emitter.materialise(initial), emitter.materialise(initial)),
          exit,
          false,
        );
    }
  };
  emitNaNCheck();
  if (plan.skipsAllocation) emitter.emitBranchIf(buildSchedulerTest(abi, values.word), exit, false);

  let tripCount = emitChecks(emitter, plan, exit);
  if (plan.searchConditions.length > 0) {
    tripCount = emitScanLoop(emitter, plan, tripCount);
    emitter.emitBranchIf(emitter.compare('ltu', tripCount, 2), exit);
  }
  if (carried.length + plan.stores.length > 0) emitMainLoop(emitter, plan, tripCount);
  emitNaNCheck();

  const storeResult = (initial: InitialValue, value: Expr): void => emitter.store(slots.get(initial) as Expr, value);
  for (const { original, initial, narrowing } of carried) {
    const last = narrowing
      ? apply(original.type, narrowing.op, [emitter.materialise(initial)])
      : emitter.materialise(initial);
    storeResult(
      original,
      narrowing?.isSubtotal ? apply(original.type, 'add', [emitter.materialise(original), last]) : last,
    );
  }
  for (const [counter, step] of counters)
    storeResult(counter, emitter.binary('add', emitter.materialise(counter), emitter.binary('mul', tripCount, step)));
  // The fence makes the next batch load HpLim and all invariant memory again: see Note [Loop barriers].
  emitter.emitGuard(emitter.compare('eq', tripCount, MAX_BATCH_ITERATIONS), exit, false);
  emitter.emitPrimitive('fence', [], 0, 'acquire');
  emitter.terminateBlock(goto(batchHead), exit);
  emitter.terminateBlock(jump(literal(values.word, 0), []));
  return emitter.proc;
}
