/* What the programs share. Each prints one number, which must be the same on both runtimes. */
#include "Cmm.h"

/* cmmc inserts stack checks for its own runtime only. */
#if defined(CMMC_RUNTIME)
#define CHECK_STACK
#else
#define CHECK_STACK STK_CHK_GEN();
#endif

constructor Nil = 0;
constructor Cons = 1 (head, tail);
constructor Int = 0 (W_ value);

#define IS_NIL(list) (GETTAG(list) == 1)
#define VALUE(box) W_[(box) - 1 + SIZEOF_StgHeader]
#define RANDOM(seed) (((seed) * 1103515245 + 12345) & 0x7fffffff)
#define PRINT(n) ccall printf("%lu\n", n)
