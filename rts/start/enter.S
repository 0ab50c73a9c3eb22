/*
 * void cmmc_enter(code, registers): sets BaseReg and jumps to Cmm code. It never returns, so it saves nothing: the
 * runtime returns to C by longjmp.
 *
 * Cmm code has no C frame of its own. It spills into the area that is reserved here, which includes the 160 bytes
 * that a C callee may use on s390x.
 */
#include "Layout.h"
#include "hardening.h"

#define SPILL_AREA_BYTES (RESERVED_C_STACK_BYTES + 256)

  .text
  .globl cmmc_enter
  .hidden cmmc_enter
  .type cmmc_enter, %function
  .p2align 2
#if defined(__arm__)
  .arm
#endif
cmmc_enter:
  .cfi_startproc
  LANDING_PAD
#if defined(__x86_64__)
  .cfi_undefined rip
  sub $(SPILL_AREA_BYTES), %rsp
  mov %rsi, %r13
  jmp *%rdi
#elif defined(__i386__)
  .cfi_undefined eip
  mov 4(%esp), %eax
  mov 8(%esp), %ebx
  sub $(SPILL_AREA_BYTES), %esp
  jmp *%eax
#elif defined(__aarch64__)
  .cfi_undefined x30
  mov x16, #SPILL_AREA_BYTES
  sub sp, sp, x16
  mov x19, x1
  mov x16, x0
  br x16
#elif defined(__arm__)
  .cfi_undefined lr
  sub sp, sp, #SPILL_AREA_BYTES
  mov r4, r1
  bx r0
#elif defined(__riscv)
  .cfi_undefined ra
  li t1, SPILL_AREA_BYTES
  sub sp, sp, t1
  mv s1, a1
  jr a0
#elif defined(__s390x__)
  .cfi_undefined %r14
  aghi %r15, -SPILL_AREA_BYTES
  lgr %r7, %r3
  br %r2
#else
#error "The runtime has no entry for this architecture."
#endif
  .cfi_endproc
  .size cmmc_enter, . - cmmc_enter
