/* Reading info tables: how large a closure or a stack frame is, and which of its words are pointers. */

/* Defined in the runtime's Cmm. */
extern const char stg_IND_info[], stg_IND_STATIC_info[], stg_BLACKHOLE_info[], stg_TSO_info[], stg_SRT_info[],
    stg_MUT_VAR_CLEAN_info[], stg_MUT_VAR_DIRTY_info[], stg_MVAR_CLEAN_info[], stg_MVAR_DIRTY_info[],
    stg_MUT_ARR_PTRS_CLEAN_info[], stg_MUT_ARR_PTRS_DIRTY_info[], stg_ap_v_info[], stg_ap_pv_info[], __stg_gc_enter_1[],
    __stg_gc_fun[], __stg_EAGER_BLACKHOLE_info[], cmmc_raised_info[], cmmc_freed_info[], cmmc_barrier_info[],
    cmmc_stop_info[], cmmc_raise_value_info[], cmmc_resume[];
extern Word cmmc_NonTermination_closure[], cmmc_BlockedIndefinitely_closure[], cmmc_call_frames[];

enum { WORD_BITS = 8 * sizeof(Word), TAG_MASK = sizeof(Word) - 1, CARD_SLOTS = 1 << MUT_ARR_PTRS_CARD_BITS };

/* Marks a header that holds the address of the closure's copy. Info pointers are even on every target. */
enum { FORWARDED = 1 };

#define WORDS(type) (sizeof(type) / sizeof(Word))

static Word *untag(Word pointer) { return (Word *)(pointer & ~(Word)TAG_MASK); }

static const StgInfoTable *getInfoTable(Word info) { return (const StgInfoTable *)info - 1; }

/* The closure, or its copy if the current collection has moved it. */
static Word *followForwarding(Word *closure) {
  return closure[0] & FORWARDED ? (Word *)(closure[0] - FORWARDED) : closure;
}

static unsigned getClosureType(const Word *closure) { return getInfoTable(closure[0])->type; }
static bool isConstructor(unsigned type) { return type >= CONSTR && type <= CONSTR_NOCAF; }
static bool isFunction(unsigned type) { return type >= FUN && type <= FUN_STATIC; }
static bool isThunk(unsigned type) { return type >= THUNK && type <= THUNK_SELECTOR; }
static bool isArray(unsigned type) { return type == MUT_ARR_PTRS_CLEAN || type == MUT_ARR_PTRS_DIRTY; }

/* The first word of a table, read as a bitmap or as a selector's index. */
ALWAYS_INLINE Word getLayoutWord(const StgInfoTable *table) {
  Word word;
  memcpy(&word, table, sizeof word);
  return word;
}

/* The data at `distance` bytes from the entry that follows `table`. */
static Word *resolveOffset(const StgInfoTable *table, Offset distance) {
  return untag((Word)(table + 1) + (Word)distance);
}

static Word *resolveOffsetField(const StgInfoTable *table, const void *field) {
  Offset distance;
  memcpy(&distance, field, sizeof distance);
  return resolveOffset(table, distance);
}

static const StgFunInfoExtraRev *getFunInfo(const StgInfoTable *table) {
  return (const StgFunInfoExtraRev *)table - 1;
}

/* The static closure that the code of a function, thunk or frame keeps alive. Its `srt` field must not be zero. */
static Word *getSrt(const StgInfoTable *table) {
#if USE_INLINE_SRT_FIELD
  return resolveOffset(table, (Offset)table->srt);
#else
  return resolveOffsetField(table, isFunction(table->type) ? &getFunInfo(table)->srt_offset : (const Word *)table - 1);
#endif
}

/* Describes `size` words: a clear bit is a pointer. The bits are in `large` unless that is null. */
typedef struct {
  size_t size;
  Word small;
  const Word *large;
} Bitmap;

static Bitmap decodeSmallBitmap(Word word) {
  return (Bitmap){word & BITMAP_SIZE_MASK, word >> BITMAP_BITS_SHIFT, NULL};
}

static Bitmap decodeLargeBitmap(const StgInfoTable *table, const void *field) {
  const StgLargeBitmap *bitmap = (const StgLargeBitmap *)resolveOffsetField(table, field);
  return (Bitmap){bitmap->size, 0, bitmap->bitmap};
}

/* Describes a function's arguments as they are stored on the stack or in a partial application. */
ALWAYS_INLINE Bitmap getArgumentBitmap(Word function) {
  static const Word standardBitmaps[] = {ARGUMENT_BITMAPS};
  const StgInfoTable *table = getInfoTable(*followForwarding(untag(function)));
  const StgFunInfoExtraRev *extra = getFunInfo(table);
  if (extra->fun_type == ARG_GEN_BIG) return decodeLargeBitmap(table, &extra->bitmap);
  return decodeSmallBitmap(extra->fun_type == ARG_GEN ? extra->bitmap : standardBitmaps[extra->fun_type]);
}

