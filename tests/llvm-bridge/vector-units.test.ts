/** The baselines split wide vectors into narrow ones, so these run the same file tests on real vector units. */
import { findTests } from '../harness/expectations';
import { listFailures, runTests } from '../harness/run';
import { allWays, matchesSelector, newestPin } from '../harness/ways';

const tests = findTests().filter(({ name }) => name.includes('vectors'));

test.each([
  ['x86_64', 'cpu=x86-64-v3'],
  ['x86_64', 'cpu=native'],
  ['aarch64', 'features=+sve2'],
  ['arm', 'features=+neon'],
  ['riscv64', 'features=+v'],
  ['s390x', 'cpu=z14'],
])('vectors of every width work on %s with %s', async (architecture, option) => {
  const way = allWays.find((each) => matchesSelector(`${architecture} llvm-${newestPin} O2 prefix`, each));
  const results = await runTests(tests, way, { options: [option] });
  expect(listFailures(results)).toEqual([]);
  expect(results.length).toBeGreaterThan(tests.length);
});
