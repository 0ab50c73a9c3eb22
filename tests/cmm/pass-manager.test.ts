import { AnalysisCache } from '../../cmm/analysis/cache';
import { mapProcs, runPasses } from '../../cmm/pass-manager';
import { x86_64 } from '../../cmm/target';
import { resolveAbi } from '../../driver/abi';
import { resolveSettings } from '../../driver/options';
import { lowerText } from '../harness/programs';

const settings = resolveSettings({}, resolveAbi(x86_64, 'cmmc'));
const input = lowerText('f.cmm', 'f(word x) { if (x == 0) { return (1); } return (x); }', settings);

test('the verifier names the pass that produced invalid IR, and runs only on request', () => {
  const truncate = (proc) => ({ ...proc, blocks: proc.blocks.slice(0, 1) });
  const passes = [{ name: 'truncate', description: '', run: (module) => mapProcs(module, truncate) }];
  expect(runPasses(passes, input, {}, settings).procs[0].blocks).toHaveLength(1);
  expect(() => runPasses(passes, input, {}, { ...settings, verifyEach: true })).toThrow(/^after truncate: /);
});

test('an analysis runs once for each version of a procedure', () => {
  const analyses = new AnalysisCache();
  const countBlocks = jest.fn(({ blocks }) => blocks.length);
  const [proc] = input.procs;
  const replaced = { ...proc, blocks: proc.blocks.slice(0, 1) };
  expect([proc, replaced, proc, replaced].map((each) => analyses.get(countBlocks, each))).toEqual([3, 1, 3, 1]);
  expect(countBlocks).toHaveBeenCalledTimes(2);
});
