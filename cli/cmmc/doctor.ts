/** `cmmc doctor`: lists the installed tools, and the installation command for each missing one. */
import { createUsageError, DiagnosticError, toDiagnostics } from '../../cmm/diagnostic';
import { type Target, targets } from '../../cmm/target';
import { findCachedLlvm } from '../../driver/toolchain/install-llvm';
import { findTool, getSystemTool, isNativeTarget, type ToolRole } from '../../driver/toolchain/system';
import { findGhc } from '../../ghc/installation';
import { formatInstallCommand, type LlvmPin, llvmPins } from '../../llvm-bridge/pins';
import { findToolchain } from '../../llvm-bridge/toolchain';
import { ensurePrivateCacheRoot } from '../../support/cache';
import { printResult } from '../outcome';

interface ProbeResult {
  readonly subject: string;
  readonly found: boolean;
  readonly detail: string;
  /** Printed under `-v`. */
  readonly notes?: readonly string[];
}

/** `locate` returns a description of the tool, or throws the reason why it is unavailable. */
async function probeTool(subject: string, locate: () => string | Promise<string>): Promise<ProbeResult> {
  try {
    return { subject, found: true, detail: await locate() };
  } catch (error) {
    return { subject, found: false, detail: toDiagnostics(error)[0].message };
  }
}

function probeTarget(target: Target): ProbeResult {
  const roles: ToolRole[] = isNativeTarget(target)
    ? ['compiler', 'archiver']
    : ['compiler', 'archiver', 'linker', 'emulator'];
  const tools = roles.map((role) => getSystemTool(role, target));
  const packages = new Set(tools.filter((tool) => findTool(tool) === undefined).map((tool) => tool.packages));
  const found = packages.size === 0;
  return {
    subject: target.name,
    found,
    detail: found ? `${findTool(tools[0])}` : `sudo apt-get install ${[...packages].join(' ')}`,
  };
}

async function probePin(pin: LlvmPin): Promise<ProbeResult> {
  const result = await probeTool(`LLVM ${pin.version}`, async () => {
    const toolchain = await findToolchain({ llvmVersion: pin.version, allowUnpinned: false }, findCachedLlvm);
    if (toolchain === undefined) throw new DiagnosticError(createUsageError(formatInstallCommand(pin)));
    return toolchain.tool('llc');
  });
  return { ...result, notes: pin.knownBugs };
}

/** Returns the exit status: 2 if a requirement for native builds is missing. */
export async function runDoctor(verbose: boolean): Promise<number> {
  const linked = targets.filter(({ support }) => support !== 'objects');
  const essentials = [
    ...linked.filter(isNativeTarget).map(probeTarget),
    await probeTool('cache', () => ensurePrivateCacheRoot()),
  ];
  const llvms = await Promise.all(llvmPins.map(probePin));
  const ghc = await probeTool('GHC', () => {
    const { program, version } = findGhc();
    return `${program} (${version})`;
  });
  const sections: [string, ProbeResult[]][] = [
    ['Needed', essentials],
    ['For --llvm and for fast loops, one of', llvms],
    ['For cmmc-ghc', [ghc]],
    ['For other targets', linked.filter((target) => !isNativeTarget(target)).map(probeTarget)],
  ];
  for (const [title, results] of sections) {
    const lines = results.flatMap(({ subject, found, detail, notes = [] }) => [
      `  ${found ? 'found  ' : 'missing'}  ${subject.padEnd(26)}${detail}\n`,
      ...(verbose ? notes.map((note) => `           - ${note}\n`) : []),
    ]);
    await printResult(`${title}:\n${lines.join('')}`);
  }
  return essentials.every(({ found }) => found) ? 0 : 2;
}
