import { mkdirSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { printModule } from '../../../cmm/ir/print';
import { x86_64 } from '../../../cmm/target';
import { loadModule } from '../../../driver/source';
import { withTemporaryDirectory } from '../../../support/files';
import { collectDiagnostics, collectErrors, createSettings, interpretText } from './compile';

/** Loads `main.cmm` from a directory whose name has an accent, spaces and quotes. */
const loadMainFile = (files: Record<string, string>, defines: string[] = []) =>
  withTemporaryDirectory(async (parent) => {
    const directory = join(parent, 'dé "jà" vu');
    mkdirSync(directory);
    for (const [name, text] of Object.entries(files)) writeFileSync(join(directory, name), text);
    const headers: string[] = [];
    const context = { jobs: 1, onInclude: (path: string) => headers.push(relative(directory, path)) };
    let printed = '';
    const diagnostics = await collectDiagnostics(async () => {
      const module = await loadModule(
        join(directory, 'main.cmm'),
        { ...createSettings(), includes: [], defines },
        context,
      );
      printed = printModule(module, x86_64);
    });
    const locations = diagnostics.map(
      ({ span }) => span && `${relative(directory, span.file)}:${span.line}:${span.column}`,
    );
    return { printed, headers, places: locations, diagnostics };
  });

describe('the preprocessor', () => {
  test('errors point into the files before preprocessing', async () => {
    const line = '  /* é */ count   =   TWICE(count) + cuont;';
    const {
      places: locations,
      diagnostics,
      headers,
    } = await loadMainFile({
      'twice.h': '#define TWICE(x) ((x) + \\\n (x))\nbroken() { goto nowhere; }\n',
      'main.cmm': `#include "twice.h"\n/* two\nlines */\nf(count) {\n${line}\n  return (count);\n}\n`,
    });
    expect(locations).toEqual(['twice.h:3:17', `main.cmm:5:${line.indexOf('cuont') + 1}`]);
    expect(diagnostics[1].span?.lineText).toBe(line);
    expect(headers).toEqual(['twice.h']);
  });

  test('an error inside a macro is attributed to its use', async () => {
    const { places: locations } = await loadMainFile({
      'main.cmm': '#define BAD (1.5 & 2)\nf(a) { a = a;   return (BAD); }\n',
    });
    expect(locations).toEqual(['main.cmm:2:25']);
  });

  test('preprocessor errors have a source location', async () => {
    const { places: locations, diagnostics } = await loadMainFile({ 'main.cmm': '\n#include "absent.h"\n' });
    expect(locations).toEqual(['main.cmm:2:10']);
    expect(diagnostics[0].message).toContain('absent.h');
  });

  test('-D reaches a file with no directives, and `linux` stays a name', async () => {
    expect((await loadMainFile({ 'main.cmm': 'f(linux) { return (linux + N); }' }, ['N=42'])).printed).toContain(
      'R1 + 42',
    );
  });

  test.each(['', '#define UNUSED\n'])('a byte-order mark and CRLF change nothing after %j', async (first) => {
    const text = `${first}// é\nf() {\n  foreign "C" puts("é");\n  return (1);\n}\n`;
    const [clean, saved] = [
      await loadMainFile({ 'main.cmm': text }),
      await loadMainFile({ 'main.cmm': `\ufeff${text.replaceAll('\n', '\r\n')}` }),
    ];
    expect(clean.printed).toContain('"\\303\\251"');
    expect(saved.printed).toBe(clean.printed);
    expect((await loadMainFile({ 'main.cmm': text.replaceAll('\n', '\r') })).printed).toBe(clean.printed);
  });
});

describe('syntax errors', () => {
  test('the parser recovers and reports one error in each statement', async () => {
    expect(await collectErrors('f(a) {\n  a = a +;\n  if (a) { a = 1 }\n  a = 2\n  return (a);\n}\ng( { }')).toEqual([
      '2:10: expected an expression, but found `;`',
      '3:18: expected `;`, but found `}`',
      '4:7: expected `;`, but found `return`',
      '7:4: expected a name, but found `{`',
    ]);
  });

  test('the parser recovers from an error in a list, in a checked statement and in an `else` block', async () => {
    const lines = [
      'f(a) {',
      '  word b, 1;',
      '  if (a) { } else if (a +) { }',
      '  call g(R1, 2) returns to next;',
      '  if (a) { } else { a = ; }',
      '  a = );',
      '}',
    ];
    expect(await collectErrors(lines.join('\n'))).toEqual([
      '2:11: expected a name, but found `1`',
      '3:26: expected an expression, but found `)`',
      '4:14: expected a register, because this call has `returns to`, but found `2`',
      '5:25: expected an expression, but found `;`',
      '6:7: expected an expression, but found `)`',
    ]);
  });

  test('a parse that is aborted in a nested block does not affect the next one', async () => {
    const text = `f(a) { a = ; ${'if (a) { '.repeat(300)}\n/* open`;
    const expected = ['1:12: expected an expression, but found `;`', '2:1: unterminated comment'];
    expect(await collectErrors(text)).toEqual(expected);
    expect(await collectErrors(text)).toEqual(expected);
  });

  test.each([
    ['f() { /* open', '1:7: unterminated comment'],
    ['f() { x = "open;\n}', '1:11: unterminated string literal'],
    ['f() { x = "\\q"; }', '1:12: unknown escape sequence'],
    ['$""() { return (); }', '1:1: a name cannot be empty or contain a NUL byte'],
    ['f() { x = 12ab; }', '1:11: invalid numeric literal'],
    ['f() { return ();', '1:16: expected `}`, but the file ends here'],
    ['f() { \u0001 }', '1:7: expected a statement, but found the character U+0001'],
    ['f() { x = g(1); }', expect.stringContaining('(r) = call g(...)')],
    ['section "data" { a: word 1; b: word 2; }', expect.stringContaining('1:29: a section has one label')],
  ])('%j', async (text, error) => expect(await collectErrors(text)).toEqual([error]));

  test('contextual keywords are valid identifiers', async () => {
    const text = `
      function(new, eval, word) { line = new + eval; entry: unpack = line * word; return (unpack); }
      local() { jump function(1, 2, 3); }
      main() { (closure) = call local(); foreign "C" printf("%ld", closure); return (0); }`;
    expect(await interpretText(text)).toBe('9');
  });
});
