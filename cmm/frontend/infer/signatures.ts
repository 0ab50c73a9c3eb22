/** Maps the names after `%` to operations and primitives, including width suffixes and GHC's aliases. */
import { type MemoryOrdering, type Operation, operations, type Primitive, primitives } from '../../ir/operations';
import { getFloatType, getIntType, type Type } from '../../ir/types';
import type { BinaryOperator } from '../syntax/ast';
import { typesByName } from '../syntax/keywords';

/** For each infix operator, its operation on integers and on floats. */
export const infixOperations: Readonly<Record<Exclude<BinaryOperator, '&&' | '||'>, readonly [Operation, Operation?]>> =
  {
    '+': ['add', 'fadd'],
    '-': ['sub', 'fsub'],
    '*': ['mul', 'fmul'],
    '/': ['divu', 'fquot'],
    '%': ['modu'],
    '&': ['and'],
    '|': ['or'],
    '^': ['xor'],
    '<<': ['shl'],
    '>>': ['shrl'],
    '==': ['eq', 'feq'],
    '!=': ['ne', 'fne'],
    '<': ['ltu', 'flt'],
    '<=': ['leu', 'fle'],
    '>': ['gtu', 'fgt'],
    '>=': ['geu', 'fge'],
  };

export interface NamedOperation {
  readonly op: Operation;
  /** The type of the result, if the name specifies it. */
  readonly result?: Type | 'word';
}

/** The name under which an operation is written. */
export function formatOperationName(op: Operation, result: Type): string {
  const { signatureClass } = operations[op];
  if (signatureClass === 'convert') return `${op}${result.bits}`;
  return signatureClass === 'bitcast' || signatureClass === 'broadcast' ? `${op}_${result.name}` : op;
}

function buildOperationTable(): Map<string, NamedOperation> {
  const types = [...typesByName.values()].filter((type) => typeof type !== 'string');
  const names = new Map<string, NamedOperation>();
  for (const op of Object.keys(operations) as Operation[]) {
    const { signatureClass, result: domain } = operations[op];
    const isValidResult = (type: Type): boolean =>
      signatureClass === 'convert'
        ? type.lanes === 1 && type.float === (domain === 'float')
        : signatureClass === 'bitcast' || type.lanes > 1;
    if (signatureClass !== 'convert' && signatureClass !== 'bitcast' && signatureClass !== 'broadcast')
      names.set(op, { op });
    else for (const result of types.filter(isValidResult)) names.set(formatOperationName(op, result), { op, result });
  }
  for (const op of ['zx', 'sx', 'lobits', 'f2i'] as const) names.set(`${op}_word`, { op, result: 'word' });
  // These keep the width, and change between integer and float.
  return names.set('w2f_bitcast', { op: 'bitcast' }).set('f2w_bitcast', { op: 'bitcast' });
}

export const operationsByName: ReadonlyMap<string, NamedOperation> = buildOperationTable();

/** Returns the float type of the same width for an integer type, and vice versa. */
export const getBitcastType = (type: Type): Type =>
  type.float || type.bits < 32 ? getIntType(type.bits) : getFloatType(type.bits);

/** The expressions that read info tables. Each takes a word, and returns a word or a half-word. */
export const infoTableMacros = {
  ENTRY_CODE: 'word',
  INFO_PTR: 'word',
  STD_INFO: 'word',
  FUN_INFO: 'word',
  GET_ENTRY: 'word',
  GET_STD_INFO: 'word',
  GET_FUN_INFO: 'word',
  INFO_TYPE: 'half',
  INFO_PTRS: 'half',
  INFO_NPTRS: 'half',
  constructor_tag: 'word',
} as const;

export type InfoTableMacro = keyof typeof infoTableMacros;

export const isInfoTableMacro = (name: string): name is InfoTableMacro => Object.hasOwn(infoTableMacros, name);

export interface NamedPrimitive {
  readonly op: Primitive;
  /** Absent when the arguments determine it. */
  readonly type?: Type;
  readonly ordering?: MemoryOrdering;
  /** A last argument that is part of the name. */
  readonly locality?: number;
}

export const formatPrimitiveName = (op: Primitive, type: Type): string =>
  primitives[op].operand === 'none' ? op : `${op}${/\d$/.test(op) ? '_' : ''}${type.bits}`;

function buildPrimitiveTable(): Map<string, NamedPrimitive> {
  const [integers, floats] = [[8, 16, 32, 64].map(getIntType), [32, 64].map(getFloatType)];
  const names = new Map<string, NamedPrimitive>();
  for (const op of Object.keys(primitives) as Primitive[]) {
    names.set(op, { op });
    const { operand } = primitives[op];
    for (const type of operand === 'none' ? [] : operand === 'int' ? integers : floats) {
      const ghcName = type.float ? `${op === 'expm1' ? 'expM1' : op}${type.bits}f` : `${op}_${type.bits}`;
      names.set(formatPrimitiveName(op, type), { op, type }).set(ghcName, { op, type });
    }
  }
  for (const ordering of ['relaxed', 'acquire', 'release', 'seq_cst'] as const) {
    if (ordering !== 'relaxed') names.set(`fence_${ordering}`, { op: 'fence', ordering });
    for (const type of integers) {
      for (const op of ['load', 'store'] as const) {
        names.set(`${op}_${ordering.replace('_', '')}${type.bits}`, { op, type, ordering });
      }
    }
  }
  for (const locality of [0, 1, 2, 3]) names.set(`prefetch${locality}`, { op: 'prefetch', locality });
  names.set('read_barrier', { op: 'fence', ordering: 'acquire' });
  return names.set('write_barrier', { op: 'fence', ordering: 'release' });
}

export const primitivesByName: ReadonlyMap<string, NamedPrimitive> = buildPrimitiveTable();

/** The operations that are `prim` statements in GHC and expressions in the IR. */
export const primitiveOperations: ReadonlyMap<string, { op: Operation; result: Type }> = new Map(
  [32, 64].flatMap((bits): [string, { op: Operation; result: Type }][] => [
    [`fabs${bits}f`, { op: 'fabs', result: getFloatType(bits) }],
    [`sqrt${bits}f`, { op: 'fsqrt', result: getFloatType(bits) }],
  ]),
);
