/* The collector evaluates a selector thunk whose selectee is a constructor, or else the other fields would leak. */

/* The state of the current collection. */
static struct {
  bool major;
  /* The nursery and the survivor space that is being emptied. */
  Word fromStart, fromBytes;
} collection;

/* The recursion limit for selectors whose selectee is a selector. */
enum { MAX_SELECTOR_DEPTH = 64 };

static bool isInFromSpace(Word pointer) { return pointer - collection.fromStart < collection.fromBytes; }

/* Whether this collection has not yet copied or marked `closure`, so that every referrer will see a change to it. */
static bool isUntraced(const Word *closure) {
  if (isInFromSpace((Word)closure)) return true;
  return collection.major && isOld((Word)closure) && old.states[getBlockIndex((Word)closure)] != FRESH &&
         !isMarked(closure);
}

static bool isIndirection(Word pointer) {
  return (pointer & TAG_MASK) == 0 && getClosureType(followForwarding((Word *)pointer)) == IND;
}

static Word followIndirections(Word pointer) {
  while (isIndirection(pointer)) pointer = ((StgInd *)pointer)->indirectee;
  return pointer;
}

/*
 * Path compression: redirects each indirection to the end of the chain. Otherwise a chain whose links are all in use
 * would take quadratic time.
 */
static Word skipIndirections(Word pointer) {
  Word end = followIndirections(pointer);
  while (pointer != end && isUntraced((Word *)pointer)) {
    StgInd *link = (StgInd *)pointer;
    pointer = link->indirectee;
    link->indirectee = end;
  }
  return end;
}

/* Turns an untraced selector into an indirection to its field, if it can. */
NEVER_INLINE bool selectField(StgSelector *selector, int depth) {
  Word *selectee = followForwarding(untag(skipIndirections(selector->selectee)));
  for (; getClosureType(selectee) == THUNK_SELECTOR;
       selectee = followForwarding(untag(skipIndirections((Word)selectee)))) {
    if (depth == MAX_SELECTOR_DEPTH || !isUntraced(selectee) || !selectField((StgSelector *)selectee, depth + 1))
      return false;
  }
  if (!isConstructor(getClosureType(selectee))) return false;
  Word field = skipIndirections(selectee[1 + getLayoutWord(getInfoTable(selector->info))]);
  // A selector that selects itself is a loop, which the program detects when it evaluates it.
  if (field == (Word)selector) return false;
  *(StgInd *)selector = (StgInd){(Word)stg_IND_info, field};
  return true;
}

/* The final target of an indirection, through further indirections and the selectors that can be evaluated. */
NEVER_INLINE Word resolveIndirection(Word *indirection) {
  for (Word end = followIndirections((Word)indirection); (end & TAG_MASK) == 0; end = followIndirections(end)) {
    Word *closure = followForwarding((Word *)end);
    if (getClosureType(closure) != THUNK_SELECTOR || !isUntraced(closure) || !selectField((StgSelector *)closure, 0))
      break;
  }
  return skipIndirections((Word)indirection);
}
