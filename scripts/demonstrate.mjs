// `npm start`: compiles and runs one program through each command.
import { spawnSync } from 'node:child_process';

function runStep(displayName, program, ...args) {
  console.log(`\n$ ${[displayName, ...args].join(' ')}`);
  const { status } = spawnSync(program, args, { stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}

runStep('cmmc', 'dist/cmmc.js', 'run', 'examples/primes.cmm');
runStep(
  'cmmc-ghc',
  'dist/cmmc-ghc.js',
  '-O2',
  '--cmmc-llvm',
  '-outputdir',
  'dist/example',
  'examples/Queens.hs',
  '-o',
  'dist/queens',
);
runStep('dist/queens', 'dist/queens');
