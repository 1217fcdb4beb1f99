import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { ROOT, start } from "./processes.ts";
import { newStore, temporaryFolder } from "./stores.ts";

/** A store, a client that hosts nothing, real node processes for a fixture's workflows, and what they do outside. */
export async function newWorld(backend, fixture: string, extra = {}) {
  const store = newStore(backend);
  const outside = temporaryFolder();
  const troupe = await store.client(extra);
  const nodes = new Map();
  let started = 0;

  const marks = () =>
    existsSync(join(outside, "marks")) ? readFileSync(join(outside, "marks"), "utf8").split("\n").slice(0, -1) : [];

  async function startNode(options = {}, env = {}) {
    const name = `node-${++started}`;
    const args = [
      join(ROOT, "test/fixtures", fixture),
      JSON.stringify({ ...store.options, ...extra, name, ...options }),
    ];
    const node = start(process.execPath, [join(ROOT, "test/fixtures/node.mjs"), ...args], { env });
    nodes.set(name, node);
    await node.printed("ready");
    return Object.assign(node, { name });
  }

  async function killAll() {
    await Promise.all([...nodes.values()].map((node) => node.kill()));
    nodes.clear();
  }

  return {
    store,
    troupe,
    nodes,
    marks,
    startNode,
    killAll,
    /** SIGKILL, and a new process. */
    restart: async () => (await killAll(), startNode()),
    start: (workflow, input?, options = {}) =>
      troupe.start(workflow, input, { params: { outside }, detach: true, ...options }),
    marked: (line) => expect.poll(marks).toContain(line),
    openGate: (name) => writeFileSync(join(outside, name), ""),
  };
}

/** Waits for a run's first stored event that has these fields. */
export async function eventOf(run, fields) {
  for await (const event of run.events()) {
    if (Object.entries(fields).every(([name, value]) => event[name] === value)) return event;
  }
  throw new Error(`The run ended without the event ${JSON.stringify(fields)}.`);
}

export const eventsOf = async (run, type) => (await run.history()).filter((event) => event.type === type);
