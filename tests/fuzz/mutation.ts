/** Feeds mutated input to each reader, which must accept or reject it without crashing or hanging. */

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { createContext, Script } from 'node:vm';
import fc from 'fast-check';
import { DiagnosticError, renderDiagnostic } from '../../cmm/diagnostic';
import { BinaryModuleReader } from '../../cmm/ir/binary/reader';
import { assembleChunks, encodeChunks, writeBinaryModule } from '../../cmm/ir/binary/writer';
import type { Module } from '../../cmm/ir/ir';
import { printModule } from '../../cmm/ir/print';
import { verifyModule } from '../../cmm/ir/verify';
import { x86_64 } from '../../cmm/target';
import { compileDirect, getUnsupportedReason } from '../../direct/compile';
import { resolveAbi } from '../../driver/abi';
import type { CompileSettings } from '../../driver/settings';
import { decodeModule } from '../../ghc/decode';
import { readRequest } from '../../ghc/request';
import { emitModule } from '../../llvm-bridge/emit/module';
import { TABLE_SECTION, TABLE_SUFFIX } from '../../llvm-bridge/emit/statics';
import { splitAtProcPoints } from '../../llvm-bridge/proc-points';
import { requireToolchain } from '../../llvm-bridge/toolchain';
import { runLlc } from '../../llvm-bridge/tools';
import { mangleAssembly } from '../../mangler/mangle';
import { writeElfObject } from '../../object/elf-writer';
import { optimiseModule } from '../../optimiser/pipeline';
import { packageRoot, withTemporaryDirectory } from '../../support/files';
import { describeProcessFailure, runProcess } from '../../support/process';
import { findTests } from '../harness/expectations';
import { compileToText } from '../harness/generated';
import { describeError, loadFile, lowerText } from '../harness/programs';
import { getWaySettings, newestPin } from '../harness/ways';
import { cmmcGhcCommand } from './haskell/target';
import { buildObjectSamples, overwriteField, readObjectFile } from './object-files';
import { SeededRandom } from './random';
import { type FuzzBudget, type FuzzStatistics, shrinkExample } from './runner';

export interface MutationTarget {
  readonly name: string;
  readonly suffix: string;
  /** Valid inputs, in Latin-1. */
  loadSamples(): Promise<string[]>;
  /** Splits an input into the tokens that mutations operate on. */
  readonly tokenPattern: RegExp;
  /** A mutation that tends to leave the input well formed. The default is for text. */
  readonly mutateInPlace?: (tokens: string[], random: SeededRandom) => void;
  /** Throws if the reader has a bug. */
  consume(input: Buffer): 'accepted' | 'rejected';
}

const defaultSettings = getWaySettings({ mode: 'llvm', target: x86_64, level: 2, pin: newestPin, tables: 'mangler' });

function classifyOutcome(
  attempt: () => void,
  isBug: (failure: DiagnosticError) => boolean = () => false,
): 'accepted' | 'rejected' {
  try {
    attempt();
    return 'accepted';
  } catch (error) {
    if (!(error instanceof DiagnosticError) || isBug(error) || error.diagnostics.length === 0) throw error;
    error.diagnostics.forEach(renderDiagnostic);
    return 'rejected';
  }
}

function assertValid(module: Module): void {
  const violations = verifyModule(module, x86_64);
  if (violations.length > 0) throw new DiagnosticError(...violations);
}

/** All of a compilation that needs no other program. */
function compileInProcess(module: Module, settings: CompileSettings): void {
  assertValid(module);
  const optimised = optimiseModule(module, settings).module;
  assertValid(optimised);
  if (optimised.procs.every((proc) => getUnsupportedReason(proc, settings) === undefined))
    writeElfObject(compileDirect(optimised, settings));
  emitModule(splitAtProcPoints(optimised, settings.target, settings.abi), settings, new Set());
}

