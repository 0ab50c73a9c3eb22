/** One procedure with one entry as a ghccc function, already in SSA form: no stack slots for LLVM to promote. */
import { buildCfg, computePredecessors, computeReversePostorder, hasLoop } from '../../cmm/analysis/graph';
import { solveLiveness } from '../../cmm/analysis/liveness';
import { computesAddresses } from '../../cmm/analysis/provenance';
import { inferPointers } from '../../cmm/analysis/regions';
import type { BlockId, Proc, Stmt, Terminator } from '../../cmm/ir/ir';
import { BaseReg, globalRegisters, type VariableId } from '../../cmm/ir/registers';
import { getProcEntry } from '../../cmm/ir/traverse';
import { getProcAlignment } from '../../cmm/options';
import { FunctionEmitter, type VectorExtension } from './builder';
import { emitCCall } from './calls';
import { FunctionDebugEmitter } from './debug';
import {
  emitAssign,
  emitCondition,
  emitExpr,
  emitExprAs,
  emitStore,
  getNaturalType,
  getPreferredType,
} from './expressions';
import { getVectorExtension } from './float-instructions';
import { emitJump, emitUnreachableDefault } from './jump';
import { emitPrimitive } from './primitives';
import { emitInfoTable } from './statics';
import { formatLlvmType } from './syntax';
import { formatLinkage, type ModuleEmitter } from './unit';
import { mapVariables } from './variables';

function emitStmt(b: FunctionEmitter, stmt: Stmt): void {
  switch (stmt.kind) {
    case 'assign': {
      const as = getPreferredType(b, stmt.target);
      emitAssign(b, stmt.target, emitExprAs(b, stmt.value, as), as);
      break;
    }
    case 'store': {
      const as = getNaturalType(b, stmt.value);
      emitStore(b, stmt.address, stmt.value.type, emitExprAs(b, stmt.value, as), as);
      break;
    }
    case 'prim':
      emitPrimitive(b, stmt);
      break;
    case 'ccall':
      emitCCall(b, stmt);
      break;
    case 'line':
    case 'unwind':
      break;
  }
}

function emitTerminator(b: FunctionEmitter, exit: Terminator, id: BlockId): void {
  switch (exit.kind) {
    case 'goto':
      b.emitInstruction(`br label %b${exit.to}`);
      break;
    case 'branch': {
      const weights = exit.likely ? 'i32 2000, i32 1' : 'i32 1, i32 2000';
      const profile =
        exit.likely === undefined ? '' : `, !prof ${b.unit.internMetadata(`!{!"branch_weights", ${weights}}`)}`;
      b.emitInstruction(
        `br i1 ${emitCondition(b, exit.condition)}, label %b${exit.ifTrue}, label %b${exit.ifFalse}${profile}`,
      );
      break;
    }
    case 'switch': {
      const type = formatLlvmType(exit.value.type);
      const cases = exit.cases.map(({ value, to }) => `${type} ${value}, label %b${to}`).join(' ');
      const defaultLabel = exit.defaultTarget === undefined ? `never${id}` : `b${exit.defaultTarget}`;
      b.emitInstruction(`switch ${type} ${emitExpr(b, exit.value)}, label %${defaultLabel} [${cases}]`);
      if (exit.defaultTarget !== undefined) break;
      b.lines.push(`${defaultLabel}:`);
      emitUnreachableDefault(b);
      break;
    }
    case 'jump':
      if (b.isKernel) b.emitInstruction('ret void');
      else emitJump(b, exit);
      break;
    case 'unreachable':
      b.emitInstruction('unreachable');
      break;
  }
}

/*
 * Note [Loop barriers]
 *
 * Cmm does not mark the memory that another thread, the timer or a signal handler reads or writes, and HpLim is such
 * memory. So each cycle of a function contains a barrier that may read and write all memory except a private stack. It
 * emits no instruction. LLVM may combine and reorder the accesses of one iteration, but cannot move one out of the
 * loop. The targets of retreating edges get it, which covers irreducible cycles too. A kernel has a fence between
 * batches.
 */
function emitLoopBarrier(b: FunctionEmitter): void {
  const { unit } = b;
  const scope = b.attributes.privateStack ? `, !tbaa ${unit.getAliasTag('shared')}` : '';
  b.emitInstruction(`call void asm sideeffect "", "~{memory}"() nounwind willreturn${scope}`);
}

/** One edge into a block, with the value of each variable that is live there. */
interface IncomingEdge {
  readonly from: string;
  readonly values: readonly string[];
}

interface Phi {
  readonly name: string;
  readonly id: VariableId;
  /** The variable's index in the `values` of each incoming edge. */
  readonly index: number;
}

/** Longer blocks are split, because LLVM's time is quadratic in a block's length. */
const MAX_BLOCK_INSTRUCTIONS = 1000;

