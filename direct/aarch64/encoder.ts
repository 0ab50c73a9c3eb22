/** The encodings of the AArch64 instructions that the selector uses. Sizes are in bytes. */
import type { Sym } from '../../cmm/ir/ir';
import { Assembler, CONDITION_ALWAYS, type LabelId, type TargetEncoding } from '../assembler';
import type { MachineRegister } from '../machine';

export const X16 = 16;
export const X17 = 17;
/** Register 31 is the stack pointer as a base or with an immediate, and zero elsewhere. */
export const SP = 31;
export const ZERO_REGISTER = 31;

const relocationTypes = {
  PREL32: 261,
  ADR_PREL_LO21: 274,
  ADR_PREL_PG_HI21: 275,
  ADD_ABS_LO12_NC: 277,
  JUMP26: 282,
  CALL26: 283,
  ADR_GOT_PAGE: 311,
  LD64_GOT_LO12_NC: 312,
} as const;

const format: TargetEncoding = {
  machine: 183,
  absolute: { 8: 257, 4: 258, 2: 259 },
  relative: { 8: 260, 4: relocationTypes.PREL32, 2: 262 },
  // GNU_PROPERTY_AARCH64_FEATURE_1_AND: branch target identification.
  hardenedProperty: [0xc0000000, 1],
  paddingByte: 0,
  codeAlignment: 8,
};

/** Flipping the lowest bit gives the opposite condition, here and in the conditions that test a register. */
export const conditionCodes = {
  eq: 0,
  ne: 1,
  hs: 2,
  lo: 3,
  mi: 4,
  pl: 5,
  hi: 8,
  ls: 9,
  ge: 10,
  lt: 11,
  gt: 12,
  le: 13,
} as const;

/**
 * A condition may also test a register: it is then `kind | bit << 6 | register << 1 | polarity`, with one of these
 * kinds.
 */
const [WORD_TEST, DOUBLEWORD_TEST, BIT_TEST, ADDRESS] = [0x1000, 0x2000, 0x3000, 0x4000];
const KIND = 0x7000;

export const encodeNonZeroTest = (size: number, register: MachineRegister): number =>
  (size === 8 ? DOUBLEWORD_TEST : WORD_TEST) | (register << 1) | 1;
export const encodeBitTest = (register: MachineRegister, bit: number): number =>
  BIT_TEST | (bit << 6) | (register << 1) | 1;

/** `to, first, second`, the last with an optional shift. The first four also take a 12-bit immediate. */
export const arithmeticOpcodes = { add: 0x0b000000, adds: 0x2b000000, sub: 0x4b000000, subs: 0x6b000000 } as const;
/** Operands as for `arithmeticOpcodes`. These four also take a bit mask as an immediate. */
export const logicalOpcodes = { and: 0x0a000000, orr: 0x2a000000, eor: 0x4a000000, ands: 0x6a000000 } as const;
export const ORN = 0x2a200000;

export const shiftCodes = { lsl: 0, lsr: 1, asr: 2 } as const;
export type ShiftKind = keyof typeof shiftCodes;

/** `to, first, second`. */
export const twoSourceOpcodes = {
  udiv: 0x1ac00800,
  sdiv: 0x1ac00c00,
  lsl: 0x1ac02000,
  lsr: 0x1ac02400,
  asr: 0x1ac02800,
  mul: 0x1b007c00,
} as const;

/** These exist for doublewords only. */
export const multiplyHighOpcodes = { smulh: 0x1b407c00, umulh: 0x1bc07c00 } as const;
export const oneSourceOpcodes = { rbit: 0x5ac00000, rev: 0x5ac00c00, clz: 0x5ac01000 } as const;

export const floatBinaryOpcodes = { fmul: 0x1e200800, fdiv: 0x1e201800, fadd: 0x1e202800, fsub: 0x1e203800 } as const;
export const floatUnaryOpcodes = { fmov: 0x1e204000, fabs: 0x1e20c000, fneg: 0x1e214000, fsqrt: 0x1e21c000 } as const;
export const floatTernaryOpcodes = {
  fmadd: 0x1f000000,
  fmsub: 0x1f008000,
  fnmadd: 0x1f200000,
  fnmsub: 0x1f208000,
} as const;
/** Between a float and a doubleword. `fmov` needs a double. */
export const toFloatOpcodes = { scvtf: 0x9e220000, ucvtf: 0x9e230000, fmov: 0x9e270000 } as const;
export const fromFloatOpcodes = { fcvtzs: 0x9e380000, fmov: 0x9e260000 } as const;

