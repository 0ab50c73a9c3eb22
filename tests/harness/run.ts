/** Runs file tests in one way. */
import { dirname, join } from 'node:path';
import { type Diagnostic, DiagnosticError } from '../../cmm/diagnostic';
import type { Module } from '../../cmm/ir/ir';
import type { CompileSettings } from '../../driver/settings';
import { compileC } from '../../driver/toolchain/system';
import { withTemporaryDirectory } from '../../support/files';
import { bundleModules, PROGRAM_INDEX_VARIABLE } from './bundle';
import {
  type FileTest,
  getDirectives,
  getDirectiveTexts,
  hasDirective,
  isApplicable,
  matchesExpectation,
} from './expectations';
import { auditAssembly, checkStageDirectives } from './generated';
import {
  compileObjects,
  describeError,
  type ExecutionResult,
  executeProgram,
  interpretModules,
  linkExecutable,
  loadFile,
  testContext,
} from './programs';
import { getWaySettings, isHosted, parseCompilerOptions, type Way } from './ways';

export interface TestResult {
  readonly name: string;
  /** Empty if it passed. */
  readonly failures: readonly string[];
  readonly stdout?: string;
}

export interface TestRunOptions {
  /** Also reads LLVM's assembly for jumps that became calls, which doubles the cost. */
  readonly auditJumps?: boolean;
  /** Options for every test, as in an `options` comment. What generated code must contain is then not checked. */
  readonly options?: readonly string[];
}

interface LoadedTest {
  readonly test: FileTest;
  readonly settings: CompileSettings;
  /** The test's module, then those of its `with` comment. */
  readonly modules: readonly Module[];
  readonly warnings: readonly Diagnostic[];
}

const getDirectiveWords = (test: FileTest, way: Way, key: string): string[] =>
  getDirectiveTexts(test, way, key).flatMap((text) => text.split(' '));

const getLinkedFiles = (test: FileTest, way: Way, suffix: string): string[] =>
  getDirectiveWords(test, way, 'with')
    .filter((name) => name.endsWith(suffix))
    .map((name) => join(dirname(test.path), name));

const loadedTests = new Map<string, LoadedTest>();

async function loadTest(test: FileTest, way: Way, { options = [] }: TestRunOptions): Promise<LoadedTest> {
  const settings = getWaySettings(way, parseCompilerOptions([...options, ...getDirectiveWords(test, way, 'options')]));
  const paths = [test.path, ...getLinkedFiles(test, way, '.cmm')];
  const key = [way.target.name, settings.debug, settings.checkJumps, ...paths].join('\n');
  if (!loadedTests.has(key)) {
    const warnings: Diagnostic[] = [];
    const modules = [];
    for (const path of paths) modules.push(await loadFile(path, settings, (each) => warnings.push(each)));
    loadedTests.set(key, { test, settings, modules, warnings });
  }
  return { ...(loadedTests.get(key) as LoadedTest), test, settings };
}

/** Each diagnostic must have a comment on its line, and each comment a diagnostic. */
function checkDiagnostics(test: FileTest, way: Way, diagnostics: readonly Diagnostic[]): string[] {
  const expected = [...getDirectives(test, way, 'error'), ...getDirectives(test, way, 'warning')];
  const matches = ({ key, line, text }: (typeof expected)[number], { severity, span, message }: Diagnostic): boolean =>
    key === severity && span?.line === line && matchesExpectation(text, message);
  return [
    ...expected
      .filter((directive) => !diagnostics.some((diagnostic) => matches(directive, diagnostic)))
      .map(({ key, line, text }) => `line ${line} has no ${key}: ${text}`),
    ...diagnostics
      .filter((diagnostic) => !expected.some((directive) => matches(directive, diagnostic)))
      .map((diagnostic) => `unexpected: ${describeError(new DiagnosticError(diagnostic))}`),
  ];
}

function checkExecutionResult(test: FileTest, way: Way, { status, stdout, stderr }: ExecutionResult): string[] {
  const getTexts = (key: string): string[] => getDirectiveTexts(test, way, key);
  const failures = [];
  const expectedStatus = hasDirective(test, 'trap') ? 'trap' : (getTexts('status')[0] ?? '0');
  if (String(status) !== expectedStatus)
    failures.push(`expected status ${expectedStatus}, but got ${status}. ${stderr}`);
  const [expectedLines, lines] = [[...getTexts('stdout'), ''], stdout.split('\n')];
  const lineIndex = (expectedLines.length > lines.length ? expectedLines : lines).findIndex(
    (_, index) => expectedLines[index] !== lines[index]?.trimEnd(),
  );
  if (lineIndex >= 0)
    failures.push(
      `stdout line ${lineIndex + 1}: expected ${JSON.stringify(expectedLines[lineIndex])}, but got ${JSON.stringify(lines[lineIndex])}`,
    );
  for (const text of [...getTexts('stderr'), ...getTexts('trap')])
    if (!matchesExpectation(text, stderr))
      failures.push(`expected ${JSON.stringify(text)} in stderr, but got ${JSON.stringify(stderr)}`);
  return failures;
}

