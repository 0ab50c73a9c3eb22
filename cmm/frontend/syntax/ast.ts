/** The abstract syntax tree, as the parser or the builder creates it. Names are unresolved and types are optional. */

import type { Span } from '../../diagnostic';
import type { DataSection, Linkage, SymbolKind } from '../../ir/ir';
import type { MemoryOrdering } from '../../ir/operations';
import type { ProcAttributeName } from '../../ir/proc-attributes';
import type { Type } from '../../ir/types';

export interface SourceText {
  readonly name: string;
  readonly text: string;
  /** For preprocessed text: the contents of a file that its line markers name. */
  readonly readOriginal?: (file: string) => string | undefined;
}

/** An offset into the program's source, a span in a front end's own source, or undefined if unknown. */
export type SourcePosition = number | Span | undefined;

export interface LocatedNode {
  readonly position: SourcePosition;
}

/** `word` and `gcptr` have the target's width. */
export type TypeName = Type | 'word' | 'gcptr';

/** Resolved in this order: a local, a register, a top-level declaration, an imported symbol. */
export interface NameExpr extends LocatedNode {
  readonly kind: 'name';
  readonly name: string;
  /** Written `$"name"`: never a local or a register. */
  readonly global?: boolean;
}

export interface IntLiteral extends LocatedNode {
  readonly kind: 'int';
  readonly value: bigint;
  /** At a float type, or at a vector type written after it, a hexadecimal literal is the bit pattern. */
  readonly hex?: boolean;
  readonly type?: TypeName;
}

export interface FloatLiteral extends LocatedNode {
  readonly kind: 'float';
  /** Signed decimal, so that it is rounded once. The builder may also supply `NaN`, `Infinity` or `-Infinity`. */
  readonly text: string;
  readonly type?: TypeName;
}

/** The address of these bytes and a terminator. */
export interface StringLiteral extends LocatedNode {
  readonly kind: 'string';
  readonly bytes: Uint8Array;
}

export interface LoadNode extends LocatedNode {
  readonly kind: 'load';
  readonly type: TypeName;
  readonly address: Expr;
  /** Makes the load atomic. Unless it is `relaxed`, the load must be the entire right-hand side of an assignment. */
  readonly ordering?: MemoryOrdering;
}

/** `!`, `&&` and `||` appear in conditions only. */
export interface UnaryExpr extends LocatedNode {
  readonly kind: 'unary';
  readonly operator: '-' | '~' | '!';
  readonly operand: Expr;
}

/** On integers, division, `>>` and the comparisons are unsigned. */
export type BinaryOperator =
  '+' | '-' | '*' | '/' | '%' | '&' | '|' | '^' | '<<' | '>>' | '==' | '!=' | '<' | '<=' | '>' | '>=' | '&&' | '||';

export interface BinaryExpr extends LocatedNode {
  readonly kind: 'binary';
  readonly operator: BinaryOperator;
  readonly left: Expr;
  readonly right: Expr;
}

/** `%name(args)`: `lt`, `zx64`, `broadcast_float32x4`, `INFO_PTR`, `constructor_tag`. */
export interface OperationExpr extends LocatedNode {
  readonly kind: 'operation';
  readonly name: string;
  readonly args: readonly Expr[];
}

export type Expr =
  NameExpr | IntLiteral | FloatLiteral | StringLiteral | LoadNode | UnaryExpr | BinaryExpr | OperationExpr;

/** A parameter, a field or a result. With a type, it also declares the local. */
export interface Binder extends LocatedNode {
  readonly name: string;
  readonly type?: TypeName;
}

export interface DeclareStmt extends LocatedNode {
  readonly kind: 'declare';
  /** `irName` is the local's name in the IR, if that name is not an identifier or is not unique. */
  readonly locals: readonly (Binder & { readonly irName?: string })[];
}

export interface AssignNode extends LocatedNode {
  readonly kind: 'assign';
  readonly target: Binder;
  readonly value: Expr;
}

export interface StoreNode extends LocatedNode {
  readonly kind: 'store';
  readonly type: TypeName;
  readonly address: Expr;
  readonly value: Expr;
  readonly ordering?: MemoryOrdering;
}

export interface LabelStmt extends LocatedNode {
  readonly kind: 'label';
  readonly name: string;
}

export interface GotoStmt extends LocatedNode {
  readonly kind: 'goto';
  readonly label: string;
}

export interface IfStmt extends LocatedNode {
  readonly kind: 'if';
  readonly condition: Expr;
  readonly likely?: boolean;
  readonly ifTrue: readonly Stmt[];
  readonly ifFalse: readonly Stmt[];
}

export interface SwitchCaseNode extends LocatedNode {
  readonly values: readonly bigint[];
  readonly body: readonly Stmt[];
}

