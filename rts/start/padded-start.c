/*
 * The system's start files may lack landing pads, as Debian 12's do, and then nothing that is linked with them is
 * protected. Under --harden this file, padded-entry.S and padded-module.c replace them.
 */
#include <stdint.h>

/* An older library leaves the constructors to its start files. The link then fails, and is retried with those. */
#if __GLIBC__ * 100 + __GLIBC_MINOR__ >= 234

typedef void Hook(void);

int main(int argc, char **argv);
int __libc_start_main(int (*start)(int, char **), int argc, char **argv, Hook *init, Hook *fini, Hook *loader_fini,
                      void *stack_end);

/* Without it, the library on i686 assumes that the program uses the obsolete layout of FILE. */
const int _IO_stdin_used = 0x20001;

__attribute__((visibility("hidden"))) void cmmc_start_c(intptr_t *stack, Hook *loader_fini) {
  __libc_start_main(main, (int)stack[0], (char **)(stack + 1), 0, 0, loader_fini, stack);
}

#endif
