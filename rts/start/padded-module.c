/* The definitions that the system's start files add to each executable and shared library: see padded-start.c. */
#include <stdbool.h>
#include <sys/auxv.h>

#define HIDDEN __attribute__((visibility("hidden")))

void __cxa_finalize(void *module);

/* `atexit` registers its handlers under this handle, so that they run before their library is unloaded. */
HIDDEN void *__dso_handle = &__dso_handle;

__attribute__((destructor)) static void finalise(void) { __cxa_finalize(__dso_handle); }

#if defined(__aarch64__)
/* The helpers of outline atomics read it. libgcc's own constructor for it has no landing pad. */
HIDDEN bool __aarch64_have_lse_atomics;

__attribute__((constructor(101))) static void detect_lse(void) {
  __aarch64_have_lse_atomics = (getauxval(AT_HWCAP) & HWCAP_ATOMICS) != 0;
}
#endif
