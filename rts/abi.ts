/**
 * The one definition of the runtime's layouts and constants, for any word size. The compiler reads it as an `Abi`, and
 * the runtime's C and Cmm read it through the header that `header.ts` prints. Names and layouts are GHC's.
 */

import type { Abi } from '../cmm/abi';
import { hasInlineSrt } from '../cmm/ir/info-table';
import { D, F, globalRegisters, L, R, XMM, YMM, ZMM } from '../cmm/ir/registers';
import type { RuntimeName } from '../cmm/runtime';
import type { Target } from '../cmm/target';

/** The linker's name for the Cmm procedure `main`, since the C library owns the symbol `main`. */
export const MAIN_SYMBOL = 'cmmc_main';

/**
 * `closure` is a word that the collector traces. `offset` is a signed distance from an entry address, which takes up
 * a word. `payload` is the words that follow the fixed fields. A number is that many bytes.
 */
export type FieldKind = 'word' | 'closure' | 'half' | 'offset' | 'payload' | number;

export interface StructureField {
  readonly name: string;
  readonly kind: FieldKind;
  /** In bytes, from the end of the header if there is one. */
  readonly offset: number;
}

export interface RuntimeStructure {
  readonly name: string;
  /** Whether an info pointer precedes the fields. */
  readonly header: boolean;
  readonly fields: readonly StructureField[];
  /** In bytes, without the header. */
  readonly size: number;
}

type Fields = Record<string, FieldKind>;

const splitNames = (text: string): string[] => text.trim().split(/\s+/);

const createFields = (kind: FieldKind, text: string): Fields =>
  Object.fromEntries(splitNames(text).map((name) => [name, kind]));

/** In the order of their numbers. */
export const closureTypes: readonly string[] = splitNames(`
  INVALID_OBJECT CONSTR CONSTR_1_0 CONSTR_0_1 CONSTR_2_0 CONSTR_1_1 CONSTR_0_2 CONSTR_NOCAF
  FUN FUN_1_0 FUN_0_1 FUN_2_0 FUN_1_1 FUN_0_2 FUN_STATIC
  THUNK THUNK_1_0 THUNK_0_1 THUNK_2_0 THUNK_1_1 THUNK_0_2 THUNK_STATIC THUNK_SELECTOR
  BCO AP PAP AP_STACK IND IND_STATIC
  RET_BCO RET_SMALL RET_BIG RET_FUN UPDATE_FRAME CATCH_FRAME UNDERFLOW_FRAME STOP_FRAME
  BLOCKING_QUEUE BLACKHOLE MVAR_CLEAN MVAR_DIRTY TVAR ARR_WORDS
  MUT_ARR_PTRS_CLEAN MUT_ARR_PTRS_DIRTY MUT_ARR_PTRS_FROZEN_DIRTY MUT_ARR_PTRS_FROZEN_CLEAN
  MUT_VAR_CLEAN MUT_VAR_DIRTY WEAK PRIM MUT_PRIM TSO STACK TREC_CHUNK
  ATOMICALLY_FRAME CATCH_RETRY_FRAME CATCH_STM_FRAME WHITEHOLE
  SMALL_MUT_ARR_PTRS_CLEAN SMALL_MUT_ARR_PTRS_DIRTY SMALL_MUT_ARR_PTRS_FROZEN_DIRTY SMALL_MUT_ARR_PTRS_FROZEN_CLEAN
  COMPACT_NFDATA N_CLOSURE_TYPES`);

/** The `fun_type` of a function's table is `ARG_` and one of these, in the order of their numbers. */
export const argumentPatterns: readonly string[] = splitNames(`
  GEN GEN_BIG BCO NONE N P F D L V16 V32 V64 NN NP PN PP NNN NNP NPN NPP PNN PNP PPN PPP
  PPPP PPPPP PPPPPP PPPPPPP PPPPPPPP`);

const getRegisterTableFields = (): Fields => ({
  ...Object.fromEntries(
    [...R, ...F, ...D, ...XMM, ...YMM, ...ZMM, ...L].map((id) => [
      `r${globalRegisters[id].name}`,
      globalRegisters[id].type?.bytes ?? 'word',
    ]),
  ),
  ...createFields(
    'word',
    'rSp rSpLim rHp rHpLim rCCCS rCurrentTSO rNursery rCurrentNursery rCurrentAlloc rHpAlloc rRet',
  ),
  // The remaining fields are not GHC's: they are the state that the runtime's Cmm shares with its C.
  ...createFields('word', 'youngStart youngBytes rememberedNext rememberedLimit collectionRequested smallObjectBytes'),
});

