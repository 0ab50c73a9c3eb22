/** Fences and atomic operations. LLVM selects the instructions from the processor's features. */
import type { Prim } from '../../cmm/ir/ir';
import type { MemoryOrdering } from '../../cmm/ir/operations';
import type { FunctionEmitter } from './builder';
import { emitExpr, emitExprAs } from './expressions';

const orderings: Readonly<Record<MemoryOrdering, { readWrite: string; read: string; write: string }>> = {
  relaxed: { readWrite: 'monotonic', read: 'monotonic', write: 'monotonic' },
  acquire: { readWrite: 'acquire', read: 'acquire', write: 'monotonic' },
  release: { readWrite: 'release', read: 'monotonic', write: 'release' },
  acq_rel: { readWrite: 'acq_rel', read: 'acquire', write: 'release' },
  seq_cst: { readWrite: 'seq_cst', read: 'seq_cst', write: 'seq_cst' },
};

/** An access to one integer. `address` and `operands` include their LLVM types. */
interface AtomicAccess {
  readonly address: string;
  readonly type: string;
  readonly bytes: number;
  readonly operands: readonly string[];
  readonly ordering: (typeof orderings)[MemoryOrdering];
}

/** Returns the previous value of the location, if the instruction reads it. */
type AtomicInstruction = (b: FunctionEmitter, access: AtomicAccess) => string[];

const load: AtomicInstruction = (b, { address, type, bytes, ordering }) => [
  b.emitValue(`load atomic ${type}, ${address} ${ordering.read}, align ${bytes}`),
];

const store: AtomicInstruction = (b, { address, bytes, operands, ordering }) => {
  b.emitInstruction(`store atomic ${operands[0]}, ${address} ${ordering.write}, align ${bytes}`);
  return [];
};

const compareAndSwap: AtomicInstruction = (b, { address, type, operands, ordering }) => {
  const result = b.emitValue(`cmpxchg ${address}, ${operands.join(', ')} ${ordering.readWrite} ${ordering.read}`);
  return [b.emitValue(`extractvalue {${type}, i1} ${result}, 0`)];
};

const createReadModifyWrite =
  (name: string): AtomicInstruction =>
  (b, { address, operands, ordering }) => [
    b.emitValue(`atomicrmw ${name} ${address}, ${operands[0]} ${ordering.readWrite}`),
  ];

const EXCHANGE_LOOP = `define internal i128 @cmmc.exchange(ptr %cell, i128 %new) nounwind {
start:
 br label %try
try:
 %guess = phi i128 [0, %start], [%old, %try]
 %outcome = cmpxchg ptr %cell, i128 %guess, i128 %new seq_cst seq_cst
 %old = extractvalue {i128, i1} %outcome, 0
 %done = extractvalue {i128, i1} %outcome, 1
 br i1 %done, label %end, label %try
end:
 ret i128 %old
}`;

/** s390x has only compare-and-swap for a pair, and some pins would call a routine that no library has. */
const exchangePair: AtomicInstruction = (b, access) => {
  if (b.unit.options.target.architecture !== 's390x') return createReadModifyWrite('xchg')(b, access);
  const loop = b.unit.requireDefinition('cmmc.exchange', () => EXCHANGE_LOOP);
  return [b.emitValue(`call i128 ${loop}(${access.address}, ${access.operands[0]})`)];
};

function createAccess(
  b: FunctionEmitter,
  { args, ordering }: Prim,
  bytes: number,
  values: readonly string[],
): AtomicAccess {
  const type = `i${bytes * 8}`;
  const operands = values.map((value) => `${type} ${value}`);
  return { address: `ptr ${emitExprAs(b, args[0], 'ptr')}`, type, bytes, operands, ordering: orderings[ordering] };
}

const emitOperands = (b: FunctionEmitter, { args }: Prim): string[] => args.slice(1).map((arg) => emitExpr(b, arg));

const lowerSingleWord =
  (instruction: AtomicInstruction) =>
  (b: FunctionEmitter, stmt: Prim): string[] =>
    instruction(b, createAccess(b, stmt, stmt.type.bytes, emitOperands(b, stmt)));

const lowerDoubleWord =
  (instruction: AtomicInstruction) =>
  (b: FunctionEmitter, stmt: Prim): string[] => {
    const { bits, bytes } = stmt.type;
    const [halfType, pairType] = [`i${bits}`, `i${bits * 2}`];
    const shiftCounts = b.unit.options.target.bigEndian ? [bits, 0] : [0, bits];
    const shifted = emitOperands(b, stmt).map((value, index) =>
      b.emitValue(
        `shl ${pairType} ${b.emitValue(`zext ${halfType} ${value} to ${pairType}`)}, ${shiftCounts[index % 2]}`,
      ),
    );
    const joined = shifted.flatMap((first, index) =>
      index % 2 === 0 ? b.emitValue(`or ${pairType} ${first}, ${shifted[index + 1]}`) : [],
    );
    return instruction(b, createAccess(b, stmt, bytes * 2, joined)).flatMap((old) =>
      shiftCounts.map((shiftCount) =>
        b.emitValue(`trunc ${pairType} ${b.emitValue(`lshr ${pairType} ${old}, ${shiftCount}`)} to ${halfType}`),
      ),
    );
  };

export const atomicLowerings = {
  fence: (b: FunctionEmitter, { ordering }: Prim): string[] => {
    if (ordering !== 'relaxed') b.emitInstruction(`fence ${ordering}`);
    return [];
  },
  load: lowerSingleWord(load),
  store: lowerSingleWord(store),
  cmpxchg: lowerSingleWord(compareAndSwap),
  xchg: lowerSingleWord(createReadModifyWrite('xchg')),
  fetch_add: lowerSingleWord(createReadModifyWrite('add')),
  fetch_sub: lowerSingleWord(createReadModifyWrite('sub')),
  fetch_and: lowerSingleWord(createReadModifyWrite('and')),
  fetch_nand: lowerSingleWord(createReadModifyWrite('nand')),
  fetch_or: lowerSingleWord(createReadModifyWrite('or')),
  fetch_xor: lowerSingleWord(createReadModifyWrite('xor')),
  load_pair: lowerDoubleWord(load),
  store_pair: lowerDoubleWord(store),
  xchg_pair: lowerDoubleWord(exchangePair),
  cmpxchg_pair: lowerDoubleWord(compareAndSwap),
};
