/** Spelling suggestions and conversion hints for diagnostics. */
import type { Type } from '../../ir/types';

/** Whether at most `maxEdits` insertions, deletions, substitutions or adjacent transpositions turn `a` into `b`. */
function isWithinEditDistance(maxEdits: number, a: string, b: string): boolean {
  if (Math.abs(a.length - b.length) > maxEdits) return false;
  let prefixLength = 0;
  while (prefixLength < a.length && a[prefixLength] === b[prefixLength]) prefixLength++;
  if (prefixLength === a.length || prefixLength === b.length) return true;
  if (maxEdits === 0) return false;
  const isRestWithinDistance = (fromA: number, fromB: number): boolean =>
    isWithinEditDistance(maxEdits - 1, a.slice(prefixLength + fromA), b.slice(prefixLength + fromB));
  return (
    isRestWithinDistance(1, 1) ||
    isRestWithinDistance(1, 0) ||
    isRestWithinDistance(0, 1) ||
    (a[prefixLength] === b[prefixLength + 1] && a[prefixLength + 1] === b[prefixLength] && isRestWithinDistance(2, 2))
  );
}

export function findClosestName(name: string, candidates: Iterable<string>): string | undefined {
  const lowerCaseName = name.toLowerCase();
  const others = [...candidates].filter((other) => other !== name && Math.abs(other.length - name.length) <= 2);
  for (let maxEdits = 0; maxEdits <= (name.length > 6 ? 2 : name.length > 2 ? 1 : 0); maxEdits++) {
    const found = others.find((other) => isWithinEditDistance(maxEdits, lowerCaseName, other.toLowerCase()));
    if (found !== undefined) return found;
  }
  return undefined;
}

/** Returns the suffix of a message about an unknown name. */
export function formatSuggestion(name: string, candidates: Iterable<string>, prefix = ''): string {
  const closestName = findClosestName(name, candidates);
  return closestName === undefined ? '' : `; did you mean \`${prefix}${closestName}\`?`;
}

/** Returns the suffix of a message about a scalar of the wrong type. */
export function formatConversionHint(from: Type, to: Type): string {
  if (from.lanes > 1 || to.lanes > 1) return '';
  const betweenIntegers = from.bits > to.bits ? ['lobits'] : ['zx', 'sx'];
  const conversions = to.float ? [from.float ? 'f2f' : 'i2f'] : from.float ? ['f2i'] : betweenIntegers;
  return `; convert it with ${conversions.map((conversion) => `\`%${conversion}${to.bits}\``).join(' or ')}`;
}
