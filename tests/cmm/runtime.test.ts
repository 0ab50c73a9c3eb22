import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runtimeNames } from '../../cmm/runtime';
import { packageRoot } from '../../support/files';

const quotedName = `['"\`](?:${runtimeNames.join('|')})['"\`]`;
const runtimeExpression = String.raw`[\w.?]*runtime(?:Name)?\b`;

/** The forms in which code can depend on the name, or the identity, of a runtime. */
const namedDecision = new RegExp(
  [
    String.raw`${runtimeExpression}\s*[=!]==?\s*(?!\s|=|undefined)`,
    String.raw`${quotedName}\s*[=!]==?\s*${runtimeExpression}`,
    String.raw`getRuntime\([^)]*\)\s*[=!]=|[=!]=\s*getRuntime\([^)]*\)(?![.?])`,
    String.raw`\b(?:switch\s*|includes|indexOf|has|get|test)\(\s*${runtimeExpression}\s*\)`,
    String.raw`${runtimeExpression}\.(?:startsWith|endsWith|includes|match)\(`,
    String.raw`[\w})\]]\[\s*${runtimeExpression}\s*\]`,
    String.raw`\b(?:Record|Map)<\s*(?:RuntimeName|Abi\['runtime'\])`,
  ].join('|'),
  'gi',
);

const findNamedDecisions = (text: string): string[] => text.match(namedDecision) ?? [];

test.each([
  "if (abi.runtime === 'ghc') return;",
  "const isHosted = options.abi.runtime !==\n  'none';",
  'return runtime === expected;',
  "if ('cmmc' === runtime) return;",
  'switch (settings.abi.runtime) {',
  "['cmmc', 'ghc'].includes(abi.runtime)",
  "abi.runtime.startsWith('g')",
  'sources[abi.runtime].c',
  'const sources: Record<RuntimeName, string> = {',
  "getRuntime(abi) === getRuntime({ runtime: 'ghc' })",
])('the check detects %j', (code) => expect(findNamedDecisions(code)).not.toEqual([]));

test.each([
  "getRuntime(abi).dialect === 'strict'",
  "descriptor.operand === 'none'",
  'options.runtime === undefined',
  'const key = [abi.runtime];',
])('the check accepts %j', (code) => expect(findNamedDecisions(code)).toEqual([]));

test('only the descriptors depend on the name of a runtime', () => {
  const { include } = JSON.parse(readFileSync(join(packageRoot, 'tsconfig.json'), 'utf8')) as { include: string[] };
  const paths = readdirSync(packageRoot)
    .filter((directory) => include.some((pattern) => pattern.split('/')[0] === directory) && directory !== 'tests')
    .flatMap((directory) =>
      readdirSync(join(packageRoot, directory), { recursive: true, encoding: 'utf8' }).map((name) =>
        join(directory, name),
      ),
    )
    .filter((path) => path.endsWith('.ts') && path !== 'cmm/runtime.ts');
  expect(paths).toContain('driver/abi.ts');
  const violations = paths.flatMap((path) =>
    findNamedDecisions(readFileSync(join(packageRoot, path), 'utf8')).map((code) => `${path}: ${code}`),
  );
  expect(violations).toEqual([]);
});
