/**
 * Keeps large byte strings out of LLVM's input and the mangler's, where each byte would be copied as up to four
 * characters at each step. LLVM gets a marker followed by zeros, and the string then overwrites those in the object.
 * That needs no knowledge of the target or the object format.
 */
import { createHash } from 'node:crypto';
import { createInputError, createInternalError, DiagnosticError } from '../cmm/diagnostic';
import { limits } from '../cmm/frontend/syntax/limits';
import type { ByteString, DataDefinition, StaticItem } from '../cmm/ir/ir';
import { getStaticItemsSize } from '../cmm/ir/traverse';

const MIN_LITERAL_BYTES = 4096;

/** A marker is this prefix and the SHA-256 digest of the string. */
const MARKER_PREFIX = Buffer.from('\xffcmmc literal\xff', 'latin1');
const MARKER_BYTES = MARKER_PREFIX.length + 32;

const isLargeLiteral = (item: StaticItem): item is ByteString =>
  item.kind === 'bytes' && item.bytes.length >= MIN_LITERAL_BYTES;

/** Whether a datum may have a marker. LLVM must then not fold loads from it. */
export const mayHaveMarker = (items: readonly StaticItem[]): boolean =>
  items.some(({ kind }) => kind === 'bytes') && getStaticItemsSize(items) >= MIN_LITERAL_BYTES;

/**
 * Replaces each large literal by two items, so that LLVM chooses the same section and layout for a marker and for text.
 */
function replaceLiterals(
  data: readonly DataDefinition[],
  replace: (bytes: Uint8Array) => [StaticItem, StaticItem],
): DataDefinition[] {
  const replaceItem = (item: StaticItem): StaticItem | StaticItem[] => {
    if (!isLargeLiteral(item)) return item;
    // These may go to a section that has no contents in the object.
    return item.bytes.every((byte) => byte === 0) ? { kind: 'zeros', count: item.bytes.length } : replace(item.bytes);
  };
  return data.map((datum) =>
    datum.items.some(isLargeLiteral) ? { ...datum, items: datum.items.flatMap(replaceItem) } : datum,
  );
}

export interface PreparedData {
  readonly data: DataDefinition[];
  /** Completes LLVM's output for `data`, in place. */
  readonly restoreLiterals: (output: Uint8Array) => Uint8Array;
}

/** For IR or assembly that the user gets, which must hold the strings. Throws `DiagnosticError`. */
export function inlineLargeLiterals(input: readonly DataDefinition[]): PreparedData {
  let byteCount = 0;
  const data = replaceLiterals(input, (bytes) => {
    byteCount += bytes.length;
    return [
      { kind: 'bytes', bytes: bytes.subarray(0, MARKER_BYTES) },
      { kind: 'bytes', bytes: bytes.subarray(MARKER_BYTES) },
    ];
  });
  requireTextLimit(byteCount);
  return { data, restoreLiterals: (output) => output };
}

function requireTextLimit(byteCount: number): void {
  if (byteCount <= limits.textLiteralBytes) return;
  const message = `this module has ${byteCount} bytes of strings; the limit for LLVM IR and assembly is ${limits.textLiteralBytes}`;
  throw new DiagnosticError(createInputError(`${message}. Compile it to an object, without saving stages`));
}

/** For an object. */
export function deferLargeLiterals(input: readonly DataDefinition[]): PreparedData {
  const literalsByMarker = new Map<string, Uint8Array>();
  let markerCount = 0;
  const data = replaceLiterals(input, (bytes) => {
    const marker = Buffer.concat([MARKER_PREFIX, createHash('sha256').update(bytes).digest()]);
    literalsByMarker.set(marker.toString('hex'), bytes);
    markerCount++;
    return [
      { kind: 'bytes', bytes: marker },
      { kind: 'zeros', count: bytes.length - MARKER_BYTES },
    ];
  });

  function restoreLiterals(output: Uint8Array): Uint8Array {
    if (markerCount === 0) return output;
    const object = Buffer.from(output.buffer, output.byteOffset, output.length);
    let restoredCount = 0;
    for (let offset = object.indexOf(MARKER_PREFIX); offset >= 0; ) {
      const bytes = literalsByMarker.get(object.toString('hex', offset, offset + MARKER_BYTES));
      // There may be fewer markers, because LLVM drops local data that nothing refers to.
      if (bytes !== undefined && ++restoredCount > markerCount)
        throw new DiagnosticError(
          createInternalError(`the object has more than ${markerCount} markers of large literals`),
        );
      if (bytes !== undefined) object.set(bytes, offset);
      offset = object.indexOf(MARKER_PREFIX, offset + (bytes?.length ?? 1));
    }
    return output;
  }
  return { data, restoreLiterals };
}
