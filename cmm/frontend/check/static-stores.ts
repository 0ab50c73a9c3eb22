/** Checks the stores to this module's static data: only roots may hold heap pointers, and they may hold nothing else. */

import type { DataDefinition, Expr, Stmt, Sym } from '../../ir/ir';
import { FIRST_LOCAL, Hp, type VariableId } from '../../ir/registers';
import { isStaticClosure } from '../../ir/sections';
import { getStmtResults } from '../../ir/traverse';
import type { Type } from '../../ir/types';
import { getRuntime } from '../../runtime';
import { type AnalysedProc, isHpRelative, isTagOperation, type PointerNode } from '../infer/pointers';
import type { ModuleOutput } from '../layout/output';
import type { DiagnosticReporter } from './reporter';

/** The address and the value of a plain or atomic store. */
function getStoreOperands(stmt: Stmt): readonly [address: Expr, value: Expr] | undefined {
  if (stmt.kind === 'store') return [stmt.address, stmt.value];
  const isStore = stmt.kind === 'prim' && (stmt.op === 'store' || stmt.op === 'xchg' || stmt.op === 'cmpxchg');
  return isStore ? [stmt.args[0], stmt.args[stmt.args.length - 1]] : undefined;
}

/** The symbol to which `address` adds an offset. `bases` has that of each local for which it is known. */
function getBaseSymbol(address: Expr, bases: ReadonlyMap<VariableId, Sym | undefined>): Sym | undefined {
  if (address.kind === 'address') return address.symbol;
  if (address.kind === 'variable') return bases.get(address.id);
  if (address.kind !== 'apply' || (address.op !== 'add' && address.op !== 'sub')) return undefined;
  const [left, right] = address.args.map((arg) => getBaseSymbol(arg, bases));
  return right === undefined ? left : address.op === 'add' && left === undefined ? right : undefined;
}

/** For each local, the symbol that all its assignments are based on. */
function findBaseSymbols({ elaborated: { proc }, flow }: AnalysedProc): Map<VariableId, Sym | undefined> {
  const bases = new Map<VariableId, Sym | undefined>();
  for (const { id } of [...(proc.inputs?.params ?? []), ...(proc.inputs?.frame ?? [])]) bases.set(id, undefined);
  const merge = (id: VariableId, base: Sym | undefined): void => {
    if (id >= FIRST_LOCAL) bases.set(id, bases.has(id) && bases.get(id) !== base ? undefined : base);
  };
  // The second pass propagates the conflicts that the first one found on back edges.
  for (const blockId of [...flow.order, ...flow.order]) {
    const { body, terminator } = proc.blocks[blockId];
    for (const stmt of body)
      for (const { id } of getStmtResults(stmt))
        merge(id, stmt.kind === 'assign' ? getBaseSymbol(stmt.value, bases) : undefined);
    if (terminator.kind === 'call') for (const { id } of terminator.results) merge(id, undefined);
  }
  return bases;
}

function isHeapPointer(value: Expr, pointerNodes: readonly PointerNode[], word: Type): boolean {
  if (value.kind === 'load') return value.gc;
  if (value.kind === 'variable')
    return value.id !== Hp && pointerNodes[value.id - FIRST_LOCAL]?.kinds.has('pointer') === true;
  return value.kind === 'apply' && isTagOperation(value, word) && isHeapPointer(value.args[0], pointerNodes, word);
}

const isNumber = (value: Expr): boolean =>
  value.kind === 'literal'
    ? value.value !== 0n
    : value.kind === 'apply' && !isHpRelative(value) && !['add', 'sub', 'and', 'or'].includes(value.op);

/** `holders[i]` describes the locals of `subjects[i]`. */
export function checkStaticStores(
  analysedProcs: readonly AnalysedProc[],
  pointerNodes: readonly (readonly PointerNode[])[],
  { data, word, abi }: ModuleOutput,
  report: DiagnosticReporter,
): void {
  const plainData = new Map<Sym | undefined, DataDefinition>(
    data.flatMap((datum) => (datum.roots || !isStaticClosure(datum) ? [[datum.symbol, datum] as const] : [])),
  );
  const { collector } = getRuntime(abi);
  if (collector === undefined || plainData.size === 0) return;
  analysedProcs.forEach((analysed, index) => {
    const { proc, positions, pointerUses, routine } = analysed.elaborated;
    const bases = findBaseSymbols(analysed);
    const storedAsGcptr = new Set(pointerUses);
    for (const stmt of analysed.flow.order.flatMap((id) => proc.blocks[id].body)) {
      const operands = getStoreOperands(stmt);
      const datum = operands && plainData.get(getBaseSymbol(operands[0], bases));
      if (operands === undefined || datum === undefined) continue;
      const value = operands[1];
      const position =
        positions.get(stmt) ??
        (value.kind === 'variable' ? positions.get(value) : undefined) ??
        routine?.declaration.position;
      const name = `\`${datum.symbol.name}\``;
      if (datum.roots) {
        // A vector store may copy several roots.
        if (value.type.lanes === 1 && (value.type !== word || isNumber(value)))
          report.error(position, `${name} holds roots, so the value stored must be 0 or a pointer to a closure`);
        continue;
      }
      const isConstant = value.kind === 'literal' || value.kind === 'address';
      if (isConstant || !(storedAsGcptr.has(value) || isHeapPointer(value, pointerNodes[index], word))) continue;
      const cause = `this stores a heap pointer in ${name}, which the collector does not update`;
      // A collector without `roots` traces some static data by other means, so the store may be correct.
      if (!collector.tracesStaticRoots) report.warn(position, `${cause}: store a stable pointer`);
      else report.error(position, `${cause}: declare its section with \`roots\`, or store a stable pointer`);
    }
  });
}
