// Installs the packed package, and runs both commands and the API on the releases of Node given as arguments.
// The releases come from conda-forge. They share one cache, so a V8 code cache loaded by the wrong release is detected.
import { equal } from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';

const versions = process.argv.slice(2);
const directory = mkdtempSync(join(tmpdir(), 'cmmc-node-versions-'));
const cacheDirectory = join(directory, 'cache');

const runProgram = (program, args, options = {}) =>
  execFileSync(program, args, { cwd: directory, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'], ...options });

const API_PROGRAM = `const { compile, parse } = require('cmmc');
compile(parse('f(x) { return (x + 1); }').value).then(({ ok }) => console.log(ok));`;

function installPackage() {
  const archive = runProgram('npm', ['pack', '--silent', '--pack-destination', directory], { cwd: process.cwd() });
  writeFileSync(join(directory, 'package.json'), '{ "private": true }');
  runProgram('npm', ['install', '--prefer-offline', '--no-audit', '--no-fund', join(directory, archive.trim())]);
  writeFileSync(join(directory, 'main.cmm'), 'main() { foreign "C" printf("%ld\\n", 6 * 7); return (0); }');
  writeFileSync(join(directory, 'Main.hs'), 'main = print (product [1 .. 10])');
}

function testVersion(version) {
  const prefix = join(directory, `node-${version}`);
  const source = ['--override-channels', '--channel', 'conda-forge', `nodejs=${version}`];
  runProgram('micromamba', ['create', '--yes', '--quiet', '--prefix', prefix, ...source]);
  const searchPath = [join(prefix, 'bin'), join(directory, 'node_modules', '.bin'), process.env.PATH];
  const env = { ...process.env, PATH: searchPath.join(delimiter), CMMC_CACHE: cacheDirectory };
  const getOutput = (program, ...args) => runProgram(program, args, { env });
  const actualVersion = getOutput('node', '--version').trim();
  equal(actualVersion.slice(0, version.length + 2), `v${version}.`);
  // The first iteration writes the code cache, and the second reads it.
  for (const backEnd of ['direct', 'llvm']) {
    equal(getOutput('cmmc', 'run', `--${backEnd}`, 'main.cmm'), '42\n');
    getOutput('cmmc-ghc', `--cmmc-${backEnd}`, '-fforce-recomp', '-dynamic', 'Main.hs', '-o', 'main');
    equal(getOutput('./main'), '3628800\n');
  }
  equal(getOutput('node', '-e', API_PROGRAM), 'true\n');
  console.log(`Node ${actualVersion}: passed`);
}

try {
  installPackage();
  for (const version of versions) testVersion(version);
  // An entry that V8 rejects is deleted.
  equal(readdirSync(join(cacheDirectory, 'v8')).length, 2 * versions.length, 'each command has a cache for each Node');
} finally {
  rmSync(directory, { recursive: true });
}
