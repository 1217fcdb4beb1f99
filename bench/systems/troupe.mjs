import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { agent, tool, executor, forEach, open as openTroupe, workflow } from "../../dist/packages/troupe/index.js";
import { LOOK_UP, startModel } from "../agent/job.mjs";
import { digest, entry, increment, sum } from "../work.mjs";

/** Sends an executor its own messages until it gives something that is no object. */
export const loop = (step, options) =>
  workflow(step.id, options)
    .start(step)
    .edge(step, step, { when: (message) => typeof message === "object" })
    .build({ output: step });

function countOn({ n, until }) {
  const next = increment(n);
  return next < until ? { n: next, until } : next;
}

export const programs = {
  count: (options) => loop(executor({ id: "count", execute: countOn }), options),
  pureCount: () => loop(executor({ id: "count", pure: true, execute: countOn })),

  fan(options) {
    const each = forEach({ id: "each", worker: executor({ id: "increment", execute: increment }) });
    return workflow("fan", options)
      .start(each)
      .edge(each, executor({ id: "sum", execute: sum }))
      .build();
  },

  history: (place) =>
    loop(
      executor({
        id: "append",
        place,
        state: () => ({ list: [] }),
        execute({ n, until, keep }, { state: { list } }) {
          if (list.push(entry(n)) > keep) list.shift();
          const next = increment(n);
          return next < until ? { n: next, until, keep } : digest(list);
        },
      }),
    ),
};

async function openAgent(place) {
  const [{ z }, model] = await Promise.all([import("zod"), startModel()]);
  const lookUp = tool({ ...LOOK_UP, input: z.object({ order: z.string() }) });
  const graph = workflow("agent")
    .start(agent({ id: "helper", model: "local/bench", tools: [lookUp] }))
    .build();
  const heard = new Map();
  const tokens = ({ runId, delta }) => void heard.set(runId, (heard.get(runId) ?? "") + delta);
  const troupe = await openTroupe({ ...place, localUrl: model.url, tokens });
  await troupe.host(graph);
  return {
    async run(prompt) {
      const run = await troupe.start(graph, prompt);
      const result = [await run.output(), heard.get(run.id)];
      heard.delete(run.id);
      return result;
    },
    close: () => troupe.close().then(model.stop),
  };
}

async function openCounter(place, pure) {
  const execute = (_, { state }) => (state.total = increment(state.total));
  const counter = executor({ id: "counter", pure, key: (key) => key, state: () => ({ total: 0 }), execute });
  const troupe = await openTroupe(place);
  await troupe.host(counter);
  return { run: (key) => troupe.call(counter, key), close: () => troupe.close() };
}

/** With `observed`, it counts metrics, and traces every run to a collector in another process. */
export async function open(program, { folder, url }, { observed = false } = {}) {
  const place = url ? { nats: url } : { data: folder };
  if (program === "agent") return openAgent(place);
  if (program === "counter" || program === "pureCounter") return openCounter(place, program === "pureCounter");

  const graph = programs[program]();
  const collector = observed ? fork(new URL("../servers/collector.mjs", import.meta.url)) : undefined;
  const telemetry = collector && { http: 0, tracing: { endpoint: (await once(collector, "message"))[0] } };
  const troupe = await openTroupe({ ...place, ...telemetry });
  if (url) await troupe.host(graph);
  return {
    run: async (input) => (await troupe.start(graph, input)).output(),
    close: () => troupe.close().then(() => collector?.disconnect()),
  };
}

async function rowBytes(path) {
  const { open } = await import("lmdb");
  const db = open({ path, encoding: "binary", keyEncoding: "binary", readOnly: true });
  const bytes = sum([...db.getRange().map(({ key, value }) => key.length + value.length)]);
  await db.close();
  return bytes;
}

/** The padding that a namespace keeps once, so that it can be pruned when it is full. The embedded store's is a file apart. */
async function reserveBytes(streams, { name, subjects: [all] }) {
  const { state } = await streams.info(name, { subjects_filter: all.replace(/>$/, "=reserve.*") });
  const pieces = Object.keys(state.subjects ?? {}).map((subject) =>
    streams.getMessage(name, { last_by_subj: subject }),
  );
  return sum((await Promise.all(pieces)).map(({ data }) => data.length));
}

/** Every stream on the server, the object store's included. */
async function streamBytes(url) {
  const { connect } = await import("nats");
  const connection = await connect({ servers: url });
  let bytes = 0;
  const { streams } = await connection.jetstreamManager();
  for await (const { state, config } of streams.list()) bytes += state.bytes - (await reserveBytes(streams, config));
  await connection.close();
  return bytes;
}

export const storedBytes = ({ folder, url }) => (url ? streamBytes(url) : rowBytes(join(folder, "store.mdb")));
