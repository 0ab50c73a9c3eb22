/** Every relative link, anchor and repository path in the documentation must exist. */
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { packageRoot } from '../../support/files';

const pages = [
  'README.md',
  'CHANGELOG.md',
  'examples/minihs/README.md',
  ...readdirSync(join(packageRoot, 'docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];

const FENCED_BLOCK = /^```.*\n[\s\S]*?^```$/gm;
const CODE_SPAN = /(`+)(.+?)\1/g;

/** Paths that a command creates, and that a clean checkout therefore lacks. */
const GENERATED_PATH = /^(dist|findings)\/|^examples\/minihs\/main\.js$/;

const topLevelNames = new Set(readdirSync(packageRoot));

const readPage = (path) => readFileSync(resolve(packageRoot, path), 'utf8');

/** GitHub's anchor for each heading. */
function getAnchors(markdown) {
  const headings = Array.from(markdown.replace(FENCED_BLOCK, '').matchAll(/^#+ (.*)$/gm), ([, text]) => text);
  return headings.map((text) =>
    text
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, '')
      .replaceAll(' ', '-'),
  );
}

function findBrokenLinks(page, markdown) {
  const prose = markdown.replace(FENCED_BLOCK, '').replace(CODE_SPAN, '');
  const targets = Array.from(prose.matchAll(/\]\((?!https?:)([^)]+)\)/g), ([, target]) => target);
  return targets.filter((target) => {
    const [file, anchor] = target.split('#');
    const path = resolve(packageRoot, dirname(page), file);
    if (!existsSync(path)) return true;
    return anchor !== undefined && !getAnchors(file === '' ? markdown : readPage(path)).includes(anchor);
  });
}

const startsAtRoot = (word) => /^[\w.-]+\/[\w./-]*$/.test(word) && topLevelNames.has(word.split('/')[0]);

/** A directory, a TypeScript file, or a source file with a directory. `Main.hs` alone is an example of a user's file. */
const isSourcePath = (span) => /^\w[\w./-]*(\/|\.ts|\.mjs|\/[\w-]+\.(c|h|S|cmm|hs))$/.test(span);

/**
 * A path in a code span is relative to the repository, to the page, or to a directory that the page has named before it.
 * In a command, only the words that start with a top-level directory are paths of the repository.
 */
function findMissingPaths(page, markdown) {
  const spans = Array.from(markdown.replace(FENCED_BLOCK, '').matchAll(CODE_SPAN), ([, , span]) => span);
  const commands = Array.from(markdown.matchAll(/^```sh\n([\s\S]*?)^```$/gm), ([, text]) => text);
  const paths = [
    ...spans.flatMap((span) => (isSourcePath(span) ? span : span.split(' ').filter(startsAtRoot))),
    ...commands.flatMap((text) => text.split(/\s+/).filter(startsAtRoot)),
  ];
  const directories = [packageRoot, join(packageRoot, dirname(page))];
  return paths.filter((path) => {
    const matches = directories.map((directory) => join(directory, path)).filter(existsSync);
    if (path.endsWith('/')) directories.push(...matches);
    return matches.length === 0 && !GENERATED_PATH.test(path);
  });
}

describe.each(pages)('%s', (page) => {
  test('has no broken link', () => expect(findBrokenLinks(page, readPage(page))).toEqual([]));
  test('names no missing path', () => expect(findMissingPaths(page, readPage(page))).toEqual([]));
});

test('the README links to every page', () => {
  const readme = readPage('README.md');
  expect(pages.filter((page) => page.startsWith('docs/') && !readme.includes(`](${page})`))).toEqual([]);
});

test('a link to a missing file or heading is reported', () => {
  const markdown = `## The \`-O2\` level †
[a](#the--o2-level-) [b](#level) [c](api.md#stages) [d](api.md#absent) [e](absent.md) \`f[i](x)\` [g](https://example.org)`;
  expect(findBrokenLinks('docs/example.md', markdown)).toEqual(['#level', 'api.md#absent', 'absent.md']);
});

test('a missing path is reported', () => {
  const markdown = `\`header.ts\` \`rts/\` \`abi.ts\` \`c/heap.c\` \`c/absent.c\` \`absent/\` \`Main.hs\` \`node scripts/absent.mjs\`
\`\`\`sh
cmmc run examples/absent.cmm -o out/program
\`\`\``;
  expect(findMissingPaths('docs/example.md', markdown)).toEqual([
    'header.ts',
    'c/absent.c',
    'absent/',
    'scripts/absent.mjs',
    'examples/absent.cmm',
  ]);
});
