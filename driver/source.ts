/** From a Cmm file to a module: reading, preprocessing, parsing and lowering. */
import { readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type Either, isLeft } from 'fp-ts/Either';
import { createInputError, createUsageError, type Diagnostic, DiagnosticError } from '../cmm/diagnostic';
import { type LoweringOptions, lowerProgram } from '../cmm/frontend/lower';
import type { SourceText } from '../cmm/frontend/syntax/ast';
import { limits } from '../cmm/frontend/syntax/limits';
import { createSourceSizeError, parseCmm } from '../cmm/frontend/syntax/parse';
import type { Module } from '../cmm/ir/ir';
import { describeSystemError } from '../support/files';
import { describeProcessFailure, runProcess } from '../support/process';
import { timeStage } from '../support/timing';
import { createPassListener } from './passes';
import type { CompileContext, CompileSettings } from './settings';

export interface SourceOptions extends Omit<LoweringOptions, 'onPass' | 'warn'>, Pick<CompileSettings, 'printAfter'> {
  readonly includes: readonly string[];
  /** The runtime's include directories, searched last. It is called only for a source that has directives. */
  readonly systemIncludes?: () => Promise<readonly string[]>;
  /** `NAME` or `NAME=VALUE`. */
  readonly defines: readonly string[];
}

/** The name under which `-` is read. */
const STANDARD_INPUT = '<stdin>';

const createReadError = (path: string, error: unknown): DiagnosticError =>
  new DiagnosticError(createInputError(`cannot read ${path}: ${describeSystemError(error)}`));

export function readSource(path: string): SourceText {
  try {
    if (path === '-') return { name: STANDARD_INPUT, text: readFileSync(0, 'utf8') };
    if (statSync(path).size <= limits.sourceBytes) return { name: path, text: readFileSync(path, 'utf8') };
  } catch (error) {
    throw createReadError(path, error);
  }
  throw new DiagnosticError(createSourceSizeError(path));
}

/** Line markers alone need no preprocessor: the parser reads them. */
const hasDirectives = (text: string): boolean => /^\ufeff?[ \t]*#[ \t]*[a-z]/m.test(text);

/** What GHC defines, so that its headers and the programs written for it see the machine that they expect. */
function getPredefinedMacros({ target, abi }: SourceOptions): string[] {
  const system = { elf: 'linux', macho: 'darwin', coff: 'mingw32' }[target.format];
  const architecture = target.architecture === 'i686' ? 'i386' : target.architecture;
  const vectors = architecture === 'x86_64' ? ['__SSE__', '__SSE2__'] : [];
  const ghcMacros = ['BUILD', 'HOST'].flatMap((role) => [`${system}_${role}_OS`, `${architecture}_${role}_ARCH`]);
  return ['__CMMC__', 'CMINUSMINUS', ...ghcMacros, ...vectors, ...(abi.profiling ? ['PROFILING'] : [])];
}

const PREPROCESSOR_MESSAGE = /^(.+?):(\d+):(?:(\d+):)? (?:fatal )?(error|warning): (.*)$/gm;

function parsePreprocessorMessages(stderr: string, original: NonNullable<SourceText['readOriginal']>): Diagnostic[] {
  return [...stderr.matchAll(PREPROCESSOR_MESSAGE)]
    .slice(0, limits.errorCount)
    .map(([, file, line, column = '1', severity, message]) => {
      const lineText = original(file)?.split(/\r?\n/)[Number(line) - 1];
      const span = { file, line: Number(line), column: Number(column), lineText };
      return { ...createInputError(message, span), severity: severity as Diagnostic['severity'] };
    });
}

/** Runs the system's C preprocessor on a source that has directives, or when there are macros to define. */
export async function preprocessSource(
  source: SourceText,
  options: SourceOptions,
  context: CompileContext,
  fromFile = false,
): Promise<SourceText> {
  const { name, text } = source;
  if (!hasDirectives(text) && options.defines.length === 0) return source;
  const readOriginal = (file: string): string | undefined => {
    if (file === name) return text;
    return statSync(file, { throwIfNoEntry: false })?.isFile() ? readFileSync(file, 'utf8') : undefined;
  };
  const includes = [...options.includes, ...((await options.systemIncludes?.()) ?? [])];
  const version = includes
    .map((directory) => join(directory, 'ghcversion.h'))
    .find((path) => statSync(path, { throwIfNoEntry: false }));
  const flags = [
    // Without -undef, `linux` and `unix` would be numbers. The system's headers are C, and of no use here.
    ...['-E', '-undef', '-nostdinc', '-x', 'assembler-with-cpp'],
    ...(version === undefined ? [] : ['-include', version]),
    ...includes.map((directory) => `-I${directory}`),
    ...[...getPredefinedMacros(options), ...options.defines].map((define) => `-D${define}`),
  ];
  const asFile = fromFile && !/^[-@]/.test(name);
  const input = asFile ? undefined : `#line 1 ${JSON.stringify(name)}\n${text.replace(/^\ufeff/, '')}`;
  const program = 'cc';
  const result = await runProcess(program, [...flags, ...(asFile ? [name] : [`-iquote${dirname(name)}`, '-'])], {
    input,
    env: { ...process.env, LC_ALL: 'C' },
    signal: context.signal,
    trace: context.trace,
  });
  const messages = parsePreprocessorMessages(result.stderr, readOriginal);
  if (result.status !== 0) {
    const located = messages.some(({ severity }) => severity === 'error');
    throw new DiagnosticError(...(located ? messages : [createUsageError(describeProcessFailure(program, result))]));
  }
  for (const warning of messages) context.report?.(warning);
  if (result.stdout.length > limits.sourceBytes)
    throw new DiagnosticError(createSourceSizeError(`${name}, once preprocessed,`));
  const expanded = result.stdout.toString();
  for (const [, path] of context.onInclude ? expanded.matchAll(/^# 1 "(.*)" 1/gm) : []) {
    if (!path.startsWith('<')) context.onInclude?.(path.replace(/\\(.)/g, '$1'));
  }
  return { name, text: expanded, readOriginal };
}

/** Throws `DiagnosticError`. */
export function unwrapOrThrow<T>(result: Either<Diagnostic[], T>): T {
  if (isLeft(result)) throw new DiagnosticError(...result.left);
  return result.right;
}

export const BINARY_IR_SUFFIX = '.cmmir';

export const isBinaryIrPath = (path: string): boolean => path.endsWith(BINARY_IR_SUFFIX);

async function loadBinaryModule(path: string, options: SourceOptions): Promise<Module> {
  const { BinaryModuleReader } = await import('../cmm/ir/binary/reader');
  let bytes: Uint8Array;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw createReadError(path, error);
  }
  return new BinaryModuleReader(bytes, path, options).readModule();
}

/** `-` is the standard input. Throws `DiagnosticError`. */
export async function loadModule(path: string, options: SourceOptions, context: CompileContext): Promise<Module> {
  if (isBinaryIrPath(path)) return timeStage(context, 'read IR', () => loadBinaryModule(path, options));
  const source = await timeStage(context, 'preprocess', () =>
    preprocessSource(readSource(path), options, context, path !== '-'),
  );
  const program = await timeStage(context, 'parse', () => unwrapOrThrow(parseCmm(source)));
  const onPass = await createPassListener(options, context);
  return timeStage(context, 'prepare', () =>
    unwrapOrThrow(lowerProgram(program, { ...options, onPass, warn: context.report })),
  );
}
