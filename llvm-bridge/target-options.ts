/** Translates the target and the options to LLVM's attributes, module flags and command-line options. */
import { getAbiConstant } from '../cmm/abi';
import { createUsageError, DiagnosticError } from '../cmm/diagnostic';
import type { CodegenOptions } from '../cmm/options';
import { getLlvmMachine } from './machines';
import type { LlvmPin } from './pins';

const isAArch64 = ({ target }: CodegenOptions): boolean => target.architecture === 'aarch64';

const hasSve = ({ features }: CodegenOptions): boolean => features.includes('+sve');

/** The size of SVE and RISC-V vector registers depends on the processor. Any explicit `cpu` may have them. */
const maySpillScalable = ({ target, cpu, features }: CodegenOptions): boolean =>
  (target.architecture === 'aarch64' || target.architecture === 'riscv64') &&
  (cpu !== undefined || features.some((name) => /^\+(s[vm]e|v9|v$|zv|rva23)/.test(name)));

/** The spill limit of a procedure without a frame. Half of the reserved stack is set aside for scalable registers. */
export const getMaxSpillBytes = (options: CodegenOptions): number =>
  getAbiConstant(options.abi, 'RESERVED_C_STACK_BYTES') / (maySpillScalable(options) ? 2 : 1);

/** The attributes of every function. They do not depend on the pin, so that the IR does not either. */
export function getFunctionAttributes(options: CodegenOptions): string[] {
  return [
    // On x86-64 Sp is the frame pointer's register, which realigning the stack would overwrite. On Arm SpLim or R1 is.
    '"no-realign-stack"',
    ...(getLlvmMachine(options.target).frameless ? [`"warn-stack-size"="${getMaxSpillBytes(options)}"`] : []),
    ...(options.harden && isAArch64(options) ? ['"branch-target-enforcement"="true"'] : []),
    ...(hasSve(options) ? ['vscale_range(1,16)'] : []),
  ];
}

/** The contents of each node of `llvm.module.flags`. */
export function getModuleFlags(options: CodegenOptions): string[] {
  if (!options.harden) return [];
  return [`!{i32 8, !"${isAArch64(options) ? 'branch-target-enforcement' : 'cf-protection-branch'}", i32 1}`];
}

/** For `opt`, `llc` and `llvm-mc` alike. */
export function getMachineFlags({ target, cpu, features }: CodegenOptions): string[] {
  const machine = getLlvmMachine(target);
  // An explicit `cpu` may have features that the baseline disables.
  const baseline = machine.features.filter((feature) => cpu === undefined || feature.startsWith('+'));
  // Some processors are tuned to use the vector unit for scalars too.
  const all = [...baseline, ...features, ...(machine.flushesSubnormalLanes ? ['-neonfp'] : [])];
  return [
    `-mcpu=${cpu ?? machine.cpu}`,
    ...(all.length > 0 ? [`-mattr=${all.join(',')}`] : []),
    ...(machine.abi === undefined ? [] : [`-target-abi=${machine.abi}`]),
  ];
}

function getVectorLibraryFlags(options: CodegenOptions, pin: LlvmPin): string[] {
  const { vectorLibrary } = options;
  if (vectorLibrary === undefined) return [];
  const name = pin.vectorLibraries[vectorLibrary];
  if (name === undefined || (name.endsWith('-X86') && isAArch64(options)))
    throw new DiagnosticError(
      createUsageError(`LLVM ${pin.version} cannot call ${vectorLibrary} on this target; use a newer pin`),
    );
  return [`-vector-library=${name}`];
}

export const getOptFlags = (options: CodegenOptions, pin: LlvmPin): string[] => [
  ...getMachineFlags(options),
  ...(pin.infersLayout ? [] : [`-data-layout=${getLlvmMachine(options.target).layout}`]),
  ...getVectorLibraryFlags(options, pin),
];

export function getLlcFlags(options: CodegenOptions): string[] {
  return [
    ...getMachineFlags(options),
    // At -O0 AArch64 would choose GlobalISel, which does not support the GHC convention's frameless functions.
    ...(isAArch64(options) ? ['-global-isel=false'] : []),
    ...(maySpillScalable(options) ? ['-pass-remarks-analysis=stack-frame-layout'] : []),
    // GNU as accepts a separate directory operand of `.file` only in DWARF 5.
    ...(options.externalAssembler ? ['-dwarf-directory=false'] : []),
  ];
}
