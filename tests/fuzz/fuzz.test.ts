import { join } from 'node:path';
import { build } from 'esbuild';
import { apply } from '../../cmm/ir/construct';
import { mapStmtOperands, mapTerminatorOperands, rewriteExpr } from '../../cmm/ir/traverse';
import { packageRoot, withTemporaryDirectory } from '../../support/files';
import { allWays, matchesSelector, newestPin } from '../harness/ways';
import { fuzzCmm } from './cmm/target';
import { haskellArbitrary } from './haskell/program';
import { fuzzHaskell } from './haskell/target';
import { fuzzReaders } from './mutation';
import { FuzzStatistics } from './runner';

async function runFuzzTarget(fuzzTarget, options, ...rest) {
  const statistics = new FuzzStatistics();
  await fuzzTarget({ seed: 1, shrinkMs: 0, ...options }, statistics, ...rest);
  return statistics;
}

const selectWays = (selector) => allWays.filter((way) => matchesSelector(selector, way));

function expectNoFindings({ findings, inputCount }, count) {
  expect(findings.map(({ summary }) => summary)).toEqual([]);
  expect(inputCount).toBe(count);
}

test.each([
  ['x86_64 direct', 800, 200],
  ['aarch64 direct', 400, 200],
  ['!x86_64 interpreter', 400, 40],
  [`x86_64-linux-gnu auto, x86_64-linux-gnu llvm-${newestPin}`, 120, 40],
  [`!x86_64 elf llvm-${newestPin}`, 120, 20],
])('generated Cmm prints its expected output on %s', async (selector, count, batchSize) => {
  expectNoFindings(await runFuzzTarget(fuzzCmm, { ways: selectWays(selector), count, batchSize }), count);
});

test('generated Cmm prints its expected output through LLVM with debug information', async () => {
  const options = {
    ways: selectWays(`x86_64-linux-gnu llvm-${newestPin}`),
    options: ['debug'],
    count: 40,
    batchSize: 20,
  };
  expectNoFindings(await runFuzzTarget(fuzzCmm, options), 40);
});

test('generated Haskell runs as it does under the native code generator', async () => {
  expectNoFindings(await runFuzzTarget(fuzzHaskell, { seed: 0, count: 30 }), 30);
});

test('mutated input is accepted or rejected', async () => {
  expectNoFindings(await runFuzzTarget(fuzzReaders, { count: 3000 }), 3000);
});

describe('injected bugs are found and shrunk', () => {
  const mapBlocks = (change) => (module) => ({
    ...module,
    procs: module.procs.map((proc) => ({
      ...proc,
      blocks: proc.blocks.map((block) => ({ ...block, ...change(block) })),
    })),
  });
  const mapExpressions = (change) => {
    const map = (expr) => rewriteExpr(expr, change);
    return mapBlocks(({ body, terminator }) => ({
      body: body.map((stmt) => mapStmtOperands(stmt, map)),
      terminator: mapTerminatorOperands(terminator, map),
    }));
  };
  const replaceOperation = (op, other, type) =>
    mapExpressions((node) =>
      node.op === op && node.args[0].type.name === type ? apply(node.type, other, node.args) : node,
    );
  const mapStatements = (change) => mapBlocks(({ body }) => ({ body: body.map(change) }));

  test.each([
    ['a 16-bit arithmetic shift that is logical', 'direct', replaceOperation('shra', 'shrl', 'bits16')],
    ['a float comparison that is wrong for equal values', 'interpreter', replaceOperation('fle', 'flt', 'float32')],
    ['an unsigned conversion that is signed', 'interpreter', replaceOperation('u2f', 'i2f', 'bits8')],
    [
      'a wrong atomic',
      'interpreter',
      mapStatements((stmt) => (stmt.op === 'fetch_nand' ? { ...stmt, op: 'fetch_and' } : stmt)),
    ],
    [
      'a switch that loses its last case',
      'interpreter',
      mapBlocks(({ terminator }) =>
        terminator.kind === 'switch' && terminator.defaultTarget
          ? { terminator: { ...terminator, cases: terminator.cases.slice(0, -1) } }
          : {},
      ),
    ],
  ])('%s', async (_, mode, injectBug) => {
    const options = {
      ways: selectWays(`x86_64-linux-gnu ${mode}`),
      count: 3000,
      batchSize: 100,
      maxFindings: 1,
      shrinkMs: 120_000,
      injectBug,
    };
    const [{ summary, files }] = (await runFuzzTarget(fuzzCmm, options)).findings;
    const [contents] = Object.values(files);
    expect(summary).toMatch(new RegExp(`${mode}.* prints a wrong result`));
    // The batch had thousands of lines. One statement, such as a low-level call, can have fifty.
    expect(contents).not.toContain('p1_');
    expect(contents.slice(0, contents.indexOf('section "data" { arena')).split('\n').length).toBeLessThan(100);
  });

  test('a cmmc-ghc whose optimiser ignores that F1 and D1 are one register', () =>
    withTemporaryDirectory(async (directory) => {
      const injectAliasingBug = (plugin) =>
        plugin.onLoad({ filter: /inlining\/jump-edges\.ts$/ }, () => ({
          contents: 'export const canConvertJumpToEdge = () => true;',
          loader: 'ts',
        }));
      const outfile = join(directory, 'faulty.js');
      await build({
        entryPoints: [join(packageRoot, 'cli/cmmc-ghc/main.ts')],
        outfile,
        bundle: true,
        platform: 'node',
        define: { __dirname: JSON.stringify(join(packageRoot, 'dist')) },
        plugins: [{ name: 'inject-bug', setup: injectAliasingBug }],
      });
      const parameters = haskellArbitrary.filter(({ style }) => style === 'sums');
      const options = {
        seed: 0,
        count: 96,
        batchSize: 12,
        maxFindings: 1,
        parameters,
        compiler: [process.execPath, outfile],
      };
      const [{ summary, files }] = (await runFuzzTarget(fuzzHaskell, options)).findings;
      expect(summary).toMatch(/^with cmmc-ghc -O.* it prints \d+, not \d+$/);
      expect(Object.values(files).join()).toMatch(/^type Sp0 = /m);
    }));

  test('a reader that crashes', async () => {
    const consume = (input) => (input.toString().match(/\}/)[0] ? 'accepted' : 'rejected');
    const reader = { name: 'toy', suffix: '.txt', loadSamples: async () => ['{ a b }'], tokenPattern: /./g, consume };
    const { findings } = await runFuzzTarget(fuzzReaders, { count: 100 }, [reader]);
    expect(findings[0].summary).toContain('TypeError');
    expect(Object.values(findings[0].files).join()).not.toContain('}');
  });
});
