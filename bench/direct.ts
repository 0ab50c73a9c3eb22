/**
 * Measures the direct back end, warm, from IR in memory to object bytes. Given Cmm files that `cmmc-ghc` has saved with
 * `--cmmc-keep`, it compares with `llc -O0` on the same modules. Given none, it shows how time grows with size.
 */

import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { runCommand } from '../cli/outcome';
import * as ir from '../cmm/ir/construct';
import type { Expr, MutableBlock, MutableModule, MutableProc, Stmt } from '../cmm/ir/ir';
import { NO_ATTRIBUTES } from '../cmm/ir/proc-attributes';
import { R, Sp } from '../cmm/ir/registers';
import { bits64 } from '../cmm/ir/types';
import { x86_64 } from '../cmm/target';
import { compileDirect } from '../direct/compile';
import { compileModule } from '../driver/compile';
import { resolveSettings } from '../driver/options';
import { loadModule } from '../driver/source';
import { findGhc, readGhcAbi } from '../ghc/installation';
import { requireToolchain } from '../llvm-bridge/toolchain';
import { writeElfObject } from '../object/elf-writer';
import { createRuntimeAbi } from '../rts/abi';
import { withTemporaryDirectory, writeFileAtomically } from '../support/files';

/** The minimum wall time of `runCount` calls of `action`, in milliseconds. */
function measureMinTime(runCount: number, action: () => unknown): number {
  let minTime = Infinity;
  for (let run = 0; run < runCount; run++) {
    const start = performance.now();
    action();
    minTime = Math.min(minTime, performance.now() - start);
  }
  return minTime;
}

const printRow = (name: string, ...values: (number | string)[]): void => {
  const cells = values.map((value) => (typeof value === 'number' ? value.toFixed(1) : value).padStart(12));
  process.stdout.write(`${name.padEnd(24)}${cells.join('')}\n`);
};

async function compareWithLlc(files: readonly string[]): Promise<void> {
  const settings = resolveSettings({ level: 0 }, readGhcAbi(findGhc(), false));
  const llc = (await requireToolchain(settings)).tool('llc');
  printRow('ms', 'llc -O0', 'direct', 'ratio');
  for (const file of files) {
    const module = await loadModule(file, { ...settings, includes: [], defines: [] }, { jobs: 1 });
    const direct = measureMinTime(20, () => writeElfObject(compileDirect(module, settings)));
    const llcTime = await withTemporaryDirectory(async (cwd) => {
      writeFileAtomically(join(cwd, 'module.ll'), await compileModule(module, settings, { jobs: 1 }, 'llvm'));
      writeFileAtomically(join(cwd, 'empty.ll'), '');
      const timeLlc = (name: string): number =>
        measureMinTime(3, () => execFileSync(llc, ['-O0', '-filetype=obj', name], { cwd }));
      // The start-up time of llc is excluded, as Node's is.
      return timeLlc('module.ll') - timeLlc('empty.ll');
    });
    printRow(file.slice(-24), llcTime, direct, llcTime / direct);
  }
}

const [r1, sp] = [R[0], Sp].map((id) => ir.register(bits64, id));
const returnJump = ir.jump(ir.load(bits64, sp), [R[0]]);
const createArray = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));

function addProc(module: MutableModule, build: (proc: MutableProc) => MutableBlock[]): void {
  const proc: MutableProc = { attributes: NO_ATTRIBUTES, locals: [], blocks: [] };
  const blocks = build(proc);
  blocks[0].entry = {
    symbol: ir.addSymbol(module, `p${module.procs.length}`, 'exported', 'code'),
    table: { kind: 'raw' as const, items: [ir.literal(bits64, 0)] },
  };
  module.procs.push({ ...proc, blocks });
}

const createStep = (index: number): Stmt[] => [
  ir.assign(r1, ir.apply(bits64, 'xor', [r1, ir.load(bits64, ir.addOffset(sp, 8 * index))])),
];

const createSum = (from: number, to: number): Expr =>
  to - from === 1
    ? ir.load(bits64, ir.addOffset(sp, 8 * from))
    : ir.apply(bits64, 'add', [createSum(from, (from + to) >> 1), createSum((from + to) >> 1, to)]);

const moduleGenerators: Record<string, (module: MutableModule, size: number) => void> = {
  'many procedures': (module, size) => {
    for (let index = 0; index < size; index++) addProc(module, () => [ir.block(createStep(index), returnJump)]);
  },
  'one huge procedure': (module, size) =>
    addProc(module, () => [
      ...createArray(size, (id) => ir.block(createStep(id), ir.branch(r1, Math.max(0, id - 12), id + 1))),
      ir.block([], returnJump),
    ]),
  'a huge switch': (module, size) =>
    addProc(module, () => {
      const cases = createArray(size, (index) => ({ value: BigInt(index + 1000 * (index >> 4)), to: index + 1 }));
      return [
        ir.block([], { kind: 'switch', value: r1, cases, defaultTarget: 0 }),
        ...createArray(size, (id) => ir.block(createStep(id), returnJump)),
      ];
    }),
  'a long expression': (module, size) =>
    addProc(module, () => [ir.block([ir.assign(r1, createSum(0, size))], returnJump)]),
  'many locals': (module, size) =>
    addProc(module, (proc) => {
      // A hundred are live at any time.
      const locals = createArray(size, (index) => ir.addLocal(proc, `v${index}`, bits64));
      const blocks = locals.map((local, id) =>
        ir.block([ir.assign(local, ir.apply(bits64, 'add', [r1, locals[id - 100] ?? r1]))], ir.goto(id + 1)),
      );
      return [...blocks, ir.block([], returnJump)];
    }),
  'static data': (module, size) => {
    const symbol = ir.addSymbol(module, 'table', 'exported', 'data');
    const items = createArray(10 * size, (index) =>
      index % 4 ? ir.literal(bits64, index) : ir.address(bits64, symbol, index),
    );
    module.data.push({ symbol, section: 'data', align: 8, items });
  },
};

function measureScaling(): void {
  const settings = resolveSettings({ level: 0 }, createRuntimeAbi(x86_64, 'none'));
  const sizes = [20_000, 200_000];
  printRow('ms', ...sizes.map(String), 'ratio');
  for (const [name, fill] of Object.entries(moduleGenerators)) {
    const [small, large] = sizes.map((size) => {
      const module: MutableModule = { symbols: [], procs: [], data: [] };
      fill(module, size);
      return measureMinTime(4, () => writeElfObject(compileDirect(module, settings)));
    });
    printRow(name, small, large, large / small);
  }
}

void runCommand(async () => {
  const files = process.argv.slice(2);
  if (files.length > 0) await compareWithLlc(files);
  else measureScaling();
  return 0;
});
