// The operation table is the oracle of the other tests, so it is itself checked against C.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { rationalToFloat, toFloat } from '../../../cmm/ir/floats';
import { evaluateOperation, operations, primitives } from '../../../cmm/ir/operations';
import { bits8, bits16, bits32, bits64, float32, float64, getVectorType } from '../../../cmm/ir/types';
import { getEdgeValues } from '../../fuzz/edges';

// In these expressions a, b and c are the operands, and ua, ub and uc the same read as unsigned. Integers are 128 bits
// wide, W is the operand's width, R the result's, and F(name) the libm function for the operand's type.
const divisible = 'b != 0 && FITS(a / b, W)';
const relations = { eq: '==', ne: '!=', lt: '<', le: '<=', gt: '>', ge: '>=' };
const createComparisons = (name, expression) =>
  Object.fromEntries(Object.entries(relations).map(([op, symbol]) => [name(op), expression(symbol)]));

const operationsInC = {
  ...createComparisons(
    (op) => op,
    (symbol) => `a ${symbol} b`,
  ),
  ...createComparisons(
    (op) => `f${op}`,
    (symbol) => `a ${symbol} b`,
  ),
  ltu: 'ua < ub',
  leu: 'ua <= ub',
  gtu: 'ua > ub',
  geu: 'ua >= ub',
  add: 'a + b',
  sub: 'a - b',
  mul: 'a * b',
  neg: '-a',
  abs: 'a < 0 ? -a : a',
  quot: `${divisible} => a / b`,
  rem: `${divisible} => a % b`,
  divu: 'ub => ua / ub',
  modu: 'ub => ua % ub',
  min: 'a < b ? a : b',
  max: 'a < b ? b : a',
  minu: 'ua < ub ? ua : ub',
  maxu: 'ua < ub ? ub : ua',
  mulmayoflo: 'OVERFLOWS(mul, S)',
  mulmayoflou: 'OVERFLOWS(mul, U)',
  mulhi: 'a * b >> W',
  mulhiu: 'ua * ub >> W',
  and: 'a & b',
  or: 'a | b',
  xor: 'a ^ b',
  com: '~a',
  shl: 'ua << COUNT',
  shrl: 'ua >> COUNT',
  shra: 'a >> COUNT',
  fadd: 'a + b',
  fsub: 'a - b',
  fmul: 'a * b',
  fquot: 'a / b',
  fneg: '-a',
  fabs: 'F(fabs)(a)',
  fsqrt: 'F(sqrt)(a)',
  fmin: 'a < b ? a : b',
  fmax: 'a > b ? a : b',
  fmadd: 'F(fma)(a, b, c)',
  fmsub: 'F(fma)(a, b, -c)',
  fnmadd: 'F(fma)(-a, b, c)',
  fnmsub: 'F(fma)(-a, b, -c)',
  zx: 'ua',
  sx: 'a',
  lobits: 'a',
  f2f: 'a',
  i2f: '(int64_t)a',
  u2f: '(uint64_t)ua',
  f2i: 'fabs(a) < 0x1p100 && FITS((__int128)a, R) => (int64_t)a',
};

const libm = 'sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh log log1p exp expm1'.split(' ');
const primitivesInC = {
  ...Object.fromEntries(libm.map((name) => [name, `F(${name})(a)`])),
  pow: 'F(pow)(a, b)',
  mul2: 'OVERFLOWS(mul, S); a * b >> W; a * b',
  mul2u: 'ua * ub >> W; ua * ub',
  quotrem: `${divisible} => a / b; a % b`,
  quotremu: 'ub => ua / ub; ua % ub',
  quotrem2u: 'ua < uc => (ua << W | ub) / uc; (ua << W | ub) % uc',
  add2u: 'OVERFLOWS(add, U); a + b',
  addc: 'a + b; OVERFLOWS(add, S)',
  subc: 'a - b; OVERFLOWS(sub, S)',
  addcu: 'a + b; OVERFLOWS(add, U)',
  subcu: 'a - b; OVERFLOWS(sub, U)',
  popcnt: '__builtin_popcountll(ua)',
  clz: 'ua ? __builtin_clzll(ua) - (64 - W) : W',
  ctz: 'ua ? __builtin_ctzll(ua) : W',
  bswap: '__builtin_bswap64(ua) >> (64 - W)',
  brev: 'reverse(ua) >> (64 - W)',
  pdep: 'deposit(ua, ub)',
  pext: 'gather(ua, ub)',
};

