import { IrBuilder } from '../../cmm/ir/builder';
import { apply, assign, literal, load } from '../../cmm/ir/construct';
import type { Expr } from '../../cmm/ir/ir';
import type { SymbolicValue } from '../analysis/value-numbering';

/** Converts symbolic values back to statements. */
export class ValueEmitter extends IrBuilder {
  /** The values that are available in the current block. `materialise` computes any other from its arguments. */
  available = new Map<SymbolicValue, Expr>();

  private emitValue(value: SymbolicValue): Expr {
    const args = value.args.map((arg) => this.materialise(arg));
    switch (value.kind) {
      case 'constant':
        return value.expr;
      case 'opaque':
      case 'initial':
        throw new Error(`value ${value.id} is an input of the loop, but is not available`);
      case 'apply':
        return this.bindLocal(apply(value.type, value.op, args));
      case 'prim':
        return this.emitPrimitive(value.op, args, 1, 'relaxed', value.type)[0];
      case 'select': {
        const result = this.bindLocal(args[2]);
        this.emitIf(args[0], assign(result, args[1]));
        return result;
      }
      case 'load': {
        if (args.length === 1) return this.bindLocal(load(value.type, args[0]));
        const result = this.bindLocal(literal(value.type, 0));
        this.emitIf(args[1], assign(result, load(value.type, args[0])));
        return result;
      }
    }
  }

  materialise(value: SymbolicValue): Expr {
    let expr = this.available.get(value);
    if (expr === undefined) {
      expr = this.emitValue(value);
      this.available.set(value, expr);
    }
    return expr;
  }
}
