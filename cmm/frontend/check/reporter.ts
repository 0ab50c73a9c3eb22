/** Collects a program's errors and warnings, so that one compilation reports them all. */
import { createInputError, type Diagnostic } from '../../diagnostic';
import type { SourcePosition } from '../syntax/ast';
import { limits } from '../syntax/limits';
import type { SourceLocator } from '../syntax/locate';

/** A related source location, attached to a diagnostic. */
export interface RelatedNote {
  readonly position: SourcePosition;
  readonly message: string;
}

/** Thrown to abort checking when the error count reaches its limit. */
export class ErrorLimitReached {}

export const formatCount = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

export class DiagnosticReporter {
  private readonly entries: { position: SourcePosition; diagnostic: Diagnostic }[] = [];
  private readonly seen = new Set<string>();
  private warningCount = 0;
  errorCount = 0;

  /** `acceptsGhcInput` is set for GHC's runtime, with which all Cmm that GHC compiles and runs correctly must compile. */
  constructor(
    readonly locator: SourceLocator,
    readonly acceptsGhcInput: boolean,
  ) {}

  private addDiagnostic(
    severity: Diagnostic['severity'],
    position: SourcePosition,
    message: string,
    relatedNotes: readonly RelatedNote[],
  ): boolean {
    const key = `${typeof position === 'object' ? `${position.file}:${position.line}:${position.column}` : position} ${message}`;
    if (this.seen.has(key)) return false;
    this.seen.add(key);
    const notes = relatedNotes
      .filter((note) => note.position !== undefined && note.position !== position)
      .map((note) => ({ message: note.message, span: this.locator.getSpan(note.position) }));
    this.entries.push({
      position,
      diagnostic: { ...createInputError(message, this.locator.getSpan(position), notes), severity },
    });
    return true;
  }

  error(position: SourcePosition, message: string, ...relatedNotes: readonly RelatedNote[]): void {
    if (this.addDiagnostic('error', position, message, relatedNotes) && ++this.errorCount === limits.errorCount)
      throw new ErrorLimitReached();
  }

  warn(position: SourcePosition, message: string, ...relatedNotes: readonly RelatedNote[]): void {
    if (this.warningCount < limits.errorCount && this.addDiagnostic('warning', position, message, relatedNotes))
      this.warningCount++;
  }

  /**
   * Reports a `problem` that GHC does not check. With GHC's runtime it is a warning that ends with `consequence`, and
   * the result is true: the caller must then generate code.
   */
  errorUnlessGhc(
    position: SourcePosition,
    problem: string,
    consequence: string,
    ...relatedNotes: readonly RelatedNote[]
  ): boolean {
    if (this.acceptsGhcInput) this.warn(position, `${problem}; ${consequence}`, ...relatedNotes);
    else this.error(position, problem, ...relatedNotes);
    return this.acceptsGhcInput;
  }

  /** Returns the diagnostics in source order. */
  getDiagnostics(): Diagnostic[] {
    const getSortKey = (position: SourcePosition): number =>
      typeof position === 'object' ? position.line : (position ?? 0);
    return this.entries
      .toSorted((a, b) => getSortKey(a.position) - getSortKey(b.position))
      .map(({ diagnostic }) => diagnostic);
  }
}
