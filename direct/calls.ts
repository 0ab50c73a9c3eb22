/** Calls with the C convention: the System V ABI on x86-64 and the procedure call standard on AArch64. */
import type { Expr } from '../cmm/ir/ir';
import type { Type } from '../cmm/ir/types';
import type { ValueId } from './allocator';
import { type LabelId, NONE } from './assembler';
import { extendToWord } from './expansions/integers';
import type { CodeGenerator, ConstantExpr } from './generator';
import { FIRST_FLOAT_REGISTER, type MachineRegister } from './machine';

/** Moves each value that is used after the call out of the registers that the call may change. */
function saveLiveValues({ allocator, registerFile }: CodeGenerator): void {
  for (const candidates of [registerFile.general, registerFile.floating]) {
    const calleeSaved = candidates.filter((register) => registerFile.calleeSaved.includes(register));
    for (const register of candidates) {
      const value = allocator.registerOwner[register];
      if (value === NONE || allocator.remainingUses[value] === 0 || calleeSaved.includes(register)) continue;
      allocator.moveValue(value, allocator.valueSlot[value] === NONE ? allocator.findFreeRegister(calleeSaved) : NONE);
    }
  }
}

/** Returns the result, if there is one. If `target` is a label, it names a function of the C library. */
export function emitCCall(
  generator: CodeGenerator,
  target: Expr | LabelId,
  args: readonly Expr[],
  signed: readonly boolean[],
  result: Type | undefined,
): ValueId[] {
  const { allocator, registerFile, moves } = generator;
  const inRegisters: [MachineRegister, ValueId][] = [];
  const constants: [MachineRegister, ConstantExpr][] = [];
  const onStack: Expr[] = [];
  let generalCount = 0;
  let floatCount = 0;
  for (const [index, argument] of args.entries()) {
    const { float } = argument.type;
    const arg = float ? argument : extendToWord(argument, signed[index]);
    const register = float
      ? registerFile.floatingArguments[floatCount++]
      : registerFile.generalArguments[generalCount++];
    if (register === undefined) onStack.push(arg);
    else if (arg.kind === 'literal' || arg.kind === 'address') constants.push([register, arg]);
    else inRegisters.push([register, generator.evaluateExpr(arg, register)]);
  }
  let label = NONE;
  if (typeof target === 'number') label = target;
  else if (target.kind === 'address' && target.offset === 0) label = target.symbol.id;
  else inRegisters.push([registerFile.callee, generator.evaluateExpr(target, registerFile.callee)]);

  // An argument may itself call the C library, below the arguments that are already stored.
  const outerDepth = generator.stackDepth;
  const misalignment = (registerFile.misalignment + outerDepth) % 16;
  generator.setStackDepth(outerDepth + Math.ceil((8 * onStack.length - misalignment) / 16) * 16 + misalignment);
  for (const [index, arg] of onStack.entries()) {
    generator.emitStackStore(8 * index, generator.evaluateToRegister(arg, NONE));
    allocator.unlockRegisters();
  }

  // The arguments keep their locations until they have been moved, so that saving does not overwrite them.
  for (const [register, value] of inRegisters) {
    moves.addMove(register, allocator.getLocation(value));
    allocator.remainingUses[value]--;
  }
  saveLiveValues(generator);
  moves.emitMoves();
  for (const [, value] of inRegisters) {
    if (allocator.remainingUses[value] === 0 && allocator.getLocation(value) !== NONE) allocator.releaseValue(value);
  }
  for (const [register, value] of constants) generator.loadConstant(register, value);
  generator.prepareCall(Math.min(floatCount, registerFile.floatingArguments.length));
  const site = generator.debug === undefined ? NONE : generator.out.bindNewLabel();
  generator.emitCall(label);
  generator.debug?.recordForeignCall(site);
  generator.setStackDepth(outerDepth);
  return result === undefined
    ? []
    : [allocator.defineResult(result.float ? FIRST_FLOAT_REGISTER : registerFile.generalResult)];
}

export const emitLibraryCall = (
  generator: CodeGenerator,
  name: string,
  args: readonly Expr[],
  result: Type | undefined,
): ValueId[] => emitCCall(generator, generator.out.getExternalLabel(name), args, [], result);
