import { TroupeError } from "#troupe";

export const isError = (error: unknown, ...codes: string[]): error is TroupeError =>
  error instanceof TroupeError && codes.includes(error.code);

/** Beside not fitting its schema, a client's value can be refused in these ways. */
export const CANNOT_BE_STORED = ["UNSTORABLE_VALUE", "VALUE_TOO_LARGE"];
