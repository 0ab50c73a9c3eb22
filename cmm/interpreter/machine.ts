/** Executes statements and terminators, one at a time, and traps on undefined behaviour. */
import { type Abi, getRegisterOffset } from '../abi';
import { literal } from '../ir/construct';
import type {
  Apply,
  BlockId,
  CCall,
  Expr,
  Jump,
  LineDirective,
  Proc,
  Stmt,
  Switch,
  Terminator,
  Variable,
} from '../ir/ir';
import { evaluateOperation } from '../ir/operations';
import { BaseReg, FIRST_LOCAL, globalRegisters, type VariableId } from '../ir/registers';
import { getProcEntry } from '../ir/traverse';
import { bits32 } from '../ir/types';
import { getMachineRegisterMask, type Target } from '../target';
import { executePrimitive } from './effects';
import type { CodeLocation, ProgramImage } from './image';
import { type CFunction, callCFunction } from './libc';
import { formatAddress, type InterpreterMemory } from './memory';
import { InterpreterTrap, OutOfFuel } from './termination';

export interface InterpreterEnvironment {
  readonly target: Target;
  readonly abi: Abi;
  readonly memory: InterpreterMemory;
  readonly image: ProgramImage;
  readonly functions: ReadonlyMap<string, CFunction>;
  readonly kernels: readonly Proc[];
}

/** The result of `%f2i` out of range. No target produces it, so differential tests detect a dependence on it. */
const OUT_OF_RANGE_RESULT = 0x5an;

const argumentRegisters = globalRegisters.filter(({ argument }) => argument).map(({ id }) => id);

export class AbstractMachine {
  /** By variable id. For a register in the register table it only records that it has a value. */
  private readonly values: (bigint | undefined)[] = new Array(FIRST_LOCAL).fill(undefined);
  private readonly machineRegisterMask: readonly boolean[];
  /** For each register, those that share its machine register. */
  private readonly aliasedRegisters: (readonly VariableId[] | undefined)[];
  private location: CodeLocation | undefined;
  private lastLine: LineDirective | undefined;

  constructor(
    private readonly environment: InterpreterEnvironment,
    private fuel: number,
  ) {
    this.machineRegisterMask = getMachineRegisterMask(environment.target);
    this.aliasedRegisters = globalRegisters.map(({ id }) =>
      environment.target.floatRegisterGroups.find((group) => group.includes(id)),
    );
  }

  /** The procedure that is running. */
  get procedure(): string | undefined {
    return this.location && getProcEntry(this.location.proc).symbol.name;
  }

  /** The source position, if the module has them. */
  get line(): LineDirective | undefined {
    return this.lastLine;
  }

  private getSlotAddress(id: VariableId): number {
    const { memory, abi, target } = this.environment;
    const base = this.readVariable({ id: BaseReg, type: target.word });
    return memory.toAddress(base) + getRegisterOffset(abi, id);
  }

  readVariable({ id, type }: Pick<Variable, 'id' | 'type'>): bigint {
    const value = this.values[id];
    if (id >= FIRST_LOCAL) {
      if (value !== undefined) return value;
      throw new InterpreterTrap(
        `\`${this.location?.proc.locals[id - FIRST_LOCAL].name}\` is read before it is assigned`,
      );
    }
    if (!this.machineRegisterMask[id] && (value !== undefined || !globalRegisters[id].argument))
      return this.environment.memory.load(this.getSlotAddress(id), type);
    if (value !== undefined) return value;
    const shared = this.aliasedRegisters[id]?.find((other) => this.values[other] !== undefined);
    const reason =
      shared === undefined
        ? 'it was neither passed by the last jump nor assigned since'
        : `its machine register holds ${globalRegisters[shared].name}`;
    throw new InterpreterTrap(`${globalRegisters[id].name} is read, but ${reason}`);
  }

  writeVariable({ id, type }: Pick<Variable, 'id' | 'type'>, value: bigint): void {
    if (id < FIRST_LOCAL) {
      if (!this.machineRegisterMask[id]) this.environment.memory.store(this.getSlotAddress(id), type, value);
      for (const other of this.aliasedRegisters[id] ?? []) this.values[other] = undefined;
    }
    this.values[id] = value;
  }

  private evaluateAddress(expr: Expr): number {
    return this.environment.memory.toAddress(this.evaluateExpr(expr));
  }

  private evaluateApply({ op, args, type }: Apply): bigint {
    const values = args.map((arg) => this.evaluateExpr(arg));
    const result = evaluateOperation(op, values, args[0].type, type);
    if (result !== undefined) return result;
    if (op === 'f2i') return OUT_OF_RANGE_RESULT;
    throw new InterpreterTrap(`%${op} on ${args[0].type.name} is undefined for ${values.join(', ')}`);
  }