const isExecutable = (test: FileTest): boolean => hasDirective(test, 'stdout', 'stderr', 'status', 'trap');

function createTestResult(test: FileTest, way: Way, execution: ExecutionResult): TestResult {
  return { name: test.name, failures: checkExecutionResult(test, way, execution), stdout: execution.stdout };
}

/** The tests in `group` share their settings. A test with a `with` comment is the only one in its group. */
async function runCompiled(
  group: readonly LoadedTest[],
  way: Way,
  options: TestRunOptions,
  directory: string,
): Promise<TestResult[]> {
  const [{ test: first, settings, modules }] = group;
  const isStandalone = hasDirective(first, 'with') || !isExecutable(first);
  const merged = isStandalone
    ? modules[0]
    : bundleModules(
        group.map((each) => each.modules[0]),
        settings,
      );
  const testResults: TestResult[] = [];
  if (options.auditJumps && way.mode === 'llvm') {
    const failures = await auditAssembly(merged, settings);
    testResults.push({ name: 'every jump is a tail call', failures });
  }
  const objects = await compileObjects([merged, ...modules.slice(1)], settings, directory);
  if (!isHosted(way.target) || !isExecutable(first)) return testResults;
  for (const source of getLinkedFiles(first, way, '.c')) {
    objects.push(join(directory, `${objects.length}.o`));
    await compileC(source, objects[objects.length - 1], settings, {}, testContext);
  }
  const executable = await linkExecutable(objects, settings, directory);
  const runProgram = (index: number, args: string[]): Promise<ExecutionResult> =>
    executeProgram(executable, args, settings, { [PROGRAM_INDEX_VARIABLE]: `${index}` });
  for (const [index, { test }] of group.entries())
    testResults.push(createTestResult(test, way, await runProgram(index, getDirectiveWords(test, way, 'args'))));
  if (!isStandalone) {
    const { status } = await runProgram(group.length, []);
    testResults.push({
      name: 'every info table is adjacent to its entry',
      failures: status === 0 ? [] : [`the info table audit exited with status ${status}`],
    });
  }
  return testResults;
}

/** If a bundle fails to build it is bisected, so that one test's failure does not hide the others' results. */
async function runGroup(group: readonly LoadedTest[], way: Way, options: TestRunOptions): Promise<TestResult[]> {
  try {
    if (way.mode !== 'interpreter')
      return await withTemporaryDirectory((directory) => runCompiled(group, way, options, directory));
    const results: TestResult[] = [];
    for (const { test, modules, settings } of group)
      if (isExecutable(test)) results.push(createTestResult(test, way, await interpretModules(modules, settings)));
    return results;
  } catch (error) {
    const failures = [describeError(error)];
    if (group.length === 1 || (error instanceof DiagnosticError && error.diagnostics[0].cause === 'usage'))
      return group.map(({ test }) => ({ name: test.name, failures }));
    const half = group.length >> 1;
    const testResults = [
      ...(await runGroup(group.slice(0, half), way, options)),
      ...(await runGroup(group.slice(half), way, options)),
    ];
    return testResults.some((testResult) => testResult.failures.length > 0)
      ? testResults
      : [...testResults, { name: 'the bundle', failures }];
  }
}

/** Returns one result for each applicable test, and one for each check on the bundled code. */
export async function runTests(
  tests: readonly FileTest[],
  way: Way,
  options: TestRunOptions = {},
): Promise<TestResult[]> {
  const testResults = new Map<string, TestResult>();
  const recordResult = (testResult: TestResult): void => {
    const earlier = testResults.get(testResult.name)?.failures ?? [];
    testResults.set(testResult.name, { ...testResult, failures: [...earlier, ...testResult.failures] });
  };
  const groups = new Map<string, LoadedTest[]>();
  for (const test of tests.filter((each) => isApplicable(each, way))) {
    try {
      const program = await loadTest(test, way, options);
      const { modules, settings, warnings } = program;
      const failures = [
        ...checkDiagnostics(test, way, warnings),
        ...(options.options ? [] : await checkStageDirectives(test, way, modules[0], settings)),
      ];
      recordResult({ name: test.name, failures });
      const key =
        hasDirective(test, 'with') || !isExecutable(test) ? test.name : getDirectiveWords(test, way, 'options').join();
      groups.set(key, [...(groups.get(key) ?? []), program]);
    } catch (error) {
      const failures =
        error instanceof DiagnosticError ? checkDiagnostics(test, way, error.diagnostics) : [describeError(error)];
      recordResult({ name: test.name, failures });
    }
  }
  for (const group of groups.values())
    for (const testResult of await runGroup(group, way, options)) recordResult(testResult);
  return [...testResults.values()];
}

export const listFailures = (testResults: readonly TestResult[]): string[] =>
  testResults.flatMap(({ name, failures }) => failures.map((failure) => `${name}: ${failure.trimEnd()}`));
