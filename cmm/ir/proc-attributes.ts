/** The attributes of procedures: their names in Cmm, and their effect on inlining. */
import type { ProcAttributes } from './ir';

export const attributeNames = {
  privateStack: 'private_stack',
  discardsNaNs: 'discards_nans',
} as const satisfies Record<keyof ProcAttributes, string>;

export type ProcAttributeName = (typeof attributeNames)[keyof ProcAttributes];

export const attributeKeys = Object.keys(attributeNames) as readonly (keyof ProcAttributes)[];

/** Calls `isSet` for each attribute, in the order of `attributeKeys`. */
export const createAttributes = (isSet: (key: keyof ProcAttributes) => boolean): ProcAttributes => ({
  privateStack: isSet('privateStack'),
  discardsNaNs: isSet('discardsNaNs'),
});

export const NO_ATTRIBUTES: ProcAttributes = createAttributes(() => false);

export const PRIVATE_STACK_ATTRIBUTES: ProcAttributes = { ...NO_ATTRIBUTES, privateStack: true };

/** Inlined code is compiled under the caller's assumptions, so `callee` must have each attribute that `caller` has. */
export const areInlineCompatible = (caller: ProcAttributes, callee: ProcAttributes): boolean =>
  attributeKeys.every((key) => callee[key] || !caller[key]);
