/** The options of the commands that read Cmm. */

import { availableParallelism } from 'node:os';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { type RuntimeName, runtimeNames } from '../../cmm/runtime';
import { type CompilerOptions, combineValues, sharedOptions } from '../../driver/options';
import type { OutputStage } from '../../driver/settings';

/** `ir` is the binary form of the module that `cmm` prints. */
export type CommandStage = OutputStage | 'ir';

export interface CommandOptions extends CompilerOptions {
  readonly c?: boolean;
  readonly S?: boolean;
  readonly emit?: CommandStage;
  readonly o?: string;
  readonly O?: '0' | '1' | '2' | '3';
  readonly g?: boolean;
  readonly I?: string[];
  readonly D?: string[];
  readonly l?: string[];
  readonly L?: string[];
  readonly j?: number;
  readonly v?: boolean;
  readonly MD?: boolean;
  readonly MF?: string;
  readonly MT?: string;
  readonly fPIC?: boolean;
  readonly shared?: boolean;
  readonly static?: boolean;
  readonly runtime: RuntimeName;
  readonly profiling?: boolean;
  readonly keep?: string;
  readonly timings?: boolean;
  readonly diagnostics: 'text' | 'json';
}

const appendValue = (value: string, earlier: string[] = []): string[] => [...earlier, value];

function parsePositiveInteger(value: string): number {
  if (!/^[1-9]\d*$/.test(value)) throw new InvalidArgumentError('It must be a positive integer.');
  return Number(value);
}

export const getJobCount = ({ j }: CommandOptions): number => j ?? availableParallelism();

/** Adds the options for parsing and checking a file. */
export function addSourceOptions(command: Command): Command {
  command
    .option('-I <directory>', 'add a directory to the #include search path', appendValue)
    .option('-D <name[=value]>', 'define a macro', appendValue)
    .addOption(
      new Option('--runtime <name>', 'the runtime whose headers, offsets and libraries are used')
        .choices(runtimeNames)
        .default('cmmc'),
    )
    .option('--profiling', 'with --runtime ghc, use the closure layout of profiled programs')
    .addOption(
      new Option('--diagnostics <format>', 'json prints one object per line').choices(['text', 'json']).default('text'),
    )
    .addOption(new Option('-O <level>', 'optimise (default: 1; 3 is 2)').choices(['0', '1', '2', '3']))
    .option('-g', 'emit debug information')
    .option('--fPIC', 'emit position-independent code')
    .option('--split-sections', 'put each procedure and datum in its own section')
    .option('-j <n>', 'the maximum number of parallel tool processes (default: the core count)', parsePositiveInteger)
    .option('-v', 'print each command that is run')
    .option('--keep <directory>', 'save the output of every stage in <directory>')
    .option('--timings', 'print the time of each stage');
  for (const flag of sharedOptions) {
    const { name, value, help } = flag;
    if (value === undefined) command.option(`--${name}`, help);
    else command.option(`--${name} <${value}>`, help, (text, earlier) => combineValues(flag, text, earlier));
  }
  return command;
}

export const addLinkOptions = (command: Command): Command =>
  command
    .option('-l <library>', 'link with a library', appendValue)
    .option('-L <directory>', 'add a directory to the library search path', appendValue)
    .option('--static', 'link no shared library');

export const addOutputOptions = (command: Command): Command =>
  command
    .option('-o <file>', 'write the output to <file>; - is the standard output')
    .addOption(new Option('-c', 'compile each file to an object, and do not link').conflicts(['S', 'emit']))
    .addOption(new Option('-S', 'compile each file to assembly').conflicts('emit'))
    .addOption(new Option('--emit <stage>', 'stop at a stage').choices(['cmm', 'ir', 'llvm', 'llvm-opt', 'asm', 'obj']))
    .addOption(new Option('--shared', 'link a shared library').conflicts('static'))
    .option('--MD', 'write a dependency file for make or ninja beside the output')
    .option('--MF <file>', 'write the dependency file to <file>')
    .option('--MT <target>', 'set the target of the rule in the dependency file');
