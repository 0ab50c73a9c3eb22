/**
 * Recovers the structure of an info table that arrives as static items: from GHC, or from `table { … }` in Cmm text.
 * The result always encodes to the same bytes and relocations as those items. See Note [Info table layout].
 */
import type { Target } from '../target';
import { getBitmapShift, getHalfWord, hasInlineSrt, NO_ITEMS } from './info-table';
import type { ClosureClass, InfoTableAbi } from './info-table-abi';
import type { InfoTable, ProfilingFields, StackBitmap, StandardInfoTable, StaticItem, Sym } from './ir';
import { bits32, type Type } from './types';

/** Reads fields from the entry address downwards, because each field determines which ones precede it. */
export class InfoTableDecoder {
  private readonly word: Type;
  private readonly halfWord: Type;

  private items = NO_ITEMS;
  /** The number of `items` that are not consumed yet. */
  private remainingCount = 0;
  /** Cleared when an item does not match the field that is being read. */
  private isStandard = true;
  /** The type of the relative items in word-sized fields, once one has been read. */
  private offsetType: Type | undefined = undefined;

  constructor(
    private readonly target: Target,
    private readonly abi: InfoTableAbi,
  ) {
    this.word = target.word;
    this.halfWord = getHalfWord(target.word);
  }

  /** Returns the unsigned value of the next item, which must be a literal of `type`. */
  private readLiteral(type: Type): bigint {
    const item = this.items[--this.remainingCount];
    if (item?.kind === 'literal' && item.type === type)
      return item.value < 0n ? BigInt.asUintN(type.bits, item.value) : item.value;
    this.isStandard = false;
    return 0n;
  }

  /** Returns two half words by rising address. GHC packs them into one literal. */
  private readHalfWords(): [number, number] {
    const { word, halfWord } = this;
    const item = this.items[this.remainingCount - 1];
    if (item?.kind !== 'literal' || item.type !== word) {
      const second = Number(this.readLiteral(halfWord));
      return [Number(this.readLiteral(halfWord)), second];
    }
    const packed = this.readLiteral(word);
    const low = Number(BigInt.asUintN(halfWord.bits, packed));
    const high = Number(packed >> BigInt(halfWord.bits));
    return this.target.bigEndian ? [high, low] : [low, high];
  }

  /** Returns the symbol of the next item, which must be a relative offset of `type` without an addend. */
  private readRelative(type: Type, base: Sym): Sym {
    const item = this.items[--this.remainingCount];
    if (item?.kind === 'relative' && item.type === type && item.offset === 0 && item.base === base) return item.symbol;
    this.isStandard = false;
    return base;
  }

  /** Reads a word-sized field that holds a relative offset. All such fields of a table must have the same form. */
  private readOffset(base: Sym): Sym {
    const isNarrow = hasInlineSrt(this.target) && this.items[this.remainingCount - 1]?.kind === 'literal';
    const type = isNarrow ? bits32 : this.word;
    this.offsetType ??= type;
    if (this.offsetType !== type || (isNarrow && this.readLiteral(bits32) !== 0n)) this.isStandard = false;
    return this.readRelative(type, base);
  }

  /** As `readOffset`, but the word may be zero. */
  private readOptionalOffset(base: Sym): Sym | undefined {
    const item = this.items[this.remainingCount - 1];
    if (item?.kind !== 'literal' || item.type !== this.word || item.value !== 0n) return this.readOffset(base);
    this.remainingCount--;
    return undefined;
  }

  private readBitmap(isLarge: boolean, base: Sym): StackBitmap {
    if (isLarge) return { kind: 'largeBitmap', symbol: this.readOffset(base) };
    const shift = getBitmapShift(this.word);
    const encoded = this.readLiteral(this.word);
    const wordCount = Number(BigInt.asUintN(shift, encoded));
    return { kind: 'smallBitmap', wordCount, nonPointerMask: encoded >> BigInt(shift) };
  }

  private readLayout(closureClass: ClosureClass, base: Sym): StandardInfoTable['layout'] {
    if (closureClass === 'smallFrame' || closureClass === 'largeFrame')
      return this.readBitmap(closureClass === 'largeFrame', base);
    if (closureClass === 'selector') {
      const wordOffset = Number(this.readLiteral(this.word));
      this.isStandard &&= Number.isSafeInteger(wordOffset);
      return { kind: 'selector', wordOffset };
    }
    const counts = this.readHalfWords();
    return { kind: 'payload', pointerCount: counts[0], nonPointerCount: counts[1] };
  }

  private readProfilingFields(base: Sym): ProfilingFields {
    const description = this.readOptionalOffset(base);
    return { typeName: this.readOptionalOffset(base), description };
  }

  private readStandardTable(base: Sym): StandardInfoTable | undefined {
    const isSrtInline = hasInlineSrt(this.target);
    let srt: Sym | undefined;
    let tagOrSrtFlag = 0;
    if (isSrtInline && this.items[this.remainingCount - 1].kind === 'relative')
      srt = this.readRelative(this.halfWord, base);
    else tagOrSrtFlag = Number(this.readLiteral(this.halfWord));
    const closureType = Number(this.readLiteral(this.halfWord));
    const closureClass = this.abi.closureClasses[closureType];
    if (closureClass === undefined) return undefined;
    const layout = this.readLayout(closureClass, base);
    const profiling = this.abi.hasProfilingFields ? this.readProfilingFields(base) : undefined;
    let extra: StandardInfoTable['extra'];
    if (closureClass === 'constructor') {
      if (srt !== undefined) return undefined;
      extra = { kind: 'constructor', tag: tagOrSrtFlag, description: this.readOffset(base) };
    } else {
      if (tagOrSrtFlag > (isSrtInline ? 0 : 1)) return undefined;
      const patternAndArity = closureClass === 'function' ? this.readHalfWords() : undefined;
      if (tagOrSrtFlag === 1) srt = this.readOffset(base);
      if (patternAndArity !== undefined) {
        const argumentPattern = patternAndArity[0];
        const bitmapKind = this.abi.genericBitmapKinds[argumentPattern];
        if (bitmapKind && !isSrtInline && srt === undefined && this.readLiteral(this.word) !== 0n) return undefined;
        const generic = bitmapKind && {
          bitmap: this.readBitmap(bitmapKind === 'largeBitmap', base),
          slowEntry: this.readOffset(base),
        };
        extra = { kind: 'function', arity: patternAndArity[1], argumentPattern, generic };
      }
    }
    if (!this.isStandard) return undefined;
    const hasNarrowOffsets = this.offsetType !== undefined && this.offsetType !== this.word;
    const prefix = this.remainingCount === 0 ? NO_ITEMS : this.items.slice(0, this.remainingCount);
    return { kind: 'standard', closureType, layout, srt, extra, profiling, hasNarrowOffsets, prefix };
  }

  /** Decodes the `items` that precede the entry `base`. They stay raw if they fit no standard layout. */
  decodeTable(items: readonly StaticItem[], base: Sym): InfoTable | undefined {
    if (items.length === 0) return undefined;
    this.items = items;
    this.remainingCount = items.length;
    this.isStandard = true;
    this.offsetType = undefined;
    return this.readStandardTable(base) ?? { kind: 'raw', items };
  }
}
