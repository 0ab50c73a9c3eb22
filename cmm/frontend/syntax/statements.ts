/** The grammar of procedure bodies. */
import P from 'parsimmon';
import type { MemoryOrdering } from '../../ir/operations';
import type {
  Binder,
  ClosureAllocation,
  DeclareStmt,
  Expr,
  ForeignArgument,
  IfStmt,
  ImportDeclaration,
  NameExpr,
  Stmt,
  SwitchCaseNode,
} from './ast';
import {
  argumentList,
  binder,
  braced,
  bracketedList,
  commaSeparated,
  countLiteral,
  dispatch,
  epsilon,
  expression,
  fromScanner,
  identifier,
  ifLookahead,
  integerLiteral,
  introducedBy,
  keywordChoice,
  mapChecked,
  optional,
  type Parser,
  readBinder,
  readStringChoice,
  readToken,
  repeated,
  semicolon,
  stringChoice,
  textLiteral,
  token,
  typeName,
} from './combinators';
import { memoryOrderings, peekType, readArguments, readExpr, readName } from './expression';
import { isNameStart, ParseError, type Scanner } from './scanner';
import { staticItemBlock } from './statics';

/** For an `if` that has been read up to the `{` of its last `else`, that block, which `block` goes on to fill. */
const openElseBlocks = new WeakMap<Stmt, Stmt[]>();

export const block: Parser<Stmt[]> = braced(dispatch(chooseStatement), (stmt) =>
  stmt.kind === 'if' ? openElseBlocks.get(stmt) : undefined,
);
export const optionalBlock: Parser<Stmt[]> = ifLookahead(';', semicolon.result([]), block);

const equals = token('=');
const colon = token(':');
const ordering = keywordChoice(...memoryOrderings);

export const localDeclaration: Parser<DeclareStmt> = P.seqMap(
  typeName,
  commaSeparated(P.seq(identifier, optional('"', textLiteral))),
  semicolon,
  (of, names) => ({
    kind: 'declare',
    position: names[0][0].position,
    locals: names.map(([local, irName]) => ({ position: local.position, name: local.name, type: of, irName })),
  }),
);

/** A string before the name is GHC's package, which is ignored. */
const importedName = ifLookahead(
  'CLOSURE',
  P.seqMap(token('CLOSURE'), identifier, (_, imported) => ({ ...imported, closure: true })),
  optional('"', textLiteral).then(identifier),
);

export const importDeclaration: Parser<ImportDeclaration> = P.seqMap(
  token('import'),
  commaSeparated(importedName),
  semicolon,
  (position, names) => ({ kind: 'import', position, names }),
);

/** GHC exports every name, and ignores these. */
export const exportList = P.seqMap(token('export'), commaSeparated(identifier), semicolon, () => undefined);

const label: Parser<Stmt> = P.seqMap(identifier, colon, (of) => ({
  kind: 'label',
  position: of.position,
  name: of.name,
}));
const bareGoto: Parser<Stmt> = P.seqMap(token('goto'), identifier, (_, to) => ({
  kind: 'goto',
  position: to.position,
  label: to.name,
}));
const gotoStatement = bareGoto.skip(semicolon);
const blockOrGoto: Parser<Stmt[]> = ifLookahead('goto', P.seq(gotoStatement), block);

/** `= expression;` */
function readAssignedValue(scanner: Scanner): Expr {
  scanner.expect('=');
  const value = readExpr(scanner);
  scanner.expect(';');
  return value;
}

const store: Parser<Stmt> = fromScanner((scanner) => {
  const location = readExpr(scanner);
  const value = readAssignedValue(scanner);
  if (location.kind !== 'load')
    throw new ParseError(location.position as number, 'expected a variable or a memory location');
  return {
    kind: 'store',
    position: location.position,
    type: location.type,
    address: location.address,
    value,
    ordering: location.ordering,
  };
});

const likelihood = introducedBy('(', token('likely').then(colon).then(keywordChoice('True', 'False')).skip(token(')')));

/** GHC needs no semicolon after this `goto`. */
const conditionalGoto = P.seqMap(bareGoto, optional(';', semicolon), (jump) => [jump]);

const ifClause: Parser<IfStmt> = P.seqMap(
  fromScanner((scanner) => ({ position: readToken(scanner, 'if'), condition: readExpr(scanner) })),
  likelihood,
  ifLookahead('goto', conditionalGoto, block),
  ({ position, condition }, likely, ifTrue) => ({
    kind: 'if',
    position,
    condition,
    likely: likely === undefined ? undefined : likely === 'True',
    ifTrue,
    ifFalse: [],
  }),
);

