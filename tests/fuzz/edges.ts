/** The edge cases of arithmetic, as the bit patterns of literals. */
import { fromFloat } from '../../cmm/ir/floats';
import type { Type } from '../../cmm/ir/types';

function getIntegerEdgeValues({ bits }: Type): bigint[] {
  const small = [0n, 1n, 2n, 3n, 7n, 10n, 31n, 32n, 33n, 63n, 64n, 65n];
  // Immediate fields end at these powers, and so do the significands of floats.
  const powers = [7, 8, 12, 15, 16, 24, 31, 32, 53, 63].filter((power) => power < bits);
  const near = powers.flatMap((power) => [-1n, 0n, 1n].map((step) => (1n << BigInt(power)) + step));
  // The last two round differently when converted to a float32 by way of a float64.
  const patterns = [0x5555555555555555n, 0x0123456789abcdefn, 0x4000004000000001n, 0x8000008000000001n];
  return [...[...small, ...near].flatMap((value) => [value, -value]), ...patterns].map((v) => BigInt.asIntN(bits, v));
}

function getFloatEdgeValues(type: Type): bigint[] {
  const sign = 1n << BigInt(type.bits - 1);
  const infinity = fromFloat(Infinity, type);
  const plain = [0, 0.1, 0.5, 1, 1.5, 3, 127.5, 128, 32768, 2 ** 24, 2 ** 31, 2 ** 32, 2 ** 53, 2 ** 63, 1e30];
  const minNormal = infinity & -infinity;
  const one = fromFloat(1, type);
  const magnitudes = [
    ...plain.map((value) => fromFloat(value, type)),
    ...[1n, minNormal - 1n, minNormal, one - 1n, one + 1n, infinity - 1n, infinity, fromFloat(Number.NaN, type)],
  ];
  return magnitudes.flatMap((bits) => [bits, BigInt.asIntN(type.bits, bits | sign)]);
}

/** For a scalar type. */
export const getEdgeValues = (type: Type): bigint[] => [
  ...new Set(type.float ? getFloatEdgeValues(type) : getIntegerEdgeValues(type)),
];
