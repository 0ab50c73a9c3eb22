/** The page: plain HTML that needs no network, and a few lines of script to filter and choose. */
import type { TableRow } from './info-table';

export interface ProcedureView {
  readonly symbol: string;
  /** The name in the source program. */
  readonly name: string;
  readonly backEnd: 'direct' | 'llvm';
  readonly reason: string;
  readonly remarks: readonly string[];
  readonly tables: readonly { readonly entry: string; readonly rows: readonly TableRow[] }[];
  /** The Cmm before the first pass that changed it, and after each such pass. These columns start folded. */
  readonly passes: readonly (readonly [string, string])[];
  /** The title and the text of each stage that the procedure went through. */
  readonly stages: readonly (readonly [string, string])[];
}

const escapeHtml = (text: string): string => text.replace(/[&<>"]/g, (char) => `&#${char.charCodeAt(0)};`);

const backEndNames = { direct: 'direct', llvm: 'LLVM' };

const style = `
:root { color-scheme: light dark; --line: #8884; --tint: #8881; --accent: #2f6fdb; }
* { box-sizing: border-box; }
body { margin: 0; height: 100vh; display: grid; grid-template: auto minmax(0, 1fr) / 17rem minmax(0, 1fr); font: 14px/1.4 system-ui, sans-serif; }
body > header { grid-column: 1 / -1; display: flex; flex-wrap: wrap; gap: 0 1rem; align-items: baseline; padding: .5rem 1rem; border-bottom: 1px solid var(--line); }
h1, h2, h3 { margin: 0; font-size: 1rem; overflow-wrap: anywhere; }
nav { display: flex; flex-direction: column; border-right: 1px solid var(--line); }
nav input { margin: .5rem; padding: .3rem; font: inherit; }
nav div { overflow: auto; }
nav a { display: flex; gap: .5rem; padding: .15rem 1rem; color: inherit; text-decoration: none; }
nav a span { flex: 1; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
nav a:hover { background: var(--tint); }
nav a[aria-current] { background: var(--accent); color: white; }
small { opacity: .75; }
[hidden] { display: none !important; }
main > p { margin: 1rem; }
section { height: 100%; display: flex; flex-direction: column; }
.about { flex: none; max-height: 40%; overflow: auto; padding: .6rem 1rem; }
.about p, .about ul { margin: .2rem 0; }
.tables { display: flex; flex-wrap: wrap; gap: .5rem; align-items: start; margin-top: .4rem; }
table { border: 1px solid var(--line); border-radius: 4px; padding: .2rem .4rem; font-size: 12px; }
th { padding-right: .6rem; text-align: left; font-weight: normal; opacity: .75; }
thead th { font-weight: bold; opacity: 1; }
.stages { flex: 1; min-height: 0; display: flex; border-top: 1px solid var(--line); }
.stage { flex: 1; min-width: 0; display: flex; flex-direction: column; border-right: 1px solid var(--line); }
.stage h3 { background: var(--tint); }
.stage button { width: 100%; padding: .3rem .6rem; border: 0; background: none; color: inherit; font: inherit; font-size: 13px; text-align: left; cursor: pointer; }
.stage:has([aria-expanded="false"]) { flex: none; writing-mode: vertical-rl; }
.stage:has([aria-expanded="false"]) pre { display: none; }
pre { flex: 1; margin: 0; padding: .5rem .6rem; overflow: auto; font: 12px/1.45 ui-monospace, monospace; tab-size: 8; }
`;

const script = `
const links = [...document.querySelectorAll('nav a')];
const sections = [...document.querySelectorAll('section')];
function show() {
  const chosen = Math.max(0, links.findIndex((link) => link.hash === location.hash));
  sections.forEach((section, index) => { section.hidden = index !== chosen; });
  links.forEach((link, index) => { link.ariaCurrent = index === chosen ? 'true' : null; });
  links[chosen]?.scrollIntoView({ block: 'nearest' });
}
addEventListener('hashchange', show);
show();
document.querySelector('input').addEventListener('input', ({ target }) => {
  for (const link of links) link.hidden = !link.textContent.toLowerCase().includes(target.value.toLowerCase());
});
addEventListener('click', ({ target }) => {
  if (target.matches('.stage button')) target.ariaExpanded = String(target.ariaExpanded === 'false');
});
`;

const renderAll = <T>(items: readonly T[], render: (item: T, index: number) => string): string =>
  items.map(render).join('');

const renderTable = ({ entry, rows }: ProcedureView['tables'][number]): string =>
  `<table><thead><tr><th colspan="2">${escapeHtml(entry)}</thead>${renderAll(rows, ([name, value]) => `<tr><th>${name}<td>${escapeHtml(value)}`)}</table>`;

const renderStage = ([title, text]: readonly [string, string], isExpanded: boolean): string =>
  `<div class="stage"><h3><button aria-expanded="${isExpanded}" title="Fold or unfold">${title}</button></h3><pre tabindex="0">${escapeHtml(text)}</pre></div>`;

const renderProcedure = (
  { name, backEnd, reason, remarks, tables, passes, stages }: ProcedureView,
  index: number,
): string => `
<section${index > 0 ? ' hidden' : ''}><div class="about"><h2>${escapeHtml(name)}</h2>
<p>Back end: <b>${backEndNames[backEnd]}</b> (${escapeHtml(reason)})</p>
<ul>${renderAll(remarks, (remark) => `<li>${escapeHtml(remark)}`)}</ul>
<div class="tables">${renderAll(tables, renderTable) || '<small>No info table</small>'}</div></div>
<div class="stages">${renderAll(passes, (step) => renderStage(step, false))}${renderAll(stages, (stage) => renderStage(stage, true))}</div></section>`;

const renderLink = ({ symbol, name, backEnd }: ProcedureView): string =>
  `<a href="#${encodeURIComponent(symbol)}" title="${escapeHtml(symbol)}"><span>${escapeHtml(name)}</span> <small>${backEndNames[backEnd]}</small></a>\n`;

export const renderPage = (
  title: string,
  summary: string,
  procedures: readonly ProcedureView[],
): string => `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>${escapeHtml(title)} · cmmc explore</title>
<style>${style}</style>
<body><header><h1>${escapeHtml(title)}</h1><small>${escapeHtml(summary)}</small></header>
<nav><input type="search" placeholder="Filter by name or back end" aria-label="Filter"><div>${renderAll(procedures, renderLink)}</div></nav>
<main>${renderAll(procedures, renderProcedure) || '<p>This module has no procedures.</p>'}</main>
<script>${script}</script>
</html>
`;
