import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createUsageError, DiagnosticError } from '../../cmm/diagnostic';
import type { Target } from '../../cmm/target';
import { withTemporaryDirectory, writeFileAtomically } from '../../support/files';
import type { CompileContext } from '../settings';
import { findTool, isNativeTarget, runTool } from '../toolchain/system';

/** lld serves every target, so making an object needs no cross tools where it is installed. */
function findRelocatableLinker(target: Target): string {
  const names = [isNativeTarget(target) ? 'ld' : `${target.toolPrefix}-ld`, 'ld.lld-22', 'ld.lld'];
  const packages = isNativeTarget(target) ? 'binutils' : `binutils-${target.toolPrefix.replace('_', '-')}`;
  const linker = findTool({ names, packages });
  if (linker !== undefined) return linker;
  throw new DiagnosticError(
    createUsageError(`cannot find ${names[0]}, which merges objects; install it: apt-get install ${packages}`),
  );
}

/** Merges the ELF objects of one module's partitions with the system's linker. */
export async function mergeObjects(
  objects: readonly Uint8Array[],
  target: Target,
  context: CompileContext,
): Promise<Uint8Array> {
  if (objects.length === 1) return objects[0];
  const linker = findRelocatableLinker(target);
  return withTemporaryDirectory(async (cwd) => {
    // The linker may record its inputs' names, so they must not depend on the directory.
    const names = objects.map((_, index) => `${index}.o`);
    for (const [index, name] of names.entries()) writeFileAtomically(join(cwd, name), objects[index]);
    const args = [target.bigEndian ? '-EB' : '-EL', '-r', '-o', 'merged.o', ...names];
    await runTool(linker, args, context, createUsageError, cwd);
    return readFileSync(join(cwd, 'merged.o'));
  });
}
