/** The limits on a module's data hold for each back end and interface. */
import { join } from 'node:path';
import { check, compile, parse } from 'cmmc';
import { CMMC, createWorkspace } from '../cli/workspace';

const createSections = (section, count, prefix = '') =>
  Array.from(
    { length: count },
    (_, index) => `section "${section}" { array${index}: ${prefix}bits8[900000000]; }\n`,
  ).join('');

const TOTAL_ERROR = /`array4` this module has 4500000000 bytes of static data; the limit is 4294967295 \(4 GB\)/;
const INITIALISED_ERROR = /`array2` this module has \d+ bytes of initialised data; the limit is 2000000000 \(2 GB\)/;

test.each(['check', '-c --direct', '-c --llvm', '-S', '-c --target i686'])('cmmc %s names the limit', (flags) => {
  const { cmmc, list } = createWorkspace({
    'total.cmm': createSections('data', 6),
    'stored.cmm': createSections('data', 3, 'word 1; '),
  });
  const { status, stderr } = cmmc(`${flags} total.cmm stored.cmm`);
  expect(status).toBe(1);
  expect(stderr.match(/^.*error.*$/gm)).toEqual([
    expect.stringMatching(TOTAL_ERROR),
    expect.stringMatching(INITIALISED_ERROR),
  ]);
  expect(stderr).toMatch(/^total\.cmm:5:/);
  expect(list()).toEqual(['stored.cmm', 'total.cmm']);
});

test('the API names the limit', async () => {
  const program = parse(createSections('bss', 5)).value;
  const expected = { ok: false, diagnostics: [{ cause: 'input', message: expect.stringMatching(TOTAL_ERROR) }] };
  expect(check(program)).toMatchObject(expected);
  expect(await compile(program)).toMatchObject(expected);
});

test('cmmc-ghc names the limit', () => {
  const { sh } = createWorkspace({ 'total.cmm': createSections('data', 5) });
  expect(sh(join(CMMC, '..', 'cmmc-ghc.js'), ['-c', 'total.cmm'])).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(TOTAL_ERROR),
  });
});

test.each(['--direct', '--llvm'])('with %s, zeros below the limit take no space in the object', (flag) => {
  const { cmmc, read, sh } = createWorkspace({ 'zeros.cmm': createSections('data', 4) });
  expect(cmmc(`-c ${flag} zeros.cmm`)).toMatchObject({ status: 0, stderr: '' });
  expect(read('zeros.o').length).toBeLessThan(10_000);
  expect(sh('size', ['-A', 'zeros.o']).stdout).toMatch(/^\.bss +3600000000 /m);
});
