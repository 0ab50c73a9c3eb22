/**
 * Inserts an execution counter into each block. The counters are a file, which the module maps into memory when it is
 * first entered. So counts accumulate across runs, survive a killed process, and need no support from the runtime.
 *
 * Precondition: the stack is laid out, and the program links a POSIX C library.
 */

import { getLiveVariables } from '../../cmm/analysis/liveness';
import { IrBuilder } from '../../cmm/ir/builder';
import { addOffset, address, block, branch, goto, jump, literal, load } from '../../cmm/ir/construct';
import type { Expr, Module, Proc, Sym, Terminator } from '../../cmm/ir/ir';
import { NO_ATTRIBUTES } from '../../cmm/ir/proc-attributes';
import { globalRegisters, R, type VariableId } from '../../cmm/ir/registers';
import { SymbolResolver } from '../../cmm/ir/symbol-resolver';
import { getProcEntry } from '../../cmm/ir/traverse';
import { bits32, bits64, type Type } from '../../cmm/ir/types';
import { COUNTER_BYTES, getBlockCounterCount, getCounterCount } from './profile';

/** The same on Linux and macOS. */
const PROT_READ_WRITE = 3;
const MAP_SHARED = 1;

class ProfileInstrumenter {
  readonly module: Module;
  private readonly symbols: SymbolResolver;
  private readonly counterBytes: number;
  /** Holds the address of the counters, or zero before the module's first entry. */
  private readonly pointer: Expr;
  private readonly fallbackCounters: Expr;
  private readonly path: Expr;
  private readonly mode: Expr;
  /** Keyed by the registers that they preserve. */
  private readonly openers = new Map<string, Proc>();
  private offset = 0;

  constructor(
    input: Module,
    path: string,
    private readonly word: Type,
  ) {
    const output = { symbols: [...input.symbols], data: [...input.data] };
    this.symbols = new SymbolResolver(output, word);
    this.counterBytes = getCounterCount(input) * COUNTER_BYTES;
    const defineZeros = (name: string, count: number): Expr =>
      this.symbols.defineData(name, 'bss', COUNTER_BYTES, { kind: 'zeros', count });
    this.pointer = defineZeros('profile.pointer', word.bytes);
    this.fallbackCounters = defineZeros('profile.spare', this.counterBytes);
    this.path = this.symbols.defineString('profile.path', 'cstring', path);
    this.mode = this.symbols.defineString('profile.mode', 'cstring', 'a+');
    this.module = {
      ...output,
      procs: [...input.procs.map((proc) => this.instrumentProc(proc)), ...this.openers.values()],
    };
  }

  /** Emits code that maps the file. On failure it prints the error and uses `fallbackCounters`. */
  private emitOpen(builder: IrBuilder, then: Terminator): void {
    const { word } = this;
    const emitCall = (name: string, args: Expr[], resultType: Type): Expr =>
      builder.emitCCall(this.symbols.getAddress(name, 'function'), args, [resultType])[0];
    const failed = builder.createBlock();
    const [size, zero] = [literal(word, this.counterBytes), literal(word, 0)];
    const stream = emitCall('fopen', [this.path, this.mode], word);
    builder.emitGuard(builder.compare('ne', stream, 0), failed);
    const descriptor = emitCall('fileno', [stream], bits32);
    builder.emitGuard(builder.compare('eq', emitCall('ftruncate', [descriptor, size], bits32), 0), failed);
    const flags = [PROT_READ_WRITE, MAP_SHARED].map((flag) => literal(bits32, flag));
    const counters = emitCall('mmap', [zero, size, ...flags, descriptor, zero], word);
    builder.emitGuard(builder.compare('ne', counters, -1), failed);
    emitCall('fclose', [stream], bits32);
    builder.store(this.pointer, counters);
    builder.terminateBlock(then, failed);
    emitCall('perror', [this.path], bits32);
    builder.store(this.pointer, this.fallbackCounters);
    builder.terminateBlock(then);
  }

  /** The address of a procedure that maps the file and jumps to the address in `resume`. */
  private getOpener(live: readonly VariableId[], resume: VariableId): Expr {
    let proc = this.openers.get(`${live}`);
    if (proc === undefined) {
      const builder = this.symbols.defineProc(`profile.open.${this.openers.size}`, NO_ATTRIBUTES);
      this.emitOpen(builder, jump(builder.register(resume), live));
      proc = builder.proc;
      this.openers.set(`${live}`, proc);
    }
    return address(this.word, getProcEntry(proc).symbol);
  }

  /** Any entry may be the first to execute: the runtime pushes return points of procedures that have not run. */
  private emitOpenCheck(builder: IrBuilder, symbol: Sym, liveIn: readonly VariableId[]): void {
    const live = liveIn.filter((id) => globalRegisters[id]?.argument);
    const resume = R.find((id) => !live.includes(id));
    const [closed, open] = [builder.createBlock(), builder.createBlock()];
    builder.terminateBlock(branch(load(this.word, this.pointer), open, closed, true), closed);
    if (resume === undefined) this.emitOpen(builder, goto(open));
    else {
      builder.assign(builder.register(resume), address(this.word, symbol));
      builder.terminateBlock(jump(this.getOpener(live, resume), [...live, resume]));
    }
    builder.startBlock(open);
  }

  private emitIncrement(builder: IrBuilder, offset: number): void {
    const counter = addOffset(builder.bindLocal(load(this.word, this.pointer)), offset);
    builder.store(counter, addOffset(load(bits64, counter), 1));
  }

  private instrumentProc(source: Proc): Proc {
    const liveIn = getLiveVariables(source);
    const proc = {
      ...source,
      locals: [...source.locals],
      blocks: source.blocks.map(({ terminator, entry }) => block([], terminator, entry)),
    };
    source.blocks.forEach((original, id) => {
      const { body, terminator, entry } = original;
      const builder = new IrBuilder(proc, this.word, id);
      if (entry !== undefined) this.emitOpenCheck(builder, entry.symbol, liveIn[id]);
      this.emitIncrement(builder, this.offset);
      builder.emitAll(body);
      if (terminator.kind === 'branch') {
        builder.emitGuard(terminator.condition, terminator.ifFalse, terminator.likely);
        this.emitIncrement(builder, this.offset + COUNTER_BYTES);
      }
      builder.terminateBlock(terminator.kind === 'branch' ? goto(terminator.ifTrue) : terminator);
      this.offset += getBlockCounterCount(original) * COUNTER_BYTES;
    });
    return proc;
  }
}

/** `path` names the counter file that the program maps. */
export const insertProfileCounters = (module: Module, path: string, word: Type): Module =>
  new ProfileInstrumenter(module, path, word).module;
