import { fromFloat } from '../../cmm/ir/floats';
import { float32, float64 } from '../../cmm/ir/types';
import * as arm from '../../direct/aarch64/encoder';
import { CONDITION_ALWAYS } from '../../direct/assembler';
import { FIRST_FLOAT_REGISTER } from '../../direct/machine';
import { computeCartesianProduct, EncodingChecker } from './forms';

const { entries } = Object;
const sampleRegisters = [0, 13, 30];
const formatRegister = (register, size = 8) =>
  `${size === 8 ? 'x' : 'w'}${register === arm.ZERO_REGISTER ? 'zr' : register}`;
const formatFloatRegister = (register, size) => `${size === 8 ? 'd' : 's'}${register}`;
const sizeSuffixes = { 1: 'b', 2: 'h', 4: '', 8: '' };

let checker: EncodingChecker;
beforeEach(() => {
  checker = new EncodingChecker(new arm.Aarch64Encoder([]), ['-triple=aarch64', '-mattr=+lse,+bti']);
});
const addCase = (text, emit) => checker.add(text, emit);

test('integer instructions', () => {
  for (const [size, a, b, c] of computeCartesianProduct(
    [4, 8],
    sampleRegisters,
    [...sampleRegisters, arm.ZERO_REGISTER],
    sampleRegisters,
  )) {
    const list = [a, b, c].map((register) => formatRegister(register, size));
    const shiftable = entries({ ...arm.arithmeticOpcodes, ...arm.logicalOpcodes, orn: arm.ORN });
    for (const [mnemonic, opcode] of [
      ...shiftable,
      ...entries(arm.twoSourceOpcodes),
      ...(size === 8 ? entries(arm.multiplyHighOpcodes) : []),
    ]) {
      addCase(`${mnemonic} ${list}`, (out) => out.emitRegisterForm(opcode, size, a, b, c));
    }
    for (const [[mnemonic, opcode], shift] of computeCartesianProduct(shiftable, Object.keys(arm.shiftCodes))) {
      addCase(`${mnemonic} ${list}, ${shift} #${8 * size - 1}`, (out) =>
        out.emitShiftedRegisterForm(opcode, size, a, b, c, shift, 8 * size - 1),
      );
    }
    addCase(`msub ${list}, ${formatRegister(7, size)}`, (out) => out.emitMultiplySubtract(size, a, b, c, 7));
  }
  for (const [a, b] of computeCartesianProduct(sampleRegisters, sampleRegisters)) {
    const list = `${formatRegister(a)}, ${formatRegister(b)}`;
    for (const [mnemonic, opcode] of entries(arm.oneSourceOpcodes))
      addCase(`${mnemonic} ${list}`, (out) => out.emitRegisterForm(opcode, 8, a, b, 0));
    for (const [[mnemonic, opcode], size, value] of computeCartesianProduct(
      entries(arm.arithmeticOpcodes),
      [4, 8],
      [0, 4095, -1, 4096, -0xfff000],
    )) {
      addCase(`${mnemonic} ${formatRegister(a, size)}, ${formatRegister(b, size)}, #${value}`, (out) =>
        out.emitArithmeticImmediate(opcode, size, a, b, value),
      );
    }
    for (const [bits, amount] of computeCartesianProduct([8, 16, 32, 64], [0, 1, 7])) {
      addCase(`lsl ${list}, #${amount}`, (out) => out.emitShiftImmediate('lsl', bits, a, b, amount));
      addCase(`ubfx ${list}, #${amount}, #${bits - amount}`, (out) =>
        out.emitShiftImmediate('lsr', bits, a, b, amount),
      );
      addCase(`sbfx ${list}, #${amount}, #${bits - amount}`, (out) =>
        out.emitShiftImmediate('asr', bits, a, b, amount),
      );
    }
    for (const [size, signed] of computeCartesianProduct([1, 2, 4], [false, true])) {
      addCase(`${signed ? 's' : 'u'}bfx ${list}, #0, #${8 * size}`, (out) => out.emitExtend(signed, size, a, b));
    }
    for (const [suffix, code] of entries(arm.conditionCodes)) {
      addCase(`csel ${list}, x9, ${suffix}`, (out) => out.emitSelect(code, a, b, 9));
      addCase(`cset ${formatRegister(a, 4)}, ${suffix}`, (out) => out.emitSetCondition(code, a));
    }
    addCase(`cmp ${formatRegister(b, 4)}, #0; cset ${formatRegister(a, 4)}, ne`, (out) =>
      out.emitSetCondition(arm.encodeNonZeroTest(4, b), a),
    );
    addCase(`tst ${formatRegister(b)}, #${2 ** 40}; cset ${formatRegister(a, 4)}, eq`, (out) =>
      out.emitSetCondition(arm.encodeBitTest(b, 40) ^ 1, a),
    );
  }
  addCase('sub sp, sp, #32', (out) => out.emitArithmeticImmediate(arm.arithmeticOpcodes.add, 8, arm.SP, arm.SP, -32));
  checker.expectSameEncodings();
});

