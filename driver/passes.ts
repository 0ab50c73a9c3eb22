/** The options that name passes: `--list-passes`, `--print-after` and `--disable-pass`. */
import { createUsageError, DiagnosticError } from '../cmm/diagnostic';
import type { Pass, PassListener } from '../cmm/pass-manager';
import type { CompileContext, CompileSettings } from './settings';

/** As the argument of `--print-after`, every pass. */
const ALL_PASSES = 'all';

type PassDescription = Pick<Pass<never>, 'name' | 'description'>;

async function loadPipelines(): Promise<[title: string, passes: readonly PassDescription[]][]> {
  return [
    ['After stack layout, for Cmm text and the API', (await import('../cmm/frontend/passes')).frontEndPasses],
    ['The optimiser', (await import('../optimiser/pipeline')).optimiserPasses],
  ];
}

export async function formatPassList(): Promise<string> {
  const formatPass = ({ name, description }: PassDescription): string => `  ${name.padEnd(26)}${description}\n`;
  return (await loadPipelines()).map(([title, passes]) => `${title}:\n${passes.map(formatPass).join('')}`).join('\n');
}

/** Throws `DiagnosticError` if `settings` name a pass that does not exist. */
export async function checkPassNames({
  printAfter = [],
  disabledPasses = [],
}: Pick<CompileSettings, 'printAfter' | 'disabledPasses'>): Promise<void> {
  const names = [...printAfter.filter((name) => name !== ALL_PASSES), ...disabledPasses];
  if (names.length === 0) return;
  const passes = (await loadPipelines()).flatMap(([, pipeline]) => pipeline);
  const unknown = names.find((name) => !passes.some((pass) => pass.name === name));
  if (unknown !== undefined)
    throw new DiagnosticError(createUsageError(`there is no pass "${unknown}"; --list-passes lists them`));
}

/** Undefined if nothing observes the passes. */
export async function createPassListener(
  { printAfter = [], target }: Pick<CompileSettings, 'printAfter' | 'target'>,
  { timing, onPass, printIr }: CompileContext,
): Promise<PassListener | undefined> {
  if (timing === undefined && onPass === undefined && printAfter.length === 0) return undefined;
  const { printModule } = await import('../cmm/ir/print');
  return (name, module, milliseconds) => {
    timing?.(`pass ${name}`, milliseconds);
    onPass?.(name, module, milliseconds);
    if (printAfter.includes(name) || printAfter.includes(ALL_PASSES))
      printIr?.(`// After ${name}\n${printModule(module, target)}`);
  };
}
