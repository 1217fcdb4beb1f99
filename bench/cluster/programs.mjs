// The graphs of the cluster workloads. Clients and nodes build the same ones.
import { setTimeout as delay } from "node:timers/promises";
import { agent, executor, forEach, workflow } from "../../dist/packages/troupe/index.js";
import { loop, programs as plain } from "../systems/troupe.mjs";
import { increment } from "../work.mjs";

const IO_MS = 250;
const TICK_MS = 20;
const NAP_MS = 1500;
export const AGENT_LIMIT = 20;
export const DAY_MS = 86_400_000;
export const WORKER = { labels: { role: "worker" } };

/** How many steps wait on I/O in this process, and the most that ever did. */
export const inFlight = { now: 0, most: 0 };

/** The tenants whose runs have had a turn at the limit of `queued`, in order. */
export const served = [];

async function slowIncrement(n) {
  inFlight.most = Math.max(inFlight.most, ++inFlight.now);
  await delay(IO_MS);
  inFlight.now--;
  return increment(n);
}

const fetcher = () => executor({ id: "fetch", execute: (n, ctx) => ctx.step("fetch", () => slowIncrement(n)) });
const alone = (only, options) => workflow(only.id, options).start(only).build();

async function tick({ n, until }) {
  await delay(TICK_MS);
  const next = increment(n);
  return next < until ? { n: next, until } : next;
}

async function park(n, ctx) {
  increment(n);
  if (n % 2 === 1) return n + (await ctx.ask(`What is to be added to ${n}?`));
  await ctx.sleep(DAY_MS);
  return n;
}

/** Waits long enough to be parked, and then asks. */
async function nap(n, ctx) {
  await ctx.sleep(NAP_MS);
  return n + (await ctx.ask(`What is to be added to ${n}?`));
}

/** A chain that counts its steps in its state too, and ends with that count. */
function tally({ name, onStep = () => undefined }) {
  async function execute({ n, until }, { state }) {
    await onStep(n);
    state.steps++;
    return n + 1 < until ? { n: n + 1, until } : state.steps;
  }
  return loop(executor({ id: name, state: () => ({ steps: 0 }), execute }));
}

export const programs = {
  count: plain.count,
  fan: plain.fan,
  tally,
  nap: (options) => alone(executor({ id: "nap", execute: nap }), options),
  fetchOne: () => alone(fetcher()),
  fetchAll: () => alone(forEach({ id: "each", worker: fetcher() })),
  agents: () => alone(agent({ id: "helper", model: "local/slow", concurrency: AGENT_LIMIT })),
  ticks: () => loop(executor({ id: "tick", execute: tick })),
  // State keeps the steps on one worker. Without it they alternate, and a kill can miss them.
  remoteTicks: () => loop(executor({ id: "remote-tick", place: WORKER, state: () => ({}), execute: tick })),
  remoteHistory: () => plain.history(WORKER),
  park: () => alone(executor({ id: "park", execute: park })),
  queued: () =>
    alone(executor({ id: "queued", concurrency: 1, execute: (tenant) => delay(IO_MS, served.push(tenant)) })),
  counter: () =>
    executor({
      id: "counter",
      key: ({ key }) => key,
      state: () => ({ total: 0 }),
      execute: (_message, { state }) => (state.total = increment(state.total)),
    }),
};
