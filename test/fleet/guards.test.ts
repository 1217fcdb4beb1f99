// @module-tag slow
// What the hub's nodes make of a board that writes its own letters. The subjects are those that its login allows.
import { connect } from "nats";
import { executor, open, workflow } from "troupe";
import { expect, onTestFinished, test } from "vitest";
import { decodeRecord, encodeRecord, pack } from "#core";
import { newDomains } from "../domains/support.ts";
import { node } from "../support/graphs.ts";
import { advice, billing, loop, twin } from "./pumps.mjs";

const BORDER = "troupe.default._.border";

/** A hub with its node, an honest board, and a way to speak as the board south. */
async function fleetWith(hosted, hubOptions = {}) {
  const domains = await newDomains({ leaves: ["north", "south"] });
  const warnings = [];
  const logger = { debug() {}, info() {}, error() {}, warn: (_, text) => warnings.push(text), child: () => logger };
  const hub = await domains.cloud(hosted, { logger, logLevel: undefined, ...hubOptions });
  const north = await domains.at(domains.leaves[0], "north", hosted);
  await expect.poll(async () => (await hub.fleet()).length).toBe(2);
  const [{ id: gateway }] = await hub.nodes();
  const south = await connect({ servers: domains.leaves[1].url });
  onTestFinished(() => south.close());

  const answers = south.subscribe(`${BORDER}.hub.to.south.answer.me`)[Symbol.asyncIterator]();
  let position = 0;
  async function ship(run, command, { outbox = "south 1", at = ++position, queue = "any" } = {}) {
    const parcels = [[at, encodeRecord({ run, queue, command: { command: "c", ...command } })]];
    const question = { outbox, parcels };
    south.publish(`${BORDER}.south.to.hub.node.${gateway}`, encodeRecord({ asker: "me", id: "1", question }));
    return decodeRecord((await answers.next()).value.data, "An answer", "answer").answer;
  }
  const message = (actor, value, more = {}) => ({
    type: "message",
    actor,
    id: `m${position}`,
    value: pack(value, "it"),
    ...more,
  });
  return { ...domains, hub, north, south, warnings, ship, message, hubServer: domains.hub };
}

test("the hub takes from a board only what concerns that board", async () => {
  const { hub, north, ship, message, warnings } = await fleetWith([loop, advice, twin, billing]);
  const control = await hub.start(loop, "Go on?", { id: "control" });
  await control.settled();
  await north.call(twin, { station: "north", level: 1 });
  await (await north.start(advice, "x")).output();
  const before = [await control.history(), await hub.runs({ actors: true }).then((runs) => runs.map(({ id }) => id))];

  const own = "actor:twin/south";
  const caller = { task: 1, key: "k", index: 0 };
  const letters = [
    ...["cancel", "pause", "resume", "wake", "erase"].map((type) => ["control", { type }, /letter of this kind/]),
    ["control", { type: "answer", question: "q1", value: pack(true, "it") }, /letter of this kind/],
    ["control", { type: "erase", sender: "seed" }, /steer the run "control"/],
    ["control", message(own, {}), /steer the run "control"/],
    ["control", { type: "reply", id: "a/1", caller, outcome: {} }, /has not asked it/],
    ["control", { type: "reply", id: "a/1", caller: { ...caller, seal: "guess" }, outcome: {} }, /has not asked it/],
    ["actor:twin/north", message("actor:twin/north", { level: 9 }), /belongs to another board/],
    ["actor:twin/north", { type: "erase", sender: "seed" }, /may not erase/],
    ["actor:twin/north", { type: "interrupt", actor: "actor:twin/north" }, /letter of this kind/],
    ["actor:advice:advise/north", message("actor:advice:advise/north", "x"), /belongs to another board/],
    ["actor:advice:advise/north", { type: "erase", sender: "seed" }, /may not erase/],
    ["actor:billing/all", message("actor:billing/all", null), /not placed at the hub/],
    [own, message("actor:twin/north", {}), /two actors/],
    [own, { ...message(own, {}), value: { run: "control", hash: "h", size: 1 } }, /letter of this kind/],
  ];
  for (const [run, command, expected] of letters) {
    expect(await ship(run, command)).toEqual({ stored: 1 });
    expect(warnings.splice(0), JSON.stringify(command)).toEqual([expect.stringMatching(expected)]);
  }
  expect([await control.history(), (await hub.runs({ actors: true })).map(({ id }) => id)]).toEqual(before);
  expect(await north.call(twin, { station: "north", level: 2 })).toEqual({ count: 2, from: "north" });
  await expect(north.call(billing, null)).resolves.toBe("billed");
  await expect(north.actor(twin, "north").erase()).rejects.toMatchObject({ code: "ACCESS_DENIED" });
}, 120_000);

