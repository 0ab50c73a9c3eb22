/** A compilation that uses LLVM for some or all procedures: the partitions are compiled in parallel, and merged. */
import { setImmediate } from 'node:timers/promises';
import { materialiseDebugState } from '../../cmm/debug/debug-state';
import { partitionModule } from '../../cmm/ir/partition';
import { compileDirect } from '../../direct/compile';
import { emitModule } from '../../llvm-bridge/emit/module';
import { deferLargeLiterals, inlineLargeLiterals } from '../../llvm-bridge/large-literals';
import { splitAtProcPoints } from '../../llvm-bridge/proc-points';
import { writeElfObject } from '../../object/elf-writer';
import { awaitAllSettled, runWithJobLimit } from '../../support/jobs';
import { timeStage } from '../../support/timing';
import type { MiddleEndResult } from '../middle-end';
import type { CompileContext, CompileSettings, OutputStage } from '../settings';
import { compileLinkedPartitions, compilePartition, createLlvmCompilation } from './llvm';
import { mergeObjects } from './merge';
import { groupProcsByPipeline } from './partitions';
import type { BackEndAssignment } from './selection';

export async function compileWithLlvm(
  optimised: MiddleEndResult,
  assignment: BackEndAssignment,
  settings: CompileSettings,
  context: CompileContext,
  stage: Exclude<OutputStage, 'cmm'>,
): Promise<Uint8Array> {
  const { module, kernels } = optimised;
  const { target, abi } = settings;
  const procs = settings.debug
    ? assignment.llvm.map((proc) => materialiseDebugState(proc, target.word))
    : assignment.llvm;
  const isTextShown = stage !== 'obj' || context.saveIntermediate !== undefined;
  const prepareData = isTextShown ? inlineLargeLiterals : deferLargeLiterals;
  // The direct back end writes the data if it compiles any procedure.
  const prepared = assignment.direct.length > 0 ? undefined : prepareData(module.data);
  const data = prepared?.data ?? module.data;
  const completeOutput = (output: Uint8Array): Uint8Array => prepared?.restoreLiterals(output) ?? output;
  const split = await timeStage(context, 'split', () => splitAtProcPoints({ ...module, procs, data }, target, abi));
  if (stage === 'llvm') {
    const [named] = partitionModule(split, [[...split.procs, ...kernels]]);
    return Buffer.from(emitModule(named, settings, new Set(named.procs.slice(split.procs.length))));
  }
  const llvm = await createLlvmCompilation(settings, context);
  const groups = groupProcsByPipeline(split.procs, optimised, settings, stage !== 'obj');
  // Some back end has to write the data.
  if (groups.length + assignment.direct.length === 0) groups.push({ procs: [], pipeline: 'straight' });
  const direct = assignment.direct.length > 0 ? [assignment.direct] : [];
  const partitions = partitionModule(split, [...direct, ...groups.map(({ procs }) => procs)]);
  const llvmPartitions = groups.map(({ pipeline }, index) => ({
    module: partitions[direct.length + index],
    pipeline: pipeline,
  }));
  // Only ELF objects can be merged afterwards.
  if (stage !== 'obj' || target.format !== 'elf')
    return completeOutput(await compileLinkedPartitions(llvmPartitions, stage, llvm));

  const objects = await awaitAllSettled([
    ...llvmPartitions.map((part, index) => {
      const done = context.progress?.(`LLVM, part ${index + 1} of ${llvmPartitions.length}`);
      return runWithJobLimit(context, () => compilePartition(part, `.${index}`, llvm)).finally(done);
    }),
    // Yielding to the event loop first starts LLVM, which then runs in parallel with the direct back end.
    ...direct.map(() =>
      setImmediate().then(() =>
        timeStage(context, 'direct', () => writeElfObject(compileDirect(partitions[0], settings))),
      ),
    ),
  ]);
  return completeOutput(await timeStage(context, 'merge', () => mergeObjects(objects, target, context)));
}
