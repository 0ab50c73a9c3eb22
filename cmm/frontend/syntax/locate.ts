/** Maps positions to locations in the original source files, through the preprocessor's line markers. */
import type { Span } from '../../diagnostic';
import type { SourcePosition, SourceText } from './ast';
import { findTokenEnd } from './scanner';

interface LineMarker {
  /** The index of the first line that the marker applies to. */
  readonly from: number;
  readonly file: string;
  readonly line: number;
}

function findLineStarts(text: string): number[] {
  const starts = [text[0] === '\ufeff' ? 1 : 0];
  for (const { index, 0: ending } of text.matchAll(/\r\n?|\n/g)) starts.push(index + ending.length);
  return starts;
}

/** The index of the last element whose key is at most `limit`. */
function findLastAtMost<T>(sorted: readonly T[], key: (element: T) => number, limit: number): number {
  let [low, high] = [0, sorted.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (key(sorted[middle]) <= limit) low = middle;
    else high = middle;
  }
  return low;
}

class LineIndex {
  readonly starts: number[];

  constructor(private readonly text: string) {
    this.starts = findLineStarts(text);
  }

  getLine(index: number): string {
    return this.text.slice(this.starts[index], this.starts[index + 1]).replace(/[\r\n]+$/, '');
  }
}

function findMarkers({ name, text }: SourceText, lines: LineIndex): LineMarker[] {
  const markers: LineMarker[] = [{ from: 0, file: name, line: 1 }];
  lines.starts.forEach((start, index) => {
    const found = text[start] === '#' && /^#\s*(?:line\s+)?(\d+)(?:\s+"((?:[^"\\]|\\.)*)")?/.exec(lines.getLine(index));
    if (!found) return;
    const file = found[2]?.replace(/\\(.)/g, '$1') ?? markers[markers.length - 1].file;
    markers.push({ from: index + 1, file, line: Number(found[1]) });
  });
  return markers;
}

interface Token {
  readonly offset: number;
  readonly text: string;
}

function tokeniseLine(line: string): Token[] {
  const tokens: Token[] = [];
  for (let offset = 0; offset < line.length; ) {
    const comment = line.startsWith('/*', offset);
    const end = comment ? line.indexOf('*/', offset) + 2 : findTokenEnd(line, offset);
    if (line.startsWith('//', offset) || end <= offset) break;
    if (!comment && /\S/.test(line[offset])) tokens.push({ offset, text: line.slice(offset, end) });
    offset = end;
  }
  return tokens;
}

/**
 * Maps the token at `column` of the `expanded` line to a token of the `original` line. It searches backwards for an
 * identifier that both lines contain, then advances while the tokens match, so that a token from a macro expansion is
 * attributed to the macro's name.
 */
function findOriginalToken(expanded: string, column: number, original: string): Token | undefined {
  const [after, before] = [tokeniseLine(expanded), tokeniseLine(original)];
  const index = findLastAtMost(after, ({ offset }) => offset, column);
  const shift = before.length - after.length;
  const lastChange = after.findLastIndex(({ text }, tokenIndex) => text !== before[tokenIndex + shift]?.text);
  if (index > lastChange) return before[index + shift];
  const findIndices = (tokens: readonly Token[], tokenText: string): number[] =>
    [...tokens.keys()].filter((tokenIndex) => tokens[tokenIndex].text === tokenText);
  let [from, to] = [0, 0];
  for (let anchor = index; anchor >= Math.max(0, index - 200); anchor--) {
    if (!/^\w/.test(after[anchor].text)) continue;
    const [expandedIndices, originalIndices] = [after, before].map((tokens) => findIndices(tokens, after[anchor].text));
    // A macro may repeat its argument.
    if (originalIndices.length !== expandedIndices.length && (originalIndices.length !== 1 || anchor < index)) continue;
    [from, to] = [anchor, originalIndices[expandedIndices.indexOf(anchor)] ?? originalIndices[0]];
    break;
  }
  while (from < index && after[from].text === before[to]?.text) [from, to] = [from + 1, to + 1];
  return before[to];
}

export class SourceLocator {
  private index: { lines: LineIndex; markers: LineMarker[] } | undefined;
  private readonly originals = new Map<string, LineIndex | undefined>();

  constructor(private readonly source: SourceText | undefined) {}

  private locateOffset(source: SourceText, offset: number): { getSpan: Span; lines: LineIndex; row: number } {
    if (this.index === undefined) {
      const lines = new LineIndex(source.text);
      this.index = { lines, markers: findMarkers(source, lines) };
    }
    const { lines, markers } = this.index;
    const row = findLastAtMost(lines.starts, (start) => start, offset);
    const { file, line, from } = markers[findLastAtMost(markers, (marker) => marker.from, row)];
    return { getSpan: { file, line: line + row - from, column: offset - lines.starts[row] + 1 }, lines, row };
  }

  /** Returns the file, the line and the column after preprocessing. It is cheap enough to call for every statement. */
  getCoarseSpan(sourcePosition: SourcePosition): Span | undefined {
    return typeof sourcePosition === 'number'
      ? this.source && this.locateOffset(this.source, sourcePosition).getSpan
      : sourcePosition;
  }

  /** Returns a span for a diagnostic, with the text of the line and the length of the token. */
  getSpan(sourcePosition: SourcePosition): Span | undefined {
    const { source } = this;
    if (typeof sourcePosition !== 'number' || source === undefined) return this.getCoarseSpan(sourcePosition);
    const { getSpan, lines, row } = this.locateOffset(source, sourcePosition);
    const expanded = lines.getLine(row);
    const original = this.getOriginalLines(source, getSpan.file)?.getLine(getSpan.line - 1);
    const token = original === undefined ? undefined : findOriginalToken(expanded, getSpan.column - 1, original);
    if (token === undefined)
      return { ...getSpan, length: findTokenEnd(source.text, sourcePosition) - sourcePosition, lineText: expanded };
    return { ...getSpan, column: token.offset + 1, length: token.text.length, lineText: original };
  }

  private getOriginalLines(source: SourceText, file: string): LineIndex | undefined {
    if (!this.originals.has(file)) {
      const text = source.readOriginal?.(file);
      this.originals.set(file, text === undefined ? undefined : new LineIndex(text));
    }
    return this.originals.get(file);
  }
}
