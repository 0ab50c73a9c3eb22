/**
 * The reference interpreter: it defines a module's semantics on any target, using the same operation table as the back
 * ends. On undefined behaviour it traps and reports the cause.
 */
import type { Abi } from '../abi';
import { createInputError, type Diagnostic } from '../diagnostic';
import { register } from '../ir/construct';
import type { Module, Proc } from '../ir/ir';
import { R } from '../ir/registers';
import type { Target } from '../target';
import { loadImage } from './image';
import { createLibcFunctions } from './libc';
import { AbstractMachine, type InterpreterEnvironment } from './machine';
import { InterpreterMemory } from './memory';
import { createRuntimeFunctions, initialiseRuntime, type MemoryLimits } from './runtime';
import { InterpreterTrap, OutOfFuel, ProgramExit } from './termination';

export interface InterpretOptions extends Partial<MemoryLimits> {
  readonly target: Target;
  readonly abi: Abi;
  /** The maximum number of statements and terminators to execute. */
  readonly fuel?: number;
  /** The procedures of `modules` that the vectoriser generated. */
  readonly kernels?: readonly Proc[];
}

export type Termination =
  | { readonly kind: 'exit'; readonly status: number }
  | { readonly kind: 'trap'; readonly diagnostic: Diagnostic }
  | { readonly kind: 'out of fuel' };

export type InterpreterResult = Termination & { readonly stdout: Uint8Array };

function toTermination(error: unknown, machine: AbstractMachine | undefined): Termination {
  if (error instanceof ProgramExit) return { kind: 'exit', status: Number(error.status & 0xffn) };
  if (error instanceof OutOfFuel) return { kind: 'out of fuel' };
  if (!(error instanceof InterpreterTrap)) throw error;
  const message = machine?.procedure === undefined ? error.message : `in \`${machine.procedure}\`: ${error.message}`;
  const location = machine?.line;
  return {
    kind: 'trap',
    diagnostic: createInputError(
      message,
      location && { file: location.file, line: location.line, column: location.column },
    ),
  };
}

/** Links verified modules and runs `main`, whose result is the exit status. A link error throws `DiagnosticError`. */
export function interpretProgram(modules: readonly Module[], options: InterpretOptions): InterpreterResult {
  const { target, abi, kernels = [], fuel = 10_000_000, stackBytes = 2 ** 20, heapBytes = 2 ** 23 } = options;
  const memory = new InterpreterMemory(target);
  const output: string[] = [];
  let machine: AbstractMachine | undefined;
  try {
    const image = loadImage(modules, memory, target);
    const main = image.globals.get('main');
    if (main === undefined || !image.code.has(main)) throw new InterpreterTrap('there is no procedure `main`');
    const functions = createLibcFunctions(memory, target.word, (text) => output.push(text));
    const environment: InterpreterEnvironment = { target, abi, memory, image, functions, kernels };
    for (const [name, callee] of createRuntimeFunctions(environment)) functions.set(name, callee);
    machine = new AbstractMachine(environment, fuel);
    machine.runUntil(main, initialiseRuntime(machine, environment, { stackBytes, heapBytes }));
    throw new ProgramExit(machine.readVariable(register(target.word, R[0])));
  } catch (error) {
    return { ...toTermination(error, machine), stdout: Buffer.from(output.join(''), 'latin1') };
  }
}
