/*
 * The checking mode, `+RTS -DS`. Every allocation collects, and each collection first verifies everything that it will
 * read, so that an incorrect info table is reported before it corrupts the heap. A minor collection reads little, so it
 * stays fast in a large heap. The entire heap is verified and collected whenever `check.credit` is positive, which
 * bounds that work to a fixed fraction of the run time.
 */

/* Each allocation adds this to `check.credit`, whose unit is the verification of one closure. */
enum { CHECK_CREDIT = 2 };

/* See checkNonRoots. */
enum { MINOR_STATIC_WORDS = 4096, STATIC_WORDS_PER_CREDIT = 256 };

static struct {
  bool isMajor;
  /* The info pointer of the closure or frame whose fields are being checked, its address, and its kind for messages. */
  Word ownerInfo, *owner;
  const char *ownerKind;
  HashTable seen, validInfos;
  Vector pending;
  int64_t credit;
} check;

#define CHECK_FAILED(...) FAIL(EXIT_INTERNAL_ERROR, "heap check failed: " __VA_ARGS__)

static bool isInfoPointer(Word info) {
  if (lookUpKey(&check.validInfos, info) != 0) return true;
  const StgInfoTable *table = getInfoTable(info);
  if ((Word)table % sizeof(HalfWord) != 0 || !locateAddress(info).executable || !locateAddress((Word)table).executable)
    return false;
  return table->type != INVALID_OBJECT && table->type < N_CLOSURE_TYPES && insertKey(&check.validInfos, info, 1);
}

static bool isFrameType(unsigned type) { return type >= RET_SMALL && type <= STOP_FRAME; }

static bool isBetween(const Word *address, const Word *start, const Word *end) {
  return address >= start && address < end;
}

static bool isInUse(const Word *address) {
  if (isOld((Word)address)) return old.states[getBlockIndex((Word)address)] != FREE;
  return isBetween(address, young.fresh, (Word *)machine.table.rHp + 1) ||
         isBetween(address, young.survivors[young.occupied], young.survivorsEnd);
}

/* Whether an address outside the heap can be read. A thread, which malloc made, may be anywhere. */
static bool isStatic(const Word *address) {
  static HashTable known;
  if (lookUpKey(&known, (Word)address) != 0) return true;
  unsigned char resident;
  Word page = (Word)address / (Word)getpagesize() * (Word)getpagesize();
  if (locateAddress((Word)address).file != NULL) return insertKey(&known, (Word)address, 1);
  return mincore((void *)page, 1, &resident) == 0 && *address == (Word)stg_TSO_info &&
         insertKey(&known, (Word)address, 1);
}

/* Describes why `pointer` is not a valid closure pointer, or returns null if it is one. */
static const char *getPointerError(Word pointer) {
  Word *closure = untag(pointer), tag = pointer & TAG_MASK;
  if (isYoung(pointer) || isOld(pointer)) {
    if (!isInUse(closure))
      return "points to freed memory: it was hidden from a collection, or stored without the write barrier";
  } else if (closure == NULL || !isStatic(closure)) {
    return "is not a pointer";
  }
  if (!isInfoPointer(*closure) || isFrameType(getClosureType(closure)))
    return "does not point to the start of a closure";
  const StgInfoTable *table = getInfoTable(*closure);
  if (tag == 0) return NULL;
  if (isConstructor(table->type))
    return tag == minSize(table->srt + 1u, TAG_MASK) || tag == 1 ? NULL : "has the wrong tag";
  if (isFunction(table->type))
    return tag == getFunInfo(table)->arity ? NULL : "has a tag that is not its function's arity";
  return "has a tag, but points to no constructor or function";
}

static void checkSlot(Word *slot) {
  Word pointer = *slot;
  // The runtime's own records use zero as the null pointer.
  if (pointer == 0 &&
      (check.owner == NULL || getClosureType(check.owner) == MVAR_CLEAN || getClosureType(check.owner) == MVAR_DIRTY))
    return;
  const char *error = getPointerError(pointer);
  if (error != NULL && check.owner == NULL) CHECK_FAILED("%s, %#zx, %s", check.ownerKind, (size_t)pointer, error);
  if (error != NULL) {
    CHECK_FAILED("the table of %s %s says that word %td is a pointer, but %#zx %s", check.ownerKind,
                 describeCode(check.ownerInfo), slot - check.owner, (size_t)pointer, error);
  }
  if ((check.isMajor || isYoung(pointer)) && insertKey(&check.seen, (Word)untag(pointer), 1))
    pushVector(&check.pending, (Word)untag(pointer));
}

