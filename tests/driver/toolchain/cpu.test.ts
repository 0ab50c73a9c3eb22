import { aarch64, findTarget, s390x, targets, x86_64 } from '../../../cmm/target';
import { resolveCpuFeatures } from '../../../driver/toolchain/cpu';
import { requireToolchain } from '../../../llvm-bridge/toolchain';
import { runProcess } from '../../../support/process';
import { compileText, createSettings } from '../../harness/building';

const llc = async (args, input) =>
  runProcess((await requireToolchain({ llvmVersion: undefined, allowUnpinned: false })).tool('llc'), args, { input });

/** For each feature, a function's body, and an instruction that LLVM makes of it only with that feature. */
const probes = {
  x86_64: {
    popcnt: ['%r = call i64 @llvm.ctpop.i64(i64 %x)\n store i64 %r, ptr %p', 'popcnt'],
    lzcnt: ['%r = call i64 @llvm.ctlz.i64(i64 %x, i1 0)\n store i64 %r, ptr %p', 'lzcnt'],
    bmi: [
      '%y = load i64, ptr %p\n %n = xor i64 %x, -1\n %r = and i64 %n, %y\n store volatile i64 %r, ptr null',
      'andn',
    ],
    bmi2: ['%r = shl i64 77, %x\n store i64 %r, ptr %p', 'shlx'],
    avx: ['%v = load <8 x float>, ptr %p\n %r = fadd <8 x float> %v, %v\n store <8 x float> %r, ptr %p', 'vaddps'],
    avx2: ['%v = load <8 x i32>, ptr %p\n %r = shl <8 x i32> %v, %v\n store <8 x i32> %r, ptr %p', 'vpsllvd'],
    avx512dq: ['%v = load <8 x i64>, ptr %p\n %r = mul <8 x i64> %v, %v\n store <8 x i64> %r, ptr %p', 'vpmullq'],
  },
  aarch64: {
    lse: ['%r = atomicrmw add ptr %p, i64 %x seq_cst', 'ldaddal'],
    sve: ['%r = call i64 @llvm.vscale.i64()\n store i64 %r, ptr %p', 'rdvl|cnt[bhwd]'],
  },
};

test.each([x86_64, aarch64])(
  'each feature given to a processor of $name is one that LLVM uses on it',
  async (target) => {
    const triple = `-mtriple=${target.name}`;
    const { stderr } = await llc([triple, '-mcpu=help'], '');
    const names = [...stderr.matchAll(/^ +(\S+) +- Select the/gm)].map(([, name]) => name);
    const cases = names.flatMap((cpu) =>
      Object.entries(probes[target.architecture])
        .filter(([feature]) => resolveCpuFeatures(target, cpu, []).includes(`+${feature}`))
        .map(([feature, [body, instruction]]) => ({ cpu, feature, body, instruction })),
    );
    expect(cases.length).toBeGreaterThan(50);
    const ir = cases.map(
      ({ cpu, body }, index) =>
        `define void @f${index}(ptr %p, i64 %x) "target-cpu"="${cpu}" {\n ${body}\n ret void\n}`,
    );
    const finished = await llc([triple], ir.join('\n'));
    expect(finished.stderr).toBe('');
    const functions = finished.stdout
      .toString()
      .split(/^f\d+:/m)
      .slice(1);
    const wrong = cases.filter(({ instruction }, index) => !new RegExp(`\t(${instruction})`).test(functions[index]));
    expect(wrong.map(({ cpu, feature }) => `${cpu} ${feature}`)).toEqual([]);
  },
);

test('the native processor has what the C compiler finds in it', async () => {
  const macros = (await runProcess('gcc', ['-march=native', '-dM', '-E', '-x', 'c', '-'])).stdout.toString();
  const features = resolveCpuFeatures(x86_64, 'native', []);
  for (const name of ['sse4.2', 'popcnt', 'lzcnt', 'bmi', 'bmi2', 'fma', 'avx', 'avx2', 'avx512f', 'avx512vl'])
    expect([name, features.includes(`+${name}`)]).toEqual([
      name,
      macros.includes(` __${name.toUpperCase().replace('.', '_')}__ `),
    ]);
  expect(() => resolveCpuFeatures(s390x, 'native', [])).toThrow('cannot run s390x');
});

test('changes apply from left to right, with what they imply', () => {
  expect(resolveCpuFeatures(x86_64, undefined, [])).toEqual([]);
  expect(resolveCpuFeatures(x86_64, undefined, ['+avx2'])).toEqual(expect.arrayContaining(['+avx', '+sse4.1']));
  expect(resolveCpuFeatures(x86_64, 'x86-64-v4', ['-avx'])).toEqual(
    expect.arrayContaining(['-avx2', '-avx512vl', '-fma', '+bmi2']),
  );
  expect(resolveCpuFeatures(x86_64, 'x86-64-v2', ['-avx', '+avx2'])).not.toContain('-avx');
  expect(resolveCpuFeatures(aarch64, undefined, ['+v9.2a', '+constructor'])).toContain('+lse');
});

test.each([
  ['x86_64-pc-linux-gnu', 'x86_64-linux-gnu'],
  ['aarch64-unknown-linux-gnu', 'aarch64-linux-gnu'],
  ['armv7-unknown-linux-gnueabihf', 'arm-linux-gnueabihf'],
  ['thumbv7-none-linux-gnueabihf', 'thumbv7-linux-gnueabihf'],
  ['i386-linux-gnu', 'i686-linux-gnu'],
  ['riscv64gc-unknown-linux-gnu', 'riscv64-linux-gnu'],
  ['s390x-ibm-linux', 's390x-linux-gnu'],
  ['arm64-apple-macosx14.0', 'aarch64-apple-darwin'],
  ['x86_64-pc-windows-gnu', 'x86_64-w64-mingw32'],
  ['arm-linux-gnueabi', undefined],
  ['x86_64-linux-gnux32', undefined],
  ['powerpc64le-linux-gnu', undefined],
  ...targets.map(({ name }) => [name, name]),
])('%s names %s', (triple, name) => expect(findTarget(triple)?.name).toBe(name));

test.each([
  [{ cpu: 'pentium9' }, 'no processor "pentium9"'],
  [{ features: '+avx9' }, 'no feature "avx9"'],
])('%o is rejected, also where the direct back end compiles everything', async (options, message) => {
  await expect(compileText('f() { return (); }', createSettings({ ...options, llvm: false }))).rejects.toThrow(message);
});
