/** Runs a pipeline, which is a flat list of named passes. The front end and the optimiser each have one. */
import type { Abi } from './abi';
import { DiagnosticError } from './diagnostic';
import type { Module, Proc } from './ir/ir';
import { verifyModule } from './ir/verify';
import type { Target } from './target';

export interface Pass<State> {
  /** As `--disable-pass` and `--print-after` take it. A pass may occur more than once in a pipeline. */
  readonly name: string;
  readonly description: string;
  /** Whether the options and the module call for the pass. The default is true. */
  readonly isEnabled?: (state: State) => boolean;
  /** Returns the transformed module, and does not modify `module`. */
  readonly run: (module: Module, state: State) => Module;
}

export interface PassOptions {
  readonly target: Target;
  readonly abi: Abi;
  /** Whether the verifier checks the result of each pass. */
  readonly verifyEach?: boolean;
  readonly disabledPasses?: readonly string[];
}

/** Receives each pass that ran, with its result and its wall time. */
export type PassListener = (name: string, module: Module, milliseconds: number) => void;

function verifyResult(name: string, module: Module, { target, abi }: PassOptions): void {
  const errors = verifyModule(module, target, abi).map((error) => ({
    ...error,
    message: `after ${name}: ${error.message}`,
  }));
  if (errors.length > 0) throw new DiagnosticError(...errors);
}

/** Throws `DiagnosticError` if `options.verifyEach` is set and a pass produces invalid IR. */
export function runPasses<State>(
  passes: readonly Pass<State>[],
  input: Module,
  state: State,
  options: PassOptions,
  onPass?: PassListener,
): Module {
  let module = input;
  for (const { name, isEnabled, run } of passes) {
    if (options.disabledPasses?.includes(name) || isEnabled?.(state) === false) continue;
    const startTime = onPass && process.hrtime.bigint();
    const result = run(module, state);
    if (startTime !== undefined) onPass?.(name, result, Number(process.hrtime.bigint() - startTime) / 1e6);
    if (options.verifyEach && result !== module) verifyResult(name, result, options);
    module = result;
  }
  return module;
}

/** Applies `transform` to each procedure. Returns `module` itself if `transform` returns each one unchanged. */
export function mapProcs(module: Module, transform: (proc: Proc, index: number) => Proc): Module {
  const procs = module.procs.map(transform);
  return procs.every((proc, index) => proc === module.procs[index]) ? module : { ...module, procs };
}
