/** A switch becomes a binary search whose leaves are a few comparisons or, where cases are dense, a jump table. */
import type { BlockId, Switch, SwitchCase } from '../cmm/ir/ir';
import { CONDITION_ALWAYS, type LabelId, NONE } from './assembler';
import { extendToWord } from './expansions/integers';
import type { CodeGenerator } from './generator';

const MAX_LINEAR_COMPARISONS = 3;
const MIN_JUMP_TABLE_CASES = 5;
/** The density threshold of a jump table. */
const MAX_TABLE_ENTRIES_PER_CASE = 4n;

export function emitSwitch(generator: CodeGenerator, { value, cases, defaultTarget }: Switch): void {
  const { out, allocator, moves } = generator;
  const { harden } = generator.options;
  // All outgoing edges must see the same allocator state, so no register is allocated after this.
  const register = generator.evaluateToRegister(extendToWord(value, true), NONE);
  const temporary = cases.length >= MIN_JUMP_TABLE_CASES ? allocator.allocateTemporaryRegister() : NONE;
  allocator.unlockRegisters();

  /** Edges that need moves, or a landing pad, go through a stub. */
  const stubs = new Map<BlockId, LabelId>();
  const preparedTargets = new Set<BlockId>();
  function getEdgeLabel(to: BlockId, indirect: boolean): LabelId {
    if (!stubs.has(to) && ((indirect && harden) || (!preparedTargets.has(to) && generator.prepareEdge(to)))) {
      moves.clear();
      stubs.set(to, out.createLabel());
    }
    preparedTargets.add(to);
    return stubs.get(to) ?? generator.getBlockLabel(to);
  }

  let trap = NONE;
  function getDefaultLabel(indirect: boolean): LabelId {
    if (defaultTarget !== undefined) return getEdgeLabel(defaultTarget, indirect);
    if (trap === NONE) trap = out.createLabel();
    return trap;
  }

  function emitLinearSearch(subset: SwitchCase[]): void {
    // Without a default the last case needs no comparison, so the fallthrough block is sorted last.
    if (defaultTarget === undefined)
      subset.sort((a, b) => Number(generator.isFallthroughBlock(a.to)) - Number(generator.isFallthroughBlock(b.to)));
    const last = defaultTarget === undefined ? subset.pop() : undefined;
    for (const switchCase of subset)
      generator.emitConditionalBranch(
        generator.compareWithConstant(register, 'eq', switchCase.value),
        getEdgeLabel(switchCase.to, false),
      );
    out.emitBranch(CONDITION_ALWAYS, last === undefined ? getDefaultLabel(false) : getEdgeLabel(last.to, false));
  }

  function emitJumpTable(from: number, to: number): void {
    // A few unused entries cost less than a subtraction.
    const low = cases[from].value > 0n && cases[from].value < 3n ? 0n : cases[from].value;
    const size = Number(cases[to - 1].value - low) + 1;
    const checked = defaultTarget !== undefined || harden;
    const table = out.createLabel();
    generator.emitTableJump(register, temporary, low, size, table, checked ? getDefaultLabel(false) : NONE);
    out.emitMappingSymbol(false);
    out.bindLabel(table);
    for (let index = 0, next = from; index < size; index++) {
      const matches = Number(cases[next].value - low) === index;
      const label = matches || !checked ? getEdgeLabel(cases[next].to, true) : getDefaultLabel(true);
      if (matches) next++;
      out.addFixup(out.format.relative[4], label, 0, table);
      out.emitInt32(0);
    }
    out.emitMappingSymbol(true);
  }

  function emitBinarySearch(from: number, to: number): void {
    const count = to - from;
    if (count <= MAX_LINEAR_COMPARISONS) emitLinearSearch(cases.slice(from, to));
    else if (
      count >= MIN_JUMP_TABLE_CASES &&
      cases[to - 1].value - cases[from].value < MAX_TABLE_ENTRIES_PER_CASE * BigInt(count)
    ) {
      emitJumpTable(from, to);
    } else {
      const middle = from + (count >> 1);
      const lower = out.createLabel();
      generator.emitConditionalBranch(generator.compareWithConstant(register, 'lt', cases[middle].value), lower);
      emitBinarySearch(middle, to);
      out.bindLabel(lower);
      emitBinarySearch(from, middle);
    }
  }

  emitBinarySearch(0, cases.length);
  if (trap !== NONE) {
    out.bindLabel(trap);
    generator.emitTrap();
  }
  for (const [to, label] of stubs) {
    out.bindLabel(label);
    if (harden) generator.emitLandingPad();
    if (generator.prepareEdge(to)) moves.emitMoves();
    out.emitBranch(CONDITION_ALWAYS, generator.getBlockLabel(to));
  }
}