const acceptElseIf = (lookahead: Scanner): boolean =>
  lookahead.peekWord() === 'else' &&
  lookahead.text.startsWith('if', lookahead.getNextTokenOffset(4)) &&
  lookahead.accept('else');

const ifStatement: Parser<Stmt> = P.seqMap(
  repeated(ifClause, acceptElseIf),
  introducedBy('else', ifLookahead('goto', gotoStatement, token('{').result('open' as const))),
  (arms, last) => {
    const lastElse: Stmt[] = typeof last === 'object' ? [last] : [];
    const [first] = arms.reduceRight((ifFalse, arm): Stmt[] => [{ ...arm, ifFalse }], lastElse);
    if (last === 'open') openElseBlocks.set(first, lastElse);
    return first;
  },
);

const switchCase: Parser<SwitchCaseNode> = P.seqMap(
  ifLookahead('default', token('default'), token('case')),
  ifLookahead(':', epsilon, commaSeparated(integerLiteral)),
  colon,
  blockOrGoto,
  (position, values, _, body) => ({ position, values: values ?? [], body }),
);

const switchStatement: Parser<Stmt> = P.seqMap(
  token('switch'),
  introducedBy('[', P.seq(integerLiteral.skip(token('..')), integerLiteral.skip(token(']')))),
  expression,
  braced(switchCase),
  (position, range, value, all): Stmt => {
    const [defaultCase, second] = all.filter(({ values }) => values.length === 0);
    if (second !== undefined) throw new ParseError(second.position as number, 'this switch already has a default');
    return {
      kind: 'switch',
      position,
      value,
      range,
      cases: all.filter((caseNode) => caseNode !== defaultCase),
      defaultBody: defaultCase?.body,
    };
  },
);

const readLiveRegister = (scanner: Scanner): NameExpr =>
  scanner.text[scanner.offset] === '*'
    ? { kind: 'name', position: readToken(scanner, '*'), name: '*' }
    : readName(scanner);

const liveRegisters: Parser<NameExpr[]> = ifLookahead(
  '[',
  bracketedList('[', readLiveRegister, ']'),
  P.seq(identifier),
);
const returnsTo = introducedBy('returns', token('to').then(identifier));

const rawJump = P.seqMap(liveRegisters, returnsTo, (live, to) => ({ kind: 'rawJump' as const, live, returnsTo: to }));
const tailCall = P.seqMap(argumentList, optional('(', argumentList), (first, second) => ({
  kind: 'jump' as const,
  frame: second && first,
  args: second ?? first,
}));
const noArguments = fromScanner((lookahead): never => {
  throw new ParseError(lookahead.offset, 'expected arguments in `( )` or live registers in `[ ]`');
});

const jump: Parser<Stmt> = P.seqMap(
  token('jump'),
  expression,
  ifLookahead('(', tailCall, ifLookahead(';', noArguments, rawJump)),
  semicolon,
  (position, target, rest) => ({ position, target, ...rest }),
);

/** `, args: 8, res: 8, upd: 8` in GHC's dumps. They are ignored. */
const frameSizes = introducedBy(',', commaSeparated(P.seq(keywordChoice('args', 'res', 'upd'), colon, countLiteral)));

function toRegisterName(register: Expr): NameExpr {
  if (register.kind === 'name') return register;
  throw new ParseError(register.position as number, 'expected a register, because this call has `returns to`');
}

/** The right-hand side of a statement, as a function of the results on its left-hand side. */
type RightHandSide = (results: readonly Binder[]) => Stmt;

const call: Parser<RightHandSide> = P.seqMap(
  fromScanner((scanner) => [readToken(scanner, 'call'), readExpr(scanner), readArguments(scanner)] as const),
  returnsTo,
  frameSizes,
  ([position, target, values], to): RightHandSide =>
    (results) =>
      to === undefined || results.length > 0
        ? { kind: 'call', position, results, target, args: values }
        : { kind: 'rawJump', position, target, live: values.map(toRegisterName), returnsTo: to },
);

const readHint = (scanner: Scanner): ForeignArgument['hint'] =>
  scanner.text[scanner.offset] === '"' ? readStringChoice(scanner, ['ptr', 'signed'] as const) : undefined;

const readForeignArgument = (scanner: Scanner): ForeignArgument => ({
  value: readExpr(scanner),
  hint: readHint(scanner),
});

