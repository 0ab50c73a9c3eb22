/**
 * Tail calls. Each must compile to a jump instruction: a call would grow the C stack or unbalance the return predictor.
 */
import type { Expr, Jump } from '../../cmm/ir/ir';
import type { VariableId } from '../../cmm/ir/registers';
import { type AssemblyJump, getLlvmMachine } from '../machines';
import type { FunctionEmitter } from './builder';
import { emitExprAs } from './expressions';
import { SymbolUse } from './unit';

interface JumpTarget {
  readonly direct: boolean;
  readonly value: string;
}

function emitJumpTarget(b: FunctionEmitter, target: Expr): JumpTarget {
  if (target.kind !== 'address' || target.offset !== 0) return { direct: false, value: emitExprAs(b, target, 'ptr') };
  const { pic, target: machine } = b.unit.options;
  // Only on x86 does `nonlazybind` keep a jump away from the PLT. Elsewhere the target must be opaque to LLVM.
  const x86 = machine.architecture === 'x86_64' || machine.architecture === 'i686';
  if (x86 || !pic || target.symbol.linkage !== 'imported')
    return { direct: true, value: b.unit.referToSymbol(target.symbol, SymbolUse.jump) };
  return {
    direct: false,
    value: b.emitValue(`call ptr asm "", "=r,0"(ptr ${b.unit.referToSymbol(target.symbol)}) nounwind`),
  };
}

function emitAssemblyJump(b: FunctionEmitter, jump: AssemblyJump, to: JumpTarget, passed: readonly VariableId[]): void {
  const { variables } = b;
  const [instruction, constraint] = to.direct ? jump.direct : jump.indirect;
  const [constraints, operands] = [[constraint], [`ptr ${to.value}`]];
  variables.parameters.forEach((id, position) => {
    if (!passed.includes(id)) return;
    const typed = `${variables.getLlvmType(id)} ${b.values[id]}`;
    constraints.push(`{${jump.registers[position]}}`);
    // The convention passes every vector as two doubles, which on a big-endian machine reorders its lanes.
    operands.push(
      variables.getType(id).lanes > 1 ? `<2 x double> ${b.emitValue(`bitcast ${typed} to <2 x double>`)}` : typed,
    );
  });
  b.emitInstruction(
    `call void asm sideeffect "${instruction}", "${constraints.join(',')},~{memory}"(${operands.join(',')})`,
  );
  b.emitInstruction('unreachable');
}

export function emitJump(b: FunctionEmitter, { target, live }: Jump): void {
  const { variables } = b;
  const to = emitJumpTarget(b, target);
  const passed = variables.getPassedIds(live);
  const { assemblyJump } = getLlvmMachine(b.unit.options.target);
  if (assemblyJump !== undefined) {
    emitAssemblyJump(b, assemblyJump, to, passed);
    return;
  }
  const args = variables.parameters.map(
    (id) => `${variables.getLlvmType(id)} ${passed.includes(id) ? b.values[id] : 'poison'}`,
  );
  b.emitInstruction(`musttail call ghccc void ${to.value}(${args.join(',')})`);
  b.emitInstruction('ret void');
}

/**
 * Terminates the default block of a switch that has no default case. Hardened code traps, so its jump table keeps a
 * range check.
 */
export function emitUnreachableDefault(b: FunctionEmitter): void {
  if (b.unit.options.harden) b.callIntrinsic('trap', 'void');
  b.emitInstruction('unreachable');
}
