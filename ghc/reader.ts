/** Reads the 32-bit words that ghc/adapter/Buffer.hs writes. */
import { createInputError, DiagnosticError } from '../cmm/diagnostic';

export function throwMalformed(reason: string): never {
  throw new DiagnosticError(createInputError(`malformed serialised Cmm: ${reason}`));
}

export const throwOutOfRange = (kind: string, index: number, count: number): never =>
  throwMalformed(`${kind} index ${index} is out of range (${kind} count: ${count})`);

export class WordReader {
  protected readonly words: Int32Array;
  private readonly memory: Buffer;
  protected wordIndex = 0;

  constructor(bytes: Uint8Array) {
    if (bytes.length % 4 !== 0) throwMalformed(`its length, ${bytes.length} bytes, is not a multiple of 4`);
    const aligned = bytes.byteOffset % 4 === 0 ? bytes : new Uint8Array(bytes);
    this.words = new Int32Array(aligned.buffer, aligned.byteOffset, aligned.length / 4);
    this.memory = Buffer.from(aligned.buffer, aligned.byteOffset, aligned.length);
  }

  readWord(): number {
    if (this.wordIndex >= this.words.length) throwMalformed(`unexpected end of input after ${this.words.length} words`);
    return this.words[this.wordIndex++];
  }

  readFlag(): boolean {
    return this.readWord() !== 0;
  }

  /** A 64-bit integer. It stays a plain number when it fits 32 bits, as nearly all do. */
  readLong(): number | bigint {
    const low = this.readWord();
    const high = this.readWord();
    return high === low >> 31 ? low : (BigInt(high) << 32n) | BigInt(low >>> 0);
  }

  /** The length of a list whose items take at least a word each. */
  readCount(): number {
    const count = this.readWord();
    if (count < 0 || count > this.words.length - this.wordIndex)
      throwMalformed(`list length ${count} exceeds the remaining input`);
    return count;
  }

  readList<T>(readItem: () => T): T[] {
    const items: T[] = [];
    for (let remaining = this.readCount(); remaining > 0; remaining--) items.push(readItem());
    return items;
  }

  /** Skips a byte string, and returns the offset of its end. */
  private skipBytes(): number {
    const size = this.readWord();
    const end = this.wordIndex * 4 + size;
    if (size < 0 || end > this.memory.length) throwMalformed(`string length ${size} exceeds the remaining input`);
    this.wordIndex += (size + 3) >> 2;
    return end;
  }

  readBytes(): Uint8Array {
    return this.memory.subarray(this.wordIndex * 4 + 4, this.skipBytes());
  }

  readText(): string {
    return this.memory.toString('utf8', this.wordIndex * 4 + 4, this.skipBytes());
  }

  /** The unread bytes. */
  getRemainingBytes(): Uint8Array {
    return this.memory.subarray(this.wordIndex * 4);
  }
}
