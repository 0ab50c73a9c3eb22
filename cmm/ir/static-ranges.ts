/** Describes a module's writable static data to cmmc's runtime. rts/start/exports.c passes these sections to it. */

import type { CodegenOptions } from '../options';
import { getRuntime } from '../runtime';
import { address, addSymbol, literal } from './construct';
import type { DataDefinition, Module } from './ir';
import { hasAddressItem, isStaticClosure, isWritableSection } from './sections';
import { getStaticItemsSize } from './traverse';

/** The words that the collector traces. */
export const ROOTS_SECTION = 'cmmc_roots';
/** The words that the checking mode searches for heap pointers. */
const NON_ROOTS_SECTION = 'cmmc_non_roots';
/** The SRT of each exported symbol. */
export const EXPORTS_SECTION = 'cmmc_srts';

/** Returns `input` plus the two range sections, which list the address and word count of each writable datum. */
export function addStaticRanges(
  input: Module,
  { abi, target: { word, format }, splitSections }: CodegenOptions,
): Module {
  if (!getRuntime(abi).collector?.tracesStaticRoots || format !== 'elf') return input;
  const module = { ...input, symbols: [...input.symbols], data: [...input.data] };
  const addRanges = (section: string, members: readonly DataDefinition[]): void => {
    const items = members.flatMap(({ symbol, items: contents }) => {
      const wordCount = Math.floor(getStaticItemsSize(contents) / word.bytes);
      return wordCount === 0 ? [] : [address(word, symbol), literal(word, wordCount)];
    });
    if (items.length === 0) return;
    const symbol = addSymbol(module, `${section}..ranges`, 'local', 'data');
    module.data.push({ symbol, section: { named: section }, align: word.bytes, items });
  };
  const isCheckable = (datum: DataDefinition): boolean =>
    !datum.roots &&
    isWritableSection(datum.section) &&
    !isStaticClosure(datum) &&
    (typeof datum.section === 'string' || datum.section.named !== EXPORTS_SECTION) &&
    // A range keeps its datum from `--gc-sections`, and with it all the code that the datum refers to.
    !(splitSections && hasAddressItem(datum.items));
  addRanges(
    ROOTS_SECTION,
    input.data.filter(({ roots }) => roots),
  );
  addRanges(NON_ROOTS_SECTION, input.data.filter(isCheckable));
  return module;
}
