// The size is the number of runs in the store.
import { equal, ok } from "node:assert/strict";
import { Readable } from "node:stream";
import { executor, interval, open, storage, sweep, workflow } from "../../../dist/packages/troupe/index.js";
import { handler, inTwenties, range, times } from "../programs.mjs";

const echo = () => handler((message) => message);

/** Fills the store with runs that have gone as far as they can. */
async function fill(troupe, graph, size, optionsOf = () => ({})) {
  await troupe.host(graph);
  await inTwenties(size, async (n) => (await troupe.start(graph, n, { id: `r${n}`, ...optionsOf(n) })).settled());
}

export const storeRows = {
  start: {
    size: 50,
    covers: ["troupe.start", "run.output", "run.result"],
    async prepare({ troupe, size }) {
      const graph = echo();
      await troupe.host(graph);
      return () => Promise.all(range(size).map(async (n) => equal(await (await troupe.start(graph, n)).output(), n)));
    },
  },
  backlog: {
    size: 60,
    covers: ["troupe.host"],
    async prepare({ troupe, size }) {
      const graph = echo();
      await inTwenties(size, (n) => troupe.start(graph, n, { id: `r${n}`, detach: true }));
      return async () => {
        await troupe.host(graph);
        await inTwenties(size, async (n) => equal(await troupe.run(`r${n}`).output(), n));
      };
    },
  },
  runs: {
    size: 40,
    covers: ["troupe.runs"],
    async prepare({ troupe, size }) {
      await fill(troupe, echo(), size);
      return () => times(10, async () => equal((await troupe.runs()).length, size));
    },
  },
  "runs-by-tag": {
    size: 40,
    covers: ["troupe.count", "troupe.counts", "ctx.tag"],
    async prepare({ troupe, size }) {
      const graph = handler((n, ctx) => ctx.tag({ customer: `c${n >> 1}` }));
      await fill(troupe, graph, size);
      return () =>
        times(size >> 1, async (n) => {
          const tags = { customer: `c${n}` };
          equal((await troupe.runs({ tags })).length, 2);
          equal(await troupe.count({ tags }), 2);
          equal((await troupe.counts({ tags })).handler.done, 2);
        });
    },
  },
  "runs-pages": {
    size: 40,
    async prepare({ troupe, size }) {
      await fill(troupe, echo(), size);
      const pageAfter = (after) => troupe.runs({ status: "done", limit: 4, after });
      return async () => {
        let count = 0;
        for (let page = await pageAfter(); page.length > 0; page = await pageAfter(page.at(-1).id))
          count += page.length;
        equal(count, size);
      };
    },
  },
  retry: {
    size: 25,
    covers: ["run.retry"],
    async prepare({ troupe, size }) {
      let isMended = false;
      await fill(
        troupe,
        handler((n) => (isMended ? n : Promise.reject(new Error("Down.")))),
        size,
      );
      isMended = true;
      return () =>
        inTwenties(size, async (n) => {
          await troupe.run(`r${n}`).retry();
          equal(await troupe.run(`r${n}`).output(), n);
        });
    },
  },
  cancel: {
    size: 25,
    covers: ["run.cancel", "run.settled"],
    async prepare({ troupe, size }) {
      await fill(
        troupe,
        handler((n, ctx) => ctx.ask(n)),
        size,
      );
      return async () => {
        await inTwenties(size, (n) => troupe.run(`r${n}`).cancel());
        equal((await troupe.runs({ status: "cancelled" })).length, size);
      };
    },
  },
  prune: {
    size: 40,
    covers: ["troupe.prune"],
    async prepare({ troupe, size }) {
      await fill(troupe, echo(), size);
      return async () => {
        await troupe.prune({ olderThanMs: 0 });
        equal((await troupe.runs()).length, 0);
      };
    },
  },
  erase: {
    size: 40,
    covers: ["troupe.erase"],
    async prepare({ troupe, size }) {
      await fill(troupe, echo(), size, () => ({ tags: { customer: "one" } }));
      return async () => equal((await troupe.erase({ tags: { customer: "one" } })).erased.length, size);
    },
  },
  "erase-each": {
    size: 4,
    covers: ["run.erase"],
    async prepare({ troupe, size }) {
      await fill(troupe, echo(), 10 * size);
      return async () => {
        await times(size, (n) => troupe.run(`r${n}`).erase());
        equal(await troupe.count(), 9 * size);
      };
    },
  },
  backup: {
    size: 40,
    covers: ["troupe.backup"],
    async prepare({ troupe, size }) {
      await fill(troupe, echo(), size);
      return async () => equal((await troupe.backup(new WritableStream())).runs, size);
    },
  },
  restore: {
    size: 40,
    covers: ["troupe.restore"],
    async prepare({ troupe, size }) {
      const [source, chunks] = [await open({ data: ":memory:" }), []];
      await fill(source, echo(), size);
      await source.backup(new WritableStream({ write: (chunk) => void chunks.push(chunk) }));
      await source.close();
      return async () => equal((await troupe.restore(Readable.from(chunks))).runs, size);
    },
  },
  close: {
    size: 30,
    covers: ["troupe.close"],
    async prepare({ troupe, size }) {
      const graph = handler((_, ctx) => ctx.step("work", () => (started(), new Promise(() => undefined))));
      let [left, started] = [size];
      const allAtWork = new Promise((resolve) => (started = () => --left || resolve()));
      await troupe.host(graph);
      await inTwenties(size, () => troupe.start(graph));
      await allAtWork;
      return () => troupe.close({ graceMs: 0 });
    },
  },
  sweep: {
    size: 15,
    async prepare({ troupe, size }) {
      await fill(
        troupe,
        handler((_, ctx) => ctx.params.n),
        1,
      );
      return async () => equal((await sweep(troupe, "r0", { at: 2, vary: { n: range(size) } })).variants.length, size);
    },
  },
  triggers: {
    size: 4,
    covers: ["troupe.triggers"],
    async prepare({ troupe, size }) {
      const [first, daily] = [executor({ id: "first", execute() {} }), interval({ everyMs: 86_400_000 })];
      return async () => {
        await troupe.host(...range(size).map((n) => workflow(`w${n}`).start(first).trigger(daily).build()));
        equal((await troupe.triggers()).length, size);
      };
    },
  },
  permit: {
    size: 40,
    covers: ["troupe.permit"],
    prepare:
      ({ troupe, size }) =>
      () =>
        times(size, async () => (await troupe.permit("one", { ttlMs: 60_000 })).release()),
  },
  storage: {
    size: 60,
    prepare:
      ({ troupe, size }) =>
      () =>
        inTwenties(size, async (n) => {
          await troupe.service(storage).update(`v${n}`, () => n + 1);
          ok(await troupe.service(storage).read(`v${n}`));
        }),
  },
};