/** The hint of a result is ignored. */
function readResult(scanner: Scanner): Binder {
  readHint(scanner);
  return readBinder(scanner);
}

/** `.` is an identifier character, so `...` is parsed as a name. */
const isEllipsis = ({ value }: ForeignArgument): boolean =>
  value.kind === 'name' && value.name === '...' && !value.global;

/** As in GHC, a bare name is a symbol even where a local has that name. */
const cFunction: Parser<Expr> = identifier.map((symbol) => ({ ...symbol, global: true }));

const foreign: Parser<RightHandSide> = P.seqMap(
  token('foreign').skip(stringChoice('C', 'stdcall')),
  ifLookahead('(', expression, cFunction),
  bracketedList('(', readForeignArgument, ')'),
  optional('"', stringChoice('safe', 'unsafe', 'interruptible')),
  introducedBy('never', token('returns')),
  (position, target, allArguments, safety = 'unsafe', never): RightHandSide => {
    const [ellipsis, second] = allArguments.filter(isEllipsis);
    if (second !== undefined) throw new ParseError(second.value.position as number, 'a call has only one `...`');
    const [values, fixed] = [
      allArguments.filter((argument) => argument !== ellipsis),
      ellipsis && allArguments.indexOf(ellipsis),
    ];
    return (results) => ({
      kind: 'foreign',
      position,
      results,
      target,
      args: values,
      fixed,
      safety,
      returns: never === undefined,
    });
  },
);

const prim: Parser<RightHandSide> = P.seqMap(
  token('prim'),
  token('%'),
  identifier,
  argumentList,
  ifLookahead<undefined, MemoryOrdering>(';', epsilon, ordering),
  (_, position, operation, values, order): RightHandSide =>
    (results) => ({ kind: 'prim', position, results, name: operation.name, args: values, ordering: order }),
);

const unpack: Parser<RightHandSide> = P.seqMap(
  token('unpack'),
  identifier,
  expression.wrap(token('('), token(')')),
  (position, shape, value): RightHandSide =>
    (results) => ({ kind: 'unpack', position, results, shape, value }),
);

function getSingleResult(results: readonly Binder[], position: number): Binder {
  if (results.length !== 1) throw new ParseError(position, `this returns 1 value, not ${results.length}`);
  return results[0];
}

const evaluate: Parser<RightHandSide> = P.seqMap(
  token('eval'),
  expression,
  (position, value): RightHandSide =>
    (results) => ({ kind: 'eval', position, target: getSingleResult(results, position), value }),
);

const closure = P.seqMap(token('new'), identifier, argumentList, (position, shape, fields) => ({
  position,
  shape,
  fields,
}));
const allocation: Parser<ClosureAllocation> = P.seqMap(binder, equals, closure, (target, _, rest) => ({
  target,
  ...rest,
}));

const allocate: Parser<RightHandSide> = P.seqMap(
  closure,
  introducedBy(',', commaSeparated(allocation)),
  (first, others = []): RightHandSide =>
    (results) => ({
      kind: 'new',
      position: first.position,
      closures: [{ target: getSingleResult(results, first.position), ...first }, ...others],
    }),
);

const createAssignment = (target: Binder, value: Expr): Stmt => ({
  kind: 'assign',
  position: target.position,
  target,
  value,
});

const value: Parser<RightHandSide> = expression.map(
  (expr) => (results) => createAssignment(getSingleResult(results, expr.position as number), expr),
);

const rightHandSides: ReadonlyMap<string, Parser<RightHandSide>> = new Map(Object.entries({ call, foreign, prim }));
const contextualRightHandSides: ReadonlyMap<string, Parser<RightHandSide>> = new Map([
  ['new', allocate],
  ['unpack', unpack],
  ['eval', evaluate],
]);

function chooseRightHandSide(lookahead: Scanner): Parser<RightHandSide> {
  const word = lookahead.peekWord();
  const contextual = contextualRightHandSides.get(word);
  if (contextual === undefined) return rightHandSides.get(word) ?? value;
  const following = lookahead.text.charCodeAt(lookahead.getNextTokenOffset(word.length));
  return isNameStart(following) || following === 40 ? contextual : value;
}

const rightHandSide = dispatch(chooseRightHandSide);

const generalAssignment = P.seqMap(binder, equals, rightHandSide, semicolon, (target, _, buildStatement) =>
  buildStatement([target]),
);
const expressionAssignment = fromScanner((scanner) =>
  createAssignment(readBinder(scanner), readAssignedValue(scanner)),
);

