/** The encodings of the x86-64 instructions that the selector uses. Operands are in Intel's order, sizes in bytes. */
import type { Sym } from '../../cmm/ir/ir';
import { Assembler, CONDITION_ALWAYS, type LabelId, NONE, type TargetEncoding } from '../assembler';
import type { MachineRegister } from '../machine';

export const [RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15] = Array(16).keys();

/** A register, a result of `packMemoryOperand`, or `COMPLEX_MEMORY_OPERAND`. */
export type X86Operand = number;

/** Denotes the operand that `setMemoryOperand` or `setRipRelativeOperand` last stored in the encoder. */
export const COMPLEX_MEMORY_OPERAND = 0x40;
const PACKED = 0x80;
export const isMemoryOperand = (operand: X86Operand): boolean => (operand & (COMPLEX_MEMORY_OPERAND | PACKED)) !== 0;

/** The exclusive bound on the magnitude of a displacement in `packMemoryOperand`. */
export const PACKED_DISPLACEMENT_LIMIT = 1 << 22;

/**
 * Most memory operands are a base register plus a small displacement. Packing these into a number avoids allocation,
 * and lets the allocator spill and reload without overwriting `COMPLEX_MEMORY_OPERAND`.
 */
export const packMemoryOperand = (base: MachineRegister, displacement: number): X86Operand =>
  (displacement << 8) | PACKED | base;

/** The `base` of a RIP-relative operand. */
const RIP = -2;

export const relocationTypes = { PC32: 2, PLT32: 4, ABS32: 10, ABS32S: 11, GOTPCRELX: 41, REX_GOTPCRELX: 42 } as const;

const format: TargetEncoding = {
  machine: 62,
  absolute: { 8: 1, 4: relocationTypes.ABS32, 2: 12, 1: 14 },
  relative: { 8: 24, 4: relocationTypes.PC32, 2: 13, 1: 15 },
  // GNU_PROPERTY_X86_FEATURE_1_AND: indirect branch tracking, and shadow stacks, which Cmm's jumps never touch.
  hardenedProperty: [0xc0000002, 3],
  paddingByte: 0xcc,
  codeAlignment: 8,
};

/** Flipping the lowest bit gives the opposite condition. */
export const conditionCodes = {
  o: 0,
  b: 2,
  ae: 3,
  e: 4,
  ne: 5,
  be: 6,
  a: 7,
  p: 10,
  np: 11,
  l: 12,
  ge: 13,
  le: 14,
  g: 15,
} as const;

/** An opcode is its last byte, a mandatory prefix shifted by 8, these flags, and for a group its digit shifted by 24. */
const [P66, PF2, PF3] = [0x6600, 0xf200, 0xf300];
const ESCAPE = 1 << 16;
const BYTE_SOURCE = 1 << 17;
const GROUP = 1 << 18;
const PREFIX_OR_ESCAPE = 0xff00 | ESCAPE;
const createGroupOpcode = (opcode: number, digit: number): number => opcode | GROUP | (digit << 24);

/** `register, register or memory`. The arithmetic ones also take an immediate. */
export const arithmeticOpcodes = { add: 0x03, or: 0x0b, and: 0x23, sub: 0x2b, xor: 0x33, cmp: 0x3b } as const;

export const toRegisterOpcodes = {
  mov: 0x8b,
  lea: 0x8d,
  imul: ESCAPE | 0xaf,
  bsf: ESCAPE | 0xbc,
  bsr: ESCAPE | 0xbd,
  popcnt: PF3 | ESCAPE | 0xb8,
  tzcnt: PF3 | ESCAPE | 0xbc,
  lzcnt: PF3 | ESCAPE | 0xbd,
} as const;

/** `register or memory, register`. */
export const fromRegisterOpcodes = {
  mov: 0x89,
  test: 0x85,
  xchg: 0x87,
  xadd: ESCAPE | 0xc1,
  cmpxchg: ESCAPE | 0xb1,
} as const;

/** One operand. The shifts count by CL. */
export const unaryOpcodes = {
  not: createGroupOpcode(0xf7, 2),
  neg: createGroupOpcode(0xf7, 3),
  mul: createGroupOpcode(0xf7, 4),
  imul: createGroupOpcode(0xf7, 5),
  div: createGroupOpcode(0xf7, 6),
  idiv: createGroupOpcode(0xf7, 7),
} as const;

