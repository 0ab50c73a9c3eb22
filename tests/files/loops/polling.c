#include <pthread.h>
#include <signal.h>
#include <unistd.h>

/* The flag, then the counter that the loop publishes. */
static long *cells;

static void set_flag(int value) { __atomic_store_n(&cells[0], value, __ATOMIC_SEQ_CST); }

static void *wait_for_progress(void *unused) {
  while (__atomic_load_n(&cells[1], __ATOMIC_SEQ_CST) < 100000) usleep(1000);
  set_flag(42);
  return unused;
}

void set_from_thread(long *address) {
  pthread_t thread;
  cells = address;
  cells[0] = cells[1] = 0;
  pthread_create(&thread, NULL, wait_for_progress, NULL);
}

void set_from_signal_handler(long *address) {
  cells = address;
  cells[0] = 0;
  signal(SIGALRM, set_flag);
  ualarm(20000, 0);
}
