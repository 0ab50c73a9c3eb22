/** Very large procedures reach LLVM as functions of bounded size, and compute the same. */
import { splitAtProcPoints } from '../../llvm-bridge/proc-points';
import { compileAndRun, createSettings } from '../harness/building';
import { interpretModules, lowerText } from '../harness/programs';

const CASE_COUNT = 1100;
const indices = Array.from({ length: CASE_COUNT }, (_, index) => index);

/**
 * Sums `index * 3 + 1` for each probe that equals `values[index]`, and 7 for each other probe. `dispatch` is the body of
 * the loop, and `localCount` more locals are live throughout.
 */
function createProgram(type, values, dispatch, localCount = 0) {
  // A chain of tests takes time linear in the index of each probe, so it gets fewer.
  const stride = values.length > CASE_COUNT ? 41 : 1;
  const probes = values.flatMap((value, index) => (index % stride === 0 ? [value, value + 1] : []));
  const indexByValue = new Map(values.map((value, index) => [value, index]));
  const locals = Array.from({ length: localCount }, (_, index) => `extra${index}`);
  const text = `
section "data" { probes: ${probes.map((probe) => `${type} ${probe};`).join('')} }
section "data" { one: word 1; }
identity(word value) { return (value); }
main() {
  word sum = 0;
  word index = 0;
  ${locals.map((name, index) => `word ${name} = word[one] + ${index};`).join('')}
next:
  if (index == ${probes.length}) { foreign "C" printf("%ld", ${['sum', ...locals].join(' + ')}); return (0); }
  ${type} probe = ${type}[probes + index * ${Number(type.slice(4)) / 8}];
  index = index + 1;
  ${dispatch}
  goto next;
}`;
  const sum = probes.reduce(
    (total, probe) => total + (indexByValue.has(probe) ? indexByValue.get(probe) * 3 + 1 : 7),
    0,
  );
  return { text, stdout: `${sum + (localCount * (localCount + 1)) / 2}` };
}

const addTerm = (index) => `sum = sum + ${index * 3 + 1};`;

function createSwitch(type, values, getBody = addTerm, localCount = 0) {
  const cases = values.map((value, index) => `case ${value}: { ${getBody(index)} }`).join('\n');
  return createProgram(type, values, `switch (probe) { ${cases} default: { sum = sum + 7; } }`, localCount);
}

const sparseValues = indices.map((index) => (index - CASE_COUNT / 2) * 53);
const chainValues = Array.from({ length: 2100 }, (_, index) => 2 * index);
const chain = chainValues.map((value, index) => `if (probe == ${value}) { ${addTerm(index)} goto next; }`).join('\n');

const programs = {
  'a dense switch': createSwitch('bits32', indices),
  'a sparse switch on signed 16-bit values': createSwitch('bits16', sparseValues),
  'a switch with calls in some cases': createSwitch('bits32', indices, (index) =>
    index % 100 === 0 ? `(sum) = call (identity + word[one] - 1)(sum); ${addTerm(index)}` : addTerm(index),
  ),
  'a switch with more live locals than registers': createSwitch('bits32', indices, addTerm, 20),
  'a chain of tests': createProgram('bits32', chainValues, `${chain} sum = sum + 7;`),
};

function splitProgram(text, settings) {
  return splitAtProcPoints(lowerText('large.cmm', text, settings), settings.target, settings.abi);
}

test.each(Object.keys(programs))('%s is split into small functions', async (name) => {
  const { text, stdout } = programs[name];
  const settings = createSettings({}, 'cmmc');
  const split = splitProgram(text, settings);
  expect(Math.max(...split.procs.map(({ blocks }) => blocks.length))).toBeLessThan(600);
  expect(await interpretModules([split], settings)).toMatchObject({ status: 0, stdout });
});

test.each(['x86_64', 'i686', 's390x'])('a large switch runs on %s', async (target) => {
  const { text, stdout } = programs['a sparse switch on signed 16-bit values'];
  expect(await compileAndRun(text, createSettings({ target }, 'cmmc'))).toMatchObject({ status: 0, stdout });
});

test('a procedure whose live locals cannot be passed between functions stays one function', async () => {
  const { text, stdout } = createSwitch('bits32', indices, addTerm, 130);
  const settings = createSettings({}, 'cmmc');
  const split = splitProgram(text, settings);
  expect(split.procs).toHaveLength(2);
  expect(await interpretModules([split], settings)).toMatchObject({ status: 0, stdout });
});

test('a switch with 1,000 cases keeps its one jump table', () => {
  const { procs } = splitProgram(createSwitch('bits32', indices.slice(0, 1000)).text, createSettings({}, 'cmmc'));
  const switches = procs.flatMap(({ blocks }) => blocks.filter(({ terminator }) => terminator.kind === 'switch'));
  expect(switches.map(({ terminator }) => terminator.cases.length)).toEqual([1000]);
});
