/** Turns statements into blocks. */

import { branch, goto, literal, store } from '../../ir/construct';
import type { BlockId, Expr, SwitchCase } from '../../ir/ir';
import { FIRST_LOCAL } from '../../ir/registers';
import { forEachSubexpression } from '../../ir/traverse';
import { formatSuggestion } from '../check/suggestions';
import { findRegisterId, resolveType } from '../infer/scope';
import { getStackAddress } from '../layout/high-level-ir';
import type * as Ast from '../syntax/ast';
import { limits } from '../syntax/limits';
import { getIfChain, getLeftSpine } from '../syntax/walk';
import { elaborateEval, elaborateNew, elaborateUnpack } from './allocation';
import type { BodyContext } from './body';
import { fitsPointerTag, matchConstructorTag } from './expressions';
import { elaborateForeignCall } from './foreign';
import { extractPointerTag } from './info-table-reads';
import { fitsBits } from './literals';
import { expandMacro } from './macros';
import { createAtomicStore, elaboratePrimitive } from './primitives';
import { elaborateStaticItems } from './statics';
import { elaborateCall, elaboratePush, elaborateRawJump, elaborateReturn, elaborateTailCall } from './transfers';

const KINDS_WITHOUT_LINE: ReadonlySet<Ast.Stmt['kind']> = new Set([
  'declare',
  'import',
  'label',
  'entry',
  'line',
  'unwind',
]);

/** A block that is created on first use. */
interface LazyBlock {
  (): BlockId;
  created?: BlockId;
}

/** A statement to elaborate, or an action to run after those before it. */
type ElaborationStep = Ast.Stmt | (() => void);

export class StatementElaborator {
  private readonly labels = new Map<string, BlockId>();
  private readonly returnLabels: Ast.NameExpr[] = [];

  constructor(private readonly body: BodyContext) {}

  private resolveLabel(name: string, position: Ast.SourcePosition): BlockId {
    const { context, builder } = this.body;
    const id = this.labels.get(name);
    if (id !== undefined) return id;
    context.report.error(position, `there is no label \`${name}\`${formatSuggestion(name, this.labels.keys())}`);
    return builder.createBlock();
  }

  private createLazyBlock(): LazyBlock {
    const lazy: LazyBlock = () => {
      lazy.created ??= this.body.builder.createBlock();
      return lazy.created;
    };
    return lazy;
  }

  /** The block for a branch that then goes to `join`, and the steps that emit its code. A lone `goto` needs no block. */
  private planBranch(code: readonly Ast.Stmt[], join: LazyBlock): { to: BlockId; steps: readonly ElaborationStep[] } {
    const { builder } = this.body;
    const [first] = code;
    if (first === undefined) return { to: join(), steps: [] };
    if (code.length === 1 && first.kind === 'goto')
      return { to: this.resolveLabel(first.label, first.position), steps: [] };
    const to = builder.createBlock();
    return { to, steps: [() => builder.startBlock(to), ...code, () => builder.branchIfReachable(join)] };
  }

  private startJoin({ created }: LazyBlock): void {
    if (created !== undefined) this.body.builder.startBlock(created);
  }

  private elaborateCondition(test: Ast.Expr, ifTrue: BlockId, ifFalse: BlockId, likely: boolean | undefined): void {
    const { builder, expressions, context } = this.body;
    if (test.kind === 'unary' && test.operator === '!') {
      this.elaborateCondition(test.operand, ifFalse, ifTrue, likely === undefined ? undefined : !likely);
    } else if (test.kind === 'binary' && (test.operator === '&&' || test.operator === '||')) {
      const isConjunction = test.operator === '&&';
      const spine = getLeftSpine(test, ({ operator }) => operator === test.operator);
      // A likely conjunction implies likely operands; an unlikely one implies nothing. Disjunction is the dual.
      const operandLikely = likely === isConjunction ? likely : undefined;
      for (const operand of [spine[0].left, ...spine.slice(0, -1).map(({ right }) => right)]) {
        const next = builder.createBlock();
        this.elaborateCondition(operand, isConjunction ? next : ifTrue, isConjunction ? ifFalse : next, operandLikely);
        builder.startBlock(next);
      }
      this.elaborateCondition(test.right, ifTrue, ifFalse, likely);
    } else {
      const errors = context.report.errorCount;
      const value = expressions.elaborateInteger(test, 'a condition');
      const isConstant = value.kind === 'literal' && !context.verbatim && errors === context.report.errorCount;
      builder.terminateBlock(
        isConstant ? goto(value.value === 0n ? ifFalse : ifTrue) : branch(value, ifTrue, ifFalse, likely),
      );
    }
  }

