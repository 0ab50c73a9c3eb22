/** The one measure of code size, and of the work of compiling: statements and terminators. */
import type { Block, Proc } from '../ir/ir';

/** Debug statements do not count, so that `-g` changes no decision that depends on size. */
export function getBlockSize({ body }: Block): number {
  let size = 1;
  for (const { kind } of body) if (kind !== 'line' && kind !== 'unwind') size++;
  return size;
}

export const getProcSize = ({ blocks }: Proc): number => blocks.reduce((sum, each) => sum + getBlockSize(each), 0);