const prelude = `
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#define FITS(x, w) ((x) >= -((__int128)1 << ((w) - 1)) && (x) < (__int128)1 << ((w) - 1))
#define OVERFLOWS(op, T) __builtin_##op##_overflow_p((T)a, (T)b, (T)0)
#define COUNT (ub % (W == 64 ? 64 : 32))
#define F(name) _Generic(a, float: name##f, default: name)
static uint64_t in[3], out[4];
static float float32(uint64_t x) { union { uint32_t i; float f; } u = {x}; return u.f; }
static double float64(uint64_t x) { union { uint64_t i; double f; } u = {x}; return u.f; }
static uint64_t of_float32(float x) { union { float f; int32_t i; } u = {x}; return u.i; }
static uint64_t of_float64(double x) { union { double f; int64_t i; } u = {x}; return u.i; }
static uint64_t reverse(uint64_t x) { uint64_t r = 0; for (int i = 0; i < 64; i++, x >>= 1) r = r << 1 | (x & 1); return r; }
static uint64_t deposit(uint64_t x, uint64_t m) { uint64_t r = 0; for (; m; m &= m - 1, x >>= 1) if (x & 1) r |= m & -m; return r; }
static uint64_t gather(uint64_t x, uint64_t m) { uint64_t r = 0; for (uint64_t i = 1; m; m &= m - 1, i <<= 1) if (x & m & -m) r |= i; return r; }
`;

const getDomainTypes = (domain) => (domain === 'float' ? [float32, float64] : [bits8, bits16, bits32, bits64]);

const instances = [
  ...Object.entries(operationsInC).flatMap(([op, text]) => {
    const { signatureClass, arity, operand, result } = operations[op];
    return getDomainTypes(operand).flatMap((from) =>
      (signatureClass === 'convert' ? getDomainTypes(result) : [signatureClass === 'compare' ? bits64 : from]).map(
        (to) => {
          const evaluateScalars = (args) =>
            [evaluateOperation(op, args, from, to)].filter((value) => value !== undefined);
          return { op, text, arity, from, to, evaluateScalars };
        },
      ),
    );
  }),
  ...Object.entries(primitivesInC).flatMap(([op, text]) =>
    getDomainTypes(primitives[op].operand).map((type) => {
      const evaluateScalars = (args) =>
        (primitives[op].evaluateScalars(args, type) ?? []).map((v) => BigInt.asIntN(type.bits, v));
      return { op, text, arity: primitives[op].args.length, from: type, to: type, evaluateScalars };
    }),
  ),
];

function generateCCase({ text, from, to }) {
  const [values, defined = '1'] = text.split(' => ').reverse();
  const operand = (name, index) =>
    from.float
      ? `__auto_type ${name} = ${from.name}(in[${index}]);`
      : `__int128 ${name} = (S)in[${index}]; unsigned __int128 u${name} = (U)in[${index}];`;
  const wrap = to.float ? `of_${to.name}` : `(int${to.bits}_t)`;
  return `{ enum { W = ${from.bits}, R = ${to.bits} }; typedef int${from.bits}_t S; typedef uint${from.bits}_t U;
    ${['a', 'b', 'c'].map(operand).join(' ')}
    if (${defined}) { ${values
      .split('; ')
      .map((value) => `out[++*out] = ${wrap}(${value});`)
      .join(' ')} } break; }`;
}

function generateOperands({ arity, from }) {
  const edges = getEdgeValues(from);
  const any = fc.oneof(
    fc.constantFrom(...edges),
    fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n).map((v) => BigInt.asIntN(from.bits, v)),
  );
  const sampled = fc.sample(fc.tuple(...new Array(arity).fill(any)), {
    seed: 1,
    numRuns: arity === 3 ? 1000 : 100,
    unbiased: true,
  });
  if (arity === 3) return sampled;
  return [...sampled, ...edges.flatMap((a) => (arity === 1 ? [[a]] : edges.map((b) => [a, b])))];
}

