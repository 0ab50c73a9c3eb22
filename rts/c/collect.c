/* One collection: which roots are traced, in which order, and when the next major collection is due. */

/* Visits frames up to the next barrier or the end. */
ALWAYS_INLINE void visitSegment(Stack *stack, StackWalk *position, Visitor *visit) {
  StackWalk walk = *position;
  do {
    const StgInfoTable *table = readFrameTable(&walk);
    if (collection.major) {
      markSrt(table);
      if (table->type == UPDATE_FRAME) blackholeUpdatee(stack, (StgUpdateFrame *)walk.frame);
    }
    visitFrame(walk.frame, table, visit);
    walk.frame += getFrameSize(walk.frame, table);
  } while (walk.frame < getStackEnd(stack) && !isAtBarrier(&walk));
  *position = walk;
}

static void setTracedStack(const Stack *stack) {
  work.stackStart = (Word)stack->sp;
  work.stackBytes = getFrameDepth(stack, stack->sp);
  work.youngStackSlots = 0;
}

/* Promotes everything that is reachable from the frames at and below `walk`. See Note [Stack barriers]. */
static void traceFrames(Stack *stack, StackWalk walk) {
  size_t clean = collection.major ? 0 : stack->cleanBarriers;
  setTracedStack(stack);
  while (walk.frame < getStackEnd(stack) && !(isAtBarrier(&walk) && walk.barriers <= clean)) {
    visitSegment(stack, &walk, visitSlot);
    traceQueued();
  }
  stack->cleanBarriers = work.youngStackSlots == 0 ? getBarrierCount(stack) : 0;
}

static void traceThread(Thread *thread) {
  if (thread->state == FINISHED) return;
  visitSlot(&thread->value);
  visitSlot(&thread->mvar);
  if (collection.major && isBlockedOnMVar(thread) && thread->next != NULL) markThread(thread->next);
  traceFrames(&thread->stack, startStackWalk(&thread->stack));
  if (work.youngStackSlots != 0) markThreadDirty(thread);
  traceQueued();
}

/*
 * Closures reachable only from the running thread's top frames are likely to die soon, so they are aged once. That also
 * keeps the tail of a lazy stream young: once it is old, each update causes the following elements to be promoted too.
 */
static void traceCurrentThread(void) {
  Stack *stack = &current->stack;
  StackWalk walk = startStackWalk(stack);
  if (!isAtBarrier(&walk)) visitSegment(stack, &walk, visitAging);
  traceFrames(stack, walk);
  ageSlots();
  traceQueued();
  markThreadDirty(current);
}

static void recordMutatedStatics(void) {
  for (Word *entry = remembered.base; entry != remembered.next; entry++) {
    if (!isOld(*entry)) insertKey(&mutatedStatics, *entry, 1);
  }
}

static void traceMinorRoots(void) {
  // Nothing is in the new survivor space yet, so this tracing adds no young slots and no dirty threads.
  while (!isEmpty(&youngSlots)) visitSlot((Word *)popVector(&youngSlots));
  visitStaticRoots(visitSlot);
  for (size_t i = 0, count = getLength(&oldArrays); i < count; i++) {
    StgMutArrPtrs *array = (StgMutArrPtrs *)oldArrays.base[i];
    if (array->info == (Word)stg_MUT_ARR_PTRS_DIRTY_info) traceArray(array, false);
  }
  for (Word *entry = remembered.base; entry != remembered.next; entry++) {
    StgInd *closure = (StgInd *)*entry;
    if (closure->info == (Word)stg_IND_info) visitSlot(&closure->indirectee);
    else scanOld((Word *)closure);
    if (getLength(&work.slots) >= CARD_SLOTS) traceQueuedSlots();
  }
  traceQueued();
  while (!isEmpty(&dirtyThreads)) {
    Thread *thread = (Thread *)popVector(&dirtyThreads);
    thread->dirty = false;
    if (thread != current) traceThread(thread);
  }
  if (current != NULL) traceCurrentThread();
}

static void traceReachedThreads(void) {
  traceQueued();
  while (!isEmpty(&work.threads)) traceThread((Thread *)popVector(&work.threads));
}

static void traceMajorRoots(void) {
  clearVector(&youngSlots);
  clearVector(&oldArrays);
  while (!isEmpty(&dirtyThreads)) ((Thread *)popVector(&dirtyThreads))->dirty = false;
  if (current != NULL) {
    current->reached = true;
    traceCurrentThread();
  }
  visitStablePointers(visitSlot);
  visitStaticRoots(visitSlot);
  FOR_EACH_PAIR(entry, openExports) markStatic(untag(entry->value));
  for (size_t i = 0; i < mutatedStatics.capacity; i++) {
    if (mutatedStatics.buckets[i].key != 0) markStatic((Word *)mutatedStatics.buckets[i].key);
  }
  for (Word *entry = allThreads.base; entry != allThreads.next; entry++) {
    Thread *thread = (Thread *)*entry;
    if (thread->state != FINISHED && !isBlockedOnMVar(thread)) markThread(thread);
  }
  traceReachedThreads();
}

