// Three servers and three nodes, with a proxy on every link, and the faults that can be done to them.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, closeSync, openSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { startNatsCluster } from "../scripts/nats-cluster.mjs";
import { startDeployedCluster } from "../scripts/nats-deployed.mjs";
import { NODES, SERVERS } from "./plan.mjs";
import { fenceSpoiler, startProxy } from "./proxy.mjs";

const NODE_PROGRAM = fileURLToPath(new URL("node.mjs", import.meta.url));

/** Servers advertise no address to clients and a dead one to each other, or both would reconnect around a cut. */
async function startServers(folder, deploy) {
  const routes = [];
  const deadEnd = createServer((socket) => socket.on("error", () => undefined).resume());
  await once(deadEnd.listen(0, "127.0.0.1"), "listening");
  const advertised = `127.0.0.1:${deadEnd.address().port}`;
  const wiring = {
    async route(from, to, port) {
      const proxy = await startProxy(port);
      routes.push({ ends: [from, to], proxy });
      return proxy.port;
    },
    onLog: (text, index) => appendFileSync(join(folder, `s${index}.log`), text),
  };
  const cluster = await (deploy
    ? startDeployedCluster({ ...wiring, args: ["--cluster_advertise", advertised] })
    : startNatsCluster({ ...wiring, size: SERVERS, cluster: `no_advertise: true, advertise: "${advertised}"` }));
  return {
    ...cluster,
    routesOf: (index) => routes.filter(({ ends }) => ends.includes(index)).map(({ proxy }) => proxy),
    async stop() {
      await cluster.stop();
      deadEnd.close();
      for (const { proxy } of routes) proxy.close();
    },
  };
}

/** A node's place. Each process that fills it has a file of its own, so that a torn line spoils no other. */
class NodeHost {
  #lives = 0;
  #child;

  constructor(name, folder, links, access, onCrash) {
    Object.assign(this, { name, folder, links, access, onCrash });
  }

  /** Resolves when the node takes work, or has exited. */
  start() {
    const records = join(this.folder, `${this.name}-${++this.#lives}.jsonl`);
    const urls = this.links.map(({ port }) => `nats://127.0.0.1:${port}`);
    const log = openSync(join(this.folder, `${this.name}.log`), "a");
    const child = spawn(process.execPath, [NODE_PROGRAM, this.name, records, ...urls], {
      env: { ...process.env, CHAOS_ACCESS: JSON.stringify(this.access) },
      stdio: ["ignore", log, log, "ipc"],
    });
    closeSync(log);
    this.#child = child;
    child.once("exit", (code, signal) => {
      if (this.#child !== child) return;
      this.#child = undefined;
      this.onCrash(`${this.name} exited by itself (${signal ?? code}); see ${this.name}.log`);
    });
    return Promise.race([once(child, "message"), once(child, "exit")]);
  }

  signal(name) {
    this.#child?.kill(name);
  }

  async kill() {
    const child = this.#child;
    this.#child = undefined;
    if (child?.kill("SIGKILL")) await once(child, "exit");
  }
}

export async function startRig({ folder, fencing, deploy }) {
  const cluster = await startServers(folder, deploy);
  const { access = {} } = cluster;
  const crashes = [];
  const nodes = [];
  for (let index = 0; index < NODES; index++) {
    const links = await Promise.all(
      cluster.servers.map(({ port }) => startProxy(port, fencing ? undefined : fenceSpoiler)),
    );
    nodes.push(new NodeHost(`n${index}`, folder, links, access, (crash) => crashes.push(crash)));
  }
  // A frozen node would not notice that its parent has gone.
  const killNodes = () => nodes.forEach((node) => node.signal("SIGKILL"));
  process.on("exit", killNodes);
  await Promise.all(nodes.map((node) => node.start()));

  function sever(links, how) {
    for (const link of links) link[how]();
    return () => links.forEach((link) => link.mend());
  }

  /** Each does its harm, and gives the function that undoes it. */
  const faults = {
    "kill-node": (index) => nodes[index].kill().then(() => () => void nodes[index].start()),
    "freeze-node": (index) => (nodes[index].signal("SIGSTOP"), () => nodes[index].signal("SIGCONT")),
    "cut-node": (index) => sever(nodes[index].links, "cut"),
    "stall-node": (index) => sever(nodes[index].links, "stall"),
    "kill-server": (index) => cluster.servers[index].kill().then(() => cluster.servers[index].start),
    "cut-server": (index) => sever(cluster.routesOf(index), "cut"),
  };

  return {
    /** The servers' own addresses, past the proxies. */
    urls: cluster.urls,
    /** The options of `open` that the servers demand. */
    access,
    /** Nodes that exited without being killed. */
    crashes,
    inflict: async ({ kind, target }) => faults[kind](target),
    async stop() {
      process.off("exit", killNodes);
      await Promise.all(nodes.map((node) => node.kill()));
      for (const link of nodes.flatMap(({ links }) => links)) link.close();
      await cluster.stop();
    },
  };
}

/** All that the handlers wrote. What follows a file's last line break was cut short by a kill. */
export function readRecords(folder) {
  return readdirSync(folder)
    .filter((name) => name.endsWith(".jsonl"))
    .flatMap((name) => readFileSync(join(folder, name), "utf8").split("\n").slice(0, -1))
    .map((line) => JSON.parse(line));
}
