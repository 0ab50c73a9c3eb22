/** Runs GHC: the adapter for the modes that generate code, and the real ghc for the others. */
import { type ChildProcess, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { createUsageError, DiagnosticError, toDiagnostics } from '../../cmm/diagnostic';
import { resolveSettings } from '../../driver/options';
import { computeProfileDigest } from '../../driver/profile';
import type { CompileContext } from '../../driver/settings';
import { requireAdapter } from '../../driver/toolchain/ghc-adapter';
import { getGhcSeries, locateGhc } from '../../ghc/installation';
import type { AdapterRequest } from '../../ghc/request';
import { createDirectory, packageRoot, withTemporaryDirectory, writeFileAtomically } from '../../support/files';
import { toShellStatus } from '../outcome';
import type { GhcCommandLine } from './arguments';
import { createRequestCompiler } from './compile';
import { serveRequests } from './serve';
import { tuneV8 } from './v8';

function waitForExit(child: ChildProcess, { signal, report }: CompileContext): Promise<number> {
  // On SIGTERM, GHC stops its tools and removes its temporary files.
  signal?.addEventListener('abort', () => child.kill());
  return new Promise((resolve, reject) => {
    child.on('error', (error) =>
      reject(new DiagnosticError(createUsageError(`cannot run ${child.spawnfile}: ${error.message}`))),
    );
    child.on('close', (status, signalName) => {
      if (signalName !== null && !signal?.aborted) report?.(createUsageError(`GHC was killed by ${signalName}`));
      resolve(toShellStatus(status, signalName));
    });
  });
}

/**
 * A module is recompiled unless its interface contains this fingerprint: see ghc/adapter/Fingerprint.hs. It covers cmmc
 * itself, its options, and the GHC flags that change the code but that GHC's recompilation check ignores.
 */
function computeFingerprint({ options, args }: GhcCommandLine): string {
  // Resolving them also rejects invalid options before GHC does any work.
  const settings = resolveSettings(options, { runtime: 'ghc', profiling: false, constants: new Map() });
  const untrackedFlags = args.filter((arg) => /^-(m(sse|avx|bmi).*|split-sections|fproc-alignment.*)$/.test(arg));
  const profile = settings.profileUse && computeProfileDigest(settings.profileUse);
  // These settings do not change the generated code.
  const codeSettings = { ...settings, verifyEach: undefined, printAfter: undefined };
  const hash = createHash('sha256')
    .update(readFileSync(join(packageRoot, 'dist', 'cmmc-ghc.bundle.js')))
    .update(JSON.stringify([codeSettings, untrackedFlags, profile]));
  return hash.digest('hex');
}

export function runRealGhc(commandLine: GhcCommandLine, context: CompileContext): Promise<number> {
  if (commandLine.interactive && commandLine.args.includes('-fobject-code')) {
    throw new DiagnosticError(
      createUsageError(
        'with -fobject-code, GHCi would use GHC’s own back end; build with `cmmc-ghc -dynamic` and load the objects',
      ),
    );
  }
  // At GHCi's prompt, Ctrl-C only stops an evaluation.
  if (commandLine.interactive) process.removeAllListeners('SIGINT').on('SIGINT', () => {});
  return waitForExit(spawn(locateGhc().program, commandLine.args, { stdio: 'inherit' }), context);
}

/** Saves a module's intermediate files in `directory`, if defined. The names include the build way, as there may be several. */
function createFileSaver(
  directory: string | undefined,
  { name, flags }: AdapterRequest,
): CompileContext['saveIntermediate'] {
  if (directory === undefined) return undefined;
  createDirectory(directory);
  const way = `${flags.includes('-prof') ? '.p' : ''}${flags.includes('-fPIC') ? '.dyn' : ''}`;
  return (suffix, contents) => writeFileAtomically(join(directory, `${name}${way}${suffix}`), contents);
}

function reportFailure(error: unknown, { name }: AdapterRequest, { report }: CompileContext): void {
  for (const diagnostic of toDiagnostics(error)) {
    const needsLocation = diagnostic.span === undefined && diagnostic.cause !== 'usage';
    report?.(needsLocation ? { ...diagnostic, message: `in ${name}: ${diagnostic.message}` } : diagnostic);
  }
}

/** Returns GHC's exit status. cmmc's own errors are reported as they happen, and make GHC fail too. */
export async function runAdapter(commandLine: GhcCommandLine, context: CompileContext): Promise<number> {
  const env = { ...process.env, CMMC_FINGERPRINT: computeFingerprint(commandLine) };
  const { program, installation } = await requireAdapter(context);
  // Backpack's modules are not preprocessed, which is when the fingerprint is checked.
  const recompilation = [
    getGhcSeries(installation).markerFlag,
    ...(commandLine.mode === '--backpack' ? ['-fforce-recomp'] : []),
  ];
  const compile = createRequestCompiler(installation, commandLine.options);
  // A GHC that is killed cannot remove its temporary files, so they go in a directory that this process removes.
  return withTemporaryDirectory(async (directory) => {
    context.signal?.throwIfAborted();
    const temporaryFlags = commandLine.args.some((arg) => /^-keep-tmp-files?$/.test(arg)) ? [] : ['-tmpdir', directory];
    const args = [
      installation.program,
      commandLine.libdir ?? installation.libdir,
      `${commandLine.mode}`,
      ...recompilation,
      ...temporaryFlags,
      ...commandLine.args,
    ];
    context.trace?.([program, ...args]);
    const child = spawn(program, args, { env, stdio: ['inherit', 'inherit', 'inherit', 'pipe', 'pipe'] });
    const startModule = tuneV8();
    const ghcExited = new AbortController();
    const finish = serveRequests(child.stdio[3] as Readable, child.stdio[4] as Writable, {
      jobs: context.jobs,
      compile: (request, bytes) => {
        ghcExited.signal.throwIfAborted();
        startModule(bytes.length);
        const saveIntermediate = createFileSaver(commandLine.options.keep, request);
        saveIntermediate?.('.handover', bytes);
        return compile(
          request,
          { ...context, signal: ghcExited.signal, saveIntermediate },
          createFileSaver(commandLine.options.explore, request),
        );
      },
      reportError: (error, request) =>
        ghcExited.signal.aborted || context.signal?.aborted || reportFailure(error, request, context),
    });
    try {
      return await waitForExit(child, context);
    } finally {
      ghcExited.abort();
      await finish();
    }
  });
}
