/** An address space of regions separated by guard gaps, so that an out-of-bounds access traps. */
import type { Type } from '../ir/types';
import type { Target } from '../target';
import { InterpreterTrap } from './termination';

export interface AllocatedRegion {
  /** For messages: "`table`", "the stack". */
  readonly name: string;
  readonly start: number;
  readonly bytes: Uint8Array;
  readonly data: DataView;
  access: 'write' | 'read' | 'freed';
}

const GUARD_GAP_BYTES = 256;

export const formatAddress = (address: number): string => `0x${address.toString(16)}`;

function readLane(data: DataView, offset: number, bits: number, littleEndian: boolean): bigint {
  if (bits === 64) return data.getBigInt64(offset, littleEndian);
  return BigInt(
    bits === 32
      ? data.getInt32(offset, littleEndian)
      : bits === 16
        ? data.getInt16(offset, littleEndian)
        : data.getInt8(offset),
  );
}

function writeLane(data: DataView, offset: number, bits: number, value: bigint, littleEndian: boolean): void {
  if (bits === 64) data.setBigInt64(offset, value, littleEndian);
  else if (bits === 32) data.setInt32(offset, Number(BigInt.asIntN(32, value)), littleEndian);
  else if (bits === 16) data.setInt16(offset, Number(value & 0xffffn), littleEndian);
  else data.setInt8(offset, Number(value & 0xffn));
}

export class InterpreterMemory {
  /** In ascending order. */
  private readonly regions: AllocatedRegion[] = [];
  private readonly littleEndian: boolean;
  private nextAddress: number;

  constructor(private readonly target: Target) {
    this.littleEndian = !target.bigEndian;
    // Above 4 GB on 64-bit targets, so that an address truncated to 32 bits is invalid.
    this.nextAddress = target.word.bits === 64 ? 2 ** 40 : 2 ** 16;
  }

  /** Zeroed and writable. The byte at `origin` is aligned to exactly `align`, to expose code that assumes more. */
  allocate(name: string, size: number, align: number, origin = 0): AllocatedRegion {
    const start = Math.ceil((this.nextAddress + origin) / (2 * align)) * 2 * align + align - origin;
    const bytes = new Uint8Array(size);
    const region: AllocatedRegion = { name, start, bytes, data: new DataView(bytes.buffer), access: 'write' };
    this.nextAddress = start + size + GUARD_GAP_BYTES;
    if (this.nextAddress > 2 ** this.target.word.bits) throw new InterpreterTrap('the address space is full');
    this.regions.push(region);
    return region;
  }

  /** A word read as an address. */
  toAddress(word: bigint): number {
    return Number(word < 0n ? BigInt.asUintN(this.target.word.bits, word) : word);
  }

  toWord(address: number): bigint {
    return BigInt.asIntN(this.target.word.bits, BigInt(address));
  }

  /** The region that contains `address`, counting half of the guard gap on each side. */
  findNearestRegion(address: number): AllocatedRegion | undefined {
    let low = 0;
    let high = this.regions.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.regions[middle].start - GUARD_GAP_BYTES / 2 <= address) low = middle + 1;
      else high = middle;
    }
    const region = this.regions[low - 1];
    return region !== undefined && address < region.start + region.bytes.length + GUARD_GAP_BYTES / 2
      ? region
      : undefined;
  }

  private checkAccess(address: number, size: number, accessKind: 'read' | 'write'): AllocatedRegion {
    const region = this.findNearestRegion(address);
    if (region === undefined)
      throw new InterpreterTrap(`${accessKind} of ${size} bytes at the invalid address ${formatAddress(address)}`);
    const { name, start, bytes, access } = region;
    if (address < start || address + size > start + bytes.length)
      throw new InterpreterTrap(
        `${accessKind} of ${size} bytes at offset ${address - start} of ${name}, which has ${bytes.length}`,
      );
    if (access === 'freed') throw new InterpreterTrap(`${accessKind} of ${name} after it was freed`);
    if (access === 'read' && accessKind === 'write') throw new InterpreterTrap(`write to ${name}, which is constant`);
    return region;
  }

  /** A view that aliases the memory. */
  getView(address: number, size: number, accessKind: 'read' | 'write'): Uint8Array {
    if (size === 0) return new Uint8Array();
    const { start, bytes } = this.checkAccess(address, size, accessKind);
    return bytes.subarray(address - start, address - start + size);
  }

  load(address: number, type: Type): bigint {
    const { start, data } = this.checkAccess(address, type.bytes, 'read');
    if (type.lanes === 1) return readLane(data, address - start, type.bits, this.littleEndian);
    // Lane 0 comes first in either byte order.
    let vector = 0n;
    for (let offset = type.bytes - type.bits / 8; offset >= 0; offset -= type.bits / 8) {
      const lane = readLane(data, address - start + offset, type.bits, this.littleEndian);
      vector = (vector << BigInt(type.bits)) | BigInt.asUintN(type.bits, lane);
    }
    return BigInt.asIntN(type.bytes * 8, vector);
  }

  store(address: number, type: Type, value: bigint): void {
    const { start, data } = this.checkAccess(address, type.bytes, 'write');
    for (let offset = 0; offset < type.bytes; offset += type.bits / 8)
      writeLane(
        data,
        address - start + offset,
        type.bits,
        offset === 0 ? value : value >> BigInt(offset * 8),
        this.littleEndian,
      );
  }

  /** A C string without its terminator, truncated to `limit` bytes. */
  readCString(address: number, limit = Infinity): Uint8Array {
    const { start, bytes } = this.checkAccess(address, 1, 'read');
    const end = bytes.indexOf(0, address - start);
    const length = (end < 0 ? bytes.length : end) - (address - start);
    if (length < limit) this.checkAccess(address + length, 1, 'read');
    return this.getView(address, Math.min(length, limit), 'read');
  }

  move(to: number, from: number, size: number): void {
    this.getView(to, size, 'write').set(this.getView(from, size, 'read'));
  }

  copy(to: number, from: number, size: number): void {
    if (to !== from && Math.abs(to - from) < size) throw new InterpreterTrap('memcpy between ranges that overlap');
    this.move(to, from, size);
  }

  fill(to: number, byte: bigint, size: number): void {
    this.getView(to, size, 'write').fill(Number(byte & 0xffn));
  }

  compare(left: number, right: number, size: number): bigint {
    return BigInt(Buffer.compare(this.getView(left, size, 'read'), this.getView(right, size, 'read')));
  }
}
