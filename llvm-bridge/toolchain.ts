/**
 * Finds a pinned LLVM on this machine. It runs on each compilation, so it starts no process if a path identifies the
 * version.
 */
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';
import { createUsageError, DiagnosticError } from '../cmm/diagnostic';
import { findExecutables } from '../support/path-search';
import { describeProcessFailure, runProcess } from '../support/process';
import { formatInstallCommand, type LlvmPin, llvmPins, MIN_LLVM_VERSION } from './pins';

export interface LlvmToolchain {
  /** The pin whose settings apply. */
  readonly pin: LlvmPin;
  /** The version installed. It differs from the pin's only under `allowUnpinned`. */
  readonly version: number;
  /** The path of one of LLVM's programs, such as `opt` or `llvm-mc`. */
  tool(name: string): string;
}

export interface ToolchainRequest {
  readonly llvmVersion: number | undefined;
  readonly allowUnpinned: boolean;
}

/** Returns the directory of programs that `cmmc toolchain install` created for `version`, if any. */
export type ToolchainCacheLookup = (version: number) => string | undefined;

type LlvmInstallation = Omit<LlvmToolchain, 'pin'>;

const getHomebrewRoots = (): string[] =>
  [process.env.HOMEBREW_PREFIX, '/opt/homebrew', '/usr/local', '/home/linuxbrew/.linuxbrew'].flatMap((prefix) =>
    prefix ? `${prefix}/opt` : [],
  );

const findProgramDirectories = (name: string): string[] => findExecutables(name).map(dirname);

const hasTools = (directory: string, suffix = ''): boolean =>
  existsSync(join(directory, `opt${suffix}`)) && existsSync(join(directory, `llc${suffix}`));

/** A directory of LLVM's programs, and the suffix of their names. */
type ToolLocation = readonly [directory: string, suffix: string];

/** A location whose name includes `version`: on the PATH, or in Debian's, Fedora's or Homebrew's directories. */
function findVersionedLocation(version: number, findCached?: ToolchainCacheLookup): ToolLocation | undefined {
  const directories = [
    `/usr/lib/llvm-${version}/bin`,
    `/usr/lib64/llvm${version}/bin`,
    `/usr/lib/llvm${version}/bin`,
    ...getHomebrewRoots().map((root) => `${root}/llvm@${version}/bin`),
  ];
  const locations: ToolLocation[] = [
    ...findProgramDirectories(`llc-${version}`).map((directory): ToolLocation => [directory, `-${version}`]),
    ...directories.map((directory): ToolLocation => [directory, '']),
  ];
  const found = locations.find((location) => hasTools(...location));
  const cachedDirectory = found === undefined ? findCached?.(version) : undefined;
  return cachedDirectory === undefined ? found : [cachedDirectory, ''];
}

/** Programs whose real path is in the directory of `version` are trusted. Any others are run with `--version`. */
async function findVersionedInstallation(
  version: number,
  findCached: ToolchainCacheLookup,
): Promise<LlvmInstallation | undefined> {
  const location = findVersionedLocation(version, findCached);
  if (location === undefined) return undefined;
  const tool = (name: string): string => join(location[0], name + location[1]);
  const versionedPath = new RegExp(`/llvm[-@]?${version}/([^/]+/)?bin/(opt|llc)$`);
  if (['opt', 'llc'].every((name) => versionedPath.test(realpathSync(tool(name))))) return { version, tool };
  const found = await queryInstallationCached(...location);
  return found.version === version ? found : undefined;
}

async function queryVersion(program: string): Promise<string> {
  const finished = await runProcess(program, ['--version']);
  const version = /LLVM version (\d+\S*)/.exec(finished.stdout.toString())?.[1];
  if (version !== undefined) return version;
  throw new DiagnosticError(
    createUsageError(
      finished.status === 0 ? `${program} is not one of LLVM's programs` : describeProcessFailure(program, finished),
    ),
  );
}

const queriedInstallations = new Map<string, Promise<LlvmInstallation>>();

async function queryInstallation(directory: string, suffix: string): Promise<LlvmInstallation> {
  const tool = (name: string): string => join(directory, name + suffix);
  const [opt, llc] = await Promise.all([queryVersion(tool('opt')), queryVersion(tool('llc'))]);
  if (opt !== llc)
    throw new DiagnosticError(createUsageError(`in ${directory}, opt is from LLVM ${opt} but llc is from LLVM ${llc}`));
  return { version: Number.parseInt(opt, 10), tool };
}

/** Queries each installation once per process. */
function queryInstallationCached(directory: string, suffix = ''): Promise<LlvmInstallation> {
  const key = join(directory, `opt${suffix}`);
  const installation = queriedInstallations.get(key) ?? queryInstallation(directory, suffix);
  queriedInstallations.set(key, installation);
  return installation;
}

function findUnversionedDirectories(): string[] {
  const { CONDA_PREFIX } = process.env;
  const conda = CONDA_PREFIX ? [join(CONDA_PREFIX, 'bin')] : [];
  return [...conda, ...findProgramDirectories('llc'), ...getHomebrewRoots().map((root) => `${root}/llvm/bin`)].filter(
    (each) => hasTools(each),
  );
}

/** CMMC_LLVM may name the directory of the programs, or its parent. */
function getOverrideDirectory(): string | undefined {
  const { CMMC_LLVM } = process.env;
  if (!CMMC_LLVM) return undefined;
  const directory = [resolve(CMMC_LLVM), resolve(CMMC_LLVM, 'bin')].find((each) => hasTools(each));
  if (directory === undefined)
    throw new DiagnosticError(createUsageError(`CMMC_LLVM is ${CMMC_LLVM}, which holds no opt and llc`));
  return directory;
}

