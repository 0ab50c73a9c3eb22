/** Reports a reference to a generic application or a selector thunk that the runtime does not have. */

import type { Abi } from '../../abi';
import { type GenericCodeDescriptor, getRuntime } from '../../runtime';
import type { NameExpr } from '../syntax/ast';
import type { DiagnosticReporter } from './reporter';

/** The argument patterns that every runtime with generic apply code has an entry point and a stack frame for. */
export const applyPatterns: readonly string[] = 'v n f d l p pv pp ppv ppp pppv pppp ppppp pppppp'.split(' ');

export const MAX_APPLY_THUNK_POINTERS = 7;
export const MAX_SELECTOR_INDEX = 15;

/** Why `name`, which belongs to one of the runtime's families of symbols, is not a member of it. */
function findMissingReason(name: string, genericCode: GenericCodeDescriptor): string | undefined {
  const [, pattern, suffix] = /^stg_ap_([a-z\d]+)_(fast|info)$/.exec(name) ?? [];
  if (pattern !== undefined) {
    const patterns = [...(suffix === 'fast' ? ['0'] : []), ...applyPatterns, ...genericCode.vectorApplyPatterns];
    if (patterns.includes(pattern)) return undefined;
    return (
      `there is no apply pattern \`${pattern}\`; the patterns are ${patterns.join(', ')}. ` +
      'Push further arguments as `stg_ap_PATTERN_info` frames'
    );
  }
  const pointerCount = Number(/^stg_ap_(\d+)_upd_info$/.exec(name)?.[1]);
  if (pointerCount < 1 || pointerCount > MAX_APPLY_THUNK_POINTERS) {
    return `an application thunk has 1 to ${MAX_APPLY_THUNK_POINTERS} pointers, not ${pointerCount}`;
  }
  const [, fieldIndex, updateKind] = /^stg_sel_(\d+)_(upd|noupd)_info$/.exec(name) ?? [];
  if (Number(fieldIndex) > MAX_SELECTOR_INDEX) {
    return `a selector thunk has a field index from 0 to ${MAX_SELECTOR_INDEX}, not ${fieldIndex}`;
  }
  return updateKind === 'noupd' && !genericCode.hasNonUpdatingSelectors
    ? 'it has only updatable selector thunks'
    : undefined;
}

/** `name` is neither defined in the module nor named in an `import`. */
export function checkRuntimeSymbol({ name, position }: NameExpr, abi: Abi, report: DiagnosticReporter): void {
  const { genericCode } = getRuntime(abi);
  const reason = genericCode && findMissingReason(name, genericCode);
  if (reason === undefined) return;
  report.errorUnlessGhc(position, `the runtime has no \`${name}\`: ${reason}`, 'another object must define it');
}
