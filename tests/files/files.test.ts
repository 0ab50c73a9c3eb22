import { findTests } from '../harness/expectations';
import { listFailures, runTests } from '../harness/run';
import { allWays, getWayName, matchesSelector, newestPin } from '../harness/ways';

const tests = findTests();
// `npm run regress` has the other pins and targets.
const modeSelector = `interpreter, direct O0, auto O2, llvm-${newestPin} O2 prefix, llvm-${newestPin} O0 mangler`;
const ways = allWays.filter((way) => matchesSelector('x86_64-linux-gnu', way) && matchesSelector(modeSelector, way));

test('no file test traps under --check-jumps or --harden', async () => {
  const way = ways.find(({ mode }) => mode === 'auto');
  const portable = tests.filter(({ name }) => /^(calls|closures|control|language|tables|vectors)\//.test(name));
  const results = await runTests(portable, way, { options: ['checkJumps', 'harden'] });
  expect(listFailures(results)).toEqual([]);
  expect(results.length).toBeGreaterThan(20);
});

// `.ci/run` runs all the file tests with -g, in more ways.
test('the file tests of control flow pass through LLVM with -g', async () => {
  const way = ways.find(({ mode, level }) => mode === 'llvm' && level === 2);
  const controlTests = tests.filter(({ name }) => name.startsWith('control/'));
  const results = await runTests(controlTests, way, { options: ['debug'] });
  expect(listFailures(results)).toEqual([]);
  expect(results.length).toBeGreaterThan(5);
});

test.each(ways.map((way) => [getWayName(way), way]))('the file tests pass on %s', async (_, way) => {
  const results = await runTests(tests, way);
  expect(listFailures(results)).toEqual([]);
  expect(results.length).toBeGreaterThan(tests.length / 3);
});
