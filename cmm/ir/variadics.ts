/**
 * Which arguments of a C call are variadic. Cmm has no prototypes, yet Arm, RISC-V and Apple's AArch64 pass variadic
 * arguments in different locations from fixed ones.
 */
import type { CCall } from './ir';

/** The fixed parameter count of each variadic function of the C library and of GHC's runtime. */
const fixedParameterCounts: ReadonlyMap<string, number> = new Map(
  [
    `printf scanf wprintf wscanf warn warnx syscall prctl ptrace ulimit
     barf errorBelch sysErrorBelch debugBelch`,
    `fprintf sprintf dprintf asprintf obstack_printf fscanf sscanf fwprintf fwscanf swscanf err errx syslog
     open open64 fcntl fcntl64 ioctl execl execle execlp mq_open sem_open argp_error __printf_chk`,
    'snprintf swprintf openat openat64 error semctl strfmon makecontext __fprintf_chk',
    'mremap clone strfmon_l argp_failure __sprintf_chk',
    'error_at_line __snprintf_chk',
  ].flatMap((names, index) => names.split(/\s+/).map((name) => [name, index + 1] as const)),
);

/** The number of arguments before the variadic ones. Undefined if the function is not known to have any. */
export function getFixedArgumentCount({
  target,
  args,
  fixed,
}: Pick<CCall, 'target' | 'args' | 'fixed'>): number | undefined {
  if (fixed !== undefined || target.kind !== 'address' || target.symbol.linkage !== 'imported') return fixed;
  const count = fixedParameterCounts.get(target.symbol.name);
  // None of these has a fixed float parameter, so such a call targets a user function with the same name.
  return count === undefined || count > args.length || args.slice(0, count).some(({ type }) => type.float)
    ? undefined
    : count;
}
