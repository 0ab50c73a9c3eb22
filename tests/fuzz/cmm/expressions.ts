/** Random expressions of a given type. Operations come from the table, so a new one is fuzzed as soon as it is added. */
import { fromFloat } from '../../../cmm/ir/floats';
import { type Operation, operations, type SignatureClass } from '../../../cmm/ir/operations';
import { bits32, bits64, getFloatType, getIntType, getLaneType, type Type } from '../../../cmm/ir/types';
import { getEdgeValues } from '../edges';
import type { SeededRandom } from '../random';
import {
  apply,
  applyUniform,
  arena,
  createArenaAlias,
  guardLazily,
  literal,
  load,
  type ModelExpr,
  type ModelVariable,
  POINTER_RANGE,
  replaceNaN,
  splat,
  toObservable,
  type ValueSort,
} from './model';

export interface ExpressionScope {
  readonly word: Type;
  /** The types that this program uses. Each program has only a few, so that values of one type are often combined. */
  readonly types: readonly Type[];
  readonly locals: readonly ModelVariable[];
  /** The static heap object. */
  readonly nil: ModelExpr;
  /** In a loop, a load from an unrelated address makes vectorisation less likely. */
  readonly rarelyLoads?: boolean;
}

const candidates = new Map<string, Operation[]>();

function getOperations(type: Type, signatureClasses: readonly SignatureClass[]): Operation[] {
  const key = `${type.float} ${signatureClasses}`;
  const found =
    candidates.get(key) ??
    (Object.keys(operations) as Operation[]).filter((op) => {
      const { signatureClass, operand } = operations[op];
      return signatureClasses.includes(signatureClass) && (operand === 'float') === type.float && op !== 'aligned';
    });
  candidates.set(key, found);
  return found;
}

const edges = new Map<Type, bigint[]>();

export function generateConstantBits(type: Type, random: SeededRandom): bigint {
  if (type.lanes > 1) {
    const lane = (): bigint => BigInt.asUintN(type.bits, generateConstantBits(getLaneType(type), random));
    return Array.from({ length: type.lanes }, lane).reduce((vector, bits) => (vector << BigInt(type.bits)) | bits);
  }
  if (random.nextBoolean(0.2))
    return type.float ? fromFloat(random.nextInt(2000) / 7 - 100, type) : BigInt(random.nextInt(40) - 8);
  if (random.nextBoolean(0.15)) return random.nextBits(type.bits);
  // A run of ones is a mask, a power of two, or one of AArch64's logical immediates.
  if (!type.float && random.nextBoolean(0.15))
    return ((1n << BigInt(1 + random.nextInt(random.pick([1, type.bits])))) - 1n) << BigInt(random.nextInt(type.bits));
  if (!edges.has(type)) edges.set(type, getEdgeValues(type));
  return random.pick(edges.get(type) as bigint[]);
}

export const isType = (sort: ValueSort): sort is Type => typeof sort !== 'string';
export const pickScalarType = (scope: ExpressionScope, random: SeededRandom): Type =>
  getLaneType(random.pick(scope.types));
export const pickIntegerType = (scope: ExpressionScope, random: SeededRandom): Type =>
  getIntType(pickScalarType(scope, random).bits);

export function generateConversion(term: ModelExpr, from: Type, to: Type, random: SeededRandom): ModelExpr {
  if (from === to) return term;
  if (from.bytes === to.bytes && random.nextBoolean(0.5)) return apply('bitcast', from, to, [toObservable(from, term)]);
  if (from.lanes > 1) {
    const lane = apply('extract', from, getLaneType(from), [term, literal(bits32, random.nextInt(from.lanes))]);
    return generateConversion(lane, getLaneType(from), to, random);
  }
  if (to.lanes > 1)
    return apply('broadcast', getLaneType(to), to, [generateConversion(term, from, getLaneType(to), random)]);
  if (to.float) return apply(from.float ? 'f2f' : random.pick(['i2f', 'u2f']), from, to, [term]);
  if (!from.float) return apply(to.bits < from.bits ? 'lobits' : random.pick(['zx', 'sx']), from, to, [term]);
  const bound = (value: number): ModelExpr => literal(from, fromFloat(value * 2 ** (to.bits - 2), from));
  const clamped = applyUniform('fmin', from, applyUniform('fmax', from, term, bound(-2)), bound(1));
  return guardLazily(apply('f2i', from, to, [term]), apply('f2i', from, to, [clamped]));
}

