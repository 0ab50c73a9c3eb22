/** The words that GHC's profiling runtime adds to closures. Without profiling, no code is generated. */

import { getAbiConstant } from '../../abi';
import { apply, literal, load, store } from '../../ir/construct';
import type { Expr, Stmt } from '../../ir/ir';
import { bits32, bits64, type Type } from '../../ir/types';
import { addOffset, convertValue } from '../layout/fold';
import type { ModuleOutput } from '../layout/output';

export const getCostCentreAddress = (closure: Expr): Expr => addOffset(closure, closure.type.bytes);

/** The LDV word holds the eras of the closure's creation and last use, and above them a bit that is set once it is used. */
const getLdvWordAddress = (closure: Expr): Expr => addOffset(closure, 2 * closure.type.bytes);

const getEraBitCount = (word: Type): bigint => (word.bits === 64 ? 30n : 15n);

export const loadEra = (output: ModuleOutput): Expr =>
  convertValue(load(bits32, output.getAddress('era')), output.word);

export function recordCreation(output: ModuleOutput, closure: Expr): Stmt {
  const { word } = output;
  return store(getLdvWordAddress(closure), apply(word, 'shl', [loadEra(output), literal(word, getEraBitCount(word))]));
}

export function recordUse(output: ModuleOutput, closure: Expr): Stmt {
  const { word } = output;
  const bits = getEraBitCount(word);
  const created = apply(word, 'and', [
    load(word, getLdvWordAddress(closure)),
    literal(word, ((1n << bits) - 1n) << bits),
  ]);
  const used = apply(word, 'or', [loadEra(output), literal(word, 1n << (2n * bits))]);
  return store(getLdvWordAddress(closure), apply(word, 'or', [created, used]));
}

export function writeHeader(output: ModuleOutput, closure: Expr, info: Expr, costCentre: Expr): Stmt[] {
  const profile = output.abi.profiling
    ? [store(getCostCentreAddress(closure), costCentre), recordCreation(output, closure)]
    : [];
  return [store(closure, info), ...profile];
}

/** Charges `words` to `costCentre`, excluding the two words of the profiling header. */
export function chargeAllocation({ abi }: ModuleOutput, words: Expr, costCentre: Expr): Stmt[] {
  if (!abi.profiling) return [];
  const total = addOffset(costCentre, getAbiConstant(abi, 'OFFSET_CostCentreStack_mem_alloc'));
  return [store(total, apply(bits64, 'add', [load(bits64, total), convertValue(addOffset(words, -2), bits64)]))];
}
