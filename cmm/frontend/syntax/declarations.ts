/** The grammar of the top level. */

import P from 'parsimmon';
import type { DataSection } from '../../ir/ir';
import { attributeNames } from '../../ir/proc-attributes';
import type {
  DataDeclaration,
  Declaration,
  InfoTableNode,
  ProcedureDeclaration,
  ShapeDeclaration,
  StaticClosureDeclaration,
} from './ast';
import {
  argumentList,
  binder,
  binderList,
  bracketedList,
  commaSeparated,
  countLiteral,
  dispatch,
  epsilon,
  expression,
  fromScanner,
  identifier,
  ifLookahead,
  introducedBy,
  keywordChoice,
  optional,
  type Parser,
  readBinder,
  semicolon,
  textLiteral,
  token,
} from './combinators';
import { peekType } from './expression';
import { isNameStart, ParseError, type Scanner } from './scanner';
import { block, exportList, importDeclaration, localDeclaration, optionalBlock } from './statements';
import { sectionItems, staticItemBlock, trailingArguments } from './statics';

type ProcedureHeader = Pick<ProcedureDeclaration, 'position' | 'name' | 'info'>;

const createHeader = (
  { position, name: named }: ProcedureHeader,
  info: InfoTableNode | undefined,
): ProcedureHeader => ({
  position,
  name: named,
  info,
});

const plainHeader = P.seqMap(identifier, introducedBy('table', staticItemBlock), (named, items) =>
  createHeader(named, items && { kind: 'raw', table: items }),
);

const closureMacros = ['INFO_TABLE', 'INFO_TABLE_FUN', 'INFO_TABLE_CONSTR', 'INFO_TABLE_SELECTOR'] as const;

const closureHeader = P.seqMap(
  keywordChoice(...closureMacros).skip(token('(')),
  identifier,
  trailingArguments.skip(token(')')),
  (macro, named, values) => createHeader(named, { kind: 'closure', macro, args: values }),
);

const frameHeader = P.seqMap(
  token('INFO_TABLE_RET').then(token('(')).then(identifier),
  token(',').then(expression),
  ifLookahead(',', bracketedList(',', readBinder, ')'), token(')').result([])),
  (named, closureType, fields) => createHeader(named, { kind: 'frame', closureType, fields }),
);

const procedure: Parser<ProcedureDeclaration> = P.seqMap(
  dispatch((lookahead) => {
    const word = lookahead.peekWord();
    if (word === 'INFO_TABLE_RET') return frameHeader;
    return closureMacros.some((macro) => macro === word) ? closureHeader : plainHeader;
  }),
  optional('return', token('return')),
  optional('(', binderList),
  introducedBy(
    'attributes',
    commaSeparated(keywordChoice(...Object.values(attributeNames))).wrap(token('('), token(')')),
  ),
  optionalBlock,
  (head, returned, params, attributes, body) => ({
    kind: 'procedure',
    ...head,
    returnConvention: returned !== undefined,
    params,
    attributes,
    body,
  }),
);

const knownSections: ReadonlyMap<string, DataSection> = new Map([
  ...(['data', 'rodata', 'relrodata', 'bss', 'cstring'] as const).map((known) => [known, known] as const),
  ['text', 'rodata'],
]);

const sectionName: Parser<Pick<DataDeclaration, 'section' | 'isText'>> = ifLookahead(
  'named',
  token('named')
    .then(textLiteral)
    .map((named) => ({ section: { named } })),
  textLiteral.map((named) => ({ section: knownSections.get(named) ?? { named }, isText: named === 'text' })),
);

const section: Parser<DataDeclaration> = P.seqMap(
  token('section').then(sectionName),
  introducedBy('align', countLiteral),
  optional('roots', token('roots')),
  identifier.wrap(token('{'), token(':')),
  sectionItems.skip(token('}')),
  (sectionInfo, align, roots, label, items) => ({
    kind: 'data',
    position: label.position,
    name: label.name,
    ...sectionInfo,
    align,
    roots: roots !== undefined,
    items,
  }),
);

const rawClosure: Parser<DataDeclaration> = P.seqMap(
  token('CLOSURE').then(token('(')).then(identifier),
  token(',').then(identifier),
  trailingArguments.skip(token(')')).skip(semicolon),
  (label, info, payload) => ({
    kind: 'data',
    position: label.position,
    name: label.name,
    section: 'data',
    items: [{ kind: 'closure', position: info.position, info, payload }],
  }),
);

const constructorShape: Parser<ShapeDeclaration> = P.seqMap(
  token('constructor').then(identifier),
  token('=').then(countLiteral),
  optional('(', binderList).skip(semicolon),
  (named, tag, fields = []) => ({ kind: 'constructor', position: named.position, name: named.name, tag, fields }),
);

