import { apply, literal } from '../cmm/ir/construct';
import type { Expr } from '../cmm/ir/ir';
import { getIntType, type Type } from '../cmm/ir/types';
import { throwMalformed } from './reader';

/** Makes GHC's implicit conversions explicit: reinterprets `value` as `type`, truncating or zero-extending its bits. */
export function coerceToType(value: Expr, type: Type): Expr {
  const from = value.type;
  if (from === type) return value;
  if (value.kind === 'literal') return literal(type, BigInt.asUintN(from.bytes * 8, value.value));
  if (from.bytes === type.bytes) return apply(type, 'bitcast', [value]);
  if (from.lanes > 1 || type.lanes > 1) throwMalformed(`a ${from.name} is used as a ${type.name}`);
  const resized = apply(getIntType(type.bits), from.bits < type.bits ? 'zx' : 'lobits', [
    coerceToType(value, getIntType(from.bits)),
  ]);
  return coerceToType(resized, type);
}
