/**
 * A back end's debug information for one address range of machine code. Offsets are in bytes from its symbol.
 *
 * Note [Before the entry]
 * A debugger looks up the byte before a return address, expecting the call there. In Cmm that byte belongs to the
 * return point's info table, so the debug information of an entry must also cover its info table.
 *
 * Note [Foreign call frames]
 * gdb stops unwinding if the caller's frame is at a lower address, as the Cmm stack is relative to a C function. It
 * makes no such check across an inlined frame, so each call instruction is described as an inlined function.
 */
import type { LineDirective, Sym } from '../ir/ir';
import type { UnwindRules } from './debug-state';

export const FOREIGN_CALL_NAME = '<foreign call>';

export interface FrameRow {
  readonly offset: number;
  readonly rules: UnwindRules;
  /** The number of bytes by which a C call has decremented the C stack pointer. */
  readonly stackDepth: number;
}

export interface LineRow {
  readonly offset: number;
  readonly line: LineDirective;
  /** DWARF's `is_stmt`: whether this is a breakpoint location. It must be false inside an info table. */
  readonly isStatement: boolean;
}

export interface ForeignCallRange {
  readonly offset: number;
  readonly end: number;
  readonly line: LineDirective | undefined;
}

export interface CodeDebugInfo {
  readonly name: string;
  readonly symbol: Sym;
  /** Negative if an info table precedes the symbol. */
  readonly start: number;
  readonly end: number;
  readonly lines: readonly LineRow[];
  readonly frames: readonly FrameRow[];
  readonly calls: readonly ForeignCallRange[];
}
