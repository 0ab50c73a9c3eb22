/** The oracle is the operation table, applied to the expression as it was written. */
import fc from 'fast-check';
import { address, literal } from '../../cmm/ir/construct';
import { evaluateOperation } from '../../cmm/ir/operations';
import { bits8, bits32, bits64, vector128 } from '../../cmm/ir/types';
import { ValueTable } from '../../optimiser/analysis/value-numbering';
import { LoopValueTable } from '../../optimiser/vectorise/values';

const constants = fc.oneof(
  fc.constantFrom(0n, 1n, -1n, 127n, 128n, 255n, 2n ** 31n, 2n ** 32n - 1n, 2n ** 63n),
  fc.bigInt(-(2n ** 127n), 2n ** 127n - 1n),
);

function generateTree(type, depth) {
  const leaf = fc.oneof(
    fc.record({ type: fc.constant(type), input: fc.nat(1) }),
    constants.map((value) => literal(type, value)),
  );
  if (depth === 0) return leaf;
  const generateNode = (ops, operandType, arity) =>
    fc
      .constantFrom(...ops)
      .chain((op) =>
        fc
          .array(generateTree(operandType, depth - 1), { minLength: arity, maxLength: arity })
          .map((args) => ({ type, op, args })),
      );
  const conversions = {
    bits8: () => [generateNode(['lobits'], bits64, 1)],
    bits64: () => [generateNode(['sx', 'zx'], bits8, 1), generateNode(['lt', 'geu', 'eq'], bits64, 2)],
  };
  return fc.oneof(leaf, generateNode(['add', 'add', 'sub', 'mul'], type, 2), ...(conversions[type.name]?.() ?? []));
}

/** Evaluates a tree or a `SymbolicValue`. */
function evaluateNode(node, inputs) {
  const input = node.input ?? node.inputIndex;
  if (input !== undefined) return literal(node.type, inputs[input]).value;
  if (node.op === undefined) return (node.expr ?? node).value;
  const args = node.args.map((arg) => evaluateNode(arg, inputs));
  return evaluateOperation(node.op, args, node.args[0].type, node.type);
}

describe.each([
  ['ValueTable', ValueTable, [bits8, bits32, bits64, vector128]],
  ['LoopValueTable', LoopValueTable, [bits8, bits32, bits64]],
])('%s', (_, Table, types) => {
  test.each(types)('preserves the result of an expression of type $name', (type) => {
    fc.assert(
      fc.property(generateTree(type, 4), fc.tuple(constants, constants), (tree, inputs) => {
        const values = new Table(bits64);
        const opaques = new Map();
        const numberTree = (node) => {
          if (node.op !== undefined) return values.apply(node.type, node.op, node.args.map(numberTree));
          if (node.input === undefined) return values.constant(node);
          const key = `${node.type.name} ${node.input}`;
          if (!opaques.has(key)) opaques.set(key, Object.assign(values.opaque(node.type), { inputIndex: node.input }));
          return opaques.get(key);
        };
        const value = numberTree(tree);
        const expected = evaluateNode(tree, inputs);
        expect(evaluateNode(value, inputs)).toBe(expected);
        expect(literal(type, evaluateNode(value.base, inputs) + value.offset).value).toBe(expected);
        expect(numberTree(tree)).toBe(value);
      }),
      { seed: 1, numRuns: 300 },
    );
  });
});

test('sums that differ only in the order of their constants are one value', () => {
  const values = new ValueTable(bits64);
  const pointer = values.opaque(bits64);
  const add = (a, b) => values.apply(bits64, 'add', [a, b]);
  const field = add(values.integer(16), values.apply(bits64, 'sub', [pointer, values.integer(7)]));
  expect(field).toBe(add(pointer, values.integer(9)));
  expect(add(field, values.integer(-9))).toBe(pointer);
  expect(values.opaque(bits64)).not.toBe(pointer);
});

test('addresses in one symbol have the same base', () => {
  const values = new ValueTable(bits64);
  const [first, second] = ['first', 'second'].map((name, id) => ({ id, name, linkage: 'local', kind: 'data' }));
  const field = values.constant(address(bits64, first, 8));
  expect(field.base).toBe(values.constant(address(bits64, first)));
  expect(field.offset).toBe(8n);
  expect(field.base).not.toBe(values.constant(address(bits64, second, 8)).base);
});
