/** The descriptor of the installed GHC's series. The oracle is the info tables in that GHC's static libraries. */
import { findGhc, readGhcAbi } from '../../ghc/installation';
import { findGhcSeries, supportedSeries } from '../../ghc/series/supported';
import { createGhcProject } from './project';

const { library, constants } = readGhcAbi(findGhc(), false);

/** Links a C program that prints the expressions of each info table, in which `table` is its address. */
function readInfoTables(symbols: string[], expressions: string[]) {
  const format = expressions.map(() => '%d').join(' ');
  const values = expressions.map((expression) => `(int)(${expression})`).join(', ');
  const { ghc, run, path } = createGhcProject({
    'tables.c': `#include <stdio.h>
#include "Rts.h"
${symbols.map((symbol) => `extern const char ${symbol}[];`).join('\n')}
static void print_table(const StgInfoTable *table) { printf("${format}\\n", ${values}); }
int main(void) { ${symbols.map((symbol) => `print_table((const StgInfoTable *)${symbol});`).join('\n')} }
`,
  });
  ghc('tables.c -no-hs-main -o tables');
  const lines = run(path('tables')).trimEnd().split('\n');
  return Object.fromEntries(symbols.map((symbol, index) => [symbol, lines[index].split(' ').map(Number)]));
}

test('each library function exists, with its arity and with pointer or unboxed arguments as described', () => {
  const expected = library.functions.map(({ symbol, arity, semantics }) => {
    const pattern = (semantics.operands === 'unboxed' ? 'N' : 'P').repeat(arity);
    return [`${symbol}_info`, [arity, constants.get(`ARG_${pattern}`)]];
  });
  const fields = ['arity', 'fun_type'].map((field) => `FUN_INFO_PTR_TO_STRUCT(table)->f.${field}`);
  const symbols = expected.map(([symbol]) => symbol);
  expect(Object.entries(readInfoTables(symbols, fields))).toEqual(expected);
});

test('each library constructor exists, with its tag and its numbers of pointer and unboxed fields', () => {
  // GHC pads a constructor without fields to one word.
  const expected = Object.entries(library.constructors).map(([name, { symbol, pointerTag }]) => [
    `${symbol}_con_info`,
    [pointerTag - 1, ...(name === 'cons' ? [2, 0] : [0, 1])],
  ]);
  const fields = ['srt', 'layout.payload.ptrs', 'layout.payload.nptrs'].map(
    (field) => `INFO_PTR_TO_STRUCT(table)->${field}`,
  );
  const symbols = expected.map(([symbol]) => symbol);
  expect(Object.entries(readInfoTables(symbols, fields))).toEqual(expected);
});

test.each(supportedSeries)('GHC $name relies on no specialisation (`$s`) and no numbered symbol', ({ library }) => {
  const symbols = [...library.functions, ...Object.values(library.constructors)].map(({ symbol }) => symbol);
  expect(symbols.filter((symbol) => /zds|\d$/.test(symbol))).toEqual([]);
});

test.each([
  ['9.0.2', '9.0'],
  ['9.0.1', undefined],
  ['9.0.2.20211225', undefined],
  ['8.10.7', undefined],
  ['19.0.2', undefined],
])('version %s belongs to the series %s', (version, name) => {
  expect(findGhcSeries(version)?.name).toBe(name);
});
