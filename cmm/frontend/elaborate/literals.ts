/** Converts a numeric literal to its bit pattern at its inferred type. */
import { literal } from '../../ir/construct';
import { fromFloat, integerToFloat, rationalToFloat } from '../../ir/floats';
import type { Literal } from '../../ir/ir';
import { evaluateOperation } from '../../ir/operations';
import { getLaneType, type Type } from '../../ir/types';
import type * as Ast from '../syntax/ast';

/** Beyond this power of ten, a number of any permitted length is zero or infinite. */
const MAX_DECIMAL_EXPONENT = 2000;

function parseDecimalBits(text: string, type: Type): bigint {
  const parts = type.bits === 32 && /^([-+]?)(\d+)\.?(\d*)(?:e([-+]?\d+))?$/i.exec(text);
  if (!parts) return fromFloat(Number(text), type);
  // Going through a double would round twice.
  const [, sign, integerDigits, fraction, power = '0'] = parts;
  const exponent = Math.max(-MAX_DECIMAL_EXPONENT, Math.min(MAX_DECIMAL_EXPONENT, Number(power) - fraction.length));
  const [digits, scale] = [BigInt(integerDigits + fraction), 10n ** BigInt(Math.abs(exponent))];
  const magnitude = exponent < 0 ? rationalToFloat(digits, scale, type) : rationalToFloat(digits * scale, 1n, type);
  return sign === '-' ? magnitude | (1n << 31n) : magnitude;
}

/** Whether `value` is a signed or an unsigned integer of `bitCount` bits. */
export const fitsBits = (value: bigint, bitCount: number): boolean =>
  BigInt.asUintN(bitCount, value) === value || BigInt.asIntN(bitCount, value) === value;

/** Returns undefined if the value does not fit `type`. A literal with a type annotation is truncated, as in GHC. */
export function elaborateLiteral(node: Ast.IntLiteral | Ast.FloatLiteral, type: Type): Literal | undefined {
  const lane = getLaneType(type);
  let bits: bigint;
  if (node.kind === 'float') {
    if (!type.float) return undefined;
    bits = parseDecimalBits(node.text, lane);
  } else if (node.hex && node.type !== undefined) {
    return literal(type, node.value);
  } else if (type.float && !node.hex) {
    bits = integerToFloat(node.value, lane);
  } else {
    bits = node.value;
    if (!fitsBits(bits, lane.bits) && node.type === undefined) return undefined;
  }
  return literal(type, type.lanes === 1 ? bits : (evaluateOperation('broadcast', [bits], lane, type) as bigint));
}
