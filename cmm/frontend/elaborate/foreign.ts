/** Calls of C functions and of LLVM's intrinsics. */

import type { CCall, Expr } from '../../ir/ir';
import { isIntrinsicName } from '../../ir/operations';
import { float32, float64 } from '../../ir/types';
import { getFixedArgumentCount } from '../../ir/variadics';
import { getRuntime } from '../../runtime';
import type { Target } from '../../target';
import { checkMathCall } from '../check/c-library';
import { formatCount } from '../check/reporter';
import { foldOperation } from '../layout/fold';
import type * as Ast from '../syntax/ast';
import type { BodyContext } from './body';
import { reportWrongTarget } from './context';
import { resolveResultLocal } from './transfers';

function elaborateCTarget({ context, expressions }: BodyContext, target: Ast.Expr): Expr {
  if (target.kind !== 'name' || !target.global) {
    const value = expressions.elaborateAddress(target);
    if (value.kind === 'address') context.output.symbols.recordUse(value.symbol, 'function');
    return value;
  }
  const { name, position } = target;
  const global = context.scope.globals.get(name);
  if (global !== undefined && !context.verbatim) {
    reportWrongTarget(context, position, `\`${name}\` is not a C function`, global);
  }
  return context.output.getAddress(name, 'function');
}

/** Programs written for GHC often end with one of these, and omit `never returns`. */
const noReturnFunctions: ReadonlySet<string> = new Set(['abort', 'exit', '_exit', '_Exit', 'barf', 'stg_exit']);

/** Whether the call would pass `values` in the wrong locations if its function were variadic. */
const dependsOnPrototype = ({ architecture, format }: Target, values: readonly Expr[]): boolean =>
  (architecture === 'aarch64' && format === 'macho') ||
  ((architecture === 'arm' || architecture === 'riscv64') && values.some(({ type }) => type.float));

/** If one call marks a function as variadic, or two calls differ in argument count, every call needs `...`. */
function checkPrototype(
  { context }: BodyContext,
  call: Pick<CCall, 'target' | 'args' | 'fixed'>,
  stmt: Ast.ForeignCallStmt,
): void {
  const { target, args } = call;
  if (target.kind !== 'address' || context.verbatim) return;
  const fixed = getFixedArgumentCount(call);
  const needsPrototype = fixed === undefined && dependsOnPrototype(context.output.target, args);
  const use = { position: stmt.position, argumentCount: args.length, variadic: fixed !== undefined, needsPrototype };
  const earlier = context.cCalls.get(target.symbol) ?? [];
  const other = earlier.find(
    (previous) =>
      (needsPrototype || previous.needsPrototype) &&
      (previous.argumentCount !== use.argumentCount || previous.variadic !== use.variadic),
  );
  if (
    !earlier.some(
      (previous) =>
        previous.argumentCount === use.argumentCount &&
        previous.variadic === use.variadic &&
        previous.needsPrototype === needsPrototype,
    )
  )
    context.cCalls.set(target.symbol, [...earlier, use]);
  if (other === undefined) return;
  const [wrong, evidence] = needsPrototype ? [use, other] : [other, use];
  context.report.error(
    wrong.position,
    `\`${target.symbol.name}\` is variadic, so on ${context.output.target.name} this call needs \`...\` after its fixed arguments`,
    {
      position: evidence.position,
      message: evidence.variadic
        ? 'this call has it'
        : `this call passes it ${formatCount(evidence.argumentCount, 'argument')}`,
    },
  );
}

export function elaborateForeignCall(body: BodyContext, stmt: Ast.ForeignCallStmt): void {
  const { context, builder, expressions } = body;
  const { position, safety, fixed } = stmt;
  const target = elaborateCTarget(body, stmt.target);
  const isIntrinsic = target.kind === 'address' && isIntrinsicName(target.symbol.name);
  if (stmt.results.length > 1 && !isIntrinsic) {
    context.report.error(position, `a C function returns at most 1 result, not ${stmt.results.length}`);
    body.assignPlaceholders(stmt.results);
    return;
  }
  // An intrinsic and a signed argument depend on the narrow type.
  const rawArgs = stmt.args.map(({ value, hint }) =>
    isIntrinsic || hint === 'signed'
      ? expressions.elaborateValue(value)
      : expressions.getGhcValue(expressions.elaborateValue(value)),
  );
  const call = { target, args: rawArgs, fixed };
  const firstVariadicIndex = (context.verbatim ? undefined : getFixedArgumentCount(call)) ?? rawArgs.length;
  // C's default argument promotion.
  const args = rawArgs.map((arg, index) =>
    index >= firstVariadicIndex && arg.type === float32 ? foldOperation(float64, 'f2f', [arg]) : arg,
  );
  if (!isIntrinsic) checkPrototype(body, call, stmt);
  const signed = stmt.args.map(({ hint }) => hint === 'signed');
  const values = [...args, ...stmt.results.map((binder) => body.resolveTarget(binder))];
  if (!context.verbatim) checkMathCall(target, values, position, context.report);
  const vector = values.find(({ type }) => type.lanes > 1);
  if (vector !== undefined && !isIntrinsic && !context.verbatim)
    context.report.error(position, `a C call cannot take or return ${vector.type.name}`);
  // Without a scheduler nothing can run during the call, so it is compiled as an unsafe one.
  if (
    safety !== 'unsafe' &&
    !isIntrinsic &&
    getRuntime(context.output.abi).hasScheduler &&
    body.checkHighLevel('a safe call', position)
  ) {
    const results = stmt.results.map((binder) => resolveResultLocal(body, binder));
    body.emitCall({
      position,
      target,
      args,
      results,
      foreign: { signed, fixed, interruptible: safety === 'interruptible' },
    });
  } else {
    const results = stmt.results.map((binder) => body.resolveTarget(binder));
    builder.emit({ kind: 'ccall', ...call, results, args, signed, returns: stmt.returns });
  }
  if (context.verbatim) return;
  const isNoReturn =
    target.kind === 'address' && target.symbol.linkage === 'imported' && noReturnFunctions.has(target.symbol.name);
  if (!stmt.returns || isNoReturn) builder.terminateBlock({ kind: 'unreachable' });
}
