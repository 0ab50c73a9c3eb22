/** File names that are not UTF-8. Node cannot write them, so each command goes through a shell. */
import { CMMC, CMMC_GHC, createGhcProject } from '../ghc/project';

const files = {
  'main.cmm': 'main() { foreign "C" puts("ran"); return (0); }\n',
  'Main.hs': 'main = putStrLn "ran"\n',
};

/** In `script`, `$name` is "café" in Latin-1, and is a directory that holds a copy of the sources. */
function runScript(script: string) {
  const { attempt } = createGhcProject(files);
  const prologue = `set -e; name=$(printf 'caf\\351'); mkdir "$name"; cp main.cmm Main.hs "$name"`;
  // Node could not remove that directory afterwards.
  const cleanup = `root=$PWD; trap 'rm -r "$root/$name"' EXIT`;
  return attempt('sh', ['-c', `${prologue}; ${cleanup}; ${script}`], { env: { cmmc: CMMC, cmmc_ghc: CMMC_GHC } });
}

test.each([
  'cd "$name"; "$cmmc" main.cmm -o main; "$cmmc" -g --keep kept main.cmm -o main; ./main',
  'cd "$name"; "$cmmc" run main.cmm',
  'cd "$name"; "$cmmc_ghc" -v0 Main.hs; "$cmmc_ghc" -v0 -fforce-recomp Main.hs; ./Main',
  // U+FFFD is a valid character in a name.
  '"$cmmc" main.cmm -o "\ufffd"; "./\ufffd"',
])('works: %s', (script) => {
  expect(runScript(script)).toEqual({ status: 0, stdout: 'ran\n', stderr: '' });
});

test.each([
  '"$cmmc" "$name/main.cmm"',
  '"$cmmc" main.cmm -o "$name.out"',
  '"$cmmc" run main.cmm -- "$name"',
  '"$cmmc_ghc" Main.hs -outputdir "$name"',
  'TMPDIR="$name" "$cmmc" run main.cmm',
  'CMMC_CACHE="$name/cache" "$cmmc" run main.cmm',
  'unset CMMC_CACHE XDG_CACHE_HOME; HOME="$PWD/$name" "$cmmc" run main.cmm',
  'cd "$name"; "$cmmc" --profile-generate counts main.cmm',
  'cd "$name"; touch target.o; ln -s target.o main.o; "$cmmc" -c main.cmm',
  `printf '#include "%s/main.cmm"\\n' "$name" > outer.cmm; "$cmmc" -MD -c outer.cmm`,
])('is an error that names the cause: %s', (script) => {
  const { status, stderr } = runScript(script);
  expect(stderr).toMatch(/caf\\xe9.*" is not valid UTF-8/);
  expect([1, 2]).toContain(status);
});

test('a response file that is not UTF-8 is an error that names the cause', () => {
  expect(runScript('echo "$name/main.cmm" > arguments; "$cmmc" @arguments')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('the response file arguments is not valid UTF-8'),
  });
});
