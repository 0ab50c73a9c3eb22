/* A C program that embeds library.cmm. */
#include <stdio.h>

#include "cmmc.h"

CMMC_PROCEDURE(joinDigits);
CMMC_PROCEDURE(wrap);
CMMC_PROCEDURE(unwrap);
CMMC_PROCEDURE(fail);
CMMC_PROCEDURE(triangle);
CMMC_PROCEDURE(callUnsafely);

static uintptr_t call(const void *procedure, size_t count, const uintptr_t *arguments) {
  uintptr_t result;
  if (!cmmc_call(procedure, count, arguments, &result)) puts("threw");
  return result;
}

static uintptr_t below(uintptr_t n) {
  if (n % 2 == 0) performGC();
  if (n % 7 == 0) performMajorGC();
  return call(triangle, 2, (uintptr_t[]){(uintptr_t)below, n});
}

static void print(uintptr_t n) { printf("%lu\n", (unsigned long)n); }

int main(int argc, char **argv) {
  cmmc_init(&argc, &argv);
  if (argc > 1 && argv[1][0] == 'd') return (int)below(1000000);
  if (argc > 1) return (int)call(callUnsafely, 1, (uintptr_t[]){(uintptr_t)below});
  print(call(joinDigits, 6, (uintptr_t[]){1, 2, 3, 4, 5, 6}));
  uintptr_t box = call(wrap, 1, (uintptr_t[]){42}), exception = call(fail, 1, (uintptr_t[]){13});
  print(below(50));
  print(call(unwrap, 1, &box));
  print(call(unwrap, 1, &exception));
  hs_free_stable_ptr((void *)box);
  cmmc_exit();
  return 0;
}