/* An unreachable blocked thread can never be woken. It is resurrected, and BlockedIndefinitely is thrown to it. */
static void reviveDeadlockedThreads(void) {
  static Vector deadlocked;
  for (size_t i = getLength(&allThreads); i > 0; i--) {
    Thread *thread = (Thread *)allThreads.base[i - 1];
    if (thread->reached || thread->state == FINISHED) continue;
    pushVector(&deadlocked, (Word)thread);
    markThread(thread);
  }
  traceReachedThreads();
  while (!isEmpty(&deadlocked)) breakDeadlock((Thread *)popVector(&deadlocked));
}

/* Frees the finished threads that are unreachable. Returns the bytes that the others are using. */
static size_t sweepThreads(void) {
  size_t bytes = 0;
  Word *kept = allThreads.base;
  for (Word *entry = allThreads.base; entry != allThreads.next; entry++) {
    Thread *thread = (Thread *)*entry;
    if (thread->reached) {
      *kept++ = *entry;
      thread->reached = false;
      shrinkStack(&thread->stack);
      bytes += sizeof(Thread) + maxSize(getFrameDepth(&thread->stack, thread->stack.sp), INITIAL_STACK_BYTES);
    } else {
      free(thread);
      old.threadBytes -= sizeof(Thread);
    }
  }
  allThreads.next = kept;
  return bytes;
}

static void collectOld(void) {
  // Marks and copies must not share a block.
  old.promoted = old.pinned = (Region){0};
  traceMajorRoots();
  reviveDeadlockedThreads();
  revertDeadCafs(&work.reachedStatics);
  freeTable(&work.reachedStatics);
  size_t live = sweepBlocks() + sweepThreads();
  statistics.maxResidency = live > statistics.maxResidency ? live : statistics.maxResidency;

  // The heap may double. The budget is reduced by the waste in sparse blocks, and by the nursery, which the next major
  // collection promotes before it frees anything. Both reductions are capped, to keep major collections infrequent.
  size_t wasted = old.used * BLOCK_BYTES - minSize(old.used * BLOCK_BYTES, live);
  size_t budget = maxSize(live - minSize(wasted, live / 4) - minSize(options.nurseryBytes, live / 2), MIN_BUDGET_BYTES);
  old.budget = (int64_t)minSize(budget, options.maxHeapBytes - minSize(options.maxHeapBytes, getHeapBytes()));
  releaseFreeBlocks();
}

static void collectOnce(bool major) {
  uint64_t started = getCpuTime();
  collection.major = major;
  if (options.checking) checkBeforeCollection();
  if (current != NULL) pauseStack(&current->stack);
  int emptied = young.occupied, filled = 1 - emptied;
  collection.fromStart = (Word)(emptied == 0 ? young.survivors[0] : young.nursery);
  collection.fromBytes = young.nurseryCapacity + young.survivorBytes;
  work.survivors = (Region){young.survivors[filled], young.survivors[filled] + young.survivorBytes / sizeof(Word)};
  work.stackBytes = 0;
  int64_t regionBytes = (old.promoted.end - old.promoted.next) * (int64_t)sizeof(Word) * !major;
  uint64_t claimed = old.claimed;

  fetchRemembered();
  recordMutatedStatics();
  if (major) collectOld();
  else traceMinorRoots();
  clearVector(&remembered);
  publishRemembered();

  regionBytes -= (old.promoted.end - old.promoted.next) * (int64_t)sizeof(Word);
  statistics.copied += (old.claimed - claimed) * BLOCK_BYTES + (uint64_t)regionBytes;
  statistics.copied += (Word)work.survivors.next - (Word)young.survivors[filled];
  statistics.allocated += getFreshBytes();
  if (options.checking) poisonEmptiedSpaces();
  young.occupied = filled;
  young.survivorsEnd = work.survivors.next;
  openNursery(0);
  statistics.generations[major].count++;
  statistics.generations[major].nanoseconds += getCpuTime() - started;
}

/* Within 1/32 of the limit, the program would spend nearly all its time collecting. */
static bool isHeapFull(void) { return getHeapBytes() > options.maxHeapBytes - options.maxHeapBytes / 32; }

/* Collects, and opens the nursery with at least `requestedBytes` free. */
static void collect(bool major, size_t requestedBytes) {
  if (requestedBytes > young.nurseryCapacity) {
    FAIL(EXIT_HEAP_OVERFLOW, "a heap check requests %zu bytes at once; use an array, or a larger `+RTS -A<size>'",
         requestedBytes);
  }
  // A minor collection that would exhaust the budget only promotes data that the following major one traces again.
  static int64_t lastPromoted;
  int64_t before = old.budget;
  major |= before < lastPromoted || (options.checking && isMajorCheckDue());
  collectOnce(major);
  lastPromoted = major ? lastPromoted / 8 * 7 : before - old.budget;
  // A major collection finds sparse blocks, and only the next one evacuates them.
  for (size_t used = SIZE_MAX; major && isHeapFull(); collectOnce(true)) {
    if (old.used >= used) exitHeapOverflow();
    used = old.used;
  }
  machine.table.collectionRequested = 0;
  if (options.checking) rotateNursery(requestedBytes);
  openNursery(options.checking ? requestedBytes : maxSize(options.nurseryBytes, requestedBytes));
}
