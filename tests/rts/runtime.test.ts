import { buildProgram, createFailureResult, createSuccessResult, type RuntimeTestProgram, writeSource } from './build';

const LENGTH = 2_000_000;

describe('a random graph of closures is preserved by collections', () => {
  let stress: RuntimeTestProgram;
  beforeAll(async () => {
    stress = await buildProgram(['stress.cmm'], { defines: ['ROUNDS=1500'] });
  });

  test.each(['', '+RTS -A4k', '+RTS -A64k -M12m'])('with "%s"', async (options) => {
    expect(await stress(options)).toEqual(createSuccessResult('done'));
  });

  test('in the checking mode', async () => {
    const short = await buildProgram(['stress.cmm'], { defines: ['ROUNDS=100'] });
    expect(await short('+RTS -DS')).toEqual(createSuccessResult('done'));
  });

  test("on GHC's runtime, from the same source", async () => {
    const onGhc = await buildProgram(['stress.cmm'], { runtime: 'ghc', defines: ['ROUNDS=200'] });
    expect(await onGhc()).toEqual(createSuccessResult('done'));
  });
});

const expectedApplyOutput = '123 321 234 214 412 112 211 123432123 123114 334 224 441 7 12 34';

test.each([{ direct: true }, { llvm: true }, { pic: true, harden: true }])('unknown calls with %j', async (options) => {
  const apply = await buildProgram(['apply.cmm'], options);
  expect(await apply()).toEqual(createSuccessResult(expectedApplyOutput));
  expect(await apply('+RTS -DS')).toEqual(createSuccessResult(expectedApplyOutput));
});

/** Wider than a word's bitmap, and than the argument registers. */
function createWideProgram() {
  const numbers = Array.from({ length: 70 }, (_, index) => index);
  const formatEach = (text, separator = ' ') => numbers.map(text).join(separator);
  const isBox = (i) => i % 3 !== 0;
  const sum = formatEach((i) => `${i} * ${isBox(i) ? `VALUE(a${i})` : `a${i}`}`, ' + ');
  const declared = formatEach((i) => `${isBox(i) ? 'P_' : 'W_'} a${i}`, ', ');
  const [names, initialisers] = [
    formatEach((i) => `a${i}`, ', '),
    formatEach((i) => (isBox(i) ? `BOX(a${i}, ${i});` : `a${i} = ${i};`)),
  ];
  const source = writeSource(`#include "cases.h"
    function weigh(${declared}) { call allocateGarbage(10); BOX(box, ${sum}); return (box); }
    results(W_ depth) {
      if (depth == 0) { ${initialisers} return (1.5 :: D_, ${names}); }
      (D_ d, ${names}) = call results(depth - 1);
      call allocateGarbage(1);
      return (d + 1.0, ${names});
    }
    main() {
      (D_ d, ${names}) = call results(300);
      P_ f = weigh;
      ${formatEach((i) => `(f) = call stg_ap_${isBox(i) ? 'p' : 'n'}_fast(f, a${i});`)}
      PRINT(VALUE(f) + (d == 301.5));
      return (0);
    }`);
  return { source, output: createSuccessResult(String(numbers.reduce((total, i) => total + i * i, 1))) };
}

test.each(['x86_64', 'i686'])('large bitmaps, and many results through stack barriers: %s', async (target) => {
  const { source, output } = createWideProgram();
  expect(await (await buildProgram([source], { target }))('+RTS -DS')).toEqual(output);
});

test.each(['i686', 's390x'])('32-bit words and big-endian order: %s', async (target) => {
  const apply = await buildProgram(['apply.cmm'], { target });
  expect(await apply('+RTS -DS')).toEqual(createSuccessResult(expectedApplyOutput));
  const stress = await buildProgram(['stress.cmm'], { target, defines: ['ROUNDS=200'] });
  expect(await stress('+RTS -A16k')).toEqual(createSuccessResult('done'));
});

describe.each(['', '+RTS -DS'])('exceptions and threads with "%s"', (options) => {
  let control: RuntimeTestProgram;
  beforeAll(async () => {
    control = await buildProgram(['control.cmm']);
  });

  test.each([
    ['a thunk that threw throws again', 0, createSuccessResult('evaluating 5 5 5')],
    ['an uncaught exception is named', 1, createFailureResult(1, /uncaught exception: Int_info\n$/, 'evaluating')],
    ['a thunk that needs itself', 2, createFailureResult(1, /: <<loop>>\n$/, 'loop')],
    ['the same without eager black holes', 3, createFailureResult(1, /: <<loop>>\n$/)],
    ['deadlock', 4, createFailureResult(1, /blocked indefinitely in an MVar operation\n$/, 'blocked main goes on')],
    ['MVars serve readers first, and the others in order', 5, createSuccessResult('100 101 1 12 2 3 4')],
    ['sleepers wake in order', 6, createSuccessResult('1 2 3 4')],
    ['threads share one evaluation', 7, createSuccessResult('evaluating 8 8')],
    ['a busy thread is interrupted', 8, createSuccessResult('1')],
    ['100,000 threads', 9, createSuccessResult('100000')],
    ['deadlock on an MVar with a stable pointer', 10, createFailureResult(1, /blocked indefinitely/)],
    ['a loop through two threads', 11, createFailureResult(1, /<<loop>>/)],
    ['evaluating an array is an error', 12, createFailureResult(254, /stg_MUT_ARR_PTRS_\w+ was evaluated/)],
  ])('%s', async (_, caseIndex, expected) => {
    expect(await control(`${caseIndex} ${options}`)).toEqual(expected);
  });
});

