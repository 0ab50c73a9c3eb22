import { execFileSync } from 'node:child_process';
import { packageRoot } from '../../support/files';

test('`npm start` compiles and runs both examples', () => {
  const output = execFileSync(process.execPath, ['scripts/demonstrate.mjs'], {
    cwd: packageRoot,
    encoding: 'utf8',
    timeout: 280_000,
  });
  expect(output).toContain('2 3 5 7 11 13 17 19 23 29');
  expect(output).toContain(' 8 queens: 92\n 9 queens: 352\n10 queens: 724\n');
});