  /** Returns the steps that remain: those of the last `else` block, which may continue the chain, and the join. */
  private elaborateIf(first: Ast.IfStmt): ElaborationStep[] {
    const { builder } = this.body;
    const join = this.createLazyBlock();
    const chain = getIfChain(first);
    let elseSteps: readonly ElaborationStep[] = [];
    chain.forEach((link, index) => {
      const thenBranch = this.planBranch(link.ifTrue, join);
      const elseBranch = index === chain.length - 1 ? this.planBranch(link.ifFalse, join) : undefined;
      const otherwise = elseBranch?.to ?? builder.createBlock();
      if (index > 0) this.emitSourceLine(link.position);
      this.elaborateCondition(link.condition, thenBranch.to, otherwise, link.likely);
      this.runSteps(thenBranch.steps);
      if (elseBranch === undefined) builder.startBlock(otherwise);
      else elseSteps = elseBranch.steps;
    });
    return [...elseSteps, () => this.startJoin(join)];
  }

  private collectCases(
    { cases: arms, range }: Ast.SwitchStmt,
    { type }: Expr,
    targets: readonly BlockId[],
    shift: bigint,
  ): SwitchCase[] {
    const { report } = this.body.context;
    const armByValue = new Map<bigint, number>();
    arms.forEach(({ values, position }, index) => {
      for (const source of values) {
        const { value } = literal(type, source + shift);
        const earlier = armByValue.get(value) ?? index;
        const note = { position: arms[earlier].position, message: 'this arm is never taken for it' };
        if (!fitsBits(source + shift, type.bits)) {
          report.errorUnlessGhc(position, `case ${source} does not fit ${type.name}`, 'it is ignored');
        } else if (range !== undefined && (source < range[0] || source > range[1])) {
          report.errorUnlessGhc(
            position,
            `case ${source} is outside the range ${range[0]} .. ${range[1]}`,
            'it is ignored',
          );
        } else {
          if (earlier !== index)
            report.errorUnlessGhc(position, `case ${source} is repeated`, 'the last one applies', note);
          armByValue.set(value, index);
        }
      }
    });
    const cases = [...armByValue].map(([value, index]) => ({ value, to: targets[index] }));
    return cases.sort((a, b) => (a.value < b.value ? -1 : 1));
  }

  /** Returns the steps that remain, as `elaborateIf` does for `else`. */
  private elaborateSwitch(stmt: Ast.SwitchStmt): ElaborationStep[] {
    const { builder, expressions, context, word } = this.body;
    const closure = matchConstructorTag(stmt.value);
    const byTag =
      closure !== undefined && stmt.cases.every(({ values }) => values.every((tag) => fitsPointerTag(tag, word)));
    const value = byTag
      ? extractPointerTag(expressions.elaboratePointer(closure, '`%constructor_tag`'))
      : expressions.elaborateInteger(stmt.value, 'the value of a switch');
    const join = this.createLazyBlock();
    const arms = stmt.cases.map(({ body }) => this.planBranch(body, join));
    const targets = arms.map(({ to }) => to);
    const cases = this.collectCases(stmt, value, targets, byTag ? 1n : 0n);
    const { range } = stmt;
    const complete = context.verbatim || (range !== undefined && range[1] - range[0] < cases.length);
    const otherwise =
      complete && stmt.defaultBody === undefined && cases.length > 0
        ? undefined
        : this.planBranch(stmt.defaultBody ?? [], join);
    if (stmt.defaultBody === undefined && otherwise !== undefined)
      builder.switchesWithoutDefault.add(builder.getCurrentBlock());
    builder.terminateBlock({ kind: 'switch', value, cases, defaultTarget: otherwise?.to });
    for (const arm of arms) this.runSteps(arm.steps);
    return [...(otherwise?.steps ?? []), () => this.startJoin(join)];
  }

