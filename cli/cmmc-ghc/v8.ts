/** Tunes V8 for a process that compiles a stream of modules and exits within seconds. */
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/** Node 20's V8. Other versions name some flags differently, and print an error for each unknown flag. */
const TUNED_VERSION = '11.';

const flags = [
  // Most builds finish before TurboFan's compile time is amortised, so it is limited to the hottest functions.
  ...['--interrupt-budget=3000000', '--no-turbo-inlining', '--no-use-osr', '--always-sparkplug'],
  // A module's IR should be collected in the young generation, and pause times do not matter.
  ...['--semi-space-growth-factor=16', '--no-incremental-marking', '--no-parallel-scavenge', '--no-minor-gc-task'],
  '--expose-gc',
];

/** Compiling this many bytes of serialised Cmm produces enough garbage to justify a minor collection. */
const BYTES_BETWEEN_COLLECTIONS = 50_000;

/**
 * This must come after Node has loaded its own modules, whose cached code is valid only under the flags that it started
 * with. It returns the function to call before each module: the previous module's IR is then unreachable, so a
 * collection is cheap and lets the next module reuse the same pages.
 */
export function tuneV8(): (bytes: number) => void {
  if (!process.versions.v8.startsWith(TUNED_VERSION)) return () => {};
  setFlagsFromString(flags.join(' '));
  let collectGarbage: ((options: { type: 'minor' }) => void) | undefined;
  let bytesSinceCollection = 0;
  return (bytes) => {
    if (bytesSinceCollection >= BYTES_BETWEEN_COLLECTIONS) {
      collectGarbage ??= runInNewContext('gc');
      collectGarbage?.({ type: 'minor' });
      bytesSinceCollection = 0;
    }
    bytesSinceCollection += bytes;
  };
}
