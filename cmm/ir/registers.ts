import { bits64, float32, float64, type Type, vector128, vector256, vector512 } from './types';

/**
 * Variables are numbered: the STG machine's global registers first, then a procedure's locals from `FIRST_LOCAL` on.
 * Analyses thus treat both alike.
 */
export type VariableId = number;

export interface GlobalRegister {
  readonly id: VariableId;
  readonly name: string;
  /** Undefined for a machine word. */
  readonly type: Type | undefined;
  /** Whether jumps pass it only when they list it. All other registers hold their values everywhere. */
  readonly argument: boolean;
}

const definedRegisters: GlobalRegister[] = [];

function defineRegister(name: string, argument: boolean, type?: Type): VariableId {
  return definedRegisters.push({ id: definedRegisters.length, name, type, argument }) - 1;
}

const defineRegisterFamily = (prefix: string, count: number, type?: Type): readonly VariableId[] =>
  Array.from({ length: count }, (_, index) => defineRegister(`${prefix}${index + 1}`, true, type));

export const BaseReg: VariableId = defineRegister('BaseReg', false);
export const Sp: VariableId = defineRegister('Sp', false);
export const Hp: VariableId = defineRegister('Hp', false);
export const SpLim: VariableId = defineRegister('SpLim', false);
export const HpLim: VariableId = defineRegister('HpLim', false);
export const HpAlloc: VariableId = defineRegister('HpAlloc', false);
export const CCCS: VariableId = defineRegister('CCCS', false);
export const CurrentTSO: VariableId = defineRegister('CurrentTSO', false);
export const CurrentNursery: VariableId = defineRegister('CurrentNursery', false);
export const EagerBlackholeInfo: VariableId = defineRegister('EagerBlackholeInfo', false);
export const GCEnter1: VariableId = defineRegister('GCEnter1', false);
export const GCFun: VariableId = defineRegister('GCFun', false);
/** The C stack pointer. Like `UnwindReturnReg`, it appears in `unwind` statements only. */
export const MachSp: VariableId = defineRegister('MachSp', false);
export const UnwindReturnReg: VariableId = defineRegister('UnwindReturnReg', false);

/** `R[0]` is R1, and so on for each family. */
export const R: readonly VariableId[] = defineRegisterFamily('R', 10);
export const F: readonly VariableId[] = defineRegisterFamily('F', 6, float32);
export const D: readonly VariableId[] = defineRegisterFamily('D', 6, float64);
export const L: readonly VariableId[] = defineRegisterFamily('L', 1, bits64);
export const XMM: readonly VariableId[] = defineRegisterFamily('XMM', 6, vector128);
export const YMM: readonly VariableId[] = defineRegisterFamily('YMM', 6, vector256);
export const ZMM: readonly VariableId[] = defineRegisterFamily('ZMM', 6, vector512);

/** Indexed by id. */
export const globalRegisters: readonly GlobalRegister[] = definedRegisters;
export const FIRST_LOCAL: VariableId = definedRegisters.length;
export const registersByName: ReadonlyMap<string, GlobalRegister> = new Map(
  definedRegisters.map((register) => [register.name, register]),
);
