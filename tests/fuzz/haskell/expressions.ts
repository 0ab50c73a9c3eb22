/** Random Haskell expressions over GHC's primops, each defined for all inputs. */
import type { SeededRandom } from '../random';

/** `Int#`, `Word#`, `Double#` and `Float#`, by the first letter of their boxes. */
export type UnboxedKind = 'I' | 'W' | 'D' | 'F';
export const unboxedKinds: readonly UnboxedKind[] = ['I', 'I', 'W', 'W', 'D', 'F'];

export interface UnboxedVariable {
  readonly key: number;
  readonly name: string;
  readonly kind: UnboxedKind;
}

/**
 * In a template, `$I` stands for an expression of that kind. `$s` is a shift count, and `$i` and `$w` are divisors that
 * are neither 0 nor -1.
 */
const mapNames = (names: string, format: (name: string) => string): string[] => names.split(' ').map(format);
const selectComponents = (count: number, call: string): string[] =>
  Array.from(
    { length: count },
    (_, index) => `case ${call} of (# ${['r0', 'r1', 'r2'].slice(0, count).join(', ')} #) -> r${index}`,
  );
const expandWidths = (names: string, args: string): string[] =>
  ['8', '16', '32', '64', ''].flatMap((width) => mapNames(names, (name) => `${name}${width}# ${args}`));
/** GHC's native code generator writes an invalid `leab` for a constant operand of 8 bits, so those are hidden. */
const getNarrowArithmeticTemplates = (name: 'Int' | 'Word'): string[] =>
  ['8', '16'].flatMap((width) => {
    const type = `${name}${width}#`;
    const operand = `(narrow${type} (${width === '8' ? `hidden${name} ` : ''}$${name[0]}))`;
    return mapNames('plus sub times', (op) => `extend${type} (${op}${type} ${operand} ${operand})`);
  });
const relations = 'eq ne lt le gt ge';
const maths = 'sqrt exp log sin cos atan tanh negate fabs';

const templates: Record<UnboxedKind, readonly string[]> = {
  I: [
    ...mapNames('+# -# *# +# -# *# ==# /=# <# <=# ># >=#', (op) => `$I ${op} $I`),
    ...mapNames('==## /=## <## <=## >## >=##', (op) => `$D ${op} $D`),
    ...mapNames(relations, (op) => `${op}Word# $W $W`),
    // The native code generator compares the floats of an unboxed sum as doubles.
    ...mapNames(relations, (op) => `${op}Float# (hiddenFloat $F) (hiddenFloat $F)`),
    ...mapNames('andI# orI# xorI#', (op) => `${op} $I $I`),
    ...mapNames('notI# negateInt# narrow8Int# narrow16Int# narrow32Int#', (op) => `${op} $I`),
    ...mapNames('quotInt# remInt# divInt# modInt#', (op) => `${op} $I $i`),
    ...mapNames('L RA RL', (op) => `uncheckedIShift${op}# $I $s`),
    ...mapNames('addIntC# subIntC#', (op) => `${op} $I $I`).flatMap((call) => selectComponents(2, call)),
    ...mapNames('addWordC# subWordC#', (op) => `case ${op} $W $W of (# r, c #) -> word2Int# r +# c`),
    ...selectComponents(2, 'quotRemInt# $I $i'),
    ...selectComponents(3, 'timesInt2# $I $I').slice(1),
    ...getNarrowArithmeticTemplates('Int'),
    'word2Int# $W',
    'double2Int# (clamp $D)',
    'float2Int# (double2Float# (clamp (float2Double# $F)))',
  ],
  W: [
    ...mapNames('plusWord# minusWord# timesWord# and# or# xor#', (op) => `${op} $W $W`).flatMap((text) => [
      text,
      text,
      text,
    ]),
    ...mapNames('not# narrow8Word# narrow16Word# narrow32Word# byteSwap# bitReverse#', (op) => `${op} $W`),
    ...mapNames('quotWord# remWord#', (op) => `${op} $W $w`),
    ...mapNames('L RL', (op) => `uncheckedShift${op}# $W $s`),
    ...expandWidths('popCnt clz ctz', '$W'),
    ...mapNames('pdep# pext#', (op) => `${op} $W $W`),
    ...mapNames('16 32', (n) => `narrow${n}Word# (byteSwap${n}# $W)`),
    ...mapNames('8 16 32', (n) => `narrow${n}Word# (bitReverse${n}# $W)`),
    ...mapNames('plusWord2# timesWord2#', (op) => `${op} $W $W`).flatMap((call) => selectComponents(2, call)),
    ...selectComponents(2, 'quotRemWord# $W $w'),
    // The native code generator loses one operand if it must divide to compute another.
    ...selectComponents(2, 'quotRemWord2# (hiddenWord (and# $W 3##)) (hiddenWord $W) (hiddenWord (or# $W 4##))'),
    ...getNarrowArithmeticTemplates('Word'),
    ...new Array(4).fill('int2Word# $I'),
  ],
  D: [
    ...mapNames('+## -## *## /## +## -## *##', (op) => `$D ${op} $D`),
    ...mapNames(maths, (op) => `${op}Double# $D`),
    ...['int2Double# $I', 'word2Double# $W', 'float2Double# $F', '$D **## $D'],
  ],
  F: [
    ...mapNames('plus minus times divide plus minus times', (op) => `${op}Float# $F $F`),
    ...mapNames(maths, (op) => `${op}Float# $F`),
    ...['int2Float# $I', 'word2Float# $W', 'double2Float# $D'],
  ],
};

