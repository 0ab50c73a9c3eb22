/** Large byte strings bypass LLVM, and still reach the object unchanged. */
import { targets } from '../../cmm/target';
import { compileModule } from '../../driver/compile';
import { deferLargeLiterals } from '../../llvm-bridge/large-literals';
import { SeededRandom } from '../fuzz/random';
import { compileAndRun, compileText, createSettings } from '../harness/building';
import { lowerText, testContext } from '../harness/programs';

const BYTE_COUNT = 5000;
const random = new SeededRandom(1);
const createBytes = (minimum) =>
  Buffer.from(Array.from({ length: BYTE_COUNT }, () => minimum + random.nextInt(256 - minimum)));
const quoteBytes = (bytes) => `"${[...bytes].map((byte) => `\\${byte.toString(8).padStart(3, '0')}`).join('')}"`;

const [binary, string] = [createBytes(0), createBytes(1)];
const PROGRAM = `
section "rodata" { constant: bits8[${BYTE_COUNT}] ${quoteBytes(binary)}; }
section "data" { mixed: word constant; bits8[${BYTE_COUNT}] ${quoteBytes(binary)}; bits8 9; }
section "cstring" { text: bits8[] ${quoteBytes(string)}; }
section "data" { zeros: bits8[${BYTE_COUNT}] ${quoteBytes(Buffer.alloc(BYTE_COUNT))}; }
sum(word start, word count) {
  word total = 0;
next:
  if (count == 0) { return (total); }
  count = count - 1;
  total = (total * 31 + bits8[start + count]) % 65521;
  goto next;
}
main() {
  (first) = call sum(constant, ${BYTE_COUNT});
  (second) = call sum(mixed + SIZE, ${BYTE_COUNT + 1});
  (third) = call sum(text, ${BYTE_COUNT + 1});
  (fourth) = call sum(zeros, ${BYTE_COUNT});
  // LLVM could fold these loads.
  word known = bits8[constant + 1] + 0;
  word other = bits8[text + 100] + 0;
  foreign "C" printf("%ld %ld %ld %ld %ld %ld", first, second, third, fourth, known, other);
  return (0);
}`.replace(/(bits8\[(start|constant|text) \+ \w+\])/g, '%zxWIDTH($1)');

const getProgram = ({ target: { word } }) => PROGRAM.replace('SIZE', word.bytes).replaceAll('WIDTH', word.bits);
const hashBytes = (bytes) => bytes.reduceRight((total, byte) => (total * 31 + byte) % 65521, 0);
const stdout = [
  hashBytes(binary),
  hashBytes([...binary, 9]),
  hashBytes([...string, 0]),
  0,
  binary[1],
  string[100],
].join(' ');

test.each([{}, { pic: true, splitSections: true }, { target: 'armv7' }, { target: 's390x' }])(
  'a program reads its large literals with %j',
  async (options) => {
    const settings = createSettings(options, 'cmmc');
    expect(await compileAndRun(getProgram(settings), settings)).toMatchObject({ status: 0, stdout });
  },
);

const compileWithIntermediates = (settings, saveIntermediate) =>
  compileModule(lowerText('test.cmm', getProgram(settings), settings), settings, { ...testContext, saveIntermediate });

test.each(targets.filter(({ format }) => format !== 'coff').map(({ name }) => name))(
  'on %s the object equals the one that LLVM makes from the text of the literals',
  async (target) => {
    const settings = createSettings({ target, level: 1 });
    const intermediateTexts = [];
    const expected = await compileWithIntermediates(settings, (_, contents) => intermediateTexts.push(`${contents}`));
    expect(intermediateTexts.join('')).not.toContain('cmmc literal');
    const actual = await compileText(getProgram(settings), settings);
    expect(actual.includes(binary)).toBe(true);
    expect(actual.equals(expected)).toBe(true);
  },
);

test.each(targets.filter(({ format }) => format === 'coff').map(({ name }) => name))(
  'on %s the object has the literals',
  async (target) => {
    const settings = createSettings({ target });
    const object = await compileText(getProgram(settings), settings);
    expect([binary, string, 'cmmc literal'].map((bytes) => object.includes(bytes))).toEqual([true, true, false]);
  },
);

test('LLVM gets only a short marker for each', () => {
  const settings = createSettings({});
  const { data } = deferLargeLiterals(lowerText('test.cmm', getProgram(settings), settings).data);
  const lengths = data.flatMap(({ items }) =>
    items.flatMap((item) => (item.kind === 'bytes' ? item.bytes.length : [])),
  );
  expect(Math.max(...lengths)).toBeLessThan(100);
});

test('assembly for more than 100 MB of literals is an error that names the limit', async () => {
  const settings = createSettings({});
  const module = lowerText('test.cmm', 'section "rodata" { blob: bits8 1; }', settings);
  module.data = [{ ...module.data[0], items: [{ kind: 'bytes', bytes: Buffer.alloc(100_000_001, 1) }] }];
  await expect(compileModule(module, settings, testContext, 'asm')).rejects.toThrow(/the limit .* is 100000000/);
});
