/**
 * Splits a procedure into procedures with one entry each, since LLVM cannot put an info table inside a function.
 *
 * Each return point is a proc point: it starts a split procedure. So is a block that several split procedures reach
 * (a join), and its live locals are passed in free argument registers. Loops are not split: one with a second entry is
 * duplicated, so that from its header on control stays in one function, with its variables in registers.
 */
import type { Abi } from '../cmm/abi';
import {
  buildCfg,
  computeDominators,
  computePredecessors,
  computeReversePostorder,
  createLoopHeaderSelector,
  findCyclicComponents,
  getEntryBlocks,
  VIRTUAL_ROOT,
} from '../cmm/analysis/graph';
import { computeLiveness } from '../cmm/analysis/liveness';
import { HEAP_REGION, inferPointers } from '../cmm/analysis/regions';
import { compactLocals } from '../cmm/ir/compact-locals';
import {
  address,
  addSymbol,
  apply,
  assign,
  block,
  goto,
  jump,
  load,
  register,
  store,
  variable,
} from '../cmm/ir/construct';
import type { Block, BlockId, EntryPoint, Expr, Module, MutableModule, Proc, Stmt, Variable } from '../cmm/ir/ir';
import { FIRST_LOCAL, globalRegisters, type VariableId } from '../cmm/ir/registers';
import { getProcEntry, mapSuccessors } from '../cmm/ir/traverse';
import { getIntType } from '../cmm/ir/types';
import { createScratchAllocator } from '../cmm/scratch-allocator';
import type { Target } from '../cmm/target';
import { divideLargeSwitches, findSplitPoints, isLargeProc } from './large-procs';

/** A join without successors is duplicated if it has at most this many statements: a jump to it costs as much. */
const MAX_DUPLICATED_STATEMENTS = 3;

function duplicateMultiEntryLoops(proc: Proc): Proc {
  const graph = buildCfg(proc);
  const reachable = computeReversePostorder(graph, getEntryBlocks(proc).reverse());
  const preds = computePredecessors(graph, reachable);
  const cycles = findCyclicComponents(reachable, preds);
  if (cycles.length === 0) return proc;

  const headOf = createLoopHeaderSelector(proc, graph);
  const blocks = [...proc.blocks];
  for (const members of cycles) {
    const inside = new Set(members);
    const head = headOf(members);
    const rest = members.filter((id) => id !== head);
    if (!rest.some((id) => blocks[id].entry !== undefined || preds[id].some((from) => !inside.has(from)))) continue;
    const copies = new Map(rest.map((id, index) => [id, blocks.length + index]));
    const toCopy = (to: BlockId): BlockId => copies.get(to) ?? to;
    for (const id of rest) blocks.push(block(blocks[id].body, mapSuccessors(blocks[id].terminator, toCopy)));
    blocks[head] = block(blocks[head].body, mapSuccessors(blocks[head].terminator, toCopy), blocks[head].entry);
  }
  return { ...proc, blocks };
}

/** The entry of a split procedure. `before` passes the live locals at each jump to it, and `after` receives them. */
interface ProcPoint {
  readonly entry: EntryPoint;
  readonly live: readonly VariableId[];
  readonly before: Stmt[];
  readonly after: Stmt[];
  /** The split procedure that contains a copy of this one instead of a jump to it. */
  copiedInto?: BlockId;
}

const resizeInteger = (value: Expr, to: Variable): Expr =>
  value.type === to.type ? value : apply(to.type, value.type.bytes < to.type.bytes ? 'zx' : 'lobits', [value]);

/** Undefined if the locals do not fit in the free registers and the scratch area. */
function createProcPoint(
  entry: EntryPoint,
  liveIn: readonly VariableId[],
  proc: Proc,
  target: Target,
  abi: Abi,
): ProcPoint | undefined {
  const { word } = target;
  const live = liveIn.filter((id) => id < FIRST_LOCAL && globalRegisters[id].argument);
  const free = [
    ...target.generalRegisters.filter((id) => globalRegisters[id].argument).map((id) => [id]),
    ...target.floatRegisterGroups,
  ].filter((sharing) => !sharing.some((id) => live.includes(id)));
  const allocate = createScratchAllocator(abi, word, live);
  const procPoint = { entry, live, before: [] as Stmt[], after: [] as Stmt[] };
  for (const id of liveIn.filter((candidate) => candidate >= FIRST_LOCAL)) {
    const { type, gc } = proc.locals[id - FIRST_LOCAL];
    const local = variable(type, id);
    const registerType = type === getIntType(type.bits) && type.bytes <= word.bytes ? undefined : type;
    const fits = (candidate: VariableId): boolean =>
      type.lanes === 1 && globalRegisters[candidate].type === registerType;
    const index = free.findIndex((sharing) => sharing.some(fits));
    if (index >= 0) {
      const chosen = register(word, free.splice(index, 1)[0].find(fits) as VariableId);
      live.push(chosen.id);
      procPoint.before.push(assign(chosen, resizeInteger(local, chosen)));
      procPoint.after.push(assign(local, resizeInteger(chosen, local)));
    } else {
      const slot = allocate(type);
      if (slot === undefined) return undefined;
      procPoint.before.push(store(slot, local));
      procPoint.after.push(assign(local, load(type, slot, gc)));
    }
  }
  return procPoint;
}