/** libm is not correctly rounded, and NaN payloads are compared only for the bitwise operations. */
function resultsAgree(op, type, actual, expected) {
  if (actual === expected) return true;
  if (!type.float || op === 'fneg' || op === 'fabs') return false;
  if (Number.isNaN(toFloat(actual, type)) && Number.isNaN(toFloat(expected, type))) return true;
  return op in primitives && actual - expected <= 2n && expected - actual <= 2n;
}

test('every scalar operation has a reference expression in C', () => {
  const scalar = Object.keys(operations).filter((op) => operations[op].operand !== 'any' && op !== 'aligned');
  expect(Object.keys(operationsInC).sort()).toEqual(scalar.sort());
  expect(Object.keys(primitivesInC).sort()).toEqual(
    Object.keys(primitives)
      .filter((op) => primitives[op].evaluateScalars)
      .sort(),
  );
});

test('operations and primitives agree with C at every width', () => {
  const directory = mkdtempSync(join(tmpdir(), 'cmmc-operations-'));
  const oracle = join(directory, 'oracle');
  const source = `${prelude} int main(void) { uint64_t which;
    while (fread(&which, 8, 1, stdin) && fread(in, sizeof in, 1, stdin)) {
      *out = 0;
      switch (which) { ${instances.map((instance, index) => `case ${index}: ${generateCCase(instance)}`).join('\n')} }
      fwrite(out, sizeof out, 1, stdout);
    } }`;
  const mismatches = [];
  try {
    execFileSync('cc', ['-xc', '-', '-o', oracle, '-lm'], { input: source });
    const shared = new Map();
    instances.forEach((instance, index) => {
      const { op, arity, from, to, evaluateScalars } = instance;
      const key = `${arity} ${from.name}`;
      if (!shared.has(key)) shared.set(key, generateOperands(instance));
      const trials = shared.get(key);
      const input = new BigInt64Array(trials.length * 4).fill(BigInt(index));
      for (const [trialIndex, args] of trials.entries()) input.set(args, trialIndex * 4 + 1);
      const output = execFileSync(oracle, { input });
      const mismatch = trials.find((args, trialIndex) => {
        const actual = evaluateScalars(args);
        const readField = (position) => output.readBigInt64LE(trialIndex * 32 + position * 8);
        return (
          actual.length !== Number(readField(0)) ||
          actual.some((value, i) => !resultsAgree(op, to, value, readField(i + 1)))
        );
      });
      if (mismatch) mismatches.push(`%${op} ${from.name} to ${to.name} of ${mismatch.join(', ')}`);
    });
  } finally {
    rmSync(directory, { recursive: true });
  }
  expect(mismatches).toEqual([]);
});

test('decimal fractions round as the JavaScript parser rounds them', () => {
  fc.assert(
    fc.property(fc.bigInt(1n, 10n ** 19n), fc.integer({ min: -345, max: 310 }), (digits, exponent) => {
      const scale = 10n ** BigInt(Math.abs(exponent));
      const bits =
        exponent < 0 ? rationalToFloat(digits, scale, float64) : rationalToFloat(digits * scale, 1n, float64);
      expect(toFloat(bits, float64)).toBe(Number(`${digits}e${exponent}`));
    }),
    { seed: 1, numRuns: 2000, unbiased: true },
  );
});

test('vectors work lane by lane, with lane 0 lowest', () => {
  const type = getVectorType(bits32, 4);
  const vector = 0x00000004_ffffffff_00000002_00000001n;
  expect(evaluateOperation('add', [vector, vector], type, type)).toBe(0x00000008_fffffffe_00000004_00000002n);
  expect(evaluateOperation('shrl', [vector, 1n], type, type)).toBe(0x00000002_7fffffff_00000001_00000000n);
  expect(evaluateOperation('extract', [vector, 2n], type, bits32)).toBe(-1n);
  expect(evaluateOperation('extract', [vector, 4n], type, bits32)).toBeUndefined();
  expect(evaluateOperation('insert', [vector, -2n, 0n], type, type)).toBe(0x00000004_ffffffff_00000002_fffffffen);
  expect(evaluateOperation('broadcast', [-1n], bits32, type)).toBe(-1n);
  expect(evaluateOperation('shuffle', [0n, vector, 7n, 0n, 4n, 5n], type, type)).toBe(
    0x00000002_00000001_00000000_00000004n,
  );
});
