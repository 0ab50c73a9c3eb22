/* The start of a program and its two system calls, for AArch64 Linux without a C library. */
#include "../start/hardening.h"

  .text
  .globl _start
  .weak exit, write
_start:
  LANDING_PAD
  bl main
exit:
  LANDING_PAD
  mov x8, #94 /* exit_group */
  svc #0
write:
  LANDING_PAD
  mov x8, #64
  svc #0
  ret
