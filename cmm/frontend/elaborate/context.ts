import type { Sym } from '../../ir/ir';
import type { DiagnosticReporter } from '../check/reporter';
import type { UnknownNameChecker } from '../check/unknown-names';
import type { GlobalBinding, ModuleScope } from '../infer/scope';
import type { ModuleOutput } from '../layout/output';
import type { SourcePosition } from '../syntax/ast';

/** The payload layout that an `INFO_TABLE` form declares. */
export interface DeclaredLayout {
  readonly position: SourcePosition;
  readonly kind: 'closure' | 'frame';
  /** For each word after the header: whether it points to a closure, or undefined if it is unconstrained. */
  readonly words: readonly (boolean | undefined)[];
}

/** One call signature with which a C function is used. */
interface CCallUse {
  readonly position: SourcePosition;
  readonly argumentCount: number;
  readonly variadic: boolean;
  /** Whether the call passes all arguments as fixed, in locations where a variadic function would not read them. */
  readonly needsPrototype: boolean;
}

/** The module-wide state of elaboration. */
export interface ElaborationContext {
  readonly output: ModuleOutput;
  readonly scope: ModuleScope;
  readonly report: DiagnosticReporter;
  readonly unknownNames: UnknownNameChecker;
  /** By the name of the table's symbol. */
  readonly layouts: Map<string, DeclaredLayout>;
  readonly cCalls: Map<Sym, readonly CCallUse[]>;
  readonly verbatim: boolean;
}

/** Whether `declaration` may be machine code written as data: numbers in the section "text", with GHC's runtime. */
export const isExecutableData = ({ report }: ElaborationContext, declaration: GlobalBinding['declaration']): boolean =>
  report.acceptsGhcInput &&
  declaration.kind === 'data' &&
  declaration.isText === true &&
  declaration.items.every((item) => item.kind === 'bytes' || (item.kind === 'value' && item.value.kind === 'int'));

/** Reports a transfer of control to `global`, which is not the required kind of code; `problem` is the message. */
export function reportWrongTarget(
  context: ElaborationContext,
  position: SourcePosition,
  problem: string,
  global: GlobalBinding,
): void {
  const note = { position: global.position, message: 'it is defined here' };
  if (!isExecutableData(context, global.declaration)) context.report.error(position, problem, note);
  else context.report.warn(position, `${problem}; its bytes are run as machine code`, note);
}
