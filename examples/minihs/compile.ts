/** minihs: a compiler for a subset of Haskell, on cmmc's public API alone. */
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { compile, link, type Options, type Program, parse as parseCmm, type Result } from 'cmmc';
import { solveWithDefaults } from './classes';
import { checkModule, createBuiltInData } from './declarations';
import { deriveInstances } from './derive';
import { generateModule } from './generate';
import { inferBindings } from './infer';
import { type FixityTable, parseProgram } from './parser';
import type { TypeEnvironment } from './scope';
import { createPreludeCall, createReference, SourceError } from './syntax';
import { tokenize } from './tokens';

const readText = async (path: string): Promise<string> => new TextDecoder().decode(await readFile(path));

const preludeFiles = ['Base', 'List', 'Text', 'Control'].map((name) => join(__dirname, 'prelude', `${name}.hs`));

/** Parses and type-checks the files in `paths` as one module. */
async function loadModule(paths: string[], fixities: FixityTable, outer?: TypeEnvironment): Promise<TypeEnvironment> {
  const [path] = paths;
  const files = await Promise.all(paths.map(async (file) => tokenize(file, await readText(file))));
  const tokens = files.flatMap((file, index) => (index < files.length - 1 ? file.slice(0, -1) : file));
  const program = parseProgram(tokens, fixities);
  for (const data of program.data) {
    const derived = tokenize(path, deriveInstances(data)).map((token) => ({ ...token, span: data.head.span }));
    program.instances.push(...parseProgram(derived, fixities).instances);
  }
  if (outer === undefined) program.data.unshift(...createBuiltInData({ file: path, line: 1, column: 1 }));
  return checkModule(program, outer);
}

/** Translates the Haskell program at `path` to Cmm. Throws a `SourceError` at the first error. */
export async function translateProgram(path: string): Promise<Program> {
  const fixities: FixityTable = new Map();
  const library = await loadModule(preludeFiles, fixities);
  solveWithDefaults(library);
  const scope = await loadModule([path], fixities, library);
  const span = { file: path, line: 1, column: 1 };
  const start = { patterns: [], body: createPreludeCall('runMain', span, createReference('main', span)) };
  const [[entry]] = inferBindings(scope, [{ name: 'the program', clauses: [start], span }]);
  solveWithDefaults(scope);
  const [True, False, unit] = ['True', 'False', '()'].map((name) => library.values.lookup(name, span).core);
  return generateModule({ ...entry.variable, definition: entry.value }, { True, False, '()': unit });
}

/** Compiles the Haskell program at `path` to the executable `output`. */
export async function buildExecutable(path: string, output: string, options: Options = {}): Promise<Result<void>> {
  let program: Program;
  try {
    program = await translateProgram(path);
  } catch (error) {
    if (!(error instanceof SourceError)) throw error;
    return {
      ok: false,
      diagnostics: [{ severity: 'error', cause: 'input', message: error.message, span: error.span }],
    };
  }
  const supportPath = join(__dirname, 'support.cmm');
  const support = parseCmm(await readText(supportPath), supportPath);
  if (!support.ok) return support;
  const objects: Uint8Array[] = [];
  for (const module of [program, support.value]) {
    const object = await compile(module, options);
    if (!object.ok) return object;
    objects.push(object.value);
  }
  return link(objects, output, options);
}
