#!/usr/bin/env node
/** The `cmmc` command. */
import { Command, CommanderError } from 'commander';
import { createUsageError, DiagnosticError } from '../../cmm/diagnostic';
import { requireValidModule } from '../../driver/compile';
import { formatPassList } from '../../driver/passes';
import { installLlvm } from '../../driver/toolchain/install-llvm';
import { version } from '../../package.json';
import { addOptionHint, restoreOptionNames, splitArguments } from '../arguments';
import { diagnosticPrinters, printResult, runCommand } from '../outcome';
import { buildFiles, forEachFile } from './build';
import { runDoctor } from './doctor';
import { writeExplorerPage } from './explore';
import { type BuildJob, loadInputModule, withBuildJob } from './job';
import { addLinkOptions, addOutputOptions, addSourceOptions, type CommandOptions } from './options';
import { runProgram } from './run';

let diagnosticFormat: CommandOptions['diagnostics'] = 'text';

async function checkFiles(paths: readonly string[], job: BuildJob): Promise<void> {
  await forEachFile(paths, async (path) =>
    requireValidModule(await loadInputModule(path, job, job.context), job.settings),
  );
}

async function main(signal: AbortSignal): Promise<number> {
  const { own, passed } = splitArguments(process.argv.slice(2));
  let status = 0;
  let helpText = '';
  const createFileAction =
    (action: (paths: string[], job: BuildJob) => Promise<unknown>) =>
    async (paths: string[], options: CommandOptions) => {
      diagnosticFormat = options.diagnostics;
      if (options.listPasses) return printResult(await formatPassList());
      if (paths.length === 0)
        throw new DiagnosticError(createUsageError('no input files; `cmmc --help` lists the options'));
      await withBuildJob(options, signal, (job) => action(paths, job));
    };
  const program = new Command('cmmc')
    .description('Compiles C-- (Cmm), C and object files to an executable.')
    .version(version, '--version')
    .enablePositionalOptions()
    .helpCommand(true)
    .hook('preSubcommand', (_, command) => {
      if (own[0] !== command.name())
        throw new DiagnosticError(createUsageError(`options go after \`${command.name()}\`, not before it`));
    })
    .exitOverride()
    .configureOutput({
      writeOut: (text) => {
        helpText += restoreOptionNames(text);
      },
      outputError: (text, write) => write(`cmmc: ${addOptionHint(restoreOptionNames(text))}`),
    });
  addOutputOptions(
    addLinkOptions(
      addSourceOptions(
        program.argument(
          '[files...]',
          '.cmm, .c and .o files; - is Cmm on the standard input, and @FILE holds more arguments',
        ),
      ),
    ),
  ).action((paths: string[], options: CommandOptions) => createFileAction(buildFiles)([...paths, ...passed], options));
  addLinkOptions(addSourceOptions(program.command('run <files...>').usage('[options] <files...> [-- args...]')))
    .description('build a program and run it, under qemu if it is for another machine')
    .action(
      createFileAction(async (paths, job) => {
        status = await runProgram(paths, passed, job);
      }),
    );
  addSourceOptions(program.command('check <files...>'))
    .description('parse, infer and verify only')
    .action(createFileAction(checkFiles));
  addSourceOptions(program.command('explore <files...>'))
    .description('write a web page that shows each procedure at every stage')
    .option('-o <file>', 'write the page to <file> (default: FILE.html in the current directory)')
    .action(createFileAction(writeExplorerPage));
  program
    .command('doctor')
    .description('list the installed and missing tools, with installation commands')
    .option('-v', 'also list the bugs of each LLVM that cmmc works around')
    .action(async ({ v }: Pick<CommandOptions, 'v'>) => {
      status = await runDoctor(v === true);
    });
  program
    .command('toolchain')
    .description('manage the LLVM toolchains in your cache')
    .command('install [version]')
    .description('install a pinned LLVM, without root')
    .action(async (requestedVersion: string | undefined) =>
      printResult(`${await installLlvm(requestedVersion, { jobs: 1, signal })}\n`),
    );
  try {
    await program.parseAsync(own, { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (helpText !== '') await printResult(helpText);
    return error.exitCode === 0 ? 0 : 2;
  }
  return status;
}

void runCommand(main, () => diagnosticPrinters[diagnosticFormat]);
