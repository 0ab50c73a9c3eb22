/**
 * Tests every scalar operation and primitive, at every width and with each kind of operand, against constant
 * evaluation.
 */

import {
  addLocal,
  addOffset,
  address,
  addSymbol,
  apply,
  assign,
  block,
  branch,
  goto,
  jump,
  literal,
  load,
  register,
  store,
} from '../../cmm/ir/construct';
import { toFloat } from '../../cmm/ir/floats';
import { evaluateOperation, operations, primitives } from '../../cmm/ir/operations';
import { NO_ATTRIBUTES } from '../../cmm/ir/proc-attributes';
import { R, Sp } from '../../cmm/ir/registers';
import { bits8, bits16, bits32, bits64, float32, float64 } from '../../cmm/ir/types';
import { aarch64, x86_64 } from '../../cmm/target';
import { createRuntimeAbi } from '../../rts/abi';
import { getEdgeValues } from '../fuzz/edges';
import { createCodeOptions, runModule } from './native';

const domains = { int: [bits8, bits16, bits32, bits64], float: [float32, float64] };
const scalars = [...domains.int, ...domains.float];
const edges = new Map(scalars.map((type) => [type, getEdgeValues(type)]));

let seed = 1;
function pickRandom(candidates) {
  seed = (seed * 48271) % 2147483647;
  return candidates[seed % candidates.length];
}

const output = register(bits64, R[0]);
const buildOutput = (value) => [store(output, value), assign(output, addOffset(output, 8))];

/** One procedure of many loops. Each runs some statements on rows of operands and writes the results. */
class Program {
  module = { symbols: [], procs: [], data: [] };
  proc = { attributes: NO_ATTRIBUTES, locals: [], blocks: [] };
  expected = [];
  row = addLocal(this.proc, 'row', bits64);

  constructor() {
    const symbol = addSymbol(this.module, 'start', 'exported', 'code');
    this.proc.blocks.push(block([], goto(1), { symbol, table: undefined }));
  }

  addTemporary(type) {
    return addLocal(this.proc, `v${this.proc.locals.length}`, type);
  }

  /**
   * Each form is a literal's value, 'memory', or a register operand that is dead ('dies') or live ('live') afterwards.
   */
  addLoop({ name, types, results, meaning, statements }, forms, count) {
    const values = Array.from({ length: count }, () =>
      types.map((type, index) => (typeof forms[index] === 'bigint' ? forms[index] : pickRandom(edges.get(type)))),
    );
    const rows = values
      .map((args) => ({ args, outcome: meaning(args) }))
      .filter(({ outcome }) => outcome !== undefined);
    if (rows.length === 0) return;
    const symbol = addSymbol(this.module, `rows${this.module.data.length}`, 'local', 'data');
    // The bits above a narrow value must not affect the result.
    const addGarbageBits = (value, { bits }) =>
      literal(bits64, BigInt.asUintN(bits, value) | (0x5a3c96e1d2b487n << BigInt(bits)));
    const items = rows.flatMap(({ args }) => args.map((value, index) => addGarbageBits(value, types[index])));
    this.module.data.push({ symbol, section: 'data', align: 8, items });

    const [before, after] = [[], []];
    const args = types.map((type, index) => {
      const operandAddress = addOffset(this.row, 8 * index);
      if (typeof forms[index] === 'bigint') return literal(type, forms[index]);
      if (forms[index] === 'memory') return load(type, operandAddress);
      const local = this.addTemporary(type);
      before.push(
        assign(
          local,
          type.float || type === bits64
            ? load(type, operandAddress)
            : apply(type, 'lobits', [load(bits64, operandAddress)]),
        ),
      );
      if (forms[index] === 'live') after.push(...buildOutput(local));
      return local;
    });
    const stride = addOffset(this.row, 8 * types.length);
    const body = [...before, ...statements(this, args), ...after, assign(this.row, stride)];
    const more = apply(bits64, 'ne', [this.row, address(bits64, symbol, 8 * items.length)]);
    const loop = this.proc.blocks.length + 1;
    this.proc.blocks.push(
      block([assign(this.row, address(bits64, symbol))], goto(loop)),
      block(body, branch(more, loop, loop + 1)),
    );
    for (const { args: actualArguments, outcome } of rows) {
      const description = { name, forms, given: actualArguments };
      for (const [index, type] of results.entries())
        this.expected.push({ about: description, type, value: outcome[index] });
      for (const [index, type] of types.entries())
        if (forms[index] === 'live') this.expected.push({ about: description, type, value: actualArguments[index] });
    }
  }

