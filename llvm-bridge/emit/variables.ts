/** How a procedure's variables map to SSA values, and its registers to the parameters of ghccc. */

import type { BlockScanner } from '../../cmm/analysis/liveness';
import { createBlockScanner } from '../../cmm/analysis/liveness';
import type { PointerAnalysis } from '../../cmm/analysis/regions';
import { createUsageError, DiagnosticError } from '../../cmm/diagnostic';
import type { Proc } from '../../cmm/ir/ir';
import { BaseReg, FIRST_LOCAL, globalRegisters, Sp, type VariableId, YMM, ZMM } from '../../cmm/ir/registers';
import { getProcEntry } from '../../cmm/ir/traverse';
import { type Type, vector128 } from '../../cmm/ir/types';
import type { CodegenOptions } from '../../cmm/options';
import { getRuntime } from '../../cmm/runtime';
import type { Target } from '../../cmm/target';
import { formatLlvmType } from './syntax';

/** The canonical id of a register that is stored in the register table. It has no SSA value. */
export const IN_REGISTER_TABLE = -1;

export interface VariableMap {
  readonly count: number;
  /** The variable that holds the value of `id`. Registers that share a machine register have the same canonical id. */
  getCanonicalId(id: VariableId): VariableId;
  /** The type in which a canonical variable holds its value. */
  getType(canonicalId: VariableId): Type;
  /** The same for LLVM, where a word may be `ptr`. */
  getLlvmType(canonicalId: VariableId): string;
  /** The canonical variables that are parameters, in order. `musttail` makes each jump pass exactly these. */
  readonly parameters: readonly VariableId[];
  /** The canonical variables whose values a jump passes. */
  getPassedIds(live: readonly VariableId[]): VariableId[];
  /** The procedure's reads and assignments, by canonical id. */
  readonly scan: BlockScanner;
}

const canonicalIdsByTarget = new WeakMap<Target, VariableId[]>();

function getCanonicalRegisterIds(target: Target): VariableId[] {
  let canonicalIds = canonicalIdsByTarget.get(target);
  if (canonicalIds === undefined) {
    canonicalIds = globalRegisters.map(({ id }) =>
      target.generalRegisters.includes(id)
        ? id
        : (target.floatRegisterGroups.find((sharing) => sharing.includes(id))?.[0] ?? IN_REGISTER_TABLE),
    );
    canonicalIdsByTarget.set(target, canonicalIds);
  }
  return canonicalIds;
}

/*
 * Note [Wide vector registers]
 *
 * LLVM splits an argument that is wider than the processor's registers over several, which shifts the later arguments.
 * Code built for different processors must still agree, so YMM and ZMM registers live in the register table. They are
 * machine registers only with GHC's runtime, to match the code of GHC's own back end.
 */
const wideRegisters: readonly (readonly [readonly VariableId[], string])[] = [
  [YMM, 'avx'],
  [ZMM, 'avx512f'],
];

const isWide = (id: VariableId): boolean => id >= YMM[0] && id <= ZMM[ZMM.length - 1];

function requireWideRegisters(proc: Proc, mentioned: readonly boolean[], { features }: CodegenOptions): void {
  for (const [family, feature] of wideRegisters) {
    const used = family.find((id) => mentioned[id]);
    if (used === undefined || features.includes(`+${feature}`)) continue;
    const problem = `\`${getProcEntry(proc).symbol.name}\` passes a vector in ${globalRegisters[used].name}`;
    throw new DiagnosticError(
      createUsageError(`${problem}, which under GHC's convention needs the processor feature +${feature}`),
    );
  }
}

/** Mixed uses of one machine register share a vector, as lane 0 of one converts to a scalar at no cost. */
function getSharedType(types: readonly Type[]): Type {
  if (types.length === 1) return types[0];
  return types.reduce((widest, type) => (type.bytes > widest.bytes ? type : widest), vector128);
}

export function mapVariables(
  proc: Proc,
  target: Target,
  pointers: PointerAnalysis,
  options: CodegenOptions,
): VariableMap {
  const canonicalIds = getCanonicalRegisterIds(target);
  const wideInTable = getRuntime(options.abi).wideVectorLocation === 'register-table';
  const getMachineCanonicalId = (id: VariableId): VariableId => (id < FIRST_LOCAL ? canonicalIds[id] : id);
  const getCanonicalId = (id: VariableId): VariableId =>
    wideInTable && isWide(id) ? IN_REGISTER_TABLE : getMachineCanonicalId(id);
  const scanBlock = createBlockScanner(proc);
  const mentioned = new Array<boolean>(FIRST_LOCAL).fill(false);
  const mention = (id: VariableId): void => {
    if (id < FIRST_LOCAL) mentioned[id] = true;
  };
  for (let block = 0; block < proc.blocks.length; block++) scanBlock(block, mention, mention);
  if (!wideInTable && canonicalIds[YMM[0]] !== IN_REGISTER_TABLE) requireWideRegisters(proc, mentioned, options);
  const getStorageType = (id: VariableId): Type =>
    getCanonicalId(id) === IN_REGISTER_TABLE ? vector128 : (globalRegisters[id].type as Type);

  // Arguments get machine registers by position, so only unused ones at the end can be left out.
  const floating = target.floatRegisterGroups.slice(
    0,
    target.floatRegisterGroups.findLastIndex((sharing) => sharing.some((id) => mentioned[id])) + 1,
  );
  const floatTypes = new Map<VariableId, Type>();
  for (const sharing of floating) {
    const used = sharing.filter((id) => mentioned[id]);
    floatTypes.set(sharing[0], getSharedType((used.length > 0 ? used : [sharing[0]]).map(getStorageType)));
  }
  const getType = (id: VariableId): Type =>
    id < FIRST_LOCAL ? (floatTypes.get(id) ?? target.word) : proc.locals[id - FIRST_LOCAL].type;
  const alwaysPassed = target.generalRegisters.filter((id) => !globalRegisters[id].argument);
  // A wide register in a jump's list also covers the narrower ones that share its machine register.
  const getPassedIds = (live: readonly VariableId[]): VariableId[] =>
    [...alwaysPassed, ...live.map(getMachineCanonicalId)].filter((id) => id !== IN_REGISTER_TABLE);
  return {
    count: FIRST_LOCAL + proc.locals.length,
    getCanonicalId,
    getType,
    getLlvmType: (id) => (pointers.holdsPointer(id) ? 'ptr' : formatLlvmType(getType(id))),
    parameters: [...target.generalRegisters, ...floatTypes.keys()],
    getPassedIds,
    scan(block, read, write) {
      const isInTable = (id: VariableId): boolean => getCanonicalId(id) === IN_REGISTER_TABLE;
      // Each unwind directive takes Sp as an operand, also in a block that never returns and has no other use of it.
      if (options.debug && proc.blocks[block].body.some(({ kind }) => kind === 'unwind')) read(Sp);
      scanBlock(
        block,
        (id) => read(isInTable(id) ? BaseReg : getCanonicalId(id)),
        (id) => (isInTable(id) ? read(BaseReg) : write(getCanonicalId(id))),
      );
      const { terminator } = proc.blocks[block];
      if (terminator.kind === 'jump') for (const id of getPassedIds(terminator.live)) read(id);
    },
  };
}
