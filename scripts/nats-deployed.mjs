// Starts servers on loopback from the files of deploy/nats as they are, with secrets from deploy/make-secrets.sh.
import { execFile, execFileSync } from "node:child_process";
import { EventEmitter, on } from "node:events";
import { cpSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseEnv, promisify } from "node:util";
import { gather } from "./nats-cluster.mjs";
import { freePort, runNatsServer } from "./nats-server.mjs";

export const DEPLOY = fileURLToPath(new URL("../deploy/", import.meta.url));

const CLI = fileURLToPath(new URL("../dist/packages/cli/main.js", import.meta.url));
const SIZE = 3;
const onLoopback = (port) => `127.0.0.1:${port}`;

/** Gives the variables of a server that name its secrets. */
export function makeSecrets(folder) {
  execFileSync(join(DEPLOY, "make-secrets.sh"), [folder], { stdio: "pipe" });
  return {
    ...parseEnv(readFileSync(join(folder, "nats.env"), "utf8")),
    NATS_TLS_CA: join(folder, "ca.pem"),
    NATS_TLS_CERT: join(folder, "server.pem"),
    NATS_TLS_KEY: join(folder, "server.key"),
  };
}

/** Lays out `nats/` and `secrets/` in a folder, as they are in deploy/. */
export function copyDeployment(folder) {
  cpSync(join(DEPLOY, "nats"), join(folder, "nats"), { recursive: true });
  return makeSecrets(join(folder, "secrets"));
}

/** The variables in one of the files that `troupe fleet enroll` has made. */
export const boardVariables = (folder, name, file) =>
  parseEnv(readFileSync(join(folder, "secrets/boards", name, file), "utf8"));

/**
 * `route` and `onLog` are those of `startNatsCluster`, `args` are more arguments for each server, and `program` is the
 * cluster's nats-server.
 */
export async function startDeployedCluster({ route = (from, to, port) => port, onLog, args = [], program } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "troupe-deploy-"));
  const secrets = copyDeployment(folder);
  const ca = secrets.NATS_TLS_CA;
  const loginOf = (user) => ({ user, pass: secrets[`NATS_${user.toUpperCase()}_PASSWORD`], tls: { caFile: ca } });
  const routePorts = await Promise.all(Array.from({ length: SIZE }, freePort));

  async function startMember(routePort, index) {
    const [port, leafPort, monitorPort] = await Promise.all([freePort(), freePort(), freePort()]);
    const routes = await Promise.all(routePorts.map((other, to) => (to === index ? other : route(index, to, other))));
    const env = {
      ...process.env,
      ...secrets,
      NATS_NAME: `nats-${index}`,
      NATS_DATA: join(folder, `nats-${index}`),
      NATS_LISTEN: onLoopback(port),
      NATS_CLUSTER_LISTEN: onLoopback(routePort),
      NATS_LEAF_LISTEN: onLoopback(leafPort),
      NATS_MONITOR_LISTEN: onLoopback(monitorPort),
      NATS_ROUTES: JSON.stringify(routes.map((other) => `nats://${onLoopback(other)}`)),
    };
    const config = ["--config", join(folder, "nats/cluster.conf"), ...args];
    const log = new EventEmitter();
    const hear = (text) => (onLog?.(text, index), log.emit("text", String(text)));
    const server = await runNatsServer(config, { program, env, onLog: hear });
    async function reload() {
      const texts = on(log, "text");
      server.signal("SIGHUP");
      for await (const [text] of texts) {
        if (text.includes("Failed to reload")) throw new Error(text);
        if (text.includes("Reloaded server configuration")) return;
      }
    }
    const monitor = `http://${onLoopback(monitorPort)}`;
    return { ...server, reload, url: `tls://${onLoopback(port)}`, port, leafPort, monitor };
  }

  const servers = await Promise.all(routePorts.map(startMember));
  await gather(servers, loginOf("admin"));
  const leaves = [];

  /** Twice, since a server opens a new account's service imports only at the reload after the one that adds it. */
  async function reload() {
    for (let count = 0; count < 2; count++) await Promise.all(servers.map((server) => server.reload()));
  }

  /** With the built command line. `ports` are where the board finds the cluster. */
  async function enroll(names, ports = servers.map(({ leafPort }) => leafPort)) {
    const flags = ["--secrets", join(folder, "secrets"), "--hub", ports.map(onLoopback).join()];
    await promisify(execFile)(process.execPath, [CLI, "fleet", "enroll", ...[names].flat(), ...flags]);
  }

  /** Starts an enrolled board's server. */
  async function startBoard(name, { config = join(folder, "nats/leaf.conf"), variables = {} } = {}) {
    const port = await freePort();
    const env = {
      ...process.env,
      ...boardVariables(folder, name, "leaf.env"),
      NATS_DATA: join(folder, `board-${name}-${port}`),
      NATS_LISTEN: onLoopback(port),
      NATS_TLS_CA: join(folder, "secrets/boards", name, "ca.pem"),
      ...variables,
    };
    const leaf = await runNatsServer(["--config", config], { env });
    leaves.push(leaf);
    const { TROUPE_USER: user, TROUPE_PASSWORD: password } = boardVariables(folder, name, "node.env");
    return { ...leaf, options: { nats: `nats://${onLoopback(port)}`, user, password } };
  }

  async function startLeaf(name, ports) {
    await enroll(name, ports);
    await reload();
    return startBoard(name);
  }

  return {
    servers,
    urls: servers.map(({ url }) => url),
    /** What `open` needs besides the addresses. */
    access: { user: "node", password: secrets.NATS_NODE_PASSWORD, tls: { ca } },
    /** What the NATS client needs to be this user. */
    loginOf,
    /** It holds `nats/` and `secrets/`. */
    folder,
    enroll,
    reload,
    startBoard,
    startLeaf,
    async stop() {
      await Promise.all([...servers, ...leaves].map((server) => server.kill()));
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
