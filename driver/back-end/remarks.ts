import type { Sym } from '../../cmm/ir/ir';
import { partitionModule } from '../../cmm/ir/partition';
import { getProcEntry } from '../../cmm/ir/traverse';
import { findSourceLocation } from '../../cmm/source-info';
import { KERNEL_VERSION_SUFFIXES } from '../../llvm-bridge/emit/kernel';
import { emitModule } from '../../llvm-bridge/emit/module';
import { getVectoriserRemarks } from '../../llvm-bridge/tools';
import type { VectorisedModule } from '../../optimiser/vectorise/vectorise';
import type { CompileContext, CompileSettings } from '../settings';
import { createLlvmCompilation } from './llvm';

/** For `--remarks`: a note for each loop. For one that became a kernel, LLVM's vectoriser decides the result. */
export async function reportLoopRemarks(
  { module, kernels, remarks }: VectorisedModule,
  settings: CompileSettings,
  context: CompileContext,
): Promise<void> {
  const { session } = await createLlvmCompilation(settings, context);
  const [named] = partitionModule({ ...module, data: [] }, [[...kernels]]);
  const llvmRemarks = await getVectoriserRemarks(session, emitModule(named, settings, new Set(named.procs)));
  const getFailureReason = ({ id }: Sym): string | undefined => {
    const { name } = named.symbols[id];
    const version = [name + KERNEL_VERSION_SUFFIXES.wide, name].find((each) => llvmRemarks.has(each));
    return version === undefined ? 'it simplifies to no loop' : llvmRemarks.get(version);
  };
  for (const { proc, head, outcome } of remarks) {
    const failureReason = typeof outcome === 'string' ? undefined : getFailureReason(outcome);
    let result =
      failureReason === undefined ? 'was vectorised' : `was not vectorised, as LLVM reports: ${failureReason}`;
    if (typeof outcome === 'string') result = `was not vectorised, because it ${outcome}`;
    context.onLoopRemark?.(
      getProcEntry(proc).symbol.name,
      `a loop ${result}`,
      findSourceLocation([proc.blocks[head], ...proc.blocks]),
    );
  }
}
