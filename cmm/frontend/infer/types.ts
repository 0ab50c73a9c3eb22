/**
 * Infers the width and the int-or-float of each untyped local, parameter and result, across a module. It only solves:
 * elaboration then checks each use against the solution, and reports those that disagree.
 */
import { operations, type PrimitiveOperandKind, primitives } from '../../ir/operations';
import { globalRegisters } from '../../ir/registers';
import { bits32, getIntType, getLaneType, type Type } from '../../ir/types';
import type * as Ast from '../syntax/ast';
import { operatorPrecedence } from '../syntax/keywords';
import { limits } from '../syntax/limits';
import { acceptAll, forEachStatement, getLeftSpine, NestingLimitExceeded } from '../syntax/walk';
import { unifyTailCallResults } from './results';
import { getRuntimeSignature, patternLetterTypes } from './runtime-calls';
import {
  findRegisterId,
  findShape,
  getFieldType,
  isBuiltInConstant,
  type ModuleScope,
  type ProcedureScope,
  type ResultSignature,
  resolveCallee,
  resolveType,
} from './scope';
import {
  getBitcastType,
  infoTableMacros,
  isInfoTableMacro,
  operationsByName,
  primitiveOperations,
  primitivesByName,
} from './signatures';
import { TypeVariable } from './type-variable';

/** Undefined is the term of integer literals, which unify with any type. */
type TypeTerm = TypeVariable | Type | undefined;

function unify(a: TypeTerm, b: TypeTerm, position: Ast.SourcePosition): TypeTerm {
  if (a === undefined || b === undefined) return a ?? b;
  if (a instanceof TypeVariable) a.unifyWith(b, position);
  else if (b instanceof TypeVariable) b.unifyWith(a, position);
  return a;
}

function constrainToFloat(term: TypeTerm, position: Ast.SourcePosition): TypeTerm {
  const result = term ?? new TypeVariable();
  if (result instanceof TypeVariable) result.requireFloat(position);
  return result;
}

/** A precedence level can lie between each two levels of parentheses. */
const MAX_EXPRESSION_DEPTH = limits.nestingDepth * 3;

class TypeInference {
  private procedureScope!: ProcedureScope;
  private depth = 0;
  /** These run once every `return` has been seen. */
  readonly calls: (() => void)[] = [];
  /** Constraints that depend on the type of a variable. Each returns whether it could be applied. */
  derived: (() => boolean)[] = [];
  /** Where a conversion is implied, a type is a preference. These run last. */
  readonly preferences: (() => void)[] = [];

  constructor(
    private readonly scope: ModuleScope,
    private readonly word: Type,
  ) {}

  private preferType(term: TypeTerm, type: Type, position: Ast.SourcePosition): void {
    if (!(term instanceof TypeVariable) || term.findRoot().type !== undefined) return;
    this.preferences.push(
      () => void (term.findRoot().isFloat && !type.float ? undefined : term.unifyWith(type, position)),
    );
  }

  private deriveType(from: TypeTerm, compute: (type: Type) => Type, position: Ast.SourcePosition): TypeTerm {
    if (!(from instanceof TypeVariable)) return from && compute(from);
    const result = new TypeVariable();
    const attempt = (): boolean => {
      const { type } = from.findRoot();
      if (type !== undefined) result.unifyWith(compute(type), position);
      return type !== undefined;
    };
    if (!attempt()) this.derived.push(attempt);
    return result;
  }

  private inferName({ name, global }: Pick<Ast.NameExpr, 'name' | 'global'>): TypeTerm {
    if (global) return this.word;
    const local = this.procedureScope.locals.get(name);
    if (local !== undefined) return local.typeVariable;
    const id = findRegisterId(name);
    if (id !== undefined) return globalRegisters[id].type ?? this.word;
    return this.scope.globals.has(name) && !isBuiltInConstant(name) ? this.word : undefined;
  }

  private inferBinary(top: Ast.BinaryExpr): TypeTerm {
    const spine = getLeftSpine(top, acceptAll);
    let left = this.inferExpr(spine[0].left);
    for (const { operator, right, position } of spine) {
      const other = this.inferExpr(right);
      const level = operatorPrecedence[operator];
      if (level === operatorPrecedence['<<']) continue;
      if (level >= operatorPrecedence['==']) left = unify(left, other, position);
      if (level <= operatorPrecedence['==']) left = this.word;
    }
    return left;
  }

