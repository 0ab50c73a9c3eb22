/**
 * Allocates registers during code emission. A value is a variable or the temporary result of an operation, and is in a
 * register, in a spill slot, or in both. It is released at its last use.
 *
 * To emit an operation: evaluate all its operands to values, call `useValue` on each, then `allocateResultRegister`,
 * emit the instruction, and call `defineResult`. From the first `useValue` to `defineResult` or `unlockRegisters`, the
 * returned registers are locked and no other operand may be evaluated.
 */
import type { LocalDeclaration } from '../cmm/ir/ir';
import { FIRST_LOCAL } from '../cmm/ir/registers';
import { NONE } from './assembler';
import {
  FIRST_FLOAT_REGISTER,
  FIRST_SPILL_SLOT,
  type MachineRegister,
  type RegisterFile,
  type StgRegisterMap,
  UnsupportedProcError,
  USES_VECTORS_REASON,
  type ValueLocation,
} from './machine';
import type { MoveEmitter } from './moves';

/** A variable's id or, above the last variable id, a temporary's. */
export type ValueId = number;

/** The `registerOwner` of the registers that are never allocated. */
const RESERVED = -2;
const UNLIMITED_USES = 2 ** 30 - 1;

export interface RegisterAllocator {
  /** Indexed by value. */
  readonly valueRegister: readonly MachineRegister[];
  readonly valueSlot: readonly ValueLocation[];
  readonly remainingUses: number[];
  readonly preferredRegister: MachineRegister[];
  /** Indexed by register. */
  readonly registerOwner: readonly ValueId[];

  /** `slotCount` is the maximum number of spill slots that the procedure may use. */
  startProcedure(locals: readonly LocalDeclaration[], slotCount: number): void;
  /** The number of spill slots that the current procedure has used. */
  getUsedSlotCount(): number;
  /** Frees the ids of temporaries. Returns false if a value is still live, which means that a use count was wrong. */
  endBlock(): boolean;
  getLocation(value: ValueId): ValueLocation;
  /** Records the location of a value that had none. `register` or `slot` may be `NONE`. */
  setLocation(value: ValueId, register: MachineRegister, slot: ValueLocation, uses: number): void;
  releaseValue(value: ValueId): void;
  /** Counts a use that emits no code. */
  consumeUse(value: ValueId): void;
  /**
   * Counts a use and returns the value's register, which may be overwritten only if `allocateResultRegister` returns
   * it.
   */
  useValue(value: ValueId): MachineRegister;
  /** Counts a use and copies `value` into `register`, which the caller may overwrite. */
  useValueIn(value: ValueId, register: MachineRegister): void;
  lockRegister(register: MachineRegister): void;
  unlockRegisters(): void;
  /** Locks a register, and moves its value, if any, elsewhere. */
  vacateRegister(register: MachineRegister): void;
  /** Moves a value to a free register, or with `NONE` leaves it in its slot only. */
  moveValue(value: ValueId, to: MachineRegister): void;
  allocateSlot(value: ValueId): ValueLocation;
  findFreeRegister(candidates: readonly MachineRegister[]): MachineRegister;
  /**
   * Returns a locked register for a result, `hint` if possible. It differs from the operand registers of this
   * operation, except that it may be `first` or `second` if the value in that register has no use left.
   */
  allocateResultRegister(
    hint: MachineRegister,
    float: boolean,
    first: MachineRegister,
    second: MachineRegister,
  ): MachineRegister;
  /** Returns a locked general register that holds no value. */
  allocateTemporaryRegister(): MachineRegister;
  /** Ends an operation and unlocks all registers. The contents of `register` become a temporary with one use. */
  defineResult(register: MachineRegister): ValueId;
  /** Consumes a use of `value` and returns a temporary with the same contents, which no assignment can change. */
  copyToTemporary(value: ValueId): ValueId;
  /** Assigns `value` to `variable`, consuming one use. Unless `NONE`, `pinnedRegister` is the required destination. */
  assignVariable(variable: ValueId, value: ValueId, uses: number, pinnedRegister: MachineRegister): void;
}