/** Opcodes without the size and addressing mode fields. `loadSigned` sign-extends to a doubleword. */
export const loadStoreOpcodes = {
  store: 0x38000000,
  load: 0x38400000,
  loadSigned: 0x38800000,
  storeFloat: 0x3c000000,
  loadFloat: 0x3c400000,
} as const;

/** `value, [address]`. The exclusive stores put their status in W17. */
export const orderedAccessOpcodes = {
  ldar: 0x08dffc00,
  stlr: 0x089ffc00,
  ldxr: 0x085f7c00,
  ldaxr: 0x085ffc00,
  stxr: 0x08117c00,
  stlxr: 0x0811fc00,
} as const;

/** The large system extensions: `operand, old, [address]`. */
export const atomicOpcodes = {
  ldadd: 0x38200000,
  ldclr: 0x38201000,
  ldeor: 0x38202000,
  ldset: 0x38203000,
  swp: 0x38208000,
} as const;

export const prefetchOperations = { pldl1keep: 0, pldl1strm: 1, pldl2keep: 2, pldl3keep: 4 } as const;

export const fixedInstructions = {
  'dmb ish': 0xd5033bbf,
  'dmb ishld': 0xd50339bf,
  'bti jc': 0xd50324df,
  'brk #1': 0xd4200020,
} as const;

export const indirectBranchOpcodes = { br: 0xd61f0000, blr: 0xd63f0000 } as const;

const getSizeBit = (size: number): number => (size === 8 ? 1 << 31 : 0);
const getPrecisionBit = (size: number): number => (size === 8 ? 1 << 22 : 0);
const log2 = (size: number): number => 31 - Math.clz32(size);

/** Whether `add` and `sub` can take a number's magnitude as their immediate. */
export function isArithmeticImmediate(value: number): boolean {
  const magnitude = Math.abs(value);
  return magnitude < 1 << 12 || (magnitude < 1 << 24 && (magnitude & 0xfff) === 0);
}

const bitMaskCache = new Map<bigint, number | undefined>();

/** The fields N, immr and imms for a doubleword that repeats a rotated run of ones. */
export function encodeBitMask(value: bigint): number | undefined {
  if (!bitMaskCache.has(value)) {
    const digits = BigInt.asUintN(64, value).toString(2).padStart(64, '0');
    const period = (digits + digits).indexOf(digits, 1);
    const element = digits.slice(0, period);
    const ones = element.replaceAll('0', '').length;
    const rotation = (element + element).indexOf('1'.repeat(ones).padStart(period, '0'));
    const fields = (period === 64 ? 1 << 12 : 0) | (rotation << 6) | ((-2 * period) & 63) | (ones - 1);
    bitMaskCache.set(value, period === 1 || rotation < 0 ? undefined : fields);
  }
  return bitMaskCache.get(value);
}

/** The eight bits from which `fmov` makes a float: a sign, three bits of exponent and four of fraction. */
export function encodeFloatImmediate(size: number, bits: bigint): number | undefined {
  const [tail, repeated] = size === 8 ? [48n, 8] : [19n, 5];
  if (BigInt.asUintN(Number(tail), bits) !== 0n) return undefined;
  const head = Number(BigInt.asUintN(8 * size, bits) >> tail);
  const exponent = (head >> 6) & ((2 << repeated) - 1);
  if (exponent !== 1 << repeated && exponent !== (1 << repeated) - 1) return undefined;
  return ((head >> (repeated + 7)) << 7) | (head & 0x7f);
}

export class Aarch64Encoder extends Assembler {
  constructor(symbols: readonly Sym[]) {
    super(symbols, format);
  }

  override emitMappingSymbol(code: boolean): void {
    this.mappingSymbols.push({ name: code ? '$x' : '$d', label: this.bindNewLabel() });
  }

  /** The three register fields of almost every instruction. */
  private emitInstruction(opcode: number, to: MachineRegister, first: MachineRegister, second: MachineRegister): void {
    this.emitInt32(opcode | ((second & 31) << 16) | ((first & 31) << 5) | (to & 31));
  }

  /** For the arithmetic, logical, two-source and multiply-high opcodes and, with `second` 0, the one-source opcodes. */
  emitRegisterForm(
    opcode: number,
    size: number,
    to: MachineRegister,
    first: MachineRegister,
    second: MachineRegister,
  ): void {
    this.emitInstruction(opcode | getSizeBit(size), to, first, second);
  }

