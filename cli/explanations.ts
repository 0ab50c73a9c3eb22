import { getProcEntry } from '../cmm/ir/traverse';
import { demangleSymbol, findSourceLocation } from '../cmm/source-info';
import type { CompilerOptions } from '../driver/options';
import type { CompileContext } from '../driver/settings';

/** The listeners that print the notes of `--explain` and `--remarks`. */
export function createExplanationListeners(
  { explain, remarks }: CompilerOptions,
  report: NonNullable<CompileContext['report']>,
): Pick<CompileContext, 'onBackEndSelected' | 'onLoopRemark'> {
  const reportNote: CompileContext['onLoopRemark'] = (procedure, text, span) =>
    report({ severity: 'note', cause: 'input', message: `\`${demangleSymbol(procedure)}\`: ${text}`, span });
  const placed: CompileContext['onBackEndSelected'] = (proc, backEnd, reason) =>
    reportNote(
      getProcEntry(proc).symbol.name,
      `${backEnd === 'llvm' ? 'LLVM' : 'direct'}, because ${reason}`,
      findSourceLocation(proc.blocks),
    );
  return { onBackEndSelected: explain ? placed : undefined, onLoopRemark: remarks ? reportNote : undefined };
}
