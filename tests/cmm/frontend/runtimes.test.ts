import { buildProgram, createSuccessResult, writeSource } from '../../rts/build';

const stream = `
  constructor Cons = 1 (head, tail);
  constructor Int = 0 (word value);
  thunk from [word n] { number = new Int(n), rest = new from(n + 1), list = new Cons(number, rest); return (list); }
  thunk naturals { first = new from(0); list = eval first; return (list); }`;

const constants = Array.from({ length: 20 }, (_, index) => `constant${index}`);

/** It has more CAFs than one of GHC's reference tables holds, a function with a slow entry, and a deep stack. */
const sums = `${stream}
  ${constants.map((name) => `thunk ${name} { foreign "C" putchar(46); one = new Int(1); return (one); }`).join('\n')}
  function add [word k] (x, float64 d, word sum) {
    ${['x', ...constants].map((name) => `v = eval ${name}; (n) = unpack Int(v); sum = sum + n;`).join('\n')}
    result = new Int(sum + k + %f2i_word(d));
    return (result);
  }
  function total(f, xs, word count) {
    if (count == 0) { return (0); }
    list = eval xs;
    (x, rest) = unpack Cons(list);
    (g) = call stg_ap_p_fast(f, x);
    (h) = call stg_ap_d_fast(g, 3);
    (y) = call stg_ap_n_fast(h, 2);
    (n) = unpack Int(y);
    if (count % 5000 == 0) { foreign "C" performMajorGC() "safe"; }
    (m) = call total(f, rest, count - 1);
    return (m + n);
  }
  main() { f = new add(5); (sum) = call total(f, naturals, 20000); foreign "C" printf(" %ld", sum); return (0); }`;

const walk = `${stream}
  main() {
    list = naturals;
    count = 0;
  next:
    list = eval list;
    (x, list) = unpack Cons(list);
    count = count + 1;
    if (count < 3000000) goto next;
    (n) = unpack Int(x);
    foreign "C" printf("%ld", n);
    return (0);
  }`;

describe.each(['cmmc', 'ghc'])("closures under %s's runtime", (runtime) => {
  test('live CAFs, partial applications and frames survive collections', async () => {
    const run = await buildProgram([writeSource(sums)], { runtime, direct: true });
    expect(await run('+RTS -A64k')).toEqual(
      createSuccessResult(`${'.'.repeat(20)} ${(19999 * 20000) / 2 + 30 * 20000}`),
    );
  });

  test('a CAF that no code can reach again is collected', async () => {
    const run = await buildProgram([writeSource(walk)], { runtime, direct: true });
    expect(await run('+RTS -M24m')).toEqual(createSuccessResult('2999999'));
  });
});
