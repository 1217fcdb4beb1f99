// @module-tag slow
// One board's login, on servers that are started from deploy/, against another board and the hub.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "nats";
import { open } from "troupe";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { runProgram } from "../../packages/cli/program.ts";
import { boardVariables, startDeployedCluster } from "../../scripts/nats-deployed.mjs";
import { cli, ROOT } from "../support/processes.ts";
import { mockLeaf } from "./mock-leaf.mjs";
import { advice, billing, echo, loop, order, twin, valve } from "./pumps.mjs";

const FILE = `${ROOT}test/fleet/pumps.mjs`;
const troupes = [];
let cluster, hub, north, south, southServer, northServer;

async function opened(options, hosted = []) {
  const troupe = await open({ logLevel: "silent", ...options });
  troupes.push(troupe);
  if (hosted.length > 0) await troupe.host(...hosted);
  return troupe;
}

const atHub = () => ({ nats: cluster.urls, ...cluster.access });
const hubFlags = () => [
  "--nats",
  cluster.urls[0],
  "--user",
  "node",
  "--password",
  cluster.access.password,
  "--tls-ca",
  cluster.access.tls.ca,
];
const linkOf = (board) => JSON.parse(boardVariables(cluster.folder, board, "leaf.env").NATS_HUB_URLS)[0];
const online = async () => (await hub.fleet()).flatMap(({ name, online }) => (online ? name : []));

beforeAll(async () => {
  cluster = await startDeployedCluster();
  hub = await opened({ ...atHub(), name: "cloud" }, [loop, advice, order, twin, billing]);
  northServer = await cluster.startLeaf("north");
  north = await opened({ ...northServer.options, name: "north" }, [loop, valve]);

  // South is enrolled while north is at work. Its root user has taken all limits off its own server.
  await cluster.enroll("south");
  await cluster.reload();
  const config = join(cluster.folder, "nats/unlimited.conf");
  const stock = readFileSync(join(cluster.folder, "nats/leaf.conf"), "utf8");
  writeFileSync(config, stock.replace(/^ *permissions:.*$|^include .*$/gm, ""));
  southServer = await cluster.startBoard("south", { config });
  south = await opened({ ...southServer.options, name: "south" }, [loop, advice]);
  await vi.waitFor(async () => expect(await online()).toEqual(["cloud", "north", "south"]), { timeout: 60_000 });
  for (const troupe of [hub, north]) await (await troupe.start(loop, "Go on?", { id: "control" })).settled();
}, 180_000);

afterAll(async () => {
  await Promise.all(troupes.map((troupe) => troupe.close({ graceMs: 0 })));
  await cluster?.stop();
});

test("a board reaches the hub's twins and placed executors, and the hub each board", async () => {
  await south.send(twin, { station: "south", level: 1 });
  expect(await south.call(twin, { station: "south", level: "x".repeat(2_000_000) })).toEqual({
    count: 2,
    from: "south",
  });
  expect(await (await south.start(advice, "seven")).output()).toBe(5);
  expect(await (await hub.start(order, 3)).output()).toBe("set 3");
  expect(await hub.call(valve, 4)).toBe("set 4");

  const inNorth = await opened({ ...atHub(), domain: "north" });
  const run = await inNorth.start(loop, "y".repeat(2_000_000));
  const events = run.events()[Symbol.asyncIterator]();
  await run.answer((await run.settled()).questions[0].id, "yes");
  expect(await run.output()).toBe("yes");
  expect((await events.next()).value.type).toBe("run.started");
  await events.return();
  expect((await inNorth.runs()).map(({ id }) => id)).toEqual([run.id, "control"]);
  expect((await inNorth.nodes()).map(({ name }) => name)).toEqual(["north"]);
}, 120_000);

test("the hub hears a board's bus, and can work on its runs as a node", async () => {
  const admin = await connect({ servers: cluster.urls, ...cluster.loginOf("admin") });
  onTestFinished(() => admin.close());
  const heard = admin.subscribe("troupe.default.north.bus.nodes")[Symbol.asyncIterator]();
  expect((await heard.next()).value.data.length).toBeGreaterThan(0);

  const visitor = await opened({ ...atHub(), domain: "north", name: "visitor" }, [echo]);
  expect(await north.call(echo, "four")).toBe("four");
  await visitor.close();
}, 120_000);

