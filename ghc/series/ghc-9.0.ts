import { join } from 'node:path';
import type { Operation } from '../../cmm/ir/operations';
import type { BoxName, LibraryDescriptor, LibraryFunction, WordRepresentation } from '../../cmm/library';
import { type GhcSeries, INTEGER_MACRO_PATTERN } from './descriptor';

const TYPES = 'ghczmprim_GHCziTypes_';
const CLASSES = 'ghczmprim_GHCziClasses_';
const INTEGER = 'ghczmbignum_GHCziNumziInteger_';

const defineArithmetic = (symbol: string, op: Operation, box: BoxName): LibraryFunction => ({
  symbol,
  arity: 2,
  semantics: { kind: 'arithmetic', op, box },
});

const defineComparisons = (op: Operation, capitalisedOp: string): LibraryFunction[] => [
  { symbol: `${CLASSES}${op}Int`, arity: 2, semantics: { kind: 'comparison', op, box: 'int', result: 'bool' } },
  {
    symbol: `${INTEGER}integer${capitalisedOp}zh`,
    arity: 2,
    semantics: { kind: 'comparison', op, box: 'smallInteger', result: 'unboxed' },
  },
];

const divisions = {
  quot: { isFloored: false, outputs: ['quotient'] },
  rem: { isFloored: false, outputs: ['remainder'] },
  quotRem: { isFloored: false, outputs: ['quotient', 'remainder'] },
  div: { isFloored: true, outputs: ['quotient'] },
  mod: { isFloored: true, outputs: ['remainder'] },
  divMod: { isFloored: true, outputs: ['quotient', 'remainder'] },
} as const;

const defineDivision = (
  symbol: string,
  division: keyof typeof divisions,
  operands: WordRepresentation,
  results: WordRepresentation = operands,
): LibraryFunction => ({
  symbol,
  arity: 2,
  semantics: { kind: 'division', ...divisions[division], operands, results },
});

/**
 * Each symbol is derived from a name in the library's source. A specialisation or a floated binding (`$s$c==1`) is
 * numbered by GHC, and may denote another function in another build of the same version.
 */
const library: LibraryDescriptor = {
  constructors: {
    int: { symbol: `${TYPES}Izh`, pointerTag: 1 },
    char: { symbol: `${TYPES}Czh`, pointerTag: 1 },
    float: { symbol: `${TYPES}Fzh`, pointerTag: 1 },
    double: { symbol: `${TYPES}Dzh`, pointerTag: 1 },
    smallInteger: { symbol: `${INTEGER}IS`, pointerTag: 1 },
    false: { symbol: `${TYPES}False`, pointerTag: 1 },
    true: { symbol: `${TYPES}True`, pointerTag: 2 },
    cons: { symbol: `${TYPES}ZC`, pointerTag: 2 },
  },
  functions: [
    ...defineComparisons('eq', 'Eq'),
    ...defineComparisons('ne', 'Ne'),
    ...defineComparisons('lt', 'Lt'),
    ...defineComparisons('le', 'Le'),
    ...defineComparisons('gt', 'Gt'),
    ...defineComparisons('ge', 'Ge'),
    defineArithmetic('base_GHCziNum_zdfNumIntzuzdczp', 'add', 'int'),
    defineArithmetic('base_GHCziNum_zdfNumIntzuzdczm', 'sub', 'int'),
    defineArithmetic('base_GHCziNum_zdfNumIntzuzdczt', 'mul', 'int'),
    defineArithmetic('base_GHCziFloat_plusFloat', 'fadd', 'float'),
    defineArithmetic('base_GHCziFloat_minusFloat', 'fsub', 'float'),
    defineArithmetic('base_GHCziFloat_timesFloat', 'fmul', 'float'),
    defineArithmetic('base_GHCziFloat_divideFloat', 'fquot', 'float'),
    defineArithmetic('base_GHCziFloat_plusDouble', 'fadd', 'double'),
    defineArithmetic('base_GHCziFloat_minusDouble', 'fsub', 'double'),
    defineArithmetic('base_GHCziFloat_timesDouble', 'fmul', 'double'),
    defineArithmetic('base_GHCziFloat_divideDouble', 'fquot', 'double'),
    defineDivision(`${CLASSES}divIntzh`, 'div', 'unboxed'),
    defineDivision(`${CLASSES}modIntzh`, 'mod', 'unboxed'),
    defineDivision('base_GHCziBase_zdwdivModInt', 'divMod', 'unboxed', 'int'),
    defineDivision(`${INTEGER}integerQuot`, 'quot', 'smallInteger'),
    defineDivision(`${INTEGER}integerRem`, 'rem', 'smallInteger'),
    defineDivision(`${INTEGER}integerQuotRemzh`, 'quotRem', 'smallInteger'),
    defineDivision(`${INTEGER}integerDiv`, 'div', 'smallInteger'),
    defineDivision(`${INTEGER}integerMod`, 'mod', 'smallInteger'),
    defineDivision(`${INTEGER}integerDivModzh`, 'divMod', 'smallInteger'),
    { symbol: `${INTEGER}integerAdd`, arity: 2, semantics: { kind: 'integer-arithmetic', op: 'add' } },
    { symbol: `${INTEGER}integerSub`, arity: 2, semantics: { kind: 'integer-arithmetic', op: 'sub' } },
    { symbol: `${INTEGER}integerMul`, arity: 2, semantics: { kind: 'integer-arithmetic', op: 'mul' } },
    { symbol: `${INTEGER}integerToIntzh`, arity: 1, semantics: { kind: 'integer-conversion', to: 'word' } },
    { symbol: `${INTEGER}integerToDoublezh`, arity: 1, semantics: { kind: 'integer-conversion', to: 'double' } },
    { symbol: 'base_GHCziBase_eqString', arity: 2, semantics: { kind: 'string-equality' } },
  ],
};

const constantHeaders = [
  'DerivedConstants.h',
  'ghcversion.h',
  'rts/Constants.h',
  'rts/storage/ClosureTypes.h',
  'rts/storage/FunTypes.h',
];

export const ghc90Series: GhcSeries = {
  name: '9.0',
  minPatchLevel: 2,
  platforms: ['x86_64-unknown-linux'],
  installHint: 'Debian 12: apt-get install ghc',
  adapterFlags: [
    ...['-package-env', '-', '-package', 'ghc', '-O', '-threaded', '-fkeep-cafs', '-rtsopts'],
    '-with-rtsopts=-H -K512m -I5 -T',
  ],
  markerFlag: '-fllvm-fill-undef-with-garbage',
  library,
  getIncludeDirectories: (libdir) => [join(libdir, 'include')],
  getConstantFiles: (libdir) => [
    ...constantHeaders.map((header) => ({ path: join(libdir, 'include', header), pattern: INTEGER_MACRO_PATTERN })),
    { path: join(libdir, 'platformConstants'), pattern: /pc_(\w+) = (-?\d+)/g },
  ],
};
