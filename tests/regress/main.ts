/** `npm run regress`: runs the file tests in every way, and prints the matrix. */
import { Command } from 'commander';
import { blessTest, findTests } from '../harness/expectations';
import { listFailures, runTests } from '../harness/run';
import { allWays, getWayName, isHosted, isInCiSubset, matchesSelector, type Way } from '../harness/ways';

interface Options {
  readonly ways: string;
  readonly directory?: string;
  readonly options?: string;
  readonly ci?: boolean;
  readonly quick?: boolean;
  readonly bless?: boolean;
}

interface MatrixCell {
  readonly way: Way;
  readonly passed: number;
  readonly failed: number;
}

const getColumnTitle = ({ mode, pin }: Way): string => (pin === undefined ? mode : `LLVM ${pin}`);

/**
 * Formats the matrix in Markdown. A cell aggregates the levels and table modes of one target and execution mode or pin.
 */
function formatMatrix(cells: readonly MatrixCell[]): string {
  const columns = [...new Set(cells.map(({ way }) => getColumnTitle(way)))];
  const rows = [...new Set(cells.map(({ way }) => way.target))].map((target) => [
    target.name,
    ...columns.map((column) => {
      const matching = cells.filter(({ way }) => way.target === target && getColumnTitle(way) === column);
      if (matching.length === 0) return '';
      const [passed, failed] = (['passed', 'failed'] as const).map((key) =>
        matching.reduce((sum, cell) => sum + cell[key], 0),
      );
      const kind = isHosted(target) || column === 'interpreter' ? 'run' : 'compile-only';
      return failed > 0 ? `FAILED ${failed} of ${passed + failed}` : `${kind} ${passed}`;
    }),
  ]);
  const table = [['Target', ...columns], ...rows];
  const widths = table[0].map((_, column) => Math.max(...table.map((row) => row[column].length)));
  table.splice(
    1,
    0,
    widths.map((width) => '-'.repeat(width)),
  );
  return table.map((row) => `| ${row.map((text, column) => text.padEnd(widths[column])).join(' | ')} |`).join('\n');
}

async function runMatrix(names: readonly string[], options: Options): Promise<void> {
  const tests = findTests(options.directory).filter(
    ({ name }) => names.length === 0 || names.some((part) => name.includes(part)),
  );
  const ways = allWays.filter((way) => matchesSelector(options.ways, way) && (!options.ci || isInCiSubset(way)));
  if (tests.length === 0 || ways.length === 0) throw new Error(`no ${tests.length === 0 ? 'test' : 'way'} is selected`);
  if (options.bless) {
    for (const { name, stdout } of await runTests(tests, allWays[0])) {
      const test = tests.find((each) => each.name === name);
      if (test && stdout && test.directives.every(({ key, selector }) => key !== 'stdout' || selector === ''))
        blessTest(test, stdout);
    }
    return;
  }
  const cells: MatrixCell[] = [];
  for (const way of ways) {
    const results = await runTests(tests, way, { auditJumps: !options.quick, options: options.options?.split(' ') });
    const failed = results.filter(({ failures }) => failures.length > 0).length;
    cells.push({ way, passed: results.length - failed, failed });
    console.log(`${getWayName(way)}: ${results.length - failed} of ${results.length}`);
    for (const failure of listFailures(results)) console.log(failure.replace(/^/gm, '  '));
  }
  console.log(`\n${formatMatrix(cells)}`);
  if (cells.some(({ failed }) => failed > 0)) process.exitCode = 1;
}

const command = new Command('regress')
  .argument('[names...]', 'run only the tests whose paths contain one of these')
  .option('--ways <selector>', 'run only these ways, such as "aarch64 direct, llvm-22 O2 prefix"', '')
  .option('--directory <path>', 'where the tests are (default: tests/files)')
  .option('--options <list>', 'compile every test with these, such as "checkJumps pic"')
  .option('--ci', 'run only every pin on x86-64 and every target on the newest pin')
  .option('--quick', 'do not read the assembly for jumps that became calls')
  .option('--bless', 'rewrite the `stdout` comments with what the interpreter prints')
  .action(runMatrix);
command.parseAsync().catch((error: Error) => command.error(error.message, { exitCode: 2 }));
