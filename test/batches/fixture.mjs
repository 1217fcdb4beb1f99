import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { executor, forEach, workflow } from "troupe";

/**
 * One row in a hundred fails until the file `mended` exists in the folder. A row that is among `gates` lasts until the
 * file `open-ROW` does, and holds up those after it. Each call adds a line to `calls`.
 */
const check = executor({
  id: "check",
  execute: (row, ctx) =>
    ctx.step("call", async ({ key, signal }) => {
      const { folder, gates = [] } = ctx.params;
      for (const gate of gates.filter((gate) => gate <= row)) {
        if (!existsSync(join(folder, `open-${gate}`))) console.error(`held at ${gate}`);
        while (!existsSync(join(folder, `open-${gate}`))) await delay(10, undefined, { signal });
      }
      appendFileSync(join(folder, "calls"), `${row} ${key}\n`);
      ctx.charge({ calls: 1 });
      if (row % 100 === 7 && !existsSync(join(folder, "mended"))) throw new Error("The service is down.");
      return row;
    }),
});

const list = executor({ id: "list", execute: (count) => Array.from({ length: count }, (_, row) => row) });
const rows = forEach({ id: "rows", worker: check, concurrency: 16, onError: "finish" });
const sum = executor({ id: "sum", execute: (results) => results.reduce((total, each) => total + each, 0) });

export default workflow("nightly").start(list).edge(list, rows).edge(rows, sum).build();
