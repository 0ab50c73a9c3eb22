/**
 * Finishes the info tables, giving each its static reference table: the static closure that keeps alive every CAF which
 * the code behind that table may still use. Code that reaches no CAF has none.
 *
 * The tables follow the graph of references with its strongly connected components merged, so their size is linear in the module.
 */

import { computePredecessors, computeReversePostorder, findCyclicComponents } from '../../analysis/graph';
import { address, literal } from '../../ir/construct';
import type { Block, DataDefinition, Expr, Proc, StaticItem, Sym } from '../../ir/ir';
import { EXPORTS_SECTION } from '../../ir/static-ranges';
import { forEachOperand, forEachSubexpression, getSuccessors } from '../../ir/traverse';
import { getRuntime } from '../../runtime';
import type { ModuleOutput } from './output';

/** A CAF, a symbol of another module, or several of these and of such groups. */
type SrtEntry = Sym | SrtGroup;

interface SrtGroup {
  readonly members: readonly SrtEntry[];
  table?: Sym;
}

/** GHC's runtime has a table for each size up to this. */
const MAX_GHC_SRT_ENTRIES = 16;

const isGroup = (srtEntry: SrtEntry): srtEntry is SrtGroup => 'members' in srtEntry;

class ReferenceGraph {
  readonly graph: number[][] = [];
  readonly nodes = new Map<Sym, number>();
  /** The nodes at which the search stops. */
  readonly leaves = new Map<number, Sym>();

  constructor(
    private readonly output: ModuleOutput,
    procs: readonly Proc[],
  ) {
    const firstNodes = procs.map(({ blocks }) => {
      const first = this.graph.length;
      for (const { entry } of blocks) {
        if (entry !== undefined) this.nodes.set(entry.symbol, this.graph.length);
        this.graph.push([]);
      }
      return first;
    });
    for (const data of output.data) this.addData(data);
    procs.forEach(({ blocks }, index) => {
      blocks.forEach(({ body, terminator }, id) => {
        const edges = this.graph[firstNodes[index] + id];
        const visit = (expr: Expr): void =>
          forEachSubexpression(expr, (part) => void (part.kind === 'address' && edges.push(this.getNode(part.symbol))));
        for (const node of [...body, terminator]) forEachOperand(node, visit);
        for (const to of getSuccessors(terminator)) edges.push(firstNodes[index] + to);
      });
    });
  }

  private getNode(symbol: Sym): number {
    let node = this.nodes.get(symbol);
    if (node !== undefined) return node;
    node = this.graph.push([]) - 1;
    this.nodes.set(symbol, node);
    const { abi } = this.output;
    const fromProgram = symbol.linkage === 'imported' && symbol.kind !== 'function' && !/^_*stg_/.test(symbol.name);
    if (fromProgram && (getRuntime(abi).collector?.resolvesSrtImports || symbol.name.endsWith('_closure')))
      this.leaves.set(node, symbol);
    return node;
  }

  private addData({ symbol, items }: DataDefinition): void {
    const node = this.getNode(symbol);
    const [header] = items;
    // The collector follows a CAF's own table only while that is unevaluated.
    if (header?.kind === 'address' && this.output.cafTables.has(header.symbol)) this.leaves.set(node, symbol);
    else
      for (const item of items)
        if (item.kind === 'address' || item.kind === 'relative') this.graph[node].push(this.getNode(item.symbol));
  }
}

/** Returns the SRT entry of each node: the CAFs and imports that are reachable from it. */
function computeSrtEntries({ graph, leaves }: ReferenceGraph): (SrtEntry | undefined)[] {
  const all = [...graph.keys()];
  const order = computeReversePostorder(graph, all);
  const cycles = new Map(
    findCyclicComponents(order, computePredecessors(graph, all)).flatMap((members) =>
      members.map((node) => [node, members]),
    ),
  );
  const entryByNode = new Array<SrtEntry | undefined>(graph.length);
  for (const node of order.reverse()) {
    const members = cycles.get(node) ?? [node];
    // A component is solved at its first node in reverse postorder, after all its successors.
    if (members[0] !== node) continue;
    const reached = new Set(
      members.flatMap((member) => leaves.get(member) ?? graph[member].flatMap((to) => entryByNode[to] ?? [])),
    );
    // Remove entries that a reached group already contains.
    for (const member of reached)
      if (isGroup(member) && member.members.length <= MAX_GHC_SRT_ENTRIES)
        for (const inner of member.members) reached.delete(inner);
    const result = reached.size > 1 ? { members: [...reached] } : [...reached][0];
    for (const member of members) entryByNode[member] = result;
  }
  return entryByNode;
}

