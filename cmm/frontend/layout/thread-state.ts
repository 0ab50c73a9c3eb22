/** Saves the STG registers for the runtime and restores them, as around a safe foreign call. */
import { getAbiConstant, getRegisterOffset } from '../../abi';
import { apply, assign, literal, load, register, store } from '../../ir/construct';
import type { CCall, Expr, Stmt, Variable } from '../../ir/ir';
import {
  BaseReg,
  CCCS,
  CurrentNursery,
  CurrentTSO,
  Hp,
  HpAlloc,
  HpLim,
  Sp,
  SpLim,
  type VariableId,
} from '../../ir/registers';
import { bits32, bits64 } from '../../ir/types';
import { addOffset, convertValue } from './fold';
import type { ModuleOutput } from './output';

export class ThreadStateEmitter {
  /** GHC's runtime keeps the state in the thread and its nursery. Ours keeps it in the register table. */
  readonly isStoredInTso: boolean;

  constructor(private readonly output: ModuleOutput) {
    this.isStoredInTso = output.abi.constants.has('OFFSET_StgTSO_stackobj');
  }

  private getRegister(id: VariableId): Variable {
    return register(this.output.word, id);
  }

  private getRegisterAddress(id: VariableId): Expr {
    return addOffset(this.getRegister(BaseReg), getRegisterOffset(this.output.abi, id));
  }

  saveRegister(id: VariableId): Stmt {
    return store(this.getRegisterAddress(id), this.getRegister(id));
  }

  restoreRegister(id: VariableId): Stmt {
    const target = this.getRegister(id);
    return assign(target, load(target.type, this.getRegisterAddress(id)));
  }

  private getClosureField(closure: Expr, name: string): Expr {
    return addOffset(closure, this.output.headerBytes + getAbiConstant(this.output.abi, `OFFSET_${name}`));
  }

  private getNurseryField(name: string): Expr {
    return addOffset(this.getRegister(CurrentNursery), getAbiConstant(this.output.abi, `OFFSET_bdescr_${name}`));
  }

  private getThreadField(name: string): Expr {
    return this.getClosureField(this.getRegister(CurrentTSO), `StgTSO_${name}`);
  }

  private getStackField(name: string): Expr {
    return this.getClosureField(load(this.output.word, this.getThreadField('stackobj')), `StgStack_${name}`);
  }

  /** Adjusts the thread's `alloc_limit`, which is stored as if the current nursery block were empty. */
  private adjustAllocationLimit(op: 'add' | 'sub'): Stmt {
    const { word } = this.output;
    const limit = this.getThreadField('alloc_limit');
    const usedBytes = apply(word, 'sub', [
      addOffset(this.getRegister(Hp), word.bytes),
      load(word, this.getNurseryField('start')),
    ]);
    return store(limit, apply(bits64, op, [load(bits64, limit), convertValue(usedBytes, bits64)]));
  }

  closeNursery(): Stmt[] {
    if (!this.isStoredInTso) return [this.saveRegister(Hp)];
    return [
      store(this.getNurseryField('free'), addOffset(this.getRegister(Hp), this.output.word.bytes)),
      this.adjustAllocationLimit('sub'),
    ];
  }

  openNursery(): Stmt[] {
    if (!this.isStoredInTso) return [this.restoreRegister(Hp)];
    const { word, abi } = this.output;
    const blocks = convertValue(load(bits32, this.getNurseryField('blocks')), word, 'sx');
    const bytes = apply(word, 'mul', [blocks, literal(word, getAbiConstant(abi, 'BLOCK_SIZE'))]);
    return [
      assign(this.getRegister(Hp), addOffset(load(word, this.getNurseryField('free')), -word.bytes)),
      assign(
        this.getRegister(HpLim),
        addOffset(apply(word, 'add', [load(word, this.getNurseryField('start')), bytes]), -1),
      ),
      this.adjustAllocationLimit('add'),
    ];
  }

  saveState(): Stmt[] {
    return [
      this.isStoredInTso ? store(this.getStackField('sp'), this.getRegister(Sp)) : this.saveRegister(Sp),
      ...this.closeNursery(),
      ...(this.output.abi.profiling ? [store(this.getThreadField('cccs'), this.getRegister(CCCS))] : []),
    ];
  }

  loadState(): Stmt[] {
    if (!this.isStoredInTso) return [this.restoreRegister(Sp), this.restoreRegister(SpLim), ...this.openNursery()];
    const { word, abi } = this.output;
    const reserved = getAbiConstant(abi, 'RESERVED_STACK_WORDS') * word.bytes;
    return [
      assign(this.getRegister(Sp), load(word, this.getStackField('sp'))),
      assign(this.getRegister(SpLim), addOffset(this.getStackField('stack'), reserved)),
      assign(this.getRegister(HpAlloc), literal(word, 0)),
      ...this.openNursery(),
      ...(abi.profiling ? [assign(this.getRegister(CCCS), load(word, this.getThreadField('cccs')))] : []),
    ];
  }

  callRuntime(name: string, results: readonly Variable[], args: readonly Expr[]): CCall {
    const target = this.output.getAddress(name, 'function');
    return { kind: 'ccall', target, results, args, signed: args.map(() => false), fixed: undefined, returns: true };
  }

  /** Other threads and the collector may run during the call, and this thread may resume on another capability. */
  wrapSafeCall(call: CCall, interruptible: boolean, token: Variable, registerTable: Variable): Stmt[] {
    const base = this.getRegister(BaseReg);
    return [
      ...this.saveState(),
      this.callRuntime('suspendThread', [token], [base, literal(this.output.word, Number(interruptible))]),
      call,
      this.callRuntime('resumeThread', [registerTable], [token]),
      assign(base, registerTable),
      ...this.loadState(),
    ];
  }
}