const loadCmmSamples = (): string[] =>
  findTests()
    .map(({ path }) => readFileSync(path, 'latin1').replace(/^\/\/.*\n/gm, ''))
    .filter((text) => !/^#/m.test(text));

const createParserTarget = (name: string, getSettings: () => CompileSettings): MutationTarget => ({
  name,
  suffix: '.cmm',
  loadSamples: async () => loadCmmSamples(),
  tokenPattern: /\s*(?:"[^"\n]*"|[\w.]+|[<>=!:]=|::|.)/gs,
  // Input that the front end accepts must compile, and each diagnostic must have the cause `input`.
  consume: (input) =>
    classifyOutcome(
      () => compileInProcess(lowerText('mutated.cmm', input.toString(), getSettings()), getSettings()),
      ({ diagnostics }) => diagnostics.some(({ cause }) => cause !== 'input'),
    ),
});

const parser = createParserTarget('parser', () => defaultSettings);

let ghcSettings: CompileSettings | undefined;

/** With GHC's runtime many errors are warnings, and the front end must then produce valid IR all the same. */
const ghcParser = createParserTarget("parser for GHC's runtime", () => {
  ghcSettings ??= { ...defaultSettings, abi: resolveAbi(x86_64, 'ghc', false), features: ['+avx', '+avx512f'] };
  return ghcSettings;
});

const haskellSample = `{-# LANGUAGE MagicHash #-}
module Sample where
import GHC.Exts
data Shape = Dot | Line Double | Box Int Shape | Named String
foreign import ccall "abs" absolute :: Int -> IO Int
size :: Shape -> Int
size shape = case shape of { Dot -> 0; Line x -> truncate (sin x); Box n rest -> n \`quot\` size rest; Named _ -> length "name" }
bits :: Word -> Word
bits (W# w) = W# (popCnt# w)
`;

const wireFormatDecoder: MutationTarget = {
  name: 'wire format decoder',
  suffix: '.handover',
  loadSamples: () =>
    withTemporaryDirectory(async (cwd) => {
      writeFileSync(join(cwd, 'Sample.hs'), haskellSample);
      const [node, script] = cmmcGhcCommand;
      const build = await runProcess(node, [script, '-O', '-g', '-c', 'Sample.hs', '--cmmc-keep=kept'], { cwd });
      if (build.status !== 0) throw new Error(describeProcessFailure('cmmc-ghc', build));
      return [readFileSync(join(cwd, 'kept/Sample.handover'), 'latin1')];
    }),
  tokenPattern: /./gs,
  consume: (input) =>
    classifyOutcome(() => {
      const { cmm, name } = readRequest(input);
      compileInProcess(decodeModule(cmm, name, defaultSettings.abi), defaultSettings);
    }),
};

const mangler: MutationTarget = {
  name: 'mangler',
  suffix: '.s',
  loadSamples: async () => {
    const path = join(packageRoot, 'tests/files/tables/return-point.cmm');
    return [await compileWithoutMangling(await loadFile(path, defaultSettings))];
  },
  tokenPattern: /[ \t]*(?:[\w.$]+|.)/gs,
  consume: (input) =>
    classifyOutcome(() => {
      const entries = new Set(['first', 'second']);
      const tables = { section: TABLE_SECTION, suffix: TABLE_SUFFIX, entries };
      mangleAssembly(input.toString(), { tables, sharedEntries: entries, thumbEntries: entries });
    }),
};

async function compileWithoutMangling(module: Module): Promise<string> {
  const ir = await compileToText(module, defaultSettings, 'llvm-opt');
  return (
    await runLlc({ toolchain: await requireToolchain(defaultSettings), options: defaultSettings }, ir, 'asm')
  ).toString('latin1');
}

export const objectReader: MutationTarget = {
  name: 'object reader',
  suffix: '.o',
  loadSamples: buildObjectSamples,
  tokenPattern: /./gs,
  mutateInPlace: overwriteField,
  consume: (input) => classifyOutcome(() => readObjectFile(input)),
};

const CHUNK_SEPARATOR = '\xfe|\xfe';

/** An input is a procedure count and chunks. They get valid checksums, so that the mutations reach the decoder. */
const binaryIrReader: MutationTarget = {
  name: 'binary IR reader',
  suffix: '.chunks',
  loadSamples: async () =>
    loadCmmSamples().flatMap((text) => {
      const samples: string[] = [];
      classifyOutcome(() => {
        const module = lowerText('sample.cmm', text, { ...defaultSettings, debug: true });
        const chunks = encodeChunks(module, defaultSettings).map((chunk) => Buffer.from(chunk).toString('latin1'));
        samples.push([module.procs.length, ...chunks].join(CHUNK_SEPARATOR));
      });
      return samples;
    }),
  tokenPattern: /./gs,
  mutateInPlace: (tokens, random) => {
    const index = random.nextInt(tokens.length);
    tokens[index] = String.fromCharCode(tokens[index].charCodeAt(0) ^ (1 << random.nextInt(7)));
  },
  consume: (input) => {
    const [procCount, ...chunks] = input.toString('latin1').split(CHUNK_SEPARATOR);
    const contents = chunks.map((chunk) => Buffer.from(chunk, 'latin1'));
    const openReader = (bytes: Uint8Array) => new BinaryModuleReader(bytes, 'mutated.cmmir', defaultSettings);
    let module: Module | undefined;
    const outcome = classifyOutcome(
      () => {
        const reader = openReader(assembleChunks(contents, Number(procCount) >>> 0, defaultSettings));
        for (const symbol of reader.getSymbols()) reader.readProc(symbol) ?? reader.readData(symbol);
        module = reader.readModule();
      },
      ({ diagnostics }) => diagnostics.some(({ cause }) => cause !== 'input'),
    );
    if (module === undefined) return outcome;
    printModule(module, x86_64);
    if (!isDeepStrictEqual(openReader(writeBinaryModule(module, defaultSettings)).readModule(), module))
      throw new Error('the accepted module does not survive a round trip');
    return outcome;
  },
};

export const mutationTargets: readonly MutationTarget[] = [
  parser,
  wireFormatDecoder,
  mangler,
  ghcParser,
  objectReader,
  binaryIrReader,
];

const edgeTokens = [
  '0',
  '-1',
  '99999999999999999999999',
  '0x',
  '1e999',
  '"',
  '/*',
  '\\',
  '\0',
  '\xff\xff\xff\xff\x7f',
  '\xef\xbb\xbf',
  '\r',
];

const getTokenKind = (token = ''): string =>
  token
    .trim()
    .replace(/^(bits\d+|float\d+|word|gcptr)$/, 'type')
    .replace(/^[A-Za-z_]\w*$/, (word) =>
      /^(type|if|else|goto|call|jump|return|foreign|prim|new|section)$/.test(word) ? word : 'name',
    )
    .replace(/^\d[\w.]*$/, '0')
    .replace(/^[-+*/%&|^<>=!]{1,2}$/, (operator) => (operator === '=' ? operator : '+'));

/** A mutation that usually preserves the syntax, so that the input reaches the later checks. */
function mutateWithinSyntax(tokens: string[], random: SeededRandom): void {
  const index = random.nextInt(tokens.length);
  if (random.nextBoolean(0.7)) {
    const kind = getTokenKind(tokens[index]);
    const others = tokens.slice(0, 2000).filter((token) => token !== tokens[index] && getTokenKind(token) === kind);
    tokens[index] =
      random.pick([...others, ...(kind === '0' ? ['0', '3', '64', '0x80000000', '0xffffffffffffffff'] : [])]) ??
      tokens[index];
    return;
  }
  const lines = tokens.join('').split('\n');
  const moved = lines.splice(random.nextInt(lines.length), 1);
  for (let copies = random.nextInt(3); copies > 0; copies--) lines.splice(random.nextInt(lines.length), 0, ...moved);
  tokens.splice(0, tokens.length, ...(lines.join('\n').match(/\s*(?:[\w.]+|.)/gs) ?? ['']));
}

function mutateArbitrarily(tokens: string[], donor: readonly string[], random: SeededRandom): void {
  const index = random.nextInt(tokens.length + 1);
  const length = random.nextBoolean(0.7) ? 1 : 1 + random.nextInt(12);
  const from = random.nextInt(donor.length + 1);
  const roll = random.nextInt(10);
  if (roll < 2) tokens.splice(index, length);
  else if (roll < 5) tokens.splice(index, random.nextInt(2) * length, ...donor.slice(from, from + length));
  else if (roll < 6) tokens.splice(index, 1, String.fromCharCode(random.nextInt(256)));
  else if (roll < 8) tokens.splice(index, 1, random.pick(edgeTokens));
  else if (roll < 9) tokens.length = index;
  else
    tokens.splice(
      index,
      0,
      tokens
        .slice(index, index + length)
        .join('')
        .repeat(random.pick([2, 50, 5000])),
    );
}

/** The first seed selects a sample, and each other seed is one mutation. */
function createMutatedInput(
  { mutateInPlace = mutateWithinSyntax }: MutationTarget,
  samples: readonly string[][],
  [choice, ...mutationSeeds]: readonly number[],
): Buffer {
  const chooser = new SeededRandom(choice);
  const tokens = [...chooser.pick(samples)];
  const preservesSyntax = chooser.nextBoolean(0.6);
  for (const seed of mutationSeeds) {
    const random = new SeededRandom(seed);
    if (preservesSyntax) mutateInPlace(tokens, random);
    else mutateArbitrarily(tokens, random.pick([tokens, random.pick(samples)]), random);
  }
  return Buffer.from(tokens.join(''), 'latin1');
}

const seedLists = fc.noBias(fc.array(fc.noShrink(fc.integer()), { minLength: 2, maxLength: 4 }));

/** Only `vm` can interrupt code that never yields. */
const watchdog = { script: new Script('work()'), sandbox: createContext({}) };
const TIMEOUT_MS = 60_000;

export async function fuzzReaders(
  budget: FuzzBudget,
  statistics: FuzzStatistics,
  targets: readonly MutationTarget[] = mutationTargets,
): Promise<void> {
  const prepared = [];
  for (const target of targets)
    prepared.push({
      target,
      samples: (await target.loadSamples()).map((text) => text.match(target.tokenPattern) as string[]),
    });
  const seen = new Set<string>();
  for (let seed = budget.seed; statistics.isWithinBudget(budget); seed++) {
    // The parser reads hand-written input, so it gets most of the iterations.
    const { target, samples } = prepared[seed % 2 === 0 ? 0 : (seed >> 1) % prepared.length];
    const runInput = (seeds: readonly number[]): string => {
      watchdog.sandbox.work = () => target.consume(createMutatedInput(target, samples, seeds));
      try {
        return watchdog.script.runInContext(watchdog.sandbox, { timeout: TIMEOUT_MS });
      } catch (error) {
        return describeError(error);
      }
    };
    const isBug = (text: string): boolean => text !== 'accepted' && text !== 'rejected';
    for (const seeds of fc.sample(seedLists, { seed, numRuns: Math.min(100, budget.count - statistics.inputCount) })) {
      const result = runInput(seeds);
      const kind = result
        .split('\n', 2)
        .join()
        .replace(/`.*?`|\d+/g, '');
      statistics.inputCount++;
      if (!isBug(result)) statistics.addCount(`${target.name} ${result}`, 1);
      if (!isBug(result) || seen.has(kind)) continue;
      seen.add(kind);
      const shrunkSeeds =
        (await shrinkExample(seedLists, seeds, async (fewer) => isBug(runInput(fewer)), budget)) ?? seeds;
      const name = `mutated-${seed}-${statistics.inputCount}${target.suffix}`;
      statistics.addFinding({
        summary: `the ${target.name} fails: ${runInput(shrunkSeeds)}`,
        files: { [name]: createMutatedInput(target, samples, shrunkSeeds) },
      });
    }
  }
}