const integers = [0n, 1n, 2n, 3n, 7n, 10n, 255n, 256n, 65535n, 1000003n, 2n ** 31n, 2n ** 32n - 1n, 2n ** 63n - 1n];
const fractions = ['1.0', '-1.0', '2.0', '0.1', '2.5', '-3.25', '1.0e10', '1.0e-30'];

function generateLiteral(kind: UnboxedKind, random: SeededRandom): string {
  if (kind === 'D' || kind === 'F') return `(${random.pick(fractions)}${kind === 'D' ? '##' : '#'})`;
  const value = random.nextBoolean(0.2) ? random.nextBits(64) : random.pick(integers) * random.pick([1n, 1n, -1n]);
  return kind === 'I' ? `(${value}#)` : `${BigInt.asUintN(64, value)}##`;
}

export function generateExpression(
  scope: readonly UnboxedVariable[],
  kind: UnboxedKind,
  depth: number,
  random: SeededRandom,
): string {
  if (depth <= 0) {
    const variable = random.pickKeyed(scope.filter((each) => each.kind === kind));
    return variable === undefined || random.nextBoolean(0.15) ? generateLiteral(kind, random) : variable.name;
  }
  const template = random.nextBoolean(0.08)
    ? `case $I of { 0# -> $${kind}; 1# -> $${kind}; _ -> $${kind} }`
    : random.pick(templates[kind]);
  return `(${expandTemplate(template, scope, depth - 1, random)})`;
}

export function expandTemplate(
  template: string,
  scope: readonly UnboxedVariable[],
  depth: number,
  random: SeededRandom,
): string {
  return template.replace(/\$(\w)/g, (_, hole: string) => {
    const stream = random.fork();
    const generateOperand = (kind: UnboxedKind): string =>
      generateExpression(scope, kind, stream.nextBoolean(0.7) ? depth : 0, stream);
    const constant = stream.nextBoolean(0.5);
    const divisor = stream.pick(integers.slice(1));
    if (hole === 's') return constant ? `${stream.nextInt(64)}#` : `(andI# ${generateOperand('I')} 63#)`;
    if (hole === 'i')
      return constant
        ? `(${divisor > 1n && stream.nextBoolean(0.3) ? -divisor : divisor}#)`
        : `(orI# (andI# ${generateOperand('I')} (-3#)) 1#)`;
    if (hole === 'w') return constant ? `${divisor}##` : `(or# ${generateOperand('W')} 1##)`;
    return generateOperand(hole as UnboxedKind);
  });
}
