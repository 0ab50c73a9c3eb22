/** Cmm that GHC compiles without checking it. GHC's native code generator is the oracle for each result. */
import fc from 'fast-check';
import { CMMC, CMMC_GHC, createGhcProject } from './project';

const ARGUMENT = 5;

/** Each line defines the primop `TEST`. Its other top-level names start with `TEST_`. */
const doubtfulPrograms: Record<string, string> = {
  'can run off its end': 'TEST(W_ x) { if (x > 0) { return (x + 1); } if (x == 0) { return (0); } }',
  'aborts the program': 'TEST(W_ x) { if (x != 0) { return (x); } ccall shutdownHaskellAndExit(1, 0); }',
  'the surplus is passed': 'TEST_f(W_ a) { return (a * 2); } TEST(W_ x) { jump TEST_f(x, 7, 8); }',
  'the others are zero': 'TEST_f(W_ a, W_ b) { return (a * 3); } TEST(W_ x) { jump TEST_f(x); }',
  'it is truncated to bits8': 'TEST_f(I8 a) { return (%sx64(a)); } TEST(W_ x) { jump TEST_f(x + 250); }',
  'it is zero-extended to bits64': 'TEST(W_ x) { W_ r; r = %lobits32(x); return (r + 1); }',
  'an address must be bits64': 'TEST(W_ x) { if (x == 0) { return (W_[%lobits32(x)]); } return (x); }',
  'a register of its own type':
    'TEST_f(W_ a, D_ b) { return (a + %f2i64(b)); } TEST(W_ x) { D_ d; d = %i2f64(x * 10); jump TEST_f(d, x); }',
  'reinterpreted as float64':
    'section "data" { TEST_c: D_ 7.5; } TEST(W_ x) { D_ d; d = W_[TEST_c]; return (%f2i64(d)); }',
  'it is computed as a word': 'TEST(W_ x) { I8 b; W_ r; b = %lobits8(x); r = 100 * b - 1; return (r); }',
  'it is computed as bits32': 'TEST(W_ x) { I32 n; n = %lobits32(x); return (n == x + 0x100000000); }',
  'it is computed as bits64': 'TEST(W_ x) { I8 b; b = %lobits8(x); return (1000 * b); }',
  'this number does not fit': 'TEST(W_ x) { I8 b; b = 300; return (%zx64(b)); }',
  'this call expects 1': 'TEST_f(W_ a) { return (a + 1, 7); } TEST(W_ x) { (W_ r) = call TEST_f(x); return (r); }',
  'this call expects 2':
    'TEST_f(W_ a) { if (a == 0) { return (0, 7); } return (1); } ' +
    'TEST(W_ x) { (W_ r, W_ s) = call TEST_f(x); if (r == 0) { return (s); } return (r); }',
  'but `r` is bits8': 'TEST_f(W_ a) { return (a + 256); } TEST(W_ x) { (I8 r) = call TEST_f(x); return (%zx64(r)); }',
  'passed as written': 'TEST(W_ x) { if (x == 0) { jump stg_ap_v_fast(stg_dummy_ret_closure, 1); } return (x); }',
  'declared again': 'TEST(W_ x) { W_ t; I8 t; t = x + 256; return (%zx64(t)); }',
  'named twice': 'TEST_f(W_ a, W_ a, W_ b) { return (10 * a + b); } TEST(W_ x) { jump TEST_f(1, 2, 3); }',
  'is repeated; every use':
    'TEST(W_ x) { a: x = x + 1; if (x < 8) { goto a; } a: x = x + 10; if (x < 50) { goto a; } return (x); }',
  'the last one applies':
    'TEST(W_ x) { switch [0 .. 9] (x) { case 5: { return (1); } case 5: { return (2); } default: { return (3); } } }',
  'outside the range':
    'TEST(W_ x) { switch [0 .. 5] (x) { case 5: { return (1); } case 9: { return (2); } default: { return (3); } } }',
  'the value is never used': 'TEST(W_ x) { W_ y, z; z = y; return (x); }',
  'did you mean `environs`': 'TEST(W_ environs) { if (environs == 0) { return (environ); } return (1); }',
  'stale if the stack moves':
    'TEST_f(W_ p) { W_[p] = 9; W_[p + 8] = 20; return (); } ' +
    'TEST(W_ x) { W_ p, r; reserve 2 = p { call TEST_f(p); r = W_[p] + W_[p + 8]; } return (r + x); }',
  'must then hold a valid frame':
    'INFO_TABLE_RET(TEST_k, RET_SMALL, W_ info, W_ n) return (W_ r) { return (r + n); } ' +
    'TEST(W_ x) { W_ p, r; reserve 2 = p { W_[p] = 3; push (TEST_k_info, 1) { r = W_[p]; } } return (r); }',
  'points into the middle':
    'section "data" { TEST_c: W_ 1; W_ 2; } TEST_f() { return (); } ' +
    'TEST(W_ x) { P_ p, q; p = TEST_c; q = p + 8; call TEST_f(); return (W_[q]); }',
  'but this is a number':
    'INFO_TABLE_RET(TEST_k, RET_SMALL, W_ info, W_ n, P_ p) return (W_ r) { return (r + n); } ' +
    'TEST(W_ x) { push (TEST_k_info, 1, 0) { return (x); } }',
  'not RET_BIG':
    'INFO_TABLE_RET(TEST_k, RET_BIG, W_ info, W_ n) return (W_ r) { return (r + n); } ' +
    'TEST(W_ x) { push (TEST_k_info, 1) { return (x); } }',
  'but this table declares':
    'INFO_TABLE_CONSTR(TEST_k, 0, 2, 0, CONSTR_0_1, "k", "k") { jump %ENTRY_CODE(Sp(0)) [R1]; } TEST(W_ x) { return (x); }',
  // inc %rbx; jmp *0(%rbp)
  'is data, not code': 'section "text" { TEST_c: bits8[] "\\x48\\xff\\xc3\\xff\\x65"; } TEST(W_ x) { jump TEST_c(x); }',
  // mov %rdi, %rax; ret
  'is not a C function':
    'section "text" { TEST_c: bits8[] "\\x48\\x89\\xf8\\xc3"; } TEST(W_ x) { W_ r; (r) = ccall TEST_c(x); return (r); }',
  'they are ignored': 'TEST(W_ x) { prim %write_barrier(x); return (x); }',
};