const closureFields: Record<string, Fields> = {
  StgClosure: { payload: 'payload' },
  StgThunk: { result: 'closure', payload: 'payload' },
  StgSelector: createFields('closure', 'result selectee'),
  StgInd: { indirectee: 'closure' },
  StgPAP: { arity: 'half', n_args: 'half', fun: 'closure', payload: 'payload' },
  StgMutVar: { var: 'closure' },
  StgMVar: createFields('closure', 'head tail value'),
  StgArrBytes: { bytes: 'word', payload: 'payload' },
  StgMutArrPtrs: { ptrs: 'word', size: 'word', payload: 'payload' },
  StgSRT: { closures: 'word', imports: 'word', payload: 'payload' },
  StgUpdateFrame: { updatee: 'closure' },
  StgCatchFrame: { exceptions_blocked: 'word', handler: 'closure' },
  StgRetFun: { size: 'word', fun: 'closure', payload: 'payload' },
  StgTSO: createFields('word', 'stackEnd barrierNext'),
};

const getRecordFields = (target: Target): Record<string, Fields> => ({
  StgRegTable: getRegisterTableFields(),
  StgInfoTable: createFields('half', 'ptrs nptrs type srt'),
  StgFunInfoExtraRev: {
    slow_apply_offset: 'offset',
    bitmap: 'word',
    ...(hasInlineSrt(target) ? {} : { srt_offset: 'offset' }),
    ...createFields('half', 'fun_type arity'),
  },
  StgLargeBitmap: { size: 'word', bitmap: 'payload' },
  StgBarrier: createFields('word', 'depth returnAddress'),
});

function layOutStructure(name: string, header: boolean, kinds: Fields, word: number): RuntimeStructure {
  const sizes = { word, closure: word, offset: word, half: word / 2, payload: 0 };
  let size = 0;
  const fields = Object.entries(kinds).map(([field, kind]) => {
    const offset = size;
    size += typeof kind === 'number' ? kind : sizes[kind];
    return { name: field, kind, offset };
  });
  return { name, header, fields, size };
}

export const getRuntimeStructures = (target: Target): RuntimeStructure[] => [
  ...Object.entries(closureFields).map(([name, fields]) => layOutStructure(name, true, fields, target.word.bytes)),
  ...Object.entries(getRecordFields(target)).map(([name, fields]) =>
    layOutStructure(name, false, fields, target.word.bytes),
  ),
];

export function getRuntimeConstants(target: Target): Map<string, number> {
  const word = target.word.bytes;
  const tagBits = Math.log2(word);
  const constants = new Map(
    Object.entries({
      SIZEOF_VOID_P: word,
      SIZEOF_StgHeader: word,
      SIZEOF_StgSMPThunkHeader: word,
      STD_HDR_SIZE: 1,
      TAG_BITS: tagBits,
      BITMAP_BITS_SHIFT: tagBits + 3,
      BITMAP_SIZE_MASK: word * 8 - 1,
      USE_INLINE_SRT_FIELD: Number(hasInlineSrt(target)),
      MUT_ARR_PTRS_CARD_BITS: 7,
      MAX_SPEC_SELECTEE_SIZE: 15,
      MAX_SPEC_AP_SIZE: 7,
      RESERVED_C_STACK_BYTES: 2048 * word,
      // Below SpLim there is space to save every argument register, the widest vectors included.
      RESERVED_STACK_WORDS: 512 / word,
      OFFSET_stgEagerBlackholeInfo: -3 * word,
      OFFSET_stgGCEnter1: -2 * word,
      OFFSET_stgGCFun: -word,
      OFFSET_Capability_r: 3 * word,
    }),
  );
  for (const [number, name] of closureTypes.entries()) constants.set(name, number);
  for (const [number, name] of argumentPatterns.entries()) {
    // The runtime has no vector code, so that it builds without LLVM. A function of vectors has a general pattern.
    if (!name.startsWith('V')) constants.set(`ARG_${name}`, number);
  }
  for (const { name, header, fields, size } of getRuntimeStructures(target)) {
    for (const field of fields) constants.set(`OFFSET_${name}_${field.name}`, field.offset);
    if (header) constants.set(`SIZEOF_${name}_NoHdr`, size);
    constants.set(`SIZEOF_${name}`, header ? word + size : size);
  }
  return constants;
}

/** The ABI of a runtime whose headers are generated from these layouts. */
export const createRuntimeAbi = (target: Target, runtime: RuntimeName): Abi => ({
  runtime,
  profiling: false,
  constants: getRuntimeConstants(target),
});