/** What each command needs besides the store. */
const OPERANDS = {
  run: [FILE],
  resume: ["control", FILE],
  retry: ["control", FILE],
  node: [FILE],
  nodes: [],
  fleet: [],
  "fleet retire": ["north", "--keep-login"],
  "fleet readmit": ["north"],
  "fleet init": [],
  triggers: [],
  runs: [],
  show: ["control"],
  history: ["control"],
  pause: ["control"],
  cancel: ["control"],
  answer: ["control", "q1", "true"],
  signal: ["control", "stop"],
  fork: ["control", FILE, "--at", "1"],
  "conversation show": ["actor:twin/north"],
  "conversation fork": ["actor:twin/north", FILE, "--at", "m", "--key", "k"],
  sweep: ["control", FILE, "--at", "1", "--vary", "a=[1,2]"],
  diff: ["control", "control"],
  replay: ["control", FILE],
  export: ["control", "OUT"],
  import: [FILE],
  backup: ["OUT"],
  restore: ["BACKUP"],
  edits: ["control"],
  devices: [],
  "devices set": ["header:4", "on"],
  "devices watch": [],
  console: ["--http", "0"],
  mcp: [FILE],
  prune: [],
  erase: ["control"],
  wipe: ["OUT"],
  doctor: [],
};
/** These work on files alone, or only group other commands. */
const WITHOUT_SERVER = ["init", "check", "graph", "shrink", "conversation", "fleet enroll"];

