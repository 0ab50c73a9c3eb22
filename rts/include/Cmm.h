/* The macros of GHC's header of the same name, for cmmc's runtime. docs/runtime.md lists them. */
#if !defined(CMMC_CMM_H)
#define CMMC_CMM_H

/* Indicates to a program that it will be linked with this runtime and not with GHC's. */
#define CMMC_RUNTIME 1
#define TABLES_NEXT_TO_CODE 1

#include "Layout.h"

/* Types */

#define I8 bits8
#define I16 bits16
#define I32 bits32
#define I64 bits64
#define P_ gcptr
#define F_ float32
#define D_ float64
#define L_ bits64
#define V16_ bits128
#define V32_ bits256
#define V64_ bits512
#define CBool bits8
#define CInt bits32
#define CLong W_

#if SIZEOF_VOID_P == 8
#define W_ bits64
#define TO_W_(x) %sx64(x)
#define TO_ZXW_(x) %zx64(x)
#define TO_I64(x) (x)
#define HALF_W_(x) %lobits32(x)
#define W_TO_INT(x) %lobits32(x)
#else
#define W_ bits32
#define TO_W_(x) %sx32(x)
#define TO_ZXW_(x) %zx32(x)
#define TO_I64(x) %sx64(x)
#define HALF_W_(x) %lobits16(x)
#define W_TO_INT(x) (x)
#endif
#define W_TO_LONG(x) (x)

#define NULL (0 :: W_)
#define ccall foreign "C"
#define STRING(name, text) section "rodata" { name: bits8[] text; }
#define ASSERT(condition)

/* Words and tags */

#define SIZEOF_W SIZEOF_VOID_P
#define SIZEOF_StgDouble 8
#define SIZEOF_StgWord64 8
#define W_SHIFT TAG_BITS
#define W_MASK (SIZEOF_W - 1)
#define WDS(n) ((n) * SIZEOF_W)
#define BYTES_TO_WDS(n) ((n) / SIZEOF_W)
#define ROUNDUP_BYTES_TO_WDS(n) BYTES_TO_WDS((n) + W_MASK)
#define TAG_MASK W_MASK
#define GETTAG(p) ((p) & TAG_MASK)
#define UNTAG(p) ((p) & ~TAG_MASK)

/* The stack and the heap */

#define Sp(n) W_[Sp + WDS(n)]
#define Hp(n) W_[Hp + WDS(n)]
#define Sp_adj(n) Sp = Sp + WDS(n)
#define Hp_adj(n) Hp = Hp + WDS(n)
#define MyCapability() (BaseReg - OFFSET_Capability_r)

/* C code finds the machine's state in the register table, and may change it there. */
#define SAVE_MACHINE() StgRegTable_rSp(BaseReg) = Sp; StgRegTable_rHp(BaseReg) = Hp
#define LOAD_MACHINE() Sp = StgRegTable_rSp(BaseReg); SpLim = StgRegTable_rSpLim(BaseReg); Hp = StgRegTable_rHp(BaseReg)

/* Closures */

#define RET_LBL(name) name##_info
#define ENTRY_LBL(name) name##_info
#define StgHeader_info(p) W_[p]
#define GET_INFO(p) StgHeader_info(p)
#define SET_INFO(p, info) StgHeader_info(p) = info
#define SIZEOF_StgThunkHeader SIZEOF_StgThunk
#define BYTE_ARR_CTS(array) ((array) + SIZEOF_StgArrBytes)
#define BYTE_ARR_WDS(array) ROUNDUP_BYTES_TO_WDS(StgArrBytes_bytes(array))
#define BITMAP_SIZE(bitmap) ((bitmap) & BITMAP_SIZE_MASK)
#define BITMAP_BITS(bitmap) ((bitmap) >> BITMAP_BITS_SHIFT)
#define StgFunInfoExtra_arity(table) StgFunInfoExtraRev_arity(table)
#define StgFunInfoExtra_fun_type(table) StgFunInfoExtraRev_fun_type(table)
#define StgFunInfoExtra_bitmap(table) StgFunInfoExtraRev_bitmap(table)
#define mutArrPtrCardDown(i) ((i) >> MUT_ARR_PTRS_CARD_BITS)
#define mutArrPtrCardUp(i) mutArrPtrCardDown((i) + (1 << MUT_ARR_PTRS_CARD_BITS) - 1)
#define mutArrPtrsCardWords(n) ROUNDUP_BYTES_TO_WDS(mutArrPtrCardUp(n))

