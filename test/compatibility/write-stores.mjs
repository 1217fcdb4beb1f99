// `npm run stores -- NAME` has this build write a store of each back end, and keeps them in stores/NAME.
import { execFileSync, fork } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startNatsServer } from "../../scripts/nats-server.mjs";

const [name] = process.argv.slice(2);
if (!/^[\w.-]+$/.test(name ?? "")) throw new Error("Name the stores, as in: npm run stores -- format-2");
const destination = join(import.meta.dirname, "stores", name);
// It fails if the folder is there: a kept store is never written again.
mkdirSync(destination);
const scratch = mkdtempSync(join(tmpdir(), "troupe-stores-"));

async function fill(backend, options) {
  const writer = fork(join(import.meta.dirname, "writer.mjs"), [JSON.stringify(options)], { cwd: scratch });
  const exited = once(writer, "exit");
  const [runs] = await Promise.race([once(writer, "message"), exited]);
  if (!writer.kill("SIGKILL")) throw new Error(`The writer failed on ${backend}.`);
  await exited;
  writeFileSync(join(destination, `${backend}.json`), `${JSON.stringify(runs, undefined, 2)}\n`);
}

const keep = (backend, folder, entry) =>
  execFileSync("tar", ["-czf", join(destination, `${backend}.tar.gz`), "--numeric-owner", "-C", folder, entry]);

await fill("embedded", { data: "store" });
keep("embedded", join(scratch, "store"), "store.mdb");

const server = await startNatsServer();
await fill("nats", { nats: server.url });
await server.kill("SIGTERM");
keep("nats", server.folder, "jetstream");
await server.stop();
rmSync(scratch, { recursive: true });
