import { basename } from 'node:path';
import { exploreModule } from '../../api/explore/explore';
import { createUsageError, DiagnosticError } from '../../cmm/diagnostic';
import { checkOutputIsNotInput, writeFileAtomically } from '../../support/files';
import { printResult } from '../outcome';
import { type BuildJob, getFileStem, loadInputModule } from './job';

/** `cmmc explore`: writes the page, and prints its path. */
export async function writeExplorerPage(paths: readonly string[], job: BuildJob): Promise<void> {
  const [path] = paths;
  if (paths.length > 1) throw new DiagnosticError(createUsageError('explore takes one file'));
  const output = job.options.o ?? `${getFileStem(path)}.html`;
  const module = await loadInputModule(path, job, job.context);
  checkOutputIsNotInput(output, [path, ...job.headers]);
  const { page } = await exploreModule(basename(path), module, job.settings, job.context);
  if (output !== '-') writeFileAtomically(output, page);
  await printResult(output === '-' ? page : `${output}\n`);
}
