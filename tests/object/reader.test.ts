/** The ELF reader and writer, with GNU readelf and the linker as oracles. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { parseElf, readDynamicDependencies, readGlobalSymbols } from '../../object/elf-parser';
import { readElfObject } from '../../object/elf-reader';
import { writeElfObject } from '../../object/elf-writer';
import { runTool, testDirectory } from '../direct/native';
import { readCheckedObject, readInput } from './readelf';

const samplePath = join(__dirname, 'sample.c');

/** Checks the file `name` and its rewritten copy, `rewritten.o`, against readelf and against each other. */
function checkRoundTrip(name) {
  const code = readCheckedObject(name);
  writeFileSync(join(testDirectory, 'rewritten.o'), writeElfObject(code));
  expect(isDeepStrictEqual(readCheckedObject('rewritten.o'), code)).toBe(true);
  return code;
}

function assemble(source, name = 'assembled.o') {
  runTool('x86_64-linux-gnu-as', ['-o', name], `${source}\n`);
  return name;
}

test.each([
  'x86_64-linux-gnu',
  'i686-linux-gnu',
  'aarch64-linux-gnu',
  'arm-linux-gnueabihf',
  'riscv64-linux-gnu',
  's390x-linux-gnu',
])('an object of gcc for %s agrees with readelf, and links to the same executable once rewritten', (prefix) => {
  runTool(`${prefix}-gcc`, ['-c', '-O1', '-g', '-fPIC', '-ffunction-sections', samplePath, '-o', 'sample.o']);
  checkRoundTrip('sample.o');
  const [original, rewritten] = ['sample', 'rewritten'].map((name) => {
    runTool(`${prefix}-gcc`, ['-Wl,--fatal-warnings,--build-id=none', `${name}.o`, '-o', name]);
    return readInput(name).bytes;
  });
  expect(rewritten.equals(original)).toBe(true);
});

const llvmSource = `
  $shared = comdat any
  @table = global [2 x ptr] [ptr @shared, ptr getelementptr (i8, ptr @outside, i32 -12)]
  @outside = external global i8
  @annotation = global ptr @caller, section "metadata", !associated !{ptr @caller}
  declare i32 @external(ptr)
  define linkonce_odr i32 @shared() comdat { %r = call i32 @external(ptr @table)  ret i32 %r }
  define i32 @caller() { %r = call i32 @shared()  ret i32 %r }`;

test.each([
  ['x86_64-linux-gnu', 62, 8, false],
  ['aarch64_be-linux-gnu', 183, 8, true],
  ['powerpc64le-linux-gnu', 21, 8, false],
  ['powerpc-linux-gnu', 20, 4, true],
  ['armeb-linux-gnueabi', 40, 4, true],
  ['riscv32-linux-gnu', 243, 4, false],
])(
  'an object of llc for %s agrees with readelf, with groups and linked sections',
  (triple, machine, wordBytes, bigEndian) => {
    runTool('llc-22', [`-mtriple=${triple}`, '-filetype=obj', '-addrsig', '-o', 'llvm.o'], llvmSource);
    const { format, sections, symbols } = checkRoundTrip('llvm.o');
    expect(format).toMatchObject({ machine, wordBytes, bigEndian });
    const { group } = sections.find(({ name }) => name === '.group');
    expect(symbols[group.signature].name).toBe('shared');
    expect(sections[sections.find(({ name }) => name === 'metadata').link].name).toBe('.text');
  },
);

test('values and addends beyond 2^53 are exact', () => {
  const source = '.globl top; .set top, 0xfedcba9876543211; .data; .quad x + 0x7edcba9876543211, x - 0x100000001';
  const { sections, symbols } = checkRoundTrip(assemble(source));
  expect(symbols.find(({ name }) => name === 'top').value).toBe(0xfedcba9876543211n);
  const { relocations } = sections.find(({ name }) => name === '.data');
  expect(relocations.map(({ addend }) => addend)).toEqual([0x7edcba9876543211n, -0x100000001]);
});

