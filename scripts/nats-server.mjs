// Finds a nats-server for tests, examples and benchmarks, and starts it on loopback.
import { spawn, spawnSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { TOOLS, withDebianPackages } from "./debian.mjs";

/**
 * The servers that Troupe is tested on: the newest, the oldest that replicates safely, and the oldest that works alone.
 * Each is named by its variable, or is on the PATH, or else comes from that Debian release.
 */
export const SERVERS = {
  newest: { version: "2.15.1", orNewer: true, variable: "NATS_SERVER", release: "forky" },
  oldestCluster: { version: "2.10.27", variable: "OLDEST_CLUSTER_NATS_SERVER", release: "trixie" },
  oldest: { version: "2.9.10", variable: "OLD_NATS_SERVER", release: "bookworm" },
};

const versionOf = (program) =>
  /\d+\.\d+\.\d+/.exec(spawnSync(program, ["--version"], { encoding: "utf8" }).stdout ?? "")?.[0];

function isVersion(program, { version, orNewer }) {
  const order = versionOf(program)?.localeCompare(version, "en", { numeric: true });
  return order === 0 || (orNewer === true && order > 0);
}

function unpackFromDebian(release, destination) {
  mkdirSync(dirname(destination), { recursive: true });
  withDebianPackages(release, ["nats-server"], (root) => renameSync(join(root, "usr/sbin/nats-server"), destination));
}

function locate(server) {
  const { version, orNewer, variable, release } = server;
  const needed = `nats-server ${version}${orNewer ? " or newer" : ""} is needed`;
  const named = process.env[variable];
  if (named && isVersion(named, server)) return named;
  if (named) throw new Error(`${needed}, but ${variable} names ${named}, which is ${versionOf(named) ?? "no server"}.`);

  const unpacked = join(TOOLS, release, "nats-server");
  const found = [unpacked, "nats-server"].find((program) => isVersion(program, server));
  if (found) return found;
  try {
    unpackFromDebian(release, unpacked);
    if (!isVersion(unpacked, server)) throw new Error(`it is ${versionOf(unpacked) ?? "unable to run here"}`);
    return unpacked;
  } catch (error) {
    throw new Error(
      `${needed}, and Debian's could not be used (${error.message.split("\n")[0]}).\n` +
        `Install it (https://nats.io/download), then put it on the PATH or name it in ${variable}.`,
      { cause: error },
    );
  }
}

const programs = {};

/** The program of one of `SERVERS`. One of another version is never taken in its place. */
export const findNatsServer = (which = "newest") => (programs[which] ??= locate(SERVERS[which]));

/** Whether this socket, which has just been told to bind, got its port. */
const isBound = (socket) =>
  once(socket, "listening").then(
    () => true,
    (error) => (error.code === "EADDRINUSE" ? false : Promise.reject(error)),
  );

/**
 * A loopback port that stays free while its server is down. It is below those that the system hands out, and above
 * 10080, which `fetch` and browsers refuse. This process keeps the UDP port of the same number for as long as it
 * lives, which tells every other caller, in any process, that the number is taken.
 */
export async function freePort() {
  for (;;) {
    const port = randomInt(11_000, 32_000);
    const claim = createSocket("udp4").unref();
    if (await isBound(claim.bind(port, "127.0.0.1"))) {
      const probe = createServer().listen(port, "127.0.0.1");
      if (await isBound(probe)) return once(probe.close(), "close").then(() => port);
    }
    claim.close();
  }
}

/** Resolves when the server is ready. `start` brings it back after `kill`. */
export async function runNatsServer(args, { program = findNatsServer(), env, onLog = () => undefined } = {}) {
  let child;
  const killNow = () => child.kill("SIGKILL");

  async function start() {
    child = spawn(program, args, { env, stdio: ["ignore", "ignore", "pipe"] });
    process.on("exit", killNow);
    let log = "";
    await new Promise((resolve, reject) => {
      child.once("exit", () => reject(new Error(`nats-server stopped while starting:\n${log}`)));
      child.stderr.on("data", function read(chunk) {
        log += chunk;
        if (!log.includes("Server is ready")) return;
        child.stderr.off("data", read).on("data", onLog);
        onLog(log);
        resolve();
      });
    });
  }

  async function kill(signal = "SIGKILL") {
    process.off("exit", killNow);
    if (child.exitCode === null && child.signalCode === null && child.kill(signal)) await once(child, "close");
  }

  await start();
  return { start, kill, signal: (name) => child.kill(name), pid: () => child.pid };
}

/**
 * Starts a server on a free loopback port, with its data in a temporary folder.
 * `jetstream` is extra text for that block of the configuration, or `false` for a server without JetStream.
 */
export async function startNatsServer({
  jetstream = "",
  config = "",
  program = findNatsServer(),
  port,
  onLog = () => undefined,
} = {}) {
  port ??= await freePort();
  const folder = mkdtempSync(join(tmpdir(), "troupe-nats-"));
  const file = join(folder, "server.conf");
  const storage = jetstream === false ? "" : `jetstream {\nstore_dir: ${JSON.stringify(folder)}\n${jetstream}\n}`;
  writeFileSync(file, `${storage}\n${config}\n`);

  const { start, kill, pid } = await runNatsServer(["-c", file, "-a", "127.0.0.1", "-p", `${port}`], {
    program,
    onLog,
  });
  return {
    url: `nats://127.0.0.1:${port}`,
    port,
    folder,
    /** Kills the server and keeps its data; `start` brings it back on the same port. */
    kill,
    start,
    pid,
    async stop() {
      await kill();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
