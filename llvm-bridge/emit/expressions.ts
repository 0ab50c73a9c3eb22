/**
 * Variables, memory and addresses. A word becomes a `ptr` wherever it is used as one, so that LLVM can track its
 * provenance.
 */
import { getRegisterOffset } from '../../cmm/abi';
import { HEAP_REGION, type MemoryRegionSet, REGISTER_TABLE_REGION, STACK_REGION } from '../../cmm/analysis/regions';
import { getDisplacement } from '../../cmm/analysis/stack-use';
import { addOffset, load, register } from '../../cmm/ir/construct';
import type { Address, Apply, Expr, Load, Variable } from '../../cmm/ir/ir';
import { operations } from '../../cmm/ir/operations';
import { BaseReg, Hp, Sp, type VariableId } from '../../cmm/ir/registers';
import { getIntType, getLaneType, getVectorType, type Type } from '../../cmm/ir/types';
import { getLlvmMachine } from '../machines';
import type { FunctionEmitter } from './builder';
import {
  type ComparisonOperation,
  comparisonInstructions,
  emitOpaqueComparand,
  type OperationLowering,
  operationLowerings,
} from './operations';
import { formatConstant, formatLlvmType } from './syntax';
import type { AliasRegion } from './unit';
import { IN_REGISTER_TABLE } from './variables';

const regionNames: ReadonlyMap<MemoryRegionSet, AliasRegion> = new Map<MemoryRegionSet, AliasRegion>([
  [STACK_REGION, 'stack'],
  [REGISTER_TABLE_REGION, 'registers'],
  [HEAP_REGION, 'heap'],
]);

/** Whether `address` is a multiple of `wordBytes` away from Sp, Hp or BaseReg, which are aligned. */
const isWordAligned = (address: Expr, wordBytes: number): boolean =>
  [Sp, Hp, BaseReg].some((base) => (getDisplacement(address, base) ?? 1) % wordBytes === 0);

/** The alignment and alias metadata that are appended to a load or a store. */
function formatAccessMetadata(b: FunctionEmitter, address: Expr, type: Type): string {
  const { unit } = b;
  const { word } = unit.options.target;
  const align = `, align ${b.attributes.privateStack && type === word && isWordAligned(address, word.bytes) ? word.bytes : 1}`;
  const name = regionNames.get(b.pointers.getRegions(address));
  if (name === undefined) return align;
  return `${align}, !tbaa ${unit.getAliasTag(name)}`;
}

function emitLoad(b: FunctionEmitter, { address, type }: Load, as: string): string {
  const from = emitExprAs(b, address, 'ptr');
  return b.emitValue(`load ${as}, ptr ${from}${formatAccessMetadata(b, address, type)}`);
}

/** `value` has the LLVM type `as`. */
export function emitStore(b: FunctionEmitter, address: Expr, type: Type, value: string, as: string): void {
  const to = emitExprAs(b, address, 'ptr');
  b.emitInstruction(`store ${as} ${value}, ptr ${to}${formatAccessMetadata(b, address, type)}`);
}

function getRegisterTableSlot(b: FunctionEmitter, id: VariableId): Expr {
  const { target, abi } = b.unit.options;
  return addOffset(register(target.word, BaseReg), getRegisterOffset(abi, id));
}

/** Reinterprets the low bits of `value` as type `to`, for registers that share a machine register. */
function reinterpretBits(b: FunctionEmitter, value: string, from: Type, to: Type): string {
  if (from === to) return value;
  const bitcast = (text: string, a: Type, c: Type): string =>
    a === c ? text : b.emitValue(`bitcast ${formatLlvmType(a)} ${text} to ${formatLlvmType(c)}`);
  const fillWithLanes = (lane: Type, over: Type): Type =>
    getVectorType(getLaneType(lane), (over.bytes * 8) / lane.bits);
  if (from.lanes === 1) {
    const wide = fillWithLanes(from, to);
    return bitcast(
      b.emitValue(`insertelement ${formatLlvmType(wide)} undef, ${formatLlvmType(from)} ${value}, i32 0`),
      wide,
      to,
    );
  }
  const source = fillWithLanes(to, from);
  const vector = `${formatLlvmType(source)} ${bitcast(value, from, source)}`;
  if (to.lanes === 1) return b.emitValue(`extractelement ${vector}, i32 0`);
  const mask = Array.from({ length: to.lanes }, (_, lane) => `i32 ${Math.min(lane, source.lanes)}`);
  return b.emitValue(
    `shufflevector ${vector}, ${formatLlvmType(source)} undef, ${formatLlvmType(getVectorType(getIntType(32), to.lanes))} <${mask.join(', ')}>`,
  );
}

/** The LLVM type in which a variable can be assigned without a cast. */
export function getPreferredType(b: FunctionEmitter, { id, type }: Variable): string {
  return b.pointers.holdsPointer(id) ? 'ptr' : formatLlvmType(type);
}

/** Assigns a value that has the LLVM type `as`. */
export function emitAssign(
  b: FunctionEmitter,
  target: Variable,
  value: string,
  as = formatLlvmType(target.type),
): void {
  const { variables } = b;
  const canonicalId = variables.getCanonicalId(target.id);
  if (canonicalId === IN_REGISTER_TABLE) emitStore(b, getRegisterTableSlot(b, target.id), target.type, value, as);
  else
    b.values[canonicalId] = reinterpretBits(
      b,
      b.emitCast(value, as, getPreferredType(b, target)),
      target.type,
      variables.getType(canonicalId),
    );
}

