/** Detects the errors that are possible only through the builder API, because Cmm's grammar cannot express them. */
import { createInputError, type Diagnostic, type Span } from '../cmm/diagnostic';
import type * as Ast from '../cmm/frontend/syntax/ast';
import { operatorPrecedence } from '../cmm/frontend/syntax/keywords';
import { limits, NESTING_LIMIT_MESSAGE } from '../cmm/frontend/syntax/limits';
import { type Expression, int, type Operand, toExpression } from './expressions';

const FLOAT_PATTERN = /^(NaN|-?(Infinity|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?))$/i;

const describeUnknownOperator = ({ operator }: { operator: string }): string =>
  `Cmm has no such operator as \`${operator}\``;

export class BuilderValidator {
  readonly errors: Diagnostic[] = [];

  reportError(message: string, at: Span | undefined): void {
    if (this.errors.length < limits.errorCount) this.errors.push(createInputError(message, at));
  }

  checkSymbol(name: string, at: Span | undefined): void {
    if (name === '' || name.includes('\0'))
      this.reportError('the name of a symbol cannot be empty or hold a zero byte', at);
  }

  /** Debug information can only encode a line and a column from 0 to 2^31 - 1. */
  checkSpan(at: Span | undefined): void {
    const isInRange = (number: number): boolean => Number.isInteger(number) && number >= 0 && number < 2 ** 31;
    if (at !== undefined && !(isInRange(at.line) && isInRange(at.column)))
      this.reportError(`lines and columns count from 1, but ${at.file} is given ${at.line}:${at.column}`, undefined);
  }

  /** Without this check, `name` would silently resolve to a local or label of `user`, or to an imported symbol. */
  checkOwner({ name, owner }: { name: string; owner?: object }, user: object | undefined, at: Span | undefined): void {
    if (owner === undefined || owner === user) return;
    this.reportError(
      user ? `\`${name}\` belongs to another procedure` : `static data cannot hold the local \`${name}\``,
      at,
    );
  }

  /** Validates `operand` and returns a copy located at `at`. `user` is its procedure's builder, or undefined in static data. */
  bindOperand(operand: Operand, user: object | undefined, position: Span | undefined, depth = 0): Expression {
    const expression = toExpression(operand);
    const bindInner = (subexpression: Expression): Expression =>
      this.bindOperand(subexpression, user, position, depth + 1);
    if (depth > limits.nestingDepth) {
      this.reportError(NESTING_LIMIT_MESSAGE, position);
      return int(0);
    }
    switch (expression.kind) {
      case 'name':
        this.checkSymbol(expression.name, position);
        this.checkOwner(expression, user, position);
        return { kind: 'name', name: expression.name, global: expression.global, position };
      case 'float':
        if (!FLOAT_PATTERN.test(expression.text))
          this.reportError(`"${expression.text}" is not a decimal number`, position);
        return { ...expression, position };
      case 'load':
        return { ...expression, address: bindInner(expression.address), position };
      case 'unary':
        if (!['-', '~', '!'].includes(expression.operator))
          this.reportError(describeUnknownOperator(expression), position);
        return { ...expression, operand: bindInner(expression.operand), position };
      case 'operation':
        return { ...expression, args: expression.args.map(bindInner), position };
      case 'binary': {
        // As in text, a chain such as a + b + c does not count as nesting.
        const chain: Ast.BinaryExpr[] = [];
        let first: Expression = expression;
        for (; first.kind === 'binary'; first = first.left) chain.push(first);
        for (const link of chain)
          if (!Object.hasOwn(operatorPrecedence, link.operator))
            this.reportError(describeUnknownOperator(link), position);
        return chain.reduceRight(
          (left, link) => ({ ...link, left, right: bindInner(link.right), position }),
          bindInner(first),
        );
      }
      default:
        return { ...expression, position };
    }
  }
}