/** The line of the first program in the generated file. */
const FIRST_LINE = 2;

/** A project whose `Main` prints the result of each program for `argument`. */
function createProject(programs: readonly string[], argument = ARGUMENT) {
  const names = programs.map((_, index) => `test${index}`);
  const lines = programs.map((program, index) => program.replaceAll('TEST', names[index]));
  return createGhcProject({
    'ops.cmm': `#include "Cmm.h"\n${lines.join('\n')}\n`,
    'Main.hs': [
      '{-# LANGUAGE MagicHash, GHCForeignImportPrim, UnliftedFFITypes #-}',
      'import GHC.Exts',
      ...names.map((name) => `foreign import prim "${name}" ${name} :: Int# -> Int#`),
      `main = mapM_ print [${names.map((name) => `I# (${name} ${argument}#)`).join(', ')}]\n`,
    ].join('\n'),
  });
}

/** Checks that both back ends print what GHC's build prints, and returns cmmc's diagnostics. */
function compareWithGhc(programs: readonly string[]): string {
  const { ghc, attempt, run, path } = createProject(programs);
  ghc('-c Main.hs');
  ghc('-O -c ops.cmm');
  const linkAndRun = (): string[] => {
    ghc('Main.o ops.o -o main');
    return run(path('main'))
      .trimEnd()
      .split('\n')
      .map((result, index) => `${programs[index]} = ${result}`);
  };
  const expected = linkAndRun();
  expect(expected).toHaveLength(programs.length);
  return ['-O0 --cmmc-direct', '-O2 --cmmc-llvm'].map((options) => {
    const { status, stderr } = attempt(CMMC_GHC, `${options} -c ops.cmm`);
    expect(status === 0 ? '' : stderr).toBe('');
    expect(linkAndRun()).toEqual(expected);
    return stderr;
  })[0];
}

