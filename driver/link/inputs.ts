/** Finds the files of a link, and the shared library that contains cmmc's runtime, if there is one. */
import { existsSync, realpathSync } from 'node:fs';
import { basename, delimiter, dirname, isAbsolute, join } from 'node:path';
import { createInputError, createUsageError, DiagnosticError } from '../../cmm/diagnostic';
import type { Target } from '../../cmm/target';
import type { CompileContext } from '../settings';
import { getUserCFlags, requireTool, runTool, toPathOperand } from '../toolchain/system';
import { definesSymbol, type ElfFile, importsSymbol, readElfFile } from './elf-symbols';

export interface InputFile extends ElfFile {
  readonly path: string;
  /** The linker arguments that name it, which decide the `DT_NEEDED` entry of a shared library. */
  readonly args: readonly string[];
}

export interface LibrarySearch {
  readonly target: Target;
  readonly libraryPaths: readonly string[];
  readonly isStatic: boolean;
  readonly context: CompileContext;
}

/** The runtime defines this function, and every executable and library that uses the runtime calls it. */
const RUNTIME_MARKER = 'cmmc_register_image';

/** The same for the libraries that cmmc 0.2 linked, whose runtime lacks static roots. */
const OLD_RUNTIME_MARKER = 'cmmc_add_exports';

const mentionsSymbol = (file: ElfFile, name: string): boolean =>
  file.kind === 'linked' && (definesSymbol(file, name) || importsSymbol(file, name));

export const usesRuntime = (file: ElfFile): boolean => mentionsSymbol(file, RUNTIME_MARKER);

const findFile = (directories: readonly string[], names: readonly string[]): string | undefined =>
  directories.flatMap((directory) => names.map((name) => join(directory, name))).find(existsSync);

/** The first of `names` in the linker's search path. The C compiler knows all of that path but /usr/local/lib. */
async function findLibrary(names: readonly string[], search: LibrarySearch): Promise<string | undefined> {
  const flagPaths = getUserCFlags().flatMap((flag) => /^-L(.+)/.exec(flag)?.[1] ?? []);
  const found = findFile([...flagPaths, ...search.libraryPaths], names);
  if (found !== undefined) return found;
  const linker = requireTool('linker', search.target);
  const listing = await runTool(linker, ['-print-search-dirs'], search.context, createUsageError);
  const defaultPaths =
    listing
      .trimEnd()
      .split('\n')
      .at(-1)
      ?.replace(/^[^=]*=/, '')
      .split(delimiter) ?? [];
  return findFile([...defaultPaths, '/usr/local/lib'], names);
}

/** The files in `paths` and those that the `-l` options in `libraries` name. The linker reports a missing one. */
export async function readLinkInputs(
  paths: readonly string[],
  libraries: readonly string[],
  search: LibrarySearch,
): Promise<InputFile[]> {
  const files = paths.filter(existsSync).map((path) => ({ ...readElfFile(path), path, args: [path] }));
  for (const name of libraries) {
    const fileNames = name.startsWith(':')
      ? [name.slice(1)]
      : [...(search.isStatic ? [] : [`lib${name}.so`]), `lib${name}.a`];
    const path = await findLibrary(fileNames, search);
    if (path !== undefined) files.push({ ...readElfFile(path), path, args: [`-l${name}`] });
  }
  return files;
}

/** The file of the `DT_NEEDED` entry `name` of `library`, named so that the output gets the same entry. */
async function findDependency(name: string, library: InputFile, search: LibrarySearch): Promise<InputFile | undefined> {
  const origin = dirname(library.path);
  if (name.includes('/') && existsSync(name)) return { ...readElfFile(name), path: name, args: [toPathOperand(name)] };
  const libraryPaths = [
    ...search.libraryPaths,
    ...library.runPaths.map((path) => path.replace(/\$ORIGIN|\$\{ORIGIN\}/g, () => origin)),
    ...(process.env.LD_LIBRARY_PATH?.split(delimiter) ?? []),
    origin,
  ];
  const path = isAbsolute(name) ? undefined : await findLibrary([basename(name)], { ...search, libraryPaths });
  if (path === undefined) return undefined;
  return { ...readElfFile(path), path, args: [`-L${dirname(path)}`, `-l:${basename(path)}`] };
}

/**
 * The shared library that contains the runtime, among `inputs` and their transitive dependencies. Undefined if no input
 * uses a runtime. Throws `DiagnosticError` if there are two such libraries, or if the library cannot be found.
 */
export async function findRuntimeLibrary(
  inputs: readonly InputFile[],
  search: LibrarySearch,
): Promise<InputFile | undefined> {
  const stale = inputs.find((file) => mentionsSymbol(file, OLD_RUNTIME_MARKER));
  if (stale !== undefined)
    throw new DiagnosticError(createInputError(`${stale.path} was linked by an older cmmc: rebuild it`));
  const libraries = new Map(inputs.filter(usesRuntime).map((file) => [realpathSync(file.path), file]));
  const visitedNames = new Set<string>();
  const missingNames: string[] = [];
  for (const library of libraries.values()) {
    if (definesSymbol(library, RUNTIME_MARKER)) continue;
    for (const name of library.dependencies) {
      if (visitedNames.has(name) || /^(lib[cm]\.so|ld[-.6])/.test(name)) continue;
      visitedNames.add(name);
      const file = await findDependency(name, library, search);
      if (file === undefined) missingNames.push(name);
      else if (usesRuntime(file) && !libraries.has(realpathSync(file.path)))
        libraries.set(realpathSync(file.path), file);
    }
  }
  const [first, second] = [...libraries.values()].filter((file) => definesSymbol(file, RUNTIME_MARKER));
  if (second !== undefined)
    throw new DiagnosticError(
      createInputError(`${first.path} and ${second.path} each hold a runtime: link one of them with the other`),
    );
  const [user] = libraries.values();
  if (first !== undefined || user === undefined) return first;
  const missing = missingNames.length > 0 ? ` (missing: ${missingNames.join(', ')})` : '';
  throw new DiagnosticError(
    createInputError(`${user.path} uses the runtime of a library that cannot be found${missing}: add it to the link`),
  );
}
