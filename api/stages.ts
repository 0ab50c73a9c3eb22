/** The stages of a compilation as functions that print nothing and return their diagnostics. */

import { availableParallelism } from 'node:os';
import { type Diagnostic, DiagnosticError, toDiagnostics } from '../cmm/diagnostic';
import { lowerProgram } from '../cmm/frontend/lower';
import type { SourceText } from '../cmm/frontend/syntax/ast';
import { parseCmm as parseSource } from '../cmm/frontend/syntax/parse';
import type { Module } from '../cmm/ir/ir';
import { printModule } from '../cmm/ir/print';
import { type RuntimeName, runtimeNames } from '../cmm/runtime';
import { resolveAbi } from '../driver/abi';
import { compileModule } from '../driver/compile';
import { linkProgram as linkObjects } from '../driver/link/link';
import { getRuntimeIncludes } from '../driver/link/runtime';
import { requireOneOf, resolveSettings, resolveTarget, throwUsageError } from '../driver/options';
import type { CompileContext, CompileSettings } from '../driver/settings';
import { preprocessSource, unwrapOrThrow } from '../driver/source';
import { checkOutputIsNotInput } from '../support/files';
import { exploreModule as buildPage } from './explore/explore';
import type { Program } from './module-builder';

/** The result of a stage. `diagnostics` holds the errors if it failed, and any warnings and notes either way. */
export type Result<T> =
  | { readonly ok: true; readonly value: T; readonly diagnostics: readonly Diagnostic[] }
  | { readonly ok: false; readonly diagnostics: readonly Diagnostic[] };

/** Pass the same options to every stage of one program. */
export interface Options {
  /** The machine, such as `aarch64-linux-gnu`. */
  readonly target?: string;
  /** Whose runtime the program is for. The default is `cmmc`. */
  readonly runtime?: RuntimeName;
  /** The level of optimisation. The default is 1. */
  readonly level?: 0 | 1 | 2;
  /** Emits debug lines, which point to the spans passed to the builder. */
  readonly debug?: boolean;
  /** The default, `auto`, chooses for each procedure. `direct` needs no LLVM. */
  readonly backEnd?: 'auto' | 'llvm' | 'direct';
  /** A processor by its LLVM name, or `native`. The default is the target's portable baseline. */
  readonly cpu?: string;
  /** Processor features to add or remove, such as `+avx2`. */
  readonly features?: readonly string[];
  /** The major version of LLVM. The default is the newest pin installed. */
  readonly llvmVersion?: number;
  /** How LLVM's info tables get before their code. The default is `prefix`. */
  readonly tables?: 'prefix' | 'mangler';
  /** Emits position-independent code. */
  readonly pic?: boolean;
  /** Gives each procedure and datum a section, so that the linker can drop the unused ones. */
  readonly splitSections?: boolean;
  /** Puts a landing pad (BTI, CET) at every entry and return point. */
  readonly harden?: boolean;
  /** Allows reordered sums and fused multiply-add. */
  readonly fastMath?: boolean;
  /** How many tools may run at once. The default is one for each core. */
  readonly jobs?: number;
  /** Stops the work. The promise then rejects with the signal's reason, once no tool and no temporary file is left. */
  readonly signal?: AbortSignal;
}

/** The options of {@link preprocessAndParse}. */
export interface PreprocessOptions extends Options {
  /** Directories to search for included files. */
  readonly includes?: readonly string[];
  /** Macros, each `NAME` or `NAME=VALUE`. */
  readonly defines?: readonly string[];
}

/** The options of {@link compile}. */
export interface CompileOptions extends Options {
  /** The stage to stop at. All but `obj`, the default, are text in UTF-8. */
  readonly emit?: 'cmm' | 'llvm' | 'llvm-opt' | 'asm' | 'obj';
}

/** The options of {@link link}. */
export interface LinkOptions extends Options {
  /** Libraries by their names, as for `cc -l`. */
  readonly libraries?: readonly string[];
  /** Directories to search for `libraries`. */
  readonly libraryPaths?: readonly string[];
  /** Makes a shared library, of objects compiled with `pic`. */
  readonly shared?: boolean;
  /** Makes an executable that needs no shared library. */
  readonly static?: boolean;
}

function toSettings(options: Options): CompileSettings {
  // A JavaScript caller is not type-checked, and a misspelt value would silently select the default.
  const backEnd = requireOneOf('backEnd', options.backEnd ?? 'auto', ['auto', 'llvm', 'direct']);
  const runtime = requireOneOf('runtime', options.runtime ?? 'cmmc', runtimeNames);
  const level = Number(requireOneOf('level', String(options.level ?? 1), ['0', '1', '2'])) as CompileSettings['level'];
  const commandOptions = {
    ...options,
    level,
    llvm: backEnd === 'llvm',
    direct: backEnd === 'direct',
    features: options.features?.toString() || undefined,
  };
  return resolveSettings(commandOptions, resolveAbi(resolveTarget(options.target), runtime));
}

