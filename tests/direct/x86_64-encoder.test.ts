import { CONDITION_ALWAYS, NONE } from '../../direct/assembler';
import { FIRST_FLOAT_REGISTER } from '../../direct/machine';
import * as x86 from '../../direct/x86_64/encoder';
import { computeCartesianProduct, EncodingChecker } from './forms';

const { entries } = Object;

const legacyRegisterNames = {
  1: 'al cl dl bl spl bpl sil dil',
  2: 'ax cx dx bx sp bp si di',
  4: 'eax ecx edx ebx esp ebp esi edi',
  8: 'rax rcx rdx rbx rsp rbp rsi rdi',
};
const suffixes = { 1: 'b', 2: 'w', 4: 'd', 8: '' };
const formatRegister = (register, size = 8) => {
  if (register >= FIRST_FLOAT_REGISTER) return `xmm${register - FIRST_FLOAT_REGISTER}`;
  return register < 8 ? legacyRegisterNames[size].split(' ')[register] : `r${register}${suffixes[size]}`;
};
const pointers = { 0: '', 1: 'byte ptr', 2: 'word ptr', 4: 'dword ptr', 8: 'qword ptr' };

const allRegisters = [...Array(16).keys()];
const sampleRegisters = [0, 3, 5, 6, 9, 12];
const floats = [0, 7, 8, 15].map((number) => FIRST_FLOAT_REGISTER + number);
const sizes = [1, 2, 4, 8];

const createRegisterOperand = (register) => ({ text: (size) => formatRegister(register, size), use: () => register });
const createMemoryOperand = (base, displacement, index = NONE, scale = 0) => ({
  text: (size) => {
    const parts = [
      base !== NONE && formatRegister(base),
      index !== NONE && `${formatRegister(index)}*${1 << scale}`,
      `${displacement}`,
    ];
    return `${pointers[size]} [${parts.filter(Boolean).join(' + ')}]`;
  },
  use: (out) =>
    base !== NONE && index === NONE && Math.abs(displacement) < x86.PACKED_DISPLACEMENT_LIMIT
      ? x86.packMemoryOperand(base, displacement)
      : out.setMemoryOperand(base, displacement, index, scale, NONE),
});
const ripRelativeOperand = {
  text: (size) => `${pointers[size]} [rip]`,
  use: (out) => out.setRipRelativeOperand(0, 0, x86.relocationTypes.PC32),
};
const memoryOperands = [
  createMemoryOperand(5, 0),
  createMemoryOperand(13, -8, 10, 3),
  createMemoryOperand(4, 1000),
  ripRelativeOperand,
];
const operands = [...sampleRegisters.map(createRegisterOperand), ...memoryOperands];
const floatOperands = [...floats.map(createRegisterOperand), ...memoryOperands];

let checker: EncodingChecker;
beforeEach(() => {
  checker = new EncodingChecker(new x86.X86Encoder([]), ['-triple=x86_64', '-x86-asm-syntax=intel']);
});
const addCase = (text, emit) => checker.add(text, emit);

test('addressing modes', () => {
  const indexes = [NONE, ...allRegisters.filter((register) => register !== x86.RSP)];
  for (const [base, index, displacement] of computeCartesianProduct([NONE, ...allRegisters], indexes, [
    0,
    127,
    -128,
    128,
    -129,
    2 ** 31 - 1,
  ])) {
    for (const scale of index === NONE ? [0] : base === NONE ? [2, 3] : [0, 1, 2, 3]) {
      const memory = createMemoryOperand(base, displacement, index, scale);
      addCase(`lea rcx, ${memory.text(0)}`, (out) =>
        out.emitBinary(x86.toRegisterOpcodes.lea, 8, x86.RCX, memory.use(out)),
      );
    }
  }
  checker.expectSameEncodings();
});

