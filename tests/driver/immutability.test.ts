import { exploreModule } from '../../api/explore/explore';
import { frontEndPasses } from '../../cmm/frontend/passes';
import { linkModules } from '../../cmm/ir/link';
import { printModule } from '../../cmm/ir/print';
import { x86_64 } from '../../cmm/target';
import { compileModule } from '../../driver/compile';
import { withTemporaryDirectory } from '../../support/files';
import { interpretModules, lowerText, testContext } from '../harness/programs';
import { getWaySettings, newestPin } from '../harness/ways';
import { generateRecursivePrograms } from '../optimiser/recursive';

/** Typed arrays cannot be frozen, so the tests also compare the printed module. */
function deepFreeze(value) {
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value) || Object.isFrozen(value)) return value;
  for (const field of Object.values(Object.freeze(value))) deepFreeze(field);
  return value;
}

const createSettings = (options) => ({
  ...getWaySettings({ engine: 'llvm', target: x86_64, level: 2, pin: newestPin, tables: 'prefix' }),
  backEnd: 'auto',
  ...options,
});

/** It has `main`, recursion, a loop that becomes a kernel, exported data, and local symbols that cross partitions. */
const source = `${generateRecursivePrograms([1])}
  section "data" { counter: word 0; }
  local section "bss" { buffer: bits8[4096]; }
  fill(word count) {
    word index = 0;
  next:
    if (index >= count) { return (0); }
    bits32[buffer + index * 4] = %lobits32(index * 3);
    index = index + 1;
    goto next;
  }`;

/** Freezes the result of each pass, which is the input of the next. */
function lowerFrozen(text, settings, passNames = new Set()) {
  const onPass = (name, module) => {
    passNames.add(name);
    // The front end numbers its symbols after its passes.
    for (const { locals, blocks } of module.procs) {
      for (const { body } of Object.freeze(blocks).map(Object.freeze)) Object.freeze(body);
      Object.freeze(locals);
    }
  };
  return deepFreeze(lowerText('frozen.cmm', text, { ...settings, onPass }));
}

test.each([
  ['the direct back end', { backEnd: 'direct', level: 0 }, 'obj'],
  ['both back ends', {}, 'obj'],
  ['position-independent code with debug information', { pic: true, debug: true }, 'obj'],
  ['checked jumps', { checkJumps: true }, 'llvm'],
])('compiling a frozen module twice gives the same output: %s', async (_, options, stage) => {
  const settings = createSettings(options);
  const module = lowerFrozen(source, settings);
  const text = printModule(module, x86_64);
  const context = { ...testContext, onPass: (_name, result) => deepFreeze(result) };
  const first = Buffer.from(await compileModule(module, settings, context, stage));
  expect(first.equals(await compileModule(module, settings, context, stage))).toBe(true);
  expect(printModule(module, x86_64)).toBe(text);
});

test('the passes accept frozen input', async () => {
  const passNames = new Set();
  const onPass = (name, result) => passNames.add(name) && deepFreeze(result);
  await withTemporaryDirectory(async (directory) => {
    for (const options of [{}, { profileGenerate: directory }]) {
      const settings = createSettings(options);
      await compileModule(lowerFrozen(source, settings, passNames), settings, { ...testContext, onPass }, 'llvm');
    }
  });
  const expectedNames = [...frontEndPasses.map(({ name }) => name), 'count-blocks', 'specialise', 'vectorise'];
  expect([...passNames]).toEqual(expect.arrayContaining(expectedNames));
});

test('the linker, the interpreter and the explorer accept a frozen module', async () => {
  const settings = createSettings({ level: 0 });
  const module = lowerFrozen(source, settings);
  const expected = await interpretModules([module], settings);
  expect(expected.status).toBe(0);
  expect(await interpretModules([linkModules([{ name: 'frozen', module }])], settings)).toEqual(expected);
  expect((await exploreModule('frozen', module, settings, testContext)).page).toContain('fill');
});
