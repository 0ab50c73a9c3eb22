/** The debug state at each point of a procedure: the source line and the unwind rules. */
import { addOffset, block, register } from '../ir/construct';
import type { Block, BlockId, Expr, LineDirective, Proc, Stmt, Unwind } from '../ir/ir';
import { Sp, type VariableId } from '../ir/registers';
import { getSuccessors } from '../ir/traverse';
import type { Type } from '../ir/types';

/** For each register that has a rule, its value in the caller. The caller's Sp points to its return address. */
export type UnwindRules = ReadonlyMap<VariableId, Expr | undefined>;

export const addUnwindRule = (rules: UnwindRules, { register: id, value }: Unwind): UnwindRules =>
  new Map(rules).set(id, value);

/** Returns the constant `n` if `expr` is Sp plus `n`. */
export function getOffsetFromSp(expr: Expr | undefined): number | undefined {
  if (expr?.kind === 'variable') return expr.id === Sp ? 0 : undefined;
  if (expr?.kind !== 'apply' || (expr.op !== 'add' && expr.op !== 'sub')) return undefined;
  const [inner, amount] = [getOffsetFromSp(expr.args[0]), expr.args[1]];
  if (inner === undefined || amount.kind !== 'literal') return undefined;
  return inner + Number(expr.op === 'add' ? amount.value : -amount.value);
}

export interface DebugState {
  readonly rules: UnwindRules;
  readonly line: LineDirective | undefined;
}

/** The state set by the leading `unwind` statements and the first `line`, which in a return point is the call's. */
export function getInitialDebugState(body: readonly Stmt[]): DebugState {
  let rules: UnwindRules = new Map();
  let line: LineDirective | undefined;
  for (const stmt of body) {
    if (stmt.kind === 'unwind') rules = addUnwindRule(rules, stmt);
    else if (stmt.kind === 'line') line ??= stmt;
    else break;
  }
  return { rules, line };
}

export const findFirstLine = ({ blocks }: Proc): LineDirective | undefined =>
  blocks.flatMap(({ body }) => body).find((stmt) => stmt.kind === 'line');

const unwind = (id: VariableId, value: Expr | undefined): Unwind => ({ kind: 'unwind', register: id, value });

/** Returns the block's new body, and the debug state at its end. */
function materialiseBlockState(body: readonly Stmt[], state: DebugState, stackPointer: Expr): [Stmt[], DebugState] {
  let { rules, line } = state;
  const newBody: Stmt[] = line === undefined ? [] : [line];
  for (const [id, value] of rules) newBody.push(unwind(id, value));
  for (const stmt of body) {
    newBody.push(stmt);
    if (stmt.kind === 'line') line = stmt;
    else if (stmt.kind === 'unwind') rules = addUnwindRule(rules, stmt);
    else if (stmt.kind === 'assign' && stmt.target.id === Sp) {
      const [increment, frame] = [getOffsetFromSp(stmt.value), getOffsetFromSp(rules.get(Sp))];
      if (increment === undefined || frame === undefined) continue;
      const adjusted = unwind(Sp, addOffset(stackPointer, frame - increment));
      rules = addUnwindRule(rules, adjusted);
      newBody.push(adjusted);
    }
  }
  return [newBody, { rules, line }];
}

/**
 * Starts each block with the `line` and `unwind` statements that hold there, and follows each update of Sp with an
 * `unwind`. Blocks can then be reordered, copied and split into functions without losing either.
 */
export function materialiseDebugState(proc: Proc, word: Type): Proc {
  const stackPointer = register(word, Sp);
  const line = findFirstLine(proc);
  const blocks: Block[] = [...proc.blocks];
  const reached = new Set<BlockId>();
  for (const [root, { entry }] of proc.blocks.entries()) {
    if (entry === undefined || reached.has(root)) continue;
    reached.add(root);
    const pending: [BlockId, DebugState][] = [[root, { rules: new Map([[Sp, stackPointer]]), line }]];
    for (const [id, stateIn] of pending) {
      const { terminator } = blocks[id];
      const [body, stateOut] = materialiseBlockState(blocks[id].body, stateIn, stackPointer);
      blocks[id] = block(body, terminator, blocks[id].entry);
      for (const to of terminator.kind === 'jump' && terminator.returnsTo !== undefined
        ? [terminator.returnsTo]
        : getSuccessors(terminator)) {
        if (!reached.has(to)) pending.push([to, stateOut]);
        reached.add(to);
      }
    }
  }
  return { ...proc, blocks };
}
