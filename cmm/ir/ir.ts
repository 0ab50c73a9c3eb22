/**
 * The IR that every front end produces, and that the back ends and the interpreter read. It is strictly typed: front
 * ends make each conversion explicit. Expressions are immutable and may be shared; passes replace statements, blocks
 * and procedures.
 */
import type { MemoryOrdering, Operation, Primitive } from './operations';
import type { VariableId } from './registers';
import type { Type } from './types';

/** `hidden` is visible to other objects of the same link, and not beyond a shared library. */
export type Linkage = 'local' | 'hidden' | 'exported' | 'imported';

/** `code` is entered by jumps, `function` is called with the C convention, and `data` is anything else. */
export type SymbolKind = 'code' | 'function' | 'data';

/** One object for each symbol of a module. `getSymbolKey` identifies it across modules. */
export interface Sym {
  /** Its index in `Module.symbols`. */
  readonly id: number;
  /** Unique among the module's symbols that have the same `origin`. */
  readonly name: string;
  readonly linkage: Linkage;
  readonly kind: SymbolKind;
  /** On a local symbol of a linked module: the name of the module that it came from. */
  readonly origin?: string;
  /** On some exported symbols of the driver's copy of the module. See Note [Symbol binding]. */
  readonly binding?: 'preemptible' | 'protected';
}

/** A front end completes its symbols before it returns the module. */
export type MutableSym = { -readonly [Field in keyof Sym]: Sym[Field] };

/** A constant, as its bit pattern read as a signed number. That holds for floats and vectors too (lane 0 lowest). */
export interface Literal {
  readonly kind: 'literal';
  readonly type: Type;
  readonly value: bigint;
}

/** The address of a symbol plus a number of bytes. Its type is the machine word. */
export interface Address {
  readonly kind: 'address';
  readonly type: Type;
  readonly symbol: Sym;
  readonly offset: number;
}

export interface Variable {
  readonly kind: 'variable';
  readonly type: Type;
  readonly id: VariableId;
}

/** A load needs no alignment. `gc` indicates that the loaded word points to a closure. */
export interface Load {
  readonly kind: 'load';
  readonly type: Type;
  readonly address: Expr;
  readonly gc: boolean;
}

/** `type` is the type of the result. */
export interface Apply {
  readonly kind: 'apply';
  readonly type: Type;
  readonly op: Operation;
  readonly args: readonly Expr[];
}

export type Expr = Literal | Address | Variable | Load | Apply;

export interface Assign {
  readonly kind: 'assign';
  readonly target: Variable;
  readonly value: Expr;
}

export interface Store {
  readonly kind: 'store';
  readonly address: Expr;
  readonly value: Expr;
}

/** An operation with effects or several results. `type` is the `t` of its signature. */
export interface Prim {
  readonly kind: 'prim';
  readonly op: Primitive;
  readonly type: Type;
  /** Only atomics and fences read it. */
  readonly ordering: MemoryOrdering;
  readonly results: readonly Variable[];
  readonly args: readonly Expr[];
}

/** An unsafe call with the C convention. Every variable but the result keeps its value. */
export interface CCall {
  readonly kind: 'ccall';
  readonly target: Expr;
  /** At most one, except that an intrinsic of LLVM has one for each field of a structure. */
  readonly results: readonly Variable[];
  readonly args: readonly Expr[];
  /** For each argument: whether a narrow integer is sign-extended instead of zero-extended. */
  readonly signed: readonly boolean[];
  /** The number of arguments before the variadic ones, if the call declares it. See `getFixedArgumentCount`. */
  readonly fixed?: number;
  readonly returns: boolean;
}

/** The source position of the code that follows. Present only under `-g`. */
export interface LineDirective {
  readonly kind: 'line';
  readonly file: string;
  readonly line: number;
  readonly column: number;
}

/** For debuggers: from here on, the caller's `register` is `value`, or cannot be recovered. */
export interface Unwind {
  readonly kind: 'unwind';
  readonly register: VariableId;
  readonly value: Expr | undefined;
}

export type Stmt = Assign | Store | Prim | CCall | LineDirective | Unwind;

