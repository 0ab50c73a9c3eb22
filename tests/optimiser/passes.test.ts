/** The passes on Cmm text. The oracle is the interpreter on the unoptimised module. */

import { AnalysisCache } from '../../cmm/analysis/cache';
import { hasLoop } from '../../cmm/analysis/graph';
import { printModule } from '../../cmm/ir/print';
import { simplifyProcCfg } from '../../cmm/ir/simplify-cfg';
import { getProcEntry } from '../../cmm/ir/traverse';
import { resolveSettings, resolveTarget } from '../../driver/options';
import { getCounterCount } from '../../optimiser/instrumentation/profile';
import { mergeHeapChecks } from '../../optimiser/lazy/heap-checks';
import { optimiseModule as runOptimiser } from '../../optimiser/pipeline';
import { eliminateDeadCode } from '../../optimiser/scalar/dead-code';
import { createRuntimeAbi } from '../../rts/abi';
import { withTemporaryDirectory } from '../../support/files';
import { compileObjects, executeProgram, interpretModules, linkExecutable, lowerText } from '../harness/programs';
import { generateRecursivePrograms } from './recursive';

const createSettings = (target = 'x86_64-linux-gnu', options = {}) =>
  resolveSettings({ target, level: 2, verifyEach: true, ...options }, createRuntimeAbi(resolveTarget(target), 'cmmc'));
const settings = createSettings();
const { word } = settings.target;

const optimise = (module, options, counters?) => runOptimiser(module, { ...options, counters }).module;
const parseModule = (text, targetSettings = settings) => lowerText('test.cmm', text, targetSettings);
const findProc = ({ procs }, name) => procs.find((proc) => getProcEntry(proc).symbol.name === name);
/** Omits the declarations, which list the symbols of the entire module. */
const printProc = (module, name) =>
  printModule({ ...module, procs: [findProc(module, name)], data: [] }, settings.target).replace(/^declare .*\n/gm, '');
const countMatches = (text, pattern) => text.match(pattern)?.length ?? 0;

/** A profile in which all code is hot and no branch is biased removes every limit on code growth. */
const optimiseWithHotProfile = (module, targetSettings = settings) =>
  optimise(
    module,
    targetSettings,
    new Array(getCounterCount(module)).fill(0).map((_, index) => (index % 2 ? 1e6 : 2e6)),
  );

const runHeapPasses = (module) => ({
  ...module,
  procs: module.procs.map((proc) =>
    eliminateDeadCode(
      simplifyProcCfg(mergeHeapChecks(proc, word), () => false),
      new AnalysisCache(),
    ),
  ),
});

async function expectSame(before, after, targetSettings = settings) {
  const expected = await interpretModules([before], targetSettings);
  expect(expected).toMatchObject({ status: 0, stderr: '' });
  expect(expected.stdout).not.toBe('');
  expect(await interpretModules([after], targetSettings)).toEqual(expected);
  return expected;
}

const createPrintingMain = (call) =>
  `main() { (word answer) = call ${call}; foreign "C" printf("%ld\\n", answer); return (0); }`;

describe('generated recursive programs', () => {
  const createSeeds = (first, length) => Array.from({ length }, (_, index) => first + index);

  test.each(['x86_64-linux-gnu', 'i686-linux-gnu', 's390x-linux-gnu'])(
    'preserve their behaviour on %s',
    async (target) => {
      const targetSettings = createSettings(target);
      let changedCount = 0;
      for (const seed of createSeeds(target.length * 100, 15)) {
        const module = parseModule(generateRecursivePrograms([seed]), targetSettings);
        const withoutProfile = optimise(module, targetSettings);
        changedCount += module.procs.filter(
          ({ blocks }, index) => withoutProfile.procs[index].blocks.length > blocks.length,
        ).length;
        await expectSame(module, withoutProfile, targetSettings);
        await expectSame(module, optimiseWithHotProfile(module, targetSettings), targetSettings);
      }
      expect(changedCount).toBeGreaterThan(10);
    },
  );

  test.each([{ direct: true }, { llvm: true }])('survive a collection at each allocation with %j', async (backEnd) => {
    const module = parseModule(generateRecursivePrograms(createSeeds(1, backEnd.llvm ? 5 : 40)));
    const optimised = runHeapPasses(optimiseWithHotProfile(module));
    const expected = await expectSame(module, optimised);
    const plain = createSettings(undefined, { ...backEnd, level: 0 });
    await withTemporaryDirectory(async (directory) => {
      const program = await linkExecutable(await compileObjects([optimised], plain, directory), plain, directory);
      expect(await executeProgram(program, ['+RTS', '-DS'], plain)).toEqual(expected);
    });
  });
});

