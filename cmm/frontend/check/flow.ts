/** Control-flow checks: no path reaches the end of a procedure's body, and locals are assigned before they are read. */
import { forEachVariable } from '../../analysis/liveness';
import { assign, block, goto, literal, variable } from '../../ir/construct';
import type { BlockId, Stmt, Terminator, Variable } from '../../ir/ir';
import { FIRST_LOCAL, type VariableId } from '../../ir/registers';
import { forEachSubexpression, getStmtResults, mapSuccessors } from '../../ir/traverse';
import type { ElaboratedProc } from '../elaborate/builder';
import {
  analyseControlFlow,
  forEachHighOperand,
  getLiveAcrossCall,
  type HighCall,
  type HighControlFlow,
  type HighExit,
  type HighProc,
} from '../layout/high-level-ir';
import type { DiagnosticReporter } from './reporter';

/** A switch with no default may be exhaustive, so its implicit default edge is ignored. */
function checkEndUnreachable(
  { proc, endBlock, switchesWithoutDefault, routine }: ElaboratedProc,
  { graph, order }: HighControlFlow,
  report: DiagnosticReporter,
): void {
  if (endBlock === undefined) return;
  const reached = new Set(order.filter((id) => proc.blocks[id].entry !== undefined));
  for (const id of reached)
    for (const to of switchesWithoutDefault.has(id) ? graph[id].slice(0, -1) : graph[id]) reached.add(to);
  if (!reached.has(endBlock) || routine === undefined) return;
  const { name, position, body } = routine.declaration;
  const terminators = proc.inputs === undefined ? '`jump`' : '`return` or `jump`';
  const note = { position: body.at(-1)?.position, message: 'this is its last statement' };
  const problem = `\`${name}\` can run off its end: finish each path with ${terminators}`;
  report.errorUnlessGhc(position, problem, 'a path that reaches the end aborts the program', note);
}

/** The variables that a block assigns, including its call's results. */
function getBlockDefinitions({ body, terminator }: HighProc['blocks'][number]): VariableId[] {
  return [...body.flatMap(getStmtResults), ...(terminator.kind === 'call' ? terminator.results : [])].map(
    ({ id }) => id,
  );
}

/** The variables whose values can affect anything other than locals. GHC's optimiser removes all reads of the others. */
function findObservedVariables({ blocks }: HighProc): Set<VariableId> {
  const observed = new Set<VariableId>();
  const sourcesByLocal = new Map<VariableId, Set<VariableId>>();
  for (const node of blocks.flatMap(({ body, terminator }) => [...body, terminator])) {
    let readers = observed;
    if (node.kind === 'assign' && node.target.id >= FIRST_LOCAL) {
      readers = sourcesByLocal.get(node.target.id) ?? new Set();
      sourcesByLocal.set(node.target.id, readers);
    }
    forEachHighOperand(node, (expr) => forEachVariable(expr, (id) => readers.add(id)));
  }
  for (const id of observed) for (const source of sourcesByLocal.get(id) ?? []) observed.add(source);
  return observed;
}

/** Finds where possibly uninitialised locals are read or are live across calls. */
class UninitialisedAnalysis {
  private readonly definingBlocks = new Map<VariableId, Set<BlockId>>();
  private readonly liveSets: (Set<VariableId> | undefined)[] = [];
  private readonly upwardExposedReads: (Map<VariableId, Variable> | undefined)[] = [];

  constructor(
    private readonly proc: HighProc,
    private readonly flow: HighControlFlow,
  ) {
    for (const block of flow.order) {
      for (const id of getBlockDefinitions(proc.blocks[block]))
        this.definingBlocks.set(id, (this.definingBlocks.get(id) ?? new Set()).add(block));
    }
  }

  private isLive(id: VariableId, block: BlockId): boolean {
    this.liveSets[block] ??= new Set(this.flow.liveIn[block]);
    return this.liveSets[block].has(id);
  }

  /** The first read of a local in a block, if no assignment there comes before it. */
  findFirstRead(id: VariableId, block: BlockId): Variable | undefined {
    if (this.upwardExposedReads[block] === undefined) {
      const reads = new Map<VariableId, Variable>();
      const assigned = new Set<VariableId>();
      const { body, terminator } = this.proc.blocks[block];
      for (const node of [...body, terminator]) {
        forEachHighOperand(node, (expr) =>
          forEachSubexpression(
            expr,
            (subexpression) =>
              void (
                subexpression.kind === 'variable' &&
                !assigned.has(subexpression.id) &&
                !reads.has(subexpression.id) &&
                reads.set(subexpression.id, subexpression)
              ),
          ),
        );
        if (node !== terminator)
          for (const result of getStmtResults(node as (typeof body)[number])) assigned.add(result.id);
      }
      this.upwardExposedReads[block] = reads;
    }
    return this.upwardExposedReads[block].get(id);
  }

