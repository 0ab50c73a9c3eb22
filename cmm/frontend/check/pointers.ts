/** Checks that the frame bitmap will be correct for each local that is live across a call. */

import type { Assign, BlockId, Expr } from '../../ir/ir';
import { FIRST_LOCAL, type VariableId } from '../../ir/registers';
import { getStmtResults } from '../../ir/traverse';
import type { Type } from '../../ir/types';
import type { AnalysedProc, PointerKind, PointerNode } from '../infer/pointers';
import { getLiveAcrossCall, type HighCall } from '../layout/high-level-ir';
import type { DiagnosticReporter, RelatedNote } from './reporter';

const descriptions: Readonly<Record<PointerKind, string>> = {
  pointer: 'a heap pointer',
  number: 'a plain word',
  interior: 'an address inside an object',
  unknown: 'a value of unknown kind',
};

/** cmmc's runtime grows a stack without a garbage collection. */
const mayCollect = ({ target }: HighCall): boolean =>
  target.kind !== 'address' || target.symbol.name !== 'stg_grow_stack';

const describeCall = ({ check }: HighCall): string => (check === undefined ? 'this call' : `this ${check} check`);

function reportInterior(
  report: DiagnosticReporter,
  name: string,
  call: HighCall,
  note: RelatedNote,
  severity: 'error' | 'warn',
): void {
  const message = `\`${name}\` points into the middle of an object, and is live across ${describeCall(call)}, where the object may move`;
  report[severity](call.position, message, note);
}

function checkInferredLocal(
  report: DiagnosticReporter,
  name: string,
  { kinds, uses, declared }: PointerNode,
  call: HighCall,
): boolean {
  const createOriginNote = (kind: PointerKind): RelatedNote => ({
    position: kinds.get(kind),
    message: `it is assigned ${descriptions[kind]} here`,
  });
  const misused = kinds.has('number') && uses.has('pointer');
  if (declared !== undefined || !(kinds.size > 1 || kinds.has('interior') || kinds.has('unknown') || misused))
    return false;
  if (kinds.has('interior')) {
    reportInterior(report, name, call, createOriginNote('interior'), 'error');
  } else {
    const ambiguity =
      misused && kinds.size === 1
        ? 'it is used as a heap pointer but is not known to be one'
        : 'it is unclear whether it is a heap pointer';
    const message = `\`${name}\` is live across ${describeCall(call)}, and ${ambiguity}: declare it as \`gcptr\` or \`word\``;
    report.error(call.position, message, ...[...kinds.keys()].map(createOriginNote));
  }
  return true;
}

/** Returns the first call across which the value that local `id` has at the end of block `from` is live. */
function findCallLiveAcross(
  { elaborated, flow }: AnalysedProc,
  id: VariableId,
  from: BlockId,
  visited: Set<BlockId>,
): HighCall | undefined {
  const pending = [from];
  for (const block of pending) {
    const { terminator } = elaborated.proc.blocks[block];
    if (terminator.kind === 'call') {
      if (mayCollect(terminator) && getLiveAcrossCall(terminator, flow).includes(id)) return terminator;
      if (mayCollect(terminator)) continue;
    }
    for (const to of flow.graph[block]) {
      if (visited.has(to) || !flow.liveIn[to].includes(id)) continue;
      visited.add(to);
      if (!elaborated.proc.blocks[to].body.some((stmt) => getStmtResults(stmt).some((result) => result.id === id)))
        pending.push(to);
    }
  }
  return undefined;
}

/** A declared local may hold an interior address temporarily, so this check is flow-sensitive. */
function checkDeclaredLocals(
  analysed: AnalysedProc,
  pointerNodes: readonly PointerNode[],
  liveAcrossCalls: ReadonlySet<VariableId>,
  word: Type,
  report: DiagnosticReporter,
): void {
  const { proc, positions } = analysed.elaborated;
  const isPointer = (value: Expr): boolean =>
    value.kind === 'load'
      ? value.gc
      : value.kind === 'variable' && value.id >= FIRST_LOCAL && proc.locals[value.id - FIRST_LOCAL].gc;
  const isInterior = (value: Expr): boolean => {
    if (value.kind !== 'apply' || value.op !== 'add') return false;
    const [base, offset] = value.args;
    if (offset.kind === 'literal' && offset.value < word.bytes) return isInterior(base);
    return (
      isPointer(base) || isInterior(base) || (base.kind === 'apply' && base.op === 'and' && isPointer(base.args[0]))
    );
  };
  const isHidden = ({ target, value }: Assign): boolean =>
    value.kind === 'variable' && isPointer(value) && !isPointer(target);
  const visited = new Map<VariableId, Set<BlockId>>();
  for (const block of analysed.flow.order) {
    const last = new Map<VariableId, Assign | undefined>();
    for (const stmt of proc.blocks[block].body) {
      for (const { id } of getStmtResults(stmt))
        if (liveAcrossCalls.has(id))
          last.set(id, stmt.kind === 'assign' && (isInterior(stmt.value) || isHidden(stmt)) ? stmt : undefined);
    }
    for (const [id, stmt] of last) {
      if (stmt === undefined || pointerNodes[id - FIRST_LOCAL].declared === undefined) continue;
      const seen = visited.get(id) ?? new Set();
      visited.set(id, seen);
      const call = findCallLiveAcross(analysed, id, block, seen);
      if (call === undefined) continue;
      const { name, gc } = proc.locals[id - FIRST_LOCAL];
      // A non-pointer local is correct if the object is pinned.
      if (isHidden(stmt)) {
        const message = `\`${name}\` holds a heap pointer across ${describeCall(call)}, but is not declared as \`gcptr\``;
        report.warn(call.position, message, {
          position: positions.get(stmt),
          message: 'it is assigned the pointer here',
        });
        continue;
      }
      reportInterior(
        report,
        name,
        call,
        { position: positions.get(stmt), message: 'it is assigned that address here' },
        gc && !report.acceptsGhcInput ? 'error' : 'warn',
      );
    }
  }
}

export function checkLivePointers(
  analysed: AnalysedProc,
  pointerNodes: readonly PointerNode[],
  word: Type,
  report: DiagnosticReporter,
): void {
  const { proc } = analysed.elaborated;
  const liveAcrossCalls = new Set<VariableId>();
  for (const block of analysed.flow.order) {
    const { terminator } = proc.blocks[block];
    if (terminator.kind !== 'call' || !mayCollect(terminator)) continue;
    for (const id of getLiveAcrossCall(terminator, analysed.flow)) {
      if (liveAcrossCalls.has(id)) continue;
      liveAcrossCalls.add(id);
      checkInferredLocal(report, proc.locals[id - FIRST_LOCAL].name, pointerNodes[id - FIRST_LOCAL], terminator);
    }
  }
  if (liveAcrossCalls.size > 0) checkDeclaredLocals(analysed, pointerNodes, liveAcrossCalls, word, report);
}
