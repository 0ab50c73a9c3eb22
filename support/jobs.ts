import createLimiter, { type Limit } from 'p-limit';

const limitersByJobCount = new Map<number, Limit>();

/** Runs the CPU-bound `task` once fewer than `jobs` tasks are running. All compilations with equal `jobs` share that limit. */
export function runWithJobLimit<T>({ jobs }: { readonly jobs: number }, task: () => Promise<T>): Promise<T> {
  const limit = limitersByJobCount.get(jobs) ?? createLimiter(Math.ceil(jobs));
  limitersByJobCount.set(jobs, limit);
  return limit(task);
}

/** Like `Promise.all`, but rejects only after all have settled, so that no tool outlives the failure. */
export async function awaitAllSettled<T>(promises: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}
