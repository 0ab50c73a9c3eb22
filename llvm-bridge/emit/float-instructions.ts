/**
 * Note [Exact NaNs]
 *
 * On x86-64 an arithmetic instruction returns its first NaN operand, quieted, and an invalid operation returns a NaN
 * with the sign bit set. Programs can observe both: in Haskell `round (0 / 0)` is negative. LLVM may return any NaN
 * (LangRef, "Behavior of Floating-Point NaN values"). It folds `x * -1` to a negation, moves negations through products
 * and commutes operands, also those of its constrained intrinsics. So the instructions are inline assembly.
 *
 * LLVM does not vectorise inline assembly, but it vectorises a call whose vector variants are declared. A kernel
 * or a loop therefore calls one small function for each instruction, and `opt` inlines the variants after
 * vectorisation.
 */

import { getLaneType, getVectorType, type Type } from '../../cmm/ir/types';
import type { CodegenOptions } from '../../cmm/options';
import type { FunctionEmitter, VectorExtension } from './builder';
import { formatLlvmType, formatOverloadSuffix } from './syntax';

/** `copy` returns its operand, which LLVM can then neither fold nor combine with another operation. */
export type FloatInstruction = 'add' | 'sub' | 'mul' | 'div' | 'copy';

export const AVX2: VectorExtension = { registerBytes: 32, attribute: ' "target-features"="+avx2"' };

/** Undefined if `options` allow LLVM's own float instructions. */
export function getVectorExtension({ target, features, fastMath }: CodegenOptions): VectorExtension | undefined {
  if (target.architecture !== 'x86_64' || fastMath) return undefined;
  return { registerBytes: features.includes('+avx512f') ? 64 : features.includes('+avx') ? 32 : 16, attribute: '' };
}

const SSE_REGISTER_BYTES = 16;

/** Appends `instruction` and returns the name of its result. */
type AppendInstruction = (instruction: string) => string;

/** `count` lanes of the concatenation of `vectors`, from index `first`. Indices past the end start again at 0. */
function selectLanes(append: AppendInstruction, type: Type, vectors: string[], first: number, count: number): string {
  const mask = Array.from({ length: count }, (_, lane) => `i32 ${(first + lane) % (type.lanes * vectors.length)}`);
  const [low, high = 'poison'] = vectors;
  const vector = formatLlvmType(type);
  return append(`shufflevector ${vector} ${low}, ${vector} ${high}, <${count} x i32> <${mask.join(', ')}>`);
}

/** A vector wider than a register is split, and one narrower than an SSE register is repeated to fill it. */
function emitAssembly(
  append: AppendInstruction,
  instruction: FloatInstruction,
  type: Type,
  args: readonly string[],
  registerBytes: number,
): string {
  if (type.lanes > 1 && (type.bytes > registerBytes || type.bytes < SSE_REGISTER_BYTES)) {
    const part = getVectorType(getLaneType(type), (Math.max(SSE_REGISTER_BYTES, type.bytes / 2) * 8) / type.bits);
    const results = (part.lanes < type.lanes ? [0, part.lanes] : [0]).map((first) => {
      const operands = args.map((arg) => selectLanes(append, type, [arg], first, part.lanes));
      return emitAssembly(append, instruction, part, operands, registerBytes);
    });
    return selectLanes(append, part, results, 0, type.lanes);
  }
  const mnemonic = `${instruction}${type.lanes > 1 ? 'p' : 's'}${type.bits === 32 ? 's' : 'd'}`;
  const arithmetic =
    registerBytes > SSE_REGISTER_BYTES ? `"v${mnemonic} $2, $1, $0", "=x,x,x"` : `"${mnemonic} $2, $0", "=x,0,x"`;
  const assembly = instruction === 'copy' ? '"", "=x,0"' : arithmetic;
  const operands = args.map((arg) => `${formatLlvmType(type)} ${arg}`).join(', ');
  return append(`call ${formatLlvmType(type)} asm ${assembly}(${operands}) nounwind willreturn memory(none)`);
}

/** Defines, once for each module, the function that performs `instruction` on `type`. Returns its name. */
function defineVariant(
  b: FunctionEmitter,
  instruction: FloatInstruction,
  type: Type,
  extension: VectorExtension,
): string {
  const name = `cmmc.${instruction}.${formatOverloadSuffix(type)}.${extension.registerBytes}`;
  b.unit.requireDefinition(name, () => {
    const args = instruction === 'copy' ? ['%a'] : ['%a', '%b'];
    const lines: string[] = [];
    const append: AppendInstruction = (text) => `%v${lines.push(` %v${lines.length + 1} = ${text}`)}`;
    const result = emitAssembly(append, instruction, type, args, extension.registerBytes);
    const parameters = args.map((arg) => `${formatLlvmType(type)} ${arg}`).join(', ');
    const attributes = `#0 alwaysinline speculatable willreturn memory(none)${extension.attribute}`;
    const header = `define internal ${formatLlvmType(type)} @${name}(${parameters}) ${attributes} {`;
    return [header, ...lines, ` ret ${formatLlvmType(type)} ${result}`, '}'].join('\n');
  });
  return name;
}

export function emitFloatInstruction(
  b: FunctionEmitter,
  instruction: FloatInstruction,
  type: Type,
  args: readonly string[],
  extension: VectorExtension,
): string {
  const { registerBytes } = extension;
  if (type.lanes > 1 || !(b.isKernel || b.unit.options.willVectorise))
    return emitAssembly((text) => b.emitValue(text), instruction, type, args, registerBytes);
  const scalar = defineVariant(b, instruction, type, extension);
  const variants: string[] = [];
  for (let lanes = 2; lanes * type.bytes <= registerBytes; lanes *= 2) {
    const variant = defineVariant(b, instruction, getVectorType(type, lanes), extension);
    variants.push(`_ZGV_LLVM_N${lanes}${'v'.repeat(args.length)}_${scalar}(${variant})`);
  }
  const operands = args.map((arg) => `${formatLlvmType(type)} ${arg}`).join(', ');
  return b.emitValue(
    `call ${formatLlvmType(type)} @${scalar}(${operands}) "vector-function-abi-variant"="${variants.join(',')}"`,
  );
}
