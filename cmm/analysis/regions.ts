/** Infers which words of a procedure are pointers, and the memory regions that they point into. */
import type { Expr, Proc } from '../ir/ir';
import { BaseReg, FIRST_LOCAL, Hp, Sp, SpLim, type VariableId } from '../ir/registers';
import { forEachOperand, forEachSubexpression } from '../ir/traverse';
import type { Type } from '../ir/types';
import { forEachVariable } from './liveness';

/** A bit set of the memory regions that an address may point into. Accesses with disjoint sets never alias. */
export type MemoryRegionSet = number;

export const STACK_REGION: MemoryRegionSet = 1;
export const REGISTER_TABLE_REGION: MemoryRegionSet = 2;
/** Closures, array payloads, static data and foreign memory. */
export const HEAP_REGION: MemoryRegionSet = 4;
export const ALL_REGIONS: MemoryRegionSet = STACK_REGION | REGISTER_TABLE_REGION | HEAP_REGION;

export interface PointerAnalysis {
  /** Whether `expr` should have pointer type. This is a heuristic: a wrong result only costs a cast. */
  isPointer(expr: Expr): boolean;
  holdsPointer(id: VariableId): boolean;
  /** The index of the base pointer among the two `terms` of an address sum. */
  getBaseIndex(terms: readonly Expr[]): 0 | 1;
  /** The regions that `address` may point into. The result is a sound over-approximation. */
  getRegions(address: Expr): MemoryRegionSet;
}

const fixedRegions: ReadonlyMap<VariableId, MemoryRegionSet> = new Map([
  [Sp, STACK_REGION],
  [SpLim, STACK_REGION],
  [Hp, HEAP_REGION],
  [BaseReg, REGISTER_TABLE_REGION],
]);

/** Whether `expr` adds a literal to its first argument, or subtracts one. */
export const isDisplacement = (expr: Expr): boolean =>
  expr.kind === 'apply' && (expr.op === 'add' || expr.op === 'sub') && expr.args[1].kind === 'literal';

const isLikelyIndex = (expr: Expr): boolean =>
  expr.kind === 'literal' ||
  (expr.kind === 'apply' &&
    (expr.op === 'add' ? expr.args.every(isLikelyIndex) : expr.op !== 'sub' && expr.op !== 'and'));

export function inferPointers(proc: Proc, word: Type, privateStack = proc.attributes.privateStack): PointerAnalysis {
  const count = FIRST_LOCAL + proc.locals.length;
  const unknownRegions = privateStack ? HEAP_REGION : ALL_REGIONS;
  const pointer = new Array<boolean>(count).fill(false);
  const regions = new Array<MemoryRegionSet>(count).fill(0).fill(unknownRegions, 0, FIRST_LOCAL);
  for (const [id, region] of fixedRegions) {
    pointer[id] = true;
    regions[id] = region;
  }
  proc.locals.forEach((local, index) => {
    pointer[FIRST_LOCAL + index] = local.gc && local.type === word;
  });

  const isPointer = (expr: Expr): boolean => {
    if (expr.kind === 'variable') return pointer[expr.id];
    if (expr.kind === 'load') return expr.gc && expr.type === word;
    if (expr.kind !== 'apply') return expr.kind === 'address';
    return expr.op === 'add' ? expr.args.some(isPointer) : isDisplacement(expr) && isPointer(expr.args[0]);
  };
  const getBaseIndex = ([a, b]: readonly Expr[]): 0 | 1 =>
    b.kind !== 'literal' && !isPointer(a) && (isPointer(b) || isLikelyIndex(a)) ? 1 : 0;
  const getRegions = (expr: Expr): MemoryRegionSet => {
    if (expr.kind === 'variable') return regions[expr.id];
    if (expr.kind !== 'apply') return unknownRegions;
    // Only a constant displacement is known to stay in its region: p + (q - p) does not.
    if (isDisplacement(expr)) return getRegions(expr.args[0]);
    return expr.args.reduce((sum, arg) => sum | getRegions(arg), unknownRegions);
  };

  const definitions = new Map<VariableId, Expr[]>();
  const addresses: Expr[] = [];
  const recordLoad = (subexpression: Expr): void =>
    void (subexpression.kind === 'load' && addresses.push(subexpression.address));
  const recordLoads = (expr: Expr): void => forEachSubexpression(expr, recordLoad);
  const addDefinition = (id: VariableId, value: Expr): void =>
    void (definitions.get(id)?.push(value) ?? definitions.set(id, [value]));
  for (const { body, terminator } of proc.blocks) {
    for (const stmt of body) {
      forEachOperand(stmt, recordLoads);
      if (stmt.kind === 'store') addresses.push(stmt.address);
      else if (stmt.kind === 'assign') addDefinition(stmt.target.id, stmt.value);
      else if (stmt.kind === 'prim' || stmt.kind === 'ccall') {
        for (const { id } of stmt.results) if (!fixedRegions.has(id)) regions[id] |= unknownRegions;
      }
    }
    forEachOperand(terminator, recordLoads);
  }

  // Propagate `regions` and the pointer flags forwards through assignments.
  const readers = new Map<VariableId, VariableId[]>();
  for (const [id, values] of definitions) {
    for (const value of values)
      forEachVariable(value, (read) => void (readers.get(read)?.push(id) ?? readers.set(read, [id])));
  }
  const pending = new Set(definitions.keys());
  for (const id of pending) {
    pending.delete(id);
    if (fixedRegions.has(id)) continue;
    const values = definitions.get(id) as Expr[];
    const widened = values.reduce((sum, value) => sum | getRegions(value), regions[id]);
    const isPointerVariable = pointer[id] || values.every(isPointer);
    if (widened === regions[id] && isPointerVariable === pointer[id]) continue;
    regions[id] = widened;
    pointer[id] = isPointerVariable;
    for (const reader of readers.get(id) ?? []) pending.add(reader);
  }

  // Propagate backwards: the base variable of an address is a pointer, and so are the bases of its definitions.
  for (const use of addresses) {
    let base = use;
    while (base.kind === 'apply' && (base.op === 'add' || isDisplacement(base)))
      base = base.args[getBaseIndex(base.args)];
    if (base.kind !== 'variable' || pointer[base.id]) continue;
    pointer[base.id] = true;
    if (base.id >= FIRST_LOCAL) for (const value of definitions.get(base.id) ?? []) addresses.push(value);
  }

  return { isPointer, holdsPointer: (id) => pointer[id], getBaseIndex, getRegions };
}
