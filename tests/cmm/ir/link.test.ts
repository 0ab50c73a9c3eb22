/** The oracle of a linked module is the system's linker on the separately compiled modules. */
import { hasLoop } from '../../../cmm/analysis/graph';
import { linkModules } from '../../../cmm/ir/link';
import { printModule } from '../../../cmm/ir/print';
import { assignUniqueNames, getSymbolKey } from '../../../cmm/ir/symbols';
import { verifyModule } from '../../../cmm/ir/verify';
import { x86_64 } from '../../../cmm/target';
import { compileModule } from '../../../driver/compile';
import { withTemporaryDirectory } from '../../../support/files';
import { compileObjects, executeProgram, interpretModules, linkExecutable, testContext } from '../../harness/programs';
import { getWaySettings, newestPin } from '../../harness/ways';
import { collectDiagnostics, compileText, createSettings } from '../frontend/compile';

const settings = createSettings();

const createInputs = (texts) => Object.entries(texts).map(([name, text]) => ({ name, module: compileText(text) }));

/** Each module has its own `cells`, `total` and strings. The local `labs` of one must not capture the other's C call. */
const createSummation = (cells) => `
  local section "data" { cells: ${cells.map((value) => `word ${value};`).join(' ')} }
  local total(word count) {
    word sum = 0;
  next:
    if (count == 0) { return (sum); }
    count = count - 1;
    sum = sum + word[cells + count * 8];
    goto next;
  }`;

const inputs = createInputs({
  first: `${createSummation([1, 2, 3])}
    main() {
      (word own) = call total(3);
      (word other) = call second_total(3);
      (word magnitude) = foreign "C" labs(-word[shared]);
      foreign "C" printf("%ld %ld %ld\\n", own, other, magnitude);
      return (0);
    }`,
  second: `${createSummation([10, 20, 30])}
    hidden section "data" { shared: word 7; }
    local labs(word value) { return (value + 1000); }
    second_total(word count) {
      foreign "C" puts("second");
      (word sum) = call total(count);
      jump labs(sum);
    }`,
});
const expected = { status: 0, stdout: 'second\n6 1060 7\n' };

const runCompiled = (modules, options) =>
  withTemporaryDirectory(async (directory) => {
    const objects = await compileObjects(modules, options, directory);
    return executeProgram(await linkExecutable(objects, options, directory), [], options);
  });

const createBackEndSettings = (engine, options) =>
  getWaySettings({ engine, target: x86_64, level: 2, pin: newestPin, tables: 'prefix' }, options);

test('a linked module is valid, and the interpreter runs it and its printed text', async () => {
  const linked = linkModules(inputs);
  expect(verifyModule(linked, x86_64)).toEqual([]);
  expect(linked.symbols.filter(({ name }) => name === 'shared')).toMatchObject([{ linkage: 'hidden' }]);
  expect(await interpretModules([linked], settings)).toMatchObject(expected);
  expect(await interpretModules([compileText(printModule(linked, x86_64))], settings)).toMatchObject(expected);
});

test('the separately compiled modules print the expected output', async () => {
  const modules = inputs.map(({ module }) => module);
  expect(await runCompiled(modules, createBackEndSettings('direct', {}))).toMatchObject(expected);
});

test.each([
  ['direct', { debug: true }],
  ['llvm', { verifyEach: true }],
  ['llvm', { pic: true }],
])('a linked module runs when compiled by %s with %j', async (engine, options) => {
  expect(await runCompiled([linkModules(inputs)], createBackEndSettings(engine, options))).toMatchObject(expected);
});

test('equal local names stay apart when both back ends compile the module', async () => {
  const options = { ...createBackEndSettings('llvm', {}), backEnd: 'auto' };
  const linked = linkModules(inputs);
  const backEnds = [];
  const onBackEndSelected = (proc, backEnd) => backEnds.push([hasLoop(proc), backEnd]);
  await compileModule(linked, options, { ...testContext, onBackEndSelected });
  expect(backEnds).toEqual(
    expect.arrayContaining([
      [true, 'llvm'],
      [false, 'direct'],
    ]),
  );
  expect(await runCompiled([linked], options)).toMatchObject(expected);
});

test('each symbol keeps its key, also through a second link', () => {
  const getKeys = (modules) =>
    new Set(modules.flatMap(({ name, module }) => module.symbols.map((symbol) => getSymbolKey(symbol, name))));
  const partial = { name: 'partial', module: linkModules(inputs.slice(0, 1)) };
  const linked = linkModules([partial, inputs[1]]);
  expect(getKeys([{ name: 'program', module: linked }])).toEqual(getKeys(inputs));
  expect(linked.symbols.length).toBe(getKeys(inputs).size);
  expect(linked).toEqual(linkModules(inputs));
});

test('an unresolved import takes the kind from the module that calls it', () => {
  const modules = createInputs({ a: 'f() { return (puts); }', b: 'g() { foreign "C" puts(0); return (0); }' });
  for (const order of [modules, modules.toReversed()]) {
    const symbols = linkModules(order).symbols.filter(({ name }) => name === 'puts');
    expect(symbols).toMatchObject([{ linkage: 'imported', kind: 'function' }]);
  }
});

test('each duplicate definition is reported with both modules', async () => {
  const text = 'f() { return (0); } hidden section "data" { d: word 0; } local g() { return (0); }';
  const diagnostics = await collectDiagnostics(() => linkModules(createInputs({ 'a.cmm': text, 'b.cmm': text })));
  expect(diagnostics.map(({ message }) => message).sort()).toEqual([
    '`d` is defined in both a.cmm and b.cmm',
    '`f` is defined in both a.cmm and b.cmm',
  ]);
});

test('two inputs cannot have the same name', () => {
  expect(() => linkModules([inputs[0], inputs[0]])).toThrow('two modules are named first');
});

test('a generated suffix does not collide with the name of another symbol', () => {
  const symbols = [
    { name: 'x', linkage: 'local', origin: 'a' },
    { name: 'x.1', linkage: 'local', origin: 'a' },
    { name: 'x', linkage: 'imported' },
  ].map((symbol, id) => ({ id, kind: 'data', ...symbol }));
  expect(assignUniqueNames(symbols).map(({ name }) => name)).toEqual(['x.2', 'x.1', 'x']);
});
