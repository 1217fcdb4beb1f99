// A private PostgreSQL with default settings, on loopback, in a temporary folder.
import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chownSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { findPostgres, isRoot } from "../install.mjs";
import { startFolder } from "./folder.mjs";

/** PostgreSQL refuses to run as root. */
function unprivileged() {
  const id = (flag) => Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" }));
  return isRoot ? { uid: id("-u"), gid: id("-g") } : {};
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

function ready(server) {
  let log = "";
  return new Promise((resolve, reject) => {
    server.once("error", reject).once("close", () => reject(new Error(`PostgreSQL stopped while starting:\n${log}`)));
    server.stderr.on("data", (text) => (log += text).includes("ready to accept connections") && resolve());
  });
}

export async function startPostgres() {
  const programs = findPostgres();
  const scratch = startFolder();
  try {
    const { folder } = scratch.store;
    const user = unprivileged();
    const options = { ...user, cwd: folder, env: { LC_ALL: "C" }, stdio: ["ignore", "ignore", "pipe"] };
    const password = randomUUID();
    writeFileSync(join(folder, "password"), password);
    if (isRoot) for (const path of [folder, join(folder, "password")]) chownSync(path, user.uid, user.gid);
    const settings = ["--username=bench", "--auth=password", "--pwfile=password", "--encoding=UTF8"];
    execFileSync(join(programs, "initdb"), ["-D", "data", ...settings], options);

    const port = await freePort();
    const address = ["-h", "127.0.0.1", "-p", String(port), "-k", ""];
    const server = spawn(join(programs, "postgres"), ["-D", "data", ...address], options);
    const closed = new Promise((resolve) => server.once("close", resolve));
    await ready(server);
    return {
      store: { url: `postgresql://bench:${password}@127.0.0.1:${port}/postgres`, pid: server.pid },
      async stop() {
        server.kill("SIGQUIT");
        await closed;
        scratch.stop();
      },
    };
  } catch (error) {
    scratch.stop();
    throw error;
  }
}