/** All installed versions, pinned or not, newest first. */
async function findInstalledVersions(): Promise<number[]> {
  const overrideDirectory = getOverrideDirectory();
  if (overrideDirectory !== undefined) return [(await queryInstallationCached(overrideDirectory)).version];
  // The version in a name such as `llc-23` is not known in advance, so the directories are listed.
  const pathDirectories = process.env.PATH?.split(delimiter) ?? [];
  const names = [...pathDirectories, '/usr/lib', '/usr/lib64', ...getHomebrewRoots()].flatMap((directory) => {
    try {
      return readdirSync(directory);
    } catch {
      return [];
    }
  });
  const named = names.map((name) => Number(/^(?:llc-|llvm[-@]?)(\d+)$/.exec(name)?.[1]));
  const unnamed = await findUnversionedInstallations();
  return [
    ...new Set([...named.filter((version) => findVersionedLocation(version)), ...unnamed.map((each) => each.version)]),
  ].sort((a, b) => b - a);
}

/** A broken installation that was not requested must not hide a working one. */
const findUnversionedInstallations = async (): Promise<LlvmInstallation[]> =>
  (
    await Promise.allSettled(findUnversionedDirectories().map((directory) => queryInstallationCached(directory)))
  ).flatMap((each) => (each.status === 'fulfilled' ? each.value : []));

async function findInstallation(
  version: number,
  findCached: ToolchainCacheLookup,
): Promise<LlvmInstallation | undefined> {
  const overrideDirectory = getOverrideDirectory();
  const named = overrideDirectory === undefined ? await findVersionedInstallation(version, findCached) : undefined;
  if (named !== undefined) return named;
  const others =
    overrideDirectory === undefined
      ? await findUnversionedInstallations()
      : [await queryInstallationCached(overrideDirectory)];
  return others.find((each) => each.version === version);
}

const getVersionDistance = (pin: LlvmPin, version: number): number => Math.abs(pin.version - version);

const findNearestPin = (version: number): LlvmPin =>
  llvmPins.reduce((best, pin) => (getVersionDistance(pin, version) < getVersionDistance(best, version) ? pin : best));

async function findFirstToolchain(
  versions: readonly number[],
  findCached: ToolchainCacheLookup,
): Promise<LlvmToolchain | undefined> {
  for (const version of versions) {
    const found = await findInstallation(version, findCached);
    if (found !== undefined) return { ...found, pin: findNearestPin(version) };
  }
  return undefined;
}

const getPinnedVersions = (): number[] => llvmPins.map(({ version }) => version);

const isAllowed = (version: number, allowUnpinned: boolean): boolean =>
  allowUnpinned ? version >= MIN_LLVM_VERSION : getPinnedVersions().includes(version);

/** Undefined if no installed version satisfies `request`. */
export async function findToolchain(
  request: ToolchainRequest,
  findCached: ToolchainCacheLookup = () => undefined,
): Promise<LlvmToolchain | undefined> {
  const { llvmVersion, allowUnpinned } = request;
  const findAmong = (versions: readonly number[]): Promise<LlvmToolchain | undefined> =>
    findFirstToolchain(
      versions.filter((version) => isAllowed(version, allowUnpinned)),
      findCached,
    );
  if (llvmVersion !== undefined) return findAmong([llvmVersion]);
  return (
    (await findAmong(getPinnedVersions())) ?? (allowUnpinned ? findAmong(await findInstalledVersions()) : undefined)
  );
}

function throwToolchainError(reason: string, { llvmVersion }: ToolchainRequest): never {
  const pin = llvmVersion === undefined ? llvmPins[0] : findNearestPin(llvmVersion);
  throw new DiagnosticError(
    createUsageError(
      `${reason}. The pins are ${getPinnedVersions().join(', ')}. To install one: ${formatInstallCommand(pin)}`,
    ),
  );
}

const getUnusableReason = (version: number): string =>
  version < MIN_LLVM_VERSION
    ? 'too old to read the IR that cmmc writes'
    : 'not pinned (--allow-unpinned tries it with the nearest pin’s settings)';

/** Rejects a requested version that is not allowed, whether or not this compilation needs LLVM. */
export function requireAllowedVersion(request: ToolchainRequest): void {
  const { llvmVersion: version, allowUnpinned } = request;
  if (version !== undefined && !isAllowed(version, allowUnpinned))
    throwToolchainError(`LLVM ${version} is ${getUnusableReason(version)}`, request);
}

async function explainAbsence({ llvmVersion }: ToolchainRequest): Promise<string> {
  const overrideDirectory = getOverrideDirectory();
  const found = await findInstalledVersions();
  if (llvmVersion !== undefined) {
    return overrideDirectory === undefined
      ? `LLVM ${llvmVersion} is not installed`
      : `LLVM ${llvmVersion} was asked for, but CMMC_LLVM holds LLVM ${found[0]}`;
  }
  if (found.length > 0) return `LLVM ${found[0]} is installed but ${getUnusableReason(found[0])}`;
  // No installation is usable, so this throws the error of a broken one that was skipped.
  await Promise.all(findUnversionedDirectories().map((directory) => queryInstallationCached(directory)));
  return 'no LLVM is installed';
}

export async function requireToolchain(
  request: ToolchainRequest,
  findCached?: ToolchainCacheLookup,
): Promise<LlvmToolchain> {
  requireAllowedVersion(request);
  return (await findToolchain(request, findCached)) ?? throwToolchainError(await explainAbsence(request), request);
}
