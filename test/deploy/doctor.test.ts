import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "nats";
import { doctor, open } from "troupe";
import { expect, test } from "vitest";
import { findNatsServer, freePort } from "../../scripts/nats-server.mjs";
import { folderWith } from "../cli/support.ts";
import { clusterWith, opened, serverWith } from "../production/support.ts";
import { cli } from "../support/processes.ts";
import { temporaryFolder } from "../support/stores.ts";

/** One check's findings, as lines. */
async function found(check, options) {
  const { checks } = await doctor({ credentials: {}, ...(!options.nats && { data: ":memory:" }), ...options });
  const lines = checks.filter((each) => each.check === check);
  return lines.map(({ status, message, mend = "" }) => `${status}: ${message} ${mend}`.trim()).join("\n");
}

const env = { TROUPE_KEYRING: "off" };

test("in an empty folder the command passes, names every check, and makes nothing", async () => {
  const cwd = temporaryFolder();
  const { code, stdout } = await cli(["doctor"], { cwd, env });
  expect(code).toBe(0);
  for (const check of ["node", "store", "devices", "keys"]) expect(stdout).toMatch(new RegExp(`^\\w+ +${check} `, "m"));
  expect(existsSync(join(cwd, ".troupe"))).toBe(false);
});

test("the command reports all faults at once, each with its mend, shows no secret, and exits with 1", async () => {
  const cwd = folderWith({ "devices.json": '{ "serials": { "gps": {} } }', "broken.mjs": "export default (" });
  const nats = `nats://ada:hunter2@127.0.0.1:${await freePort()}`;
  const args = ["doctor", "broken.mjs", "--json", "--nats", nats, "--devices", "devices.json", "--model", "gpt-5"];
  const { code, stdout, stderr } = await cli(args, { cwd, env: { ...env, OPENAI_API_KEY: "sk-secret" } });
  const { ok, checks } = JSON.parse(stdout);
  const faults = checks.filter(({ status }) => status === "fail");
  expect([code, ok]).toEqual([1, false]);
  expect(faults.map(({ check }) => check)).toEqual(["server", "devices", "keys", "workflows"]);
  expect(faults.filter(({ mend }) => !mend)).toEqual([]);
  expect(stdout + stderr).not.toMatch(/hunter2|sk-secret/);
});

test("an old Node and a module that did not build are named, and --strict fails on a warning", async () => {
  const cwd = folderWith({
    "old.cjs": 'Object.defineProperty(process.versions, "node", { value: "20.9.0" });',
    "unbuilt.cjs": `const Module = require("node:module"), load = Module._load;
      Module._load = (name, ...rest) => { if (name === "serialport") throw new Error("No native build"); return load(name, ...rest); };`,
  });
  const withPreload = (file, ...args) =>
    cli(["doctor", ...args], { cwd, env: { ...env, NODE_OPTIONS: `-r ./${file}` } });
  expect(await withPreload("old.cjs")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/FAIL +node +Node 20.9.0 is older/),
  });
  const { code, stdout } = await withPreload("unbuilt.cjs", "--strict");
  expect(code).toBe(1);
  expect(stdout).toMatch(/WARN +modules +serialport .*Unavailable: serial ports\.\n +To mend: [^]*\n0 faults/);
});

test("an embedded store is opened, and a cut or foreign file or an impossible folder is a fault", async () => {
  const data = temporaryFolder();
  await (await open({ data })).close();
  expect(await found("store", { data })).not.toMatch(/^fail|will make/m);
  truncateSync(join(data, "store.mdb"), 8192);
  expect(await found("store", { data })).toMatch(/^fail: .*cut short.*backup/);
  const foreign = folderWith({ "store.mdb": "not a store" });
  expect(await found("store", { data: foreign })).toMatch(/^fail: .*not a Troupe store.*backup/);
  expect(await found("store", { data: join(foreign, "store.mdb/inner") })).toMatch(/^fail: .*--data/);
});

test("the sync setting is unknown until a monitoring port tells it, and no stream is made", async () => {
  for (const [jetstream, verdict] of [
    ["", /^warn: .*power cut can lose them.*sync_interval: always/],
    ["sync_interval: always", /^ok/],
  ]) {
    const monitor = `127.0.0.1:${await freePort()}`;
    const { url: nats } = await serverWith({ jetstream, config: `http: "${monitor}"` });
    expect(await found("sync", { nats })).toMatch(/^warn: No server tells.*--monitor/);
    expect(await found("sync", { nats, monitor })).toMatch(verdict);
    const connection = await connect({ servers: nats });
    expect((await (await connection.jetstreamManager()).getAccountInfo()).streams).toBe(0);
    await connection.close();
  }
});

