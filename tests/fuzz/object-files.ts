/** The samples, the mutations and the property of the fuzz target for ELF files and archives. */
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { isArchive, readArchive } from '../../object/archive';
import type { BinaryInput } from '../../object/binary-input';
import { parseElf, readDynamicDependencies, readGlobalSymbols } from '../../object/elf-parser';
import { readElfObject } from '../../object/elf-reader';
import { writeElfObject } from '../../object/elf-writer';
import type { MachineCode } from '../../object/machine-code';
import { packageRoot, withTemporaryDirectory } from '../../support/files';
import type { SeededRandom } from './random';

/** Returns objects of both classes and byte orders, a shared library and two archives, in Latin-1. */
export const buildObjectSamples = (): Promise<string[]> =>
  withTemporaryDirectory(async (cwd) => {
    const source = join(packageRoot, 'tests/object/sample.c');
    const objects = ['x86_64-linux-gnu', 'i686-linux-gnu', 'arm-linux-gnueabihf', 's390x-linux-gnu'].map((prefix) => {
      execFileSync(`${prefix}-gcc`, ['-c', '-O1', '-fPIC', '-funwind-tables', source, '-o', `${prefix}.o`], { cwd });
      return `${prefix}.o`;
    });
    execFileSync('x86_64-linux-gnu-gcc', ['-shared', '-Wl,-z,noseparate-code', objects[0], '-o', 'library.so'], {
      cwd,
    });
    execFileSync('ar', ['rcD', 'gnu.a', ...objects.slice(0, 2)], { cwd });
    execFileSync('llvm-ar-22', ['--format=bsd', 'rcD', 'bsd.a', objects[1]], { cwd });
    return [...objects, 'library.so', 'gnu.a', 'bsd.a'].map((name) => readFileSync(join(cwd, name), 'latin1'));
  });

const BOUNDARY_BYTES = [0, 1, 2, 3, 4, 8, 9, 17, 18, 0x20, 0x39, 0x7f, 0x80, 0xf1, 0xff];

/** Overwrites a field of `bytes`, one Latin-1 character each, and preserves all offsets. */
export function overwriteField(bytes: string[], random: SeededRandom): void {
  // The file header and the archive index are at the start, and the section headers at the end.
  const [start, end] = random.pick([
    [0, 200],
    [Math.max(0, bytes.length - 1200), bytes.length],
    [0, bytes.length],
  ]);
  const width = random.pick([1, 1, 1, 2, 4, 8]);
  const offset = Math.floor((start + random.nextInt(end - start)) / width) * width;
  const value = random.nextBoolean(0.7) ? random.pick(BOUNDARY_BYTES) : random.nextInt(256);
  bytes.fill(String.fromCharCode(value), offset, offset + width);
}

function checkRoundTrip(code: MachineCode): void {
  let reread: MachineCode;
  try {
    reread = readElfObject({ name: 'rewritten.o', bytes: writeElfObject(code) });
  } catch (error) {
    throw new Error(`the rewritten object is rejected: ${error}`);
  }
  if (!isDeepStrictEqual(reread, code)) throw new Error('the rewritten object differs from the original');
}

function readElf(input: BinaryInput): void {
  const file = parseElf(input);
  readGlobalSymbols(file);
  readDynamicDependencies(file);
  if (file.isRelocatable) checkRoundTrip(readElfObject(input));
}

/** Runs every reader on `bytes`. An accepted object must survive a write-read round trip. */
export function readObjectFile(bytes: Uint8Array): void {
  const input = { name: 'mutated', bytes };
  for (const member of isArchive(bytes) ? readArchive(input).members : [input]) readElf(member);
}
