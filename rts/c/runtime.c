/*
 * The runtime's C is one translation unit. Every function that Cmm does not call is then static, and cannot clash
 * with the name of a program's procedure. Each file uses only the files included before it.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <link.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "Layout.h"
#include "cmmc.h"
#undef cmmc_call
#include "../start/image.h"

#include "failure.c"
#include "containers.c"
#include "options.c"
#include "statistics.c"
#include "closures.c"
#include "heap.c"
#include "stack.c"
#include "threads.c"
#include "roots.c"
#include "selectors.c"
#include "trace.c"
#include "symbols.c"
#include "check.c"
#include "collect.c"
#include "scheduler.c"
#include "embedding.c"
