#include <stdint.h>
#include <stdio.h>

// Declared wider than Cmm passes them, to see the extension that callees on some targets rely on.
void extended(int32_t a, uint32_t b, int32_t c, uint32_t d) { printf("%d %u %d %u\n", a, b, c, d); }

void crowded(int8_t a, double b, int64_t c, float d, uint16_t e, int32_t f, int64_t g, intptr_t h, intptr_t i, int8_t j,
             double k, float l, double m, double n, double o, double p, float q, double r, int64_t s, int16_t t) {
  printf("%d %g %lld %g %u %d %lld %d %d %d ", a, b, (long long)c, d, e, f, (long long)g, (int)h, (int)i, j);
  printf("%g %g %g %g %g %g %g %g %lld %d\n", k, l, m, n, o, p, q, r, (long long)s, t);
}

// Each target passes at least the last four on the C stack. Declared as words, they show the whole slot.
void print_stack_words(intptr_t a, intptr_t b, intptr_t c, intptr_t d, intptr_t e, intptr_t f, intptr_t g, intptr_t h,
                       intptr_t i, intptr_t j, intptr_t k, intptr_t l) {
  printf("%ld %ld %ld %ld %ld\n", (long)(a | b | c | d | e | f | g | h), (long)i, (long)j, (long)k, (long)l);
}

int8_t narrow_result(int32_t x) { return (int8_t)x; }

float float_result(float x) { return x * 2; }

int32_t stack_misalignment(void) {
  _Alignas(2 * sizeof(void *)) char probe = 0;
  volatile uintptr_t address = (uintptr_t)&probe;
  return address % (2 * sizeof(void *));
}

float (*choose(void))(float) { return float_result; }
