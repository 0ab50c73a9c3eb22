/** Register allocation, calls, switches and branches, on programs whose expected results the tests compute. */
import { addLocal, assign, load, register, store } from '../../cmm/ir/construct';
import { Sp } from '../../cmm/ir/registers';
import { bits64 } from '../../cmm/ir/types';
import { compileDirect, getUnsupportedReason, tryCompileDirect } from '../../direct/compile';
import { lowerText } from '../harness/programs';
import { createCodeOptions, directTargets, runModule } from './native';

const createRange = (count) => [...Array(count).keys()];
const repeatLines = (count, line) => createRange(count).map(line).join('\n');
const formatOutput = (value) => `word[R1] = ${value}; R1 = R1 + 8;`;
const formatProcedure = (body, name = 'start') => `${name} { ${body} jump (word[Sp]) [R1]; }`;

describe.each(directTargets)('$name', (target) => {
  const options = createCodeOptions(target);
  const parseModule = (text, overrides = {}) => lowerText('test.cmm', text, { ...options, ...overrides });
  const runSource = (text, overrides = {}) =>
    runModule(parseModule(text, overrides), { ...options, ...overrides }).map(Number);

  test.each([3, 9, 40])('%i words and as many floats are rotated in a loop that calls C', (count) => {
    const rotate = (name) =>
      `${name}t = ${name}0; ${repeatLines(count - 1, (i) => `${name}${i} = ${name}${i + 1};`)} ${name}${count - 1} = ${name}t;`;
    const text = formatProcedure(`
      ${repeatLines(count, (i) => `word w${i} = ${i}; float64 x${i} = ${100 + i}.0;`)}
      word round = 0;
    again:
      ${rotate('w')} ${rotate('x')}
      if (round == 2) { (word ignored) = foreign "C" checksum(0); }
      round = round + 1;
      if (round < 5) { goto again; }
      ${repeatLines(count, (i) => formatOutput(`w${i}`) + formatOutput(`%f2i64(x${i})`))}`);
    expect(runSource(text)).toEqual(createRange(count).flatMap((i) => [(i + 5) % count, 100 + ((i + 5) % count)]));
  });

  test('general and float argument registers are permuted in a jump', () => {
    const text = `
      start { R2 = 2; R3 = 3; R4 = 4; R5 = 5; R6 = 6; R7 = 7; D1 = 1.0; D2 = 2.0; D6 = 6.0; jump swap [R1, R2, R3, R4, R5, R6, R7, D1, D2, D6]; }
      swap {
        word a = R2; word b = R3; word c = R4; word d = R7; float64 x = D1; float64 y = D6;
        R2 = b; R3 = c; R4 = a; R7 = R6 << R2; R6 = d / R3; D1 = D2; D6 = x; D2 = y;
        jump show [R1, R2, R3, R4, R5, R6, R7, D1, D2, D6];
      }
      ${formatProcedure(['R2', 'R3', 'R4', 'R5', 'R6', 'R7', '%f2i64(D1)', '%f2i64(D2)', '%f2i64(D6)'].map(formatOutput).join(''), 'show')}`;
    expect(runSource(text)).toEqual([3, 4, 2, 5, 1, 48, 2, 6, 1]);
  });

  test('a spilled value is combined with an indexed load or a pooled constant', () => {
    const text = `
      section "data" { squares: word 0; word 1; word 4; word 9; }
      ${formatProcedure(`
        ${repeatLines(12, (i) => `word w${i} = word[squares + 8] + ${i};`)}
        float64 f = %i2f64(w3);
        (word zero) = foreign "C" checksum(0);
        ${repeatLines(12, (i) => formatOutput(`w${i} ^ word[squares + (zero + 3) * 8]`))}
        ${formatOutput('%f2i64(f * 2.5)')}`)}`;
    expect(runSource(text)).toEqual([...createRange(12).map((i) => (i + 1) ^ 9), 10]);
  });

  test.each([0, 1, 5, 6, 8, 9, 12])('a variadic call with %i pairs of arguments', (pairs) => {
    // Without the instruction, a fused multiply-add is a call inside the call.
    const args = createRange(pairs).map(
      (i) => `, one + ${i}, ${i % 2 ? `%fmadd(two, two, ${i}.0)` : `${4 + i}.0::float64`}`,
    );
    const text = formatProcedure(`
      word one = 1; float64 two = 2.0; word callee = checksum;
      (word direct) = foreign "C" checksum(${pairs}${args.join('')});
      (word indirect) = foreign "C" (callee)(${pairs}${args.join('')});
      ${formatOutput('direct')} ${formatOutput('indirect')}`);
    const expected = createRange(pairs).reduce((sum, i) => (sum * 3 + 1 + i) * 3 + 4 + i, 0);
    expect(runSource(text)).toEqual([expected, expected]);
  });

  const caseSets = {
    few: [1n, 2n],
    dense: createRange(9).map(BigInt),
    holes: [2n, 3n, 5n, 6n, 9n, 10n],
    negative: createRange(8).map((i) => BigInt(i - 5)),
    clusters: [...createRange(7), ...createRange(7).map((i) => 5000 + i), 1e6].map(BigInt),
    extreme: [
      ...createRange(6).map((i) => BigInt(i) - 2n ** 63n),
      ...createRange(6).map((i) => 2n ** 63n - 6n + BigInt(i)),
    ],
  };

  test.each([{}, { harden: true, pic: true }])('switches, with cases that loop back: %o', (overrides) => {
    const [texts, data, expected] = [[], [], []];
    for (const [setName, values] of Object.entries(caseSets)) {
      for (const hasDefault of [true, false]) {
        const name = `${setName}_${hasDefault}`;
        const probes = hasDefault
          ? values.flatMap((value) => [value - 1n, value, value + 1n]).map((v) => BigInt.asIntN(64, v))
          : values;
        data.push(`section "data" { ${name}: ${probes.map((value) => `word ${value};`).join(' ')} }`);
        const cases = values.map(
          (value, i) =>
            `case ${value}: { ${i % 3 === 2 ? `goto ${name}_next;` : `${formatOutput(i)} goto ${name}_next;`} }`,
        );
        texts.push(`
          at = ${name};
        ${name}_next:
          if (at == ${name} + ${8 * probes.length}) { goto ${name}_done; }
          value = word[at];
          (word ignored_${name}) = foreign "C" checksum(0);
          at = at + 8;
          switch (value) { ${cases.join('\n')} ${hasDefault ? `default: { ${formatOutput(-1)} goto ${name}_next; }` : ''} }
        ${name}_done:`);
        expected.push(...probes.map((probe) => values.indexOf(probe)).filter((index) => index % 3 !== 2));
      }
    }
    expect(runSource(data.join('\n') + formatProcedure(`word at; word value; ${texts.join('\n')}`), overrides)).toEqual(
      expected,
    );
  });

  test('branches are correct at every distance near the range limit of their short forms', () => {
    // These take three and four bytes on x86-64, and a test of one bit reaches 8192 instructions on AArch64.
    const fillers = [
      ...createRange(24).flatMap((i) => createRange(3).map((j) => [24 + i, j])),
      ...createRange(6).map((i) => [8187 + i, 0]),
    ];
    const loops = fillers.map(
      ([ones, twos], i) => `
      round = 0;
    again${i}:
      round = round + 1;
      if ((round & 2) == 0) { ${'sum = sum + 1;'.repeat(ones)} ${'sum = sum + 2;'.repeat(twos)} }
      if ((round & 4) == 0) { goto again${i}; }
      ${formatOutput('sum')} sum = 0;`,
    );
    expect(runSource(formatProcedure(`word round; word sum = 0; ${loops.join('')}`))).toEqual(
      fillers.map(([ones, twos]) => 2 * (ones + 2 * twos)),
    );
  });

  const formatHighPressureProc = (count, groups) =>
    formatProcedure(
      repeatLines(
        groups,
        (group) =>
          `${repeatLines(count, (i) => `word v${group}_${i} = word[Sp - 8] + ${i};`)} ${repeatLines(count, (i) => formatOutput(`v${group}_${i}`))}`,
      ),
    );

  test('slots are reused, up to the last that the runtime reserves', () => {
    const text = formatHighPressureProc(2040, 2);
    expect(getUnsupportedReason(parseModule(text).procs[0], options)).toBeUndefined();
    expect(runSource(text)).toEqual([...createRange(2040), ...createRange(2040)]);
  });

  test('a procedure that needs more slots lowers the C stack pointer, at each of its entries', () => {
    const count = 5001;
    const text = `
      section "data" { place: word bounce; }
      unchecked bounce() { return (); }
      unchecked spread(word out) {
        word round = 0;
      again:
        word callee = word[place];
        ${repeatLines(count, (i) => `word v${i} = word[place] - bounce + ${i};`)}
        (word misalignment) = foreign "C" checksum(0);
        ${repeatLines(count, (i) => `word[out] = v${i} + misalignment; out = out + 8;`)}
        if (round == 0) { call (callee)(); }
        round = round + 1;
        if (round < 3) { goto again; }
        return (out);
      }
      start { jump spread [R1]; }`;
    expect(runSource(text)).toEqual([0, 1, 2].flatMap(() => createRange(count)));
  });

  test('a procedure that needs more than a megabyte of slots is rejected', () => {
    const module = parseModule(formatProcedure(''));
    const [proc] = module.procs;
    const locals = createRange(131_100).map((i) => addLocal(proc, `v${i}`, bits64));
    const stackPointer = register(bits64, Sp);
    proc.blocks[0].body = [
      ...locals.map((local) => assign(local, load(bits64, stackPointer))),
      ...locals.map((local) => store(stackPointer, local)),
    ];
    expect(getUnsupportedReason(proc, options)).toBe('it keeps more than 131072 values on the C stack at once');
    expect(() => compileDirect(module, options)).toThrow(/`start` needs LLVM: it keeps more than/);
  });

  test.each([
    ['a local', 'bits32x4 v = bits32x4[R1]; bits32x4[R1 + 16] = v;', 'vectors'],
    ['a copy', 'bits32x4[R1] = bits32x4[R1 + 16];', 'vectors'],
    ['a lane', 'R1 = R1 + %zx64(%extract(bits32x4[R1], 1));', 'vectors'],
    ['a register', 'XMM1 = XMM2;', 'vectors'],
    ['a register passed on', 'if (R1 == 0) { jump start [XMM1]; }', 'vectors'],
    ['a pair', '(word a, word b) = prim %load_pair(R1);', 'double-word atomics'],
  ])('the support check and the compilation report the same reason: %s', (_, body, reason) => {
    const module = parseModule(formatProcedure(body));
    expect(getUnsupportedReason(module.procs[0], options)).toBe(`it uses ${reason}`);
    expect(tryCompileDirect(module, options)).toBe(`\`start\` needs LLVM: it uses ${reason}`);
  });
});
