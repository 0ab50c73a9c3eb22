#include <stdint.h>

extern double scale(int n, double x);

int counter;

int64_t narrow(int8_t a, uint8_t b, int16_t c, uint16_t d, int32_t e, uint32_t f, int8_t g, uint16_t h, int64_t i,
               uint32_t j) {
  return a + 3 * b + 5 * c + 7 * d + 11 * (int64_t)e + 13 * (int64_t)f + 17 * g + 19 * h + 23 * i + 29 * j;
}

double crowd(double a, long b, float c, long d, double e, long f, float g, long h, double i, long j, float k, long l,
             double m, long n, float o, int8_t p, double q, float r, double s) {
  double all[] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s}, sum = 0;
  for (int at = 0; at < 19; at++) sum = 3 * sum + all[at];
  return sum;
}

/* These leave rubbish above the width that Haskell declares, as the calling convention allows. */
long low8(long x) { return x; }
long low16(long x) { return x; }
long low32(long x) { return x; }

long widen(int8_t a, uint16_t b) { return a * 100000L + b; }
float halve(float x) { return x / 2; }

long stack_is_aligned(long a, long b, long c, long d, long e, long f, long g) {
  return (uintptr_t)__builtin_frame_address(0) % 16 == 0 && a + b + c + d + e + f + g == 28;
}

double call_back(int n) { return scale(n, 0.5) + scale(counter++, 2); }
