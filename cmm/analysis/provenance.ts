/**
 * Note [Symbol provenance]
 *
 * In Cmm an address is a number: a symbol plus a run-time offset may reach any object, as a table of relative offsets
 * does. In LLVM a pointer that is computed from a global may only access that global (LangRef, "Pointer Aliasing
 * Rules"), and forwarding can carry a global to the addition through locals, stack slots and constant data. So a
 * procedure that computes addresses obtains each symbol's address from an opaque instruction, which LLVM must assume to
 * point anywhere. All other pointers are parameters or loaded values, about which LLVM assumes nothing.
 */
import type { Expr, Proc, Stmt, Terminator } from '../ir/ir';
import { primitives } from '../ir/operations';
import { FIRST_LOCAL, globalRegisters } from '../ir/registers';
import { forEachOperand, forEachSubexpression } from '../ir/traverse';
import { hasLoop } from './graph';
import { isDisplacement, type PointerAnalysis } from './regions';

function stripDisplacements(expr: Expr): Expr {
  return expr.kind === 'apply' && isDisplacement(expr) ? stripDisplacements(expr.args[0]) : expr;
}

function addsVariableOffset(expr: Expr): boolean {
  const base = stripDisplacements(expr);
  return base.kind === 'apply' && (base.op === 'add' || base.op === 'sub');
}

/** Whether `expr` displaces a local or an argument register. In a loop, constant steps add up to a run-time offset. */
function stepsVariable(expr: Expr): boolean {
  const base = stripDisplacements(expr);
  return base !== expr && base.kind === 'variable' && (base.id >= FIRST_LOCAL || globalRegisters[base.id].argument);
}

/** Whether `proc` may access memory through a pointer plus an offset that is not a constant. */
export function computesAddresses(proc: Proc, pointers: PointerAnalysis): boolean {
  const containsLoop = hasLoop(proc);
  const movesPointer = (value: Expr): boolean => addsVariableOffset(value) || (containsLoop && stepsVariable(value));
  const loadsFromComputedAddress = (node: Stmt | Terminator): boolean => {
    let found = false;
    forEachOperand(node, (operand) =>
      forEachSubexpression(operand, (subexpression) => {
        found ||= subexpression.kind === 'load' && addsVariableOffset(subexpression.address);
      }),
    );
    return found;
  };
  const computesAddress = (stmt: Stmt): boolean => {
    if (stmt.kind === 'assign') return pointers.holdsPointer(stmt.target.id) && movesPointer(stmt.value);
    if (stmt.kind === 'store')
      return addsVariableOffset(stmt.address) || (pointers.isPointer(stmt.value) && movesPointer(stmt.value));
    return (
      stmt.kind === 'prim' && primitives[stmt.op].evaluateScalars === undefined && stmt.args.some(addsVariableOffset)
    );
  };
  return proc.blocks.some(
    ({ body, terminator }) =>
      loadsFromComputedAddress(terminator) ||
      body.some((stmt) => computesAddress(stmt) || loadsFromComputedAddress(stmt)),
  );
}
