import { resolve } from 'node:path';

interface WhichPackage {
  sync(name: string, options: { all: true; nothrow: true }): string[] | null;
}

/** The absolute paths of the executable files `name` on the PATH, in order. A `name` with a slash is itself a path. */
export function findExecutables(name: string): string[] {
  // A compilation that runs no tool does not load the package.
  const which: WhichPackage = require('which');
  return (which.sync(name, { all: true, nothrow: true }) ?? []).map((path) => resolve(path));
}
