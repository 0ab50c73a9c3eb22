/**
 * Note [Integer widths under GHC]
 *
 * GHC does not check widths in Cmm. An operator has the width of its first operand, an untyped literal is a word, and
 * the native code generator uses the low bits of a value that is too wide. The upper bits of one that is too narrow are
 * usually zero. With GHC's runtime, cmmc makes those conversions explicit: it truncates, or extends with zeros.
 *
 * cmmc gives a literal the type of the other operand, so with `bits8 b`, `100 * b` is `bits8` here and a word in GHC.
 * The two agree in their low 8 bits. Where such a value is widened implicitly, the word that GHC computes is used.
 */
import type { Expr } from '../../ir/ir';
import type { Operation } from '../../ir/operations';
import type { Type } from '../../ir/types';
import { convertValue } from '../layout/fold';

/** GHC's integer operations whose result has the width of their first operand. */
export const ghcArithmeticOperations: ReadonlySet<Operation> = new Set<Operation>([
  ...(['add', 'sub', 'mul', 'quot', 'rem', 'divu', 'modu', 'neg'] as const),
  ...(['and', 'or', 'xor', 'com', 'shl', 'shrl', 'shra'] as const),
]);

export class GhcWordValues {
  private readonly wordByNarrowValue = new WeakMap<Expr, Expr>();

  /** Records that GHC computes `wordValue` where cmmc computes `narrowValue`. */
  record(narrowValue: Expr, wordValue: Expr): void {
    this.wordByNarrowValue.set(narrowValue, wordValue);
  }

  /** `value` at the width that it has in GHC. */
  getGhcValue(value: Expr): Expr {
    return this.wordByNarrowValue.get(value) ?? value;
  }

  isWordInGhc(value: Expr): boolean {
    return this.wordByNarrowValue.has(value);
  }

  convertTo(value: Expr, type: Type): Expr {
    return value.type === type ? value : convertValue(this.getGhcValue(value), type);
  }
}
