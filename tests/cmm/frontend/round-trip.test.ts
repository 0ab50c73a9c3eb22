import { readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import type { Module } from '../../../cmm/ir/ir';
import { printModule } from '../../../cmm/ir/print';
import { verifyModule } from '../../../cmm/ir/verify';
import { i686, type Target, x86_64 } from '../../../cmm/target';
import { findTests, hasDirective, isApplicable } from '../../harness/expectations';
import { allWays } from '../../harness/ways';
import { createModuleArbitrary } from './any-module';
import { compileText, createSettings } from './compile';

function expectRoundTrip(module: Module, target: Target) {
  expect(verifyModule(module, target, createSettings(target).abi)).toEqual([]);
  const text = printModule(module, target);
  const again = compileText(text, createSettings(target));
  expect(printModule(again, target)).toBe(text);
  expect(isDeepStrictEqual(again, module)).toBe(true);
}

test.each([x86_64, i686])('any module for $name prints as text that parses back to it', (target) => {
  fc.assert(
    fc.property(createModuleArbitrary(target), (module) => expectRoundTrip(module, target)),
    { seed: 1, numRuns: 250, endOnFailure: true },
  );
});

test('the IR of the file tests round-trips, with its debug information', () => {
  const cases = findTests()
    .filter((one) => !hasDirective(one, 'error'))
    .map((one) => ({ text: readFileSync(one.path, 'utf8'), way: allWays.find((way) => isApplicable(one, way)) }))
    .filter(({ text }) => !/^#/m.test(text));
  expect(cases.length).toBeGreaterThan(10);
  for (const { text, way } of cases) {
    expectRoundTrip(compileText(text, { ...createSettings(way.target), debug: true }), way.target);
  }
});

test.each([x86_64, i686])('an INFO_TABLE form that disagrees with its closure type round-trips on $name', (target) => {
  const forms = [
    'INFO_TABLE_CONSTR(message, 2, 0, 0, PRIM, "d", "t")',
    'INFO_TABLE(bare, 0, 0, CONSTR_NOCAF, "d", "t")',
    'INFO_TABLE(unknown, 1, 0, 999, "d", "t")',
    'INFO_TABLE_FUN(generic, 3, 0, FUN, "d", "t", 1, ARG_GEN)',
    'INFO_TABLE_FUN(bytecode, 3, 0, BCO, "d", "t", ARG_BCO)',
  ];
  const settings = createSettings(target);
  const module = compileText(forms.map((form) => `${form} { jump word[Sp] []; }`).join('\n'), settings);
  const kinds = module.procs.map(({ blocks }) => blocks[0].entry.table.kind);
  expect(kinds).toEqual(['standard', 'raw', 'raw', 'raw', 'standard']);
  expectRoundTrip(module, target);
});