export const shiftOpcodes = {
  shl: createGroupOpcode(0xd3, 4),
  shr: createGroupOpcode(0xd3, 5),
  sar: createGroupOpcode(0xd3, 7),
} as const;

/** One operand, whose size the opcode implies. */
export const fixedSizeOpcodes = {
  call: createGroupOpcode(0xff, 2),
  jmp: createGroupOpcode(0xff, 4),
  prefetchnta: createGroupOpcode(ESCAPE | 0x18, 0),
  prefetcht0: createGroupOpcode(ESCAPE | 0x18, 1),
  prefetcht1: createGroupOpcode(ESCAPE | 0x18, 2),
  prefetcht2: createGroupOpcode(ESCAPE | 0x18, 3),
} as const;

/** Each has a form for singles and one for doubles. `cvt` converts to the other one. */
export const scalarOpcodes = {
  mov: 0x10,
  sqrt: 0x51,
  add: 0x58,
  mul: 0x59,
  cvt: 0x5a,
  sub: 0x5c,
  min: 0x5d,
  div: 0x5e,
  max: 0x5f,
} as const;

export const packedOpcodes = { movaps: ESCAPE | 0x28, andps: ESCAPE | 0x54, xorps: ESCAPE | 0x57 } as const;

/** VEX-encoded, in the map 0F38, with the prefix's two-bit code shifted by 8. */
export const bitManipulationOpcodes = { pdep: 0x3f5, pext: 0x2f5 } as const;
export const flaglessShiftOpcodes = { shl: 0x1f7, shr: 0x3f7, sar: 0x2f7 } as const;
/** The 213 forms: `first = second * first + third`. */
export const fmaOpcodes = { fmadd: 0x1a9, fmsub: 0x1ab, fnmadd: 0x1ad, fnmsub: 0x1af } as const;

export const fixedInstructions = {
  cdq: [0x99],
  cqo: [0x48, 0x99],
  lock: [0xf0],
  ud2: [0x0f, 0x0b],
  mfence: [0x0f, 0xae, 0xf0],
  endbr64: [0xf3, 0x0f, 0x1e, 0xfa],
} as const;

/** The SIB byte that RSP and R12 need as bases. */
const NO_INDEX = 0x24;

const fitsByte = (value: number): boolean => value >= -128 && value < 128;
const getScalarPrefix = (size: number): number => (size === 8 ? PF2 : PF3) | ESCAPE;

export class X86Encoder extends Assembler {
  /** The components of `COMPLEX_MEMORY_OPERAND`. */
  base: MachineRegister = NONE;
  index: MachineRegister = NONE;
  private scale = 0;
  private displacement = 0;
  private label: LabelId = NONE;
  private relocation = 0;

  constructor(symbols: readonly Sym[]) {
    super(symbols, format);
  }

  /** `base + (index << scale) + displacement + label`, the last as an absolute address. All three may be `NONE`. */
  setMemoryOperand(
    base: MachineRegister,
    displacement: number,
    index: MachineRegister,
    scale: number,
    label: LabelId,
  ): X86Operand {
    this.base = base;
    this.displacement = displacement;
    this.index = index;
    this.scale = scale;
    this.label = label;
    return COMPLEX_MEMORY_OPERAND;
  }

  /** Relative to the instruction pointer. */
  setRipRelativeOperand(label: LabelId, offset: number, relocation: number): X86Operand {
    this.relocation = relocation;
    return this.setMemoryOperand(RIP, offset, NONE, 0, label);
  }

