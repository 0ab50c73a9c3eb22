/*
 * The collector's inner loop. It traces depth first from a stack of slots, so it reads each info table once, and copies
 * a structure in the order in which a program would traverse it. See Note [Heap layout].
 */

typedef enum {
  /* Copies young closures to old blocks. */
  PROMOTE,
  /* Does the same, copies out of sparse blocks, marks in the others, and finds static closures. */
  MARK,
  /* Copies the nursery's immutable closures to the survivor space, and defers all others to one of the other two. */
  AGE,
} Pass;

static struct {
  /* Slots, for PROMOTE or MARK and for AGE. */
  Vector slots, agingSlots;
  /* Arrays are queued separately and traced one card at a time, which bounds the growth of `slots`. */
  Vector arrays;
  Vector statics, threads;
  HashTable reachedStatics;
  Region survivors;
  /* The stack being traced. Its slots move, so those left pointing to young closures are counted, not recorded. */
  Word stackStart, stackBytes;
  size_t youngStackSlots;
} work;

/* A queued slot is not popped immediately, so there is time to prefetch its closure. */
#define QUEUE(top, slot, pointer) (__builtin_prefetch((void *)(pointer)), *(top)++ = (Word)(slot))

ALWAYS_INLINE void visitSlot(Word *slot) {
  if (!collection.major && !isYoung(*slot)) return;
  __builtin_prefetch((void *)*slot);
  pushVector(&work.slots, (Word)slot);
}

static void visitAging(Word *slot) { pushVector(&work.agingSlots, (Word)slot); }

NEVER_INLINE void recordYoungSlot(Word *slot) {
  if ((Word)slot - work.stackStart < work.stackBytes) work.youngStackSlots++;
  else if (!isYoung((Word)slot)) pushVector(&youngSlots, (Word)slot);
}

static void markThread(Thread *thread) {
  if (!thread->reached) pushVector(&work.threads, (Word)thread);
  thread->reached = true;
}

NEVER_INLINE void markStatic(Word *closure) {
  if (closure[0] == (Word)stg_TSO_info) markThread((Thread *)closure);
  else if (insertKey(&work.reachedStatics, (Word)closure, 1)) pushVector(&work.statics, (Word)closure);
}

ALWAYS_INLINE void markSrt(const StgInfoTable *table) {
  if (table->srt != 0) markStatic(getSrt(table));
}

/* Queues the fields of a closure that is old from now on. The program's next write to it must be remembered. */
NEVER_INLINE void scanOld(Word *closure) {
  if (closure[0] == (Word)stg_MUT_VAR_DIRTY_info) closure[0] = (Word)stg_MUT_VAR_CLEAN_info;
  if (closure[0] == (Word)stg_MVAR_DIRTY_info) closure[0] = (Word)stg_MVAR_CLEAN_info;
  if (isArray(getClosureType(closure))) pushVector(&work.arrays, (Word)closure);
  else visitClosure(closure, visitSlot);
}

/* Copies a closure of any kind and size. Returns false if AGE defers it. */
NEVER_INLINE bool copyAny(Word *from, Pass pass) {
  const StgInfoTable *table = getInfoTable(from[0]);
  unsigned type = table->type;
  size_t size = getClosureSize(from);
  Word *to = work.survivors.next;
  if (pass == AGE) {
    bool immutable = type <= THUNK_SELECTOR || type == PAP || type == BLACKHOLE || type == ARR_WORDS;
    if (!immutable || size > (size_t)(work.survivors.end - to)) return false;
    work.survivors.next += size;
  } else {
    to = allocateWords(&old.promoted, size, pass == MARK ? FRESH : DENSE);
    if (pass == MARK && size > LARGE_WORDS) {
      old.liveWords[getBlockIndex((Word)to)] = 1;
      old.marks[(size_t)(to - getBlockStart(0)) / WORD_BITS] = 1;
    }
  }
  memcpy(to, from, size * sizeof(Word));
  from[0] = (Word)to + FORWARDED;
  if (collection.major && (isFunction(type) || isThunk(type))) markSrt(table);
  if (pass == AGE) visitClosure(to, visitAging);
  else scanOld(to);
  return true;
}

/* The loop caches `slots->next` and `region->next` in registers. This wraps any `statement` that uses either. */
#define WITH_SAVED_CURSORS(statement) \
  do { \
    slots->next = top; \
    region->next = next; \
    statement; \
    top = slots->next; \
    next = region->next; \
  } while (0)

