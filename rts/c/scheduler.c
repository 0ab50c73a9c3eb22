/*
 * The scheduler. Cmm saves Sp and Hp in the register table and calls one of the `cmmc_` functions here. Afterwards
 * it loads whatever stack the table then holds, and returns the function's result to that stack's top frame.
 */

/* A call from C into Cmm. They nest when Cmm calls C and C calls back. */
typedef struct Entry {
  jmp_buf returnPoint;
  struct Entry *outer;
  bool finished, threw;
  Word result;
} Entry;

static Entry *innermostEntry;

/* A time slice is measured in allocated bytes, so that scheduling is deterministic. */
enum { TIME_SLICE_BYTES = 8 * MB };
static uint64_t timeSliceEnd;

static void saveStack(void) { current->stack.sp = (Word *)machine.table.rSp; }

static void loadStack(void) {
  machine.table.rCurrentTSO = (Word)current;
  machine.table.rSp = (Word)current->stack.sp;
  machine.table.rSpLim = getStackLimit(&current->stack);
}

static void sleepUntil(uint64_t time) {
  struct timespec until = {(time_t)(time / 1000000000), (long)(time % 1000000000)};
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/*
 * Breaks a deadlock by throwing to unreachable threads, else to those blocked on MVars, else to those on black holes.
 */
static void resolveDeadlock(void) {
  collect(true, 0);
  wakeBlackholeWaiters();
  if (runQueue.head != NULL) return;
  for (Word *entry = allThreads.base; entry != allThreads.next; entry++) {
    if (isBlockedOnMVar((Thread *)*entry)) breakDeadlock((Thread *)*entry);
  }
  if (runQueue.head != NULL) return;
  for (Thread *thread; (thread = dequeue(&blackholeQueue)) != NULL;) {
    pushWord(thread, (Word)cmmc_raise_value_info);
    wakeThread(thread, (Word)cmmc_NonTermination_closure + 1);
  }
}

static Word runNextThread(void) {
  current = NULL;
  if (innermostEntry->finished) _longjmp(innermostEntry->returnPoint, 1);
  wakeSleepers();
  while (runQueue.head == NULL) {
    wakeBlackholeWaiters();
    if (runQueue.head != NULL) break;
    if (isEmpty(&sleepers)) resolveDeadlock();
    else sleepUntil(getWakeTime(0));
    wakeSleepers();
  }
  current = dequeue(&runQueue);
  markThreadDirty(current);
  loadStack();
  Word value = current->value;
  current->value = 0;
  return value;
}

static Word suspendCurrent(void) {
  pauseStack(&current->stack);
  return runNextThread();
}

static Word yieldCurrent(void) {
  wakeSleepers();
  wakeBlackholeWaiters();
  enqueue(&runQueue, current);
  return suspendCurrent();
}

Word cmmc_yield(void) {
  saveStack();
  return yieldCurrent();
}

Word cmmc_sleep(intptr_t microseconds) {
  const uint64_t century = (uint64_t)100 * 365 * 24 * 3600 * 1000000;
  uint64_t requested = microseconds < 0 ? 0 : (uint64_t)microseconds;
  saveStack();
  current->state = SLEEPING;
  current->wakeTime = readClock(CLOCK_MONOTONIC) + (requested < century ? requested : century) * 1000;
  addSleeper(current);
  return suspendCurrent();
}

static Word waitForMVar(StgMVar *mvar, ThreadState state) {
  saveStack();
  enqueueOnMVar(current, mvar, state);
  return suspendCurrent();
}

Word cmmc_wait_to_take(StgMVar *mvar) { return waitForMVar(mvar, TAKING); }
Word cmmc_wait_to_read(StgMVar *mvar) { return waitForMVar(mvar, READING); }
Word cmmc_wait_to_put(StgMVar *mvar) { return waitForMVar(mvar, PUTTING); }

/* Records the value that the current thread is about to block on putting. */
void cmmc_offer(Word value) { current->value = value; }

/* The top frame evaluates what is returned to it. */
Word cmmc_wait_for_blackhole(Word blackhole) {
  saveStack();
  current->state = ON_BLACKHOLE;
  current->value = blackhole;
  enqueue(&blackholeQueue, current);
  return suspendCurrent();
}

static void growCurrentStack(size_t requested) {
  Stack *stack = &current->stack;
  bool squeezed = pauseStack(stack) * sizeof(Word) >= minSize(stack->size, STACK_STEP) / 4;
  if (squeezed && (Word)stack->sp >= getStackLimit(stack) + requested) return;
  growStack(stack, requested);
  if (getHeapBytes() <= options.maxHeapBytes) return;
  if (options.nurseryBytes + old.threadBytes > options.maxHeapBytes) exitHeapOverflow();
  // Only a collection can determine whether the heap is too full. The next heap check will fail, and start one.
  old.budget = -1;
  machine.table.rHpLim = machine.table.rHp;
}

/* This never collects, so the frame of a stack check need not describe which of its words are pointers. */
Word cmmc_grow_stack(Word requested) {
  saveStack();
  growCurrentStack(requested);
  loadStack();
  return 0;
}

/* A heap check or a stack check has failed, or the runtime has requested a collection. */
Word cmmc_make_room(void) {
  bool heapIsFull = machine.table.rHp > machine.table.rHpLim;
  if (!heapIsFull && !machine.table.collectionRequested) return cmmc_grow_stack(0);
  size_t requested = heapIsFull ? machine.table.rHpAlloc : 0;
  machine.table.rHp -= requested;
  saveStack();
  collect(false, requested);
  if (statistics.allocated >= timeSliceEnd) {
    timeSliceEnd = statistics.allocated + TIME_SLICE_BYTES;
    return yieldCurrent();
  }
  loadStack();
  return 0;
}

static Word finishCurrent(Word result, bool threw) {
  Entry *entry = current->entry;
  if (entry != NULL) {
    entry->finished = true;
    entry->threw = threw;
    entry->result = result;
  }
  current->state = FINISHED;
  destroyStack(&current->stack);
  return runNextThread();
}

Word cmmc_finish(Word result) { return finishCurrent(result, false); }

static void reportException(Word exception) {
  Word *closure = untag(followIndirections(exception));
  if (closure == cmmc_NonTermination_closure) printError("<<loop>>");
  else if (closure == cmmc_BlockedIndefinitely_closure) printError("thread blocked indefinitely in an MVar operation");
  else printError("uncaught exception: %s", describeCode(closure[0]));
}

Word cmmc_raise(Word exception) {
  saveStack();
  Word handler = unwindStack(&current->stack, exception);
  if (handler != 0) {
    pushWord(current, exception);
    pushWord(current, (Word)stg_ap_pv_info);
    loadStack();
    return handler;
  }
  if (current->entry != NULL) return finishCurrent(cmmc_make_stable_pointer(exception), true);
  // As in GHC, a forked thread that is blocked indefinitely ends without a message.
  if (untag(exception) != cmmc_BlockedIndefinitely_closure) reportException(exception);
  return finishCurrent(0, true);
}

/* The first thing that Cmm calls after C has entered it. */
Word cmmc_schedule(void) { return runNextThread(); }
