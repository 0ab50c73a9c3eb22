/** Names, types and expressions. They make up most of a file, so they are read from the scanner by precedence climbing. */
import type { MemoryOrdering } from '../../ir/operations';
import type { BinaryOperator, Expr, NameExpr, TypeName } from './ast';
import { INVALID_SYMBOL_NAME_MESSAGE, isSymbolName, operatorPrecedence, reservedWords, typesByName } from './keywords';
import { isDigit, isNameStart, ParseError, type Scanner } from './scanner';

const decoder = new TextDecoder('utf-8', { ignoreBOM: true });

export const readText = (scanner: Scanner): string => decoder.decode(scanner.readString());

function consumeName(scanner: Scanner, word: string, description: string): NameExpr {
  const { offset } = scanner;
  if (word === '$' && scanner.text[offset + 1] === '"') {
    scanner.offset++;
    const name = readText(scanner);
    if (!isSymbolName(name)) throw new ParseError(offset, INVALID_SYMBOL_NAME_MESSAGE);
    return { kind: 'name', position: offset, name, global: true };
  }
  if (word === '' || reservedWords.has(word)) throw new ParseError(offset, `expected ${description}`);
  scanner.advance(word.length);
  return { kind: 'name', position: offset, name: word, global: false };
}

export function readName(scanner: Scanner): NameExpr {
  const word = scanner.peekWord();
  return consumeName(scanner, typesByName.has(word) ? '' : word, 'a name');
}

/** Returns the type that the lookahead `word` names, if it is a type in this context. */
export function peekType(scanner: Scanner, word: string): TypeName | undefined {
  if (word !== 'word') return typesByName.get(word);
  const { text } = scanner;
  const next = scanner.getNextTokenOffset(word.length);
  const declares = isNameStart(text.charCodeAt(next)) && !text.startsWith('goto', next);
  return declares || text[scanner.offset + word.length] === '[' ? 'word' : undefined;
}

export function readType(scanner: Scanner): TypeName {
  const word = scanner.peekWord();
  const type = word === 'word' ? word : typesByName.get(word);
  if (type === undefined) throw new ParseError(scanner.offset, 'expected a type');
  scanner.advance(word.length);
  return type;
}

const isHex = (numeral: string): boolean => numeral[1] === 'x' || numeral[1] === 'X';
const isFloat = (numeral: string): boolean => numeral.length > 2 && !isHex(numeral) && /[.eE]/.test(numeral);
const digitValues: readonly bigint[] = [0n, 1n, 2n, 3n, 4n, 5n, 6n, 7n, 8n, 9n];

function parseInteger(numeral: string): bigint {
  if (numeral.length === 1) return digitValues[numeral.charCodeAt(0) - 48];
  return BigInt(numeral[0] === '0' && /^[0-7]+$/.test(numeral) ? `0o${numeral}` : numeral);
}

export function readInteger(scanner: Scanner): bigint {
  const { offset } = scanner;
  const negative = scanner.accept('-');
  const numeral = scanner.readNumeral();
  if (isFloat(numeral)) throw new ParseError(offset, 'expected an integer');
  return negative ? -parseInteger(numeral) : parseInteger(numeral);
}

function readLiteral(scanner: Scanner): Expr {
  const { offset } = scanner;
  const text = scanner.readNumeral();
  const type = scanner.peek() === 58 && scanner.accept('::') ? readType(scanner) : undefined;
  if (isFloat(text)) return { kind: 'float', position: offset, text, type };
  return { kind: 'int', position: offset, value: parseInteger(text), hex: isHex(text), type };
}

export const memoryOrderings: readonly MemoryOrdering[] = ['relaxed', 'acquire', 'release', 'acq_rel', 'seq_cst'];

function readEnclosed(scanner: Scanner, close: string): Expr {
  const inner = scanner.readNested(() => readExpr(scanner));
  scanner.expect(close);
  return inner;
}

function readLoad(scanner: Scanner, offset: number, type: TypeName, explicitOrdering?: MemoryOrdering): Expr {
  const ordering = scanner.accept('!') ? 'relaxed' : explicitOrdering;
  // The unaligned-load marker is ignored, because every load may be unaligned.
  scanner.accept('^');
  scanner.expect('[');
  return { kind: 'load', position: offset, type, address: readEnclosed(scanner, ']'), ordering };
}

