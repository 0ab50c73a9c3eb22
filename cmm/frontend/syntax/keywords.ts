/** The type names, keywords and operator precedences of the grammar. */
import { getFloatType, getIntType, getVectorType, type Type, vector128, vector256, vector512 } from '../../ir/types';
import type { BinaryOperator, TypeName } from './ast';

function buildTypeTable(): Map<string, TypeName> {
  const names = new Map<string, TypeName>([['gcptr', 'gcptr']]);
  const scalars: Type[] = [...[8, 16, 32, 64].map(getIntType), ...[32, 64].map(getFloatType)];
  for (const scalar of scalars) names.set(scalar.name, scalar).set(`${scalar.name[0]}${scalar.bits}`, scalar);
  for (const register of [vector128, vector256, vector512]) {
    const bits = register.bytes * 8;
    names.set(`bits${bits}`, register).set(`b${bits}`, register);
    names.set(`vec${bits}`, getVectorType(getFloatType(64), bits / 64));
    for (const vector of scalars.map((lane) => getVectorType(lane, bits / lane.bits))) names.set(vector.name, vector);
  }
  return names;
}

/** `word` is not here, because GHC allows it as a name. */
export const typesByName: ReadonlyMap<string, TypeName> = buildTypeTable();

export const reservedWords: ReadonlySet<string> = new Set(
  `CLOSURE INFO_TABLE INFO_TABLE_RET INFO_TABLE_FUN INFO_TABLE_CONSTR INFO_TABLE_SELECTOR call case default else export
   foreign goto if import jump never prim push reserve return returns section switch unwind`.split(/\s+/),
);

/** Keywords that are identifiers wherever GHC would parse them as identifiers. */
export const contextualKeywords: ReadonlySet<string> = new Set(
  `closure constructor declare entry eval function hidden line local new pragma table thunk unchecked unpack unreachable
   word`.split(/\s+/),
);

/** Symbol names are NUL-terminated in object files. */
export const isSymbolName = (name: string): boolean => name !== '' && !name.includes('\0');
export const INVALID_SYMBOL_NAME_MESSAGE = 'a name cannot be empty or contain a NUL byte';

/** GHC's order, which unlike C's puts the comparisons below `&` and `|`. */
export const operatorPrecedence: Readonly<Record<BinaryOperator | '!', number>> = {
  '||': 1,
  '&&': 2,
  '!': 3,
  '==': 4,
  '!=': 4,
  '<': 4,
  '<=': 4,
  '>': 4,
  '>=': 4,
  '|': 5,
  '^': 6,
  '&': 7,
  '<<': 8,
  '>>': 8,
  '+': 9,
  '-': 9,
  '*': 10,
  '/': 10,
  '%': 10,
};
