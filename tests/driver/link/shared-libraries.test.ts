import { symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { packageRoot } from '../../../support/files';
import { createWorkspace } from '../../cli/workspace';

/** A workspace whose commands must succeed without a warning. */
function createProject(files, environment = {}) {
  const space = createWorkspace(files);
  const env = { LD_LIBRARY_PATH: space.directory, ...environment };
  const requireSuccess = ({ status, stdout, stderr }) => {
    expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
    return stdout;
  };
  const include = `-I${join(packageRoot, 'rts/include')}`;
  return {
    ...space,
    build: (line) => requireSuccess(space.cmmc(line, { env })),
    run: (program, ...args) => requireSuccess(space.sh(program, args, { env })),
    runGcc: (line) => requireSuccess(space.sh('gcc', [include, ...line.split(' ')], { env })),
  };
}

const tally = `
  section "data" { total: word 100; }
  section "rodata" { limits: word 1; word 2; }
  section "data" { links: word total; word limits; }
  accumulate table { word 0; word 0; } (amount) { word[word[links]] = word[total] + amount; return (limits); }`;

const tallyHost = `#include <stdio.h>
  #include "cmmc.h"
  CMMC_PROCEDURE(accumulate);
  extern long total;
  extern const long limits[];
  int main(void) {
    uintptr_t amount = 20, result;
    cmmc_init(NULL, NULL);
    total += 3;
    cmmc_call(accumulate, 1, &amount, &result);
    printf("%ld %d", total, result == (uintptr_t)limits);
    return 0;
  }`;

test.each(['--direct', '--llvm'])('exported data exists once, for every kind of host: %s', (backEnd) => {
  const { build, run, runGcc } = createProject({ 'tally.cmm': tally, 'host.c': tallyHost });
  build(`${backEnd} -shared tally.cmm -o libtally.so`);
  build('host.c -L. -ltally -o host');
  expect(run('./host')).toBe('123 1');
  for (const flags of ['-fPIE -pie', '-fno-pie -no-pie', '-std=c99 -pedantic -Wall', '-fuse-ld=mold']) {
    runGcc(`${flags} host.c -L. -ltally -o host`);
    expect([flags, run('./host')]).toEqual([flags, '123 1']);
  }
});

test("exported data exists once in a library for GHC's runtime", () => {
  const host = 'extern long total, *links[]; int main(void) { return links[0] != &total; }';
  const { build, run, runGcc } = createProject({ 'tally.cmm': tally, 'host.c': host });
  build('--runtime ghc -shared tally.cmm -o libtally.so');
  runGcc('-fPIE -c host.c');
  run('ghc', '-v0', '-no-hs-main', '-dynamic', 'host.o', '-L.', '-ltally', '-o', 'host');
  expect(run('readelf', '-rW', 'host')).toMatch(/COPY .* total/);
  run('./host');
});

test('data that cannot be copied is not copied silently', () => {
  const { build, cmmc, run } = createProject({
    'table.cmm': 'section "rodata" { offsets: bits32 target - offsets; } local section "rodata" { target: bits32 0; }',
    'host.c':
      'extern const int offsets[]; int main(void) { return *(const int *)((const char *)offsets + offsets[0]); }',
  });
  build('-shared table.cmm -o libtable.so');
  expect(cmmc('host.c -L. -ltable -o host')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('with -fPIC'),
  });
  build('-fPIC host.c -L. -ltable -o host');
  run('./host');
});

const state = `
  constructor Int = 0 (word value);
  local thunk setting { foreign "C" putchar(69); box = new Int(40); return (box); }
  local section "bss" roots { latest: gcptr; }
  remember(n) { box = eval setting; (base) = unpack Int(box); sum = new Int(base + n); gcptr[latest] = sum; return (0); }
  recall() { (n) = unpack Int(gcptr[latest]); return (n); }`;

const stateHost = `#include <dlfcn.h>
  #include <stdio.h>
  #include "cmmc.h"
  #ifdef LOADED
  #define FIND(name) dlsym(library, #name)
  #else
  CMMC_PROCEDURE(remember);
  CMMC_PROCEDURE(recall);
  #define FIND(name) name
  #endif
  int main(int argc, char **argv) {
    cmmc_init(&argc, &argv);
    for (uintptr_t n = 1, result; n <= 2; n++) {
      void *library = dlopen(argv[1], RTLD_NOW);
      cmmc_call(FIND(remember), 1, &n, &result);
      performGC();
      performMajorGC();
      cmmc_call(FIND(recall), 0, NULL, &result);
      printf(" %d", (int)result);
      dlclose(library);
      performMajorGC();
    }
  }`;

