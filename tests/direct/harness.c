/* Runs the Cmm procedure `start` with R1 pointing to a buffer, and prints the buffer up to the R1 that comes back. */
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

extern char start[], stop[];
static uint64_t output[1 << 22], table[256], stack[1024];

/* 16384 bytes of C stack are left for spills. */
uint64_t *enter(void *code, uint64_t *r1, uint64_t *base, void *sp);
#ifdef __x86_64__
__asm__(".globl enter, stop\n"
        "enter: push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15; sub $16384, %rsp\n"
        "mov %rsi, %rbx; mov %rdx, %r13; mov %rcx, %rbp; jmp *%rdi\n"
        "stop: mov %rbx, %rax; add $16384, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret\n");
#else
__asm__(".globl enter, stop\n"
        "enter: stp x29, x30, [sp, -160]!; stp x19, x20, [sp, 16]; stp x21, x22, [sp, 32]; stp x23, x24, [sp, 48]\n"
        "stp x25, x26, [sp, 64]; stp x27, x28, [sp, 80]; stp d8, d9, [sp, 96]; stp d10, d11, [sp, 112]\n"
        "stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]; sub sp, sp, 16384\n"
        "mov x22, x1; mov x19, x2; mov x20, x3; br x0\n"
        "stop: mov x0, x22; add sp, sp, 16384\n"
        "ldp x19, x20, [sp, 16]; ldp x21, x22, [sp, 32]; ldp x23, x24, [sp, 48]; ldp x25, x26, [sp, 64]\n"
        "ldp x27, x28, [sp, 80]; ldp d8, d9, [sp, 96]; ldp d10, d11, [sp, 112]; ldp d12, d13, [sp, 128]\n"
        "ldp d14, d15, [sp, 144]; ldp x29, x30, [sp], 160; ret\n");
#endif

/* Takes `pairs` pairs of a word and a double, and returns a checksum of their values and order. */
int64_t checksum(int64_t pairs, ...) {
  va_list args;
  va_start(args, pairs);
  int64_t sum = (uintptr_t)__builtin_frame_address(0) % 16;
  for (int64_t index = 0; index < pairs; index++) {
    sum = sum * 3 + va_arg(args, int64_t);
    sum = sum * 3 + (int64_t)va_arg(args, double);
  }
  va_end(args);
  return sum;
}

int main(void) {
  stack[1023] = (uintptr_t)stop;
  uint64_t *end = enter(start, output, table + 16, stack + 1023);
  return fwrite(output, 8, end - output, stdout) == (size_t)(end - output) ? 0 : 1;
}
