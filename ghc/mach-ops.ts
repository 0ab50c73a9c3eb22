/** Translates GHC's registers, MachOps and CallishMachOps. Each is serialised by Haskell's `show`: `MO_SS_Conv W8 W64`. */
import { addLocal, apply, assign, literal, register } from '../cmm/ir/construct';
import type { Expr, MutableProc, Proc, Stmt, Variable } from '../cmm/ir/ir';
import {
  type MemoryOrdering,
  type Operation,
  operations,
  type Primitive,
  type PrimitiveOperandKind,
  primitives,
} from '../cmm/ir/operations';
import { registersByName } from '../cmm/ir/registers';
import { bits32, bits64, getFloatType, getIntType, getLaneType, getVectorType, type Type } from '../cmm/ir/types';
import { coerceToType } from './coerce';
import { throwMalformed } from './reader';

export const ghcWordType: Type = bits64;

const registerPrefixes = new Map(
  Object.entries({
    VanillaReg: 'R',
    FloatReg: 'F',
    DoubleReg: 'D',
    LongReg: 'L',
    XmmReg: 'XMM',
    YmmReg: 'YMM',
    ZmmReg: 'ZMM',
  }),
);

export function translateGlobalRegister(shown: string): Variable {
  const [name, index] = shown.split(' ');
  const found = registersByName.get(registerPrefixes.has(name) ? registerPrefixes.get(name) + index : name);
  return register(ghcWordType, found?.id ?? throwMalformed(`unknown register ${shown}`));
}

/** All decoded types are created here, so that malformed input cannot create an invalid one. */
export function createCheckedType(float: boolean, bits: number, lanes: number): Type {
  if (!float && lanes === 1 && bits > 64) return createCheckedType(false, 32, bits / 32);
  const isLane = (float ? [32, 64] : [8, 16, 32, 64]).includes(bits);
  if (!isLane || (lanes !== 1 && ![128, 256, 512].includes(bits * lanes)))
    throwMalformed(`invalid type with ${lanes} lanes of ${bits} bits`);
  return getVectorType(float ? getFloatType(bits) : getIntType(bits), lanes);
}

const parseScalarType = (float: boolean, width: string | undefined): Type =>
  createCheckedType(float, Number(width?.slice(1)), 1);

const createMachOpTable = <T extends string>(table: Record<string, T>): ReadonlyMap<string, T> =>
  new Map(Object.entries(table).map(([name, translation]) => [`MO_${name}`, translation]));

const scalarOperations = createMachOpTable<Operation>({
  Add: 'add',
  Sub: 'sub',
  Mul: 'mul',
  Eq: 'eq',
  Ne: 'ne',
  S_MulMayOflo: 'mulmayoflo',
  S_Quot: 'quot',
  S_Rem: 'rem',
  S_Neg: 'neg',
  U_MulMayOflo: 'mulmayoflou',
  U_Quot: 'divu',
  U_Rem: 'modu',
  S_Ge: 'ge',
  S_Le: 'le',
  S_Gt: 'gt',
  S_Lt: 'lt',
  U_Ge: 'geu',
  U_Le: 'leu',
  U_Gt: 'gtu',
  U_Lt: 'ltu',
  F_Add: 'fadd',
  F_Sub: 'fsub',
  F_Neg: 'fneg',
  F_Mul: 'fmul',
  F_Quot: 'fquot',
  F_Eq: 'feq',
  F_Ne: 'fne',
  F_Ge: 'fge',
  F_Le: 'fle',
  F_Gt: 'fgt',
  F_Lt: 'flt',
  And: 'and',
  Or: 'or',
  Xor: 'xor',
  Not: 'com',
  Shl: 'shl',
  U_Shr: 'shrl',
  S_Shr: 'shra',
});

const vectorOperations = createMachOpTable<Operation>({
  V_Insert: 'insert',
  V_Extract: 'extract',
  V_Add: 'add',
  V_Sub: 'sub',
  V_Mul: 'mul',
  VS_Quot: 'quot',
  VS_Rem: 'rem',
  VS_Neg: 'neg',
  VU_Quot: 'divu',
  VU_Rem: 'modu',
  VF_Insert: 'insert',
  VF_Extract: 'extract',
  VF_Add: 'fadd',
  VF_Sub: 'fsub',
  VF_Neg: 'fneg',
  VF_Mul: 'fmul',
  VF_Quot: 'fquot',
});

export interface MachOpTranslation {
  /** The type that each operand must have. Undefined accepts any integer. */
  readonly operands: readonly (Type | undefined)[];
  readonly build: (args: Expr[]) => Expr;
}

const createTranslation = (
  op: Operation,
  result: Type,
  operands: MachOpTranslation['operands'],
): MachOpTranslation => ({
  operands,
  build: (args) => apply(result, op, args),
});

function instantiateOperation(op: Operation, type: Type): MachOpTranslation {
  const { signatureClass, arity } = operations[op];
  if (signatureClass === 'shift') return createTranslation(op, type, [type, undefined]);
  if (signatureClass === 'insert') return createTranslation(op, type, [type, getLaneType(type), undefined]);
  if (signatureClass === 'extract') return createTranslation(op, getLaneType(type), [type, undefined]);
  const operands = new Array(arity).fill(type);
  if (signatureClass === 'compare') return createTranslation(op, ghcWordType, operands);
  return createTranslation(op, type, operands);
}

function translateConversion(name: string, fromWidth: string, toWidth: string): MachOpTranslation {
  const from = parseScalarType(name[3] === 'F', fromWidth);
  const to = parseScalarType(name[4] === 'F', toWidth);
  if (from.float !== to.float) return createTranslation(from.float ? 'f2i' : 'i2f', to, [from]);
  if (from.float && from !== to) return createTranslation('f2f', to, [from]);
  if (name === 'MO_SS_Conv' && from.bits < to.bits) return createTranslation('sx', to, [from]);
  return { operands: [from], build: ([value]) => coerceToType(value, to) };
}

