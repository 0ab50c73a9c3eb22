/** The description of a target's registers that the target-independent code uses. */
import { type Abi, getRegisterOffset } from '../cmm/abi';
import { addOffset, register } from '../cmm/ir/construct';
import type { Expr } from '../cmm/ir/ir';
import { BaseReg, globalRegisters, type VariableId } from '../cmm/ir/registers';
import type { Target } from '../cmm/target';
import { NONE } from './assembler';

/** A general register's encoding, or `FIRST_FLOAT_REGISTER` plus a float register's. */
export type MachineRegister = number;
export const FIRST_FLOAT_REGISTER = 32;

/** A register, or `FIRST_SPILL_SLOT` plus the index of a word in the spill area. */
export type ValueLocation = number;
export const FIRST_SPILL_SLOT = 64;

export interface RegisterFile {
  /** The allocatable registers, in allocation order. */
  readonly general: readonly MachineRegister[];
  readonly floating: readonly MachineRegister[];
  /** The allocatable registers that C functions preserve. */
  readonly calleeSaved: readonly MachineRegister[];
  /** Two registers that never hold a value beyond one short sequence of instructions. */
  readonly scratch: MachineRegister;
  readonly floatScratch: MachineRegister;
  /** The machine registers for `Target.general` and `Target.floating`. */
  readonly generalPinned: readonly MachineRegister[];
  readonly floatingPinned: readonly MachineRegister[];
  /** The C convention. */
  readonly generalArguments: readonly MachineRegister[];
  readonly floatingArguments: readonly MachineRegister[];
  readonly generalResult: MachineRegister;
  /** Holds the address of a C function for an indirect call. No argument uses it. */
  readonly callee: MachineRegister;
  /** The offset in bytes of the C stack pointer from a multiple of 16 while Cmm code runs. */
  readonly misalignment: number;
}

/** Thrown for a procedure that only LLVM can compile. The message is the reason. */
export class UnsupportedProcError extends Error {}

export const USES_VECTORS_REASON = 'it uses vectors';

export const isVectorRegister = (id: VariableId): boolean => (globalRegisters[id].type?.lanes ?? 1) > 1;

/** Maps each STG register to a machine register or to the register table. */
export class StgRegisterMap {
  /** For each register id: its machine register, or `NONE` if it lives in the register table. */
  readonly pinnedRegister: MachineRegister[] = globalRegisters.map(() => NONE);
  /**
   * For each register id: the id under which the allocator tracks it, which is the same for all that share a machine
   * register. It is `NONE` for fixed registers such as Sp, and for those in the register table.
   */
  readonly tracked: VariableId[] = globalRegisters.map(() => NONE);
  /** For each register id: as `tracked`, except that a fixed register maps to its own id. */
  readonly value: VariableId[] = globalRegisters.map(() => NONE);
  private readonly addresses: (Expr | undefined)[] = globalRegisters.map(() => undefined);

  constructor(
    file: RegisterFile,
    private readonly target: Target,
    private readonly abi: Abi,
  ) {
    const pinRegisters = (ids: readonly VariableId[], machineRegister: MachineRegister): void => {
      for (const id of ids) {
        if (isVectorRegister(id)) continue;
        this.pinnedRegister[id] = machineRegister;
        this.value[id] = ids[0];
        if (globalRegisters[id].argument) this.tracked[id] = ids[0];
      }
    };
    for (const [index, id] of target.generalRegisters.entries()) pinRegisters([id], file.generalPinned[index]);
    for (const [index, machineRegister] of file.floatingPinned.entries())
      pinRegisters(target.floatRegisterGroups[index], machineRegister);
  }

  /** The address of a register that lives in the register table. */
  getRegisterTableAddress(id: VariableId): Expr {
    this.addresses[id] ??= addOffset(register(this.target.word, BaseReg), getRegisterOffset(this.abi, id));
    return this.addresses[id];
  }
}
