/* Error messages and fatal exits. */

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NEVER_INLINE static __attribute__((noinline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* GHC's exit statuses. */
enum { EXIT_USAGE = 1, EXIT_STACK_OVERFLOW = 2, EXIT_HEAP_OVERFLOW = 251, EXIT_INTERNAL_ERROR = 254 };

__attribute__((format(printf, 1, 2))) static void printError(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fflush(stdout);
  fprintf(stderr, "%s: ", program_invocation_short_name);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
}

#define FAIL(status, ...) (printError(__VA_ARGS__), exit(status))

static _Noreturn void exitOutOfMemory(void) {
  FAIL(EXIT_HEAP_OVERFLOW, "Heap exhausted; the system has no more memory.");
}

static void *checkAllocation(void *allocated) {
  if (allocated == NULL) exitOutOfMemory();
  return allocated;
}
