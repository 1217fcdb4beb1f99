import { expect, test } from "vitest";
import { clusterWith, managerOf, newAuthority, newOperator, opened, serverWith } from "../production/support.ts";
import { cli } from "../support/processes.ts";
import { offered, probe, shell } from "./support.ts";

const SECRET = "open-sesame";

/** Runs until the question, answers and resumes with the printed commands, and gives all that was printed. */
async function approve(flags, { env = {}, laterEnv = env } = {}) {
  const waiting = await cli([...probe("approve"), "--id", "r", ...flags], { env });
  expect(waiting).toMatchObject({ code: 3 });
  const answered = await shell(offered(waiting.stderr, "answer").replace(/JSON/, "true"), { env: laterEnv });
  const resumed = await shell(offered(waiting.stderr, "resume"), { env: laterEnv });
  expect([answered, resumed]).toMatchObject([{ code: 0 }, { code: 0 }]);
  return JSON.stringify([waiting, answered, resumed]);
}

test("a password is neither printed nor stored", { tags: "slow" }, async () => {
  const { url } = await serverWith({ config: `authorization { user: ada, password: "${SECRET}" }` });
  const flags = ["--nats", url, "--user", "ada", "--password", SECRET];
  expect(await approve(flags, { laterEnv: { TROUPE_PASSWORD: SECRET } })).not.toContain(SECRET);
  const { troupe } = await opened({ nats: url, user: "ada", password: SECRET });
  expect(await troupe.run("r").source()).toEqual({ files: [probe("approve")[1]], options: {}, flags: [] });

  const wrong = await cli(["runs", "--nats", url], { env: { TROUPE_USER: "ada", TROUPE_PASSWORD: "a-wrong-one" } });
  expect(wrong).toMatchObject({ code: 2, stderr: expect.stringMatching(/password/) });
  expect(wrong.stderr).not.toContain("a-wrong-one");
});

test("--token is not printed, and wins over another way's variables", { tags: "slow" }, async () => {
  const { url } = await serverWith({ config: `authorization { token: "${SECRET}" }` });
  const options = { env: { TROUPE_USER: "ada", TROUPE_PASSWORD: "other" }, laterEnv: { TROUPE_TOKEN: SECRET } };
  expect(await approve(["--nats", url, "--token", SECRET], options)).not.toContain(SECRET);
});

test("--creds logs in with a credentials file", { tags: "slow" }, async () => {
  const operator = newOperator();
  const { url } = await serverWith({ config: operator.config });
  expect(await approve(["--nats", url, "--creds", operator.creds()])).toContain("--creds");
});

test("a run completes over mutual TLS, and a node without a certificate is refused", { tags: "slow" }, async () => {
  const authority = newAuthority();
  const { url } = await serverWith({ config: authority.serverConfig({ verify: true }) });
  const { cert, key } = authority.issue("node");
  await approve(["--nats", url, "--tls-ca", authority.ca, "--tls-cert", cert, "--tls-key", key]);

  const env = { TROUPE_NATS: url, TROUPE_TLS_CA: authority.ca };
  expect(await cli(["runs"], { env: { ...env, TROUPE_TLS_CERT: cert, TROUPE_TLS_KEY: key } })).toMatchObject({
    code: 0,
  });
  expect(await cli(["node", probe("approve")[1]], { env })).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/certificate/),
  });
});

test("--replicas sets how many servers keep the streams", { tags: "slow" }, async () => {
  const { urls } = await clusterWith();
  expect(await cli(["runs", "--nats", urls.join(","), "--replicas", "2"])).toMatchObject({ code: 0 });
  const { config } = await (await managerOf(urls)).streams.info("TROUPE_default_JOURNAL");
  expect(config.num_replicas).toBe(2);
  const refused = await cli(["runs", "--nats", urls[0]], { env: { TROUPE_REPLICAS: "many" } });
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("TROUPE_REPLICAS") });
});
