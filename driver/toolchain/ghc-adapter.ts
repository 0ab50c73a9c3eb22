/** Builds the adapter, a GHC that sends its Cmm to cmmc, into the user's cache on first use. */
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createUsageError, DiagnosticError } from '../../cmm/diagnostic';
import { findGhc, type GhcInstallation, getGhcSeries, locateGhc } from '../../ghc/installation';
import { supportedSeries } from '../../ghc/series/supported';
import { getOrBuildCacheEntry } from '../../support/cache';
import { packageRoot } from '../../support/files';
import { describeProcessFailure, runProcess } from '../../support/process';
import type { CompileContext } from '../settings';

export interface GhcAdapter {
  readonly program: string;
  readonly installation: GhcInstallation;
}

const listHaskellFiles = (directory: string): string[] =>
  readdirSync(directory)
    .filter((name) => name.endsWith('.hs'))
    .sort()
    .map((name) => join(directory, name));

/** `mainDirectory` contains an alternative `Main.hs`, with which the benchmark instruments the same modules. */
export async function requireAdapter(
  { signal, report }: CompileContext,
  mainDirectory = process.env.CMMC_GHC_MAIN,
): Promise<GhcAdapter> {
  const sourceDirectory = join(packageRoot, 'ghc', 'adapter');
  const directories = mainDirectory === undefined ? [sourceDirectory] : [mainDirectory, sourceDirectory];
  const sources = directories.flatMap(listHaskellFiles).map((path) => readFileSync(path));
  // The series is unknown until GHC has been run, so the key covers the flags of every series.
  const adapterFlags = supportedSeries.flatMap((series) => series.adapterFlags);
  const entry = await getOrBuildCacheEntry(
    'ghc-adapter',
    [locateGhc().identity, ...adapterFlags, ...sources],
    async (directory) => {
      const installation = findGhc();
      const message = `building the adapter for GHC ${installation.version}, which happens only once`;
      report?.({ severity: 'note', cause: 'usage', message });
      const objectDirectory = join(directory, 'objects');
      const args = [
        ...getGhcSeries(installation).adapterFlags,
        ...(installation.dynamic ? ['-dynamic'] : []),
        ...['-i', `-i${sourceDirectory}`, '-outputdir', objectDirectory, '-tmpdir', directory],
        ...['-o', join(directory, 'cmmc-ghc')],
        join(directories[0], 'Main.hs'),
      ];
      const built = await runProcess(installation.program, args, { signal });
      if (built.status !== 0)
        throw new DiagnosticError(
          createUsageError(`cannot build the adapter: ${describeProcessFailure('ghc', built)}`),
        );
      rmSync(objectDirectory, { recursive: true });
      // Running `ghc --info` takes longer than compiling a small module.
      writeFileSync(join(directory, 'installation.json'), JSON.stringify(installation));
    },
  );
  const installation = JSON.parse(readFileSync(join(entry, 'installation.json'), 'utf8'));
  return { program: join(entry, 'cmmc-ghc'), installation };
}
