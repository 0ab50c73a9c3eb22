import { linkProgram } from '../../driver/link/link';
import {
  compileAndRun,
  compileText,
  createSettings,
  linkObjects,
  runLlvmTool,
  writeTemporaryFile,
} from '../harness/building';
import { executeProgram, testContext } from '../harness/programs';

const backEnds = [{ llvm: true }, { direct: true }];

describe('--harden', () => {
  const program = (offset) => `
    section "data" { place: word finish; word 0; }
    finish { foreign "C" exit(7) never returns; }
    back() { prim %fetch_add(place + 8, 1); (q, r) = prim %quotrem2u(1, word[place], word[place]); return (q + r); }
    section "data" { callee: word back; }
    main() { (n) = call (word[callee])(); call stg_yieldzh(); jump (word[place] + ${offset}) []; }`;

  async function getExitStatus(options, offset, cpu = 'max') {
    const settings = createSettings({ ...options, target: 'aarch64', harden: true }, 'cmmc');
    const executable = await linkObjects([await compileText(program(offset), settings)], settings);
    return (await executeProgram(executable, [], settings, { QEMU_CPU: cpu })).status;
  }

  test.each([...backEnds, { direct: true, pic: true }])(
    'AArch64 enters entries and return points, and stops a jump past one: %o',
    async (options) => {
      expect(await getExitStatus(options, 0)).toBe(7);
      expect(await getExitStatus(options, 4)).toBe('SIGILL');
      // A processor without BTI shows that nothing else is wrong with that jump.
      expect(await getExitStatus(options, 4, 'cortex-a57')).toBe(7);
    },
  );

  test.each([
    ['x86_64', 'IBT'],
    ['i686', 'IBT'],
    ['aarch64', 'BTI'],
  ])('a program for %s is marked with %s, unless one of its files has no landing pads', async (target, feature) => {
    const settings = createSettings({ target, harden: true, llvm: false });
    const main = await compileText('import f; main() { call f(); foreign "C" puts("ran"); return (3); }', settings);
    for (const harden of [true, false]) {
      const other = writeTemporaryFile(await compileText('f() { return (); }', { ...settings, harden }), '.o');
      const [executable, warnings] = [writeTemporaryFile(''), []];
      await linkProgram(
        [main, other],
        executable,
        settings,
        {},
        { ...testContext, report: ({ message }) => warnings.push(message) },
      );
      expect(warnings).toEqual(harden ? [] : [expect.stringContaining(`${other} was built without them`)]);
      expect((await runLlvmTool('llvm-readelf', '--notes', executable)).includes(feature)).toBe(harden);
      expect(await executeProgram(executable, [], settings)).toMatchObject({ status: 3, stdout: 'ran\n' });
    }
  });

  const switching = `
    pick(n) {
      switch [0 .. 5] (n) {
        ${[0, 1, 2, 3, 4, 5].map((arm) => `case ${arm}: { (r) = call other${arm}(); return (r + n); }`).join('\n')}
      }
    }
    section "data" { wild: word 77; }
    ${[0, 1, 2, 3, 4, 5].map((arm) => `other${arm}() { foreign "C" putchar(${48 + arm}); return (1); }`).join('\n')}
    main() { (r) = call pick(word[wild]); return (r); }`;

  test.each(backEnds)('a jump table keeps its range check: %o', async (backEnd) => {
    expect(await compileAndRun(switching, createSettings({ ...backEnd, harden: true }))).toMatchObject({
      status: 'SIGILL',
      stdout: '',
    });
  });

  test.each([
    ['x86_64', 'endbr64', 'x86 feature: IBT'],
    ['i686', 'endbr32', 'x86 feature: IBT'],
    ['aarch64', 'bti', 'aarch64 feature: BTI'],
  ])('%s has %s at each return point, and an ELF note that declares it', async (target, pad, note) => {
    for (const tables of ['prefix', 'mangler']) {
      const object = writeTemporaryFile(
        await compileText(switching, createSettings({ target, tables, harden: true, level: 0 })),
      );
      expect(await runLlvmTool('llvm-readelf', '--notes', object)).toContain(note);
      const firsts = [
        ...(await runLlvmTool('llvm-objdump', '-d', '--no-show-raw-insn', object)).matchAll(/>:\n.*:\s+(\w+)/g),
      ];
      expect(firsts.filter(([, instruction]) => instruction === pad).length).toBeGreaterThanOrEqual(15);
    }
  });
});

