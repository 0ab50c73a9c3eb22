/**
 * Checks that no address of a stack allocation (`reserve`) outlives it. Any call may move the stack, so the allocation
 * ends there and the call's frame overwrites it. With GHC's runtime it persists across calls, as in GHC, and its
 * address is stale only if the stack moves.
 */

import type { Expr, Stmt } from '../../ir/ir';
import type { VariableId } from '../../ir/registers';
import { getStmtResults } from '../../ir/traverse';
import type { AnalysedProc } from '../infer/pointers';
import { FRAME_TOP, getLiveAcrossCall } from '../layout/high-level-ir';
import { getClaimedOffset } from '../layout/slots';
import type { DiagnosticReporter } from './reporter';

const isStackAllocation = (stmt: Stmt): boolean => stmt.kind === 'assign' && getClaimedOffset(stmt) > 0;

/** Neither the difference of two such addresses nor the low bits of one count as an address. */
function isAllocationAddress(value: Expr, addressVariables: ReadonlySet<VariableId>): boolean {
  if (value.kind === 'variable') return addressVariables.has(value.id);
  if (value.kind !== 'apply') return false;
  const [first, second] = value.args.map((arg) => isAllocationAddress(arg, addressVariables));
  if (value.op === 'sub') return first && !second;
  if (value.op === 'and') return first && !(value.args[1].kind === 'literal' && value.args[1].value >= 0);
  return (value.op === 'add' || value.op === 'or' || value.op === 'aligned') && (first || second);
}

/** For each block, the locals that may hold the address of a stack allocation at its end. */
function findAddressVariables({ elaborated: { proc }, flow }: AnalysedProc): Set<VariableId>[] {
  const atEnd = proc.blocks.map(() => new Set<VariableId>());
  const pending = new Set(flow.order);
  for (const id of pending) {
    pending.delete(id);
    // An address that is live across a call is reported at that call, so it is not propagated further.
    const before = flow.preds[id].filter((from) => proc.blocks[from].terminator.kind !== 'call');
    const addressVariables = new Set([FRAME_TOP, ...before.flatMap((from) => [...atEnd[from]])]);
    for (const stmt of proc.blocks[id].body) {
      if (stmt.kind === 'assign' && isAllocationAddress(stmt.value, addressVariables))
        addressVariables.add(stmt.target.id);
      else for (const result of getStmtResults(stmt)) addressVariables.delete(result.id);
    }
    const known = atEnd[id].size;
    for (const variableId of addressVariables) atEnd[id].add(variableId);
    if (atEnd[id].size > known) for (const to of flow.graph[id]) pending.add(to);
  }
  return atEnd;
}

export function checkStackAllocations(analysed: AnalysedProc, report: DiagnosticReporter): void {
  const { proc } = analysed.elaborated;
  if (proc.inputs === undefined || !proc.blocks.some(({ body }) => body.some(isStackAllocation))) return;
  const atEnd = findAddressVariables(analysed);
  for (const id of analysed.flow.order) {
    const { terminator } = proc.blocks[id];
    if (terminator.kind !== 'call' && terminator.kind !== 'tailCall') continue;
    const values = terminator.kind === 'call' ? terminator.args : [...terminator.frame, ...terminator.args];
    const passed = values.some((value) => isAllocationAddress(value, atEnd[id]));
    const isLiveAcross =
      terminator.kind === 'call' && getLiveAcrossCall(terminator, analysed.flow).some((local) => atEnd[id].has(local));
    if (!passed && !isLiveAcross) continue;
    if (terminator.kind === 'call' && terminator.reservedTop !== undefined) {
      report.warn(
        terminator.position,
        'the address of `reserve` is live across this call, and is stale if the stack moves',
      );
      continue;
    }
    const ending =
      terminator.kind === 'tailCall'
        ? 'when the procedure exits'
        : `at this ${terminator.check === undefined ? 'call' : `${terminator.check} check`}, which may move the stack`;
    report.error(
      terminator.position,
      `the stack allocation of \`reserve\` ends ${ending}, but its address is ${passed ? 'passed on' : 'used afterwards'}: ` +
        'use `malloc` for memory that must last',
    );
  }
}
