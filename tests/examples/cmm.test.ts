import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'cmmc';
import { packageRoot } from '../../support/files';
import { runPrograms, unwrapResult } from '../api/run-programs';

const examplesDirectory = join(packageRoot, 'examples');

test.each(readdirSync(examplesDirectory).filter((file) => file.endsWith('.cmm')))(
  '%s prints the output in its stdout comment',
  async (file) => {
    const text = readFileSync(join(examplesDirectory, file), 'utf8');
    expect(await runPrograms([unwrapResult(parse(text, file))])).toBe(`${/^\/\/ stdout: (.*)/m.exec(text)?.[1]}\n`);
  },
);
