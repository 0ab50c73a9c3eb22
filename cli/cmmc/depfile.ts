const escapeMakePath = (path: string): string => path.replace(/[ #:]/g, '\\$&').replaceAll('$', '$$$$');

/** A rule for make or ninja. Each header gets an empty rule too, so that deleting one does not stop make. */
export function formatDepfile(target: string, sources: readonly string[], headers: readonly string[]): string {
  const unique = [...new Set(headers)].filter((path) => !sources.includes(path)).map(escapeMakePath);
  const rule = [`${escapeMakePath(target)}:`, ...sources.map(escapeMakePath), ...unique].join(' \\\n ');
  return [rule, ...unique.map((header) => `${header}:`), ''].join('\n');
}

/** The prerequisites of the single make rule that a C compiler writes. */
export function parsePrerequisites(rule: string): string[] {
  const words = rule.replaceAll('\\\n', ' ').match(/(?:\\ |\S)+/g) ?? [];
  return words.slice(1).map((word) => word.replace(/\\([ #])/g, '$1').replaceAll('$$', '$'));
}
