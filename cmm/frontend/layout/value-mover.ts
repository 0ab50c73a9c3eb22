/** Moves arguments and results between locals and their locations, and tracks the offset of Sp. */
import { addLocal, assign, load, register, store } from '../../ir/construct';
import type { Expr, MutableProc, Stmt, Variable } from '../../ir/ir';
import { FIRST_LOCAL, Sp, type VariableId } from '../../ir/registers';
import type { Type } from '../../ir/types';
import { getSlotType, type ValueLocation } from './convention';
import { addOffset, convertValue } from './fold';
import type { ModuleOutput } from './output';

export class ValueMover {
  readonly body: Stmt[] = [];
  private readonly word: Type;

  /** `spOffset` is the offset of the word that Sp points to: see Note [Frame offsets]. */
  constructor(
    private readonly output: ModuleOutput,
    private readonly proc: Pick<MutableProc, 'locals'>,
    public spOffset: number,
  ) {
    this.word = output.word;
  }

  getStackAddress(offset: number): Expr {
    return addOffset(register(this.word, Sp), this.spOffset - offset);
  }

  /** Under `-g`, emits the unwind rule that locates the caller's frame. */
  emitUnwindInfo(): void {
    if (this.output.debug)
      this.body.push({ kind: 'unwind', register: Sp, value: this.getStackAddress(this.word.bytes) });
  }

  moveSp(offset: number): void {
    if (offset === this.spOffset) return;
    this.body.push(assign(register(this.word, Sp), this.getStackAddress(offset)));
    this.spOffset = offset;
    this.emitUnwindInfo();
  }

  createTemporary(type: Type): Variable {
    return addLocal(this.proc, 'tmp', type);
  }

  /** Copies `value` to a temporary if a later move could change it. Sinking inlines most of these copies again. */
  saveIfVolatile(value: Expr): Expr {
    if (
      value.kind === 'literal' ||
      value.kind === 'address' ||
      (value.kind === 'variable' && value.id >= FIRST_LOCAL)
    ) {
      return value;
    }
    const temporary = this.createTemporary(value.type);
    this.body.push(assign(temporary, value));
    return temporary;
  }

  /** Stores `values`, which come from `saveIfVolatile`, in `locations`. Returns the registers that it assigned. */
  storeValues(values: readonly Expr[], locations: readonly ValueLocation[]): VariableId[] {
    const live: VariableId[] = [];
    locations.forEach((location, index) => {
      const value = values[index];
      if ('offset' in location)
        this.body.push(
          store(this.getStackAddress(location.offset), convertValue(value, getSlotType(value.type, this.word))),
        );
    });
    locations.forEach((location, index) => {
      if ('offset' in location) return;
      const target = register(this.word, location.register);
      this.body.push(assign(target, convertValue(values[index], target.type)));
      live.push(location.register);
    });
    return live;
  }

  loadFromStack(target: Variable, offset: number, type = target.type): void {
    const gc = this.proc.locals[target.id - FIRST_LOCAL].gc;
    this.body.push(assign(target, convertValue(load(type, this.getStackAddress(offset), gc), target.type)));
  }

  loadValues(targets: readonly Variable[], locations: readonly ValueLocation[]): void {
    locations.forEach((location, index) => {
      const target = targets[index];
      if ('offset' in location) this.loadFromStack(target, location.offset, getSlotType(target.type, this.word));
      else this.body.push(assign(target, convertValue(register(this.word, location.register), target.type)));
    });
  }
}
