import { findFirstLine } from '../../cmm/debug/debug-state';
import type { Module, Proc } from '../../cmm/ir/ir';
import { findRelocatedSections } from '../../cmm/ir/relocated-sections';
import { getLlvmMachine } from '../machines';
import { getFunctionAttributes, getModuleFlags } from '../target-options';
import { debugModuleFlags, emitDebugFooter } from './debug';
import { emitFunction } from './function';
import { emitKernel } from './kernel';
import { emitData, emitUsedLists } from './statics';
import { type LlvmEmitOptions, ModuleEmitter } from './unit';

const attributes = [
  'nounwind',
  // An address may be null plus an offset.
  'null_pointer_is_valid',
];

/**
 * A module as LLVM IR. Its procedures must have been split at their proc points. Under `debug`, each block's debug
 * state must have been made explicit before the split.
 */
export function emitModule(module: Module, options: LlvmEmitOptions, kernels: ReadonlySet<Proc>): string {
  const unit = new ModuleEmitter(options);
  if (options.debug) unit.sourceFile = module.procs.map(findFirstLine).find(Boolean)?.file ?? unit.sourceFile;
  const relocated = findRelocatedSections(module.data, options.pic);
  const definitions = [
    ...module.data.map((data) => emitData(data, unit, relocated)),
    ...emitUsedLists(module.data, unit),
    ...module.procs.map((proc) => (kernels.has(proc) ? emitKernel : emitFunction)(proc, unit)),
    ...(options.debug ? emitDebugFooter(module.procs, unit) : []),
  ];
  const flags = [...getModuleFlags(options), ...(options.debug ? debugModuleFlags : [])].map((node) =>
    unit.internMetadata(node),
  );
  return [
    'source_filename = "cmmc"',
    `target triple = "${getLlvmMachine(options.target).triple}"`,
    definitions.join('\n'),
    `attributes #0 = { ${[...attributes, ...getFunctionAttributes(options)].join(' ')} }`,
    `!llvm.module.flags = !{${flags.join(', ')}}`,
    unit.formatFooter().join('\n'),
    '',
  ].join('\n');
}
