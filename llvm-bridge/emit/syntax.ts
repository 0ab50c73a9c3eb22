/** How names, types and constants are written in LLVM IR. */
import { escapeBytes } from '../../cmm/escape-bytes';
import { fromFloat, toFloat } from '../../cmm/ir/floats';
import { isIntrinsicName } from '../../cmm/ir/operations';
import { float64, getLaneType, type Type } from '../../cmm/ir/types';

const escapeByte = (byte: number): string =>
  byte >= 32 && byte < 127 && byte !== 34 && byte !== 92
    ? String.fromCharCode(byte)
    : `\\${byte.toString(16).padStart(2, '0')}`;
const escapes: readonly string[] = Array.from({ length: 256 }, (_, byte) => escapeByte(byte));

export const quoteBytes = (bytes: Uint8Array): string => `"${escapeBytes(bytes, escapes)}"`;

export const quoteString = (text: string): string => quoteBytes(Buffer.from(text));

/** A leading byte 1 makes LLVM use a name verbatim, so that one like `llvm.used` has no special meaning. */
export function formatGlobalName(name: string): string {
  if (isIntrinsicName(name)) return `@${quoteString(`\x01${name}`)}`;
  return /^[A-Za-z_][\w.]*$/.test(name) ? `@${name}` : `@${quoteString(name)}`;
}

export function formatLlvmType(type: Type): string {
  if (type.lanes > 1) return `<${type.lanes} x ${formatLlvmType(getLaneType(type))}>`;
  if (type.float) return type.bits === 32 ? 'float' : 'double';
  return `i${type.bits}`;
}

/** The suffix that selects an intrinsic's version for a type. */
export const formatOverloadSuffix = (type: Type): string =>
  `${type.lanes > 1 ? `v${type.lanes}` : ''}${type.float ? 'f' : 'i'}${type.bits}`;

export const formatSplat = (type: Type, lane: string): string =>
  type.lanes === 1
    ? lane
    : `<${new Array(type.lanes).fill(`${formatLlvmType(getLaneType(type))} ${lane}`).join(', ')}>`;

export function formatConstant(type: Type, value: bigint): string {
  if (type.lanes > 1) {
    const lane = getLaneType(type);
    const lanes = Array.from({ length: type.lanes }, (_, index) =>
      BigInt.asIntN(type.bits, value >> BigInt(index * type.bits)),
    );
    return `<${lanes.map((bits) => `${formatLlvmType(lane)} ${formatConstant(lane, bits)}`).join(', ')}>`;
  }
  if (!type.float) return value.toString();
  // LLVM writes a float as the double of the same value, which would not preserve every NaN's bits.
  if (type.bits === 32 && Number.isNaN(toFloat(value, type))) return `bitcast (i32 ${value} to float)`;
  const bits = type.bits === 32 ? fromFloat(toFloat(value, type), float64) : value;
  return `0x${BigInt.asUintN(64, bits).toString(16).padStart(16, '0')}`;
}
