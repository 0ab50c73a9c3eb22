/**
 * Calls to LLVM's intrinsics by name. Where an intrinsic uses types that Cmm lacks, its name is followed by its
 * signature as LLVM writes it, and each value is converted: `llvm.sadd.sat.i7(i7, i7) -> i7`.
 */

import { createInputError, DiagnosticError } from '../../cmm/diagnostic';
import { formatCount } from '../../cmm/frontend/check/reporter';
import type { CCall, Expr, Variable } from '../../cmm/ir/ir';
import type { FunctionEmitter } from './builder';
import { emitAssign, emitExpr } from './expressions';
import { emitIntegerResize, formatIntegerType } from './operations';
import { formatLlvmType } from './syntax';

const LANE_BITS: ReadonlyMap<string, number> = new Map([
  ['half', 16],
  ['bfloat', 16],
  ['float', 32],
  ['double', 64],
  ['fp128', 128],
]);

/** An LLVM type. A scalable vector has `lanes * vscale` lanes, where `vscale` depends on the processor. */
interface LlvmType {
  readonly text: string;
  readonly lane: string;
  /** Zero for a scalar. */
  readonly lanes: number;
  readonly scalable: boolean;
}

function createLlvmType(lane: string, lanes: number, scalable: boolean): LlvmType {
  return { text: lanes === 0 ? lane : `<${scalable ? 'vscale x ' : ''}${lanes} x ${lane}>`, lane, lanes, scalable };
}

const POINTER = createLlvmType('ptr', 0, false);

function parseLlvmType(text: string): LlvmType | undefined {
  const match = /^(?:<\s*(vscale x )?([1-9]\d*) x (\w+)\s*>|(\w+))$/.exec(text.trim());
  const lane = match?.[3] ?? match?.[4] ?? '';
  if (match === null || !(lane === 'ptr' || LANE_BITS.has(lane) || /^i[1-9]\d*$/.test(lane))) return undefined;
  return createLlvmType(lane, Number(match[2] ?? 0), match[1] !== undefined);
}

const getLaneBits = ({ lane }: LlvmType): number => LANE_BITS.get(lane) ?? Number(lane.slice(1));
const isInteger = ({ lane, lanes }: LlvmType): boolean => lanes === 0 && lane.startsWith('i');

const mangleVectorType = (llvmType: LlvmType): string =>
  `${llvmType.scalable ? 'nx' : ''}v${llvmType.lanes}${llvmType.lane === 'bfloat' ? 'b' : ''}${LANE_BITS.has(llvmType.lane) ? 'f' : 'i'}${getLaneBits(llvmType)}`;

/** A Cmm vector is the low lanes of a scalable one, whose other lanes are zero. */
function convertScalability(b: FunctionEmitter, value: string, from: LlvmType): [string, LlvmType] {
  const to = createLlvmType(from.lane, from.lanes, !from.scalable);
  const source = [from.text, value] as const;
  const start = ['i64', '0'] as const;
  const name = `vector.${from.scalable ? 'extract' : 'insert'}.${mangleVectorType(to)}.${mangleVectorType(from)}`;
  const args = from.scalable ? [source, start] : [[to.text, 'zeroinitializer'] as const, source, start];
  return [b.callIntrinsic(name, to.text, ...args), to];
}

