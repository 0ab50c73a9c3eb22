/* For a target without a C library: the functions that compiled code calls implicitly, and `putchar`. */
#include <stddef.h>

#define REPLACEABLE __attribute__((weak))

ptrdiff_t write(int file, const void *bytes, size_t count);

REPLACEABLE int putchar(int character) {
  unsigned char byte = (unsigned char)character;
  return write(1, &byte, 1) == 1 ? byte : -1;
}

REPLACEABLE void *memmove(void *to, const void *from, size_t count) {
  unsigned char *target = to;
  const unsigned char *source = from;
  if (target < source) {
    for (size_t i = 0; i < count; i++) target[i] = source[i];
  } else {
    while (count-- > 0) target[count] = source[count];
  }
  return to;
}

REPLACEABLE void *memcpy(void *to, const void *from, size_t count) { return memmove(to, from, count); }

REPLACEABLE void *memset(void *to, int byte, size_t count) {
  for (size_t i = 0; i < count; i++) ((unsigned char *)to)[i] = (unsigned char)byte;
  return to;
}

REPLACEABLE int memcmp(const void *left, const void *right, size_t count) {
  for (size_t i = 0; i < count; i++) {
    int difference = ((const unsigned char *)left)[i] - ((const unsigned char *)right)[i];
    if (difference != 0) return difference;
  }
  return 0;
}
