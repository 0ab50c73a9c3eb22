/* For a file of several small programs: the first argument names the procedure to run, as a number. */
#include "prelude.h"

#define PRINT_LINE(text) ccall puts(text)
#define BOX(name, n) name = new Int(n)

section "bss" { argumentVector: W_[1]; }

getCaseIndex() {
  ccall getProgArgv(NULL, argumentVector);
  (n) = ccall atol(W_[W_[argumentVector] + WDS(1)]);
  return (n);
}

/* Allocates that many boxes, and drops them. */
allocateGarbage(W_ count) {
  P_ box;
next:
  if (count == 0) { return (); }
  BOX(box, count);
  prim %touch(box);
  count = count - 1;
  goto next;
}
