/** The symbolic state of each path through an iteration, and the merge of states at a join. */
import { List, Map as PersistentMap } from 'immutable';
import type { BlockId } from '../../cmm/ir/ir';
import type { Type } from '../../cmm/ir/types';
import type { LoopLocation, SymbolicValue } from '../analysis/value-numbering';
import { type CfgEdge, type LoadValue, type LoopValueTable, memoise, NotVectorisable } from './values';

export interface SymbolicStore {
  readonly address: SymbolicValue;
  readonly value: SymbolicValue;
  /** Undefined if the store is unconditional. */
  readonly pathCondition: SymbolicValue | undefined;
}

/** A join at which each path has added a different constant to the same value. */
export interface StepMerge {
  readonly merged: SymbolicValue;
  /** The incoming edges whose constant exceeds the minimum. */
  readonly longerStepEdges: readonly CfgEdge[];
}

/** The state of one path. The collections are persistent, because the successors of a branch share them. */
export interface PathState {
  /** Keyed by `toLocationKey`. */
  locations: PersistentMap<number, SymbolicValue>;
  pathCondition: SymbolicValue | undefined;
  /** The loads executed on this path. */
  loads: List<LoadValue>;
  /** The probability of this path if each branch has probability 1/2. It is 1 where all paths have joined. */
  pathFraction: number;
  /** The last store. It is deferred so that stores to one address on several paths become one store of a select. */
  deferredStore: DeferredStore | undefined;
  /** The words of the closures that the iteration allocates, keyed by offset from the initial Hp. */
  heapWords: PersistentMap<bigint, SymbolicValue>;
  /** Whether `heapWords` has been written since the last assignment of Hp. */
  hasInitialisedHeap: boolean;
}

interface DeferredStore extends Omit<SymbolicStore, 'pathCondition'> {
  /** The index in `stores` that the `storeCount` of a later load assumes for this store. */
  readonly reservedIndex?: number;
}

/** Thrown if a deferred store cannot have its `reservedIndex`. */
export class StoreOrderConflict {}

export const createInitialState = (): PathState => ({
  locations: PersistentMap(),
  pathCondition: undefined,
  loads: List(),
  pathFraction: 1,
  deferredStore: undefined,
  heapWords: PersistentMap(),
  hasInitialisedHeap: false,
});

export interface IncomingEdge {
  readonly from: BlockId;
  readonly state: PathState;
}

export const MAX_STACK_OFFSET_BYTES = 1 << 20;

/** The key of a variable is its id, and that of a stack slot is negative. */
export const toLocationKey = (location: LoopLocation): number =>
  'id' in location ? location.id : ~(location.offset + MAX_STACK_OFFSET_BYTES);
export const fromLocationKey = (key: number): LoopLocation =>
  key >= 0 ? { id: key } : { offset: ~key - MAX_STACK_OFFSET_BYTES };

/** The state that all paths of one iteration share. */
export interface PathMerger {
  readonly stores: readonly SymbolicStore[];
  readonly stepMerges: readonly StepMerge[];
  /** The type at which each location was first read. */
  readonly initialTypes: ReadonlyMap<number, Type>;
  readLocation(state: PathState, key: number, type: Type): SymbolicValue;
  /** Appends `state.deferredStore`, if any, to `stores`. */
  flushStore(state: PathState): void;
  mergeStates(edges: readonly IncomingEdge[], joinBlock: BlockId): PathState;
}

