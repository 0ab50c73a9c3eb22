import { mangleAssembly } from '../../mangler/mangle';
import {
  compileAndRun,
  compileText,
  createSettings,
  getProcessOutput,
  linkObjects,
  writeTemporaryFile,
} from '../harness/building';

/** The type, flags and alignment of each section, by name. */
async function readSections(object) {
  const listing = await getProcessOutput('readelf', '-SW', writeTemporaryFile(object));
  const rows = listing.matchAll(/^ +\[ *\d+\] (\S+) +(\S+) +\w+ \w+ (\w+) \w+ +([A-Za-z]*) +\d+ +\d+ +(\d+)$/gm);
  const nonEmpty = [...rows].filter(([, , , size]) => Number.parseInt(size, 16) > 0);
  return nonEmpty.map(([, name, type, , flags, alignment]) => ({ name, type, flags, alignment: Number(alignment) }));
}

const backEndOptions = [{ direct: true }, { llvm: true }, { llvm: true, tables: 'mangler' }];

describe.each([false, true])('named sections with pic=%s', (pic) => {
  // The attributes of the ELF gABI's special sections. Like gcc, PIC makes a constant section with addresses writable.
  const cases = [
    ['custom', 'word 1;', 'PROGBITS WA'],
    ['.data.custom', 'word 0;', 'PROGBITS WA'],
    ['.bss.custom', 'word 0; bits8[] "";', 'NOBITS WA'],
    ['.sbss', 'word[3];', 'NOBITS WA'],
    ['.bssx', 'word 1;', 'PROGBITS WA'],
    ['.rodata.numbers', 'word 1;', 'PROGBITS A'],
    ['.rodata.mixed', 'word 1;', pic ? 'PROGBITS WA' : 'PROGBITS A'],
    ['.rodata.mixed', 'word label0;', pic ? 'PROGBITS WA' : 'PROGBITS A'],
    ['.text.custom', 'word 1;', 'PROGBITS AX'],
    ['.note.custom', 'bits32[3];', 'NOTE A'],
    ['.fini_array.00200', 'word label0;', 'FINI_ARRAY WA'],
  ];
  const text = cases.map(([name, items], index) => `section "${name}" { label${index}: ${items} }`).join('\n');

  test.each(backEndOptions)('have the standard attributes with %j', async (backEnd) => {
    const sections = await readSections(await compileText(text, createSettings({ ...backEnd, pic })));
    const getAttributes = (name) =>
      sections.flatMap((section) => (section.name === name ? `${section.type} ${section.flags}` : []));
    expect(cases.map(([name]) => [name, getAttributes(name)])).toEqual(cases.map(([name, , flags]) => [name, [flags]]));
  });
});

test.each(backEndOptions)('an address in a constant section needs no text relocation with %j', async (backEnd) => {
  const text = `section ".rodata.table" { first: word second; } section ".rodata" { second: word third; }
    section "rodata" { third: word 9; } main() { return (word[word[word[first]]]); }`;
  const settings = createSettings({ ...backEnd, pic: true });
  expect(
    await getProcessOutput('readelf', '-d', await linkObjects([await compileText(text, settings)], settings)),
  ).not.toMatch('TEXTREL');
  expect((await compileAndRun(text, settings)).status).toBe(9);
  await expect(compileText('section ".text.table" { self: word self; }', settings)).rejects.toThrow('text relocation');
});

test.each(['x86_64', 'aarch64-apple-darwin'])(
  'assembly for %s keeps unreferenced data of a named section',
  async (target) => {
    const assembly = await compileText(
      'local section "registry" { entry1: word 123456789; }',
      createSettings({ target }),
      'asm',
    );
    expect(assembly.toString()).toMatch(/registry.*123456789/s);
  },
);

describe("vector code needs no more than the 16-byte alignment of GHC's runtime linker", () => {
  const text = `
    section "data" { shared: bits32x16 7; }
    addConstant(p) {
      bits32x16 step = %insert(%insert(%broadcast_bits32x16(1), 5, 3), 9, 14);
      bits32x16[p] = step;
      bits32x8[p + 64] = %insert(%broadcast_bits32x8(2), 6, 5);
      bits32x16[shared] = bits32x16[p + 128];
      return ();
    }`;
  const loop = `fill(a, n) { i = 0; next: if (i >= n) { return (); } word[a + i * 8] = i; i = i + 1; goto next; }`;

  test.each([
    [loop, {}],
    [text, { features: '+avx' }],
    [text + loop, { cpu: 'x86-64-v3', pic: true }],
    [text + loop, { cpu: 'x86-64-v4' }],
  ])('case %#', async (source, options) => {
    const object = await compileText(source, createSettings(options));
    const pools = (await readSections(object)).filter(({ name }) => /^\.rodata\.cst(32|64)/.test(name));
    expect(new Set(pools.map(({ alignment }) => alignment))).toEqual(new Set([16]));
    const instructions = (
      await getProcessOutput('objdump', '-d', '--no-show-raw-insn', writeTemporaryFile(object))
    ).split('\n');
    const wideAccesses = instructions.filter((line) => /%[yz]mm/.test(line) && line.includes('('));
    expect(wideAccesses).not.toEqual([]);
    expect(wideAccesses.filter((line) => /vmov(ap|dqa|nt)/.test(line))).toEqual([]);
  });

  test('the mangler keeps moves between registers, 128-bit moves and strings', () => {
    const unchanged = ['\tvmovaps\t%ymm0, %ymm1', '\tvmovdqa\t(%rax), %xmm0', '\t.ascii\t"\tvmovaps\t(%rax), %ymm0"'];
    const rewrites = { tables: undefined, sharedEntries: new Set(), thumbEntries: new Set(), wideVectors: true };
    const output = mangleAssembly([...unchanged, '\tvmovdqa64\t%zmm1, shared {%k1}'].join('\n'), rewrites);
    expect(output.split('\n')).toEqual([...unchanged, '\tvmovdqu64\t%zmm1, shared {%k1}']);
  });
});

test('AVX2 is not used if leaf 7 is beyond the highest CPUID leaf', async () => {
  const text = `section "bss" { cells: word[64]; }
    fill(a, n) { i = 0; next: if (i >= n) { return (); } word[a + i * 8] = i; i = i + 1; goto next; }
    main() { (n) = foreign "C" atol("64"); call fill(cells, n); foreign "C" printf("%ld", word[cells + 504]); return (0); }`;
  const settings = createSettings({});
  const executable = await linkObjects([await compileText(text, settings)], settings);
  // Above its highest leaf, 4, the processor returns that leaf's data, whose EBX has the bit of AVX2 set.
  expect(await getProcessOutput('qemu-x86_64', '-cpu', 'SandyBridge,level=4', executable)).toBe('63');
});
