/** Generates the instances of a `deriving` clause, as source text. */
import { type DataDeclaration, SourceError } from './syntax';

type Alternative = DataDeclaration['constructors'][number];

const formatPattern = ({ name, fields }: Alternative, prefix: string): string =>
  `(${name} ${fields.map((_, index) => prefix + index).join(' ')})`;

const formatBinaryClause = (alternative: Alternative, field: (index: number) => string, last: string): string =>
  `${formatPattern(alternative, 'a')} ${formatPattern(alternative, 'b')} = ` +
  alternative.fields.map((_, index) => field(index)).join('') +
  last;

const formatIndexClauses = (alternatives: Alternative[], name: string): string[] =>
  alternatives.map((alternative, index) => `${name} ${formatPattern(alternative, 'a')} = ${index} :: Int`);

const methodGenerators: Record<string, (alternatives: Alternative[]) => string[]> = {
  Eq: (alternatives) => [
    ...alternatives.map(
      (alternative) => `(==) ${formatBinaryClause(alternative, (i) => `a${i} == b${i} && `, 'True')}`,
    ),
    '_ == _ = False',
  ],
  Ord: (alternatives) => [
    ...alternatives.map(
      (alternative) => `compare ${formatBinaryClause(alternative, (i) => `compare a${i} b${i} <> `, 'EQ')}`,
    ),
    `compare a b = compare (index a) (index b) where { ${formatIndexClauses(alternatives, 'index').join('; ')} }`,
  ],
  Show: (alternatives) =>
    alternatives.map((alternative) => {
      const fields = alternative.fields.map((_, index) => ` . showChar ' ' . showsPrec 11 a${index}`).join('');
      return `showsPrec d ${formatPattern(alternative, 'a')} = showParen (d > ${fields ? 10 : 11}) (showString "${alternative.name}"${fields})`;
    }),
  Enum: (alternatives) => [
    ...formatIndexClauses(alternatives, 'fromEnum'),
    ...alternatives.map(({ name }, index) => `toEnum ${index} = ${name}`),
    `enumFrom a = enumFromTo a ${alternatives.at(-1)?.name}`,
    `enumFromThen a b = enumFromThenTo a b (if fromEnum b < fromEnum a then ${alternatives[0].name} else ${alternatives.at(-1)?.name})`,
  ],
  Bounded: (alternatives) => [`minBound = ${alternatives[0].name}`, `maxBound = ${alternatives.at(-1)?.name}`],
};

export function deriveInstances({ head, constructors, deriving }: DataDeclaration): string {
  const parameters = head.args.map(({ name }) => name);
  const instances = deriving.map(({ name, span }) => {
    if (!(name in methodGenerators) || constructors.length === 0) throw new SourceError(`cannot derive ${name}`, span);
    const context = parameters.map((parameter) => `${name} ${parameter}`).join(', ');
    const body = methodGenerators[name](constructors).join('; ');
    return `instance (${context}) => ${name} (${head.name} ${parameters.join(' ')}) where { ${body} }\n`;
  });
  return instances.join('');
}
