/**
 * Core to Cmm. Every value is a pointer to a closure. cmmc lays the closures out, and writes the heap checks, the stack
 * frames and the tables that the collector reads, so nothing here depends on the machine.
 */
import {
  type Allocation,
  binary,
  type CodeBuilder,
  type Expression,
  entryOf,
  type Global,
  type Label,
  type Local,
  operation,
  type Program,
  selectorThunk,
  symbol,
} from 'cmmc';
import {
  apply,
  type CoreDefinition,
  type CoreExpr,
  type CoreVariable,
  type ForeignCall,
  getFreeVariables,
  isAtom,
  type PrimitiveType,
  variable,
} from './core';
import { getSimplifiedDefinition } from './simplify';
import { type BuiltinValues, getNames, machineTypes, StaticDeclarations } from './statics';

/** The maximum arity of the runtime's `stg_ap_p..._fast`, and the number of its selector thunks. */
const MAX_APPLY_ARGUMENTS = 6;
const SELECTOR_THUNK_COUNT = 16;

/** A control-flow join, with the variables that are evaluated on all of its incoming edges. */
interface JoinPoint {
  label: Label;
  evaluated?: Set<CoreExpr>;
}

/** The continuation of a value: assign it to `local` and go to `join`, or return it if undefined. */
type Destination = { local: Local; join: JoinPoint } | undefined;

/** Generates the code of one function or thunk. */
class BodyGenerator {
  constructor(
    private readonly statics: StaticDeclarations,
    private readonly code: CodeBuilder,
    private readonly locals: Map<CoreExpr, Local>,
    private evaluated: Set<CoreExpr>,
  ) {}

  /** Emits code that evaluates `core` and passes the value to the destination, or goes to `failure`. */
  emitExpression(core: CoreExpr, to?: Destination, failure?: JoinPoint): void {
    const { code } = this;
    if ('span' in core && core.span) code.at(core.span);
    switch (core.kind) {
      case 'let':
        this.allocateDefinitions(core.definitions);
        this.emitExpression(core.body, to, failure);
        break;
      case 'force':
        this.locals.set(core.variable, code.let(core.variable.name, this.evaluateExpression(core.value), 'gcptr'));
        // A closure that the runtime returns, such as the contents of an MVar, may be a thunk.
        if (core.value.kind !== 'foreign' || core.value.resultType !== 'closure') this.evaluated.add(core.variable);
        this.emitExpression(core.body, to, failure);
        break;
      case 'match':
        this.emitMatch(core, failure);
        this.emitExpression(core.body, to, failure);
        break;
      case 'try': {
        const second: JoinPoint = { label: code.label() };
        this.emitExpression(core.first, to, second);
        this.bindJoin(second);
        this.emitExpression(core.second, to, failure);
        break;
      }
      case 'fail':
        this.jumpToJoin(failure);
        break;
      default:
        if (to !== undefined) {
          code.assign(to.local, this.evaluateExpression(core));
          this.jumpToJoin(to.join);
        } else if (core.kind === 'apply') code.jump(...this.prepareCall(core.callee, core.args));
        else if (core.kind === 'variable' && !this.evaluated.has(core)) code.enter(this.allocateClosures([core])[0]);
        else code.return(this.evaluateExpression(core));
    }
  }

  private jumpToJoin(join: JoinPoint | undefined): void {
    if (join === undefined) throw new Error('a match can fail, but has no failure continuation');
    join.evaluated = new Set([...this.evaluated].filter((candidate) => join.evaluated?.has(candidate) ?? true));
    this.code.goto(join.label);
  }

  private bindJoin({ label, evaluated }: JoinPoint): void {
    this.code.place(label);
    this.evaluated = evaluated ?? this.evaluated;
  }

