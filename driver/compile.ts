/** One compilation: from a module in the IR to an object, or to an earlier stage. */

import { createUsageError, type Diagnostic, DiagnosticError } from '../cmm/diagnostic';
import type { Module } from '../cmm/ir/ir';
import { addStaticRanges } from '../cmm/ir/static-ranges';
import { mapSymbols } from '../cmm/ir/symbols';
import { verifyModule } from '../cmm/ir/verify';
import { tryCompileDirect } from '../direct/compile';
import { findToolchain } from '../llvm-bridge/toolchain';
import { writeElfObject } from '../object/elf-writer';
import { MAIN_SYMBOL } from '../rts/abi';
import { timeStage } from '../support/timing';
import { assignBackEnds, type BackEndAssignment } from './back-end/selection';
import { assignSymbolBindings } from './link/symbol-binding';
import { runMiddleEnd } from './middle-end';
import type { CompileContext, CompileSettings, OutputStage } from './settings';
import { isKnownProcessor } from './toolchain/cpu';
import { findCachedLlvm } from './toolchain/install-llvm';

const createNote = (message: string): Diagnostic => ({ severity: 'note', cause: 'usage', message });

const reportedMissingLlvm = new WeakSet<object>();

/** Whether LLVM may be used where the direct back end would do. */
async function mayUseLlvm(settings: CompileSettings, { report }: CompileContext): Promise<boolean> {
  if (settings.backEnd === 'direct' || settings.level === 0) return false;
  if (
    settings.backEnd === 'llvm' ||
    settings.llvmVersion !== undefined ||
    (await findToolchain(settings, findCachedLlvm))
  )
    return true;
  if (report !== undefined && !reportedMissingLlvm.has(report)) {
    reportedMissingLlvm.add(report);
    report(
      createNote(
        'no pinned LLVM is installed, so all code is compiled directly and loops may run slower; see `cmmc doctor`',
      ),
    );
  }
  return false;
}

export function requireValidModule(module: Module, { target, abi }: CompileSettings): void {
  const errors = verifyModule(module, target, abi);
  if (errors.length > 0) throw new DiagnosticError(...errors);
}

/** C's start-up code owns the name `main`. */
export const renameMain = (module: Module): Module =>
  mapSymbols(module, (symbol) =>
    symbol.name === 'main' && symbol.kind === 'code' ? { ...symbol, name: MAIN_SYMBOL } : symbol,
  );

/** Does not modify `input`. Throws `DiagnosticError`. */
export async function compileModule(
  input: Module,
  requested: CompileSettings,
  context: CompileContext,
  stage: Exclude<OutputStage, 'cmm'> = 'obj',
): Promise<Uint8Array> {
  if (stage !== 'obj' && requested.backEnd === 'direct') {
    throw new DiagnosticError(
      createUsageError('the direct back end writes only objects; use -c, and `objdump -dr` to read one'),
    );
  }
  // Only LLVM has stages between Cmm and the object.
  const settings: CompileSettings =
    stage === 'obj' ? requested : { ...requested, backEnd: 'llvm', externalAssembler: stage === 'asm' };
  if (!context.skipVerification) await timeStage(context, 'verify', () => requireValidModule(input, settings));
  const module = addStaticRanges(assignSymbolBindings(renameMain(input), settings), settings);
  const hasLlvm = await mayUseLlvm(settings, context);
  const optimised = await runMiddleEnd(module, settings, context, hasLlvm);
  const selectBackEnds = (): Promise<BackEndAssignment> =>
    timeStage(context, 'choose', () => assignBackEnds(optimised, settings, context, hasLlvm));
  if (settings.backEnd !== 'llvm' && optimised.llvmBenefits.size + optimised.kernels.length === 0) {
    // The direct back end usually supports every procedure, so they are checked only if it fails.
    const object = await timeStage(context, 'direct', () => {
      const code = tryCompileDirect(optimised.module, settings);
      return typeof code === 'string' ? code : writeElfObject(code);
    });
    if (typeof object !== 'string') {
      if (context.onBackEndSelected) await selectBackEnds();
      if (hasLlvm && !isKnownProcessor(settings))
        await (await import('./back-end/llvm')).requireKnownProcessor(settings, context);
      return object;
    }
  }
  // A lazy import keeps the initialisation of the LLVM path out of the start-up of direct builds.
  const { compileWithLlvm } = await import('./back-end/mixed');
  return compileWithLlvm(optimised, await selectBackEnds(), settings, context, stage);
}