describe('--check-jumps', () => {
  const program = (use) => `
    halve(float64 x) { return (x * 0.5); }
    add(a, b) { return (a + b); }
    section "data" { table: word halve; word add; }
    main() { ${use} }`;
  const halve = '(word[table])';

  test.each([...backEnds, { target: 'thumb' }, { target: 's390x', pic: true }])(
    'stops a wrong jump with both names: %o',
    async (options) => {
      const settings = createSettings({ ...options, checkJumps: true });
      const use = `(float64 h) = call ${halve}(9.0::float64); foreign "C" dprintf(1, "%.1f", h); (float64 g) = call ${halve}(9); return (0);`;
      const { status, stdout, stderr } = await compileAndRun(program(use), settings);
      expect([status, stdout]).toEqual(['SIGABRT', '4.5']);
      expect(stderr).toMatch(/wrong jump: `\w*main` passes \(word\) to `halve`, which expects \(float64\)/);
    },
  );

  test.each(backEnds)('stops a wrong return: %o', async (options) => {
    const use = `(word n) = call ${halve}(9.0::float64); return (n);`;
    const { stderr } = await compileAndRun(program(use), createSettings({ ...options, checkJumps: true }));
    expect(stderr).toMatch(/`halve` passes \(float64\) to a return point in `\w*main`, which expects \(word\)/);
  });

  const words = (count) => Array.from({ length: count }, (_, index) => `a${index}`).join(', ');
  const ones = (count) => new Array(count).fill(1).join(', ');

  // The callee, the call, and the message, or none for a valid program.
  const cases = [
    [`f(${words(12)}) { return (); }`, `call (word[p])(${ones(12)});`],
    [`f(${words(12)}) { return (); }`, `call (word[p])(${ones(11)});`, /passes \((word, ){10}word\) to `f`/],
    [`f(${words(11)}, float32 x) { return (); }`, `call (word[p])(${ones(12)});`, /word, float32\)$/m],
    ['f(a) { return (); }', 'call (word[p])(1, 2);', /passes \(word, word\) to `f`, which expects \(word\)/],
    ['f(a) { return (); }', 'q = f; call q();', /passes \(\) to `f`/],
    ['f(bits32x4 v) { return (); }', 'call (word[p])(%broadcast_bits32x8(1));', /bits256.*bits128/],
    ['f(bits8 a) { return (a); }', 'call (word[p])(1);'],
    [`f() { return (${ones(12)}); }`, 'call (word[p])();', /`f` passes .* to a return point/],
    ['f { R1 = R1 + R1; jump word[Sp] [R1]; }', '(r) = call (word[p])(1);'],
    ['f { float64[p] = D2; return (); }', 'call (word[p])(1);', /expects D2/],
  ];

  test.each(['x86_64', 'i686'])('compares the kinds of all arguments, also those on the stack: %s', async (target) => {
    for (const [callee, call, message] of cases) {
      const text = `${callee} section "data" { p: word f; word 0; } main() { ${call} return (0); }`;
      const { status, stderr } = await compileAndRun(text, createSettings({ target, llvm: false, checkJumps: true }));
      expect({ call, status, stderr }).toEqual(
        message ? { call, status: 'SIGABRT', stderr: expect.stringMatching(message) } : { call, status: 0, stderr: '' },
      );
    }
  });

  test('stops a wrong call of another module’s procedure', async () => {
    const settings = createSettings({ direct: true, checkJumps: true });
    const texts = ['other(a, float64 b) { return (); }', 'import other; main() { call other(1, 2); return (0); }'];
    const objects = await Promise.all(texts.map((text) => compileText(text, settings)));
    expect((await executeProgram(await linkObjects(objects, settings), [], settings)).stderr).toContain(
      'expects (word, float64)',
    );
  });
});