/** A word from 0 to `count - 1`, where `count` is a power of two. */
export const generateIndex = (scope: ExpressionScope, count: number, depth: number, random: SeededRandom): ModelExpr =>
  applyUniform('and', scope.word, generateExpression(scope, scope.word, depth, random), literal(scope.word, count - 1));

function generatePointer(scope: ExpressionScope, random: SeededRandom): ModelExpr {
  const known = random.pickKeyed(scope.locals.filter(({ sort }) => sort === 'pointer'));
  const offset = random.nextInt(POINTER_RANGE / 8) * 8 + (random.nextBoolean(0.2) ? random.nextInt(8) : 0);
  if (random.nextBoolean(0.7) && known !== undefined) return known;
  const base = random.nextBoolean(0.1) ? createArenaAlias(scope.word) : arena;
  return applyUniform('add', scope.word, base, literal(scope.word, offset));
}

/** An address in the forms that addressing modes match, followed by at least 64 accessible bytes. */
export function generateAddress(scope: ExpressionScope, depth: number, random: SeededRandom): ModelExpr {
  const { word } = scope;
  let sum = generatePointer(scope, random);
  if (depth > 0 && random.nextBoolean(0.5)) {
    const position = generateIndex(scope, 16, depth - 1, random.fork());
    const shift = random.nextInt(5);
    const scaled = random.nextBoolean(0.5)
      ? applyUniform('shl', word, position, literal(word, shift))
      : applyUniform('mul', word, position, literal(word, 1 << shift));
    sum = random.nextBoolean(0.8) ? applyUniform('add', word, sum, scaled) : applyUniform('add', word, scaled, sum);
  }
  const offset = random.nextInt(8) * random.pick([1, 8]);
  if (random.nextBoolean(0.4)) return sum;
  return random.nextBoolean(0.8)
    ? applyUniform('add', word, sum, literal(word, offset))
    : applyUniform('sub', word, sum, literal(word, -offset));
}

function generateLeaf(scope: ExpressionScope, type: Type, random: SeededRandom): ModelExpr {
  const numbers = scope.locals.filter(({ sort }) => isType(sort));
  const same = random.pickKeyed(numbers.filter(({ sort }) => sort === type));
  const other = random.pickKeyed(numbers);
  const roll = random.nextInt(10);
  if (roll < 2) return literal(type, generateConstantBits(type, random));
  if (roll < 8 && same !== undefined) return same;
  if ((roll % 2 === 0 || (scope.rarelyLoads && random.nextBoolean(0.8))) && other !== undefined)
    return generateConversion(other, other.sort as Type, type, random);
  return load(type, generateAddress(scope, 0, random));
}

function generateOperands(
  scope: ExpressionScope,
  types: readonly Type[],
  depth: number,
  random: SeededRandom,
): ModelExpr[] {
  const streams = types.map(() => random.fork());
  const terms = types.map((type, position) =>
    generateExpression(scope, type, streams[position].nextBoolean(0.6) ? depth - 1 : 0, streams[position]),
  );
  // Back ends have many special cases for a constant on the right, and for the same value twice.
  const roll = random.nextInt(20);
  if (terms.length === 2 && roll < 5) terms[1] = literal(types[1], generateConstantBits(types[1], random));
  else if (types[0] === types[1] && roll === 5) terms[1] = terms[0];
  return terms;
}

/** A divisor from 1 to 64 in each lane. */
export const toSafeDivisor = (type: Type, divisor: ModelExpr): ModelExpr =>
  applyUniform('add', type, applyUniform('and', type, divisor, splat(type, 63n)), splat(type, 1n));

const commonOperations: readonly Operation[] = ['add', 'sub', 'mul', 'and', 'or', 'xor', 'shl', 'shrl', 'shra'];

function generateArithmetic(scope: ExpressionScope, type: Type, depth: number, random: SeededRandom): ModelExpr {
  const op = random.pick(
    !type.float && random.nextBoolean(0.5) ? commonOperations : getOperations(type, ['uniform', 'shift']),
  );
  const { signatureClass, arity } = operations[op];
  const count = random.nextBoolean(0.7) ? scope.word : pickIntegerType(scope, random);
  const args = generateOperands(
    scope,
    signatureClass === 'shift' ? [type, count] : new Array(arity).fill(type),
    depth,
    random,
  );
  const plain = applyUniform(op, type, ...args);
  // Which NaN a fused multiply-add returns depends on the instruction's form.
  if (arity === 3) return replaceNaN(type, plain);
  if (op !== 'quot' && op !== 'rem' && op !== 'divu' && op !== 'modu') return plain;
  return guardLazily(plain, applyUniform(op, type, args[0], toSafeDivisor(type, args[1])));
}

