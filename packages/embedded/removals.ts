import { decodeRecord, encodeRecord, type Position } from "#core";
import type { Database, Key } from "./database.ts";

const REMOVALS: Key = ["removals"];

/** What is remembered of the journals and registers that have been removed. */
interface Removals {
  /** The last position that any of them had. New ones begin after it, so that no name has a position twice. */
  floor: Position;
  /** How many journals have been removed, which tells whether a wipe is owed. */
  journals: number;
}

const NONE: Removals = { floor: 0, journals: 0 };

export function removalsIn(db: Database): Removals {
  const stored = db.get(REMOVALS);
  return stored ? decodeRecord<Removals>(stored, "The count of removed runs", "floor") : NONE;
}

/** Inside a write. */
export function noteRemoval(db: Database, last: Position, kind: "journal" | "register"): void {
  const { floor, journals } = removalsIn(db);
  const next = { floor: Math.max(floor, last), journals: journals + Number(kind === "journal") };
  db.put(REMOVALS, encodeRecord<Removals>(next));
}