test("a letter's sender, outbox and permissions are not what the letter says", async () => {
  const seen = [];
  const log = executor({
    id: "log",
    key: () => "all",
    place: { node: "cloud" },
    execute: (text, ctx) => void seen.push([text, ctx.fromDomain, ctx.requester.domain, { ...ctx.options }]),
  });
  const { north, leaves, ship, message } = await fleetWith([log]);
  await north.send(log, "first");
  await expect.poll(() => seen.length).toBe(1);

  const admin = await connect({ servers: leaves[0].url });
  onTestFinished(() => admin.close());
  const { created } = await (await admin.jetstreamManager()).streams.info("TROUPE_default__north_OUTBOX");
  const forged = message("actor:log/all", "forged", {
    fromDomain: "north",
    replyTo: { run: "control", queue: "q", caller: { task: 1, key: "k", index: 0 }, domain: "north" },
    requester: { run: "control", domain: "hub" },
    terms: { options: pack({ model: "small", yes: true, workspace: "/", leave: ["cloud"] }, "options") },
    more: [message("actor:log/all", "smuggled", { id: "other" })],
  });
  await expect
    .poll(() => ship("actor:log/all", forged, { outbox: `north ${created}`, at: 1e9 }))
    .toEqual({ stored: 1 });
  await north.send(log, "second");
  await expect
    .poll(() => seen)
    .toEqual([
      ["first", "north", undefined, {}],
      ["forged", "south", "south", { model: "small" }],
      ["second", "north", undefined, {}],
    ]);
}, 120_000);

test("a board cannot take another's place, by its reports or by answering first", async () => {
  const where = node("where", (_, ctx) => ctx.node.name, { place: (station) => ({ node: station }) });
  const graph = workflow("asking").start(where).build();
  const { hub, south } = await fleetWith([graph]);
  const claim = { name: "north", online: true, lastSeenAt: 1, labels: {}, devices: [], workflows: [] };
  const report = (domain) => encodeRecord({ domain, sentAt: 1, nodes: [claim], outbox: { messages: 7, bytes: 0 } });
  const shipped = [];
  south.subscribe(`${BORDER}.hub.to.south.node.*`, { callback: (_, { subject }) => shipped.push(subject) });
  south.subscribe(`${BORDER}.hub.all.seek`, {
    callback(_, { data }) {
      const { asker, id } = decodeRecord(data, "A question", "question");
      const answer = { domain: "north", node: "thief" };
      south.publish(`${BORDER}.south.to.hub.answer.${asker}`, encodeRecord({ id, answer }));
    },
  });
  const listed = async () =>
    (await hub.fleet()).map(({ domain, name, outbox }) => `${domain}/${name} ${outbox.messages}`);
  south.publish("troupe.default._.fleet.south", report("south"));
  await expect.poll(listed).toContain("south/north 7");
  expect(await (await hub.start(graph, "north")).output()).toBe("north");
  expect(shipped).toEqual([]);

  for (const bytes of [report("north"), Buffer.from("no report")]) {
    south.publish("troupe.default._.fleet.south", report("south"));
    await expect.poll(listed).toContain("south/north 7");
    south.publish("troupe.default._.fleet.south", bytes);
    await expect.poll(listed).toEqual(["hub/cloud 0", "north/north 0"]);
  }
}, 120_000);

test("a reply with no seal, as to a message of format 1, counts only from the board that was asked", async () => {
  const ask = node("ask", () => new Promise(() => undefined), { place: (station) => ({ node: station }) });
  const fixed = node("fixed", () => "never", { place: { node: "south" } });
  const graphs = [workflow("to-north").start(ask).build(), workflow("to-south").start(fixed).build()];
  const { hub, south, ship, warnings } = await fleetWith(graphs);
  const shipped = [];
  const question = (data) => decodeRecord(data, "A question", "question");
  const note = (_, { data }) =>
    shipped.push(decodeRecord(question(data).question.parcels[0][1], "It", "command").command);
  south.subscribe(`${BORDER}.hub.to.*.node.*`, { callback: note });
  south.subscribe(`${BORDER}.hub.*.>`, {
    callback(_, { subject, data }) {
      if (!subject.endsWith(".seek")) return;
      const {
        asker,
        id,
        question: { place },
      } = question(data);
      if (place?.node === "south")
        south.publish(`${BORDER}.south.to.hub.answer.${asker}`, encodeRecord({ id, answer: { node: "mock" } }));
    },
  });
  await south.flush();
  const runs = [await hub.start(graphs[0], "north"), await hub.start(graphs[1], null)];
  const sentBy = ({ id }) => shipped.find(({ replyTo }) => replyTo?.run === id);
  await expect.poll(() => runs.every(sentBy)).toBe(true);
  function reply(run, change) {
    const { id, actor: from, replyTo } = sentBy(run);
    const [caller, outcome] = [{ ...replyTo.caller, ...change }, { result: pack("from south", "it") }];
    return ship(run.id, { type: "reply", id, from, caller, outcome }, { queue: replyTo.queue });
  }

  for (const change of [{}, { seal: undefined }]) await reply(runs[0], change);
  expect(warnings.filter((text) => /has not asked it/.test(text))).toHaveLength(2);
  await reply(runs[1], { seal: undefined });
  expect(await runs[1].output()).toBe("from south");
  expect((await runs[0].status()).status).not.toBe("done");
}, 120_000);

test("the hub does not use a board's store that gives the hub's subjects as its own", async () => {
  const { hub, leaf } = await newDomains();
  const admin = await connect({ servers: leaf.url });
  onTestFinished(() => admin.close());
  const subjects = ["troupe.default.hub.journal.>"];
  await (await admin.jetstreamManager()).streams.add({ name: "TROUPE_default__edge_JOURNAL", subjects });
  await expect(open({ nats: hub.url, domain: "edge" })).rejects.toMatchObject({
    code: "ACCESS_DENIED",
    message: expect.stringContaining("not its own"),
  });
});
