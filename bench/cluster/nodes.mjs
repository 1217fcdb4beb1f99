// Starts node processes, and reads from a run's history which of them did what.
import { fork } from "node:child_process";
import { once } from "node:events";
import { until } from "./timing.mjs";

const alive = new Set();

/** `options` are those of `open`, and `workflowOptions` are given to the programs. `ask` makes one of node.mjs's requests, one at a time. */
export async function startNode({ url, folder }, name, hosts, options = {}, workflowOptions = undefined) {
  const store = url ? { nats: url } : { data: folder };
  const argument = JSON.stringify({
    hosts,
    workflowOptions,
    options: { ...store, name, logLevel: "warn", ...options },
  });
  const child = fork(new URL("node.mjs", import.meta.url), [argument], { execArgv: ["--expose-gc"] });
  child.on("exit", (code, signal) => {
    if (alive.has(node)) throw new Error(`The node "${name}" ended with ${signal ?? code}.`);
  });
  const reply = async () => (await once(child, "message"))[0].value;
  const node = {
    name,
    ask(request, argument) {
      child.send({ request, argument });
      return reply();
    },
    async kill() {
      alive.delete(node);
      if (child.kill("SIGKILL")) await once(child, "exit");
    },
    async stop() {
      await node.ask("close");
      await node.kill();
    },
  };
  alive.add(node);
  await reply();
  return node;
}

export const killNodes = () => Promise.all([...alive].map((node) => node.kill()));

/** Waits until the nodes have said, since this call, that they hold no run in memory. */
export function untilIdle(client) {
  const since = Date.now();
  return until(async () => {
    const nodes = await client.nodes();
    return nodes.length > 0 && nodes.every(({ runs, seenAt }) => runs === 0 && seenAt > since);
  });
}

export const nodesOf = (history, type) => history.filter((event) => event.type === type).map(({ node }) => node);

/** Starts a run while only one node is up, and waits until that one owns it. */
export async function startOwned(client, graph, input) {
  const run = await client.start(graph, input);
  await until(async () => nodesOf(await run.history(), "run.claimed").length > 0);
  return run;
}