function runSyncStage<T>(stage: (report: CompileContext['report']) => T): Result<T> {
  const diagnostics: Diagnostic[] = [];
  try {
    return { ok: true, value: stage((diagnostic) => diagnostics.push(diagnostic)), diagnostics };
  } catch (thrown) {
    return { ok: false, diagnostics: toDiagnostics(thrown) };
  }
}

async function runStage<T>(
  options: Options,
  stage: (settings: CompileSettings, context: CompileContext) => Promise<T>,
): Promise<Result<T>> {
  const { signal, jobs = availableParallelism() } = options;
  const diagnostics: Diagnostic[] = [];
  try {
    signal?.throwIfAborted();
    if (!(jobs >= 1)) throwUsageError(`jobs takes a positive number, not ${jobs}`);
    const value = await stage(toSettings(options), {
      jobs,
      signal,
      report: (diagnostic) => diagnostics.push(diagnostic),
    });
    signal?.throwIfAborted();
    return { ok: true, value, diagnostics };
  } catch (thrown) {
    signal?.throwIfAborted();
    return { ok: false, diagnostics: [...diagnostics, ...toDiagnostics(thrown)] };
  }
}

const parseProgram = (source: SourceText): Program => ({ syntax: unwrapOrThrow(parseSource(source)), faults: [] });

const toSource = (text: string, name: string): SourceText =>
  typeof text === 'string' ? { name, text } : throwUsageError(`the text of ${name} must be a string`);

function lowerToModule({ syntax, faults }: Program, settings: CompileSettings, warn: CompileContext['report']): Module {
  if (syntax === undefined)
    throwUsageError('a program is the `value` that `parse` returns, or the result of a builder’s `build()`');
  if (faults.length > 0) throw new DiagnosticError(...faults);
  return unwrapOrThrow(lowerProgram(syntax, { ...settings, warn }));
}

/** Reads Cmm text that has no preprocessor directives. `name` is the file that diagnostics will name. */
export const parse = (text: string, name = '<text>'): Result<Program> =>
  runSyncStage(() => parseProgram(toSource(text, name)));

/**
 * Like {@link parse}, but first runs the system's C preprocessor, so that the text can include the runtime's `Cmm.h`. The
 * program is then for the target and runtime of these options alone. Quoted includes are found beside the file `name`.
 */
export const preprocessAndParse = (
  text: string,
  name: string,
  options: PreprocessOptions = {},
): Promise<Result<Program>> =>
  runStage(options, async (settings, context) => {
    const { includes = [], defines = [] } = options;
    const systemIncludes = (): Promise<string[]> => getRuntimeIncludes(settings);
    return parseProgram(
      await preprocessSource(toSource(text, name), { ...settings, includes, defines, systemIncludes }, context),
    );
  });

/**
 * The runtime's sizes and offsets in bytes for a target, under the names of `Cmm.h`: `SIZEOF_VOID_P`,
 * `SIZEOF_StgArrBytes`, `OFFSET_StgMutVar_var`.
 */
export const runtimeConstants = (options: Options = {}): Result<ReadonlyMap<string, number>> =>
  runSyncStage(() => new Map(toSettings(options).abi.constants));

/** Infers types and checks for errors, as {@link compile} does before code generation. It runs no tool. */
export const check = (program: Program, options: Options = {}): Result<void> =>
  runSyncStage((report) => void lowerToModule(program, toSettings(options), report));

/** Compiles a module to the bytes of an object file. The same program and options always give the same bytes. */
export const compile = (program: Program, options: CompileOptions = {}): Promise<Result<Uint8Array>> =>
  runStage(options, async (settings, context) => {
    const emit = requireOneOf('emit', options.emit ?? 'obj', ['cmm', 'llvm', 'llvm-opt', 'asm', 'obj']);
    const module = lowerToModule(program, settings, context.report);
    return emit === 'cmm'
      ? Buffer.from(printModule(module, settings.target))
      : compileModule(module, settings, context, emit);
  });

/**
 * Links objects with the runtime, which is built on first use. Each input is the bytes of an object, or the path of an
 * object or an archive. The file `output` is written atomically.
 */
export const link = (
  inputs: readonly (Uint8Array | string)[],
  output: string,
  options: LinkOptions = {},
): Promise<Result<void>> =>
  runStage(options, (settings, context) => {
    if (!inputs.every((input) => typeof input === 'string' || ArrayBuffer.isView(input)))
      throwUsageError('link takes an array of paths and of objects, each the `value` that `compile` returns');
    checkOutputIsNotInput(
      output,
      inputs.filter((input) => typeof input === 'string'),
    );
    return linkObjects(inputs, output, settings, options, context);
  });

/** One HTML page that shows each procedure at every stage, with its info tables and its back end. */
export const explore = (program: Program, options: Options = {}): Promise<Result<string>> =>
  runStage(options, async (settings, context) => {
    const module = lowerToModule(program, settings, context.report);
    return (await buildPage(program.syntax.source?.name ?? 'A built module', module, settings, context)).page;
  });
