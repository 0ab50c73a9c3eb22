import { readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { FIRST_DEFINITION_CHUNK, FORMAT_VERSION, MAGIC, MAX_EXPR_DEPTH } from '../../../cmm/ir/binary/format';
import { BinaryModuleReader } from '../../../cmm/ir/binary/reader';
import { assembleChunks, encodeChunks, writeBinaryModule } from '../../../cmm/ir/binary/writer';
import { apply, assign, goto, register } from '../../../cmm/ir/construct';
import { linkModules } from '../../../cmm/ir/link';
import { R } from '../../../cmm/ir/registers';
import { bits64 } from '../../../cmm/ir/types';
import { aarch64, i686, x86_64 } from '../../../cmm/target';
import { findTests, hasDirective, isApplicable } from '../../harness/expectations';
import { allWays } from '../../harness/ways';
import { createModuleArbitrary } from '../frontend/any-module';
import { compileText, createSettings } from '../frontend/compile';

const settings = createSettings();

const openReader = (bytes, platform = settings) => new BinaryModuleReader(bytes, 'm.cmmir', platform);

function expectRoundTrip(module, platform) {
  const decoded = openReader(writeBinaryModule(module, platform), platform).readModule();
  // `toEqual` is slower, but treats an absent optional field as undefined and shows the difference.
  if (!isDeepStrictEqual(decoded, module)) expect(decoded).toEqual(module);
}

const sample = compileText(`
  section "data" { counter: word 42; }
  first(word n) { (word m) = call second(n); return (m + word[counter]); }
  second(word n) { foreign "C" puts("text"); return (n * 3); }`);
const sampleBytes = Buffer.from(writeBinaryModule(sample, settings));

const replaceFirstBlock = (fields) => {
  const [proc, ...otherProcs] = sample.procs;
  return {
    ...sample,
    procs: [{ ...proc, blocks: proc.blocks.with(0, { ...proc.blocks[0], ...fields }) }, ...otherProcs],
  };
};

test.each([x86_64, i686])('any module for $name round-trips', (target) => {
  const platform = createSettings(target);
  fc.assert(
    fc.property(createModuleArbitrary(target), (module) => expectRoundTrip(module, platform)),
    { seed: 1, numRuns: 200, endOnFailure: true },
  );
});

test('the IR of the file tests round-trips, with debug information and checked jumps', () => {
  const cases = findTests()
    .filter((fileTest) => !hasDirective(fileTest, 'error'))
    .map((fileTest) => [readFileSync(fileTest.path, 'utf8'), allWays.find((way) => isApplicable(fileTest, way))])
    .filter(([text]) => !/^#/m.test(text));
  expect(cases.length).toBeGreaterThan(10);
  for (const [text, { target }] of cases) {
    const platform = { ...createSettings(target), debug: true, checkJumps: true };
    expectRoundTrip(compileText(text, platform), platform);
  }
});

test('a linked module keeps the origins and the non-ASCII names of its symbols', () => {
  const module = compileText('local $"\ufeffa😀"() { return (0); } local $"\ufeffa😁"() { return (0); }');
  expectRoundTrip(linkModules(['é.cmm', 'b.cmm'].map((name) => ({ name, module }))), settings);
});

test('symbols and single definitions are read without the other chunks', () => {
  const bytes = Buffer.from(sampleBytes);
  bytes[bytes.indexOf(encodeChunks(sample, settings)[FIRST_DEFINITION_CHUNK + 1])] ^= 1;
  const reader = openReader(bytes);
  const findSymbol = (expectedName) => reader.getSymbols().find(({ name }) => name === expectedName);
  expect(reader.getSymbols()).toEqual(sample.symbols);
  const proc = reader.readProc(findSymbol('first'));
  expect(proc).toEqual(sample.procs[0]);
  expect(proc.blocks[0].entry.symbol).toBe(findSymbol('first'));
  expect(reader.readProc(proc.blocks.findLast(({ entry }) => entry).entry.symbol)).toEqual(proc);
  expect(reader.readData(findSymbol('counter'))).toMatchObject({ items: [{ value: 42n }] });
  expect(reader.readProc(findSymbol('puts'))).toBeUndefined();
  expect(reader.readProc(findSymbol('counter'))).toBeUndefined();
  expect(reader.readData(findSymbol('first'))).toBeUndefined();
  expect(() => reader.readProc(findSymbol('second'))).toThrow(
    'm.cmmir is corrupt: in procedure 1, the checksum does not match the contents',
  );
});

test('every changed byte, every truncation and trailing bytes are rejected', () => {
  const variants = [...sampleBytes.keys()].flatMap((offset) => [
    sampleBytes.with(offset, sampleBytes[offset] ^ (1 << (offset % 8))),
    sampleBytes.subarray(0, offset),
  ]);
  for (const bytes of [...variants, Buffer.concat([sampleBytes, Buffer.of(0)])])
    expect(() => openReader(bytes).readModule()).toThrow(/^m\.cmmir (is corrupt|is not in|has IR format version)/);
});

test('another version, target or ABI is rejected before any chunk is read', () => {
  expect(() => openReader(sampleBytes.with(MAGIC.length, FORMAT_VERSION + 1))).toThrow(
    `has IR format version ${FORMAT_VERSION + 1}, but this cmmc reads version ${FORMAT_VERSION}`,
  );
  expect(() => openReader(sampleBytes, createSettings(aarch64))).toThrow(
    'is IR for the target x86_64-linux-gnu, not aarch64-linux-gnu',
  );
  const constants = new Map(settings.abi.constants).set('RET_SMALL', 99);
  for (const change of [{ constants }, { profiling: true }, { runtime: 'none' }])
    expect(() => openReader(sampleBytes, { ...settings, abi: { ...settings.abi, ...change } })).toThrow(
      'another runtime',
    );
});

test('invalid IR with valid checksums is an error in the input', () => {
  const bytes = writeBinaryModule(replaceFirstBlock({ terminator: goto(99) }), settings);
  expect(() => openReader(bytes).readModule()).toThrow(/^m\.cmmir is corrupt: .*block 99 is out of range/);
  expect(() => openReader(assembleChunks([], 1, settings))).toThrow('0 chunks cannot hold 1 procedures');
});

test('the writer and the reader have the same limit on the depth of an expression', () => {
  const r1 = register(bits64, R[0]);
  const createModule = (depth) => {
    let value = r1;
    for (let level = 1; level < depth; level++) value = apply(bits64, 'neg', [value]);
    return replaceFirstBlock({ body: [...sample.procs[0].blocks[0].body, assign(r1, value)] });
  };
  const bytes = writeBinaryModule(createModule(MAX_EXPR_DEPTH), settings);
  expect(writeBinaryModule(openReader(bytes).readModule(), settings)).toEqual(bytes);
  expect(() => writeBinaryModule(createModule(MAX_EXPR_DEPTH + 1), settings)).toThrow('limits expressions to a depth');
});
