/** The contents of a debugging section, for a little-endian machine with 64-bit addresses. */
import type { Sym } from '../ir/ir';

/** A relocated field: 8 bytes for a symbol's address, or 4 for an offset into a debugging section. */
export interface DebugRelocation {
  readonly target: Sym | DebugSection;
  readonly offset: number;
}

export class DebugSection {
  readonly bytes: number[] = [];
  /** By offset in `bytes`. */
  readonly relocations: Map<number, DebugRelocation> = new Map();

  constructor(
    readonly name: string,
    readonly alignment: number = 1,
  ) {}

  appendBytes(...bytes: number[]): void {
    this.bytes.push(...bytes);
  }

  appendInteger(size: number, value: number | bigint): void {
    const bits = BigInt(value);
    for (let index = 0; index < size; index++) this.bytes.push(Number(BigInt.asUintN(8, bits >> BigInt(8 * index))));
  }

  appendUnsignedLeb(value: number): void {
    let rest = value;
    for (; rest >= 128; rest = Math.floor(rest / 128)) this.bytes.push(0x80 | (rest % 128));
    this.bytes.push(rest);
  }

  appendSignedLeb(value: number): void {
    let rest = value;
    for (; rest >= 64 || rest < -64; rest = Math.floor(rest / 128)) this.bytes.push(0x80 | (rest & 0x7f));
    this.bytes.push(rest & 0x7f);
  }

  appendString(text: string): void {
    this.appendBytes(...Buffer.from(text), 0);
  }

  appendReference(target: Sym | DebugSection, offset: number): void {
    this.relocations.set(this.bytes.length, { target, offset });
    this.appendBytes(...new Array(getRelocationSize(target)).fill(0));
  }

  /** Appends a 32-bit length, then the bytes that `emit` appends, padded to `alignment`. */
  appendLengthPrefixed(emit: () => void): void {
    this.appendBytes(0, 0, 0, 0);
    const start = this.bytes.length;
    emit();
    while (this.bytes.length % this.alignment !== 0) this.appendBytes(0);
    const length = this.bytes.length - start;
    for (let index = 0; index < 4; index++) this.bytes[start - 4 + index] = (length >> (8 * index)) & 0xff;
  }
}

export const getRelocationSize = (target: DebugRelocation['target']): number =>
  target instanceof DebugSection ? 4 : 8;