export function translateMachOp(shown: string): MachOpTranslation {
  const [name, first, second] = shown.split(' ');
  const scalarOperation = scalarOperations.get(name);
  if (scalarOperation !== undefined)
    return instantiateOperation(scalarOperation, parseScalarType(name.startsWith('MO_F_'), first));
  const vectorOperation = vectorOperations.get(name);
  if (vectorOperation !== undefined) {
    return instantiateOperation(
      vectorOperation,
      createCheckedType(name.startsWith('MO_VF'), parseScalarType(false, second).bits, Number(first)),
    );
  }
  if (/^MO_(SF|FS|SS|UU|XX|FF)_Conv$/.test(name)) return translateConversion(name, first, second);
  if (!/^MO_AlignmentCheck \d+ /.test(shown)) throwMalformed(`unknown operation ${shown}`);
  return {
    operands: [ghcWordType],
    build: ([value]) => apply(ghcWordType, 'aligned', [value, literal(ghcWordType, BigInt(first))]),
  };
}

const callishOperations = createMachOpTable<Primitive>({
  S_Mul2: 'mul2',
  U_Mul2: 'mul2u',
  S_QuotRem: 'quotrem',
  U_QuotRem: 'quotremu',
  U_QuotRem2: 'quotrem2u',
  Add2: 'add2u',
  AddWordC: 'addcu',
  SubWordC: 'subcu',
  AddIntC: 'addc',
  SubIntC: 'subc',
  ReadBarrier: 'fence',
  WriteBarrier: 'fence',
  Touch: 'touch',
  Prefetch_Data: 'prefetch',
  Memcpy: 'memcpy',
  Memset: 'memset',
  Memmove: 'memmove',
  Memcmp: 'memcmp',
  PopCnt: 'popcnt',
  Pdep: 'pdep',
  Pext: 'pext',
  Clz: 'clz',
  Ctz: 'ctz',
  BSwap: 'bswap',
  BRev: 'brev',
  AtomicRead: 'load',
  AtomicWrite: 'store',
  Cmpxchg: 'cmpxchg',
  Xchg: 'xchg',
});

const barriers = createMachOpTable<MemoryOrdering>({ ReadBarrier: 'acquire', WriteBarrier: 'release' });

/** Appends the statements that implement a CallishMachOp. */
export type CallishTranslation = (
  results: readonly Variable[],
  args: readonly Expr[],
  body: Stmt[],
  proc: MutableProc,
) => void;

const translateAsExpression =
  (op: Operation, from: Type, to: Type): CallishTranslation =>
  (results, args, body) => {
    if (args.length !== 1) throwMalformed(`${op} expects 1 operand, but has ${args.length}`);
    for (const result of results)
      body.push(assign(result, coerceToType(apply(to, op, [coerceToType(args[0], from)]), result.type)));
  };

/** GHC passes and receives full words where the primitive has narrower values, and may ignore a result. */
function translateAsPrimitive(
  op: Primitive,
  type: Type,
  ordering: MemoryOrdering,
  parameter: string,
): CallishTranslation {
  const descriptor = primitives[op];
  const getSlotType = (slot: PrimitiveOperandKind): Type =>
    slot === 't' ? type : slot === 'bits32' ? bits32 : ghcWordType;
  const extra = descriptor.args.includes('literal') ? [literal(ghcWordType, Number(parameter) | 0)] : [];
  return (targets, operands, body, proc) => {
    if (operands.length + extra.length !== descriptor.args.length)
      throwMalformed(`${op} expects ${descriptor.args.length - extra.length} operands, but has ${operands.length}`);
    const args = [...operands, ...extra].map((arg, index) => coerceToType(arg, getSlotType(descriptor.args[index])));
    const results = descriptor.results.map((slot, index) =>
      targets[index]?.type === getSlotType(slot)
        ? targets[index]
        : addLocal(proc, getNextLocalName(proc), getSlotType(slot)),
    );
    body.push({ kind: 'prim', op, type, ordering, results, args });
    results.forEach((result, index) => {
      const target = targets[index];
      if (target !== undefined && target !== result) body.push(assign(target, coerceToType(result, target.type)));
    });
  };
}

const localNames: string[] = [];

/** GHC's own names for locals are uniques, which differ from run to run. */
export function getNextLocalName({ locals }: Proc): string {
  localNames[locals.length] ??= `v${locals.length}`;
  return localNames[locals.length];
}

export function translateCallishMachOp(shown: string): CallishTranslation {
  const [name, first, second] = shown.split(' ');
  if (name === 'MO_UF_Conv') return translateAsExpression('u2f', ghcWordType, parseScalarType(true, first));
  const [, bits, mathName] = /^MO_F(32|64)_(\w+)$/.exec(name) ?? [];
  let op: string | undefined = callishOperations.get(name);
  if (name === 'MO_AtomicRMW') op = `fetch_${second?.slice('AMO_'.length).toLowerCase()}`;
  else if (mathName !== undefined) op = mathName === 'Pwr' ? 'pow' : mathName.toLowerCase();
  const type =
    bits !== undefined
      ? getFloatType(Number(bits))
      : first?.startsWith('W')
        ? parseScalarType(false, first)
        : ghcWordType;
  if (op === 'sqrt' || op === 'fabs') return translateAsExpression(op === 'sqrt' ? 'fsqrt' : op, type, type);
  if (op === undefined || !Object.hasOwn(primitives, op)) throwMalformed(`unknown operation ${shown}`);
  return translateAsPrimitive(op as Primitive, type, barriers.get(name) ?? 'seq_cst', first);
}