  private elaborateAssignment({ target: binder, value: source }: Ast.AssignNode): void {
    const { body } = this;
    const { expressions } = body;
    const known = body.builder.findLocal(binder.name) !== undefined || findRegisterId(binder.name) !== undefined;
    if (!known) return void expressions.elaborateValue(source);
    const target = body.resolveTarget(binder);
    const description = `a value for \`${binder.name}\``;
    // A vector register holds any vector of its size.
    const throughRegister =
      target.id < FIRST_LOCAL || (source.kind === 'name' && findRegisterId(source.name) !== undefined);
    // GHC has no local without a type.
    const isDeclared = target.id < FIRST_LOCAL || body.builder.routine?.locals.get(binder.name)?.declared !== undefined;
    const value =
      target.type.lanes > 1 && throughRegister
        ? expressions.elaborateCoerced(source, target.type, description)
        : expressions[isDeclared ? 'convertTo' : 'elaborateAs'](source, target.type, description, () =>
            body.getTypeNotes(binder),
          );
    body.emitAssignment(target, value, binder.position);
  }

  private elaborateStore(stmt: Ast.StoreNode): void {
    const { builder, expressions, word } = this.body;
    const address = expressions.elaborateAddress(stmt.address);
    const value = expressions.elaborateCoerced(stmt.value, resolveType(stmt.type, word), 'the value stored');
    if (stmt.type === 'gcptr') builder.pointerUses.push(value);
    const emitted =
      stmt.ordering === undefined ? store(address, value) : createAtomicStore(this.body, stmt, address, value);
    builder.positions.set(emitted, stmt.position);
    builder.emit(emitted);
  }

  private elaborateStackScope(stmt: Ast.PushStmt | Ast.ReserveStmt): void {
    const { body } = this;
    const { builder, word } = body;
    const { base, reservedTop } = builder;
    if (body.checkHighLevel(`\`${stmt.kind}\``, stmt.position)) {
      if (stmt.kind === 'push') {
        if (reservedTop > base) {
          const problem = 'a frame cannot be pushed on the area of `reserve`';
          body.context.report.errorUnlessGhc(stmt.position, problem, 'the reserved words must then hold a valid frame');
          builder.base = reservedTop;
        }
        elaboratePush(body, stmt);
      } else {
        body.context.output.exposesStackAddresses = true;
        const words = body.expressions.evaluateConstant(stmt.words, 'the number of words', limits.layoutWords);
        builder.reservedTop = Math.max(base, reservedTop) + word.bytes * words;
        body.emitAssignment(
          body.resolveTypedTarget(stmt.target, word, 'the address of the reserved area'),
          getStackAddress(word, builder.reservedTop),
          stmt.position,
        );
      }
    }
    this.runSteps(stmt.body);
    [builder.base, builder.reservedTop] = [base, reservedTop];
  }

  private elaborateUnwind({ registers }: Ast.UnwindNode): void {
    const { context, builder, expressions } = this.body;
    expressions.isInUnwind = true;
    for (const {
      register: { name, position },
      value: source,
    } of registers) {
      const register = findRegisterId(name);
      const value = source && expressions.elaborateValue(source);
      if (value)
        forEachSubexpression(
          value,
          (operand) => void (operand.kind === 'address' && context.output.symbols.retainSymbol(operand.symbol)),
        );
      if (register === undefined) context.report.error(position, `\`${name}\` is not a register`);
      else if (context.output.debug || context.verbatim) builder.emit({ kind: 'unwind', register, value });
    }
    expressions.isInUnwind = false;
  }

  private elaborateEntry({ symbol: { name }, table, position }: Ast.EntryStmt): void {
    const { context, builder } = this.body;
    if (builder.highLevel) {
      context.report.error(position, '`entry` needs a low-level procedure');
      return;
    }
    const { entry, body } = builder.proc.blocks[builder.getCurrentBlock()];
    if (entry !== undefined || body.length > 0) builder.startBlock(builder.createBlock());
    const symbol = context.output.symbols.getSymbol(name);
    const items = elaborateStaticItems(context, table, symbol);
    builder.setEntry(builder.getCurrentBlock(), {
      symbol,
      table: context.output.decodeInfoTable(items, symbol),
    });
  }

