/** Builds a module as the same syntax tree that the parser makes, so that it is inferred and checked in the same way. */
import type { Diagnostic, Span } from '../cmm/diagnostic';
import type * as Ast from '../cmm/frontend/syntax/ast';
import { closureTypes } from '../rts/abi';
import { CodeBuilder, type Local, type Parameter } from './code-builder';
import {
  type Expression,
  entryOf,
  type Global,
  int,
  type Operand,
  resolveTypeName,
  symbol,
  type TypeName,
  toBytes,
} from './expressions';
import { NameSupply } from './names';
import { BuilderValidator } from './validation';

/** A module of Cmm, from `parse` or from {@link ModuleBuilder.build}. It can be compiled any number of times, for any target. */
export interface Program {
  /** @internal */
  readonly syntax: Ast.Program;
  /** The errors that the builder has detected. `check` and `compile` report them with the rest. */
  readonly faults: readonly Diagnostic[];
}

/** Who can refer to a symbol: this module, the modules of one link, or shared libraries too. */
export type Linkage = 'local' | 'hidden' | 'exported';

/** The options of every declaration. */
export interface DeclarationOptions {
  /** The default is the module's. */
  readonly linkage?: Linkage;
  /** Its location in the front end's source. */
  readonly at?: Span;
}

/** The options of a constructor, a function or a thunk. With `imported`, another module defines it and no body is needed. */
export interface ShapeOptions {
  readonly linkage?: Linkage | 'imported';
  readonly at?: Span;
}

/**
 * An item of static data. An expression takes a word, or the width of the type that a literal was given. Text is UTF-8,
 * with no zero after it. Items follow each other without padding.
 */
export type DataItem =
  | Operand
  | string
  | Uint8Array
  | { readonly type: TypeName; readonly value: Operand }
  | { readonly type: TypeName; readonly zeros: number };

/** The options of {@link ModuleBuilder.procedure}. */
export interface ProcedureOptions extends DeclarationOptions {
  /** One without a type gets it from how it is used. */
  readonly params?: readonly Parameter[];
  /** An info table of the front end's own design, which ends exactly where the code begins. */
  readonly table?: readonly DataItem[];
}

/** Declares procedures, kinds of closure and static data, in any order. Each method returns the new symbol. */
export class ModuleBuilder {
  private readonly declarations: Ast.Declaration[] = [];
  private readonly validator = new BuilderValidator();
  // A name that ends in a number is neither a shape's table nor its closure, and is unlikely to be a C function.
  private readonly names = new NameSupply((name) => !/_\d+$/.test(name));
  private readonly linkage: Linkage;

  /** @param options.linkage - The linkage of declarations that specify none. The default is `exported`. */
  constructor(options: { readonly linkage?: Linkage } = {}) {
    this.linkage = options.linkage ?? 'exported';
  }

  private createHeader(
    name: string,
    { linkage = this.linkage, at }: ShapeOptions,
  ): { name: string; linkage: Linkage | 'imported'; position?: Span } & Ast.LocatedNode {
    this.validator.checkSymbol(name, at);
    this.validator.checkSpan(at);
    this.names.reserveName(name);
    return { name, linkage, position: at };
  }

  private addDeclaration(declaration: Ast.Declaration & { name: string }): Global {
    this.declarations.push(declaration);
    return symbol(declaration.name);
  }

  private bindConstant(operand: Operand, at: Span | undefined): Expression {
    return this.validator.bindOperand(operand, undefined, at);
  }

  private toStaticItem(item: DataItem, at: Span | undefined): Ast.StaticItemNode {
    if (typeof item === 'string' || ArrayBuffer.isView(item))
      return { kind: 'bytes', bytes: toBytes(item), position: at };
    if (typeof item === 'object' && !('kind' in item)) {
      const type = resolveTypeName(item.type);
      if ('zeros' in item) return { kind: 'space', type, count: int(item.zeros), position: at };
      return { kind: 'value', type, value: this.bindConstant(item.value, at), position: at };
    }
    const value = this.bindConstant(item, at);
    if (value.kind === 'float')
      return { kind: 'value', type: value.type ?? resolveTypeName('float64'), value, position: at };
    return { kind: 'value', type: (value.kind === 'int' && value.type) || 'word', value, position: at };
  }

  /** An identifier like the hint, which is not yet used in the module: `map_1`, `map_2`. */
  freshName(hint: string): string {
    return this.names.createFreshName(hint);
  }

  /** A procedure, which is called and jumped to. The program starts at the exported one named `main`. */
  procedure(name: string, options: ProcedureOptions, body: (code: CodeBuilder, params: Local[]) => void): Global {
    const header = this.createHeader(name, options);
    const code = new CodeBuilder(options.at, this.validator);
    const [params, locals] = code.declareParameters(options.params ?? []);
    body(code, locals);
    const info =
      options.table &&
      ({ kind: 'raw', table: options.table.map((item) => this.toStaticItem(item, options.at)) } as const);
    return this.addDeclaration({ kind: 'procedure', ...header, info, params, body: code.finish() });
  }

