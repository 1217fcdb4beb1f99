import { randomBytes, randomUUID } from "node:crypto";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { FAMILY_LENGTH, systemClock } from "#core";
import { MemoryStore, openEmbedded } from "#embedded";
import { openNats } from "#nats";
import { findNatsServer, startNatsServer } from "../../scripts/nats-server.mjs";
import { buried } from "../support/backends.ts";
import { newStore } from "../support/stores.ts";
import { TOO_SLOW, withEnoughTime } from "../support/time.ts";

const warn = () => {};

let older;
// Found outside the hook and its time limit, since the first search downloads it.
const program = findNatsServer("oldestCluster");
beforeAll(async () => void (older = await startNatsServer({ program })));
afterAll(() => older?.stop());

/** Each gives a function that connects to one empty store, as another process would. */
const stores = {
  embedded() {
    const { data } = newStore("embedded").options;
    return () => openEmbedded({ data, warn });
  },
  nats() {
    const { nats, namespace } = newStore("nats").options;
    return () => openNats({ servers: [nats], namespace, warn });
  },
  "nats 2.10.27"() {
    const namespace = randomUUID();
    return () => openNats({ servers: [older.url], namespace, warn });
  },
  memory() {
    const store = new MemoryStore(systemClock);
    return async () => store.connect();
  },
};

const bytes = (text) => Buffer.from(text);
const text = (data) => data && Buffer.from(data).toString();
const LARGE = randomBytes(3 * 2 ** 20);