describe('space', () => {
  let space: RuntimeTestProgram;
  beforeAll(async () => {
    space = await buildProgram(['space.cmm']);
  });

  test.each([
    ['a dead CAF is collected and a live one is not', '0 +RTS -M4m', `evaluating 7 ${LENGTH} 7`],
    ['selectors do not leak', '1 +RTS -M4m', `${LENGTH + 9}`],
    ['a chain of updates takes no stack', '2 +RTS -K16k -M4m', '3'],
    ['large and pinned arrays are freed', '3 +RTS -M4m', '3000'],
    ['finished threads are freed', '4 +RTS -M4m', '300000'],
    ['a large live heap', '5', `${2 * LENGTH}`],
    ['a deep stack', '6', `${LENGTH}`],
    ['a long chain of selectors is evaluated in one pass', '10 +RTS -A200m', '4'],
    ['memory that was returned to the system is reused', '11 +RTS -A1m', `${`${LENGTH} ${2 * LENGTH} `.repeat(2)}6`],
    ['pinned and copied arrays', '9', '51'],
  ])('%s', async (_, commandLine, output) => {
    expect(await space(commandLine)).toEqual(createSuccessResult(output));
  });

  test.each([
    [
      'a heap over -M',
      '5 +RTS -M20m',
      createFailureResult(251, /Heap exhausted;\nCurrent maximum heap size is 20971520 bytes/),
    ],
    ['a stack over -K', '6 +RTS -K1m', createFailureResult(2, /Stack space overflow/)],
    ['a stack over -M', '6 +RTS -M20m', createFailureResult(251, /Heap exhausted/)],
    ['an impossible array', '7', createFailureResult(251, /Heap exhausted/)],
    ['an impossible byte array', '8', createFailureResult(251, /Heap exhausted/)],
  ])('%s ends with a message', async (_, commandLine, expected) => {
    expect(await space(commandLine)).toEqual(expected);
  });

  test('-s counts allocation, and -A sets how often the collector runs', async () => {
    const readStatistics = async (nursery) => {
      const { stderr } = await space(`2 +RTS -s -A${nursery}`);
      const number = (pattern) => Number(pattern.exec(stderr)[1].replaceAll(',', ''));
      return [number(/([\d,]+) bytes allocated/), number(/Gen {2}0 +(\d+)/) + number(/Gen {2}1 +(\d+)/)];
    };
    // Each thunk is three words.
    const bytes = LENGTH * 24;
    for (const [nursery, size] of [
      ['1m', 2 ** 20],
      ['0.25m', 2 ** 18],
    ]) {
      const [allocated, collections] = await readStatistics(nursery);
      expect(allocated / bytes).toBeCloseTo(1, 3);
      expect(collections).toBe(Math.floor(bytes / size));
    }
  });

  test('options come from the environment too, and the command line overrides them', async () => {
    expect((await space('6', { CMMCRTS: '-A1m -K1m' })).status).toBe(2);
    expect((await space('+RTS -K1g -RTS 6', { CMMCRTS: '-K1m' })).status).toBe(0);
    expect((await space('--RTS 6 +RTS -K1m')).status).toBe(0);
  });

  test.each(['-Q', '-A', '-A1x', '-A1mm', '-A-1', '-Mnan', '-A1'])('%s is rejected', async (option) => {
    expect(await space(`2 +RTS ${option}`)).toEqual(createFailureResult(1, new RegExp(` ${option}\\s`)));
  });
});

describe('the checking mode reports', () => {
  let layoutErrors: RuntimeTestProgram;
  beforeAll(async () => {
    layoutErrors = await buildProgram(['layout-errors.cmm']);
  });

  test.each([
    [0, /closure numberAsPointer_info says that word 1 is a pointer, but 0x28 is not/],
    [1, /closure pointerAsNumber_info says that word 1 is no pointer, but it points to Int_info/],
    [2, /closure tooSmall_info gives it 2 words, but more were allocated/],
    [3, /closure tooLarge_info gives it 4 words, but only 2 were allocated/],
    [4, /frame wrongFrame_info says that word 1 is a pointer/],
    [5, /stg_MUT_VAR_CLEAN_info .* without the write barrier/],
  ])('error %i', async (caseIndex, message) => {
    expect(await layoutErrors(`${caseIndex} +RTS -DS`)).toEqual(createFailureResult(254, message));
  });
});

describe('under the address and undefined-behaviour sanitizers', () => {
  beforeAll(() => {
    process.env.CMMC_CFLAGS = '-fsanitize=address,undefined -fno-sanitize-recover=all';
  });
  afterAll(() => {
    delete process.env.CMMC_CFLAGS;
  });

  test('the collector and the checking mode are clean', async () => {
    const stress = await buildProgram(['stress.cmm'], { defines: ['ROUNDS=30'] });
    expect((await stress('', { ASAN_OPTIONS: 'help=1' })).stderr).toContain('AddressSanitizer');
    for (const options of ['-A4k', '-DS']) expect(await stress(`+RTS ${options}`)).toEqual(createSuccessResult('done'));
  });

  test('threads, stacks, statistics and calls from C are clean', async () => {
    const [control, space] = [await buildProgram(['control.cmm']), await buildProgram(['space.cmm'])];
    const runs = [
      ...[0, 1, 2, 3, 4, 5, 6, 7, 8, 9].map((caseIndex) => () => control(`${caseIndex}`)),
      ...[0, 1, 2, 3, 5, 6, 7, 9].map((caseIndex) => () => space(`${caseIndex} +RTS -s`)),
      await buildProgram(['host.c', 'library.cmm']),
    ];
    for (const run of runs) {
      const { status, stderr } = await run();
      expect(stderr).not.toMatch(/Sanitizer|runtime error/);
      expect([0, 1, 251]).toContain(status);
    }
  });
});
