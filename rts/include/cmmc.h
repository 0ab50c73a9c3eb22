/* How C uses a Cmm program that is linked with cmmc's runtime. Call these from one system thread at a time. */
#ifndef CMMC_H
#define CMMC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__has_attribute)
#if __has_attribute(noplt)
#define CMMC_NO_PLT __attribute__((noplt))
#endif
#endif
#ifndef CMMC_NO_PLT
#define CMMC_NO_PLT
#endif

/*
 * Declares a Cmm procedure, to be passed to cmmc_call. An executable would need its own copy of a library's symbol that
 * is declared as data, so this declares a function. Its result type is incomplete, because C must not call it.
 */
struct cmmc_procedure;
#define CMMC_PROCEDURE(name) extern struct cmmc_procedure name(void) __asm__(#name) CMMC_NO_PLT

enum { CMMC_MAX_ARGUMENTS = 6 };

/* Starts the runtime, once in a process, and removes its options from the command line. Both may be null. */
void cmmc_init(int *argc, char ***argv);

/*
 * Runs a procedure of `count` words in a new green thread, and other threads with it, until it ends. Returns true and
 * stores its one result, or returns false and stores a stable pointer to the exception that it threw. Closures cross
 * this boundary as stable pointers. C that was called from Cmm may call back if that call was `safe`.
 */
bool cmmc_call(const void *procedure, size_t count, const uintptr_t *arguments, uintptr_t *result);
/* Neither ISO C nor C++ converts the address of a function implicitly. */
#define cmmc_call(procedure, ...) cmmc_call(__extension__(const void *)(procedure), __VA_ARGS__)

/* Prints an exception from cmmc_call to standard error, as for an uncaught one. */
void cmmc_report_exception(uintptr_t exception);

/* Ends the use of the runtime, and prints the statistics of `+RTS -s`. */
void cmmc_exit(void);

void hs_free_stable_ptr(void *pointer);
void getProgArgv(int *argc, char ***argv);

/* From Cmm, these two need a `safe` call. */
void performGC(void);
void performMajorGC(void);

#ifdef __cplusplus
}
#endif

#endif
