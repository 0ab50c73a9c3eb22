/**
 * Note [Binary IR format]
 *
 *     header    `MAGIC`, then as little-endian 32-bit integers: `FORMAT_VERSION`, the index's length and its checksum
 *     index     the checksum of the enumerations below, the target's name, the checksum of the ABI, the procedure count,
 *               and the length and checksum of each chunk
 *     chunks    the symbol table, the string table, each procedure, each data definition
 *
 * A chunk is checked and decoded only when it is requested. Each symbol records the chunk that defines it. Outside the
 * header, integers other than checksums are LEB128, and a list is its length followed by its elements. An expression
 * starts with `payload * EXPR_TAG_COUNT + tag`, so the common ones take one byte. Types that the verifier's invariants
 * determine are omitted.
 */
import { createHash } from 'node:crypto';
import type { Abi } from '../../abi';
import type { Target } from '../../target';
import type { Linkage, StaticItem, Stmt, SymbolKind, Terminator } from '../ir';
import { type MemoryOrdering, type Operation, operations, type Primitive, primitives } from '../operations';
import { attributeKeys } from '../proc-attributes';
import { globalRegisters } from '../registers';
import { bits8, bits16, bits32, bits64, float32, float64, getVectorType, type Type } from '../types';

/** What a module's IR is specific to. */
export interface BinaryIrPlatform {
  readonly target: Target;
  readonly abi: Abi;
}

/** The non-ASCII byte and the line ending detect a transfer in text mode. */
export const MAGIC: Uint8Array = Buffer.from('\x89CMMIR\r\n', 'latin1');

/** Increment it with any change to the encoding or to the meaning of the IR. */
export const FORMAT_VERSION = 1;

export const HEADER_BYTES: number = MAGIC.length + 12;

export const [SYMBOL_CHUNK, STRING_CHUNK, FIRST_DEFINITION_CHUNK] = [0, 1, 2];

export const ExprTag = {
  variable: 0,
  /** A word whose zigzag encoding is the payload. */
  smallLiteral: 1,
  literal: 2,
  address: 3,
  addressWithOffset: 4,
  load: 5,
  apply: 6,
  /** The sum of a word and the small literal in the payload. */
  displacement: 7,
} as const;

export const EXPR_TAG_COUNT = 8;

/** Bounds the recursion of the reader, and of the traversals that follow it. */
export const MAX_EXPR_DEPTH = 1000;

const scalarTypes = [bits64, bits32, bits16, bits8, float64, float32];

/** A value of an enumeration is encoded as its index. */
export const enumerations = {
  type: scalarTypes.concat(
    [128, 256, 512].flatMap((bits) => scalarTypes.map((lane): Type => getVectorType(lane, bits / lane.bits))),
  ),
  operation: Object.keys(operations) as Operation[],
  primitive: Object.keys(primitives) as Primitive[],
  ordering: ['relaxed', 'acquire', 'release', 'acq_rel', 'seq_cst'] satisfies MemoryOrdering[],
  linkage: ['local', 'hidden', 'exported', 'imported'] satisfies Linkage[],
  symbolKind: ['code', 'function', 'data'] satisfies SymbolKind[],
  statement: ['assign', 'store', 'prim', 'ccall', 'line', 'unwind'] satisfies Stmt['kind'][],
  terminator: ['goto', 'branch', 'switch', 'jump', 'unreachable'] satisfies Terminator['kind'][],
  likelihood: [undefined, false, true],
  staticItem: ['literal', 'address', 'relative', 'bytes', 'zeros'] satisfies StaticItem['kind'][],
  section: ['data', 'rodata', 'relrodata', 'bss', 'cstring', 'named'] as const,
  infoTable: [undefined, 'raw', 'standard'] as const,
  layout: ['payload', 'selector', 'smallBitmap', 'largeBitmap'] as const,
  extraFields: [undefined, 'constructor', 'function'] as const,
};

/** The first 32 bits of the SHA-256 digest. */
export const computeChecksum = (contents: Uint8Array | string): number =>
  createHash('sha256').update(contents).digest().readUInt32LE();

/** Changes when an operation, a register or an attribute is added, so that this needs no new `FORMAT_VERSION`. */
export const computeEnumerationChecksum = (): number =>
  computeChecksum(JSON.stringify([enumerations, attributeKeys, globalRegisters.map(({ name }) => name)]));

/** The IR contains the runtime's offsets and closure types as literals, so it is valid only for the same constants. */
export const computeAbiChecksum = ({ runtime, profiling, constants }: Abi): number =>
  computeChecksum(JSON.stringify([runtime, profiling, [...constants].sort()]));
