import { getEntryBlocks, hasLoop } from '../../cmm/analysis/graph';
import { getProcEntry } from '../../cmm/ir/traverse';
import { splitAtProcPoints } from '../../llvm-bridge/proc-points';
import { compileAndRun, createSettings } from '../harness/building';
import { interpretModules, lowerText } from '../harness/programs';

/** `count` locals of mixed types are live where a path with a call meets one without, and throughout a loop. */
function createProgram(count) {
  const types = ['bits64', 'float64', 'bits8', 'float32'];
  const formatLocals = (line) =>
    Array.from({ length: count }, (_, index) => line(`v${index}`, types[index % 4], index)).join('\n');
  const from = { bits64: '', float64: '%i2f64', bits8: '%lobits8', float32: '%i2f32' };
  const to = { bits64: '', float64: '%f2i64', bits8: '%zx64', float32: '%f2i64' };
  return `
section "data" { slot: word nothing; }
nothing() { return (); }
f(word seed) {
  ${formatLocals((name, type, index) => `${type} ${name} = ${from[type]}(seed + ${index});`)}
  word n = 5;
  word sum = 0;
again:
  if (n % 2 == 0) { call (word[slot])(); }
  ${formatLocals((name, type) => `sum = sum + ${to[type]}(${name}); ${name} = ${from[type]}(${to[type]}(${name}) + 1);`)}
  n = n - 1;
  if (n != 0) { goto again; }
  return (sum);
}
main() { (sum) = call f(3); foreign "C" printf("%ld", sum); return (0); }`;
}

// In registers; in registers and the register table; too many for both.
test.each([3, 20, 130])('a join preserves its %i live locals', async (count) => {
  const settings = createSettings({}, 'cmmc');
  const stdout = `${5 * (3 * count + (count * (count - 1)) / 2) + 10 * count}`;
  const split = splitAtProcPoints(lowerText('f.cmm', createProgram(count), settings), settings.target, settings.abi);
  expect(split.procs.every((proc) => getEntryBlocks(proc).length === 1)).toBe(true);
  expect(await interpretModules([split], settings)).toMatchObject({ status: 0, stdout });
  expect(await compileAndRun(createProgram(count), settings)).toMatchObject({ status: 0, stdout });
});

test('a loop with an evaluation in it stays in one function', () => {
  const settings = createSettings({}, 'cmmc');
  const text = `
constructor Cons = 0 (word number, rest);
total(gcptr list, word n, word sum) {
again:
  list = eval list;
  (x, list) = unpack Cons(list);
  sum = sum + x;
  n = n - 1;
  if (n != 0) { goto again; }
  return (sum);
}`;
  const { procs } = splitAtProcPoints(lowerText('f.cmm', text, settings), settings.target, settings.abi);
  expect(procs.filter(hasLoop).map((proc) => getProcEntry(proc).symbol.name)).toEqual([
    expect.stringMatching(/^total/),
  ]);
});
