import { readFileSync } from "node:fs";
import { join } from "node:path";
import { startNatsCluster } from "../../scripts/nats-cluster.mjs";
import { startNatsServer } from "../../scripts/nats-server.mjs";
import { startFolder } from "./folder.mjs";

/** Three servers that sync each write, as in deploy/. */
export async function startSyncedCluster() {
  const { urls, servers, stop } = await startNatsCluster({ jetstream: "sync_interval: always" });
  return { store: { url: urls, pids: servers.map((server) => server.pid()) }, stop };
}

export async function startNats(jetstream = "", config = "") {
  const scratch = startFolder();
  try {
    const pidFile = join(scratch.store.folder, "pid");
    const { url, stop } = await startNatsServer({
      jetstream,
      config: `${config}\npid_file: ${JSON.stringify(pidFile)}`,
    });
    return { store: { url, pid: Number(readFileSync(pidFile, "utf8")) }, stop };
  } finally {
    scratch.stop();
  }
}