  /** Any instruction with a ModRM byte. `trailing` is the size of the immediate that the caller adds. */
  private emitInstruction(
    opcode: number,
    size: number,
    register: MachineRegister,
    operand: X86Operand,
    trailing: number,
  ): void {
    let next = this.position;
    if (next > this.limit) this.ensureCapacity(0);
    const { bytes } = this;
    let rex = size === 8 ? 0x48 : 0;
    if (register & 8) rex |= 0x44;
    if (operand & 8) rex |= 0x41;
    else if (operand === COMPLEX_MEMORY_OPERAND) rex |= (this.base >= 8 ? 0x41 : 0) | (this.index >= 8 ? 0x42 : 0);
    if (size >= 4 && (opcode & PREFIX_OR_ESCAPE) === 0) {
      if (rex !== 0) bytes[next++] = rex;
      bytes[next++] = opcode;
    } else {
      if (size === 2) bytes[next++] = 0x66;
      if (opcode & 0xff00) bytes[next++] = opcode >> 8;
      // Without a REX prefix the byte registers 4 to 7 are AH to BH.
      if (operand >= 4 && operand < 8 && (size === 1 || opcode & BYTE_SOURCE)) rex |= 0x40;
      if (size === 1 && register >= 4 && (opcode & GROUP) === 0) rex |= 0x40;
      if (rex !== 0) bytes[next++] = rex;
      if (opcode & ESCAPE) bytes[next++] = 0x0f;
      bytes[next++] = size === 1 ? opcode - 1 : opcode;
    }
    const field = (register & 7) << 3;
    const low = operand & 7;
    const displacement = operand >> 8;
    if ((operand & (COMPLEX_MEMORY_OPERAND | PACKED)) === 0) bytes[next++] = 0xc0 | field | low;
    else if (operand === COMPLEX_MEMORY_OPERAND) {
      this.position = next;
      this.emitAddressingMode(field, trailing);
      return;
    } else {
      let mode = displacement < -128 || displacement > 127 ? 0x80 : 0x40;
      if (displacement === 0 && low !== RBP) mode = 0;
      bytes[next++] = mode | field | low;
      if (low === RSP) bytes[next++] = NO_INDEX;
      if (mode === 0x40) bytes[next++] = displacement;
      else if (mode === 0x80) {
        this.view.setInt32(next, displacement, true);
        next += 4;
      }
    }
    this.position = next;
  }

  /** Emits the ModRM byte, with `field` as its reg bits, and the SIB byte and displacement of the memory operand. */
  private emitAddressingMode(field: number, trailing: number): void {
    const { bytes, base, index, displacement, label } = this;
    if (base === RIP) {
      bytes[this.position++] = field | 5;
      this.emitAddress32(this.relocation, label, displacement - 4 - trailing);
      return;
    }
    let mode = 0x80;
    if (base === NONE) mode = 0;
    else if (label === NONE && fitsByte(displacement)) mode = displacement === 0 && (base & 7) !== RBP ? 0 : 0x40;
    if (index === NONE && base !== NONE && (base & 7) !== RSP) bytes[this.position++] = mode | field | (base & 7);
    else {
      bytes[this.position++] = mode | field | 4;
      bytes[this.position++] =
        (this.scale << 6) | ((index === NONE ? 4 : index & 7) << 3) | (base === NONE ? 5 : base & 7);
    }
    if (mode === 0x40) bytes[this.position++] = displacement;
    else if (label !== NONE) this.emitAddress32(relocationTypes.ABS32S, label, displacement);
    else if (mode === 0x80 || base === NONE) this.emitInt32(displacement);
  }

  private emitAddress32(relocation: number, label: LabelId, offset: number): void {
    this.addFixup(relocation, label, offset);
    this.emitInt32(0);
  }

  private emitImmediate(size: number, value: number): void {
    if (size === 1) this.emitByte(value);
    else if (size === 2) this.emitInt16(value);
    else this.emitInt32(value);
  }

  /** For `arithmeticOpcodes`, `toRegisterOpcodes`, `fromRegisterOpcodes` and, with size 4, `packedOpcodes`. */
  emitBinary(opcode: number, size: number, register: MachineRegister, operand: X86Operand): void {
    this.emitInstruction(opcode, size, register, operand, 0);
  }

  /** For `unaryOpcodes`, `shiftOpcodes` and, with size 4, `fixedSizeOpcodes`. */
  emitUnary(opcode: number, size: number, operand: X86Operand): void {
    this.emitInstruction(opcode, size, opcode >> 24, operand, 0);
  }

  emitArithmeticImmediate(opcode: number, size: number, operand: X86Operand, value: number): void {
    const short = size > 1 && fitsByte(value);
    const length = short ? 1 : Math.min(size, 4);
    this.emitInstruction(GROUP | (short ? 0x83 : 0x81), size, opcode >> 3, operand, length);
    this.emitImmediate(length, value);
  }

  emitTestImmediate(size: number, operand: X86Operand, value: number): void {
    this.emitInstruction(GROUP | 0xf7, size, 0, operand, Math.min(size, 4));
    this.emitImmediate(size, value);
  }

