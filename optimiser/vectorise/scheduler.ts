/**
 * Note [Unbuilt closures and the scheduler]
 *
 * At the end of each nursery block GHC's runtime tests whether the thread should yield or has exceeded its allocation
 * limit. A kernel that leaves closures unbuilt never reaches the end of a block. It therefore runs a batch only if
 * neither can happen, and otherwise returns to the original loop, which allocates.
 */
import { type Abi, getAbiConstant, getHeaderBytes } from '../../cmm/abi';
import { addOffset, apply, literal, load, register } from '../../cmm/ir/construct';
import type { Expr } from '../../cmm/ir/ir';
import { BaseReg, CurrentTSO } from '../../cmm/ir/registers';
import { bits32, type Type } from '../../cmm/ir/types';

/** An expression that is not zero if the thread's allocation may lead to the scheduler. */
export function buildSchedulerTest(abi: Abi, word: Type): Expr {
  const loadCapabilityField = (name: string): Expr => {
    const offset = getAbiConstant(abi, `OFFSET_Capability_${name}`) - getAbiConstant(abi, 'OFFSET_Capability_r');
    return load(bits32, addOffset(register(word, BaseReg), offset));
  };
  const flagsOffset = getHeaderBytes(abi, word) + getAbiConstant(abi, 'OFFSET_StgTSO_flags');
  const flags = load(bits32, addOffset(register(word, CurrentTSO), flagsOffset));
  const hasAllocationLimit = apply(bits32, 'and', [flags, literal(bits32, getAbiConstant(abi, 'TSO_ALLOC_LIMIT'))]);
  const requests = apply(bits32, 'or', [loadCapabilityField('context_switch'), loadCapabilityField('interrupt')]);
  return apply(bits32, 'or', [requests, hasAllocationLimit]);
}
