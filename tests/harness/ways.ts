/** A way is a test configuration: the interpreter, or a back end with its options, for one target. */
import type { Target } from '../../cmm/target';
import { targets, x86_64 } from '../../cmm/target';
import { hasDirectBackEnd } from '../../direct/compile';
import { type CompilerOptions, resolveSettings } from '../../driver/options';
import type { CompileSettings } from '../../driver/settings';
import { llvmPins } from '../../llvm-bridge/pins';
import { createRuntimeAbi } from '../../rts/abi';

export interface Way {
  readonly mode: 'interpreter' | 'llvm' | 'direct' | 'auto';
  readonly target: Target;
  readonly level?: 0 | 1 | 2;
  readonly pin?: number;
  readonly tables?: 'prefix' | 'mangler';
}

const levels = [0, 1, 2] as const;

export const newestPin: number = Math.max(...llvmPins.map(({ version }) => version));

/** Whether programs for a target can be linked with the runtime and run here. For the others, compiling is the test. */
export const isHosted = (target: Target): boolean => target.support === 'hosted';

/** The whole matrix. */
export const allWays: readonly Way[] = targets.flatMap((target): Way[] => [
  { mode: 'interpreter', target },
  ...(hasDirectBackEnd({ target }) ? (['direct', 'auto'] as const) : []).flatMap((mode) =>
    levels.map((level) => ({ mode, target, level })),
  ),
  ...llvmPins.flatMap(({ version: pin }) =>
    levels.flatMap((level) =>
      (['prefix', 'mangler'] as const).map((tables) => ({ mode: 'llvm' as const, target, level, pin, tables })),
    ),
  ),
]);

/**
 * Every pin on x86-64 and every target on the newest pin. Away from x86-64 on the newest pin, one table mode goes with
 * -O0 and the other with -O2.
 */
export function isInCiSubset({ mode, target, level, pin, tables }: Way): boolean {
  const isHost = target === x86_64;
  const isNewest = pin === undefined || pin === newestPin;
  if (mode === 'interpreter') return true;
  if (mode !== 'llvm') return mode === 'direct' ? level !== 1 : isHost && level === 2;
  if (tables === 'mangler') return level === 0 && (isHost || isNewest);
  return isHost && isNewest ? true : level === 2 && (isHost || isNewest);
}

/** The words that select a way, in file tests and on command lines. */
function getTraits({ mode, target, level, pin, tables }: Way): (string | false | undefined)[] {
  return [
    mode,
    mode !== 'interpreter' && 'compiled',
    target.name,
    target.architecture,
    target.format,
    `${target.word.bits}-bit`,
    target.bigEndian ? 'big-endian' : 'little-endian',
    level !== undefined && `O${level}`,
    pin !== undefined && `llvm-${pin}`,
    tables,
  ];
}

const knownTraits = new Set(allWays.flatMap(getTraits));

/** A selector lists alternatives between commas. Each is words that must all hold, and `!word` must not hold. */
export function matchesSelector(selector: string, way: Way): boolean {
  const traits = getTraits(way);
  const matchesWord = (word: string): boolean => {
    const trait = word.replace(/^!/, '');
    if (!knownTraits.has(trait)) throw new Error(`unknown word "${trait}" in way selector "${selector}"`);
    return traits.includes(trait) === (trait === word);
  };
  return selector.split(',').some((alternative) => (alternative.match(/\S+/g) ?? []).every(matchesWord));
}

/** The name of a way, which is also a selector that matches only that way. */
export const getWayName = ({ mode, target, level, pin, tables }: Way): string =>
  [target.name, pin === undefined ? mode : `llvm-${pin}`, level !== undefined && `O${level}`, tables]
    .filter(Boolean)
    .join(' ');

/** `pic` and `cpu=x86-64-v3` are parsed as `{ pic: true, cpu: 'x86-64-v3' }`. */
export const parseCompilerOptions = (options: readonly string[]): CompilerOptions =>
  Object.fromEntries(options.map((option) => (option.includes('=') ? option.split('=') : [option, true])));

export const getWaySettings = (
  { mode, target, level, pin, tables }: Way,
  extra: CompilerOptions = {},
): CompileSettings =>
  resolveSettings(
    {
      llvm: mode === 'llvm',
      direct: mode === 'direct',
      target: target.name,
      level,
      llvmVersion: pin,
      tables,
      verifyEach: true,
      ...extra,
    },
    createRuntimeAbi(target, 'cmmc'),
  );