  emitStoreImmediate(size: number, operand: X86Operand, value: number): void {
    this.emitInstruction(GROUP | 0xc7, size, 0, operand, Math.min(size, 4));
    this.emitImmediate(size, value);
  }

  /** These three take a label's absolute address as their immediate, and so are not position-independent. */
  emitStoreAddress(operand: X86Operand, label: LabelId, offset: number): void {
    this.emitInstruction(0xc7, 8, 0, operand, 4);
    this.emitAddress32(relocationTypes.ABS32S, label, offset);
  }

  emitCompareAddress(operand: X86Operand, label: LabelId, offset: number): void {
    this.emitInstruction(0x81, 8, arithmeticOpcodes.cmp >> 3, operand, 4);
    this.emitAddress32(relocationTypes.ABS32S, label, offset);
  }

  emitMoveAddress(to: MachineRegister, label: LabelId, offset: number): void {
    this.emitOpcodeWithRegister(0xb8, 4, to);
    this.emitAddress32(relocationTypes.ABS32, label, offset);
  }

  emitShiftImmediate(opcode: number, size: number, operand: X86Operand, count: number): void {
    this.emitInstruction(GROUP | (count === 1 ? 0xd1 : 0xc1), size, opcode >> 24, operand, count === 1 ? 0 : 1);
    if (count !== 1) this.emitByte(count);
  }

  emitMultiplyImmediate(size: number, to: MachineRegister, operand: X86Operand, value: number): void {
    const length = fitsByte(value) ? 1 : 4;
    this.emitInstruction(length === 1 ? 0x6b : 0x69, size, to, operand, length);
    this.emitImmediate(length, value);
  }

  /** An instruction with its register in the opcode. */
  private emitOpcodeWithRegister(opcode: number, size: number, register: MachineRegister): void {
    if (size === 8 || register & 8) this.emitByte(0x40 | (size === 8 ? 8 : 0) | (register >> 3));
    if (opcode & ESCAPE) this.emitByte(0x0f);
    this.emitByte(opcode | (register & 7));
  }

  /** Emits the shortest encoding that loads `value` and preserves the flags. */
  emitMoveImmediate(to: MachineRegister, value: bigint): void {
    const number = Number(value);
    if (number >= 0 && number <= 0xffffffff) {
      this.emitOpcodeWithRegister(0xb8, 4, to);
      this.emitInt32(number);
    } else if ((number | 0) === number) {
      this.emitInstruction(0xc7, 8, 0, to, 4);
      this.emitInt32(number);
    } else {
      this.emitOpcodeWithRegister(0xb8, 8, to);
      this.emitBigInt64(value);
    }
  }

  /** Sign- or zero-extends an operand of any size to 64 bits. */
  emitExtend(signed: boolean, size: number, to: MachineRegister, operand: X86Operand): void {
    if (size === 8 || (size === 4 && !signed)) this.emitInstruction(toRegisterOpcodes.mov, size, to, operand, 0);
    else if (size === 4) this.emitInstruction(0x63, 8, to, operand, 0);
    else
      this.emitInstruction(
        ESCAPE | (signed ? 0xbe : 0xb6) | (size === 1 ? BYTE_SOURCE : 1),
        signed ? 8 : 4,
        to,
        operand,
        0,
      );
  }

  emitByteSwap(register: MachineRegister): void {
    this.emitOpcodeWithRegister(ESCAPE | 0xc8, 8, register);
  }

  emitPush(register: MachineRegister): void {
    this.emitOpcodeWithRegister(0x50, 4, register);
  }

  emitPop(register: MachineRegister): void {
    this.emitOpcodeWithRegister(0x58, 4, register);
  }

  emitSetCondition(condition: number, to: MachineRegister): void {
    this.emitInstruction(ESCAPE | BYTE_SOURCE | 0x90 | condition, 4, 0, to, 0);
  }

  emitConditionalMove(condition: number, size: number, to: MachineRegister, operand: X86Operand): void {
    this.emitInstruction(ESCAPE | 0x40 | condition, size, to, operand, 0);
  }

  emitScalar(opcode: number, size: number, register: MachineRegister, operand: X86Operand): void {
    this.emitInstruction(getScalarPrefix(size) | opcode, 4, register, operand, 0);
  }

  emitScalarStore(size: number, operand: X86Operand, from: MachineRegister): void {
    this.emitScalar(scalarOpcodes.mov | 1, size, from, operand);
  }

