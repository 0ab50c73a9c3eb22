/**
 * Chooses the stack slots that keep locals across calls. A local that is still in its slot from an earlier call is not
 * saved again, and the slot of a dead local is reused. See Note [Frame offsets].
 */
import type { BlockId, Expr, Stmt } from '../../ir/ir';
import { FIRST_LOCAL, type VariableId } from '../../ir/registers';
import { getStmtResults } from '../../ir/traverse';
import type { Type } from '../../ir/types';
import { getSlotBytes } from './convention';
import { FRAME_TOP, getLiveAcrossCall, type HighCall, type HighControlFlow, type HighProc } from './high-level-ir';

/** The offset of each local that has a current copy on the stack. */
type SlotOffsets = Map<VariableId, number>;

export interface CallFrame {
  readonly slots: ReadonlyMap<VariableId, number>;
  /** The locals that are not in their slots yet. */
  readonly saves: readonly VariableId[];
  /** The offset of the return address. */
  readonly top: number;
}

/** The offset up to which `push` or `reserve` uses the stack in `stmt`. */
export function getClaimedOffset(stmt: Stmt): number {
  const address: Expr | undefined =
    stmt.kind === 'store' ? stmt.address : stmt.kind === 'assign' ? stmt.value : undefined;
  if (address?.kind !== 'apply' || address.op !== 'add') return 0;
  const [base, offset] = address.args;
  return base.kind === 'variable' && base.id === FRAME_TOP && offset.kind === 'literal' ? -Number(offset.value) : 0;
}

function buildFrame(
  call: HighCall,
  live: readonly VariableId[],
  copies: SlotOffsets,
  getSize: (id: VariableId) => number,
  word: Type,
): CallFrame {
  const slots: SlotOffsets = new Map();
  const saves: VariableId[] = [];
  const usedOffsets = new Set<number>();
  const firstFreeOffset = call.reservedTop ?? call.base;
  let top = firstFreeOffset;
  const assignSlot = (id: VariableId, offset: number): void => {
    slots.set(id, offset);
    for (let wordOffset = offset - getSize(id); wordOffset < offset; wordOffset += word.bytes)
      usedOffsets.add(wordOffset);
    top = Math.max(top, offset);
  };
  for (const id of live) {
    const offset = copies.get(id);
    if (offset !== undefined && offset - getSize(id) >= firstFreeOffset) assignSlot(id, offset);
    else saves.push(id);
  }
  let start = firstFreeOffset;
  for (const id of saves) {
    for (let wordOffset = start; wordOffset < start + getSize(id); wordOffset += word.bytes)
      if (usedOffsets.has(wordOffset)) start = wordOffset + word.bytes;
    start += getSize(id);
    assignSlot(id, start);
  }
  return { slots, saves, top: top + word.bytes };
}

/** The frame of each block that ends in a call. */
export function planFrames(proc: HighProc, flow: HighControlFlow, word: Type): Map<BlockId, CallFrame> {
  const frames = new Map<BlockId, CallFrame>();
  const copiesAtExit = new Array<SlotOffsets | undefined>(proc.blocks.length);
  const getSize = (id: VariableId): number => getSlotBytes(proc.locals[id - FIRST_LOCAL].type, word);
  const isRetryEdge = (from: BlockId): boolean => {
    const { terminator } = proc.blocks[from];
    return terminator.kind === 'call' && terminator.check !== undefined && copiesAtExit[from] === undefined;
  };
  for (const id of flow.order) {
    const { body, terminator } = proc.blocks[id];
    // A loop header has an unvisited predecessor, and so starts with no copies. The retry edge of a failed check is
    // ignored, because it preserves every slot.
    const incomingCopies = flow.preds[id].filter((from) => !isRetryEdge(from)).map((from) => copiesAtExit[from]);
    const copies: SlotOffsets = new Map();
    for (const local of incomingCopies[0]?.size ? flow.liveIn[id] : []) {
      const offset = incomingCopies[0]?.get(local);
      if (offset !== undefined && incomingCopies.every((other) => other?.get(local) === offset))
        copies.set(local, offset);
    }
    for (const stmt of copies.size > 0 ? body : []) {
      for (const result of getStmtResults(stmt)) copies.delete(result.id);
      const claimed = getClaimedOffset(stmt);
      if (claimed > 0)
        for (const [local, offset] of copies) if (offset - getSize(local) < claimed) copies.delete(local);
    }
    copiesAtExit[id] = copies;
    if (terminator.kind !== 'call') continue;
    const frame = buildFrame(terminator, getLiveAcrossCall(terminator, flow), copies, getSize, word);
    frames.set(id, frame);
    copiesAtExit[id] = frame.slots as SlotOffsets;
  }
  return frames;
}
