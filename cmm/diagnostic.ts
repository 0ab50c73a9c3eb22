/** A source location. `line` and `column` are 1-based. */
export interface Span {
  readonly file: string;
  readonly line: number;
  readonly column: number;
  /** The number of characters covered. */
  readonly length?: number;
  /** The text of the source line, if it is available. */
  readonly lineText?: string;
}

export interface Note {
  readonly message: string;
  readonly span?: Span;
}

export interface Diagnostic extends Note {
  readonly severity: 'error' | 'warning' | 'note';
  /** The origin: invalid input, the command line or environment (such as a missing tool), or a bug in cmmc. */
  readonly cause: 'input' | 'usage' | 'bug';
  readonly notes?: readonly Note[];
}

export const createInputError = (message: string, span?: Span, notes?: readonly Note[]): Diagnostic => ({
  severity: 'error',
  cause: 'input',
  message,
  span,
  notes,
});

export const createUsageError = (message: string): Diagnostic => ({ severity: 'error', cause: 'usage', message });

export const createInternalError = (message: string): Diagnostic => ({ severity: 'error', cause: 'bug', message });

/** Propagates diagnostics out of nested or asynchronous code. The API and the commands convert it back to values. */
export class DiagnosticError extends Error {
  readonly diagnostics: readonly Diagnostic[];

  constructor(...diagnostics: Diagnostic[]) {
    super(diagnostics.map(({ message }) => message).join('\n'));
    this.diagnostics = diagnostics;
  }
}

/** The diagnostics of a caught value. Any value other than a `DiagnosticError` is reported as an internal error. */
export const toDiagnostics = (thrown: unknown): readonly Diagnostic[] =>
  thrown instanceof DiagnosticError ? thrown.diagnostics : [createInternalError(`a bug in cmmc: ${thrown}`)];

function renderMessage(severity: string, { message, span }: Note): string {
  if (span === undefined) return `cmmc: ${severity}: ${message}\n`;
  const heading = `${span.file}:${span.line}:${span.column}: ${severity}: ${message}\n`;
  if (span.lineText === undefined) return heading;
  // Generated and preprocessed files have very long lines.
  const excerptStart = span.column > 120 ? span.column - 60 : 0;
  // Replace control characters, which a binary file contains and a terminal would interpret.
  const text = span.lineText.slice(excerptStart, excerptStart + 160).replace(/(?!\t)\p{Cc}/gu, '\ufffd');
  const indent = text.slice(0, span.column - 1 - excerptStart).replace(/[^\t]/g, ' ');
  const carets = '^'.repeat(Math.max(1, Math.min(span.length ?? 1, text.length - indent.length)));
  const gutter = String(span.line);
  return `${heading}  ${gutter} | ${text}\n  ${' '.repeat(gutter.length)} | ${indent}${carets}\n`;
}

/** Formats `diagnostic` with its source excerpt and notes. The result ends in a newline. */
export const renderDiagnostic = (diagnostic: Diagnostic): string =>
  renderMessage(diagnostic.severity, diagnostic) +
  (diagnostic.notes ?? []).map((note) => renderMessage('note', note)).join('');
