/** Times a small compilation through each interface, against the start-up of Node or GHC. */
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { runCommand } from '../cli/outcome';
import { packageRoot, withTemporaryDirectory } from '../support/files';

const RUN_COUNT = 15;

const resolvePackagePath = (name: string): string => join(packageRoot, name);
const createNodeCommand = (...args: string[]): string[] => [process.execPath, ...args];
const [cmm, haskell] = [resolvePackagePath('examples/hello.cmm'), resolvePackagePath('examples/Queens.hs')];
const ghcArguments = ['-O0', '-c', '-fforce-recomp', '-outputdir', '.', haskell];

const apiScript = `
const { compile, parse } = require(process.argv[1]);
const { value } = parse(require('node:fs').readFileSync(process.argv[2], 'utf8'));
compile(value, { level: 0 }).then(({ ok }) => process.exit(ok ? 0 : 1));`;

/** Each is a command and its baseline. */
const commandPairs: Readonly<Record<string, readonly string[][]>> = {
  'cmmc -O0 -c, against node -e 0': [
    createNodeCommand(resolvePackagePath('dist/cmmc.js'), '-O0', '-c', cmm),
    createNodeCommand('-e', '0'),
  ],
  'the API, against node -e 0': [
    createNodeCommand('-e', apiScript, resolvePackagePath('dist/index.js'), cmm),
    createNodeCommand('-e', '0'),
  ],
  'cmmc-ghc -O0 -c, against ghc': [
    createNodeCommand(resolvePackagePath('dist/cmmc-ghc.js'), ...ghcArguments),
    ['ghc', ...ghcArguments],
  ],
};

function measureWallTime([program, ...args]: readonly string[], cwd: string): number {
  const start = performance.now();
  execFileSync(program, args, { cwd });
  return performance.now() - start;
}

void runCommand(() =>
  withTemporaryDirectory(async (directory) => {
    for (const [title, pair] of Object.entries(commandPairs)) {
      const samples = Array.from({ length: RUN_COUNT }, () =>
        pair.map((command) => measureWallTime(command, directory)),
      );
      const [cmmcTime, baselineTime] = pair.map((_, index) => Math.min(...samples.map((sample) => sample[index])));
      process.stdout.write(
        `${title.padEnd(34)}${cmmcTime.toFixed(1)} ms / ${baselineTime.toFixed(1)} ms = ${(cmmcTime / baselineTime).toFixed(2)}\n`,
      );
    }
    return 0;
  }),
);
