/** The request and reply protocol of ghc/adapter/Channel.hs. */
import type { Readable } from 'node:stream';
import { WordReader } from './reader';

/** A request from the adapter to create one output file. */
export interface AdapterRequest {
  /** The Haskell module, or the base name of a Cmm file. */
  readonly name: string;
  /** A preprocessed Cmm file to compile, in place of `cmm`, or the file to install. */
  readonly source: string | undefined;
  readonly output: string;
  /** `install` copies `source` to `output`, once all earlier requests with this `name` have succeeded. */
  readonly stage: 'obj' | 'asm' | 'install';
  readonly level: 0 | 1 | 2;
  /** The GHC flags that affect code generation, each in its canonical form: `-g`, `-fPIC`, `-mavx2`. */
  readonly flags: readonly string[];
  /** Raw Cmm, for `decodeModule`. */
  readonly cmm: Uint8Array;
}

export type CompileRequest = AdapterRequest & { readonly stage: 'obj' | 'asm' };

export function readRequest(bytes: Uint8Array): AdapterRequest {
  const reader = new WordReader(bytes);
  return {
    name: reader.readText(),
    source: reader.readText() || undefined,
    output: reader.readText(),
    stage: (['obj', 'asm', 'install'] as const)[reader.readWord()] ?? 'obj',
    level: ([0, 1, 2] as const)[reader.readWord()] ?? 2,
    flags: reader.readList(() => reader.readText()),
    cmm: reader.getRemainingBytes(),
  };
}

const LENGTH_BYTES = 4;

/** Splits `stream` into length-prefixed requests. A truncated request of a killed GHC is dropped. */
export function receiveRequests(stream: Readable, receive: (bytes: Uint8Array) => void): void {
  let buffer = Buffer.alloc(LENGTH_BYTES);
  let isLength = true;
  let filledBytes = 0;
  stream.on('data', (chunk: Buffer) => {
    for (let offset = 0; offset < chunk.length; ) {
      const copiedBytes = chunk.copy(buffer, filledBytes, offset);
      offset += copiedBytes;
      filledBytes += copiedBytes;
      if (filledBytes < buffer.length) return;
      if (!isLength) receive(buffer);
      buffer = Buffer.alloc(isLength ? buffer.readInt32LE() : LENGTH_BYTES);
      isLength = !isLength;
      filledBytes = 0;
    }
  });
}

/** Requests are numbered from 0 in the order of their arrival. */
export const encodeReply = (requestIndex: number, succeeded: boolean): Uint8Array =>
  new Uint8Array(Int32Array.of(requestIndex, Number(succeeded)).buffer);