Word cmmc_argument_words(Word function) { return getArgumentBitmap(function).size; }

/* Most partial applications hold only pointers, and can then be traced like a constructor. */
ALWAYS_INLINE bool hasOnlyPointers(const StgPAP *partial) {
  Bitmap bitmap = getArgumentBitmap(partial->fun);
  return bitmap.large == NULL && (bitmap.small & (((Word)1 << partial->n_args) - 1)) == 0;
}

typedef void Visitor(Word *slot);

ALWAYS_INLINE void visitBitmap(Word *words, Bitmap bitmap, Visitor *visit) {
  if (bitmap.large == NULL) {
    for (Word left = ~bitmap.small & (((Word)1 << bitmap.size) - 1); left != 0; left &= left - 1) {
      visit(words + __builtin_ctzl(left));
    }
    return;
  }
  for (size_t i = 0; i < bitmap.size; i++) {
    if ((bitmap.large[i / WORD_BITS] >> i % WORD_BITS & 1) == 0) visit(words + i);
  }
}

/* Visits the slot `function`, then the first `size` words of its arguments. */
static void visitApplication(Word *function, size_t size, Visitor *visit) {
  Bitmap bitmap = getArgumentBitmap(*function);
  bitmap.size = size;
  visit(function);
  visitBitmap(function + 1, bitmap, visit);
}

/* In words. A stack barrier may have replaced the frame's return address, so the caller supplies the table. */
ALWAYS_INLINE size_t getFrameSize(const Word *frame, const StgInfoTable *table) {
  if (UNLIKELY(table->type == RET_BIG)) return 1 + decodeLargeBitmap(table, table).size;
  if (UNLIKELY(table->type == RET_FUN)) return WORDS(StgRetFun) + ((const StgRetFun *)frame)->size;
  return 1 + (getLayoutWord(table) & BITMAP_SIZE_MASK);
}

ALWAYS_INLINE void visitFrame(Word *frame, const StgInfoTable *table, Visitor *visit) {
  StgRetFun *call = (StgRetFun *)frame;
  if (UNLIKELY(table->type == RET_BIG)) visitBitmap(frame + 1, decodeLargeBitmap(table, table), visit);
  else if (UNLIKELY(table->type == RET_FUN)) visitApplication(&call->fun, call->size, visit);
  else visitBitmap(frame + 1, decodeSmallBitmap(getLayoutWord(table)), visit);
}

/* In words. */
static size_t getClosureSize(const Word *closure) {
  const StgInfoTable *table = getInfoTable(closure[0]);
  if (isArray(table->type)) return WORDS(StgMutArrPtrs) + ((const StgMutArrPtrs *)closure)->size;
  switch (table->type) {
  case ARR_WORDS: return WORDS(StgArrBytes) + (((const StgArrBytes *)closure)->bytes + TAG_MASK) / sizeof(Word);
  case PAP: return WORDS(StgPAP) + ((const StgPAP *)closure)->n_args;
  case THUNK_SELECTOR: return WORDS(StgSelector);
  default: return (isThunk(table->type) ? WORDS(StgThunk) : 1) + table->ptrs + table->nptrs;
  }
}

static void visitSlots(Word *slots, size_t count, Visitor *visit) {
  while (count > 0) visit(slots + --count);
}

/* Visits the last pointer first, so that a LIFO work list yields the first pointer first. */
static void visitClosure(Word *closure, Visitor *visit) {
  const StgInfoTable *table = getInfoTable(closure[0]);
  StgMutArrPtrs *array = (StgMutArrPtrs *)closure;
  StgPAP *partial = (StgPAP *)closure;
  if (isArray(table->type)) visitSlots(array->payload, array->ptrs, visit);
  else if (table->type == PAP) visitApplication(&partial->fun, partial->n_args, visit);
  else if (table->type == THUNK_SELECTOR) visit(&((StgSelector *)closure)->selectee);
  else visitSlots(closure + (isThunk(table->type) ? WORDS(StgThunk) : 1), table->ptrs, visit);
}

static unsigned char *getCardTable(StgMutArrPtrs *array) { return (unsigned char *)(array->payload + array->ptrs); }
static size_t getCardCount(const StgMutArrPtrs *array) { return (array->ptrs + CARD_SLOTS - 1) / CARD_SLOTS; }