describe('each pass', () => {
  test('a tail call of itself becomes a loop, in a direct build too', async () => {
    const module = parseModule(`total(word n, word sum) { if (n == 0) { return (sum); } jump total(n - 1, sum + n); }
      ${createPrintingMain('total(100, 0)')}`);
    const after = optimise(module, { ...settings, backEnd: 'direct' });
    expect([module, after].map((each) => hasLoop(findProc(each, 'total')))).toEqual([false, true]);
    expect((await expectSame(module, after)).stdout).toBe('5050\n');
  });

  test('a recursion is inlined, and returns by branches', async () => {
    const module = parseModule(`fib(word n) {
        if (n < 2) { return (n); }
        (a) = call fib(n - 1); (b) = call fib(n - 2); return (a + b);
      }
      ${createPrintingMain('fib(15)')}`);
    const after = optimise(module, settings);
    expect([module, after].map((each) => hasLoop(findProc(each, 'fib')))).toEqual([false, true]);
    expect((await expectSame(module, after)).stdout).toBe('610\n');
  });

  test('a loop around a small call makes no call', async () => {
    const module = parseModule(`step(word x) { if ((x & 1) == 0) { return (x / 2); } return (3 * x + 1); }
      length(word x) { n = 0; loop: if (x == 1) { return (n); } (x) = call step(x); n = n + 1; goto loop; }
      ${createPrintingMain('length(27)')}`);
    const after = optimise(module, settings);
    expect([module, after].map((each) => hasLoop(findProc(each, 'length')))).toEqual([false, true]);
    expect(printProc(after, 'length')).not.toContain('jump step');
    expect((await expectSame(module, after)).stdout).toBe('111\n');
  });

  test('boxes that are read back at once are neither checked for nor initialised', async () => {
    const module = parseModule(`constructor Box = 0 (word value);
      double(gcptr box) { (x) = unpack Box(box); twice = new Box(x + x); return (twice); }
      sum(word n, word total) {
        if (n == 0) { return (total); }
        one = new Box(n); (two) = call double(one); (four) = call double(two); (eight) = call double(four);
        (x) = unpack Box(eight);
        jump sum(n - 1, total + x);
      }
      ${createPrintingMain('sum(100, 0)')}`);
    const inlined = optimise(module, settings);
    const after = runHeapPasses(inlined);
    for (const pattern of [/HpLim/g, /= Box/g]) {
      expect(countMatches(printProc(after, 'sum'), pattern)).toBeLessThan(
        countMatches(printProc(inlined, 'sum'), pattern),
      );
    }
    expect((await expectSame(module, after)).stdout).toBe('40400\n');
  });

  test('a store through an alias is observed', async () => {
    const module = parseModule(`constructor Box = 0 (word value);
      section "data" roots { cell: word 0; }
      poke(word value) { word[gcptr[cell] + 7] = value; return (0); }
      sum(word n, word total) {
        if (n == 0) { return (total); }
        box = new Box(1); gcptr[cell] = box; call poke(n); (x) = unpack Box(box);
        jump sum(n - 1, total + x);
      }
      ${createPrintingMain('sum(10, 0)')}`);
    expect((await expectSame(module, runHeapPasses(optimise(module, settings)))).stdout).toBe('55\n');
  });

  test('a procedure whose stack is aliased is not changed', () => {
    const module = parseModule(`pragma private_stack;
      walk { again: word[Sp - 8] = R1; R2 = Sp - 8; R1 = word[R2] - 1; if (R1 > 0) { goto again; } jump (word[Sp]) [R1]; }`);
    expect(optimise(module, settings).procs).toEqual(module.procs);
  });

  test('the input is not changed, and the output is the same each time', () => {
    const module = parseModule(generateRecursivePrograms([1, 2]));
    const before = printModule(module, settings.target);
    const [first, second] = [0, 1].map(() => printModule(optimise(module, settings), settings.target));
    expect(printModule(module, settings.target)).toBe(before);
    expect(first).not.toBe(before);
    expect(second).toBe(first);
  });

  test('the code of a procedure does not depend on the rest of its module', () => {
    const library = `constructor Cell = 0 (gcptr next);
      depth(gcptr list, word n) { if (n == 0) { return (0); } (next) = unpack Cell(list); (d) = call depth(next, n - 1); return (d + 1); }`;
    const alone = parseModule(library);
    const expected = printProc(optimise(alone, settings), 'depth');
    expect(expected).not.toBe(printProc(alone, 'depth'));
    const others = generateRecursivePrograms(Array.from({ length: 20 }, (_, seed) => seed));
    expect(printProc(optimise(parseModule(`${library}\n${others}`), settings), 'depth')).toBe(expected);
  });
});

test('a loop that pushes a frame in each iteration accesses no word above its first frame', async () => {
  const fields = Array.from({ length: 10 }, (_, index) => `f${index}`);
  const module = parseModule(`
    INFO_TABLE_RET(add, RET_SMALL, word info, ${fields.map((name) => `word ${name}`)}) return (word sum) {
      return (sum + f9);
    }
    step(word x) { return (x + 1); }
    climb(word n) {
      word i = 0;
    again:
      if (i < n) { ${'if (i & 2) { i = i + 1; } '.repeat(8)}i = i + 2; goto again; }
      (word next) = call step(i);
      if (n == 0) { return (next); }
      push (add_info, ${fields.map(() => 'next')}) { jump climb(n - 1); }
    }
    ${createPrintingMain('climb(5)')}`);
  await expectSame(module, optimise(module, settings));
});
