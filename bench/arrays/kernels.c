// The loops of Kernels.hs and HeldOut.hs in C, with the same inputs, command line and output as Main.hs.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// Each kernel reads `a` and `b`, and writes its result or works in place in `out`.
#define KERNEL(name, In, Out) \
  __attribute__((noipa)) static void name(const In *a, __attribute__((unused)) const In *b, Out *out, long n)
#define EACH for (long i = 0; i < n; i++)
#define REDUCE(Type, first, next) \
  Type t = first;                 \
  EACH t = next;                  \
  *out = t

KERNEL(dot, int32_t, int32_t) { REDUCE(uint32_t, 0, t + (uint32_t)(a[i] * b[i])); }
KERNEL(zipDoubles, double, double) { EACH out[i] = a[i] * 3 + b[i]; }
KERNEL(largest, int16_t, int16_t) { REDUCE(int16_t, a[0], a[i] > t ? a[i] : t); }
KERNEL(squares, float, float) { EACH out[i] = a[i] * a[i] + 1; }
KERNEL(bump, int32_t, int32_t) { (void)a; EACH out[i] ^= 5; }
KERNEL(saxpy, float, float) { EACH out[i] += 0.5f * a[i]; }
KERNEL(scramble, uint16_t, uint16_t) { EACH out[i] = a[i] * 3 + (a[i] >> 2); }
KERNEL(upper, uint8_t, uint8_t) { EACH out[i] = a[i] >= 97 && a[i] <= 122 ? a[i] - 32 : a[i]; }
KERNEL(spaces, uint16_t, long) { REDUCE(long, 0, t + (a[i] == ' ')); }
KERNEL(smooth, float, float) { for (long i = 1; i < n - 1; i++) out[i] = (a[i - 1] + a[i] + a[i + 1]) * 0.25f; }
KERNEL(distance, uint8_t, long) { REDUCE(long, 0, t + abs(a[i] - b[i])); }
KERNEL(changes, int32_t, int32_t) { for (long i = 0; i < n - 1; i++) out[i] = a[i + 1] - a[i]; }
KERNEL(blend, uint8_t, uint8_t) { EACH out[i] = (3 * a[i] + b[i]) >> 2; }
KERNEL(brighten, uint16_t, uint16_t) { EACH out[i] = a[i] > 200 ? 255 : a[i] + 55; }
KERNEL(digits, uint8_t, long) { REDUCE(long, 0, t + (a[i] >= 48 && a[i] <= 57)); }
KERNEL(norm, double, double) { REDUCE(double, 0, t + a[i] * a[i]); }
KERNEL(fold, int16_t, int16_t) { (void)a; EACH out[i] = out[i] > 125 ? 250 - out[i] : out[i] + 1; }
KERNEL(control, uint8_t, long) { long i = 0; while (i < n && a[i] <= 252) i++; *out = i < n ? i : -1; }
KERNEL(mask, uint32_t, uint32_t) { EACH out[i] = (a[i] << 5 | a[i] >> 27) ^ 77; }

static long input(long seed, long i) { return ((i + 1) * 7919 + seed * 13) % 251; }

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

// `results` is how many numbers the kernel returns, and `setUp` adjusts element i of the arrays.
#define RUN(name, In, Out, results, setUp)                                          \
  {                                                                                 \
    In *a = calloc(n, sizeof *a), *b = calloc(n, sizeof *b);                        \
    Out *out = calloc(n, sizeof *out);                                              \
    EACH { a[i] = input(1, i); b[i] = input(2, i); setUp; }                         \
    name(a, b, out, n);                                                             \
    long checksum = 0, count = 1;                                                   \
    for (long i = 0; i < results; i++) checksum += (i + 1) * (long)(out[i] * 16.0); \
    double least = 1e9;                                                             \
    for (int batches = 0; batches < 5;) {                                           \
      double start = now();                                                         \
      for (long call = 0; call < count; call++) name(a, b, out, n);                 \
      double taken = now() - start;                                                 \
      if (batches == 0 && taken < seconds / 10) count *= 2;                         \
      else if (++batches && taken < least) least = taken;                           \
    }                                                                               \
    printf(#name " %ld %ld %f\n", n, checksum, least / count * 1e9);                \
    free(a), free(b), free(out);                                                    \
  }

int main(int argc, char **argv) {
  double seconds = atof(argv[1]);
  for (int size = 2; size < argc; size++) {
    long n = atol(argv[size]);
    RUN(dot, int32_t, int32_t, 1, )
    RUN(zipDoubles, double, double, n, )
    RUN(largest, int16_t, int16_t, 1, )
    RUN(squares, float, float, n, )
    RUN(bump, int32_t, int32_t, n, out[i] = a[i])
    RUN(saxpy, float, float, n, out[i] = b[i])
    RUN(scramble, uint16_t, uint16_t, n, )
    RUN(upper, uint8_t, uint8_t, n, )
    RUN(spaces, uint16_t, long, 1, )
    RUN(smooth, float, float, n, )
    RUN(distance, uint8_t, long, 1, )
    RUN(changes, int32_t, int32_t, n, )
    RUN(blend, uint8_t, uint8_t, n, )
    RUN(brighten, uint16_t, uint16_t, n, )
    RUN(digits, uint8_t, long, 1, )
    RUN(norm, double, double, 1, )
    RUN(fold, int16_t, int16_t, n, out[i] = a[i])
    RUN(control, uint8_t, long, 1, if (i == n - 1) a[i] = 255)
    RUN(mask, uint32_t, uint32_t, n, )
  }
}