/** There is no fall-through: at the end of a case, control continues after the switch. */
export interface SwitchStmt extends LocatedNode {
  readonly kind: 'switch';
  readonly value: Expr;
  readonly range?: readonly [bigint, bigint];
  readonly cases: readonly SwitchCaseNode[];
  readonly defaultBody?: readonly Stmt[];
}

export interface CallStmt extends LocatedNode {
  readonly kind: 'call';
  readonly results: readonly Binder[];
  readonly target: Expr;
  readonly args: readonly Expr[];
}

/** A tail call. It first pushes `frame`, an info pointer and its fields. */
export interface JumpStmt extends LocatedNode {
  readonly kind: 'jump';
  readonly target: Expr;
  readonly frame?: readonly Expr[];
  readonly args: readonly Expr[];
}

/** A jump that names the registers it passes, or a set of them: `*`, `GP_ARG_REGS`. */
export interface RawJumpStmt extends LocatedNode {
  readonly kind: 'rawJump';
  readonly target: Expr;
  readonly live: readonly NameExpr[];
  readonly returnsTo?: NameExpr;
}

export interface ReturnStmt extends LocatedNode {
  readonly kind: 'return';
  readonly values: readonly Expr[];
}

export interface ForeignArgument {
  readonly value: Expr;
  readonly hint?: 'ptr' | 'signed';
}

export interface ForeignCallStmt extends LocatedNode {
  readonly kind: 'foreign';
  readonly results: readonly Binder[];
  /** A symbol here is a C function. */
  readonly target: Expr;
  readonly args: readonly ForeignArgument[];
  /** The number of `args` that precede `...`. */
  readonly fixed?: number;
  readonly safety: 'unsafe' | 'safe' | 'interruptible';
  readonly returns: boolean;
}

/** `prim %name(args)`. The name may end with a width: `popcnt`, `popcnt32`. */
export interface PrimitiveCallStmt extends LocatedNode {
  readonly kind: 'prim';
  readonly results: readonly Binder[];
  readonly name: string;
  readonly args: readonly Expr[];
  readonly ordering?: MemoryOrdering;
}

/** One of GHC's built-in statements, such as `HP_CHK_GEN(16)`. */
export interface MacroStmt extends LocatedNode {
  readonly kind: 'macro';
  readonly name: string;
  readonly args: readonly Expr[];
}

export interface PushStmt extends LocatedNode {
  readonly kind: 'push';
  readonly frame: readonly Expr[];
  readonly body: readonly Stmt[];
}

export interface ReserveStmt extends LocatedNode {
  readonly kind: 'reserve';
  readonly words: Expr;
  readonly target: Binder;
  readonly body: readonly Stmt[];
}

export interface UnwindNode extends LocatedNode {
  readonly kind: 'unwind';
  readonly registers: readonly { readonly register: NameExpr; readonly value: Expr | undefined }[];
}

export interface LineNode extends LocatedNode {
  readonly kind: 'line';
  readonly file: string;
  readonly line: number;
  readonly column: number;
}

/** Declares a return point of a low-level procedure. */
export interface EntryStmt extends LocatedNode {
  readonly kind: 'entry';
  readonly symbol: NameExpr;
  readonly table: readonly StaticItemNode[];
}

export interface UnreachableStmt extends LocatedNode {
  readonly kind: 'unreachable';
}

export interface ClosureAllocation extends LocatedNode {
  readonly target: Binder;
  /** A constructor, function or thunk, or the symbol of an info table. */
  readonly shape: NameExpr;
  readonly fields: readonly Expr[];
}

/**
 * Allocates closures under one heap check. In their fields a target means its new closure, except that a sole target
 * which is also assigned elsewhere means its old value: `xs = new Cons(x, xs)`.
 */
export interface NewStmt extends LocatedNode {
  readonly kind: 'new';
  readonly closures: readonly ClosureAllocation[];
}

/** Reads all the fields of an evaluated constructor. A result named `_` is discarded. */
export interface UnpackStmt extends LocatedNode {
  readonly kind: 'unpack';
  readonly results: readonly Binder[];
  readonly shape: NameExpr;
  readonly value: Expr;
}

/** Evaluates a closure, unless its pointer tag marks it as evaluated. */
export interface EvalStmt extends LocatedNode {
  readonly kind: 'eval';
  readonly target: Binder;
  readonly value: Expr;
}

export type Stmt =
  | DeclareStmt
  | ImportDeclaration
  | AssignNode
  | StoreNode
  | LabelStmt
  | GotoStmt
  | IfStmt
  | SwitchStmt
  | CallStmt
  | JumpStmt
  | RawJumpStmt
  | ReturnStmt
  | ForeignCallStmt
  | PrimitiveCallStmt
  | MacroStmt
  | PushStmt
  | ReserveStmt
  | UnwindNode
  | LineNode
  | EntryStmt
  | UnreachableStmt
  | NewStmt
  | UnpackStmt
  | EvalStmt;

