import { limits } from '../../../cmm/frontend/syntax/limits';
import { collectErrors, interpretText } from './compile';

const repeatText = (count: number, one: (index: number) => string, separator = '') =>
  Array.from({ length: count }, (_, index) => one(index)).join(separator);
const createPrintingProgram = (code: string, expr: string) =>
  `f(a) { ${code} foreign "C" printf("%ld", ${expr}); return (0); } main() { jump f(1); }`;

const nestedPrograms: Record<string, (depth: number) => string> = {
  parentheses: (depth) => createPrintingProgram('', `${'a + 0 * a + ('.repeat(depth)}0${')'.repeat(depth)}`),
  operations: (depth) => createPrintingProgram('', `${'%add(a, '.repeat(depth)}0${')'.repeat(depth)}`),
  blocks: (depth) => createPrintingProgram(`n = 0; ${'if (a) { n = n + 1; '.repeat(depth)}${'}'.repeat(depth)}`, 'n'),
  switches: (depth) =>
    createPrintingProgram(
      `n = 0; ${'switch (a) { case 1: { n = n + 1; '.repeat(depth >> 1)}${'}}'.repeat(depth >> 1)}`,
      `2 * n + ${depth & 1}`,
    ),
};

describe.each(Object.entries(nestedPrograms))('nested %s', (_, nest) => {
  test('work up to the limit', async () =>
    expect(await interpretText(nest(limits.nestingDepth - 1))).toBe(`${limits.nestingDepth - 1}`));
  test('are rejected beyond it', async () =>
    expect(await collectErrors(nest(100_000))).toEqual([expect.stringContaining('nested more than')]));
});

const CHAIN_LENGTH = 15_000;

test.each([
  [
    'operators',
    createPrintingProgram(
      '',
      repeatText(CHAIN_LENGTH, () => 'a', ' + '),
    ),
  ],
  ['literals', createPrintingProgram('', `(${repeatText(CHAIN_LENGTH, () => '1', ' + ')}) * a`)],
  [
    'conjunctions',
    createPrintingProgram(`n = 0; if (${repeatText(CHAIN_LENGTH, () => 'a', ' && ')}) { n = ${CHAIN_LENGTH}; }`, 'n'),
  ],
  [
    'else if',
    createPrintingProgram(
      `${repeatText(CHAIN_LENGTH, (index) => `if (a == ${CHAIN_LENGTH - index}) { n = ${index + 1}; } else `)} { n = 0; }`,
      'n',
    ),
  ],
  [
    'else blocks with temporaries',
    createPrintingProgram(
      `${repeatText(CHAIN_LENGTH, (index) => `t = a - ${CHAIN_LENGTH - index}; if (t == 0) { n = ${index + 1}; } else { `)} n = 0; ${'}'.repeat(CHAIN_LENGTH)}`,
      'n',
    ),
  ],
])('a chain of %s may be of any length', async (_, text) => expect(await interpretText(text)).toBe(`${CHAIN_LENGTH}`));

test.each([
  [createPrintingProgram('', '9'.repeat(limits.literalDigits + 1)), 'digits'],
  [
    `f(${repeatText(limits.simultaneousLiveLocals + 1, (index) => `x${index}`, ',')}) { return (${repeatText(limits.simultaneousLiveLocals + 1, (index) => `x${index}`, ',')}); }`,
    'at once',
  ],
  ['section "bss" { huge: bits64[1 << 40]; }', 'a length must be'],
  ['f() { reserve 1 << 20 = p { return (); } }', 'the number of words'],
  [
    createPrintingProgram(
      repeatText(2000, (index) => `x${index} = a;`) + repeatText(2000, () => 'if (a) { a = 2; }'),
      repeatText(2000, (index) => `x${index}`, '+'),
    ),
    'too many locals',
  ],
])('limit %# is enforced', async (text, reason) =>
  expect(await collectErrors(text)).toEqual([expect.stringContaining(reason)]),
);

test.each(['goto nowhere;', 'a = ;'])('repeated errors in `%s` stop at the error limit', async (invalidStatement) => {
  expect(await collectErrors(`f(a) { ${invalidStatement.repeat(1000)} }`)).toHaveLength(limits.errorCount);
});
