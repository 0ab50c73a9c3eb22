import { EagerBlackholeInfo, GCEnter1, GCFun, globalRegisters, type VariableId } from './ir/registers';
import type { Type } from './ir/types';
import type { LibraryDescriptor } from './library';
import type { RuntimeName } from './runtime';

/** The binary interface of the runtime that a module will be linked with. */
export interface Abi {
  /** For messages and cache keys. Decisions use the descriptor that `getRuntime` returns. */
  readonly runtime: RuntimeName;
  /** Whether closures and info tables have GHC's profiling fields. */
  readonly profiling: boolean;
  /**
   * The runtime's constants, by their names in GHC's headers: `OFFSET_StgRegTable_rHpLim`, `RET_SMALL`, `ARG_GEN`,
   * `RESERVED_C_STACK_BYTES`.
   */
  readonly constants: ReadonlyMap<string, number>;
  /** The library functions whose semantics are known, if the runtime comes with libraries. */
  readonly library?: LibraryDescriptor;
}

export function getAbiConstant(abi: Abi, name: string): number {
  const value = abi.constants.get(name);
  if (value === undefined) throw new Error(`the ${abi.runtime} runtime does not define ${name}`);
  return value;
}

/** A closure's header is its info pointer and, with profiling, two more words. */
export const getHeaderBytes = (abi: Abi, word: Type): number => (abi.profiling ? 3 : 1) * word.bytes;

const offsetNamesBeforeTable: ReadonlyMap<VariableId, string> = new Map([
  [EagerBlackholeInfo, 'OFFSET_stgEagerBlackholeInfo'],
  [GCEnter1, 'OFFSET_stgGCEnter1'],
  [GCFun, 'OFFSET_stgGCFun'],
]);

/** The offset of register `id` in the register table, in bytes from BaseReg. */
export const getRegisterOffset = (abi: Abi, id: VariableId): number =>
  getAbiConstant(abi, offsetNamesBeforeTable.get(id) ?? `OFFSET_StgRegTable_r${globalRegisters[id].name}`);
