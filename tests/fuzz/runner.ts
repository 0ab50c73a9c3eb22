/** Shared by the fuzz targets: budgets, statistics and shrinking. */
import fc from 'fast-check';

export interface FuzzBudget {
  readonly seed: number;
  /** How many programs or inputs to try. */
  readonly count: number;
  /** The time at which to stop, in milliseconds since the epoch. */
  readonly deadline?: number;
  /** The number of findings after which to stop, because one bug is usually found repeatedly. */
  readonly maxFindings?: number;
  /** The time limit for shrinking one finding. */
  readonly shrinkMs?: number;
}

export interface FuzzFinding {
  readonly summary: string;
  /** The contents of the files that reproduce it, by file name. */
  readonly files: Readonly<Record<string, string | Uint8Array>>;
}

export class FuzzStatistics {
  inputCount = 0;
  /** The number of inputs for each configuration or outcome. */
  readonly counts = new Map<string, number>();
  readonly findings: FuzzFinding[] = [];

  constructor(private readonly onFinding?: (finding: FuzzFinding) => void) {}

  addCount(category: string, amount: number): void {
    this.counts.set(category, (this.counts.get(category) ?? 0) + amount);
  }

  addFinding(finding: FuzzFinding): void {
    this.findings.push(finding);
    this.onFinding?.(finding);
  }

  isWithinBudget({ count, deadline = Infinity, maxFindings = 5 }: FuzzBudget): boolean {
    return this.inputCount < count && Date.now() < deadline && this.findings.length < maxFindings;
  }
}

/** The smallest variant of `example` for which `fails` still holds, or undefined if it does not hold for `example`. */
export async function shrinkExample<T>(
  arbitrary: fc.Arbitrary<T>,
  example: T,
  fails: (value: T) => Promise<boolean>,
  { shrinkMs = 60_000 }: FuzzBudget,
): Promise<T | undefined> {
  const property = fc.asyncProperty(arbitrary, async (value) => !(await fails(value)));
  const { counterexample } = await fc.check(property, {
    examples: [[example]],
    numRuns: 1,
    skipAllAfterTimeLimit: shrinkMs,
  });
  return counterexample?.[0];
}

/** The index of the first line that differs, or -1. */
export function findFirstDifference(expected: readonly string[], actual: readonly string[]): number {
  return (expected.length < actual.length ? actual : expected).findIndex(
    (_, index) => expected[index] !== actual[index],
  );
}

export const splitLines = (text: string): string[] => text.split('\n').slice(0, -1);
