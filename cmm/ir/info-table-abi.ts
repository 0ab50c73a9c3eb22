/** Groups the runtime's closure types by the fields that their info tables have. */
import { type Abi, getAbiConstant } from '../abi';

/** `other` is a heap object whose table has only payload counts and an SRT, such as a thunk. */
export type ClosureClass = 'constructor' | 'function' | 'selector' | 'smallFrame' | 'largeFrame' | 'other';

/** The closure types of each class, by their names in the runtime's headers. */
const closureTypeNames: readonly (readonly [ClosureClass, string])[] = [
  ['constructor', 'CONSTR CONSTR_1_0 CONSTR_0_1 CONSTR_2_0 CONSTR_1_1 CONSTR_0_2 CONSTR_NOCAF'],
  ['function', 'FUN FUN_1_0 FUN_0_1 FUN_2_0 FUN_1_1 FUN_0_2 FUN_STATIC BCO'],
  ['selector', 'THUNK_SELECTOR'],
  ['smallFrame', 'RET_SMALL RET_BCO RET_FUN UPDATE_FRAME CATCH_FRAME UNDERFLOW_FRAME STOP_FRAME'],
  ['smallFrame', 'ATOMICALLY_FRAME CATCH_RETRY_FRAME CATCH_STM_FRAME'],
  ['largeFrame', 'RET_BIG'],
];

/** The numbers that determine which fields a table has. */
export interface InfoTableAbi {
  /** Indexed by closure type. Undefined for a number that is not a valid closure type. */
  readonly closureClasses: readonly (ClosureClass | undefined)[];
  /** The kind of argument bitmap that a function has, indexed by argument pattern. Undefined for a standard pattern. */
  readonly genericBitmapKinds: readonly ('smallBitmap' | 'largeBitmap' | undefined)[];
  readonly hasProfilingFields: boolean;
}

export function createInfoTableAbi(abi: Abi): InfoTableAbi {
  const closureClasses = new Array<ClosureClass | undefined>(getAbiConstant(abi, 'N_CLOSURE_TYPES')).fill('other');
  closureClasses[getAbiConstant(abi, 'INVALID_OBJECT')] = undefined;
  for (const [closureClass, names] of closureTypeNames)
    for (const name of names.split(' ')) closureClasses[getAbiConstant(abi, name)] = closureClass;
  const genericBitmapKinds: ('smallBitmap' | 'largeBitmap')[] = [];
  genericBitmapKinds[getAbiConstant(abi, 'ARG_GEN')] = 'smallBitmap';
  genericBitmapKinds[getAbiConstant(abi, 'ARG_GEN_BIG')] = 'largeBitmap';
  return { closureClasses, genericBitmapKinds, hasProfilingFields: abi.profiling };
}
