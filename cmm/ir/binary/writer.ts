/** Writes a module in the binary form: see Note [Binary IR format]. */
import type { Module, Sym } from '../ir';
import { ByteWriter } from './bytes';
import { DefinitionEncoder } from './encode';
import {
  type BinaryIrPlatform,
  computeAbiChecksum,
  computeChecksum,
  computeEnumerationChecksum,
  enumerations,
  FORMAT_VERSION,
  MAGIC,
} from './format';

/** Stops before a non-ASCII character, so that a surrogate pair is never divided. */
function getCommonPrefixLength(first: string, second: string): number {
  let length = 0;
  while (first.charCodeAt(length) < 128 && first.charCodeAt(length) === second.charCodeAt(length)) length++;
  return length;
}

/** Indexed by symbol id: the index, among the procedures and then the data, of the symbol's definition. */
function indexDefinitions({ symbols, procs, data }: Module): (number | undefined)[] {
  const indices = new Array<number | undefined>(symbols.length);
  for (const [index, { blocks }] of procs.entries())
    for (const { entry } of blocks) if (entry !== undefined) indices[entry.symbol.id] = index;
  for (const [index, { symbol }] of data.entries()) indices[symbol.id] = procs.length + index;
  return indices;
}

/** GHC's names share long prefixes, so each name omits the prefix that it shares with the previous one. */
function writeSymbolTable(out: ByteWriter, module: Module, encoder: DefinitionEncoder): void {
  const definitionIndices = indexDefinitions(module);
  let previousName = '';
  out.writeList(module.symbols, ({ id, name, linkage, kind, origin }: Sym) => {
    const prefixLength = getCommonPrefixLength(previousName, name);
    out.writeUnsigned(prefixLength);
    out.writeString(name.slice(prefixLength));
    out.writeEnum(enumerations.linkage, linkage);
    out.writeEnum(enumerations.symbolKind, kind);
    out.writeOptionalIndex(origin === undefined ? undefined : encoder.internString(origin));
    out.writeOptionalIndex(definitionIndices[id]);
    previousName = name;
  });
}

/** `chunks` starts with the symbol table and the string table, followed by `procCount` procedures and then the data. */
export function assembleChunks(
  chunks: readonly Uint8Array[],
  procCount: number,
  { target, abi }: BinaryIrPlatform,
): Uint8Array {
  const index = new ByteWriter();
  index.writeUint32(computeEnumerationChecksum());
  index.writeString(target.name);
  index.writeUint32(computeAbiChecksum(abi));
  index.writeUnsigned(procCount);
  index.writeList(chunks, (chunk) => {
    index.writeUnsigned(chunk.length);
    index.writeUint32(computeChecksum(chunk));
  });
  const header = new ByteWriter();
  for (const field of [FORMAT_VERSION, index.length, computeChecksum(index.getBytes())]) header.writeUint32(field);
  return Buffer.concat([MAGIC, header.getBytes(), index.getBytes(), ...chunks]);
}

/** The chunks of `module`, in the order that `assembleChunks` requires. */
export function encodeChunks(module: Module, { target }: BinaryIrPlatform): Uint8Array[] {
  const out = new ByteWriter();
  const encoder = new DefinitionEncoder(out, target.word);
  const encodeChunk = (write: () => void): Uint8Array => {
    const start = out.length;
    write();
    return out.getBytes(start);
  };
  const procs = module.procs.map((proc) => encodeChunk(() => encoder.writeProc(proc)));
  const data = module.data.map((datum) => encodeChunk(() => encoder.writeData(datum)));
  const symbols = encodeChunk(() => writeSymbolTable(out, module, encoder));
  const strings = encodeChunk(() => out.writeList([...encoder.stringIndices.keys()], (text) => out.writeString(text)));
  return [symbols, strings, ...procs, ...data];
}

/** `module` must satisfy the verifier. Equal modules produce equal bytes. */
export const writeBinaryModule = (module: Module, platform: BinaryIrPlatform): Uint8Array =>
  assembleChunks(encodeChunks(module, platform), module.procs.length, platform);
