/**
 * The terminals and combinators of the grammar. The parser is predictive and never backtracks, so the first failure is
 * the error to report, and time is linear.
 *
 * Each of parsimmon's sequencing steps costs more than scanning a token. So a frequent production that is a fixed
 * sequence of terminals is one `fromScanner`.
 */
import { identity } from 'fp-ts/function';
import P from 'parsimmon';
import type { Binder } from './ast';
import { peekType, readArguments, readExpr, readInteger, readName, readText, readType } from './expression';
import { limits } from './limits';
import { findTokenEnd, ParseError, Scanner, skipWhitespace } from './scanner';

export type Parser<T> = P.Parser<T>;

/** The state of the current call of `parseAll`. Parsimmon passes a parser only the text and an offset. */
class ParseState {
  readonly scanner = new Scanner();
  readonly errors: ParseError[] = [];
  /** The cause of the failure that is propagating to the innermost enclosing block. */
  pendingError: ParseError | undefined;
}

let state = new ParseState();

function seekScanner(offset: number): Scanner {
  state.scanner.offset = offset;
  return state.scanner;
}

/**
 * Converts an unexpected token to a failure, from which the enclosing block recovers. After any other error, or at the
 * end of the text, there is no reliable recovery point, so `thrown` propagates to `parseAll`.
 */
function toFailure(thrown: unknown, text: string): P.FailureReply {
  if (!(thrown instanceof ParseError && thrown.reason.startsWith('expected') && thrown.offset < text.length))
    throw thrown;
  state.pendingError = thrown;
  return P.makeFailure(thrown.offset, thrown.reason);
}

/** A parser that consumes the tokens that `read` consumes. */
export const fromScanner = <T>(read: (scanner: Scanner) => T): Parser<T> =>
  P((text, offset) => {
    const scanner = seekScanner(offset);
    try {
      const value = read(scanner);
      return P.makeSuccess(scanner.offset, value);
    } catch (thrown) {
      return toFailure(thrown, text);
    }
  });

/** Continues, after the tokens that `choose` consumes, with the parser that it returns. */
const continueWith = <T>(choose: (scanner: Scanner) => Parser<T>): Parser<T> => fromScanner(choose).chain(identity);

/** Looks ahead, and continues at the same offset with the parser that `choose` returns. */
export const dispatch = <T>(choose: (scanner: Scanner) => Parser<T>): Parser<T> =>
  continueWith((scanner) => {
    const { offset } = scanner;
    const parser = choose(scanner);
    scanner.offset = offset;
    return parser;
  });

/** Like `parser.map(build)`, for a `build` that may throw a `ParseError` from which the parser should recover. */
export const mapChecked = <A, B>(parser: Parser<A>, build: (value: A) => B): Parser<B> =>
  parser.chain((value) => fromScanner(() => build(value)));

/** Ends a `many`, which repeats until its parser fails. */
const endOfList: Parser<never> = P.fail('the end of the list');

function isLookahead(lookahead: Scanner, expected: string): boolean {
  if (!lookahead.text.startsWith(expected, lookahead.offset)) return false;
  const word = lookahead.peekWord();
  return word === '' || word === expected || expected === '..';
}

/** Consumes punctuation or a keyword, and returns its offset. */
export function readToken(scanner: Scanner, expected: string): number {
  const { offset } = scanner;
  if (!isLookahead(scanner, expected)) throw new ParseError(offset, `expected \`${expected}\``);
  scanner.advance(expected.length);
  return offset;
}

export const token = (expected: string): Parser<number> => fromScanner((scanner) => readToken(scanner, expected));

export const epsilon: Parser<undefined> = fromScanner(() => undefined);

/** Runs `present` if the lookahead token is `first`, which is not consumed, and otherwise `absent`. */
export const ifLookahead = <A, B>(first: string, present: Parser<A>, absent: Parser<B>): Parser<A | B> =>
  dispatch<A | B>((lookahead) => (isLookahead(lookahead, first) ? present : absent));

export const optional = <T>(first: string, parser: Parser<T>): Parser<T | undefined> =>
  ifLookahead(first, parser, epsilon);

/** If the lookahead token is `first`, consumes it and runs `parser`. */
export const introducedBy = <T>(first: string, parser: Parser<T>): Parser<T | undefined> =>
  continueWith<T | undefined>((scanner) => (isLookahead(scanner, first) && scanner.accept(first) ? parser : epsilon));

function matchChoice<T extends string>(choices: readonly T[], offset: number, found: string, quote: string): T {
  const choice = choices.find((known) => known === found);
  if (choice !== undefined) return choice;
  throw new ParseError(offset, `expected ${choices.map((known) => quote + known + quote).join(' or ')}`);
}

export const keywordChoice = <T extends string>(...choices: readonly T[]): Parser<T> =>
  fromScanner((lookahead) => {
    const word = matchChoice(choices, lookahead.offset, lookahead.peekWord(), '`');
    lookahead.advance(word.length);
    return word;
  });

export const readStringChoice = <T extends string>(scanner: Scanner, choices: readonly T[]): T =>
  matchChoice(choices, scanner.offset, readText(scanner), '"');

export const stringChoice = <T extends string>(...choices: readonly T[]): Parser<T> =>
  fromScanner((scanner) => readStringChoice(scanner, choices));

/** `many` also ends at an erroneous item, and discards its failure. This parser restores that failure. */
const requireNoPendingError: Parser<void> = fromScanner(() => {
  if (state.pendingError !== undefined) throw state.pendingError;
});