  /** Emits code that evaluates `core` to weak head normal form. */
  private evaluateExpression(core: CoreExpr): Expression {
    const { code } = this;
    switch (core.kind) {
      case 'literal':
      case 'lambda':
      case 'construct':
        return this.allocateClosures([core])[0];
      case 'apply':
        return code.call(...this.prepareCall(core.callee, core.args), ['gcptr'])[0];
      case 'foreign':
        return this.emitBoxedForeignCall(core);
      case 'variable': {
        const local = this.locals.get(core);
        if (local === undefined) return code.eval(this.statics.getStaticClosure(core));
        if (!this.evaluated.has(core)) code.assign(local, code.eval(local));
        this.evaluated.add(core);
        return local;
      }
      default: {
        const to = { local: code.local('value', 'gcptr'), join: { label: code.label() } };
        this.emitExpression(core, to);
        this.bindJoin(to.join);
        return to.local;
      }
    }
  }

  private failIf(condition: Expression, failure: JoinPoint | undefined): void {
    this.code.if(condition, () => this.jumpToJoin(failure));
  }

  private emitMatch(
    { value, constructor: expected, fields }: CoreExpr & { kind: 'match' },
    failure: JoinPoint | undefined,
  ): void {
    if (value.kind === 'foreign' && value.resultType === 'Bool') {
      this.failIf(binary(this.emitForeignCall(value), expected.name === 'True' ? '==' : '!=', 0), failure);
      return;
    }
    const closure = this.evaluateExpression(value);
    if (expected.family.length > 1)
      this.failIf(binary(operation('constructor_tag', closure), '!=', expected.family.indexOf(expected)), failure);
    if (fields.length === 0) return;
    const locals = this.code.unpack(this.statics.getConstructor(expected), closure, getNames(fields));
    for (const [index, field] of fields.entries()) this.locals.set(field, locals[index]);
  }

  /** The target and the arguments of a call. */
  private prepareCall(callee: CoreExpr, args: CoreExpr[]): [Expression, Expression[]] {
    if (callee.kind === 'variable' && callee.definition) this.statics.getStaticClosure(callee);
    const known = this.statics.functions.get(callee);
    const limit = known && known.arity <= args.length ? known.arity : MAX_APPLY_ARGUMENTS;
    if (args.length > limit) return this.prepareCall(apply(callee, args.slice(0, limit)), args.slice(limit));
    const closure = isAtom(callee) ? this.allocateClosures([callee])[0] : this.evaluateExpression(callee);
    const operands = [closure, ...this.allocateClosures(args)];
    return [
      known?.arity === args.length ? entryOf(known.shape) : symbol(`stg_ap_${'p'.repeat(args.length)}_fast`),
      operands,
    ];
  }

  private evaluateUnboxed(core: CoreExpr, type: PrimitiveType): Expression {
    if (core.kind === 'literal') return this.statics.getUnboxedLiteral(core);
    if (core.kind === 'foreign' && core.resultType === type) return this.emitForeignCall(core);
    return this.code.unpack(this.statics.getBoxConstructor(type), this.evaluateExpression(core), ['unboxed'])[0];
  }

  /** Emits an operation or a call, and returns its unboxed result. */
  private emitForeignCall({ convention, entity, args, argTypes, resultType, span }: ForeignCall): Expression {
    const { code } = this;
    const operands = argTypes.map((type, index) =>
      type === 'closure' ? this.allocateClosures([args[index]])[0] : this.evaluateUnboxed(args[index], type),
    );
    code.at(span);
    if (convention === 'operation') return operation(entity, ...operands);
    const results = resultType === '()' ? [] : [machineTypes[resultType]];
    const target = symbol(entity);
    return (convention === 'ccall' ? code.foreign(target, operands, results) : code.call(target, operands, results))[0];
  }

  private emitBoxedForeignCall(core: ForeignCall): Expression {
    const { code, statics } = this;
    const [value, type] = [this.emitForeignCall(core), core.resultType];
    if (type === 'closure') return value;
    if (type === '()') return statics.getStaticClosure(statics.builtins[type]);
    if (type !== 'Bool') return code.new(statics.getBoxConstructor(type), [value]);
    const result = code.let('truth', statics.getStaticClosure(statics.builtins.False), 'gcptr');
    code.if(binary(value, '!=', 0), () => code.assign(result, statics.getStaticClosure(statics.builtins.True)));
    return result;
  }

