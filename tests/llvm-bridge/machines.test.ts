import { checkLlvmDiagnostics } from '../../llvm-bridge/tool-diagnostics';
import {
  compileAndRun,
  compileText,
  createSettings,
  debianPins,
  linkObjects,
  runLlvmTool,
  writeTemporaryFile,
} from '../harness/building';
import { executeProgram } from '../harness/programs';

const range = (count) => Array.from({ length: count }, (_, index) => index);

describe('spills', () => {
  /** Keeps `count` vectors of 64 bytes alive across a call, and exits with 0 if they all survive. */
  const createSpillProgram = (count) => `
    section "data" { room: bits64[${count * 8}]; }
    main() {
      word i = 0;
    fill:
      bits64[room + i * 8] = %zx64(i); i = i + 1;
      if (i < ${count * 8}) { goto fill; }
      ${range(count)
        .map((n) => `bits64x8 v${n} = bits64x8[room + ${n * 64}];`)
        .join(' ')}
      foreign "C" memset(room, 0, ${count * 64});
      ${range(count)
        .map((n) => `bits64x8[room + ${n * 64}] = v${n};`)
        .join(' ')}
    check:
      i = i - 1;
      if (bits64[room + i * 8] != %zx64(i)) { return (1); }
      if (i != 0) { goto check; }
      return (0);
    }`;

  test.each(['aarch64', 'armv7', 'riscv64', 's390x'])(
    'beyond the reserved C stack are rejected on %s',
    async (target) => {
      const settings = createSettings({ target, level: 0 });
      await expect(compileText(createSpillProgram(target === 'armv7' ? 140 : 270), settings)).rejects.toThrow(
        /main` needs (\d+|too many) bytes of C stack/,
      );
    },
  );

  test.each([
    ['aarch64', 200],
    ['armv7', 100],
    ['riscv64', 100],
    ['s390x', 100],
    ['x86_64', 300],
  ])('that fit are correct on %s', async (target, count) => {
    expect(await compileAndRun(createSpillProgram(count), createSettings({ target, level: 0 }))).toMatchObject({
      status: 0,
    });
  });

  test.each(debianPins)('of wide registers preserve Sp on LLVM $version', async ({ version }) => {
    const settings = createSettings({ cpu: 'native', llvmVersion: version });
    const object = await compileText(createSpillProgram(40), settings);
    expect(await executeProgram(await linkObjects([object], createSettings({})), [], settings)).toMatchObject({
      status: 0,
    });
  });

  test.each(debianPins)('of SVE registers count at their largest size on LLVM $version', (pin) => {
    const layout = (slots) => `Function: f\n${`Offset: [SP], Type: Spill, Align: 16, Size: ${slots}\n`.repeat(33)}`;
    const settings = createSettings({ target: 'aarch64', features: '+sve' });
    expect(() => checkLlvmDiagnostics(layout(pin.marksScalableSlots ? 'vscale x 16' : '16'), settings, pin)).toThrow(
      '8448 bytes',
    );
    expect(() => checkLlvmDiagnostics(layout('8'), settings, pin)).not.toThrow();
  });
});

test('code for different processors agrees on wide vectors', async () => {
  const callee = `
    mix(bits32x16 a, float64 d, bits32x8 b, float64 e) { return (b + b, d - e, a + a); }`;
  const caller = `
    import mix;
    main() {
      (bits32x8 b, float64 d, bits32x16 a) = call mix(%broadcast_bits32x16(3), 5.0::float64, %broadcast_bits32x8(4), 1.5::float64);
      foreign "C" printf("%d %.1f %d", %extract(b, 7), d, %extract(a, 15));
      return (0);
    }`;
  const [baseline, native] = [createSettings({}), createSettings({ cpu: 'native' })];
  for (const [first, second] of [
    [baseline, native],
    [native, baseline],
  ]) {
    const executable = await linkObjects(
      [await compileText(callee, first), await compileText(caller, second)],
      baseline,
    );
    expect((await executeProgram(executable, [], baseline)).stdout).toBe('8 3.5 6');
  }
});

test.each([0, 2])('big-endian AArch64 runs without a C library at -O%d', async (level) => {
  const program = `
    section "data" { text: bits32 0x62696720; bits32 0x656e6469; bits32 0x616e210a; bits32 0; }
    tabled_info table { bits32 2; bits32 3; bits64 0; } { jump tabled_info []; }
    same(float64 d, bits8x16 v, bits32x4 w) { return (w, v, d); }
    section "data" { unknown: word same; }
    main() {
      (bits32x4 w, bits8x16 v, float64 d) = call (word[unknown])(2.0::float64, bits8x16[text], bits32x4[text]);
      word i = 0;
    next:
      foreign "C" putchar(%zx32(%extract(v, i)));
      i = i + 1;
      if (i < 12) { goto next; }
      if (%extract(w, 0) != 0x62696720) { return (1); }
      return (%zx64(bits32[tabled_info - 16]) * 10 + %zx64(bits32[tabled_info - 12]) + %f2i64(d));
    }`;
  expect(await compileAndRun(program, createSettings({ target: 'aarch64_be', level }))).toMatchObject({
    status: 25,
    stdout: 'big endian!\n',
  });
});

describe('SVE', () => {
  const runWithVectorLength = async (bits, executable, settings) =>
    (await executeProgram(executable, [], settings, { QEMU_CPU: `max,sve-default-vector-length=${bits / 8}` })).stdout;

  const program = `
    section "data" { xs: bits32[1003]; }
    step(word array, word length) {
      bits32 sum = 0;
      word i = 0;
    next:
      if (%ge(i, length)) { return (sum); }
      bits32 x = bits32[array + i * 4] * 3 + %lobits32(i);
      bits32[array + i * 4] = x;
      sum = sum + x;
      i = i + 1;
      goto next;
    }
    main() {
      (first) = call step(xs, 1003);
      (second) = call step(xs, 1001);
      (word bytes) = foreign "C" $"llvm.aarch64.sve.cntb(i32) -> i64"(31);
      (word chosen) = foreign "C" $"llvm.aarch64.sve.uaddv.nxv4i32(<vscale x 4 x i1>, <vscale x 4 x i32>) -> i64"(bits32x4[xs], bits32x4[xs + 4]);
      foreign "C" printf("%d %d %ld %ld", first, second, chosen, bytes * 8);
      return (0);
    }`;

  test.each(['+sve', '+sve2'])('%s gives the same results at every vector length', async (features) => {
    const settings = createSettings({ target: 'aarch64', features });
    expect((await compileText(program, settings, 'asm')).toString()).toMatch(/\tst(1w|r)\t\{? ?z\d+/);
    const executable = await linkObjects([await compileText(program, settings)], settings);
    for (const bits of [128, 512, 2048])
      expect(await runWithVectorLength(bits, executable, settings)).toBe(
        `${(1003 * 1002) / 2} ${2 * 1001 * 1000} ${8 + 12 + 16} ${bits}`,
      );
  });

  const [mask, lanes] = ['*<vscale x 4 x i1>', '*<vscale x 4 x i32>'];
  const intrinsicLoop = `
    section "bss" { active: bits8[256]; }
    section "bss" { z: bits8[256]; }
    section "bss" { xs: bits32[200]; }
    main() {
      (word step) = foreign "C" $"llvm.aarch64.sve.cntw(i32) -> i64"(31);
      word i = 0;
      word sum = 0;
    next:
      foreign "C" $"llvm.aarch64.sve.whilelo.nxv4i1.i64(i64, i64) -> ${mask}"(i, 101, active);
      foreign "C" $"llvm.aarch64.sve.index.nxv4i32(i32, i32) -> ${lanes}"(i, 1, z);
      foreign "C" $"llvm.aarch64.sve.mul.nxv4i32(${mask}, ${lanes}, ${lanes}) -> ${lanes}"(active, z, z, z);
      foreign "C" $"llvm.aarch64.sve.st1.nxv4i32(${lanes}, ${mask}, ptr)"(z, active, xs + i * 4);
      (word part) = foreign "C" $"llvm.aarch64.sve.uaddv.nxv4i32(${mask}, ${lanes})"(active, z);
      sum = sum + part;
      i = i + step;
      if (i < 101) { goto next; }
      foreign "C" printf("%ld %d %d %ld", sum, bits32[xs + 400], bits32[xs + 404], step * 32);
      return (0);
    }`;

  test.each(debianPins)('a loop of intrinsics uses full registers at every length on LLVM $version', async (pin) => {
    const settings = createSettings({ target: 'aarch64', features: '+sve', llvmVersion: pin.version });
    const executable = await linkObjects(
      [await compileText(intrinsicLoop, settings)],
      createSettings({ target: 'aarch64' }),
    );
    for (const bits of [128, 512, 2048])
      expect(await runWithVectorLength(bits, executable, settings)).toBe(`${(100 * 101 * 201) / 6} 10000 0 ${bits}`);
  });
});

describe('intrinsics', () => {
  const createCaller = (call) => `f(bits32 x, bits32x4 v) { (bits32 r) = foreign "C" ${call}; return (r); }`;

  test.each(debianPins)('an invalid call is an input error on LLVM $version', async ({ version }) => {
    for (const [call, message] of [
      ['llvm.ctpop.i32(x, x)', 'LLVM rejects this call of `llvm.ctpop'],
      ['llvm.aarch64.crc32w(x, x)', 'no instruction for `llvm.aarch64.crc32w`'],
      ['$"llvm.ctpop.i32(token)"(x)', 'no type that can hold `token`'],
      ['$"llvm.sadd.with.overflow.i32(i32, i32) -> {i32, i1}"(x, x)', 'it returns 2 results, but this call expects 1'],
      ['$"llvm.aarch64.sve.cntp.nxv4i1(<vscale x 4 x i1>, <vscale x 4 x i1>) -> i64"(v, v)', '--features'],
      ['$"llvm.sqrt.f64(double) -> double"(x)', 'i32 does not convert to double'],
    ]) {
      await expect(
        compileText(createCaller(call), createSettings({ target: 'aarch64', llvmVersion: version })),
      ).rejects.toMatchObject({
        diagnostics: [{ cause: 'input', message: expect.stringContaining(message) }],
      });
    }
  });
});

