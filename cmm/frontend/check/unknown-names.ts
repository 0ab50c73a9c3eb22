/**
 * GHC treats every undeclared name as an imported symbol, so a misspelt name is detected only at link
 * time. Those programs must stay valid, so with GHC's runtime a suspicious name is only a warning.
 */

import type { Abi } from '../../abi';
import { getRuntime } from '../../runtime';
import type { NameExpr } from '../syntax/ast';
import type { DiagnosticReporter } from './reporter';
import { checkRuntimeSymbol } from './runtime-symbols';
import { findClosestName } from './suggestions';

/** How a name is used: as the target of a jump, as the base of an address, or as any other value. */
export type NameRole = 'code' | 'address' | 'value';

type Names = ReadonlyMap<string, { readonly position: NameExpr['position'] }>;

const runtimeName = /^_*stg_/;
const labelName = /_(info|closure|fast|slow|entry|ret)$/;
const stripDigits = (name: string): string => name.replace(/\d+/g, '');

/** Names such as `ping` and `pong`, or `getX` and `setX`, are as likely to be two names as one misspelt. */
const couldBeSibling = (a: string, b: string): boolean =>
  a.length === b.length && [...a.toLowerCase()].sort().join() !== [...b.toLowerCase()].sort().join();

export class UnknownNameChecker {
  private readonly accepted = new Set<string>();
  private readonly rejected = new Set<string>();
  /** The number of name comparisons that remain. The bound keeps the time linear. */
  private budget = 2_000_000;

  constructor(
    private readonly abi: Abi,
    private readonly report: DiagnosticReporter,
  ) {}

  private findSimilarName(name: string, names: Names): string | undefined {
    this.budget -= names.size;
    const similarName = this.budget < 0 || name.length < 3 ? undefined : findClosestName(name, names.keys());
    return similarName !== undefined && stripDigits(similarName) !== stripDigits(name) ? similarName : undefined;
  }

  checkName(reference: NameExpr, role: NameRole, locals: Names, globals: Names): boolean {
    const { name, position } = reference;
    if (runtimeName.test(name)) checkRuntimeSymbol(reference, this.abi, this.report);
    // The API's `symbol(name)` and a quoted name are explicit references to a symbol.
    if (reference.global || this.accepted.has(name) || runtimeName.test(name)) return true;
    if (this.rejected.has(name)) return false;
    const isStrict = getRuntime(this.abi).dialect === 'strict';
    const local = this.findSimilarName(name, locals);
    const similarName = local ?? this.findSimilarName(name, globals);
    const plainValue = role === 'value' && !labelName.test(name);
    const hint = `a symbol of another module can be declared with \`import ${name};\``;
    if (similarName !== undefined) {
      const isRejected = isStrict && (local !== undefined || !couldBeSibling(name, similarName));
      const note = {
        position: (locals.get(similarName) ?? globals.get(similarName))?.position,
        message: `\`${similarName}\` is here; ${hint}`,
      };
      this.report[isRejected ? 'error' : 'warn'](
        position,
        `unknown name \`${name}\`; did you mean \`${similarName}\`?`,
        note,
      );
      if (isRejected) this.rejected.add(name);
    } else if (role !== 'code' && name.length < 3 && (plainValue || isStrict)) {
      const problem = `unknown name \`${name}\`: nothing assigns it; ${hint}`;
      if (!this.report.errorUnlessGhc(position, problem, 'it is imported')) this.rejected.add(name);
    } else if (plainValue && isStrict) {
      this.report.warn(position, `unknown name \`${name}\` is treated as an address; ${hint}`);
    }
    if (!this.rejected.has(name)) this.accepted.add(name);
    return this.accepted.has(name);
  }
}
