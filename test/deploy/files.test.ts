import { spawnSync } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { copyDeployment, DEPLOY, makeSecrets } from "../../scripts/nats-deployed.mjs";
import { findNatsServer } from "../../scripts/nats-server.mjs";
import { temporaryFolder } from "../support/stores.ts";

const read = (name) => readFileSync(join(DEPLOY, name), "utf8");

function podVariables(file) {
  const [{ env }] = parseAllDocuments(read(file))[0].toJS().spec.template.spec.containers;
  return Object.fromEntries(env.map(({ name, value = "nats-0" }) => [name, value]));
}

const compose = parse(read("compose.yaml"), { merge: true }).services;
const ofUnit = parseEnv(/^Environment=(.*)$/m.exec(read("systemd/troupe-nats@.service"))[1]);

test.each([
  ["Compose", "cluster", compose["nats-1"].environment],
  ["Kubernetes", "cluster", podVariables("kubernetes/nats.yaml")],
  ["systemd", "cluster", { ...ofUnit, ...parseEnv(read("systemd/cluster.env")) }],
])("%s gives %s.conf all its variables", (_, config, variables) => {
  const folder = temporaryFolder();
  const secrets = Object.entries(copyDeployment(folder));
  const given = secrets.filter(([name]) => name in variables || name.endsWith("PASSWORD"));
  const env = { PATH: process.env.PATH, ...variables, ...Object.fromEntries(given) };
  // With -t the server only reads its configuration.
  const { stderr, stdout } = spawnSync(findNatsServer(), ["-t", "-c", join(folder, `nats/${config}.conf`)], { env });
  expect(`${stdout}${stderr}`).toContain("is valid");
});

test("the certificate names every server that Compose and Kubernetes call", () => {
  const certificate = new X509Certificate(readFileSync(makeSecrets(temporaryFolder()).NATS_TLS_CERT));
  const hosts = ["compose.yaml", "kubernetes/nats.yaml", "kubernetes/nodes.yaml"].flatMap((file) =>
    [...read(file).matchAll(/(?:nats|tls):\/\/([\w.-]+)/g)].map(([, host]) => host),
  );
  expect(hosts).toHaveLength(12);
  expect(hosts.filter((host) => !certificate.checkHost(host))).toEqual([]);
});

test("make-secrets.sh renews the certificate, keeps the rest, and refuses what is no host", () => {
  const folder = join(temporaryFolder(), "my secrets");
  const make = (...hosts) => spawnSync(join(DEPLOY, "make-secrets.sh"), [folder, ...hosts]).status;
  const kept = () => ["ca.pem", "nats.env", "node.env"].map((name) => readFileSync(join(folder, name), "utf8"));
  expect(make("hub.example")).toBe(0);
  const before = kept();
  expect([make("10.0.0.7"), make("a,DNS:b"), make("hub.example:4222")]).toEqual([0, 2, 2]);
  expect(kept()).toEqual(before);
  const { subjectAltName } = new X509Certificate(readFileSync(join(folder, "server.pem")));
  expect(subjectAltName).toMatch(/DNS:hub.example, IP Address:10.0.0.7$/);
  expect([".", "ca.key", "nats.env"].map((name) => statSync(join(folder, name)).mode & 0o077)).toEqual([0, 0, 0]);
});
