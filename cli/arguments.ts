/** Converts a cc-style command line to one that commander can parse. */
import { isUtf8 } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { createUsageError, DiagnosticError } from '../cmm/diagnostic';
import { runFileOperation } from '../support/files';

const ARGUMENT_PATTERN = /(?:[^\s'"\\]|\\.|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")+|\S/gs;
const QUOTING_PATTERN = /\\(.)|'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"/gs;

/** The arguments in a response file, which is quoted as for gcc. */
function readResponseFile(path: string): string[] {
  const bytes = runFileOperation(`read the response file ${path}`, () => readFileSync(path));
  if (!isUtf8(bytes))
    throw new DiagnosticError(createUsageError(`the response file ${path} is not valid UTF-8, which cmmc requires`));
  const text = new TextDecoder().decode(bytes);
  return (text.match(ARGUMENT_PATTERN) ?? []).map((word) => {
    if (/^['"\\]$/.test(word))
      throw new DiagnosticError(createUsageError(`the response file ${path} has an unmatched ${word}`));
    return word.replace(
      QUOTING_PATTERN,
      (_, escaped, single, double) => escaped ?? (single ?? double).replace(/\\(.)/gs, '$1'),
    );
  });
}

/** Replaces each `@file` by the arguments in that file, unless it is the value of an option for which `takesLiteralValue` holds. */
export function expandResponseFiles(
  args: readonly string[],
  takesLiteralValue: (option: string) => boolean = () => false,
): string[] {
  const expanded: string[] = [];
  let expectsValue = false;
  const expandArguments = (words: readonly string[], openFiles: readonly string[]): void => {
    for (const word of words) {
      if (expectsValue || !word.startsWith('@')) {
        expanded.push(word);
        expectsValue = !expectsValue && takesLiteralValue(word);
      } else if (openFiles.includes(word)) {
        throw new DiagnosticError(createUsageError(`the response file ${word.slice(1)} includes itself`));
      } else {
        expandArguments(readResponseFile(word.slice(1)), [...openFiles, word]);
      }
    }
  };
  expandArguments(args, []);
  return expanded;
}

/** Maps cc's single-dash, multi-character options to the forms that commander parses. */
const optionAliases: ReadonlyMap<string, string> = new Map([
  ['-O', '-O1'],
  ['-g1', '-g'],
  ['-g2', '-g'],
  ['-g3', '-g'],
  ['-MD', '--MD'],
  ['-MMD', '--MD'],
  ['-MF', '--MF'],
  ['-MT', '--MT'],
  ['-fPIC', '--fPIC'],
  ['-fpic', '--fPIC'],
  ['-shared', '--shared'],
  ['-static', '--static'],
  ['-split-sections', '--split-sections'],
]);

/** Unsupported options of cc, each with a hint at the replacement. */
const optionHints: readonly (readonly [RegExp, string])[] = [
  [/^-m(arch|cpu|tune)=/, 'specify the processor with --cpu'],
  [/^-m(no-)?(sse|avx|bmi|fma|popcnt)/, 'specify features with --features, such as --features +avx2'],
  [/^-(W[alp],|pthread$|std=)/, 'options for the C compiler and the linker go in the variable CMMC_CFLAGS'],
  [/^-MP$/, '-MD always writes a rule for each header'],
];

/** Appends a hint to commander's `errorMessage` if the unknown option is one of cc's. */
export const addOptionHint = (errorMessage: string): string =>
  errorMessage.replace(/unknown option '(.*)'/, (match, option) => {
    const found = optionHints.find(([pattern]) => pattern.test(option));
    return found === undefined ? match : `${match}; ${found[1]}`;
  });

/** Returns cmmc's own arguments, and those after `--`, which are for the program that `cmmc run` starts. */
export function splitArguments(args: readonly string[]): { own: string[]; passed: string[] } {
  const end = args.includes('--') ? args.indexOf('--') : args.length;
  return {
    own: expandResponseFiles(args.slice(0, end)).map((arg) => optionAliases.get(arg) ?? arg),
    passed: args.slice(end + 1),
  };
}

/** Reverses `optionAliases` in commander's output, so that it shows options as users write them. */
export const restoreOptionNames = (help: string): string =>
  help.replace(
    /-(-(?:M[DFT]|fPIC|shared|static|split-sections)\b)( {2})?/g,
    (_, name, gap) => name + (gap ? '   ' : ''),
  );
