/* Calls between C and Cmm. `cmmc.h` documents them. */

_Noreturn void cmmc_enter(const void *code, StgRegTable *registers);

static int argumentCount;
static char **argumentValues;

static void finishStatistics(void) {
  if (statistics.output == NULL) return;
  // An exit from inside an unsafe call leaves Hp in its register, and the last nursery uncounted.
  if (machine.table.rHp <= machine.table.rHpLim) statistics.allocated += getFreshBytes();
  printStatistics();
}

void cmmc_init(int *argc, char ***argv) {
  static char *noArguments[] = {NULL};
  if (argumentValues != NULL) return;
  bool hasArguments = argc != NULL && argv != NULL;
  argumentCount = hasArguments ? *argc : 0;
  argumentValues = hasArguments ? *argv : noArguments;
  readOptions(&argumentCount, argumentValues);
  if (hasArguments) *argc = argumentCount;
  startStatistics();
  if (options.statistics) atexit(finishStatistics);
  startHeap();
  timeSliceEnd = TIME_SLICE_BYTES;
  machine.eagerBlackhole = (Word)__stg_EAGER_BLACKHOLE_info;
  machine.gcEnter1 = (Word)__stg_gc_enter_1;
  machine.gcFun = (Word)__stg_gc_fun;
}

void cmmc_exit(void) { finishStatistics(); }

void getProgArgv(int *argc, char ***argv) {
  if (argc != NULL) *argc = argumentCount;
  if (argv != NULL) *argv = argumentValues;
}

/* Cmm calls these around a safe call, with Sp and Hp in the register table. */
void *suspendThread(StgRegTable *registers, Word interruptible) {
  (void)registers, (void)interruptible;
  saveStack();
  current->state = IN_C;
  return current;
}

StgRegTable *resumeThread(Thread *thread) {
  current = thread;
  current->state = RUNNABLE;
  markThreadDirty(current);
  loadStack();
  return &machine.table;
}

static void requireSafeCall(const char *function) {
  if (argumentValues == NULL) FAIL(EXIT_INTERNAL_ERROR, "%s was called before cmmc_init", function);
  if (current != NULL && current->state != IN_C) {
    FAIL(EXIT_INTERNAL_ERROR, "%s was reached from an unsafe foreign call; mark that call `safe`", function);
  }
}

void performGC(void) {
  requireSafeCall("performGC");
  collect(false, 0);
}

void performMajorGC(void) {
  requireSafeCall("performMajorGC");
  collect(true, 0);
}

/* Each call from C reserves a spill area on the C stack, so deep recursion through C would end in SIGSEGV. */
static void checkCStack(const void *frame) {
  static Word outermost;
  static struct rlimit limit;
  if (innermostEntry == NULL) outermost = (Word)frame;
  else if (limit.rlim_cur == 0) getrlimit(RLIMIT_STACK, &limit);
  if (outermost - (Word)frame > limit.rlim_cur / 4 * 3) {
    FAIL(EXIT_STACK_OVERFLOW,
         "Stack space overflow: calls between C and Cmm nest too deeply.\nUse `ulimit -s' to allow more.");
  }
}

NEVER_INLINE void runUntilFinished(Entry *entry) {
  if (_setjmp(entry->returnPoint) == 0) cmmc_enter(cmmc_resume, &machine.table);
}

bool cmmc_call(const void *procedure, size_t count, const uintptr_t *arguments, uintptr_t *result) {
  requireSafeCall("cmmc_call");
  if (count > CMMC_MAX_ARGUMENTS) FAIL(EXIT_INTERNAL_ERROR, "cmmc_call takes at most %d arguments", CMMC_MAX_ARGUMENTS);
  checkCStack(__builtin_frame_address(0));
  if (machine.table.collectionRequested) collect(false, 0);
  Thread *caller = current, *thread = createThread();
  if (caller != NULL) pauseStack(&caller->stack);
  for (size_t i = count; i > 0; i--) pushWord(thread, arguments[i - 1]);
  pushWord(thread, (Word)procedure);
  pushWord(thread, cmmc_call_frames[count]);
  wakeThread(thread, 0);

  Entry entry = {.outer = innermostEntry};
  thread->entry = innermostEntry = &entry;
  runUntilFinished(&entry);
  innermostEntry = entry.outer;
  current = caller;
  if (result != NULL) *result = entry.result;
  return !entry.threw;
}

void cmmc_report_exception(uintptr_t exception) { reportException(*(Word *)exception); }
