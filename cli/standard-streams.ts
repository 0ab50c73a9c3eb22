/**
 * Node makes a pipe or socket non-blocking when it creates `process.stdout` or `process.stderr`, which its own modules do
 * as soon as a child's pipe closes. The mode belongs to the open file description, so every other job of
 * `make -j | less` would get EAGAIN. The streams here leave the mode as it is.
 */
import { fstatSync, writeSync } from 'node:fs';
import type { Writable } from 'node:stream';

const RETRY_DELAY_MILLISECONDS = 5;

function writeAll(descriptor: number, bytes: Uint8Array): void {
  for (let offset = 0; offset < bytes.length; ) {
    try {
      offset += writeSync(descriptor, bytes, offset);
    } catch (error) {
      // Another process has made the pipe non-blocking.
      if ((error as NodeJS.ErrnoException).code !== 'EAGAIN') throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RETRY_DELAY_MILLISECONDS);
    }
  }
}

function createBlockingStream(descriptor: number): Writable {
  // A command that prints nothing does not load this module.
  const streams: typeof import('node:stream') = require('node:stream');
  return new streams.Writable({
    write(chunk: Buffer, _, done) {
      let failure: Error | undefined;
      try {
        writeAll(descriptor, chunk);
      } catch (error) {
        failure = error as Error;
      }
      done(failure);
    },
  });
}

/** A failed write no longer ends the process, which would leave its temporary files. Only its callback gets the error. */
export function replaceStandardStreams(): void {
  for (const [name, descriptor] of [
    ['stdout', 1],
    ['stderr', 2],
  ] as const) {
    const createNodeStream = Object.getOwnPropertyDescriptor(process, name)?.get as () => Writable;
    // Node opens a terminal again, and so does not share its mode.
    const createStream = (): Writable =>
      fstatSync(descriptor).isCharacterDevice() ? createNodeStream() : createBlockingStream(descriptor);
    let stream: Writable | undefined;
    Object.defineProperty(process, name, { get: () => (stream ??= createStream().on('error', () => {})) });
  }
}
