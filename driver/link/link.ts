/** Links objects with a runtime, into an executable or a shared library. */

import { readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { createInputError, createUsageError, type Diagnostic, DiagnosticError } from '../../cmm/diagnostic';
import { EXPORTS_SECTION, ROOTS_SECTION } from '../../cmm/ir/static-ranges';
import { getRuntime } from '../../cmm/runtime';
import { locateGhc } from '../../ghc/installation';
import { MAIN_SYMBOL } from '../../rts/abi';
import { createDirectory, withTemporaryDirectory, writeFileAtomically } from '../../support/files';
import { describeProcessFailure, runProcess } from '../../support/process';
import { timeStage } from '../../support/timing';
import type { CompileContext, CompileSettings } from '../settings';
import {
  type BranchProtectionFlags,
  getProtectionFlags,
  getUserCFlags,
  requireTool,
  runTool,
  toPathOperand,
} from '../toolchain/system';
import { findCapturedSymbols, findCopiedSymbol, getTraceOptions, isTraceLine } from './checks';
import { definesSymbol, importsSymbol, readElfFile } from './elf-symbols';
import { findRuntimeLibrary, type InputFile, readLinkInputs } from './inputs';
import { buildRuntimeArchives } from './runtime';
import { isHaskellSymbolName } from './symbol-binding';

export interface LinkOptions {
  /** A shared library, which contains cmmc's runtime unless one of its inputs does. Its objects must be position-independent. */
  readonly shared?: boolean;
  readonly static?: boolean;
  /** As for `-l` and `-L`. */
  readonly libraries?: readonly string[];
  readonly libraryPaths?: readonly string[];
  /** By input index, the name that linker messages use for an object passed as bytes. */
  readonly names?: readonly string[];
}

/** The path of an object or a library, or the bytes of an object. */
export type LinkInput = string | Uint8Array;

function checkLinkIsSupported({ target, abi }: CompileSettings, { shared }: LinkOptions): void {
  const throwUsageError = (message: string): never => {
    throw new DiagnosticError(createUsageError(message));
  };
  if (target.support !== 'freestanding') return;
  if (getRuntime(abi).requiresCLibrary) throwUsageError(`${target.name} has no C library, so it needs --runtime none`);
  if (shared) throwUsageError(`${target.name} has no loader for shared libraries`);
}

/** The libraries that generated code may call implicitly. RISC-V has no double-word atomic instructions. */
const getSystemLibraries = ({ target, vectorLibrary }: CompileSettings): string[] => [
  ...(vectorLibrary === undefined
    ? []
    : [{ libmvec: '-lmvec', sleef: '-lsleefgnuabi', armpl: '-lamath' }[vectorLibrary]]),
  ...(target.architecture === 'riscv64' ? ['-latomic'] : []),
  '-lm',
];

/** One invocation of a linker. */
interface LinkJob {
  /** The paths of the program's own objects and libraries. */
  readonly objects: readonly string[];
  /** `objects`, followed by the `-L` and `-l` options. */
  readonly inputs: readonly string[];
  /** The contents of the files that `inputs` name. */
  readonly files: readonly InputFile[];
  /** The shared library that contains cmmc's runtime, if the output does not. */
  readonly runtimeLibrary: InputFile | undefined;
  readonly archives: readonly string[];
  readonly output: string;
  readonly settings: CompileSettings;
  readonly options: LinkOptions;
  readonly context: CompileContext;
}

function toLinkDiagnostic(message: string): Diagnostic {
  if (new RegExp(`undefined .*\\b${MAIN_SYMBOL}\\b`).test(message)) {
    return createInputError('the program has no procedure `main` to start at');
  }
  if (/protected (symbol|function)|cannot preempt symbol/.test(message)) {
    const cause = 'an info table, a closure or data with distances cannot be copied from a shared library';
    return createInputError(`${cause}: compile and link with -fPIC\n${message}`);
  }
  return createInputError(message);
}

/** The C compiler's options that trace the program's symbols. They may be too many for a command line. */
function writeTraceOptions({ files, output }: LinkJob): string[] {
  const options = getTraceOptions(files);
  const path = `${output}.trace`;
  writeFileAtomically(path, options.join('\n'));
  return options.length === 0 ? [] : [`@${path}`];
}

function linkFreestanding({ inputs, archives, output, settings, context }: LinkJob): Promise<unknown> {
  const args = ['-static', '--undefined=_start', ...inputs, ...archives, '-o', output];
  return runTool(requireTool('linker', settings.target), args, context, toLinkDiagnostic);
}

/** GHC links a library with `-Bsymbolic`, so data that an executable may copy is exempted. See Note [Symbol binding]. */
function getGhcSharedFlags({ files, output }: LinkJob): string[] {
  const entries = files
    .flatMap(({ kind, symbols }) => (kind === 'linked' ? [] : symbols))
    // The syntax of the list has no escape for a quote or a newline.
    .filter(({ name, isPreemptibleData }) => isPreemptibleData && !isHaskellSymbolName(name) && !/["\n]/.test(name))
    .map(({ name }) => `"${name}";`);
  const path = `${output}.list`;
  writeFileAtomically(path, `{ ${entries.join('\n')} };\n`);
  return ['-shared', '-dynamic', ...(entries.length === 0 ? [] : ['-optl-Xlinker', `-optl--dynamic-list=${path}`])];
}

function linkWithGhc(job: LinkJob): Promise<unknown> {
  const { inputs, archives, output, settings, options, context } = job;
  const kind = options.shared ? getGhcSharedFlags(job) : options.static ? ['-optl-static', '-optl-pthread'] : [];
  const flags = ['-v0', '-package-env=-', '-no-hs-main', ...kind, ...(settings.abi.profiling ? ['-prof'] : [])];
  const args = [...flags, ...inputs, ...archives, ...getSystemLibraries(settings), '-o', output];
  return runTool(locateGhc().program, args, context, toLinkDiagnostic);
}

/** The options that cmmc's runtime needs. See rts/start/exports.c. */
function getRuntimeFlags({ files, runtimeLibrary, options, settings }: LinkJob): string[] {
  const callsCmm = (file: InputFile): boolean => importsSymbol(file, 'cmmc_call') || definesSymbol(file, 'main');
  const isRegistered = (name: string): boolean => name === EXPORTS_SECTION || name === ROOTS_SECTION;
  const hasRegisteredData = files.some(
    ({ kind, sectionNames }) => kind !== 'linked' && sectionNames.some(isRegistered),
  );
  return [
    // This links the rest of the runtime, unless a shared library contains it.
    '-Wl,--undefined=cmmc_show_exports',
    ...(options.shared || files.some(callsCmm) ? [] : ['-Wl,--undefined=cmmc_is_closed_program']),
    // The runtime keeps the addresses of a library's CAFs and roots, so `dlclose` must not unmap them.
    ...(options.shared && hasRegisteredData ? ['-Wl,-z,nodelete'] : []),
    // Lazy binding would run the dynamic linker, which does not preserve the STG registers.
    ...(runtimeLibrary !== undefined && !settings.pic ? ['-Wl,-z,now'] : []),
  ];
}

/** Also throws `DiagnosticError` if the linker succeeds but the program would crash: see ./checks.ts. */
async function linkWithC(kind: readonly string[], job: LinkJob): Promise<void> {
  const { files, runtimeLibrary, inputs, archives, output, settings, options, context } = job;
  const args = [
    ...[...kind, ...getUserCFlags(), ...(settings.splitSections ? ['-Wl,--gc-sections'] : [])],
    // The archives, which come later, need the library even if no earlier input does.
    ...[...inputs, ...(runtimeLibrary === undefined ? [] : ['-Wl,--no-as-needed', ...runtimeLibrary.args])],
    ...(getRuntime(settings.abi).hasModuleRegistry ? getRuntimeFlags(job) : []),
    ...['-Wl,--start-group', ...archives, '-Wl,--end-group', '-Wl,--as-needed', ...getSystemLibraries(settings)],
    ...[...writeTraceOptions(job), '-o', output],
  ];
  const linker = requireTool('linker', settings.target);
  // The lines of `--trace-symbol` are parsed, so they must not be translated. Linkers differ in which stream gets them.
  const env = { ...process.env, LC_ALL: 'C' };
  const result = await runProcess(linker, args, { signal: context.signal, trace: context.trace, env });
  const lines = result.stderr.trimEnd().split('\n');
  const stderr = lines.filter((line) => !isTraceLine(line)).join('\n');
  if (result.status !== 0)
    throw new DiagnosticError(toLinkDiagnostic(describeProcessFailure(linker, { ...result, stderr })));
  if (stderr !== '') context.report?.({ severity: 'warning', cause: 'input', message: stderr });
  const errors = findCapturedSymbols([...lines, ...result.stdout.toString().split('\n')]);
  if (runtimeLibrary !== undefined && !options.shared)
    errors.push(...findCopiedSymbol(readElfFile(output), [...files, runtimeLibrary]));
  if (errors.length > 0) throw new DiagnosticError(...errors);
}

/** These archive members contain no constructor and are only called directly, so they need no landing pads. */
const CALLED_DIRECTLY = /\/(libgcc|libc_nonshared)\.a\((?!lse-init|cpuinfo)/;

/** lld and mold name the file after `warning`, and GNU ld before it. */
const getWarnedFile = (line: string): string =>
  (/: warning: ([^:]*): -/.exec(line) ?? /(?:^|: )([^:]*): warning/.exec(line))?.[1] ?? line;

/** The runtime has start files with landing pads. A static link needs the C library's own. */
const getHardenedStartupFlags = ({ shared, static: isStatic }: LinkOptions): string[] =>
  isStatic ? [] : ['-nostartfiles', '-Wl,--undefined=__dso_handle', ...(shared ? [] : ['-Wl,--undefined=_start'])];

/** Links so that landing pads are enforced, if every file that needs them has them. Otherwise a warning names one that does not. */
async function linkProtected(
  kind: readonly string[],
  { reportFlag, enforceFlag }: BranchProtectionFlags,
  job: LinkJob,
): Promise<void> {
  const { context, options } = job;
  const warn = (message: string): void => context.report?.({ severity: 'warning', cause: 'input', message });
  const warnings: string[] = [];
  const report = ({ message }: Diagnostic): void => void warnings.push(...message.split('\n'));
  const linkWith = (flag: string): Promise<void> =>
    linkWithC([...kind, ...getHardenedStartupFlags(options), flag], { ...job, context: { ...context, report } });
  let failureReason: string | undefined;
  try {
    await linkWith(reportFlag);
    const unprotectedWarning = warnings.find((line) => /(\b|_)(BTI|IBT)\b/.test(line) && !CALLED_DIRECTLY.test(line));
    failureReason = unprotectedWarning && `${getWarnedFile(unprotectedWarning)} was built without them`;
  } catch (error) {
    if (!(error instanceof DiagnosticError)) throw error;
    failureReason = 'the link needs the system’s start files';
  }
  if (failureReason !== undefined) {
    await linkWithC(kind, job);
    return warn(`the landing pads of --harden may not be enforced, because ${failureReason}`);
  }
  for (const line of warnings) if (!/(\b|_)(BTI|IBT|SHSTK)\b/.test(line)) warn(line);
  if (enforceFlag !== reportFlag) await linkWith(enforceFlag);
}

const STATIC_FLAGS = ['-static', '-no-pie'];

/** Functions that need the shared C library even in a static executable. lld and mold do not warn of them. */
const NEEDS_SHARED_LIBC =
  /^(dlm?open|getaddrinfo|initgroups|get(pw|gr|sp)(nam|uid|gid|ent).*|get(host|serv|proto|net)(by|ent).*)$/;

async function linkHosted(job: LinkJob): Promise<void> {
  const { objects, inputs, settings, options } = job;
  const protection = getProtectionFlags(settings);
  const linkAs = (kind: readonly string[]): Promise<void> =>
    protection === undefined ? linkWithC(kind, job) : linkProtected(kind, protection, job);
  // A library binds to its own code, because a PLT stub has no info table before it. See Note [Symbol binding].
  if (options.shared) return linkAs(['-shared', '-Wl,-Bsymbolic-functions']);
  if (options.static) return linkAs(STATIC_FLAGS);
  const needsSharedLibc = ({ kind, symbols }: InputFile): boolean =>
    kind === 'linked' || symbols.some(({ name, isDefined }) => !isDefined && NEEDS_SHARED_LIBC.test(name));
  const hasLibraries = inputs.length > objects.length || job.files.some(needsSharedLibc);
  if (!settings.pic && !settings.harden && !hasLibraries && getUserCFlags().length === 0) {
    // Loading the C library takes a third of a short program's time, so one that needs no other library links statically.
    // GNU ld warns of any other function that needs the shared C library even so.
    try {
      return await linkWithC([...STATIC_FLAGS, '-Wl,--fatal-warnings'], job);
    } catch (error) {
      if (!(error instanceof DiagnosticError)) throw error;
    }
  }
  return linkAs([settings.pic ? '-pie' : '-no-pie']);
}

/** Writes `output` atomically. Throws `DiagnosticError`. */
export async function linkProgram(
  linkInputs: readonly LinkInput[],
  output: string,
  programSettings: CompileSettings,
  options: LinkOptions,
  context: CompileContext,
): Promise<void> {
  const settings = { ...programSettings, pic: programSettings.pic || options.shared === true };
  const { target, abi } = settings;
  requireTool('linker', target);
  checkLinkIsSupported(settings, options);
  await withTemporaryDirectory(async (directory) => {
    const objects = linkInputs.map((object, index) => {
      if (typeof object === 'string') return toPathOperand(object);
      writeFileAtomically(join(directory, `${index}.o`), object);
      return join(directory, `${index}.o`);
    });
    const inputs = [
      ...objects,
      ...(options.libraryPaths ?? []).map((path) => `-L${path}`),
      ...(options.libraries ?? []).map((name) => `-l${name}`),
    ];
    const hostedLinker = getRuntime(abi).linkDriver === 'haskell-compiler' ? linkWithGhc : linkHosted;
    const linker = target.support === 'freestanding' ? linkFreestanding : hostedLinker;
    const renameInputs = (diagnostic: Diagnostic): Diagnostic => ({
      ...diagnostic,
      message: objects.reduce(
        (message, path, index) =>
          path.startsWith(directory) ? message.split(path).join(options.names?.[index] ?? `inputs[${index}]`) : message,
        diagnostic.message,
      ),
    });
    // GHC gives a shared library the name of its output file as its soname.
    const linkedPath = join(directory, 'output', options.shared ? basename(output) : 'linked');
    createDirectory(dirname(linkedPath));
    try {
      const search = { target, libraryPaths: options.libraryPaths ?? [], isStatic: options.static === true, context };
      const files = target.support === 'hosted' ? await readLinkInputs(objects, options.libraries ?? [], search) : [];
      const runtimeLibrary = getRuntime(abi).hasModuleRegistry ? await findRuntimeLibrary(files, search) : undefined;
      const archives = await timeStage(context, 'runtime', () =>
        buildRuntimeArchives(settings, context, runtimeLibrary !== undefined),
      );
      const job = { objects, inputs, files, runtimeLibrary, archives, output: linkedPath, settings, options, context };
      await timeStage(context, 'link', () => linker(job));
    } catch (error) {
      throw error instanceof DiagnosticError ? new DiagnosticError(...error.diagnostics.map(renameInputs)) : error;
    }
    writeFileAtomically(output, readFileSync(linkedPath), 0o777);
  });
}
