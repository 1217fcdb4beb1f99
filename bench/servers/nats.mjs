import { readFileSync } from "node:fs";
import { join } from "node:path";
import { startNatsServer } from "../../scripts/nats-server.mjs";
import { startFolder } from "./folder.mjs";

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
