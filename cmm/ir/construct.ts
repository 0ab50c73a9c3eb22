/** Constructors of IR nodes. Building every node here gives each kind one hidden class, for fast property access. */
import type {
  Address,
  Apply,
  Assign,
  Block,
  BlockId,
  Branch,
  EntryPoint,
  Expr,
  Goto,
  Jump,
  Linkage,
  Literal,
  Load,
  MutableBlock,
  MutableModule,
  MutableProc,
  Stmt,
  Store,
  Sym,
  SymbolKind,
  Terminator,
  Variable,
} from './ir';
import type { Operation } from './operations';
import { FIRST_LOCAL, globalRegisters, type VariableId } from './registers';
import type { Type } from './types';

export const literal = (type: Type, value: bigint | number): Literal => ({
  kind: 'literal',
  type,
  value: BigInt.asIntN(type.bytes * 8, BigInt(value)),
});

export const address = (word: Type, symbol: Sym, offset = 0): Address => ({
  kind: 'address',
  type: word,
  symbol,
  offset,
});

export const variable = (type: Type, id: VariableId): Variable => ({ kind: 'variable', type, id });

export const register = (word: Type, id: VariableId): Variable => variable(globalRegisters[id].type ?? word, id);

export const load = (type: Type, from: Expr, gc = false): Load => ({ kind: 'load', type, address: from, gc });

export const apply = (type: Type, op: Operation, args: readonly Expr[]): Apply => ({ kind: 'apply', type, op, args });

export const addOffset = (base: Expr, offset: number): Expr =>
  offset === 0 ? base : apply(base.type, 'add', [base, literal(base.type, offset)]);

export const assign = (target: Variable, value: Expr): Assign => ({ kind: 'assign', target, value });

export const store = (to: Expr, value: Expr): Store => ({ kind: 'store', address: to, value });

export const goto = (to: BlockId): Goto => ({ kind: 'goto', to });

export const branch = (condition: Expr, ifTrue: BlockId, ifFalse: BlockId, likely?: boolean): Branch => ({
  kind: 'branch',
  condition,
  ifTrue,
  ifFalse,
  likely,
});

export const jump = (target: Expr, live: readonly VariableId[], returnsTo?: BlockId): Jump => ({
  kind: 'jump',
  target,
  live,
  returnsTo,
});

export const annotatePassedTypes = (exit: Jump, passedTypes: Jump['passedTypes']): Jump =>
  passedTypes === undefined ? exit : { ...exit, passedTypes };

/** The result is mutable only if `body` is, since it may otherwise be shared with another block. */
export function block<S = Stmt, E = Terminator>(body: S[], terminator: E, entry?: EntryPoint): MutableBlock<S, E>;
export function block<S = Stmt, E = Terminator>(body: readonly S[], terminator: E, entry?: EntryPoint): Block<S, E>;
export function block<S, E>(body: readonly S[], terminator: E, entry?: EntryPoint): Block<S, E> {
  return { entry, body, terminator };
}

export function addLocal(proc: Pick<MutableProc, 'locals'>, name: string, type: Type, gc = false): Variable {
  return variable(type, FIRST_LOCAL + proc.locals.push({ name, type, gc }) - 1);
}

export function addSymbol(
  module: Pick<MutableModule, 'symbols'>,
  name: string,
  linkage: Linkage,
  kind: SymbolKind,
  origin?: string,
): Sym {
  const id = module.symbols.length;
  const symbol = origin === undefined ? { id, name, linkage, kind } : { id, name, linkage, kind, origin };
  module.symbols.push(symbol);
  return symbol;
}
