import { PassThrough } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { DiagnosticError } from '../../cmm/diagnostic';
import { verifyModule } from '../../cmm/ir/verify';
import { x86_64 } from '../../cmm/target';
import { resolveAbi } from '../../driver/abi';
import { decodeModule } from '../../ghc/decode';
import { readRequest, receiveRequests } from '../../ghc/request';
import { createGhcProject } from './project';

const abi = resolveAbi(x86_64, 'ghc');

const serialisedModules = ['control', 'simd', 'memory'].map((name) => {
  const { cmmcGhc, read } = createGhcProject(`programs/${name}`);
  cmmcGhc('-c -O -g Main.hs --cmmc-keep=.');
  return read('Main.handover');
});

function decodeAndVerify(bytes) {
  const { cmm, name } = readRequest(bytes);
  return verifyModule(decodeModule(cmm, name, abi), x86_64, abi);
}

test('GHC’s serialised Cmm decodes to valid IR', () => {
  expect(serialisedModules.flatMap(decodeAndVerify)).toEqual([]);
});

test('mutated serialised Cmm is rejected or decoded, and never crashes the decoder', () => {
  const value = fc.oneof(fc.integer({ min: -2, max: 40 }), fc.integer({ min: 0, max: 5000 }), fc.integer());
  const mutation = fc.record({
    original: fc.constantFrom(...serialisedModules),
    changes: fc.array(fc.tuple(fc.noBias(fc.nat()), value), { minLength: 1, maxLength: 3 }),
    cut: fc.option(fc.noBias(fc.nat()), { freq: 2 }),
  });
  let rejectedCount = 0;
  const decodeMutated = ({ original, changes, cut: length }) => {
    const bytes = Buffer.from(original);
    for (const [index, word] of changes) bytes.writeInt32LE(word, 4 * (index % (bytes.length / 4)));
    try {
      decodeAndVerify(length === null ? bytes : bytes.subarray(0, length % bytes.length));
    } catch (error) {
      if (!(error instanceof DiagnosticError)) throw error;
      rejectedCount++;
    }
  };
  fc.assert(fc.property(mutation, decodeMutated), { seed: 1, numRuns: Number(process.env.CMMC_FUZZ_RUNS ?? 1500) });
  expect(rejectedCount).toBeGreaterThan(500);
});

test('requests are reassembled from chunks of any size, and a truncated one is dropped', async () => {
  const framed = (text) => Buffer.concat([new Uint8Array(Int32Array.of(text.length).buffer), Buffer.from(text)]);
  const sent = Buffer.concat(['first', 'the second', 'torn off'].map(framed)).subarray(0, -2);
  for (const size of [1, 3, 7, 100]) {
    const pipe = new PassThrough();
    const received = [];
    receiveRequests(pipe, (bytes) => received.push(bytes.toString()));
    for (let index = 0; index < sent.length; index += size) {
      pipe.write(sent.subarray(index, index + size));
      await setImmediate();
    }
    pipe.end();
    await setImmediate();
    expect(received).toEqual(['first', 'the second']);
  }
});
