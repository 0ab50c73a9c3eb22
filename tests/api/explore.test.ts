/** Opens pages in headless Chromium, and reports what a reader would see. */
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { explore, ModuleBuilder, type Options, type Program, parse } from 'cmmc';
import { unwrapResult } from './run-programs';

const temporaryDirectory = mkdtempSync(join(tmpdir(), 'cmmc-explore-'));
afterAll(() => rmSync(temporaryDirectory, { recursive: true }));

/** Runs in the page. It chooses each procedure by its link, then tries the filter and the fold. */
const probe = `addEventListener('load', async () => {
  const visible = (selector) => [...document.querySelectorAll(selector)].filter((node) => node.checkVisibility());
  const procedures = {};
  for (const link of visible('nav a')) {
    await new Promise((done) => { addEventListener('hashchange', done, { once: true }); link.click(); });
    const pairs = (selector, entry) => Object.fromEntries(visible(selector).map(entry));
    procedures[visible('h2').map((title) => title.innerText)] = {
      about: visible('.about')[0].innerText,
      lefts: visible('pre').map((text) => text.getBoundingClientRect().left),
      tops: visible('pre').map((text) => text.getBoundingClientRect().top),
      foldedTitles: visible('.stage [aria-expanded=false]').map((button) => button.innerText),
      stages: pairs('.stage:has([aria-expanded=true])', (stage) => [stage.firstChild.innerText, stage.lastChild.innerText]),
      tables: visible('table').map((table) => Object.fromEntries([...table.tBodies[0].rows].map((row) => [...row.cells].map((cell) => cell.innerText)))),
    };
  }
  const columns = visible('pre').length;
  visible('.stage [aria-expanded=true]')[0].click();
  const filter = document.querySelector('input');
  filter.value = 'TWICE';
  filter.dispatchEvent(new Event('input'));
  const seen = {
    procedures,
    folded: columns - visible('pre').length,
    filtered: visible('nav a span').map((name) => name.innerText),
    requests: performance.getEntriesByType('resource').length,
  };
  document.documentElement.textContent = 'SEEN' + encodeURIComponent(JSON.stringify(seen));
});`;

async function openPage(program: Program, options: Options) {
  const path = join(temporaryDirectory, 'page.html');
  writeFileSync(path, `${unwrapResult(await explore(program, options))}<script>${probe}</script>`);
  const flags = [
    '--headless',
    '--no-sandbox',
    '--disable-gpu',
    '--window-size=1600,900',
    `--user-data-dir=${join(temporaryDirectory, 'profile')}`,
  ];
  const offline = ['--disable-background-networking', '--host-resolver-rules=MAP * ~NOTFOUND'];
  const dom = execFileSync(
    'chromium',
    [...flags, ...offline, '--virtual-time-budget=10000', '--dump-dom', pathToFileURL(path).href],
    { encoding: 'utf8', stdio: 'pipe', timeout: 200_000 },
  );
  return JSON.parse(decodeURIComponent(/SEEN(%[^<]*)/.exec(dom)?.[1] ?? dom));
}

const program = unwrapResult(
  parse(
    `
  constructor Pair = 1 (first, word count, second);
  function apply [f] (x, float64 scale, y) { jump stg_ap_pp_fast(f, x, y); }
  thunk cached { jump stg_ap_0_fast(elsewhere_closure); }
  unchecked keep(gcptr p, word n) { (gcptr q) = call other(); jump more(q, p, n, cached); }
  half(x) { return (x * 0.5); }
  twice(word from, word to, word n) {
    word i = 0;
  next:
    if (i >= n) { return (); }
    bits32[to + i * 4] = bits32[from + i * 4] * 2;
    i = i + 1;
    goto next;
  }`,
    'shapes.cmm',
  ),
);