test('integer instructions with two operands', () => {
  const { lea: _, mov, ...wordsOnly } = x86.toRegisterOpcodes;
  for (const [size, register, operand] of computeCartesianProduct(sizes, allRegisters, operands)) {
    const [a, b] = [formatRegister(register, size), operand.text(size)];
    for (const [mnemonic, opcode] of entries({ ...x86.arithmeticOpcodes, mov, ...(size >= 4 ? wordsOnly : {}) })) {
      addCase(`${mnemonic} ${a}, ${b}`, (out) => out.emitBinary(opcode, size, register, operand.use(out)));
    }
    for (const [mnemonic, opcode] of entries(x86.fromRegisterOpcodes)) {
      if (mnemonic === 'xchg' && !memoryOperands.includes(operand)) continue;
      addCase(`${mnemonic} ${b}, ${a}`, (out) => out.emitBinary(opcode, size, register, operand.use(out)));
    }
    const zero = size < 4 ? `movzx ${formatRegister(register, 4)}` : `mov ${a}`;
    const sign = `${{ 4: 'movsxd', 8: 'mov' }[size] ?? 'movsx'} ${formatRegister(register)}`;
    addCase(`${zero}, ${b}`, (out) => out.emitExtend(false, size, register, operand.use(out)));
    addCase(`${sign}, ${b}`, (out) => out.emitExtend(true, size, register, operand.use(out)));
  }
  checker.expectSameEncodings();
});

test('integer instructions with one operand or an immediate', () => {
  for (const [size, operand] of computeCartesianProduct(sizes, operands)) {
    const text = operand.text(size);
    for (const [mnemonic, opcode] of entries(x86.unaryOpcodes))
      addCase(`${mnemonic} ${text}`, (out) => out.emitUnary(opcode, size, operand.use(out)));
    for (const [mnemonic, opcode] of entries(x86.shiftOpcodes)) {
      addCase(`${mnemonic} ${text}, cl`, (out) => out.emitUnary(opcode, size, operand.use(out)));
      for (const count of [1, 7])
        addCase(`${mnemonic} ${text}, ${count}`, (out) =>
          out.emitShiftImmediate(opcode, size, operand.use(out), count),
        );
    }
    for (const value of [0, 127, -128, 128, -32768, 2 ** 31 - 1].filter(
      (v) => v >= -(2 ** (8 * size - 1)) && v < 2 ** (8 * size - 1),
    )) {
      for (const [mnemonic, opcode] of entries(x86.arithmeticOpcodes)) {
        addCase(`${mnemonic} ${text}, ${value}`, (out) =>
          out.emitArithmeticImmediate(opcode, size, operand.use(out), value),
        );
      }
      addCase(`test ${text}, ${value}`, (out) => out.emitTestImmediate(size, operand.use(out), value));
      if (size >= 4)
        addCase(`imul ${formatRegister(9, size)}, ${text}, ${value}`, (out) =>
          out.emitMultiplyImmediate(size, 9, operand.use(out), value),
        );
      if (!memoryOperands.includes(operand)) continue;
      addCase(`mov ${text}, ${value}`, (out) => out.emitStoreImmediate(size, operand.use(out), value));
    }
  }
  for (const register of allRegisters) {
    addCase(`mov ${formatRegister(register, 4)}, 4294967295`, (out) => out.emitMoveImmediate(register, 4294967295n));
    addCase(`mov ${formatRegister(register)}, -2147483648`, (out) => out.emitMoveImmediate(register, -2147483648n));
    addCase(`movabs ${formatRegister(register)}, 4294967296`, (out) => out.emitMoveImmediate(register, 4294967296n));
    addCase(`mov ${formatRegister(register, 4)}, 0`, (out) => out.emitMoveAddress(register, 0, 0));
    addCase(`cmp ${formatRegister(register)}, 0`, (out) => out.emitCompareAddress(register, 0, 0));
    addCase(`mov qword ptr [${formatRegister(register)}], 0`, (out) =>
      out.emitStoreAddress(x86.packMemoryOperand(register, 0), 0, 0),
    );
    addCase(`bswap ${formatRegister(register)}`, (out) => out.emitByteSwap(register));
    addCase(`push ${formatRegister(register)}`, (out) => out.emitPush(register));
    addCase(`pop ${formatRegister(register)}`, (out) => out.emitPop(register));
  }
  checker.expectSameEncodings();
});