  private elaborateRawJump(stmt: Ast.RawJumpStmt): void {
    const { returnsTo } = stmt;
    if (returnsTo !== undefined) this.returnLabels.push(returnsTo);
    elaborateRawJump(this.body, stmt, returnsTo && this.resolveLabel(returnsTo.name, returnsTo.position));
  }

  /** Under `-g`, emits the source position of the code that follows. */
  emitSourceLine(position: Ast.SourcePosition): void {
    const { context, builder } = this.body;
    const span = context.output.debug && !context.verbatim ? context.report.locator.getCoarseSpan(position) : undefined;
    if (span !== undefined) builder.emit({ kind: 'line', file: span.file, line: span.line, column: span.column });
  }

  private elaborateStatement(stmt: Exclude<Ast.Stmt, Ast.IfStmt | Ast.SwitchStmt>): void {
    const { body } = this;
    const { builder } = body;
    switch (stmt.kind) {
      case 'declare':
      case 'import':
        return;
      case 'assign':
        this.elaborateAssignment(stmt);
        break;
      case 'store':
        this.elaborateStore(stmt);
        break;
      case 'label':
        builder.startBlock(
          builder.routine?.labels.get(stmt.name) === stmt
            ? this.resolveLabel(stmt.name, stmt.position)
            : builder.createBlock(),
        );
        break;
      case 'goto':
        builder.terminateBlock(goto(this.resolveLabel(stmt.label, stmt.position)));
        break;
      case 'call':
        elaborateCall(body, stmt);
        break;
      case 'jump':
        elaborateTailCall(body, stmt);
        break;
      case 'rawJump':
        this.elaborateRawJump(stmt);
        break;
      case 'return':
        elaborateReturn(body, stmt);
        break;
      case 'foreign':
        elaborateForeignCall(body, stmt);
        break;
      case 'prim':
        elaboratePrimitive(body, stmt);
        break;
      case 'macro':
        expandMacro(body, stmt);
        break;
      case 'push':
      case 'reserve':
        this.elaborateStackScope(stmt);
        break;
      case 'unwind':
        this.elaborateUnwind(stmt);
        break;
      case 'line':
        if (body.context.output.debug || body.context.verbatim)
          builder.emit({ kind: 'line', file: stmt.file, line: stmt.line, column: stmt.column });
        return;
      case 'entry':
        this.elaborateEntry(stmt);
        break;
      case 'unreachable':
        builder.terminateBlock({ kind: 'unreachable' });
        break;
      case 'new':
        elaborateNew(body, stmt);
        break;
      case 'unpack':
        elaborateUnpack(body, stmt);
        break;
      case 'eval':
        elaborateEval(body, stmt);
        break;
    }
  }

  /** An `else` or `default` block does not recurse, so a chain of them may have any length. */
  private runSteps(steps: readonly ElaborationStep[]): void {
    const pending = steps.toReversed();
    for (let step = pending.pop(); step !== undefined; step = pending.pop()) {
      if (typeof step === 'function') {
        step();
        continue;
      }
      if (!KINDS_WITHOUT_LINE.has(step.kind) && !this.hasExplicitLines) this.emitSourceLine(step.position);
      this.hasExplicitLines ||= step.kind === 'line';
      if (step.kind === 'if' || step.kind === 'switch') {
        const remaining = step.kind === 'if' ? this.elaborateIf(step) : this.elaborateSwitch(step);
        for (const next of remaining.reverse()) pending.push(next);
      } else this.elaborateStatement(step);
    }
  }

  /** Once a procedure has a `line` statement, no positions are emitted automatically. */
  private hasExplicitLines = false;

  elaborateBody(code: readonly Ast.Stmt[]): void {
    const { builder, context } = this.body;
    const first = code.find(({ kind }) => kind !== 'declare');
    const startsProcedure = !builder.highLevel && builder.proc.blocks[0].body.length === 0;
    for (const [name, label] of builder.routine?.labels ?? []) {
      this.labels.set(name, startsProcedure && label === first ? 0 : builder.createBlock());
    }
    this.runSteps(code);
    for (const { name, position } of this.returnLabels) {
      const id = this.labels.get(name);
      if (id !== undefined && builder.proc.blocks[id].entry === undefined) {
        context.report.error(position, `\`${name}\` is not a return point: an \`entry\` must follow the label`);
      }
    }
  }
}