describe('CAFs and roots keep their values between calls from C', () => {
  const files = { 'state.cmm': state, 'host.c': stateHost, 'base.cmm': 'base() { return (0); }' };

  test.each(['--direct', '--llvm'])('in a library that is loaded and closed: %s', (backEnd) => {
    const { build, run } = createProject(files);
    build('-shared base.cmm -o libbase.so');
    build(`${backEnd} -shared state.cmm -L. -lbase -o libstate.so`);
    build('-DLOADED host.c -L. -lbase -o host');
    expect(run('./host', './libstate.so')).toBe('E 41 42');
    expect(run('./host', './libstate.so', '+RTS', '-DS')).toBe('E 41 42');
  });

  test('in an executable', () => {
    const { build, run } = createProject(files);
    build('host.c state.cmm -o host');
    expect(run('./host', 'libm.so.6')).toBe('E 41 42');
  });
});

describe.each(['bfd', 'mold'])('with the linker %s', (linker) => {
  const environment = { CMMC_CFLAGS: `-fuse-ld=${linker}` };

  test('a chain of libraries has one runtime', () => {
    const { build, run, cmmc } = createProject(
      {
        'first.cmm': 'first() { return (1); }',
        'second.cmm': 'second() { return (2); }',
        'state.cmm': state,
        'main.cmm':
          'main() { call remember(2); foreign "C" performMajorGC() "safe"; (n) = call recall(); return (n - 42); }',
      },
      environment,
    );
    // No library refers to the one before it, and only the second one names the first.
    build('-shared first.cmm -o libfirst.so');
    build('-shared second.cmm -L. -lfirst -o libsecond.so');
    build('-shared state.cmm -L. -lsecond -o libstate.so');
    build('-fPIC main.cmm -L. -lstate -o main');
    const holdsRuntime = (file) => / newCAF$/m.test(run('nm', '--defined-only', file));
    expect(['libfirst.so', 'libsecond.so', 'libstate.so', 'main'].filter(holdsRuntime)).toEqual(['libfirst.so']);
    expect(run('./main')).toBe('E');
    run('mv', 'libfirst.so', 'moved');
    expect(cmmc('-fPIC main.cmm -L. -lstate -o main').stderr).toMatch(/cannot be found \(missing: libfirst\.so/);
  });

  test('a definition that replaces a function of the C library is rejected', () => {
    const { cmmc } = createProject({ 'main.cmm': 'free() { return (0); } main() { jump free(); }' });
    expect(cmmc('main.cmm', { env: environment }).stderr).toMatch(/defines `free`/);
  });
});

test.each(['mold', 'ld.lld-22', 'ld.gold'])('%s as the system linker keeps the roots', (linker) => {
  const main = `${state}
    halve(float64 x, n) { next: if (n == 0) { return (x); } x = (x + 2.0 / x) * 0.5 * x * x; n = n - 1; goto next; }
    main() { call remember(2); foreign "C" performMajorGC() "safe"; call halve(1.0, 2); (n) = call recall(); return (n - 42); }`;
  const { directory, write, cmmc, sh } = createWorkspace({ 'main.cmm': main });
  write('bin/.keep', '');
  symlinkSync(sh('which', [linker]).stdout.trim(), join(directory, 'bin/ld'));
  const env = { PATH: `${join(directory, 'bin')}${delimiter}${process.env.PATH}` };
  for (const flags of ['-split-sections', '-split-sections --llvm -fPIC', '-static'])
    expect([flags, cmmc(`run ${flags} main.cmm -- +RTS -DS`, { env })]).toMatchObject([
      flags,
      { status: 0, stdout: 'E', stderr: '' },
    ]);
});

test('the checking mode finds a heap pointer in static data that the compiler cannot see', () => {
  const { cmmc } = createProject({
    'main.cmm': `constructor Int = 0 (word value);
      section "bss" { untraced: word[10000]; }
      section "data" roots { traced: word 0; }
      save(slot, word value) { word[slot] = value; return (); }
      main() { box = new Int(1); call save(SLOT, VALUE); foreign "C" performMajorGC() "safe"; return (0); }`,
  });
  const runChecked = (slot, value) => cmmc(`run -DSLOT=${slot} -DVALUE=${value} main.cmm -- +RTS -DS`);
  expect(runChecked('traced', 'box')).toMatchObject({ status: 0 });
  expect(runChecked('untraced+72000', 'box')).toMatchObject({
    status: 254,
    stderr: expect.stringMatching(/static data untraced\+72000 points to Int_info/),
  });
  expect(runChecked('traced', '40')).toMatchObject({
    status: 254,
    stderr: expect.stringMatching(/root traced holds 0x28/),
  });
});
