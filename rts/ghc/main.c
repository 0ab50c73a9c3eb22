/* The C `main` of a Cmm program that runs on GHC's runtime. */
#include "Rts.h"

extern StgClosure cmmc_program;
extern StgWord cmmc_status;

int main(int argc, char **argv) {
  RtsConfig configuration = defaultRtsConfig;
  configuration.rts_opts_enabled = RtsOptsAll;
  hs_init_ghc(&argc, &argv, configuration);
  Capability *capability = rts_lock();
  rts_eval(&capability, &cmmc_program, NULL);
  rts_checkSchedStatus("main", capability);
  rts_unlock(capability);
  hs_exit();
  return (int)cmmc_status;
}
