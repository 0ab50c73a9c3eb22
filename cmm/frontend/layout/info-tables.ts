/** Builds the info tables of closures and stack frames, and the strings and large bitmaps that they refer to. */
import { getAbiConstant } from '../../abi';
import { literal } from '../../ir/construct';
import { getMaxSmallBitmapWords, NO_ITEMS } from '../../ir/info-table';
import type { StackBitmap, StandardInfoTable, Sym } from '../../ir/ir';
import type { Type } from '../../ir/types';
import { getSlotBytes } from './convention';
import type { InfoTableBuilder, ModuleOutput } from './output';

/** For each word of a frame, from its top: whether it points to a closure. */
export type PointerBitmap = readonly boolean[];

export const computeBitmap = (values: readonly { type: Type; gc: boolean }[], word: Type): boolean[] =>
  values.flatMap(({ type, gc }) => new Array(getSlotBytes(type, word) / word.bytes).fill(gc));

export type ClosureKind =
  | { readonly kind: 'thunk' }
  | { readonly kind: 'selector'; readonly offset: number }
  | { readonly kind: 'constructor'; readonly tag: number }
  | { readonly kind: 'function'; readonly arity: number; readonly pattern: number }
  | { readonly kind: 'generic'; readonly arity: number; readonly args: PointerBitmap; readonly slowEntry: Sym };

export interface ClosureInfo {
  readonly closureType: number;
  readonly pointerCount: number;
  readonly nonPointerCount: number;
  /** What heap profiles call the closure and its type. */
  readonly description: Uint8Array;
  readonly typeName: Uint8Array;
  readonly details: ClosureKind;
}

export const isLargeBitmap = (bitmap: PointerBitmap, word: Type): boolean =>
  bitmap.length > getMaxSmallBitmapWords(word);

const toNonPointerMask = (bitmap: PointerBitmap): bigint =>
  bitmap.reduceRight((mask, isPointer) => (mask << 1n) | BigInt(!isPointer), 0n);

/** A large bitmap is added to the data of `output`. */
function createStackBitmap(output: ModuleOutput, bitmap: PointerBitmap): StackBitmap {
  const { word } = output;
  if (!isLargeBitmap(bitmap, word))
    return { kind: 'smallBitmap', wordCount: bitmap.length, nonPointerMask: toNonPointerMask(bitmap) };
  const items = [literal(word, bitmap.length)];
  for (let start = 0; start < bitmap.length; start += word.bits)
    items.push(literal(word, toNonPointerMask(bitmap.slice(start, start + word.bits))));
  return { kind: 'largeBitmap', symbol: output.addData('bitmap', 'rodata', items) };
}

/** The default `closureType` is that of an ordinary return point. */
export const createFrameTableBuilder =
  (output: ModuleOutput, bitmap: PointerBitmap, closureType?: number): InfoTableBuilder =>
  (srt) => ({
    kind: 'standard',
    closureType:
      closureType ?? getAbiConstant(output.abi, isLargeBitmap(bitmap, output.word) ? 'RET_BIG' : 'RET_SMALL'),
    layout: createStackBitmap(output, bitmap),
    srt,
    extra: undefined,
    profiling: output.abi.profiling ? { typeName: undefined, description: undefined } : undefined,
    hasNarrowOffsets: false,
    prefix: NO_ITEMS,
  });

function createExtraFields(output: ModuleOutput, { details, description }: ClosureInfo): StandardInfoTable['extra'] {
  switch (details.kind) {
    case 'thunk':
    case 'selector':
      return undefined;
    case 'constructor':
      return { kind: 'constructor', tag: details.tag, description: output.internString(description) };
    case 'function':
      return { kind: 'function', arity: details.arity, argumentPattern: details.pattern, generic: undefined };
    case 'generic': {
      const { arity, args, slowEntry } = details;
      const bitmap = createStackBitmap(output, args);
      const argumentPattern = getAbiConstant(output.abi, bitmap.kind === 'largeBitmap' ? 'ARG_GEN_BIG' : 'ARG_GEN');
      return { kind: 'function', arity, argumentPattern, generic: { bitmap, slowEntry } };
    }
  }
}

export const createClosureTableBuilder =
  (output: ModuleOutput, info: ClosureInfo): InfoTableBuilder =>
  (srt) => {
    const { closureType, details } = info;
    return {
      kind: 'standard',
      closureType,
      layout:
        details.kind === 'selector'
          ? { kind: 'selector', wordOffset: details.offset }
          : { kind: 'payload', pointerCount: info.pointerCount, nonPointerCount: info.nonPointerCount },
      srt: details.kind === 'selector' || details.kind === 'constructor' ? undefined : srt,
      extra: createExtraFields(output, info),
      profiling: output.abi.profiling
        ? { typeName: output.internString(info.typeName), description: output.internString(info.description) }
        : undefined,
      hasNarrowOffsets: false,
      prefix: NO_ITEMS,
    };
  };
