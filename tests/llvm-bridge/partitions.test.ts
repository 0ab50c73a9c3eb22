import { compileModule } from '../../driver/compile';
import { createSettings, linkObjects } from '../harness/building';
import { executeProgram, lowerText } from '../harness/programs';

/** A chain of procedures, long enough for several LLVM invocations. Each adds its number, and shares a local string. */
function createChain(name, count) {
  const createProc = (index) =>
    `${name}${index}(word n) { ${'n = n + word[zero];'.repeat(200)} jump ${name}${index + 1}(n + ${index}); }`;
  return `
declare local data zero;
section "data" { zero: word 0; }
${Array.from({ length: count }, (_, index) => createProc(index)).join('\n')}
${name}${count}(word n) { foreign "C" printf("%ld ", n); return (0); }`;
}

test('large modules are compiled in partitions, whose shared local names stay distinct, to the same bytes on any number of cores', async () => {
  const settings = createSettings({ level: 0 }, 'cmmc');
  const invocations = [];
  const compile = (text, jobs) =>
    compileModule(lowerText('chain.cmm', text, settings), settings, {
      jobs,
      trace: ([tool]) => invocations.push(tool),
    });
  const first = await compile(createChain('left', 70), 2);
  expect(invocations.filter((tool) => tool.includes('llc')).length).toBeGreaterThan(1);
  expect(Buffer.from(await compile(createChain('left', 70), 1)).equals(first)).toBe(true);
  const second = await compile(`${createChain('right', 70)} main() { (x) = call left0(0); jump right0(1); }`, 2);
  const program = await linkObjects([first, second], { ...settings, backEnd: 'direct' });
  expect(await executeProgram(program, [], settings)).toMatchObject({
    status: 0,
    stdout: `${35 * 69} ${35 * 69 + 1} `,
  });
});
