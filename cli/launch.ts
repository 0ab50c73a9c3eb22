/** Starts a command from its bundle. */
import { join } from 'node:path';
import { loadScript } from './code-cache';

/** The command's name, which scripts/build.mjs defines. */
declare const COMMAND: string;

const bundlePath = join(__dirname, `${COMMAND}.bundle.js`);

/** Each of these takes milliseconds to load, and a small compilation uses none of them. */
const LAZY_MODULES = ['node:child_process', 'node:crypto', 'node:fs/promises'];

const requireLazily = (name: string): unknown =>
  LAZY_MODULES.includes(name) ? new Proxy({}, { get: (_, key) => require(name)[key] }) : require(name);

loadScript(bundlePath).runInThisContext()(requireLazily, __dirname, bundlePath);
