/** Builds the runtime on first use, for each target and variant, into the user's cache. */

import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Abi } from '../../cmm/abi';
import { createUsageError } from '../../cmm/diagnostic';
import type { CodegenOptions } from '../../cmm/options';
import { getRuntime } from '../../cmm/runtime';
import { findGhc } from '../../ghc/installation';
import { findToolchain } from '../../llvm-bridge/toolchain';
import { formatLayoutHeader } from '../../rts/header';
import { getOrBuildCacheEntry } from '../../support/cache';
import { packageRoot, writeFileAtomically } from '../../support/files';
import { awaitAllSettled } from '../../support/jobs';
import { compileModule } from '../compile';
import type { CompileContext, CompileSettings } from '../settings';
import { loadModule } from '../source';
import { findCachedLlvm } from '../toolchain/install-llvm';
import { getCCompilerFingerprint, getCFlags, getProtectionFlags, requireTool, runTool } from '../toolchain/system';

const runtimeDirectory = join(packageRoot, 'rts');

const freestandingSources = ['none/system.S', 'none/library.c'];

const hardenedStartupSources = ['start/padded-entry.S', 'start/padded-start.c', 'start/padded-module.c'];

const listFiles = (directory: string, pattern: RegExp): string[] =>
  readdirSync(directory, { recursive: true, encoding: 'utf8' })
    .filter((name) => pattern.test(name))
    .sort()
    .map((name) => join(directory, name));

const hashFiles = (paths: readonly string[]): string =>
  paths.reduce((hash, path) => hash.update(readFileSync(path)), createHash('sha256')).digest('hex');

let compilerFingerprint: string | undefined;

/** Changes whenever cmmc does. Installed, it is one bundle; under test, it is its sources. */
function getCompilerFingerprint(): string {
  const directories = ['cmm', 'direct', 'driver', 'llvm-bridge', 'mangler', 'optimiser'];
  compilerFingerprint ??= hashFiles(
    __filename.endsWith('.ts')
      ? directories.flatMap((name) => listFiles(join(packageRoot, name), /\.ts$/))
      : [__filename],
  );
  return compilerFingerprint;
}

/** The directories that contain the runtime's headers: `Cmm.h` for Cmm, and `cmmc.h` or `Rts.h` for C. */
export async function getRuntimeIncludes({ target, abi }: Pick<CodegenOptions, 'target' | 'abi'>): Promise<string[]> {
  if (getRuntime(abi).headers === 'installed') return [...findGhc().includes];
  const header = formatLayoutHeader(target);
  const generated = await getOrBuildCacheEntry('layout', [header], async (directory) =>
    writeFileAtomically(join(directory, 'Layout.h'), header),
  );
  return [join(runtimeDirectory, 'include'), generated];
}

const getProfilingDefines = ({ profiling }: Abi): string[] => (profiling ? ['PROFILING'] : []);

const toBuildDiagnostic = (message: string) => createUsageError(`cannot build the runtime: ${message}`);

async function createArchive(
  name: string,
  objects: string[],
  directory: string,
  { target }: CompileSettings,
  context: CompileContext,
): Promise<void> {
  await runTool(requireTool('archiver', target), ['rcsD', name, ...objects], context, toBuildDiagnostic, directory);
  for (const object of objects) rmSync(join(directory, object));
}

function buildC(settings: CompileSettings, includes: readonly string[], context: CompileContext): Promise<string> {
  const { target, abi } = settings;
  const runtimeFiles = [
    ...getRuntime(abi).sources.c,
    ...(target.support === 'freestanding' ? freestandingSources : []),
  ];
  const startupFiles = [
    ...getRuntime(abi).sources.startup,
    ...(getProtectionFlags(settings) ? hardenedStartupSources : []),
  ];
  const files = [...runtimeFiles, ...startupFiles];
  const flags = [
    ...['-c', '-O2', '-fno-strict-aliasing', '-Wall', '-Wextra', '-Werror', ...getCFlags(settings)],
    // Within a shared library too, the runtime's calls to itself are direct.
    ...(settings.pic ? ['-fno-semantic-interposition'] : []),
    ...getProfilingDefines(abi).map((name) => `-D${name}`),
    ...includes.map((directory) => `-I${directory}`),
  ];
  const includeDirectory = join(runtimeDirectory, 'include');
  const key = [
    getCCompilerFingerprint(target),
    ...flags.filter((flag) => flag !== `-I${includeDirectory}`),
    ...files,
    hashFiles(listFiles(runtimeDirectory, /\.[chS]$/)),
  ];
  return getOrBuildCacheEntry(`runtime-c-${target.name}`, key, async (directory) => {
    const paths = files.map((file) => join(runtimeDirectory, file));
    await runTool(requireTool('compiler', target), [...flags, ...paths], context, toBuildDiagnostic, directory);
    const getObjectName = (file: string): string => basename(file).replace(/\.\w$/, '.o');
    await createArchive('runtime.a', runtimeFiles.map(getObjectName), directory, settings, context);
    await createArchive('startup.a', startupFiles.map(getObjectName), directory, settings, context);
  });
}

async function buildCmm(
  program: CompileSettings,
  includes: readonly string[],
  context: CompileContext,
): Promise<string> {
  const { target, abi, llvmVersion, allowUnpinned, tables, pic, harden, checkJumps, debug } = program;
  // The runtime has no loop that benefits from LLVM, so by default the faster direct back end compiles it.
  const backEnd: CompileSettings['backEnd'] = program.backEnd === 'llvm' ? 'llvm' : 'direct';
  const llvm = program.backEnd === 'direct' ? undefined : await findToolchain(program, findCachedLlvm);
  // The cache key includes only the settings that must match the program's, or that restrict which tools may run.
  const variant = { backEnd, llvmVersion, allowUnpinned, tables, pic, harden, checkJumps, debug };
  const portable = { cpu: undefined, features: [], splitSections: false, fastMath: false };
  const settings: CompileSettings = { target, abi, ...variant, ...portable, level: 2, fallback: true };
  const defines = getProfilingDefines(abi);
  const code = hashFiles(listFiles(runtimeDirectory, /\.(cmm|h)$/));
  const key = [
    getCompilerFingerprint(),
    code,
    abi.runtime,
    ...defines,
    includes[includes.length - 1],
    JSON.stringify([variant, llvm?.version]),
  ];
  return getOrBuildCacheEntry(`runtime-cmm-${target.name}`, key, async (directory) => {
    const path = join(runtimeDirectory, getRuntime(abi).sources.cmm);
    const module = await loadModule(path, { ...settings, includes, defines }, context);
    writeFileAtomically(join(directory, 'runtime.o'), await compileModule(module, settings, context));
    await createArchive('runtime.a', ['runtime.o'], directory, settings, context);
  });
}

/**
 * The archives that a program with these settings links. They refer to one another. With `startupOnly`, a shared
 * library contains the runtime, and no archive defines any part of it. Throws `DiagnosticError`.
 */
export async function buildRuntimeArchives(
  settings: CompileSettings,
  { jobs, signal, trace }: CompileContext,
  startupOnly: boolean,
): Promise<string[]> {
  // Building the runtime must not add to the program's diagnostics, timings or saved intermediate files.
  const context = { jobs, signal, trace };
  const includes = await getRuntimeIncludes(settings);
  if (startupOnly) return [join(await buildC(settings, includes, context), 'startup.a')];
  const directories = await awaitAllSettled([
    buildC(settings, includes, context),
    buildCmm(settings, includes, context),
  ]);
  return [join(directories[0], 'startup.a'), ...directories.map((directory) => join(directory, 'runtime.a'))];
}
