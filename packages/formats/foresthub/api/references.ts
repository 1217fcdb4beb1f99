import { quote } from "#core";

/** `srcId` is `declared`, `fnarg` or a node's id, and `varId` is a uid or an output slot. */
export interface Reference {
  srcId: string;
  varId: string;
}

/** How many events, or writes of one variable, may wait. */
export const QUEUE_LENGTH = 64;

export const keyOf = ({ srcId, varId }: Reference): string => `${srcId.replace(/[%/]/g, encodeURIComponent)}/${varId}`;

export const unknownVariable = ({ srcId, varId }: Reference): Error =>
  new ReferenceError(`There is no variable ${quote(varId)} of ${quote(srcId)}.`);
