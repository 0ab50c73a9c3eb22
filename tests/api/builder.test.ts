import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  binary,
  type CodeBuilder,
  check,
  compile,
  cString,
  entryOf,
  float,
  int,
  load,
  ModuleBuilder,
  type Operand,
  operation,
  parse,
  selectorThunk,
  symbol,
  unary,
} from 'cmmc';
import { withTemporaryDirectory } from '../../support/files';
import { buildMainProgram, runPrograms, unwrapResult } from './run-programs';

const emitPrintf = (code: CodeBuilder, format: string, ...values: Operand[]) =>
  code.foreign(symbol('printf'), [cString(format), ...values]);

const createSpan = (line: number) => ({ file: 'front end.lazy', line, column: 3 });

const statements = buildMainProgram((code, module) => {
  const [count, total] = [code.let('Sp', 0), code.let('if', 0)];
  const again = code.label('again');
  code.place(again);
  code.switch(
    count,
    [
      [[0, 2], () => code.assign(total, binary(total, '+', 10))],
      [1n, () => {}],
    ],
    () => code.assign(total, binary(total, '+', count)),
  );
  code.assign(count, binary(count, '+', 1));
  code.if(unary('!', binary(count, '==', 5)), () => code.goto(again), undefined, { likely: true });
  const cell = module.data('cell', [{ type: 'bits64', zeros: 1 }], { section: 'bss' });
  code.store('bits64', cell, int(2n ** 40n + 7n));
  const [bits] = code.prim('popcnt', [load('bits64', cell)]);
  emitPrintf(code, 'é %ld %ld %ld ', total, bits, operation('quot', -7, 2));
  emitPrintf(code, '%g %g %g %g', -0, float(Number.NEGATIVE_INFINITY), 1.5e-7, float(1e21));
});

test.each(['direct', 'llvm'] as const)(
  'statements and literals have their documented semantics: %s',
  async (backEnd) => {
    expect(await runPrograms([statements], { backEnd })).toBe('é 27 4 -3 -0 -inf 1.5e-07 1e+21');
  },
);

test('a built module prints as equivalent Cmm', async () => {
  const text = new TextDecoder().decode(unwrapResult(await compile(statements, { emit: 'cmm' })));
  expect(await runPrograms([unwrapResult(parse(text))])).toBe(await runPrograms([statements]));
});

test.each(['direct', 'llvm'] as const)('roots keep their closures across collections: %s', async (backEnd) => {
  const module = new ModuleBuilder();
  const Box = module.dataConstructor('Box', { tag: 0, fields: ['bits64'] });
  const [empty, initialised] = [
    module.roots('empty', 2),
    module.roots('initialised', [module.closure('five', Box, [5])]),
  ];
  module.procedure('main', {}, (code) => {
    code.store('gcptr', empty, code.new(Box, [6]));
    code.new(Box, [7]);
    code.call(symbol('stg_newMutVarzh'), [code.new(Box, [8])]);
    const values = [empty, initialised].map((root) => code.unpack(Box, load('gcptr', root), ['n'])[0]);
    emitPrintf(code, '%ld %ld', ...values);
    code.return(0);
  });
  expect(await runPrograms([module.build()], { backEnd })).toBe('6 5');
});

test('closures work across modules', async () => {
  const library = new ModuleBuilder();
  const Box = library.dataConstructor('Box', { tag: 0, fields: ['bits64'] });
  library.closure('five', Box, [5]);
  library.thunk('six', {}, (code) => code.return(code.new(Box, [6])));
  library.function('scale', { free: [{ name: 'by', type: 'bits64' }], params: ['x'] }, (code, [x], [by]) =>
    code.return(code.new(Box, [binary(by, '*', code.unpack(Box, code.eval(x), ['n'])[0])])),
  );
  const program = buildMainProgram((code, module) => {
    const Box = module.dataConstructor('Box', { tag: 0, fields: ['bits64'], linkage: 'imported' });
    const six = module.thunk('six', { linkage: 'imported' });
    const scale = module.function('scale', {
      free: [{ name: 'by', type: 'bits64' }],
      params: ['x'],
      linkage: 'imported',
    });
    const triple = code.new(scale, [3]);
    const [known] = code.call(entryOf(scale), [triple, six], ['gcptr']);
    const [unknown] = code.call(symbol('stg_ap_p_fast'), [triple, known], ['gcptr']);
    emitPrintf(code, '%ld', code.unpack(Box, unknown, ['n'])[0]);
  });
  expect(await runPrograms([program, library.build()])).toBe('54');
});