/** An index into `Proc.blocks`. */
export type BlockId = number;

export interface Goto {
  readonly kind: 'goto';
  readonly to: BlockId;
}

/** Goes to `ifTrue` when the condition, an integer, is not zero. */
export interface Branch {
  readonly kind: 'branch';
  readonly condition: Expr;
  readonly ifTrue: BlockId;
  readonly ifFalse: BlockId;
  readonly likely: boolean | undefined;
}

export interface SwitchCase {
  /** Normalised like a literal of the scrutinee's type. */
  readonly value: bigint;
  readonly to: BlockId;
}

/** Cases are distinct and ascending. With no `defaultTarget`, a value that matches none is undefined behaviour. */
export interface Switch {
  readonly kind: 'switch';
  readonly value: Expr;
  readonly cases: readonly SwitchCase[];
  readonly defaultTarget: BlockId | undefined;
}

/** Exits the procedure. Of the argument registers, only those in `live` keep their values; no local does. */
export interface Jump {
  readonly kind: 'jump';
  readonly target: Expr;
  readonly live: readonly VariableId[];
  /** The return point whose address is on the stack, if it is a call. */
  readonly returnsTo: BlockId | undefined;
  /** Under `checkJumps`, from a high-level procedure: the types of all the values passed, in registers or not. */
  readonly passedTypes?: readonly Type[];
}

/** Marks a point that control cannot reach, such as the end of a call that never returns. */
export interface Unreachable {
  readonly kind: 'unreachable';
}

export type Terminator = Goto | Branch | Switch | Jump | Unreachable;

/** `symbol + offset - base`, truncated to `type`. `base` is the label of the table or data that holds the field. */
export interface RelativeAddress {
  readonly kind: 'relative';
  readonly type: Type;
  readonly symbol: Sym;
  readonly offset: number;
  readonly base: Sym;
}

/** Exactly these bytes: a C string includes its terminator. */
export interface ByteString {
  readonly kind: 'bytes';
  readonly bytes: Uint8Array;
}

export interface ZeroFill {
  readonly kind: 'zeros';
  readonly count: number;
}

/** Static items are laid out in order, with no padding. */
export type StaticItem = Literal | Address | RelativeAddress | ByteString | ZeroFill;

/** A closure's payload: `pointerCount` words that point to closures, then `nonPointerCount` other words. */
export interface PayloadLayout {
  readonly kind: 'payload';
  readonly pointerCount: number;
  readonly nonPointerCount: number;
}

/** Describes `wordCount` stack words. Bit i of the unsigned `nonPointerMask` is set if word i is not a pointer. */
export interface SmallBitmap {
  readonly kind: 'smallBitmap';
  readonly wordCount: number;
  readonly nonPointerMask: bigint;
}

/** A bitmap that does not fit in one word. The data at `symbol` holds its word count, then its mask. */
export interface LargeBitmap {
  readonly kind: 'largeBitmap';
  readonly symbol: Sym;
}

export type StackBitmap = SmallBitmap | LargeBitmap;

/** A selector thunk's value is the payload word `wordOffset` of its selectee. */
export interface SelectorLayout {
  readonly kind: 'selector';
  readonly wordOffset: number;
}

export interface ConstructorFields {
  readonly kind: 'constructor';
  readonly tag: number;
  /** A C string: the constructor's name. */
  readonly description: Sym;
}

export interface FunctionFields {
  readonly kind: 'function';
  readonly arity: number;
  /** The value of one of the runtime's `ARG_…` constants. */
  readonly argumentPattern: number;
  /** For `ARG_GEN` and `ARG_GEN_BIG`: the arguments' layout on the stack, and the code that loads them from there. */
  readonly generic: { readonly bitmap: StackBitmap; readonly slowEntry: Sym } | undefined;
}

/** The C strings that heap profiles show. A stack frame has neither. */
export interface ProfilingFields {
  readonly typeName: Sym | undefined;
  readonly description: Sym | undefined;
}