test('doubtful Cmm compiles with a warning, and computes what it does under GHC', () => {
  const diagnostics = compareWithGhc(Object.values(doubtfulPrograms)).split('\n');
  const missingWarnings = Object.keys(doubtfulPrograms).filter(
    (text, index) =>
      !diagnostics.some((line) => line.includes(`ops.cmm:${FIRST_LINE + index}:`) && line.includes(text)),
  );
  expect(missingWarnings).toEqual([]);
});

test("the same Cmm is an error with cmmc's runtime", () => {
  const { attempt } = createProject(Object.values(doubtfulPrograms));
  const { stderr } = attempt(CMMC, 'check ops.cmm');
  const acceptedPrograms = Object.values(doubtfulPrograms).filter(
    (_, index) => !new RegExp(`ops\\.cmm:${FIRST_LINE + index}:\\d+: error`).test(stderr),
  );
  expect(acceptedPrograms).toEqual([]);
});

test.each(['--cmmc-direct', '--cmmc-llvm'])('a path that runs off the end aborts: %s', (backEnd) => {
  const { cmmcGhc, attempt, path } = createProject([
    doubtfulPrograms['can run off its end'].replace('x > 0', 'x == 1'),
  ]);
  cmmcGhc(`-O2 ${backEnd} Main.hs ops.cmm -o main`);
  expect(attempt(path('main'))).toEqual({
    status: 'SIGABRT',
    stdout: '',
    stderr: 'main: the Cmm procedure `test0` ran off its end\n',
  });
});

test.each([
  ['is read before anything assigns it', 'TEST(W_ x) { W_ y; if (x == 0) { return (y); } return (1); }'],
  ['must be float32, but this is float64', 'TEST(W_ x) { F_ f; f = 2.5 :: float64; return (%f2i64(f)); }'],
  ['must be bits32, but this is bits64', 'TEST(W_ x) { inferred = %lobits32(x); inferred = x; return (inferred); }'],
])('Cmm that GHC rejects or miscompiles stays an error: %s', (message, program) => {
  const { status, stderr } = createProject([program]).attempt(CMMC, 'check --runtime ghc ops.cmm');
  expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringMatching(`error: .*${message}`) });
});

test('generated mixtures of widths have the low 16 bits that they have under GHC', () => {
  // GHC 9.0.2 emits invalid assembly for a byte plus a constant, so there is no I8.
  const type = fc.constantFrom('I16', 'I32', 'W_');
  const operator = fc.constantFrom('+', '-', '*', '&', '|', '^');
  const { expression } = fc.letrec<{ expression: string }>((tie) => ({
    expression: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(fc.constantFrom('a', 'b', 'c'), fc.nat(127).map(String)),
      fc.tuple(tie('expression'), operator, tie('expression')).map((parts) => `(${parts.join(' ')})`),
    ),
  }));
  // The upper bits of a widened value are unspecified under GHC, and these operators carry none into the low bits.
  const program = fc
    .tuple(fc.array(type, { minLength: 5, maxLength: 5 }), expression, expression, fc.boolean())
    .map(
      ([[a, b, c, parameter, result], first, second, hasSurplus]) =>
        `TEST_f(${parameter} p) { return (p + 1); } ` +
        `TEST(W_ x) { ${a} a; ${b} b; ${c} c; a = x * 1234567; b = x - 77; c = a + b; a = ${first}; ` +
        `(${result} r) = call TEST_f(${second}${hasSurplus ? ', c' : ''}); return (%zx64(%lobits16(r + a))); }`,
    );
  compareWithGhc(fc.sample(program, { seed: 1, numRuns: 100 }));
});
