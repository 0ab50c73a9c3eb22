/** The command: `minihs [-g] [--target TRIPLE] [-o OUTPUT] PROGRAM.hs`. */
import { parse } from 'node:path';
import { parseArgs } from 'node:util';
import { formatDiagnostic } from 'cmmc';
import { buildExecutable } from './compile';

async function main(): Promise<void> {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      output: { type: 'string', short: 'o' },
      debug: { type: 'boolean', short: 'g' },
      target: { type: 'string' },
    },
  });
  if (positionals.length !== 1) throw new Error('expected one program: [-g] [--target TRIPLE] [-o OUTPUT] PROGRAM.hs');
  const [path] = positionals;
  const { output = `${parse(path).name}.out`, ...options } = values;
  const { ok, diagnostics } = await buildExecutable(path, output, { ...options, level: 2 });
  for (const diagnostic of diagnostics) process.stderr.write(formatDiagnostic(diagnostic));
  process.exitCode = ok ? 0 : 1;
}

main().catch((error: Error) => {
  console.error(`minihs: ${error.message}`);
  process.exitCode = 2;
});