  emitShiftedRegisterForm(
    opcode: number,
    size: number,
    to: MachineRegister,
    first: MachineRegister,
    second: MachineRegister,
    shift: ShiftKind,
    amount: number,
  ): void {
    this.emitRegisterForm(opcode | (shiftCodes[shift] << 22) | (amount << 10), size, to, first, second);
  }

  /** A negative immediate turns an addition into a subtraction, and the other way round. */
  emitArithmeticImmediate(
    opcode: number,
    size: number,
    to: MachineRegister,
    from: MachineRegister,
    value: number,
  ): void {
    const magnitude = Math.abs(value);
    const field = magnitude < 1 << 12 ? magnitude : (1 << 12) | (magnitude >> 12);
    const operation = (value < 0 ? opcode ^ 0x40000000 : opcode) & 0x60000000;
    this.emitRegisterForm(operation | 0x11000000 | (field << 10), size, to, from, 0);
  }

  emitLogicalImmediate(opcode: number, to: MachineRegister, from: MachineRegister, mask: number): void {
    this.emitRegisterForm((opcode & 0x60000000) | 0x12000000 | (mask << 10), 8, to, from, 0);
  }

  private emitBitfieldMove(
    signed: boolean,
    size: number,
    to: MachineRegister,
    from: MachineRegister,
    rotation: number,
    top: number,
  ): void {
    this.emitRegisterForm(
      (signed ? 0x13000000 : 0x53000000) | getPrecisionBit(size) | (rotation << 16) | (top << 10),
      size,
      to,
      from,
      0,
    );
  }

  /** Shifts the low `bits` bits of a register, by less than `bits`. */
  emitShiftImmediate(shift: ShiftKind, bits: number, to: MachineRegister, from: MachineRegister, amount: number): void {
    if (shift === 'lsl') this.emitBitfieldMove(false, 8, to, from, -amount & 63, 63 - amount);
    else this.emitBitfieldMove(shift === 'asr', 8, to, from, amount, bits - 1);
  }

  emitExtend(signed: boolean, size: number, to: MachineRegister, from: MachineRegister): void {
    this.emitBitfieldMove(signed, 8, to, from, 0, 8 * size - 1);
  }

  /** Preserves the condition flags. */
  emitMoveImmediate(to: MachineRegister, value: bigint): void {
    const [MOVN, MOVZ, MOVK] = [0x92800000, 0xd2800000, 0xf2800000];
    const small = Number(value);
    if (small >= 0 && small <= 0xffff) {
      this.emitInstruction(MOVZ | (small << 5), to, 0, 0);
      return;
    }
    const halfwords = [0n, 16n, 32n, 48n].map((shift) => Number(BigInt.asUintN(16, value >> shift)));
    const countHalfwords = (pattern: number): number => halfwords.filter((half) => half === pattern).length;
    const fillPattern = countHalfwords(0xffff) > countHalfwords(0) ? 0xffff : 0;
    const mask = countHalfwords(fillPattern) < 3 ? encodeBitMask(value) : undefined;
    if (mask !== undefined) {
      this.emitLogicalImmediate(logicalOpcodes.orr, to, ZERO_REGISTER, mask);
      return;
    }
    const first = Math.max(
      0,
      halfwords.findIndex((half) => half !== fillPattern),
    );
    this.emitInstruction(
      (fillPattern === 0 ? MOVZ : MOVN) | (first << 21) | ((halfwords[first] ^ fillPattern) << 5),
      to,
      0,
      0,
    );
    for (let index = first + 1; index < 4; index++) {
      if (halfwords[index] !== fillPattern)
        this.emitInstruction(MOVK | (index << 21) | (halfwords[index] << 5), to, 0, 0);
    }
  }

  /** `to = addend - first * second`. */
  emitMultiplySubtract(
    size: number,
    to: MachineRegister,
    first: MachineRegister,
    second: MachineRegister,
    addend: MachineRegister,
  ): void {
    this.emitRegisterForm(0x1b008000 | (addend << 10), size, to, first, second);
  }

  emitSelect(condition: number, to: MachineRegister, ifTrue: MachineRegister, ifFalse: MachineRegister): void {
    this.emitRegisterForm(0x1a800000 | (condition << 12), 8, to, ifTrue, ifFalse);
  }

