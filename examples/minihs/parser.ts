/** A recursive-descent parser, which rewrites Haskell's syntactic sugar as it goes. */
import type { Span } from 'cmmc';
import {
  type ClassDeclaration,
  createApplication,
  createPreludeCall,
  createReference,
  type DataDeclaration,
  type FunctionClause,
  getBoundNames,
  getTupleName,
  lambda,
  type Pattern,
  type SourceBinding,
  SourceError,
  type SourceExpr,
  type SourceProgram,
  type TypeSignature,
  type TypeSyntax,
} from './syntax';
import { type HaskellToken, TokenReader } from './tokens';

export type FixityTable = Map<string, { precedence: number; right: boolean }>;

type Statement =
  | { kind: 'bind'; pattern: Pattern; value: SourceExpr }
  | { kind: 'let'; bindings: SourceBinding[] }
  | { kind: 'value'; value: SourceExpr };

const wildcardPattern: Pattern = { kind: 'any' };
const isConstructorOperator = ({ kind, text }: HaskellToken): boolean => kind === 'operator' && /^[:A-Z]/.test(text);
const createConstantBinding = (name: string, body: SourceExpr): SourceBinding => ({
  name,
  clauses: [{ patterns: [], body }],
  span: body.span,
});

/** Merges the clauses and the signature of each name into one binding. */
function mergeBindings(parts: SourceBinding[]): SourceBinding[] {
  const merged = new Map<string, SourceBinding>();
  for (const part of parts) {
    const earlier = merged.get(part.name) ?? { ...part, clauses: [] };
    const [arity, next] = [earlier, part].map(({ clauses }) => clauses[0]?.patterns.length);
    if (arity !== undefined && next !== undefined && (arity !== next || arity === 0))
      throw new SourceError(`\`${part.name}\` is already defined, with ${arity} parameters`, part.span);
    merged.set(part.name, { ...earlier, ...part, span: earlier.span, clauses: [...earlier.clauses, ...part.clauses] });
  }
  return [...merged.values()];
}

class Parser extends TokenReader {
  constructor(
    tokens: HaskellToken[],
    private readonly fixities: FixityTable,
  ) {
    super(tokens);
    // An operator may be used before its fixity is declared.
    tokens.forEach(({ kind, text }, index) => {
      if (kind !== 'keyword' || !text.startsWith('infix')) return;
      const fixity = { precedence: Number(tokens[index + 1].text), right: text === 'infixr' };
      for (let position = index + 2; tokens[position]?.kind === 'operator'; position += 2) {
        fixities.set(tokens[position].text, fixity);
        if (tokens[position + 1].text !== ',') break;
      }
    });
  }

  program(): SourceProgram {
    const program: SourceProgram = { data: [], synonyms: [], classes: [], instances: [], foreigns: [], bindings: [] };
    if (this.accept('module')) while (!this.accept('where') && this.next().kind !== 'end');
    this.block(() => this.declaration(program));
    if (this.peek().kind !== 'end') this.fail('a declaration');
    return { ...program, bindings: mergeBindings(program.bindings) };
  }

  private declaration(program: SourceProgram): void {
    if (this.isNext('default')) {
      const [{ span }, { args }] = [this.next(), this.type()];
      if (args.map(({ name }) => name).join() !== 'Int,Double')
        throw new SourceError('the default must be (Int, Double)', span);
    } else if (['import', 'infix', 'infixl', 'infixr'].some((word) => this.accept(word))) {
      if (this.peek().text === 'qualified') throw new SourceError('minihs has no qualified names', this.peek().span);
      // The one Prelude has all that can be imported, and fixities have been read already.
      while (this.peek().kind !== 'end') this.next();
    } else if (this.isNext('data') || this.isNext('newtype')) program.data.push(this.data());
    else if (this.accept('class')) program.classes.push(this.classBody());
    else if (this.accept('instance')) program.instances.push(this.classBody());
    else if (this.accept('type')) {
      const head = this.type();
      this.expect('=');
      program.synonyms.push({ head, type: this.type() });
    } else if (this.accept('foreign')) {
      this.expect('import');
      const [convention, entity, name] = [
        this.expectKind('variable').text,
        this.expectKind('String').text,
        this.variable(),
      ];
      this.expect('::');
      program.foreigns.push({ convention, entity, name, type: this.type() });
    } else program.bindings.push(...this.binding());
  }

