import fc from 'fast-check';
import { addSymbol, literal } from '../../../cmm/ir/construct';
import { InfoTableDecoder } from '../../../cmm/ir/decode-info-table';
import {
  encodeInfoTable,
  forEachFieldSymbol,
  getHalfWord,
  getMaxSmallBitmapWords,
  mapInfoTable,
  prependTableItems,
} from '../../../cmm/ir/info-table';
import { createInfoTableAbi } from '../../../cmm/ir/info-table-abi';
import { getStaticItemSize } from '../../../cmm/ir/traverse';
import { bits16, bits32, bits64, float64 } from '../../../cmm/ir/types';
import { findInfoTableViolations } from '../../../cmm/ir/verify-info-table';
import { findTarget, x86_64 } from '../../../cmm/target';
import { createRuntimeAbi } from '../../../rts/abi';

const symbolOwner = { symbols: [], procs: [], data: [] };
const [base, slowEntry] = ['f_info', 'f_slow'].map((name) => addSymbol(symbolOwner, name, 'local', 'code'));
const dataSymbols = ['a', 'b', 'c'].map((name) => addSymbol(symbolOwner, name, 'local', 'data'));
const { constants } = createRuntimeAbi(x86_64, 'cmmc');

const createAbi = (target, profiling) => createInfoTableAbi({ ...createRuntimeAbi(target, 'cmmc'), profiling });
const createRelative = (type, symbol, offset = 0) => ({ kind: 'relative', type, symbol, offset, base });

/** Generates valid standard tables of every closure class. */
function generateTable(target, hasProfilingFields) {
  const data = fc.constantFrom(...dataSymbols);
  const optionalData = fc.option(data, { nil: undefined, freq: 2 });
  const halfWord = fc.integer({ min: 0, max: 2 ** (target.word.bits / 2) - 1 });
  const createRecord = (fields) => fc.record(fields, { noNullPrototype: true });
  const createNode = (kind, fields) => createRecord({ kind: fc.constant(kind), ...fields });
  const pickConstant = (...names) => fc.constantFrom(...names.map((name) => constants.get(name)));
  const none = fc.constant(undefined);
  const payload = createNode('payload', { pointerCount: halfWord, nonPointerCount: halfWord });
  const largeBitmap = createNode('largeBitmap', { symbol: data });
  const smallBitmap = fc.nat(getMaxSmallBitmapWords(target.word)).chain((count) =>
    createNode('smallBitmap', {
      wordCount: fc.constant(count),
      nonPointerMask: fc.bigInt(0n, 2n ** BigInt(count) - 1n),
    }),
  );
  const createFunction = (patterns, bitmap) =>
    createNode('function', {
      arity: halfWord,
      argumentPattern: pickConstant(...patterns),
      generic: bitmap ? createRecord({ bitmap, slowEntry: fc.constant(slowEntry) }) : none,
    });
  const createTable = (typeNames, layout, srt, extra) =>
    createNode('standard', {
      closureType: pickConstant(...typeNames),
      layout,
      srt,
      extra,
      profiling: hasProfilingFields ? createRecord({ typeName: optionalData, description: optionalData }) : none,
      hasNarrowOffsets: fc.constant(false),
      prefix: fc.subarray([literal(target.word, 7), createRelative(bits32, dataSymbols[0])]),
    });
  return fc.oneof(
    createTable(['THUNK', 'THUNK_STATIC', 'IND'], payload, optionalData, none),
    createTable(['THUNK_SELECTOR'], createNode('selector', { wordOffset: halfWord }), none, none),
    createTable(['RET_SMALL', 'UPDATE_FRAME'], smallBitmap, optionalData, none),
    createTable(['RET_BIG'], largeBitmap, optionalData, none),
    createTable(
      ['CONSTR', 'CONSTR_1_1'],
      payload,
      none,
      createNode('constructor', { tag: halfWord, description: data }),
    ),
    createTable(['FUN', 'FUN_STATIC'], payload, optionalData, createFunction(['ARG_NONE', 'ARG_PP'])),
    createTable(['FUN'], payload, optionalData, createFunction(['ARG_GEN'], smallBitmap)),
    createTable(['FUN'], payload, optionalData, createFunction(['ARG_GEN_BIG'], largeBitmap)),
  );
}

