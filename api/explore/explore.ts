/** Compiles a module while recording the output of each stage, and renders that as one HTML page. */
import type { Module, Proc } from '../../cmm/ir/ir';
import { printProc } from '../../cmm/ir/print';
import { getProcEntry } from '../../cmm/ir/traverse';
import { demangleSymbol } from '../../cmm/source-info';
import { compileModule, renameMain } from '../../driver/compile';
import type { CompileContext, CompileSettings } from '../../driver/settings';
import { findCachedLlvm } from '../../driver/toolchain/install-llvm';
import { requireToolchain } from '../../llvm-bridge/toolchain';
import { runLlc } from '../../llvm-bridge/tools';
import { MAIN_SYMBOL } from '../../rts/abi';
import { awaitAllSettled, runWithJobLimit } from '../../support/jobs';
import { disassembleProcedures, getEntries } from './disassemble';
import { collectStrings, formatInfoTable } from './info-table';
import { type FunctionListing, splitAssemblyFunctions, splitIrFunctions } from './listings';
import { type ProcedureView, renderPage } from './page';
import { PassHistory } from './pass-history';

export interface ExplorationResult {
  readonly page: string;
  /** The object that `compileModule` returns. */
  readonly object: Uint8Array;
}

interface AssignedProcedure extends Pick<ProcedureView, 'symbol' | 'backEnd' | 'reason' | 'tables' | 'passes'> {
  readonly proc: Proc;
  readonly cmm: string;
}

/** Assigns each function in `listings` to its source procedure: the longest dotted prefix of its name that is in `owners`. */
function groupByProcedure(
  listings: readonly FunctionListing[],
  owners: ReadonlyMap<string, AssignedProcedure>,
): Map<AssignedProcedure, string> {
  const texts = new Map<AssignedProcedure, string>();
  for (const [symbol, text] of listings.flatMap((listing) => [...listing])) {
    // Split procedures, kernels and renamed symbols all add suffixes that start with a dot.
    let name = symbol;
    while (!owners.has(name) && name.includes('.')) name = name.slice(0, name.lastIndexOf('.'));
    const owner = owners.get(name);
    if (owner !== undefined) texts.set(owner, texts.has(owner) ? `${texts.get(owner)}\n\n${text}` : text);
  }
  return texts;
}

async function generateLlvmAssembly(
  partitions: readonly string[],
  settings: CompileSettings,
  context: CompileContext,
): Promise<FunctionListing[]> {
  if (partitions.length === 0) return [];
  const { signal, trace } = context;
  const session = { toolchain: await requireToolchain(settings, findCachedLlvm), options: settings, signal, trace };
  const texts = await awaitAllSettled(
    partitions.map((ir) => runWithJobLimit(context, () => runLlc(session, ir, 'asm'))),
  );
  return texts.map((text) => splitAssemblyFunctions(text.toString()));
}

/** `title` names the module on the page. Throws `DiagnosticError`. */
export async function exploreModule(
  title: string,
  input: Module,
  settings: CompileSettings,
  context: CompileContext,
): Promise<ExplorationResult> {
  const { target, level, cpu } = settings;
  // Otherwise the history would attribute the new name to the first pass.
  const module = renameMain(input);
  const strings = collectStrings(module);
  const assignments: AssignedProcedure[] = [];
  const owners = new Map<string, AssignedProcedure>();
  const remarks = new Map<string, string[]>();
  const irFiles: [suffix: string, text: string][] = [];
  const history = new PassHistory(module, target);
  const object = await compileModule(module, settings, {
    ...context,
    onPass(name, result, milliseconds) {
      context.onPass?.(name, result, milliseconds);
      history.record(name, result);
    },
    onBackEndSelected(proc, backEnd, reason) {
      context.onBackEndSelected?.(proc, backEnd, reason);
      const entries = getEntries(proc);
      const tables = entries.flatMap(({ symbol, table }) =>
        table === undefined ? [] : { entry: symbol.name, rows: formatInfoTable(table, strings) },
      );
      const assignment = {
        symbol: getProcEntry(proc).symbol.name,
        proc,
        backEnd,
        reason,
        tables,
        cmm: printProc(proc, target),
        passes: history.getSteps(proc),
      };
      assignments.push(assignment);
      for (const { symbol } of entries) owners.set(symbol.name, assignment);
    },
    onLoopRemark(procedure, message, span) {
      context.onLoopRemark?.(procedure, message, span);
      remarks.set(procedure, [
        ...(remarks.get(procedure) ?? []),
        span ? `${span.file}:${span.line}: ${message}` : message,
      ]);
    },
    saveIntermediate(suffix, contents) {
      context.saveIntermediate?.(suffix, contents);
      if (suffix.endsWith('.ll')) irFiles.push([suffix, Buffer.from(contents).toString()]);
    },
  });

  // Partitions finish in any order, and the page must not depend on it.
  irFiles.sort(([a], [b]) => (a < b ? -1 : 1));
  const [before, after] = [false, true].map((optimised) =>
    irFiles.filter(([suffix]) => suffix.endsWith('.opt.ll') === optimised).map(([, text]) => text),
  );
  const direct = assignments.filter(({ backEnd }) => backEnd === 'direct').map(({ proc }) => proc);
  const assembly = [
    await disassembleProcedures(module, direct, settings, context),
    ...(await generateLlvmAssembly(after, settings, context)),
  ];
  const stages = [
    ['LLVM IR', groupByProcedure(before.map(splitIrFunctions), owners)],
    ['LLVM IR after the passes', groupByProcedure(after.map(splitIrFunctions), owners)],
    ['Assembly', groupByProcedure(assembly, owners)],
  ] as const;

  const views = assignments.map(
    (assignment): ProcedureView => ({
      ...assignment,
      name: assignment.symbol === MAIN_SYMBOL ? 'main' : demangleSymbol(assignment.symbol),
      remarks: remarks.get(assignment.symbol) ?? [],
      stages: [
        ['Cmm', assignment.cmm],
        ...stages.flatMap(([stage, texts]) =>
          texts.has(assignment) ? [[stage, String(texts.get(assignment))] as const] : [],
        ),
      ],
    }),
  );
  const counts = `${direct.length} direct, ${views.length - direct.length} through LLVM`;
  return {
    page: renderPage(title, [target.name, ...(cpu ? [cpu] : []), `-O${level}`, counts].join(' · '), views),
    object,
  };
}
