// Bundles each entry point into dist/. With --types it also writes the API's declarations.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

const commands = { cmmc: 'cli/cmmc/main.ts', 'cmmc-ghc': 'cli/cmmc-ghc/main.ts' };

const programs = {
  'dist/index.js': 'api/index.ts',
  'dist/bench.js': 'bench/main.ts',
  'dist/bench-arrays.js': 'bench/arrays/main.ts',
  'dist/bench-direct.js': 'bench/direct.ts',
  'dist/bench-scaling.js': 'bench/scaling.ts',
  'dist/bench-start-up.js': 'bench/start-up.ts',
  'dist/bench-runtime.js': 'bench/runtime/main.ts',
  'dist/regress.js': 'tests/regress/main.ts',
  'dist/fuzz.js': 'tests/fuzz/main.ts',
  'examples/minihs/main.js': 'examples/minihs/main.ts',
};

const buildBundle = (entry, outfile, options = {}) =>
  build({
    entryPoints: [entry],
    outfile,
    bundle: true,
    platform: 'node',
    target: 'node20',
    mainFields: ['module', 'main'],
    logLevel: 'warning',
    ...options,
  });

/** A command is a launcher and a bundle in the form of one function. code-cache.ts reads the digest on its last line. */
async function buildCommand(name, entry) {
  const path = `dist/${name}.bundle.js`;
  await buildBundle(entry, path, { minifyWhitespace: true, legalComments: 'linked' });
  const code = readFileSync(path, 'utf8')
    .replace(/^#!.*/, '')
    .replace(/[\u0080-\uffff]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);
  const source = `(function (require, __dirname, __filename) {${code}\n})`;
  writeFileSync(path, `${source}\n// ${createHash('sha256').update(source).digest('hex')}`);
  await buildBundle('cli/launch.ts', `dist/${name}.js`, {
    banner: { js: '#!/usr/bin/env node' },
    define: { COMMAND: JSON.stringify(name) },
  });
  chmodSync(`dist/${name}.js`, 0o755);
}

function writeDeclarations() {
  const options = '--ignoreConfig --declaration --emitDeclarationOnly --stripInternal --noCheck --strict';
  const layout = '--module preserve --target es2023 --types node --rootDir . --outDir dist/types';
  execFileSync('node_modules/.bin/tsc', [...`${options} ${layout}`.split(' '), programs['dist/index.js']], {
    stdio: 'inherit',
  });
}

await Promise.all([
  ...Object.entries(commands).map(([name, entry]) => buildCommand(name, entry)),
  ...Object.entries(programs).map(([outfile, entry]) =>
    buildBundle(entry, outfile, outfile.startsWith('examples/') ? { external: ['cmmc'] } : {}),
  ),
]);
if (process.argv.includes('--types')) writeDeclarations();
