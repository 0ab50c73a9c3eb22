/** IEEE 754 arithmetic on bit patterns, rounded once and to nearest. */
import type { Type } from './types';

const scratch = new DataView(new ArrayBuffer(8));

export function toFloat(bits: bigint, type: Type): number {
  if (type.bits === 32) {
    scratch.setInt32(0, Number(BigInt.asIntN(32, bits)));
    return scratch.getFloat32(0);
  }
  scratch.setBigInt64(0, bits);
  return scratch.getFloat64(0);
}

export function fromFloat(value: number, type: Type): bigint {
  if (type.bits === 32) {
    scratch.setFloat32(0, value);
    return BigInt(scratch.getInt32(0));
  }
  scratch.setFloat64(0, value);
  return scratch.getBigInt64(0);
}

const getFloatFormat = (type: Type): { fractionBits: number; minExponent: number } =>
  type.bits === 32 ? { fractionBits: 23, minExponent: -149 } : { fractionBits: 52, minExponent: -1074 };

const isNaNPattern = (bits: bigint, type: Type): boolean => Number.isNaN(toFloat(bits, type));

const getQuietBit = (type: Type): bigint => 1n << BigInt(getFloatFormat(type).fractionBits - 1);

/**
 * Applies `operation` to bit patterns. A NaN result is x86-64's: the first NaN among `args`, quieted, or for an invalid
 * operation the quiet NaN with the sign bit set.
 */
export function applyArithmetic(operation: (...args: number[]) => number, args: readonly bigint[], type: Type): bigint {
  const result = operation(...args.map((bits) => toFloat(bits, type)));
  if (!Number.isNaN(result)) return fromFloat(result, type);
  return (args.find((bits) => isNaNPattern(bits, type)) ?? -getQuietBit(type)) | getQuietBit(type);
}

/** Converts between the two widths. A NaN keeps its sign and the high bits of its payload, and is quieted. */
export function convertFloat(bits: bigint, from: Type, to: Type): bigint {
  if (!isNaNPattern(bits, from)) return fromFloat(toFloat(bits, from), to);
  const [fromFraction, toFraction] = [getFloatFormat(from).fractionBits, getFloatFormat(to).fractionBits];
  const payload = BigInt.asUintN(fromFraction, bits) << BigInt(toFraction - fromFraction);
  return fromFloat(BigInt.asIntN(from.bits, bits) < 0n ? -Infinity : Infinity, to) | payload | getQuietBit(to);
}

/** `1 / bits`, if `type` is a scalar and both are normal powers of two. */
export function getExactReciprocal(bits: bigint, type: Type): bigint | undefined {
  if (type.lanes > 1) return undefined;
  const isPowerOfTwo = (pattern: bigint): boolean => BigInt.asUintN(getFloatFormat(type).fractionBits, pattern) === 0n;
  const value = toFloat(bits, type);
  const reciprocal = fromFloat(1 / value, type);
  return Number.isFinite(value) && value !== 0 && isPowerOfTwo(bits) && isPowerOfTwo(reciprocal)
    ? reciprocal
    : undefined;
}

const getBitLength = (value: bigint): number => value.toString(2).length;

/** The float nearest to a fraction whose denominator is positive. Converting via a double would round twice. */
export function rationalToFloat(numerator: bigint, denominator: bigint, type: Type): bigint {
  if (numerator === 0n) return 0n;
  const { fractionBits, minExponent } = getFloatFormat(type);
  const magnitude = numerator < 0n ? -numerator : numerator;
  const scaleFraction = (shift: number): [bigint, bigint] =>
    shift < 0 ? [magnitude << BigInt(-shift), denominator] : [magnitude, denominator << BigInt(shift)];
  const estimate = getBitLength(magnitude) - getBitLength(denominator);
  const [estimateNumerator, estimateDenominator] = scaleFraction(estimate);
  const exponent = Math.max(
    minExponent,
    (estimateNumerator < estimateDenominator ? estimate - 1 : estimate) - fractionBits,
  );
  const [dividend, divisor] = scaleFraction(exponent);
  const twiceRemainder = (dividend % divisor) * 2n;
  let significand = dividend / divisor;
  if (twiceRemainder > divisor || (twiceRemainder === divisor && significand & 1n)) significand += 1n;
  // Adding the significand with its leading bit carries into the exponent field, which also covers subnormals.
  const bits = (BigInt(exponent - minExponent) << BigInt(fractionBits)) + significand;
  const infinity = fromFloat(Infinity, type);
  const sign = numerator < 0n ? 1n << BigInt(type.bits - 1) : 0n;
  return BigInt.asIntN(type.bits, sign | (bits < infinity ? bits : infinity));
}

export const integerToFloat = (value: bigint, type: Type): bigint => rationalToFloat(value, 1n, type);

/** Rounds `value` towards zero. Returns undefined if the result is outside the signed range of `type`. */
export function truncateFloat(value: number, type: Type): bigint | undefined {
  if (!Number.isFinite(value)) return undefined;
  const integer = BigInt(Math.trunc(value));
  return BigInt.asIntN(type.bits, integer) === integer ? integer : undefined;
}

/** A finite float as a multiple of the smallest subnormal. */
function toSubnormalUnits(bits: bigint, type: Type): bigint {
  const fraction = BigInt(getFloatFormat(type).fractionBits);
  const exponent = BigInt.asUintN(type.bits - 1, bits) >> fraction;
  const fractionField = bits & ((1n << fraction) - 1n);
  const magnitude = exponent === 0n ? fractionField : (fractionField | (1n << fraction)) << (exponent - 1n);
  return BigInt.asIntN(type.bits, bits) < 0n ? -magnitude : magnitude;
}

export function computeFusedMultiplyAdd(a: bigint, b: bigint, c: bigint, type: Type): bigint {
  const [x, y, z] = [a, b, c].map((bits) => toFloat(bits, type));
  if (!Number.isFinite(x) || !Number.isFinite(y) || x === 0 || y === 0) return fromFloat(x * y + z, type);
  if (!Number.isFinite(z)) return fromFloat(z, type);
  const unit = BigInt(-getFloatFormat(type).minExponent);
  const sum = toSubnormalUnits(a, type) * toSubnormalUnits(b, type) + (toSubnormalUnits(c, type) << unit);
  return rationalToFloat(sum, 1n << (2n * unit), type);
}
