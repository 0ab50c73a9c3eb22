/** Builds the statements of one procedure, function or thunk. */
import type { Span } from '../cmm/diagnostic';
import type * as Ast from '../cmm/frontend/syntax/ast';
import { contextualKeywords, reservedWords, typesByName } from '../cmm/frontend/syntax/keywords';
import type { MemoryOrdering } from '../cmm/ir/operations';
import { registersByName } from '../cmm/ir/registers';
import {
  type Expression,
  type Global,
  int,
  type Operand,
  resolveOptionalType,
  resolveTypeName,
  symbol,
  type TypeName,
} from './expressions';
import { NameSupply } from './names';
import type { BuilderValidator } from './validation';

/** A variable of one procedure. It may be assigned any number of times. */
export interface Local extends Ast.NameExpr {
  /** Using it in any other procedure is an error. */
  readonly owner: CodeBuilder;
}

/** A branch target in one procedure. */
export interface Label {
  readonly name: string;
  /** Using it in any other procedure is an error. */
  readonly owner: CodeBuilder;
}

/** A name for a parameter or a field, alone or with its type. */
export type Parameter = string | { readonly name: string; readonly type: TypeName };

/** How many results a call has, with their types left to inference, or the type of each. */
export type Results = number | readonly TypeName[];

/** One closure for {@link CodeBuilder.allocate} to make. */
export interface Allocation {
  /** Receives the tagged pointer. */
  readonly target: Local;
  /** A constructor, a function or a thunk. With the symbol of an info table, the fields are the words after the header. */
  readonly shape: Global;
  /** In the order in which the shape declares them. */
  readonly fields: readonly Operand[];
}

/** An arm of {@link CodeBuilder.switch}: its values, and its statements. */
export type Arm = readonly [values: number | bigint | readonly (number | bigint)[], body: () => void];

/** How {@link CodeBuilder.foreign} calls C. */
export interface ForeignOptions {
  /** A safe call may call back into Cmm, and may collect. */
  readonly safe?: boolean;
  /** False for a function such as `exit`. */
  readonly returns?: boolean;
  /** The positions of the arguments that C takes as signed integers narrower than a word. */
  readonly signed?: readonly number[];
  /** For a variadic function, the number of its fixed parameters. */
  readonly fixed?: number;
}

/**
 * A thunk that selects pointer field number `index`, from 0 to 15, of a constructor. The collector does the selection
 * as soon as the constructor is evaluated, so the thunk does not keep the other fields alive.
 */
export const selectorThunk = (target: Local, index: number, from: Operand): Allocation => ({
  target,
  shape: symbol(`stg_sel_${index}_upd_info`),
  fields: [int(0, 'word'), from],
});

const isReserved = (name: string): boolean =>
  name === '_' ||
  name === 'void' ||
  [registersByName, reservedWords, contextualKeywords, typesByName].some((set) => set.has(name));

/** Each method adds a statement at the insertion point. Names are hints: every local and label is a new one. */
export class CodeBuilder {
  private statements: Ast.Stmt[] = [];
  private readonly declared: Ast.Binder[] = [];
  private readonly names = new NameSupply(isReserved);

  /** @internal */
  constructor(
    private position: Span | undefined,
    private readonly validator: BuilderValidator,
  ) {}

  /** @internal */
  declareParameters(parameters: readonly Parameter[]): [Ast.Binder[], Local[]] {
    const binders = parameters.map((parameter) =>
      typeof parameter === 'string' ? this.createBinder(parameter) : this.createBinder(parameter.name, parameter.type),
    );
    return [binders, binders.map((binder) => this.toLocal(binder))];
  }

  /** @internal */
  finish(): Ast.Stmt[] {
    const [first] = this.declared;
    return first
      ? [{ kind: 'declare', locals: this.declared, position: first.position }, ...this.statements]
      : this.statements;
  }

  private createBinder(hint: string, type?: TypeName): Ast.Binder {
    return { name: this.names.createFreshName(hint), type: resolveOptionalType(type), position: this.position };
  }

  private toLocal({ name, position }: Ast.Binder): Local {
    return { kind: 'name', name, position, owner: this };
  }

