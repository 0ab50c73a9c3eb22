/** Generates loops like those in GHC's array code, with a `main` that runs each on overlapping arrays. */
import fc from 'fast-check';

const pick = (...options) => fc.constantFrom(...options);
const maybe = (text) => fc.oneof(fc.constant(''), text);
const rarely = (text) => fc.oneof({ weight: 4, arbitrary: fc.constant('') }, text);
/** A template whose holes are arbitraries. */
const cmm = (texts, ...holes) =>
  fc
    .tuple(...holes.map((hole) => (hole instanceof fc.Arbitrary ? hole : fc.constant(hole))))
    .map((values) => String.raw({ raw: texts }, ...values));

const bits = pick(8, 16, 32, 64);
const extendTo64 = (text, width) => (width === 64 ? fc.constant(text) : cmm`%${pick('sx', 'zx')}64(${text})`);
const truncateAndExtend = (text) =>
  fc.tuple(text, bits).chain(([value, width]) => extendTo64(`%lobits${width}(${value})`, width));
const comparison = (a, b) => cmm`%${pick('lt', 'le', 'gt', 'ge', 'ltu', 'geu', 'eq', 'ne')}(${a}, ${b})`;
const small = pick(0, 1, 3, 97, 127, 128, 255, 32768, 65535, 65536, -1, -129);

const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    pick('x', 'x', 'y', 'y', 'i', 'ahead', 'bound'),
    cmm`(${tie('value')} ${pick('+', '-', '*', '&', '|', '^')} ${fc.oneof(tie('value'), small)})`,
    cmm`%${pick('shl', 'shrl', 'shra')}(${tie('value')}, ${pick(1, 7, 8, 15, 31, 33)})`,
    truncateAndExtend(tie('value')),
    cmm`%${pick('quot', 'rem', 'modu')}(${tie('value')}, ${pick(1, 7, 128, 200, 40000)})`,
  ),
}));

const element = (array, width) =>
  cmm`bits${width}[${array} + ${pick('i', 'i', 'i', '(i + 1)', '(i - 2)', '(700 - i)', '(2 * i)')} * ${width / 8}]`;
const elementLoad = (array) => bits.chain((width) => element(array, width).chain((text) => extendTo64(text, width)));
const condition = comparison(pick('x', 'y'), fc.oneof(pick('x', 'y', 'bound'), small));

const elementStore = fc.tuple(pick('a', 'b', 'b'), bits).chain(([array, width]) =>
  element(array, width).chain((location) => {
    const store = cmm`${location} = %lobits${width}(${value});`;
    return fc.oneof(
      store,
      store,
      cmm`if (${condition}) { ${store} }`,
      cmm`if (${condition}) { ${store} } else { ${store} }`,
    );
  }),
);

/** GHC duplicates the rest of an iteration into both successors of a branch. */
const copiedTail = fc.tuple(pick('a', 'b'), bits, elementLoad('a')).chain(([array, width, next]) =>
  element(array, width).chain((location) => {
    const arm = cmm`${location} = %lobits${width}(${value}); ahead = ${next}; ${rarely(elementStore)}`;
    return cmm`if (${comparison(pick('ahead', 'x'), 'y')}) { ${arm} } else { ${fc.oneof(arm, arm, elementStore)} }`;
  }),
);

const accumulate = pick('total', 'total', 'word[Sp - 8]').chain((total) =>
  fc.oneof(
    cmm`${total} = ${total} ${pick('+', '-', '^', '|')} ${value};`,
    cmm`${total} = ${total} + ${pick('x', 'y')};`,
    cmm`${total} = ${truncateAndExtend(cmm`${total} + ${value}`)};`,
    cmm`if (${comparison(total, 'x')}) { ${total} = x; }`,
    cmm`if (${condition}) { ${total} = ${total} + ${small}; }`,
    cmm`if (${condition}) { ${total} = ${total} + x + ${small}; } else { ${total} = ${value} + ${total}; }`,
    cmm`${total} = ${value};`,
  ),
);

