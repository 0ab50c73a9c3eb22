/** C's `printf` for integers, characters, strings and floats. Text is in Latin-1, one character for each byte. */
import { toFloat } from '../ir/floats';
import type { Literal } from '../ir/ir';
import { float64, type Type } from '../ir/types';
import type { InterpreterMemory } from './memory';
import { InterpreterTrap } from './termination';

export const decodeLatin1 = (bytes: Uint8Array): string => Buffer.from(bytes).toString('latin1');

/** `magnitude * 10 ** decimalPlaces` to the nearest integer, ties to even. JavaScript's `toFixed` rounds ties up. */
function roundScaled(magnitude: number, decimalPlaces: number): bigint {
  let denominator = 1n;
  let integer = magnitude;
  for (; !Number.isInteger(integer); integer *= 2) denominator *= 2n;
  const numerator = BigInt(integer) * 10n ** BigInt(Math.max(decimalPlaces, 0));
  denominator *= 10n ** BigInt(Math.max(-decimalPlaces, 0));
  const quotient = numerator / denominator;
  const twiceRemainder = (numerator % denominator) * 2n;
  return quotient + (twiceRemainder > denominator ? 1n : twiceRemainder === denominator ? quotient & 1n : 0n);
}

function insertDecimalPoint(digits: bigint, decimalPlaces: number): string {
  const text = digits.toString().padStart(decimalPlaces + 1, '0');
  return decimalPlaces === 0 ? text : `${text.slice(0, -decimalPlaces)}.${text.slice(-decimalPlaces)}`;
}

function formatFloat(magnitude: number, conversion: string, precision: number): string {
  if (!Number.isFinite(magnitude)) return Number.isNaN(magnitude) ? 'nan' : 'inf';
  if (conversion === 'f') return insertDecimalPoint(roundScaled(magnitude, precision), precision);
  const decimalPlaces = conversion === 'g' ? Math.max(precision - 1, 0) : precision;
  let exponent = Number(magnitude.toExponential(40).split('e')[1]);
  if (roundScaled(magnitude, decimalPlaces - exponent).toString().length > decimalPlaces + 1) exponent++;
  const digits = roundScaled(magnitude, decimalPlaces - exponent);
  const suffix = `e${exponent < 0 ? '-' : '+'}${String(Math.abs(exponent)).padStart(2, '0')}`;
  if (conversion === 'e') return insertDecimalPoint(digits, decimalPlaces) + suffix;
  const trimTrailingZeros = (text: string): string => (text.includes('.') ? text.replace(/\.?0*$/, '') : text);
  if (exponent < -4 || exponent > decimalPlaces)
    return trimTrailingZeros(insertDecimalPoint(digits, decimalPlaces)) + suffix;
  return trimTrailingZeros(insertDecimalPoint(digits, decimalPlaces - exponent));
}

export function formatPrintf(memory: InterpreterMemory, word: Type, [format, ...args]: readonly Literal[]): string {
  const lengths: Record<string, number> = { '': 32, hh: 8, h: 16, l: word.bits, z: word.bits, ll: 64 };
  const takeArgument = (directive: string, isCompatible: (type: Type) => boolean): bigint => {
    const arg = args.shift();
    if (arg === undefined) throw new InterpreterTrap(`printf has no argument for ${directive}`);
    if (!isCompatible(arg.type))
      throw new InterpreterTrap(`printf has an argument of type ${arg.type.name} for ${directive}`);
    return arg.value;
  };
  const directives = /%([-+ 0]*)(\d*)(?:\.(\d*))?(hh|h|ll|l|z|)(.?)/gs;
  const text = decodeLatin1(memory.readCString(memory.toAddress(format.value)));
  return text.replace(
    directives,
    (specification, flags: string, width, precision: string | undefined, length, conversion) => {
      const takeInteger = (): bigint =>
        takeArgument(
          specification,
          (type) => !type.float && type.bits >= lengths[length] && type.bits <= Math.max(word.bits, lengths[length]),
        );
      const pad = (sign: string, body: string, zeros: boolean): string => {
        if (flags.includes('-')) return (sign + body).padEnd(Number(width));
        if (zeros && flags.includes('0')) return sign + body.padStart(Number(width) - sign.length, '0');
        return (sign + body).padStart(Number(width));
      };
      const getSignPrefix = (negative: boolean): string =>
        negative ? '-' : (flags.match(/\+/) ?? flags.match(/ /) ?? [''])[0];
      const formatDigits = (sign: string, value: bigint, radix: number): string =>
        pad(sign, value.toString(radix).padStart(Number(precision ?? 0), '0'), precision === undefined);
      switch (conversion) {
        case '%':
          return '%';
        case 'c':
          return pad('', String.fromCharCode(Number(takeInteger() & 0xffn)), false);
        case 's': {
          const address = memory.toAddress(takeArgument(specification, (type) => type === word));
          return pad('', decodeLatin1(memory.readCString(address, Number(precision ?? Infinity))), false);
        }
        case 'd':
        case 'i': {
          const value = BigInt.asIntN(lengths[length], takeInteger());
          return formatDigits(getSignPrefix(value < 0n), value < 0n ? -value : value, 10);
        }
        case 'u':
        case 'o':
        case 'x':
        case 'X': {
          const radix = conversion === 'u' ? 10 : conversion === 'o' ? 8 : 16;
          const formatted = formatDigits('', BigInt.asUintN(lengths[length], takeInteger()), radix);
          return conversion === 'X' ? formatted.toUpperCase() : formatted;
        }
        case 'e':
        case 'f':
        case 'g': {
          const bits = takeArgument(specification, (type) => type === float64);
          const magnitude = Math.abs(toFloat(bits, float64));
          const formatted = formatFloat(magnitude, conversion, Number(precision ?? 6));
          return pad(getSignPrefix(bits < 0n), formatted, Number.isFinite(magnitude));
        }
        default:
          throw new InterpreterTrap(`the interpreter's printf does not support ${specification}`);
      }
    },
  );
}
