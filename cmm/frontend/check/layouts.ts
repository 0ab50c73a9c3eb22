/** Checks closures and frames against the layouts that their info tables declare. */

import type { Expr } from '../../ir/ir';
import type { ElaborationContext } from '../elaborate/context';
import { getSlotBytes } from '../layout/convention';
import type * as Ast from '../syntax/ast';
import { type DiagnosticReporter, formatCount } from './reporter';

/** The consequence of an info table that contradicts its closure or frame. */
export const MISREAD_BY_COLLECTOR = 'the collector will misread it if it is live in a collection';

/** Checks that a closure type with a fixed layout, such as `CONSTR_1_1`, matches the word counts of its info table. */
export function checkClosureType(
  report: DiagnosticReporter,
  position: Ast.SourcePosition,
  name: string,
  pointerCount: number,
  nonPointerCount: number,
): void {
  const fixed = /_(\d)_(\d)$/.exec(name);
  if (fixed === null || (Number(fixed[1]) === pointerCount && Number(fixed[2]) === nonPointerCount)) return;
  const describeCounts = (first: number, second: number): string =>
    `${formatCount(first, 'pointer')} and ${formatCount(second, 'other word')}`;
  report.errorUnlessGhc(
    position,
    `${name} has ${describeCounts(Number(fixed[1]), Number(fixed[2]))}, but this table declares ${describeCounts(pointerCount, nonPointerCount)}`,
    MISREAD_BY_COLLECTOR,
  );
}

/**
 * Checks the words that follow the header of a closure on the heap, of a static one, or of a frame. `isPointer`
 * returns undefined for a value that could be either.
 */
export function checkPayloadLayout(
  { layouts, report, output }: ElaborationContext,
  info: string,
  storage: 'heap' | 'static' | 'frame',
  values: readonly Expr[],
  sourceExprs: readonly Ast.Expr[],
  position: Ast.SourcePosition,
  isPointer: (value: Expr) => boolean | undefined,
): void {
  const declared = layouts.get(info);
  if (declared === undefined) return;
  const note = { position: declared.position, message: 'its info table is here' };
  // `new` is not GHC's syntax, so no program for GHC depends on it.
  const reportMismatch = (position: Ast.SourcePosition, problem: string): void => {
    if (storage === 'heap') report.error(position, problem, note);
    else report.errorUnlessGhc(position, problem, MISREAD_BY_COLLECTOR, note);
  };
  if ((declared.kind === 'frame') !== (storage === 'frame')) {
    if (storage !== 'static') reportMismatch(position, `\`${info}\` is the table of a ${declared.kind}`);
    return;
  }
  const { word } = output;
  const sizes = values.map(({ type }) => getSlotBytes(type, word) / word.bytes);
  const total = sizes.reduce((sum, size) => sum + size, 0);
  // A static closure may have link fields after its payload, and a `push` may hold further frames.
  if (total < declared.words.length || (storage === 'heap' && total > declared.words.length)) {
    reportMismatch(
      position,
      `\`${info}\` describes ${formatCount(declared.words.length, 'word')}, but this has ${total}`,
    );
    return;
  }
  let index = 0;
  values.forEach((value, valueIndex) => {
    const [expectsPointer, actualIsPointer] = [
      declared.words[index],
      value.kind === 'literal' ? false : isPointer(value),
    ];
    index += sizes[valueIndex];
    if (expectsPointer === undefined || actualIsPointer === undefined || expectsPointer === actualIsPointer) return;
    const problem = expectsPointer
      ? 'a pointer to a closure here, but this is a number'
      : 'no pointer here, so the collector would miss this one';
    reportMismatch(sourceExprs[valueIndex].position, `\`${info}\` describes ${problem}`);
  });
}
