/** AArch64: the instructions for each primitive. */
import type { Primitive } from '../../cmm/ir/operations';
import { CONDITION_ALWAYS, NONE } from '../assembler';
import { buildLongDivision } from '../expansions/division';
import { getInt32Literal } from '../expansions/integers';
import {
  createDoubleWidthDivisionSelector,
  createLeadingZerosSelector,
  createReversalSelector,
  createTrailingZerosSelector,
  createZeroExtendingSelector,
  evaluateResults,
  sharedPrimitiveSelectors,
  toWordExpr,
  type WordSelector,
} from '../expansions/primitives';
import type { PrimitiveSelector } from '../generator';
import { atomicSelectors } from './atomics';
import {
  arithmeticOpcodes,
  conditionCodes,
  logicalOpcodes,
  oneSourceOpcodes,
  prefetchOperations,
  X16,
  X17,
  ZERO_REGISTER,
} from './encoder';
import { emitWithOperands } from './operations';
import type { Aarch64Selector } from './selector';

const createUnarySelector =
  (opcode: number): WordSelector<Aarch64Selector> =>
  (generator, word) =>
    emitWithOperands(generator, [word], false, NONE, (to, from) =>
      generator.out.emitRegisterForm(opcode, 8, to, from, 0),
    );

const clz = createUnarySelector(oneSourceOpcodes.clz);
const rbit = createUnarySelector(oneSourceOpcodes.rbit);

const popcnt: WordSelector<Aarch64Selector> = (generator, word) =>
  emitWithOperands(generator, [word], false, NONE, (to, from) => {
    generator.emitMove(generator.registerFile.floatScratch, from);
    generator.out.emitPopulationCount(generator.registerFile.floatScratch);
    generator.emitMove(to, generator.registerFile.floatScratch);
  });

/**
 * One iteration for each set bit of the mask: X16 is that bit, and X17 is the corresponding bit of the packed value.
 */
const createDepositExtractSelector =
  (op: 'pdep' | 'pext'): WordSelector<Aarch64Selector> =>
  (generator, ...args) => {
    const { out, allocator } = generator;
    const [source, maskOperand] = generator.evaluateOperands(args);
    const [to, mask] = [allocator.allocateTemporaryRegister(), allocator.allocateTemporaryRegister()];
    const done = out.createLabel();
    generator.emitMove(mask, maskOperand);
    generator.emitMove(to, ZERO_REGISTER);
    out.emitMoveImmediate(X17, 1n);
    const loop = out.bindNewLabel();
    out.emitRegisterForm(arithmeticOpcodes.sub, 8, X16, ZERO_REGISTER, mask);
    out.emitRegisterForm(logicalOpcodes.ands, 8, X16, X16, mask);
    out.emitBranch(conditionCodes.eq, done);
    out.emitRegisterForm(logicalOpcodes.eor, 8, mask, mask, X16);
    out.emitRegisterForm(logicalOpcodes.ands, 8, ZERO_REGISTER, source, op === 'pdep' ? X17 : X16);
    out.emitSelect(conditionCodes.ne, X16, op === 'pdep' ? X16 : X17, ZERO_REGISTER);
    out.emitRegisterForm(logicalOpcodes.orr, 8, to, to, X16);
    out.emitRegisterForm(arithmeticOpcodes.add, 8, X17, X17, X17);
    out.emitBranch(CONDITION_ALWAYS, loop);
    out.bindLabel(done);
    return allocator.defineResult(to);
  };

const prefetchByLocality = [
  prefetchOperations.pldl1strm,
  prefetchOperations.pldl3keep,
  prefetchOperations.pldl2keep,
  prefetchOperations.pldl1keep,
];

export const primitiveSelectors: Readonly<Record<Primitive, PrimitiveSelector<Aarch64Selector>>> = {
  ...sharedPrimitiveSelectors,
  ...atomicSelectors,
  quotrem2u: createDoubleWidthDivisionSelector((generator, { args }) => {
    const divisor = generator.evaluateOnce(args[2], 2);
    return evaluateResults(
      generator,
      buildLongDivision(generator, args[0], args[1], divisor, toWordExpr(clz(generator, divisor))),
    );
  }),
  popcnt: createZeroExtendingSelector(popcnt),
  clz: createLeadingZerosSelector(clz),
  ctz: createTrailingZerosSelector((generator, word) => clz(generator, toWordExpr(rbit(generator, word)))),
  bswap: createReversalSelector(createUnarySelector(oneSourceOpcodes.rev)),
  brev: createReversalSelector(rbit),
  pdep: createZeroExtendingSelector(createDepositExtractSelector('pdep')),
  pext: createZeroExtendingSelector(createDepositExtractSelector('pext')),
  prefetch: (generator, { args: [address, locality] }) => {
    generator.out.emitPrefetch(
      prefetchByLocality[(getInt32Literal(locality) ?? 3) & 3],
      generator.evaluateToRegister(address, NONE),
    );
    generator.allocator.unlockRegisters();
    return [];
  },
};
