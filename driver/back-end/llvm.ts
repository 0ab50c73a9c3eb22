/** The path from Cmm through LLVM: split, emit, optimise, generate and, where needed, mangle and assemble. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Module } from '../../cmm/ir/ir';
import { mergeCompileUnits } from '../../llvm-bridge/emit/debug';
import { emitModule } from '../../llvm-bridge/emit/module';
import type { PipelineKind } from '../../llvm-bridge/passes';
import { findToolchain, requireToolchain } from '../../llvm-bridge/toolchain';
import { type LlvmSession, runAssembler, runLlc, runLlvmLink, runOpt } from '../../llvm-bridge/tools';
import { type ManglerRewrites, mangleAssembly } from '../../mangler/mangle';
import { withTemporaryDirectory } from '../../support/files';
import { timeStage } from '../../support/timing';
import type { CompileContext, CompileSettings } from '../settings';
import { findCachedLlvm } from '../toolchain/install-llvm';
import { selectManglerRewrites } from './mangler-rewrites';

/** Procedures that share a pipeline, split at their proc points. */
export interface LlvmPartition {
  readonly module: Module;
  readonly pipeline: PipelineKind;
}

export interface LlvmCompilation {
  readonly session: LlvmSession;
  readonly settings: CompileSettings;
  readonly context: CompileContext;
}

export async function createLlvmCompilation(
  settings: CompileSettings,
  context: CompileContext,
): Promise<LlvmCompilation> {
  const { signal, trace } = context;
  const toolchain = await requireToolchain(settings, findCachedLlvm);
  return { session: { toolchain, options: settings, signal, trace }, settings, context };
}

/** Throws `DiagnosticError` if LLVM, where there is one, does not know the processor or one of the features. */
export async function requireKnownProcessor(
  settings: CompileSettings,
  { signal, trace }: CompileContext,
): Promise<void> {
  const toolchain = await findToolchain(settings, findCachedLlvm);
  const empty = emitModule({ symbols: [], procs: [], data: [] }, settings, new Set());
  if (toolchain !== undefined) await runLlc({ toolchain, options: settings, signal, trace }, empty, 'asm');
}

const getRewrites = (
  partitions: readonly LlvmPartition[],
  { settings, session }: LlvmCompilation,
): ManglerRewrites | undefined =>
  selectManglerRewrites(
    { procs: partitions.flatMap(({ module }) => module.procs), data: partitions.flatMap(({ module }) => module.data) },
    partitions.some(({ pipeline }) => pipeline === 'kernel'),
    settings,
    session.toolchain.pin,
  );

async function emitOptimisedIr(
  { module, pipeline }: LlvmPartition,
  name: string,
  { session, settings, context }: LlvmCompilation,
): Promise<string | Uint8Array> {
  const ir = await timeStage(context, 'emit LLVM IR', () =>
    emitModule(
      module,
      { ...settings, willVectorise: pipeline === 'looping' },
      new Set(pipeline === 'kernel' ? module.procs : []),
    ),
  );
  context.saveIntermediate?.(`${name}.ll`, ir);
  // Only bitcode preserves the use-list order, on which llc's output depends, so the saved text is a separate run.
  context.saveIntermediate?.(`${name}.opt.ll`, await runOpt(session, ir, pipeline, true));
  return timeStage(context, 'opt', () => runOpt(session, ir, pipeline, false));
}

const getCommonPipeline = (partitions: readonly LlvmPartition[]): PipelineKind | undefined =>
  partitions.length === 1 ? partitions[0].pipeline : undefined;

async function generateAssembly(
  code: string | Uint8Array,
  partitions: readonly LlvmPartition[],
  llvm: LlvmCompilation,
): Promise<string> {
  const { session, context } = llvm;
  const rewrites = getRewrites(partitions, llvm);
  const text = await timeStage(context, 'llc', () => runLlc(session, code, 'asm', getCommonPipeline(partitions)));
  return rewrites === undefined
    ? text.toString()
    : timeStage(context, 'mangler', () => mangleAssembly(text.toString(), rewrites));
}

async function generateObject(
  code: string | Uint8Array,
  partitions: readonly LlvmPartition[],
  name: string,
  llvm: LlvmCompilation,
): Promise<Uint8Array> {
  const { session, context } = llvm;
  if (getRewrites(partitions, llvm) === undefined) {
    return timeStage(context, 'llc', () => runLlc(session, code, 'obj', getCommonPipeline(partitions)));
  }
  const text = await generateAssembly(code, partitions, llvm);
  context.saveIntermediate?.(`${name}.s`, text);
  return timeStage(context, 'assembler', () => runAssembler(session, text));
}

/** `name` distinguishes the saved files of one module's partitions. */
export const compilePartition = async (
  partition: LlvmPartition,
  name: string,
  llvm: LlvmCompilation,
): Promise<Uint8Array> => generateObject(await emitOptimisedIr(partition, name, llvm), [partition], name, llvm);

/** Produces one output for all `partitions`, by linking their LLVM IR. */
export async function compileLinkedPartitions(
  partitions: readonly LlvmPartition[],
  stage: 'llvm-opt' | 'asm' | 'obj',
  llvm: LlvmCompilation,
): Promise<Uint8Array> {
  const ir = await withTemporaryDirectory(async (directory) => {
    const paths = partitions.map((_, index) => join(directory, `${index}`));
    for (const [index, partition] of partitions.entries())
      writeFileSync(paths[index], await emitOptimisedIr(partition, `.${index}`, llvm));
    const linked = await runLlvmLink(llvm.session, paths);
    return llvm.settings.debug ? Buffer.from(mergeCompileUnits(linked.toString())) : linked;
  });
  if (stage === 'obj') return generateObject(ir, partitions, '', llvm);
  return stage === 'asm' ? Buffer.from(await generateAssembly(ir, partitions, llvm)) : ir;
}
