/**
 * `.debug_frame`, by GHC's convention, so that unwinding works across code from any back end: the canonical frame
 * address is the caller's Sp, the return address is the word there, and the C stack pointer is unchanged.
 */
import { addOffset, register } from '../ir/construct';
import type { Expr } from '../ir/ir';
import type { Operation } from '../ir/operations';
import { MachSp, Sp, UnwindReturnReg, type VariableId } from '../ir/registers';
import type { Architecture, Target } from '../target';
import type { CodeDebugInfo, FrameRow } from './code-debug-info';
import { getOffsetFromSp, type UnwindRules } from './debug-state';
import { DebugSection } from './section';

/** DWARF's numbers for the C stack pointer, the return address, and then `Target.generalRegisters`. */
const dwarfRegisterNumbers: Partial<Record<Architecture, readonly number[]>> = {
  x86_64: [7, 16, 13, 6, 12, 3, 14, 4, 5, 8, 9, 15],
  aarch64: [31, 30, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28],
};

export const hasUnwindTables = ({ architecture, format, bigEndian }: Target): boolean =>
  architecture in dwarfRegisterNumbers && format === 'elf' && !bigEndian;

const getDwarfRegister = (target: Target, id: VariableId): number | undefined =>
  dwarfRegisterNumbers[target.architecture]?.[[MachSp, UnwindReturnReg, ...target.generalRegisters].indexOf(id)];

const CFA = {
  advanceLoc: 0x40,
  advanceLoc4: 0x04,
  offsetExtended: 0x05,
  restoreExtended: 0x06,
  undefined: 0x07,
  sameValue: 0x08,
  defCfa: 0x0c,
  defCfaExpression: 0x0f,
  valOffset: 0x14,
  valExpression: 0x16,
} as const;

const OP = { addr: 0x03, const8s: 0x0f, bregx: 0x92, derefSize: 0x94 } as const;
const operators: Partial<Record<Operation, number>> = {
  and: 0x1a,
  sub: 0x1c,
  mul: 0x1e,
  or: 0x21,
  add: 0x22,
  shl: 0x24,
};

/** Keeps an expression's length within one LEB128 byte, since a node takes at most nine bytes. */
const MAX_EXPRESSION_NODES = 14;

/** The number of nodes in `expr`, or infinity if a debugger cannot evaluate it. */
function countExpressionNodes(target: Target, expr: Expr | undefined): number {
  if (expr === undefined) return Infinity;
  if (expr.kind === 'variable') return getDwarfRegister(target, expr.id) === undefined ? Infinity : 1;
  if (expr.kind === 'load') return 1 + countExpressionNodes(target, expr.address);
  if (expr.kind !== 'apply') return 1;
  return expr.op in operators
    ? 1 + countExpressionNodes(target, expr.args[0]) + countExpressionNodes(target, expr.args[1])
    : Infinity;
}

function emitExpression(out: DebugSection, target: Target, expr: Expr): void {
  switch (expr.kind) {
    case 'literal':
      out.appendBytes(OP.const8s);
      out.appendInteger(8, expr.value);
      break;
    case 'address':
      out.appendBytes(OP.addr);
      out.appendReference(expr.symbol, expr.offset);
      break;
    case 'variable':
      out.appendBytes(OP.bregx, getDwarfRegister(target, expr.id) as number, 0);
      break;
    case 'load':
      emitExpression(out, target, expr.address);
      out.appendBytes(OP.derefSize, expr.type.bytes);
      break;
    case 'apply':
      for (const arg of expr.args) emitExpression(out, target, arg);
      out.appendBytes(operators[expr.op] as number);
      break;
  }
}

