/**
 * Stores V8's compiled code for a bundle in the user's cache, which halves the time to load it.
 *
 * V8 itself checks only its version number, its flags and the length of the source. Node releases that share those differ
 * in their built-ins, and crash on each other's code. So only the Node build that wrote an entry reads it, and the package
 * ships none.
 */
import { readFileSync, rmSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { Script } from 'node:vm';
import { ensurePrivateCacheRoot } from '../support/cache';
import { createDirectory, writeFileAtomically } from '../support/files';

const createMurmurHash: (text: string) => { result(): number } = require('imurmurhash');

/** Loading `node:crypto` would take milliseconds. A collision is only a cache miss, because the header is compared. */
const hashText = (text: string): string => createMurmurHash(text).result().toString(36);

/** There is one entry for each installed bundle and Node build. A new version of the bundle overwrites it. */
function locateEntry(bundlePath: string, source: string): { entryPath: string; header: Buffer } {
  const { size, mtimeMs } = statSync(process.execPath);
  const { execPath, execArgv, arch, versions, env } = process;
  const identity = JSON.stringify([bundlePath, execPath, size, mtimeMs, arch, versions, execArgv, env.NODE_OPTIONS]);
  const sourceDigest = source.slice(source.lastIndexOf('\n'));
  // V8 copies data that is not aligned to a word.
  const text = Buffer.from(`${identity}${sourceDigest}\n`);
  return {
    entryPath: join(ensurePrivateCacheRoot(), 'v8', `${basename(bundlePath, '.bundle.js')}-${hashText(identity)}`),
    header: Buffer.concat([text], 8 * Math.ceil(text.length / 8)),
  };
}

/** V8 caches only compiled functions, and only for the flags in force when the cache is created. */
function compileEagerly(source: string, filename: string): Script {
  const { setFlagsFromString }: typeof import('node:v8') = require('node:v8');
  setFlagsFromString('--no-lazy');
  const script = new Script(source, { filename });
  setFlagsFromString('--lazy');
  return script;
}

function loadThroughCache(source: string, filename: string): Script {
  const { entryPath, header } = locateEntry(filename, source);
  const entry = statSync(entryPath, { throwIfNoEntry: false }) && readFileSync(entryPath);
  if (entry?.subarray(0, header.length).equals(header)) {
    const script = new Script(source, { filename, cachedData: entry.subarray(header.length) });
    if (script.cachedDataRejected) rmSync(entryPath);
    return script;
  }
  // This fails in a read-only cache, before any time is spent on compilation.
  createDirectory(dirname(entryPath));
  writeFileAtomically(entryPath, '');
  const script = compileEagerly(source, filename);
  writeFileAtomically(entryPath, Buffer.concat([header, script.createCachedData()]));
  return script;
}

export function loadScript(bundlePath: string): Script {
  const source = readFileSync(bundlePath, 'latin1');
  try {
    return loadThroughCache(source, bundlePath);
  } catch {
    // The command may not need the cache. If it does, it reports why the cache is unusable.
    return new Script(source, { filename: bundlePath });
  }
}
