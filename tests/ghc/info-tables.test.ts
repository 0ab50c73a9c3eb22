/** Compares info tables with GHC's: their fields with its `-ddump-cmm`, and their encoding with its object's bytes. */
import { encodeInfoTable } from '../../cmm/ir/info-table';
import type { Module } from '../../cmm/ir/ir';
import { printModule } from '../../cmm/ir/print';
import { getStaticItemSize, getStaticItemsSize } from '../../cmm/ir/traverse';
import { verifyModule } from '../../cmm/ir/verify';
import { x86_64 } from '../../cmm/target';
import { resolveAbi } from '../../driver/abi';
import { resolveSettings } from '../../driver/options';
import { decodeModule } from '../../ghc/decode';
import { readRequest } from '../../ghc/request';
import { lowerText } from '../harness/programs';
import { createGhcProject } from './project';

/** More words than a small bitmap describes. Every third one is not a pointer. */
const largeIndices = Array.from({ length: 62 }, (_, index) => index);
const formatLarge = (formatOne, separator) =>
  largeIndices.map((index) => formatOne(`a${index}`, index % 3 === 0)).join(separator);

const haskellSource = `{-# LANGUAGE MagicHash #-}
module Tables where
import GHC.Exts
data Shape = Empty | Pair Shape Int# Shape | Wide Double# Int# Int#
cached :: [Int]
cached = reverse [1 .. 1000]
{-# NOINLINE cached #-}
capture :: Int# -> [Int] -> Maybe (Int -> [Int])
capture n rest = Just (\\x -> x : I# n : rest ++ cached)
generic :: Shape -> Double# -> Int# -> Shape
generic Empty x n = Wide x n n
generic shape _ n = case length cached of I# i -> Pair shape (n +# i) shape
large :: (Int -> Bool) -> ${formatLarge((_, isWord) => (isWord ? 'Int#' : 'Int'), ' -> ')} -> [Int]
large test ${formatLarge((name) => name, ' ')} =
  if test 0 then [${formatLarge((name, isWord) => (isWord ? `I# ${name}` : name), ', ')}] else cached
`;

const cmmSource = `#include "Cmm.h"
INFO_TABLE(thunk, 2, 1, THUNK, "thunk", "Type") { jump next []; }
INFO_TABLE(indirection, 1, 0, IND, "indirection", "Type") { jump next []; }
INFO_TABLE_SELECTOR(selector, 3, THUNK_SELECTOR, "selector", "Type") { jump next []; }
INFO_TABLE_CONSTR(pair, 2, 0, 5, CONSTR_2_0, "pair", "Type") { jump next []; }
INFO_TABLE_FUN(lambda, 3, 1, FUN, "lambda", "Type", ARG_PN) { jump next []; }
INFO_TABLE_RET(frame, RET_SMALL, W_ info, P_ a, W_ b, P_ c) return () { jump next(); }
INFO_TABLE_RET(big, RET_BIG, W_ info, ${formatLarge((name, isWord) => `${isWord ? 'W_' : 'P_'} ${name}`, ', ')})
  return () { jump next(); }
