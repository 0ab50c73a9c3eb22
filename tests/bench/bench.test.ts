import { join } from 'node:path';
import { packageRoot } from '../../support/files';
import { createGhcProject } from '../ghc/project';

const bench = [join(packageRoot, 'dist', 'bench.js'), '.', '--runs', '1', '--json'];
const outsideNpm = { env: { INIT_CWD: '.' } };

test('the benchmark measures each configuration on a directory of programs', () => {
  const { run } = createGhcProject({
    'echo/Main.hs': 'import System.Environment\nmain = getArgs >>= \\[n] -> interact (take (read n))',
    'echo/args': '3',
    'echo/stdin': 'abcdef',
  });
  const { programs, all } = JSON.parse(
    run(process.execPath, [...bench, '--configurations', 'ncg,fllvm,direct'], outsideNpm),
  );
  expect(Object.keys(all)).toEqual(['ncg', 'fllvm', 'direct']);
  for (const metrics of Object.values(programs.echo)) {
    expect(metrics.backEndCpu).toBeGreaterThan(0);
    expect(metrics.buildCpu).toBeGreaterThan(metrics.backEndCpu);
    expect(metrics.ghcMemory).toBeGreaterThan(1e7);
    expect(metrics.codeSize).toBeGreaterThan(100);
  }
});

test('the benchmark fails when the programs disagree', () => {
  const { attempt } = createGhcProject({
    'mismatch/Main.hs': '{-# LANGUAGE CPP #-}\n#ifdef __CMMC__\nmain = print 1\n#else\nmain = print 2\n#endif\n',
  });
  const { status, stderr } = attempt(process.execPath, [...bench, '--configurations', 'ncg,direct'], outsideNpm);
  expect(status).toBe(1);
  expect(stderr).toContain('direct and ncg disagree');
});