#define RESERVE_SLOTS(count) \
  if (UNLIKELY((size_t)(slots->limit - top) < (count))) WITH_SAVED_CURSORS(growVector(slots, count))

#define NEEDS_TRACING(pointer) (tracesAll ? (pointer) != leaf : (pointer) - youngStart < youngBytes)

/* Copies a closure, queues all its pointers but the first, and continues with the first. */
#define COPY(header, pointers, nonPointers, hasCode) \
  { \
    const size_t first = (header), count = (pointers), size = first + count + (nonPointers); \
    if (UNLIKELY(size > (size_t)(region->end - next)) || size > LARGE_WORDS) goto slowPath; \
    Word *to = next; \
    next += size; \
    to[0] = info; \
    if (first > 1) to[1] = from[1]; \
    from[0] = (Word)to + FORWARDED; \
    *slot = (Word)to + tag; \
    if (hasCode && tracesAll) markSrt(table); \
    for (size_t i = first + count; i < size; i++) { \
      to[i] = from[i]; \
      __asm__(""); /* A call to memcpy would cost more than these few words. */ \
    } \
    if (count == 0) continue; \
    if (count > 1) RESERVE_SLOTS(count); \
    for (size_t i = first + count - 1; i > first; i--) { \
      Word field = to[i] = from[i]; \
      if (NEEDS_TRACING(field)) QUEUE(top, to + i, field); \
    } \
    slot = to + first; \
    pointer = *slot = from[first]; \
    if (NEEDS_TRACING(pointer)) goto examine; \
    continue; \
  }

#define COPY_CASES(kind, header, hasCode) \
  case kind##_1_0: COPY(header, 1, 0, hasCode) \
  case kind##_0_1: COPY(header, 0, 1, hasCode) \
  case kind##_2_0: COPY(header, 2, 0, hasCode) \
  case kind##_1_1: COPY(header, 1, 1, hasCode) \
  case kind##_0_2: COPY(header, 0, 2, hasCode) \
  case kind: COPY(header, table->ptrs, table->nptrs, hasCode)

/* Empties one list of slots. It is specialised for each `pass` by inlining. */
ALWAYS_INLINE void traceSlots(const Pass pass) {
  Vector *slots = pass == AGE ? &work.agingSlots : &work.slots;
  Region *region = pass == AGE ? &work.survivors : &old.promoted;
  Word *top = slots->next, *next = region->next;
  const bool tracesAll = pass == MARK || (pass == AGE && collection.major);
  const Word youngStart = machine.table.youngStart, youngBytes = machine.table.youngBytes;
  const Word fromStart = collection.fromStart, fromBytes = collection.fromBytes;
  const Word oldStart = old.start, oldBytes = old.bytes;
  /* The last static constructor without pointers that was visited. Most structures end in the same one, such as nil. */
  Word leaf = 0;

  while (top != slots->base) {
    Word *slot = (Word *)*--top, pointer = *slot;
  examine:;
    const Word tag = pointer & TAG_MASK;
    Word *from = (Word *)(pointer - tag);

    if (pointer - fromStart >= fromBytes) {
      if (pass == AGE) {
        if (tracesAll) goto defer;
        continue;
      }
      if (pass == PROMOTE || pointer - oldStart >= oldBytes) {
        if (UNLIKELY(pointer - youngStart < youngBytes)) recordYoungSlot(slot);
        else if (pass == PROMOTE || pointer == 0) continue;
        else if (getClosureType(from) <= CONSTR_NOCAF && getInfoTable(*from)->ptrs == 0) leaf = pointer;
        else markStatic(from);
        continue;
      }
      const size_t index = (pointer - oldStart) / sizeof(Word), block = index / BLOCK_WORDS;
      const BlockState state = old.states[block];
      if (state != SPARSE) {
        Word *marks = old.marks + index / WORD_BITS, bit = (Word)1 << index % WORD_BITS;
        if (state == FRESH || (*marks & bit) != 0) continue;
        const StgInfoTable *table = getInfoTable(from[0]);
        const unsigned type = table->type;
        size_t first = 1, count = table->ptrs;
        if (type == PAP && hasOnlyPointers((StgPAP *)from)) {
          first = WORDS(StgPAP) - 1;
          count = 1 + ((StgPAP *)from)->n_args;
        } else if (type > CONSTR_NOCAF) {
          if (type == IND || (type == THUNK_SELECTOR && selectField((StgSelector *)from, 0))) goto indirection;
          if (type <= THUNK_SELECTOR) markSrt(table);
          if (type > THUNK_0_2) {
            *marks |= bit;
            old.liveWords[block] += (uint32_t)minSize(getClosureSize(from), BLOCK_WORDS);
            WITH_SAVED_CURSORS(scanOld(from));
            continue;
          }
          first += type >= THUNK;
        }
        *marks |= bit;
        old.liveWords[block] += (uint32_t)(first + count + table->nptrs);
        if (count == 0) continue;
        slot = from + first;
        RESERVE_SLOTS(count);
        for (size_t i = count - 1; i > 0; i--) {
          if (NEEDS_TRACING(slot[i])) QUEUE(top, slot + i, slot[i]);
        }
        pointer = *slot;
        if (NEEDS_TRACING(pointer)) goto examine;
        continue;
      }
    }

    const Word info = from[0];
    if (info & FORWARDED) {
      *slot = info - FORWARDED + tag;
      if (pass != AGE && UNLIKELY(info - youngStart < youngBytes)) recordYoungSlot(slot);
      continue;
    }
    const StgInfoTable *table = getInfoTable(info);
    if (pass == AGE && pointer - (Word)young.nursery >= young.nurseryCapacity && table->type != IND) goto defer;
    switch (table->type) {
      COPY_CASES(CONSTR, 1, false)
      COPY_CASES(FUN, 1, true)
      COPY_CASES(THUNK, WORDS(StgThunk), true)
    case PAP:
      if (!hasOnlyPointers((StgPAP *)from)) break;
      COPY(WORDS(StgPAP) - 1, 1 + ((StgPAP *)from)->n_args, 0, false)
    case IND: goto indirection;
    case THUNK_SELECTOR:
      if (selectField((StgSelector *)from, 0)) goto indirection;
    }

  slowPath:;
    bool copied;
    WITH_SAVED_CURSORS(copied = copyAny(from, pass));
    if (!copied) goto defer;
    *slot = from[0] - FORWARDED + tag;
    continue;

  indirection:
    pointer = ((StgInd *)from)->indirectee;
    if (UNLIKELY((pointer & TAG_MASK) == 0)) pointer = resolveIndirection(from);
    *slot = pointer;
    goto examine;

  defer:
    pushVector(&work.slots, (Word)slot);
  }
  slots->next = top;
  region->next = next;
}

