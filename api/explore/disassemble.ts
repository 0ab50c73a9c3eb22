/** Assembly for the direct back end's procedures, which it writes only as machine code. */

import { join } from 'node:path';
import { createInternalError, createUsageError, DiagnosticError } from '../../cmm/diagnostic';
import { encodeInfoTable } from '../../cmm/ir/info-table';
import type { EntryPoint, Module, Proc, Sym } from '../../cmm/ir/ir';
import { forEachDefinition, forEachReference, mapSymbols } from '../../cmm/ir/symbols';
import { getStaticItemsSize } from '../../cmm/ir/traverse';
import { compileDirect } from '../../direct/compile';
import type { CompileContext, CompileSettings } from '../../driver/settings';
import { findCachedLlvm } from '../../driver/toolchain/install-llvm';
import { findTool, isNativeTarget } from '../../driver/toolchain/system';
import { findToolchain } from '../../llvm-bridge/toolchain';
import { writeElfObject } from '../../object/elf-writer';
import { withTemporaryDirectory, writeFileAtomically } from '../../support/files';
import { describeProcessFailure, runProcess } from '../../support/process';
import { type FunctionListing, splitDisassembly } from './listings';

export const getEntries = ({ blocks }: Proc): EntryPoint[] => blocks.flatMap(({ entry }) => entry ?? []);

async function findDisassembler(settings: CompileSettings): Promise<string> {
  const { target } = settings;
  const gnu = isNativeTarget(target)
    ? { names: ['objdump'], packages: 'binutils' }
    : { names: [`${target.toolPrefix}-objdump`], packages: `binutils-${target.toolPrefix.replace('_', '-')}` };
  const found = (await findToolchain(settings, findCachedLlvm))?.tool('llvm-objdump') ?? findTool(gnu);
  if (found !== undefined) return found;
  throw new DiagnosticError(
    createUsageError(`cannot find ${gnu.names[0]}, to show machine code; install it: apt-get install ${gnu.packages}`),
  );
}

/** The procedures alone, with every local symbol made visible, so that the disassembler can name it. */
function exposeLocalSymbols(module: Module, procs: Proc[]): Module {
  const partition = { ...module, procs, data: [] };
  const used: Sym[] = [];
  const recordUse = (symbol: Sym): void => {
    used[symbol.id] = symbol;
  };
  forEachDefinition(partition, recordUse);
  forEachReference(partition, recordUse);
  const symbols = Array.from(
    used,
    (symbol, id): Sym => symbol ?? { id, name: `unused.${id}`, linkage: 'imported', kind: 'data' },
  );
  return mapSymbols({ ...partition, symbols }, (symbol) =>
    symbol.linkage === 'local' ? { ...symbol, linkage: 'hidden' } : symbol,
  );
}

export async function disassembleProcedures(
  module: Module,
  procs: Proc[],
  settings: CompileSettings,
  context: CompileContext,
): Promise<FunctionListing> {
  if (procs.length === 0) return new Map();
  const program = await findDisassembler(settings);
  const object = writeElfObject(
    compileDirect(exposeLocalSymbols(module, procs), { ...settings, splitSections: false }),
  );
  const result = await withTemporaryDirectory((directory) => {
    writeFileAtomically(join(directory, 'code.o'), object);
    // -D also decodes the entries that are typed as data in position-independent code.
    const args = ['-D', '-r', '-z', '--section=.text', '--no-show-raw-insn', 'code.o'];
    return runProcess(program, args, { cwd: directory, signal: context.signal, trace: context.trace });
  });
  if (result.status !== 0) throw new DiagnosticError(createInternalError(describeProcessFailure(program, result)));
  const tableBytes = new Map(
    procs
      .flatMap(getEntries)
      .map(({ symbol, table }) => [symbol.name, getStaticItemsSize(encodeInfoTable(table, symbol, settings.target))]),
  );
  return splitDisassembly(result.stdout.toString(), tableBytes);
}