  addTestCase(testCase) {
    const { types } = testCase;
    for (const form of ['dies', 'live', 'memory'])
      this.addLoop(
        testCase,
        types.map(() => form),
        60,
      );
    for (let variant = 0; variant < 3; variant++)
      this.addLoop(
        testCase,
        types.map(() => pickRandom(['dies', 'live', 'memory'])),
        10,
      );
    this.addLoop(
      testCase,
      types.map((type) => pickRandom(edges.get(type))),
      1,
    );
    for (const position of types.keys()) {
      const candidates = edges.get(types[position]);
      const constants =
        position === 1 && testCase.everyConstant
          ? candidates
          : [0n, 1n, pickRandom(candidates), pickRandom(candidates)];
      for (const value of constants) {
        this.addLoop(
          testCase,
          types.map((_, index) => (index === position ? value : pickRandom(['dies', 'live', 'memory']))),
          12,
        );
      }
    }
  }

  finish() {
    this.proc.blocks.push(block([], jump(load(bits64, register(bits64, Sp)), [R[0]])));
    this.module.procs.push(this.proc);
    return this;
  }
}

function listSignatures({ signatureClass, arity, operand, result }, op) {
  if (signatureClass === 'bitcast')
    return scalars.flatMap((from) =>
      scalars.filter((to) => to !== from && to.bits === from.bits).map((to) => [[from], to]),
    );
  return (domains[operand] ?? []).flatMap((type) => {
    if (signatureClass === 'shift') return [bits8, bits64].map((count) => [[type, count], type]);
    if (signatureClass !== 'convert')
      return [[new Array(arity).fill(type), signatureClass === 'compare' ? bits64 : type]];
    const allowed = {
      zx: (to) => to.bits > type.bits,
      sx: (to) => to.bits > type.bits,
      lobits: (to) => to.bits < type.bits,
    };
    return domains[result].filter(allowed[op] ?? ((to) => to !== type)).map((to) => [[type], to]);
  });
}

const operationCases = Object.entries(operations).flatMap(([op, row]) =>
  listSignatures(row, op).map(([types, result]) => ({
    name: `${op} ${types.map(({ name }) => name)} to ${result.name}`,
    types,
    results: [result],
    everyConstant: true,
    meaning(args) {
      const value = evaluateOperation(op, args, types[0], result);
      return value === undefined ? undefined : [value];
    },
    statements: (_, args) => buildOutput(apply(result, op, args)),
  })),
);

/** A mask test followed by a comparison, for which the selectors have special patterns. */
const maskCases = domains.int.flatMap((type) =>
  [
    ['eq', 0n],
    ['ne', 0n],
    ['lt', 2n],
    ['geu', -2n],
  ].map(([relation, bound]) => ({
    name: `${relation} of and ${type.name}`,
    types: [type, type],
    results: [bits64],
    everyConstant: true,
    meaning: ([a, b]) => [evaluateOperation(relation, [a & b, bound], type, bits64)],
    statements: (_, args) => buildOutput(apply(bits64, relation, [apply(type, 'and', args), literal(type, bound)])),
  })),
);

const prim = (op, type, results, args, ordering = 'seq_cst') => ({ kind: 'prim', op, type, ordering, results, args });

const pureCases = Object.entries(primitives)
  .filter(([, row]) => row.evaluateScalars !== undefined && row.operand === 'int')
  .flatMap(([op, row]) =>
    domains.int.map((type) => ({
      name: `${op} ${type.name}`,
      types: row.args.map(() => type),
      results: row.results.map(() => type),
      meaning: (args) => row.evaluateScalars(args, type),
      statements(program, args) {
        const results = row.results.map(() => program.addTemporary(type));
        return [prim(op, type, results, args), ...results.flatMap(buildOutput)];
      },
    })),
  );

