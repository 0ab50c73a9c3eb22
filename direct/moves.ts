/** Sequentialises parallel moves: those on the edges of the flow graph, and those of C arguments. */
import { FIRST_SPILL_SLOT, type RegisterFile, type ValueLocation } from './machine';

/**
 * Copies a word between two registers of any class, or between a register and a slot. Preserves the condition flags.
 */
export interface MoveEmitter {
  emitMove(to: ValueLocation, from: ValueLocation): void;
}

export class ParallelMoves {
  private readonly sources = new Map<ValueLocation, ValueLocation>();

  constructor(
    private readonly emitter: MoveEmitter,
    private readonly registerFile: RegisterFile,
  ) {}

  addMove(to: ValueLocation, from: ValueLocation): void {
    if (to !== from) this.sources.set(to, from);
  }

  clear(): void {
    this.sources.clear();
  }

  emitMoves(): void {
    const { sources } = this;
    if (sources.size === 0) return;
    const readers = new Map<ValueLocation, number>();
    for (const from of sources.values()) readers.set(from, (readers.get(from) ?? 0) + 1);
    // A destination with no pending reader can be written, which may leave its source without readers in turn.
    for (let to of sources.keys()) {
      for (let from = sources.get(to); from !== undefined && !readers.get(to); from = sources.get(to)) {
        this.emitPendingMove(to, from);
        readers.set(from, (readers.get(from) as number) - 1);
        to = from;
      }
    }
    // Only cycles are left.
    for (const first of sources.keys()) {
      this.emitter.emitMove(this.registerFile.scratch, first);
      let to = first;
      for (let from = sources.get(to) as ValueLocation; from !== first; from = sources.get(to) as ValueLocation) {
        this.emitPendingMove(to, from);
        to = from;
      }
      this.emitPendingMove(to, this.registerFile.scratch);
    }
  }

  private emitPendingMove(to: ValueLocation, from: ValueLocation): void {
    this.sources.delete(to);
    if (to >= FIRST_SPILL_SLOT && from >= FIRST_SPILL_SLOT) {
      this.emitter.emitMove(this.registerFile.floatScratch, from);
      this.emitter.emitMove(to, this.registerFile.floatScratch);
    } else this.emitter.emitMove(to, from);
  }
}
