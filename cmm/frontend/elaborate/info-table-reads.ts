/** The expressions that read a closure's info table, which lies just before its code. */

import { apply, literal, load } from '../../ir/construct';
import type { Expr } from '../../ir/ir';
import { getIntType } from '../../ir/types';
import type { InfoTableMacro } from '../infer/signatures';
import { addOffset, convertValue, foldOperation } from '../layout/fold';
import type { ModuleOutput } from '../layout/output';
import { getTagMask } from './closure-layouts';

export const extractPointerTag = (pointer: Expr): Expr =>
  foldOperation(pointer.type, 'and', [pointer, literal(pointer.type, getTagMask(pointer.type))]);

export function expandTableMacro(
  macro: InfoTableMacro,
  argument: Expr,
  { word, abi, standardTableBytes }: ModuleOutput,
): Expr {
  const halfWord = getIntType(word.bits / 2);
  const info = load(word, argument);
  const functionTableBytes = standardTableBytes + (abi.constants.get('SIZEOF_StgFunInfoExtraRev') ?? 0);
  const loadField = (halfWordsFromEnd: number): Expr =>
    load(halfWord, addOffset(argument, standardTableBytes - halfWordsFromEnd * halfWord.bytes));
  switch (macro) {
    case 'ENTRY_CODE':
      return argument;
    case 'INFO_PTR':
    case 'GET_ENTRY':
      return info;
    case 'STD_INFO':
      return addOffset(argument, -standardTableBytes);
    case 'GET_STD_INFO':
      return addOffset(info, -standardTableBytes);
    case 'FUN_INFO':
      return addOffset(argument, -functionTableBytes);
    case 'GET_FUN_INFO':
      return addOffset(info, -functionTableBytes);
    case 'INFO_PTRS':
      return loadField(4);
    case 'INFO_NPTRS':
      return loadField(3);
    case 'INFO_TYPE':
      return loadField(2);
    case 'constructor_tag': {
      const untagged = apply(word, 'and', [argument, literal(word, ~getTagMask(word))]);
      return convertValue(load(halfWord, addOffset(load(word, untagged), -halfWord.bytes)), word);
    }
  }
}