/** An info table in GHC's layout. `encodeInfoTable` converts it to static items. */
export interface StandardInfoTable {
  readonly kind: 'standard';
  /** The value of one of the runtime's closure type constants, such as `RET_SMALL`. */
  readonly closureType: number;
  readonly layout: PayloadLayout | StackBitmap | SelectorLayout;
  /** The static closure that keeps alive the CAFs that the code may use. Constructors and selectors have none. */
  readonly srt: Sym | undefined;
  /** Set only with a `payload` layout. */
  readonly extra: ConstructorFields | FunctionFields | undefined;
  /** Set if the runtime has the profiling layout. */
  readonly profiling: ProfilingFields | undefined;
  /** Whether a word-sized field holds a relative offset as GHC writes it on x86-64: 32 bits, then 32 zero bits. */
  readonly hasNarrowOffsets: boolean;
  /** Items at lower addresses than all the fields. The runtime does not read them. */
  readonly prefix: readonly StaticItem[];
}

/** An info table that fits no standard layout. `items` is not empty. */
export interface RawInfoTable {
  readonly kind: 'raw';
  readonly items: readonly StaticItem[];
}

export type InfoTable = StandardInfoTable | RawInfoTable;

/** A jump target. Its info table, if it has one, ends at the symbol's address. */
export interface EntryPoint {
  readonly symbol: Sym;
  readonly table: InfoTable | undefined;
  /** Under `checkJumps`, in a high-level procedure: the types of the values that it receives. */
  readonly expectedTypes?: readonly Type[];
}

export interface Block<S = Stmt, E = Terminator> {
  /** Set on a procedure's first block and on its return points. No local is live there. Gotos may reach it too. */
  readonly entry: EntryPoint | undefined;
  readonly body: readonly S[];
  readonly terminator: E;
}

/** A block under construction. Only the code that created it may modify it. */
export interface MutableBlock<S = Stmt, E = Terminator> extends Block<S, E> {
  entry: EntryPoint | undefined;
  body: S[];
  terminator: E;
}

export interface LocalDeclaration {
  readonly name: string;
  readonly type: Type;
  /** Whether it points to a closure. */
  readonly gc: boolean;
}

/** What the optimiser and the back ends may assume about the code of one procedure. */
export interface ProcAttributes {
  /**
   * Outside foreign calls, the procedure accesses the running stack only through addresses computed from Sp, and the
   * register table only through those computed from BaseReg. GHC's generated code has this attribute.
   */
  readonly privateStack: boolean;
  /** The bits of the NaNs that the procedure computes are not observed, as in a kernel that then discards its results. */
  readonly discardsNaNs: boolean;
}

export interface Proc<S = Stmt, E = Terminator> {
  readonly attributes: ProcAttributes;
  /** The variable `FIRST_LOCAL + i` is `locals[i]`. */
  readonly locals: readonly LocalDeclaration[];
  /** Execution starts at `blocks[0]`. */
  readonly blocks: readonly Block<S, E>[];
}

/** A procedure under construction. It owns its arrays, but may share the blocks in them with another procedure. */
export interface MutableProc<S = Stmt, E = Terminator> extends Proc<S, E> {
  readonly locals: LocalDeclaration[];
  readonly blocks: Block<S, E>[];
}

/** `relrodata` is read-only after relocation. `cstring` is read-only, and equal strings may share storage. */
export type DataSection = 'data' | 'rodata' | 'relrodata' | 'bss' | 'cstring' | { readonly named: string };

export interface DataDefinition {
  readonly symbol: Sym;
  readonly section: DataSection;
  /** In bytes. */
  readonly align: number;
  /** Set if each word is 0 or points to a closure, and the collector traces and updates it. */
  readonly roots?: true;
  readonly items: readonly StaticItem[];
}

/**
 * A module, or one partition of a module. A partition shares the entire module's `symbols`, so a symbol that is not
 * imported may be defined in another partition.
 */
export interface Module<P = Proc> {
  readonly symbols: readonly Sym[];
  readonly procs: readonly P[];
  readonly data: readonly DataDefinition[];
}

/** A module under construction, which owns its arrays. */
export interface MutableModule extends Module {
  readonly symbols: Sym[];
  readonly procs: Proc[];
  readonly data: DataDefinition[];
}
