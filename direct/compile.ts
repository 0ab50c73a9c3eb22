/** The direct back end: from IR to `MachineCode` in two passes, with no LLVM and no assembler. */
import { getAbiConstant } from '../cmm/abi';
import { materialiseDebugState } from '../cmm/debug/debug-state';
import { createInputError, DiagnosticError } from '../cmm/diagnostic';
import type { Module, Proc, Sym } from '../cmm/ir/ir';
import { getProcEntry } from '../cmm/ir/traverse';
import { type CodegenOptions, getProcAlignment } from '../cmm/options';
import { getRuntime } from '../cmm/runtime';
import type { MachineCode } from '../object/machine-code';
import { createAarch64Generator } from './aarch64/generator';
import { buildMachineCode, type SymbolPolicy } from './finalise';
import { UnsupportedProcError } from './machine';
import { emitHardenedNote, emitStackNote } from './notes';
import type { ProcedureGenerator } from './procedure-generator';
import { CODE_SECTION } from './sections';
import { emitData } from './statics';
import { checkProcSupport } from './support';
import { createX86Generator } from './x86_64/generator';

type GeneratorFactory = (symbols: readonly Sym[], options: CodegenOptions) => ProcedureGenerator;

function getGeneratorFactory({ target }: Pick<CodegenOptions, 'target'>): GeneratorFactory | undefined {
  if (target.format !== 'elf' || target.bigEndian) return undefined;
  if (target.architecture === 'aarch64') return createAarch64Generator;
  return target.architecture === 'x86_64' ? createX86Generator : undefined;
}

const describeUnsupportedTarget = ({ target }: CodegenOptions): string =>
  `the direct back end does not generate code for ${target.name}`;

export const hasDirectBackEnd = (options: Pick<CodegenOptions, 'target'>): boolean =>
  getGeneratorFactory(options) !== undefined;

const getReservedSlotCount = ({ abi }: CodegenOptions): number =>
  Math.floor(getAbiConstant(abi, 'RESERVED_C_STACK_BYTES') / 8);

/** The maximum spill area of a procedure, in 8-byte slots: one megabyte. */
const MAX_SPILL_SLOTS = 1 << 17;

/**
 * Whether the locals of `proc` may need more than three quarters of the `reserved` slots. The rest is for temporaries.
 */
const mayExceedSpillArea = (proc: Proc, reserved: number): boolean => 4 * proc.locals.length > 3 * reserved;

/** Compiles `proc` to count its spill slots. The code is discarded, so the generator needs no symbols. */
function countSlots(proc: Proc, createGenerator: GeneratorFactory, options: CodegenOptions, limit: number): number {
  const generator = createGenerator([], { ...options, debug: false });
  generator.out.openSection('.text', CODE_SECTION, options.target.codeAlignment);
  generator.emitProcedure(proc, limit, 0);
  return generator.allocator.getUsedSlotCount();
}

function toUnsupportedReason(error: unknown): string {
  if (error instanceof UnsupportedProcError) return error.message;
  throw error;
}

/** Returns the reason why `proc` needs LLVM, or undefined if this back end can compile it. */
export function getUnsupportedReason(proc: Proc, options: CodegenOptions): string | undefined {
  const createGenerator = getGeneratorFactory(options);
  if (createGenerator === undefined) return describeUnsupportedTarget(options);
  const valueBound = checkProcSupport(proc);
  if (typeof valueBound === 'string') return valueBound;
  const reserved = getReservedSlotCount(options);
  const limit = mayExceedSpillArea(proc, reserved) ? MAX_SPILL_SLOTS : reserved;
  try {
    if (valueBound > limit) countSlots(proc, createGenerator, options, limit);
    return undefined;
  } catch (error) {
    return toUnsupportedReason(error);
  }
}

/** Stops at the first unsupported procedure and returns the reason. */
function emitCode(
  generator: ProcedureGenerator,
  createGenerator: GeneratorFactory,
  procs: readonly Proc[],
): string | undefined {
  const { out, options } = generator;
  const { debug, splitSections, target } = options;
  const alignment = getProcAlignment(options);
  const reserved = getReservedSlotCount(options);
  for (let index = 0; index < procs.length; index++) {
    const proc = debug ? materialiseDebugState(procs[index], target.word) : procs[index];
    if (splitSections || index === 0) {
      out.openSection(splitSections ? `.text..${getProcEntry(proc).symbol.name}` : '.text', CODE_SECTION, alignment);
    }
    if (alignment > target.codeAlignment) out.alignCode(alignment);
    try {
      const slots = mayExceedSpillArea(proc, reserved)
        ? Math.max(reserved, countSlots(proc, createGenerator, options, MAX_SPILL_SLOTS))
        : reserved;
      // The C stack pointer keeps its alignment of 16 bytes.
      generator.emitProcedure(proc, slots, 16 * Math.ceil((slots - reserved) / 2));
    } catch (error) {
      return `\`${getProcEntry(proc).symbol.name}\` needs LLVM: ${toUnsupportedReason(error)}`;
    }
    if (splitSections || index === procs.length - 1) out.closeSection();
  }
  return undefined;
}

function createSymbolPolicy({ procs }: Module, { abi, debug, pic }: CodegenOptions): SymbolPolicy {
  const returnPoints = new Set<Sym>();
  const entriesWithTables = new Set<Sym>();
  const emitsLocalNames = debug || getRuntime(abi).keepsLocalSymbolNames;
  for (const { blocks } of emitsLocalNames || pic ? procs : []) {
    for (let id = 0; id < blocks.length; id++) {
      const { entry } = blocks[id];
      if (entry !== undefined && emitsLocalNames && id > 0) returnPoints.add(entry.symbol);
      if (pic && entry?.table !== undefined) entriesWithTables.add(entry.symbol);
    }
  }
  return {
    // Profilers and debuggers should name the procedure, not a return point inside it.
    shouldEmitLocal: (symbol) => emitsLocalNames && !returnPoints.has(symbol),
    isTypedAsObject: (symbol) => entriesWithTables.has(symbol),
  };
}

/**
 * Returns the code, or the reason why some procedure is unsupported. If every procedure is assigned to this back end,
 * this is faster than calling `getUnsupportedReason` on each first.
 */
export function tryCompileDirect(module: Module, options: CodegenOptions): MachineCode | string {
  const createGenerator = getGeneratorFactory(options);
  if (createGenerator === undefined) return describeUnsupportedTarget(options);
  const generator = createGenerator(module.symbols, options);
  const { out, debug } = generator;
  const unsupportedReason = emitCode(generator, createGenerator, module.procs);
  if (unsupportedReason !== undefined) return unsupportedReason;
  emitData(out, module.data, options);
  debug?.emitSections(options.target);
  if (options.harden) emitHardenedNote(out);
  emitStackNote(out);
  return buildMachineCode(out, createSymbolPolicy(module, options));
}

/** Precondition: `getUnsupportedReason` returns undefined for every procedure. */
export function compileDirect(module: Module, options: CodegenOptions): MachineCode {
  const code = tryCompileDirect(module, options);
  if (typeof code === 'string') throw new DiagnosticError(createInputError(code));
  return code;
}