/** The contents of `items` in memory: one element for each byte of a literal, and one for each relocation. */
const toMemoryImage = (items, target) =>
  items.flatMap((item) => {
    if (item.kind === 'relative') return `${item.type.name} ${item.symbol.name}+${item.offset}`;
    const bytes = Array.from({ length: getStaticItemSize(item) }, (_, index) =>
      BigInt.asUintN(8, (item.value ?? 0n) >> BigInt(8 * index)),
    );
    return target.bigEndian ? bytes.reverse() : bytes;
  });

const configurations = ['x86_64-linux-gnu', 'i686-linux-gnu', 'aarch64-linux-gnu', 's390x-linux-gnu'].flatMap((name) =>
  [false, true].map((profiling) => ({ target: findTarget(name), profiling })),
);

describe.each(configurations)('$target.name, profiling: $profiling', ({ target, profiling }) => {
  const abi = createAbi(target, profiling);
  const decoder = new InfoTableDecoder(target, abi);

  test('a valid table decodes from its encoding, which refers to exactly the visited and mapped symbols', () => {
    const property = fc.property(generateTable(target, profiling), (table) => {
      expect(findInfoTableViolations(table, target, abi)).toEqual([]);
      const items = encodeInfoTable(table, base, target);
      expect(decoder.decodeTable(items, base)).toEqual(table);

      const visitedNames = [];
      forEachFieldSymbol(table, ({ name }) => visitedNames.push(name));
      const encodedNames = items.slice(table.prefix.length).flatMap(({ symbol }) => symbol?.name ?? []);
      expect(visitedNames.sort()).toEqual(encodedNames.sort());

      const renameSymbol = (symbol) => ({ ...symbol, name: `${symbol.name}.renamed` });
      const renameItem = (item) => (item.symbol ? { ...item, symbol: renameSymbol(item.symbol) } : item);
      expect(encodeInfoTable(mapInfoTable(table, renameSymbol, renameItem), base, target)).toEqual(
        items.map(renameItem),
      );
    });
    fc.assert(property, { seed: 1, numRuns: 150 });
  });

  test('decoding and encoding preserve the bytes and relocations of a mutated table', () => {
    const type = fc.constantFrom(bits16, bits32, bits64, target.word, getHalfWord(target.word));
    const item = fc.oneof(
      fc.tuple(type, fc.oneof(fc.integer({ min: -1, max: 35 }), fc.bigInt())).map((args) => literal(...args)),
      fc.tuple(type, fc.constantFrom(...dataSymbols), fc.nat(1)).map((args) => createRelative(...args)),
      fc.constantFrom({ kind: 'zeros', count: 4 }, literal(float64, 0), literal(bits32, 0), literal(target.word, 0)),
    );
    const mutation = fc.tuple(fc.nat(10), fc.nat(2), fc.array(item, { maxLength: 2 }));
    const kindCounts = { standard: 0, raw: 0 };
    const property = fc.property(generateTable(target, profiling), mutation, (table, [index, deleteCount, added]) => {
      const original = encodeInfoTable(table, base, target);
      const items = original.toSpliced(index % original.length, deleteCount, ...added);
      const decoded = decoder.decodeTable(items, base);
      expect(toMemoryImage(encodeInfoTable(decoded, base, target), target)).toEqual(toMemoryImage(items, target));
      if (decoded !== undefined) kindCounts[decoded.kind]++;
    });
    fc.assert(property, { seed: 1, numRuns: 600 });
    expect(Math.min(kindCounts.standard, kindCounts.raw)).toBeGreaterThan(50);
  });

  test("the fields are at the offsets that the runtime's structures give them", () => {
    const offsets = createRuntimeAbi(target, 'cmmc').constants;
    const table = {
      ...thunkTable,
      closureType: constants.get('FUN'),
      layout: { kind: 'payload', pointerCount: 101, nonPointerCount: 102 },
      extra: { ...genericFunction, arity: 103 },
    };
    const fieldByOffset = new Map();
    let offset = -offsets.get('SIZEOF_StgFunInfoExtraRev');
    for (const item of encodeInfoTable(table, base, target)) {
      fieldByOffset.set(offset, item.symbol ?? Number(item.value));
      offset += getStaticItemSize(item);
    }
    const getStandardField = (name) => fieldByOffset.get(offsets.get(`OFFSET_StgInfoTable_${name}`));
    const getFunctionField = (name) =>
      fieldByOffset.get(offsets.get(`OFFSET_StgFunInfoExtraRev_${name}`) - offsets.get('SIZEOF_StgFunInfoExtraRev'));
    expect(['ptrs', 'nptrs', 'type'].map(getStandardField)).toEqual([101, 102, constants.get('FUN')]);
    expect(['slow_apply_offset', 'bitmap', 'arity'].map(getFunctionField)).toEqual([
      slowEntry,
      (0b10 << offsets.get('BITMAP_BITS_SHIFT')) | 2,
      103,
    ]);
  });
});

