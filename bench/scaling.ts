/**
 * Measures how the cost of `cmmc -c` grows with each dimension of program size, and the parser's throughput. Arguments
 * are passed to cmmc. Those that name `.cmm` files, already preprocessed, are only parsed.
 */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runCommand } from '../cli/outcome';
import { parseCmm } from '../cmm/frontend/syntax/parse';
import { unwrapOrThrow } from '../driver/source';
import { packageRoot, withTemporaryDirectory, writeFileAtomically } from '../support/files';
import { runChecked } from './measure';

const repeatText = (count: number, generateItem: (index: number) => string, separator = '\n'): string =>
  Array.from({ length: count }, (_, index) => generateItem(index)).join(separator);

const sourceGenerators: Readonly<Record<string, (size: number) => string>> = {
  'many procedures': (size) =>
    repeatText(
      size / 4,
      (i) => `p${i}(a, b) { if (a == 0) { return (b); } (c) = call p${i >> 1}(a - 1, b); return (c + a); }`,
    ),
  'one huge procedure': (size) =>
    `f(a) { ${repeatText(size, (i) => `if (a == ${i}) { a = a * 3 + word[a]; }`)} return (a); }`,
  'many calls': (size) =>
    `import g; f(a) { ${repeatText(size / 2, () => '(word b) = call g(a); a = a + b;')} return (a); }`,
  'a huge switch': (size) =>
    `f(a) { switch (a) { ${repeatText(size, (i) => `case ${i}: { return (a * ${i}); }`)} default: { return (0); } } }`,
  'a huge switch in a loop': (size) =>
    `f(p, b) { next: p = p + 8; switch (word[p]) { ${repeatText(size, (i) => `case ${i}: { b = b * ${i} + word[b]; goto next; }`)} default: { return (b); } } }`,
  'a long expression': (size) => `f(a) { return (${repeatText(size, (i) => `word[a + ${i}] * ${i}`, ' + ')}); }`,
  'many locals': (size) =>
    `f(x0) { ${repeatText(size, (i) => `x${i + 1} = word[x${i}] + x${Math.max(0, i - 20)};`)} return (x${size}); }`,
  'many locals live at once': (size) =>
    `f(a) { ${repeatText(size, (i) => `x${i} = word[a + ${i}];`)} ${repeatText(size, (i) => `word[a + ${i >> 1}] = x${i};`)} return (); }`,
  'static data': (size) =>
    `section "data" { d: ${repeatText(size * 4, (i) => `word ${i};`)} bits8[] "${'abcdefgh'.repeat(size * 8)}"; }`,
  'one long string': (size) => `section "rodata" { d: bits8[] "${'abcde'.repeat(size * 125)}"; }`,
};

const SIZE = 4000;

/** In MB/s, the best of three runs. */
function measureParsingSpeed(text: string): string {
  const times = [0, 1, 2].map(() => {
    const start = performance.now();
    unwrapOrThrow(parseCmm({ name: 'input', text }));
    return performance.now() - start;
  });
  return (text.length / 1000 / Math.min(...times)).toFixed(1);
}

async function measureCompilation(
  text: string,
  options: readonly string[],
  signal: AbortSignal,
): Promise<{ seconds: number; megabytes: number }> {
  const { stderr } = await withTemporaryDirectory((cwd) => {
    writeFileAtomically(join(cwd, 'input.cmm'), text);
    const cmmc = [process.execPath, join(packageRoot, 'dist', 'cmmc.js'), ...options, '-c', 'input.cmm'];
    return runChecked(['time', '-f', '%U %S %M', ...cmmc], { cwd, signal });
  });
  const [user, system, kilobytes] = stderr.trim().split(/\s+/).slice(-3).map(Number);
  return { seconds: user + system, megabytes: kilobytes / 1024 };
}

const printRow = (...cells: string[]): void => void process.stdout.write(`| ${cells.join(' | ')} |\n`);

async function main(signal: AbortSignal): Promise<number> {
  const args = process.argv.slice(2);
  const files = args.filter((argument) => argument.endsWith('.cmm'));
  printRow('Input (1x, 10x)', 'Parsing, MB/s', ...(files.length > 0 ? [] : ['CPU, s', 'Peak memory, MB']));
  printRow(...new Array(files.length > 0 ? 2 : 4).fill('---'));
  for (const file of files) {
    const text = readFileSync(file, 'utf8');
    printRow(file, [text, text.repeat(10)].map(measureParsingSpeed).join(', '));
  }
  for (const [name, generateSource] of files.length > 0 ? [] : Object.entries(sourceGenerators)) {
    const texts = [generateSource(SIZE), generateSource(10 * SIZE)];
    const costs = [await measureCompilation(texts[0], args, signal), await measureCompilation(texts[1], args, signal)];
    printRow(
      name,
      texts.map(measureParsingSpeed).join(', '),
      costs.map(({ seconds }) => seconds.toFixed(2)).join(', '),
      costs.map(({ megabytes }) => megabytes.toFixed(0)).join(', '),
    );
  }
  return 0;
}

void runCommand(main);