function emitBlocks(b: FunctionEmitter, proc: Proc, debug?: FunctionDebugEmitter): string[] {
  const { variables } = b;
  const graph = buildCfg(proc);
  const order = computeReversePostorder(graph, [0]);
  const preds = computePredecessors(graph, order);
  const assignments = new Array<number>(variables.count).fill(0);
  const liveIn = solveLiveness(variables.count, preds, (block, read, write) =>
    variables.scan(block, read, (id) => {
      assignments[id]++;
      write(id);
    }),
  );
  for (const id of liveIn[0]) assignments[id]++;

  const incomingEdges: IncomingEdge[][] = graph.map(() => []);
  const addIncomingEdge = (from: string, to: BlockId): void =>
    void incomingEdges[to].push({ from, values: liveIn[to].map((id) => b.values[id]) });
  // LLVM forbids a branch to a function's first block.
  const prologue = preds[0].length > 0 ? ['start:', ' br label %b0'] : [];
  addIncomingEdge('start', 0);

  const emitted = order.map((block) => {
    const edges = incomingEdges[block];
    const awaitsBackEdge = edges.length < preds[block].length + Number(block === 0);
    const phis: Phi[] = [];
    liveIn[block].forEach((id, index) => {
      const first = edges[0].values[index];
      const differs = awaitsBackEdge ? assignments[id] > 1 : edges.some(({ values }) => values[index] !== first);
      b.values[id] = differs ? b.createValueName() : first;
      if (differs) phis.push({ name: b.values[id], id, index });
    });
    b.lines = [];
    debug?.startBlock();
    if (awaitsBackEdge && !b.isKernel) emitLoopBarrier(b);
    let label = `b${block}`;
    let start = 0;
    proc.blocks[block].body.forEach((stmt, index, body) => {
      debug?.beginStatement(stmt, body[index + 1]);
      emitStmt(b, stmt);
      if (b.lines.length - start < MAX_BLOCK_INSTRUCTIONS) return;
      // No LLVM pass merges blocks across an `asm goto`.
      label = `b${block}.${index}`;
      b.emitInstruction(`callbr void asm sideeffect "", ""() to label %${label} []`);
      start = b.lines.push(`${label}:`);
    });
    emitTerminator(b, proc.blocks[block].terminator, block);
    for (const to of graph[block]) addIncomingEdge(label, to);
    return { block, phis, lines: b.lines };
  });

  return prologue.concat(
    emitted.flatMap(({ block, phis, lines }) => [
      `b${block}:`,
      ...phis.map(({ name, id, index }) => {
        const incoming = incomingEdges[block].map(({ from, values }) => `[${values[index]}, %${from}]`);
        return ` ${name} = phi ${variables.getLlvmType(id)} ${incoming.join(', ')}`;
      }),
      lines.join('\n'),
    ]),
  );
}

function createEmitter(proc: Proc, unit: ModuleEmitter, extension?: VectorExtension): FunctionEmitter {
  const { target } = unit.options;
  const pointers = inferPointers(proc, target.word);
  const b = new FunctionEmitter(unit, proc.attributes, pointers, mapVariables(proc, target, pointers, unit.options));
  b.hidesProvenance = computesAddresses(proc, pointers);
  const moduleExtension = proc.attributes.discardsNaNs ? undefined : getVectorExtension(unit.options);
  b.exactFloats = moduleExtension && (extension ?? moduleExtension);
  return b;
}

/** Valid only after the blocks have been emitted. */
const getExtraAttributes = (b: FunctionEmitter): string => (b.scalarOnly ? ' noimplicitfloat' : '');

export function emitFunction(proc: Proc, unit: ModuleEmitter): string {
  const b = createEmitter(proc, unit);
  const { variables } = b;
  for (const id of variables.parameters) b.values[id] = `%${globalRegisters[id].name}`;
  const parameters = variables.parameters.map((id) => `${variables.getLlvmType(id)} ${b.values[id]}`).join(',');
  const entry = getProcEntry(proc);
  const { clause, definition } = emitInfoTable(entry, unit);
  const header = `define ${formatLinkage(entry.symbol, 'internal')} ghccc void ${unit.defineSymbol(entry.symbol)}(${parameters})`;
  const debug = unit.options.debug ? new FunctionDebugEmitter(b, proc) : undefined;
  const debugAttachment = debug === undefined ? '' : ` !dbg ${debug.subprogram}`;
  // Without loops, `optsize` removes padding and turns tail calls into conditional jumps, at no cost in speed.
  const size = unit.options.level > 0 && !hasLoop(proc) ? ' optsize' : '';
  const blocks = emitBlocks(b, proc, debug).join('\n');
  return `${definition}${header} #0${size}${getExtraAttributes(b)}${debug?.section ?? ''} align ${getProcAlignment(unit.options)}${clause}${debugAttachment} {\n${blocks}\n}`;
}

/**
 * The attributes and the body of a kernel, a C function whose parameter is `%BaseReg`. `extension` replaces the
 * module's.
 */
export function emitKernelBody(proc: Proc, unit: ModuleEmitter, extension?: VectorExtension): string {
  const b = createEmitter(proc, unit, extension);
  b.values[BaseReg] = '%BaseReg';
  b.isKernel = true;
  const blocks = emitBlocks(b, proc).join('\n');
  return `${getExtraAttributes(b)}${extension?.attribute ?? ''} {\n${blocks}\n}`;
}