`;

const getEntries = (module) => module.procs.flatMap(({ blocks }) => blocks.flatMap(({ entry }) => entry ?? []));

/** Formats each table as `-ddump-cmm` does, without the labels that contain GHC's uniques. */
function formatTables(module, abi) {
  const getItems = (symbol) => module.data.find((data) => data.symbol === symbol).items;
  const getBytes = (symbol) => Buffer.from(getItems(symbol)[0].bytes.subarray(0, -1));
  const formatBitmap = (bitmap) => {
    const [wordCount, ...masks] =
      bitmap.kind === 'largeBitmap'
        ? getItems(bitmap.symbol).map(({ value }) => value)
        : [bitmap.wordCount, bitmap.nonPointerMask];
    const isNonPointer = (index) => (masks[index >> 6] >> BigInt(index & 63)) & 1n;
    return `[${Array.from({ length: Number(wordCount) }, (_, index) => (isNonPointer(index) ? 'True' : 'False')).join(', ')}]`;
  };
  const formatExtra = (extra) => {
    if (extra === undefined) return 'Thunk';
    if (extra.kind === 'constructor') return `Con {tag: ${extra.tag} descr:"${getBytes(extra.description)}"}`;
    const pattern = extra.generic ? `ArgGen ${formatBitmap(extra.generic.bitmap)}` : `ArgSpec ${extra.argumentPattern}`;
    return `Fun {arity: ${extra.arity} fun_type: ${pattern}}`;
  };
  const staticTypes = ['FUN_STATIC', 'THUNK_STATIC'].map((name) => abi.constants.get(name));
  return getEntries(module).flatMap(({ table }) => {
    if (table === undefined) return [];
    const { closureType, layout, extra, profiling, srt } = table;
    const heapFields = () => [
      staticTypes.includes(closureType) && 'static',
      layout.pointerCount && `${layout.pointerCount} ptrs`,
      layout.nonPointerCount && `${layout.nonPointerCount} nonptrs`,
      `{ ${formatExtra(extra)} }`,
    ];
    const fields = [
      ...(layout.kind === 'payload' ? ['HeapRep', ...heapFields()] : ['StackRep', formatBitmap(layout)]),
      profiling?.typeName && `type: [${getBytes(profiling.typeName).join()}]`,
      profiling?.description && `desc: ${removeUniques(getBytes(profiling.description))}`,
      `srt: ${srt ? 'Just' : 'Nothing'}`,
    ];
    return fields.filter(Boolean).join(' ');
  });
}

const removeUniques = (description) => description.toString().replace(/sat_\w+/, 'sat');

const parseDumpedTables = (dump) =>
  Array.from(dump.replace(/\s+/g, ' ').matchAll(/ rep: (.*? srt: (?:Just|Nothing))/g), ([, fields]) =>
    fields.replace(/desc: (\[[\d,]*\])/, (_, bytes) => `desc: ${removeUniques(Buffer.from(JSON.parse(bytes)))}`),
  );

/** The bytes before each exported entry of `module` in `object`. Relative offsets depend on code size, and are masked. */
function readTableBytes({ run, read }, object, module) {
  run('objcopy', `-O binary -j .text ${object} text.bin`);
  const [text, symbols] = [read('text.bin'), run('nm', object)];
  const exported = getEntries(module).filter(({ symbol, table }) => table && symbol.linkage === 'exported');
  return exported.map(({ symbol, table }) => {
    const items = encodeInfoTable(table, symbol, x86_64);
    const entryOffset = Number.parseInt(new RegExp(`^(\\w+) . ${symbol.name}$`, 'm').exec(symbols)[1], 16);
    let offset = entryOffset - getStaticItemsSize(items);
    const fields = items.map((item) => {
      const start = offset;
      offset += getStaticItemSize(item);
      return item.kind === 'relative' ? 'offset' : text.toString('hex', start, offset);
    });
    return `${symbol.name}: ${fields.join(' ')}`;
  });
}

describe.each([
  ['without profiling', '', ''],
  ['with profiling', '-prof', '.p'],
])('%s', (_, wayFlag, waySuffix) => {
  const abi = resolveAbi(x86_64, 'ghc', wayFlag !== '');
  const settings = resolveSettings({}, abi);
  const directory = createGhcProject({ 'Tables.hs': haskellSource, 'Forms.cmm': cmmSource });
  let decodedModule: Module;

  beforeAll(() => {
    directory.ghc(`-O -c Tables.hs ${wayFlag} -o ghc.o -ddump-cmm -ddump-to-file -ddump-file-prefix=Tables.`);
    directory.cmmcGhc(`-O -c Tables.hs ${wayFlag} -o direct.o -fforce-recomp --cmmc-direct --cmmc-keep=.`);
    const { cmm, name } = readRequest(directory.read(`Tables${waySuffix}.handover`));
    decodedModule = decodeModule(cmm, name, abi);
  });

  test('the decoded fields are those that GHC dumps', () => {
    const expected = parseDumpedTables(directory.read('Tables.dump-cmm').toString());
    for (const pattern of [/Con \{/, /ArgSpec/, /ArgGen/, /ArgGen.{300}/, /StackRep.{300}/, /Thunk.*Just/])
      expect(expected).toContainEqual(expect.stringMatching(pattern));
    expect(formatTables(decodedModule, abi).sort()).toEqual(expected.sort());
    expect(verifyModule(decodedModule, x86_64, abi)).toEqual([]);
  });

  test('the tables survive printing and parsing', () => {
    const parsed = lowerText('Tables.cmm', printModule(decodedModule, x86_64), settings);
    expect(getEntries(parsed).map(({ table }) => table)).toEqual(getEntries(decodedModule).map(({ table }) => table));
  });

  test('both back ends emit the bytes that GHC emits', () => {
    directory.cmmcGhc(`-O -c Tables.hs ${wayFlag} -o llvm.o -fforce-recomp --cmmc-llvm`);
    const expected = readTableBytes(directory, 'ghc.o', decodedModule);
    expect(expected.length).toBeGreaterThanOrEqual(7);
    for (const object of ['direct.o', 'llvm.o'])
      expect(readTableBytes(directory, object, decodedModule)).toEqual(expected);
  });

  test('the INFO_TABLE forms have the bytes that GHC emits', () => {
    directory.ghc(`-c Forms.cmm ${wayFlag} -o forms-ghc.o`);
    directory.cmmcGhc(`-c Forms.cmm ${wayFlag} -o forms.o --cmmc-keep=kept`);
    const forms = lowerText('Forms.cmm', directory.read(`kept/Forms${waySuffix}.cmm`).toString(), settings);
    expect(getEntries(forms).map(({ table }) => table.kind)).toEqual(new Array(7).fill('standard'));
    expect(readTableBytes(directory, 'forms.o', forms)).toEqual(readTableBytes(directory, 'forms-ghc.o', forms));
  });
});
