// The size is the number of items in one `forEach`.
import { equal } from "node:assert/strict";
import { executor, forEach } from "../../../dist/packages/troupe/index.js";
import { alone, range, times } from "../programs.mjs";

const worker = (execute, options) => executor({ id: "worker", execute, ...options });
const same = (item) => item;
const failEveryOther = (item) => (item % 2 === 0 ? item : Promise.reject(new Error(`Item ${item} is odd.`)));

/** `steer` is what is done to the run between its start and its end. */
const batchRow = (size, options, { covers, start, steer, done = 1 } = {}) => ({
  size,
  covers,
  async prepare({ troupe, size }) {
    const graph = alone(forEach({ id: "each", ...options }));
    await troupe.host(graph);
    return async () => {
      const run = await troupe.start(graph, range(size), start);
      await steer?.(run, size);
      equal((await run.result()).progress.each.done, Math.ceil(done * size));
    };
  },
});

const asking = { worker: worker((item, ctx) => ctx.ask(item, { timeoutMs: 3_600_000 })) };

const listening = { worker: worker((_, ctx) => ctx.receive("go")) };

const cancel = (run) => run.settled().then(() => run.cancel());

async function answerAll(run) {
  for (const { id, question } of (await run.settled()).questions) await run.answer(id, question);
}

/** The runs whose items no longer fail. */
const mended = new Set();

const paying = worker((item, ctx) =>
  ctx.step("pay", async () => {
    await ctx.reserve({ coins: 1 });
    ctx.charge({ coins: 1 });
    return item;
  }),
);

export const batchRows = {
  batch: batchRow(300, { worker: worker(same) }, { covers: ["ctx.callEach"] }),
  "batch-finish": batchRow(200, { worker: worker(failEveryOther), onError: "finish", concurrency: 50 }, { done: 0.5 }),
  "batch-collect": batchRow(200, { worker: worker(failEveryOther), onError: "collect" }, { done: 0.5 }),
  "batch-retry": batchRow(
    200,
    { worker: worker((item, ctx) => (mended.has(ctx.runId) ? item : failEveryOther(item))), onError: "finish" },
    { steer: (run) => run.result().then(() => (mended.add(run.id), run.retry())) },
  ),
  "batch-workflows": batchRow(200, { worker: alone(worker(same)) }),
  "batch-limit": batchRow(150, { worker: worker(same, { concurrency: 20 }) }),
  "batch-rate": batchRow(150, { worker: worker(same, { rate: { count: 100, perMs: 10 } }) }),
  "batch-sleeps": batchRow(
    150,
    { worker: worker((item, ctx) => ctx.sleep(item % 50)) },
    { steer: (run) => run.settled() },
  ),
  // A reservation costs by the number of others that are held, which the nodes' slots bound.
  "batch-budget": batchRow(
    60,
    { worker: paying, concurrency: 50 },
    { covers: ["ctx.reserve"], start: { budget: { coins: 1e9 } } },
  ),
  "batch-state": batchRow(40, { worker: worker((_, ctx) => ++ctx.state, { state: () => 0 }) }),
  "batch-actors": batchRow(40, { worker: worker(same, { key: (item) => `k${item % 10}` }) }),
  "batch-cancel": batchRow(150, asking, { steer: cancel, done: 0 }),
  "batch-cancel-signals": batchRow(150, listening, { steer: cancel, done: 0 }),
  "batch-answers": batchRow(30, asking, { covers: ["ctx.ask", "run.answer"], steer: answerAll }),
  "batch-signals": batchRow(30, listening, {
    steer: (run, size) => run.settled().then(() => times(size, () => run.signal("go"))),
  }),
};
