// Starts a hub and leaf servers on loopback, each with a JetStream domain of its own, joined by links that can be cut.
import { setTimeout as delay } from "node:timers/promises";
import { connect } from "nats";
import { startProxy } from "../chaos/proxy.mjs";
import { freePort, startNatsServer } from "./nats-server.mjs";

/** Resolves once a request from one server is answered on the other. */
async function linked(from, to) {
  const [asker, answerer] = await Promise.all([from, to].map(({ url }) => connect({ servers: url })));
  const subject = `link.${from.port}`;
  answerer.subscribe(subject, { callback: (_, message) => message.respond() });
  try {
    for (const began = Date.now(); Date.now() < began + 30_000; await delay(25)) {
      // On a busy machine an answer can take longer than the first limit.
      const timeout = 500 + Math.round((Date.now() - began) / 4);
      if (await asker.request(subject, "", { timeout }).catch(() => false)) return;
    }
    throw new Error("The leaf did not reach its hub.");
  } finally {
    await Promise.all([asker.close(), answerer.close()]);
  }
}

/** `hubDomain: ""` gives a hub with no domain. `links` has one for each leaf, and `link` stands for them all. */
export async function startHubAndLeaf({ hubDomain = "hub", leaves: domains = ["edge"] } = {}) {
  const port = await freePort();
  const proxies = await Promise.all(domains.map(() => startProxy(port)));
  const hub = await startNatsServer({
    jetstream: hubDomain && `domain: ${hubDomain}`,
    // Otherwise a leaf learns the hub's own address, and reconnects around a cut.
    config: `leafnodes { listen: "127.0.0.1:${port}", no_advertise: true }`,
  });
  const leaves = await Promise.all(
    domains.map((name, at) => {
      const config = `leafnodes { reconnect: 1, remotes: [{ url: "nats://127.0.0.1:${proxies[at].port}" }] }`;
      return startNatsServer({ jetstream: `domain: ${name}`, config });
    }),
  );
  const links = proxies.map(({ cut, stall, mend }, at) => ({
    cut,
    stall,
    /** Resolves once the servers reach each other again. */
    mend: () => (mend(), linked(leaves[at], hub)),
  }));
  await Promise.all(leaves.map((leaf) => linked(leaf, hub)));

  return {
    hub,
    leaf: leaves[0],
    leaves,
    links,
    link: {
      cut: () => links.forEach(({ cut }) => cut()),
      stall: () => links.forEach(({ stall }) => stall()),
      mend: async () => void (await Promise.all(links.map(({ mend }) => mend()))),
    },
    async stop() {
      for (const proxy of proxies) proxy.close();
      await Promise.all([hub, ...leaves].map((server) => server.stop()));
    },
  };
}
