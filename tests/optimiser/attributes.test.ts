/** Modules whose procedures have different attributes. The oracle is the arithmetic of the program. */
import { getProcEntry } from '../../cmm/ir/traverse';
import { x86_64 } from '../../cmm/target';
import { emitModule } from '../../llvm-bridge/emit/module';
import { getCounterCount } from '../../optimiser/instrumentation/profile';
import { optimiseModule } from '../../optimiser/pipeline';
import { compileText, createSettings } from '../cmm/frontend/compile';
import { interpretModules } from '../harness/programs';

const settings = { ...createSettings(x86_64), level: 2, backEnd: 'auto', verifyEach: true };

const findProc = ({ procs }, name) => procs.find((proc) => getProcEntry(proc).symbol.name === name);

const formatAttributes = (names) => (names === '' ? '' : `attributes(${names})`);

/** `peek` reads the counter in the frame of `sum` through an address that was not computed from its own Sp. */
const createProgram = (sumAttributes, peekAttributes) => `
  section "data" { slot: word 0; }
  peek ${formatAttributes(peekAttributes)} { R1 = word[word[slot]]; jump (word[Sp]) [R1]; }
  sum ${formatAttributes(sumAttributes)} {
    word count, total;
    count = R1;
    total = 0;
  loop:
    if (count == 0) { R1 = total; jump (word[Sp]) [R1]; }
    word[Sp - 8] = count;
    word[Sp - 16] = total;
    word[Sp - 24] = resume_info;
    Sp = Sp - 24;
    jump peek [] returns to resume;
  resume: entry resume_info { }
    total = word[Sp + 8] + R1;
    count = word[Sp + 16] - 1;
    Sp = Sp + 24;
    goto loop;
  }
  start { word[slot] = Sp - 8; R1 = 100; jump sum [R1]; }
  main() { (word total) = call start(); foreign "C" printf("%ld", total); return (0); }`;

function optimiseProgram(sumAttributes, peekAttributes) {
  const input = compileText(createProgram(sumAttributes, peekAttributes), settings);
  const counters = Array.from({ length: getCounterCount(input) }, (_, index) => (index % 2 ? 1e6 : 2e6));
  return optimiseModule(input, { ...settings, counters }).module;
}

const isPeekInlined = (module) =>
  JSON.stringify(findProc(module, 'sum'), (_, value) => (typeof value === 'bigint' ? 0 : value)).includes('"slot"');

test('a callee that may access the stack through any address is not inlined into a private frame', async () => {
  const module = optimiseProgram('private_stack', '');
  expect(await interpretModules([module], settings)).toMatchObject({ status: 0, stdout: '5050' });
});

test.each([
  ['private_stack', 'private_stack', true],
  ['private_stack', 'private_stack, discards_nans', true],
  ['private_stack, discards_nans', 'private_stack', false],
  ['private_stack', '', false],
  ['', 'private_stack', false],
])('with the caller attributes (%s) and the callee attributes (%s), inlining is %s', (caller, callee, expected) => {
  const module = optimiseProgram(caller, callee);
  expect(isPeekInlined(module)).toBe(expected);
  expect(findProc(module, 'sum').attributes).toEqual({
    privateStack: caller.includes('private_stack'),
    discardsNaNs: caller.includes('discards_nans'),
  });
});

test('LLVM gets the assumptions of each procedure separately', () => {
  const body = '{ R1 = word[R1]; D1 = D1 + D2; jump (word[Sp]) [R1, D1]; }';
  const module = compileText(`plain ${body} marked attributes(private_stack, discards_nans) ${body}`, settings);
  const [plain, marked] = emitModule(module, settings, new Set()).match(/^define .*?^\}/gms);
  const countAliasTags = (text) => text.match(/!tbaa/g).length;
  expect([countAliasTags(plain), countAliasTags(marked)]).toEqual([1, 2]);
  expect([plain.includes(' fadd '), marked.includes(' fadd ')]).toEqual([false, true]);
});