const exitIf = (exitCode, text) => cmm`if (${text}) { exitCode = ${exitCode}; goto out; }`;
const check = fc.oneof(
  comparison(pick('i', '(i + 3)', '(bound - i)'), pick('bound', 'n', '0', '500')),
  cmm`%geu(i, ${pick('bound', '%zx64(bits16[b + 40])', '%zx64(bits16[a + 2])')})`,
  fc.constant('%gt(i, 650 - i)'),
);
const search = cmm`${pick('x', 'y', '(x ^ y)')} == ${pick(0, 7, 200, -1)}`;

const direction = pick(
  ['0', '%ge(i, n)', '1'],
  ['0', 'i == n', '1'],
  ['3', '%gtu(i, n)', '1'],
  ['0', '%ge(i, n)', '2'],
  ['n', '%lt(i, 0)', '-1'],
  ['n', 'i == 0', '-1'],
);

export const loopArbitrary = direction.chain(
  ([first, end, step]) => cmm`
  word a, b, n, bound, total, ahead, i, x, y, exitCode;
  a = R1; b = R2; n = R3; bound = R4; total = R5; ahead = R5; word[Sp - 8] = R5; word[Sp - 16] = R4 + (R3 & 2); i = ${first}; exitCode = 0;
iteration:
  ${rarely(fc.constant('Hp = Hp + 16; if (Hp > HpLim + 16) { exitCode = 9; Hp = Hp - 16; goto out; } Hp = Hp - 16;'))}
  if (${end}) { goto out; }
  ${maybe(exitIf(1, check))}
  x = ${elementLoad('a')}; y = ${elementLoad('b')};
  ${rarely(exitIf(2, search))}
  ${end.includes('ge') ? rarely(fc.constant('if (x == 7) { i = i + 3; goto iteration; }')) : ''}
  ${rarely(fc.constant('if (y == 9) { foreign "C" abs(0); total = total + 1; }'))}
  ${maybe(elementStore)} ${rarely(elementStore)} ${maybe(accumulate)}
  ${rarely(exitIf(3, check))}
  ${maybe(elementLoad('a').chain((text) => fc.oneof(fc.constant(`ahead = ${text};`), cmm`if (${condition}) { ahead = ${text}; ${maybe(elementStore)} } else { ${rarely(elementStore)} ahead = ${text}; total = total + ahead; }`)))}
  ${rarely(copiedTail)}
  ${rarely(fc.constant('bound = word[Sp - 16];'))}
  i = i + ${step};
  goto iteration;
out:
  R1 = (((i * 31 + exitCode) * 31 + total) * 31 + ahead) * 31 + word[Sp - 8];
  jump (word[Sp]) [R1];`,
);

/** The offset of the second array, the length, the bound and the initial total. */
const calls = [
  [12000, 700, 9999, 0],
  [12000, 90, 60, 1n << 40n],
  [0, 41, 9999, -5],
  [8, 300, 280, 100],
  [-24, 70, -1, 3],
  [12000, 5, 9999, 7],
];

const MEMORY_WORDS = 3000;

export const createLoopProgram = (bodies) => `
pragma private_stack;
section "data" { memory: word[${MEMORY_WORDS}]; }
section "data" { loops: ${bodies.map((_, index) => `word loop${index};`).join(' ')} }
${bodies.map((body, index) => `loop${index} {${body}\n}`).join('\n')}

scramble(word seed) {
  word i = 0;
next:
  word[memory + i * 8] = word[memory + i * 8] ^ seed;
  seed = seed * 6364136223846793005 + word[memory + i * 8] + 1442695040888963407;
  seed = seed ^ (seed >> 29);
  i = i + 1;
  if (i < ${MEMORY_WORDS}) { goto next; }
  return (seed);
}

main() {
  word r;
  word k = 0;
  (word hash) = call scramble(1);
next:
  ${calls.map(([gap, ...rest]) => `(r) = call (word[loops + k * 8])(memory + 100, memory + 100 + ${gap}, ${rest.join(', ')}); hash = hash * 31 + r;`).join('\n')}
  (hash) = call scramble(hash);
  foreign "C" printf("%ld %lx\\n", k, hash);
  k = k + 1;
  if (k < ${bodies.length}) { goto next; }
  return (0);
}`;