  private data(): DataDeclaration {
    const newtype = this.next().text === 'newtype';
    const head = this.type();
    const field = (): { type: TypeSyntax; strict: boolean } | undefined => {
      const [strict, type] = [this.accept('!'), this.atomicType()];
      return type && { type, strict };
    };
    const alternative = (): DataDeclaration['constructors'][number] => ({
      name: this.expectKind('constructor').text,
      fields: this.many(field),
    });
    const constructors = this.accept('=') ? this.separated('|', alternative) : [];
    if (this.isNext('{')) throw new SourceError('minihs has no records', this.peek().span);
    const deriving = this.accept('deriving') ? this.flattenTuple(this.type()) : [];
    return { head, newtype, constructors, deriving };
  }

  private classBody(): ClassDeclaration {
    return { head: this.signature(), methods: this.accept('where') ? this.bindings() : [] };
  }

  private flattenTuple(type: TypeSyntax): TypeSyntax[] {
    return type.name.startsWith('(') ? type.args : [type];
  }

  private signature(): TypeSignature {
    const type = this.type();
    return this.accept('=>') ? { context: this.flattenTuple(type), type: this.type() } : { context: [], type };
  }

  private type(): TypeSyntax {
    const head = this.atomicType() ?? this.fail('a type');
    const type = { ...head, args: [...head.args, ...this.many(() => this.atomicType())] };
    return this.accept('->') ? { name: '->', args: [type, this.type()], span: type.span } : type;
  }

  private atomicType(): TypeSyntax | undefined {
    const { kind, span } = this.peek();
    if (kind === 'variable' || kind === 'constructor') return { name: this.next().text, args: [], span };
    if (this.accept('[')) return { name: '[]', args: this.listUntil(']', () => this.type()), span };
    if (!this.accept('(')) return undefined;
    const args = this.listUntil(')', () => this.type());
    return args.length === 1 ? args[0] : { name: getTupleName(args.length), args, span };
  }

  /** A name, or an operator in parentheses. */
  private variable(): string {
    if (!this.accept('(')) return this.expectKind('variable').text;
    const { text } = this.expectKind('operator');
    this.expect(')');
    return text;
  }

  private bindings(): SourceBinding[] {
    return mergeBindings(this.block(() => this.binding()).flat());
  }

  private binding(): SourceBinding[] {
    const { span } = this.peek();
    const declared = this.tryParse(() => {
      const names = this.separated(',', () => this.variable());
      this.expect('::');
      return names;
    });
    if (declared) {
      const signature = this.signature();
      return declared.map((name) => ({ name, clauses: [], signature, span }));
    }
    const head =
      this.tryParse(() => {
        const [left, operator] = [this.pattern(), this.expectKind('operator')];
        return { name: operator.text, patterns: [left, this.pattern()] };
      }) ??
      this.tryParse(() => {
        const head = { name: this.variable(), patterns: this.many(() => this.atomicPattern()) };
        return this.isNext('@') || this.isNext(':') ? this.fail('=') : head;
      });
    if (head) return [{ name: head.name, clauses: [{ patterns: head.patterns, body: this.rightSide('=') }], span }];
    // Each variable of a pattern binding lazily selects its component of the matched value.
    const [pattern, scrutineeName] = [this.pattern(), `pattern ${span.line}:${span.column}`];
    const select = (name: string): SourceExpr =>
      lambda(span, { patterns: [pattern], body: createReference(name, span) });
    return [
      { ...createConstantBinding(scrutineeName, this.rightSide('=')), strict: pattern.kind === 'bang' },
      ...getBoundNames(pattern).map((name) =>
        createConstantBinding(name, createApplication(select(name), createReference(scrutineeName, span))),
      ),
    ];
  }

