/**
 * Note [Generated code evaluates itself]
 *
 * Each generated node can be printed as Cmm and evaluated. Evaluating it needs no parser, inference or stack
 * layout, so it is an oracle for those as well as for the back ends.
 *
 * A node that may be undefined or machine-dependent is guarded lazily: it starts in its plain form, and changes to a
 * guarded form only if its evaluation throws. Most divisions and conversions thus reach the compiler unguarded.
 */
import type { InterpreterMemory } from '../../../cmm/interpreter/memory';
import { fromFloat, toFloat } from '../../../cmm/ir/floats';
import { evaluateOperation, type Operation, operations } from '../../../cmm/ir/operations';
import { getLaneType, type Type } from '../../../cmm/ir/types';

/** The one static buffer that all pointers point into, so that they often overlap. */
export const ARENA_BYTES = 1024;
/** Pointers stay below this offset, and what is added to them stays below the rest of the arena. */
export const POINTER_RANGE = 128;

export interface ModelState {
  readonly memory: InterpreterMemory;
  readonly arena: bigint;
  /** The fields of each heap object. A reference to one is its index. */
  readonly boxes: (readonly bigint[])[];
  /** Whether the target specifies the bits of the NaNs that arithmetic returns. */
  readonly hasExactNaNs: boolean;
  steps: number;
}

export interface ModelFrame {
  readonly state: ModelState;
  readonly values: Map<string, bigint>;
}

/** A `pointer` points into the arena and a `box` into the heap. Their bits differ from run to run, and are never used. */
export type ValueSort = Type | 'pointer' | 'box';

export interface ModelExpr {
  text(): string;
  evaluate(frame: ModelFrame): bigint;
}

export interface ModelVariable extends ModelExpr {
  readonly key: number;
  readonly name: string;
  readonly sort: ValueSort;
}

export interface ModelStmt {
  text(): string;
  run(frame: ModelFrame): void;
}

/** Thrown, without the cost of a stack trace, by a node whose result is undefined or machine-dependent. */
export const UNDEFINED = Symbol('undefined');
/** Thrown once a node has changed to its guarded form. */
export const RESTART = Symbol('restart');

export const getSortName = (sort: ValueSort): string =>
  sort === 'pointer' ? 'word' : sort === 'box' ? 'gcptr' : sort.name;

export const local = (key: number, name: string, sort: ValueSort): ModelVariable => ({
  key,
  name,
  sort,
  text: () => name,
  evaluate: ({ values }) => values.get(name) as bigint,
});

export const arena: ModelExpr = { text: () => 'arena', evaluate: ({ state }) => state.arena };

/** The arena as another symbol plus an offset that is loaded at run time. */
export const createArenaAlias = (word: Type): ModelExpr => ({
  ...arena,
  text: () => `(anchor + ${word.bits === 32 ? 'bits32[anchor]' : '%sx64(bits32[anchor])'})`,
});

export const formatTerms = (terms: readonly ModelExpr[]): string => terms.map((term) => term.text()).join(', ');

export function literal(type: Type, bits: bigint | number): ModelExpr {
  const value = BigInt.asIntN(type.bytes * 8, BigInt(bits));
  const pattern = `0x${BigInt.asUintN(type.bytes * 8, value).toString(16)}`;
  const text = `(${type.float || type.lanes > 1 ? pattern : value}::${type.name})`;
  return { text: () => text, evaluate: () => value };
}

const infix: Partial<Record<Operation, string>> = {
  add: '+',
  sub: '-',
  mul: '*',
  divu: '/',
  modu: '%',
  and: '&',
  or: '|',
  xor: '^',
  shl: '<<',
  shrl: '>>',
  fadd: '+',
  fsub: '-',
  fmul: '*',
  fquot: '/',
};