  private inferOperation({ name, args, position }: Ast.OperationExpr): TypeTerm {
    const terms = args.map((arg) => this.inferExpr(arg));
    if (isInfoTableMacro(name)) {
      unify(terms[0], this.word, position);
      return infoTableMacros[name] === 'word' ? this.word : getIntType(this.word.bits / 2);
    }
    const known = operationsByName.get(name);
    if (known === undefined) return undefined;
    const { signatureClass, operand, arity } = operations[known.op];
    let first = operand === 'float' || name === 'f2w_bitcast' ? constrainToFloat(terms[0], position) : terms[0];
    if (signatureClass === 'uniform' || signatureClass === 'compare' || signatureClass === 'shuffle') {
      for (const other of terms.slice(1, arity)) first = unify(first, other, position);
    }
    if (known.result !== undefined) {
      const result = resolveType(known.result, this.word);
      if (signatureClass === 'broadcast') unify(first, getLaneType(result), position);
      if (signatureClass === 'bitcast' && result.lanes === 1 && result.bits >= 32)
        this.preferType(first, getBitcastType(result), position);
      return result;
    }
    if (signatureClass === 'bitcast') {
      const result = this.deriveType(first, getBitcastType, position);
      return name === 'w2f_bitcast' ? constrainToFloat(result, position) : result;
    }
    if (signatureClass === 'insert') unify(terms[1], this.deriveType(first, getLaneType, position), position);
    if (signatureClass === 'extract') return this.deriveType(first, getLaneType, position);
    return signatureClass === 'compare' ? this.word : first;
  }

  private inferExpr(expr: Ast.Expr): TypeTerm {
    switch (expr.kind) {
      case 'name':
        return this.inferName(expr);
      case 'int':
        return expr.type && resolveType(expr.type, this.word);
      case 'float':
        return constrainToFloat(expr.type && resolveType(expr.type, this.word), expr.position);
      case 'string':
        return this.word;
      default: {
        if (++this.depth > MAX_EXPRESSION_DEPTH) throw new NestingLimitExceeded(expr);
        const result = this.inferCompound(expr);
        this.depth--;
        return result;
      }
    }
  }

  private inferCompound(expr: Ast.LoadNode | Ast.UnaryExpr | Ast.BinaryExpr | Ast.OperationExpr): TypeTerm {
    if (expr.kind === 'binary') return this.inferBinary(expr);
    if (expr.kind === 'operation') return this.inferOperation(expr);
    if (expr.kind === 'unary') return this.inferExpr(expr.operand);
    this.requireType(expr.address, this.word);
    return resolveType(expr.type, this.word);
  }

  private requireType(expr: Ast.Expr, expected: TypeTerm): void {
    unify(this.inferExpr(expr), expected, expr.position);
  }

  private constrainBinder(binder: Ast.Binder | undefined, term: TypeTerm): void {
    if (binder !== undefined) unify(this.procedureScope.locals.get(binder.name)?.typeVariable, term, binder.position);
  }

  private constrainTransfer({ target, args }: Ast.CallStmt | Ast.JumpStmt): ProcedureScope | undefined {
    const callee = resolveCallee(this.scope, this.procedureScope, target);
    this.requireType(target, this.word);
    const params = callee?.params.length === args.length ? callee.params : [];
    const letters = callee === undefined && target.kind === 'name' ? getRuntimeSignature(target.name)?.args : undefined;
    args.forEach(
      (arg, index) =>
        void this.requireType(arg, params[index]?.typeVariable ?? patternLetterTypes[letters?.[index] ?? '']),
    );
    return callee?.procedureScope;
  }

  private constrainCall(stmt: Ast.CallStmt): void {
    const callee = this.constrainTransfer(stmt);
    if (callee === undefined) return;
    const { locals } = this.procedureScope;
    this.calls.push(() => {
      const returned = callee.results.get(stmt.results.length);
      if (returned === undefined) return;
      returned.hasCaller = true;
      const { typeVariables } = returned;
      stmt.results.forEach(
        ({ name, position }, index) => void unify(locals.get(name)?.typeVariable, typeVariables[index], position),
      );
    });
  }

  private constrainReturn({ values, position }: Ast.ReturnStmt, pushed: boolean): void {
    const results = pushed ? new Map<number, ResultSignature>() : this.procedureScope.results;
    const returned: ResultSignature = results.get(values.length) ?? {
      position,
      typeVariables: values.map(() => new TypeVariable()),
      hasCaller: false,
    };
    results.set(values.length, returned);
    values.forEach((value, index) => void this.requireType(value, returned.typeVariables[index]));
  }

