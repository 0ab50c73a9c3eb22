/**
 * AArch64: atomic operations. With the feature `lse` each is one instruction. Otherwise it calls the compiler's support
 * library, which picks that instruction at run time if the CPU has it. Freestanding code has no such library, and
 * retries an exclusive load and store.
 */

import type { Expr, Prim } from '../../cmm/ir/ir';
import type { MemoryOrdering, Primitive } from '../../cmm/ir/operations';
import { getRuntime } from '../../cmm/runtime';
import type { ValueId } from '../allocator';
import { NONE } from '../assembler';
import { emitLibraryCall } from '../calls';
import { buildUnary, extendToWord } from '../expansions/integers';
import type { PrimitiveSelector } from '../generator';
import type { MachineRegister } from '../machine';
import {
  arithmeticOpcodes,
  atomicOpcodes,
  conditionCodes,
  encodeNonZeroTest,
  fixedInstructions,
  logicalOpcodes,
  ORN,
  orderedAccessOpcodes,
  X16,
  X17,
  ZERO_REGISTER,
} from './encoder';
import { emitWithOperands } from './operations';
import type { Aarch64Selector } from './selector';

type Selector = PrimitiveSelector<Aarch64Selector>;

const hasAcquireSemantics = (ordering: MemoryOrdering): boolean => ordering !== 'relaxed' && ordering !== 'release';
const hasReleaseSemantics = (ordering: MemoryOrdering): boolean => ordering !== 'relaxed' && ordering !== 'acquire';

const helperSuffixes: Readonly<Record<MemoryOrdering, string>> = {
  relaxed: 'relax',
  acquire: 'acq',
  release: 'rel',
  acq_rel: 'acq_rel',
  seq_cst: 'acq_rel',
};

const hasOutlineAtomics = ({ options }: Aarch64Selector): boolean =>
  getRuntime(options.abi).requiresCLibrary && !options.features.includes('-outline-atomics');

const callOutlineAtomic = (
  generator: Aarch64Selector,
  name: string,
  { type, ordering }: Prim,
  args: readonly Expr[],
): ValueId[] => emitLibraryCall(generator, `__aarch64_${name}${type.bytes}_${helperSuffixes[ordering]}`, args, type);

/** `update` returns the register that holds the value to store in place of `old`. */
function emitExclusiveLoop(
  generator: Aarch64Selector,
  { type, ordering }: Prim,
  address: MachineRegister,
  update: (old: MachineRegister) => MachineRegister,
): ValueId {
  const { out, allocator } = generator;
  const old = allocator.allocateTemporaryRegister();
  const retry = out.bindNewLabel();
  out.emitOrderedLoadStore(
    hasAcquireSemantics(ordering) ? orderedAccessOpcodes.ldaxr : orderedAccessOpcodes.ldxr,
    type.bytes,
    old,
    address,
  );
  out.emitOrderedLoadStore(
    hasReleaseSemantics(ordering) ? orderedAccessOpcodes.stlxr : orderedAccessOpcodes.stxr,
    type.bytes,
    update(old),
    address,
  );
  out.emitBranch(encodeNonZeroTest(4, X17), retry);
  return allocator.defineResult(old);
}

/** With no opcode, the operand replaces the old value. */
const createExclusiveLoopSelector =
  (opcode?: number): Selector =>
  (generator, stmt) => {
    const [address, operand] = generator.evaluateOperands(stmt.args);
    const update = (old: MachineRegister): MachineRegister => {
      if (opcode === undefined) return operand;
      generator.out.emitRegisterForm(opcode, 8, X16, old, operand);
      if (stmt.op === 'fetch_nand') generator.out.emitRegisterForm(ORN, 8, X16, ZERO_REGISTER, X16);
      return X16;
    };
    return [emitExclusiveLoop(generator, stmt, address, update)];
  };