  private evaluateExpr(expr: Expr): bigint {
    switch (expr.kind) {
      case 'literal':
        return expr.value;
      case 'address':
        return this.environment.memory.toWord((this.location as CodeLocation).addresses[expr.symbol.id] + expr.offset);
      case 'variable':
        return this.readVariable(expr);
      case 'load':
        return this.environment.memory.load(this.evaluateAddress(expr.address), expr.type);
      case 'apply':
        return this.evaluateApply(expr);
    }
  }

  private assignResults(results: readonly Variable[], values: readonly bigint[]): void {
    results.forEach((result, index) => {
      this.writeVariable(result, BigInt.asIntN(result.type.bytes * 8, values[index]));
    });
  }

  /** A vectorised loop's kernel is a C function of BaseReg, which returns by jumping to address 0. */
  private runKernel(address: number, base: Expr): void {
    const callee = new AbstractMachine(this.environment, this.fuel);
    callee.writeVariable({ id: BaseReg, type: base.type }, this.evaluateExpr(base));
    callee.runUntil(address, 0);
    this.fuel = callee.fuel;
  }

  private executeCCall({ target, args, signed, results, returns }: CCall): void {
    const { image, functions } = this.environment;
    const address = this.evaluateAddress(target);
    const location = image.code.get(address);
    if (location !== undefined && this.environment.kernels.includes(location.proc)) {
      this.runKernel(address, args[0]);
      return;
    }
    const name = image.externals.get(address);
    if (name === undefined) throw new InterpreterTrap(`C call to ${formatAddress(address)}, which is not a C function`);
    const callee = functions.get(name);
    if (callee === undefined)
      throw new InterpreterTrap(`the interpreter does not implement the C function \`${name}\``);
    const promoted = args.map((arg, index) => {
      const { type } = arg;
      const value = this.evaluateExpr(arg);
      if (type.bits >= 32 || type.lanes > 1) return literal(type, value);
      return literal(bits32, signed[index] ? value : BigInt.asUintN(type.bits, value));
    });
    this.assignResults(results, [callCFunction(name, callee, promoted, results[0]?.type)]);
    if (!returns) throw new InterpreterTrap(`\`${name}\` returned from a call marked \`never returns\``);
  }

  private executeStmt(stmt: Stmt): void {
    const { memory } = this.environment;
    switch (stmt.kind) {
      case 'assign':
        this.writeVariable(stmt.target, this.evaluateExpr(stmt.value));
        break;
      case 'store':
        memory.store(this.evaluateAddress(stmt.address), stmt.value.type, this.evaluateExpr(stmt.value));
        break;
      case 'prim': {
        const args = stmt.args.map((arg) => this.evaluateExpr(arg));
        this.assignResults(stmt.results, executePrimitive(stmt, args, memory));
        break;
      }
      case 'ccall':
        this.executeCCall(stmt);
        break;
      case 'line':
        this.lastLine = stmt;
        break;
      case 'unwind':
        break;
    }
  }

  private selectCase({ value, cases, defaultTarget }: Switch): BlockId {
    const scrutinee = this.evaluateExpr(value);
    const to = cases.find((switchCase) => switchCase.value === scrutinee)?.to ?? defaultTarget;
    if (to === undefined) throw new InterpreterTrap(`the switch has no case for ${scrutinee}`);
    return to;
  }

  private selectSuccessor(exit: Exclude<Terminator, Jump>): BlockId {
    switch (exit.kind) {
      case 'goto':
        return exit.to;
      case 'branch':
        return this.evaluateExpr(exit.condition) !== 0n ? exit.ifTrue : exit.ifFalse;
      case 'switch':
        return this.selectCase(exit);
      case 'unreachable':
        throw new InterpreterTrap('control reached an `unreachable` statement');
    }
  }

  private consumeFuel(steps: number): void {
    this.fuel -= steps;
    if (this.fuel < 0) throw new OutOfFuel();
  }

  /** Runs up to the next jump, and returns its target address. */
  private runProcedure(location: CodeLocation): number {
    this.location = location;
    this.lastLine = undefined;
    const { values } = this;
    values.length = FIRST_LOCAL;
    for (let id = location.block; ; ) {
      const { body, terminator } = location.proc.blocks[id];
      this.consumeFuel(body.length + 1);
      for (const stmt of body) this.executeStmt(stmt);
      if (terminator.kind === 'jump') {
        const address = this.evaluateAddress(terminator.target);
        for (const register of argumentRegisters)
          if (values[register] !== undefined && !terminator.live.includes(register)) values[register] = undefined;
        return address;
      }
      id = this.selectSuccessor(terminator);
    }
  }

  /** Runs from the entry at `start` until a jump to `stop`. */
  runUntil(start: number, stop: number): void {
    const { code, externals } = this.environment.image;
    for (let address = start; address !== stop; ) {
      const location = code.get(address);
      if (location !== undefined) address = this.runProcedure(location);
      else if (externals.has(address))
        throw new InterpreterTrap(`jump to \`${externals.get(address)}\`, which no module defines`);
      else throw new InterpreterTrap(`jump to ${formatAddress(address)}, which is not an entry`);
    }
  }
}
