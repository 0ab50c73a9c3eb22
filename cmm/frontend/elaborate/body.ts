/** The state and helpers that the statement elaborators of one procedure share. */

import { apply, assign, branch, literal, register, variable } from '../../ir/construct';
import type { BlockId, Expr, Variable } from '../../ir/ir';
import { FIRST_LOCAL, Hp, HpAlloc, HpLim, MachSp, SpLim, UnwindReturnReg, type VariableId } from '../../ir/registers';
import type { Type } from '../../ir/types';
import { getRuntime } from '../../runtime';
import { formatCount } from '../check/reporter';
import { DISCARDED_RESULT_NAME, findRegisterId } from '../infer/scope';
import { foldOperation } from '../layout/fold';
import { FRAME_TOP, type HighCall, MAX_STACK_OFFSET } from '../layout/high-level-ir';
import type * as Ast from '../syntax/ast';
import type { HighProcBuilder } from './builder';
import type { ElaborationContext } from './context';
import { ExpressionElaborator, explainLocalType } from './expressions';

export class BodyContext {
  readonly expressions: ExpressionElaborator;
  readonly word: Type;

  constructor(
    readonly context: ElaborationContext,
    readonly builder: HighProcBuilder,
  ) {
    this.expressions = new ExpressionElaborator(context, builder);
    this.word = context.output.word;
  }

  getRegister(id: VariableId): Variable {
    return register(this.word, id);
  }

  /** The local or register that receives a result. A dropped result gets a temporary of `droppedType`. */
  resolveTarget({ name, position }: Ast.Binder, droppedType: Type = this.word): Variable {
    const local = this.builder.findLocal(name);
    if (local !== undefined) return local;
    const id = name === DISCARDED_RESULT_NAME ? undefined : findRegisterId(name);
    if (id === MachSp || id === UnwindReturnReg) this.context.report.error(position, `${name} is for \`unwind\` only`);
    return id === undefined ? this.builder.createTemporary(droppedType, false) : this.context.output.useRegister(id);
  }

  getTypeNotes({ name }: Ast.Binder): ReturnType<typeof explainLocalType>[] {
    const local = this.builder.routine?.locals.get(name);
    return local === undefined ? [] : [explainLocalType(local, this.word)];
  }

  /** The target of a result whose type is fixed. */
  resolveTypedTarget(binder: Ast.Binder, type: Type, description: string): Variable {
    const target = this.resolveTarget(binder, type);
    if (target.type === type) return target;
    const message = `${description} is ${type.name}, but \`${binder.name}\` is ${target.type.name}`;
    this.context.report.error(binder.position, message, ...this.getTypeNotes(binder));
    return this.builder.createTemporary(type);
  }

  emitAssignment(target: Variable, value: Expr, position: Ast.SourcePosition): void {
    const stmt = assign(target, value);
    if (!this.context.verbatim) this.builder.positions.set(stmt, position);
    this.builder.emit(stmt);
  }

  /** Assigns zero to the results of an invalid statement, so that later reads cause no further errors. */
  assignPlaceholders(results: readonly Ast.Binder[]): void {
    for (const target of results.map((binder) => this.resolveTarget(binder)))
      this.builder.emit(assign(target, literal(target.type, 0)));
  }

  /** The offset of the update frame that a thunk pushes first. */
  get updateFrameTop(): number {
    return this.context.output.headerBytes + 2 * this.word.bytes;
  }

  /** Whether a value is declared to be a heap pointer. Undefined means unknown. */
  readonly isPointer = (value: Expr): true | undefined =>
    (value.kind === 'variable' && value.id >= FIRST_LOCAL && this.builder.proc.locals[value.id - FIRST_LOCAL].gc) ||
    undefined;

  checkCount(
    description: string,
    noun: string,
    expectedCount: number,
    actualCount: number,
    position: Ast.SourcePosition,
  ): boolean {
    if (expectedCount !== actualCount)
      this.context.report.error(position, `${description} ${formatCount(expectedCount, noun)}, not ${actualCount}`);
    return expectedCount === actualCount;
  }

  /** Reports a statement that needs the stack laid out, in a procedure that manages the stack itself. */
  checkHighLevel(description: string, position: Ast.SourcePosition): boolean {
    if (this.builder.highLevel) return true;
    const note = {
      position: this.builder.routine?.declaration.position,
      message: 'give this one a parameter list, even an empty one',
    };
    this.context.report.error(position, `${description} needs a high-level procedure`, note);
    return false;
  }

  /** Ends the current block with a call that returns to `next`, or by default to a new current block. */
  emitCall(
    call: Pick<HighCall, 'position' | 'target' | 'args' | 'results' | 'check' | 'foreign'>,
    next?: BlockId,
  ): void {
    const { builder } = this;
    const continuation = next ?? builder.createBlock();
    // After a failed stack check there is no space for the reserved words.
    const keepsReserve =
      this.context.report.acceptsGhcInput && builder.reservedTop > builder.base && call.check !== 'stack';
    const reservedTop = keepsReserve ? builder.reservedTop : undefined;
    builder.terminateBlock({ kind: 'call', ...call, next: continuation, base: builder.base, reservedTop });
    if (next === undefined) builder.startBlock(continuation);
  }

  /** Branches to an unlikely block if `condition` holds. `emitFailure` fills that block and must terminate it. */
  emitGuard(condition: Expr, emitFailure: () => void): void {
    const { builder } = this;
    const [failed, passed] = [builder.createBlock(), builder.createBlock()];
    builder.terminateBlock(branch(condition, failed, passed, false));
    builder.startBlock(failed);
    emitFailure();
    builder.startBlock(passed);
  }

  /** The condition that fewer than `bytes` of stack are free. The default is the procedure's maximum stack use. */
  buildStackOverflowTest(bytes: Expr = variable(this.word, MAX_STACK_OFFSET)): Expr {
    const lowestAddress = apply(this.word, 'sub', [variable(this.word, FRAME_TOP), bytes]);
    return apply(this.word, 'ltu', [lowestAddress, this.getRegister(SpLim)]);
  }

  /** Calls the runtime to grow the stack by `bytes`, and returns to `next`. */
  emitStackGrowth(
    position: Ast.SourcePosition,
    bytes: Expr = variable(this.word, MAX_STACK_OFFSET),
    next?: BlockId,
  ): void {
    const { output } = this.context;
    const growsDirectly = getRuntime(output.abi).stack.growth === 'direct';
    const target = output.getAddress(growsDirectly ? 'stg_grow_stack' : 'stg_gc_noregs', 'code');
    this.emitCall({ position, target, args: growsDirectly ? [bytes] : [], results: [], check: 'stack' }, next);
  }

  /** Starts the block to which a failed heap or stack check returns. */
  startRetryBlock(): BlockId {
    const retry = this.builder.createBlock();
    this.builder.startBlock(retry);
    return retry;
  }

  /** Increments Hp, and calls the collector and retries while Hp exceeds HpLim. `bytes` is evaluated at each attempt. */
  emitHeapCheck(bytes: () => Expr, position: Ast.SourcePosition): void {
    const { builder, word } = this;
    const retry = this.startRetryBlock();
    const [hp, size] = [this.getRegister(Hp), bytes()];
    builder.emit(assign(hp, foldOperation(word, 'add', [hp, size])));
    this.emitGuard(apply(word, 'gtu', [hp, this.getRegister(HpLim)]), () => {
      builder.emit(assign(this.getRegister(HpAlloc), size));
      const target = this.context.output.getAddress('stg_gc_noregs', 'code');
      this.emitCall({ position, target, args: [], results: [], check: 'heap' }, retry);
    });
  }
}