  /**
   * The info table and the code of a kind of stack frame, for {@link CodeBuilder.push}. The body receives the values
   * that are returned to the frame, and the frame's fields.
   */
  frame(
    name: string,
    options: DeclarationOptions & { readonly params?: readonly Parameter[]; readonly fields?: readonly Parameter[] },
    body: (code: CodeBuilder, params: Local[], fields: Local[]) => void,
  ): Global {
    const header = this.createHeader(name, options);
    const code = new CodeBuilder(options.at, this.validator);
    const [params, values] = code.declareParameters(options.params ?? []);
    const [fields, [, ...saved]] = code.declareParameters([{ name: 'info', type: 'word' }, ...(options.fields ?? [])]);
    body(code, values, saved);
    const info = { kind: 'frame', closureType: int(closureTypes.indexOf('RET_SMALL')), fields } as const;
    return entryOf(
      this.addDeclaration({ kind: 'procedure', ...header, info, returnConvention: true, params, body: code.finish() }),
    );
  }

  /**
   * A data constructor with its info table. `tag` is its number within its type, from 0, which the operation
   * `constructor_tag` returns. Without fields, the symbol is also its one value.
   */
  dataConstructor(
    name: string,
    options: ShapeOptions & { readonly tag: number; readonly fields?: readonly TypeName[] },
  ): Global {
    const { tag, fields: types = [], at } = options;
    if (!Number.isInteger(tag) || tag < 0)
      this.validator.reportError(`a tag must be a non-negative integer, not ${tag}`, at);
    const fields = types.map((type, index) => ({ name: `field${index}`, type: resolveTypeName(type), position: at }));
    return this.addDeclaration({ kind: 'constructor', ...this.createHeader(name, options), tag, fields });
  }

  /**
   * A kind of function closure with its info table, which the runtime can apply to any number of arguments. Parameters
   * and free variables without a type are `gcptr`. With `action`, it takes one more argument, which is void. Without
   * free variables, the symbol is also its one closure, and can be called like a procedure.
   */
  function(
    name: string,
    options: ShapeOptions & {
      readonly params?: readonly Parameter[];
      readonly free?: readonly Parameter[];
      readonly action?: boolean;
    },
    body?: (code: CodeBuilder, params: Local[], free: Local[], self: Local) => void,
  ): Global {
    const header = this.createHeader(name, options);
    const code = new CodeBuilder(options.at, this.validator);
    const [params, args] = code.declareParameters(options.params ?? []);
    const [fields, free] = code.declareParameters(options.free ?? []);
    const [[self], [closure]] = code.declareParameters(['self']);
    if (options.action) params.push({ name: 'void', position: options.at });
    body?.(code, args, free, closure);
    return this.addDeclaration({ kind: 'function', ...header, self, params, fields, body: code.finish() });
  }

  /**
   * A kind of thunk with its info table. The body returns an evaluated closure, which replaces the thunk. Free variables
   * without a type are `gcptr`. Without any, the symbol is the one static thunk (a CAF).
   */
  thunk(
    name: string,
    options: ShapeOptions & { readonly free?: readonly Parameter[] },
    body?: (code: CodeBuilder, free: Local[]) => void,
  ): Global {
    const header = this.createHeader(name, options);
    const code = new CodeBuilder(options.at, this.validator);
    const [fields, free] = code.declareParameters(options.free ?? []);
    body?.(code, free);
    return this.addDeclaration({ kind: 'thunk', ...header, fields, body: code.finish() });
  }

  /** A static closure of a data constructor. Its fields are constants and other static closures. */
  closure(name: string, shape: Global, fields: readonly Operand[], options: DeclarationOptions = {}): Global {
    const { at } = options;
    const values = fields.map((field) => this.bindConstant(field, at));
    return this.addDeclaration({
      kind: 'closure',
      ...this.createHeader(name, options),
      shape: { ...shape, position: at },
      fields: values,
    });
  }

  /**
   * Static words that may hold heap pointers: the collector keeps their closures alive and updates them. Each holds 0
   * or a pointer to a closure. `initial` is their number, if all start as 0, or else a static closure or 0 for each.
   */
  roots(name: string, initial: number | readonly Operand[] = 1, options: DeclarationOptions = {}): Global {
    const items: readonly DataItem[] = typeof initial === 'number' ? [{ type: 'word', zeros: initial }] : initial;
    return this.addDeclaration({
      kind: 'data',
      ...this.createHeader(name, options),
      section: 'data',
      roots: true,
      items: items.map((item) => this.toStaticItem(item, options.at)),
    });
  }

  /** Static data, which must hold no heap pointer: see {@link ModuleBuilder.roots}. It is writable unless `section` is read-only. */
  data(
    name: string,
    items: readonly DataItem[],
    options: DeclarationOptions & {
      readonly section?: 'data' | 'rodata' | 'relrodata' | 'bss';
      readonly align?: number;
    } = {},
  ): Global {
    const { section = 'data', align, at } = options;
    return this.addDeclaration({
      kind: 'data',
      ...this.createHeader(name, options),
      section,
      align,
      items: items.map((item) => this.toStaticItem(item, at)),
    });
  }

  /** The module as declared so far. */
  build(): Program {
    return { syntax: { declarations: [...this.declarations] }, faults: [...this.validator.errors] };
  }
}