test('conditions, jumps and the rest', () => {
  for (const [[suffix, code], register] of computeCartesianProduct(entries(x86.conditionCodes), sampleRegisters)) {
    addCase(`set${suffix} ${formatRegister(register, 1)}`, (out) => out.emitSetCondition(code, register));
    for (const size of [4, 8])
      addCase(`cmov${suffix} ${formatRegister(register, size)}, ${formatRegister(10, size)}`, (out) =>
        out.emitConditionalMove(code, size, register, 10),
      );
  }
  for (const [[mnemonic, opcode], operand] of computeCartesianProduct(entries(x86.fixedSizeOpcodes), operands)) {
    const prefetch = mnemonic.startsWith('prefetch');
    if (prefetch && !memoryOperands.includes(operand)) continue;
    addCase(`${mnemonic} ${operand.text(prefetch ? 1 : 8)}`, (out) => out.emitUnary(opcode, 4, operand.use(out)));
  }
  for (const [mnemonic, bytes] of entries(x86.fixedInstructions))
    addCase(mnemonic, (out) => out.emitFixedInstruction(bytes));
  checker.expectSameEncodings();
});

test('branches of both lengths, and calls', () => {
  const out = checker.encoder;
  const branches = [['mp', CONDITION_ALWAYS], ...entries(x86.conditionCodes)];
  for (const [, code] of branches) out.emitShortBranch(code, 18);
  for (const [, code] of branches) out.emitLongBranch(code, 0);
  out.emitCall(0);
  const listing = checker.runLlvmMc(['--disassemble'], out.bytes.subarray(0, out.position).join(' '));
  const expected = [...[16, 0].flatMap((distance) => branches.map(([suffix]) => `j${suffix} ${distance}`)), 'callq 0'];
  expect(
    listing
      .trim()
      .split('\n')
      .map((line) => line.trim().replace('\t', ' ')),
  ).toEqual(expected);
});

test('floats and VEX', () => {
  for (const [size, register, operand] of computeCartesianProduct([4, 8], floats, floatOperands)) {
    const [suffix, a, b] = [size === 4 ? 'ss' : 'sd', formatRegister(register), operand.text(size)];
    for (const [stem, opcode] of entries(x86.scalarOpcodes)) {
      const mnemonic = stem === 'cvt' ? `cvt${suffix}2${size === 4 ? 'sd' : 'ss'}` : stem + suffix;
      addCase(`${mnemonic} ${a}, ${b}`, (out) => out.emitScalar(opcode, size, register, operand.use(out)));
    }
    addCase(`ucomi${suffix} ${a}, ${b}`, (out) => out.emitScalarCompare(size, register, operand.use(out)));
    if (!memoryOperands.includes(operand)) continue;
    addCase(`mov${suffix} ${b}, ${a}`, (out) => out.emitScalarStore(size, operand.use(out), register));
  }
  for (const [size, float, general] of computeCartesianProduct([4, 8], floats, sampleRegisters)) {
    const [suffix, f, g] = [size === 4 ? 'ss' : 'sd', formatRegister(float), formatRegister(general)];
    addCase(`cvtsi2${suffix} ${f}, ${g}`, (out) => out.emitIntegerToScalar(size, float, general));
    addCase(`cvtt${suffix}2si ${g}, ${f}`, (out) => out.emitScalarToInteger(size, general, float));
    addCase(`movq ${f}, ${g}`, (out) => out.emitMoveToFloat(float, general));
    addCase(`movq ${g}, ${f}`, (out) => out.emitMoveFromFloat(general, float));
  }
  for (const [size, a, b, c] of computeCartesianProduct([4, 8], floats, floats, floats)) {
    for (const [mnemonic, opcode] of entries(x86.packedOpcodes))
      addCase(`${mnemonic} ${formatRegister(a)}, ${formatRegister(b)}`, (out) => out.emitBinary(opcode, 4, a, b));
    for (const [stem, opcode] of entries(x86.fmaOpcodes)) {
      addCase(`v${stem}213${size === 4 ? 'ss' : 'sd'} ${[a, b, c].map((r) => formatRegister(r))}`, (out) =>
        out.emitVex(opcode, size, a, b, c),
      );
    }
  }
  for (const [size, a, b, c] of computeCartesianProduct([4, 8], sampleRegisters, sampleRegisters, sampleRegisters)) {
    const list = [a, b, c].map((register) => formatRegister(register, size));
    for (const [mnemonic, opcode] of entries(x86.bitManipulationOpcodes))
      addCase(`${mnemonic} ${list}`, (out) => out.emitVex(opcode, size, a, b, c));
    for (const [stem, opcode] of entries(x86.flaglessShiftOpcodes))
      addCase(`${stem}x ${list}`, (out) => out.emitVex(opcode, size, a, c, b));
  }
  checker.expectSameEncodings();
});
