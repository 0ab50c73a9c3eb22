/** x86-64: fits a sum to the form `base + (index << scale) + displacement`, where the base may be a symbol. */
import type { Apply, Expr } from '../../cmm/ir/ir';
import { NONE } from '../assembler';
import { getConstantOffset, getScaleExponent, isFoldableOffset } from '../expansions/integers';
import type { CodeGenerator } from '../generator';
import type { MachineRegister } from '../machine';
import {
  PACKED_DISPLACEMENT_LIMIT,
  packMemoryOperand,
  relocationTypes,
  type X86Encoder,
  type X86Operand,
} from './encoder';

export function selectAddressingMode(
  generator: CodeGenerator<X86Encoder>,
  expr: Expr,
  hint: MachineRegister,
): X86Operand {
  const { allocator, out } = generator;
  let base = expr;
  let index: Expr | undefined;
  let scale = 0;
  let displacement = 0;
  while (base.kind === 'apply') {
    const { args } = base;
    const offset = getConstantOffset(base);
    if (offset !== undefined && isFoldableOffset(displacement)) {
      displacement += offset;
      base = args[0];
    } else if (base.op === 'add' && index === undefined) {
      const swap =
        args[0].kind === 'literal' ||
        (getScaleExponent(args[0]) !== undefined && getScaleExponent(args[1]) === undefined) ||
        args[1].kind === 'address';
      base = args[swap ? 1 : 0];
      index = args[swap ? 0 : 1];
      const exponent = getScaleExponent(index);
      if (exponent !== undefined) {
        scale = exponent;
        index = (index as Apply).args[0];
      }
      const inner = getConstantOffset(index);
      if (inner !== undefined && isFoldableOffset(displacement + inner * 2 ** scale)) {
        displacement += inner << scale;
        index = (index as Apply).args[0];
      }
    } else break;
  }
  if (base.kind === 'address' && isFoldableOffset(base.offset + displacement) && !generator.isIndirect(base)) {
    if (index === undefined) {
      return out.setRipRelativeOperand(base.symbol.id, base.offset + displacement, relocationTypes.PC32);
    }
    if (!generator.options.pic) {
      return out.setMemoryOperand(
        NONE,
        base.offset + displacement,
        generator.evaluateToRegister(index, NONE),
        scale,
        base.symbol.id,
      );
    }
  }
  const baseValue = generator.evaluateExpr(base, hint);
  const indexRegister = index === undefined ? NONE : generator.evaluateToRegister(index, NONE);
  const baseRegister = allocator.useValue(baseValue);
  if (index === undefined && Math.abs(displacement) < PACKED_DISPLACEMENT_LIMIT)
    return packMemoryOperand(baseRegister, displacement);
  return out.setMemoryOperand(baseRegister, displacement, indexRegister, scale, NONE);
}
