/* What `+RTS -s` prints, in the format of GHC's runtime so that the same tools can parse both. */

static struct {
  uint64_t allocated, copied, maxResidency;
  /* Minor collections, then major ones. */
  struct {
    uint64_t count, nanoseconds;
  } generations[2];
  uint64_t started;
  FILE *output;
} statistics;

static uint64_t readClock(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* Reading this clock is a system call, so it is read only under `+RTS -s`. */
static uint64_t getCpuTime(void) { return options.statistics ? readClock(CLOCK_PROCESS_CPUTIME_ID) : 0; }

static void startStatistics(void) {
  if (!options.statistics) return;
  statistics.started = readClock(CLOCK_MONOTONIC);
  statistics.output = options.statisticsFile == NULL ? stderr : fopen(options.statisticsFile, "w");
  if (statistics.output == NULL) FAIL(EXIT_USAGE, "cannot write %s: %s", options.statisticsFile, strerror(errno));
}

static void printCount(uint64_t count, const char *label) {
  char text[32] = {0}, *start = text + sizeof text - 1;
  for (int digits = 0; count != 0 || digits == 0; digits++, count /= 10) {
    if (digits > 0 && digits % 3 == 0) *--start = ',';
    *--start = (char)('0' + count % 10);
  }
  fprintf(statistics.output, "%16s %s\n", start, label);
}

static double toSeconds(uint64_t nanoseconds) { return (double)nanoseconds / 1e9; }

static void printStatistics(void) {
  FILE *output = statistics.output;
  if (output == NULL) return;
  uint64_t total = getCpuTime(), collecting = 0;
  struct rusage resources;
  getrusage(RUSAGE_SELF, &resources);
  fflush(stdout);
  printCount(statistics.allocated, "bytes allocated in the heap");
  printCount(statistics.copied, "bytes copied during GC");
  printCount(statistics.maxResidency, "bytes maximum residency");
  printCount(((uint64_t)resources.ru_maxrss + KB - 1) / KB, "MiB total memory in use\n");
  for (int i = 0; i < 2; i++) {
    collecting += statistics.generations[i].nanoseconds;
    fprintf(output, "  Gen  %d %9llu colls %10.4fs\n", i, (unsigned long long)statistics.generations[i].count,
            toSeconds(statistics.generations[i].nanoseconds));
  }
  fprintf(output, "\n  MUT     time %9.4fs\n  GC      time %9.4fs\n", toSeconds(total - collecting),
          toSeconds(collecting));
  fprintf(output, "  Total   time %9.4fs  (%9.4fs elapsed)\n", toSeconds(total),
          toSeconds(readClock(CLOCK_MONOTONIC) - statistics.started));
  fflush(output);
  statistics.output = NULL;
}
