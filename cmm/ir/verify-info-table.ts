/** The invariants of a standard info table. */
import type { Target } from '../target';
import { getHalfWord, getMaxSmallBitmapWords, hasInlineSrt } from './info-table';
import type { ClosureClass, InfoTableAbi } from './info-table-abi';
import type { StackBitmap, StandardInfoTable, Sym, SymbolKind } from './ir';

const classByLayout = {
  payload: 'other',
  selector: 'selector',
  smallBitmap: 'smallFrame',
  largeBitmap: 'largeFrame',
} as const;

/** Describes each field of `table` that the runtime would not read as such. */
function findAbiViolations({ closureType, layout, extra, profiling }: StandardInfoTable, abi: InfoTableAbi): string[] {
  const violations: string[] = [];
  const expectedClass = abi.closureClasses[closureType];
  const actualClass: ClosureClass = extra?.kind ?? classByLayout[layout.kind];
  if (expectedClass === undefined) violations.push(`${closureType} is not a closure type`);
  else if (expectedClass !== actualClass)
    violations.push(
      `closure type ${closureType} has the class ${expectedClass}, but the fields are of the class ${actualClass}`,
    );
  if (extra?.kind === 'function') {
    const expectedKind = abi.genericBitmapKinds[extra.argumentPattern] ?? 'no bitmap';
    const actualKind = extra.generic?.bitmap.kind ?? 'no bitmap';
    if (expectedKind !== actualKind)
      violations.push(
        `argument pattern ${extra.argumentPattern} needs ${expectedKind}, but the table has ${actualKind}`,
      );
  }
  if (abi.hasProfilingFields !== (profiling !== undefined))
    violations.push(`the runtime ${abi.hasProfilingFields ? 'needs' : 'has no'} profiling fields`);
  return violations;
}

/** Describes each invariant that `table` violates. Without `abi`, the fields are not checked against the closure type. */
export function findInfoTableViolations(
  table: StandardInfoTable,
  target: Target,
  abi: InfoTableAbi | undefined,
): string[] {
  const { word } = target;
  const { layout, srt, extra, profiling } = table;
  const violations = abi === undefined ? [] : findAbiViolations(table, abi);
  const maxHalfWord = 2 ** getHalfWord(word).bits - 1;
  const checkRange = (field: string, value: number, maxValue = maxHalfWord): boolean => {
    const isValid = Number.isInteger(value) && value >= 0 && value <= maxValue;
    if (!isValid) violations.push(`the ${field} is ${value}, outside the range 0 to ${maxValue}`);
    return isValid;
  };
  // The kind of an imported symbol is only inferred from its uses.
  const checkKind = (field: string, symbol: Sym | undefined, expectedKind: SymbolKind): void => {
    if (symbol !== undefined && symbol.linkage !== 'imported' && symbol.kind !== expectedKind)
      violations.push(`the ${field} \`${symbol.name}\` is ${symbol.kind}, not ${expectedKind}`);
  };
  const checkBitmap = (bitmap: StackBitmap): void => {
    if (bitmap.kind === 'largeBitmap') checkKind('large bitmap', bitmap.symbol, 'data');
    else if (checkRange('word count of a small bitmap', bitmap.wordCount, getMaxSmallBitmapWords(word))) {
      const { nonPointerMask, wordCount } = bitmap;
      if (BigInt.asUintN(wordCount, nonPointerMask) !== nonPointerMask)
        violations.push(`the bitmap mask ${nonPointerMask} does not fit in ${wordCount} bits`);
    }
  };

  checkRange('closure type', table.closureType);
  if (layout.kind === 'payload') {
    checkRange('pointer count', layout.pointerCount);
    checkRange('non-pointer count', layout.nonPointerCount);
  } else {
    if (layout.kind === 'selector') checkRange('selector offset', layout.wordOffset);
    else checkBitmap(layout);
    if (extra !== undefined) violations.push(`a ${extra.kind} has the layout ${layout.kind}, not payload`);
  }
  checkKind('SRT', srt, 'data');
  if (srt !== undefined && (extra?.kind === 'constructor' || layout.kind === 'selector'))
    violations.push(`a ${extra?.kind ?? layout.kind} has the SRT \`${srt.name}\``);
  if (extra?.kind === 'constructor') {
    checkRange('constructor tag', extra.tag);
    checkKind('constructor description', extra.description, 'data');
  } else if (extra !== undefined) {
    checkRange('arity', extra.arity);
    checkRange('argument pattern', extra.argumentPattern);
    checkKind('slow entry', extra.generic?.slowEntry, 'code');
    if (extra.generic !== undefined) checkBitmap(extra.generic.bitmap);
  }
  checkKind('profiling type name', profiling?.typeName, 'data');
  checkKind('profiling description', profiling?.description, 'data');
  if (table.hasNarrowOffsets && !hasInlineSrt(target)) violations.push(`${target.name} has no narrow offsets`);
  return violations;
}