test('extended section numbering', () => {
  const lines = Array.from({ length: 65_400 }, (_, index) => `.section s${index},"a"`);
  const { sections, symbols } = checkRoundTrip(assemble([...lines, '.globl last; last: .quad last, .'].join('\n')));
  expect(sections[symbols.find(({ name }) => name === 'last').section].name).toBe('s65399');
});

test('the dynamic symbols and dependencies of a shared library agree with nm and the link options', () => {
  const options = ['-shared', '-fPIC', '-Wl,--no-as-needed,-rpath,/one:$ORIGIN/two', '-lm'];
  runTool('i686-linux-gnu-gcc', [samplePath, ...options, '-o', 'libsample.so']);
  const file = parseElf(readInput('libsample.so'));
  const listing = runTool('nm', ['-D', '-p', '-j', '--without-symbol-versions', 'libsample.so']).toString();
  expect(readGlobalSymbols(file).map(({ name }) => name)).toEqual(listing.trim().split('\n'));
  expect(readDynamicDependencies(file)).toEqual({
    dependencies: expect.arrayContaining(['libm.so.6', 'libc.so.6']),
    runPaths: ['/one', '$ORIGIN/two'],
  });
  expect(() => readElfObject(file)).toThrow('cannot read libsample.so: it is not a relocatable object');
});

describe('invalid input', () => {
  let bytes: Buffer;
  let sections = {};
  beforeAll(() => {
    const input = readInput(assemble('.globl f; f: call g; ret', 'valid.o'));
    bytes = input.bytes;
    sections = Object.fromEntries(parseElf(input).sections.map((section) => [section.name, section]));
  });
  const getHeaderOffset = (name) => Number(bytes.readBigUInt64LE(40)) + 64 * sections[name].index;

  // The offsets are those of Elf64_Ehdr, Elf64_Shdr, Elf64_Sym and Elf64_Rela in the gABI.
  test.each([
    [() => 1, 0, /does not start with the ELF magic number/],
    [() => 4, 3, /the ELF class is 3, expected 1 or 2/],
    [() => 5, 0, /the data encoding is 0/],
    [() => 47, 0x80, /the section header table .* exceeds the file size/],
    [() => 58, 40, /the section header size is 40, expected 64/],
    [() => 62, 1, /the ELF header refers to section 1, which is not a string table/],
    [() => getHeaderOffset('.text') + 2, 1, /has no NUL-terminated string at offset 655\d\d/],
    [() => getHeaderOffset('.text') + 34, 1, /section 1 \(\.text\) \(65542 bytes at offset 64\) exceeds/],
    [() => getHeaderOffset('.text') + 48, 3, /alignment of section 1 \(\.text\) is 3, expected a power of two/],
    [() => getHeaderOffset('.rela.text') + 32, 23, /23, is not a multiple of its entry size, 24/],
    [() => getHeaderOffset('.rela.text') + 44, 99, /\(\.rela\.text\) refers to section 99, expected 1 to \d/],
    [
      () => getHeaderOffset('.rela.text') + 7,
      0x40,
      /cannot read .*\(\.rela\.text\) has the unsupported type 0x40000004/,
    ],
    [
      () => sections['.symtab'].offset + 24 + 4,
      0,
      /symbol 1 has binding 0, but the non-local symbols start at index 1/,
    ],
    [() => sections['.symtab'].offset + 24 + 6, 99, /symbol 1 refers to section 99/],
    [() => sections['.strtab'].offset + 1, 0xe9, /\(\.strtab\) holds a name that is not UTF-8/],
    [() => sections['.rela.text'].offset, 7, /has a relocation at offset 7, but only 6 bytes/],
    [() => sections['.rela.text'].offset + 12, 3, /refers to symbol 3, but the last is 2/],
  ])('corruption %# is reported', (getOffset, byte, message) => {
    const corrupt = Buffer.from(bytes);
    corrupt[getOffset()] = byte;
    expect(() => readElfObject({ name: 'corrupt.o', bytes: corrupt })).toThrow(message);
  });

  test('every truncation is reported', () => {
    for (let length = 0; length < bytes.length; length++)
      expect(() => readElfObject({ name: 'short.o', bytes: bytes.subarray(0, length) })).toThrow(
        'short.o is truncated or malformed',
      );
  });
});