test('every bit mask, and wide constants', () => {
  const logical = entries(arm.logicalOpcodes);
  for (const period of [2, 4, 8, 16, 32, 64]) {
    for (let ones = 1; ones < period; ones++) {
      const element = '1'.repeat(ones).padStart(period, '0');
      for (let rotation = 0; rotation < period; rotation++) {
        const value = BigInt(`0b${(element.slice(rotation) + element.slice(0, rotation)).repeat(64 / period)}`);
        const [mnemonic, opcode] = logical[rotation % logical.length];
        addCase(`${mnemonic} x1, x2, #${value}`, (out) =>
          out.emitLogicalImmediate(opcode, 1, 2, arm.encodeBitMask(BigInt.asIntN(64, value))),
        );
      }
    }
  }
  expect([0n, -1n, 5n, 0x0f0f0f0fn].map(arm.encodeBitMask)).toEqual([undefined, undefined, undefined, undefined]);
  for (const value of [0n, 65535n, 65536n, -1n, -65537n, 0x5555555555555555n])
    addCase(`mov x3, #${value}`, (out) => out.emitMoveImmediate(3, value));
  addCase('mov x3, #0x5678; movk x3, #0x1234, lsl 48', (out) => out.emitMoveImmediate(3, 0x1234000000005678n));
  addCase('movn x3, #0x1110, lsl 16; movk x3, #0x1234, lsl 32', (out) =>
    out.emitMoveImmediate(3, BigInt.asIntN(64, 0xffff1234eeefffffn)),
  );
  checker.expectSameEncodings();
});

test('floats', () => {
  for (const [size, a, b, c] of computeCartesianProduct([4, 8], [0, 31], sampleRegisters, sampleRegisters)) {
    const [x, y, z] = [a, b, c].map((register) => formatFloatRegister(register, size));
    const [fa, fb, fc] = [a, b, c].map((register) => FIRST_FLOAT_REGISTER + register);
    for (const [mnemonic, opcode] of entries(arm.floatBinaryOpcodes))
      addCase(`${mnemonic} ${[x, y, z]}`, (out) => out.emitFloatForm(opcode, size, fa, fb, fc));
    for (const [mnemonic, opcode] of entries(arm.floatUnaryOpcodes))
      addCase(`${mnemonic} ${[x, y]}`, (out) => out.emitFloatForm(opcode, size, fa, fb, 0));
    for (const [mnemonic, opcode] of entries(arm.floatTernaryOpcodes))
      addCase(`${mnemonic} ${[x, y, z, x]}`, (out) => out.emitMultiplyAdd(opcode, size, fa, fb, fc, fa));
    for (const [mnemonic, opcode] of entries(arm.toFloatOpcodes)) {
      if (mnemonic !== 'fmov' || size === 8)
        addCase(`${mnemonic} ${x}, ${formatRegister(b)}`, (out) => out.emitFloatForm(opcode, size, fa, b, 0));
    }
    for (const [mnemonic, opcode] of entries(arm.fromFloatOpcodes)) {
      if (mnemonic !== 'fmov' || size === 8)
        addCase(`${mnemonic} ${formatRegister(b)}, ${x}`, (out) => out.emitFloatForm(opcode, size, b, fa, 0));
    }
    addCase(`fcvt ${formatFloatRegister(a, 12 - size)}, ${y}`, (out) => out.emitFloatConversion(size, fa, fb));
    addCase(`fcmp ${[x, y]}`, (out) => out.emitFloatCompare(size, fa, fb));
    addCase(`fcsel ${[x, y, z]}, mi`, (out) => out.emitFloatSelect(arm.conditionCodes.mi, size, fa, fb, fc));
    addCase(`cnt v${a}.8b, v${a}.8b; addv b${a}, v${a}.8b`, (out) => out.emitPopulationCount(fa));
  }
  for (const [type, sign, sixteenths, exponent] of computeCartesianProduct(
    [float32, float64],
    [1, -1],
    [16, 17, 31],
    [-3, 0, 1, 4],
  )) {
    const value = sign * (sixteenths / 16) * 2 ** exponent;
    const immediate = arm.encodeFloatImmediate(type.bytes, fromFloat(value, type));
    addCase(`fmov ${formatFloatRegister(5, type.bytes)}, #${value.toFixed(8)}`, (out) =>
      out.emitMoveFloatImmediate(type.bytes, FIRST_FLOAT_REGISTER + 5, immediate),
    );
    for (const other of [32, 0.0625, 0.1])
      expect(arm.encodeFloatImmediate(type.bytes, fromFloat(other, type))).toBeUndefined();
  }
  checker.expectSameEncodings();
});