describe('--vector-library', () => {
  const program = `
    section "data" { xs: float64[100]; }
    wave(word array, word length) {
      word i = 0;
    next:
      if (%ge(i, length)) { return (); }
      (float64 s) = prim %sin64(float64[array + i * 8]);
      (float64 e) = prim %exp64(s);
      float64[array + i * 8] = e;
      i = i + 1;
      goto next;
    }
    main() { call wave(xs, 100); call wave(xs, 100); foreign "C" printf("%.6f", float64[xs + 400]); return (0); }`;

  test.each([
    ['aarch64', 'armpl', /armpl_vsinq_f64.*armpl_vexpq_f64/s],
    ['aarch64', 'sleef', /_ZGVnN2v_sin.*_ZGVnN2v_exp/s],
    ['aarch64', 'libmvec', /_ZGVnN2v_sin.*_ZGVnN2v_exp/s],
  ])('%s calls %s', async (target, vectorLibrary, calls) => {
    expect(
      (await compileText(program, createSettings({ target, vectorLibrary, fastMath: true }), 'asm')).toString(),
    ).toMatch(calls);
  });

  test.each(debianPins)('x86-64 runs with libmvec on LLVM $version', async ({ version }) => {
    const settings = createSettings({ vectorLibrary: 'libmvec', fastMath: true, llvmVersion: version });
    const object = await compileText(program, settings);
    expect(await runLlvmTool('llvm-nm', writeTemporaryFile(object))).toContain('_ZGVbN2v_sin');
    expect((await executeProgram(await linkObjects([object], settings), [], settings)).stdout).toBe(
      Math.exp(Math.sin(1)).toFixed(6),
    );
  });
});
