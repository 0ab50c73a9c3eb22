/** Progress is shown only after this delay, so a short build prints nothing. */
const DISPLAY_DELAY_SECONDS = 1;

export interface ProgressIndicator {
  /** Registers a pending step, and returns the function that marks it as finished. */
  startStep(description: string): () => void;
  /** Erases the progress line. Call it before printing anything else. */
  clear(): void;
}

/** One line on the terminal that is redrawn in place. It prints nothing unless the standard error is a terminal. */
export function createProgressIndicator(): ProgressIndicator {
  const pendingSteps: { description: string }[] = [];
  let stepCount = 0;
  let isVisible = false;
  const erase = (): void => {
    if (isVisible) process.stderr.write('\r\x1b[K');
    isVisible = false;
  };
  const draw = (): void => {
    erase();
    if (pendingSteps.length === 0 || process.uptime() < DISPLAY_DELAY_SECONDS || !process.stderr.isTTY) return;
    const line = `[${stepCount - pendingSteps.length}/${stepCount}] ${pendingSteps[0].description} (${process.uptime().toFixed(0)} s)`;
    process.stderr.write(line.slice(0, (process.stderr.columns || 80) - 1));
    isVisible = true;
  };
  return {
    startStep(description) {
      const step = { description };
      if (stepCount++ === 0) setInterval(draw, 250).unref();
      pendingSteps.push(step);
      return () => void pendingSteps.splice(pendingSteps.indexOf(step), 1);
    },
    clear: erase,
  };
}