export type StaticItemNode = LocatedNode &
  (
    | { readonly kind: 'value'; readonly type: TypeName; readonly value: Expr }
    | { readonly kind: 'space'; readonly type: TypeName; readonly count: Expr }
    /** Exactly these bytes. */
    | { readonly kind: 'bytes'; readonly bytes: Uint8Array }
    /** A header for this info table, then the payload. */
    | { readonly kind: 'closure'; readonly info: NameExpr; readonly payload: readonly Expr[] }
  );

export type InfoMacro = 'INFO_TABLE' | 'INFO_TABLE_FUN' | 'INFO_TABLE_CONSTR' | 'INFO_TABLE_SELECTOR';

/** All but `raw` append `_info` to the procedure's name. */
export type InfoTableNode =
  | { readonly kind: 'raw'; readonly table: readonly StaticItemNode[] }
  /** `args` follow the name, in GHC's order. */
  | { readonly kind: 'closure'; readonly macro: InfoMacro; readonly args: readonly Expr[] }
  /** The first field is the info pointer. */
  | { readonly kind: 'frame'; readonly closureType: Expr; readonly fields: readonly Binder[] };

export interface ProcedureDeclaration extends LocatedNode {
  readonly kind: 'procedure';
  readonly name: string;
  /** The default is `exported`. */
  readonly linkage?: Linkage;
  readonly info?: InfoTableNode;
  /** Whether the parameters are values returned to it. */
  readonly returnConvention?: boolean;
  /** Absent in a low-level procedure, which manages the stack itself. */
  readonly params?: readonly Binder[];
  /** Omits the stack check that the compiler would insert. */
  readonly unchecked?: boolean;
  readonly attributes?: readonly ProcAttributeName[];
  readonly body: readonly Stmt[];
}

/**
 * A kind of closure, with the table `name_info`. Without fields it also has the one static closure `name_closure`, and
 * its name is a tagged pointer to that; such a thunk is a CAF. Fields and parameters with no type are `gcptr`.
 */
interface ShapeBase extends LocatedNode {
  readonly name: string;
  /** The default is `exported`. With `imported` another module defines it, and a body is ignored. */
  readonly linkage?: Linkage;
  readonly fields: readonly Binder[];
}

export interface ConstructorDeclaration extends ShapeBase {
  readonly kind: 'constructor';
  /** The zero-based index of the constructor in its data type. */
  readonly tag: number;
}

/** Its fields are its free variables, which are locals in the body. So is `self`, the tagged closure. */
export interface FunctionDeclaration extends ShapeBase {
  readonly kind: 'function';
  readonly self?: Binder;
  readonly params: readonly Binder[];
  readonly body: readonly Stmt[];
}

/** The body runs under an update frame, and returns one evaluated closure. */
export interface ThunkDeclaration extends ShapeBase {
  readonly kind: 'thunk';
  readonly body: readonly Stmt[];
}

export type ShapeDeclaration = ConstructorDeclaration | FunctionDeclaration | ThunkDeclaration;

/** A static constructor, `name_closure`. Its name is a tagged pointer to that. */
export interface StaticClosureDeclaration extends LocatedNode {
  readonly kind: 'closure';
  readonly name: string;
  readonly linkage?: Linkage;
  readonly shape: NameExpr;
  readonly fields: readonly Expr[];
}

export interface DataDeclaration extends LocatedNode {
  readonly kind: 'data';
  readonly name: string;
  readonly linkage?: Linkage;
  readonly section: DataSection;
  /** In bytes. The default is the word, or the widest item. */
  readonly align?: number;
  /** Whether the section is written as "text", which GHC makes executable. */
  readonly isText?: boolean;
  /** Whether the collector traces its words. */
  readonly roots?: boolean;
  readonly items: readonly StaticItemNode[];
}

/** Declares that another module defines `names`. With `closure`, they are static closures. */
export interface ImportDeclaration extends LocatedNode {
  readonly kind: 'import';
  readonly names: readonly (NameExpr & { readonly closure?: boolean })[];
}

/** Declares the linkage and kind of symbols, which are otherwise inferred, and their order in the module. */
export interface SymbolsDeclaration extends LocatedNode {
  readonly kind: 'symbols';
  readonly linkage: Linkage;
  readonly symbolKind: SymbolKind;
  readonly names: readonly NameExpr[];
}

/** `verbatim` disables every rewrite, so that printed IR round-trips unchanged. */
export interface PragmaDeclaration extends LocatedNode {
  readonly kind: 'pragma';
  readonly name: 'verbatim' | 'private_stack';
}

export type Declaration =
  | ProcedureDeclaration
  | ShapeDeclaration
  | StaticClosureDeclaration
  | DataDeclaration
  | ImportDeclaration
  | SymbolsDeclaration
  | DeclareStmt
  | PragmaDeclaration;

export interface Program {
  /** The text that numeric positions point into. */
  readonly source?: SourceText;
  readonly declarations: readonly Declaration[];
}