/** `splitPoints` are treated as joins. Returns undefined if there are any and some join would have to be duplicated. */
function findProcPoints(
  proc: Proc,
  splitPoints: readonly BlockId[],
  module: Pick<MutableModule, 'symbols'>,
  target: Target,
  abi: Abi,
): Map<BlockId, ProcPoint> | undefined {
  const graph = buildCfg(proc);
  const entries = getEntryBlocks(proc);
  const order = computeReversePostorder(graph, entries);
  const preds = computePredecessors(graph, order);
  const parent = computeDominators(order, preds, [...entries, ...splitPoints]);
  const liveIn = computeLiveness(proc, preds);
  const procPoints = new Map<BlockId, ProcPoint>();
  // With a private stack, a function assumes that no parameter points into the stack or the register table.
  const pointers = proc.attributes.privateStack ? inferPointers(proc, target.word) : undefined;
  const isPrivateAddress = (id: VariableId): boolean =>
    (id >= FIRST_LOCAL || globalRegisters[id].argument) &&
    ((pointers?.getRegions(variable(target.word, id)) ?? 0) & ~HEAP_REGION) !== 0;
  for (const id of order.filter((node) => parent[node] === VIRTUAL_ROOT).sort((a, b) => a - b)) {
    const { entry, body } = proc.blocks[id];
    if (entry !== undefined) {
      const live = liveIn[id].filter((each) => each < FIRST_LOCAL && globalRegisters[each].argument);
      procPoints.set(id, { entry, live, before: [], after: [] });
    } else if (
      (graph[id].length > 0 || body.length > MAX_DUPLICATED_STATEMENTS) &&
      !liveIn[id].some(isPrivateAddress)
    ) {
      const name = `${getProcEntry(proc).symbol.name}.join.${id}`;
      const procPoint = createProcPoint(
        { symbol: addSymbol(module, name, 'local', 'code'), table: undefined },
        liveIn[id],
        proc,
        target,
        abi,
      );
      // A join that is not a proc point is duplicated in each split procedure that reaches it.
      if (procPoint !== undefined) procPoints.set(id, procPoint);
    }
    if (
      splitPoints.length > 0 &&
      !procPoints.has(id) &&
      (graph[id].length > 0 || body.length > MAX_DUPLICATED_STATEMENTS)
    )
      return undefined;
  }

  // A short loop would be dominated by passing locals in memory, so it is copied into the first procedure that enters
  // it.
  const cycles = findCyclicComponents(order, preds);
  const earliest = cycles.length > 0 ? createLoopHeaderSelector(proc, graph) : undefined;
  const owner: BlockId[] = [];
  for (const id of order) owner[id] = parent[id] === VIRTUAL_ROOT ? id : owner[parent[id]];
  for (const id of new Set(cycles.map(([member]) => owner[member]))) {
    const procPoint = procPoints.get(id);
    if (earliest && procPoint?.before.some(({ kind }) => kind === 'store'))
      procPoint.copiedInto = owner[earliest(preds[id])];
  }
  return procPoints;
}

function extractSplitProc(
  start: BlockId,
  proc: Proc,
  procPoints: ReadonlyMap<BlockId, ProcPoint>,
  target: Target,
): Proc {
  const { entry, after } = procPoints.get(start) as ProcPoint;
  const blocks: Block[] = after.length > 0 ? [block(after, goto(1))] : [];
  const newIds = new Map<BlockId, BlockId>([[start, blocks.length]]);
  const first = blocks.length;
  const getNewId = (to: BlockId): BlockId => newIds.get(to) ?? (newIds.set(to, first + newIds.size).get(to) as BlockId);
  for (const id of newIds.keys()) {
    const procPoint = id === start || procPoints.get(id)?.copiedInto === start ? undefined : procPoints.get(id);
    const { body, terminator } = proc.blocks[id];
    if (procPoint !== undefined)
      blocks.push(block(procPoint.before, jump(address(target.word, procPoint.entry.symbol), procPoint.live)));
    else
      blocks.push(
        block(
          body,
          terminator.kind === 'jump' ? jump(terminator.target, terminator.live) : mapSuccessors(terminator, getNewId),
        ),
      );
  }
  blocks[0] = block(blocks[0].body, blocks[0].terminator, entry);
  return compactLocals({ ...proc, blocks });
}

export function splitAtProcPoints(module: Module, target: Target, abi: Abi): Module {
  const split = { ...module, symbols: [...module.symbols] };
  const procs = module.procs.flatMap((proc) => {
    const isLarge = isLargeProc(proc);
    if (getEntryBlocks(proc).length === 1 && !isLarge) return [proc];
    const prepared = duplicateMultiEntryLoops(isLarge ? divideLargeSwitches(proc, target) : proc);
    const procPoints =
      (isLarge ? findProcPoints(prepared, findSplitPoints(prepared), split, target, abi) : undefined) ??
      (findProcPoints(prepared, [], split, target, abi) as Map<BlockId, ProcPoint>);
    return [...procPoints.keys()].map((start) => extractSplitProc(start, prepared, procPoints, target));
  });
  return { ...split, procs };
}
