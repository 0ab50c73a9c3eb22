/** Executes primitives, including those that access memory. There is one thread, so orderings have no effect. */
import type { Prim } from '../ir/ir';
import { type PairPrimitive, type Primitive, type PrimitiveDescriptor, primitives } from '../ir/operations';
import type { Type } from '../ir/types';
import { formatAddress, type InterpreterMemory } from './memory';
import { InterpreterTrap } from './termination';

type Effect = (memory: InterpreterMemory, args: readonly bigint[], type: Type) => bigint[];

function toAlignedAddress(memory: InterpreterMemory, word: bigint, alignment: number | bigint): number {
  const address = memory.toAddress(word);
  if (address % Number(alignment) > 0)
    throw new InterpreterTrap(`${formatAddress(address)} is not aligned to ${alignment} bytes`);
  return address;
}

const createAtomicUpdate =
  (computeNewValue: (old: bigint, a: bigint, b: bigint) => bigint): Effect =>
  (memory, [pointer, a, b], type) => {
    const address = toAlignedAddress(memory, pointer, type.bytes);
    const old = memory.load(address, type);
    memory.store(address, type, computeNewValue(old, a, b));
    return [old];
  };

const createRangeEffect =
  (method: 'copy' | 'move' | 'compare'): Effect =>
  (memory, [a, b, size, alignment]) => {
    const result = memory[method](
      toAlignedAddress(memory, a, alignment),
      toAlignedAddress(memory, b, alignment),
      memory.toAddress(size),
    );
    return result === undefined ? [] : [result];
  };

const createPairUpdate =
  (computeNewValue: (old: readonly bigint[], args: readonly bigint[]) => readonly bigint[] | undefined): Effect =>
  (memory, [pointer, ...args], word) => {
    const addresses = [0, word.bytes].map((offset) => toAlignedAddress(memory, pointer, 2 * word.bytes) + offset);
    const old = addresses.map((address) => memory.load(address, word));
    for (const [index, value] of computeNewValue(old, args)?.entries() ?? [])
      memory.store(addresses[index], word, value);
    return old;
  };

const noEffect: Effect = () => [];

const effects: Partial<Record<Primitive | PairPrimitive, Effect>> = {
  memcpy: createRangeEffect('copy'),
  memmove: createRangeEffect('move'),
  memcmp: createRangeEffect('compare'),
  memset: (memory, [to, byte, size, alignment]) => {
    memory.fill(toAlignedAddress(memory, to, alignment), byte, memory.toAddress(size));
    return [];
  },
  prefetch: noEffect,
  touch: noEffect,
  fence: noEffect,
  load: (memory, [pointer], type) => [memory.load(toAlignedAddress(memory, pointer, type.bytes), type)],
  store: createAtomicUpdate((_, value) => value),
  cmpxchg: createAtomicUpdate((old, expected, value) => (old === expected ? value : old)),
  xchg: createAtomicUpdate((_, value) => value),
  fetch_add: createAtomicUpdate((old, value) => old + value),
  fetch_sub: createAtomicUpdate((old, value) => old - value),
  fetch_and: createAtomicUpdate((old, value) => old & value),
  fetch_nand: createAtomicUpdate((old, value) => ~(old & value)),
  fetch_or: createAtomicUpdate((old, value) => old | value),
  fetch_xor: createAtomicUpdate((old, value) => old ^ value),
  load_pair: createPairUpdate(() => undefined),
  store_pair: createPairUpdate((_, pair) => pair),
  xchg_pair: createPairUpdate((_, pair) => pair),
  cmpxchg_pair: createPairUpdate((old, [low, high, ...pair]) => (old[0] === low && old[1] === high ? pair : old)),
};

/** The primitive's results, which the caller wraps to their types. */
export function executePrimitive(
  { op, type }: Pick<Prim, 'op' | 'type'>,
  args: readonly bigint[],
  memory: InterpreterMemory,
): bigint[] {
  const { evaluateScalars }: PrimitiveDescriptor = primitives[op];
  const results = evaluateScalars === undefined ? effects[op]?.(memory, args, type) : evaluateScalars(args, type);
  if (results === undefined) throw new InterpreterTrap(`%${op} is undefined for ${args.join(', ')}`);
  return results;
}
