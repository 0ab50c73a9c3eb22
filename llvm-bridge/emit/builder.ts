import type { PointerAnalysis } from '../../cmm/analysis/regions';
import type { ProcAttributes } from '../../cmm/ir/ir';
import type { ModuleEmitter } from './unit';
import type { VariableMap } from './variables';

/** The x86-64 vector extension that a function is compiled for. */
export interface VectorExtension {
  /** From 32 on, instructions have the three-operand VEX or EVEX encoding. */
  readonly registerBytes: number;
  /** The function attribute that enables it, if the module's features do not. */
  readonly attribute: string;
}

/** Collects the instructions of one function, and tracks each variable's current SSA value. */
export class FunctionEmitter {
  readonly unit: ModuleEmitter;
  readonly attributes: ProcAttributes;
  readonly pointers: PointerAnalysis;
  readonly variables: VariableMap;
  /** Indexed by a variable's canonical id: see `VariableMap`. */
  readonly values: string[];
  lines: string[] = [];
  /** Whether the addresses of symbols are opaque to LLVM: see Note [Symbol provenance]. */
  hidesProvenance = false;
  /** Defined if float arithmetic is inline assembly: see Note [Exact NaNs]. */
  exactFloats: VectorExtension | undefined;
  /** Whether this is a kernel, whose jumps are emitted as returns. */
  isKernel = false;
  /** Whether LLVM must not introduce vector instructions into this function. */
  scalarOnly = false;
  /** The `!dbg` suffix of each emitted instruction. */
  location = '';
  /** Under `debug`, the location for a call that leaves Cmm. */
  callLocation: (() => string) | undefined;
  private nameCount = 0;

  constructor(unit: ModuleEmitter, attributes: ProcAttributes, pointers: PointerAnalysis, variables: VariableMap) {
    this.unit = unit;
    this.attributes = attributes;
    this.pointers = pointers;
    this.variables = variables;
    this.values = new Array<string>(variables.count).fill('poison');
  }

  createValueName(): string {
    return `%v${this.nameCount++}`;
  }

  emitInstruction(instruction: string): void {
    const { callLocation } = this;
    const leavesCmm =
      callLocation !== undefined &&
      /^(%\w+ = )?call (?!.*( asm |vector-function-abi-variant|@llvm\.(?!mem)))/.test(instruction);
    this.lines.push(` ${instruction}${leavesCmm ? callLocation() : this.location}`);
  }

  /** Appends `instruction`, and returns the name of its result. */
  emitValue(instruction: string): string {
    const name = this.createValueName();
    this.emitInstruction(`${name} = ${instruction}`);
    return name;
  }

  /** Calls an intrinsic. Each argument is a type and a value. */
  callIntrinsic(name: string, result: string, ...args: (readonly [string, string])[]): string {
    const callee = this.unit.requireDefinition(
      `llvm.${name}`,
      () => `declare ${result} @llvm.${name}(${args.map(([type]) => type).join(', ')})`,
    );
    const call = `call ${result} ${callee}(${args.map((arg) => arg.join(' ')).join(', ')})`;
    if (result !== 'void') return this.emitValue(call);
    this.emitInstruction(call);
    return '';
  }

  /** Converts between a word and a pointer, if the types differ. */
  emitCast(value: string, from: string, to: string): string {
    if (from === to || value === 'poison') return value;
    return this.emitValue(`${to === 'ptr' ? 'inttoptr' : 'ptrtoint'} ${from} ${value} to ${to}`);
  }
}