test("with a board's logins, each command is refused against another board and against the hub", async () => {
  const report = readFileSync(`${ROOT}api/command-line.txt`, "utf8");
  const commands = [...report.matchAll(/^troupe ([a-z][a-z ]*) \[options/gm)].map(([, name]) => name);
  expect([...Object.keys(OPERANDS), ...WITHOUT_SERVER].sort()).toEqual(commands.sort());

  const backup = join(cluster.folder, "south.backup");
  await south.backup(backup);
  const link = new URL(linkOf("south"));
  const loginOf = ({ nats, user, password }) => ["--nats", nats, "--user", user, "--password", password];
  const directly = (user, password) => [
    ...loginOf({ nats: cluster.urls[0], user, password }),
    "--tls-ca",
    cluster.access.tls.ca,
  ];
  const ways = [
    // Through a server whose configuration is the stock one, and through one with no limits of its own.
    ...["hub", "south"].map((domain) => [[...loginOf(northServer.options), "--domain", domain], /^ACCESS_DENIED/]),
    ...["hub", "north"].map((domain) => [
      [...loginOf(southServer.options), "--domain", domain],
      /^STORE_UNAVAILABLE.*does not let it be used/,
    ]),
    ...["hub", "north"].map((domain) => [
      [...directly(link.username, link.password), "--domain", domain],
      /^ACCESS_DENIED/,
    ]),
    [directly("node", southServer.options.password), /^ACCESS_DENIED/],
  ];

  async function refusalOf(name, flags, index) {
    const files = { OUT: join(cluster.folder, `${name}-${index}.out`), BACKUP: backup };
    let printed;
    const notes = [];
    const output = { result: (value) => (printed = value), note: (text) => notes.push(text) };
    try {
      await runProgram([...flags, ...name.split(" "), ...OPERANDS[name].map((word) => files[word] ?? word)], output);
    } catch ({ code, message }) {
      return `${code}: ${message}`;
    }
    const failed = printed?.checks?.find(({ status }) => status === "fail");
    return failed ? `${failed.code}: ${failed.message}` : (notes.at(-1) ?? "It was not refused.");
  }

  const before = await Promise.all([hub, north].map((troupe) => troupe.run("control").history()));
  const faults = [];
  for (const [index, [flags, expected]] of ways.entries()) {
    // A few at a time, since each may wait a second for an answer.
    const names = Object.keys(OPERANDS);
    async function tryEach() {
      for (let name = names.pop(); name; name = names.pop()) {
        const said = await refusalOf(name, flags, index);
        // On a busy machine, connecting may take too long for there to be any verdict.
        if (/^SERVER_UNREACHABLE.*timeout/.test(said)) names.push(name);
        else if (!expected.test(said)) faults.push(`${index} ${name}: ${said}`);
      }
    }
    await Promise.all(Array.from({ length: 8 }, tryEach));
  }
  expect(faults).toEqual([]);
  expect(await Promise.all([hub, north].map((troupe) => troupe.run("control").history()))).toEqual(before);
  await expect.poll(online).toEqual(["cloud", "north", "south"]);
}, 240_000);

test("a leaf that heeds no permission can publish only in its own name, and hears nothing of the others", async () => {
  const admin = await connect({ servers: cluster.urls[0], ...cluster.loginOf("admin") });
  const inNorth = await connect({
    servers: northServer.options.nats,
    user: "node",
    pass: northServer.options.password,
  });
  onTestFinished(() => Promise.all([admin.close(), inNorth.close()]));
  const arrived = [];
  const callback = (_, { subject, data }) => Buffer.from(data).toString() === "forged" && arrived.push(subject);
  admin.subscribe(">", { callback });
  for (const subject of ["troupe.>", "$JS.ACK.>", "_INBOX.>"]) inNorth.subscribe(subject, { callback });
  await Promise.all([admin.flush(), inNorth.flush()]);

  const own = "troupe.default._.border.south.to.hub.nobody";
  for (const subject of [
    "troupe.default.hub.commands.queue.flow.control",
    "troupe.default.north.journal.control",
    "troupe.default.north.bus.run.control",
    "troupe.default._.told.north.run.control",
    "troupe.default._.fleet.north",
    "troupe.default._.border.north.to.hub.seek",
    "troupe.default._.border.hub.to.north.seek",
    "troupe.default._.border.south.to.north.seek",
    "$JS.hub.API.STREAM.PURGE.TROUPE_default__hub_JOURNAL",
    "$JS.north.API.STREAM.PURGE.TROUPE_default__north_JOURNAL",
    "$JS.ACK.TROUPE_default__hub_COMMANDS.queue.1.1.1.1.0",
    "$JS.ACK.TROUPE_default__north_COMMANDS.queue.1.1.1.1.0",
    "$O.TROUPE_default__hub.C.object",
    "_INBOX.north.answer",
    own,
  ]) {
    const leaf = await mockLeaf(linkOf("south"), cluster.access.tls.ca);
    await leaf.publish(subject);
    leaf.close();
  }
  const listener = await mockLeaf(linkOf("south"), cluster.access.tls.ca);
  onTestFinished(() => listener.close());
  for (const subject of [">", "troupe.>", "_INBOX.>", "$JS.>", "$O.>"]) await listener.subscribe(subject);
  // This passes through both links, after all that was forged.
  expect(await hub.call(valve, 5)).toBe("set 5");
  await north.call(twin, { station: "north", level: 1 });
  admin.publish("troupe.default._.border.hub.to.south.last");
  await expect.poll(() => listener.subjects()).toContain("troupe.default._.border.hub.to.south.last");
  await Promise.all([admin.flush(), inNorth.flush()]);

  expect(arrived).toEqual([own]);
  expect(listener.subjects().filter((subject) => !/\.south\.|\.hub\.all\.|__south_/.test(subject))).toEqual([]);
}, 120_000);

test("a retired board is shut out, and what waited for it is dropped", async () => {
  await north.close();
  const run = await hub.start(order, 9);
  await hub.send(valve, 10);
  await expect
    .poll(async () => (await hub.fleet()).find(({ name }) => name === "north"))
    .toMatchObject({ name: "north", online: false, outbox: { incoming: 2 } });

  const link = linkOf("north");
  const secrets = ["--secrets", join(cluster.folder, "secrets")];
  const retired = await cli([...hubFlags(), "fleet", "retire", "north", ...secrets, "--json"]);
  expect(JSON.parse(retired.stdout)).toMatchObject({ name: "north", dropped: 2 });
  await run.settled();
  expect((await run.history()).map(({ type }) => type)).toContain("message.dropped");
  expect((await hub.outbox()).messages).toBe(0);
  expect((await hub.fleet()).map(({ name }) => name)).toEqual(["cloud", "south"]);

  await cluster.reload();
  expect((await mockLeaf(link, cluster.access.tls.ca)).isLinked()).toBe(false);
  await expect(opened({ ...atHub(), domain: "north" })).rejects.toMatchObject({ code: "UNKNOWN_DOMAIN" });
  expect((await south.call(twin, { station: "south", level: 2 })).from).toBe("south");

  // A new board takes the name.
  await northServer.kill();
  const address = `127.0.0.1:${cluster.servers[0].leafPort}`;
  expect((await cli([...hubFlags(), "fleet", "enroll", "north", "--hub", address, ...secrets])).code).toBe(0);
  await cluster.reload();
  await opened({ ...(await cluster.startBoard("north")).options, name: "north" }, [valve]);
  await expect.poll(online).toEqual(["cloud", "north", "south"]);
  expect(await (await hub.start(order, 11)).output()).toBe("set 11");
}, 120_000);
