import { setImmediate } from 'node:timers/promises';
import { runWithJobLimit } from '../../support/jobs';

test.each([
  [1, 1],
  [3, 3],
  [1.5, 2],
  [Infinity, 8],
])('with jobs=%d, %d of 8 tasks run at once, also after a task fails', async (jobs, expectedPeak) => {
  let [runningCount, peakCount] = [0, 0];
  const runTask = async (index: number) => {
    peakCount = Math.max(peakCount, ++runningCount);
    await setImmediate();
    runningCount--;
    if (index === 0) throw new Error('task 0 failed');
  };
  // Each task has its own context, as each module does.
  const tasks = Array.from({ length: 8 }, (_, index) => runWithJobLimit({ jobs }, () => runTask(index)));
  const statuses = (await Promise.allSettled(tasks)).map(({ status }) => status);
  expect(statuses).toEqual(['rejected', ...Array(7).fill('fulfilled')]);
  expect(peakCount).toBe(expectedPeak);
});
