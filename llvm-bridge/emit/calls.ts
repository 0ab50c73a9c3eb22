/** Calls with the C convention. */
import { apply } from '../../cmm/ir/construct';
import type { CCall, Expr } from '../../cmm/ir/ir';
import { isIntrinsicName } from '../../cmm/ir/operations';
import { getFixedArgumentCount } from '../../cmm/ir/variadics';
import type { Target } from '../../cmm/target';
import type { FunctionEmitter } from './builder';
import { emitAssign, emitExpr, emitExprAs, getPreferredType } from './expressions';
import { emitIntrinsicCall } from './intrinsics';
import { formatLlvmType } from './syntax';
import { SymbolUse } from './unit';

/** Undefined for a call that need not be variadic. */
function getFixedParameterCount(stmt: CCall, { architecture }: Target): number | undefined {
  // On x86-64 a variadic callee needs the count of floats in al, or on Windows their copies. Any other ignores those.
  const passesFloatCount = architecture === 'x86_64' && stmt.args.some(({ type }) => type.float);
  return getFixedArgumentCount(stmt) ?? (passesFloatCount ? stmt.args.length : undefined);
}

/**
 * An argument with its type. LLVM's `signext` and `zeroext` do not apply to AArch64's stack slots and stop at 32 bits
 * on x86-64, so a narrow integer is extended to a word here. Only a fixed argument on Apple's AArch64 keeps its type,
 * because that ABI packs stack arguments at their own sizes.
 */
function emitArgument(
  b: FunctionEmitter,
  arg: Expr,
  signed: boolean,
  isFixed: boolean,
): [type: string, operand: string] {
  const { word, architecture, format } = b.unit.options.target;
  const type = formatLlvmType(arg.type);
  if (arg.type.float || arg.type.bytes >= word.bytes) return [type, emitExpr(b, arg)];
  if (architecture === 'aarch64' && format === 'macho' && isFixed)
    return [type, `${signed ? 'signext' : 'zeroext'} ${emitExpr(b, arg)}`];
  // RISC-V sign-extends every 32-bit value, even an unsigned one.
  const extension = signed || (architecture === 'riscv64' && arg.type.bits === 32) ? 'sx' : 'zx';
  return [b.unit.word, emitExpr(b, apply(word, extension, [arg]))];
}

export function emitCCall(b: FunctionEmitter, stmt: CCall): void {
  const { target, args, signed, results, returns } = stmt;
  const symbol = target.kind === 'address' && target.offset === 0 ? target.symbol : undefined;
  const imported = symbol?.linkage === 'imported' ? symbol.name : undefined;
  if (imported !== undefined && isIntrinsicName(imported)) {
    emitIntrinsicCall(b, imported, stmt);
    return;
  }
  const machine = b.unit.options.target;
  const callee = symbol === undefined ? emitExprAs(b, target, 'ptr') : b.unit.referToSymbol(symbol, SymbolUse.call);
  const fixedCount = getFixedParameterCount(stmt, machine);
  const typedArgs = args.map((arg, index) => emitArgument(b, arg, signed[index], index < (fixedCount ?? args.length)));
  const types = typedArgs.map(([type]) => type);
  const operands = typedArgs.map((typed) => typed.join(' '));
  const [result] = results;
  const returnType = result === undefined ? 'void' : getPreferredType(b, result);
  const type =
    fixedCount === undefined ? returnType : `${returnType} (${[...types.slice(0, fixedCount), '...'].join(', ')})`;
  const call = `call ${type} ${callee}(${operands.join(', ')}) nobuiltin nounwind${returns ? '' : ' noreturn'}`;
  if (result === undefined) b.emitInstruction(call);
  else emitAssign(b, result, b.emitValue(call), returnType);
}
