/** The system's C compiler, archiver, linker and emulator for a target, and the commands that install them. */
import { realpathSync, statSync } from 'node:fs';
import { createInputError, createUsageError, type Diagnostic, DiagnosticError } from '../../cmm/diagnostic';
import type { CodegenOptions } from '../../cmm/options';
import { getRuntime } from '../../cmm/runtime';
import type { Architecture, Target } from '../../cmm/target';
import { findExecutables } from '../../support/path-search';
import { describeProcessFailure, runProcess } from '../../support/process';
import type { CompileContext } from '../settings';

/** The linker options for landing pads. */
export interface BranchProtectionFlags {
  /** Warns of each file that is not marked as having them. */
  readonly reportFlag: string;
  /** Marks the output as having them, regardless of its inputs. */
  readonly enforceFlag: string;
}

interface Platform {
  /** The architecture's names in Node, Debian and qemu. */
  readonly node: string;
  readonly debian: string;
  readonly qemu: string;
  /** The flags that make the C compiler emit landing pads. */
  readonly hardening: readonly string[];
  readonly protection?: BranchProtectionFlags;
}

const cet = {
  hardening: ['-fcf-protection=branch'],
  protection: { reportFlag: '-Wl,-z,cet-report=warning', enforceFlag: '-Wl,-z,ibt' },
};
const bti = {
  hardening: ['-mbranch-protection=bti'],
  protection: { reportFlag: '-Wl,-z,force-bti', enforceFlag: '-Wl,-z,force-bti' },
};

const platforms: Record<Architecture, Platform> = {
  x86_64: { node: 'x64', debian: 'amd64', qemu: 'x86_64', ...cet },
  aarch64: { node: 'arm64', debian: 'arm64', qemu: 'aarch64', ...bti },
  arm: { node: 'arm', debian: 'armhf', qemu: 'arm', hardening: [] },
  i686: { node: 'ia32', debian: 'i386', qemu: 'i386', ...cet },
  riscv64: { node: 'riscv64', debian: 'riscv64', qemu: 'riscv64', hardening: [] },
  s390x: { node: 's390x', debian: 's390x', qemu: 's390x', hardening: [] },
};

/** Whether this machine runs the target's programs without emulation. */
export const isNativeTarget = ({ architecture, support }: Target): boolean =>
  support === 'hosted' && process.platform === 'linux' && platforms[architecture].node === process.arch;

export interface SystemTool {
  /** The names that it may have on the PATH. */
  readonly names: readonly string[];
  /** The Debian packages that install it. */
  readonly packages: string;
}

export type ToolRole = 'compiler' | 'archiver' | 'linker' | 'emulator';

export function getSystemTool(role: ToolRole, target: Target): SystemTool {
  const { architecture, toolPrefix, support, bigEndian } = target;
  const { debian, qemu } = platforms[architecture];
  const freestanding = support === 'freestanding';
  if (role === 'emulator')
    return { names: [`qemu-${qemu}${freestanding && bigEndian ? '_be' : ''}`], packages: 'qemu-user' };
  if (role === 'linker' && freestanding) return { names: ['ld.lld-22', 'ld.lld'], packages: 'lld-22' };
  if (isNativeTarget(target)) return { names: role === 'archiver' ? ['ar'] : ['cc', 'gcc'], packages: 'gcc libc6-dev' };
  return {
    names: [`${toolPrefix}-${role === 'archiver' ? 'ar' : 'gcc'}`],
    packages: `gcc-${toolPrefix.replace('_', '-')} libc6-dev-${debian}-cross`,
  };
}

export const findTool = ({ names }: SystemTool): string | undefined => names.flatMap(findExecutables).at(0);

export function requireTool(role: ToolRole, target: Target): string {
  if (target.support === 'objects') {
    throw new DiagnosticError(
      createUsageError(`cmmc makes only objects for ${target.name}: use -c, and link them on that system`),
    );
  }
  const tool = getSystemTool(role, target);
  const path = findTool(tool);
  if (path !== undefined) return path;
  throw new DiagnosticError(
    createUsageError(
      `cannot find ${tool.names[0]}, the ${role} for ${target.name}; install it: apt-get install ${tool.packages}`,
    ),
  );
}

/** The user's own options for each invocation of the C compiler, such as a sanitizer. */
export const getUserCFlags = (): string[] => process.env.CMMC_CFLAGS?.match(/\S+/g) ?? [];

/** The C compiler flags for code that is linked with Cmm compiled under these options. */
export function getCFlags({ target, pic, harden }: CodegenOptions): string[] {
  return [
    pic ? '-fPIC' : '-fno-pie',
    ...(harden ? platforms[target.architecture].hardening : []),
    ...(target.support === 'freestanding' ? ['-ffreestanding', '-fno-stack-protector'] : []),
    ...(target.support === 'freestanding' && target.bigEndian ? ['-mbig-endian'] : []),
    ...getUserCFlags(),
  ];
}

/** Undefined unless the link is of a hardened program with a C library and without GHC. */
export const getProtectionFlags = ({ target, abi, harden }: CodegenOptions): BranchProtectionFlags | undefined =>
  harden && target.support === 'hosted' && getRuntime(abi).linkDriver === 'c-compiler'
    ? platforms[target.architecture].protection
    : undefined;

/** A fingerprint of the target's C compiler. */
export function getCCompilerFingerprint(target: Target): string {
  const path = realpathSync(requireTool('compiler', target));
  const { size, mtimeMs } = statSync(path);
  return `${path} ${size} ${mtimeMs}`;
}

/** Runs a tool, reports its warnings and returns its standard output. If it fails, `toDiagnostic` converts its message. */
export async function runTool(
  program: string,
  args: readonly string[],
  { signal, trace, report }: CompileContext,
  toDiagnostic: (message: string) => Diagnostic,
  cwd?: string,
): Promise<string> {
  const result = await runProcess(program, args, { signal, trace, cwd });
  if (result.status !== 0) throw new DiagnosticError(toDiagnostic(describeProcessFailure(program, result)));
  if (result.stderr !== '') report?.({ severity: 'warning', cause: 'input', message: result.stderr.trimEnd() });
  return result.stdout.toString();
}

/** Prefixes `path`, if necessary, so that no tool parses it as an option or a response file. */
export const toPathOperand = (path: string): string => (/^[-@]/.test(path) ? `./${path}` : path);

export interface CCompileOptions {
  readonly includes?: readonly string[];
  readonly defines?: readonly string[];
  /** Further options for the C compiler. */
  readonly flags?: readonly string[];
}

/** Compiles a user's C file to an object for the same target. Throws `DiagnosticError`. */
export async function compileC(
  source: string,
  output: string,
  settings: CodegenOptions,
  { includes = [], defines = [], flags = [] }: CCompileOptions,
  context: CompileContext,
): Promise<void> {
  const args = [
    ...['-c', `-O${settings.level}`, ...(settings.debug ? ['-g'] : []), ...getCFlags(settings), ...flags],
    ...includes.flatMap((directory) => ['-I', toPathOperand(directory)]),
    ...defines.map((define) => `-D${define}`),
    ...[toPathOperand(source), '-o', toPathOperand(output)],
  ];
  await runTool(requireTool('compiler', settings.target), args, context, createInputError);
}