class SrtBuilder {
  private readonly imports = new Map<Sym, SrtGroup>();
  private readonly pending: { group: SrtGroup; items: StaticItem[] }[] = [];

  constructor(private readonly output: ModuleOutput) {}

  /** The static closure for `srtEntry`. An info table holds a relative offset, so the closure must be defined in this module. */
  getClosure(srtEntry: SrtEntry): Sym {
    if (!isGroup(srtEntry) && srtEntry.linkage !== 'imported') return srtEntry;
    const group = isGroup(srtEntry) ? srtEntry : (this.imports.get(srtEntry) ?? { members: [srtEntry] });
    if (!isGroup(srtEntry)) this.imports.set(srtEntry, group);
    if (group.table === undefined) {
      const items: StaticItem[] = [];
      group.table = this.output.addData('srt', 'data', items);
      this.pending.push({ group, items });
    }
    return group.table;
  }

  private buildItems({ members }: SrtGroup): StaticItem[] {
    const { output } = this;
    const { word, abi } = output;
    const isImport = (member: SrtEntry): boolean => !isGroup(member) && member.linkage === 'imported';
    const getPointer = (member: SrtEntry): StaticItem =>
      address(word, isGroup(member) ? this.getClosure(member) : member);
    if (getRuntime(abi).collector?.resolvesSrtImports) {
      const [closures, imports] = [members.filter((member) => !isImport(member)), members.filter(isImport)];
      const counts = [closures, imports].map(({ length }) => literal(word, length));
      return [output.getAddress('stg_SRT_info'), ...counts, ...[...closures, ...imports].map(getPointer)];
    }
    const chunkSize = Math.ceil(members.length / MAX_GHC_SRT_ENTRIES);
    const chunks = Array.from({ length: Math.ceil(members.length / chunkSize) }, (_, index) =>
      chunkSize === 1 ? members[index] : { members: members.slice(index * chunkSize, (index + 1) * chunkSize) },
    );
    return [...output.createStaticHeader(`stg_SRT_${chunks.length}_info`), ...chunks.map(getPointer), literal(word, 0)];
  }

  finish(): void {
    for (const { group, items } of this.pending) for (const item of this.buildItems(group)) items.push(item);
  }
}

/** Adds the table in which cmmc's runtime looks up the SRT of a symbol that another module imports. */
function addExportTable(
  output: ModuleOutput,
  references: ReferenceGraph,
  getSrt: (symbol: Sym) => Sym | undefined,
): void {
  const pairs = [...references.nodes.keys()].flatMap((symbol) => {
    const closure = symbol.linkage === 'exported' || symbol.linkage === 'hidden' ? getSrt(symbol) : undefined;
    return closure === undefined ? [] : [address(output.word, symbol), address(output.word, closure)];
  });
  if (pairs.length > 0) output.addData('exports', { named: EXPORTS_SECTION }, pairs);
}

/** Returns `procs` with their info tables. A verbatim module has its static reference tables already. */
export function finishInfoTables(output: ModuleOutput, procs: readonly Proc[], verbatim: boolean): Proc[] {
  const collector = verbatim ? undefined : getRuntime(output.abi).collector;
  // Unless other modules resolve their imports through this one's tables, it needs them only for its own CAFs.
  const references =
    collector !== undefined && (collector.resolvesSrtImports || output.cafTables.size > 0)
      ? new ReferenceGraph(output, procs)
      : undefined;
  const entryByNode = references?.leaves.size ? computeSrtEntries(references) : [];
  const tables = new SrtBuilder(output);
  const getSrt = (symbol: Sym): Sym | undefined => {
    const found = entryByNode[references?.nodes.get(symbol) ?? -1];
    return found && tables.getClosure(found);
  };
  const addInfoTable = (block: Block): Block => {
    const { entry } = block;
    if (entry === undefined) return block;
    const buildTable = output.tables.get(entry.symbol);
    return buildTable === undefined
      ? block
      : { ...block, entry: { ...entry, table: buildTable(getSrt(entry.symbol)) } };
  };
  const finished = procs.map((proc) => ({ ...proc, blocks: proc.blocks.map(addInfoTable) }));
  if (references !== undefined && collector?.resolvesSrtImports) addExportTable(output, references, getSrt);
  tables.finish();
  return finished;
}
