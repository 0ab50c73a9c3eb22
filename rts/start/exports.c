/*
 * Modules describe their static data in three sections, which the linker gathers. Every executable and library has its
 * own copy of this file, which registers its sections with the one runtime.
 */
#include "image.h"

#define HIDDEN __attribute__((visibility("hidden")))
#define DECLARE_SECTION(name) extern const uintptr_t __start_##name[] HIDDEN __attribute__((weak)), \
    __stop_##name[] HIDDEN __attribute__((weak))
#define SECTION(name) {__start_##name, __stop_##name}

DECLARE_SECTION(cmmc_srts);
DECLARE_SECTION(cmmc_roots);
DECLARE_SECTION(cmmc_non_roots);

/* Defined by closed.c. */
extern const char cmmc_is_closed_program[] HIDDEN __attribute__((weak));

/* Cmm may run from the program's own constructors, which have a later priority. */
HIDDEN __attribute__((constructor(102))) void cmmc_show_exports(void) {
  cmmc_register_image(
      &(Image){SECTION(cmmc_srts), SECTION(cmmc_roots), SECTION(cmmc_non_roots), !cmmc_is_closed_program});
}
