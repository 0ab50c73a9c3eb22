import { createWorkspace, HELLO } from './workspace';

const workspace = createWorkspace({ 'hello.cmm': HELLO, 'text.cmmir': HELLO });
const { cmmc } = workspace;

test('--emit ir writes a file that runs, and that holds the same module as its source', () => {
  expect(cmmc('--emit ir hello.cmm')).toMatchObject({ status: 0, stdout: '', stderr: '' });
  expect(cmmc('run hello.cmmir')).toMatchObject({ status: 3, stdout: 'hello\n' });
  expect(cmmc('--emit cmm hello.cmmir').stdout).toBe(cmmc('--emit cmm hello.cmm').stdout);
  expect(cmmc('-c --runtime none hello.cmmir')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('hello.cmmir is IR for another runtime'),
  });
});

test.each([
  ['text.cmmir', "cmmc: error: text.cmmir is not in cmmc's binary IR format\n"],
  ['missing.cmmir', expect.stringMatching(/^cmmc: error: cannot read missing\.cmmir: .*\n$/)],
])('%s is an error in the input', (path, stderr) => {
  expect(cmmc(`-c ${path}`)).toMatchObject({ status: 1, stderr });
});
