import fc from 'fast-check';
import { AnalysisCache } from '../../../cmm/analysis/cache';
import { compileModule } from '../../../driver/compile';
import { findGhc, readGhcAbi } from '../../../ghc/installation';
import { vectoriseModule } from '../../../optimiser/vectorise/vectorise';
import { createSettings, getProcessOutput, linkObjects } from '../../harness/building';
import { executeProgram, interpretModules, lowerText } from '../../harness/programs';
import { createLoopProgram, loopArbitrary } from './loops';

async function compileText(text, options) {
  const settings = createSettings(options, 'cmmc');
  const remarks = new Map();
  const context = { jobs: 2, onLoopRemark: (name, message) => remarks.set(name, message) };
  const object = await compileModule(lowerText('loops.cmm', text, settings), settings, context);
  return { settings, remarks, object };
}

const run = async ({ object, settings }) =>
  executeProgram(
    await linkObjects([object], { ...settings, backEnd: 'direct', cpu: undefined, features: [] }),
    [],
    settings,
  );

const seeds = (process.env.LOOP_SEEDS ?? '1 2').split(' ').map(Number);

test.each(seeds)('generated array loops match the interpreter (seed %i)', async (seed) => {
  const bodies = fc.sample(loopArbitrary, { seed, numRuns: 50, unbiased: true });
  const text = createLoopProgram(bodies);
  const built = await compileText(text, { llvm: seed % 2 === 1 });
  const expected = await interpretModules([lowerText('loops.cmm', text, built.settings)], built.settings, 1e8);
  expect(expected).toMatchObject({ status: 0, stderr: '' });
  const actual = await run(built);
  const lines = actual.stdout.split('\n');
  expect(bodies[expected.stdout.split('\n').findIndex((line, index) => line !== lines[index])]).toBeUndefined();
  expect(actual).toEqual(expected);
  expect([...built.remarks.values()].filter((message) => message === 'a loop was vectorised').length).toBeGreaterThan(
    20,
  );
});

const createArrayLoop = (body) => `
f(word a, word b, word n) {
  word i = 0;
  word total = 0;
iteration:
  if (%ge(i, n)) { return (total); }
  ${body}
  i = i + 1;
  goto iteration;
}`;

test.each([
  ['if (i >= word[b]) { return (0); } total = total + %zx64(bits8[a + i]);', /was vectorised/],
  ['if (bits8[a + i] == 0) { return (i); }', /was vectorised/],
  ['bits32[b + 4 * i] = bits32[a + i * 4] * 3;', /was vectorised/],
  ['total = total * 31 + word[a + i * 8];', /has a dependence between iterations/],
  ['total = total + word[a + word[b + i * 8]];', /addresses without a constant stride/],
  ['word[a + i * 8] = n / word[b + i * 8];', /division/],
  ['foreign "C" putchar(bits32[a + i * 4]);', /calls C/],
  ['(s) = prim %sin64(float64[a + i * 8]); float64[b + i * 8] = s;', /needs --fast-math/],
])('the remark on `%s`', async (body, remark) => {
  expect((await compileText(createArrayLoop(body), {})).remarks.get('f')).toMatch(remark);
});

test('a limit is not loaded from a closure that the kernel does not allocate', async () => {
  const settings = createSettings({}, 'cmmc');
  const text = `pragma private_stack;
section "data" { cells: word[64]; }
section "data" { far: word 0; word 60; }
section "data" { slot: word fill; }
fill(word fresh) {
  word i = 0;
iteration:
  Hp = Hp + 16;
  word[Hp] = 30;
  word box = far;
  if (fresh != 0) { box = Hp - 8; }
  if (i >= word[box + 8]) { return (i); }
  word[cells + i * 8] = i;
  i = i + 1;
  if (i < 64) { goto iteration; }
  return (i);
}
main() {
  word[Hp + 16] = 60;
  (word last) = call (word[slot])(1);
  foreign "C" printf("%ld", last);
  return (0);
}`;
  const ghcSettings = { ...settings, abi: readGhcAbi(findGhc(), false) };
  const { module, kernels } = vectoriseModule(lowerText('limit.cmm', text, settings), ghcSettings, new AnalysisCache());
  const combined = { ...module, procs: [...module.procs, ...kernels] };
  expect(await interpretModules([combined], { ...settings, kernels })).toMatchObject({ status: 0, stdout: '30' });
});

test('a portable build has both widths of vector, and a build for one processor only that one', async () => {
  const text = createArrayLoop('bits32[b + i * 4] = bits32[a + i * 4] + 3;');
  const compileToAssembly = async (cpu) => {
    const settings = createSettings({ cpu }, 'cmmc');
    return Buffer.from(
      await compileModule(lowerText('f.cmm', text, settings), settings, { jobs: 1 }, 'asm'),
    ).toString();
  };
  const detectFeatures = (code) => [/\tpaddd/, /vpaddd.*ymm/, /cpuid/].map((pattern) => pattern.test(code));
  expect(detectFeatures(await compileToAssembly(undefined))).toEqual([true, true, true]);
  expect(detectFeatures(await compileToAssembly('x86-64-v3'))).toEqual([false, true, false]);
  expect(detectFeatures(await compileToAssembly('x86-64'))).toEqual([true, false, false]);
});

test('a search reads nothing past the page where it ends, and a processor without AVX2 gets the baseline', async () => {
  const text = `${createArrayLoop('if (bits8[a + i] == 0) { return (i); }')}
main() {
  (word pages) = foreign "C" mmap(0, 12288, 3, 34, -1, 0);
  foreign "C" mprotect(pages + 8192, 4096, 0);
  foreign "C" memset(pages, 1, 8191);
  (word found) = call f(pages + 77, 0, 1000000);
  foreign "C" printf("%ld", found);
  return (0);
}`;
  const { object, settings } = await compileText(text, {});
  const executable = await linkObjects([object], { ...settings, backEnd: 'direct' });
  expect(await executeProgram(executable, [], settings)).toMatchObject({ status: 0, stdout: `${8191 - 77}` });
  expect(await getProcessOutput('qemu-x86_64', '-cpu', 'Nehalem', executable, '+RTS', '-M64m')).toBe(`${8191 - 77}`);
});
