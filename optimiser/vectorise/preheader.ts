/** Inserts the guarded call of a kernel into its loop. A short loop costs one more test, and no registers. */
import { type Abi, getRegisterOffset } from '../../cmm/abi';
import { addOffset, address, block, goto, load, register, variable } from '../../cmm/ir/construct';
import type { BlockId, Expr, MutableProc, Proc, Sym } from '../../cmm/ir/ir';
import { BaseReg, FIRST_LOCAL, globalRegisters, Sp } from '../../cmm/ir/registers';
import { mapSuccessors } from '../../cmm/ir/traverse';
import type { Type } from '../../cmm/ir/types';
import { createScratchAllocator } from '../../cmm/scratch-allocator';
import { getMachineRegisterMask, type Target } from '../../cmm/target';
import type { SymbolicValue } from '../analysis/value-numbering';
import { MIN_TRIP_COUNT } from './kernel';
import { SCAN_CHUNK_ITERATIONS } from './kernel-loops';
import type { KernelPlan } from './plan';
import { ValueEmitter } from './value-emitter';
import { collectDependencies, type InitialValue, NotVectorisable } from './values';

const getSlotAddress = (offset: number, word: Type): Expr => addOffset(register(word, Sp), offset);

const readInitialValue = ({ location, type }: InitialValue, word: Type): Expr =>
  'id' in location ? variable(type, location.id) : load(type, getSlotAddress(location.offset, word));

export interface KernelSpills {
  /** The address of each input of the kernel. A register that resides in the register table uses its own field. */
  readonly slots: ReadonlyMap<InitialValue, Expr>;
  /** The values that the preheader stores to their slots. */
  readonly spilled: readonly InitialValue[];
}

/** Spills every live variable, used or not: one that was live across the call would slow the scalar loop. */
export function allocateSpillSlots(
  proc: Proc,
  { values, live, inputs }: KernelPlan,
  target: Target,
  abi: Abi,
): KernelSpills {
  const { word } = target;
  const inMachine = getMachineRegisterMask(target);
  const allocate = createScratchAllocator(abi, word, live);
  const liveValues = live.flatMap((id) => {
    if (id >= FIRST_LOCAL) return values.initial({ id }, proc.locals[id - FIRST_LOCAL].type);
    return globalRegisters[id].argument && target.generalRegisters.includes(id) ? values.initial({ id }, word) : [];
  });
  const slots = new Map<InitialValue, Expr>();
  const spilled: InitialValue[] = [];
  for (const initial of new Set([...inputs, ...liveValues])) {
    const { location } = initial;
    const inTable = 'id' in location && location.id < FIRST_LOCAL && !inMachine[location.id];
    const slot = inTable
      ? addOffset(register(word, BaseReg), getRegisterOffset(abi, location.id))
      : allocate(initial.type);
    if (slot === undefined) throw new NotVectorisable('has too many variables');
    slots.set(initial, slot);
    if (!inTable) spilled.push(initial);
  }
  return { slots, spilled };
}

/** Emits the guarded call, which continues at `head`. Returns its first block. */
function emitPreheader(
  proc: MutableProc,
  head: BlockId,
  plan: KernelPlan,
  kernel: Sym,
  { slots, spilled }: KernelSpills,
): BlockId {
  const { values } = plan;
  const { word } = values;
  const emitter = new ValueEmitter(proc, word);
  const entry = emitter.startBlock();
  for (const initial of plan.inputs) emitter.available.set(initial, readInitialValue(initial, word));
  const emitSkipIf = (condition: SymbolicValue): void =>
    emitter.emitBranchIf(emitter.materialise(condition), head, true);

  // A search often exits early, so the scan starts only once in every `SCAN_CHUNK_ITERATIONS` iterations.
  if (plan.searchConditions.length > 0) {
    const [[counter, step]] = plan.counters;
    emitSkipIf(values.applyWord('and', counter, BigInt(SCAN_CHUNK_ITERATIONS - 1) * (step & -step)));
  }
  const cheapBound = plan.bounds.find(
    ({ isReachable, distance }) =>
      isReachable && ![...collectDependencies([distance])].some(({ kind }) => kind === 'load'),
  );
  if (cheapBound !== undefined)
    emitSkipIf(values.applyWord('ltu', cheapBound.distance, cheapBound.step * BigInt(MIN_TRIP_COUNT)));

  for (const initial of spilled) emitter.store(slots.get(initial) as Expr, readInitialValue(initial, word));
  emitter.emitCCall(address(word, kernel), [register(word, BaseReg)]);
  const updated = new Set([...plan.counters.keys(), ...plan.carried.map(({ original }) => original)]);
  for (const initial of spilled) {
    const { location, type } = initial;
    const value = load(type, slots.get(initial) as Expr);
    if ('id' in location && (location.id >= FIRST_LOCAL || globalRegisters[location.id].argument))
      emitter.assign(variable(type, location.id), value);
    else if ('offset' in location && updated.has(initial)) emitter.store(getSlotAddress(location.offset, word), value);
  }
  emitter.terminateBlock(goto(head));
  return entry;
}

/**
 * Calls the kernel on entry to the loop or, for a search, on the back edges from `members`. If `members` is empty, the
 * guarded call precedes every iteration.
 */
export function insertKernelCall(
  proc: MutableProc,
  head: BlockId,
  members: readonly BlockId[],
  plan: KernelPlan,
  kernel: Sym,
  spills: KernelSpills,
): void {
  // The code of `head` moves to a new block, because `head` may be an entry.
  const { entry, body, terminator } = proc.blocks[head];
  const moved = proc.blocks.push(block(body, terminator)) - 1;
  const preheader = emitPreheader(proc, moved, plan, kernel, spills);
  const [entering, returning] =
    plan.searchConditions.length === 0 || members.length === 0 ? [preheader, moved] : [moved, preheader];
  proc.blocks[head] = block([], goto(entering), entry);
  for (const id of members.map((member) => (member === head ? moved : member))) {
    const old = proc.blocks[id];
    proc.blocks[id] = block(
      old.body,
      mapSuccessors(old.terminator, (to) => (to === head ? returning : to)),
      old.entry,
    );
  }
}
