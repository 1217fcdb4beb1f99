import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect, nkeys } from "nats";
import { executor, open, workflow } from "troupe";
import { expect, onTestFinished } from "vitest";
import { startNatsCluster } from "../../scripts/nats-cluster.mjs";
import { startNatsServer } from "../../scripts/nats-server.mjs";
import { temporaryFolder } from "../support/stores.ts";

export async function serverWith(options = {}) {
  const server = await startNatsServer(options);
  onTestFinished(() => server.stop());
  return server;
}

export async function clusterWith(options = {}) {
  const cluster = await startNatsCluster(options);
  onTestFinished(() => cluster.stop());
  return cluster;
}

/** Opens Troupe until the test ends. `warnings` gathers what it logs. */
export async function opened(options) {
  const warnings = [];
  const ignore = () => undefined;
  const warn = (...parts) => warnings.push(parts.at(-1));
  const logger = { trace: ignore, debug: ignore, info: ignore, warn, error: warn, fatal: warn, child: () => logger };
  const troupe = await open({ logger, ...options });
  onTestFinished(() => troupe.close({ graceMs: 0 }));
  return { troupe, warnings };
}

export const refusalOf = (options) =>
  opened(options).then(
    () => expect.unreachable("It opened."),
    (error) => error,
  );

/** Needs every stream: a step, a timer long enough to park for, and a value large enough for the bucket. */
export const errand = workflow("errand")
  .start(
    executor({
      id: "errand",
      async execute(sleepMs: number, ctx) {
        const text = await ctx.step("write", () => "x".repeat(2_000_000));
        await ctx.sleep(sleepMs);
        return text.length;
      },
    }),
  )
  .build();

export async function expectToWork(options, sleepMs = 1) {
  const { troupe, warnings } = await opened(options);
  await troupe.host(errand);
  expect(await (await troupe.start(errand, sleepMs)).output()).toBe(2_000_000);
  return { troupe, warnings };
}

export async function managerOf(servers) {
  const nats = await connect({ servers, maxReconnectAttempts: -1, reconnectTimeWait: 100 });
  onTestFinished(() => nats.close());
  return nats.jetstreamManager({ checkAPI: false, timeout: 1000 });
}

/** A certificate authority. `issue` gives the paths of a new certificate and its key. */
export function newAuthority() {
  const folder = temporaryFolder();
  function certify(name, ...extra) {
    const [cert, key] = [join(folder, `${name}.pem`), join(folder, `${name}.key`)];
    const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split(" ");
    execFileSync("openssl", [...request, "-subj", `/CN=${name}`, "-out", cert, "-keyout", key, ...extra], {
      stdio: "pipe",
    });
    return { cert, key };
  }
  const root = certify("authority");
  const issue = (name, host = "IP:127.0.0.1") =>
    certify(name, "-CA", root.cert, "-CAkey", root.key, "-addext", `subjectAltName=${host}`);
  return {
    ca: root.cert,
    issue,
    serverConfig({ verify = false, host = undefined } = {}) {
      const { cert, key } = issue("server", host);
      return `tls { cert_file: "${cert}", key_file: "${key}", ca_file: "${root.cert}", verify: ${verify} }`;
    },
  };
}

function signJwt(issuer, subject, nats, extra = {}) {
  const encode = (part) => Buffer.from(JSON.stringify(part)).toString("base64url");
  const claims = { iat: Math.floor(Date.now() / 1000), iss: issuer.getPublicKey(), sub: subject.getPublicKey() };
  const text = `${encode({ typ: "JWT", alg: "ed25519-nkey" })}.${encode({ ...claims, ...extra, nats: { ...nats, version: 2 } })}`;
  return `${text}.${Buffer.from(issuer.sign(Buffer.from(text))).toString("base64url")}`;
}

/** An operator with one account. `credsText` gives a new user's credentials, and `creds` saves them. */
export function newOperator() {
  const folder = temporaryFolder();
  const [operator, system, account] = [nkeys.createOperator(), nkeys.createAccount(), nkeys.createAccount()];
  const unlimited = { subs: -1, data: -1, payload: -1 };
  const accountJwt = (keys, storage) =>
    signJwt(operator, keys, { type: "account", limits: { ...unlimited, conn: -1, imports: -1, ...storage } });

  function credsText(claims = {}) {
    const user = nkeys.createUser();
    const block = (name, text) => `-----BEGIN ${name}-----\n${text}\n------END ${name}------\n`;
    const jwt = signJwt(account, user, { type: "user", ...unlimited }, claims);
    return `${block("NATS USER JWT", jwt)}\n${block("USER NKEY SEED", Buffer.from(user.getSeed()).toString())}`;
  }
  return {
    credsText,
    creds(text = credsText()) {
      writeFileSync(join(folder, "user.creds"), text);
      return join(folder, "user.creds");
    },
    config: `
      operator: "${signJwt(operator, operator, { type: "operator" })}"
      system_account: ${system.getPublicKey()}
      resolver: MEMORY
      resolver_preload {
        ${system.getPublicKey()}: "${accountJwt(system, {})}"
        ${account.getPublicKey()}: "${accountJwt(account, { mem_storage: -1, disk_storage: -1, streams: -1, consumer: -1 })}"
      }`,
  };
}
