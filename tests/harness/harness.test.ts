// Checks that the harness detects failures: one that passed everything would hide every compiler bug.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { x86_64 } from '../../cmm/target';
import { withTemporaryDirectory } from '../../support/files';
import { bundleModules, PROGRAM_INDEX_VARIABLE } from './bundle';
import { blessTest, findTests } from './expectations';
import { findNonTailCalls } from './generated';
import { compileObjects, executeProgram, linkExecutable, lowerText } from './programs';
import { listFailures, runTests } from './run';
import { allWays, getWayName, getWaySettings, isInCiSubset, matchesSelector, newestPin } from './ways';

const interpreter = { mode: 'interpreter', target: x86_64 };
const llvm = { mode: 'llvm', target: x86_64, level: 2, pin: newestPin, tables: 'prefix' };
const hello = 'main() { foreign "C" puts("hello"); return (0); }\n';

const runWithTestFiles = (files, use) =>
  withTemporaryDirectory((directory) => {
    for (const [name, text] of Object.entries(files)) writeFileSync(join(directory, `${name}.cmm`), text);
    return use(findTests(directory));
  });
const collectFailures = (way, files) =>
  runWithTestFiles(files, async (tests) => listFailures(await runTests(tests, way)));

test('wrong output, statuses, traps and errors are all detected', async () => {
  const found = await collectFailures(interpreter, {
    a: `// stdout: goodbye\n${hello}`,
    b: `// stdout: hello\n// stdout: again\n${hello}`,
    c: `// status: 1\n// stdout: hello\n${hello}`,
    d: '// trap: division\nmain() { return (word[0]); }',
    e: '// error: nowhere\nmain() { goto nowhere; }',
    f: `// stdout: hello\n${hello}`,
  });
  expect(found.map((failure) => failure[0]).sort()).toEqual([...'abcdee']);
});

test('in a bundle, a test that does not link or is not vectorised fails alone', async () => {
  const found = await collectFailures(llvm, {
    a: `// stdout: hello\n${hello}`,
    b: '// status: 0\nmain() { foreign "C" no_such_function(); return (0); }',
    c: `// stdout: hello\n// vectorised: cmmc_main\n// no-llvm: puts\n// asm: /^nonsense$/\n${hello}`,
  });
  expect(found.map((failure) => failure[0]).sort()).toEqual([...'bccc']);
});

test('the audit detects an info table that is not adjacent to its entry', async () => {
  const settings = getWaySettings({ mode: 'direct', target: x86_64, level: 0 });
  const merged = bundleModules(
    [lowerText('t.cmm', `f table { bits64 7; } { jump word[Sp] []; }\n${hello}`, settings)],
    settings,
  );
  const [first] = merged.procs[0].blocks;
  first.entry = {
    ...first.entry,
    table: { kind: 'raw', items: [...first.entry.table.items, { kind: 'zeros', count: 8 }] },
  };
  const { status } = await withTemporaryDirectory(async (directory) =>
    executeProgram(
      await linkExecutable(await compileObjects([merged], settings, directory), settings, directory),
      [],
      settings,
      {
        [PROGRAM_INDEX_VARIABLE]: '1',
      },
    ),
  );
  expect(status).toBe(1);
});

test('a call to Cmm code and a return are not tail calls', () => {
  const ir = 'define ghccc void @f() {}\ndefine ghccc void @g() {}\ndefine void @helper() {}\ndeclare void @puts()';
  const assembly = 'f:\n\tcallq\tputs@PLT\n\tjmp\tg\ng:\n\tcallq\tf@PLT\n\tcallq\t*%rax\n\tretq\nhelper:\n\tretq\n';
  expect(findNonTailCalls(assembly, ir, x86_64)).toEqual([
    'a jump in `g` is not a tail call: callq\tf@PLT',
    'a jump in `g` is not a tail call: retq',
  ]);
});

test('blessing replaces the expected output and nothing else', () =>
  runWithTestFiles({ a: `// Why.\n// stdout: old\n// stdout: older\n${hello}` }, async ([file]) => {
    blessTest(file, 'one\n\n$1\n');
    expect(readFileSync(file.path, 'utf8')).toBe(`// Why.\n// stdout: one\n// stdout:\n// stdout: $1\n${hello}`);
  }));

test('a way is selected by its name, and an unknown selector is rejected', () => {
  for (const way of allWays) expect(allWays.filter((other) => matchesSelector(getWayName(way), other))).toEqual([way]);
  expect(matchesSelector('aarch64, x86_64 !direct', llvm)).toBe(true);
  expect(() => matchesSelector('x86', llvm)).toThrow('unknown word "x86" in way selector');
});

test('the CI subset has every pin on x86-64, and every target on the newest pin', () => {
  const getPinTargetPairs = (ways) =>
    new Set(ways.filter(({ pin }) => pin).map(({ pin, target }) => `${pin} ${target.name}`));
  const expected = allWays.filter(({ pin, target }) => pin === newestPin || target === x86_64);
  expect(getPinTargetPairs(allWays.filter(isInCiSubset))).toEqual(getPinTargetPairs(expected));
});
