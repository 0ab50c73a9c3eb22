/**
 * A seeded pseudo-random generator. fast-check generates and shrinks only the seeds, because it is too slow for each
 * value.
 */

function mixBits(value: number): number {
  const a = Math.imul(value ^ (value >>> 16), 0x21f0aaad);
  const b = Math.imul(a ^ (a >>> 15), 0x735a2d97);
  return (b ^ (b >>> 15)) >>> 0;
}

export class SeededRandom {
  private state: number;

  constructor(seed: number) {
    this.state = mixBits(seed);
  }

  next(): number {
    this.state = (this.state + 0x9e3779b9) | 0;
    return mixBits(this.state);
  }

  /** An independent stream, so that the values drawn by one generator do not affect the next. */
  fork(): SeededRandom {
    return new SeededRandom(this.next());
  }

  /** The stream for `key`, which does not depend on the other keys in use. */
  forkByKey(key: number): SeededRandom {
    return new SeededRandom(this.state ^ key);
  }

  nextInt(limit: number): number {
    return this.next() % limit;
  }

  nextBoolean(probability: number): boolean {
    return this.next() < probability * 2 ** 32;
  }

  nextBits(count: number): bigint {
    let value = 0n;
    for (let bitCount = 0; bitCount < count; bitCount += 32) value = (value << 32n) | BigInt(this.next());
    return BigInt.asIntN(count, value);
  }

  pick<T>(items: readonly T[]): T {
    return items[this.nextInt(items.length)];
  }

  /**
   * Like `pick`, but removing any other item does not change the choice, so a failure still reproduces during
   * shrinking.
   */
  pickKeyed<T extends { readonly key: number }>(items: readonly T[]): T | undefined {
    const salt = this.next();
    let best: T | undefined;
    for (const item of items)
      if (best === undefined || mixBits(item.key ^ salt) > mixBits(best.key ^ salt)) best = item;
    return best;
  }

  /** Never empty. */
  pickSubset<T>(items: readonly T[], probability: number): T[] {
    const kept = items.filter(() => this.nextBoolean(probability));
    return kept.length > 0 ? kept : [this.pick(items)];
  }
}
