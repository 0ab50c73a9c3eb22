/** Recognises the messages of `opt` and `llc` which indicate that a program cannot be compiled correctly. */
import { createInputError, type Diagnostic, DiagnosticError } from '../cmm/diagnostic';
import type { CodegenOptions } from '../cmm/options';
import { demangleSymbol } from '../cmm/source-info';
import type { LlvmPin } from './pins';
import { getMaxSpillBytes } from './target-options';

/**
 * The largest multiple of its minimum size that a scalable register may have: 2,048 bits for SVE, and 1,024 on RISC-V.
 */
const MAX_VSCALE = 16;

/** Each function's bytes of scalable spills, on the largest processor. LLVM's own limit does not count them. */
function getScalableSpillSizes(
  stderr: string,
  { target }: CodegenOptions,
  pin: LlvmPin,
): [name: string, bytes: number][] {
  const possible = target.architecture === 'aarch64' ? /Size: (2|16|32|48|64)$/gm : /Size: (\d+)$/gm;
  const slot = pin.marksScalableSlots ? /Size: vscale x (\d+)/g : possible;
  return stderr
    .split(/^Function: /m)
    .slice(1)
    .map((layout) => [
      layout.slice(0, layout.indexOf('\n')),
      [...layout.matchAll(slot)].reduce((sum, [, size]) => sum + Number(size) * MAX_VSCALE, 0),
    ]);
}

function createSpillOverflowError(name: string, requiredBytes: string, options: CodegenOptions): Diagnostic {
  const limit = `${getMaxSpillBytes(options)} on ${options.target.name}`;
  return createInputError(
    `\`${demangleSymbol(name)}\` needs ${requiredBytes} bytes of C stack for values that do not fit in registers, and may have ` +
      `${limit}: split it, or keep fewer values alive at once`,
  );
}

function checkSpills(stderr: string, options: CodegenOptions, pin: LlvmPin): void {
  const fixed = [...stderr.matchAll(/stack frame size \((\d+)\) exceeds limit \(\d+\) in (?:function )?'(.*)'/g)];
  const spills = [
    ...fixed.map(([, bytes, name]) => [name, Number(bytes)] as const),
    ...getScalableSpillSizes(stderr, options, pin),
  ];
  const errors = spills
    .filter(([, bytes]) => bytes > getMaxSpillBytes(options))
    .map(([name, bytes]) => createSpillOverflowError(name, `${bytes}`, options));
  // On s390x LLVM has the same limit built in, and aborts. On Arm it aborts if no register is free for a large offset.
  const aborted =
    /(?:stack space for GHC function is too small|Incomplete scavenging).*?on function '@"?([^\n]*?)"?'/s.exec(stderr);
  if (aborted !== null) errors.push(createSpillOverflowError(aborted[1], 'too many', options));
  if (errors.length > 0) throw new DiagnosticError(...errors);
}

const errorPatterns: readonly (readonly [RegExp, (name: string, reason: string) => string])[] = [
  [
    /Cannot select: intrinsic %(?<name>llvm\.[\w.]+)/,
    (name) => `this processor has no instruction for \`${name}\`: name one that has with --cpu or --features`,
  ],
  [
    /(?<reason>(?:[Ii]ntrinsic|immarg|Callsite) [^\n]*)\n(?:[^\n]*\n){0,2}?[^\n]*@(?<name>llvm\.[\w.]+)/,
    (name, reason) =>
      `LLVM rejects this call of \`${name}\`: ${reason.replace(/!$/, '')}. If it takes types that Cmm lacks, such as ptr or ` +
      `i1, write its signature: $"${name}(TYPE, ...) -> TYPE"`,
  ],
  [
    // Every type that cmmc itself uses can be split or promoted, but not the operands of a machine's own intrinsic.
    /LLVM ERROR: (?<reason>Do not know how to [^\n]*|[^\n]*scalable[^\n]*).*?on function '@"?(?<name>[^\n]*?)"?'/s,
    (name, reason) =>
      `\`${demangleSymbol(name)}\` calls an intrinsic that this processor lacks: name one that has it with --cpu or ` +
      `--features (LLVM reports: ${reason})`,
  ],
  [
    /symbol '_(?<name>.*)' can not be undefined in a subtraction/,
    (name) => `on this target an info table can hold offsets only to its own module's symbols, and not to \`${name}\``,
  ],
];

/** Throws `DiagnosticError`. LLVM may continue after printing these messages. */
export function checkLlvmDiagnostics(stderr: string, options: CodegenOptions, pin: LlvmPin): void {
  checkSpills(stderr, options, pin);
  for (const [pattern, describe] of errorPatterns) {
    const found = pattern.exec(stderr)?.groups;
    if (found !== undefined) throw new DiagnosticError(createInputError(describe(found.name, found.reason)));
  }
}