static void setOwner(const char *kind, Word *words, Word info) {
  check.ownerKind = kind;
  check.owner = words;
  check.ownerInfo = info;
}

static void checkClosure(Word *closure) {
  if (!isInfoPointer(*closure)) CHECK_FAILED("the closure at %p has no info pointer", (void *)closure);
  setOwner("closure", closure, *closure);
  if (closure != (Word *)&dummyUpdatee) visitClosure(closure, checkSlot);
}

/* A 32-bit number can equal an address by coincidence, so 32-bit words are not searched. */
static void checkForHiddenPointers(Word *closure, size_t size) {
  const StgInfoTable *table = getInfoTable(*closure);
  if (sizeof(Word) < 8 || table->type >= THUNK_SELECTOR) return;
  for (size_t i = size - table->nptrs; i < size; i++) {
    if ((isYoung(closure[i]) || isOld(closure[i])) && getPointerError(closure[i]) == NULL) {
      CHECK_FAILED("the table of closure %s says that word %zu is no pointer, but it points to %s",
                   describeCode(*closure), i, describeCode(*untag(closure[i])));
    }
  }
}

/* The memory of the last heap check must consist of complete closures, according to their info tables. */
static void checkFreshClosures(void) {
  Word *end = (Word *)machine.table.rHp + 1, *previous = NULL;
  for (Word *closure = young.fresh; closure < end;) {
    if (!isInfoPointer(*closure) || isFrameType(getClosureType(closure))) {
      // Code may allocate more than it initialises. The nursery was zeroed, so the remainder is zero.
      if (*closure == 0) return;
      if (previous == NULL)
        CHECK_FAILED("an allocation starts with %#zx, which is not a closure's info pointer", (size_t)*closure);
      CHECK_FAILED("the table of closure %s gives it %td words, but more were allocated and filled in",
                   describeCode(*previous), closure - previous);
    }
    // A thunk that has been entered no longer records its size.
    if (getClosureType(closure) == IND || getClosureType(closure) == BLACKHOLE || *closure == (Word)cmmc_raised_info)
      return;
    size_t size = getClosureSize(closure);
    if (size > (size_t)(end - closure)) {
      CHECK_FAILED("the table of closure %s gives it %zu words, but only %td were allocated", describeCode(*closure),
                   size, end - closure);
    }
    checkForHiddenPointers(closure, size);
    previous = closure;
    closure += size;
  }
}

static void checkThread(Thread *thread) {
  Stack *stack = &thread->stack;
  setOwner("the value that a thread waits with", NULL, 0);
  checkSlot(&thread->value);
  checkSlot(&thread->mvar);
  Word above = 0;
  for (StackWalk walk = startStackWalk(stack); walk.frame != getStackEnd(stack);) {
    if (walk.frame > getStackEnd(stack) || !isInfoPointer(*walk.frame) || !isFrameType(getClosureType(walk.frame))) {
      if (above == 0) CHECK_FAILED("the stack does not start with a return address");
      CHECK_FAILED("the table of frame %s gives a size after which no frame follows", describeCode(above));
    }
    if (!check.isMajor && isAtBarrier(&walk) && walk.barriers <= stack->cleanBarriers) return;
    const StgInfoTable *table = readFrameTable(&walk);
    above = isAtBarrier(&walk) ? getBarriers(stack)[walk.barriers].returnAddress : *walk.frame;
    setOwner("frame", walk.frame, above);
    visitFrame(walk.frame, table, checkSlot);
    walk.frame += getFrameSize(walk.frame, table);
    check.credit -= check.isMajor;
  }
}

static void checkStaticRoot(Word *slot) {
  const char *error = getPointerError(*slot);
  if (error != NULL) CHECK_FAILED("the root %s holds %#zx, which %s", describeCode((Word)slot), (size_t)*slot, error);
  checkSlot(slot);
}