function emitVariable(b: FunctionEmitter, variable: Variable, as: string): string {
  const canonicalId = b.variables.getCanonicalId(variable.id);
  if (canonicalId === IN_REGISTER_TABLE)
    return emitLoad(b, load(variable.type, getRegisterTableSlot(b, variable.id)), as);
  return b.emitCast(
    reinterpretBits(b, b.values[canonicalId], b.variables.getType(canonicalId), variable.type),
    getPreferredType(b, variable),
    as,
  );
}

/** Tagged pointers point outside their objects, so no `getelementptr` is `inbounds`. */
function emitOffset(b: FunctionEmitter, { op, args }: Apply): string | undefined {
  const [first, second] = args;
  const emitGep = (base: Expr, offset: () => string): string => {
    const from = emitExprAs(b, base, 'ptr');
    return b.emitValue(`getelementptr i8, ptr ${from}, ${b.unit.word} ${offset()}`);
  };
  if (op === 'sub' && second.kind === 'literal')
    return emitGep(first, () => `${BigInt.asIntN(second.type.bits, -second.value)}`);
  if (op !== 'add') return undefined;
  const base = b.pointers.getBaseIndex(args);
  return args[base].kind === 'literal' ? undefined : emitGep(args[base], () => emitExpr(b, args[1 - base]));
}

function formatAddress(b: FunctionEmitter, { symbol, offset }: Address, as: string): string {
  const text = b.unit.formatAddress(symbol, offset);
  return as === 'ptr' ? text : `ptrtoint (ptr ${text} to ${as})`;
}

/** See Note [Symbol provenance]. */
function emitOpaqueAddress(b: FunctionEmitter, address: Address, as: string): string {
  const constant = formatAddress(b, address, 'ptr');
  return b.emitCast(
    b.emitValue(`call ptr asm "", "=r,0"(ptr ${constant}) nounwind willreturn memory(none)`),
    'ptr',
    as,
  );
}

/** An expression's value with the LLVM type `as`, which is its own type or, for a word, `ptr`. */
export function emitExprAs(b: FunctionEmitter, expr: Expr, as: string): string {
  switch (expr.kind) {
    case 'literal': {
      const text = formatConstant(expr.type, expr.value);
      return as === 'ptr' ? `inttoptr (${b.unit.word} ${text} to ptr)` : text;
    }
    case 'address':
      return b.hidesProvenance ? emitOpaqueAddress(b, expr, as) : formatAddress(b, expr, as);
    case 'variable':
      return emitVariable(b, expr, as);
    case 'load':
      return emitLoad(b, expr, as);
    case 'apply':
      return (
        (as === 'ptr' ? emitOffset(b, expr) : undefined) ??
        b.emitCast(emitApply(b, expr), formatLlvmType(expr.type), as)
      );
  }
}

export const emitExpr = (b: FunctionEmitter, expr: Expr): string => emitExprAs(b, expr, formatLlvmType(expr.type));

export const getNaturalType = (b: FunctionEmitter, expr: Expr): string =>
  b.pointers.isPointer(expr) ? 'ptr' : formatLlvmType(expr.type);

/** Whether arithmetic on `type` must not use the vector unit. If so, it also sets `scalarOnly` for the function. */
function avoidsVectorUnit(b: FunctionEmitter, type: Type): boolean {
  const avoids = type.float && type.bits === 32 && getLlvmMachine(b.unit.options.target).flushesSubnormalLanes === true;
  b.scalarOnly ||= avoids;
  return avoids;
}

function scalariseOperation(
  b: FunctionEmitter,
  lower: OperationLowering,
  args: readonly string[],
  expr: Apply,
): string {
  const [vector, type] = [formatLlvmType(expr.type), getLaneType(expr.type)];
  let result = 'poison';
  for (let lane = 0; lane < expr.type.lanes; lane++) {
    const laneArgs = args.map((arg) => b.emitValue(`extractelement ${vector} ${arg}, i32 ${lane}`));
    const laneResult = lower(b, laneArgs, { ...expr, type });
    result = b.emitValue(`insertelement ${vector} ${result}, ${formatLlvmType(type)} ${laneResult}, i32 ${lane}`);
  }
  return result;
}

function emitApply(b: FunctionEmitter, expr: Apply): string {
  if (operations[expr.op].signatureClass === 'compare')
    return b.emitValue(`zext i1 ${emitCondition(b, expr)} to ${formatLlvmType(expr.type)}`);
  const args = expr.args.map((arg) => emitExpr(b, arg));
  const lower = operationLowerings[expr.op as Exclude<Apply['op'], ComparisonOperation>];
  const scalar = operations[expr.op].signatureClass === 'uniform' && avoidsVectorUnit(b, expr.type);
  return scalar && expr.type.lanes > 1 ? scalariseOperation(b, lower, args, expr) : lower(b, args, expr);
}

/** Whether an integer is not zero, as an `i1`. */
export function emitCondition(b: FunctionEmitter, expr: Expr): string {
  if (expr.kind !== 'apply' || operations[expr.op].signatureClass !== 'compare') {
    return b.emitValue(`icmp ne ${formatLlvmType(expr.type)} ${emitExpr(b, expr)}, 0`);
  }
  const [left, right] = expr.args;
  const type = right.kind === 'literal' ? formatLlvmType(left.type) : getNaturalType(b, left);
  // No pointer is derived from a comparison's operand, so a symbol need not be opaque there.
  const [first, unguarded] = [left, right].map((operand) =>
    operand.kind === 'address' ? formatAddress(b, operand, type) : emitExprAs(b, operand, type),
  );
  avoidsVectorUnit(b, left.type);
  const second = emitOpaqueComparand(b, unguarded, left.type);
  return b.emitValue(`${comparisonInstructions[expr.op as ComparisonOperation]} ${type} ${first}, ${second}`);
}