/** `prepare` is the operation that converts the primitive's operand to the instruction's. */
const createReadModifyWriteSelector =
  (name: keyof typeof atomicOpcodes, fallback: Selector, prepare?: 'neg' | 'com'): Selector =>
  (generator, stmt) => {
    const { type, ordering, args } = stmt;
    const operand = prepare === undefined ? args[1] : buildUnary(prepare, args[1]);
    if (!generator.hasFeature('lse'))
      return hasOutlineAtomics(generator)
        ? callOutlineAtomic(generator, name, stmt, [operand, args[0]])
        : fallback(generator, stmt);
    const emit = (old: MachineRegister, value: MachineRegister, address: MachineRegister): void =>
      generator.out.emitAtomic(
        atomicOpcodes[name],
        type.bytes,
        hasAcquireSemantics(ordering),
        hasReleaseSemantics(ordering),
        value,
        old,
        address,
      );
    return [emitWithOperands(generator, [operand, args[0]], false, NONE, emit)];
  };

const selectCompareAndSwap: Selector = (generator, stmt) => {
  const { out, allocator } = generator;
  const { type, ordering, args } = stmt;
  if (!generator.hasFeature('lse') && hasOutlineAtomics(generator))
    return callOutlineAtomic(generator, 'cas', stmt, [args[1], args[2], args[0]]);
  const [address, expected, desired] = generator.evaluateOperands([args[0], extendToWord(args[1], false), args[2]]);
  if (generator.hasFeature('lse')) {
    const old = allocator.allocateTemporaryRegister();
    generator.emitMove(old, expected);
    out.emitCompareAndSwap(
      type.bytes,
      hasAcquireSemantics(ordering),
      hasReleaseSemantics(ordering),
      old,
      desired,
      address,
    );
    return [allocator.defineResult(old)];
  }
  const done = out.createLabel();
  const old = emitExclusiveLoop(generator, stmt, address, (loaded) => {
    out.emitRegisterForm(arithmeticOpcodes.subs, 8, ZERO_REGISTER, loaded, expected);
    out.emitBranch(conditionCodes.ne, done);
    return desired;
  });
  out.bindLabel(done);
  return [old];
};

export const atomicSelectors = {
  fence: (generator, { ordering }) => {
    if (ordering !== 'relaxed')
      generator.out.emitInt32(fixedInstructions[ordering === 'acquire' ? 'dmb ishld' : 'dmb ish']);
    return [];
  },
  load: (generator, { type, ordering, args }) => {
    if (ordering === 'relaxed') return [generator.emitLoad(type, args[0], NONE)];
    return [
      emitWithOperands(generator, args, false, NONE, (to, address) =>
        generator.out.emitOrderedLoadStore(orderedAccessOpcodes.ldar, type.bytes, to, address),
      ),
    ];
  },
  store: (generator, { type, ordering, args }) => {
    if (ordering === 'relaxed') generator.emitStore(args[0], args[1]);
    else {
      const [address, value] = generator.evaluateOperands(args);
      generator.out.emitOrderedLoadStore(orderedAccessOpcodes.stlr, type.bytes, value, address);
      generator.allocator.unlockRegisters();
    }
    return [];
  },
  cmpxchg: selectCompareAndSwap,
  xchg: createReadModifyWriteSelector('swp', createExclusiveLoopSelector()),
  fetch_add: createReadModifyWriteSelector('ldadd', createExclusiveLoopSelector(arithmeticOpcodes.add)),
  fetch_sub: createReadModifyWriteSelector('ldadd', createExclusiveLoopSelector(arithmeticOpcodes.sub), 'neg'),
  fetch_and: createReadModifyWriteSelector('ldclr', createExclusiveLoopSelector(logicalOpcodes.and), 'com'),
  fetch_or: createReadModifyWriteSelector('ldset', createExclusiveLoopSelector(logicalOpcodes.orr)),
  fetch_xor: createReadModifyWriteSelector('ldeor', createExclusiveLoopSelector(logicalOpcodes.eor)),
  // There is neither an instruction nor a helper for this one.
  fetch_nand: createExclusiveLoopSelector(logicalOpcodes.and),
} satisfies Partial<Record<Primitive, Selector>>;