export function apply(op: Operation, operand: Type, result: Type, args: readonly ModelExpr[]): ModelExpr {
  const { signatureClass } = operations[op];
  const suffix =
    signatureClass === 'convert'
      ? result.bits
      : signatureClass === 'bitcast' || signatureClass === 'broadcast'
        ? `_${result.name}`
        : '';
  return {
    text: () =>
      op in infix ? `(${args[0].text()} ${infix[op]} ${args[1].text()})` : `%${op}${suffix}(${formatTerms(args)})`,
    evaluate: (frame) => {
      const values = args.map((arg) => arg.evaluate(frame));
      const value = evaluateOperation(op, values, operand, result);
      if (value === undefined) throw UNDEFINED;
      return value;
    },
  };
}

export const applyUniform = (op: Operation, type: Type, ...args: ModelExpr[]): ModelExpr => apply(op, type, type, args);

/** The same scalar in each lane of the type. */
export function splat(type: Type, bits: bigint): ModelExpr {
  const lane = literal(getLaneType(type), bits);
  return type.lanes > 1 ? apply('broadcast', getLaneType(type), type, [lane]) : lane;
}

export const load = (type: Type, address: ModelExpr): ModelExpr => ({
  text: () => `${type.name}[${address.text()}]`,
  evaluate: (frame) => frame.state.memory.load(frame.state.memory.toAddress(address.evaluate(frame)), type),
});

/** Chooses between two forms of a node. See Note [Generated code evaluates itself]. */
export function createLazyGuard<T>(plain: T, guarded: T): { getForm(): T; attempt<R>(run: (form: T) => R): R } {
  let form = plain;
  return {
    getForm: () => form,
    attempt: (run) => {
      try {
        return run(form);
      } catch (error) {
        if (error !== UNDEFINED || form === guarded) throw error;
        form = guarded;
        throw RESTART;
      }
    },
  };
}

export function guardLazily(plain: ModelExpr, guarded: ModelExpr): ModelExpr {
  const { getForm, attempt } = createLazyGuard(plain, guarded);
  return { text: () => getForm().text(), evaluate: (frame) => attempt((term) => term.evaluate(frame)) };
}

/** Replaces a NaN in `term`, by `%fmax`, in each state for which `isUnspecified` holds. */
export function replaceNaN(
  type: Type,
  term: ModelExpr,
  isUnspecified: (state: ModelState) => boolean = () => true,
): ModelExpr {
  if (!type.float) return term;
  const checked: ModelExpr = {
    text: () => term.text(),
    evaluate: (frame) => {
      const value = term.evaluate(frame);
      for (let lane = 0; lane < type.lanes && isUnspecified(frame.state); lane++)
        if (Number.isNaN(toFloat(value >> BigInt(lane * type.bits), type))) throw UNDEFINED;
      return value;
    },
  };
  return guardLazily(checked, applyUniform('fmax', type, term, splat(type, fromFloat(-1e30, type))));
}

/** A value whose bits may be observed. */
export const toObservable = (type: Type, term: ModelExpr): ModelExpr =>
  replaceNaN(type, term, (state) => !state.hasExactNaNs);

export const assign = (target: ModelVariable, value: ModelExpr, declared = false): ModelStmt => ({
  text: () => `${declared ? `${getSortName(target.sort)} ` : ''}${target.name} = ${value.text()};`,
  run: (frame) => void frame.values.set(target.name, value.evaluate(frame)),
});

export function store(type: Type, address: ModelExpr, stored: ModelExpr): ModelStmt {
  const value = toObservable(type, stored);
  return {
    text: () => `${type.name}[${address.text()}] = ${value.text()};`,
    run: (frame) =>
      frame.state.memory.store(frame.state.memory.toAddress(address.evaluate(frame)), type, value.evaluate(frame)),
  };
}

export const sequence = (statements: readonly ModelStmt[]): ModelStmt => ({
  text: () => statements.map((statement) => statement.text()).join('\n'),
  run: (frame) => {
    frame.state.steps += statements.length;
    for (const statement of statements) statement.run(frame);
  },
});

export const wrapInBraces = (text: string): string => `{\n${text.replace(/^/gm, '  ')}\n}`;
