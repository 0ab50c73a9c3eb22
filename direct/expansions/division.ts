/** Division in terms of cheaper or wider operations. */
import type { Apply, Expr } from '../../cmm/ir/ir';
import type { CodeGenerator, OperationSelector } from '../generator';
import { buildBinary, buildUnary, extendToWord, getExactLog2, truncateWord } from './integers';

const getBitLength = (value: bigint): number => value.toString(2).length;

/**
 * The least shift, with its multiplier, for which `n * multiplier >> (64 + shift)` is `n / divisor` for all n up to
 * 2^bits (Granlund and Montgomery, "Division by invariant integers using multiplication").
 */
function computeMagicMultiplier(divisor: bigint, bits: number): [bigint, number] {
  for (let shift = 0; ; shift++) {
    const power = 1n << BigInt(64 + shift);
    const multiplier = power / divisor + 1n;
    if ((multiplier * divisor - power) << BigInt(bits) <= power) return [multiplier, shift];
  }
}

const buildRightShift = (op: 'shrl' | 'shra', value: Expr, count: number): Expr =>
  count === 0 ? value : buildBinary(op, value, count);

function buildUnsignedQuotient(generator: CodeGenerator, dividend: Expr, divisor: bigint, bits: number): Expr {
  const exponent = getExactLog2(divisor);
  if (exponent !== undefined) return buildRightShift('shrl', dividend, exponent);
  if (getBitLength(divisor) === 64) return buildBinary('geu', dividend, divisor);
  const [multiplier, shift] = computeMagicMultiplier(divisor, bits);
  if (getBitLength(multiplier) <= 64)
    return buildRightShift('shrl', buildBinary('mulhiu', dividend, multiplier), shift);
  // The multiplier's 65th bit adds the dividend. Averaging keeps that sum from overflowing.
  const n = generator.evaluateOnce(dividend, 2);
  const high = generator.evaluateOnce(buildBinary('mulhiu', n, multiplier), 2);
  return buildRightShift(
    'shrl',
    buildBinary('add', buildBinary('shrl', buildBinary('sub', n, high), 1), high),
    shift - 1,
  );
}

function buildSignedQuotient(generator: CodeGenerator, dividend: Expr, divisor: bigint, bits: number): Expr {
  if (divisor < 0n) return buildUnary('neg', buildSignedQuotient(generator, dividend, -divisor, bits));
  if (divisor === 1n) return dividend;
  const exponent = getExactLog2(divisor);
  if (exponent !== undefined) {
    const n = generator.evaluateOnce(dividend, 2);
    const bias = buildBinary('shrl', exponent === 1 ? n : buildBinary('shra', n, 63), 64 - exponent);
    return buildBinary('shra', buildBinary('add', bias, n), exponent);
  }
  const [multiplier, shift] = computeMagicMultiplier(divisor, bits - 1);
  // `mulhi` treats a multiplier with its top bit set as negative, which subtracts the dividend from the high half.
  const wraps = getBitLength(multiplier) === 64;
  const n = generator.evaluateOnce(dividend, wraps ? 3 : 2);
  const high = buildBinary('mulhi', n, multiplier);
  return buildBinary(
    'add',
    buildRightShift('shra', wraps ? buildBinary('add', high, n) : high, shift),
    buildBinary('shrl', n, 63),
  );
}

function buildDivisionByConstant(generator: CodeGenerator, { op, type }: Apply, dividend: Expr, divisor: bigint): Expr {
  const signed = op === 'quot' || op === 'rem';
  const constant = signed ? divisor : BigInt.asUintN(64, divisor);
  const quotient = signed ? buildSignedQuotient : buildUnsignedQuotient;
  if (op === 'quot' || op === 'divu') return quotient(generator, dividend, constant, type.bits);
  if (!signed && getExactLog2(constant) !== undefined) return buildBinary('and', dividend, constant - 1n);
  const n = generator.evaluateOnce(dividend, 2);
  return buildBinary('sub', n, buildBinary('mul', quotient(generator, n, constant, type.bits), constant));
}

/** Expands divisions by constants and narrow divisions. `divide` selects the rest, which have 32 or 64 bits. */
export const createDivisionSelector =
  <G extends CodeGenerator>(divide: OperationSelector<G>): OperationSelector<G> =>
  (generator, expr, hint) => {
    const { op, type, args } = expr;
    const signed = op === 'quot' || op === 'rem';
    const [dividend, divisor] = [extendToWord(args[0], signed), extendToWord(args[1], signed)];
    if (divisor.kind === 'literal' && divisor.value !== 0n) {
      return generator.evaluateExpr(
        truncateWord(type, buildDivisionByConstant(generator, expr, dividend, divisor.value)),
        hint,
      );
    }
    return type.bits >= 32
      ? divide(generator, expr, hint)
      : generator.evaluateExpr(buildBinary(op, dividend, divisor), hint);
  };

/**
 * The quotient and remainder of two words by one, where the machine has no such instruction: long division in base
 * 2^32 (Knuth's algorithm D). `leadingZeros` is that of the divisor; it and `divisor` are each evaluated once.
 */
export function buildLongDivision(
  generator: CodeGenerator,
  high: Expr,
  low: Expr,
  divisor: Expr,
  leadingZeros: Expr,
): [Expr, Expr] {
  const shift = generator.evaluateOnce(leadingZeros, 5);
  const normalised = generator.evaluateOnce(buildBinary('shl', divisor, shift), 6);
  const divisorHigh = generator.evaluateOnce(buildBinary('shrl', normalised, 32), 4);
  const divisorLow = generator.evaluateOnce(buildBinary('and', normalised, 0xffffffffn), 2);
  const sharedLow = generator.evaluateOnce(low, 2);
  // Two shifts, because a shift count of 64 is masked to 0.
  const carried = buildBinary('shrl', buildBinary('shrl', sharedLow, 1), buildUnary('com', shift));
  const top = buildBinary('or', buildBinary('shl', high, shift), carried);
  const bottom = generator.evaluateOnce(buildBinary('shl', sharedLow, shift), 2);

  const divideStep = (partial: Expr, nextDigit: Expr): [Expr, Expr] => {
    const rest = generator.evaluateOnce(partial, 3);
    const digit = generator.evaluateOnce(nextDigit, 2);
    const estimate = generator.evaluateOnce(buildBinary('divu', rest, divisorHigh), 3);
    const left = buildBinary('shl', buildBinary('sub', rest, buildBinary('mul', estimate, divisorHigh)), 32);
    const available = generator.evaluateOnce(buildBinary('or', left, digit), 2);
    const needed = generator.evaluateOnce(buildBinary('mul', estimate, divisorLow), 2);
    // `estimate` exceeds the quotient digit by at most 2.
    const isTwoTooLarge = buildBinary('gtu', buildBinary('sub', needed, available), normalised);
    const quotient = generator.evaluateOnce(
      buildBinary('sub', estimate, buildBinary('shl', buildBinary('gtu', needed, available), isTwoTooLarge)),
      2,
    );
    return [
      quotient,
      buildBinary(
        'sub',
        buildBinary('or', buildBinary('shl', rest, 32), digit),
        buildBinary('mul', quotient, normalised),
      ),
    ];
  };
  const [upper, partial] = divideStep(top, buildBinary('shrl', bottom, 32));
  const [lower, remainder] = divideStep(partial, buildBinary('and', bottom, 0xffffffffn));
  return [buildBinary('or', buildBinary('shl', upper, 32), lower), buildBinary('shrl', remainder, shift)];
}
