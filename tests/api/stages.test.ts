import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { check, compile, link, parse, preprocessAndParse, runtimeConstants } from 'cmmc';
import { withTemporaryDirectory } from '../../support/files';
import { runPrograms, unwrapResult } from './run-programs';

const text = 'main() { foreign "C" puts("hi"); return (0); }\n';
const program = unwrapResult(parse(text));

test('a syntax error is a value, and nothing is printed', () => {
  const writes = [process.stdout, process.stderr].map((stream) => jest.spyOn(stream, 'write'));
  const result = parse('main() {\n  return (1 +);\n}', 'bad.cmm');
  const calls = writes.flatMap((write) => write.mock.calls);
  jest.restoreAllMocks();
  expect(result).toMatchObject({
    ok: false,
    diagnostics: [{ cause: 'input', span: { file: 'bad.cmm', line: 2, column: 14 } }],
  });
  expect(calls).toEqual([]);
});

test('text with a byte-order mark and CRLF is the same program', async () => {
  expect(await runPrograms([unwrapResult(parse(`\ufeff${text.replace('\n', '\r\n')}`))])).toBe('hi\n');
});

test('a bad option is a usage diagnostic', async () => {
  for (const result of [check(program, { target: 'vax' }), await compile(program, { target: 'vax' })])
    expect(result).toMatchObject({
      ok: false,
      diagnostics: [{ cause: 'usage', message: expect.stringContaining('vax') }],
    });
});

test.each<[string, () => unknown]>([
  ['jobs takes', () => compile(program, { jobs: 0, backEnd: 'llvm' })],
  ['level takes', () => compile(program, { level: 3 as never })],
  ['backEnd takes', () => compile(program, { backEnd: 'LLVM' as never })],
  ['emit takes', () => compile(program, { emit: 'ir' as never })],
  ['runtime takes', () => check(program, { runtime: 'GHC' as never })],
  ['a program is', () => compile(parse(text) as never)],
  ['must be a string', () => parse(Buffer.from(text) as never)],
  ['link takes', async () => link([(await compile(program)) as never], 'never')],
  ['also an input', () => link([__filename], __filename)],
])('an invalid argument from JavaScript is reported: %s', async (message, call) => {
  expect(await call()).toMatchObject({ diagnostics: [{ cause: 'usage', message: expect.stringContaining(message) }] });
});

test('one program compiles repeatedly, for any target', async () => {
  const first = unwrapResult(await compile(program));
  const getElfMachine = async (target: string) =>
    Buffer.from(unwrapResult(await compile(program, { target }))).readUInt16LE(18);
  const [EM_386, EM_AARCH64] = [3, 183];
  expect([await getElfMachine('i686-linux-gnu'), await getElfMachine('aarch64-linux-gnu')]).toEqual([
    EM_386,
    EM_AARCH64,
  ]);
  expect(unwrapResult(await compile(program))).toEqual(first);
});

test('a failed link names the symbol and preserves the previous output', () =>
  withTemporaryDirectory(async (directory) => {
    const path = join(directory, 'program');
    writeFileSync(path, 'old');
    const { ok, diagnostics } = await link(
      [unwrapResult(await compile(unwrapResult(parse('main() { jump absent(); }'))))],
      path,
    );
    expect([ok, diagnostics[0].message, readFileSync(path, 'utf8')]).toEqual([
      false,
      expect.stringMatching(/inputs\[0\].*absent/s),
      'old',
    ]);
  }));

test.each(['direct', 'llvm'] as const)(
  'an abort rejects with its reason, before or during the work: %s',
  async (backEnd) => {
    const reason = new Error('enough');
    await expect(compile(program, { backEnd, signal: AbortSignal.abort(reason) })).rejects.toBe(reason);
    const controller = new AbortController();
    const running = compile(program, { backEnd, signal: controller.signal });
    controller.abort(reason);
    await expect(running).rejects.toBe(reason);
  },
);

test('preprocessed text sees the runtime’s header and the `defines`', async () => {
  const source = '#include "Cmm.h"\nmain() { foreign "C" printf("%ld", SIZEOF_StgArrBytes + EXTRA); return (0); }';
  expect(
    await runPrograms([unwrapResult(await preprocessAndParse(source, 'sizes.cmm', { defines: ['EXTRA=100'] }))]),
  ).toBe('116');
});

test('the runtime’s constants are those of the target', () => {
  // A byte array starts with an info pointer and a length.
  const getHeaderBytes = (target: string) => unwrapResult(runtimeConstants({ target })).get('SIZEOF_StgArrBytes');
  expect([getHeaderBytes('s390x-linux-gnu'), getHeaderBytes('i686-linux-gnu')]).toEqual([16, 8]);
});
