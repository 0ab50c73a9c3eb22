/* Green threads and the queues that they wait in. */

typedef enum { RUNNABLE, IN_C, SLEEPING, ON_BLACKHOLE, TAKING, READING, PUTTING, FINISHED } ThreadState;

/*
 * A thread is a closure outside the heap, so it never moves. A major collection frees it when finished and unreachable.
 */
typedef struct Thread {
  Stack stack;
  /* Closures, or zero: the value to return to its top frame when it resumes, and the MVar that it is blocked on. */
  Word value, mvar;
  struct Thread *next;
  /* The call from C that waits for it to end, if any. */
  struct Entry *entry;
  uint64_t wakeTime;
  ThreadState state;
  /* Whether it may point to young closures, and whether the current major collection has reached it. */
  bool dirty, reached;
} Thread;

/* The first two fields of an MVar are a Queue. */
typedef struct {
  Thread *head, *tail;
} Queue;

static Thread *current;
static Vector allThreads, dirtyThreads;
static Queue runQueue, blackholeQueue;
/* A binary heap, with the earliest to wake first. */
static Vector sleepers;

static bool isBlockedOnMVar(const Thread *thread) { return thread->state >= TAKING && thread->state <= PUTTING; }
static Queue *getWaitQueue(StgMVar *mvar) { return (Queue *)&mvar->head; }

static void enqueue(Queue *queue, Thread *thread) {
  thread->next = NULL;
  if (queue->head == NULL) queue->head = thread;
  else queue->tail->next = thread;
  queue->tail = thread;
}

static Thread *dequeue(Queue *queue) {
  Thread *thread = queue->head;
  if (thread != NULL && (queue->head = thread->next) == NULL) queue->tail = NULL;
  return thread;
}

static void markThreadDirty(Thread *thread) {
  if (!thread->dirty) pushVector(&dirtyThreads, (Word)thread);
  thread->dirty = true;
}

static void wakeThread(Thread *thread, Word value) {
  thread->state = RUNNABLE;
  thread->value = value;
  thread->mvar = 0;
  markThreadDirty(thread);
  enqueue(&runQueue, thread);
}

static void pushWord(Thread *thread, Word word) { *--thread->stack.sp = word; }

static Thread *createThread(void) {
  Thread *thread = checkAllocation(calloc(1, sizeof(Thread)));
  thread->stack.shared.info = (Word)stg_TSO_info;
  createStack(&thread->stack);
  pushWord(thread, (Word)cmmc_stop_info);
  pushVector(&allThreads, (Word)thread);
  old.threadBytes += sizeof(Thread);
  old.budget -= (int64_t)sizeof(Thread) + INITIAL_STACK_BYTES;
  statistics.allocated += sizeof(Thread) + INITIAL_STACK_BYTES;
  if (old.budget < 0) machine.table.collectionRequested = 1;
  return thread;
}

Thread *cmmc_fork(Word action) {
  Thread *thread = createThread();
  pushWord(thread, (Word)stg_ap_v_info);
  wakeThread(thread, action);
  return thread;
}

/*
 * Throws BlockedIndefinitely to a thread blocked on an MVar. It clears the queue, so the caller must wake all its
 * threads.
 */
static void breakDeadlock(Thread *thread) {
  *getWaitQueue((StgMVar *)thread->mvar) = (Queue){0};
  pushWord(thread, (Word)cmmc_raise_value_info);
  wakeThread(thread, (Word)cmmc_BlockedIndefinitely_closure + 1);
}

static void fillMVar(StgMVar *mvar, Word value) {
  mvar->value = value;
  if (mvar->info != (Word)stg_MVAR_CLEAN_info) return;
  mvar->info = (Word)stg_MVAR_DIRTY_info;
  cmmc_remember((Word *)mvar);
}

/* Puts a value into an empty MVar: each waiting reader gets it, and then the first taker. */
void cmmc_put_mvar(StgMVar *mvar, Word value) {
  for (Thread *thread; (thread = dequeue(getWaitQueue(mvar))) != NULL;) {
    bool takes = thread->state == TAKING;
    wakeThread(thread, value);
    if (takes) return;
  }
  fillMVar(mvar, value);
}

/* Completes the put of the first thread blocked on `mvar`, which has just been emptied. */
void cmmc_admit_putter(StgMVar *mvar) {
  Thread *thread = dequeue(getWaitQueue(mvar));
  fillMVar(mvar, thread->value);
  wakeThread(thread, 0);
}

static void enqueueOnMVar(Thread *thread, StgMVar *mvar, ThreadState state) {
  Queue *queue = getWaitQueue(mvar);
  thread->state = state;
  thread->mvar = (Word)mvar;
  if (state == READING && queue->head != NULL) {
    // Readers precede takers, so that a reader receives the next value put.
    thread->next = queue->head;
    queue->head = thread;
  } else {
    enqueue(queue, thread);
  }
}

static uint64_t getWakeTime(size_t index) { return ((Thread *)sleepers.base[index])->wakeTime; }

static void addSleeper(Thread *thread) {
  size_t index = getLength(&sleepers);
  pushVector(&sleepers, 0);
  for (; index > 0 && getWakeTime((index - 1) / 2) > thread->wakeTime; index = (index - 1) / 2) {
    sleepers.base[index] = sleepers.base[(index - 1) / 2];
  }
  sleepers.base[index] = (Word)thread;
}

static Thread *popFirstSleeper(void) {
  Thread *first = (Thread *)sleepers.base[0], *last = (Thread *)popVector(&sleepers);
  size_t index = 0, count = getLength(&sleepers);
  for (size_t child; (child = 2 * index + 1) < count; index = child) {
    if (child + 1 < count && getWakeTime(child + 1) < getWakeTime(child)) child++;
    if (getWakeTime(child) >= last->wakeTime) break;
    sleepers.base[index] = sleepers.base[child];
  }
  sleepers.base[index] = (Word)last;
  return first;
}

static void wakeSleepers(void) {
  if (isEmpty(&sleepers)) return;
  uint64_t now = readClock(CLOCK_MONOTONIC);
  while (!isEmpty(&sleepers) && getWakeTime(0) <= now) wakeThread(popFirstSleeper(), 0);
}

/* The scheduler polls the blocked threads, because a check for waiters would slow down every update. */
static void wakeBlackholeWaiters(void) {
  Queue waiting = blackholeQueue;
  blackholeQueue = (Queue){0};
  for (Thread *thread; (thread = dequeue(&waiting)) != NULL;) {
    if (getClosureType(untag(thread->value)) == BLACKHOLE) enqueue(&blackholeQueue, thread);
    else wakeThread(thread, thread->value);
  }
}