/* A pinned byte array never moves, so static data may hold its address while something else keeps it alive. */
static bool isMovableClosure(Word pointer) {
  if (!isYoung(pointer) && !(isOld(pointer) && old.states[getBlockIndex(pointer)] != PINNED)) return false;
  return getPointerError(pointer) == NULL;
}

/*
 * Searches the writable data that is not declared as roots for heap pointers. A minor collection searches the start
 * of each datum, and a major one all of it. As in checkForHiddenPointers, 32-bit words are not searched.
 */
static void checkNonRoots(void) {
  if (sizeof(Word) < 8) return;
  FOR_EACH_PAIR(range, nonRootRanges) {
    size_t wordCount = check.isMajor ? range->value : minSize(range->value, MINOR_STATIC_WORDS);
    for (Word address = range->key; address != range->key + wordCount * sizeof(Word); address += sizeof(Word)) {
      Word value;
      memcpy(&value, (const void *)address, sizeof value);
      if (!isMovableClosure(value)) continue;
      CHECK_FAILED("the static data %s points to %s in the heap, but its section is not declared with `roots`",
                   describeCode(address), describeCode(*untag(value)));
    }
    if (check.isMajor) check.credit -= (int64_t)(wordCount / STATIC_WORDS_PER_CREDIT);
  }
}

static void checkBeforeCollection(void) {
  check.isMajor = collection.major;
  checkFreshClosures();
  checkNonRoots();
  const Vector *threads = check.isMajor ? &allThreads : &dirtyThreads;
  for (Word *entry = threads->base; entry != threads->next; entry++) checkThread((Thread *)*entry);
  fetchRemembered();
  for (Word *entry = remembered.base; entry != remembered.next; entry++) pushVector(&check.pending, *entry);
  setOwner("a stable pointer or a remembered field", NULL, 0);
  for (Word *entry = youngSlots.base; entry != youngSlots.next; entry++) checkSlot((Word *)*entry);
  visitStaticRoots(checkStaticRoot);
  if (check.isMajor) {
    visitStablePointers(checkSlot);
    for (size_t i = 0; i < getLength(&enteredCafs); i += 2) checkSlot(enteredCafs.base + i);
  }
  for (Word *entry = oldArrays.base; entry != oldArrays.next; entry++) {
    StgMutArrPtrs *array = (StgMutArrPtrs *)*entry;
    if (array->info != (Word)stg_MUT_ARR_PTRS_DIRTY_info) continue;
    setOwner("closure", (Word *)array, array->info);
    for (size_t i = 0; i < array->ptrs; i += CARD_SLOTS) {
      if (getCardTable(array)[i / CARD_SLOTS] != 0)
        visitSlots(array->payload + i, minSize(CARD_SLOTS, array->ptrs - i), checkSlot);
    }
  }
  while (!isEmpty(&check.pending)) {
    Word *closure = (Word *)popVector(&check.pending);
    checkClosure(closure);
    if (check.isMajor) check.credit -= 1 + (int64_t)getClosureSize(closure) / 4;
  }
  freeTable(&check.seen);
}

static bool isMajorCheckDue(void) { return (check.credit += CHECK_CREDIT) > 0; }

/* Overwrites the from-space, so that entering a pointer that the collector did not trace is a fatal error. */
static void poisonEmptiedSpaces(void) {
  for (Word *word = young.survivors[young.occupied]; word < young.survivorsEnd; word++) *word = (Word)cmmc_freed_info;
  for (Word *end = (Word *)machine.table.rHp + 1; young.fresh < end; young.fresh++)
    *young.fresh = (Word)cmmc_freed_info;
}

/* Allocation advances through the nursery, so that a stale pointer does not soon point to a new closure. */
static void rotateNursery(size_t requestedBytes) {
  if ((Word)young.fresh + requestedBytes > (Word)young.survivors[1]) young.fresh = young.nursery;
  memset(young.fresh, 0, requestedBytes);
}

/* The entry code of closures that must not be entered: freed closures, arrays, MutVars and threads. */
_Noreturn void cmmc_entered(Word info) {
  if (info == (Word)cmmc_freed_info)
    CHECK_FAILED("a freed closure was entered: its pointer was hidden from a collection");
  FAIL(EXIT_INTERNAL_ERROR, "%s was evaluated or applied, but it is not a thunk or a function", describeCode(info));
}
