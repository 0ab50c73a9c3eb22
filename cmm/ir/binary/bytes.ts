/** Reads and writes the integers, strings and lists of the binary IR. */

export class ByteWriter {
  private buffer = Buffer.allocUnsafe(4096);
  length = 0;

  private reserveBytes(count: number): void {
    if (this.length + count <= this.buffer.length) return;
    const larger = Buffer.allocUnsafe(Math.max(this.length + count, this.buffer.length * 2));
    this.buffer.copy(larger, 0, 0, this.length);
    this.buffer = larger;
  }

  writeUnsigned(value: number): void {
    this.reserveBytes(8);
    let rest = value;
    for (; rest >= 128; rest = Math.floor(rest / 128)) this.buffer[this.length++] = 0x80 | (rest % 128);
    this.buffer[this.length++] = rest;
  }

  writeSigned(value: bigint): void {
    let rest = value;
    for (; rest >= 64n || rest < -64n; rest >>= 7n) {
      this.reserveBytes(1);
      this.buffer[this.length++] = 0x80 | Number(rest & 0x7fn);
    }
    this.writeUnsigned(Number(rest) & 0x7f);
  }

  writeUint32(value: number): void {
    this.reserveBytes(4);
    this.length = this.buffer.writeUInt32LE(value, this.length);
  }

  writeFlag(flag: boolean): void {
    this.writeUnsigned(flag ? 1 : 0);
  }

  writeOptionalIndex(index: number | undefined): void {
    this.writeUnsigned(index === undefined ? 0 : index + 1);
  }

  writeEnum<T>(values: readonly T[], value: T): void {
    this.writeUnsigned(getEnumIndex(values, value));
  }

  writeBytes(bytes: Uint8Array): void {
    this.writeUnsigned(bytes.length);
    this.reserveBytes(bytes.length);
    this.buffer.set(bytes, this.length);
    this.length += bytes.length;
  }

  writeString(text: string): void {
    const byteLength = Buffer.byteLength(text);
    this.writeUnsigned(byteLength);
    this.reserveBytes(byteLength);
    this.length += this.buffer.write(text, this.length);
  }

  writeList<T>(elements: readonly T[], writeElement: (element: T) => void): void {
    this.writeUnsigned(elements.length);
    for (let index = 0; index < elements.length; index++) writeElement(elements[index]);
  }

  /** A view of the bytes written since `start`. */
  getBytes(start = 0): Uint8Array {
    return this.buffer.subarray(start, this.length);
  }
}

export function getEnumIndex<T>(values: readonly T[], value: T): number {
  const index = values.indexOf(value);
  if (index < 0) throw new Error(`the binary IR has no encoding for ${JSON.stringify(value)}`);
  return index;
}

/** The largest literal is a vector of 512 bits. */
const MAX_SIGNED_BITS = 512n;

export class ByteReader {
  private offset = 0;

  /** `throwCorrupt` reports invalid input. */
  constructor(
    private readonly buffer: Buffer,
    readonly throwCorrupt: (reason: string) => never,
  ) {}

  /** Returns the offset of the next `count` bytes, and advances past them. */
  private consumeBytes(count: number): number {
    const start = this.offset;
    if (count > this.buffer.length - start)
      this.throwCorrupt(`${count} bytes at offset ${start} exceed its length of ${this.buffer.length}`);
    this.offset += count;
    return start;
  }

  readUnsigned(): number {
    const first = this.buffer[this.offset];
    if (first < 128) {
      this.offset++;
      return first;
    }
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = this.buffer[this.consumeBytes(1)];
      value += (byte & 0x7f) * scale;
      if (!Number.isSafeInteger(value)) this.throwCorrupt(`the integer before offset ${this.offset} exceeds 53 bits`);
      if (byte < 128) return value;
    }
  }

  readSigned(): bigint {
    let value = 0n;
    for (let shift = 0n; shift < MAX_SIGNED_BITS; shift += 7n) {
      const byte = this.buffer[this.consumeBytes(1)];
      value |= BigInt(byte & 0x7f) << shift;
      if (byte < 128) return BigInt.asIntN(Number(shift) + 7, value);
    }
    return this.throwCorrupt(`the integer before offset ${this.offset} exceeds ${MAX_SIGNED_BITS} bits`);
  }

  readUint32(): number {
    return this.buffer.readUInt32LE(this.consumeBytes(4));
  }

  readFlag(): boolean {
    return this.readUnsigned() !== 0;
  }

  readOptionalIndex(): number | undefined {
    const value = this.readUnsigned();
    return value === 0 ? undefined : value - 1;
  }

  /** `values[index]`. `description` names the elements in the error for an index that is out of range. */
  getElement<T>(values: readonly T[], index: number, description: string): T {
    if (index >= values.length) this.throwCorrupt(`${description} ${index} is out of range (count: ${values.length})`);
    return values[index];
  }

  readElement<T>(values: readonly T[], description: string): T {
    return this.getElement(values, this.readUnsigned(), description);
  }

  /** Returns a copy, so that the result does not retain the input. */
  readBytes(): Uint8Array {
    const start = this.consumeBytes(this.readUnsigned());
    return new Uint8Array(this.buffer.subarray(start, this.offset));
  }

  readString(): string {
    const start = this.consumeBytes(this.readUnsigned());
    return this.buffer.toString('utf8', start, this.offset);
  }

  /** Each element consumes at least one byte, so a corrupt length cannot allocate more elements than there are bytes. */
  readList<T>(readElement: (index: number) => T): T[] {
    const elements: T[] = [];
    for (let index = 0, count = this.readUnsigned(); index < count; index++) elements.push(readElement(index));
    return elements;
  }

  expectEnd(): void {
    if (this.offset < this.buffer.length) this.throwCorrupt(`${this.buffer.length - this.offset} bytes follow its end`);
  }
}
