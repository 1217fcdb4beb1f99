import { randomBytes } from "node:crypto";
import { describe, expect, onTestFinished, test } from "vitest";
import { encodeRecord, FAMILY_LENGTH, systemClock } from "#core";
import { MemoryStore } from "#embedded";
import { openBackend } from "../support/backends.ts";
import { newStore } from "../support/stores.ts";

const queue = "q".repeat(FAMILY_LENGTH);
const bytes = (text) => Buffer.from(text);
const text = (data) => data && Buffer.from(data).toString();
/** More than a message of NATS takes. */
const LARGE = randomBytes(0.6 * 2 ** 20).toString("hex");
const LATER = Date.now() + 86_400_000;

async function all(iterable, convert = (item) => item) {
  const items = [];
  for await (const item of iterable) items.push(await convert(item));
  return items;
}

async function connect(name) {
  if (name !== "memory") return openBackend(newStore(name).options);
  const backend = new MemoryStore(systemClock).connect();
  onTestFinished(() => backend.close());
  return backend;
}

async function snapshotOf(backend) {
  const snapshot = await backend.snapshot();
  onTestFinished(() => snapshot.close());
  return snapshot;
}

const rowsIn = async (table) =>
  (await all(table.keys(), async ({ run, key }) => [run, key, text(await table.get(run, key))])).sort();

describe.each(["embedded", "nats", "memory"])("a snapshot of the %s back end", (name) => {
  test("of an empty store lists nothing", async () => {
    const snapshot = await snapshotOf(await connect(name));
    await snapshot.stream?.cut();
    const { blobs, pins, receipts } = snapshot;
    const lists = [
      snapshot.runs(),
      snapshot.queued(),
      snapshot.registers(),
      blobs.keys(),
      pins.keys(),
      receipts.keys(),
    ];
    expect((await Promise.all(lists.map((list) => all(list)))).flat()).toEqual([]);
  });

  test("lists all that is stored, each once and at any size", async () => {
    const backend = await connect(name);
    const runs = Array.from({ length: 300 }, (_, index) => `r${index}`);
    const positions = await Promise.all(runs.map((run) => backend.journal.append(run, 0, bytes(run))));
    await backend.journal.append("r1", positions[1], bytes("second"));
    await backend.checkpoints.save("r1", positions[1], bytes("saved"));
    await backend.blobs.put("no-journal", "hash.salt", bytes("blob"));
    await backend.pins.put("r1", "fork", bytes("pin"));
    await backend.receipts.put("r1", "id", bytes(LARGE));
    await backend.registers.write("name", 0, bytes(LARGE));
    await backend.commands.post({ queue, run: "r1", bytes: bytes("held") });
    await backend.commands.schedule(LATER, { queue, run: "r2", bytes: bytes("timer") });
    await new Promise((receive) => backend.commands.consume(queue, { wants: () => true, receive }));

    const snapshot = await snapshotOf(backend);
    await snapshot.stream?.cut();
    expect((await all(snapshot.runs())).sort()).toEqual(runs.sort());
    expect(await all(snapshot.journal.read("r1", 0), (record) => text(record.bytes))).toEqual(["r1", "second"]);
    expect(await all(snapshot.journal.read("r1", positions[1]), (record) => text(record.bytes))).toEqual(["second"]);
    expect([text(await snapshot.checkpoints.load("r1")), await snapshot.checkpoints.load("r2")]).toEqual([
      "saved",
      undefined,
    ]);
    expect(await rowsIn(snapshot.blobs)).toEqual([["no-journal", "hash.salt", "blob"]]);
    expect(await rowsIn(snapshot.pins)).toEqual([["r1", "fork", "pin"]]);
    expect((await rowsIn(snapshot.receipts)).map(([run, key, value]) => [run, key, value === LARGE])).toEqual([
      ["r1", "id", true],
    ]);
    expect(await all(snapshot.registers(), (each) => [each.name, text(each.bytes) === LARGE])).toEqual([
      ["name", true],
    ]);
    expect(await all(snapshot.queued(), (each) => [each.queue, each.run, text(each.bytes), each.at])).toEqual([
      [queue, "r2", "timer", LATER],
      [queue, "r1", "held", undefined],
    ]);
  });
});

test.each(["embedded", "memory"])("a snapshot of the %s back end stands still", async (name) => {
  const backend = await connect(name);
  const first = await backend.journal.append("r", 0, encodeRecord({ n: 1 }));
  await backend.blobs.put("r", "hash", bytes(LARGE));
  await backend.commands.post({ queue, run: "r", bytes: bytes("command") });
  const snapshot = await snapshotOf(backend);

  const end = await backend.journal.append("r", first, encodeRecord({ n: 2 }));
  await backend.journal.trim("r", end);
  await backend.journal.append("new", 0, bytes("new"));
  await backend.sweep([{ run: "r", end, checkpoints: [], registers: [] }]);
  // These would take the pages that were freed.
  for (const key of "abc") await backend.blobs.put("new", key, randomBytes(LARGE.length));

  expect(snapshot.stream).toBeUndefined();
  expect(await all(snapshot.runs())).toEqual(["r"]);
  expect(await all(snapshot.journal.read("r", 0), (record) => Buffer.from(record.bytes))).toEqual([
    Buffer.from(encodeRecord({ n: 1 })),
  ]);
  expect((await rowsIn(snapshot.blobs)).map(([run, , value]) => [run, value === LARGE])).toEqual([["r", true]]);
  expect(await all(snapshot.queued(), (each) => text(each.bytes))).toEqual(["command"]);
});

test("an embedded store can be closed under its snapshot", async () => {
  const backend = await connect("embedded");
  await backend.journal.append("r", 0, bytes("r"));
  const snapshot = await snapshotOf(backend);
  await backend.close();
  await expect(all(snapshot.runs())).rejects.toMatchObject({ code: "CLOSED" });
});

test("on NATS, one position cuts all journals, and the queue is read on from where it was left", async () => {
  const backend = await connect("nats");
  const { journal, commands, receipts, blobs } = backend;
  const snapshot = await snapshotOf(backend);
  const queued = () => all(snapshot.queued(), (each) => text(each.bytes));
  const [a] = [await journal.append("a", 0, bytes("a1")), await journal.append("idle", 0, bytes("idle"))];
  await commands.post({ queue, run: "a", bytes: bytes("early") });
  expect(await queued()).toEqual(["early"]);
  const cut = await snapshot.stream.cut();

  await journal.append("b", 0, bytes("b1"));
  await journal.append("a", a, bytes("a2"));
  await commands.post({ queue, run: "a", bytes: bytes("late") });
  await Promise.all([receipts.put("a", "id", bytes("late")), blobs.put("a", "hash", bytes("late"))]);
  const between = (after, until) =>
    all(snapshot.stream.records(after, until), (each) => `${each.run} ${text(each.bytes)}`);
  expect(await between(0, cut)).toEqual(["a a1", "idle idle"]);
  expect(await between(cut, await snapshot.stream.end())).toEqual(["b b1", "a a2"]);
  expect(await queued()).toEqual(["late"]);
  expect((await all(snapshot.runs())).sort()).toEqual(["a", "b", "idle"]);
  expect([await rowsIn(snapshot.receipts), await rowsIn(snapshot.blobs)]).toEqual([[], []]);
});