NEVER_INLINE void promoteSlots(void) { traceSlots(PROMOTE); }
NEVER_INLINE void markSlots(void) { traceSlots(MARK); }
NEVER_INLINE void ageSlots(void) { traceSlots(AGE); }

static void traceQueuedSlots(void) {
  if (isEmpty(&work.slots)) return;
  if (collection.major) markSlots();
  else promoteSlots();
}

/* Traces an old array: all of it, or only the cards that the program has marked. */
static void traceArray(StgMutArrPtrs *array, bool allCards) {
  unsigned char *cards = getCardTable(array);
  array->info = (Word)stg_MUT_ARR_PTRS_CLEAN_info;
  for (size_t card = 0, count = getCardCount(array); card < count; card++) {
    if (!allCards && cards[card] == 0) continue;
    cards[card] = 0;
    Word *start = array->payload + card * CARD_SLOTS;
    for (size_t i = minSize(CARD_SLOTS, array->ptrs - card * CARD_SLOTS); i > 0; i--) visitSlot(start + i - 1);
    traceQueuedSlots();
  }
}

static void scanStatic(Word *closure) {
  const StgInfoTable *table = getInfoTable(closure[0]);
  if (closure[0] == (Word)stg_SRT_info) {
    StgSRT *references = (StgSRT *)closure;
    for (size_t i = 0; i < references->closures + references->imports; i++) {
      Word reference = i < references->closures ? references->payload[i] : getExportSrt(references->payload[i]);
      if (reference != 0) markStatic(untag(reference));
    }
    return;
  }
  if (isFunction(table->type) || isThunk(table->type)) markSrt(table);
  scanOld(closure);
}

/* Empties every work list except `work.threads`. */
static void traceQueued(void) {
  for (;;) {
    traceQueuedSlots();
    if (!isEmpty(&work.arrays)) {
      Word array = popVector(&work.arrays);
      pushVector(&oldArrays, array);
      traceArray((StgMutArrPtrs *)array, true);
    } else if (!isEmpty(&work.statics)) {
      scanStatic((Word *)popVector(&work.statics));
    } else {
      return;
    }
  }
}