  private rightSide(equals: string): SourceExpr {
    const { span } = this.peek();
    const result = (): SourceExpr => {
      this.expect(equals);
      return this.expression();
    };
    const guards = (): SourceExpr => {
      if (!this.accept('|')) return { kind: 'fail', span };
      const condition = this.separated(',', () => this.expression()).reduce((a, b) =>
        createPreludeCall('&&', span, a, b),
      );
      return { kind: 'if', condition, consequent: result(), alternative: guards(), span };
    };
    const body = this.isNext('|') ? guards() : result();
    return this.accept('where') ? { kind: 'let', bindings: this.bindings(), body, span } : body;
  }

  private pattern(): Pattern {
    const { kind, text, span } = this.peek();
    let left: Pattern;
    if (this.accept('-'))
      left = { kind: 'equal', value: createPreludeCall('negate', span, this.atom() ?? this.fail('a number')) };
    else if (kind === 'constructor' && this.next())
      left = { kind, name: text, args: this.many(() => this.atomicPattern()), span };
    else left = this.atomicPattern() ?? this.fail('a pattern');
    if (!isConstructorOperator(this.peek())) return left;
    return { kind: 'constructor', name: this.next().text, args: [left, this.pattern()], span };
  }

  private atomicPattern(): Pattern | undefined {
    const { kind, span } = this.peek();
    const constructed = (name: string, ...args: Pattern[]): Pattern => ({ kind: 'constructor', name, args, span });
    const inner = (): Pattern => this.atomicPattern() ?? this.fail('a pattern');
    if (this.accept('_')) return wildcardPattern;
    if (this.accept('!')) return { kind: 'bang', pattern: inner() };
    if (kind === 'variable')
      return { kind: 'as', name: this.next().text, pattern: this.accept('@') ? inner() : wildcardPattern };
    if (kind === 'constructor') return constructed(this.next().text);
    if (this.accept('[')) {
      const items = this.listUntil(']', () => this.pattern());
      return items.reduceRight((rest, item) => constructed(':', item, rest), constructed('[]'));
    }
    if (this.accept('(')) {
      const items = this.listUntil(')', () => this.pattern());
      return items.length === 1 ? items[0] : constructed(getTupleName(items.length), ...items);
    }
    const value = this.literal();
    return value && { kind: 'equal', value };
  }

  private literal(): SourceExpr | undefined {
    const { kind, span } = this.peek();
    if (kind !== 'Int' && kind !== 'Double' && kind !== 'Char' && kind !== 'String') return undefined;
    const literal: SourceExpr = { kind: 'literal', type: kind, text: this.next().text, span };
    if (kind === 'Int') return createPreludeCall('fromInteger', span, literal);
    return kind === 'Double' ? createPreludeCall('fromDouble', span, literal) : literal;
  }

  private expression(): SourceExpr {
    const value = this.operators(0);
    if (!this.accept('::')) return value;
    const bindings = [{ ...createConstantBinding('annotated value', value), signature: this.signature() }];
    return { kind: 'let', bindings, body: createReference('annotated value', value.span), span: value.span };
  }

  private operators(minPrecedence: number): SourceExpr {
    const { span } = this.peek();
    let left = this.accept('-') ? createPreludeCall('negate', span, this.operators(7)) : this.operand();
    while (this.peek().kind === 'operator' && !this.isNext(')', 1)) {
      const { precedence, right } = this.fixities.get(this.peek().text) ?? { precedence: 9, right: false };
      if (precedence < minPrecedence) break;
      left = createApplication(this.name(), left, this.operators(right ? precedence : precedence + 1));
    }
    return left;
  }

  private name(): SourceExpr {
    const { text, span } = this.next();
    return createReference(text, span);
  }

  private expressionAfter(keyword: string): SourceExpr {
    this.expect(keyword);
    return this.expression();
  }

  private operand(): SourceExpr {
    const { span } = this.peek();
    if (this.accept('\\'))
      return lambda(span, { patterns: this.many(() => this.atomicPattern()), body: this.expressionAfter('->') });
    if (this.accept('let')) return { kind: 'let', bindings: this.bindings(), body: this.expressionAfter('in'), span };
    if (this.isNext('if'))
      return {
        kind: 'if',
        condition: this.expressionAfter('if'),
        consequent: this.expressionAfter('then'),
        alternative: this.expressionAfter('else'),
        span,
      };
    if (this.accept('do'))
      return desugarDoBlock(
        this.block(() => this.statement()),
        span,
      );
    if (this.isNext('case')) {
      const scrutinee = this.expressionAfter('case');
      this.expect('of');
      const clauses = this.block((): FunctionClause => ({ patterns: [this.pattern()], body: this.rightSide('->') }));
      return clauses.length > 0 ? createApplication(lambda(span, ...clauses), scrutinee) : this.fail('an alternative');
    }
    return createApplication(this.atom() ?? this.fail('an expression'), ...this.many(() => this.atom()));
  }

