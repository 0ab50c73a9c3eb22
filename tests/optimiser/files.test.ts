/** Runs the passes that each file of files/ names, and checks their output. docs/testing.md describes the comments. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { frontEndPasses } from '../../cmm/frontend/passes';
import { printModule } from '../../cmm/ir/print';
import { getProcEntry } from '../../cmm/ir/traverse';
import { runPasses } from '../../cmm/pass-manager';
import { x86_64 } from '../../cmm/target';
import { resolveAbi } from '../../driver/abi';
import { resolveSettings } from '../../driver/options';
import { getCounterCount } from '../../optimiser/instrumentation/profile';
import { optimiserPasses } from '../../optimiser/pipeline';
import { OptimiserState } from '../../optimiser/state';
import { matchesExpectation } from '../harness/expectations';
import { interpretModules, lowerText } from '../harness/programs';

const directory = join(__dirname, 'files');

const files = readdirSync(directory).map((name) => {
  const text = readFileSync(join(directory, name), 'utf8');
  const getValues = (key) => [...text.matchAll(new RegExp(`^// ${key}: (.*)$`, 'gm'))].map(([, value]) => value);
  const getWords = (key) => getValues(key).flatMap((value) => value.split(' '));
  return { name, text, getValues, getWords };
});

/** By default every block is hot. Each procedure counts as specialised, and each pass runs whatever the options. */
function runOptimiserPasses(module, names, settings, counterWords) {
  const uniformCounters = Array.from({ length: getCounterCount(module) }, () => 1e6);
  const counters =
    counterWords[0] === 'none' ? undefined : counterWords.length > 0 ? counterWords.map(Number) : uniformCounters;
  const state = new OptimiserState(module, { ...settings, counters, counterPath: '/counts/module.counts' });
  if (!names.includes('specialise'))
    for (const proc of module.procs) state.specialised.set(getProcEntry(proc).symbol, []);
  const passes = names.map((name) => ({ ...optimiserPasses.find((pass) => pass.name === name), isEnabled: undefined }));
  return runPasses(passes, module, state, settings);
}

test.each(files)('$name', async ({ name, text, getValues, getWords }) => {
  const [runtime = 'cmmc'] = getValues('runtime');
  const checkJumps = getWords('passes').includes('check-jumps');
  const settings = resolveSettings({ level: 2, verifyEach: true, checkJumps }, resolveAbi(x86_64, runtime));
  const lowerWithout = (disabledPasses) => lowerText(name, text, { ...settings, disabledPasses });
  const frontEndNames = getWords('front-end-passes');
  const before = lowerWithout(frontEndNames);
  const inputText = printModule(before, x86_64);
  const after =
    frontEndNames.length > 0
      ? lowerWithout([])
      : runOptimiserPasses(before, getWords('passes'), settings, getWords('counters'));

  const findMismatches = (module) => {
    const printed = printModule(module, x86_64);
    const missing = getValues('cmm').filter((expected) => !matchesExpectation(expected, printed));
    return {
      printed,
      mismatches: [...missing, ...getValues('no-cmm').filter((banned) => matchesExpectation(banned, printed))],
    };
  };
  const result = findMismatches(after);
  expect(result.mismatches.length > 0 ? result : undefined).toBeUndefined();
  expect(printModule(before, x86_64)).toBe(inputText);
  // The expectations must describe what the passes do, and not the input.
  expect(findMismatches(before).mismatches).not.toEqual([]);

  const lines = getValues('stdout');
  for (const module of lines.length > 0 ? [before, after] : [])
    expect(await interpretModules([module], settings)).toEqual({
      status: 0,
      stdout: `${lines.join('\n')}\n`,
      stderr: '',
    });
});

test.each([
  ['front-end-passes', frontEndPasses],
  ['passes', optimiserPasses],
])('each of the %s is the last pass of some file', (key, passes) => {
  const tested = files.map(({ getWords }) => getWords(key).at(-1));
  expect(passes.map(({ name }) => name).filter((name) => !tested.includes(name))).toEqual([]);
});
