/** The archive reader, with ar, nm and readelf as oracles. */
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { isArchive, readArchive } from '../../object/archive';
import { readElfObject } from '../../object/elf-reader';
import { writeElfObject } from '../../object/elf-writer';
import { STT_SECTION, UNDEFINED_SECTION } from '../../object/machine-code';
import { runTool, testDirectory } from '../direct/native';
import { readCheckedObject, readInput } from './readelf';

const listLines = (program, ...args) => runTool(program, args).toString().trim().split('\n');

const listIndexWithNm = (path) => /^Archive index:\n((?:.+\n)*)/m.exec(runTool('nm', ['-s', path]).toString())[1];

const formatIndex = ({ members, symbolIndex }) =>
  symbolIndex.map(({ name, member }) => `${name} in ${members[member].memberName}\n`).join('');

const memberNames = ['short.o', 'odd.txt', 'a long name with größe.o', 'exactly-16-bytes'];

beforeAll(() => {
  for (const [index, name] of memberNames.entries()) {
    if (name === 'odd.txt') writeFileSync(join(testDirectory, name), 'odd');
    else runTool('x86_64-linux-gnu-as', ['-o', name], `.globl f${index}, é${index}; f${index}: é${index}: call g\n`);
  }
  runTool('ar', ['rc', 'gnu.a', ...memberNames]);
});

function expectMembers({ members }) {
  expect(members.map(({ memberName }) => memberName)).toEqual(memberNames);
  for (const { memberName, bytes } of members) expect(Buffer.from(bytes)).toEqual(readInput(memberName).bytes);
}

test('GNU long names, padding and the symbol index', () => {
  const archive = readArchive(readInput('gnu.a'));
  expectMembers(archive);
  expect(formatIndex(archive)).toBe(listIndexWithNm('gnu.a'));
  expect(() => readElfObject(archive.members[1])).toThrow('gnu.a(odd.txt) is truncated or malformed');
});

test('a 64-bit symbol index', () => {
  const env = { ...process.env, SYM64_THRESHOLD: '0' };
  execFileSync('llvm-ar-22', ['rc', 'wide.a', ...memberNames], { cwd: testDirectory, env });
  const input = readInput('wide.a');
  expect(input.bytes.includes('/SYM64/')).toBe(true);
  expectMembers(readArchive(input));
  expect(formatIndex(readArchive(input))).toBe(listIndexWithNm('wide.a'));
});

test.each([
  ['BSD names', 'llvm-ar-22', ['--format=bsd', 'rc']],
  ['no index', 'ar', ['rcS']],
])('an archive with %s', (name, program, args) => {
  runTool(program, [...args, `${name}.a`, ...memberNames]);
  const archive = readArchive(readInput(`${name}.a`));
  expectMembers(archive);
  expect(archive.symbolIndex).toBeUndefined();
});

test('an empty archive has no members, and a thin one is rejected', () => {
  runTool('ar', ['rc', 'empty.a']);
  expect(readArchive(readInput('empty.a')).members).toEqual([]);
  runTool('ar', ['rcT', 'thin.a', 'short.o']);
  expect(isArchive(readInput('thin.a').bytes)).toBe(false);
  expect(() => readArchive(readInput('thin.a'))).toThrow('cannot read thin.a: it is a thin archive');
});

test.each([
  [
    'a size field',
    (text) => text.replace(/\d+ +`\n/, '-1        `\n'),
    /member header at offset 8 does not end with a size/,
  ],
  ['the last member', (text) => text.slice(0, -2), /a member \(\d+ bytes at offset \d+\) exceeds the file size/],
  ['a long name', (text) => text.replace('/0  ', '/999'), /name offset 999, which is not in the table of long names/],
  [
    'the symbol count',
    (text) => `${text.slice(0, 68)}\x7f${text.slice(69)}`,
    /the symbol index has \d+ bytes, too few/,
  ],
  ['a member offset', (text) => `${text.slice(0, 72)}\x01${text.slice(73)}`, /entry 0 .* where no member starts/],
])('corruption of %s is reported', (_, corrupt, message) => {
  const bytes = Buffer.from(corrupt(readInput('gnu.a').bytes.toString('latin1')), 'latin1');
  expect(() => readArchive({ name: 'corrupt.a', bytes })).toThrow(message);
});

test("GHC's base archive agrees with ar, nm and readelf", () => {
  const [directory, library] = listLines('ghc-pkg', 'field', 'base', 'library-dirs,hs-libraries', '--simple-output');
  const path = join(directory, `lib${library}.a`);
  const archive = readArchive({ name: path, bytes: readFileSync(path) });
  expect(archive.members.map(({ memberName }) => memberName)).toEqual(listLines('ar', 't', path));
  expect(formatIndex(archive) === listIndexWithNm(path)).toBe(true);

  const objects = archive.members.map(readElfObject);
  const STT_FILE = 4;
  const actual = objects
    .flatMap(({ symbols }) => symbols.filter(({ type }) => type !== STT_SECTION && type !== STT_FILE))
    .map(({ name, section, value }) => `${name} ${section === UNDEFINED_SECTION ? '' : value.toString(16)}`);
  const expected = listLines('nm', '--no-sort', '--portability', '--quiet', path)
    .filter((line) => !line.endsWith(':'))
    .map((line) => line.replace(/^(\S+) \S ?(\w*).*/, '$1 $2'));
  expect(actual.length).toBeGreaterThan(10_000);
  expect(actual.filter((line, index) => line !== expected[index])).toEqual([]);
  expect(actual.length).toBe(expected.length);

  for (let index = 0; index < objects.length; index += 16) {
    writeFileSync(join(testDirectory, 'member.o'), archive.members[index].bytes);
    const code = readCheckedObject('member.o');
    expect(isDeepStrictEqual(readElfObject({ name: 'rewritten.o', bytes: writeElfObject(code) }), code)).toBe(true);
  }
});