export function createPathMerger(values: LoopValueTable): PathMerger {
  const stores: SymbolicStore[] = [];
  const stepMerges: StepMerge[] = [];
  const initialTypes = new Map<number, Type>();

  function readLocation({ locations }: PathState, key: number, type: Type): SymbolicValue {
    const value = locations.get(key) ?? values.initial(fromLocationKey(key), initialTypes.get(key) ?? type);
    if (value.type !== type) throw new NotVectorisable('uses a stack slot at two types');
    if (!locations.has(key)) initialTypes.set(key, type);
    return value;
  }

  function flushStore(state: PathState): void {
    if (state.deferredStore === undefined) return;
    const { address, value, reservedIndex = stores.length } = state.deferredStore;
    if (reservedIndex !== stores.length) throw new StoreOrderConflict();
    stores.push({ address, value, pathCondition: state.pathCondition });
    state.deferredStore = undefined;
  }

  function mergeStates(edges: readonly IncomingEdge[], joinBlock: BlockId): PathState {
    const states = edges.map(({ state }) => state);
    if (states.length === 0) throw new NotVectorisable('has no path on which its addresses have constant strides');
    if (states.length === 1) return states[0];
    const pathFraction = states.reduce((sum, state) => sum + state.pathFraction, 0);
    const pathCondition =
      pathFraction === 1
        ? undefined
        : states.map((state) => state.pathCondition as SymbolicValue).reduce((a, b) => values.applyWord('or', a, b));

    // GHC duplicates the code after a branch into its successors. A load on all paths needs none of their conditions.
    const isShared = (value: SymbolicValue): value is LoadValue =>
      value.kind === 'load' &&
      states.every(({ loads }) =>
        loads.some(
          ({ args, type, storeCount }) =>
            args[0] === value.args[0] && type === value.type && storeCount === value.storeCount,
        ),
      );
    const unifyLoads: (value: SymbolicValue) => SymbolicValue = memoise((value) =>
      isShared(value) && value.args.length > 1 && !states.every(({ loads }) => loads.includes(value))
        ? values.load(value.type, value.args[0], value.storeCount, pathCondition)
        : values.replaceArguments(value, value.args.map(unifyLoads)),
    );
    const loads = states[0].loads.filter(isShared).map(unifyLoads) as List<LoadValue>;
    const selectByPath = (options: readonly SymbolicValue[]): SymbolicValue =>
      options
        .map(unifyLoads)
        .reduceRight((later, option, index) =>
          values.select(states[index].pathCondition as SymbolicValue, option, later),
        );
    const [{ deferredStore: first }] = states;
    const sameStore = states.every(
      ({ deferredStore }) =>
        first !== undefined &&
        deferredStore?.address === first.address &&
        deferredStore.value.type === first.value.type,
    );
    if (!sameStore) states.forEach(flushStore);
    const stored = states.flatMap(({ deferredStore }) => deferredStore?.value ?? []);
    const reservedIndices = [...new Set(states.flatMap(({ deferredStore }) => deferredStore?.reservedIndex ?? []))];
    if (reservedIndices.length > 1) throw new StoreOrderConflict();
    const deferredStore =
      sameStore && first
        ? { address: first.address, value: selectByPath(stored), reservedIndex: reservedIndices[0] }
        : undefined;

    const places = new Map<number, SymbolicValue>();
    for (const key of new Set(states.flatMap((state) => [...state.locations.keys()]))) {
      const [{ type }] = states.flatMap((state) => state.locations.get(key) ?? []);
      const options = states.map((state) => readLocation(state, key, type));
      const merged = selectByPath(options);
      places.set(key, merged);
      const shortest = options.reduce(
        (minimum, { offset }) => (offset < minimum ? offset : minimum),
        options[0].offset,
      );
      if (shortest > 0n && options.every(({ base }) => base === options[0].base)) {
        stepMerges.push({
          merged,
          longerStepEdges: edges
            .filter((_, index) => options[index].offset > shortest)
            .map(({ from }) => [from, joinBlock]),
        });
      }
    }
    const heapWords = states[0].heapWords.filter((value, offset) =>
      states.every((state) => state.heapWords.get(offset) === value),
    );
    return {
      locations: PersistentMap(places),
      pathCondition,
      loads,
      pathFraction,
      deferredStore,
      heapWords,
      hasInitialisedHeap: states.some(({ hasInitialisedHeap }) => hasInitialisedHeap),
    };
  }

  return { stores, stepMerges, initialTypes, readLocation, flushStore, mergeStates };
}