  private propagateWhileLive(id: VariableId, from: Iterable<BlockId>): Set<BlockId> {
    const blocks = new Set([...from].filter((block) => this.isLive(id, block)));
    for (const block of blocks) {
      if (this.definingBlocks.get(id)?.has(block)) continue;
      for (const to of this.flow.graph[block]) if (this.isLive(id, to)) blocks.add(to);
    }
    return blocks;
  }

  /** Returns the blocks reachable from `entry` at whose start local `id` is live and may be unassigned. */
  findUnassignedBlocks(id: VariableId, entry: BlockId): BlockId[] {
    return [...this.propagateWhileLive(id, [entry])];
  }

  /** Returns the blocks at whose start local `id` is live and may be assigned. */
  findAssignedBlocks(id: VariableId): Set<BlockId> {
    return this.propagateWhileLive(
      id,
      [...(this.definingBlocks.get(id) ?? [])].flatMap((block) => this.flow.graph[block]),
    );
  }

  findCallLiveAcross(id: VariableId, blocks: readonly BlockId[]): HighCall | undefined {
    return blocks
      .filter((block) => !this.definingBlocks.get(id)?.has(block))
      .map((block) => this.proc.blocks[block].terminator)
      .find((exit): exit is HighCall => exit.kind === 'call' && getLiveAcrossCall(exit, this.flow).includes(id));
  }
}

/**
 * A local that only some paths assign is allowed, because the other paths may never read it. It is initialised to
 * zero. Returns whether `proc` was changed, which invalidates `flow`.
 */
function checkAssignments(
  { proc, positions, routine }: ElaboratedProc,
  flow: HighControlFlow,
  report: DiagnosticReporter,
): boolean {
  const entries = flow.order.filter((id) => proc.blocks[id].entry !== undefined && flow.liveIn[id].length > 0);
  if (entries.length === 0) return false;
  const unassigned = new UninitialisedAnalysis(proc, flow);
  const observed = findObservedVariables(proc);
  const zeros = [];
  for (const entry of entries) {
    for (const id of flow.liveIn[entry]) {
      const { name, type, gc } = proc.locals[id - FIRST_LOCAL];
      const blocks = unassigned.findUnassignedBlocks(id, entry);
      const assignedBlocks = entry === 0 ? unassigned.findAssignedBlocks(id) : undefined;
      const read = blocks
        .map((block) => (assignedBlocks?.has(block) ? undefined : unassigned.findFirstRead(id, block)))
        .find((candidate) => candidate !== undefined);
      const declared = { position: routine?.locals.get(name)?.position, message: `\`${name}\` is introduced here` };
      const call = gc && read === undefined ? unassigned.findCallLiveAcross(id, blocks) : undefined;
      if (read !== undefined) {
        const reason = entry === 0 ? 'before anything assigns it' : 'after a return point, where no local has a value';
        const [position, problem] = [positions.get(read) ?? declared.position, `\`${name}\` is read ${reason}`];
        if (entry > 0 || (gc && unassigned.findCallLiveAcross(id, blocks)) || observed.has(id))
          report.error(position, problem, declared);
        else report.errorUnlessGhc(position, problem, 'the value is never used', declared);
      } else if (call !== undefined) {
        report.error(
          call.position,
          `the collector would follow \`${name}\` here, but some paths have not assigned it`,
          declared,
        );
      }
      zeros.push(assign(variable(type, id), literal(type, 0)));
    }
  }
  prependStatements(proc, zeros);
  return true;
}

/** Prepends `stmts` to `proc`. A low-level procedure needs a new block, because its entry block may be a loop header. */
function prependStatements(proc: HighProc, stmts: Stmt[]): void {
  const [first] = proc.blocks;
  if (proc.inputs !== undefined) {
    first.body = [...stmts, ...first.body];
    return;
  }
  const moved = proc.blocks.push(block(first.body, first.terminator)) - 1;
  proc.blocks[0] = block<Stmt, HighExit>(stmts, goto(moved), first.entry);
  for (const candidate of proc.blocks)
    candidate.terminator = mapSuccessors(candidate.terminator as Terminator, (to) => (to === 0 ? moved : to));
}

/** Returns the procedure's control flow, recomputed if initialisers were inserted. */
export function checkControlFlow(
  elaborated: ElaboratedProc,
  flow: HighControlFlow,
  report: DiagnosticReporter,
): HighControlFlow {
  checkEndUnreachable(elaborated, flow, report);
  return checkAssignments(elaborated, flow, report) ? analyseControlFlow(elaborated.proc) : flow;
}
