/* A hardened program's `_start`, in place of the C library's: see padded-start.c. */
#include "hardening.h"

  .text
  .globl _start
  .type _start, %function
  .p2align 2
_start:
  .cfi_startproc
  LANDING_PAD
  /* The arguments are on the stack, and a register holds the loader's finaliser. */
#if defined(__x86_64__)
  .cfi_undefined rip
  xor %ebp, %ebp
  mov %rsp, %rdi
  mov %rdx, %rsi
  and $-16, %rsp
  call cmmc_start_c
#elif defined(__i386__)
  .cfi_undefined eip
  xor %ebp, %ebp
  mov %esp, %eax
  and $-16, %esp
  sub $8, %esp
  push %edx
  push %eax
  call cmmc_start_c
#else
  .cfi_undefined x30
  mov x29, #0
  mov x1, x0
  mov x0, sp
  bl cmmc_start_c
#endif
  .cfi_endproc
  .size _start, . - _start
