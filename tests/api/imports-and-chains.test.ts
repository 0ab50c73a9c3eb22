/** Valid programs that a generator builds, and that are unlikely to be written by hand. */
import { execFileSync } from 'node:child_process';
import { binary, type CodeBuilder, check, cString, type Local, selectorThunk, symbol } from 'cmmc';
import fc from 'fast-check';
import { applyPatterns, MAX_APPLY_THUNK_POINTERS, MAX_SELECTOR_INDEX } from '../../cmm/frontend/check/runtime-symbols';
import { buildMainProgram, runPrograms } from './run-programs';

test('an imported name is never a typo, however close it is to a local or a definition', () => {
  const name = fc.stringMatching(/^[abAB][ab_1]{0,7}$/);
  const property = fc.property(fc.uniqueArray(name, { minLength: 5, maxLength: 5 }), (names) => {
    const [procedure, local, importedCode, importedData, importedTable] = names;
    const program = buildMainProgram((code, module) => {
      module.procedure(procedure, {}, (inner) => inner.jump(symbol(importedCode), []));
      code.let(local, symbol(importedData));
      code.new(symbol(importedTable), [1]);
    });
    expect(check(program).diagnostics).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

const ARM_COUNT = 1000;

type EmitArm = (
  code: CodeBuilder,
  value: Local,
  index: number,
  result: Local,
  emitRest: (result: Local) => void,
) => void;

test.each<[string, EmitArm]>([
  [
    'a temporary before each test',
    (code, value, index, result, emitRest) =>
      code.if(
        code.let('matches', binary(value, '==', index)),
        () => code.assign(result, 3 * index),
        () => emitRest(result),
      ),
  ],
  [
    'a temporary for the result of each else branch',
    (code, value, index, result, emitRest) => {
      const inner = code.local('inner');
      code.if(
        binary(value, '==', index),
        () => code.assign(inner, 3 * index),
        () => emitRest(inner),
      );
      code.assign(result, inner);
    },
  ],
  [
    'a switch in each default',
    (code, value, index, result, emitRest) =>
      code.switch(value, [[index, () => code.assign(result, 3 * index)]], () => emitRest(result)),
  ],
])('a chain of tests is not nesting: %s', async (_, emitArm) => {
  const program = buildMainProgram((code, module) => {
    const select = module.procedure('select', { params: ['value'] }, (inner, [value]) => {
      const emitChain = (index: number, result: Local): void =>
        index === ARM_COUNT
          ? inner.assign(result, -1)
          : emitArm(inner, value, index, result, (next) => emitChain(index + 1, next));
      const result = inner.local('result');
      emitChain(0, result);
      inner.return(result);
    });
    for (const value of [0, ARM_COUNT - 1, ARM_COUNT])
      code.foreign(symbol('printf'), [cString('%ld,'), ...code.call(select, [value])]);
  });
  expect(await runPrograms([program], { level: 2 })).toBe(`0,${3 * (ARM_COUNT - 1)},-1,`);
});

describe("the runtime's families of symbols", () => {
  const buildReferences = (names: readonly string[]) =>
    buildMainProgram(
      (_, module) =>
        void module.data(
          'table',
          names.map((name) => symbol(name)),
        ),
    );
  const members = [
    'stg_ap_0_fast',
    ...applyPatterns.flatMap((pattern) => [`stg_ap_${pattern}_fast`, `stg_ap_${pattern}_info`]),
    ...Array.from({ length: MAX_APPLY_THUNK_POINTERS }, (_, index) => `stg_ap_${index + 1}_upd_info`),
    ...Array.from({ length: MAX_SELECTOR_INDEX + 1 }, (_, index) => `stg_sel_${index}_upd_info`),
  ];

  test('every member links', async () => {
    expect(await runPrograms([buildReferences(members)])).toBe('');
  });

  test("the checker accepts exactly those that GHC's runtime defines", () => {
    const libdir = execFileSync('ghc', ['--print-libdir'], { encoding: 'utf8' }).trim();
    const listing = execFileSync('nm', ['--quiet', '--extern-only', '--defined-only', `${libdir}/rts/libHSrts.a`], {
      encoding: 'utf8',
    });
    const defined: string[] = listing.match(/\bstg_(ap|sel)_\w+_(fast|info)$/gm) ?? [];
    expect(defined).toEqual(expect.arrayContaining(members));
    expect(check(buildReferences(defined), { runtime: 'ghc' }).diagnostics).toEqual([]);
    expect(check(buildReferences(['stg_ap_pn_fast']), { runtime: 'ghc' }).diagnostics).toMatchObject([
      { severity: 'warning' },
    ]);
  });

  test.each([
    ['stg_ap_pn_fast', 'no apply pattern `pn`'],
    ['stg_ap_ppppppp_info', 'no apply pattern `ppppppp`'],
    ['stg_ap_0_info', 'no apply pattern `0`'],
    ['stg_ap_v16_fast', 'no apply pattern `v16`'],
    ['stg_ap_8_upd_info', '1 to 7 pointers, not 8'],
    ['stg_sel_1_noupd_info', 'only updatable selector thunks'],
  ])('%s is an error', (name, reason) => {
    expect(check(buildReferences([name])).diagnostics).toMatchObject([
      { severity: 'error', message: expect.stringContaining(reason) },
    ]);
  });

  test('a selector thunk beyond the last index is an error', () => {
    const program = buildMainProgram((code, module) => {
      const unit = module.dataConstructor('Unit', { tag: 0 });
      code.allocate([selectorThunk(code.local('field'), MAX_SELECTOR_INDEX + 1, unit)]);
    });
    expect(check(program).diagnostics).toMatchObject([{ message: expect.stringContaining('0 to 15, not 16') }]);
  });

  test('a module may define a pattern of its own', () => {
    const program = buildMainProgram((code, module) => {
      module.procedure('stg_ap_nn_fast', { params: ['f', 'a', 'b'] }, (inner) => inner.return());
      code.call(symbol('stg_ap_nn_fast'), [1, 2, 3], 0);
    });
    expect(check(program).diagnostics).toEqual([]);
  });
});
