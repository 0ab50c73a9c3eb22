import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findCachedLlvm, installLlvm } from '../../../driver/toolchain/install-llvm';
import { llvmPins } from '../../../llvm-bridge/pins';
import { findToolchain, requireToolchain } from '../../../llvm-bridge/toolchain';
import { runProcess } from '../../../support/process';
import { createSettings } from '../../harness/building';

const root = mkdtempSync(join(tmpdir(), 'cmmc-toolchain-'));
const environment = { ...process.env };
const anyPin = { llvmVersion: undefined, allowUnpinned: false };

function createToolDirectory(scripts) {
  const directory = mkdtempSync(join(root, 'bin é '));
  for (const [name, text] of Object.entries(scripts))
    writeFileSync(join(directory, name), `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  return directory;
}

const createFakeLlvm = (opt, llc = opt) =>
  createToolDirectory({ opt: `echo "LLVM version ${opt}"`, llc: `echo "  LLVM version ${llc}"` });

afterEach(() => {
  process.env = { ...environment };
});
afterAll(() => rmSync(root, { recursive: true }));

test.each(llvmPins.filter(({ debian }) => debian))(
  'LLVM $version is found, and knows every pass of its lists',
  async (pin) => {
    const toolchain = await requireToolchain({ ...anyPin, llvmVersion: pin.version }, findCachedLlvm);
    expect((await runProcess(toolchain.tool('llc'), ['--version'])).stdout.toString()).toContain(
      `version ${pin.version}.`,
    );
    const passes = Object.values(pin.passes).flat().join(',');
    expect(await runProcess(toolchain.tool('opt'), [`-passes=function(${passes})`, '-disable-output'])).toMatchObject({
      status: 0,
      stderr: '',
    });
  },
);

test('programs on the PATH that are only named after a version are queried for their version', async () => {
  const { version } = llvmPins[0];
  const named = (opt, llc) =>
    createToolDirectory({
      [`opt-${version}`]: `echo LLVM version ${opt}`,
      [`llc-${version}`]: `echo LLVM version ${llc}`,
    });
  process.env.PATH = named(`${version}.1.0`, `${version}.1.0`);
  expect((await requireToolchain(anyPin)).tool('llvm-mc')).toBe(join(process.env.PATH, `llvm-mc-${version}`));
  process.env.PATH = named(`${version}.1.0`, '19.1.7');
  await expect(requireToolchain(anyPin)).rejects.toThrow('but llc is from LLVM 19.1.7');
});

test('CMMC_LLVM overrides all else', async () => {
  process.env.CMMC_LLVM = createFakeLlvm('19.1.7');
  const found = await requireToolchain(anyPin);
  expect([found.pin.version, found.tool('opt')]).toEqual([19, join(process.env.CMMC_LLVM, 'opt')]);
  await expect(requireToolchain({ ...anyPin, llvmVersion: 22 })).rejects.toThrow('CMMC_LLVM holds LLVM 19');
  process.env.CMMC_LLVM = root;
  await expect(requireToolchain(anyPin)).rejects.toThrow('holds no opt and llc');
});

test('opt and llc must agree', async () => {
  process.env.CMMC_LLVM = createFakeLlvm('19.1.7', '22.1.0');
  await expect(requireToolchain(anyPin)).rejects.toThrow('opt is from LLVM 19.1.7 but llc is from LLVM 22.1.0');
});

test.each([
  ['15.0.7', 16],
  ['20.1.8', 19],
  ['21.1.0', 22],
  ['30.0.0git', 22],
])('LLVM %s is rejected, unless it may use the settings of %d', async (version, nearest) => {
  process.env.CMMC_LLVM = createFakeLlvm(version);
  expect(await findToolchain(anyPin)).toBeUndefined();
  await expect(requireToolchain(anyPin)).rejects.toThrow(
    /not pinned.*The pins are 22, 19, 17, 16.*cmmc toolchain install 22/,
  );
  expect(await requireToolchain({ ...anyPin, allowUnpinned: true })).toMatchObject({
    version: Number.parseInt(version, 10),
    pin: { version: nearest },
  });
});

test('a version that could not be used is rejected, also where no LLVM would run', async () => {
  expect(() => createSettings({ direct: true, llvmVersion: 18 })).toThrow(/18 is not pinned.*The pins are/);
  expect(() => createSettings({ llvmVersion: 14, allowUnpinned: true })).toThrow('14 is too old');
  process.env.CMMC_LLVM = createFakeLlvm('14.0.6');
  await expect(requireToolchain({ ...anyPin, allowUnpinned: true })).rejects.toThrow('14 is installed but too old');
});

test('an active conda environment is searched, and a broken directory does not hide it', async () => {
  process.env.CONDA_PREFIX = mkdtempSync(join(root, 'conda'));
  mkdirSync(join(process.env.CONDA_PREFIX, 'bin'));
  for (const name of ['opt', 'llc'])
    writeFileSync(join(process.env.CONDA_PREFIX, 'bin', name), '#!/bin/sh\necho LLVM version 98.0.1\n', {
      mode: 0o755,
    });
  process.env.PATH = createToolDirectory({ opt: 'exit 3', llc: 'exit 3' });
  const found = await requireToolchain({ llvmVersion: 98, allowUnpinned: true });
  expect(found.tool('llc')).toBe(join(process.env.CONDA_PREFIX, 'bin', 'llc'));
});

describe('installing', () => {
  const install = (script, version = '17') => {
    process.env.PATH = `${createToolDirectory(script === undefined ? {} : { micromamba: `PATH=/usr/bin:/bin\n${script}` })}`;
    return installLlvm(version, { jobs: 1 });
  };
  const fills = 'while [ "$1" != --prefix ]; do shift; done; mkdir "$2/bin"; touch "$2/bin/llc"';

  beforeEach(() => {
    process.env.CMMC_CACHE = mkdtempSync(join(root, 'cache'));
  });

  test('installs a pinned version once, where the search finds it', async () => {
    const directory = await install(fills);
    expect(existsSync(join(directory, 'llc'))).toBe(true);
    expect(findCachedLlvm(17)).toBe(directory);
    expect(await install('exit 1')).toBe(directory);
  });

  test.each([
    [`${fills}; exit 1`, '17', 'micromamba could not install'],
    [undefined, '17', 'cannot run micromamba'],
    [fills, '18', 'the pins are 22, 19, 17, 16'],
  ])('leaves nothing behind when it fails (%#)', async (script, version, message) => {
    await expect(install(script, version)).rejects.toThrow(message);
    expect(readdirSync(process.env.CMMC_CACHE)).toEqual([]);
  });
});
