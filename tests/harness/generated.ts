/** Checks properties of generated code that a program's output does not show. Each returns its failure messages. */
import type { Module } from '../../cmm/ir/ir';
import { printModule } from '../../cmm/ir/print';
import type { Architecture, Target } from '../../cmm/target';
import { compileModule } from '../../driver/compile';
import type { CompileContext, CompileSettings, OutputStage } from '../../driver/settings';
import { type FileTest, getDirectiveTexts, matchesExpectation } from './expectations';
import { testContext } from './programs';
import type { Way } from './ways';

export async function compileToText(
  module: Module,
  settings: CompileSettings,
  stage: OutputStage,
  saveIntermediate?: CompileContext['saveIntermediate'],
): Promise<string> {
  if (stage === 'cmm') return printModule(module, settings.target);
  return Buffer.from(await compileModule(module, settings, { ...testContext, saveIntermediate }, stage)).toString();
}

const x86 = { returns: /^ret[lq]?\b/, calls: /^call[lq]?\s+\*?"?([^\s"@]+)/ };

const instructionPatterns: Record<Architecture, { readonly returns: RegExp; readonly calls: RegExp }> = {
  x86_64: x86,
  i686: x86,
  aarch64: { returns: /^ret\b/, calls: /^bl\s+"?([^\s"]+)/ },
  arm: { returns: /^(bx\w*\s+lr|pop\S*\s+\{.*pc\})/, calls: /^blx?\s+"?([^\s"(]+)/ },
  riscv64: { returns: /^ret\b/, calls: /^call\s+"?([^\s"@]+)/ },
  s390x: { returns: /^br\s+%r14/, calls: /^brasl\s+%r14, "?([^\s"@]+)/ },
};

/**
 * LLVM may silently compile a tail call as an ordinary call, which works until the C stack overflows. Such a call is
 * followed by a return, which Cmm code never needs, or else it names a Cmm function.
 */
export function findNonTailCalls(assembly: string, ir: string, target: Target): string[] {
  const { returns, calls } = instructionPatterns[target.architecture];
  const prefix = target.format === 'macho' ? '_' : '';
  // Kernels and helpers have the C convention, and do return.
  const functions = new Map(
    [...ir.matchAll(/^(?:define|declare) ([^@\n]*)@"?([^\s"(]+)/gm)].map(([, heading, name]) => [
      prefix + name,
      heading.includes('ghccc'),
    ]),
  );
  const failures: string[] = [];
  let currentFunction = '';
  let checkedLineCount = 0;
  for (const line of assembly.split('\n')) {
    const label = /^"?(?:\.L|[Ll](?=_))?([^\s":]+)"?:/.exec(line)?.[1] ?? '';
    if (functions.has(label)) currentFunction = label;
    if (!functions.get(currentFunction)) continue;
    checkedLineCount++;
    const instruction = line.trim();
    if (returns.test(instruction) || functions.get(calls.exec(instruction)?.[1] ?? ''))
      failures.push(`a jump in \`${currentFunction}\` is not a tail call: ${instruction}`);
  }
  return checkedLineCount > 0 ? failures : ['no procedure was found in the assembly'];
}

/** See Note [Vector alignment]. */
function findOveralignedMoves(assembly: string, { format }: Target): string[] {
  const moves = format === 'elf' ? (assembly.match(/^\tvmov(ap|dqa).*%[yz]mm[^#\n]*/gm) ?? []) : [];
  return moves
    .filter((move) => /\(|\.LCPI/.test(move))
    .map((move) => `a move needs over 16 bytes of alignment:${move}`);
}

export async function auditAssembly(module: Module, settings: CompileSettings): Promise<string[]> {
  let ir = '';
  const assembly = await compileToText(module, settings, 'asm', (suffix, contents) => {
    if (suffix.endsWith('.ll')) ir += contents;
  });
  return [...findNonTailCalls(assembly, ir, settings.target), ...findOveralignedMoves(assembly, settings.target)];
}

function isVectorised(procedure: string, optimisedIr: string): boolean {
  // Splitting a procedure, or building it for several processors, gives functions whose names start with its own.
  const namePattern = new RegExp(`^[^(]*@"?${procedure}(?!\\w)`);
  return optimisedIr
    .split(/^define /m)
    .some((text) => namePattern.test(text) && /<(vscale x )?\d+ x /.test(text.split(/^\}/m)[0]));
}

/** The IR is checked on the interpreter, and LLVM's stages at -O2 unless a comment names another level. */
export async function checkStageDirectives(
  test: FileTest,
  way: Way,
  module: Module,
  settings: CompileSettings,
): Promise<string[]> {
  const stages: OutputStage[] =
    way.mode === 'interpreter' ? ['cmm'] : way.mode === 'llvm' ? ['llvm', 'llvm-opt', 'asm'] : [];
  const directives = test.directives.filter(({ selector }) => (way.level ?? 2) === 2 || /\bO\d/.test(selector));
  const getTexts = (key: string): string[] => getDirectiveTexts({ ...test, directives }, way, key);
  const failures: string[] = [];
  for (const stage of stages) {
    const [present, absent] = [getTexts(stage), getTexts(`no-${stage}`)];
    const loops = stage === 'llvm-opt' ? getTexts('vectorised') : [];
    if (present.length + absent.length + loops.length === 0) continue;
    const actual = await compileToText(module, settings, stage);
    failures.push(
      ...present.filter((text) => !matchesExpectation(text, actual)).map((text) => `${stage} lacks: ${text}`),
      ...absent.filter((text) => matchesExpectation(text, actual)).map((text) => `${stage} has: ${text}`),
      ...loops.filter((name) => !isVectorised(name, actual)).map((name) => `\`${name}\` is not vectorised`),
    );
  }
  return failures;
}
