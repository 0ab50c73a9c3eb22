/* The roots other than threads: stable pointers, static roots and static closures. */

/* The slots of old closures and of roots that point to young closures, as the last collection left them. */
static Vector youngSlots;

/* Every old array. As in GHC, a write only marks the array and a card, so each collection reads every header. */
static Vector oldArrays;

/* A stable pointer is the address of a slot in one of these chunks. A free slot holds zero. */
enum { STABLE_CHUNK_SLOTS = 256 };
static Vector stableChunks, freeStableSlots;

Word cmmc_make_stable_pointer(Word closure) {
  if (isEmpty(&freeStableSlots)) {
    Word *chunk = checkAllocation(calloc(STABLE_CHUNK_SLOTS, sizeof(Word)));
    pushVector(&stableChunks, (Word)chunk);
    for (size_t i = 0; i < STABLE_CHUNK_SLOTS; i++) pushVector(&freeStableSlots, (Word)(chunk + i));
  }
  Word slot = popVector(&freeStableSlots);
  *(Word *)slot = closure;
  if (isYoung(closure)) pushVector(&youngSlots, slot);
  return slot;
}

void hs_free_stable_ptr(void *pointer) {
  Word *slot = pointer;
  if (slot == NULL || *slot == 0) return;
  *slot = 0;
  pushVector(&freeStableSlots, (Word)slot);
}

static void visitStablePointers(Visitor *visit) {
  for (size_t i = 0; i < getLength(&stableChunks); i++)
    visitSlots((Word *)stableChunks.base[i], STABLE_CHUNK_SLOTS, visit);
}

/* Pairs of words: a CAF that has been entered, and the info pointer that it had. */
static Vector enteredCafs;

/* Static closures, other than CAFs, that the program has written to. They are never collected. */
static HashTable mutatedStatics;

/* Points a CAF at a new black hole, for its update frame to overwrite. */
Word *newCAF(StgRegTable *registers, StgInd *caf) {
  if (registers != &machine.table)
    FAIL(EXIT_INTERNAL_ERROR, "the process has two runtimes: link each library with the one that holds the runtime");
  Word *blackhole = allocateOld(&old.promoted, WORDS(StgInd), DENSE);
  *(StgInd *)blackhole = (StgInd){(Word)stg_BLACKHOLE_info, registers->rCurrentTSO};
  pushVector(&enteredCafs, (Word)caf);
  pushVector(&enteredCafs, caf->info);
  *caf = (StgInd){(Word)stg_IND_STATIC_info, (Word)blackhole};
  return blackhole;
}

/* A dead CAF becomes a thunk again. Code without an SRT may still enter it, and recomputes it. */
static void revertDeadCafs(const HashTable *reached) {
  Word *kept = enteredCafs.base;
  for (Word *pair = enteredCafs.base; pair != enteredCafs.next; pair += 2) {
    if (lookUpKey(reached, pair[0]) == 0) {
      *(StgInd *)pair[0] = (StgInd){pair[1], 0};
    } else {
      *kept++ = pair[0];
      *kept++ = pair[1];
    }
  }
  enteredCafs.next = kept;
}

/*
 * Note [CAFs and entry points]
 *
 * A CAF is alive while code that can still run refers to it. The SRTs cover the code that Cmm can reach,
 * but C can call an exported procedure, and a library that is loaded later can import any symbol. So the exports of a
 * shared library, and of an executable that calls cmmc_call, keep their CAFs alive until the process ends.
 */

/*
 * The PairLists of all images, each as its start and its end. `pendingExports` have not yet been inserted into the hash
 * table.
 */
static Vector pendingExports, openExports, rootRanges, nonRootRanges;

static void addPairList(Vector *lists, PairList list) {
  if (list.start == list.end) return;
  pushVector(lists, (Word)list.start);
  pushVector(lists, (Word)list.end);
}

#define FOR_EACH_PAIR(pair, lists) \
  for (const Word *list = (lists).base; list != (lists).next; list += 2) \
    for (const KeyValuePair *pair = (const KeyValuePair *)list[0]; pair != (const KeyValuePair *)list[1]; pair++)

void cmmc_register_image(const Image *image) {
  addPairList(&pendingExports, image->exports);
  if (image->isOpen) addPairList(&openExports, image->exports);
  addPairList(&rootRanges, image->roots);
  addPairList(&nonRootRanges, image->nonRoots);
}

/* The static closure that an exported symbol keeps alive, or zero. */
static Word getExportSrt(Word symbol) {
  static HashTable exports;
  FOR_EACH_PAIR(pair, pendingExports) insertKey(&exports, pair->key, pair->value);
  clearVector(&pendingExports);
  return lookUpKey(&exports, symbol);
}

/* A store to a static root has no write barrier, so every collection visits them all. */
static void visitStaticRoots(Visitor *visit) {
  FOR_EACH_PAIR(range, rootRanges) {
    for (Word *slot = (Word *)range->key, *end = slot + range->value; slot != end; slot++) {
      if (*slot != 0) visit(slot);
    }
  }
}
