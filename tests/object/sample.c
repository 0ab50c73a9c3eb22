/* Has one symbol of each binding, visibility and kind of section. `main` prints values that need relocations. */
int printf(const char *format, ...);

int common_counter __attribute__((common));
int größe = 7;
__thread int thread_counter = 3;
static char zeroed[70000];
const char *const strings[] = {"first", &"second"[3]};
int *before_symbol = &größe - 1;
extern int missing __attribute__((weak));

__attribute__((visibility("hidden"), noinline)) int add_hidden(int value) { return value + zeroed[common_counter]; }
__attribute__((visibility("protected"))) int add_protected(int value) { return value + thread_counter; }
__attribute__((weak)) int add_weak(int value) { return value + größe; }
__attribute__((constructor)) static void initialise(void) { zeroed[0] = 100; }

int main(void) {
  printf("%d %s %d %d\n", add_weak(add_protected(add_hidden(1))), strings[1], before_symbol[1], &missing == 0);
  return 0;
}
