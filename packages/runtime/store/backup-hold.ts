import type { Backend } from "#core";
import { isPermitHeld, type Permit, tryPermit } from "../client/permits.ts";

/**
 * On a cluster, a backup cuts all journals at one position, and takes a while to read up to it. It takes this permit
 * before it cuts. Whoever removes history first stores the record before which it will go, and then looks for the permit.
 * So whatever is removed during a backup was already done with at its cut.
 */
const PERMIT = "troupe:backup";
/** A backup that has died holds pruning off for this long. */
export const HOLD_MS = 30_000;

export const holdForBackup = (backend: Backend): Promise<Permit | undefined> =>
  tryPermit(backend, PERMIT, { capacity: Infinity, ttlMs: HOLD_MS });

/** An embedded store shows a backup what has been removed, so there it is never in the way. */
export const isHeldForBackup = async (backend: Backend): Promise<boolean> =>
  backend.distributed && isPermitHeld(backend, PERMIT, 2 * HOLD_MS);

export async function untilNoBackup(backend: Backend): Promise<void> {
  while (await isHeldForBackup(backend))
    await new Promise<void>((resolve) => backend.clock.after(backend.pollMs, resolve));
}
