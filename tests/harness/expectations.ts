/** Finds the file tests, and reads what each expects from its comments. docs/testing.md describes the comments. */
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '../../support/files';
import { matchesSelector, type Way } from './ways';

const directiveKeys = [
  ...['run', 'options', 'with', 'args'],
  ...['stdout', 'stderr', 'status', 'trap', 'error', 'warning'],
  ...['cmm', 'llvm', 'llvm-opt', 'asm'].flatMap((stage) => [stage, `no-${stage}`]),
  'vectorised',
];

export interface TestDirective {
  readonly key: string;
  /** The ways that it applies to. */
  readonly selector: string;
  readonly text: string;
  readonly line: number;
}

export interface FileTest {
  /** Its path within tests/files/. */
  readonly name: string;
  readonly path: string;
  readonly directives: readonly TestDirective[];
}

const directivePattern = new RegExp(`// (${directiveKeys.join('|')})(?: \\[([^\\]]*)\\])?:(?: (.*))?$`);

export function readTest(path: string, name: string): FileTest {
  const directives = readFileSync(path, 'utf8')
    .split(/\r?\n/)
    .flatMap((line, index) => {
      const [, key, selector = '', text = ''] = directivePattern.exec(line) ?? [];
      return key === undefined ? [] : [{ key, selector, text, line: index + 1 }];
    });
  if (directives.every(({ key }) => directiveKeys.indexOf(key) < directiveKeys.indexOf('stdout')))
    throw new Error(`${name} has no expectation comment`);
  return { name, path, directives };
}

/** A file whose name ends in `.part.cmm` is not a test but a second module of one. */
export function findTests(directory = join(packageRoot, 'tests/files')): FileTest[] {
  return readdirSync(directory, { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.cmm') && !name.endsWith('.part.cmm'))
    .sort()
    .map((name) => readTest(join(directory, name), name));
}

export const getDirectives = ({ directives }: FileTest, way: Way, key: string): TestDirective[] =>
  directives.filter((directive) => directive.key === key && matchesSelector(directive.selector, way));

export const getDirectiveTexts = (test: FileTest, way: Way, key: string): string[] =>
  getDirectives(test, way, key).map(({ text }) => text);

export const hasDirective = ({ directives }: FileTest, ...keys: string[]): boolean =>
  directives.some(({ key }) => keys.includes(key));

/** Whether `test` runs in `way`. Tests of errors and traps run only on the interpreter. */
export const isApplicable = (test: FileTest, way: Way): boolean =>
  (way.mode === 'interpreter' || !hasDirective(test, 'error', 'trap')) &&
  getDirectiveTexts(test, way, 'run').every((selector) => matchesSelector(selector, way));

/** Text between slashes is a regular expression. Any other text must occur as it is. */
export const matchesExpectation = (expected: string, actual: string): boolean =>
  /^\/.+\/$/.test(expected) ? new RegExp(expected.slice(1, -1), 'm').test(actual) : actual.includes(expected);

/** Replaces a test's `stdout` comments, at the position of the first. */
export function blessTest({ path }: FileTest, stdout: string): void {
  const lines = stdout
    .split('\n')
    .slice(0, -1)
    .map((line) => `${`// stdout: ${line}`.trimEnd()}\n`);
  writeFileSync(
    path,
    readFileSync(path, 'utf8').replace(/^\/\/ stdout:.*\n/gm, () => lines.splice(0).join('')),
  );
}
