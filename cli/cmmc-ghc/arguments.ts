/** Extracts cmmc's options and GHC's mode from a GHC command line. GHC parses all other arguments. */
import { createUsageError, DiagnosticError } from '../../cmm/diagnostic';
import { type CompilerOptions, combineValues, type OptionDescriptor, sharedOptions } from '../../driver/options';
import { expandResponseFiles } from '../arguments';

export interface GhcCommandOptions extends CompilerOptions {
  readonly keep?: string;
  readonly explore?: string;
  readonly timings?: boolean;
  readonly verbose?: boolean;
  readonly jobs?: string;
  readonly help?: boolean;
}

/** The options that affect scheduling and reporting, but not the generated code. */
export const invocationFlags: readonly OptionDescriptor[] = [
  { name: 'keep', value: 'dir', help: 'save each module as Cmm text, and every later stage' },
  { name: 'explore', value: 'dir', help: 'write a page for each module that shows every stage of each procedure' },
  { name: 'timings', help: 'print the time spent in each stage' },
  { name: 'verbose', help: 'print each command that cmmc runs' },
  { name: 'jobs', value: 'n', help: 'the maximum number of parallel tool processes (default: the core count)' },
  { name: 'help', help: 'print this list' },
];

const codeFlags = sharedOptions.filter(({ name }) => name !== 'target');
const flags = [...codeFlags, ...invocationFlags];
const formatFlag = ({ name, value }: OptionDescriptor): string =>
  `--cmmc-${name}${value === undefined ? '' : `=${value}`}`;

const optionMention = new RegExp(
  `(?<=^|[\\s(])--(?=(?:${codeFlags.map(({ name }) => name).join('|')})(?![\\w/-]|\\.\\w))`,
  'g',
);

/** Rewrites each of cmmc's options that `message` mentions as cmmc-ghc takes it: `--llvm` becomes `--cmmc-llvm`. */
export const prefixOptionNames = (message: string): string => message.replace(optionMention, '--cmmc-');

export const formatHelp = (): string =>
  `Usage: cmmc-ghc [GHC's arguments] [options]\n\nghc with cmmc as its back end. Its own options:\n${flags
    .map((flag) => `  ${formatFlag(flag).padEnd(32)}${prefixOptionNames(flag.help)}\n`)
    .join('')}`;

export interface GhcCommandLine {
  readonly options: GhcCommandOptions;
  /** The mode, if it generates code. All other modes are delegated to the real ghc. */
  readonly mode: '--make' | '--backpack' | '-c' | '-S' | undefined;
  readonly interactive: boolean;
  readonly libdir: string | undefined;
  /** The arguments for GHC. If `mode` is defined, they contain no mode flag and no `-B`. */
  readonly args: readonly string[];
}

function parseOption(arg: string, earlier: Readonly<Record<string, unknown>>): [string, string | boolean] {
  const [, name, value] = /^--cmmc-([^=]*)(?:=(.*))?$/s.exec(arg) as (string | undefined)[];
  const flag = flags.find((known) => known.name === name);
  if (flag === undefined)
    throw new DiagnosticError(createUsageError(`unknown option ${arg}; --cmmc-help lists the options`));
  if (flag.value === undefined ? value !== undefined : !value) {
    throw new DiagnosticError(createUsageError(`write ${formatFlag(flag)}, not ${arg}`));
  }
  const key = flag.name.replace(/^no-/, '').replace(/-(.)/g, (_, letter) => letter.toUpperCase());
  return [key, value === undefined ? !flag.name.startsWith('no-') : combineValues(flag, value, earlier[key])];
}

const generatingModes = ['--make', '--backpack', '-c', '-S'] as const;
const otherMode =
  /^(-[?VMECe]|--(help|version|numeric-version|info|interactive|abi-hash|frontend|(show|supported|print)-.*))$/;

/** GHC's options whose value may be the next argument. An `@file` there is for the tool that gets it, or is a name. */
const optionsWithValue = [
  /^-(opt|pgm)(lm|lo|lc|i|L|P|F|c|cxx|s|a|l|dll|windres|libtool|ar|otool|ranlib)$/,
  /^-(e|x|l|o|dyno|ohi|(dyn)?(o|hi)suf|(hc|hie)suf|(o|hi|hie|tmp|stub|dump|output|hpc)dir|dep-(suffix|makefile))$/,
  /^-(package-(db|conf|env)|ddump-file-prefix|with-rtsopts|ghcversion-file|ghci-script|haddock-opts)$/,
  /^-(fplugin-opt|ffrontend-opt|framework-path|dylib-install-name)$/,
];

const takesSeparateValue = (option: string): boolean => optionsWithValue.some((pattern) => pattern.test(option));

export function parseCommandLine(argv: readonly string[]): GhcCommandLine {
  const options: Record<string, string | boolean> = {};
  const allArguments: string[] = [];
  const nonModeArguments: string[] = [];
  const modes = new Set<string>();
  let libdir: string | undefined;
  let consumer: 'ghc' | 'runtime' | 'ghc after --RTS' = 'ghc';
  // As in GHC, a mode flag is recognised at any position, except after `-e`, whose value is a Haskell expression.
  for (const arg of expandResponseFiles(argv, takesSeparateValue)) {
    if (arg === '--RTS') consumer = 'ghc after --RTS';
    else if (consumer !== 'ghc after --RTS' && /^[+-]RTS$/.test(arg)) consumer = arg === '+RTS' ? 'runtime' : 'ghc';
    const isCompilerFlag = consumer !== 'runtime' && allArguments.at(-1) !== '-e';
    if (isCompilerFlag && arg.startsWith('--cmmc-')) {
      const [key, value] = parseOption(arg, options);
      options[key] = value;
      continue;
    }
    allArguments.push(arg);
    if (isCompilerFlag && (otherMode.test(arg) || generatingModes.some((mode) => mode === arg))) modes.add(arg);
    else if (isCompilerFlag && arg.startsWith('-B')) libdir = arg.slice(2);
    else nonModeArguments.push(arg);
  }
  // A GHC that sees -fllvm searches for its own LLVM whenever it preprocesses.
  if (nonModeArguments.findLast((arg) => arg === '-fllvm' || arg === '-fasm') === '-fllvm' && !options.direct)
    options.llvm = true;
  if (modes.has('--make') && modes.delete('-c')) nonModeArguments.unshift('-no-link');
  const mode = modes.size === 0 ? '--make' : generatingModes.find((name) => modes.size === 1 && modes.has(name));
  const interactive = modes.has('--interactive') || modes.has('-e');
  return {
    options,
    mode,
    interactive,
    libdir,
    args: (mode === undefined ? allArguments : nonModeArguments).filter((arg) => arg !== '-fllvm'),
  };
}
