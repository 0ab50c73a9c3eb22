/* The runtime of `--runtime none`: a fixed stack, a fixed heap, and the entry into `main`. */
#include <stddef.h>

#include "Layout.h"

enum { STACK_WORDS = (64 << 20) / sizeof(Word), HEAP_WORDS = (64 << 20) / sizeof(Word) };

_Noreturn void exit(int status);
ptrdiff_t write(int file, const void *bytes, size_t count);
_Noreturn void cmmc_enter(const void *code, StgRegTable *registers);
extern const char cmmc_start[], cmmc_out_of_room[];

static Word stack[STACK_WORDS], heap[HEAP_WORDS];

static struct {
  Word eagerBlackhole, gcEnter1, gcFun;
  StgRegTable table;
} machine;

_Noreturn void cmmc_report_exhaustion(Word heapIsFull) {
  static const char noHeap[] = "heap exhausted: --runtime none has no collector\n";
  static const char noStack[] = "stack overflow: --runtime none has a fixed stack\n";
  write(2, heapIsFull ? noHeap : noStack, (heapIsFull ? sizeof noHeap : sizeof noStack) - 1);
  exit(heapIsFull ? 251 : 2);
}

/* With one thread and no collector, a safe call has nothing to prepare. */
void *suspendThread(void *registers, Word interruptible) {
  (void)interruptible;
  return registers;
}

void *resumeThread(void *registers) { return registers; }

int main(void) {
  machine.gcEnter1 = machine.gcFun = (Word)cmmc_out_of_room;
  machine.table.rSp = (Word)(stack + STACK_WORDS);
  machine.table.rSpLim = (Word)(stack + RESERVED_STACK_WORDS);
  machine.table.rHp = (Word)heap - sizeof(Word);
  machine.table.rHpLim = (Word)(heap + HEAP_WORDS) - 1;
  cmmc_enter(cmmc_start, &machine.table);
}
