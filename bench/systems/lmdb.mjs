// The floor of the embedded store: synced conditional appends, with no runtime around them.
import { join } from "node:path";
import { open as openLmdb } from "lmdb";
import { increment } from "../work.mjs";

export function open(_program, { folder }) {
  // Without overlapping, a write resolves only once it is on disk.
  const db = openLmdb({ path: join(folder, "floor.mdb"), overlappingSync: false });
  let runs = 0;
  return {
    async run({ n, until }) {
      const run = runs++;
      while (n < until) {
        n = increment(n);
        const key = [run, n];
        if (!(await db.ifNoExists(key, () => db.put(key, { n, until })))) throw new Error("An append was refused.");
      }
      return db.get([run, until]).n;
    },
    close: () => db.close(),
  };
}