/** Undefined if there is no conversion. At most one of the types is one that Cmm lacks. */
function convertValue(b: FunctionEmitter, value: string, from: LlvmType, to: LlvmType): string | undefined {
  if (from.text === to.text) return value;
  if (from.text === 'ptr' || to.text === 'ptr')
    return [from.text, to.text].includes(b.unit.word) ? b.emitCast(value, from.text, to.text) : undefined;
  if (isInteger(from) && isInteger(to)) {
    // Some arguments must be constants.
    if (/^-?\d+$/.test(value)) return `${BigInt.asUintN(Math.min(getLaneBits(from), getLaneBits(to)), BigInt(value))}`;
    return emitIntegerResize(b, value, getLaneBits(from), getLaneBits(to));
  }
  const convertVia = (instruction: string, lane: string, lanes: number): string | undefined => {
    const next = createLlvmType(lane, lanes, from.scalable);
    const operand = `${from.text} ${value}`;
    const text = instruction === 'icmp ne' ? `${operand}, zeroinitializer` : `${operand} to ${next.text}`;
    return convertValue(b, b.emitValue(`${instruction} ${text}`), next, to);
  };
  const convertViaScalability = (): string | undefined =>
    from.lanes > 0 ? convertValue(b, ...convertScalability(b, value, from), to) : undefined;
  if (from.lane === to.lane && from.lanes === to.lanes) return convertViaScalability();
  if (from.lane === 'ptr' || to.lane === 'ptr') {
    if (from.lanes !== to.lanes || ![from.lane, to.lane].includes(b.unit.word)) return undefined;
    if (to.scalable && !from.scalable) return convertViaScalability();
    return convertVia(to.lane === 'ptr' ? 'inttoptr' : 'ptrtoint', to.lane, to.lanes);
  }
  // A mask is widened to full-width lanes, and narrowed from them, on the scalable side.
  if (from.lanes === to.lanes && to.lane === 'i1' && from.lane.startsWith('i'))
    return to.scalable && !from.scalable ? convertViaScalability() : convertVia('icmp ne', 'i1', to.lanes);
  if (from.lanes === to.lanes && from.lane === 'i1' && to.lane.startsWith('i'))
    return convertVia('sext', to.lane, to.lanes);
  const getTotalBits = (llvmType: LlvmType): number => getLaneBits(llvmType) * Math.max(1, llvmType.lanes);
  if (getTotalBits(from) !== getTotalBits(to) || (from.scalable && to.lanes === 0)) return undefined;
  return convertVia('bitcast', to.lane, to.lanes);
}

/** A metadata parameter, whose value is written in the signature. */
const METADATA = /^metadata (!"[\w. -]*"|!\{!"[\w. -]*"\})$/;

/** A pointer with an element type, which exclusive loads and stores require. */
const TYPED_POINTER = /^ptr (elementtype\(i\d+\))$/;

const splitList = (list: string): string[] => list.split(',').flatMap((text) => text.trim() || []);

/** The parameter types of a call without a signature. The `i1` flag of `ctlz`, `cttz` and `abs` is implied. */
const getDefaultParameterTypes = (name: string, args: readonly Expr[]): string[] =>
  args.map(({ type }, index) => (index === 1 && /^(ctlz|cttz|abs)\./.test(name) ? 'i1' : formatLlvmType(type)));

/** The result types of a call without a signature. The `i1` overflow flag, which has no Cmm type, is implied. */
const getDefaultResultTypes = (name: string, results: readonly Variable[]): string[] =>
  results.map(({ type }, index) =>
    index === 1 && name.includes('.with.overflow.') ? formatIntegerType(type, 1) : formatLlvmType(type),
  );

/** A value that fits in no variable, such as a scalable vector, is in memory, and its address is an argument. */
const isInMemory = (text: string): boolean => text.startsWith('*');

/** In memory, a scalable mask has full-width integer lanes. */
const getStoredType = (llvmType: LlvmType): LlvmType =>
  llvmType.scalable && llvmType.lane === 'i1'
    ? createLlvmType(`i${Math.max(8, 128 / llvmType.lanes)}`, llvmType.lanes, true)
    : llvmType;

class IntrinsicCall {
  private argumentIndex = 0;

  constructor(
    private readonly b: FunctionEmitter,
    private readonly spelling: string,
    private readonly args: readonly Expr[],
  ) {}

  reject(problem: string): never {
    throw new DiagnosticError(createInputError(`cannot call \`${this.spelling}\`: ${problem}`));
  }

  parseType(text: string): LlvmType {
    return parseLlvmType(text.replace(/^\*/, '')) ?? this.reject(`Cmm has no type that can hold \`${text}\``);
  }

