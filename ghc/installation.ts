/** Finds the GHC on the PATH, and reads its configuration and its runtime's constants. */
import { spawnSync } from 'node:child_process';
import { readFileSync, realpathSync, statSync } from 'node:fs';
import { basename } from 'node:path';
import type { Abi } from '../cmm/abi';
import { createUsageError, DiagnosticError } from '../cmm/diagnostic';
import { findExecutables } from '../support/path-search';
import type { GhcSeries } from './series/descriptor';
import { findGhcSeries, supportedSeries } from './series/supported';

export interface GhcInstallation {
  readonly program: string;
  readonly version: string;
  readonly libdir: string;
  /** Where `Cmm.h` and the runtime's other headers are. */
  readonly includes: readonly string[];
  /** Whether GHC itself is linked against shared libraries. */
  readonly dynamic: boolean;
}

const formatVersion = ({ name, minPatchLevel }: GhcSeries): string => `${name}.${minPatchLevel}`;

/** `description` is the rejected compiler's version and platform. */
function throwUnsupported(program: string, description: string): never {
  const supported = supportedSeries.map((series) => `${formatVersion(series)} for ${series.platforms.join(' or ')}`);
  throw new DiagnosticError(
    createUsageError(
      `${program} is GHC ${description}, but cmmc has been tested only with GHC ${supported.join(', ')}, ` +
        'with tables next to code; put that one first on the PATH, or name it in CMMC_GHC',
    ),
  );
}

/** An installation is cached as JSON, so it refers to its series by version. */
export const getGhcSeries = ({ program, version }: GhcInstallation): GhcSeries =>
  findGhcSeries(version) ?? throwUnsupported(program, version);

/** The path of `$CMMC_GHC` or else of `ghc`, and a fingerprint of that program. Starts no process. */
export function locateGhc(): { program: string; identity: string } {
  const name = process.env.CMMC_GHC || 'ghc';
  // A link named ghc may point to cmmc-ghc, for build tools whose compiler name is not configurable.
  const program = findExecutables(name).find((path) => basename(realpathSync(path)) !== 'cmmc-ghc.js');
  if (program === undefined) {
    const supported = supportedSeries.map((series) => `${formatVersion(series)} (${series.installHint})`);
    throw new DiagnosticError(createUsageError(`cannot find ${name}; cmmc needs GHC ${supported.join(' or ')}`));
  }
  const { size, mtimeMs } = statSync(program);
  return { program, identity: [program, realpathSync(program), size, mtimeMs].join(' ') };
}

/** Throws `DiagnosticError` when there is no GHC, or one that cmmc has not been tested with. */
export function findGhc(): GhcInstallation {
  const { program } = locateGhc();
  const queryGhc = (flag: string): string => {
    const { status, stdout, stderr, error } = spawnSync(program, [flag], { encoding: 'utf8' });
    if (status !== 0)
      throw new DiagnosticError(createUsageError(`${program} ${flag} failed: ${error?.message ?? stderr.trim()}`));
    return stdout;
  };
  const info = new Map([...queryGhc('--info').matchAll(/\("([^"]*)","(.*)"\)/g)].map(([, key, value]) => [key, value]));
  const version = info.get('Project version') ?? 'of an unknown version';
  const platform = info.get('Target platform') ?? 'an unknown platform';
  const series = findGhcSeries(version);
  if (!series?.platforms.includes(platform) || info.get('Tables next to code') !== 'YES')
    throwUnsupported(program, `${version} for ${platform}`);
  // --info escapes the characters of a path as Haskell does.
  const libdir = queryGhc('--print-libdir').trimEnd();
  return {
    program,
    version,
    libdir,
    includes: series.getIncludeDirectories(libdir),
    dynamic: info.get('GHC Dynamic') === 'YES',
  };
}

/** Reads the constants of GHC's runtime from the installed files. */
export function readGhcAbi(installation: GhcInstallation, profiling: boolean): Abi {
  const series = getGhcSeries(installation);
  const constants = new Map<string, number>();
  for (const { path, pattern } of series.getConstantFiles(installation.libdir)) {
    for (const [, name, value] of readFileSync(path, 'latin1').matchAll(pattern)) constants.set(name, Number(value));
  }
  return { runtime: 'ghc', profiling, constants, library: series.library };
}
