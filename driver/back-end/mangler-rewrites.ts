/** Decides what the mangler must do to the assembly of some procedures. */
import type { EntryPoint, Module } from '../../cmm/ir/ir';
import { getSectionClass } from '../../cmm/ir/sections';
import { getProcEntry } from '../../cmm/ir/traverse';
import { TABLE_SECTION, TABLE_SUFFIX } from '../../llvm-bridge/emit/statics';
import { getLlvmMachine } from '../../llvm-bridge/machines';
import type { LlvmPin } from '../../llvm-bridge/pins';
import type { ManglerRewrites } from '../../mangler/mangle';
import type { CompileSettings } from '../settings';

/** The procedures have been split at their proc points. Undefined if `llc` may write the object itself. */
export function selectManglerRewrites(
  { procs, data }: Pick<Module, 'procs' | 'data'>,
  hasKernels: boolean,
  { tables, pic, target, debug, cpu, features }: CompileSettings,
  pin?: LlvmPin,
): ManglerRewrites | undefined {
  const prefix = target.format === 'macho' ? '_' : '';
  const getSymbolNames = (entries: readonly EntryPoint[]): Set<string> =>
    new Set(entries.map(({ symbol }) => prefix + symbol.name));
  const entries = procs.map(getProcEntry).filter(({ table }) => table !== undefined);
  // On Arm the linker needs a function's type, to switch between Arm and Thumb on the way to it.
  const retypes = pic && target.format === 'elf' && target.architecture !== 'arm';
  const shared = retypes ? entries.filter(({ symbol }) => symbol.linkage === 'exported') : [];
  const thumb = getLlvmMachine(target).thumb ? entries : [];
  const differences = pin?.lacksWideDifferences.includes(target.architecture);
  const debugRanges = debug && target.format === 'elf';
  const isX86 = target.architecture === 'x86_64' || target.architecture === 'i686';
  // A portable build compiles each kernel for AVX2 too.
  const wideVectors =
    isX86 &&
    target.format === 'elf' &&
    (hasKernels || cpu !== undefined || features.some((feature) => /^\+(avx|fma|xop|vaes|vpclmul)/.test(feature)));
  // Only the assembler, not llc, gives a section of data the flags that its name implies.
  const hasExecutableData = data.some(({ section }) => getSectionClass(section) === 'executable');
  const needsAssembly = differences || debugRanges || wideVectors || hasExecutableData;
  if (tables === 'prefix' && !needsAssembly && shared.length + thumb.length === 0) return undefined;
  return {
    tables:
      tables === 'mangler'
        ? { section: TABLE_SECTION, suffix: TABLE_SUFFIX, entries: getSymbolNames(entries) }
        : undefined,
    sharedEntries: getSymbolNames(shared),
    thumbEntries: getSymbolNames(thumb),
    differences,
    debugRanges,
    wideVectors,
  };
}
