/*
 * The heap: its spaces, allocation in the old generation, and the remembered set.
 *
 * Note [Heap layout]
 *
 *     young: | survivors 0 | nursery | survivors 1 |      old: | block | block | block | ...
 *
 * The program allocates in the nursery. A collection copies its live closures to one survivor space, and promotes
 * those of the other survivor space to old blocks. Whichever space is emptied, the from-space is one contiguous range
 * of addresses, as is the entire young generation. So the collector and the write barrier classify a pointer with one
 * comparison and no load.
 *
 * A major collection evacuates the old blocks that the previous one found sparse. It marks the other closures in
 * place, and frees each block without a mark. It thus needs no space for a second copy of the heap.
 */

enum {
  BLOCK_BYTES = 4 * KB,
  BLOCK_WORDS = BLOCK_BYTES / sizeof(Word),
  /* A larger closure gets blocks of its own, and never moves again. */
  LARGE_WORDS = BLOCK_WORDS * 3 / 4,
  /* A block with fewer live words is evacuated by the next major collection. */
  SPARSE_WORDS = BLOCK_WORDS * 5 / 8,
  POPULATED_BLOCKS = 64,
  /* Less memory than this is not returned to the system. */
  MIN_RELEASE_BYTES = 8 * MB,
  /* The limit of one heap check, if the nursery is smaller. */
  MAX_HEAP_CHECK_BYTES = 4 * MB,
  MIN_BUDGET_BYTES = MB,
};

/* FRESH is for blocks that the current major collection is filling. LARGE starts a run that LARGE_REST continues. */
typedef enum { FREE, DENSE, SPARSE, FRESH, PINNED, LARGE, LARGE_REST } BlockState;

/* A bump allocator's free range. */
typedef struct {
  Word *next, *end;
} Region;

static struct {
  Word eagerBlackhole, gcEnter1, gcFun;
  StgRegTable table;
} machine;

static struct {
  Word *nursery, *survivors[2];
  size_t nurseryCapacity, survivorBytes;
  /* Where the program began to allocate after the last collection. */
  Word *fresh;
  /* Which survivor space is in use, and how far it is filled. */
  int occupied;
  Word *survivorsEnd;
} young;

static struct {
  Word start, bytes;
  /* For each block, its BlockState and the words that this major collection has marked in it. */
  unsigned char *states;
  uint32_t *liveWords;
  /* A bit for each word. */
  Word *marks;
  /* In blocks: the total count, the index after the last one in use, and the count in use. */
  size_t capacity, frontier, used;
  /* The block indices at which the searches for one free block and for a run resume. */
  size_t nextFree, nextRun;
  /* The index after the last block whose pages have been populated. */
  size_t populated;
  /* The cumulative count of block allocations. */
  uint64_t claimed;
  Region promoted, pinned;
  /* The bytes that may still be promoted or allocated here before a major collection. */
  int64_t budget;
  /* The memory of threads and their stacks, which counts towards -M. */
  size_t threadBytes;
} old;

static bool isYoung(Word pointer) { return pointer - machine.table.youngStart < machine.table.youngBytes; }
static bool isOld(Word pointer) { return pointer - old.start < old.bytes; }
static size_t getBlockIndex(Word pointer) { return (pointer - old.start) / BLOCK_BYTES; }
static Word *getBlockStart(size_t block) { return (Word *)(old.start + block * BLOCK_BYTES); }
static size_t getHeapBytes(void) { return options.nurseryBytes + old.used * BLOCK_BYTES + old.threadBytes; }

static bool isMarked(const Word *closure) {
  size_t index = (size_t)(closure - getBlockStart(0));
  return old.marks[index / WORD_BITS] >> index % WORD_BITS & 1;
}

static _Noreturn void exitHeapOverflow(void) {
  FAIL(EXIT_HEAP_OVERFLOW,
       "Heap exhausted;\nCurrent maximum heap size is %zu bytes (%zu MB).\nUse `+RTS -M<size>' to increase it.",
       options.maxHeapBytes, options.maxHeapBytes / MB);
}

/* Reserves address space, which uses no memory until it is accessed. Returns null on failure. */
static char *reserveAddresses(size_t bytes) {
  void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start == MAP_FAILED ? NULL : start;
}

/* Calls `madvise` for the pages that lie entirely between `start` and `end`. */
static void advisePages(const void *start, const void *end, int advice) {
  size_t page = (size_t)getpagesize();
  Word from = roundUp((Word)start, page), to = (Word)end / page * page;
  if (from < to) madvise((void *)from, to - from, advice);
}

