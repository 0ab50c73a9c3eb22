// Installs what `npm start`, `npm test` or the benchmarks lack. It needs nothing but Node.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

const startPackages = ['gcc', 'libc6-dev', 'libgmp-dev', 'llvm-22', 'ghc'];

const crossArchitectures = {
  'aarch64-linux-gnu': 'arm64',
  'arm-linux-gnueabihf': 'armhf',
  'i686-linux-gnu': 'i386',
  'riscv64-linux-gnu': 'riscv64',
  's390x-linux-gnu': 's390x',
};

const benchPackages = [...startPackages, 'libghc-vector-dev', 'libghc-primitive-dev', 'llvm-13', 'time', 'hyperfine'];

const packagesByTask = {
  start: startPackages,
  test: [
    ...benchPackages,
    ...['ghc-prof', 'cabal-install', 'llvm-16', 'llvm-19', 'lld-22', 'mold', 'qemu-user'],
    ...['gdb', 'gdb-multiarch', 'linux-perf', 'chromium', 'make', 'ninja-build', 'git', 'procps'],
    ...Object.entries(crossArchitectures).flatMap(([triple, name]) => [`gcc-${triple}`, `libc6-dev-${name}-cross`]),
  ],
  bench: benchPackages,
};

function runCommand(command, env = {}) {
  console.log(`$ ${command.join(' ')}`);
  const { status } = spawnSync(command[0], command.slice(1), { stdio: 'inherit', env: { ...process.env, ...env } });
  if (status === 0) return;
  console.error(`\`${command.join(' ')}\` failed. Run it manually, and then try again.`);
  process.exit(2);
}

function installPackages(packages) {
  const getInstallCommand = (names) => ['apt-get', 'install', '-y', '--no-install-recommends', ...names];
  if (!existsSync('/etc/os-release') || !/^ID="?debian"?$/m.test(readFileSync('/etc/os-release', 'utf8'))) {
    console.log('This is not Debian, so no system package is installed for you. What is needed is the equivalent of:');
    console.log(`  sudo ${getInstallCommand(packages).join(' ')}`);
    return;
  }
  const listing = spawnSync('dpkg-query', ['-l', ...packages], { encoding: 'utf8' }).stdout;
  const present = new Set([...listing.matchAll(/^.i +([^\s:]+)/gm)].map(([, name]) => name));
  const missing = packages.filter((name) => !present.has(name));
  if (missing.length === 0) return;
  console.log(`These Debian packages are missing, and will now be installed: ${missing.join(' ')}`);
  const asRoot = process.getuid() === 0 ? [] : ['sudo'];
  runCommand([...asRoot, 'apt-get', 'update']);
  runCommand([...asRoot, ...getInstallCommand(missing)], { DEBIAN_FRONTEND: 'noninteractive' });
}

installPackages(packagesByTask[process.argv[2]]);
const { dependencies, devDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
if (!Object.keys({ ...dependencies, ...devDependencies }).every((name) => existsSync(`node_modules/${name}`))) {
  console.log('The npm packages are missing, and will now be installed.');
  runCommand(['npm', 'ci', '--include=dev', '--ignore-scripts']);
}
