/** The ELF files, as linkers and the dynamic loader see them. */
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { address, addSymbol, literal } from '../../cmm/ir/construct';
import { bits64 } from '../../cmm/ir/types';
import { x86_64 } from '../../cmm/target';
import { compileDirect } from '../../direct/compile';
import { writeElfObject } from '../../object/elf-writer';
import {
  createCodeOptions,
  directTargets,
  executeProgram,
  linkWithHarness,
  runGcc,
  runModule,
  runTool,
  testDirectory,
  writeObject,
} from '../direct/native';
import { lowerText } from '../harness/programs';
import { readCheckedObject } from './readelf';

const runReadelf = (...args) => runTool('llvm-readelf-22', ['--wide', ...args]).toString();
const addData = (module, name, section, items, linkage = 'local') => {
  const symbol = module.symbols.find((known) => known.name === name) ?? addSymbol(module, name, linkage, 'data');
  symbol.linkage = linkage;
  module.data.push({ symbol, section, align: section === 'cstring' ? 1 : 8, items });
  return symbol;
};

/** Adds a 12-byte info table to the first procedure, whose last field refers to `target`. */
function addTable(module, target) {
  const { blocks } = module.procs[0];
  const { symbol } = blocks[0].entry;
  const relative = { kind: 'relative', type: bits64, symbol: target, offset: 8, base: symbol };
  blocks[0].entry = { symbol, table: { kind: 'raw', items: [{ kind: 'zeros', count: 4 }, relative] } };
}

describe.each(directTargets)('$name', (target) => {
  const createLibrary = (options) => {
    const text = 'answer { word[R1] = word[shared + 8]; R1 = R1 + 8; jump (word[Sp]) [R1]; }';
    const module = lowerText('library.cmm', text, options);
    addTable(module, addData(module, 'shared', 'data', [literal(bits64, 1), literal(bits64, 42)], 'exported'));
    return module;
  };
  const clientSource = `start {
    word[R1] = word[answer + word[answer - 8]]; word[R1 + 8] = answer & 7; word[R1 + 16] = word[shared];
    R1 = R1 + 24; jump answer [R1]; }`;

  test('a table in a shared library precedes the address that a client resolves', () => {
    const options = createCodeOptions(target, { pic: true });
    runGcc(
      target,
      '-shared',
      '-Wl,-z,text',
      writeObject(createLibrary(options), options, 'library.o'),
      '-o',
      'libanswer.so',
    );
    linkWithHarness([writeObject(lowerText('user.cmm', clientSource, options), options), 'libanswer.so'], options);
    expect(executeProgram(options)).toEqual([42n, 0n, 1n, 42n]);
    expect(runReadelf('--dyn-syms', 'libanswer.so')).toMatch(/OBJECT\s+GLOBAL\s+DEFAULT\s+\d+ answer/);
    expect(runReadelf('--relocs', 'program')).not.toMatch(/(JUMP_SLOT|COPY).*(answer|shared)/);
  });

  test('split sections let the linker drop what is not used', () => {
    const options = createCodeOptions(target, { splitSections: true, debug: true });
    const unused = 'section "data" { idle_data: word idle_code; } idle_code { jump (word[idle_data]) []; }';
    const objects = [
      writeObject(createLibrary(options), options, 'library.o'),
      writeObject(lowerText('user.cmm', clientSource + unused, options), options),
    ];
    linkWithHarness([...objects, '-Wl,--gc-sections'], options);
    expect(executeProgram(options)).toEqual([42n, 0n, 1n, 42n]);
    expect(runReadelf('--syms', 'module.o')).toContain('idle_code');
    expect(runReadelf('--syms', 'program')).not.toContain('idle_');
  });

  test('strings are merged, but never split at a NUL byte; .bss occupies no file space', () => {
    const options = createCodeOptions(target, { pic: true });
    const text = `start {
      word[R1] = first - second; word[R1 + 8] = %zx64(bits8[broken + 3]); word[R1 + 16] = word[zeroed + 39999992];
      word[R1 + 24] = %zx64(bits8[word[pointers]]); R1 = R1 + 32; jump (word[Sp]) [R1]; }`;
    const module = lowerText('test.cmm', text, options);
    const createStringItems = (contents) => [{ kind: 'bytes', bytes: Buffer.from(contents) }];
    const first = addData(module, 'first', 'cstring', createStringItems('ab\0'));
    addData(module, 'broken', 'cstring', createStringItems('ab\0cd\0'));
    addData(module, 'second', 'cstring', createStringItems('ab\0'));
    addData(module, 'zeroed', 'bss', [{ kind: 'zeros', count: 4e7 }]);
    addData(module, 'pointers', 'rodata', [address(bits64, first, 1)]);
    expect(runModule(module, options)).toEqual([0n, 99n, 0n, 98n]);
    expect(statSync(join(testDirectory, 'module.o')).size).toBeLessThan(4096);
  });

  test('the same module gives the same bytes, with names of any kind', () => {
    const options = createCodeOptions(target, { debug: true, harden: true });
    const module = createLibrary(options);
    addData(module, 'größe "$x"', 'data', [literal(bits64, 1)], 'hidden');
    const code = compileDirect(module, options);
    expect(writeElfObject(compileDirect(module, options))).toEqual(writeElfObject(code));
    expect(readCheckedObject(writeObject(module, options))).toEqual(code);
    const listing = runReadelf('--syms', '--notes', writeObject(module, options));
    expect(listing).toMatch(/8 OBJECT\s+GLOBAL\s+HIDDEN\s+\d+ größe "\$x"\n/);
    expect(listing).toMatch(/x86 feature: IBT|aarch64 feature: BTI/);
  });
});

test('extended section numbering', () => {
  const options = createCodeOptions(x86_64, { splitSections: true });
  const module = lowerText(
    'test.cmm',
    'start { word[R1] = word[word[last]]; R1 = R1 + 8; jump (word[Sp]) [R1]; }',
    options,
  );
  let symbol = module.symbols[0];
  for (let index = 0; index < 66000; index++) {
    symbol = addSymbol(module, `d${index}`, 'exported', 'data');
    module.data.push({ symbol, section: 'data', align: 8, items: [literal(bits64, index)] });
  }
  addData(module, 'last', 'data', [address(bits64, symbol)]);
  linkWithHarness([writeObject(module, options), '-fuse-ld=lld', '-B/usr/lib/llvm-22/bin'], options);
  expect(executeProgram(options)).toEqual([65999n]);
});