function expectTables(procedures: Record<string, { tables: Record<string, string>[] }>, wordsInDouble: string) {
  expect(procedures.Pair_info.tables[0]).toMatchObject({
    Type: 'CONSTR',
    Pointers: '2',
    'Other words': '1',
    Tag: '1',
    Name: '"Pair"',
  });
  expect(procedures.apply_info.tables[0]).toMatchObject({
    Type: 'FUN_1_0',
    Arity: '3',
    Arguments: 'ARG_GEN',
    'On the stack': `pointer, ${wordsInDouble}, pointer`,
  });
  expect(procedures.cached_info.tables[0]).toMatchObject({ Type: 'THUNK_STATIC' });
  const [frame] = procedures.keep.tables;
  expect([frame.Type, frame.Frame.split(', ').sort(), frame.SRT === 'none']).toEqual([
    'RET_SMALL',
    ['pointer', 'word'],
    false,
  ]);
}

test('the page shows each procedure’s stages side by side, its back end, tables and remarks', async () => {
  const { procedures, ...page } = await openPage(program, { level: 2 });
  expect(page).toEqual({ folded: 1, filtered: ['twice'], requests: 0 });
  expectTables(procedures, 'word');

  const { half, keep, twice } = procedures;
  expect(half.about).toContain('Back end: direct');
  expect(half.stages).toEqual({ Cmm: expect.stringMatching(/D1|float64/), Assembly: expect.stringContaining('mulsd') });
  expect(keep.stages.Assembly).toMatch(/^keep:[\s\S]*other[\s\S]*^keep\.ret\.\d+:[\s\S]*more/m);
  // A table read as code shows as `add %al, (%rax)`.
  expect(keep.stages.Assembly).not.toContain('%al,');

  expect(twice.about).toContain('a loop was vectorised');
  expect(twice.foldedTitles).toEqual(expect.arrayContaining(['Before the passes', 'After vectorise']));
  expect(twice.stages).toEqual({
    Cmm: expect.stringContaining('bits32['),
    'LLVM IR': expect.not.stringContaining(' x i32>'),
    'LLVM IR after the passes': expect.stringContaining(' x i32>'),
    Assembly: expect.stringMatching(/^twice:[\s\S]*%ymm/m),
  });
  expect([new Set(twice.lefts).size, new Set(twice.tops).size]).toEqual([4, 1]);
});

test('tables are shown for a target with 32-bit words', async () => {
  const { procedures } = await openPage(program, { target: 'arm-linux-gnueabihf' });
  expectTables(procedures, 'word, word');
  expect(procedures.half.stages.Assembly).toContain('vmul.f64');
});

test('without LLVM, binutils disassembles the code', async () => {
  const page = unwrapResult(
    await explore(program, { backEnd: 'direct', level: 0, llvmVersion: 99, allowUnpinned: true }),
  );
  // Only binutils writes `mov` with no size after it.
  expect(page).toMatch(/>keep:\n[^<]*\tmov [^<]*\tjmp\t# other\n/);
});

test('a standard table that is written as raw words is shown by its fields', async () => {
  // GHC's packed form of a function of two pointers, with three pointers and one other word in its closure.
  const [ARG_PP, FUN] = [15, 8];
  const words = `bits64 ${2 * 2 ** 32 + ARG_PP}; bits64 ${2 ** 32 + 3}; bits32 ${FUN}; bits32 0;`;
  const { procedures } = await openPage(unwrapResult(parse(`f table { ${words} } { jump word[Sp] []; }`)), {});
  expect(procedures.f.tables).toEqual([
    { Type: 'FUN', Pointers: '3', 'Other words': '1', Arity: '2', Arguments: 'ARG_PP', SRT: 'none' },
  ]);
});

test('a name is escaped, and a raw table is listed by offset', async () => {
  const name = '</pre><script>é & co';
  const module = new ModuleBuilder();
  module.procedure(name, { table: [7] }, (code) => code.return());
  const { procedures } = await openPage(module.build(), { backEnd: 'llvm' });
  expect(procedures[name].about).toContain('Back end: LLVM');
  expect(procedures[name].tables).toEqual([{ 'At -8': '7' }]);
  expect(Object.keys(procedures[name].stages)).toEqual(['Cmm', 'LLVM IR', 'LLVM IR after the passes', 'Assembly']);
});
