/** Orders, dominators and loops of a directed graph whose nodes are numbered from 0. No traversal is recursive. */
import type { Proc, Terminator } from '../ir/ir';
import { getSuccessors } from '../ir/traverse';

/** Adjacency lists: the successors of each node. */
export type DirectedGraph = readonly (readonly number[])[];

export const buildCfg = (proc: Proc): number[][] => proc.blocks.map((block) => getSuccessors(block.terminator));

/** The blocks that a jump can reach: the first, and the return points. */
export function getEntryBlocks(proc: Proc): number[] {
  const entries: number[] = [];
  for (let id = 0; id < proc.blocks.length; id++) if (proc.blocks[id].entry !== undefined) entries.push(id);
  return entries;
}

/** The predecessors of each node of `graph`, counting only the edges that start in `nodes`. */
export function computePredecessors(graph: DirectedGraph, nodes: readonly number[]): number[][] {
  const result: number[][] = graph.map(() => []);
  for (const from of nodes) for (const to of graph[from]) result[to].push(from);
  return result;
}

/** The reachable nodes, each before its successors except along back edges. */
export function computeReversePostorder(graph: DirectedGraph, roots: readonly number[]): number[] {
  const order: number[] = [];
  const nextEdge = new Array<number>(graph.length).fill(-1);
  const path: number[] = [];
  for (const root of roots) {
    if (nextEdge[root] >= 0) continue;
    nextEdge[root] = 0;
    path.push(root);
    while (path.length > 0) {
      const node = path[path.length - 1];
      const edges = graph[node];
      if (nextEdge[node] === edges.length) {
        order.push(node);
        path.pop();
        continue;
      }
      // Taking the last edge first puts the first successor next in the final order.
      const to = edges[edges.length - ++nextEdge[node]];
      if (nextEdge[to] < 0) {
        nextEdge[to] = 0;
        path.push(to);
      }
    }
  }
  return order.reverse();
}

/** The strongly connected components that hold a cycle. Each starts with its earliest node in `order`. */
export function findCyclicComponents(order: readonly number[], preds: DirectedGraph): number[][] {
  const seen = new Array<boolean>(preds.length).fill(false);
  const components: number[][] = [];
  for (const header of order) {
    if (seen[header]) continue;
    seen[header] = true;
    const members = [header];
    for (const member of members) {
      for (const from of preds[member]) {
        if (seen[from]) continue;
        seen[from] = true;
        members.push(from);
      }
    }
    if (members.length > 1 || preds[header].includes(header)) components.push(members);
  }
  return components;
}

/**
 * The loops of `proc` that are reachable from `roots` along `getEdges`. By default those are the loops that it runs
 * without a jump. Most procedures have no edge to an earlier block, and no graph is built for them.
 */
export function findLoops(
  proc: Proc,
  getEdges: (exit: Terminator) => number[] = getSuccessors,
  roots?: number[],
): number[][] {
  const { blocks } = proc;
  if (!blocks.some(({ terminator }, id) => getEdges(terminator).some((to) => to <= id))) return [];
  const graph = blocks.map(({ terminator }) => getEdges(terminator));
  const order = computeReversePostorder(graph, roots ?? getEntryBlocks(proc));
  return findCyclicComponents(order, computePredecessors(graph, order));
}

export const hasLoop = (proc: Proc): boolean => findLoops(proc).length > 0;

/** The immediate dominator of the roots, and of each node that no single root dominates. */
export const VIRTUAL_ROOT = -1;

/** Each reachable node's immediate dominator, by the iteration of Cooper, Harvey and Kennedy. */
export function computeDominators(order: readonly number[], preds: DirectedGraph, roots: readonly number[]): number[] {
  const UNSEEN = -2;
  const rank = new Array<number>(preds.length).fill(0);
  for (let index = 0; index < order.length; index++) rank[order[index]] = index;
  const parent = new Array<number>(preds.length).fill(UNSEEN);
  for (const root of roots) parent[root] = VIRTUAL_ROOT;
  const findCommonDominator = (first: number, second: number): number => {
    let [a, b] = [first, second];
    while (a !== b && a !== VIRTUAL_ROOT && b !== VIRTUAL_ROOT) {
      if (rank[a] > rank[b]) a = parent[a];
      else b = parent[b];
    }
    return a === b ? a : VIRTUAL_ROOT;
  };
  for (let changed = true; changed; ) {
    changed = false;
    for (const node of order) {
      if (parent[node] === VIRTUAL_ROOT) continue;
      let best = UNSEEN;
      // In reverse order, so that a chain of branches to one block is traversed once instead of once per branch.
      for (const from of preds[node].toReversed()) {
        if (parent[from] !== UNSEEN) best = best === UNSEEN ? from : findCommonDominator(best, from);
      }
      changed ||= parent[node] !== best;
      parent[node] = best;
    }
  }
  return parent;
}

/** Every loop, outer before inner, and each with its header first. Inner loops are the cycles that avoid the header. */
export function findNestedLoops(
  order: readonly number[],
  preds: DirectedGraph,
  selectHeader = (members: readonly number[]): number => members[0],
): number[][] {
  const components = findCyclicComponents(order, preds);
  for (const members of components) {
    const header = selectHeader(members);
    members[members.indexOf(header)] = members[0];
    members[0] = header;
    const inside = members.slice(1);
    const indexByNode = new Map(inside.map((node, index) => [node, index]));
    const innerPreds = inside.map((node) => preds[node].flatMap((from) => indexByNode.get(from) ?? []));
    const all = [...inside.keys()];
    const innerOrder = computeReversePostorder(computePredecessors(innerPreds, all), all);
    for (const inner of findCyclicComponents(innerOrder, innerPreds))
      components.push(inner.map((index) => inside[index]));
  }
  return components;
}

/** Selects as a loop's header its first block in reverse postorder, counting a call as an edge to its return point. */
export function createLoopHeaderSelector(proc: Proc, graph: DirectedGraph): (members: readonly number[]) => number {
  const withCalls = proc.blocks.map(({ terminator }, id) =>
    terminator.kind === 'jump' && terminator.returnsTo !== undefined ? [terminator.returnsTo] : graph[id],
  );
  const rank = new Array<number>(graph.length);
  for (const [index, id] of computeReversePostorder(withCalls, getEntryBlocks(proc)).entries()) rank[id] = index;
  return (members) => members.reduce((a, b) => (rank[b] < rank[a] ? b : a));
}
