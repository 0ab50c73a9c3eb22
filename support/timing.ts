/** Receives the wall time of each stage. */
export type TimingListener = (stage: string, milliseconds: number) => void;

/** Runs a stage, and reports its wall time. */
export async function timeStage<T>(
  context: { readonly timing?: TimingListener },
  stage: string,
  runStage: () => T | Promise<T>,
): Promise<T> {
  if (context.timing === undefined) return runStage();
  const start = process.hrtime.bigint();
  const pendingResult = runStage();
  // Awaiting a synchronous stage would add the time of other queued microtasks to it.
  const result = pendingResult instanceof Promise ? await pendingResult : pendingResult;
  context.timing(stage, Number(process.hrtime.bigint() - start) / 1e6);
  return result;
}

/** Sums the times of the stages, for `--timings`. */
export function createTimingTable(): { timing: TimingListener; render(): string } {
  const totals = new Map<string, number>();
  return {
    timing: (stage, milliseconds) => void totals.set(stage, (totals.get(stage) ?? 0) + milliseconds),
    render: () =>
      [...totals]
        .map(([stage, milliseconds]) => `${stage.padEnd(30)}${milliseconds.toFixed(1).padStart(10)} ms\n`)
        .join(''),
  };
}
