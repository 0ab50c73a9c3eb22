/** Random procedures that keep pointers and numbers across calls, frames and collections, against a model of each. */
import fc from 'fast-check';
import { i686, x86_64 } from '../../../cmm/target';
import { withTemporaryDirectory } from '../../../support/files';
import { compileObjects, executeProgram, linkExecutable } from '../../harness/programs';
import { getWaySettings } from '../../harness/ways';
import { compileText, createSettings, interpretText } from './compile';

/** How each kind of local is made from a word, and read as one. */
const kinds = [
  {
    set: (name: string, value: string) => `${name} = new Box(${value});`,
    get: (name: string) => `word[${name} + SIZEOF_StgHeader - 1]`,
  },
  { set: (name: string, value: string) => `${name} = ${value};`, get: (name: string) => name },
  { set: (name: string, value: string) => `${name} = %i2f64(${value});`, get: (name: string) => `%f2i_word(${name})` },
  {
    set: (name: string, value: string) => `${name} = %lobits16(${value});`,
    get: (name: string) => `%zx_word(${name})`,
  },
  {
    set: (name: string, value: string) => `${name} = %broadcast_bits32x4(%lobits32(${value}));`,
    get: (name: string) => `%zx_word(%extract(${name}, 3))`,
  },
];

const LOCALS = 15;
const all = Array.from({ length: LOCALS }, (_, index) => index);
const getLocalName = (local: number) => `v${local}`;
const get = (local: number) => kinds[local % kinds.length].get(getLocalName(local));
const set = (local: number, value: string) => kinds[local % kinds.length].set(getLocalName(local), value);
const getNextOfSameKind = (local: number) => (local + kinds.length) % LOCALS;
const allLocalNames = all.map(getLocalName).join(', ');

interface Step {
  /** `label` is a prefix that no other step has. */
  text(label: string): string;
  run(values: number[]): void;
}

const local = fc.nat(LOCALS - 1);
const formatSteps = (steps: Step[], label: string) =>
  steps.map((one, index) => one.text(`${label}_${index}`)).join('\n');
const runAll = (steps: Step[], values: number[]) => steps.forEach((one) => void one.run(values));
const createStep = (text: string, run: Step['run'] = () => {}): Step => ({ text: () => text, run });

const { steps } = fc.letrec<{ step: Step; steps: Step[] }>((tie) => ({
  steps: fc.array(tie('step'), { maxLength: 5 }),
  step: fc.oneof(
    { maxDepth: 3 },
    fc.tuple(local, local, local).map(([to, a, b]) =>
      createStep(set(to, `(${get(a)} * 3 + ${get(b)} + 1) & 1023`), (values) => {
        values[to] = (values[a] * 3 + values[b] + 1) & 1023;
      }),
    ),
    fc.constantFrom('call collect();', 'call collect();', 'foreign "C" abs(0) "safe";').map((text) => createStep(text)),
    local.map((to) =>
      createStep(`${getLocalName(to)} = ${getLocalName(getNextOfSameKind(to))};`, (values) => {
        values[to] = values[getNextOfSameKind(to)];
      }),
    ),
    fc.constant(
      createStep(`(${allLocalNames}) = call rotate(${allLocalNames});`, (values) =>
        values.push(...values.splice(0, kinds.length)),
      ),
    ),
    fc.tuple(local, tie('steps'), tie('steps')).map(
      ([test, thenSteps, elseSteps]): Step => ({
        text: (label) =>
          `if (${get(test)} & 1) { ${formatSteps(thenSteps, `${label}y`)} } else { ${formatSteps(elseSteps, `${label}n`)} }`,
        run: (values) => runAll(values[test] & 1 ? thenSteps : elseSteps, values),
      }),
    ),
    tie('steps').map(
      (body): Step => ({
        text: (label) =>
          `${label}n = 2; ${label}: ${formatSteps(body, label)} ${label}n = ${label}n - 1; if (${label}n) goto ${label};`,
        run: (values) => runAll([...body, ...body], values),
      }),
    ),
    tie('steps').map(
      (body): Step => ({
        text: (label) => `push (frame_info, v0, v1) { ${formatSteps(body, label)} }`,
        run: (values) => runAll(body, values),
      }),
    ),
  ),
}));

const support = `
  constructor Box = 0 (word value);
  INFO_TABLE_RET(frame, RET_SMALL, word info, gcptr p, word n) return () { return (); }
  collect() { p = new Box(0); return (p); }
  rotate(${allLocalNames}) {
    call collect();
    return (${all.map(getNextOfSameKind).map(getLocalName)});
  }`;

function generateProgram(seed: number, numRuns: number) {
  const cases = fc.sample(fc.tuple(fc.array(steps, { minLength: 3, maxLength: 3 }), fc.subarray(all)), {
    seed,
    numRuns,
  });
  const procedures = cases.map(
    ([body, shown], index) => `case${index}() {
      ${all.map((one) => set(one, String(one))).join(' ')}
      ${formatSteps(body.flat(), 'at')}
      ${shown.map((one) => `foreign "C" printf("%ld ", ${get(one)});`).join(' ')}
      foreign "C" putchar(10);
      return ();
    }`,
  );
  const expected = cases.map(([body, shown]) => {
    const values = [...all];
    runAll(body.flat(), values);
    return `${shown.map((one) => `${values[one]} `).join('')}\n`;
  });
  const main = `main() { ${cases.map((_, index) => `call case${index}();`).join(' ')} return (0); }`;
  return { text: [support, ...procedures, main].join('\n'), expected: expected.join('') };
}

test.each([x86_64, i686])('the interpreter agrees with the model on $name', async (target) => {
  const { text, expected } = generateProgram(target.word.bits, 25);
  expect(await interpretText(text, createSettings(target))).toBe(expected);
});

test('compiled code agrees with the model when every allocation moves the heap', async () => {
  const { text, expected } = generateProgram(1, 12);
  const settings = getWaySettings({ mode: 'auto', target: x86_64, level: 0 });
  const outcome = await withTemporaryDirectory(async (directory) => {
    const objects = await compileObjects([compileText(text, settings)], settings, directory);
    return executeProgram(await linkExecutable(objects, settings, directory), ['+RTS', '-DS'], settings);
  });
  expect(outcome).toEqual({ status: 0, stdout: expected, stderr: '' });
});
