/** Stack slot analysis: the words that each block reads and writes, and the liveness of a stored word. */

import type { Block, BlockId, Expr, Jump, Proc, Terminator } from '../ir/ir';
import { operations } from '../ir/operations';
import { Sp } from '../ir/registers';
import { forEachOperand, getStmtResults, getSuccessors } from '../ir/traverse';
import type { DirectedGraph } from './graph';

/** Returns the constant `n` if `expr` is the register `base` plus `n`. */
export function getDisplacement(expr: Expr, base = Sp): number | undefined {
  if (expr.kind === 'variable') return expr.id === base ? 0 : undefined;
  if (expr.kind !== 'apply' || (expr.op !== 'add' && expr.op !== 'sub')) return undefined;
  const step = expr.args[1];
  if (step.kind !== 'literal' || step.value > 0xffffffn || step.value < -0xffffffn) return undefined;
  const inner = getDisplacement(expr.args[0], base);
  return inner === undefined ? undefined : inner + Number(expr.op === 'add' ? step.value : -step.value);
}

export const isReturn = (exit: Terminator): boolean =>
  exit.kind === 'jump' && exit.target.kind === 'load' && getDisplacement(exit.target.address) === 0;

/** The successors that are not marked as unlikely. */
export function getLikelySuccessors(exit: Terminator): BlockId[] {
  if (exit.kind !== 'branch' || exit.likely === undefined) return getSuccessors(exit);
  return [exit.likely ? exit.ifTrue : exit.ifFalse];
}

/** Offsets are in bytes from Sp at the start of the block. */
export interface BlockStackUse {
  /** For each word that the block accesses: whether it overwrites the entire word before reading any of it. */
  readonly overwrites: ReadonlyMap<number, boolean>;
  /** The number of bytes that the block adds to Sp. */
  readonly poppedBytes: number;
}

/** The offsets of the words that an access overlaps. */
export function getOverlappedWords(offset: number, bytes: number, wordBytes: number): number[] {
  const words: number[] = [];
  for (
    let wordOffset = Math.floor(offset / wordBytes) * wordBytes;
    wordOffset < offset + bytes;
    wordOffset += wordBytes
  )
    words.push(wordOffset);
  return words;
}

/** Undefined if Sp escapes (is used outside an address, a comparison or its own update) or the block has `unwind`. */
export function analyseBlockStackUse({ body, terminator }: Block, wordBytes: number): BlockStackUse | undefined {
  const overwrites = new Map<number, boolean>();
  let poppedBytes = 0;
  let escapes = false;
  const recordAccess = (offset: number, bytes: number, writes: boolean): void => {
    for (const wordOffset of getOverlappedWords(poppedBytes + offset, bytes, wordBytes)) {
      if (!overwrites.has(wordOffset))
        overwrites.set(wordOffset, writes && bytes === wordBytes && offset % wordBytes === 0);
    }
  };
  const read = (expr: Expr): void => {
    if (expr.kind === 'variable') escapes ||= expr.id === Sp;
    else if (expr.kind === 'load') {
      const offset = getDisplacement(expr.address);
      if (offset === undefined) read(expr.address);
      else recordAccess(offset, expr.type.bytes, false);
    } else if (expr.kind === 'apply') {
      const compares = operations[expr.op].signatureClass === 'compare';
      for (const arg of expr.args) if (!compares || getDisplacement(arg) === undefined) read(arg);
    }
  };
  for (const stmt of body) {
    if (stmt.kind === 'assign' && stmt.target.id === Sp) {
      const step = getDisplacement(stmt.value);
      if (step === undefined || step % wordBytes !== 0) return undefined;
      poppedBytes += step;
      continue;
    }
    if (stmt.kind === 'unwind' || getStmtResults(stmt).some(({ id }) => id === Sp)) return undefined;
    const offset = stmt.kind === 'store' ? getDisplacement(stmt.address) : undefined;
    if (stmt.kind === 'store' && offset !== undefined) {
      read(stmt.value);
      recordAccess(offset, stmt.value.type.bytes, true);
    } else forEachOperand(stmt, read);
  }
  forEachOperand(terminator, read);
  return escapes ? undefined : { overwrites, poppedBytes };
}

