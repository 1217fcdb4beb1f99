import { join } from "node:path";
import { executor, forEach, open as openTroupe, workflow } from "../../dist/packages/troupe/index.js";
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

export async function open(program, { folder, url }) {
  const graph = programs[program]();
  const troupe = await openTroupe(url ? { nats: url } : { data: folder });
  if (url) await troupe.host(graph);
  return { run: async (input) => (await troupe.start(graph, input)).output(), close: () => troupe.close() };
}

async function rowBytes(path) {
  const { open } = await import("lmdb");
  const db = open({ path, encoding: "binary", keyEncoding: "binary", readOnly: true });
  const bytes = sum([...db.getRange().map(({ key, value }) => key.length + value.length)]);
  await db.close();
  return bytes;
}

/** Every stream on the server, the object store's included. */
async function streamBytes(url) {
  const { connect } = await import("nats");
  const connection = await connect({ servers: url });
  let bytes = 0;
  for await (const { state } of (await connection.jetstreamManager()).streams.list()) bytes += state.bytes;
  await connection.close();
  return bytes;
}

export const storedBytes = ({ folder, url }) => (url ? streamBytes(url) : rowBytes(join(folder, "store.mdb")));
