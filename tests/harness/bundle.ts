/** Joins the programs of many tests into one module, because starting LLVM and the linker costs more than a test does. */

import { address, addSymbol, literal } from '../../cmm/ir/construct';
import { encodeInfoTable } from '../../cmm/ir/info-table';
import type { Module, StaticItem } from '../../cmm/ir/ir';
import { linkModules } from '../../cmm/ir/link';
import { mapSymbols } from '../../cmm/ir/symbols';
import { getStaticItemSize, getStaticItemsSize } from '../../cmm/ir/traverse';
import type { CompileSettings } from '../../driver/settings';
import { lowerText } from './programs';

/** The environment variable that holds the number of the program to run. */
export const PROGRAM_INDEX_VARIABLE = 'CMMC_TEST';

/** Adds `prefix` to the names of the symbols that `module` defines for other modules. */
const prefixExports = (module: Module, prefix: string): Module =>
  mapSymbols(module, (symbol) =>
    symbol.linkage === 'local' || symbol.linkage === 'imported' ? symbol : { ...symbol, name: prefix + symbol.name },
  );

/**
 * Adds data that describes each field of each info table, for `audit` below: the entry, the field's offset from it, its size, and
 * whether it is relative, then its expected value or target. A zero ends the list.
 */
function addInfoTableFields(merged: Module, { target }: CompileSettings): Module {
  const { word } = target;
  const items = merged.procs
    .flatMap(({ blocks }) => blocks.flatMap(({ entry }) => entry ?? []))
    .flatMap(({ symbol, table }) =>
      encodeInfoTable(table, symbol, target).flatMap((field, index, fields): StaticItem[] => {
        const size = getStaticItemSize(field);
        const relative = field.kind === 'relative';
        const descriptor = [-getStaticItemsSize(fields.slice(index)), size, Number(relative)].map((value) =>
          literal(word, value),
        );
        const contents: StaticItem[] = relative
          ? [address(word, field.symbol, field.offset)]
          : [field, { kind: 'zeros', count: -size & (word.bytes - 1) }];
        return [address(word, symbol), ...descriptor, ...contents];
      }),
    );
  const symbols = [...merged.symbols];
  const symbol = addSymbol({ symbols }, 'table_fields', 'hidden', 'data');
  const datum = { symbol, section: 'data', align: word.bytes, items: [...items, literal(word, 0)] } as const;
  return { ...merged, symbols, data: [...merged.data, datum] };
}

const generateDispatcher = (count: number, bytes: number): string => `
section "data" { programs: ${Array.from({ length: count }, (_, index) => `word t${index}_main;`).join(' ')} word audit; }

main() {
  (word text) = foreign "C" getenv("${PROGRAM_INDEX_VARIABLE}");
  (word which) = foreign "C" atol(text);
  jump (word[programs + which * ${bytes}])();
}

audit() {
  word row = table_fields;
next:
  word code = word[row];
  if (code == 0) { return (0); }
  word field = code + word[row + ${bytes}];
  word size = word[row + ${2 * bytes}];
  word expected = row + ${4 * bytes};
  if (word[row + ${3 * bytes}] != 0) {
    word distance = word[expected] - code;
    if (size == 4 && bits32[field] != ${bytes === 4 ? 'distance' : '%lobits32(distance)'}) { return (1); }
    if (size == ${bytes} && word[field] != distance) { return (1); }
    size = ${bytes};
  } else {
    (bits32 order) = foreign "C" memcmp(field, expected, size);
    if (order != 0) { return (1); }
  }
  row = expected + ((size + ${bytes - 1}) & ~${bytes - 1});
  goto next;
}
`;

/**
 * Program `i` is the `main` of `modules[i]`. One more program follows them, which reads every info table through its
 * entry address, and exits with 1 unless each is there.
 */
export function bundleModules(modules: readonly Module[], settings: CompileSettings): Module {
  const programs = linkModules(
    modules.map((module, index) => ({ name: `t${index}`, module: prefixExports(module, `t${index}_`) })),
  );
  const dispatcher = generateDispatcher(modules.length, settings.target.word.bytes);
  return linkModules([
    { name: 'programs', module: addInfoTableFields(programs, settings) },
    { name: 'dispatcher', module: lowerText('dispatcher.cmm', dispatcher, settings) },
  ]);
}
