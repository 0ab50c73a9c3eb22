/** Warns about calls of well-known C functions that would compile, and then crash or return garbage. */
import type { Expr } from '../../ir/ir';
import { float32, float64 } from '../../ir/types';
import type { SourcePosition } from '../syntax/ast';
import type { DiagnosticReporter } from './reporter';

/** Their parameters and results are all doubles, or all floats if the name has the suffix `f`. */
const mathFunctionPattern =
  /^(a?(sin|cos|tan)h?|atan2|sqrt|cbrt|hypot|exp2?|log(2|10)?|pow|floor|ceil|trunc|round|fabs|fmod)(f?)$/;
const commonFunctionPattern =
  /^(f?printf|f?puts|putchar|getchar|fflush|exit|abort|[mc]alloc|realloc|free|mem(cpy|move|set)|strlen)$/;

const getImportedName = (target: Expr): string =>
  target.kind === 'address' && target.symbol.linkage === 'imported' ? target.symbol.name : '';

/** Checks the `target` of a `call` or a `jump`. `declared` contains the module's explicit imports. */
export function checkCalleeIsNotC(
  target: Expr,
  declared: ReadonlyMap<string, unknown>,
  position: SourcePosition,
  report: DiagnosticReporter,
): void {
  const name = getImportedName(target);
  if (!commonFunctionPattern.test(name) || declared.has(name)) return;
  report.warn(
    position,
    `\`${name}\` is called as Cmm, but C needs \`foreign "C" ${name}(...)\`; if it is Cmm, write \`import ${name};\``,
  );
}

/** `values` are the arguments and the result. C prototypes are unknown to inference, so they default to words. */
export function checkMathCall(
  target: Expr,
  values: readonly Expr[],
  position: SourcePosition,
  report: DiagnosticReporter,
): void {
  const name = getImportedName(target);
  const suffix = mathFunctionPattern.exec(name)?.at(-1);
  const expectedType = suffix === '' ? float64 : float32;
  const mismatched = suffix === undefined ? undefined : values.find(({ type }) => type !== expectedType);
  if (mismatched === undefined) return;
  report.warn(
    position,
    `C's \`${name}\` takes and returns ${expectedType.name}, not ${mismatched.type.name}: declare the type`,
  );
}
