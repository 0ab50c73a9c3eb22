import * as ir from '../../../cmm/ir/construct';
import { NO_ATTRIBUTES } from '../../../cmm/ir/proc-attributes';
import { D, FIRST_LOCAL, MachSp, R, Sp } from '../../../cmm/ir/registers';
import { bits8, bits32, bits64, float32, float64, getIntType, vector128 } from '../../../cmm/ir/types';
import { verifyModule } from '../../../cmm/ir/verify';
import { i686, x86_64 } from '../../../cmm/target';

const word = (value) => ir.literal(bits64, value);
const r1 = ir.register(bits64, R[0]);
const x = ir.variable(bits64, FIRST_LOCAL);
const vector = ir.literal(vector128, 0);
const returnJump = ir.jump(ir.load(bits64, ir.register(bits64, Sp)), [R[0]]);
const prim = (op, type, results, args, ordering = 'seq_cst') => ({ kind: 'prim', op, type, ordering, results, args });
const createCases = (...values) => values.map((value) => ({ value: BigInt(value), to: 1 }));

/** A procedure that calls itself and has a return point, and a datum. */
function createSample() {
  const module = { symbols: [], procs: [], data: [] };
  const f = ir.addSymbol(module, 'f', 'exported', 'code');
  const returnPoint = ir.addSymbol(module, 'back', 'local', 'code');
  const cell = ir.addSymbol(module, 'cell', 'local', 'data');
  const table = [{ kind: 'relative', type: bits32, symbol: cell, offset: 0, base: f }];
  const blocks = [
    ir.block([ir.assign(x, r1)], ir.goto(1), { symbol: f, table: { kind: 'raw', items: table } }),
    ir.block([ir.store(ir.address(bits64, cell), x)], ir.jump(ir.address(bits64, f), [R[0]], 2)),
    ir.block([], returnJump, { symbol: returnPoint, table: undefined }),
  ];
  module.procs.push({ attributes: NO_ATTRIBUTES, locals: [{ name: 'x', type: bits64, gc: false }], blocks });
  module.data.push({ symbol: cell, section: 'data', align: 8, items: [word(1)] });
  return { module, blocks, f, cell };
}

const createMutation = (change) => (fixture) => void change(fixture);
const appendStmt = (statement) => createMutation(({ blocks }) => blocks[0].body.push(statement));
const appendExpr = (value) => appendStmt(ir.store(r1, value));
const setTerminator = (end) => createMutation(({ blocks }) => Object.assign(blocks[0], { terminator: end }));
const setDataFields = (fields) => createMutation(({ module }) => Object.assign(module.data[0], fields));

test('a valid module passes, and only for its own word size', () => {
  expect(verifyModule(createSample().module, x86_64)).toEqual([]);
  expect(verifyModule(createSample().module, i686)[0].message).toBe(
    'invalid IR in `f`, block 0: `R1` is bits32, but is used as bits64',
  );
});

test.each([
  ['two symbols are named `f`', createMutation(({ module }) => ir.addSymbol(module, 'f', 'imported', 'code'))],
  ['not in the module', appendExpr(ir.address(bits64, { id: 0, name: 'f', linkage: 'exported', kind: 'code' }))],
  ['defined twice', createMutation(({ module }) => module.data.push(module.data[0]))],
  ['both imported and defined', createMutation(({ f }) => Object.assign(f, { linkage: 'imported' }))],
  ['declared as code but defined as data', createMutation(({ cell }) => Object.assign(cell, { kind: 'code' }))],
  ['bits24 is not a machine type', appendExpr(ir.literal(getIntType(24), 0))],
  ['outside signed bits8', appendExpr({ kind: 'literal', type: bits8, value: 255n })],
  ['is not declared', appendExpr(ir.variable(bits64, FIRST_LOCAL + 1))],
  ['`D1` is float64', appendExpr(ir.variable(float32, D[0]))],
  ['outside `unwind`', appendExpr(ir.register(bits64, MachSp))],
  ['address of a load', appendExpr(ir.load(bits64, ir.literal(bits32, 0)))],
  ['marked as a heap pointer', appendExpr(ir.load(bits32, r1, true))],
  ['%add has no signature', appendExpr(ir.apply(bits64, 'add', [r1, ir.literal(bits32, 1)]))],
  ['%add has no signature', appendExpr(ir.apply(bits64, 'add', [r1]))],
  ['%fadd has no signature', appendExpr(ir.apply(bits64, 'fadd', [r1, r1]))],
  ['%eq has no signature', appendExpr(ir.apply(bits8, 'eq', [r1, r1]))],
  ['%zx has no signature', appendExpr(ir.apply(bits64, 'zx', [r1]))],
  ['%lobits has no signature', appendExpr(ir.apply(bits64, 'lobits', [r1]))],
  ['%bitcast has no signature', appendExpr(ir.apply(float32, 'bitcast', [r1]))],
  ['%shl has no signature', appendExpr(ir.apply(bits64, 'shl', [r1, ir.literal(float64, 0)]))],
  ['%extract has no signature', appendExpr(ir.apply(bits64, 'extract', [vector, r1]))],
  [
    '%shuffle has no signature',
    appendExpr(ir.apply(vector128, 'shuffle', [vector, vector, ...[0, 1, 2, 8].map(word)])),
  ],
  ['an assigned value is float64', appendStmt(ir.assign(x, ir.literal(float64, 0)))],
  ['%sin is not defined on bits64', appendStmt(prim('sin', bits64, [x], [x]))],
  ['%mul2 on bits64 has no signature', appendStmt(prim('mul2', bits64, [x], [x, x]))],
  ['%memcpy on bits64 has no signature', appendStmt(prim('memcpy', bits64, [], [x, x, x, x]))],
  ['%load cannot have the ordering release', appendStmt(prim('load', bits64, [x], [x], 'release'))],
  ['2 results', appendStmt({ kind: 'ccall', target: x, results: [x, r1], args: [], signed: [], returns: true })],
  ['block 3 is out of range', setTerminator(ir.goto(3))],
  ['a condition is float64', setTerminator(ir.branch(ir.literal(float64, 0), 1, 1))],
  ['out of order', setTerminator({ kind: 'switch', value: x, cases: createCases(1, 1), defaultTarget: undefined })],
  ['no cases and no default target', setTerminator({ kind: 'switch', value: x, cases: [], defaultTarget: undefined })],
  ['which is not an entry', setTerminator(ir.jump(x, [], 1))],
  ['a jump passes variable', setTerminator(ir.jump(x, [FIRST_LOCAL]))],
  ['block 0 is not an entry', createMutation(({ blocks }) => Object.assign(blocks[0], { entry: undefined }))],
  ['block 0: the local `x` is live', createMutation(({ blocks }) => blocks[0].body.pop())],
  ['block 2: the local `x` is live', createMutation(({ blocks }) => blocks[2].body.push(ir.assign(r1, x)))],
  [
    'is relative to `f`',
    createMutation(({ module, blocks }) => module.data[0].items.push(blocks[0].entry.table.items[0])),
  ],
  ['alignment 12 is not a power of two', setDataFields({ align: 12 })],
  ['holds only zeros', setDataFields({ section: 'bss' })],
])('the verifier reports: %s', (message, mutate) => {
  const fixture = createSample();
  mutate(fixture);
  expect(verifyModule(fixture.module, x86_64)).toMatchObject([
    { cause: 'bug', message: expect.stringContaining(message) },
  ]);
});
