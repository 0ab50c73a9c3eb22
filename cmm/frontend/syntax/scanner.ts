/**
 * Reads single tokens. Every offset that the parser sees is the start of a token, because consuming a token also skips
 * the whitespace and comments after it.
 */
import { limits, NESTING_LIMIT_MESSAGE } from './limits';

/** A syntax error. If `reason` starts with `expected`, the diagnostic appends the token found at `offset`. */
export class ParseError {
  constructor(
    readonly offset: number,
    readonly reason: string,
  ) {}
}

export const isDigit = (code: number): boolean => code >= 48 && code <= 57;

export const isNameStart = (code: number): boolean =>
  (code >= 97 && code <= 122) ||
  (code >= 64 && code <= 90) ||
  code === 95 ||
  code === 46 ||
  code === 36 ||
  (code >= 0xc0 && code !== 0xfeff && code !== 0xfffd);

/** The offset after the name characters that start at an offset. */
function findNameEnd(text: string, from: number): number {
  let offset = from;
  for (let code = text.charCodeAt(offset); isNameStart(code) || isDigit(code); code = text.charCodeAt(offset)) offset++;
  return offset;
}

const lineMarker = /#[ \t]*(?:\d|line\b|pragma\b).*/y;
const restOfLine = /[^\r\n]*/y;
const continuation = /\\[\r\n]/y;

function findMatchEnd(pattern: RegExp, text: string, offset: number): number {
  pattern.lastIndex = offset;
  return pattern.test(text) ? pattern.lastIndex : offset;
}

/** The offset after the comment or line marker at an offset, if there is one. */
function findCommentEnd(text: string, offset: number): number {
  if (text[offset] === '#') return findMatchEnd(lineMarker, text, offset);
  if (text[offset] === '\\') return findMatchEnd(continuation, text, offset);
  if (text[offset + 1] === '/') return findMatchEnd(restOfLine, text, offset);
  if (text[offset + 1] !== '*') return offset;
  const close = text.indexOf('*/', offset + 2);
  if (close < 0) throw new ParseError(offset, 'unterminated comment');
  return close + 2;
}

export function skipWhitespace(text: string, from: number): number {
  let offset = from;
  while (offset < text.length) {
    const code = text.charCodeAt(offset);
    if (code === 32 || (code >= 9 && code <= 13) || code === 0xa0 || code === 0xfeff) offset++;
    else if (code === 47 || code === 35 || code === 92) {
      const end = findCommentEnd(text, offset);
      if (end === offset) break;
      offset = end;
    } else break;
  }
  return offset;
}

const numeral = /0[xX][\da-fA-F]+|\d+(?:\.\d+)?(?:[eE][-+]?\d+)?/y;
const plainRun = /[^"\\\r\n]*/y;
const escapeCode = /\\(?:x[\da-fA-F]{1,2}|[0-7]{1,3})/y;
const escapes: Readonly<Record<string, number>> = { a: 7, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13 };
const encoder = new TextEncoder();

export class Scanner {
  text = '';
  offset = 0;
  private depth = 0;

  /** The code of the lookahead character, or -1 at the end. */
  peek(): number {
    return this.offset < this.text.length ? this.text.charCodeAt(this.offset) : -1;
  }

  advance(length: number): void {
    this.offset = skipWhitespace(this.text, this.offset + length);
  }

  accept(token: string): boolean {
    if (!this.text.startsWith(token, this.offset)) return false;
    this.advance(token.length);
    return true;
  }

  expect(token: string): void {
    if (!this.accept(token)) throw new ParseError(this.offset, `expected \`${token}\``);
  }

  /** Returns the lookahead identifier or keyword without consuming it, or the empty string. */
  peekWord(): string {
    return isNameStart(this.peek()) ? this.text.slice(this.offset, findNameEnd(this.text, this.offset)) : '';
  }

  /** Returns the offset of the token that follows the lookahead token, which has `length` characters. */
  getNextTokenOffset(length: number): number {
    return skipWhitespace(this.text, this.offset + length);
  }

  readNumeral(): string {
    const { text, offset } = this;
    const end = findMatchEnd(numeral, text, offset);
    if (end === offset) throw new ParseError(offset, 'expected a number');
    if (end - offset > limits.literalDigits)
      throw new ParseError(offset, `this number has more than ${limits.literalDigits} digits`);
    if (text[end] !== '.' && findNameEnd(text, end) > end) throw new ParseError(offset, 'invalid numeric literal');
    this.advance(end - offset);
    return text.slice(offset, end);
  }

  /** Each escape sequence yields one byte. Other characters are encoded as UTF-8. */
  readString(): Uint8Array {
    const { text } = this;
    if (text[this.offset] !== '"') throw new ParseError(this.offset, 'expected a string');
    // An array of numbers would take 20 times the memory.
    let bytes = new Uint8Array(64);
    let length = 0;
    const reserveBytes = (count: number): void => {
      if (length + count <= bytes.length) return;
      const larger = new Uint8Array(Math.max(length + count, 2 * bytes.length));
      larger.set(bytes);
      bytes = larger;
    };
    const appendByte = (byte: number): void => {
      reserveBytes(1);
      bytes[length++] = byte;
    };
    let offset = this.offset + 1;
    for (;;) {
      const plainEnd = findMatchEnd(plainRun, text, offset);
      if (plainEnd > offset) {
        const encoded = encoder.encode(text.slice(offset, plainEnd));
        reserveBytes(encoded.length);
        bytes.set(encoded, length);
        length += encoded.length;
      }
      offset = plainEnd;
      if (text[offset] === '"') break;
      if (text[offset] !== '\\') throw new ParseError(this.offset, 'unterminated string literal');
      offset = readEscape(text, offset, appendByte);
    }
    this.advance(offset + 1 - this.offset);
    return bytes.slice(0, length);
  }

  /** Throws if the nesting limit is exceeded. */
  enterNested(): void {
    if (this.depth === limits.nestingDepth) throw new ParseError(this.offset, NESTING_LIMIT_MESSAGE);
    this.depth++;
  }

  leaveNested(): void {
    this.depth--;
  }

  /** Runs `read` one nesting level deeper. */
  readNested<T>(read: () => T): T {
    this.enterNested();
    try {
      return read();
    } finally {
      this.leaveNested();
    }
  }
}

function readEscape(text: string, offset: number, appendByte: (byte: number) => void): number {
  const letter = text[offset + 1] ?? '';
  const end = findMatchEnd(escapeCode, text, offset);
  if (end > offset) {
    const hex = letter === 'x';
    const byte = Number.parseInt(text.slice(offset + (hex ? 2 : 1), end), hex ? 16 : 8);
    if (byte > 255) throw new ParseError(offset, `the escape sequence has the value ${byte}, but the maximum is 255`);
    appendByte(byte);
    return end;
  }
  if (!/[abtnvfr\\'"?]/.test(letter)) throw new ParseError(offset, 'unknown escape sequence');
  appendByte(escapes[letter] ?? letter.charCodeAt(0));
  return offset + 2;
}

const anyToken = /"(?:[^"\\\n]|\\.){0,200}"?|[=!<>]=|<<|>>|&&|\|\||::|%[A-Za-z_]\w*|[\s\S]/uy;

/** The offset after the token at an offset, for messages. */
export const findTokenEnd = (text: string, offset: number): number =>
  findNameEnd(text, offset) > offset ? findNameEnd(text, offset) : findMatchEnd(anyToken, text, offset);