const updates = {
  xchg: (_, b) => b,
  fetch_add: (a, b) => a + b,
  fetch_sub: (a, b) => a - b,
  fetch_and: (a, b) => a & b,
  fetch_nand: (a, b) => ~(a & b),
  fetch_or: (a, b) => a | b,
  fetch_xor: (a, b) => a ^ b,
  // Comparing with the operand's lowest bit flipped in makes half of these succeed.
  cmpxchg: (a, b) => (b & 1n ? a : b),
};

const atomicCases = Object.entries(updates).flatMap(([op, update]) =>
  domains.int.map((type) => ({
    name: `${op} ${type.name}`,
    types: [type, type],
    results: [type, type],
    meaning: ([a, b]) => [a, update(a, b)],
    statements(program, [a, b]) {
      const [old, current] = [program.addTemporary(type), program.addTemporary(type)];
      const location = addOffset(register(bits64, Sp), -8);
      const expected = apply(type, 'xor', [a, apply(type, 'and', [b, literal(type, 1)])]);
      return [
        prim('store', type, [], [location, a], pickRandom(['relaxed', 'release', 'seq_cst'])),
        prim(
          op,
          type,
          [old],
          op === 'cmpxchg' ? [location, expected, b] : [location, b],
          pickRandom(['relaxed', 'acquire', 'release', 'acq_rel', 'seq_cst']),
        ),
        prim('fence', bits64, [], [], pickRandom(['acquire', 'release', 'seq_cst'])),
        prim('load', type, [current], [location], pickRandom(['relaxed', 'acquire', 'seq_cst'])),
        ...buildOutput(old),
        ...buildOutput(current),
      ];
    },
  })),
);

function buildProgram(testCases) {
  const program = new Program();
  for (const testCase of testCases) program.addTestCase(testCase);
  return program.finish();
}

function expectResults({ module, expected }, options) {
  const words = runModule(module, options);
  const mismatches = expected.flatMap(({ about: description, type, value }, index) => {
    const [actual, reference] = [words[index], value].map((bits) => BigInt.asIntN(type.bits, bits));
    const bothNaN = type.float && Number.isNaN(toFloat(actual, type)) && Number.isNaN(toFloat(reference, type));
    return actual === reference || bothNaN
      ? []
      : [`${description.name} (${description.forms}) of ${description.given}: ${actual}, not ${reference}`];
  });
  expect(mismatches.slice(0, 20)).toEqual([]);
  expect(words.length).toBe(expected.length);
}

describe('operations and pure primitives', () => {
  const testCases = [...operationCases, ...maskCases, ...pureCases];
  const program = buildProgram(testCases);
  test('x86-64', () => expectResults(program, createCodeOptions(x86_64)));
  test('AArch64', () => expectResults(program, createCodeOptions(aarch64)));
  test('x86-64 with newer instructions', () => {
    const affected = testCases.filter(({ name }) => /^(sh|fn?m[as][du]|popcnt|c[lt]z|pdep|pext)/.test(name));
    expectResults(
      buildProgram(affected),
      createCodeOptions(x86_64, { features: ['+popcnt', '+lzcnt', '+bmi', '+bmi2', '+fma'], pic: true }),
    );
  });
});

describe('atomics', () => {
  const program = buildProgram(atomicCases);
  test('x86-64', () => expectResults(program, createCodeOptions(x86_64)));
  test('AArch64 through the helpers', () =>
    expectResults(program, createCodeOptions(aarch64, { pic: true, abi: createRuntimeAbi(aarch64, 'cmmc') })));
  test('AArch64 with LSE', () => expectResults(program, createCodeOptions(aarch64, { features: ['+lse'] })));
  test('AArch64 freestanding', () => expectResults(program, createCodeOptions(aarch64)));
});
