/** The specialiser's model of the top of the stack: a deferred adjustment of Sp, and the deferred stores. */

import { getDisplacement, getOverlappedWords } from '../../cmm/analysis/stack-use';
import { addLocal, addOffset, apply, assign, load, register, store } from '../../cmm/ir/construct';
import type { Address, Expr, MutableProc, Stmt, Variable } from '../../cmm/ir/ir';
import { Sp } from '../../cmm/ir/registers';
import type { Type } from '../../cmm/ir/types';

/** A return address stays in its slot after it is stored. Any other value stays only until it is stored. */
export interface VirtualSlot {
  readonly value: Variable | Address;
  readonly stored: boolean;
}

export class VirtualFrame {
  private readonly sp: Variable;

  /**
   * @param pendingOffset The bytes that the input has added to Sp and the output has not.
   * @param slots Keyed by offset from the input's Sp. No two slots share a variable.
   */
  constructor(
    private readonly output: MutableProc,
    private readonly word: Type,
    private pendingOffset = 0,
    public slots = new Map<number, VirtualSlot>(),
  ) {
    this.sp = register(word, Sp);
  }

  clone(): VirtualFrame {
    return new VirtualFrame(this.output, this.word, this.pendingOffset, new Map(this.slots));
  }

  /** The return addresses with their offsets, from the top of the stack down. */
  getReturnAddresses(): [number, Address][] {
    const found: [number, Address][] = [];
    for (const [offset, { value }] of this.slots) if (value.kind === 'address') found.push([offset, value]);
    return found.sort(([a], [b]) => a - b);
  }

  popBytes(bytes: number): void {
    this.pendingOffset += bytes;
    this.slots = new Map([...this.slots].map(([offset, slot]) => [offset - bytes, slot]));
  }

  private getSlotAddress(offset: number): Expr {
    return addOffset(this.sp, this.pendingOffset + offset);
  }

  private isAlignedWord(offset: number, type: Type): boolean {
    return type.bytes === this.word.bytes && offset % type.bytes === 0;
  }

  private bindTemporary(value: Expr, body: Stmt[]): Variable {
    const local = addLocal(this.output, `slot${this.output.locals.length}`, value.type);
    body.push(assign(local, value));
    return local;
  }

  /** Emits the deferred store to the slot at `offset`, if there is one. */
  spillSlot(offset: number, body: Stmt[]): void {
    const slot = this.slots.get(offset);
    if (slot === undefined || slot.stored) return;
    body.push(store(this.getSlotAddress(offset), slot.value));
    if (slot.value.kind === 'address') this.slots.set(offset, { value: slot.value, stored: true });
    else this.slots.delete(offset);
  }

  /** Translates `expr` from the input to the output. Appends to `body` the deferred stores that it depends on. */
  rewriteReads(expr: Expr, body: Stmt[]): Expr {
    if (expr.kind === 'load') {
      const offset = getDisplacement(expr.address);
      if (offset === undefined) return load(expr.type, this.rewriteReads(expr.address, body), expr.gc);
      const slot = this.isAlignedWord(offset, expr.type) ? this.slots.get(offset) : undefined;
      if (slot !== undefined) return bitcastTo(slot.value, expr.type);
      for (const wordOffset of getOverlappedWords(offset, expr.type.bytes, this.word.bytes))
        this.spillSlot(wordOffset, body);
      return load(expr.type, this.getSlotAddress(offset), expr.gc);
    }
    const offset = getDisplacement(expr);
    if (offset !== undefined) return this.getSlotAddress(offset);
    if (expr.kind !== 'apply') return expr;
    const args = expr.args.map((arg) => this.rewriteReads(arg, body));
    return apply(expr.type, expr.op, args);
  }

  /** `value` is an expression of the output. Returns the variable that holds it if the store is deferred. */
  writeSlot(offset: number, value: Expr, deferred: boolean, body: Stmt[]): Variable | undefined {
    if (deferred && this.isAlignedWord(offset, value.type)) {
      const local = this.bindTemporary(value, body);
      this.slots.set(offset, { value: local, stored: false });
      return local;
    }
    for (const wordOffset of getOverlappedWords(offset, value.type.bytes, this.word.bytes)) {
      if (!this.isAlignedWord(offset, value.type)) this.spillSlot(wordOffset, body);
      this.slots.delete(wordOffset);
    }
    body.push(store(this.getSlotAddress(offset), value));
    return undefined;
  }

  /** Emits the stores, moves and Sp adjustment that convert this frame to `expected`. Invalidates this frame. */
  reconcileWith(expected: VirtualFrame, body: Stmt[]): void {
    const moves: [Variable, Expr][] = [];
    for (const [offset, { value }] of expected.slots) {
      const current = this.slots.get(offset)?.value ?? load(value.type, this.getSlotAddress(offset));
      if (value.kind === 'variable' && current !== value) moves.push([value, bitcastTo(current, value.type)]);
    }
    for (const offset of [...this.slots.keys()])
      if (expected.slots.get(offset)?.stored ?? true) this.spillSlot(offset, body);
    // This is a parallel move: a loop may have swapped two slots.
    const values = moves.map(([, value]) => (moves.length > 1 ? this.bindTemporary(value, body) : value));
    moves.forEach(([target], index) => void body.push(assign(target, values[index])));
    if (this.pendingOffset !== expected.pendingOffset)
      body.push(assign(this.sp, addOffset(this.sp, this.pendingOffset - expected.pendingOffset)));
  }
}

const bitcastTo = (value: Expr, type: Type): Expr => (value.type === type ? value : apply(type, 'bitcast', [value]));
