// @module-tag slow
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { spawnSync } from "node:child_process";
import { serveApi } from "troupe/server";
import { expect, test } from "vitest";
import { boardVariables, copyDeployment } from "../../scripts/nats-deployed.mjs";
import { findNatsServer } from "../../scripts/nats-server.mjs";
import { callerOf, refused, useBrowser } from "../console/support.ts";
import { newDomains } from "../domains/support.ts";
import { cli } from "../support/processes.ts";
import { temporaryFolder } from "../support/stores.ts";
import { loop, twin, valve } from "./pumps.mjs";

const visit = useBrowser();

test("the command line, the API and the console show a board, its runs, and that it has gone silent", async () => {
  const { hub: server, leaf, link, cloud, at } = await newDomains({ leaves: ["north"] });
  const hub = await cloud([twin], { http: 0 });
  serveApi(hub);
  const north = await at(leaf, "north", [loop, valve], { labels: { region: "<b>hills" }, devices: ["header"] });
  await (await north.start(loop, "Go on?", { id: "control" })).settled();
  await expect.poll(async () => (await hub.fleet()).length).toBe(2);

  const call = callerOf(hub.http.url);
  expect((await call("/api/fleet")).body).toMatchObject({
    domain: "hub",
    nodes: [{ name: "cloud" }, { name: "north" }],
  });
  expect((await call("/api/runs?domain=north")).body.runs).toMatchObject([{ id: "control" }]);
  expect((await call("/api/runs")).body.runs).toEqual([]);
  expect(await call("/api/runs?domain=nowhere")).toMatchObject(refused(404, "UNKNOWN_DOMAIN"));

  const page = await visit(`${hub.http.url}/#/fleet`);
  const row = page.getByRole("row").filter({ hasText: "north" });
  await row.getByText("region=<b>hills").waitFor();
  await row.getByRole("link", { name: "Runs of north" }).click();
  await page.getByRole("link", { name: "control" }).click();
  await page.getByText("Go on?").first().waitFor();
  await page.getByRole("link", { name: "Back to the fleet" }).click();
  await row.getByRole("link", { name: "Devices of north" }).click();
  await page.getByRole("region", { name: "north" }).getByText("header").waitFor();
  await page.getByRole("link", { name: "Back to the fleet" }).click();

  link.cut();
  await hub.send(valve, 1);
  await row.getByText("Offline").waitFor({ timeout: 60_000 });
  const troupe = (...args) => cli(["--nats", server.url, ...args]);
  expect((await troupe("fleet")).stdout).toMatch(
    /^north +north +offline +\S+Z +0 +1 +region=<b>hills +header +.*loop/m,
  );
  expect((await troupe("runs", "--domain", "north")).stderr).toMatch(/"north" is offline. It was last seen at 2/);
  expect((await troupe("runs", "--domain", "nowhere")).stderr).toMatch(/UNKNOWN_DOMAIN.*"nowhere" is unknown/);
  await link.mend();
  await row.getByText("Online").waitFor({ timeout: 60_000 });
}, 180_000);

test("a hub by another name keeps the fleet once it is told to", async () => {
  const { hub: server, edge, cloud } = await newDomains({ hubDomain: "cloud" });
  await edge([loop]);
  expect((await cli(["--nats", server.url, "fleet", "retire", "edge", "--keep-login"])).stderr).toMatch(/not the hub/);
  expect((await cli(["--nats", server.url, "fleet", "init"])).stdout).toMatch(/^cloud is the hub/);
  const hub = await cloud([twin]);
  const names = async () => (await hub.fleet()).map(({ name }) => name);
  await expect.poll(names).toEqual(["cloud", "edge"]);
  await cli(["--nats", server.url, "fleet", "retire", "edge", "--keep-login"]);
  expect(await names()).toEqual(["cloud"]);
  await cli(["--nats", server.url, "fleet", "readmit", "edge"]);
  await expect.poll(names).toEqual(["cloud", "edge"]);
});

test("enroll makes files that the servers take, and refuses what would not work", async () => {
  const folder = temporaryFolder();
  const { NATS_TLS_CA } = copyDeployment(folder);
  const secrets = join(folder, "secrets");
  const enroll = (name, hub = "localhost") => cli(["fleet", "enroll", name, "--hub", hub, "--secrets", secrets]);
  // NATS would read this name as a truth value.
  expect((await enroll("on", "localhost,127.0.0.1:7423")).code).toBe(0);
  const variables = boardVariables(folder, "on", "leaf.env");
  expect(JSON.parse(variables.NATS_HUB_URLS).map((url) => new URL(url).host)).toEqual([
    "localhost:7422",
    "127.0.0.1:7423",
  ]);
  const env = { ...variables, NATS_TLS_CA, NATS_DATA: folder };
  const { stdout, stderr } = spawnSync(findNatsServer(), ["-t", "-c", join(folder, "nats/leaf.conf")], { env });
  expect(`${stdout}${stderr}`).toContain("is valid");
  expect(statSync(join(secrets, "boards/on/leaf.env")).mode & 0o077).toBe(0);

  const logins = () => readFileSync(join(secrets, "logins/boards.conf"), "utf8");
  const before = logins();
  for (const [name, hub, problem] of [
    ["on", undefined, /is enrolled/],
    ["hub", undefined, /No board can be called/],
    ...["a.b", "../up", "*", "7"].map((name) => [name, undefined, /A board's name is/]),
    ["shed", "elsewhere.example", /certificate does not name/],
    ["shed", "tls://localhost", /takes HOST or HOST:PORT/],
  ]) {
    expect((await enroll(name, hub)).stderr).toMatch(problem);
  }
  expect(logins()).toBe(before);
});
