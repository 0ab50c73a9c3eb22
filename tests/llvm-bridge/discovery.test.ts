/** Each system's layout is a mock directory, which replaces the root of the file system. */
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { requireToolchain } from '../../llvm-bridge/toolchain';

let mockRoot = '';
const toMockPath = (path) => (/^\/(usr|opt|home\/linuxbrew)\b/.test(path) ? join(mockRoot, path) : path);

jest.mock('node:fs', () => {
  const real = jest.requireActual('node:fs');
  const redirected = ['existsSync', 'readdirSync', 'realpathSync'].map((name) => [
    name,
    (path) => real[name](toMockPath(path)),
  ]);
  return { ...real, ...Object.fromEntries(redirected) };
});

jest.mock('../../support/process', () => {
  const real = jest.requireActual('../../support/process');
  return { ...real, runProcess: (program, args) => real.runProcess(toMockPath(program), args) };
});

const environment = { ...process.env };
const anyPin = { llvmVersion: undefined, allowUnpinned: false };

beforeEach(() => {
  mockRoot = mkdtempSync(join(tmpdir(), 'cmmc-discovery-'));
  process.env = { PATH: '/usr/bin' };
});

afterEach(() => {
  process.env = environment;
  rmSync(mockRoot, { recursive: true });
});

/** Without a version, the programs fail if they are run. */
function installMockTools(directory, version?) {
  mkdirSync(toMockPath(directory), { recursive: true });
  for (const name of ['opt', 'llc']) {
    const text = `#!/bin/sh\n${version ? `echo "Homebrew LLVM version ${version}"` : 'exit 1'}\n`;
    writeFileSync(join(toMockPath(directory), name), text, { mode: 0o755 });
  }
}

function createSymlink(path, to) {
  mkdirSync(dirname(toMockPath(path)), { recursive: true });
  symlinkSync(toMockPath(to), toMockPath(path));
}

const findVersionAndPath = async (request = {}) => {
  const { version, tool } = await requireToolchain({ ...anyPin, ...request });
  return [version, tool('llvm-mc')];
};

test('Debian’s links on the PATH are trusted, and the newest pin is the default', async () => {
  for (const version of [13, 16, 19]) {
    installMockTools(`/usr/lib/llvm-${version}/bin`);
    for (const name of ['opt', 'llc'])
      createSymlink(`/usr/bin/${name}-${version}`, `/usr/lib/llvm-${version}/bin/${name}`);
  }
  expect(await findVersionAndPath()).toEqual([19, '/usr/bin/llvm-mc-19']);
  expect(await findVersionAndPath({ llvmVersion: 16 })).toEqual([16, '/usr/bin/llvm-mc-16']);
});

test('Fedora has its own LLVM in /usr/bin, and older ones under /usr/lib64', async () => {
  installMockTools('/usr/lib64/llvm17/bin');
  installMockTools('/usr/bin', '19.1.7');
  expect(await findVersionAndPath()).toEqual([19, '/usr/bin/llvm-mc']);
  expect(await findVersionAndPath({ llvmVersion: 17 })).toEqual([17, '/usr/lib64/llvm17/bin/llvm-mc']);
});

test.each(['/opt/homebrew', '/usr/local', '/home/linuxbrew/.linuxbrew', '/opt/elsewhere'])(
  'Homebrew in %s keeps LLVM off the PATH',
  async (prefix) => {
    if (prefix === '/opt/elsewhere') process.env.HOMEBREW_PREFIX = prefix;
    installMockTools(`${prefix}/Cellar/llvm@17/17.0.6/bin`);
    createSymlink(`${prefix}/opt/llvm@17`, `${prefix}/Cellar/llvm@17/17.0.6`);
    installMockTools(`${prefix}/Cellar/llvm/22.1.0/bin`, '22.1.0');
    createSymlink(`${prefix}/opt/llvm`, `${prefix}/Cellar/llvm/22.1.0`);
    expect(await findVersionAndPath()).toEqual([22, `${prefix}/opt/llvm/bin/llvm-mc`]);
    expect(await findVersionAndPath({ llvmVersion: 17 })).toEqual([17, `${prefix}/opt/llvm@17/bin/llvm-mc`]);
  },
);

test('an unpinned version in a versioned directory is reported, and used only if allowed', async () => {
  installMockTools('/usr/lib64/llvm18/bin');
  await expect(findVersionAndPath()).rejects.toThrow('LLVM 18 is installed but not pinned');
  expect(await findVersionAndPath({ allowUnpinned: true })).toEqual([18, '/usr/lib64/llvm18/bin/llvm-mc']);
});
