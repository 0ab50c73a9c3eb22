#!/usr/bin/env node
/** The `cmmc-ghc` command: ghc with cmmc as its back end. */
import { availableParallelism } from 'node:os';
import { createUsageError, type Diagnostic, DiagnosticError } from '../../cmm/diagnostic';
import { parsePassOptions } from '../../driver/options';
import { checkPassNames, formatPassList } from '../../driver/passes';
import type { CompileContext } from '../../driver/settings';
import { createTimingTable } from '../../support/timing';
import { createExplanationListeners } from '../explanations';
import {
  type DiagnosticPrinter,
  diagnosticPrinters,
  getExitStatus,
  printCommand,
  printResult,
  runCommand,
} from '../outcome';
import { formatHelp, parseCommandLine, prefixOptionNames } from './arguments';
import { runAdapter, runRealGhc } from './build';

/** The message of a bug quotes a tool's own command line, which stays as it is. */
const printDiagnostic: DiagnosticPrinter = (diagnostic) =>
  diagnosticPrinters.text(
    diagnostic.cause === 'bug' ? diagnostic : { ...diagnostic, message: prefixOptionNames(diagnostic.message) },
  );

async function main(signal: AbortSignal): Promise<number> {
  const commandLine = parseCommandLine(process.argv.slice(2));
  const { options } = commandLine;
  if (options.help || options.listPasses) {
    await printResult(options.help ? formatHelp() : await formatPassList());
    return 0;
  }
  if (options.jobs !== undefined && !/^[1-9]\d*$/.test(options.jobs)) {
    throw new DiagnosticError(createUsageError(`--cmmc-jobs takes a positive integer, not "${options.jobs}"`));
  }
  await checkPassNames(parsePassOptions(options));
  const reported: Diagnostic[] = [];
  const report = (diagnostic: Diagnostic): void => {
    // Otherwise a missing tool would be reported once for each module.
    if (diagnostic.cause === 'usage' && reported.some(({ message }) => message === diagnostic.message)) return;
    reported.push(diagnostic);
    printDiagnostic(diagnostic);
  };
  const timings = options.timings ? createTimingTable() : undefined;
  const context: CompileContext = {
    jobs: Number(options.jobs ?? availableParallelism()),
    signal,
    report,
    ...createExplanationListeners(options, report),
    trace: options.verbose ? printCommand : undefined,
    timing: timings?.timing,
    printIr: (text) => process.stderr.write(text),
  };
  const status = await (commandLine.mode === undefined ? runRealGhc : runAdapter)(commandLine, context);
  if (timings !== undefined) process.stderr.write(timings.render());
  // GHC's status does not distinguish the causes of cmmc's errors.
  return status <= 1 ? getExitStatus(reported) || status : status;
}

void runCommand(main, () => printDiagnostic);
