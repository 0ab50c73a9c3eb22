/**
 * Emulates the C half of the runtime: one thread, a stack that never grows and a heap that is never collected. The
 * Cmm half (updates, unknown calls, exceptions) is interpreted like any other module, if the caller passes it.
 */
import { getRegisterOffset } from '../abi';
import { register } from '../ir/construct';
import { BaseReg, CurrentTSO, Hp, HpLim, Sp, SpLim, type VariableId } from '../ir/registers';
import { bits32, type Type } from '../ir/types';
import { type CFunction, POISON_BYTE } from './libc';
import type { AbstractMachine, InterpreterEnvironment } from './machine';
import { InterpreterTrap } from './termination';

export interface MemoryLimits {
  readonly stackBytes: number;
  readonly heapBytes: number;
}

/** Exceeds the number of bytes that any runtime reserves below SpLim, before its register table or in it. */
const MARGIN_BYTES = 2048;

/** Initialises the registers, heap and stack as the runtime does, and returns the return address of `main`. */
export function initialiseRuntime(
  machine: AbstractMachine,
  environment: InterpreterEnvironment,
  { stackBytes, heapBytes }: MemoryLimits,
): number {
  const { target, abi, memory } = environment;
  const { word } = target;
  const setRegister = (id: VariableId, address: number): void =>
    machine.writeVariable(register(word, id), memory.toWord(address));
  const allocatePoisoned = (name: string, size: number): number => {
    const { start, bytes } = memory.allocate(name, size, word.bytes);
    bytes.fill(POISON_BYTE);
    return start;
  };

  const base =
    memory.allocate('the register table', 2 * MARGIN_BYTES + getRegisterOffset(abi, HpLim), word.bytes).start +
    MARGIN_BYTES;
  setRegister(BaseReg, base);
  // With all memory in the young generation, the write barrier records nothing.
  const youngBytes = abi.constants.get('OFFSET_StgRegTable_youngBytes');
  if (youngBytes !== undefined) memory.store(base + youngBytes, word, -1n);
  setRegister(CurrentTSO, memory.allocate('the thread', 0, word.bytes).start);
  const heap = allocatePoisoned('the heap', heapBytes);
  setRegister(Hp, heap - word.bytes);
  setRegister(HpLim, heap + heapBytes - 1);
  const limit = allocatePoisoned('the stack', MARGIN_BYTES + stackBytes) + MARGIN_BYTES;
  const top = limit + stackBytes - word.bytes;
  setRegister(SpLim, limit);
  setRegister(Sp, top);

  const stop = memory.allocate('the frame below `main`', 0, target.codeAlignment).start;
  memory.store(top, word, memory.toWord(stop));
  return stop;
}

/** The runtime's C functions that compiled code and the runtime's own Cmm call. */
export function createRuntimeFunctions({
  target: { word },
  abi,
  memory,
  image,
}: InterpreterEnvironment): [string, CFunction][] {
  const defineFunction = (name: string, parameters: Type[], run: CFunction['run']): [string, CFunction] => [
    name,
    { parameters, result: word, run },
  ];
  const createExhaustionTrap = (regionName: string) => (): never => {
    throw new InterpreterTrap(`the interpreter's ${regionName} is full`);
  };
  const allocate = (words: number): number => memory.allocate('a closure', words * word.bytes, word.bytes).start;
  const initialise = (closure: number, info: string, payload: bigint): void => {
    const table = image.globals.get(info);
    if (table === undefined) throw new InterpreterTrap(`a CAF needs \`${info}\`, which no module defines`);
    memory.store(closure, word, memory.toWord(table));
    memory.store(closure + word.bytes, word, payload);
  };
  return [
    defineFunction('suspendThread', [word, bits32], ([base]) => base),
    defineFunction('resumeThread', [word], ([base]) => base),
    defineFunction('newCAF', [word, word], ([base, caf]) => {
      const blackHole = allocate(2);
      const thread = memory.load(memory.toAddress(base) + getRegisterOffset(abi, CurrentTSO), word);
      initialise(blackHole, '__stg_EAGER_BLACKHOLE_info', thread);
      initialise(memory.toAddress(caf), 'stg_IND_STATIC_info', memory.toWord(blackHole));
      return blackHole;
    }),
    defineFunction('allocate', [word, word], ([, words]) => allocate(Number(words))),
    defineFunction('dirty_MUT_VAR', [word, word, word], () => 0),
    defineFunction('cmmc_must_collect', [word], () => 0),
    defineFunction('cmmc_make_room', [], createExhaustionTrap('heap')),
    defineFunction('cmmc_grow_stack', [word], createExhaustionTrap('stack')),
  ];
}
