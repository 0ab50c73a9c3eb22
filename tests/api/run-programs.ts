import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import {
  type CodeBuilder,
  compile,
  formatDiagnostic,
  link,
  ModuleBuilder,
  type Options,
  type Program,
  type Result,
} from 'cmmc';
import { withTemporaryDirectory } from '../../support/files';

export function unwrapResult<T>(result: Result<T>): T {
  if (!result.ok) throw new Error(result.diagnostics.map(formatDiagnostic).join(''));
  return result.value;
}

/** Links the modules, and returns the program's output in the runtime's checking mode. */
export const runPrograms = (programs: Program[], options: Options = {}): Promise<string> =>
  withTemporaryDirectory(async (directory) => {
    const objects = await Promise.all(programs.map(async (program) => unwrapResult(await compile(program, options))));
    unwrapResult(await link(objects, join(directory, 'program'), options));
    return execFileSync(join(directory, 'program'), ['+RTS', '-DS'], { encoding: 'utf8', timeout: 120_000 });
  });

export function buildMainProgram(body: (code: CodeBuilder, module: ModuleBuilder) => void) {
  const module = new ModuleBuilder();
  module.procedure('main', {}, (code) => {
    body(code, module);
    code.return(0);
  });
  return module.build();
}
