/** The shell's `type -ap` is the oracle. */
import { mkdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { findExecutables } from '../../support/path-search';
import { createWorkspace } from '../cli/workspace';

const originalPath = process.env.PATH;
afterEach(() => {
  process.env.PATH = originalPath;
});

test('finds each executable file in order, and no directory or file without execute permission', () => {
  const { directory, write, sh } = createWorkspace({ 'data/tool': '' });
  for (const name of ['first', 'second']) write(`${name}/tool`, '#!/bin/sh\n', 0o755);
  mkdirSync(join(directory, 'nested/tool'), { recursive: true });
  const PATH = ['data', 'second', 'missing', 'nested', 'first'].map((name) => join(directory, name)).join(delimiter);
  const expected = sh('/bin/bash', ['-c', 'type -ap tool'], { env: { PATH } }).stdout.trimEnd().split('\n');
  expect(expected).toHaveLength(2);
  process.env.PATH = PATH;
  expect(findExecutables('tool')).toEqual(expected);
  expect(findExecutables(expected[1])).toEqual([expected[1]]);
  expect(findExecutables('absent')).toEqual([]);
});