test("a server that is old, alone, without JetStream or locked is told apart", { tags: "slow" }, async () => {
  const old = await serverWith({ program: findNatsServer("oldest") });
  expect(await found("server", { nats: old.url })).toMatch(/^warn: nats-server 2\.9.*Upgrade/);
  expect(await found("server", { nats: old.url, replicas: 3 })).toMatch(/^fail/);
  expect(await found("replicas", { nats: old.url, replicas: 3 })).toMatch(/^fail: One server cannot keep 3/);
  expect(await found("sync", { nats: old.url, monitor: `127.0.0.1:${await freePort()}` })).toMatch(/^fail: Monitoring/);
  expect(await found("server", { nats: (await serverWith({ jetstream: false })).url })).toMatch(/^fail: .*-js/);
  const locked = await serverWith({ config: "authorization { token: sesame }" });
  expect(await found("server", { nats: locked.url })).toMatch(/^fail: .*TROUPE_TOKEN/);
});

test("a stream near its limit is a warning, and so is one replica on a cluster", { tags: "slow" }, async () => {
  const { urls: nats } = await clusterWith();
  await opened({ nats, replicas: 1 });
  expect(await found("replicas", { nats })).toMatch(/^warn: .*fewer than 3 .*TROUPE_default_JOURNAL.*--replicas 3/);

  const connection = await connect({ servers: nats });
  await (await connection.jetstreamManager()).streams.update("TROUPE_default_JOURNAL", { max_bytes: 100_000 });
  await connection.jetstream().publish("troupe.default._.journal.filler", Buffer.alloc(95_000));
  await connection.close();
  expect(await found("store", { nats })).toMatch(/^warn: The stream TROUPE_default_JOURNAL .*troupe prune/);
});

test("each device is checked by itself", async () => {
  const folder = folderWith({ tty: "" });
  const adc = join(folder, "iio:device0");
  mkdirSync(adc);
  writeFileSync(join(adc, "in_voltage0_raw"), "1");
  const devices = {
    adcs: { soil: { device: adc } },
    dacs: { dimmer: { device: adc } },
    pwms: { fan: { chip: join(folder, "pwmchip0") } },
    serials: { gps: { device: join(folder, "tty") }, modem: { device: join(folder, "gone") } },
  };
  expect((await found("devices", { devices })).split("\n")).toEqual(
    [
      /^ok: adcs.soil/,
      /^fail: dacs.dimmer: .*no out_voltage channel/,
      /^fail: pwms.fan: .*does not exist.*dtoverlay=pwm/,
      /^ok: serials.gps/,
      /^fail: serials.modem: .*Plug it in/,
    ].map((line) => expect.stringMatching(line)),
  );
  expect(await found("devices", { devices, simulate: true })).not.toContain("fail");
});

test("a model's key must be there and clean, and the cloud allowed", async () => {
  const keys = (credentials, more = {}) =>
    found("keys", { model: "claude-sonnet-4-5", allowCloud: true, credentials, ...more });
  expect(await keys({})).toMatch(/^fail: There is no key for anthropic. Set the variable ANTHROPIC_API_KEY/);
  expect(await keys({ ANTHROPIC_API_KEY: '"sk-1"' })).toMatch(/^fail: .*quotes/);
  expect(await keys({ ANTHROPIC_API_KEY: "sk-1\n" })).toBe("ok: The key of anthropic is in ANTHROPIC_API_KEY.");
  expect(await keys({ ANTHROPIC_API_KEY: "sk-1" }, { allowCloud: false })).toMatch(/fail: .*--allow-cloud/);
  expect(await keys({}, { provider: "mock", allowCloud: false })).toBe("ok: The provider mock needs no key.");
});

test("a certificate that ends soon, and a key that all can read, are warnings", async () => {
  const cwd = temporaryFolder();
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=n -days 3 -keyout key -out cert";
  execFileSync("openssl", request.split(" "), { cwd, stdio: "ignore" });
  chmodSync(join(cwd, "key"), 0o644);
  const tls = { cert: join(cwd, "cert"), key: join(cwd, "key") };
  const lines = await found("keys", { nats: (await serverWith()).url, tls });
  expect(lines).toMatch(/^warn: The certificate .* expires on .*\nwarn: Every user may read .*chmod/);
});