static bool reserveHeap(void) {
  options.nurseryBytes = roundUp(minSize(options.nurseryBytes, options.maxHeapBytes / 2), BLOCK_BYTES);
  young.nurseryCapacity = maxSize(options.nurseryBytes, MAX_HEAP_CHECK_BYTES);
  young.survivorBytes = minSize(options.nurseryBytes / 4, 256 * KB + options.nurseryBytes / 32);
  // A collection may exceed the limit while it copies, and runs of blocks leave gaps.
  old.bytes = roundUp(options.maxHeapBytes / 2 * 3 - options.nurseryBytes + MAX_HEAP_CHECK_BYTES, BLOCK_BYTES);
  old.capacity = old.bytes / BLOCK_BYTES;
  size_t youngBytes = young.nurseryCapacity + 2 * young.survivorBytes;
  size_t tableBytes = old.bytes / WORD_BITS + old.capacity * (1 + sizeof(uint32_t));
  char *start = reserveAddresses(youngBytes + old.bytes + tableBytes + 2 * BLOCK_BYTES);
  if (start == NULL) return false;

  young.nursery = (Word *)roundUp((Word)start + young.survivorBytes, BLOCK_BYTES);
  young.survivors[0] = young.nursery - young.survivorBytes / sizeof(Word);
  young.survivors[1] = young.nursery + young.nurseryCapacity / sizeof(Word);
  machine.table.youngStart = (Word)young.survivors[0];
  machine.table.youngBytes = youngBytes;
  old.start = roundUp(machine.table.youngStart + youngBytes, BLOCK_BYTES);
  old.marks = (Word *)(old.start + old.bytes);
  old.liveWords = (uint32_t *)((char *)old.marks + old.bytes / WORD_BITS);
  old.states = (unsigned char *)(old.liveWords + old.capacity);
  return true;
}

/* Lets the program allocate `bytes` from `young.fresh` on. */
static void openNursery(size_t bytes) {
  machine.table.rHp = (Word)(young.fresh - 1);
  machine.table.rHpLim = (Word)young.fresh + bytes - 1;
}

static size_t getFreshBytes(void) { return machine.table.rHp + sizeof(Word) - (Word)young.fresh; }

static void startHeap(void) {
  // Under a limit on the address space, stacks and the C library need part of it.
  struct rlimit addresses;
  if (getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur / 2 < options.maxHeapBytes) {
    options.maxHeapBytes = (size_t)(addresses.rlim_cur / 2);
  }
  while (!reserveHeap()) {
    if (options.maxHeapBytes < MB) exitOutOfMemory();
    options.maxHeapBytes = options.maxHeapBytes / 4 * 3;
  }
  young.fresh = young.nursery;
  young.survivorsEnd = young.survivors[0];
  old.budget = (int64_t)minSize(MIN_BUDGET_BYTES, options.maxHeapBytes / 4);
  machine.table.smallObjectBytes = minSize(options.nurseryBytes / 8, 32 * KB);
  openNursery(options.checking ? 0 : options.nurseryBytes);
}

static Word *claimBlocks(size_t first, size_t count, BlockState state) {
  if (count > old.capacity - first) exitHeapOverflow();
  old.states[first] = (unsigned char)state;
  if (count > 1) memset(old.states + first + 1, LARGE_REST, count - 1);
  old.frontier = maxSize(old.frontier, first + count);
  old.used += count;
  old.claimed += count;
  old.budget -= (int64_t)count * BLOCK_BYTES;
  return getBlockStart(first);
}

static size_t findFreeBlock(size_t block) {
  while (block < old.frontier && old.states[block] != FREE) block++;
  return block;
}

/* Populating a range of pages in one call costs far less than a page fault for each. An older kernel ignores this. */
static void populatePages(const void *start, const void *end) {
#if defined(MADV_POPULATE_WRITE)
  advisePages(start, end, MADV_POPULATE_WRITE);
#else
  (void)start, (void)end;
#endif
}

static Region allocateBlock(BlockState state) {
  old.nextFree = findFreeBlock(old.nextFree);
  if (old.nextFree >= old.populated && old.nextFree >= POPULATED_BLOCKS) {
    old.populated = minSize(old.nextFree + POPULATED_BLOCKS, old.capacity);
    populatePages(getBlockStart(old.nextFree), getBlockStart(old.populated));
  }
  Word *start = claimBlocks(old.nextFree, 1, state);
  return (Region){start, start + BLOCK_WORDS};
}

/* Both searches only advance until the next major collection, so together they cost one pass over the blocks. */
static Word *allocateBlockRun(size_t words) {
  size_t count = (words + BLOCK_WORDS - 1) / BLOCK_WORDS, first = old.nextRun;
  for (size_t end = first = findFreeBlock(first); end < old.frontier && end - first < count;) {
    if (old.states[end] == FREE) end++;
    else end = first = findFreeBlock(end);
  }
  old.nextRun = first;
  return claimBlocks(first, count, LARGE);
}

static Word *allocateWords(Region *region, size_t words, BlockState state) {
  if (words > LARGE_WORDS) return allocateBlockRun(words);
  if ((size_t)(region->end - region->next) < words) *region = allocateBlock(state);
  region->next += words;
  return region->next - words;
}

/* The old closures that the program has written to since the last collection. Cmm adds to it through the table. */
static Vector remembered;

