import { equal } from "node:assert/strict";
import { setMaxListeners } from "node:events";
import { join } from "node:path";
import { Annotation, DeltaChannel, END, Send, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import Database from "better-sqlite3";
import { digest, entry, increment, sum } from "../work.mjs";

// A fan-out adds an abort listener for each item, and the warnings would be timed too.
setMaxListeners(0);

const [NORMAL, FULL] = [1, 2];
const fileIn = (folder) => join(folder, "checkpoints.sqlite");

const loop = (channels, step) =>
  new StateGraph(Annotation.Root({ n: Annotation(), until: Annotation(), ...channels }))
    .addNode("step", step)
    .addEdge(START, "step")
    .addConditionalEdges("step", ({ n, until }) => (n < until ? "step" : END), ["step", END]);

const append = (list, { item, keep }) => [...list, item].slice(-keep);

/** Each gives a graph, and how to read its result from the last state. */
const programs = {
  count: () => ({ graph: loop({}, ({ n }) => ({ n: increment(n) })), result: ({ n }) => n }),

  fan() {
    const results = Annotation({ reducer: (all, some) => all.concat(some), default: () => [] });
    const graph = new StateGraph(Annotation.Root({ items: Annotation(), results, total: Annotation() }))
      .addNode("increment", ({ item }) => ({ results: [increment(item)] }))
      .addNode("sum", (state) => ({ total: sum(state.results) }))
      .addConditionalEdges(START, ({ items }) => items.map((item) => new Send("increment", { item })), ["increment"])
      .addEdge("increment", "sum")
      .addEdge("sum", END);
    return { graph, input: (items) => ({ items }), result: ({ total }) => total };
  },

  history({ delta }) {
    const list = delta
      ? new DeltaChannel((all, writes) => writes.reduce(append, all), { initialValueFactory: () => [] })
      : Annotation({ reducer: append, default: () => [] });
    const step = ({ n, keep }) => ({ n: increment(n), list: { item: entry(n), keep } });
    return { graph: loop({ keep: Annotation(), list }, step), result: (state) => digest(state.list) };
  },
};

export function open(program, { folder }, { synced = false, delta = false } = {}) {
  const { graph, input = (value) => value, result } = programs[program]({ delta });
  const checkpointer = SqliteSaver.fromConnString(fileIn(folder));
  if (synced) checkpointer.db.pragma("synchronous = FULL");
  const compiled = graph.compile({ checkpointer });
  let runs = 0;
  return {
    async run(value) {
      // "sync" stores each step before the next begins.
      const config = { configurable: { thread_id: `run-${runs++}` }, durability: "sync", recursionLimit: 1e9 };
      return result(await compiled.invoke(input(value), config));
    },
    close() {
      equal(checkpointer.db.pragma("synchronous", { simple: true }), synced ? FULL : NORMAL);
      checkpointer.db.close();
    },
  };
}

/** Every column of every row, without indexes or free pages. */
export function storedBytes({ folder }) {
  const db = new Database(fileIn(folder), { readonly: true });
  const tables = db.prepare("select name from sqlite_master where type = 'table'").pluck().all();
  const columns = tables.flatMap((table) => db.pragma(`table_info("${table}")`).map(({ name }) => [table, name]));
  const bytesOf = ([table, column]) => db.prepare(`select total(octet_length("${column}")) from "${table}"`);
  const bytes = sum(columns.map((column) => bytesOf(column).pluck().get()));
  db.close();
  return bytes;
}
