import { ensure, type JournalRecord, type Remains, type SweepOptions } from "#core";
import type { CommandQueue } from "./command-queue.ts";
import type { Database, Key } from "./database.ts";
import { noteRemoval } from "./removals.ts";
import { unlessDamaged } from "./rows.ts";
import { endOf } from "./storage.ts";

/** Each row goes in a write of its own, so that they need not all share a commit on a disk that is nearly full. */
export async function sweep(
  db: Database,
  commands: CommandQueue,
  all: readonly Remains[],
  { onDiscard }: SweepOptions = {},
): Promise<void> {
  const isBuried = ({ run, end }: Remains) => endOf(db, run) === end;
  db.refresh();
  const runs = new Map(all.filter(isBuried).map((remains) => [remains.run, remains]));
  const rows = new Map<string, Key[]>();
  const rowsOf = (run: string) => ensure(rows, run, () => []);

  const queued = commands.remainsOf(new Set(runs.keys()));
  const discarded: Uint8Array[] = [];
  for (const { run, key, command } of queued) {
    const remains = runs.get(run);
    if (!remains || !isBuried(remains) || (command && remains.keepsCommands)) continue;
    rowsOf(run).push(key);
    if (command) discarded.push(command);
  }
  for (const command of discarded) await onDiscard?.(command);

  db.refresh();
  const withReceipts = new Set([...runs.keys()].filter((run) => db.last(["receipt", run])));
  const expiries =
    withReceipts.size > 0 ? db.findKeys(["receipt-expiry"], (key) => withReceipts.has(String(key[2]))) : [];
  for (const key of expiries) rowsOf(String(key[2])).push(key);

  const writes = [...runs.values()].flatMap((remains) => {
    const { run, checkpoints, registers } = remains;
    const prefixes: Key[] = [["blob", run], ["receipt", run], ...checkpoints.map((name): Key => ["checkpoint", name])];
    const values = registers.map((name): Key => ["register", name]).filter((key) => db.has(key));
    return [...rowsOf(run), ...prefixes.flatMap((prefix) => db.keys(prefix)), ...values].map((key) =>
      db.write(() => isBuried(remains) && remove(db, key)),
    );
  });
  await Promise.all(writes);
}

function remove(db: Database, key: Key): void {
  const register = key[0] === "register" && db.get(key);
  if (register)
    noteRemoval(db, unlessDamaged<JournalRecord>(register, "A register", "position")?.position ?? 0, "register");
  db.remove(key);
}
