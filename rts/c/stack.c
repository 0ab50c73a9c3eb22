/*
 * A thread's stack: one range of memory, which is moved when it has to grow.
 *
 * Note [Stack barriers]
 *
 * A deep stack must not be walked at every collection or context switch. Each walk therefore replaces one return
 * address every BARRIER_SPACING words with that of a barrier, and records the original. A return to the barrier
 * restores the original address and continues there. So the frames under a remaining barrier have not run since it was
 * installed: their thunks are already black holes and, once a collection has traced them, they point only to old data.
 */

enum {
  INITIAL_STACK_BYTES = 896,
  /* From this size on, a stack is in reserved address space and grows in place by STACK_STEP. */
  MAPPED_STACK_BYTES = 128 * KB,
  STACK_STEP = 64 * KB,
  BARRIER_SPACING = 128,
};

typedef struct {
  /* The fields that Cmm reads: the end of the stack and the end of the barrier records. */
  StgTSO shared;
  /* Stale while the thread runs. */
  Word *sp;
  /* In bytes: the usable size, and the reserved size, which is zero if the stack came from malloc. */
  size_t size, mapped;
  /* StgBarrier records, deepest first. A collection has traced the frames under the first `cleanBarriers`. */
  Vector barriers;
  size_t cleanBarriers;
} Stack;

static Word *getStackEnd(const Stack *stack) { return (Word *)stack->shared.stackEnd; }
static size_t getFrameDepth(const Stack *stack, const Word *frame) { return stack->shared.stackEnd - (Word)frame; }
static Word getStackLimit(const Stack *stack) {
  return (Word)(getStackEnd(stack) + RESERVED_STACK_WORDS) - stack->size;
}
static StgBarrier *getBarriers(const Stack *stack) { return (StgBarrier *)stack->barriers.base; }

static size_t getBarrierCount(const Stack *stack) {
  return (size_t)((StgBarrier *)stack->shared.barrierNext - getBarriers(stack));
}

static void setStackSize(Stack *stack, size_t size) {
  old.threadBytes += size - stack->size;
  stack->size = size;
}

static void createStack(Stack *stack) {
  stack->shared.stackEnd = (Word)checkAllocation(malloc(INITIAL_STACK_BYTES)) + INITIAL_STACK_BYTES;
  stack->sp = getStackEnd(stack);
  setStackSize(stack, INITIAL_STACK_BYTES);
}

static void destroyStack(Stack *stack) {
  if (stack->mapped != 0) munmap((char *)getStackEnd(stack) - stack->mapped, stack->mapped);
  else free((char *)getStackEnd(stack) - stack->size);
  free(stack->barriers.base);
  setStackSize(stack, 0);
  *stack = (Stack){.shared.info = stack->shared.info};
}

static void moveStack(Stack *stack, size_t size) {
  size_t mapped = size < MAPPED_STACK_BYTES ? 0 : roundUp(size, STACK_STEP) * (sizeof(Word) == 8 ? 16 : 2);
  char *start = mapped == 0 ? malloc(size) : reserveAddresses(mapped);
  if (start == NULL && mapped != 0) start = reserveAddresses(mapped = roundUp(size + size / 4, STACK_STEP));
  char *end = (char *)checkAllocation(start) + (mapped == 0 ? size : mapped), *oldEnd = (char *)getStackEnd(stack);
  size_t used = getFrameDepth(stack, stack->sp);
  // Each chunk is released once it is copied, so that a large stack is never in memory twice.
  for (size_t done = 0; done < used;) {
    size_t chunkBytes = minSize(used - done, MB);
    done += chunkBytes;
    memcpy(end - done, oldEnd - done, chunkBytes);
    if (stack->mapped != 0) advisePages(oldEnd - done, oldEnd - done + chunkBytes, MADV_DONTNEED);
  }
  if (stack->mapped != 0) munmap(oldEnd - stack->mapped, stack->mapped);
  else free(oldEnd - stack->size);
  stack->mapped = mapped;
  stack->shared.stackEnd = (Word)end;
  stack->sp = (Word *)(end - used);
}

/* Grows the stack, so that at least `requestedBytes` are free above its limit. */
static void growStack(Stack *stack, size_t requestedBytes) {
  size_t used = getFrameDepth(stack, stack->sp), reserved = RESERVED_STACK_WORDS * sizeof(Word);
  size_t maxBytes = roundUp(options.maxStackBytes, sizeof(Word)) + reserved;
  if (requestedBytes > maxBytes || used + requestedBytes + reserved > maxBytes || stack->size >= maxBytes) {
    FAIL(EXIT_STACK_OVERFLOW, "Stack space overflow: current size %zu bytes.\nUse `+RTS -K<size>' to increase it.",
         used);
  }
  size_t size = maxSize(stack->size + minSize(stack->size, STACK_STEP),
                        roundUp(used + requestedBytes + reserved, sizeof(Word)));
  size = minSize(size, maxBytes);
  if (size > stack->mapped) moveStack(stack, size);
  setStackSize(stack, size);
}

/* Releases most of a stack's unused memory. It stays mapped, because a stack check may already have covered it. */
static void shrinkStack(Stack *stack) {
  size_t kept = 2 * getFrameDepth(stack, stack->sp) + MAPPED_STACK_BYTES;
  if (stack->size < 2 * kept + MIN_RELEASE_BYTES) return;
  advisePages((char *)getStackEnd(stack) - stack->size, (char *)getStackEnd(stack) - kept, MADV_DONTNEED);
  setStackSize(stack, kept);
}