  emitScalarCompare(size: number, register: MachineRegister, operand: X86Operand): void {
    this.emitInstruction((size === 8 ? P66 : 0) | ESCAPE | 0x2e, 4, register, operand, 0);
  }

  /** From and to a signed word. */
  emitIntegerToScalar(size: number, to: MachineRegister, from: MachineRegister): void {
    this.emitInstruction(getScalarPrefix(size) | 0x2a, 8, to, from, 0);
  }

  emitScalarToInteger(size: number, to: MachineRegister, from: MachineRegister): void {
    this.emitInstruction(getScalarPrefix(size) | 0x2c, 8, to, from, 0);
  }

  emitMoveToFloat(to: MachineRegister, from: MachineRegister): void {
    this.emitInstruction(P66 | ESCAPE | 0x6e, 8, to, from, 0);
  }

  emitMoveFromFloat(to: MachineRegister, from: MachineRegister): void {
    this.emitInstruction(P66 | ESCAPE | 0x7e, 8, from, to, 0);
  }

  /** `extra` is the second operand or, for `flaglessShiftOpcodes`, the shift count. */
  emitVex(
    opcode: number,
    size: number,
    register: MachineRegister,
    extra: MachineRegister,
    operand: MachineRegister,
  ): void {
    this.emitByte(0xc4);
    this.emitByte((register & 8 ? 0 : 0x80) | 0x40 | (operand & 8 ? 0 : 0x20) | 2);
    this.emitByte((size === 8 ? 0x80 : 0) | ((~extra & 15) << 3) | (opcode >> 8));
    this.emitByte(opcode);
    this.emitByte(0xc0 | ((register & 7) << 3) | (operand & 7));
  }

  emitFixedInstruction(bytes: readonly number[]): void {
    for (const byte of bytes) this.emitByte(byte);
  }

  /** `inc` and `dec` are a byte shorter, but measured slower. */
  emitAddImmediate(size: number, register: MachineRegister, amount: number): void {
    if (amount === 128) this.emitArithmeticImmediate(arithmeticOpcodes.sub, size, register, -128);
    else if (amount !== 0) this.emitArithmeticImmediate(arithmeticOpcodes.add, size, register, amount);
  }

  /** Emits the shortest encoding that computes the address of `operand` into `to`. It may change the flags. */
  emitEffectiveAddress(size: number, to: MachineRegister, operand: X86Operand): void {
    if (operand !== COMPLEX_MEMORY_OPERAND) {
      if (to === (operand & 15)) this.emitAddImmediate(size, to, operand >> 8);
      else if (operand >> 8 === 0) this.emitInstruction(toRegisterOpcodes.mov, size, to, operand & 15, 0);
      else this.emitInstruction(toRegisterOpcodes.lea, size, to, operand, 0);
      return;
    }
    const { base, index } = this;
    const plainSum = this.label === NONE && this.scale === 0 && this.displacement === 0 && index !== NONE;
    if (plainSum && (to === base || to === index))
      this.emitInstruction(arithmeticOpcodes.add, size, to, to === base ? index : base, 0);
    else this.emitInstruction(toRegisterOpcodes.lea, size, to, operand, 0);
  }

  emitCall(label: LabelId): void {
    this.emitByte(0xe8);
    this.emitAddress32(relocationTypes.PLT32, label, -4);
  }

  override emitLongBranch(condition: number, label: LabelId): void {
    if (condition === CONDITION_ALWAYS) this.emitByte(0xe9);
    else this.emitInt16(0x800f | (condition << 8));
    this.emitAddress32(relocationTypes.PLT32, label, -4);
  }

  protected override emitShortBranch(condition: number, distance: number): void {
    this.bytes[this.position++] = condition === CONDITION_ALWAYS ? 0xeb : 0x70 | condition;
    this.bytes[this.position++] = distance - 2;
  }

  protected override getBranchSize(condition: number, long: boolean): number {
    if (!long) return 2;
    return condition === CONDITION_ALWAYS ? 5 : 6;
  }

  protected override getShortBranchRange(): number {
    return 126;
  }

  override patchField(type: number, position: number, distance: number): boolean {
    if ((type !== relocationTypes.PC32 && type !== relocationTypes.PLT32) || (distance | 0) !== distance) return false;
    this.view.setInt32(position, distance, true);
    return true;
  }
}