  private constrainPrimitive({ name, args, results, position }: Ast.PrimitiveCallStmt): void {
    const known = primitivesByName.get(name);
    const terms = args.map((arg) => this.inferExpr(arg));
    if (known === undefined) {
      const type = primitiveOperations.get(name)?.result;
      unify(terms[0], type, position);
      this.constrainBinder(results[0], type);
      return;
    }
    const descriptor = primitives[known.op];
    const operandType =
      descriptor.operand === 'float' ? constrainToFloat(new TypeVariable(), position) : new TypeVariable();
    const constrain = (term: TypeTerm, slot: PrimitiveOperandKind | undefined): void => {
      if (slot === 't' && known.type === undefined) unify(term, operandType, position);
      else if (slot === 't' && known.type?.float) unify(term, known.type, position);
      else if (slot !== undefined)
        this.preferType(term, (slot === 't' && known.type) || (slot === 'bits32' ? bits32 : this.word), position);
    };
    terms.forEach((term, index) => void constrain(term, descriptor.args[index]));
    results.forEach((result, index) => void constrain(this.inferName(result), descriptor.results[index]));
  }

  private getFieldTypes(shape: Ast.NameExpr): Type[] {
    return findShape(this.scope, shape.name)?.fields.map((field) => resolveType(getFieldType(field), this.word)) ?? [];
  }

  private constrainStatement(stmt: Ast.Stmt, pushed: boolean): void {
    const { word } = this;
    const visit = (expr: Ast.Expr): void => void this.inferExpr(expr);
    switch (stmt.kind) {
      case 'assign': {
        const target = this.inferName(stmt.target);
        // A vector register holds any vector of its size.
        if (target === undefined || target instanceof TypeVariable || target.lanes === 1)
          this.requireType(stmt.value, target);
        else this.preferType(this.inferExpr(stmt.value), target, stmt.position);
        break;
      }
      case 'store':
        this.requireType(stmt.address, word);
        this.preferType(this.inferExpr(stmt.value), resolveType(stmt.type, word), stmt.position);
        break;
      case 'if':
        visit(stmt.condition);
        break;
      case 'switch':
        visit(stmt.value);
        break;
      case 'call':
        this.constrainCall(stmt);
        break;
      case 'jump':
        stmt.frame?.forEach(visit);
        this.constrainTransfer(stmt);
        break;
      case 'rawJump':
        this.requireType(stmt.target, word);
        break;
      case 'return':
        this.constrainReturn(stmt, pushed);
        break;
      case 'foreign':
        this.requireType(stmt.target, word);
        for (const { value } of stmt.args) visit(value);
        break;
      case 'prim':
        this.constrainPrimitive(stmt);
        break;
      case 'macro':
        for (const arg of stmt.args) this.requireType(arg, word);
        break;
      case 'push':
        stmt.frame.forEach(visit);
        break;
      case 'reserve':
        visit(stmt.words);
        this.constrainBinder(stmt.target, word);
        break;
      case 'new':
        for (const { target, shape, fields } of stmt.closures) {
          const types = this.getFieldTypes(shape);
          this.constrainBinder(target, word);
          fields.forEach((field, index) => void this.requireType(field, types[index]));
        }
        break;
      case 'unpack':
        this.requireType(stmt.value, word);
        this.getFieldTypes(stmt.shape).forEach((type, index) => void this.constrainBinder(stmt.results[index], type));
        break;
      case 'eval':
        this.requireType(stmt.value, word);
        this.constrainBinder(stmt.target, word);
        break;
      default:
    }
  }

  constrainProcedure(procedureScope: ProcedureScope): void {
    this.procedureScope = procedureScope;
    forEachStatement(procedureScope.declaration.body, (stmt, pushed) => this.constrainStatement(stmt, pushed));
  }

  /** Lanes and bit casts rarely depend on each other, so a few iterations resolve them. */
  solveDerived(): void {
    for (let iteration = 0; iteration < 8; iteration++) this.derived = this.derived.filter((attempt) => !attempt());
  }
}

/** Solves the type variables of the scope's locals and results. */
export function inferTypes(scope: ModuleScope, word: Type): void {
  unifyTailCallResults(scope);
  const inference = new TypeInference(scope, word);
  for (const procedureScope of scope.procedureScopes.values()) inference.constrainProcedure(procedureScope);
  for (const step of inference.calls) step();
  inference.solveDerived();
  for (const step of inference.preferences) step();
  inference.solveDerived();
}
