import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { limits } from '../../../cmm/frontend/syntax/limits';
import { operations, primitives } from '../../../cmm/ir/operations';
import { packageRoot } from '../../../support/files';
import { collectErrors, interpretText } from './compile';

const manual = readFileSync(join(packageRoot, 'docs/language.md'), 'utf8');
const examples = Array.from(manual.matchAll(/^```c\n([\s\S]*?)^```$/gm), ([, code]) => code);
const edgeCases = Array.from(manual.matchAll(/^\| `(.+)` +\| `(-?\d\w*)` +\|$/gm), ([, expr, value]) => [expr, value]);

test('the manual has its examples', () => {
  expect(examples.length).toBeGreaterThan(8);
  expect(edgeCases.length).toBeGreaterThan(15);
});

test.each(examples.map((code) => [code.split('\n')[0], code]))('example: %s', async (_, code) => {
  const errors = code.split('\n').flatMap((line, index) => {
    const text = /\/\/ error: (.*)/.exec(line)?.[1];
    return text === undefined ? [] : [expect.stringMatching(new RegExp(`^${index + 1}:.*${text}`))];
  });
  const printed = Array.from(code.matchAll(/\/\/ stdout: (.*\n)/g), ([, line]) => line).join('');
  if (errors.length > 0) expect(await collectErrors(code)).toEqual(errors);
  else expect(await interpretText(code)).toBe(printed);
});

test.each(edgeCases)('%s is %s', async (expr, value) => {
  const output = await interpretText(`main() { foreign "C" printf("%ld", ${expr}); return (0); }`);
  expect(BigInt(output)).toBe(BigInt.asIntN(64, BigInt(value)));
});

test('the manual names every operation and primitive', () => {
  const names = [...Object.keys(operations), ...Object.keys(primitives)];
  expect(names.filter((name) => !new RegExp(`%${name}(N|0|_TYPE|\\b)`).test(manual))).toEqual([]);
});

test('the manual states the limits', () => {
  for (const limit of [
    limits.nestingDepth,
    limits.literalDigits,
    limits.layoutWords,
    limits.totalLiveLocals,
    limits.simultaneousLiveLocals,
    limits.errorCount,
  ]) {
    expect(manual).toContain(`| ${limit.toLocaleString('en-US')} `);
  }
});
