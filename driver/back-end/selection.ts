/** Selects each procedure's back end. */
import { getProcSize } from '../../cmm/analysis/size';
import { createInputError, DiagnosticError } from '../../cmm/diagnostic';
import type { Proc } from '../../cmm/ir/ir';
import { getProcEntry } from '../../cmm/ir/traverse';
import { demangleSymbol, findSourceLocation } from '../../cmm/source-info';
import { getUnsupportedReason } from '../../direct/compile';
import type { MiddleEndResult } from '../middle-end';
import type { CompileContext, CompileSettings } from '../settings';

/** In statements. A larger procedure alone would take LLVM longer than all the rest of most builds. */
const MAX_LLVM_PROC_SIZE = 3000;

interface Selection {
  readonly backEnd: 'llvm' | 'direct';
  readonly reason: string;
}

/** Why `proc`, which has no expected benefit, does not go to LLVM. */
function explainDirect(
  proc: Proc,
  { obstacles }: MiddleEndResult,
  settings: CompileSettings,
  hasLlvm: boolean,
): string {
  if (settings.backEnd === 'direct') return 'the direct back end was asked for';
  if (settings.level === 0) return 'the level is -O0';
  if (!hasLlvm) return 'no LLVM is installed';
  const obstacle = settings.checkJumps ? '--check-jumps is given' : obstacles.get(getProcEntry(proc).symbol);
  if (obstacle === undefined) return 'LLVM would not make it faster';
  return `${obstacle}, so it was not optimised, and LLVM alone would not make it faster`;
}

function selectBackEnd(proc: Proc, optimised: MiddleEndResult, settings: CompileSettings, hasLlvm: boolean): Selection {
  if (settings.backEnd === 'llvm') return { backEnd: 'llvm', reason: 'LLVM was asked for' };
  const benefit = optimised.llvmBenefits.get(proc)?.reason;
  if (
    benefit !== undefined &&
    getProcSize(proc) > MAX_LLVM_PROC_SIZE &&
    getUnsupportedReason(proc, settings) === undefined
  ) {
    return { backEnd: 'direct', reason: 'it is too large for LLVM to compile quickly' };
  }
  const reason = benefit ?? getUnsupportedReason(proc, settings);
  if (reason !== undefined) return { backEnd: 'llvm', reason };
  return { backEnd: 'direct', reason: explainDirect(proc, optimised, settings, hasLlvm) };
}

export type BackEndAssignment = Record<Selection['backEnd'], Proc[]>;

/** `hasLlvm` indicates whether LLVM may compile a procedure that the direct back end supports. */
export function assignBackEnds(
  optimised: MiddleEndResult,
  settings: CompileSettings,
  context: CompileContext,
  hasLlvm: boolean,
): BackEndAssignment {
  const assignment: BackEndAssignment = { llvm: [], direct: [] };
  for (const proc of optimised.module.procs) {
    const { backEnd, reason } = selectBackEnd(proc, optimised, settings, hasLlvm);
    assignment[backEnd].push(proc);
    context.onBackEndSelected?.(proc, backEnd, reason);
    if (backEnd === 'direct' || settings.backEnd !== 'direct') continue;
    const name = demangleSymbol(getProcEntry(proc).symbol.name);
    const span = findSourceLocation(proc.blocks);
    if (!settings.fallback)
      throw new DiagnosticError(
        createInputError(`\`${name}\` needs LLVM, which --no-fallback forbids: ${reason}`, span),
      );
    context.report?.({ severity: 'warning', cause: 'input', message: `\`${name}\` goes to LLVM: ${reason}`, span });
  }
  return assignment;
}
