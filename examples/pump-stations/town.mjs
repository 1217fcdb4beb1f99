// A hub and five boards on loopback, each with a NATS server and a node of its own, and the water in their wells.
import { join } from "node:path";
import { loadAll, open } from "troupe";
import { startHubAndLeaf } from "../../scripts/nats-leaf.mjs";

export const REGIONS = { quarry: "hills", spring: "hills", mill: "valley", weir: "valley", harbour: "valley" };

/** In centimetres, and centimetres a second. */
const WELL = { deepest: 300, inflow: 3, outflow: 10 };

async function startBoard(name, server, program, level) {
  let isPumping = false;
  const node = await open({
    nats: server.url,
    name,
    labels: { role: "pump", region: REGIONS[name] },
    devices: join(import.meta.dirname, "devices.json"),
    simulate: true,
    onDeviceChange: ({ name: line, value }) => void (line === "header:17" && (isPumping = Boolean(value))),
    logLevel: "error",
  });
  await node.host(...program);

  async function flow() {
    level = Math.max(0, Math.min(WELL.deepest, level + (isPumping ? -WELL.outflow : WELL.inflow)));
    // The gauge is there once the control loop has first read it.
    await node.setDevice("adc:0", level * 10).catch(() => undefined);
  }
  const water = setInterval(flow, 1000);
  return { node, url: server.url, stop: () => (clearInterval(water), node.close({ graceMs: 0 })) };
}

/** `models` are the cloud's settings for the agent's model. */
export async function startTown(models) {
  const names = Object.keys(REGIONS);
  const program = await loadAll([join(import.meta.dirname, "stations.ts")]);
  const servers = await startHubAndLeaf({ leaves: names });
  const cloud = await open({ nats: servers.hub.url, name: "cloud", logLevel: "error", ...models });
  await cloud.host(...program);
  const boards = await Promise.all(
    names.map((name, at) => startBoard(name, servers.leaves[at], program, 105 + 8 * at)),
  );
  const byName = (list) => Object.fromEntries(names.map((name, at) => [name, list[at]]));

  return {
    cloud,
    url: servers.hub.url,
    boards: byName(boards),
    links: byName(servers.links),
    dispatch: program.find(({ id }) => id === "dispatch"),
    async stop() {
      await Promise.all([cloud.close({ graceMs: 0 }), ...boards.map((board) => board.stop())]);
      await servers.stop();
    },
  };
}