  /** Arithmetic on evaluated values is cheaper than allocating a thunk. */
  private isCheap(core: CoreExpr): boolean {
    if (core.kind !== 'foreign') return core.kind === 'literal' || this.evaluated.has(core);
    return core.convention === 'operation' && core.args.every((arg) => this.isCheap(arg));
  }

  /** Allocates a closure for each of `cores`, without evaluating any. */
  private allocateClosures(cores: CoreExpr[]): Expression[] {
    const group: Allocation[] = [];
    const closures = cores.map((core) => this.getOperand(core, group));
    this.code.allocate(group);
    return closures;
  }

  private getOperand(core: CoreExpr, group: Allocation[]): Expression {
    if (isAtom(core)) return this.locals.get(core) ?? this.statics.getStaticClosure(core);
    if (this.isCheap(core)) return this.evaluateExpression(core);
    const target = this.code.local('closure', 'gcptr');
    this.addAllocation(target, core, group);
    return target;
  }

  /** Allocates mutually recursive closures under one heap check. */
  private allocateDefinitions(definitions: CoreDefinition[]): void {
    const group: Allocation[] = [];
    const targets = definitions.map(({ variable, value }) => {
      const target = this.code.local(variable.name, 'gcptr');
      this.locals.set(variable, target);
      if (value.kind === 'lambda') this.statics.declareFunction(variable, value);
      return target;
    });
    for (const [index, { variable, value }] of definitions.entries())
      this.addAllocation(targets[index], value, group, variable);
    this.code.allocate(group);
  }

  /** Adds to `group` the allocation of a closure for `core`. `self` is the variable that is bound to it. */
  private addAllocation(target: Local, core: CoreExpr, group: Allocation[], self = variable('lambda')): void {
    const { statics } = this;
    const addClosure = (shape: Global, captured: CoreExpr[]): void => {
      if (captured.length === 0) this.code.assign(target, shape);
      else group.push({ target, shape, fields: captured.map((part) => this.getOperand(part, group)) });
    };
    const evaluated = new Set(this.evaluated);
    if (core.kind === 'construct') addClosure(statics.getConstructor(core.constructor), core.args);
    else if (core.kind === 'lambda') {
      const free = getFreeVariables(core).filter((candidate) => candidate !== self);
      const { shape } = statics.functions.get(self) ?? statics.declareFunction(self, core);
      statics.defineFunction(shape.name, core, free, evaluated, self);
      addClosure(shape, free);
    } else if (core.kind === 'match' && getSelectedField(core) >= 0 && getSelectedField(core) < SELECTOR_THUNK_COUNT) {
      // The collector evaluates selector thunks, so one component of a pair does not retain the other.
      group.push(selectorThunk(target, getSelectedField(core), this.getOperand(core.value, group)));
    } else {
      // A thunk with no fields would be a CAF, shared between all calls.
      const free = getFreeVariables(core);
      const fields = free.length > 0 ? free : [variable('unused')];
      const shape = statics.defineThunk(statics.module.freshName('thunk'), core, fields, evaluated);
      addClosure(shape, free.length > 0 ? free : [statics.builtins['()']]);
    }
  }
}

/** If the match only selects a field, the index of that field, otherwise -1. */
const getSelectedField = ({ value, constructor: { family }, fields, body }: CoreExpr & { kind: 'match' }): number =>
  value.kind === 'variable' && family.length === 1 && body.kind === 'variable' ? fields.indexOf(body) : -1;

/** The module whose `main` evaluates `entry`. */
export function generateModule(entry: CoreVariable, builtins: BuiltinValues): Program {
  const statics: StaticDeclarations = new StaticDeclarations(builtins, (code, locals, evaluated, core) =>
    new BodyGenerator(statics, code, locals, evaluated).emitExpression(core),
  );
  statics.module.procedure('main', { linkage: 'exported' }, (code) => {
    const to = { local: code.local('result', 'gcptr'), join: { label: code.label() } };
    new BodyGenerator(statics, code, new Map(), new Set()).emitExpression(getSimplifiedDefinition(entry), to);
    code.place(to.join.label);
    code.return(0);
  });
  for (const declare of statics.pending) declare();
  return statics.module.build();
}