test('loads, stores and atomics', () => {
  for (const [size, value, base] of computeCartesianProduct([1, 2, 4, 8], sampleRegisters, [
    ...sampleRegisters,
    arm.SP,
  ])) {
    const [v, b] = [formatRegister(value, size), base === arm.SP ? 'sp' : formatRegister(base)];
    const instructionTexts = {
      store: `str${sizeSuffixes[size]} ${v}`,
      load: `ldr${sizeSuffixes[size]} ${v}`,
      loadSigned: size < 8 && `ldrs${sizeSuffixes[size] || 'w'} ${formatRegister(value)}`,
      storeFloat: size >= 4 && `str ${formatFloatRegister(value, size)}`,
      loadFloat: size >= 4 && `ldr ${formatFloatRegister(value, size)}`,
    };
    for (const [kind, opcode] of entries(arm.loadStoreOpcodes).filter(([kind]) => instructionTexts[kind] !== false)) {
      const text = instructionTexts[kind];
      for (const offset of [0, 7, -256, 255, 4095 * size])
        addCase(`${text}, [${b}, #${offset}]`, (out) => out.emitLoadStore(opcode, size, value, base, offset));
      addCase(`mov x17, #-257; ${text}, [${b}, x17]`, (out) => out.emitLoadStore(opcode, size, value, base, -257));
      addCase(`${text}, [${b}, x9, lsl #${Math.log2(size)}]`, (out) =>
        out.emitIndexedLoadStore(opcode, size, value, base, 9, true),
      );
    }
    for (const [mnemonic, opcode] of entries(arm.orderedAccessOpcodes)) {
      const status = /^stl?x/.test(mnemonic) ? 'w17, ' : '';
      addCase(`${mnemonic}${sizeSuffixes[size]} ${status}${v}, [${b}]`, (out) =>
        out.emitOrderedLoadStore(opcode, size, value, base),
      );
    }
    for (const [acquire, release] of computeCartesianProduct([false, true], [false, true])) {
      const tail = `${acquire ? 'a' : ''}${release ? 'l' : ''}${sizeSuffixes[size]} ${v}, ${formatRegister(9, size)}, [${b}]`;
      for (const [stem, opcode] of entries(arm.atomicOpcodes))
        addCase(stem + tail, (out) => out.emitAtomic(opcode, size, acquire, release, value, 9, base));
      addCase(`cas${tail}`, (out) => out.emitCompareAndSwap(size, acquire, release, value, 9, base));
    }
    for (const [hint, code] of entries(arm.prefetchOperations))
      addCase(`prfm ${hint}, [${b}]`, (out) => out.emitPrefetch(code, base));
  }
  checker.expectSameEncodings();
});

test('branches, addresses and the rest', () => {
  for (const [distance, register] of computeCartesianProduct([4, -4, 32764, -32768], sampleRegisters)) {
    addCase(`b #${distance}`, (out) => out.emitShortBranch(CONDITION_ALWAYS, distance));
    for (const [suffix, code] of entries(arm.conditionCodes))
      addCase(`b.${suffix} #${distance}`, (out) => out.emitShortBranch(code, distance));
    for (const [suffix, flip] of entries({ nz: 0, z: 1 })) {
      for (const size of [4, 8])
        addCase(`cb${suffix} ${formatRegister(register, size)}, #${distance}`, (out) =>
          out.emitShortBranch(arm.encodeNonZeroTest(size, register) ^ flip, distance),
        );
      for (const bit of [0, 31, 63])
        addCase(`tb${suffix} ${formatRegister(register)}, #${bit}, #${distance}`, (out) =>
          out.emitShortBranch(arm.encodeBitTest(register, bit) ^ flip, distance),
        );
    }
  }
  addCase('b.ne #8; b #0', (out) => out.emitLongBranch(arm.conditionCodes.eq, 0));
  addCase('bl #0', (out) => out.emitCall(0));
  addCase('adr x16, #0', (out) => out.emitNearAddress(16, 0));
  addCase('adrp x5, #0; add x5, x5, #0', (out) => out.emitFarAddress(5, 0, 0));
  addCase('adrp x5, #0; ldr x5, [x5]', (out) => out.emitGotLoad(5, 0));
  for (const [mnemonic, opcode] of entries(arm.indirectBranchOpcodes))
    addCase(`${mnemonic} x16`, (out) => out.emitIndirectBranch(opcode, 16));
  for (const [text, word] of entries(arm.fixedInstructions)) addCase(text, (out) => out.emitInt32(word));
  checker.expectSameEncodings();
});
