/** The optimiser on GHC's code, in each way of the runtime. The native code generator is the oracle. */
import { readdirSync } from 'node:fs';
import { findGhc, getGhcSeries } from '../../ghc/installation';
import { createGhcProject } from '../ghc/project';

const { ghc, cmmcGhc, run, path } = createGhcProject('../optimiser/programs');
const common = 'Main.hs -v0 -O2 -fforce-recomp -rtsopts -o program';
const smallMemory = '+RTS -A32k -kc2k -kb256 -C0';
let expected: string;

beforeAll(() => {
  ghc(`${common} -dynamic`);
  expected = run(path('program'));
  expect(expected).toMatch(/Nothing\n$/);
});

test('the program covers every fast path', () => {
  cmmcGhc(`${common} -dynamic --cmmc-llvm`);
  expect(run('nm', 'Main.o')).toMatch(/stg_BLACKHOLE_info.*stg_IND_STATIC_info/s);
  const covered = run('nm', 'Library.o').match(/\w+(?=_info\.fast\b)/g);
  const { functions } = getGhcSeries(findGhc()).library;
  expect([...new Set(covered)].sort()).toEqual(functions.map(({ symbol }) => symbol).sort());
  expect(run(path('program'), smallMemory)).toBe(expected);
});

test.each([
  ['-debug', [smallMemory, '+RTS -DS -A4m']],
  ['-threaded', ['+RTS -N3', `${smallMemory} -N2 --nonmoving-gc`]],
  ['-dynamic -threaded -feager-blackholing', [`${smallMemory} -N2`]],
  ['-prof -fprof-auto', ['+RTS -p']],
  ['-ticky', ['+RTS -rticks']],
])('%s', (flags, runs) => {
  cmmcGhc(`${common} ${flags}`);
  for (const line of runs) expect(run(path('program'), line)).toBe(expected);
});

test('with a profile', () => {
  cmmcGhc(`${common} -dynamic --cmmc-profile-generate=counts`);
  expect(run(path('program'))).toBe(expected);
  expect(readdirSync(path('counts'))).toHaveLength(2);
  cmmcGhc(`${common} -dynamic --cmmc-profile-use=counts`);
  expect(run(path('program'), smallMemory)).toBe(expected);
});