  private convertOrReject(value: string, from: LlvmType, to: LlvmType): string {
    return convertValue(this.b, value, from, to) ?? this.reject(`${from.text} does not convert to ${to.text}`);
  }

  private emitNextArgument(as: LlvmType): string {
    const arg = this.args[this.argumentIndex++];
    return this.convertOrReject(emitExpr(this.b, arg), this.parseType(formatLlvmType(arg.type)), as);
  }

  emitOperand(text: string): [type: string, value: string] {
    const [metadata, pointee] = [METADATA, TYPED_POINTER].map((pattern) => pattern.exec(text)?.[1]);
    if (metadata !== undefined) return ['metadata', metadata];
    if (pointee !== undefined) return ['ptr', `${pointee} ${this.emitNextArgument(POINTER)}`];
    const llvmType = this.parseType(text);
    if (!isInMemory(text)) return [llvmType.text, this.emitNextArgument(llvmType)];
    const stored = getStoredType(llvmType);
    const loaded = this.b.emitValue(`load ${stored.text}, ptr ${this.emitNextArgument(POINTER)}, align 1`);
    return [llvmType.text, this.convertOrReject(loaded, stored, llvmType)];
  }

  /** Evaluates the result's address immediately, before the intrinsic or another result can modify its operands. */
  prepareResultWriter(text: string, nextResult: () => Variable | undefined): (value: string) => void {
    const llvmType = this.parseType(text);
    if (isInMemory(text)) {
      const [stored, address] = [getStoredType(llvmType), this.emitNextArgument(POINTER)];
      return (value) =>
        this.b.emitInstruction(
          `store ${stored.text} ${this.convertOrReject(value, llvmType, stored)}, ptr ${address}, align 1`,
        );
    }
    const result = nextResult();
    return (value) =>
      result &&
      emitAssign(this.b, result, this.convertOrReject(value, llvmType, this.parseType(formatLlvmType(result.type))));
  }
}

export function emitIntrinsicCall(b: FunctionEmitter, signature: string, { args, results }: CCall): void {
  const call: IntrinsicCall = new IntrinsicCall(b, signature, args);
  const [, name, parameterList, returned] =
    /^llvm\.([\w.]+)(?:\s*\((.*)\)\s*(?:->\s*(.*?)\s*)?)?$/.exec(signature) ??
    call.reject('write llvm.NAME, or llvm.NAME(TYPE, ...) -> TYPE');
  const parameters = parameterList === undefined ? getDefaultParameterTypes(name, args) : splitList(parameterList);
  const structure = /^\{(.*)\}$/.exec(returned ?? '')?.[1];
  const fields =
    returned === undefined
      ? getDefaultResultTypes(name, results)
      : returned === 'void'
        ? []
        : splitList(structure ?? returned);
  const addresses = fields.filter(isInMemory).length;
  const [parameterCount, resultCount] = [
    parameters.filter((text) => !METADATA.test(text)).length + addresses,
    fields.length - addresses,
  ];
  if (parameterCount !== args.length)
    call.reject(`it takes ${formatCount(parameterCount, 'argument')}, but this call passes ${args.length}`);
  if (results.length > 0 && results.length !== resultCount)
    call.reject(`it returns ${formatCount(resultCount, 'result')}, but this call expects ${results.length}`);

  const operands = parameters.map((text) => call.emitOperand(text));
  const unassigned = [...results];
  const destinations = fields.map((text) => call.prepareResultWriter(text, () => unassigned.shift()));
  const types = fields.map((text) => call.parseType(text).text);
  const returnsStructure = structure !== undefined || fields.length > 1;
  const returnType = returnsStructure ? `{${types.join(', ')}}` : (types[0] ?? 'void');
  const value = b.callIntrinsic(name, returnType, ...operands);
  for (const [index, writeResult] of destinations.entries())
    writeResult(returnsStructure ? b.emitValue(`extractvalue ${returnType} ${value}, ${index}`) : value);
}