  /** Sets `to` to 1 if `condition` holds, and to 0 otherwise. */
  emitSetCondition(condition: number, to: MachineRegister): void {
    const register = (condition >> 1) & 31;
    let flags = condition;
    if (condition & KIND) {
      if ((condition & KIND) === BIT_TEST) {
        this.emitLogicalImmediate(
          logicalOpcodes.ands,
          ZERO_REGISTER,
          register,
          encodeBitMask(1n << BigInt((condition >> 6) & 63)) as number,
        );
      } else
        this.emitArithmeticImmediate(
          arithmeticOpcodes.subs,
          (condition & KIND) === WORD_TEST ? 4 : 8,
          ZERO_REGISTER,
          register,
          0,
        );
      flags = condition & 1;
    }
    this.emitRegisterForm(0x1a800400 | ((flags ^ 1) << 12), 4, to, ZERO_REGISTER, ZERO_REGISTER);
  }

  /** For `floatBinaryOpcodes` and, with `second` 0, `floatUnaryOpcodes`, `toFloatOpcodes` and `fromFloatOpcodes`. */
  emitFloatForm(
    opcode: number,
    size: number,
    to: MachineRegister,
    first: MachineRegister,
    second: MachineRegister,
  ): void {
    this.emitInstruction(opcode | getPrecisionBit(size), to, first, second);
  }

  emitMultiplyAdd(
    opcode: number,
    size: number,
    to: MachineRegister,
    first: MachineRegister,
    second: MachineRegister,
    addend: MachineRegister,
  ): void {
    this.emitFloatForm(opcode | ((addend & 31) << 10), size, to, first, second);
  }

  /** Converts a single to a double, or a double to a single. */
  emitFloatConversion(fromSize: number, to: MachineRegister, from: MachineRegister): void {
    this.emitFloatForm(fromSize === 8 ? 0x1e224000 : 0x1e22c000, fromSize, to, from, 0);
  }

  emitFloatCompare(size: number, first: MachineRegister, second: MachineRegister): void {
    this.emitFloatForm(0x1e202000, size, 0, first, second);
  }

  emitFloatSelect(
    condition: number,
    size: number,
    to: MachineRegister,
    ifTrue: MachineRegister,
    ifFalse: MachineRegister,
  ): void {
    this.emitFloatForm(0x1e200c00 | (condition << 12), size, to, ifTrue, ifFalse);
  }

  emitMoveFloatImmediate(size: number, to: MachineRegister, immediate: number): void {
    this.emitFloatForm(0x1e201000 | (immediate << 13), size, to, 0, 0);
  }

  /** Replaces the low doubleword of a float register by the number of its set bits. */
  emitPopulationCount(register: MachineRegister): void {
    this.emitInstruction(0x0e205800, register, register, 0);
    this.emitInstruction(0x0e31b800, register, register, 0);
  }

  /** An `offset` that does not fit the immediate field is materialised in X17. */
  emitLoadStore(opcode: number, size: number, value: MachineRegister, base: MachineRegister, offset: number): void {
    const sized = opcode | (log2(size) << 30);
    if (offset >= 0 && offset % size === 0 && offset < size << 12) {
      this.emitInstruction(sized | 0x01000000 | ((offset / size) << 10), value, base, 0);
    } else if (offset >= -256 && offset < 256) this.emitInstruction(sized | ((offset & 0x1ff) << 12), value, base, 0);
    else {
      this.emitMoveImmediate(X17, BigInt(offset));
      this.emitIndexedLoadStore(opcode, size, value, base, X17, false);
    }
  }

  emitIndexedLoadStore(
    opcode: number,
    size: number,
    value: MachineRegister,
    base: MachineRegister,
    index: MachineRegister,
    scaled: boolean,
  ): void {
    this.emitInstruction(opcode | (log2(size) << 30) | 0x00206800 | (scaled ? 0x1000 : 0), value, base, index);
  }

  emitOrderedLoadStore(opcode: number, size: number, value: MachineRegister, address: MachineRegister): void {
    this.emitInstruction(opcode | (log2(size) << 30), value, address, 0);
  }

  emitAtomic(
    opcode: number,
    size: number,
    acquire: boolean,
    release: boolean,
    operand: MachineRegister,
    old: MachineRegister,
    address: MachineRegister,
  ): void {
    this.emitInstruction(
      opcode | (log2(size) << 30) | (acquire ? 1 << 23 : 0) | (release ? 1 << 22 : 0),
      old,
      address,
      operand,
    );
  }

