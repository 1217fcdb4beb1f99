// The size is the length of one run, or the number of requests to it.
import { equal, ok } from "node:assert/strict";
import { diffRuns, executor, forEach, open, workflow } from "../../../dist/packages/troupe/index.js";
import { handler, range, text, times } from "../programs.mjs";

/** A batch makes a long history in little time. The run then waits, with state. */
function longGraph() {
  const worker = executor({ id: "step", execute: (_, ctx) => ctx.step("draw", () => text(100).length) });
  const each = forEach({ id: "each", worker, concurrency: 50 });
  const count = executor({ id: "count", state: () => 0, execute: ({ length }, ctx) => (ctx.state = length) });
  const wait = executor({ id: "wait", execute: async (length, ctx) => (await ctx.ask("Done?"), length) });
  return workflow("long").start(each).edge(each, count).edge(count, wait).build();
}

const onLongRun = (covers, work) => ({
  size: 150,
  covers,
  async prepare({ troupe, size }) {
    const graph = longGraph();
    await troupe.host(graph);
    const run = await troupe.start(graph, range(size), { source: "bench" });
    const { seq } = await run.settled();
    return () => work({ troupe, graph, run, size, seq });
  },
});

/** Its handler takes one signal at a time, until it has had as many as its input says. */
function listener() {
  const execute = async ([had, wanted], ctx) => (
    await ctx.receive("tick"),
    had + 1 < wanted ? [had + 1, wanted] : wanted
  );
  const listen = executor({ id: "listen", execute });
  return workflow("listener").start(listen).edge(listen, listen, { when: Array.isArray }).build({ output: listen });
}

const signalRow = (size, covers, send) => ({
  size,
  covers,
  async prepare({ troupe, size }) {
    const graph = listener();
    await troupe.host(graph);
    const run = await troupe.start(graph, [0, size]);
    return async () => {
      await send({ troupe, graph, run, size });
      equal(await run.output(), size);
    };
  },
});

export const runRows = {
  status: onLongRun(["run.status", "run.state", "run.source", "run.graph"], async ({ run, size }) => {
    await times(5, async () => {
      equal((await run.status()).questions.length, 1);
      equal(await run.state("count"), size);
      equal(await run.source(), "bench");
      equal((await run.graph()).name, "long");
    });
  }),
  history: onLongRun(["run.history"], ({ run, seq }) => times(5, async () => ok((await run.history()).length >= seq))),
  "history-pages": onLongRun([], async ({ run, seq }) => {
    for (let from = 1; from <= seq; from += 50) equal((await run.history({ from, limit: 50 }))[0].seq, from);
  }),
  events: onLongRun(["run.events"], ({ run, seq }) =>
    times(5, async () => {
      for await (const event of run.events()) if (event.seq === seq) break;
    }),
  ),
  inspect: onLongRun(["run.inspect"], ({ run, seq }) =>
    times(5, async () => equal((await run.inspect(seq >> 1)).seq, seq >> 1)),
  ),
  fork: onLongRun(["run.fork"], async ({ run, seq }) => {
    equal((await (await run.fork({ at: seq >> 1 })).settled()).questions.length, 1);
  }),
  diff: onLongRun([], async ({ run }) => equal((await diffRuns(run, run)).differences.length, 0)),
  replay: onLongRun(["run.replay"], async ({ run, graph }) => ok((await run.replay(graph)).ok)),
  export: onLongRun(["run.export", "troupe.import"], async ({ run }) => {
    const other = await open({ data: ":memory:" });
    equal((await other.import(await run.export())).id, run.id);
    await other.close();
  }),
  pause: {
    size: 15,
    covers: ["run.pause", "run.resume"],
    async prepare({ troupe, size }) {
      const graph = handler((_, ctx) => ctx.ask("Done?"));
      await troupe.host(graph);
      const run = await troupe.start(graph);
      await run.settled();
      return () => times(size, () => run.pause().then(() => run.resume()));
    },
  },
  // A run moves its senders' ids to the store in sixty-fours, so both sizes must be well past that.
  signal: signalRow(130, ["run.signal"], ({ run, size }) => times(size, (n) => run.signal("tick", n, { id: `s${n}` }))),
  "signal-burst": signalRow(30, [], ({ run, size }) => Promise.all(range(size).map((n) => run.signal("tick", n)))),
  deliver: signalRow(130, ["troupe.deliver"], ({ troupe, graph, run, size }) =>
    times(size, (n) => troupe.deliver(graph, { run: run.id, input: [0, size], signal: "tick", id: `s${n}` })),
  ),
};
