/** Checks values against the pointer-kind constraints of the fields and arguments that receive them. */

import type { Expr } from '../../ir/ir';
import { FIRST_LOCAL } from '../../ir/registers';
import type { Type } from '../../ir/types';
import { type AnalysedProc, isHpRelative, isTagOperation, type PointerNode } from '../infer/pointers';
import type { DiagnosticReporter } from './reporter';

function stripPointerTag(value: Expr, word: Type): Expr {
  return value.kind === 'apply' && isTagOperation(value, word) ? stripPointerTag(value.args[0], word) : value;
}

/** A local of the wrong kind may be intentional, so it is a warning. An arithmetic result as a pointer is an error. */
export function checkPointerConstraints(
  { elaborated }: AnalysedProc,
  pointerNodes: readonly PointerNode[],
  word: Type,
  report: DiagnosticReporter,
): void {
  for (const { value: tagged, isPointer, position, description } of elaborated.pointerConstraints) {
    const value = stripPointerTag(tagged, word);
    const node = value.kind === 'variable' ? pointerNodes[value.id - FIRST_LOCAL] : undefined;
    const [[kind, origin] = [], second] = node?.kinds ?? [];
    const note = { position: origin, message: 'it is assigned here' };
    if (!isPointer) {
      if (kind === 'pointer' && second === undefined && value === tagged) {
        report.warn(
          position,
          `${description} is a plain word, so the collector will not update this heap pointer`,
          note,
        );
      }
    } else if (value.kind === 'apply' && !isHpRelative(value) && !['add', 'sub', 'and', 'or'].includes(value.op)) {
      report.error(position, `${description} must point to a closure, but this computes a number`);
    } else if (second === undefined && (kind === 'interior' || kind === 'number')) {
      const actual = kind === 'number' ? 'a plain word' : 'an address inside an object';
      report.warn(position, `${description} must point to a closure, but this is ${actual}`, note);
    }
  }
}
