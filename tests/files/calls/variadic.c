#include <stdarg.h>

/* Adds to `start` an int for each `i` and a double for each `d`, weighted by position. */
double weigh(double start, const char *kinds, ...) {
  va_list values;
  va_start(values, kinds);
  for (int i = 0; kinds[i]; i++) start += (i + 1) * (kinds[i] == 'i' ? va_arg(values, int) : va_arg(values, double));
  va_end(values);
  return start;
}
