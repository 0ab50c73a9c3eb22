import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { x86_64 } from '../../../cmm/target';
import { withTemporaryDirectory } from '../../../support/files';
import { compileObjects, executeProgram, linkExecutable } from '../../harness/programs';
import { getWaySettings } from '../../harness/ways';
import { compileText } from './compile';

const anyType = fc.constantFrom('bits8', 'bits16', 'bits32', 'bits64', 'bits64', 'float32', 'float64');
const signatures = fc.sample(fc.array(anyType, { minLength: 1, maxLength: 18, size: 'max' }), { seed: 7, numRuns: 40 });

const formatValue = (type: string, index: number) => `${index + 1}${type.startsWith('float') ? '.0' : ''}::${type}`;
const formatAsWord = (type: string, name: string) => (type.startsWith('float') ? `%f2i64(${name})` : `%zx64(${name})`);

/** For each signature, a procedure that returns its arguments reversed, and one that calls the other side's. */
const generateProcedures = (own: string, other: string): string =>
  signatures
    .map((types, number) => {
      const names = types.map((_, index) => `a${index}`);
      const formals = types.map((type, index) => `${type} ${names[index]}`);
      return `
        import ${other}_reverse${number};
        ${own}_reverse${number}(${formals}) { return (${names.toReversed()}); }
        ${own}_try${number}() {
          (${formals.toReversed()}) = call ${other}_reverse${number}(${types.map(formatValue)});
          ${types.map((type, index) => `foreign "C" putchar(64 + ${formatAsWord(type, names[index])});`).join('\n')}
          foreign "C" putchar(10);
          return ();
        }`;
    })
    .join('\n');

test("arguments and results pass both ways between our code and that of GHC's native code generator", async () => {
  const calls = signatures.map(
    (_, number) => `import ghc_try${number}; call ghc_try${number}(); call our_try${number}();`,
  );
  const settings = getWaySettings({ mode: 'direct', target: x86_64, level: 0 });
  const module = compileText(
    `${generateProcedures('our', 'ghc')} main() { ${calls.join('\n')} return (0); }`,
    settings,
  );
  const { stdout } = await withTemporaryDirectory(async (directory) => {
    writeFileSync(join(directory, 'ghc.cmm'), generateProcedures('ghc', 'our'));
    execFileSync('ghc', ['-c', '-fPIC', 'ghc.cmm'], { cwd: directory });
    const objects = [join(directory, 'ghc.o'), ...(await compileObjects([module], settings, directory))];
    return executeProgram(await linkExecutable(objects, settings, directory), [], settings);
  });
  expect(stdout).toBe(signatures.map(({ length }) => `${'ABCDEFGHIJKLMNOPQR'.slice(0, length)}\n`.repeat(2)).join(''));
});