/*
 * Discards the barrier records above `frame`. A return removes its own record, but code may also pop a frame directly.
 */
static void dropBarriersAbove(Stack *stack, const Word *frame) {
  size_t count = getBarrierCount(stack);
  while (count > 0 && getBarriers(stack)[count - 1].depth > getFrameDepth(stack, frame)) count--;
  stack->shared.barrierNext = (Word)stack->barriers.base + count * sizeof(StgBarrier);
  stack->cleanBarriers = minSize(stack->cleanBarriers, count);
}

static void installBarrier(Stack *stack, Word *frame) {
  stack->barriers.next = (Word *)stack->shared.barrierNext;
  pushVector(&stack->barriers, getFrameDepth(stack, frame));
  pushVector(&stack->barriers, *frame);
  stack->shared.barrierNext = (Word)stack->barriers.next;
  *frame = (Word)cmmc_barrier_info;
}

/* Receives the update of a thunk that was entered twice and has already been updated. */
static StgInd dummyUpdatee = {(Word)stg_IND_info, 0};

/* Makes the thunk of an update frame a black hole. Returns it, or null if it has been updated. */
static Word *blackholeUpdatee(Stack *stack, StgUpdateFrame *frame) {
  Word *thunk = followForwarding((Word *)frame->updatee);
  unsigned type = getClosureType(thunk);
  if (isThunk(type)) {
    *(StgInd *)thunk = (StgInd){(Word)stg_BLACKHOLE_info, (Word)stack};
  } else if (type != BLACKHOLE) {
    frame->updatee = (Word)&dummyUpdatee;
    return NULL;
  }
  return thunk;
}

/*
 * Prepares a stack for a context switch or a collection. Its thunks become black holes, which keep nothing alive and
 * are not evaluated again. Of two adjacent update frames only the deeper one is retained (stack squeezing); otherwise a
 * chain of thunks that each tail-call the next would use unbounded stack. Returns the number of words removed.
 */
static size_t pauseStack(Stack *stack) {
  static Vector barrierOffsets;
  Word *top = stack->sp, *frame = top, *end = getStackEnd(stack);
  Word *nextBarrier = top + BARRIER_SPACING, *previous = NULL;
  size_t gap = 0;
  while (frame < end && *frame != (Word)cmmc_barrier_info) {
    const StgInfoTable *table = getInfoTable(*frame);
    size_t size = getFrameSize(frame, table);
    Word *thunk = table->type == UPDATE_FRAME ? blackholeUpdatee(stack, (StgUpdateFrame *)frame) : NULL;
    if (thunk != NULL && previous != NULL && thunk != previous) {
      overwriteThunk(previous, stg_IND_info, (Word)thunk);
      gap += size;
    } else if (frame >= nextBarrier) {
      pushVector(&barrierOffsets, (Word)(frame - gap - top));
      nextBarrier = frame + BARRIER_SPACING;
    }
    if (gap != 0) memmove(frame - gap, frame, size * sizeof(Word));
    previous = thunk;
    frame += size;
  }
  if (gap != 0) memmove(stack->sp += gap, top, (size_t)(frame - gap - top) * sizeof(Word));
  dropBarriersAbove(stack, frame);
  while (!isEmpty(&barrierOffsets)) installBarrier(stack, stack->sp + popVector(&barrierOffsets));
  return gap;
}

/* An iterator over a stack's frames that resolves barriers. `barriers` counts the barriers at `frame` and under it. */
typedef struct {
  const Stack *stack;
  Word *frame;
  size_t barriers;
} StackWalk;

static StackWalk startStackWalk(const Stack *stack) { return (StackWalk){stack, stack->sp, getBarrierCount(stack)}; }
static bool isAtBarrier(const StackWalk *walk) { return *walk->frame == (Word)cmmc_barrier_info; }

/* The info table of `walk->frame`. It updates `walk->barriers`, so call it once for each frame. */
ALWAYS_INLINE const StgInfoTable *readFrameTable(StackWalk *walk) {
  if (!isAtBarrier(walk)) return getInfoTable(*walk->frame);
  const StgBarrier *barrier;
  do barrier = getBarriers(walk->stack) + --walk->barriers;
  while (barrier->depth > getFrameDepth(walk->stack, walk->frame));
  return getInfoTable(barrier->returnAddress);
}

/* Pops frames, and overwrites their thunks to rethrow `exception`. Returns the nearest handler, or zero. */
static Word unwindStack(Stack *stack, Word exception) {
  Word handler = 0;
  StackWalk walk = startStackWalk(stack);
  while (handler == 0 && walk.frame < getStackEnd(stack)) {
    const StgInfoTable *table = readFrameTable(&walk);
    if (table->type == CATCH_FRAME) handler = ((StgCatchFrame *)walk.frame)->handler;
    Word *thunk = table->type == UPDATE_FRAME ? blackholeUpdatee(stack, (StgUpdateFrame *)walk.frame) : NULL;
    if (thunk != NULL) overwriteThunk(thunk, cmmc_raised_info, exception);
    walk.frame += getFrameSize(walk.frame, table);
  }
  stack->sp = walk.frame;
  dropBarriersAbove(stack, walk.frame);
  return handler;
}