/** `(a, b, c)`, or `()`. */
export function readArguments(scanner: Scanner): Expr[] {
  const args: Expr[] = [];
  scanner.expect('(');
  if (scanner.accept(')')) return args;
  do args.push(readExpr(scanner));
  while (scanner.accept(','));
  if (!scanner.accept(')')) throw new ParseError(scanner.offset, 'expected `,` or `)`');
  return args;
}

function readOperation(scanner: Scanner): Expr {
  const { offset } = scanner;
  scanner.advance(1);
  const { name } = readName(scanner);
  const ordering = scanner.peek() === 40 ? undefined : memoryOrderings.find((known) => known === name);
  if (ordering !== undefined) return readLoad(scanner, offset, readType(scanner), ordering);
  return { kind: 'operation', position: offset, name, args: scanner.readNested(() => readArguments(scanner)) };
}

function readAtom(scanner: Scanner): Expr {
  const { offset } = scanner;
  const code = scanner.peek();
  if (code === 40) {
    scanner.advance(1);
    return readEnclosed(scanner, ')');
  }
  if (isDigit(code)) return readLiteral(scanner);
  if (code === 37) return readOperation(scanner);
  if (code === 34) return { kind: 'string', position: offset, bytes: scanner.readString() };
  const word = scanner.peekWord();
  const type = peekType(scanner, word);
  if (type === undefined) return consumeName(scanner, word, 'an expression');
  scanner.advance(word.length);
  return readLoad(scanner, offset, type);
}

/** As in GHC, a leading minus binds no tighter than one between operands: `-8 / 2` is `-(8 / 2)`. */
const operandPrecedence = {
  '-': operatorPrecedence['*'],
  '~': operatorPrecedence['*'] + 1,
  '!': operatorPrecedence['!'],
};

function readOperand(scanner: Scanner): Expr {
  const { offset } = scanner;
  const operator = scanner.text[offset];
  if (operator === '-' || operator === '~' || operator === '!') {
    scanner.advance(1);
    const operand = scanner.readNested(() => readExpr(scanner, operandPrecedence[operator]));
    return { kind: 'unary', position: offset, operator, operand };
  }
  const left = readAtom(scanner);
  if (scanner.peek() !== 96) return left;
  scanner.advance(1);
  const { name, position: nameOffset } = readName(scanner);
  scanner.expect('`');
  return { kind: 'operation', position: nameOffset, name, args: [left, readAtom(scanner)] };
}

function peekOperator({ text, offset }: Scanner): BinaryOperator | undefined {
  const first = text[offset];
  switch (first) {
    case '+':
    case '-':
    case '*':
    case '/':
    case '%':
    case '^':
      return first;
    case '&':
      return text[offset + 1] === '&' ? '&&' : '&';
    case '|':
      return text[offset + 1] === '|' ? '||' : '|';
    case '<':
      return text[offset + 1] === '<' ? '<<' : text[offset + 1] === '=' ? '<=' : '<';
    case '>':
      return text[offset + 1] === '>' ? '>>' : text[offset + 1] === '=' ? '>=' : '>';
    case '=':
      return text[offset + 1] === '=' ? '==' : undefined;
    case '!':
      return text[offset + 1] === '=' ? '!=' : undefined;
    default:
      return undefined;
  }
}

/** Reads an expression whose operators have a precedence of at least `minPrecedence`. */
export function readExpr(scanner: Scanner, minPrecedence = 0): Expr {
  let left = readOperand(scanner);
  let previous = 0;
  for (let operator = peekOperator(scanner); operator !== undefined; operator = peekOperator(scanner)) {
    const { offset } = scanner;
    const level = operatorPrecedence[operator];
    if (level < minPrecedence) break;
    if (level === previous && level === operatorPrecedence['=='])
      throw new ParseError(offset, 'comparisons do not chain: use `&&`');
    scanner.advance(operator.length);
    left = { kind: 'binary', position: offset, operator, left, right: readExpr(scanner, level + 1) };
    previous = level;
  }
  return left;
}
