import type { Diagnostic, Span } from '../cmm/diagnostic';
import type { Proc } from '../cmm/ir/ir';
import type { CodegenOptions } from '../cmm/options';
import type { PassListener, PassOptions } from '../cmm/pass-manager';
import type { TimingListener } from '../support/timing';

export type OutputStage = 'cmm' | 'llvm' | 'llvm-opt' | 'asm' | 'obj';

/** All that decides what one compilation produces. */
export interface CompileSettings extends CodegenOptions, PassOptions {
  /** `auto` chooses for each procedure. */
  readonly backEnd: 'auto' | 'llvm' | 'direct';
  /** Whether `direct` may fall back to LLVM for a procedure that it does not support. */
  readonly fallback: boolean;
  /** A pin. Undefined is the newest installed. */
  readonly llvmVersion: number | undefined;
  readonly allowUnpinned: boolean;
  /** Absolute directories: the one that the program writes its counts to, and the one with the counts to optimise by. */
  readonly profileGenerate?: string;
  readonly profileUse?: string;
  readonly tables: 'prefix' | 'mangler';
  /** The passes whose results `Context.printIr` receives. */
  readonly printAfter?: readonly string[];
}

/** How a compilation runs and reports. Nothing here changes what it produces. */
export interface CompileContext {
  /** How many tools may run at once. */
  readonly jobs: number;
  readonly signal?: AbortSignal;
  /** Skips the verifier, for a module from a front end that has checked it. */
  readonly skipVerification?: boolean;
  /** Receives warnings and notes. */
  readonly report?: (diagnostic: Diagnostic) => void;
  /** Receives each procedure, as its back end gets it, with the reason for that back end. */
  readonly onBackEndSelected?: (proc: Proc, backEnd: 'llvm' | 'direct', reason: string) => void;
  /** Receives, for each loop, its procedure's symbol and whether it was vectorised. */
  readonly onLoopRemark?: (procedure: string, message: string, span?: Span) => void;
  readonly onPass?: PassListener;
  /** Receives the Cmm text that `Settings.printAfter` requests. */
  readonly printIr?: (text: string) => void;
  /** Receives the path of each file that a source includes. */
  readonly onInclude?: (path: string) => void;
  /** Receives each step that may be slow, and returns the function to call when it ends. */
  readonly progress?: (what: string) => () => void;
  /** Receives each command before it runs. */
  readonly trace?: (command: readonly string[]) => void;
  /** Receives the wall time of each stage. */
  readonly timing?: TimingListener;
  /** Receives each intermediate result, with a file suffix for it. */
  readonly saveIntermediate?: (suffix: string, contents: string | Uint8Array) => void;
}
