import type { Abi } from '../cmm/abi';
import { createUsageError, DiagnosticError } from '../cmm/diagnostic';
import { getRuntime, type RuntimeName } from '../cmm/runtime';
import { type Target, x86_64 } from '../cmm/target';
import { findGhc, readGhcAbi } from '../ghc/installation';
import { createRuntimeAbi } from '../rts/abi';

/** The layout of the runtime that a program will be linked with. */
export function resolveAbi(target: Target, runtime: RuntimeName, profiling = false): Abi {
  if (getRuntime({ runtime }).headers === 'installed') {
    if (target !== x86_64)
      throw new DiagnosticError(createUsageError(`GHC's runtime is supported only on ${x86_64.name}`));
    return readGhcAbi(findGhc(), profiling);
  }
  if (profiling)
    throw new DiagnosticError(createUsageError("only GHC's runtime has a profiling layout: add --runtime ghc"));
  return createRuntimeAbi(target, runtime);
}
