/** Answers the adapter's requests for as long as it runs. */
import { readFileSync, rmSync, statSync } from 'node:fs';
import type { Readable, Writable } from 'node:stream';
import createLimiter from 'p-limit';
import { type AdapterRequest, type CompileRequest, encodeReply, readRequest, receiveRequests } from '../../ghc/request';
import { runFileOperation, writeFileAtomically } from '../../support/files';

export interface RequestHandlers {
  readonly compile: (request: CompileRequest, bytes: Uint8Array) => Promise<Uint8Array>;
  /** Receives what `compile` throws. */
  readonly reportError: (error: unknown, request: AdapterRequest) => void;
  /** The maximum number of modules in memory as IR. The others are queued in serialised form, which is far smaller. */
  readonly jobs: number;
}

/** Returns the function to call after GHC exits, which awaits the pending requests and removes incomplete outputs. */
export function serveRequests(
  requests: Readable,
  replies: Writable,
  { compile, reportError, jobs }: RequestHandlers,
): () => Promise<void> {
  const limit = createLimiter(jobs);
  const replyPromises: Promise<void>[] = [];
  const outputs: { name: string; output: string }[] = [];
  const failedModules = new Set<string>();

  /** By module name, a promise that settles when all of its requests so far have been answered. */
  const answered = new Map<string, Promise<unknown>>();

  async function writeOutput(request: AdapterRequest, bytes: Uint8Array): Promise<boolean> {
    const { stage, name, source = '', output } = request;
    if (stage !== 'install') {
      writeFileAtomically(output, await compile({ ...request, stage }, bytes));
      return true;
    }
    await answered.get(name);
    if (failedModules.has(name)) return false;
    writeFileAtomically(
      output,
      runFileOperation(`read ${source}`, () => readFileSync(source)),
    );
    return true;
  }

  async function answerRequest(request: AdapterRequest, bytes: Uint8Array, requestIndex: number): Promise<void> {
    const succeeded = writeOutput(request, bytes).catch((error: unknown) => {
      failedModules.add(request.name);
      reportError(error, request);
      return false;
    });
    answered.set(request.name, Promise.all([answered.get(request.name), succeeded]));
    replies.write(encodeReply(requestIndex, await succeeded));
  }

  // The streams fail only after GHC has exited, and its exit status reports the cause.
  for (const stream of [requests, replies]) stream.on('error', () => {});
  receiveRequests(requests, (bytes) => {
    const request = readRequest(bytes);
    const requestIndex = outputs.push({ name: request.name, output: request.output }) - 1;
    replyPromises.push(limit(answerRequest, request, bytes, requestIndex));
  });

  return async () => {
    await Promise.all(replyPromises);
    // Remove a failed module's placeholders and, with -dynamic-too, the object of its other way.
    for (const { name, output } of outputs) {
      if (failedModules.has(name) && statSync(output, { throwIfNoEntry: false })?.isFile()) rmSync(output);
    }
  };
}
