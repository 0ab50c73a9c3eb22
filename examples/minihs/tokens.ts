/** Splits text into tokens, and reads them by Haskell's layout rule. */
import type { Span } from 'cmmc';
import { SourceError } from './syntax';

export interface HaskellToken {
  kind: 'variable' | 'constructor' | 'operator' | 'keyword' | 'Int' | 'Double' | 'Char' | 'String' | 'end';
  text: string;
  span: Span;
  startsLine: boolean;
}

const keywords = new Set(
  `case class data default deriving do else foreign if import in infix infixl infixr instance let module newtype of then
   type where _ .. :: = \\ | <- -> @ =>`.split(/\s+/),
);

const rules: [HaskellToken['kind'] | 'space', RegExp][] = [
  ['space', /\s+|--+(?![-!#$%&*+./<=>?@\\^|~:]).*|\{-/y],
  ['Double', /\d+(\.\d+([eE][-+]?\d+)?|[eE][-+]?\d+)/y],
  ['Int', /0x[\da-f]+|0o[0-7]+|\d+/iy],
  ['Char', /'([^'\\\n]|\\\d+|\\.)'/uy],
  ['String', /"([^"\\\n]|\\.)*"/y],
  ['constructor', /\p{Lu}[\p{L}\d_']*/uy],
  ['variable', /[\p{Ll}_][\p{L}\d_']*/uy],
  ['operator', /[-!#$%&*+./<=>?@\\^|~:]+|`[\w']+`/y],
  ['keyword', /[()[\],;{}]/y],
];
// A bang after a space and before none marks a pattern or a field, and is no operator.
const bangPattern = /(?<=[\s([,])!(?=[\p{L}_([])/uy;

const escapes: Record<string, string> = { n: '\n', t: '\t', r: '\r', '&': '', '\\': '\\', '"': '"', "'": "'" };

function unquote(quoted: string, span: Span): string {
  return quoted.slice(1, -1).replace(/\\(\d+|.)/g, (sequence, code: string) => {
    if (Number(code) <= 0x10ffff) return String.fromCodePoint(Number(code));
    if (code in escapes) return escapes[code];
    throw new SourceError(`unknown escape ${sequence}`, span);
  });
}

/** Comments in braces nest. */
function findCommentEnd(text: string, start: number, span: Span): number {
  let depth = 0;
  for (const { 0: delimiter, index } of text.slice(start).matchAll(/\{-|-\}/g)) {
    depth += delimiter === '{-' ? 1 : -1;
    if (depth === 0) return start + index + delimiter.length;
  }
  throw new SourceError('this comment is never closed', span);
}

export function tokenize(file: string, text: string): HaskellToken[] {
  const lines = text.split(/\r?\n/);
  const tokens: HaskellToken[] = [];
  let [offset, line, lineStart] = [0, 1, 0];
  const createSpan = (length: number): Span => ({
    file,
    line,
    column: offset - lineStart + 1,
    length,
    lineText: lines[line - 1],
  });
  const matches = (pattern: RegExp): boolean => {
    pattern.lastIndex = offset;
    return pattern.test(text);
  };
  while (offset < text.length) {
    const rule = matches(bangPattern)
      ? (['keyword', bangPattern] as const)
      : rules.find(([, pattern]) => matches(pattern));
    if (rule === undefined) throw new SourceError(`unexpected character ${text[offset]}`, createSpan(1));
    const [kind, pattern] = rule;
    const lastIndex = text.startsWith('{-', offset) ? findCommentEnd(text, offset, createSpan(2)) : pattern.lastIndex;
    const lexeme = text.slice(offset, lastIndex);
    if (kind !== 'space') {
      const span = createSpan(lexeme.length);
      tokens.push({
        kind: keywords.has(lexeme) ? 'keyword' : kind,
        text: kind === 'Char' || kind === 'String' ? unquote(lexeme, span) : lexeme.replaceAll('`', ''),
        span,
        startsLine: tokens.at(-1)?.span.line !== line,
      });
    } else if (lexeme.includes('\n')) {
      line += lexeme.split('\n').length - 1;
      lineStart = offset + lexeme.lastIndexOf('\n') + 1;
    }
    offset = lastIndex;
  }
  return [...tokens, { kind: 'end', text: 'the end of the file', span: createSpan(1), startsLine: false }];
}

/** The column for layout, where tab stops are eight apart. */
const getIndentation = ({ span }: HaskellToken): number =>
  [...(span.lineText ?? '').slice(0, span.column - 1)].reduce(
    (column, char) => (char === '\t' ? column | 7 : column) + 1,
    0,
  );

export class TokenReader {
  private position = 0;
  /** The innermost block's column, and where its current item starts. */
  private layout = { column: -1, item: 0 };

  constructor(private readonly tokens: HaskellToken[]) {}

  /** The next token of the current item. A line that is not indented further ends the item. */
  peek(ahead = 0): HaskellToken {
    const index = Math.min(this.position + ahead, this.tokens.length - 1);
    const token = this.tokens[index];
    const outside = token.startsLine && index !== this.layout.item && getIndentation(token) <= this.layout.column;
    // `then` and `else` may line up with their `if` in a do-block.
    return outside && !/^(then|else)$/.test(token.text) ? { ...token, kind: 'end', text: 'a new line' } : token;
  }

  next(): HaskellToken {
    const token = this.peek();
    this.position++;
    return token;
  }

  isNext(text: string, ahead = 0): boolean {
    const token = this.peek(ahead);
    return token.text === text && (token.kind === 'keyword' || token.kind === 'operator');
  }

  accept(text: string): boolean {
    return this.isNext(text) && Boolean(this.next());
  }

  expect(text: string): void {
    if (!this.accept(text)) this.fail(`\`${text}\``);
  }

  expectKind(kind: HaskellToken['kind']): HaskellToken {
    return this.peek().kind === kind ? this.next() : this.fail(`a ${kind}`);
  }

  fail(expected: string): never {
    const { kind, text, span } = this.peek();
    throw new SourceError(`expected ${expected}, but found ${kind === 'end' ? text : `\`${text}\``}`, span);
  }

  /** Backtracks and returns undefined if `parse` fails. */
  tryParse<T>(parse: () => T): T | undefined {
    const { position, layout } = this;
    try {
      return parse();
    } catch (error) {
      if (!(error instanceof SourceError)) throw error;
      Object.assign(this, { position, layout });
      return undefined;
    }
  }

  /** Repeats `item` until it returns undefined. */
  many<T>(item: () => T | undefined): T[] {
    const items: T[] = [];
    for (let next = item(); next !== undefined; next = item()) items.push(next);
    return items;
  }

  separated<T>(separator: string, item: () => T): T[] {
    return [item(), ...this.many(() => (this.accept(separator) ? item() : undefined))];
  }

  /** Items between commas, up to and including the closing bracket. */
  listUntil<T>(close: string, item: () => T): T[] {
    const items = this.isNext(close) ? [] : this.separated(',', item);
    this.expect(close);
    return items;
  }

  /** Items in braces, or lined up under the first. */
  block<T>(item: () => T): T[] {
    const outer = this.layout;
    const braces = this.accept('{');
    if (this.peek().kind === 'end' && !braces) return [];
    const column = braces ? -1 : getIndentation(this.peek());
    const items: T[] = [];
    for (let more = true; more; ) {
      this.layout = { column, item: this.position };
      if (this.peek().kind === 'end' || ['where', 'in', ')', '}'].some((text) => this.isNext(text))) break;
      items.push(item());
      const following = this.tokens[this.position];
      more = this.accept(';') || (following.startsLine && getIndentation(following) === column);
    }
    if (braces) this.expect('}');
    this.layout = outer;
    return items;
  }
}
