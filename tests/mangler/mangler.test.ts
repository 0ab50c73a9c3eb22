import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { targets } from '../../cmm/target';
import { mangleAssembly } from '../../mangler/mangle';
import {
  compileAndRun,
  compileText,
  createSettings,
  getProcessOutput,
  runLlvmTool,
  writeTemporaryFile,
} from '../harness/building';

const noRewrites = { tables: undefined, sharedEntries: new Set(), thumbEntries: new Set() };
const createTableRewrites = (...entries) => ({
  ...noRewrites,
  tables: { section: '.tables', suffix: '.t', entries: new Set(entries) },
});
const joinLines = (...texts) => texts.join('\n');

test('a table moves to its label, and the directives of its own symbol are removed', () => {
  const code = ['\t.text', '\t.p2align\t3', '"a \\"b":  # @a', '\tnop'];
  const table = [
    '\t.section\t.tables,"a"',
    '\t.globl\t"a \\"b.t"',
    '"a \\"b.t":',
    '\t.long\t1',
    '\t.ascii\t"x:"',
    '\t.size\t"a \\"b.t", 6',
  ];
  expect(
    mangleAssembly(joinLines(...code, '\t.type\t"a \\"b.t",@object', ...table, '\t.data'), createTableRewrites('a "b')),
  ).toBe(joinLines('\t.text', '\t.p2align\t3', '\t.long\t1', '\t.ascii\t"x:"', '"a \\"b":  # @a', '\tnop', '\t.data'));
});

test('an entry whose table is missing is an error', () => {
  expect(() => mangleAssembly('f:\n\tnop', createTableRewrites('f'))).toThrow('no info table for f');
});

test('only the type of a shared entry changes, and no string does', () => {
  const rest = [
    '\t.type\tg,@function',
    '\t.asciz\t"\\t.type\\tf,@function"',
    '\t.ascii\t"f:"',
    '\t.type\t"f,@function",@function',
  ];
  expect(
    mangleAssembly(joinLines('\t.type\tf,@function', ...rest), { ...noRewrites, sharedEntries: new Set(['f']) }),
  ).toBe(joinLines('\t.type\tf,@object', ...rest));
});

const TABLES = { first_info: [0x11223344, 0x55667788, 0x0a0b0c0d], second_info: [0x0badf00d] };

const program = `
  import elsewhere;
  ${Object.entries(TABLES)
    .map(
      ([name, fields]) =>
        `${name} table { ${fields.map((field) => `bits32 ${field};`).join(' ')} } { jump elsewhere [R1]; }`,
    )
    .join('\n')}
  plain { jump (word[Sp]) [R1]; }`;

/** The bytes of an object's code, and the offset of each symbol in them. */
async function readTextSection(object) {
  const path = writeTemporaryFile(object);
  const dump = await runLlvmTool('llvm-objdump', '--full-contents', '--section=.text', '--section=__text', path);
  const bytes = Buffer.from(
    [...dump.matchAll(/^ \w+ (.{35})/gm)].map(([, hex]) => hex.replaceAll(' ', '')).join(''),
    'hex',
  );
  const listed = [...(await runLlvmTool('llvm-nm', '--defined-only', path)).matchAll(/^(\w+) T _?(\w+)$/gm)];
  return { bytes, symbols: new Map(listed.map(([, offset, name]) => [name, Number.parseInt(offset, 16)])) };
}

function expectTables({ bytes, symbols }, target) {
  for (const [name, fields] of Object.entries(TABLES)) {
    const entry = symbols.get(name);
    const read = (index) =>
      bytes[target.bigEndian ? 'readUInt32BE' : 'readUInt32LE'](entry - 4 * (fields.length - index));
    expect(fields.map((_, index) => read(index))).toEqual(fields);
    expect(entry % target.codeAlignment).toBe(0);
  }
}

test.each(targets)(
  'on $name both table modes give the same layout, with each table before its entry',
  async (target) => {
    const [prefix, mangled] = await Promise.all(
      ['prefix', 'mangler'].map(async (tables) =>
        readTextSection(await compileText(program, createSettings({ target: target.name, tables, level: 0 }))),
      ),
    );
    expectTables(prefix, target);
    expectTables(mangled, target);
    expect([mangled.symbols, mangled.bytes.length]).toEqual([prefix.symbols, prefix.bytes.length]);
  },
);

test.each(targets.filter(({ format }) => format === 'macho'))(
  'the linker for $name keeps tables with their code',
  async (target) => {
    for (const tables of ['prefix', 'mangler']) {
      const object = writeTemporaryFile(
        await compileText(program, createSettings({ target: target.name, tables, level: 0 })),
        '.o',
      );
      const library = writeTemporaryFile('');
      const platform = ['-arch', target.architecture.replace('aarch', 'arm'), '-platform_version', 'macos', '11', '11'];
      const order = ['-order_file', writeTemporaryFile('_plain\n_second_info\n_first_info\n'), '-dead_strip'];
      await getProcessOutput(
        'ld64.lld-22',
        ...platform,
        ...order,
        '-dylib',
        '-undefined',
        'dynamic_lookup',
        object,
        '-o',
        library,
      );
      // A library's code is mapped from the start of its file.
      expectTables({ ...(await readTextSection(readFileSync(library))), bytes: readFileSync(library) }, target);
    }
  },
);

test.each([
  ['aarch64', 'prefix'],
  ['aarch64', 'mangler'],
  ['thumb', 'mangler'],
  ['riscv64', 'mangler'],
])('symbols named like registers or operators assemble on %s with %s', async (target, tables) => {
  const text = readFileSync(join(__dirname, 'odd-names.cmm'), 'utf8');
  expect((await compileAndRun(text, createSettings({ target, tables, level: 0 }))).stdout).toBe('7\n');
});