const captures = optional('[', bracketedList('[', readBinder, ']'));

function createShapeParsers(
  body: typeof block,
): Record<'function' | 'thunk' | 'constructor', Parser<ShapeDeclaration>> {
  return {
    constructor: constructorShape,
    function: P.seqMap(
      token('function').then(identifier),
      dispatch((lookahead) => (lookahead.peekWord() === '' ? epsilon : binder)),
      captures,
      binderList,
      body,
      (named, self, fields = [], params, code): ShapeDeclaration => ({
        kind: 'function',
        position: named.position,
        name: named.name,
        self,
        fields,
        params,
        body: code,
      }),
    ),
    thunk: P.seqMap(
      token('thunk').then(identifier),
      captures,
      body,
      (named, fields = [], code): ShapeDeclaration => ({
        kind: 'thunk',
        position: named.position,
        name: named.name,
        fields,
        body: code,
      }),
    ),
  };
}

const staticClosure: Parser<StaticClosureDeclaration> = P.seqMap(
  token('closure').then(identifier),
  token('=').then(identifier),
  argumentList.skip(semicolon),
  (named, shape, fields) => ({ kind: 'closure', position: named.position, name: named.name, shape, fields }),
);

type Definition = ProcedureDeclaration | DataDeclaration | ShapeDeclaration | StaticClosureDeclaration;

const contextualDefinitions: ReadonlyMap<string, Parser<Definition>> = new Map<string, Parser<Definition>>([
  ...Object.entries(createShapeParsers(block)),
  ['closure', staticClosure],
  ['unchecked', P.seqMap(token('unchecked'), procedure, (_, inner) => ({ ...inner, unchecked: true }))],
]);

/** Whether the lookahead `word` precedes another identifier, and so is not the name of a procedure. */
function isFollowedByIdentifier(lookahead: Scanner, word: string): boolean {
  const following = lookahead.getNextTokenOffset(word.length);
  return (
    isNameStart(lookahead.text.charCodeAt(following)) &&
    !/^return\b/.test(lookahead.text.slice(following, following + 7))
  );
}

const definition = dispatch<Definition>((lookahead) => {
  const word = lookahead.peekWord();
  if (word === '') throw new ParseError(lookahead.offset, 'expected a procedure or a declaration');
  if (word === 'section') return section;
  if (word === 'CLOSURE') return rawClosure;
  return (isFollowedByIdentifier(lookahead, word) && contextualDefinitions.get(word)) || procedure;
});

const linkageDefinition = P.seqMap(keywordChoice('local', 'hidden'), definition, (linkage, inner) => ({
  ...inner,
  linkage,
}));

const importedShapes: ReadonlyMap<string, Parser<Declaration>> = new Map(
  Object.entries(createShapeParsers(semicolon.result([]))).map(([keyword, shape]) => [
    keyword,
    P.seqMap(token('import'), shape, (_, inner) => ({ ...inner, linkage: 'imported' })),
  ]),
);

const symbols: Parser<Declaration> = P.seqMap(
  token('declare'),
  keywordChoice('local', 'hidden', 'exported', 'imported'),
  keywordChoice('code', 'function', 'data'),
  commaSeparated(identifier).skip(semicolon),
  (position, linkage, symbolKind, names) => ({ kind: 'symbols', position, linkage, symbolKind, names }),
);

const pragma: Parser<Declaration> = P.seqMap(
  token('pragma'),
  keywordChoice('verbatim', 'private_stack').skip(semicolon),
  (position, named) => ({ kind: 'pragma', position, name: named }),
);

const contextualDeclarations: ReadonlyMap<string, Parser<Declaration>> = new Map([
  ['local', linkageDefinition],
  ['hidden', linkageDefinition],
  ['declare', symbols],
  ['pragma', pragma],
]);

const empty = fromScanner((lookahead) => lookahead.advance(1)).result(undefined);

export const topLevelDeclaration: Parser<Declaration | undefined> = dispatch<Declaration | undefined>((lookahead) => {
  const word = lookahead.peekWord();
  if (word === 'import') {
    lookahead.advance(word.length);
    const keyword = lookahead.peekWord();
    return (isFollowedByIdentifier(lookahead, keyword) && importedShapes.get(keyword)) || importDeclaration;
  }
  if (word === 'export') return exportList;
  if (lookahead.text[lookahead.offset] === ';') return empty;
  if (peekType(lookahead, word) !== undefined) return localDeclaration;
  return (isFollowedByIdentifier(lookahead, word) && contextualDeclarations.get(word)) || definition;
});