export function createAllocator(
  mover: MoveEmitter,
  { general, floating }: RegisterFile,
  convention: StgRegisterMap,
): RegisterAllocator {
  const valueRegister = convention.pinnedRegister.map((pinnedRegister, id) =>
    convention.tracked[id] === NONE ? pinnedRegister : NONE,
  );
  const remainingUses = valueRegister.map((register) => (register === NONE ? 0 : UNLIMITED_USES));
  const preferredRegister = [...convention.pinnedRegister];
  const isFloat = preferredRegister.map((pinnedRegister) => pinnedRegister >= FIRST_FLOAT_REGISTER);
  const valueSlot = preferredRegister.map(() => NONE);
  const lastSlot = [...valueSlot];
  const registerOwner: ValueId[] = new Array(FIRST_SPILL_SLOT).fill(RESERVED);
  for (const register of [...general, ...floating]) registerOwner[register] = NONE;
  /** A register is locked if its entry equals `clock`. Older timestamps identify the least recently used register. */
  const lockedAt: number[] = new Array(FIRST_SPILL_SLOT).fill(0);
  let clock = 1;
  let isSlotOccupied = new Uint8Array(FIRST_SPILL_SLOT);
  let slotLimit: ValueLocation = FIRST_SPILL_SLOT;
  let slotsEnd: ValueLocation = FIRST_SPILL_SLOT;
  let lowestFreeSlot: ValueLocation = FIRST_SPILL_SLOT;
  let firstTemporary: ValueId = FIRST_LOCAL;
  let nextTemporary: ValueId = FIRST_LOCAL;
  let valueCount = FIRST_LOCAL;
  /** The number of values that have a location. */
  let liveValueCount = 0;

  function initialiseValue(value: ValueId, float: boolean): void {
    if (value === valueCount) {
      valueCount++;
      valueRegister.push(NONE);
      valueSlot.push(NONE);
      remainingUses.push(0);
    }
    preferredRegister[value] = NONE;
    lastSlot[value] = NONE;
    isFloat[value] = float;
  }

  function startProcedure(locals: readonly LocalDeclaration[], slotCount: number): void {
    if (slotLimit !== FIRST_SPILL_SLOT + slotCount) {
      slotLimit = FIRST_SPILL_SLOT + slotCount;
      isSlotOccupied = new Uint8Array(slotLimit);
    }
    slotsEnd = FIRST_SPILL_SLOT;
    const count = locals.length;
    for (let index = 0; index < count; index++) {
      const { float, lanes } = locals[index].type;
      if (lanes > 1) throw new UnsupportedProcError(USES_VECTORS_REASON);
      initialiseValue(FIRST_LOCAL + index, float);
    }
    firstTemporary = FIRST_LOCAL + count;
    nextTemporary = firstTemporary;
  }

  function endBlock(): boolean {
    nextTemporary = firstTemporary;
    return liveValueCount === 0;
  }

  const getLocation = (value: ValueId): ValueLocation =>
    valueRegister[value] === NONE ? valueSlot[value] : valueRegister[value];

  function setLocation(value: ValueId, register: MachineRegister, slot: ValueLocation, count: number): void {
    liveValueCount++;
    remainingUses[value] = count;
    if (register !== NONE) {
      valueRegister[value] = register;
      registerOwner[register] = value;
    }
    if (slot !== NONE) {
      valueSlot[value] = slot;
      isSlotOccupied[slot] = 1;
      lastSlot[value] = slot;
    }
  }

  function releaseValue(value: ValueId): void {
    liveValueCount--;
    const register = valueRegister[value];
    if (register !== NONE) {
      registerOwner[register] = NONE;
      valueRegister[value] = NONE;
    }
    const slot = valueSlot[value];
    if (slot !== NONE) {
      isSlotOccupied[slot] = 0;
      valueSlot[value] = NONE;
      if (slot < lowestFreeSlot) lowestFreeSlot = slot;
    }
  }

  function consumeUse(value: ValueId): void {
    if (--remainingUses[value] === 0) releaseValue(value);
  }

  function useValue(value: ValueId): MachineRegister {
    let register = valueRegister[value];
    if (register === NONE) {
      register = allocateResultRegister(preferredRegister[value], isFloat[value], NONE, NONE);
      moveValue(value, register);
    }
    lockedAt[register] = clock;
    if (--remainingUses[value] === 0) releaseValue(value);
    return register;
  }

  function useValueIn(value: ValueId, register: MachineRegister): void {
    const from = getLocation(value);
    if (from < FIRST_SPILL_SLOT) lockRegister(from);
    if (from === register) consumeUse(value);
    vacateRegister(register);
    if (from === register) return;
    mover.emitMove(register, from);
    consumeUse(value);
  }

  function lockRegister(register: MachineRegister): void {
    lockedAt[register] = clock;
  }

  function unlockRegisters(): void {
    clock++;
  }

  function vacateRegister(register: MachineRegister): void {
    lockedAt[register] = clock;
    const value = registerOwner[register];
    if (value < 0) return;
    const preferredChoice = preferredRegister[value];
    const free =
      preferredChoice !== NONE && registerOwner[preferredChoice] === NONE && lockedAt[preferredChoice] !== clock;
    moveValue(value, free ? preferredChoice : findFreeRegister(register >= FIRST_FLOAT_REGISTER ? floating : general));
  }

  function moveValue(value: ValueId, to: MachineRegister): void {
    const from = valueRegister[value];
    if (to !== NONE) {
      mover.emitMove(to, getLocation(value));
      registerOwner[to] = value;
    } else if (valueSlot[value] === NONE) {
      valueSlot[value] = allocateSlot(value);
      mover.emitMove(valueSlot[value], from);
    }
    if (from !== NONE) registerOwner[from] = NONE;
    valueRegister[value] = to;
  }

  /** Reuses the previous slot of `value` if it is free, so that edges into a join block tend to need no moves. */
  function allocateSlot(value: ValueId): ValueLocation {
    let slot = lastSlot[value];
    if (slot === NONE || isSlotOccupied[slot]) {
      slot = isSlotOccupied.indexOf(0, lowestFreeSlot);
      if (slot < 0)
        throw new UnsupportedProcError(
          `it keeps more than ${slotLimit - FIRST_SPILL_SLOT} values on the C stack at once`,
        );
      lowestFreeSlot = slot + 1;
      if (slot >= slotsEnd) slotsEnd = slot + 1;
    }
    isSlotOccupied[slot] = 1;
    lastSlot[value] = slot;
    return slot;
  }

  function findFreeRegister(candidates: readonly MachineRegister[]): MachineRegister {
    for (let index = 0, count = candidates.length; index < count; index++) {
      const register = candidates[index];
      if (registerOwner[register] === NONE && lockedAt[register] !== clock) return register;
    }
    return NONE;
  }

  function evictRegister(candidates: readonly MachineRegister[]): MachineRegister {
    let leastRecentlyUsed = candidates[0];
    for (const register of candidates)
      if (lockedAt[register] < lockedAt[leastRecentlyUsed]) leastRecentlyUsed = register;
    if (lockedAt[leastRecentlyUsed] === clock)
      throw new Error(
        `register allocation failed: the current instruction has locked all ${candidates.length} candidate registers`,
      );
    moveValue(registerOwner[leastRecentlyUsed], NONE);
    return leastRecentlyUsed;
  }

  function allocateResultRegister(
    hint: MachineRegister,
    float: boolean,
    first: MachineRegister,
    second: MachineRegister,
  ): MachineRegister {
    let register: MachineRegister;
    if (
      hint !== NONE &&
      registerOwner[hint] === NONE &&
      hint >= FIRST_FLOAT_REGISTER === float &&
      (hint === first || hint === second || lockedAt[hint] !== clock)
    ) {
      register = hint;
    } else if (first !== NONE && registerOwner[first] === NONE) register = first;
    else if (second !== NONE && registerOwner[second] === NONE) register = second;
    else {
      const candidates = float ? floating : general;
      register = findFreeRegister(candidates);
      if (register === NONE) register = evictRegister(candidates);
    }
    lockedAt[register] = clock;
    return register;
  }

  const allocateTemporaryRegister = (): MachineRegister => allocateResultRegister(NONE, false, NONE, NONE);

  function defineResult(register: MachineRegister): ValueId {
    const value = nextTemporary++;
    initialiseValue(value, register >= FIRST_FLOAT_REGISTER);
    liveValueCount++;
    valueRegister[value] = register;
    registerOwner[register] = value;
    remainingUses[value] = 1;
    clock++;
    return value;
  }

  function copyValue(value: ValueId, hint: MachineRegister): MachineRegister {
    const from = useValue(value);
    const to = allocateResultRegister(hint, from >= FIRST_FLOAT_REGISTER, from, NONE);
    mover.emitMove(to, from);
    return to;
  }

  const copyToTemporary = (value: ValueId): ValueId =>
    value >= firstTemporary ? value : defineResult(copyValue(value, NONE));

  function assignVariable(variable: ValueId, value: ValueId, count: number, pinnedRegister: MachineRegister): void {
    const register = valueRegister[value];
    if (count === 0) consumeUse(value);
    else if (remainingUses[value] === 1 && (pinnedRegister === NONE || pinnedRegister === register)) {
      // This is the last use of `value`, so `variable` takes over its location without a move.
      const slot = valueSlot[value];
      remainingUses[value] = 0;
      valueRegister[value] = NONE;
      if (slot !== NONE) valueSlot[value] = NONE;
      liveValueCount--;
      setLocation(variable, register, slot, count);
    } else {
      if (pinnedRegister !== NONE) useValueIn(value, pinnedRegister);
      setLocation(
        variable,
        pinnedRegister === NONE ? copyValue(value, preferredRegister[variable]) : pinnedRegister,
        NONE,
        count,
      );
      clock++;
    }
  }

  return {
    valueRegister: valueRegister,
    valueSlot: valueSlot,
    remainingUses,
    preferredRegister,
    registerOwner,
    startProcedure,
    getUsedSlotCount: () => slotsEnd - FIRST_SPILL_SLOT,
    endBlock,
    getLocation,
    setLocation,
    releaseValue,
    consumeUse,
    useValue,
    useValueIn,
    lockRegister,
    unlockRegisters,
    vacateRegister,
    moveValue,
    allocateSlot,
    findFreeRegister,
    allocateResultRegister,
    allocateTemporaryRegister,
    defineResult,
    copyToTemporary,
    assignVariable,
  };
}