export function analyseStackUses(proc: Proc, wordBytes: number): BlockStackUse[] | undefined {
  const uses = proc.blocks.map((block) => analyseBlockStackUse(block, wordBytes));
  return uses.every((use) => use !== undefined) ? uses : undefined;
}

/** Whether each block has the same stack depth on all incoming edges. A loop that pushes frames does not. */
export function isStackBalanced(uses: readonly BlockStackUse[], graph: DirectedGraph, preds: DirectedGraph): boolean {
  const depths = new Array<number | undefined>(uses.length);
  const pending: BlockId[] = [];
  const unifyDepth = (id: BlockId, depth: number): boolean => {
    if (depths[id] === undefined) pending.push(id);
    depths[id] ??= depth;
    return depths[id] === depth;
  };
  for (let start = 0; start < uses.length; start++) {
    if (depths[start] === undefined) unifyDepth(start, 0);
    for (let id = pending.pop(); id !== undefined; id = pending.pop()) {
      const depth = depths[id] as number;
      for (const to of graph[id]) if (!unifyDepth(to, depth - uses[id].poppedBytes)) return false;
      for (const from of preds[id]) if (!unifyDepth(from, depth + uses[from].poppedBytes)) return false;
    }
  }
  return true;
}

export interface StackAnalysis {
  readonly proc: Proc;
  readonly uses: readonly BlockStackUse[];
}

/** Each search is abandoned after this many blocks, which keeps the optimiser linear. */
const MAX_SEARCHED_BLOCKS = 48;

type SearchStep = 'found' | 'prune' | 'continue';

/** Tracks the stack word at `offset` along CFG edges. Returns undefined if the search is abandoned. */
function searchStackWord(
  { proc, uses }: StackAnalysis,
  from: readonly BlockId[],
  offset: number,
  getEdges: (exit: Terminator) => BlockId[],
  classifyBlock: (overwritten: boolean | undefined, exit: Terminator, popped: boolean) => SearchStep,
): boolean | undefined {
  const seen = new Map(from.map((id) => [id, offset]));
  for (const [id, wordOffset] of seen) {
    if (seen.size > MAX_SEARCHED_BLOCKS) return undefined;
    const { terminator } = proc.blocks[id];
    const after = wordOffset - uses[id].poppedBytes;
    const step = classifyBlock(uses[id].overwrites.get(wordOffset), terminator, after < 0);
    if (step === 'found') return true;
    if (step === 'prune') continue;
    for (const to of getEdges(terminator)) {
      if ((seen.get(to) ?? after) !== after) return undefined;
      seen.set(to, after);
    }
  }
  return false;
}

/** Whether the word at `Sp + offset` may be read. At a jump, exactly the words at or above Sp are live. */
export const isStackWordLive = (analysis: StackAnalysis, block: BlockId, offset: number): boolean =>
  searchStackWord(analysis, [block], offset, getSuccessors, (overwritten, exit, popped) => {
    if (overwritten !== undefined) return overwritten ? 'prune' : 'found';
    return exit.kind === 'jump' && !popped ? 'found' : 'continue';
  }) ?? true;

/** Whether a likely path never needs the word at `offset` in memory. `isInlinedJump` jumps count as CFG edges. */
export const canDeferStackStore = (
  analysis: StackAnalysis,
  exit: Terminator,
  offset: number,
  isInlinedJump: (jump: Jump) => boolean,
): boolean =>
  searchStackWord(analysis, getLikelySuccessors(exit), offset, getLikelySuccessors, (overwritten, next, popped) =>
    overwritten || (next.kind === 'jump' && (popped || isInlinedJump(next))) ? 'found' : 'continue',
  ) ?? false;
