import { hasCode } from "#core";

/** Gives nothing for a damaged record. Such a record is copied as it is, so that it keeps no other run from a backup. */
export function unlessDamaged<T>(decode: () => T): T | undefined {
  try {
    return decode();
  } catch (error) {
    if (hasCode(error, "STORE_CORRUPT")) return undefined;
    throw error;
  }
}
