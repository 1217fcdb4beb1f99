export const TOO_SLOW = Symbol("too slow");

/**
 * For a test that must get somewhere before one of the product's time limits passes. If `attempt` finds that the
 * machine did not, it gives `TOO_SLOW` and is run again with twice the limit. A failed assertion is never tried again.
 */
export async function withEnoughTime(limit: number, attempt: (limit: number) => Promise<unknown>) {
  while ((await attempt(limit)) === TOO_SLOW) limit *= 2;
}
