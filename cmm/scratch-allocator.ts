import { type Abi, getRegisterOffset } from './abi';
import { addOffset, register } from './ir/construct';
import type { Expr } from './ir/ir';
import { BaseReg, type VariableId, XMM, YMM, ZMM } from './ir/registers';
import type { Type } from './ir/types';

/**
 * Returns a bump allocator of scratch space in the register table, for values passed between two functions split from
 * one procedure. It uses the slots of the vector registers that are not in `live`. Each call of the allocator returns
 * the next address, or undefined if the space is exhausted.
 */
export function createScratchAllocator(
  abi: Abi,
  word: Type,
  live: readonly VariableId[],
): (type: Type) => Expr | undefined {
  const slots = [...XMM, ...YMM, ...ZMM].map((id) => ({
    id,
    start: getRegisterOffset(abi, id),
    bytes: register(word, id).type.bytes,
  }));
  const liveSlots = slots.filter(({ id }) => live.includes(id));
  const end = Math.max(...slots.map(({ start, bytes }) => start + bytes));
  let nextOffset = slots[0].start;
  return (type) => {
    const size = Math.max(type.bytes, word.bytes);
    for (const { start, bytes } of liveSlots)
      if (nextOffset < start + bytes && start < nextOffset + size) nextOffset = start + bytes;
    nextOffset += size;
    return nextOffset > end ? undefined : addOffset(register(word, BaseReg), nextOffset - size);
  };
}