  private atom(): SourceExpr | undefined {
    const { kind, span } = this.peek();
    if (kind === 'variable' || kind === 'constructor') return this.name();
    if (this.accept('[')) return this.list(span);
    return this.accept('(') ? this.parenthesised(span) : this.literal();
  }

  private parenthesised(span: Span): SourceExpr {
    const item = (): SourceExpr => {
      if (this.peek().kind === 'operator' && this.isNext(')', 1)) return this.name();
      if (this.peek().kind === 'operator' && !this.isNext('-'))
        return createPreludeCall('flip', span, this.name(), this.operators(0));
      const value = this.expression();
      return this.peek().kind === 'operator' ? createApplication(this.name(), value) : value;
    };
    const commas = this.many(() => this.accept(',') || undefined).length;
    const items = this.listUntil(')', item);
    return items.length === 1
      ? items[0]
      : createApplication(createReference(getTupleName(items.length || commas + 1), span), ...items);
  }

  private list(span: Span): SourceExpr {
    const items = this.isNext(']') ? [] : this.separated(',', () => this.expression());
    let list = items.reduceRight(
      (rest, item) => createApplication(createReference(':', span), item, rest),
      createReference('[]', span),
    );
    if (items.length <= 2 && this.accept('..')) {
      const last = this.isNext(']') ? [] : [this.expression()];
      list = createPreludeCall(
        `enumFrom${items.length > 1 ? 'Then' : ''}${last.length > 0 ? 'To' : ''}`,
        span,
        ...items,
        ...last,
      );
    } else if (items.length === 1 && this.accept('|')) {
      list = this.separated(',', () => this.statement()).reduceRight(desugarQualifier, list);
    }
    this.expect(']');
    return list;
  }

  private statement(): Statement {
    const { span } = this.peek();
    if (this.accept('let')) {
      const bindings = this.bindings();
      if (!this.isNext('in')) return { kind: 'let', bindings };
      return { kind: 'value', value: { kind: 'let', bindings, body: this.expressionAfter('in'), span } };
    }
    const pattern = this.tryParse(() => {
      const pattern = this.pattern();
      return this.isNext('<-') ? pattern : this.fail('`<-`');
    });
    return pattern
      ? { kind: 'bind', pattern, value: this.expressionAfter('<-') }
      : { kind: 'value', value: this.expression() };
  }
}

function desugarDoBlock([first, ...rest]: Statement[], span: Span): SourceExpr {
  if (rest.length === 0) {
    if (first?.kind === 'value') return first.value;
    throw new SourceError('a do-block must end with an expression', span);
  }
  const body = desugarDoBlock(rest, span);
  if (first.kind === 'let') return { ...first, body, span };
  const statementSpan = first.value.span;
  const matched = { patterns: [first.kind === 'bind' ? first.pattern : wildcardPattern], body };
  return createPreludeCall(
    '>>=',
    statementSpan,
    first.value,
    lambda(statementSpan, matched, { patterns: [wildcardPattern], body: createPreludeCall('mismatch', statementSpan) }),
  );
}

function desugarQualifier(body: SourceExpr, statement: Statement): SourceExpr {
  const { span } = body;
  const none = createReference('[]', span);
  if (statement.kind === 'let') return { ...statement, body, span };
  if (statement.kind === 'value')
    return { kind: 'if', condition: statement.value, consequent: body, alternative: none, span };
  const mapper = lambda(span, { patterns: [statement.pattern], body }, { patterns: [wildcardPattern], body: none });
  return createPreludeCall('concatMap', span, mapper, statement.value);
}

/** Adds the program's own fixities to `fixities`. */
export const parseProgram = (tokens: HaskellToken[], fixities: FixityTable): SourceProgram =>
  new Parser(tokens, fixities).program();
