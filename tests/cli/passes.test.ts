/** The options that list, print, disable, time and verify passes, through both commands. */
import { join } from 'node:path';
import { packageRoot } from '../../support/files';
import { createWorkspace } from './workspace';

const FIBONACCI = `fib(word n) { if (n < 2) { return (n); } (a) = call fib(n - 1); (b) = call fib(n - 2); return (a + b); }
total(word n, word sum) { if (n == 0) { return (sum); } (next) = call fib(n); jump total(n - 1, sum + next); }
main() { (sum) = call total(10, 0); foreign "C" printf("%ld\\n", sum); return (0); }
`;

const TAKEUCHI = `module Tak where
tak :: Int -> Int -> Int -> Int
tak x y z = if y < x then tak (tak (x - 1) y z) (tak (y - 1) z x) (tak (z - 1) x y) else z
`;

const workspace = createWorkspace({ 'fib.cmm': FIBONACCI, 'Tak.hs': TAKEUCHI });
const { cmmc } = workspace;
const cmmcGhc = (line) => workspace.sh(process.execPath, [join(packageRoot, 'dist/cmmc-ghc.js'), ...line.split(' ')]);
const findPrintedPasses = (stderr) => [...stderr.matchAll(/^\/\/ After (\S+)$/gm)].map(([, name]) => name);
const listPasses = () => [...cmmc('--list-passes').stdout.matchAll(/^ {2}(\S+)/gm)].map(([, name]) => name);

test('both commands list the same passes, and they run in that order', () => {
  expect(cmmcGhc('--cmmc-list-passes')).toMatchObject({ status: 0, stdout: cmmc('--list-passes').stdout });
  const printed = findPrintedPasses(cmmc('-O2 -c fib.cmm --print-after all').stderr);
  expect(printed).toEqual(expect.arrayContaining(['sink', 'specialise', 'vectorise']));
  expect(listPasses().join(' ')).toMatch(new RegExp(printed.join('.*')));
});

test('the text of --print-after is Cmm that compiles and runs', () => {
  const { stderr } = cmmc('-O2 -c fib.cmm --print-after predict-returns');
  expect(findPrintedPasses(stderr)).toEqual(['predict-returns']);
  workspace.write('printed.cmm', stderr);
  // The first ten Fibonacci numbers sum to the twelfth, less one.
  expect(cmmc('run -O0 printed.cmm')).toMatchObject({ status: 0, stdout: '143\n' });
});

test('--disable-pass takes a list and may be repeated', () => {
  const { stderr } = cmmc('-O2 -c fib.cmm --print-after all --disable-pass sink,specialise --disable-pass vectorise');
  const printed = findPrintedPasses(stderr);
  expect(printed).toContain('forward-stores');
  expect(printed.filter((name) => ['sink', 'specialise', 'vectorise'].includes(name))).toEqual([]);
});

test('the program is valid and correct without any one pass', () => {
  for (const name of new Set(findPrintedPasses(cmmc('-O1 -c fib.cmm --print-after all').stderr))) {
    const { status, stdout } = cmmc(`run -O1 fib.cmm --verify-each --disable-pass ${name}`);
    expect({ name, status, stdout }).toEqual({ name, status: 0, stdout: '143\n' });
  }
});

test('an unknown pass is a usage error that names the option which lists them', () => {
  const expected = (option) => ({ status: 2, stderr: expect.stringContaining(`no pass "inline"; ${option}`) });
  expect(cmmc('-c fib.cmm --print-after inline')).toMatchObject(expected('--list-passes'));
  expect(cmmcGhc('-c Tak.hs --cmmc-disable-pass=inline')).toMatchObject(expected('--cmmc-list-passes'));
});

test('--timings and the explorer show the passes', () => {
  expect(cmmc('-O2 -c fib.cmm --timings').stderr).toMatch(/^pass sink +[\d.]+ ms$.*^pass specialise +[\d.]+ ms$/ms);
  expect(cmmc('explore -O2 fib.cmm').status).toBe(0);
  expect(workspace.read('fib.html').toString()).toMatch(/Before the passes.*After specialise.*After predict-returns/s);
});

test('cmmc-ghc prints passes, and under -g explains why a recursion stays out of LLVM', () => {
  const plain = cmmcGhc('-O2 -c Tak.hs --cmmc-explain --cmmc-print-after=specialise').stderr;
  expect(findPrintedPasses(plain)).toEqual(['specialise']);
  expect(plain).toContain('`Tak.$wtak`: LLVM');
  expect(cmmcGhc('-O2 -g -c Tak.hs --cmmc-explain').stderr).toMatch(/`Tak\.\$wtak`: direct, because .*under -g/);
});