async function all(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

describe.each(Object.keys(stores))("the %s back end", (name) => {
  async function connect(count = 1) {
    const open = stores[name]();
    const another = async () => {
      const backend = await open();
      onTestFinished(() => backend.close());
      return backend;
    };
    const backends = [];
    while (backends.length < count) backends.push(await another());
    return [...backends, another];
  }

  async function inbox(backend, queue = "q", wants = () => true) {
    const deliveries = [];
    const subscription = await backend.commands.consume(queue, { wants, receive: (each) => deliveries.push(each) });
    const texts = () => deliveries.map((each) => text(each.bytes));
    return { deliveries, subscription, texts, has: (...expected) => expect.poll(texts).toEqual(expected) };
  }

  const post = (backend, run, body, queue = "q") => backend.commands.post({ queue, run, bytes: bytes(body) });

  describe("journal", () => {
    test("reads back in order, from any position, and keeps runs apart", async () => {
      const [{ journal }, other] = await connect(2);
      const positions = [0];
      for (let n = 0; n < 300; n++) {
        positions.push(await journal.append("a", positions.at(-1), bytes(`a${n}`)));
        if (n < 2) await journal.append(`a${n}`, 0, bytes("neighbour"));
      }
      const records = await all(other.journal.read("a", 0));
      expect(records.map((each) => each.position)).toEqual(positions.slice(1));
      expect(records.map((each) => text(each.bytes))).toEqual(records.map((_, n) => `a${n}`));
      expect((await all(journal.read("a", positions[298]))).map((each) => text(each.bytes))).toEqual(["a298", "a299"]);
      expect(await all(journal.read("a", positions[300]))).toEqual([]);
      expect(await all(journal.read("absent", 0))).toEqual([]);
      const latest = (await all(journal.latest())).map((each) => `${each.run} ${text(each.bytes)}`);
      expect(latest.sort()).toEqual(["a a299", "a0 neighbour", "a1 neighbour"]);
    });

    test("accepts exactly one of racing appends, and none from a stale or wrong position", async () => {
      const [one, two] = await connect(2);
      let position = 0;
      for (let round = 0; round < 20; round++) {
        const racers = [one, two, one, two].map(({ journal }, n) =>
          journal.append("a", position, bytes(`${round}.${n}`)),
        );
        const accepted = (await Promise.all(racers)).filter((each) => each !== undefined);
        expect(accepted).toHaveLength(1);
        [position] = accepted;
      }
      expect(await one.journal.append("a", 0, bytes("stale"))).toBeUndefined();
      expect(await one.journal.append("a", position + 5, bytes("ahead"))).toBeUndefined();
      expect(await all(two.journal.read("a", 0))).toHaveLength(20);
    });

    test("loses what is trimmed, and still takes only the next append", async () => {
      const [{ journal }] = await connect();
      const positions = [0];
      for (const body of [LARGE, bytes("b"), bytes("c")])
        positions.push(await journal.append("a", positions.at(-1), body));
      await journal.trim("a", positions[3]);
      for (const stale of positions.slice(0, 3))
        expect(await journal.append("a", stale, bytes("stale"))).toBeUndefined();
      await journal.append("a", positions[3], bytes("d"));
      expect((await all(journal.read("a", 0))).map((each) => text(each.bytes))).toEqual(["c", "d"]);
    });

    test("is empty at first", async () => {
      const [{ journal }] = await connect();
      expect(await all(journal.latest())).toEqual([]);
    });
  });

  test("everything stored outlives the connection, at any size", async () => {
    const [first, another] = await connect();
    await first.journal.append("a", 0, LARGE);
    await first.checkpoints.save("a", 1, LARGE.subarray(1));
    await first.checkpoints.save("a", 10, LARGE);
    await first.checkpoints.save("a", 9, LARGE.subarray(2));
    await first.blobs.put("a", "hash", LARGE);
    await first.blobs.put("a", "hash", LARGE);
    await first.commands.post({ queue: "q", run: "a", bytes: LARGE });
    await first.close();

    const second = await another();
    const { deliveries } = await inbox(second);
    await expect.poll(() => deliveries.length).toBe(1);
    const [record] = await all(second.journal.read("a", 0));
    const stored = [
      record.bytes,
      await second.checkpoints.load("a"),
      await second.blobs.get("a", "hash"),
      deliveries[0].bytes,
    ];
    expect(stored.map((each) => LARGE.equals(each))).toEqual([true, true, true, true]);
    expect(await second.checkpoints.load("b")).toBeUndefined();
    expect(await second.blobs.get("b", "hash")).toBeUndefined();
  });

  test("what belongs to a run can be removed, and a neighbour's stays", async () => {
    const [backend] = await connect();
    const { blobs, checkpoints, commands } = backend;
    const family = "f".repeat(FAMILY_LENGTH);
    for (const run of ["a", "ab"]) {
      for (const hash of ["x", "y"]) await blobs.put(run, hash, bytes(hash));
      await checkpoints.save(run, 1, LARGE);
      await post(backend, run, run, `${family}-${run}`);
    }
    await post(backend, "c", "c", "g".repeat(FAMILY_LENGTH));
    await Promise.all([backend.sweep([await buried(backend, "a")]), blobs.remove("ab", "x")]);

    const left = [
      blobs.get("a", "y"),
      blobs.get("ab", "x"),
      blobs.get("ab", "y"),
      checkpoints.load("a"),
      checkpoints.load("ab"),
    ];
    expect((await Promise.all(left)).map(Boolean)).toEqual([false, false, true, false, true]);
    expect(await commands.queues(family)).toEqual([`${family}-ab`]);
  });

  test("a run's objects are listed, whatever their size, and no other's", async () => {
    const [{ blobs }, other] = await connect(2);
    expect(await blobs.list("a")).toEqual([]);
    const objects = { empty: bytes(""), "named.small": bytes("x"), large: LARGE, removed: bytes("y") };
    for (const run of ["a", "ab"]) for (const [hash, data] of Object.entries(objects)) await blobs.put(run, hash, data);
    await blobs.remove("a", "removed");
    expect((await other.blobs.list("a")).sort()).toEqual(["empty", "large", "named.small"]);
    expect(await other.blobs.get("a", "empty")).toHaveLength(0);
    await other.sweep([await buried(other, "a")]);
    expect(await blobs.list("a")).toEqual([]);
    expect(await blobs.list("ab")).toHaveLength(4);
  });

  describe.each([false, true])("removing, with overwrite: %s", (overwrite) => {
    /** Gives a run one of each thing, and then a function that says which are there. */
    async function furnish(backend, run) {
      const { blobs, checkpoints, commands, receipts, registers } = backend;
      const queue = "q".repeat(FAMILY_LENGTH);
      await blobs.put(run, "hash", bytes("blob"));
      await checkpoints.save(run, 1, bytes("checkpoint"));
      await receipts.put(run, "key", bytes("receipt"));
      await registers.write(run, 0, bytes("register"));
      await commands.post({ queue, run, bytes: bytes(`command of ${run}`) });
      return async () => {
        const found = [
          blobs.get(run, "hash"),
          checkpoints.load(run),
          receipts.get(run, "key"),
          registers.read(run).then((record) => record?.bytes),
          all(commands.waiting(queue, run)).then(([first]) => first),
        ];
        return (await Promise.all(found)).filter(Boolean).length;
      };
    }

    test("a journal that is made again refuses the writers and the removers of the old one", async () => {
      const [{ journal }, other] = await connect(2);
      const old = [await journal.append("a", 0, bytes("first"))];
      old.push(await journal.append("a", old[0], bytes("tombstone")));
      expect([await other.journal.end("a"), await other.journal.end("b")]).toEqual([old[1], 0]);
      await journal.remove("a", old[1], { overwrite });
      expect([await other.journal.end("a"), await all(other.journal.latest())]).toEqual([0, []]);
      expect(await journal.append("a", old[1], bytes("stale"))).toBeUndefined();

      const again = await other.journal.append("a", 0, bytes("new"));
      expect(again).toBeGreaterThan(old[1]);
      for (const stale of old) expect(await journal.append("a", stale, bytes("stale"))).toBeUndefined();
      await journal.trim("a", old[1], { overwrite });
      await journal.remove("a", old[1], { overwrite });
      expect((await all(journal.read("a", 0))).map((each) => text(each.bytes))).toEqual(["new"]);
    });

    test("a sweep takes all that lies beside a journal, and tells of each command", async () => {
      const [backend] = await connect();
      const [mine, neighbours] = [await furnish(backend, "a"), await furnish(backend, "ab")];
      const old = await backend.registers.read("a");
      const told = [];
      const onDiscard = async (command) => void told.push(text(command));
      const remains = await buried(backend, "a");
      await backend.sweep([{ ...remains, keepsCommands: true }], { overwrite, onDiscard });
      expect([await mine(), told]).toEqual([1, []]);
      await backend.sweep([remains], { overwrite, onDiscard });
      expect([await mine(), await neighbours(), told]).toEqual([0, 5, ["command of a"]]);

      expect(await backend.registers.write("a", 0, bytes("new"))).toBe(true);
      expect(await backend.registers.write("a", old.position, bytes("stale"))).toBe(false);
    });

    test("a sweep takes a run's place in the backlog, and leaves the others in their order", async () => {
      const [backend] = await connect(1);
      const lane = { queue: "q".repeat(FAMILY_LENGTH), lane: "0" };
      for (const run of ["b", "a", "ab"]) await backend.commands.setAside({ ...lane, run });
      await backend.sweep([{ ...(await buried(backend, "a")), lane }], { overwrite });
      const delivered = [];
      await backend.commands.consume(lane.queue, { wants: () => true, receive: ({ run }) => delivered.push(run) });
      for (const count of [1, 1, 0])
        expect(await backend.commands.bringForward(lane, 1, () => bytes("go"))).toBe(count);
      await expect.poll(() => delivered).toEqual(["b", "ab"]);
    });

    test("a sweep that is overtaken, before or after it has looked, leaves the next run of that name whole", async () => {
      const [slow, quick] = await connect(2);
      await furnish(slow, "a");
      const remains = await buried(slow, "a");
      let next;
      async function overtake() {
        await quick.sweep([remains], { overwrite });
        await quick.journal.remove("a", remains.end, { overwrite });
        await quick.journal.append("a", 0, bytes("new"));
        next = await furnish(quick, "a");
      }
      await slow.sweep([remains], { overwrite, onDiscard: overtake });
      expect(await next()).toBe(5);
      await slow.sweep([remains], { overwrite, onDiscard: () => expect.unreachable() });
      expect(await next()).toBe(5);
    });
  });

  test("a checkpoint is removed unless it is a later one", async () => {
    const [{ checkpoints }] = await connect();
    await checkpoints.save("a", 5, bytes("five"));
    await checkpoints.remove("a", 4);
    expect(text(await checkpoints.load("a"))).toBe("five");
    await checkpoints.remove("a", 5);
    expect(await checkpoints.load("a")).toBeUndefined();
  });

  describe("commands", () => {
    test("reach their own queue's consumer, until acknowledged", async () => {
      const [one, two, another] = await connect(2);
      await post(one, "a", "early");
      await post(one, "a", "elsewhere", "other");
      const first = await inbox(two);
      await first.has("early");
      await post(one, "b", "late");
      await first.has("early", "late");
      expect(first.deliveries.map((each) => each.run)).toEqual(["a", "b"]);

      first.deliveries[0].ack();
      first.deliveries[1].retry(10);
      await first.has("early", "late", "late");
      await two.close();
      await (await inbox(await another())).has("late");
    });

    test("stay with a live holder past the lease", async () => {
      const [one, two] = await connect(2);
      const holder = await inbox(one);
      await post(one, "a", "ticket");
      await holder.has("ticket");

      const rival = await inbox(two);
      const marker = await inbox(two, "marker");
      await two.commands.schedule(Date.now() + 1.5 * two.leaseMs, { queue: "marker", run: "b", bytes: bytes("now") });
      await marker.has("now");
      expect([holder.texts(), rival.texts()]).toEqual([["ticket"], []]);
    });

    test("wait until their run is wanted", async () => {
      const [backend] = await connect();
      const wanted = new Set(["b"]);
      const { has, subscription } = await inbox(backend, "q", (run) => wanted.has(run));
      await post(backend, "a", "unwanted");
      await post(backend, "b", "wanted");
      await has("wanted");
      wanted.add("a");
      subscription.reconsider("a");
      await has("wanted", "unwanted");
    });

    test("that are scheduled come once, in time order and not early, although their poster is gone", async () => {
      await withEnoughTime(400, async (ms) => {
        const [one, two] = await connect(2);
        const at = Date.now() + ms;
        const schedule = (time, body) => one.commands.schedule(time, { queue: "q", run: "a", bytes: bytes(body) });
        await schedule(at + 86_400_000, "tomorrow");
        await schedule(at, "replaced");
        await schedule(at, "soon");
        await schedule(at - 10_000, "overdue");
        await one.close();
        const { has, texts } = await inbox(two);
        await expect.poll(texts).toContain("overdue");
        // Commands that are both overdue may come in either order.
        if (Date.now() >= at) return TOO_SLOW;
        await has("overdue", "soon");
        expect(Date.now()).toBeGreaterThanOrEqual(at);
      });
    });
  });

  test("a register holds more than a message can", async () => {
    const [{ registers }, other] = await connect(2);
    for (const letter of ["a", "b", "b"]) {
      const { position = 0 } = (await registers.read("r")) ?? {};
      expect(await registers.write("r", position, bytes(letter.repeat(2_000_000)))).toBe(true);
      expect(await other.registers.write("r", position, bytes(letter.repeat(2_000_000)))).toBe(false);
      expect(text((await other.registers.read("r")).bytes) === letter.repeat(2_000_000)).toBe(true);
    }
  });

  test("a register is removed only at its current position, and then refuses its old writers", async () => {
    const [{ registers }, other] = await connect(2);
    for (const name of ["a-1", "a-2", "b-1"]) await registers.write(name, 0, bytes("x"));
    const first = await registers.read("a-1");
    await registers.write("a-1", first.position, bytes("y"));
    await other.registers.remove("a-1", first.position);
    expect((await other.registers.names("a-")).sort()).toEqual(["a-1", "a-2"]);
    const second = await registers.read("a-1");
    await other.registers.remove("a-1", second.position);
    expect([await registers.read("a-1"), await registers.names("a-")]).toEqual([undefined, ["a-2"]]);
    expect(await registers.write("a-1", 0, bytes("z"))).toBe(true);
    for (const { position } of [first, second]) expect(await registers.write("a-1", position, bytes("x"))).toBe(false);
  });

  test("a register takes a write only at its current position", async () => {
    const [{ registers }, other] = await connect(2);
    expect(await registers.read("r")).toBeUndefined();
    const first = await Promise.all([registers.write("r", 0, bytes("x")), other.registers.write("r", 0, bytes("x"))]);
    expect(first.sort()).toEqual([false, true]);
    const { position } = await other.registers.read("r");
    expect(await registers.write("r", position, bytes("y"))).toBe(true);
    expect(await registers.write("r", position, bytes("z"))).toBe(false);
    expect(text((await other.registers.read("r")).bytes)).toBe("y");
  });

  test("presence lists a process, as it is now, until it closes", async () => {
    const [one, two] = await connect(2);
    const listed = async () => (await two.presence.list()).map(text);
    let description = "idle";
    expect(await listed()).toEqual([]);
    await one.presence.announce("one", () => bytes(description));
    expect(await listed()).toEqual(["idle"]);
    description = "busy";
    await expect.poll(listed).toEqual(["busy"]);
    await one.close();
    await expect.poll(listed).toEqual([]);
  });

  test("the bus carries messages of any size to those subscribed", async () => {
    const [{ bus }] = await connect();
    const [received, cancelled] = [[], []];
    bus.subscribe("a.b", (data) => received.push(LARGE.equals(data) ? "large" : text(data)));
    bus.subscribe("a.b", (data) => cancelled.push(data))();
    for (const body of ["1", "2"]) bus.publish("a.b", bytes(body));
    bus.publish("a.c", bytes("other"));
    bus.publish("a.b", LARGE);
    await expect.poll(() => received).toEqual(["1", "2", "large"]);
    expect(cancelled).toEqual([]);
  });
});