  /** `expected` receives the old value. */
  emitCompareAndSwap(
    size: number,
    acquire: boolean,
    release: boolean,
    expected: MachineRegister,
    desired: MachineRegister,
    address: MachineRegister,
  ): void {
    const order = (acquire ? 1 << 22 : 0) | (release ? 1 << 15 : 0);
    this.emitInstruction(0x08a07c00 | (log2(size) << 30) | order, desired, address, expected);
  }

  emitPrefetch(operation: number, address: MachineRegister): void {
    this.emitInstruction(0xf9800000, operation, address, 0);
  }

  emitIndirectBranch(opcode: number, register: MachineRegister): void {
    this.emitInstruction(opcode, 0, register, 0);
  }

  emitCall(label: LabelId): void {
    this.addFixup(relocationTypes.CALL26, label, 0);
    this.emitInt32(0x94000000);
  }

  /** For a label within a megabyte, in this section. */
  emitNearAddress(to: MachineRegister, label: LabelId): void {
    this.addFixup(relocationTypes.ADR_PREL_LO21, label, 0);
    this.emitInstruction(0x10000000, to, 0, 0);
  }

  emitFarAddress(to: MachineRegister, label: LabelId, offset: number): void {
    this.addFixup(relocationTypes.ADR_PREL_PG_HI21, label, offset);
    this.emitInstruction(0x90000000, to, 0, 0);
    this.addFixup(relocationTypes.ADD_ABS_LO12_NC, label, offset);
    this.emitArithmeticImmediate(arithmeticOpcodes.add, 8, to, to, 0);
  }

  /** Emits the near or the far form, as branch relaxation determines. */
  emitCodeAddress(to: MachineRegister, label: LabelId): void {
    this.emitBranch(ADDRESS | (to << 1), label);
  }

  emitGotLoad(to: MachineRegister, label: LabelId): void {
    this.addFixup(relocationTypes.ADR_GOT_PAGE, label, 0);
    this.emitInstruction(0x90000000, to, 0, 0);
    this.addFixup(relocationTypes.LD64_GOT_LO12_NC, label, 0);
    this.emitLoadStore(loadStoreOpcodes.load, 8, to, to, 0);
  }

  protected override emitShortBranch(condition: number, distance: number): void {
    const register = (condition >> 1) & 31;
    const opposite = (condition & 1) << 24;
    const words = ((distance >> 2) & 0x7ffff) << 5;
    const kind = condition & KIND;
    if (condition === CONDITION_ALWAYS) this.emitInt32(0x14000000 | ((distance >> 2) & 0x3ffffff));
    else if (kind === 0) this.emitInt32(0x54000000 | words | condition);
    else if (kind === ADDRESS) this.emitInt32(0x10000000 | ((distance & 3) << 29) | words | register);
    else if (kind !== BIT_TEST)
      this.emitInt32(0x34000000 | getSizeBit(kind === WORD_TEST ? 4 : 8) | opposite | words | register);
    else {
      const bit = (condition >> 6) & 63;
      this.emitInt32(0x36000000 | ((bit >> 5) << 31) | opposite | ((bit & 31) << 19) | (words & 0x7ffe0) | register);
    }
  }

  override emitLongBranch(condition: number, label: LabelId): void {
    if (condition !== CONDITION_ALWAYS && (condition & KIND) === ADDRESS) {
      this.emitFarAddress((condition >> 1) & 31, label, 0);
      return;
    }
    if (condition !== CONDITION_ALWAYS) this.emitShortBranch(condition ^ 1, 8);
    this.addFixup(relocationTypes.JUMP26, label, 0);
    this.emitInt32(0x14000000);
  }

  protected override getBranchSize(condition: number, long: boolean): number {
    return long && condition !== CONDITION_ALWAYS ? 8 : 4;
  }

  protected override getShortBranchRange(condition: number): number {
    return (condition & KIND) === BIT_TEST ? (1 << 15) - 4 : (1 << 20) - 4;
  }

  override patchField(type: number, position: number, distance: number): boolean {
    let field = distance;
    if (type === relocationTypes.ADR_PREL_LO21) field = ((distance & 3) << 29) | (((distance >> 2) & 0x7ffff) << 5);
    else if (type === relocationTypes.JUMP26 && Math.abs(distance) < 1 << 27) field = (distance >> 2) & 0x3ffffff;
    else if (type !== relocationTypes.PREL32 || (distance | 0) !== distance) return false;
    this.view.setInt32(position, this.view.getInt32(position, true) | field, true);
    return true;
  }
}
