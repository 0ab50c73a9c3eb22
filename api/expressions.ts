/** The builder's expressions. They have no effects, and belong to no procedure unless they mention its locals. */
import type * as Ast from '../cmm/frontend/syntax/ast';
import { typesByName } from '../cmm/frontend/syntax/keywords';

/** The type of a value in a register. */
export type ScalarType = `bits${8 | 16 | 32 | 64}` | `float${32 | 64}`;

/** `word` has the target's width, and `gcptr` is a word that points to a closure. `float32x4` is a vector. */
export type TypeName = ScalarType | 'word' | 'gcptr' | `${ScalarType}x${2 | 4 | 8 | 16 | 32 | 64}`;

/** A value computed from constants, symbols, locals and memory. */
export type Expression = Ast.Expr;

/** An expression, or a number that takes its type from where it is used. */
export type Operand = Expression | number | bigint;

/** Something declared at the top level of this module or of another. */
export interface Global extends Ast.NameExpr {
  readonly global: true;
}

/** One of Cmm's infix operators. On integers, `/`, `%`, `>>` and the comparisons are unsigned. */
export type Operator = Ast.BinaryOperator;

export function resolveTypeName(name: TypeName): Ast.TypeName {
  const type = name === 'word' ? name : typesByName.get(name);
  if (type === undefined) throw new TypeError(`"${name}" is not a type of Cmm`);
  return type;
}

export const resolveOptionalType = (name: TypeName | undefined): Ast.TypeName | undefined =>
  name && resolveTypeName(name);

/** An integer. Without a type it takes one from where it is used, and is otherwise a word. */
export const int = (value: number | bigint, type?: TypeName): Expression => ({
  kind: 'int',
  value: BigInt(value),
  type: resolveOptionalType(type),
  position: undefined,
});

/** A float. Give decimal text to have it rounded only once, which matters for a `float32`. */
export const float = (value: number | string, type?: TypeName): Expression => ({
  kind: 'float',
  text: Object.is(value, -0) ? '-0.0' : String(value),
  type: resolveOptionalType(type),
  position: undefined,
});

export const toBytes = (text: string | Uint8Array): Uint8Array =>
  typeof text === 'string' ? new TextEncoder().encode(text) : text;

/** The address of constant text, in UTF-8 with a zero after it. */
export const cString = (text: string | Uint8Array): Expression => ({
  kind: 'string',
  bytes: toBytes(text),
  position: undefined,
});

/**
 * The address of a procedure or of data, or the tagged pointer to a static closure. It may be declared later. If the
 * module does not declare it, it is imported.
 */
export const symbol = (name: string): Global => ({ kind: 'name', name, global: true, position: undefined });

/** The code of a function shape. It takes the closure, then exactly the function's parameters. */
export const entryOf = (shape: Global): Global => symbol(`${shape.name}_info`);

/** A register of the STG machine, such as `BaseReg`. */
export const register = (name: 'BaseReg' | 'Sp' | 'SpLim' | 'Hp' | 'HpLim' | 'CurrentTSO'): Expression => ({
  kind: 'name',
  name,
  position: undefined,
});

export function toExpression(operand: Operand): Expression {
  if (typeof operand === 'object' && operand?.kind !== undefined) return operand;
  if (typeof operand !== 'number' && typeof operand !== 'bigint') {
    const hint = typeof operand === 'string' ? ': use symbol() or cString()' : '';
    throw new TypeError(`${Array.isArray(operand) ? 'an array' : JSON.stringify(operand)} is not an operand${hint}`);
  }
  const isInteger = typeof operand === 'bigint' || (Number.isInteger(operand) && !Object.is(operand, -0));
  return isInteger ? int(operand) : float(operand);
}

/** Reads memory. */
export const load = (type: TypeName, address: Operand): Expression => ({
  kind: 'load',
  type: resolveTypeName(type),
  address: toExpression(address),
  position: undefined,
});

/** An infix operator, which works on integers or floats as its operands are. `&&` and `||` are for conditions only. */
export const binary = (left: Operand, operator: Operator, right: Operand): Expression => ({
  kind: 'binary',
  operator,
  left: toExpression(left),
  right: toExpression(right),
  position: undefined,
});

/** Negation, complement, or in a condition its opposite. */
export const unary = (operator: '-' | '~' | '!', operand: Operand): Expression => ({
  kind: 'unary',
  operator,
  operand: toExpression(operand),
  position: undefined,
});

/** An operation by its name in Cmm, without the `%`: `lt`, `quot`, `sx64`, `fsqrt`, `constructor_tag`. */
export const operation = (name: string, ...args: Operand[]): Expression => ({
  kind: 'operation',
  name,
  args: args.map(toExpression),
  position: undefined,
});
