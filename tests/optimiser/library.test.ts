/** Library knowledge is data of the ABI. The passes that need only GHC's runtime do not depend on it, or on a version. */
import { resolveSettings } from '../../driver/options';
import { decodeModule } from '../../ghc/decode';
import { findGhc, readGhcAbi } from '../../ghc/installation';
import { readRequest } from '../../ghc/request';
import { optimiseModule } from '../../optimiser/pipeline';
import { createGhcProject } from '../ghc/project';

const { cmmcGhc, read } = createGhcProject({
  'Total.hs': `module Total where
total :: (Int -> Integer) -> [Int] -> Integer
total f = go 0 where
  go sum [] = sum
  go sum (x : xs) = x \`seq\` (go $! sum + f x) xs
`,
});
cmmcGhc('-c -O Total.hs --cmmc-direct --cmmc-keep=.');
const installedAbi = readGhcAbi(findGhc(), false);

/** Returns the names of the passes that ran, and those of the optimised module's symbols. */
function optimiseWithAbi(abi) {
  const { cmm, name } = readRequest(read('Total.handover'));
  const passNames: string[] = [];
  const settings = resolveSettings({ level: 2, verifyEach: true }, abi);
  const { module } = optimiseModule(decodeModule(cmm, name, abi), settings, (pass) => passNames.push(pass));
  return { passNames, symbolNames: module.symbols.map((symbol) => symbol.name) };
}

const getFastPathNames = ({ symbolNames }) => symbolNames.filter((name) => name.endsWith('.fast'));

test('another version without library data loses only the copies of library functions', () => {
  const installed = optimiseWithAbi(installedAbi);
  expect(getFastPathNames(installed)).toEqual(['ghczmbignum_GHCziNumziInteger_integerAdd_info.fast']);
  const constants = new Map([...installedAbi.constants, ['__GLASGOW_HASKELL__', 912]]);
  const other = optimiseWithAbi({ ...installedAbi, constants, library: undefined });
  expect(getFastPathNames(other)).toEqual([]);
  expect(other.passNames).toEqual(installed.passNames);
  expect(other.passNames).toEqual(
    expect.arrayContaining(['call-fast-paths', 'merge-heap-checks', 'eliminate-dead-code']),
  );
  expect(other.symbolNames).toContain('stg_BLACKHOLE_info');
});

test('a fast path allocates the constructor that the library data names', () => {
  const { library } = installedAbi;
  const constructors = { ...library.constructors, smallInteger: { symbol: 'other_Integer_Small', pointerTag: 1 } };
  const { symbolNames } = optimiseWithAbi({ ...installedAbi, library: { ...library, constructors } });
  expect(symbolNames).toContain('other_Integer_Small_con_info');
});