/** One or more items. `acceptSeparator` returns whether another item follows. */
export function repeated<T>(item: Parser<T>, acceptSeparator: (scanner: Scanner) => boolean): Parser<T[]> {
  const otherItems = continueWith((scanner) => (acceptSeparator(scanner) ? item : endOfList)).many();
  return P.seqMap(item, otherItems, requireNoPendingError, (first, others) => [first, ...others]);
}

export const commaSeparated = <T>(item: Parser<T>): Parser<T[]> => repeated(item, (lookahead) => lookahead.accept(','));

/** A list between brackets, which may be empty or end with a comma. */
export const bracketedList = <T>(open: string, readItem: (scanner: Scanner) => T, close: string): Parser<T[]> =>
  fromScanner((scanner) => {
    const items: T[] = [];
    scanner.expect(open);
    while (!isLookahead(scanner, close)) {
      items.push(readItem(scanner));
      if (!scanner.accept(',')) break;
    }
    scanner.expect(close);
    return items;
  });

/** Returns the offset after an erroneous item: past its `;` or its last `}`, or before an unmatched `}`. */
function findRecoveryOffset(text: string, from: number, errorOffset: number): number {
  let depth = 0;
  for (let offset = from; offset < text.length; ) {
    const character = text[offset];
    if (character === '}' && depth === 0 && offset > from) return offset;
    if (character === '{') depth++;
    if (character === '}') depth--;
    offset = skipWhitespace(text, findTokenEnd(text, offset));
    const ends = character === ';' || (character === '}' && !text.startsWith('else', offset));
    if (ends && depth <= 0 && offset > errorOffset) return offset;
  }
  return text.length;
}

/**
 * For an item that ends with the `{` of a block, the list to which the items up to the matching `}` belong. Such a block
 * is read without recursion, so it does not count as nesting.
 */
type GetOpenBlock<T> = (item: T) => T[] | undefined;

/** Records the error of the item that starts here, and skips the item. The last permitted error ends the parse. */
const skipErroneousItem: Parser<undefined> = P((text, offset) => {
  const error = state.pendingError as ParseError;
  state.pendingError = undefined;
  if (state.errors.length + 1 === limits.errorCount) throw error;
  state.errors.push(error);
  return P.makeSuccess(findRecoveryOffset(text, offset, error.offset), undefined);
});

const closingBrace = token('}');

/** Items up to a `close` token, or to the end of the text. It never fails. The result is a parser for a single use. */
function createItemList<T>(item: Parser<T | undefined>, close?: '}', getOpenBlock?: GetOpenBlock<T>): Parser<T[]> {
  const items: T[] = [];
  const openBlocks: T[][] = [];
  const appendItem = (value: T | undefined): void => {
    if (value === undefined) return;
    (openBlocks.at(-1) ?? items).push(value);
    const opened = getOpenBlock?.(value);
    if (opened !== undefined) openBlocks.push(opened);
  };
  const appendedItem = item.or(skipErroneousItem).map(appendItem);
  const step = continueWith<unknown>(({ text, offset }) => {
    if (offset >= text.length) return endOfList;
    if (text[offset] !== close) return appendedItem;
    return openBlocks.pop() === undefined ? endOfList : closingBrace;
  });
  return step.many().result(items);
}

/** Items between braces. Undefined results are omitted. */
export function braced<T>(item: Parser<T | undefined>, getOpenBlock?: GetOpenBlock<T>): Parser<T[]> {
  const items = continueWith((scanner) => {
    scanner.expect('{');
    scanner.enterNested();
    return createItemList(item, '}', getOpenBlock);
  });
  const end = fromScanner((scanner) => {
    scanner.leaveNested();
    scanner.expect('}');
  });
  return items.skip(end);
}

/** Parses all of `text`. `items` is complete only if there are no `errors`. */
export function parseAll<T>(item: Parser<T | undefined>, text: string): { items: T[]; errors: ParseError[] } {
  const { scanner, errors } = state;
  scanner.text = text;
  const leadingWhitespace = fromScanner(() => scanner.advance(0));
  try {
    return { items: leadingWhitespace.then(createItemList(item)).tryParse(text), errors };
  } catch (thrown) {
    if (!(thrown instanceof ParseError)) throw thrown;
    return { items: [], errors: [...errors, thrown] };
  } finally {
    state = new ParseState();
  }
}

export const identifier = fromScanner(readName);
export const typeName = fromScanner(readType);
export const integerLiteral = fromScanner(readInteger);
export const textLiteral = fromScanner(readText);
export const byteStringLiteral = fromScanner((lookahead) => lookahead.readString());
export const expression = fromScanner(readExpr);
export const argumentList = fromScanner(readArguments);
export const semicolon = token(';');

export const countLiteral: Parser<number> = fromScanner((lookahead) => {
  const { offset } = lookahead;
  const value = readInteger(lookahead);
  if (value < 0n || value >= 2n ** 31n) throw new ParseError(offset, 'expected a number from 0 to 2147483647');
  return Number(value);
});

/** A name, optionally preceded by its type. */
export function readBinder(scanner: Scanner): Binder {
  const type = peekType(scanner, scanner.peekWord()) === undefined ? undefined : readType(scanner);
  const { name, position } = readName(scanner);
  return { position, name, type };
}

export const binder: Parser<Binder> = fromScanner(readBinder);
export const binderList: Parser<Binder[]> = bracketedList('(', readBinder, ')');