#define ENTER(x) jump stg_ap_0_fast(x)
#define ENTER_R1() jump stg_ap_0_fast [R1]
#define RET_R1(x) jump %ENTRY_CODE(Sp(0)) [R1]

/* The write barrier: follows a store of a pointer into the closure at the untagged address `p`. */
#define recordMutable(p) \
  if ((p) - StgRegTable_youngStart(BaseReg) >= StgRegTable_youngBytes(BaseReg)) (likely: False) { \
    foreign "C" cmmc_remember(p "ptr"); \
  }

/* Checks. A procedure named in one is restarted, with the specified arguments, after the collection. */

#define GC_PRIM(code) jump stg_gc_prim(code);
#define GC_PRIM_N(code, n) jump stg_gc_prim_n(n, code);
#define GC_PRIM_P(code, p) jump stg_gc_prim_p(p, code);
#define GC_PRIM_PP(code, p, q) jump stg_gc_prim_pp(p, q, code);
#define GC_PRIM_LL(code) R1 = code; jump stg_gc_prim [R1];
#define GC_PRIM_P_LL(code, p) R1 = p; R2 = code; jump stg_gc_prim_p_ll [R1, R2];

#define HEAP_CHECK(bytes, failure) Hp = Hp + (bytes); if (Hp > HpLim) (likely: False) { HpAlloc = (bytes); failure; }
#define ALLOC_PRIM(bytes) HP_CHK_GEN(bytes);
#define HP_CHK_GEN_TICKY(bytes) HP_CHK_GEN(bytes);
#define ALLOC_PRIM_WITH_CUSTOM_FAILURE(bytes, failure) HEAP_CHECK(bytes, failure)
#define ALLOC_PRIM_(bytes, code) HEAP_CHECK(bytes, GC_PRIM(code))
#define ALLOC_PRIM_N(bytes, code, n) HEAP_CHECK(bytes, GC_PRIM_N(code, n))
#define ALLOC_PRIM_P(bytes, code, p) HEAP_CHECK(bytes, GC_PRIM_P(code, p))
#define HP_CHK_P(bytes, code, p) ALLOC_PRIM_P(bytes, code, p)

/* The C function `allocate` never collects. Its callers use these to run a pending collection. */
#define CHECK_GC() (StgRegTable_collectionRequested(BaseReg) != 0)
#define MAYBE_GC(retry) if (CHECK_GC()) { call stg_gc_noregs(); goto retry; }
#define MAYBE_GC_(code) if (CHECK_GC()) { GC_PRIM(code) }
#define MAYBE_GC_N(code, n) if (CHECK_GC()) { GC_PRIM_N(code, n) }
#define MAYBE_GC_P(code, p) if (CHECK_GC()) { GC_PRIM_P(code, p) }
#define MAYBE_GC_PP(code, p, q) if (CHECK_GC()) { GC_PRIM_PP(code, p, q) }

#define STACK_CHECK(bytes, failure) if (Sp - (bytes) < SpLim) (likely: False) { failure }
#define STK_CHK_LL(bytes, code) STACK_CHECK(bytes, GC_PRIM_LL(code))
#define STK_CHK_P_LL(bytes, code, p) STACK_CHECK(bytes, GC_PRIM_P_LL(code, p))
#define STK_CHK_PP(bytes, code, p, q) STACK_CHECK(bytes, GC_PRIM_PP(code, p, q))
#define STK_CHK_ENTER(bytes, closure) STACK_CHECK(bytes, jump __stg_gc_enter_1(closure);)

#endif