function chooseAssignment(lookahead: Scanner, start: number): Parser<Stmt> {
  lookahead.offset = start;
  readBinder(lookahead);
  lookahead.expect('=');
  return chooseRightHandSide(lookahead) === value ? expressionAssignment : generalAssignment;
}

const multipleAssignment = mapChecked(
  P.seq(bracketedList('(', readResult, ')'), equals, rightHandSide, semicolon),
  ([results, , buildStatement]) => buildStatement(results),
);
const callStatement = mapChecked(P.seq(rightHandSide, semicolon), ([buildStatement]) => buildStatement([]));

const macro: Parser<Stmt> = P.seqMap(identifier, argumentList, semicolon, (of, values) => ({
  kind: 'macro',
  position: of.position,
  name: of.name,
  args: values,
}));

const unwindRule = P.seqMap(
  identifier,
  equals,
  ifLookahead('return', token('return').result(undefined), expression),
  (register, _, to) => ({ register, value: to }),
);

const keywords: ReadonlyMap<string, Parser<Stmt | undefined>> = new Map(
  Object.entries<Parser<Stmt | undefined>>({
    if: ifStatement,
    switch: switchStatement,
    goto: gotoStatement,
    jump,
    call: callStatement,
    foreign: callStatement,
    prim: callStatement,
    import: importDeclaration,
    export: exportList,
    return: fromScanner((scanner) => {
      const stmt: Stmt = { kind: 'return', position: readToken(scanner, 'return'), values: readArguments(scanner) };
      scanner.expect(';');
      return stmt;
    }),
    push: P.seqMap(token('push'), argumentList, optionalBlock, (position, frame, body) => ({
      kind: 'push',
      position,
      frame,
      body,
    })),
    reserve: P.seqMap(
      token('reserve'),
      expression.skip(equals),
      binder,
      optionalBlock,
      (position, words, target, body) => ({
        kind: 'reserve',
        position,
        words,
        target,
        body,
      }),
    ),
    unwind: P.seqMap(token('unwind'), commaSeparated(unwindRule), semicolon, (position, registers) => ({
      kind: 'unwind',
      position,
      registers,
    })),
  }),
);

const contextualKeywords: ReadonlyMap<string, Parser<Stmt>> = new Map(
  Object.entries<Parser<Stmt>>({
    unreachable: P.seqMap(token('unreachable'), semicolon, (position) => ({ kind: 'unreachable', position })),
    entry: P.seqMap(token('entry'), identifier, staticItemBlock, (position, symbol, items) => ({
      kind: 'entry',
      position,
      symbol,
      table: items,
    })),
    line: P.seqMap(
      token('line'),
      textLiteral,
      countLiteral,
      countLiteral,
      semicolon,
      (position, file, line, column) => ({
        kind: 'line',
        position,
        file,
        line,
        column,
      }),
    ),
  }),
);

const empty = semicolon.result(undefined);

function chooseAfterType(lookahead: Scanner, word: string): Parser<Stmt> {
  const start = lookahead.offset;
  lookahead.advance(word.length);
  const local = lookahead.peekWord();
  if (local === '') return /[[!^]/.test(lookahead.text[lookahead.offset]) ? store : localDeclaration;
  return lookahead.text[lookahead.getNextTokenOffset(local.length)] === '='
    ? chooseAssignment(lookahead, start)
    : localDeclaration;
}

function chooseStatement(lookahead: Scanner): Parser<Stmt | undefined> {
  const word = lookahead.peekWord();
  if (word === '') {
    const first = lookahead.text[lookahead.offset];
    if (first === ';') return empty;
    if (first === '(') return multipleAssignment;
    if (first === '%') return store;
    throw new ParseError(lookahead.offset, 'expected a statement');
  }
  const keyword = keywords.get(word);
  if (keyword !== undefined) return keyword;
  if (peekType(lookahead, word) !== undefined) return chooseAfterType(lookahead, word);
  const following = lookahead.text[lookahead.getNextTokenOffset(word.length)];
  if (following === ':') return label;
  if (following === '(') return macro;
  const contextual = following === '=' ? undefined : contextualKeywords.get(word);
  if (contextual !== undefined) return contextual;
  if (following === '[' || (following !== undefined && isNameStart(following.charCodeAt(0)))) {
    throw new ParseError(lookahead.offset, 'expected a statement or a type');
  }
  return chooseAssignment(lookahead, lookahead.offset);
}
