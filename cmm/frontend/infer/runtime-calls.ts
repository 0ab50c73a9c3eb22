/** Which parameters and results of the runtimes' entry points are heap pointers. */
import { bits64, float32, float64, type Type } from '../../ir/types';

/** The letters of an argument pattern that do not stand for a word. */
export const patternLetterTypes: Readonly<Record<string, Type>> = { f: float32, d: float64, l: bits64 };

/** For each argument, and for the first result: `p` is a pointer to a closure, and any other letter is not. */
interface RuntimeSignature {
  readonly args: string;
  readonly result?: 'p' | 'n';
}

const entryPoints: ReadonlyMap<string, RuntimeSignature> = new Map(
  Object.entries<RuntimeSignature>({
    stg_ap_0_fast: { args: 'p', result: 'p' },
    stg_raisezh: { args: 'p' },
    stg_raiseIOzh: { args: 'p' },
    stg_catchzh: { args: 'pp', result: 'p' },
    stg_forkzh: { args: 'p', result: 'p' },
    stg_myThreadIdzh: { args: '', result: 'p' },
    stg_newMVarzh: { args: '', result: 'p' },
    stg_takeMVarzh: { args: 'p', result: 'p' },
    stg_readMVarzh: { args: 'p', result: 'p' },
    stg_putMVarzh: { args: 'pp' },
    stg_tryTakeMVarzh: { args: 'p', result: 'n' },
    stg_tryReadMVarzh: { args: 'p', result: 'n' },
    stg_tryPutMVarzh: { args: 'pp', result: 'n' },
    stg_isEmptyMVarzh: { args: 'p', result: 'n' },
    stg_newMutVarzh: { args: 'p', result: 'p' },
    stg_readMutVarzh: { args: 'p', result: 'p' },
    stg_writeMutVarzh: { args: 'pp' },
    stg_newArrayzh: { args: 'np', result: 'p' },
    stg_readArrayzh: { args: 'pn', result: 'p' },
    stg_writeArrayzh: { args: 'pnp' },
    stg_copyMutableArrayzh: { args: 'pnpnn' },
    stg_cloneMutableArrayzh: { args: 'pnn', result: 'p' },
    stg_newByteArrayzh: { args: 'n', result: 'p' },
    stg_newPinnedByteArrayzh: { args: 'n', result: 'p' },
    stg_newAlignedPinnedByteArrayzh: { args: 'nn', result: 'p' },
    stg_makeStablePtrzh: { args: 'p', result: 'n' },
    stg_deRefStablePtrzh: { args: 'n', result: 'p' },
  }),
);

/** The C functions that allocate heap memory. */
export const heapAllocatorNames: ReadonlySet<string> = new Set(['allocate', 'allocateMightFail', 'allocatePinned']);

export function getRuntimeSignature(name: string): RuntimeSignature | undefined {
  const pattern = /^stg_ap_([pnfdl]*)v?_fast$/.exec(name)?.[1];
  return pattern === undefined ? entryPoints.get(name) : { args: `p${pattern}` };
}