test('cycles, selector thunks, frames and actions survive collection', async () => {
  const program = buildMainProgram((code, module) => {
    const Link = module.dataConstructor('Link', { tag: 0, fields: ['word', 'gcptr'] });
    const label = (code: CodeBuilder, link: Operand) => code.unpack(Link, code.eval(link), ['n', 'next'])[0];
    const [a, b, next] = ['a', 'b', 'next'].map((name) => code.local(name));
    code.allocate([
      { target: a, shape: Link, fields: [1, b] },
      { target: b, shape: Link, fields: [2, a] },
      selectorThunk(next, 0, a),
    ]);
    const add = module.frame(
      'add',
      { params: [{ name: 'result', type: 'gcptr' }], fields: [{ name: 'saved', type: 'gcptr' }] },
      (code, [result], [saved]) =>
        code.return(code.new(Link, [binary(label(code, result), '+', label(code, saved)), saved])),
    );
    const action = module.function('action', { free: ['saved'], action: true }, (code, _, [saved]) =>
      code.push([add, saved], () => code.return(code.new(Link, [40, saved]))),
    );
    const [sum] = code.call(symbol('stg_ap_v_fast'), [code.new(action, [next])], ['gcptr']);
    emitPrintf(code, '%ld', label(code, sum));
  });
  expect(await runPrograms([program])).toBe('42');
});

test('every error is reported at the front end’s source location', () => {
  const program = buildMainProgram((code) => {
    const [narrow, wide] = [code.at(createSpan(1)).let('narrow', 1, 'bits8'), code.let('wide', 1, 'float64')];
    code.at(createSpan(2)).let('sum', binary(narrow, '+', wide));
    code.at(createSpan(3)).let('unknown', operation('squareRoot', wide));
  });
  expect(check(program).diagnostics.map(({ span }) => span)).toEqual([createSpan(2), createSpan(3)]);
});

test('a local that is read before it is assigned does not resolve to a symbol', () => {
  const { diagnostics } = check(
    buildMainProgram((code) => emitPrintf(code.at(createSpan(7)), '%ld', code.local('puts'))),
  );
  expect(diagnostics).toMatchObject([
    { severity: 'error', span: createSpan(7), message: expect.stringContaining('puts') },
  ]);
});

test('a local or a label of another procedure is rejected, even where one has the same name', () => {
  const program = buildMainProgram((outer, module) => {
    const [x, label] = [outer.let('x', 1), outer.label()];
    outer.place(label);
    module.procedure('inner', { params: ['x'], at: createSpan(4) }, (inner) => {
      inner.place(inner.label());
      inner.if(x, () => inner.at(createSpan(5)).goto(label));
      inner.return();
    });
    module.data('static', [x], { at: createSpan(6) });
  });
  expect(check(program).diagnostics.map(({ span }) => span?.line)).toEqual([4, 5, 6]);
});

test.each(['direct', 'llvm'] as const)('debug lines name the front end’s source: %s', async (backEnd) => {
  const program = buildMainProgram((code) => {
    emitPrintf(code.at(createSpan(11)), 'one');
    emitPrintf(code.at(createSpan(22)), 'two');
  });
  const object = unwrapResult(await compile(program, { backEnd, debug: true }));
  const lines = await withTemporaryDirectory(async (directory) => {
    writeFileSync(join(directory, 'main.o'), object);
    return execFileSync('readelf', ['--debug-dump=decodedline', join(directory, 'main.o')], { encoding: 'utf8' });
  });
  expect(lines).toMatch(/front end\.lazy +11 [\s\S]*front end\.lazy +22 /);
});

const applyRepeatedly = (times: number, step: (inner: Operand) => Operand): Operand =>
  Array.from({ length: times }).reduce<Operand>(step, 0);

test.each<[string, (code: CodeBuilder, module: ModuleBuilder) => void]>([
  ['empty', (_, module) => module.data('', [1], { at: createSpan(9) })],
  ['zero byte', (code) => code.call(symbol('a\0b'), [])],
  ['not -1', (_, module) => module.dataConstructor('Negative', { tag: -1, at: createSpan(9) })],
  ['operator as `**`', (code) => code.let('x', binary(2, '**' as '*', 3))],
  ['operator as `+`', (code) => code.let('x', unary('+' as '-', 3))],
  ['decimal', (code) => code.let('x', float('1,5'))],
  [
    'nested',
    (code) =>
      code.let(
        'x',
        applyRepeatedly(50_000, (inner) => unary('-', inner)),
      ),
  ],
])('a construct that Cmm text cannot express is rejected: %s', (cause, body) => {
  const { diagnostics } = check(buildMainProgram((code, module) => body(code.at(createSpan(9)), module)));
  expect(diagnostics).toMatchObject([{ cause: 'input', span: createSpan(9), message: expect.stringContaining(cause) }]);
});

test.each([-1, 1.5, Number.NaN])('the line %d is rejected', (line) => {
  const { diagnostics } = check(buildMainProgram((code) => void code.at(createSpan(line))));
  expect(diagnostics).toMatchObject([{ message: expect.stringContaining('lines and columns count from 1') }]);
});

test('an invalid operand throws immediately', () => {
  expect(() => buildMainProgram((code) => code.foreign('puts' as never, []))).toThrow(
    '"puts" is not an operand: use symbol()',
  );
  expect(() => buildMainProgram((code) => code.let('x', code.call(symbol('f'), []) as never))).toThrow(
    'an array is not an operand',
  );
});

test('a long chain of operators is not nesting', async () => {
  const sum = applyRepeatedly(20_000, (left) => binary(left, '+', 3));
  expect(await runPrograms([buildMainProgram((code) => emitPrintf(code, '%ld', sum))], { level: 0 })).toBe('60000');
});
