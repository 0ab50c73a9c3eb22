import { readFileSync } from 'node:fs';
import { riscv64, x86_64 } from '../../../cmm/target';
import { requireTool } from '../../../driver/toolchain/system';
import { findGhc, readGhcAbi } from '../../../ghc/installation';
import { getRuntimeConstants } from '../../../rts/abi';
import { buildProgram, createFailureResult, createSuccessResult, writeSource } from '../../rts/build';

const hello = writeSource('main() { foreign "C" putchar(89); return (7); }');
const expectedResult = { status: 7, stdout: 'Y', stderr: '' };

test("the layouts are GHC's", () => {
  const theirs = readGhcAbi(findGhc(), false).constants;
  const shared = [...getRuntimeConstants(x86_64)].filter(
    ([name]) => theirs.has(name) && name !== 'RESERVED_STACK_WORDS',
  );
  expect(shared.length).toBeGreaterThan(150);
  expect(shared).toEqual(shared.map(([name]) => [name, theirs.get(name)]));
});

test.each([
  { runtime: 'cmmc' },
  { runtime: 'cmmc', linking: { static: true } },
  { runtime: 'ghc' },
  { runtime: 'none' },
  { runtime: 'none', target: 'aarch64_be' },
])("main's result is the exit status with %j", async (options) => {
  expect(await (await buildProgram([hello], options))()).toEqual(expectedResult);
});

test('a program links the C library statically, unless it needs the shared one', async () => {
  const isDynamic = ({ path }) => readFileSync(path).includes('/ld-linux');
  expect(isDynamic(await buildProgram([hello]))).toBe(false);
  const loading = await buildProgram([
    writeSource('main() { (p) = foreign "C" dlopen("libm.so.6", 1); return (p != 0); }'),
  ]);
  expect([isDynamic(loading), (await loading()).status]).toEqual([true, 1]);
});

test('procedures may have the names of C functions that the runtime does not call', async () => {
  const names = ['read', 'open', 'close', 'qsort', 'strcpy', 'raise', 'collect'];
  const procedures = names.map((name) => `${name}(n) { return (n + 1); }`).join('\n');
  const calls = names.map((name) => `(n) = call ${name}(n);`).join('\n');
  expect(
    (await (await buildProgram([writeSource(`${procedures} main() { n = 0; ${calls} return (n); }`)]))()).status,
  ).toBe(7);
});

test('the same input gives the same executable', async () => {
  const [first, second] = [await buildProgram([hello]), await buildProgram([hello])];
  expect(readFileSync(first.path).equals(readFileSync(second.path))).toBe(true);
});

test('without a runtime, the stack and the heap end with a message', async () => {
  const deep = await buildProgram(
    [writeSource('f(n) { (m) = call f(n + 1); return (m + 1); } main() { jump f(0); }')],
    {
      runtime: 'none',
    },
  );
  expect(await deep()).toEqual(createFailureResult(2, /stack overflow/));
  const greedy = await buildProgram([writeSource('main() { again: HP_CHK_GEN(64); goto again; }')], {
    runtime: 'none',
  });
  expect(await greedy()).toEqual(createFailureResult(251, /heap exhausted/));
});

describe('a C program embeds the runtime', () => {
  const output = createSuccessResult(`654321 threw ${(50 * 51) / 2} 42 13`);

  test('linked with it', async () => {
    const host = await buildProgram(['host.c', 'library.cmm']);
    expect(await host()).toEqual(output);
    expect(await host('+RTS -DS')).toEqual(output);
    expect(await host('deep')).toEqual(createFailureResult(2, /nest too deeply/));
    expect(await host('careless')).toEqual(createFailureResult(254, /mark that call `safe`/));
  });

  test('from a shared library', async () => {
    const library = await buildProgram(['library.cmm'], { pic: true, linking: { shared: true } });
    expect(await (await buildProgram(['host.c', library.path], { pic: true }))()).toEqual(output);
  });
});

describe('several modules', () => {
  const module = writeSource(`constructor Unit = 0;
    local thunk once { foreign "C" putchar(65); return (Unit); }
    use() { unit = eval once; return (); }`);
  const main = writeSource('main() { call use(); foreign "C" performMajorGC() "safe"; call use(); return (0); }');
  const library = async (...files) => (await buildProgram(files, { pic: true, linking: { shared: true } })).path;

  test("a CAF stays alive through another module's procedure", async () => {
    expect(await (await buildProgram([main, module]))()).toEqual(createSuccessResult('A'));
  });

  test('a library that is linked with another shares its runtime', async () => {
    const first = await library('library.cmm');
    const second = await library(module, first);
    expect(await (await buildProgram([main, second, first], { pic: true }))()).toEqual(createSuccessResult('A'));
  });

  test('two libraries with a runtime each are rejected', async () => {
    const libraries = [await library('library.cmm'), await library(module)];
    await expect(buildProgram([main, ...libraries], { pic: true })).rejects.toThrow(/each hold a runtime/);
  });

  test("Cmm that uses a library's tables must be position-independent", async () => {
    await expect(buildProgram([main, module, await library('library.cmm')])).rejects.toThrow(/-fPIC/);
  });
});

describe('an impossible link reports its cause', () => {
  test.each([
    ['f() { return (0); }', {}, /no procedure `main`/],
    ['free() { return (0); } main() { jump free(); }', {}, /defines `free`.*choose another name/],
    ['main() { jump absent(); }', {}, /undefined reference to .absent/],
    ['main() { return (0); }', { target: 'aarch64_be' }, /needs --runtime none/],
    ['main() { return (0); }', { target: 'x86_64-apple-darwin' }, /only objects/],
  ])('%s %j', async (text, options, message) => {
    await expect(buildProgram([writeSource(text)], options)).rejects.toThrow(message);
  });

  test('a missing cross compiler comes with the command that installs it', () => {
    const path = process.env.PATH;
    process.env.PATH = '';
    try {
      expect(() => requireTool('compiler', riscv64)).toThrow(
        'apt-get install gcc-riscv64-linux-gnu libc6-dev-riscv64-cross',
      );
    } finally {
      process.env.PATH = path;
    }
  });
});
