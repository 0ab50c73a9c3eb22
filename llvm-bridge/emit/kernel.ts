/**
 * A loop's kernel as a C function. A portable x86-64 build has two versions, and selects the AVX2 one at run time if
 * supported.
 */
import type { Proc } from '../../cmm/ir/ir';
import { getProcEntry } from '../../cmm/ir/traverse';
import { AVX2 } from './float-instructions';
import { emitKernelBody } from './function';
import { formatGlobalName } from './syntax';
import { formatLinkage, type ModuleEmitter } from './unit';

/** The suffixes of a kernel's versions. */
export const KERNEL_VERSION_SUFFIXES = { baseline: '.sse2', wide: '.avx2' } as const;

/**
 * `level` is 0 until CPUID has been queried, then 1, or 2 with AVX2. Racing threads store the same value.
 * AVX2 needs OSXSAVE and AVX in leaf 1, the SSE and AVX states enabled in XCR0, and its own bit in leaf 7. Leaf 0
 * returns the highest leaf: above it, Intel processors return the data of that highest leaf.
 */
const AVX2_DETECTION_IR = `@cmmc.level = internal global i32 0
define internal i32 @cmmc.detect() #0 cold noinline {
 %one = call {i32, i32, i32, i32} asm "cpuid", "={ax},={bx},={cx},={dx},0,2"(i32 1, i32 0)
 %ecx = extractvalue {i32, i32, i32, i32} %one, 2
 %avx = and i32 %ecx, 402653184
 %saved = icmp eq i32 %avx, 402653184
 %zero = call {i32, i32, i32, i32} asm "cpuid", "={ax},={bx},={cx},={dx},0,2"(i32 0, i32 0)
 %highest = extractvalue {i32, i32, i32, i32} %zero, 0
 %hasLeaf7 = icmp uge i32 %highest, 7
 %candidate = and i1 %saved, %hasLeaf7
 br i1 %candidate, label %ask, label %done
ask:
 %xcr = call {i32, i32} asm sideeffect "xgetbv", "={ax},={dx},{cx}"(i32 0)
 %states = extractvalue {i32, i32} %xcr, 0
 %both = and i32 %states, 6
 %seven = call {i32, i32, i32, i32} asm "cpuid", "={ax},={bx},={cx},={dx},0,2"(i32 7, i32 0)
 %ebx = extractvalue {i32, i32, i32, i32} %seven, 1
 %avx2 = and i32 %ebx, 32
 %all = or i32 %both, %avx2
 %usable = icmp eq i32 %all, 38
 %found = select i1 %usable, i32 2, i32 1
 br label %done
done:
 %level = phi i32 [1, %0], [%found, %ask]
 store atomic i32 %level, ptr @cmmc.level monotonic, align 4
 ret i32 %level
}`;

export function emitKernel(proc: Proc, unit: ModuleEmitter): string {
  const { target, cpu, features } = unit.options;
  const { symbol } = getProcEntry(proc);
  const body = emitKernelBody(proc, unit);
  const define = (scope: string, name: string, rest: string): string =>
    `define ${scope} void ${name}(ptr %BaseReg) #0${rest}`;
  const defineEntry = (rest: string): string =>
    define(formatLinkage(symbol, 'internal'), unit.defineSymbol(symbol), rest);
  const isCpuSpecified = cpu !== undefined || features.includes('+avx2') || features.includes('-avx2');
  if (target.architecture !== 'x86_64' || isCpuSpecified) return defineEntry(body);

  const [baseline, wide] = [KERNEL_VERSION_SUFFIXES.baseline, KERNEL_VERSION_SUFFIXES.wide].map((suffix) =>
    formatGlobalName(symbol.name + suffix),
  );
  const dispatcher = `start:
 %known = load atomic i32, ptr @cmmc.level monotonic, align 4
 %first = icmp eq i32 %known, 0
 br i1 %first, label %ask, label %go
ask:
 %asked = call i32 ${unit.requireDefinition('cmmc.detect', () => AVX2_DETECTION_IR)}()
 br label %go
go:
 %level = phi i32 [%known, %start], [%asked, %ask]
 %has = icmp eq i32 %level, 2
 br i1 %has, label %wide, label %baseline
wide:
 tail call void ${wide}(ptr %BaseReg)
 ret void
baseline:
 tail call void ${baseline}(ptr %BaseReg)
 ret void`;
  return [
    define('internal', baseline, body),
    define('internal', wide, emitKernelBody(proc, unit, AVX2)),
    defineEntry(` {\n${dispatcher}\n}`),
  ].join('\n');
}
