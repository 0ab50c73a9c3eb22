/* The options between `+RTS` and `-RTS`, and in the variable CMMCRTS. */

enum { KB = 1024, MB = 1024 * KB };

static struct {
  size_t nurseryBytes, maxHeapBytes, maxStackBytes;
  bool statistics, checking;
  /* Null for standard error. */
  const char *statisticsFile;
} options = {.nurseryBytes = 4 * MB};

static const char usage[] = "Runtime options, between +RTS and -RTS or in the variable CMMCRTS:\n"
                            "  -A<size>  the nursery (default 4m); a size is a number and k, m, g or w\n"
                            "  -M<size>  the maximum heap size (default 80% of memory)\n"
                            "  -K<size>  the maximum size of one stack (default 80% of memory)\n"
                            "  -s[file]  print statistics at exit\n"
                            "  -DS       collect at every allocation, and verify the heap\n"
                            "  --RTS     pass all later arguments to the program";

static size_t minSize(size_t a, size_t b) { return a < b ? a : b; }
static size_t maxSize(size_t a, size_t b) { return a > b ? a : b; }
static size_t roundUp(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

/* Sizes are clamped to this, so that their sums cannot overflow. */
static const uint64_t MAX_SIZE_BYTES = sizeof(Word) == 4 ? 1200 * MB : (uint64_t)1 << 44;

static size_t parseSize(const char *option, size_t minBytes) {
  char *suffix;
  double size = strtod(option + 2, &suffix);
  static const char units[] = "kKmMgGwW";
  const double factors[] = {KB, MB, 1024.0 * MB, sizeof(Word)};
  const char *unit = *suffix == '\0' ? NULL : strchr(units, *suffix);
  if (suffix == option + 2 || suffix[unit != NULL] != '\0') FAIL(EXIT_USAGE, "bad size in %s\n%s", option, usage);
  if (unit != NULL) size *= factors[(unit - units) / 2];
  if (!(size >= (double)minBytes)) FAIL(EXIT_USAGE, "the size in %s must be at least %zu bytes", option, minBytes);
  return size > (double)MAX_SIZE_BYTES ? (size_t)MAX_SIZE_BYTES : (size_t)size;
}

static void applyOption(const char *option) {
  if (strncmp(option, "-A", 2) == 0) {
    options.nurseryBytes = parseSize(option, 4 * KB);
  } else if (strncmp(option, "-M", 2) == 0) {
    options.maxHeapBytes = parseSize(option, 64 * KB);
  } else if (strncmp(option, "-K", 2) == 0) {
    options.maxStackBytes = parseSize(option, 0);
  } else if (strncmp(option, "-s", 2) == 0) {
    options.statistics = true;
    options.statisticsFile = option[2] == '\0' || strcmp(option + 2, "stderr") == 0 ? NULL : option + 2;
  } else if (strcmp(option, "-DS") == 0) {
    options.checking = true;
  } else if (strcmp(option, "-?") == 0) {
    puts(usage);
    exit(0);
  } else {
    FAIL(EXIT_USAGE, "unknown runtime option %s\n%s", option, usage);
  }
}

static void applyEnvironment(void) {
  const char *variable = getenv("CMMCRTS");
  if (variable == NULL) return;
  static char *words;
  char *rest = words = checkAllocation(strdup(variable));
  for (char *word; (word = strtok_r(rest, " \t\n", &rest)) != NULL;) applyOption(word);
}

/* Removes the runtime's options from `argv`. As in GHC, `--` and `--RTS` end them, and only `--` is retained. */
static void applyCommandLine(int *argc, char **argv) {
  int kept = 1, i = 1;
  for (bool inRtsSection = false; i < *argc && strcmp(argv[i], "--") != 0; i++) {
    if (strcmp(argv[i], "--RTS") == 0) {
      i++;
      break;
    }
    if (strcmp(argv[i], "+RTS") == 0) inRtsSection = true;
    else if (strcmp(argv[i], "-RTS") == 0) inRtsSection = false;
    else if (inRtsSection) applyOption(argv[i]);
    else argv[kept++] = argv[i];
  }
  while (i < *argc) argv[kept++] = argv[i++];
  argv[*argc = kept] = NULL;
}

/* The number that a file starts with, or zero. */
static uint64_t readNumberFile(const char *path) {
  char text[32] = {0};
  FILE *file = fopen(path, "re");
  if (file == NULL) return 0;
  bool read = fgets(text, sizeof text, file) != NULL;
  fclose(file);
  return read ? strtoull(text, NULL, 10) : 0;
}

/* 80% of the machine's or the container's memory. Beyond the whole of it, the kernel would kill the program. */
static size_t getUsableMemory(void) {
  uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
  uint64_t container = readNumberFile("/sys/fs/cgroup/memory.max");
  if (container != 0 && container < bytes) bytes = container;
  bytes = bytes / 5 * 4;
  return (size_t)(bytes < MAX_SIZE_BYTES ? bytes : MAX_SIZE_BYTES);
}

static void readOptions(int *argc, char **argv) {
  applyEnvironment();
  if (*argc > 0) applyCommandLine(argc, argv);
  size_t usable = getUsableMemory();
  if (options.maxHeapBytes == 0) options.maxHeapBytes = usable;
  if (options.maxStackBytes == 0) options.maxStackBytes = usable;
}