  private checkOwner(used: Local | Label): void {
    this.validator.checkOwner(used, this, this.position);
  }

  private bindOperand(operand: Operand): Expression {
    return this.validator.bindOperand(operand, this, this.position);
  }

  private bindOperands(operands: readonly Operand[]): Expression[] {
    return operands.map((operand) => this.bindOperand(operand));
  }

  private toBinder(local: Local): Ast.Binder {
    this.checkOwner(local);
    return { name: local.name, position: this.position };
  }

  /** Adds the statement that assigns `locals`, and returns them. */
  private emitWithResults(
    locals: Local[],
    statement: (results: Ast.Binder[], position: Ast.SourcePosition) => Ast.Stmt,
  ): Local[] {
    this.statements.push(
      statement(
        locals.map((local) => this.toBinder(local)),
        this.position,
      ),
    );
    return locals;
  }

  private createResults(results: Results): Local[] {
    if (typeof results === 'number') return Array.from({ length: results }, () => this.local('result'));
    return results.map((type) => this.local('result', type));
  }

  private buildBlock(body: () => void): Ast.Stmt[] {
    const { statements: outer, position } = this;
    const inner: Ast.Stmt[] = [];
    this.statements = inner;
    body();
    this.statements = outer;
    this.position = position;
    return inner;
  }

  /** Sets the location in the front end's source that the following statements come from, for diagnostics and debuggers. */
  at(span: Span): this {
    this.validator.checkSpan(span);
    this.position = span;
    return this;
  }

  /** A new local. Without a type, it gets one from how it is used. */
  local(name: string, type?: TypeName): Local {
    const binder = this.createBinder(name, type);
    this.declared.push(binder);
    return this.toLocal(binder);
  }

  /** A new local with an initial value. */
  let(name: string, value: Operand, type?: TypeName): Local {
    const local = this.local(name, type);
    this.assign(local, value);
    return local;
  }

  /** Assigns `value` to `local`. */
  assign(local: Local, value: Operand): void {
    this.statements.push({
      kind: 'assign',
      target: this.toBinder(local),
      value: this.bindOperand(value),
      position: this.position,
    });
  }

  /** Writes memory, atomically if there is an ordering. */
  store(type: TypeName, address: Operand, value: Operand, ordering?: MemoryOrdering): void {
    const position = this.position;
    this.statements.push({
      kind: 'store',
      type: resolveTypeName(type),
      address: this.bindOperand(address),
      value: this.bindOperand(value),
      ordering,
      position,
    });
  }

  /** A new label, which {@link place} must bind. */
  label(name = 'label'): Label {
    return { name: this.names.createFreshName(name), owner: this };
  }

  /** Binds `label` to the insertion point. */
  place(label: Label): void {
    this.checkOwner(label);
    this.statements.push({ kind: 'label', name: label.name, position: this.position });
  }

  /** Branches to `label`. */
  goto(label: Label): void {
    this.checkOwner(label);
    this.statements.push({ kind: 'goto', label: label.name, position: this.position });
  }

  /** Runs what `ifTrue` builds when the condition is not zero, and otherwise what `ifFalse` builds. */
  if(condition: Operand, ifTrue: () => void, ifFalse = (): void => {}, options: { likely?: boolean } = {}): void {
    const [test, thenBody, elseBody] = [this.bindOperand(condition), this.buildBlock(ifTrue), this.buildBlock(ifFalse)];
    this.statements.push({
      kind: 'if',
      condition: test,
      ifTrue: thenBody,
      ifFalse: elseBody,
      likely: options.likely,
      position: this.position,
    });
  }

  /** Runs the arm that lists the value, then continues after the switch. With no `otherwise`, some arm must list it. */
  switch(value: Operand, arms: readonly Arm[], otherwise?: () => void): void {
    const position = this.position;
    this.statements.push({
      kind: 'switch',
      value: this.bindOperand(value),
      cases: arms.map(([values, body]) => ({
        values: [values].flat().map(BigInt),
        body: this.buildBlock(body),
        position,
      })),
      defaultBody: otherwise && this.buildBlock(otherwise),
      position,
    });
  }

