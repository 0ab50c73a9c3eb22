/** Runs LLVM's programs, each from its standard input to its standard output. */
import { createInternalError, createUsageError, DiagnosticError } from '../cmm/diagnostic';
import type { CodegenOptions } from '../cmm/options';
import { describeProcessFailure, type ProcessOptions, runProcess } from '../support/process';
import { getLlvmMachine } from './machines';
import type { PipelineKind } from './passes';
import { getLlcFlags, getMachineFlags, getOptFlags } from './target-options';
import { checkLlvmDiagnostics } from './tool-diagnostics';
import type { LlvmToolchain } from './toolchain';

export interface LlvmSession extends Pick<ProcessOptions, 'signal' | 'trace'> {
  readonly toolchain: LlvmToolchain;
  readonly options: CodegenOptions;
}

type ToolInput = string | Uint8Array;

async function runTool(
  { toolchain, options, signal, trace }: LlvmSession,
  name: string,
  args: string[],
  input?: ToolInput,
): Promise<Buffer> {
  const program = toolchain.tool(name);
  const finished = await runProcess(program, [...args, '-o', '-'], { input, signal, trace });
  // LLVM only warns about an unknown processor or feature, and then compiles for a different one than requested.
  const unknown = /'[+-]?(.*)' is not a recognized (processor|feature)/.exec(finished.stderr);
  if (unknown)
    throw new DiagnosticError(
      createUsageError(`LLVM ${toolchain.version} knows no ${unknown[2]} "${unknown[1]}" for this target`),
    );
  checkLlvmDiagnostics(finished.stderr, options, toolchain.pin);
  if (finished.status === 0) return finished.stdout;
  const killed = finished.status === 'SIGKILL' || finished.status === 'SIGTERM';
  throw new DiagnosticError(
    (killed ? createUsageError : createInternalError)(describeProcessFailure(program, finished)),
  );
}

/** `llc` lowers every intrinsic except the matrix intrinsics. */
const getOptPasses = (
  { options, toolchain }: LlvmSession,
  ir: string,
  pipelineKind: PipelineKind,
): readonly string[] => [
  ...(ir.includes('@llvm.matrix.') ? ['lower-matrix-intrinsics'] : []),
  ...(options.level === 0 ? [] : toolchain.pin.passes[pipelineKind]),
];

const getOptArguments = (session: LlvmSession, passes: readonly string[], pipelineKind: PipelineKind): string[] => [
  // Float instructions are calls until the vectorisers have run: see Note [Exact NaNs].
  `-passes=function(${passes.join(',')}),always-inline`,
  ...session.toolchain.pin.passFlags[pipelineKind],
  ...getOptFlags(session.options, session.toolchain.pin),
];

/** Runs the pinned passes. The result is bitcode, unless `asText` or there are no passes to run. */
export async function runOpt(
  session: LlvmSession,
  ir: string,
  pipelineKind: PipelineKind,
  asText: boolean,
): Promise<ToolInput> {
  const passes = getOptPasses(session, ir, pipelineKind);
  if (passes.length === 0) return ir;
  return runTool(session, 'opt', [...getOptArguments(session, passes, pipelineKind), ...(asText ? ['-S'] : [])], ir);
}

/** Maps each function with a loop to the reason why it was not vectorised, or to undefined if it was. */
export async function getVectoriserRemarks(session: LlvmSession, ir: string): Promise<Map<string, string | undefined>> {
  const flags = ['-disable-output', '-pass-remarks-output=-', '-pass-remarks-filter=loop-vectorize'];
  const records = await runTool(
    session,
    'opt',
    [...getOptArguments(session, session.toolchain.pin.passes.kernel, 'kernel'), ...flags],
    ir,
  );
  const remarks = new Map<string, string | undefined>();
  for (const record of records.toString().split(/^--- !/m)) {
    const name = /^Function: +['"]?(.*?)['"]?$/m.exec(record)?.[1];
    const message = [...record.matchAll(/^ {2}- \w+: +['"]?(.*?)['"]?$/gm)].map(([, text]) => text).join('');
    if (name !== undefined && record.startsWith('Passed')) remarks.set(name, undefined);
    else if (name !== undefined && !remarks.has(name)) remarks.set(name, message.replace('loop not vectorized: ', ''));
  }
  return remarks;
}

export function runLlc(
  session: LlvmSession,
  code: ToolInput,
  filetype: 'asm' | 'obj',
  pipelineKind?: PipelineKind,
): Promise<Buffer> {
  const { options } = session;
  const usesReducedPipeline =
    pipelineKind === 'straight' && options.level > 0 && options.target.architecture === 'x86_64';
  const args = [
    `-O${options.level}`,
    `-filetype=${filetype}`,
    `-relocation-model=${options.pic ? 'pic' : 'static'}`,
    ...getLlcFlags(options),
    ...(usesReducedPipeline ? session.toolchain.pin.straightFlags : []),
    ...(options.splitSections ? ['-function-sections', '-data-sections'] : []),
  ];
  return runTool(session, 'llc', args, code);
}

export function runAssembler(session: LlvmSession, assembly: ToolInput): Promise<Buffer> {
  // Older pins' llvm-mc cannot look up this machine's processor. The features are listed, and x86 assembles them all.
  const options = { ...session.options, cpu: session.options.cpu === 'native' ? undefined : session.options.cpu };
  return runTool(
    session,
    'llvm-mc',
    ['-filetype=obj', `-triple=${getLlvmMachine(options.target).triple}`, ...getMachineFlags(options)],
    assembly,
  );
}

/** Links the IR files at `paths` into one module, as text. */
export const runLlvmLink = (session: LlvmSession, paths: readonly string[]): Promise<Buffer> =>
  runTool(session, 'llvm-link', ['-S', ...paths]);
