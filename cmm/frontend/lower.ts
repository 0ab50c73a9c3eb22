/** From a program as it is written to the IR that the back ends read. */

import { type Either, left, right } from 'fp-ts/Either';
import type { Abi } from '../abi';
import { createInputError, type Diagnostic } from '../diagnostic';
import type { Module, Proc, Sym } from '../ir/ir';
import { FIRST_LOCAL } from '../ir/registers';
import { forEachDefinition, forEachReference } from '../ir/symbols';
import { type PassListener, type PassOptions, runPasses } from '../pass-manager';
import { getRuntime } from '../runtime';
import { checkControlFlow } from './check/flow';
import { checkPointerConstraints } from './check/pointer-constraints';
import { checkLivePointers } from './check/pointers';
import { DiagnosticReporter, ErrorLimitReached } from './check/reporter';
import { analyseFlowWithinLimits } from './check/size';
import { checkStackAllocations } from './check/stack-allocations';
import { checkStaticStores } from './check/static-stores';
import { UnknownNameChecker } from './check/unknown-names';
import type { ElaboratedProc } from './elaborate/builder';
import type { ElaborationContext } from './elaborate/context';
import { elaborateModule } from './elaborate/module';
import { type AnalysedProc, inferPointers } from './infer/pointers';
import { resolveNames } from './infer/scope';
import { SymbolTable } from './infer/symbols';
import { inferTypes } from './infer/types';
import { getFirstUserLocal } from './layout/high-level-ir';
import { ModuleOutput } from './layout/output';
import { finishInfoTables } from './layout/srt';
import { layOutStack } from './layout/stack';
import { frontEndPasses } from './passes';
import type { PragmaDeclaration, Program } from './syntax/ast';
import { NESTING_LIMIT_MESSAGE } from './syntax/limits';
import { SourceLocator } from './syntax/locate';
import { NestingLimitExceeded } from './syntax/walk';

export interface LoweringOptions extends PassOptions {
  readonly abi: Abi;
  readonly debug: boolean;
  readonly checkJumps?: boolean;
  readonly onPass?: PassListener;
  /** Receives the warnings of a program that has no errors. Otherwise they come with the errors. */
  readonly warn?: (warning: Diagnostic) => void;
}

const hasPragma = ({ declarations }: Program, name: PragmaDeclaration['name']): boolean =>
  declarations.some((declaration) => declaration.kind === 'pragma' && declaration.name === name);

function checkProcedures(
  { output, scope, report, verbatim }: ElaborationContext,
  procs: readonly ElaboratedProc[],
): AnalysedProc[] {
  const isClosure = ({ name }: Sym): boolean => {
    const global = scope.globals.get(name);
    const isRaw = global?.declaration.kind === 'data' && global.declaration.items[0]?.kind === 'closure';
    return isRaw || name.endsWith('_closure') || scope.imports.get(name) === true;
  };
  const analysedProcs = procs.flatMap((elaborated) => {
    const flow = analyseFlowWithinLimits(elaborated, report);
    return flow === undefined ? [] : [{ elaborated, flow }];
  });
  const pointerNodes = inferPointers(analysedProcs, output.word, isClosure);
  analysedProcs.forEach((analysed, index) => {
    checkLivePointers(analysed, pointerNodes[index], output.word, report);
    checkPointerConstraints(analysed, pointerNodes[index], output.word, report);
    checkStackAllocations(analysed, report);
  });
  if (!verbatim) checkStaticStores(analysedProcs, pointerNodes, output, report);
  return analysedProcs.map(({ elaborated, flow }) => ({
    elaborated,
    flow: checkControlFlow(elaborated, flow, report),
  }));
}

/** Lays out the stack of each procedure, and runs the front end's passes. */
function lowerProcs(
  { output, verbatim }: ElaborationContext,
  analysedProcs: readonly AnalysedProc[],
  options: LoweringOptions,
): readonly Proc[] {
  const procs = analysedProcs.map(({ elaborated, flow }) => layOutStack(output, elaborated.proc, flow));
  if (verbatim) return procs;
  const namedLocals = analysedProcs.map(({ elaborated }, index) => {
    const first = getFirstUserLocal(elaborated.proc) - FIRST_LOCAL;
    return procs[index].locals.slice(first, first + (elaborated.routine?.locals.size ?? 0));
  });
  const isPrivateEntry = (symbol: Sym): boolean => output.symbols.isGenerated(symbol);
  const module = { symbols: output.symbols.getAll(), procs, data: output.data };
  return runPasses(frontEndPasses, module, { ...options, isPrivateEntry, namedLocals }, options, options.onPass).procs;
}

const markPrivateStack = (proc: Proc): Proc => ({ ...proc, attributes: { ...proc.attributes, privateStack: true } });

function assembleModule({ output, verbatim }: ElaborationContext, procs: readonly Proc[]): Module {
  const contents = { procs: finishInfoTables(output, procs, verbatim), data: output.data };
  const referenced = new Set<Sym>();
  forEachDefinition(contents, (symbol) => referenced.add(symbol));
  forEachReference(contents, (symbol) => referenced.add(symbol));
  return { ...contents, symbols: output.symbols.finaliseSymbols(referenced) };
}

function buildModule(program: Program, options: LoweringOptions, report: DiagnosticReporter): Module | undefined {
  const { target, abi, debug, checkJumps } = options;
  const scope = resolveNames(program, target.word, report);
  inferTypes(scope, target.word);
  const output = new ModuleOutput(target, abi, debug, new SymbolTable(scope), checkJumps);
  const unknownNames = new UnknownNameChecker(abi, report);
  const verbatim = hasPragma(program, 'verbatim');
  const context = { output, scope, report, unknownNames, layouts: new Map(), cCalls: new Map(), verbatim };
  const analysedProcs = checkProcedures(context, elaborateModule(context, program));
  if (report.errorCount > 0) return undefined;
  const procs = lowerProcs(context, analysedProcs, options);
  // Where the compiler makes every frame, the program has no address of one.
  const ownsStack = getRuntime(abi).stack.isOpaque && !verbatim && !output.exposesStackAddresses;
  const hasPrivateStack = ownsStack || hasPragma(program, 'private_stack');
  return assembleModule(context, hasPrivateStack ? procs.map(markPrivateStack) : procs);
}

export function lowerProgram(program: Program, options: LoweringOptions): Either<Diagnostic[], Module> {
  const report = new DiagnosticReporter(
    new SourceLocator(program.source),
    getRuntime(options.abi).dialect === 'lenient',
  );
  try {
    const module = buildModule(program, options, report);
    if (module !== undefined) {
      for (const warning of report.getDiagnostics()) options.warn?.(warning);
      return right(module);
    }
  } catch (thrown) {
    if (thrown instanceof NestingLimitExceeded)
      return left([createInputError(NESTING_LIMIT_MESSAGE, report.locator.getSpan(thrown.node.position))]);
    if (!(thrown instanceof ErrorLimitReached)) throw thrown;
  }
  return left(report.getDiagnostics());
}