  /** Calls a procedure. The collector may run, and updates every `gcptr` local. */
  call(target: Operand, args: readonly Operand[], results: Results = 1): Local[] {
    const call = { kind: 'call', target: this.bindOperand(target), args: this.bindOperands(args) } as const;
    return this.emitWithResults(this.createResults(results), (results, position) => ({ ...call, results, position }));
  }

  /** A tail call, which uses no stack. */
  jump(target: Operand, args: readonly Operand[]): void {
    this.statements.push({
      kind: 'jump',
      target: this.bindOperand(target),
      args: this.bindOperands(args),
      position: this.position,
    });
  }

  /** Returns any number of values to the caller. */
  return(...values: Operand[]): void {
    this.statements.push({ kind: 'return', values: this.bindOperands(values), position: this.position });
  }

  /** Calls a C function, which has one result or none. */
  foreign(target: Operand, args: readonly Operand[], results: Results = 0, options: ForeignOptions = {}): Local[] {
    const { safe = false, returns = true, signed = [], fixed } = options;
    return this.emitWithResults(this.createResults(results), (results, position) => ({
      kind: 'foreign',
      results,
      target: this.bindOperand(target),
      args: args.map((arg, index) => ({
        value: this.bindOperand(arg),
        hint: signed.includes(index) ? 'signed' : undefined,
      })),
      fixed,
      safety: safe ? 'safe' : 'unsafe',
      returns,
      position,
    }));
  }

  /** A primitive by its name in Cmm, without the `%`: `popcnt`, `mul2`, `memcpy`, `cmpxchg64`. */
  prim(name: string, args: readonly Operand[], results: Results = 1, ordering?: MemoryOrdering): Local[] {
    const prim = { kind: 'prim', name, args: this.bindOperands(args), ordering } as const;
    return this.emitWithResults(this.createResults(results), (results, position) => ({ ...prim, results, position }));
  }

  /** Allocates one closure, with its heap check, and returns the tagged pointer. */
  new(shape: Global, fields: readonly Operand[]): Local {
    const target = this.local('closure', 'gcptr');
    this.allocate([{ target, shape, fields }]);
    return target;
  }

  /**
   * Allocates closures under one heap check. Their fields may be any of the targets, so they can form cycles. A target
   * should be a new local.
   */
  allocate(closures: readonly Allocation[]): void {
    if (closures.length === 0) return;
    const position = this.position;
    const group = closures.map(({ target, shape, fields }) => ({
      target: this.toBinder(target),
      shape: { ...shape, position },
      fields: this.bindOperands(fields),
      position,
    }));
    this.statements.push({ kind: 'new', closures: group, position });
  }

  /** Reads all the fields of an evaluated constructor into new locals with these names. */
  unpack(shape: Global, closure: Operand, names: readonly string[]): Local[] {
    const [value, locals] = [this.bindOperand(closure), names.map((name) => this.local(name))];
    return this.emitWithResults(locals, (results, position) => ({
      kind: 'unpack',
      results,
      shape: { ...shape, position },
      value,
      position,
    }));
  }

  /** Evaluates a closure, unless its tag shows that it is a value already, and returns the value. */
  eval(closure: Operand): Local {
    const value = this.bindOperand(closure);
    return this.emitWithResults([this.local('value', 'gcptr')], ([target], position) => ({
      kind: 'eval',
      target,
      value,
      position,
    }))[0];
  }

  /** Evaluates a closure as a tail call, so that its value is returned. */
  enter(closure: Operand): void {
    this.jump(symbol('stg_ap_0_fast'), [closure]);
  }

  /** Runs what `body` builds with a frame on the stack, to which it returns: an info pointer, then its fields. */
  push(frame: readonly Operand[], body: () => void): void {
    const [words, innerBody] = [this.bindOperands(frame), this.buildBlock(body)];
    this.statements.push({ kind: 'push', frame: words, body: innerBody, position: this.position });
  }

  /** Declares that control never reaches this point. */
  unreachable(): void {
    this.statements.push({ kind: 'unreachable', position: this.position });
  }
}