static void publishRemembered(void) {
  machine.table.rememberedNext = (Word)remembered.next;
  machine.table.rememberedLimit = (Word)remembered.limit;
}

static void fetchRemembered(void) { remembered.next = (Word *)machine.table.rememberedNext; }

void cmmc_remember(Word *closure) {
  if (isYoung((Word)closure)) return;
  fetchRemembered();
  pushVector(&remembered, (Word)closure);
  publishRemembered();
}

static void overwriteThunk(Word *thunk, const char *info, Word field) {
  *(StgInd *)thunk = (StgInd){(Word)info, field};
  cmmc_remember(thunk);
}

/* The write barrier of a MutVar, called when its header is `stg_MUT_VAR_CLEAN_info`. */
void dirty_MUT_VAR(StgRegTable *registers, Word *cell, Word previous) {
  (void)registers, (void)previous;
  if (cell[0] != (Word)stg_MUT_VAR_CLEAN_info) return;
  cell[0] = (Word)stg_MUT_VAR_DIRTY_info;
  cmmc_remember(cell);
}

/* Returns whether to collect before allocating `words` outside the nursery. */
Word cmmc_must_collect(Word words) {
  if (words > options.maxHeapBytes / sizeof(Word)) exitHeapOverflow();
  if ((int64_t)(words * sizeof(Word)) > old.budget) old.budget = -1;
  return machine.table.collectionRequested = old.budget < 0 || options.checking;
}

static Word *allocateOld(Region *region, size_t words, BlockState state) {
  size_t bytes = words * sizeof(Word);
  if (words > LARGE_WORDS &&
      (words > options.maxHeapBytes / sizeof(Word) || getHeapBytes() + bytes > options.maxHeapBytes)) {
    exitHeapOverflow();
  }
  Word *closure = allocateWords(region, words, state);
  statistics.allocated += bytes;
  if (old.budget < 0) machine.table.collectionRequested = 1;
  return closure;
}

/* Allocates a closure, which the caller must initialise before the next collection. It never collects. */
Word *allocate(void *capability, Word words) {
  (void)capability;
  Word *closure = allocateOld(&old.promoted, words, DENSE);
  cmmc_remember(closure);
  return closure;
}

/* Allocates a byte array that never moves, with its payload at a multiple of `alignment`. */
Word *cmmc_allocate_pinned(Word words, Word alignment) {
  alignment = maxSize(alignment, sizeof(Word));
  Word start = (Word)allocateOld(&old.pinned, words + alignment / sizeof(Word) - 1, PINNED);
  return (Word *)(roundUp(start + sizeof(StgArrBytes), alignment) - sizeof(StgArrBytes));
}

/* Frees the blocks without marks and selects those to evacuate next time. Returns the live bytes. */
static size_t sweepBlocks(void) {
  // The copies are made before their blocks are freed, on top of a heap that may be at its limit.
  size_t liveBytes = 0, copyBudgetWords = options.maxHeapBytes / 8 / sizeof(Word);
  for (size_t block = 0, end; block < old.frontier; block = end) {
    BlockState state = old.states[block];
    size_t live = old.liveWords[block];
    for (end = block + 1; end < old.frontier && old.states[end] == LARGE_REST; end++) live += old.liveWords[end];
    if (live != 0) {
      memset(old.liveWords + block, 0, (end - block) * sizeof(uint32_t));
      memset(old.marks + block * (BLOCK_WORDS / WORD_BITS), 0, (end - block) * (BLOCK_BYTES / WORD_BITS));
    }
    if (state == FRESH || (state == LARGE && live != 0)) live = (end - block) * BLOCK_WORDS;
    liveBytes += live * sizeof(Word);
    if (state != FREE && live == 0) {
      memset(old.states + block, FREE, end - block);
      old.used -= end - block;
    } else if (state == FRESH || state == DENSE) {
      bool sparse = live < minSize(SPARSE_WORDS, copyBudgetWords);
      old.states[block] = sparse ? SPARSE : DENSE;
      if (sparse) copyBudgetWords -= live;
    }
  }
  old.nextFree = old.nextRun = 0;
  return liveBytes;
}

/* Once the heap has shrunk to a fraction of its peak, returns the free blocks to the system. */
static void releaseFreeBlocks(void) {
  static size_t maxNeeded, touched;
  size_t needed = old.used + ((size_t)old.budget + options.nurseryBytes + MIN_RELEASE_BYTES) / BLOCK_BYTES;
  maxNeeded = maxSize(maxNeeded, needed);
  touched = maxSize(touched, maxSize(old.frontier, old.populated));
  while (old.frontier > 0 && old.states[old.frontier - 1] == FREE) old.frontier--;
  if (maxNeeded < 4 * needed) return;
  for (size_t block = findFreeBlock(needed), end; block < touched; block = findFreeBlock(end)) {
    for (end = block; end < touched && old.states[end] == FREE;) end++;
    advisePages(getBlockStart(block), getBlockStart(end), MADV_DONTNEED);
  }
  maxNeeded = needed;
  touched = old.populated = old.frontier;
}
