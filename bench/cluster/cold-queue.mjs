// A node that starts on NATS before very many runs with no tenant. They wait as commands, which it moves to the backlog.
import { connect } from "nats";
import { inLanes } from "../work.mjs";
import { startNode } from "./nodes.mjs";
import { programs } from "./programs.mjs";
import { timed, until } from "./timing.mjs";

const STARTS_IN_FLIGHT = 256;

export async function measure({ client, store, size }) {
  const graph = programs.queued();
  await inLanes(size, STARTS_IN_FLIGHT, () => client.start(graph, "big", { detach: true }));
  const connection = await connect({ servers: store.url });
  const { streams, consumers } = await connection.jetstreamManager();
  const commands = (await streams.names().next()).find((name) => name.endsWith("_COMMANDS"));
  const isSorted = async () => (await consumers.list(commands).next()).every(({ num_pending }) => num_pending === 0);

  const node = await startNode(store, "node", ["queued"]);
  const sortMs = await timed(() => until(isSorted));
  await connection.close();
  return { runs: size, sortMs, nodeMiB: await node.ask("peak") };
}