function emitRule(out: DebugSection, target: Target, id: VariableId, value: Expr | undefined): void {
  const number = getDwarfRegister(target, id);
  const offset = getOffsetFromSp(value);
  if (number === undefined) return;
  if (id === Sp && offset !== undefined && offset >= 0) {
    out.appendBytes(CFA.defCfa, number);
    out.appendUnsignedLeb(offset);
  } else if (value === undefined || countExpressionNodes(target, value) > MAX_EXPRESSION_NODES)
    out.appendBytes(CFA.undefined, number);
  else {
    out.appendBytes(...(id === Sp ? [CFA.defCfaExpression] : [CFA.valExpression, number]), 0);
    const start = out.bytes.length;
    emitExpression(out, target, value);
    out.bytes[start - 1] = out.bytes.length - start;
  }
}

function emitConvention(out: DebugSection, target: Target): void {
  const [returnAddress, machSp, sp] = [UnwindReturnReg, MachSp, Sp].map((id) => getDwarfRegister(target, id) as number);
  out.appendBytes(CFA.offsetExtended, returnAddress, 0, CFA.sameValue, machSp, CFA.valOffset, sp, 0);
}

/** The rules as DWARF needs them: if the caller's Sp cannot be computed, unwinding stops. */
function getEffectiveRules(target: Target, { rules, stackDepth }: Omit<FrameRow, 'offset'>): UnwindRules {
  if (countExpressionNodes(target, rules.get(Sp)) > MAX_EXPRESSION_NODES)
    return new Map([[UnwindReturnReg, undefined]]);
  return stackDepth === 0 ? rules : new Map(rules).set(MachSp, addOffset(register(target.word, MachSp), stackDepth));
}

/** Call frame instructions for all of `rules`, for code whose unwind table another tool writes. */
export function encodeFrameInstructions(target: Target, rules: UnwindRules): number[] {
  const out = new DebugSection('');
  emitConvention(out, target);
  for (const [id, value] of getEffectiveRules(target, { rules, stackDepth: 0 })) emitRule(out, target, id, value);
  // The returned bytes cannot carry a relocation for a symbol's address.
  return out.relocations.size === 0 ? out.bytes : encodeFrameInstructions(target, new Map());
}

const isSameRule = (a: Expr | undefined, b: Expr | undefined): boolean =>
  a === b || (getOffsetFromSp(a) !== undefined && getOffsetFromSp(a) === getOffsetFromSp(b));

function emitRows(out: DebugSection, target: Target, { start, frames }: CodeDebugInfo): void {
  let currentOffset = start;
  let previousRules: UnwindRules = new Map();
  for (const [index, row] of frames.entries()) {
    if (row.offset === frames[index + 1]?.offset) continue;
    const rules = getEffectiveRules(target, row);
    const dropped = [...previousRules.keys()].filter(
      (id) => !rules.has(id) && getDwarfRegister(target, id) !== undefined,
    );
    const changed = [...rules].filter(
      ([id, value]) => !previousRules.has(id) || !isSameRule(previousRules.get(id), value),
    );
    if (dropped.length + changed.length === 0) continue;
    const advance = row.offset - currentOffset;
    out.appendBytes(advance < 64 ? CFA.advanceLoc | advance : CFA.advanceLoc4);
    if (advance >= 64) out.appendInteger(4, advance);
    for (const id of dropped) out.appendBytes(CFA.restoreExtended, getDwarfRegister(target, id) as number);
    for (const [id, value] of changed) emitRule(out, target, id, value);
    [currentOffset, previousRules] = [row.offset, rules];
  }
}

export function buildFrameSection(code: readonly CodeDebugInfo[], target: Target): DebugSection {
  const out = new DebugSection('.debug_frame', 8);
  out.appendLengthPrefixed(() => {
    const version = 3;
    out.appendInteger(4, -1);
    // No augmentation, and both code and data count in bytes.
    out.appendBytes(version, 0, 1, 1, getDwarfRegister(target, UnwindReturnReg) as number);
    emitRule(out, target, Sp, register(target.word, Sp));
    emitConvention(out, target);
  });
  for (const debugInfo of code) {
    out.appendLengthPrefixed(() => {
      out.appendReference(out, 0);
      out.appendReference(debugInfo.symbol, debugInfo.start);
      out.appendInteger(8, debugInfo.end - debugInfo.start);
      emitRows(out, target, debugInfo);
    });
  }
  return out;
}
