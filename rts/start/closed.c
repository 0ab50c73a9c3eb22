/* Linked into an executable that C enters only at the Cmm procedure `main`. See Note [CAFs and entry points]. */
__attribute__((visibility("hidden"))) const char cmmc_is_closed_program[1] = {1};
