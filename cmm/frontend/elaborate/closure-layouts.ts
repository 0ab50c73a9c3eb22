/** The layout of constructors, functions and thunks: pointers first, and each field in whole words. */

import { address } from '../../ir/construct';
import type { Address } from '../../ir/ir';
import type { Type } from '../../ir/types';
import { getClosureName, getFieldType, resolveType } from '../infer/scope';
import { getSlotBytes } from '../layout/convention';
import type { ModuleOutput } from '../layout/output';
import type * as Ast from '../syntax/ast';

export interface ClosureField {
  readonly binder: Ast.Binder;
  readonly type: Type;
  readonly gc: boolean;
  /** In bytes from the start of the closure. */
  readonly offset: number;
}

export interface ClosureLayout {
  /** In declaration order. */
  readonly fields: readonly ClosureField[];
  readonly pointerCount: number;
  readonly nonPointerCount: number;
  readonly bytes: number;
}

export const getTagMask = (word: Type): number => word.bytes - 1;

export const getArity = ({ params }: Ast.FunctionDeclaration): number => Math.max(1, params.length);

/** The tag in the low bits of a pointer to a closure of `shape`. */
export function getPointerTag(shape: Ast.ShapeDeclaration, word: Type): number {
  if (shape.kind === 'constructor') return Math.min(shape.tag + 1, getTagMask(word));
  return shape.kind === 'function' && getArity(shape) <= getTagMask(word) ? getArity(shape) : 0;
}

export function computeClosureLayout(shape: Ast.ShapeDeclaration, { word, headerBytes }: ModuleOutput): ClosureLayout {
  // A thunk has a word for its result.
  const start = headerBytes + (shape.kind === 'thunk' ? word.bytes : 0);
  const pointerCount = shape.fields.filter((field) => getFieldType(field) === 'gcptr').length;
  const nextOffset = { pointer: start, other: start + pointerCount * word.bytes };
  const fields = shape.fields.map((binder) => {
    const gc = getFieldType(binder) === 'gcptr';
    const type = resolveType(getFieldType(binder), word);
    const offset = nextOffset[gc ? 'pointer' : 'other'];
    nextOffset[gc ? 'pointer' : 'other'] += getSlotBytes(type, word);
    return { binder, type, gc, offset };
  });
  // The collector needs a word for the forwarding address.
  const bytes = nextOffset.other + (shape.kind === 'constructor' && fields.length === 0 ? word.bytes : 0);
  return { fields, pointerCount, nonPointerCount: (bytes - start) / word.bytes - pointerCount, bytes };
}

/** The tagged pointer to a static closure of a shape. */
export const getStaticPointer = (
  output: ModuleOutput,
  owner: Ast.ShapeDeclaration | Ast.StaticClosureDeclaration,
  shape: Ast.ShapeDeclaration | undefined,
): Address =>
  address(
    output.word,
    output.symbols.getSymbol(getClosureName(owner)),
    shape === undefined ? 0 : getPointerTag(shape, output.word),
  );
