/** The items of data sections and of raw info tables. */
import P from 'parsimmon';
import type { Expr, StaticItemNode } from './ast';
import {
  braced,
  byteStringLiteral,
  commaSeparated,
  dispatch,
  epsilon,
  expression,
  fromScanner,
  identifier,
  ifLookahead,
  introducedBy,
  type Parser,
  repeated,
  semicolon,
  token,
  typeName,
} from './combinators';
import { readExpr, readType } from './expression';
import { ParseError, type Scanner } from './scanner';

/** `, a, b` after the names in `CLOSURE(...)`. */
export const trailingArguments: Parser<Expr[]> = introducedBy(',', commaSeparated(expression)).map(
  (list) => list ?? [],
);

const closure: Parser<StaticItemNode> = P.seqMap(
  token('CLOSURE').skip(token('(')),
  identifier,
  trailingArguments.skip(token(')')),
  (position, info, payload) => ({ kind: 'closure', position, info, payload }),
);

const currentOffset = fromScanner((lookahead) => lookahead.offset);
const literalOne: Expr = { kind: 'int', position: undefined, value: 1n };

function readValueItem(lookahead: Scanner): StaticItemNode {
  const { offset: position } = lookahead;
  const item: StaticItemNode = { kind: 'value', position, type: readType(lookahead), value: readExpr(lookahead) };
  lookahead.expect(';');
  return item;
}

const value = fromScanner(readValueItem);

const uninitialisedItem: Parser<StaticItemNode> = P.seqMap(currentOffset, typeName, semicolon, (position, of) => ({
  kind: 'space',
  position,
  type: of,
  count: literalOne,
}));

/** `bits8[] "text"` is NUL-terminated. `bits8[4] "text"` has exactly 4 bytes. */
const array: Parser<StaticItemNode> = P.seqMap(
  currentOffset,
  typeName.skip(token('[')),
  ifLookahead(']', epsilon, expression).skip(token(']')),
  ifLookahead('"', byteStringLiteral, epsilon).skip(semicolon),
  (position, of, count, contents): StaticItemNode => {
    if (contents === undefined) {
      if (count === undefined) throw new ParseError(position, 'an array needs a length or a string');
      return { kind: 'space', position, type: of, count };
    }
    if (typeof of === 'string' || of.bytes !== 1) throw new ParseError(position, 'a string is an array of bits8');
    if (count !== undefined && (count.kind !== 'int' || count.value !== BigInt(contents.length))) {
      throw new ParseError(position, `this string has ${contents.length} bytes: omit its length to add a terminator`);
    }
    const terminated = new Uint8Array(contents.length + (count === undefined ? 1 : 0));
    terminated.set(contents);
    return { kind: 'bytes', position, bytes: terminated };
  },
);

const empty = semicolon.result(undefined);

function chooseStaticItem(lookahead: Scanner): Parser<StaticItemNode | undefined> {
  const word = lookahead.peekWord();
  if (word === 'CLOSURE') return closure;
  const following = lookahead.text[lookahead.getNextTokenOffset(word.length)];
  if (following === ':')
    throw new ParseError(lookahead.offset, 'a section has one label: start another section for this one');
  if (following === ';') return word === '' ? empty : uninitialisedItem;
  return following === '[' ? array : value;
}

const staticItem = dispatch(chooseStaticItem);

const isInSection = ({ text, offset }: Scanner): boolean => text[offset] !== '}';

/** Consecutive values, which make up most of a large section. */
const valueItems = fromScanner((scanner) => {
  const items = [readValueItem(scanner)];
  while (isInSection(scanner) && chooseStaticItem(scanner) === value) items.push(readValueItem(scanner));
  return items;
});

const itemGroup = dispatch<(StaticItemNode | undefined)[]>((lookahead) => {
  const item = chooseStaticItem(lookahead);
  return item === value ? valueItems : P.seq(item);
});

/** The items up to the `}` of a section. */
export const sectionItems: Parser<StaticItemNode[]> = ifLookahead(
  '}',
  P.succeed([]),
  repeated(itemGroup, isInSection),
).map((groups) => groups.flat().filter((item) => item !== undefined));

export const staticItemBlock: Parser<StaticItemNode[]> = braced(staticItem);
