/**
 * The legality of converting a jump to a CFG edge. Float registers alias machine registers, and GHC relies on that for
 * unboxed sums: it passes F1 to code that reads D1. A jump preserves the bits, but across an edge they are two
 * variables.
 */
import type { AnalysisCache } from '../../cmm/analysis/cache';
import { getLiveVariables } from '../../cmm/analysis/liveness';
import type { BlockId, Jump, Proc } from '../../cmm/ir/ir';
import { FIRST_LOCAL, globalRegisters, type VariableId } from '../../cmm/ir/registers';

const isFloatRegister = (id: VariableId): boolean => id < FIRST_LOCAL && globalRegisters[id].type !== undefined;

/** Whether block `to` reads each float register under the name by which the jump passes it. */
export const canConvertJumpToEdge = ({ live }: Jump, proc: Proc, to: BlockId, analyses: AnalysisCache): boolean =>
  !live.some(isFloatRegister) ||
  analyses.get(getLiveVariables, proc)[to].every((id) => !isFloatRegister(id) || live.includes(id));
