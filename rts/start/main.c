/* The C `main` of a Cmm program. It is alone in its object, so that a program with a C `main` links without it. */
#include "cmmc.h"

CMMC_PROCEDURE(cmmc_main);

int main(int argc, char **argv) {
  uintptr_t result;
  cmmc_init(&argc, &argv);
  if (!cmmc_call(cmmc_main, 0, NULL, &result)) {
    cmmc_report_exception(result);
    result = 1;
  }
  cmmc_exit();
  return (int)(result & 0xff);
}
