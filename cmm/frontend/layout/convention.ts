/** The locations of arguments and results under GHC's calling convention. */
import { D, F, L, R, type VariableId, XMM, YMM, ZMM } from '../../ir/registers';
import type { Type } from '../../ir/types';
import type { Target } from '../../target';
import type { TransferConvention } from './high-level-ir';

/** A register, or an offset on the stack: see Note [Frame offsets]. */
export type ValueLocation = { readonly register: VariableId } | { readonly offset: number };

export interface LocationAssignment {
  readonly locations: readonly ValueLocation[];
  /** The largest offset in use afterwards. */
  readonly top: number;
}

/** Values on the stack take whole words. */
export const getSlotBytes = (type: Type, word: Type): number => Math.max(type.bytes, word.bytes);

/** A narrow integer is passed on the stack as a whole word. */
export const getSlotType = (type: Type, word: Type): Type => (type.float || type.bytes >= word.bytes ? type : word);

function getRegisterClass(type: Type, word: Type): readonly VariableId[] {
  if (type.lanes > 1) return type.bytes === 16 ? XMM : type.bytes === 32 ? YMM : ZMM;
  if (type.float) return type.bits === 32 ? F : D;
  return type.bits > word.bits ? L : R;
}

/** The registers that share a machine register with this one, itself included. None if it lives in memory. */
export const getAliasedRegisters = (target: Target, id: VariableId): readonly VariableId[] =>
  target.generalRegisters.includes(id) ? [id] : (target.floatRegisterGroups.find((group) => group.includes(id)) ?? []);

/** Pushes values after `base`, so that the first ends up on top. */
export function assignStackLocations(types: readonly Type[], base: number, word: Type): LocationAssignment {
  let top = base;
  const locations = types.toReversed().map((type) => {
    top += getSlotBytes(type, word);
    return { offset: top };
  });
  return { locations: locations.reverse(), top };
}

/** Assigns registers in order. The first value without a free register and all later ones go on the stack. */
export function assignValueLocations(
  types: readonly Type[],
  convention: TransferConvention,
  base: number,
  target: Target,
): LocationAssignment {
  const { word } = target;
  // A single result has its register even where that is in the register table.
  if (convention === 'return' && types.length === 1)
    return { locations: [{ register: getRegisterClass(types[0], word)[0] }], top: base };
  const usedRegisters: VariableId[] = [];
  const locations: ValueLocation[] = [];
  for (const type of types) {
    const register = getRegisterClass(type, word).find(
      (id) => !usedRegisters.includes(id) && getAliasedRegisters(target, id).length > 0,
    );
    if (register === undefined) break;
    usedRegisters.push(...getAliasedRegisters(target, register));
    locations.push({ register });
  }
  const rest = assignStackLocations(types.slice(locations.length), base, word);
  return { locations: locations.concat(rest.locations), top: rest.top };
}

/** For each of GHC's names for a set of argument registers, its register classes, widest first. */
const registerSets: ReadonlyMap<string, readonly (readonly VariableId[])[]> = new Map([
  ['GP_ARG_REGS', []],
  ['*', [D, F]],
  ['SCALAR_ARG_REGS', [D, F]],
  ['V16_ARG_REGS', [XMM, D, F]],
  ['V32_ARG_REGS', [YMM, XMM, D, F]],
  ['V64_ARG_REGS', [ZMM, YMM, XMM, D, F]],
]);

/** The argument registers that cover such a set's machine registers, if the name is that of one. */
export function expandRegisterSet(name: string, target: Target): VariableId[] | undefined {
  const widestFirst = registerSets.get(name)?.flat();
  if (widestFirst === undefined) return undefined;
  const floating = target.floatRegisterGroups.flatMap((group) => widestFirst.find((id) => group.includes(id)) ?? []);
  return [...R.filter((id) => target.generalRegisters.includes(id)), ...floating];
}
