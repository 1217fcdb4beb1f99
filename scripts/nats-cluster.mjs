// Starts a JetStream cluster on loopback, for tests, benchmarks and chaos.
import { setTimeout as delay } from "node:timers/promises";
import { connect } from "nats";
import { freePort, startNatsServer } from "./nats-server.mjs";

const ELECTION_MS = 10_000;
const GATHERING_MS = 20_000;

const restart = (servers) => Promise.all(servers.map((server) => server.kill().then(server.start)));

/** Whether a stream can be placed on all the servers. One that missed the first election joins some time later. */
async function allHaveJoined(servers, login) {
  const connection = await connect({ ...login, servers: servers.map(({ url }) => url), maxReconnectAttempts: -1 });
  try {
    const { streams } = await connection.jetstreamManager({ checkAPI: false, timeout: 2000 });
    const probe = { name: "GATHERING", storage: "memory", num_replicas: servers.length };
    for (const deadline = Date.now() + GATHERING_MS; Date.now() < deadline; await delay(100)) {
      const placed = await streams
        .add(probe)
        .then(() => streams.delete(probe.name))
        .catch(() => false);
      if (placed) return true;
    }
    return false;
  } finally {
    await connection.close();
  }
}

/** Restarts the servers until all have joined. `login` holds options of the NATS client. */
export async function gather(servers, login = {}) {
  while (!(await allHaveJoined(servers, login))) await restart(servers);
}

/**
 * Resolves once the servers have chosen a leader, and all follow it. `cluster` is extra text for that block
 * of the configuration, and `route(from, to, port)` may give another port for one server to reach another by.
 * The other options are those of `startNatsServer`, and `onLog` is also told the server's index.
 */
export async function startNatsCluster({
  size = 3,
  config = "",
  cluster = "",
  route = (from, to, port) => port,
  onLog = () => undefined,
  ...options
} = {}) {
  const ports = await Promise.all(Array.from({ length: size }, freePort));
  let elected;
  const election = new Promise((resolve) => (elected = resolve));

  async function startMember(port, index) {
    // A server takes the number of its routes for the cluster's size, so its own is among them.
    const routes = await Promise.all(ports.map((other, to) => (to === index ? other : route(index, to, other))));
    const membership = `
      server_name: s${index}
      cluster {
        name: troupe
        listen: "127.0.0.1:${port}"
        routes: ${JSON.stringify(routes.map((other) => `nats://127.0.0.1:${other}`))}
        ${cluster}
      }`;
    const log = (text) => {
      if (/cluster metadata leader/.test(text)) elected(true);
      onLog(text, index);
    };
    return startNatsServer({ ...options, config: `${membership}\n${config}`, onLog: log });
  }

  const servers = await Promise.all(ports.map(startMember));
  // Now and then, new servers never elect a leader until they are restarted.
  while (!(await Promise.race([election, delay(ELECTION_MS, false, { ref: false })]))) await restart(servers);
  await gather(servers);
  return {
    /** The one at index 0 is named `s0`, and so on. */
    servers,
    urls: servers.map(({ url }) => url),
    stop: async () => void (await Promise.all(servers.map((server) => server.stop()))),
  };
}