const thunkTable = {
  kind: 'standard',
  closureType: constants.get('THUNK'),
  layout: { kind: 'payload', pointerCount: 1, nonPointerCount: 0 },
  srt: undefined,
  extra: undefined,
  profiling: undefined,
  hasNarrowOffsets: false,
  prefix: [],
};
const createBitmap = (wordCount, nonPointerMask) => ({ kind: 'smallBitmap', wordCount, nonPointerMask });
const genericFunction = {
  kind: 'function',
  arity: 2,
  argumentPattern: constants.get('ARG_GEN'),
  generic: { bitmap: createBitmap(2, 0b10n), slowEntry },
};
const constructorFields = { kind: 'constructor', tag: 0, description: dataSymbols[0] };

test.each([
  ['0 is not a closure type', 'INVALID_OBJECT', {}],
  ['has the class function, but the fields are of the class other', 'FUN', {}],
  ['has the class largeFrame', 'RET_BIG', { layout: createBitmap(0, 0n) }],
  ['the pointer count is -1', 'THUNK', { layout: { ...thunkTable.layout, pointerCount: -1 } }],
  ['small bitmap is 59, outside the range 0 to 58', 'RET_SMALL', { layout: createBitmap(59, 0n) }],
  ['the bitmap mask 4 does not fit in 2 bits', 'RET_SMALL', { layout: createBitmap(2, 4n) }],
  ['the SRT `f_slow` is code, not data', 'THUNK', { srt: slowEntry }],
  ['a constructor has the SRT `a`', 'CONSTR', { extra: constructorFields, srt: dataSymbols[0] }],
  ['a constructor has the layout smallBitmap', 'CONSTR', { extra: constructorFields, layout: createBitmap(0, 0n) }],
  ['the constructor tag is 4294967296', 'CONSTR', { extra: { ...constructorFields, tag: 2 ** 32 } }],
  ['needs smallBitmap, but the table has no bitmap', 'FUN', { extra: { ...genericFunction, generic: undefined } }],
  ['the runtime has no profiling fields', 'THUNK', { profiling: { typeName: undefined, description: undefined } }],
])('the verifier reports: %s', (message, typeName, fields) => {
  const table = { ...thunkTable, closureType: constants.get(typeName), ...fields };
  expect(findInfoTableViolations(table, x86_64, createAbi(x86_64, false))).toEqual([expect.stringContaining(message)]);
});

test('prepended items precede the fields, and leave the structure intact', () => {
  const marker = literal(bits32, 7);
  expect(prependTableItems(thunkTable, [marker])).toEqual({ ...thunkTable, prefix: [marker] });
  expect(prependTableItems(undefined, [marker])).toEqual({ kind: 'raw', items: [marker] });
});
