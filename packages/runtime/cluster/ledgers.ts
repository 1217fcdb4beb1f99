import { type Backend, decodeRecord } from "#core";

/** A limit, or each key of one, has a register with its ledger. It is removed once it says no more than an absent one. */
export const LEDGER_PREFIX = "limit-";

export interface Share {
  node: string;
  held: number;
  wanted: number;
  at: number;
}

export interface Ledger {
  /** In the order in which they are served. */
  shares: Share[];
  /** Of a rate: how many were granted, and when that lapses. */
  starts: [until: number, count: number][];
}

/** A node that is held up keeps its permits for ten minutes without renewing them. */
const LONGEST_SILENCE_MS = 15 * 60_000;

export const decodeLedger = (bytes: Uint8Array): Ledger => decodeRecord<Ledger>(bytes, "A limit", "shares");

/** Gives false if it still counts. */
export async function removeIfLapsed({ registers, clock }: Backend, name: string): Promise<boolean> {
  const stored = await registers.read(name);
  if (!stored) return true;
  const [{ shares, starts }, now] = [decodeLedger(stored.bytes), clock.now()];
  if (starts.some(([until]) => until > now) || shares.some(({ at }) => now - at < LONGEST_SILENCE_MS)) return false;
  await registers.remove(name, stored.position);
  return true;
}