/** A word that is 0 or 1. */
export function generateComparison(scope: ExpressionScope, depth: number, random: SeededRandom): ModelExpr {
  const type = pickScalarType(scope, random);
  const op = random.pick(getOperations(type, ['compare']));
  return apply(op, type, scope.word, generateOperands(scope, [type, type], depth, random));
}

function generateLaneOperation(scope: ExpressionScope, type: Type, depth: number, random: SeededRandom): ModelExpr {
  const [a, b, lane] = generateOperands(scope, [type, type, getLaneType(type)], depth, random);
  if (random.nextBoolean(0.5)) {
    const indices = Array.from({ length: type.lanes }, () => literal(bits32, random.nextInt(2 * type.lanes)));
    return applyUniform('shuffle', type, a, b, ...indices);
  }
  const position = random.nextBoolean(0.5)
    ? literal(bits32, random.nextInt(type.lanes))
    : generateIndex(scope, type.lanes, 0, random);
  return applyUniform('insert', type, a, lane, position);
}

export function generateExpression(scope: ExpressionScope, type: Type, depth: number, random: SeededRandom): ModelExpr {
  if (depth <= 0) return generateLeaf(scope, type, random);
  const roll = random.nextInt(20);
  const from = random.nextBoolean(0.7)
    ? random.pick(scope.types)
    : random.pick([getIntType(8 << random.nextInt(4)), getFloatType(32), getFloatType(64)]);
  if (roll < 12) return generateArithmetic(scope, type, depth, random);
  if (roll < 13) return load(type, generateAddress(scope, depth, random));
  if (roll < 16 && type.lanes > 1) return generateLaneOperation(scope, type, depth, random);
  if (roll < 15) return generateConversion(generateComparison(scope, depth, random.fork()), scope.word, type, random);
  const source = generateExpression(scope, from, depth - 1, random.fork());
  if (from.lanes === 1 || roll < 18) return generateConversion(source, from, type, random);
  const lane = apply('extract', from, getLaneType(from), [source, generateIndex(scope, from.lanes, 0, random.fork())]);
  return generateConversion(lane, getLaneType(from), type, random);
}

export function generateValue(scope: ExpressionScope, sort: ValueSort, depth: number, random: SeededRandom): ModelExpr {
  if (isType(sort)) return generateExpression(scope, sort, depth, random);
  if (sort === 'box') return random.pickKeyed(scope.locals.filter((each) => each.sort === sort)) ?? scope.nil;
  if (depth === 0) return generatePointer(scope, random);
  return applyUniform('add', scope.word, arena, generateIndex(scope, POINTER_RANGE, depth - 1, random));
}

/** The condition of an `if`. Its value is zero for false. */
export function generateCondition(scope: ExpressionScope, depth: number, random: SeededRandom): ModelExpr {
  const roll = depth < 2 ? 9 : random.nextInt(10);
  if (roll > 2) return generateComparison(scope, Math.max(depth, 1), random);
  const [a, b] = [random.fork(), random.fork()].map((stream) => generateCondition(scope, depth - 1, stream));
  if (roll === 0) return { text: () => `!(${a.text()})`, evaluate: (frame) => BigInt(a.evaluate(frame) === 0n) };
  if (roll === 1)
    return { text: () => `(${a.text()} && ${b.text()})`, evaluate: (frame) => a.evaluate(frame) && b.evaluate(frame) };
  return { text: () => `(${a.text()} || ${b.text()})`, evaluate: (frame) => a.evaluate(frame) || b.evaluate(frame) };
}

/** Terms of type bits64 that together contain all bits of `term`. A box has none: it is observed by unpacking it. */
export function toHashInputs(scope: ExpressionScope, term: ModelExpr, sort: ValueSort): ModelExpr[] {
  if (sort === 'box') return [];
  if (sort === 'pointer') return toHashInputs(scope, applyUniform('sub', scope.word, term, arena), scope.word);
  if (sort.lanes > 1)
    return Array.from({ length: sort.lanes }, (_, lane) =>
      toHashInputs(scope, apply('extract', sort, getLaneType(sort), [term, literal(bits32, lane)]), getLaneType(sort)),
    ).flat();
  const bits = getIntType(sort.bits);
  const pattern = sort.float ? apply('bitcast', sort, bits, [toObservable(sort, term)]) : term;
  return [bits === bits64 ? pattern : apply('zx', bits, bits64, [pattern])];
}
